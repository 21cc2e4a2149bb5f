"""The claims of UCRL-VTR without privacy, and under joint and local DP."""

import math
from functools import partial

import numpy as np

from dpcheck import online
from dpcheck.algorithms.reinforcement.vtr import vtr
from dpcheck.audits.faults import Make, ignoring
from dpcheck.audits.reinforcement import mutants, rates
from dpcheck.audits.reinforcement.formulas import exact_checks
from dpcheck.audits.reinforcement.privacy import at_cosine, stayers, traces, viewed, worst_pairs
from dpcheck.audits.reinforcement.rates import (
    AS_MIXTURE,
    NEAR_THE_EDGE,
    Rates,
    batches_of,
    powers_of_two,
    steps_left,
)
from dpcheck.audits.reinforcement.settings import MIXTURE, PARAMETER_NORM, SIZES_AND_BATCHES
from dpcheck.audits.reinforcement.theory import Mixture
from dpcheck.audits.spaces import DELTA, EPSILON, EXACT, FLOATING_POINT, multiplier
from dpcheck.verification import DP, Audit, Bound, Derived, Entry, Exact, Rate, Setting, Size, Space, Trace

JOINT, LOCAL = partial(vtr, trust="joint"), partial(vtr, trust="local")

SPACE = SIZES_AND_BATCHES.but(**MIXTURE, **PARAMETER_NORM)
_JOINT, _LOCAL = (SPACE.but(trust=trust, epsilon=EPSILON, delta=DELTA) for trust in ("joint", "local"))

# The first user's x is at the worst cosine to their replacement's, and y = 1. One step regresses nothing.
_WORST = {
    "features": at_cosine(-1 / 2, by_next_state=True),
    "rewards": Derived("1", lambda setting: np.ones((setting.states, setting.actions))),
    "dimension": Size(2, 3),
    "steps": Size(2, 4),
    "batch_size": Size(1, 3),
}


def _order(setting: Setting) -> float:
    """H^2 sqrt(d K) times the radius, which is sqrt(d log K), or sqrt(d) times the root of the ridge.

    The ridge is about the norm of the noise: sqrt(d H) / mu, times log K for a tree or sqrt(K) for messages.
    """
    horizon, dimension, later = setting.horizon, setting.actions, setting.steps - 1
    squared_radius = dimension * math.log(horizon)
    if "trust" in setting:
        terms = math.sqrt(horizon) if setting.trust == "local" else math.log(horizon) ** 2
        squared_radius = (
            dimension**1.5 * math.sqrt(later) * terms * multiplier(setting.epsilon, setting.delta)
        )
    return float(steps_left(setting) * math.sqrt(dimension * horizon * squared_radius))


_PRIVATE = AS_MIXTURE.but(epsilon=rates.EPSILON, delta=rates.DELTA)
_PLAIN_RATES = Rates(vtr, AS_MIXTURE, _order)
_JOINT_RATES = Rates(JOINT, _PRIVATE.but(trust="joint"), _order)
_LOCAL_RATES = Rates(LOCAL, _PRIVATE.but(trust="local"), _order)


def _in_sizes(of: Rates, at: Space, dimension: str, steps: str, repeats: int = 32) -> list[Rate]:
    return [
        of.in_size(f"regret grows at most as {dimension}", "actions", at, right_at=0, max_repeats=repeats),
        of.in_size(f"regret grows at most as {steps}", "steps", at, max_repeats=repeats),
    ]


def _private_checks(make: Make, space: Space, of: Rates, at: Space) -> list[Trace | Exact | Bound | Rate]:
    faults = mutants.too_little_noise(make)
    tenth = mutants.noise_times("1/100 of the noise", make, 0.01)
    return [
        *traces(make, space, _WORST, EXACT, [tenth, *faults]),
        *exact_checks(make, Mixture, space, faults),
        of.in_epsilon("regret grows as 1 / sqrt(mu)", at),
        *_in_sizes(of, at, "d^(5/4)", "H (H - 1)^(5/4)"),
        of.optimism(),
    ]


PLAIN_CHECKS = (
    *exact_checks(vtr, Mixture, SPACE, [ignoring("parameter_norm", vtr, None)]),
    _PLAIN_RATES.in_horizon(
        "regret grows as sqrt(K log K)", powers_of_two(12, 2), batches_of(1 / 2), max_repeats=NEAR_THE_EDGE
    ),
    *_in_sizes(_PLAIN_RATES, Space(horizon=2**16, batch_size=2**7), "d", "H (H - 1)", NEAR_THE_EDGE),
    _PLAIN_RATES.optimism(),
)

JOINT_CHECKS = (
    *_private_checks(JOINT, _JOINT, _JOINT_RATES, Space(horizon=2**24, batch_size=2**15)),
    _JOINT_RATES.in_horizon("regret grows as sqrt(K) log K", powers_of_two(22, 1), batches_of(4)),
    # On Fork, the first user reaches state 1 or not. Without a bonus, the second follows the noisy estimate.
    Audit(
        "the other users' actions are (epsilon, delta)-DP",
        over=_PRIVATE.but(view="others", horizon=2, exploration=0.0),
        mechanism=viewed,
        pairs=online.replace_user(
            stayers([0, 0], states=2, actions=2, steps=2, reward=0.0), at=0, by={"next_states": 1}
        ),
        samples=30_000,
        mutants=(mutants.noise_times("1/30 of the noise", JOINT, 1 / 30),),
    ),
)

LOCAL_CHECKS = (
    *_private_checks(LOCAL, _LOCAL, _LOCAL_RATES, Space(horizon=2**42, batch_size=2**33)),
    _LOCAL_RATES.in_horizon("regret grows as K^(3/4)", powers_of_two(32, 2), batches_of(1, 0.75)),
    Audit(
        "a user's message is (epsilon, delta)-DP",
        over=_PRIVATE.but(**_WORST).but(
            view="message", horizon=2, batch_size=1, steps=2, dimension=2, length=2.5
        ),
        mechanism=viewed,
        pairs=lambda setting: worst_pairs(setting)[:1],
        samples=30_000,
        mutants=(mutants.noise_times("1/6 of the noise", LOCAL, 1 / 6),),
    ),
)

ENTRIES = (
    Entry(
        name="vtr",
        paper="Ayoub et al. 2020",
        algorithm=vtr,
        space=SPACE,
        checks=PLAIN_CHECKS,
        untested={"`trust`, `epsilon` and `delta`": "the private entries vary them"},
    ),
    Entry(
        name="vtr-joint",
        paper="Zhou 2022; Luyo et al. 2021",
        algorithm=JOINT,
        space=_JOINT,
        guarantee=DP,
        relation="replace one user's episode; the sums and the other users' actions are shown",
        checks=JOINT_CHECKS,
        untested=FLOATING_POINT,
    ),
    Entry(
        name="vtr-local",
        paper="Liao, He and Gu 2021; Luyo et al. 2021",
        algorithm=LOCAL,
        space=_LOCAL,
        guarantee=DP,
        relation="replace one user's episode; their message is shown",
        checks=LOCAL_CHECKS,
        untested=FLOATING_POINT,
    ),
)
