"""The claims of phased elimination, on many arms in few dimensions."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from dpcheck.algorithms.bandits.phased_elimination import (
    phased_elimination,
    phased_elimination_local,
    phased_elimination_polya,
)
from dpcheck.audits.bandits import decisions, mutants, privacy, rates, theory
from dpcheck.audits.bandits.settings import ELIMINATING, PRECISION, option
from dpcheck.audits.faults import Algorithm, Make, squared_epsilon, with_setting
from dpcheck.verification import DP, Derived, Entry, Rate, Setting, Size, Space

_PHASES = 6


def _scattered(setting: Setting) -> np.ndarray:
    """Columns of very different units. Of four arms or more, one has no features and two are the same."""
    features = np.random.default_rng(setting.get("script", 0)).normal(size=(setting.arms, setting.dimension))
    if setting.arms >= 4:
        features[1], features[2] = 0.0, features[-1]
    return features * 7.0 ** np.arange(-1, setting.dimension - 1)


def _curve(setting: Setting) -> np.ndarray:
    """A constant, directions that do not matter to the mean, and a mark on the best arm."""
    arms = np.arange(setting.arms)
    features = np.cos(np.outer(arms + 0.5, np.arange(setting.dimension)) * np.pi / setting.arms)
    features[:, -1] = arms == setting.arms - 1
    return features


def _axes(setting: Setting) -> np.ndarray:
    """The best arm has an axis to itself, and the rest share the others.

    The design is then exact. Elsewhere its slack of up to 2 varies with d, and would pass for a slope.
    """
    last = setting.dimension - 1
    return np.eye(setting.dimension)[[*(np.arange(setting.arms - 1) % last), last]]


SPACE = ELIMINATING.but(arms=Size(3, 24), dimension=Size(1, 5), features=Derived("Gaussian", _scattered))
ONE_BETTER = rates.ONE_BETTER.but(arms=16, dimension=4, features=Derived("cosines", _curve))


def _phases(
    setting: Setting, learner: Algorithm, rng: np.random.Generator, *, is_local: bool
) -> Iterator[bool]:
    """Any design within twice the least variance will do. The noisy means are about a radius apart."""
    policy, active = learner.policy, np.arange(setting.arms)
    for phase in range(1, _PHASES + 1):
        features, length = setting.features[active], setting.dimension * 2**phase
        if not features.any():
            return
        policy.plan(learner.batch_sum)
        pulled = np.flatnonzero(policy.pulls)
        pulls = policy.pulls[pulled]
        yield set(pulled) <= set(active) and length - 1e-6 <= pulls.sum() <= length + len(pulled)
        design = np.sqrt(pulls)[:, None] * setting.features[pulled]
        whitened = features @ np.linalg.pinv(design, 1e-10)
        weights, variances = whitened / np.sqrt(pulls), np.square(whitened).sum(axis=1)
        rank = np.linalg.matrix_rank(features)
        yield np.linalg.matrix_rank(design) == rank and variances.max() <= 2 * rank / length + 1e-9

        log_term = theory.batch_log_term(setting, phase)
        spread = np.sqrt(variances) if is_local else np.linalg.norm(weights, axis=1)
        noise = (2 * math.sqrt(log_term) * spread + log_term * np.abs(weights).max(axis=1)) / setting.epsilon
        radii = option(setting, "exploration") * (np.sqrt(variances * log_term / 2) + noise)
        totals = pulls * rng.normal(0, 0.7 * radii.max(), len(pulled))
        for arm, size, total in zip(pulled, pulls, totals, strict=True):
            yield policy.plan(learner.batch_sum) == (arm, size)
            policy.observe(arm, int(size), total, learner.batch_sum)
        estimates = weights @ totals
        yield decisions.agree([*learner.published()[active], *policy.radii[active]], [*estimates, *radii])
        # An arm without features has a radius of 0, and ties with itself.
        active = active[estimates + radii >= (estimates - radii).max()]
        yield np.array_equal(np.flatnonzero(policy.active), active)


def _in_dimension(make: Make) -> Rate:
    def too_wide(features: np.ndarray, **_: object) -> float:
        return math.sqrt(features.shape[1] / 3)

    return rates.rate(
        "regret grows as sqrt(d) at the worst gap, for 16 arms and epsilon = 1.5",
        # A large l keeps stray survivors, whose number grows with d, from bending the curve.
        Space(
            arms=16, horizon=2**26, epsilon=1.5, failure_probability=1e-100, features=Derived("axes", _axes)
        ),
        "dimension",
        with_setting("radii with a stray factor of sqrt(d)", make, "exploration", too_wide),
        with_setting("ignores the features", make, "features", lambda features, **_: np.eye(len(features))),
        grid=(2, 3, 6, 10, 16),
        instances=rates.GAPS[8:32:3],
        # The best arm takes 1 / d of the pulls.
        bound=lambda setting: math.sqrt(setting.dimension) * (1 - 1 / setting.dimension),
        tight=True,
        max_repeats=64,  # The slope is 0.02 above the bound's, which leaves its interval little room.
    )


def _entry(name: str, make: Make, space: Space, trust: theory.Trust, relation: str) -> Entry:
    is_local = trust is theory.LOCAL
    small = space.but(dimension=Size(1, 3))
    return Entry(
        name=name,
        paper="after Hanna, Girgis, Fragouli and Diggavi 2022",
        algorithm=make,
        space=space,
        guarantee=DP,
        relation=relation,
        checks=(
            *privacy.checks(make, small, is_local=is_local),
            privacy.noise_check(make, space.but(dimension=2), trust),
            decisions.follows(
                "each phase has a near-optimal design, and the paper's estimates, radii and eliminations",
                partial(_phases, is_local=is_local),
                make,
                space,
                mutants.more_exploration(make),
                squared_epsilon(make),
            ),
            rates.at_worst_gap(make, ONE_BETTER),
            _in_dimension(make),
            (rates.in_epsilon_squared if is_local else rates.in_epsilon)(make, ONE_BETTER),
        ),
        untested={"the power of d in the privacy term": "no instance here attains it; the radius is checked"},
    )


ENTRIES = (
    _entry("phased-elimination", phased_elimination, SPACE, theory.CENTRAL, privacy.RELATION),
    _entry("phased-elimination-local", phased_elimination_local, SPACE, theory.LOCAL, privacy.LOCAL_RELATION),
    _entry(
        "phased-elimination-polya",
        phased_elimination_polya,
        SPACE.but(precision=PRECISION),
        theory.POLYA,
        privacy.SECURE_RELATION,
    ),
)
