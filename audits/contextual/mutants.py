"""Faulty contextual learners. Each function takes the maker of the real one."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dpcheck import Noise
from dpcheck.algorithms.contextual.linucb import LinUCB
from dpcheck.algorithms.contextual.linucb_local import LocalSums
from dpcheck.algorithms.contextual.linucb_tree import TreeSums
from dpcheck.algorithms.contextual.reweighted import CentralSums
from dpcheck.audits.faults import Algorithm, Make, with_fields, with_part, with_setting
from dpcheck.verification import Mutant


def noise_times(name: str, make: Make, factor: float) -> Mutant:
    def scaled(sums: Algorithm) -> Algorithm:
        if isinstance(sums, TreeSums):
            return sums._replace(counter=sums.counter._replace(scale=factor * sums.counter.scale))
        if isinstance(sums, LocalSums | CentralSums):
            return sums._replace(sigma=factor * sums.sigma)
        return sums._replace(share_variance=factor**2 * sums.share_variance)

    return with_part(name, make, "sums", scaled)


def unclipped_rewards(make: Make) -> Mutant:
    return with_fields("rewards are not clipped", make, reward_limit=math.inf)


def unclipped_features(make: Make) -> Mutant:
    return with_fields("features are not clipped", make, feature_limit=math.inf)


def bonus_times(name: str, make: Make, factor: Callable[[int], float]) -> Mutant:
    """`factor` takes the dimension."""
    return with_setting(
        name, make, "exploration", lambda dimension, exploration=1.0, **_: exploration * factor(dimension)
    )


def growing_bonus(make: Make, first_horizon: int) -> Mutant:
    """Its runs vary little. Greedy play may be stuck in only some, which takes many runs to convict."""
    return with_setting(
        "a bonus that grows as T^(1/4)",
        make,
        "exploration",
        lambda horizon, **_: (horizon / first_horizon) ** 0.25,
    )


class _DeterminantRule:
    """Plain LinUCB's rule for rare updates: refit whenever the raw Gram matrix doubles its determinant."""

    def __init__(self, learner: LinUCB) -> None:
        self.learner = learner._replace(batch_size=learner.horizon + 1)
        self.act, self.published = learner.act, learner.published
        self.gram, self.determinant = np.eye(len(learner.estimate)), 1.0

    def learn(self, features: np.ndarray, arm: int, reward: float, noise: Noise) -> None:
        self.learner.learn(features, arm, reward, noise)
        self.gram += np.outer(features[arm], features[arm]) / max(features[arm] @ features[arm], 1)
        if (determinant := np.linalg.det(self.gram)) > 2 * self.determinant:
            self.determinant = determinant
            self.learner.sums.release(noise)
            self.learner.refit(self.published())


def determinant_rule(make: Make) -> Mutant:
    """Its tree is calibrated for an update after every user, so that nothing but the timing leaks."""
    return Mutant(
        "updates when the raw determinant doubles",
        lambda **settings: _DeterminantRule(make(**settings | {"batch_size": 1})),
    )


class _EagerSilos(LinUCB):
    sums: Any

    def act(self, features: ArrayLike, noise: Noise) -> int:
        unsynchronised = self.sums.pending[self.served[0] % len(self.sums.pending)]
        self.refit(np.concatenate([self.published(), unsynchronised]))
        return super().act(features, noise)


def eager_silos(make: Make) -> Mutant:
    return Mutant.of("a silo acts on its unsynchronised data", make, _EagerSilos._make)
