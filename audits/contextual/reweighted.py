"""The claims of elimination on re-weighted regression, under joint and under local DP."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from dpcheck import accounting, online
from dpcheck.algorithms.contextual.reweighted import reweighted_joint, reweighted_local
from dpcheck.audits.contextual import privacy
from dpcheck.audits.contextual.elimination import elimination_errors, error_bound, tuning_rounds
from dpcheck.audits.contextual.mutants import bonus_times, growing_bonus, noise_times, unclipped_features
from dpcheck.audits.contextual.privacy import FAR, TablePairs, audit, audited_faults, replacing, traced_faults
from dpcheck.audits.contextual.regret import ORDINARY, gaps, in_horizon, powers, rate
from dpcheck.audits.contextual.steps import refusals
from dpcheck.audits.faults import Algorithm, Make, ignoring, with_fields, with_setting
from dpcheck.audits.spaces import FLOATING_POINT, multiplier
from dpcheck.verification import (
    DP,
    Bound,
    Derived,
    Entry,
    Exact,
    Mutant,
    OneOf,
    Rate,
    Scale,
    Setting,
    Size,
    Trace,
)

# In 12 users, two dimensions reach their first estimate and act on it.
SPACE = privacy.PRIVATE.but(horizon=Size(9, 20))

_TURN = np.array([[0.8, -0.6], [0.6, 0.8]])  # So that no axis is the weak direction.
_THETA = np.array([0.25, 0.5]) @ _TURN
_SMALL_DELTA = 1e-12  # No epsilon needs a multiplier above 0.4 / delta.


def _lopsided(make: Make, **settings: Any) -> Algorithm:
    """U is public, and gets this way on nearly parallel features. Then a pair reaches the sensitivity."""
    weights = np.append(1e-9, np.ones(settings["dimension"] - 1))
    return make(**settings)._replace(preconditioner=np.diag(weights), step=0.0)


def _opposites(setting: Setting) -> TablePairs:
    """Two users who share their v, and have opposite x and r; and a user whose features are zeros."""
    axes = np.eye(setting.dimension)
    one, other = axes[0] + 1e-3 * axes[-1], 1e-3 * axes[-1] - axes[0]
    far = replacing(
        setting, (FAR * one, FAR), (FAR * other, -FAR), (0, setting.horizon // 2, setting.horizon - 1)
    )
    return far + replacing(setting, (one, -1.0), (0 * one, 0.0), [0])


def _trace(subject: str, view: str, mutants: Sequence[Mutant], **options: Any) -> Trace:
    return privacy.tight_trace(
        subject,
        view,
        mutants,
        mechanism=lambda setting, make: privacy.viewed(view, setting, partial(_lopsided, make)),
        pairs=_opposites,
        **options,
    )


@lru_cache(maxsize=64)
def _nearly_parallel(gap: float) -> Any:
    """Two contexts, whose arms differ only in a direction in which every feature is as small as the gap.

    Sums of x x' see the square of that, so that with noise on each user plain least squares pays T^(3/4).
    """
    features = np.array([[[0.7, gap], [0.7, -gap]], [[-0.5, -gap / 2], [-0.5, gap / 2]]])
    return online.linear_contexts(features @ _TURN, _THETA)


def _regret(setting: Setting, make: Make, rng: np.random.Generator, gap: float) -> float:
    return online.regret(make(**setting.without("z")), _nearly_parallel(gap), setting.horizon, rng)


@cache
def _epsilon(z: float) -> float:
    return accounting.gdp_epsilon(1 / z, _SMALL_DELTA)


_BY_NOISE = ORDINARY.but(
    delta=_SMALL_DELTA, epsilon=Derived("that of the noise multiplier z", lambda setting: _epsilon(setting.z))
)


def _root_rate(
    law: str, grid: Sequence[int], instances: Sequence[float], *mutants: Mutant, **axes: Any
) -> Rate:
    """Epochs double, so the horizons lie a whole number of halvings of the gap apart."""
    return in_horizon(
        law,
        _BY_NOISE.but(**axes) if axes else ORDINARY,
        grid,
        lambda setting: math.sqrt(setting.horizon * math.log(setting.horizon)),
        run=_regret,
        instances=instances,
        max_repeats=1024,
        mutants=mutants,
    )


def _unweighted(real: Make) -> Mutant:
    return with_fields("U stays the identity", real, step=0.0)


def _error_over_radius(is_local: bool, setting: Setting, make: Make, rng: np.random.Generator) -> float:
    learner, users = make(**setting), setting.dimension * tuning_rounds(setting)
    online.regret(learner, _nearly_parallel(0.25), setting.horizon, rng)
    return max(
        float(np.linalg.norm((estimate - _THETA) @ np.tril(learner.factors[epoch])))
        / (math.sqrt(2) * error_bound(setting, users << epoch, is_local))
        for epoch, estimate in enumerate(learner.estimates[learner.radii > 0])
    )


def _shared(real: Make, is_local: bool) -> list[Trace | Exact | Bound]:
    quartered = noise_times("a quarter of the noise", real, 0.25)
    return [
        privacy.others_trace(privacy.searched(10, exploration=0.0), (quartered,)),
        Exact(
            "the turns, sums, preconditioners, estimates, radii, survivors and spanners are the manual's",
            errors=partial(elimination_errors, is_local),
            over=SPACE.but(
                dimension=Size(1, 3),
                horizon=OneOf(Size(2**20, 2**24), Size(40, 200)),
                # Under local noise, only a small threshold drops any arm this early.
                exploration=OneOf(Scale(0.001, 0.01), Scale(0.03, 2)),
            ),
            mutants=(
                bonus_times("1% too large a radius", real, lambda _: 1.01),
                ignoring("failure_probability", real, None),
                with_fields("U moves all the way", real, step=1.0),
                unclipped_features(real),
            ),
            cover="each",
        ),
        refusals(real, SPACE),
        Bound(
            "with probability 0.9, every epoch's error is within the stated radius",
            over=ORDINARY.but(failure_probability=0.1),
            varies="horizon",
            grid=powers(10, 30),
            run=partial(_error_over_radius, is_local),
            bound=lambda _: 1.0,
            quantile=0.9,
            max_repeats=512,
            mutants=(noise_times("a hundred times the noise", real, 100.0),),
        ),
    ]


_PAPER = "Chen, Li, Rakhlin and Simchi-Levi 2025"
_UNTESTED = {
    "the paper's exponents of d": "the method is derived from summaries of it, and does not claim them",
    "the rates for every law of the contexts": (
        "they are measured on one family that defeats least squares; the tests check that U settles on others"
    ),
    **FLOATING_POINT,
}
_FIRST_ESTIMATE: dict[str, Any] = {"changed": 1, "horizon": 3, "exploration": 0.0}  # It rests on one user.

JOINT = Entry(
    name="reweighted-joint",
    paper=_PAPER,
    algorithm=reweighted_joint,
    space=SPACE,
    guarantee=DP,
    relation=privacy.RELATION,
    checks=(
        _trace("the published sums", "published", traced_faults(reweighted_joint)),
        audit("the published sums are DP", "published", audited_faults(reweighted_joint), **_FIRST_ESTIMATE),
        audit(
            "another user's action is DP", "others", audited_faults(reweighted_joint)[:1], **_FIRST_ESTIMATE
        ),
        *_shared(reweighted_joint, False),
        _root_rate(
            "sqrt(T ln T)",
            powers(20, 24, 26, 28, 32),
            gaps(2, 11),
            _unweighted(reweighted_joint),
            growing_bonus(reweighted_joint, 2**26),
        ),
        _root_rate(
            "sqrt(T ln T) even where z grows as sqrt(T): the cost of privacy is additive",
            powers(20, 24, 26, 28, 32),
            gaps(2, 11),
            _unweighted(reweighted_joint),
            Mutant("noise on each user", reweighted_local),
            z=Derived("sqrt(T) / 16", lambda setting: math.sqrt(setting.horizon) / 16),
        ),
    ),
    untested=_UNTESTED,
)

LOCAL = Entry(
    name="reweighted-local",
    paper=_PAPER,
    algorithm=reweighted_local,
    space=SPACE,
    guarantee=DP,
    relation=privacy.LOCAL_RELATION,
    checks=(
        _trace("a message", "message", traced_faults(reweighted_local)),
        _trace("the published sums", "published", traced_faults(reweighted_local)[:1], cover="each"),
        audit("a message is DP", "message", audited_faults(reweighted_local), **_FIRST_ESTIMATE),
        *_shared(reweighted_local, True),
        _root_rate(
            "sqrt(T ln T)",
            powers(33, 37, 39, 41, 45),
            gaps(4, 13),
            _unweighted(reweighted_local),
            growing_bonus(reweighted_local, 2**39),
        ),
        rate(
            "regret grows as the noise multiplier z",
            _BY_NOISE.but(horizon=2**48),
            "z",
            powers(4, 5, 6, 7, 8),
            run=_regret,
            instances=gaps(4, 13),
            bound=1.0,
            tight=True,
            max_repeats=1024,
            mutants=(
                with_setting(
                    "noise that grows as z^2",
                    reweighted_local,
                    "epsilon",
                    lambda epsilon, delta, **_: _epsilon(multiplier(epsilon, delta) ** 2 / 64),
                ),
            ),
        ),
    ),
    untested=_UNTESTED,
)

ENTRIES = (JOINT, LOCAL)
