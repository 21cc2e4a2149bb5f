"""The claims of DP-SE in the central model, and those that its trust models share."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from dpcheck import Noise, compiled_methods, online
from dpcheck.algorithms.bandits.batch_sums import CentralSum
from dpcheck.algorithms.bandits.dp_se import dp_se, regret_bound
from dpcheck.audits.bandits import decisions, mutants, privacy, rates, theory
from dpcheck.audits.bandits.settings import ELIMINATING, made, option
from dpcheck.audits.errors import error
from dpcheck.audits.faults import Make, squared_epsilon, with_part
from dpcheck.audits.spaces import FAR
from dpcheck.verification import DP, Audit, Bound, Entry, Exact, Mean, Mutant, Scale, Setting, Size, Space

_BOUNDED = Space(arms=Size(2, 9), horizon=Size(2**24, 2**50), epsilon=Scale(1e-3, 10), gap=Scale(0.01, 0.9))


@compiled_methods
class _NeverForgets(CentralSum):
    def release(self, size: int, noise: Noise) -> float:
        return noise.laplace(self.total[0], scale=self.scale)


@compiled_methods
class _DropsItsNoise(CentralSum):
    def release(self, size: int, noise: Noise) -> float:
        total = self.total[0]
        self.total[0] = 0.0
        noise.laplace(total, scale=self.scale)
        return float(total)


def _radius(trust: theory.Trust, setting: Setting, batch: int) -> float:
    size, log_term = 2**batch, theory.batch_log_term(setting, batch)
    radius = math.sqrt(log_term / (2 * size)) + trust.tail(setting, size, log_term) / size
    return option(setting, "exploration") * radius


def exact_checks(make: Make, space: Space, trust: theory.Trust) -> tuple[Mean, Exact]:
    return privacy.noise_check(make, space, trust), decisions.follows(
        "batch b pulls each arm 2^b times, and drops those more than twice the paper's radius behind",
        partial(decisions.eliminating, partial(_radius, trust), doubles=True),
        make,
        space,
        mutants.more_exploration(make),
        squared_epsilon(make),
    )


def _bound(setting: Setting, gaps: Iterable[float]) -> float:
    """`gaps` are those of the worse arms."""
    log_term = rates.log_term(setting)
    return 1 + sum(max(128 / gap, 32 / setting.epsilon) * log_term + 2 * gap for gap in gaps)


def _error_of_regret_bound(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    """One arm or more is best, and the other gaps lie on both sides of 4 epsilon where they can."""
    learner, gaps = made(setting, make), 10 ** rng.uniform(-3, 0, rng.integers(setting.arms))
    every = rng.permutation(np.pad(gaps, (0, setting.arms - len(gaps))))
    stated = regret_bound(every, horizon=learner.turns.horizon, epsilon=1 / learner.batch_sum.scale)
    return error(stated, _bound(setting, gaps))


def explicit_bound(make: Make) -> Bound:
    return Bound(
        "regret is at most 1 + the sum over the worse arms of max(128 l / gap, 32 l / epsilon) + 2 gap",
        over=_BOUNDED,
        run=rates.regret,
        bound=lambda setting: _bound(setting, [setting.gap] * (setting.arms - 1)),
        max_repeats=1024,
        mutants=(Mutant("ten times the radius", partial(make, exploration=10.0)),),
    )


def _pulls_of_arm_one(setting: Setting, make: Make) -> Any:
    """With two arms this count tells when one was dropped, and is far quicker to search than actions."""
    actions: Make = online.mechanism(made(setting, make))
    return lambda data, noise, size: actions(data, noise, size).sum(axis=1)


def _close_calls(setting: Setting) -> list[Any]:
    """Actions reveal something only where noise decides an elimination.

    Each gap lies just below twice the radius of batch 5: the real one, and that of halved noise.
    """
    pairs = []
    for epsilon in (setting.epsilon, 2 * setting.epsilon):
        gap = 2 * _radius(theory.CENTRAL, setting.but(epsilon=epsilon), 5) - 0.05
        pairs += online.replace_user([[gap, 0.0]] * setting.horizon, at=123, by=[-FAR, FAR])
    return pairs


ENTRIES = (
    Entry(
        name="dp-se",
        paper="Sajed and Sheffet 2019; Chowdhury and Zhou 2023",
        algorithm=dp_se,
        space=ELIMINATING,
        guarantee=DP,
        relation=privacy.RELATION,
        checks=(
            *privacy.checks(
                dp_se,
                ELIMINATING,
                with_part("never forgets a batch", dp_se, "batch_sum", _NeverForgets._make),
                with_part("draws its noise but uses the raw sum", dp_se, "batch_sum", _DropsItsNoise._make),
            ),
            Audit(
                "the number of pulls of an arm is epsilon-DP",
                # Batches 1 to 5 take 124 users, and batch 6 gives arm 0 to 64 more. The last user then
                # shows whether arm 1 outlived batch 5.
                over=Space(arms=2, horizon=189, epsilon=1.5, failure_probability=0.5),
                mechanism=_pulls_of_arm_one,
                pairs=_close_calls,
                samples=300_000,
                mutants=(mutants.halved_noise(dp_se), mutants.no_clipping(dp_se)),
            ),
            *exact_checks(dp_se, ELIMINATING, theory.CENTRAL),
            explicit_bound(dp_se),
            Exact(
                "regret_bound, at the learner's horizon and epsilon, is that bound for any gaps",
                over=_BOUNDED.without("gap"),
                errors=_error_of_regret_bound,
                runs=8,
                mutants=(squared_epsilon(dp_se),),
            ),
            rates.in_log_horizon(dp_se, rates.ONE_BETTER),
            *rates.of_batches(dp_se),
            rates.in_epsilon(dp_se, rates.ONE_BETTER),
        ),
        untested=rates.LOWER_BOUND,
    ),
)
