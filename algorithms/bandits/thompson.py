"""Thompson sampling (Thompson 1933; Agrawal and Goyal 2012, 2013) and Lazy-DP-TS (Hu and Hegde 2022).

Each user gets the arm whose draw from a Beta posterior is highest, so neither learner can jump. A reward
between 0 and 1 becomes a coin flip, as in Agrawal and Goyal 2012; the regret below is their bound of 2013.

Lazy-DP-TS takes an arm's mean from its latest full batch alone, and the batches double. It releases a batch's
sum once, with Laplace noise, and raises the mean by 3 ln(t) / (epsilon n) to cover that noise.

Guarantee: none for Thompson sampling. Lazy-DP-TS is (epsilon, 0)-DP for all actions and estimates, where
neighbours replace one user's rewards.
Regret, for each worse arm: of order ln(T) / gap, and ln(T) / min(gap, epsilon) with privacy.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from dpcheck.algorithms.bandits.batch_sums import laplace_scale
from dpcheck.algorithms.bandits.turns import Turns, new_turns
from dpcheck.algorithms.mechanisms.clipping import clip
from dpcheck.core.errors import non_negative, whole
from dpcheck.core.kernels import compiled_methods
from dpcheck.core.noise import Noise

_UNDECIDED = -1


class Posterior(Protocol):
    @property
    def estimates(self) -> np.ndarray:
        """Each arm's estimated mean; 0 before its first."""

    def draw(self, arm: int, log_user: float, rng: np.random.Generator) -> float:
        """A plausible mean of the arm, for the user t with this ln t."""

    def observe(self, arm: int, reward: float, noise: Noise) -> None:
        """Take in a reward in [0, 1]."""


@compiled_methods
class ThompsonSampler(NamedTuple):
    """Made by `thompson_sampling` or `lazy_dp_ts`. It follows `dpcheck.online.Bandit`."""

    posterior: Posterior
    turns: Turns
    choice: np.ndarray

    def act(self, noise: Noise) -> int:
        """The arm of highest draw. Asking again before `learn` gives the same arm."""
        if self.choice[0] == _UNDECIDED and self.turns.left() > 0:
            log_user, highest = math.log(self.turns.horizon - self.turns.left() + 1), -math.inf
            for arm in range(len(self.posterior.estimates)):
                draw = self.posterior.draw(arm, log_user, noise.rng)
                if draw > highest:
                    self.choice[0], highest = arm, draw
        return self.turns.offer(self.choice[0])

    def learn(self, arm: int, reward: float, noise: Noise) -> None:
        """Take in the reward of the arm just chosen, clipped to [0, 1]. NaN is refused."""
        self.posterior.observe(self.turns.offered(), self.turns.accept(arm, reward), noise)
        self.choice[0] = _UNDECIDED

    def published(self) -> np.ndarray:
        """Each arm's estimated mean; 0 before its first."""
        return self.posterior.estimates


@compiled_methods
class BetaPosterior(NamedTuple):
    """That of a uniform prior. A reward between 0 and 1 counts as a win with that chance."""

    estimates: np.ndarray
    wins: np.ndarray
    pulls: np.ndarray

    def draw(self, arm: int, log_user: float, rng: np.random.Generator) -> float:
        return rng.beta(1.0 + self.wins[arm], 1.0 + self.pulls[arm] - self.wins[arm])

    def observe(self, arm: int, reward: float, noise: Noise) -> None:
        self.pulls[arm] += 1
        self.wins[arm] += noise.rng.random() < reward
        self.estimates[arm] = self.wins[arm] / self.pulls[arm]


@compiled_methods
class LazyPosterior(NamedTuple):
    """That of `lazy_dp_ts`. `pending` holds raw sums, so nothing that is published may read it."""

    scale: float
    optimism: float
    estimates: np.ndarray
    sizes: np.ndarray  # Of the batch behind each estimate.
    pending: np.ndarray
    pending_pulls: np.ndarray

    def draw(self, arm: int, log_user: float, rng: np.random.Generator) -> float:
        size = self.sizes[arm]
        if size == 0:
            return math.inf
        mean = clip(self.estimates[arm] + self.optimism * log_user / size, 0.0, 1.0)
        return rng.beta(1 + mean * size, 1 + (1 - mean) * size)

    def observe(self, arm: int, reward: float, noise: Noise) -> None:
        self.pending[arm] += reward
        self.pending_pulls[arm] += 1
        if self.pending_pulls[arm] >= 2 * self.sizes[arm]:
            self.sizes[arm] = self.pending_pulls[arm]
            self.estimates[arm] = noise.laplace(self.pending[arm], self.scale, "batch") / self.sizes[arm]
            self.forget(arm)

    def forget(self, arm: int) -> None:
        self.pending[arm], self.pending_pulls[arm] = 0.0, 0


def thompson_sampling(*, arms: int, horizon: int) -> ThompsonSampler:
    """A new Thompson sampler with uniform priors, which is not private.

    Parameters
    ----------
    arms, horizon
        As for `dp_se`. No action depends on `horizon`.

    Returns
    -------
    ThompsonSampler

    Examples
    --------
    >>> learner, noise = thompson_sampling(arms=2, horizon=500), Noise(np.random.default_rng(0))
    >>> for user in range(500):
    ...     arm = learner.act(noise)
    ...     learner.learn(arm, [0.1, 0.9][arm], noise)
    >>> learner.posterior.pulls.argmax().item()
    1
    """
    arms = whole("arms", arms)
    posterior = BetaPosterior(np.zeros(arms), np.zeros(arms, np.int64), np.zeros(arms, np.int64))
    return ThompsonSampler(posterior, new_turns(horizon), np.array([_UNDECIDED]))


def lazy_dp_ts(*, arms: int, horizon: int, epsilon: float, exploration: float = 1.0) -> ThompsonSampler:
    """A new Lazy-DP-TS learner.

    Parameters
    ----------
    arms, horizon, epsilon
        As for `dp_se`. No action depends on `horizon`.
    exploration : float
        Scales what is added to the means. It leaves the noise, and so the privacy, as it is. Any value
        but 1 voids the regret bound.

    Returns
    -------
    ThompsonSampler

    Examples
    --------
    >>> learner, noise = lazy_dp_ts(arms=2, horizon=2000, epsilon=1.0), Noise(np.random.default_rng(0))
    >>> for user in range(2000):
    ...     arm = learner.act(noise)
    ...     learner.learn(arm, [0.1, 0.9][arm], noise)
    >>> learner.posterior.sizes.argmax().item()
    1
    """
    arms, scale = whole("arms", arms), laplace_scale(epsilon)
    posterior = LazyPosterior(
        scale=scale,
        optimism=3 * non_negative("exploration", exploration) * scale,
        estimates=np.zeros(arms),
        sizes=np.zeros(arms, np.int64),
        pending=np.zeros(arms),
        pending_pulls=np.zeros(arms, np.int64),
    )
    return ThompsonSampler(posterior, new_turns(horizon), np.array([_UNDECIDED]))
