"""The claims of UCBVI without privacy, and under joint and local DP."""

import math
from functools import partial
from typing import Any

import numpy as np

from dpcheck import Noise, online
from dpcheck.algorithms.reinforcement.ucbvi import ucbvi
from dpcheck.audits.faults import Make, ignoring, with_setting
from dpcheck.audits.reinforcement import mutants, rates
from dpcheck.audits.reinforcement.formulas import exact_checks
from dpcheck.audits.reinforcement.privacy import stayers, traces, viewed
from dpcheck.audits.reinforcement.rates import (
    AS_TABLE,
    NEAR_THE_EDGE,
    Rates,
    batches_of,
    powers_of_two,
    root_with_log,
    steps_left,
)
from dpcheck.audits.reinforcement.settings import SIZES_AND_BATCHES, STATIONARY, made
from dpcheck.audits.reinforcement.theory import Counts
from dpcheck.audits.spaces import EPSILON, EXACT, FLOATING_POINT, moments
from dpcheck.verification import DP, Audit, Derived, Entry, Mean, Rate, Setting, Size, Space

JOINT, LOCAL = partial(ucbvi, trust="joint"), partial(ucbvi, trust="local")

SPACE = SIZES_AND_BATCHES.but(**STATIONARY)
_JOINT, _LOCAL = (SPACE.but(trust=trust, epsilon=EPSILON) for trust in ("joint", "local"))
_WORST: dict[str, object] = {"batch_size": Size(1, 3)}


def _sampling_term(setting: Setting) -> float:
    return steps_left(setting) * math.sqrt(setting.states * setting.actions) * root_with_log(setting)


def _privacy_term(setting: Setting) -> float:
    """S^2 A H^3 / epsilon, times the logarithms of the count's error."""
    batches, counts = (
        setting.horizon / setting.batch_size,
        setting.states**2 * setting.actions * setting.steps,
    )
    tail = math.log(counts * batches / 0.05)
    error = math.sqrt(setting.horizon * tail) if setting.trust == "local" else math.log(batches) * tail
    return float(counts * steps_left(setting) * error / setting.epsilon)


_PLAIN_RATES = Rates(ucbvi, AS_TABLE, _sampling_term)
_JOINT_RATES = Rates(JOINT, AS_TABLE.but(trust="joint", epsilon=rates.EPSILON), _privacy_term)
_LOCAL_RATES = Rates(LOCAL, AS_TABLE.but(trust="local", epsilon=rates.EPSILON), _privacy_term)


def _privacy_rates(of: Rates, at: Space) -> list[Rate]:
    """At the largest gap, where the sampling error costs next to nothing."""
    in_size = partial(of.in_size, at=at, instances=None)
    # A two-sided slope needs batches that are far shorter than the time that it takes to learn.
    finer = at.but(horizon=2 * at.reference.horizon, batch_size=at.reference.batch_size // 2)
    return [
        of.in_epsilon("the added regret grows as 1 / epsilon", finer, instances=None),
        in_size("the added regret grows at most as S^2", "states", excess=2),
        in_size("the added regret grows as A", "actions", at=finer, tight=True),
        in_size("the added regret grows at most as H^2 (H - 1)", "steps", excess=2),
    ]


def _audit(claim: str, make: Make, shortage: int, **at: object) -> Audit:
    """The second user, in state 0, avoids the action of the first only if that one was in state 0 too."""

    def pairs(setting: Setting) -> Any:
        table = stayers([0, 0], states=2, actions=setting.actions, steps=1, reward=1.0)
        return online.replace_user(table, at=0, by={"first_states": 1})

    return Audit(
        claim,
        over=Space(epsilon=rates.EPSILON, states=2, steps=1, horizon=2, **at),
        mechanism=viewed,
        pairs=pairs,
        samples=20_000,
        mutants=(mutants.noise_times(f"1/{shortage} of the noise", make, 1 / shortage),),
    )


def _noise_of_jumps(setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    """The noise on the sum of a batch's messages, over its stated deviation."""
    theory, users = Counts(setting), setting.batch_size
    moves = np.zeros(theory.moves.shape, int)
    moves[:, 0, 0, 0] = users
    exact, errors = theory.sums(moves, theory.rewards).ravel(), []
    for _ in range(-(-size // len(exact))):
        agent = made(setting, make)
        agent.learn_batch(users, moves, theory.rewards, Noise(rng))
        errors.append(agent.published() - exact)
    return moments(np.concatenate(errors)[:size] / (theory.scale * math.sqrt(2 * users)))


_SHORT = Space(horizon=2**18, batch_size=2**9)

PLAIN_CHECKS = (
    *exact_checks(ucbvi, Counts, SPACE, [ignoring("stationary", ucbvi, False)]),
    _PLAIN_RATES.in_horizon(
        "regret grows as sqrt(K log K)", powers_of_two(16, 2), batches_of(1), max_repeats=NEAR_THE_EDGE
    ),
    _PLAIN_RATES.in_size("regret grows at most as sqrt(S)", "states", _SHORT, max_repeats=NEAR_THE_EDGE),
    _PLAIN_RATES.in_size(
        "regret grows at most as sqrt(A)", "actions", _SHORT.but(batch_size=2**8), max_repeats=NEAR_THE_EDGE
    ),
    _PLAIN_RATES.in_size("regret grows at most as H (H - 1)", "steps", _SHORT, excess=2),
    _PLAIN_RATES.optimism(),
)

JOINT_CHECKS = (
    *traces(
        JOINT, _JOINT, _WORST, EXACT, [mutants.unclipped_rewards(JOINT), *mutants.too_little_noise(JOINT)]
    ),
    _audit("the other users' actions are epsilon-DP", JOINT, 30, view="others", actions=2),
    *exact_checks(JOINT, Counts, _JOINT, mutants.too_little_noise(JOINT)),
    _JOINT_RATES.in_horizon(
        "regret grows at most as sqrt(K log K)",
        powers_of_two(26, 1),
        batches_of(4),
        bound=_sampling_term,
        tight=False,
    ),
    *_privacy_rates(_JOINT_RATES, Space(horizon=2**23, batch_size=2**12)),
    _JOINT_RATES.rate(
        "the added regret grows at most as log(M)^2 in the number of batches, M",
        "horizon",
        powers_of_two(21, 1),
        with_setting(
            "splits epsilon over the updates",
            JOINT,
            "epsilon",
            lambda horizon, epsilon, **_: epsilon * 2**21 / horizon,
        ),
        Space(batch_size=2**12, epsilon=0.3),
        instances=None,
        bound=lambda setting: math.log(setting.horizon / setting.batch_size) ** 2,
    ),
    _JOINT_RATES.optimism(),
)

LOCAL_CHECKS = (
    *traces(
        LOCAL,
        _LOCAL,
        _WORST,
        EXACT,
        [mutants.unclipped_rewards(LOCAL), *mutants.too_little_noise(LOCAL), mutants.spares_zeros(LOCAL)],
    ),
    _audit("a user's message is epsilon-DP", LOCAL, 4, view="message", actions=1),
    *exact_checks(LOCAL, Counts, _LOCAL, mutants.too_little_noise(LOCAL)),
    Mean(
        "a batch that is jumped has the mean and the variance of its users' messages",
        over=Space(
            trust="local",
            epsilon=EPSILON,
            states=6,
            actions=3,
            steps=3,
            stationary=False,
            batch_size=Size(2, 40),
        ).but(horizon=Derived("batch_size", lambda setting: setting.batch_size)),
        sample=_noise_of_jumps,
        expected=(0, 1),
        samples=40_000,
        cover="each",
        mutants=(mutants.noise_times("10% too little noise", LOCAL, 0.9),),
    ),
    _LOCAL_RATES.in_horizon(
        "regret grows as sqrt(K log K)", powers_of_two(28, 1), batches_of(128), max_repeats=64
    ),
    *_privacy_rates(_LOCAL_RATES, Space(horizon=2**34, batch_size=2**23)),
    _LOCAL_RATES.optimism(),
)

ENTRIES = (
    Entry(
        name="ucbvi",
        paper="Azar, Osband and Munos 2017",
        algorithm=ucbvi,
        space=SPACE,
        checks=PLAIN_CHECKS,
        untested={"`trust` and `epsilon`": "the private entries vary them"},
    ),
    Entry(
        name="ucbvi-joint",
        paper="Chowdhury and Zhou 2022",
        algorithm=JOINT,
        space=_JOINT,
        guarantee=DP,
        relation="replace one user's episode; the counts and the other users' actions are shown",
        checks=JOINT_CHECKS,
        untested={
            "that regret grows as fast as sqrt(K)": "the added term hides that on this grid",
            **FLOATING_POINT,
        },
    ),
    Entry(
        name="ucbvi-local",
        paper="Chowdhury and Zhou 2022",
        algorithm=LOCAL,
        space=_LOCAL,
        guarantee=DP,
        relation="replace one user's episode; their message is shown",
        checks=LOCAL_CHECKS,
        untested=FLOATING_POINT,
    ),
)
