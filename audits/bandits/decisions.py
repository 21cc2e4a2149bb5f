"""Holds each decision of a learner against its paper's rule. Regret would hide a wrong constant.

A script drives one learner, and yields whether each step was the paper's. Policies that plan batches are
handed noisy sums that the script chooses, so that most decisions are close calls.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

import numpy as np
from scipy import special

from dpcheck.audits.bandits.mutants import more_exploration
from dpcheck.audits.bandits.settings import made
from dpcheck.audits.bandits.theory import clipped
from dpcheck.audits.faults import Algorithm, Make
from dpcheck.verification import Exact, Mutant, Setting, Space

Script = Callable[[Setting, Algorithm, np.random.Generator], Iterator[bool]]

_SCRIPTS = 6
_BATCHES = 16
# A close call is this near to the other decision. It leaves room for the Renyi orders that the calibration of
# Skellam noise skips.
_CLOSE = 1e-3


def agree(found: Sequence[float], expected: Sequence[float]) -> bool:
    """To within rounding, and the bisection of KL-UCB."""
    is_close = partial(math.isclose, rel_tol=1e-8, abs_tol=1e-8)
    return len(found) == len(expected) and all(map(is_close, found, expected))


def _leads(arm: int, indices: Sequence[float]) -> bool:
    return agree([indices[arm]], [max(indices)])


def follows(claim: str, script: Script, make: Make, space: Space, *mutants: Mutant) -> Exact:
    """A step that departs from the rule is an error of 1."""
    return Exact(
        claim,
        over=space,
        errors=lambda setting, make, rng: (1 - step for step in script(setting, made(setting, make), rng)),
        runs=_SCRIPTS,
        mutants=mutants or (more_exploration(make),),
    )


def eliminating(
    radius: Callable[[Setting, int], float],
    setting: Setting,
    learner: Algorithm,
    rng: np.random.Generator,
    *,
    doubles: bool,
) -> Iterator[bool]:
    """Arms lie just within twice `radius(setting, sweep)` of the best, or just beyond.

    A learner that `doubles` its batches forgets the earlier ones. The other averages single pulls.
    """
    policy, active, means = learner.policy, list(range(setting.arms)), [0.0] * setting.arms
    for sweep in count(1):
        if len(active) == 1 or sweep > _BATCHES:
            yield policy.plan(learner.batch_sum)[0] == active[0]
            return
        size, margin = 2**sweep if doubles else 1, 2 * radius(setting, sweep)
        best, top = rng.choice(active), rng.uniform(-2, 2) * margin
        behind = rng.choice([1 + _CLOSE, 1 - _CLOSE, 0.3], setting.arms, p=[0.15, 0.7, 0.15])
        behind[best] = 0.0
        for arm in active:
            yield policy.plan(learner.batch_sum) == (arm, size)
            before, means[arm] = means[arm], top - behind[arm] * margin
            total = size * means[arm] if doubles else sweep * means[arm] - (sweep - 1) * before
            policy.observe(arm, size, total, learner.batch_sum)
            yield agree(learner.published(), means)
        active = [arm for arm in active if behind[arm] < 1]


@dataclass(frozen=True)
class BatchIndex:
    """Plays the arm of highest `indices(setting, means, sizes)`, for `size(setting, its earlier batches)`.

    `sizes` lists each arm's batches. An arm's mean rests on all of them, or if it `forgets` on the last.
    Close calls are sought among the means in `span`.
    """

    indices: Callable[[Setting, list[float], list[list[int]]], list[float]]
    size: Callable[[Setting, int], int]
    forgets: bool
    span: tuple[float, float]

    def __call__(self, setting: Setting, learner: Algorithm, rng: np.random.Generator) -> Iterator[bool]:
        means = [0.0] * setting.arms
        sizes: list[list[int]] = [[] for _ in means]
        for _ in range(setting.arms + _BATCHES):
            arm, size = learner.policy.plan(learner.batch_sum)
            yield _leads(arm, self.indices(setting, means, sizes)) if all(sizes) else not sizes[arm]
            yield size == self.size(setting, len(sizes[arm]))
            kept, before = 0 if self.forgets else sum(sizes[arm]), means[arm]
            sizes[arm].append(int(size))
            means[arm] = rng.uniform(-0.2, 1.2)
            if all(sizes) and rng.random() < 0.75:
                means[arm] = self._turning_point(setting, list(means), sizes, arm) + rng.normal(0, _CLOSE / 4)
            learner.policy.observe(arm, size, (kept + size) * means[arm] - kept * before, learner.batch_sum)
            yield agree(learner.published(), means)

    def _turning_point(self, setting: Setting, means: list[float], sizes: list[list[int]], arm: int) -> float:
        """The mean from which the arm leads, or its own if there is none."""
        own, (low, high) = means[arm], self.span
        while high - low > _CLOSE / 10:
            means[arm] = (low + high) / 2
            is_leading = _leads(arm, self.indices(setting, means, sizes))
            low, high = (low, means[arm]) if is_leading else (means[arm], high)
        return own if low == self.span[0] or high == self.span[1] else low


@dataclass
class Draws:
    """Stands in for `Noise` and its generator for one user. Each law has one draw, in any order."""

    standard_laplace: float
    coin: float
    quantile: float
    betas: list[float] = field(default_factory=list)

    @property
    def rng(self) -> "Draws":
        return self

    def laplace(self, value: float, scale: float, label: str = "") -> float:
        return value + scale * self.standard_laplace

    def random(self) -> float:
        return self.coin

    def beta(self, wins: float, losses: float) -> float:
        self.betas.append(float(special.betaincinv(wins, losses, self.quantile)))
        return self.betas[-1]


@dataclass(frozen=True)
class UserIndex:
    """Gives each user the arm of highest `index(setting, mean, pulls, user, draws)`.

    `mean(setting, rewards, draws)` is what an arm publishes after these pulls. `stated(learner, draws)` reads
    the learner's own indices, of which only the finite ones count.
    """

    mean: Callable[[Setting, list[float], list[Draws]], float]
    index: Callable[[Setting, float, int, int, Draws], float]
    stated: Callable[[Algorithm, Draws], Sequence[float]]

    def __call__(self, setting: Setting, learner: Algorithm, rng: np.random.Generator) -> Iterator[bool]:
        centres, means = rng.random(setting.arms), [0.0] * setting.arms
        rewards: list[list[float]] = [[] for _ in means]
        drawn: list[list[Draws]] = [[] for _ in means]
        promised: dict[int, int] = {}  # The users whose arm `frozen_for` has settled.
        for user in range(1, setting.horizon + 1):
            draws = Draws(rng.laplace(), rng.random(), rng.random())
            arm = learner.act(draws)
            indices = [
                self.index(setting, mean, len(seen), user, draws)
                for mean, seen in zip(means, rewards, strict=True)
            ]
            finite = [[*filter(math.isfinite, each)] for each in (self.stated(learner, draws), indices)]
            yield _leads(arm, indices) and agree(*finite) and promised.get(user, arm) == arm
            if hasattr(learner, "frozen_for") and user not in promised:
                promised = dict.fromkeys(range(user, user + learner.frozen_for()), arm)
            # A jump must hold even if the arm pays none of its users.
            reward = -1.0 if user + 1 in promised and rng.random() < 0.7 else rng.normal(centres[arm], 0.5)
            learner.learn(arm, reward, draws)
            rewards[arm].append(clipped(reward))
            drawn[arm].append(draws)
            means[arm] = self.mean(setting, rewards[arm], drawn[arm])
            yield agree(learner.published(), means)
