"""Exact checks: a learner is driven user by user and batch by batch, and each step is held to its formula.

A loose regret bound hides a wrong constant, and these do not.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dpcheck import Noise, UsageError
from dpcheck.audits.contextual.theory import Plain, Shuffle, clipped, statistics, width
from dpcheck.audits.errors import error
from dpcheck.audits.faults import Algorithm, Make, with_setting
from dpcheck.verification import Exact, Setting, Space

_ROUNDING = 1e-9
_MOVES = 32  # About a dozen updates, which reach four levels of a tree.


def random_rows(rng: np.random.Generator, rows: int, dimension: int) -> np.ndarray:
    """Inside the unit ball, just outside it and far from it."""
    return rng.normal(size=(rows, dimension)) * np.exp(rng.normal(size=(rows, 1)))


def shortfall(indices: np.ndarray, arm: int) -> float:
    """How far the index of the arm that was played is below the best."""
    return error(indices[arm], indices.max())


class Twins:
    """A learner, and one with the same noise but zero features. They differ by the exact sums."""

    def __init__(self, setting: Setting, make: Make, rng: np.random.Generator) -> None:
        self.learner, self._blank, self._rng = make(**setting), make(**setting), rng
        self._dimension, seed = setting.dimension, rng.integers(2**63)
        self._noises = [Noise(np.random.default_rng(seed)) for _ in range(2)]

    def step(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Serve one user. Returns rows of features, with a reward and a number of users for each."""
        features, arm = random_rows(self._rng, 3, self._dimension), int(self._rng.integers(3))
        reward = 1.5 * self._rng.normal()
        self.learner.learn(features, arm, reward, self._noises[0])
        self._blank.learn(0 * features, arm, reward, self._noises[1])
        return features[[arm]], np.array([reward]), np.ones(1)

    def jump(self, users: int, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `step`, for many users whose mean rewards are <x, theta>."""
        played, pulls = random_rows(self._rng, 3, self._dimension), self._rng.multinomial(users, [1 / 3] * 3)
        wins = self._rng.binomial(pulls, (1 + clipped(played) @ theta) / 2)
        self.learner.learn_batch(played, pulls, 2 * wins - pulls, self._noises[0])
        self._blank.learn_batch(0 * played, pulls, 2 * wins - pulls, self._noises[1])
        return np.vstack([played, played]), np.repeat([1.0, -1.0], 3), np.concatenate([wins, pulls - wins])

    def sums_error(self, expected: np.ndarray) -> float:
        """In units of 1 or more, as the noise cancels only to its last bits."""
        found = self.learner.published() - self._blank.published()
        return error(np.append(found, 1), np.append(expected, 1))


def _policy_errors(
    theory: Plain, setting: Setting, learner: Algorithm, users: int, rng: np.random.Generator
) -> Iterator[float]:
    ellipsoid = theory.ellipsoid(setting, learner.published(), users)
    yield error(learner.radius[0], ellipsoid.radius)
    if np.linalg.eigvalsh(ellipsoid.gram)[0] < ellipsoid.floor * (1 - _ROUNDING):
        return  # The event of probability p, on which the paper says nothing.
    yield error(learner.estimate, ellipsoid.centre)
    yield error(np.tril(learner.factor), np.linalg.cholesky(ellipsoid.gram))
    rows = random_rows(rng, 8, setting.dimension)

    def indices() -> np.ndarray:
        arms = clipped(rows)
        widths = np.sqrt(np.sum(arms * np.linalg.solve(ellipsoid.gram, arms.T).T, axis=1))
        return np.asarray(arms @ ellipsoid.centre + setting.exploration * ellipsoid.radius * widths)

    # The best arm is shortened to within 0.1% of the next, so that a slightly wrong index decides wrongly.
    second, first = np.argsort(indices())[-2:]
    if indices()[second] > 0:
        rows[first] = clipped(rows[first]) * indices()[second] / indices()[first] * rng.uniform(0.999, 1.001)
    yield shortfall(indices(), learner.act(rows, Noise(rng)))


def linucb_errors(theory: Plain, setting: Setting, make: Make, rng: np.random.Generator) -> Iterator[float]:
    """Rounding is random, so the sums of the shuffle model are left to a check of their mean."""
    twins, period, served = Twins(setting, make, rng), theory.period(setting), 0
    sums = np.zeros((setting.get("silos", 1), width(setting)))
    released, theta = sums.copy(), clipped(rng.normal(size=setting.dimension)) / 2
    for _ in range(_MOVES):
        room = period - served % period
        yield error(twins.learner.frozen_for(), room)
        if twins.learner.frozen_for() != room:
            return
        yield from _policy_errors(theory, setting, twins.learner, served - served % period, rng)
        if not isinstance(theory, Shuffle):
            yield twins.sums_error(released)
        if served == setting.horizon:
            return
        is_step, most = rng.random() < 0.5, min(room, setting.horizon - served)
        users = most if rng.random() < 0.7 else math.ceil(most / 2)
        features, rewards, counts = twins.step() if is_step else twins.jump(users, theta)
        sums[served % len(sums) if is_step else 0] += counts @ statistics(features, rewards)
        served += int(counts.sum())
        if served % period == 0:
            released = sums.copy()


def _is_accepted(call: Callable[..., None], *arguments: object) -> float:
    try:
        call(*arguments)
    except UsageError:
        return 0.0
    return 1.0


def _accepted(setting: Setting, make: Make, rng: np.random.Generator) -> Iterator[float]:
    learner, features, noise = make(**setting), np.ones((1, setting.dimension)), Noise(rng)
    learn = partial(_is_accepted, learner.learn)
    yield learn(features, 0, math.nan, noise)
    for value in (math.nan, math.inf, -math.inf):
        yield learn(np.append(features[0, 1:], value)[None], 0, 1.0, noise)
    if can_jump := hasattr(learner, "learn_batch"):
        jump = partial(_is_accepted, learner.learn_batch, features)
        for pulls, total in ((1, 3), (1, -3), (learner.frozen_for() + 1,) * 2):
            yield jump(np.array([pulls]), np.array([total]), noise)
    for _ in range(setting.horizon):
        yield 1 - learn(features, 0, 1.0, noise)
    yield learn(features, 0, 1.0, noise)
    if can_jump:
        yield jump(np.ones(1, int), np.ones(1, int), noise)


def refusals(real: Make, space: Space) -> Exact:
    """Each of these would void the sensitivity, or the count of releases."""
    late = with_setting("serves one user too many", real, "horizon", lambda horizon, **_: horizon + 1)
    claim = "NaN, infinite features, impossible batches and users beyond the horizon are refused"
    return Exact(claim, errors=_accepted, over=space, cover="each", mutants=(late,))
