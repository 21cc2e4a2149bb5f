"""Elimination on re-weighted regression, written from the manual, and the learner's errors against it."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from dpcheck import Noise
from dpcheck.audits.contextual.steps import Twins, random_rows
from dpcheck.audits.contextual.theory import clipped, failure_probability
from dpcheck.audits.errors import error
from dpcheck.audits.faults import Algorithm, Make
from dpcheck.audits.spaces import multiplier
from dpcheck.verification import Setting

Fit = tuple[np.ndarray, np.ndarray, float]  # An epoch's estimate, its matrix A and its radius.

_SENSITIVITY = 2 * math.sqrt(2)


def tuning_rounds(setting: Setting) -> int:
    return math.ceil(math.log2(math.log2(max(setting.horizon, 4))))


def error_bound(setting: Setting, users: int, is_local: bool) -> float:
    """|e|, for a round of this many users."""
    epochs = (
        math.floor(math.log2(setting.horizon // (2 * tuning_rounds(setting) * setting.dimension) + 1)) + 1
    )
    tail = math.sqrt(2 * math.log(2 * epochs / failure_probability(setting)))
    noise = (
        _SENSITIVITY * multiplier(setting.epsilon, setting.delta) * math.sqrt(2 * users if is_local else 2)
    )
    return float(math.sqrt(users) * (1 + tail) + noise * (math.sqrt(setting.dimension) + tail))


def _rounds(setting: Setting) -> Iterator[tuple[int, bool]]:
    """The length of each round's turns, and whether it ends an epoch."""
    for epoch in count():
        yield from [(2**epoch, False)] * tuning_rounds(setting)
        yield tuning_rounds(setting) * 2**epoch, True


def _survivors(setting: Setting, fits: list[Fit], rows: np.ndarray) -> np.ndarray:
    arms = np.arange(len(rows))
    for estimate, matrix, radius in fits:
        behind = rows[arms[np.argmax(rows[arms] @ estimate)]] - rows[arms]
        widths = np.sqrt(np.sum(behind * np.linalg.solve(matrix, behind.T).T, axis=1))
        arms = arms[behind @ estimate <= setting.exploration * radius * widths]
    return arms


def _spanner_errors(rows: np.ndarray, survivors: np.ndarray, played: set[int]) -> Iterator[float]:
    """A round's turns play survivors, in which every survivor has coefficients of at most 2."""
    yield len(played - set(survivors))
    basis = rows[sorted(played)].T
    coefficients = np.linalg.lstsq(basis, rows[survivors].T)[0]
    yield error(basis @ coefficients, rows[survivors].T)
    yield max(np.abs(coefficients).max() - 2, 0)


def _close_calls(setting: Setting, fit: Fit, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Two arms whose gap is just within the threshold, and two just beyond, if the estimate allows any."""
    estimate, matrix, radius = fit
    factor = np.linalg.cholesky(matrix)
    whitened = factor.T @ estimate
    length, threshold = np.linalg.norm(whitened), setting.exploration * radius
    if setting.dimension > 1 and threshold < 0.99 * length:
        across = np.linalg.qr(np.column_stack([whitened, rng.normal(size=setting.dimension)]))[0][:, 1]
        for cosine in threshold / length * np.array([0.999, 1.001]):
            gap = factor @ (cosine * whitened / length + math.sqrt(1 - cosine**2) * across)
            yield np.array([gap, -gap]) / np.linalg.norm(gap)


def _fit_errors(
    setting: Setting, learner: Algorithm, fits: list[Fit], rng: np.random.Generator
) -> Iterator[float]:
    (estimate, matrix, radius), epoch = fits[-1], len(fits) - 1
    yield error(learner.estimates[epoch], estimate)
    yield error(np.tril(learner.factors[epoch]), np.linalg.cholesky(matrix))
    yield error(learner.radii[epoch], radius)
    for rows in (clipped(random_rows(rng, 40, setting.dimension)), *_close_calls(setting, fits[-1], rng)):
        arms = np.arange(len(rows))
        left = learner.eliminate(epoch, rows.copy(), arms)
        yield len(set(arms[:left]) ^ set(_survivors(setting, fits[-1:], rows)))


def _statistic(preconditioner: np.ndarray, *users: np.ndarray) -> np.ndarray:
    """The sum of v (x, r)'."""
    features, rewards, counts = users
    directions = features @ preconditioner.T
    directions *= (counts / np.linalg.norm(directions, axis=1))[:, None]
    return np.asarray(directions.T @ np.column_stack([clipped(features), rewards.clip(-1, 1)]))


def elimination_errors(
    is_local: bool, setting: Setting, make: Make, rng: np.random.Generator
) -> Iterator[float]:
    """A turn of one user is stepped, and a longer one jumped."""
    twins, dimension, served = Twins(setting, make, rng), setting.dimension, 0
    learner, sums = twins.learner, np.zeros((dimension, dimension + 1))
    theta, preconditioner = clipped(rng.normal(size=dimension)), np.eye(dimension)
    fits: list[Fit] = []
    for length, is_last in _rounds(setting):
        if (served := served + dimension * length) > setting.horizon:
            return
        probe, played, earlier = random_rows(rng, 7, dimension), set(), learner.published().copy()
        for _ in range(dimension):
            if learner.frozen_for() != length:
                yield 1.0
                return
            if is_last:
                played.add(learner.act(probe, Noise(rng)))
            sums += _statistic(preconditioner, *(twins.step() if length == 1 else twins.jump(length, theta)))
        yield twins.sums_error(sums.ravel())
        equations = (learner.published() - earlier).reshape(sums.shape)
        cross, bound = equations[:, :-1], error_bound(setting, dimension * length, is_local)
        matrix = cross.T @ cross + bound**2 * np.eye(dimension)
        if is_last:
            yield from _spanner_errors(clipped(probe), _survivors(setting, fits, clipped(probe)), played)
            fits.append((np.linalg.solve(matrix, cross.T @ equations[:, -1]), matrix, math.sqrt(2) * bound))
            yield from _fit_errors(setting, learner, fits, rng)
        else:
            eigenvalues, axes = np.linalg.eigh(preconditioner @ matrix @ preconditioner.T)
            preconditioner = axes * eigenvalues**-0.25 @ axes.T @ preconditioner
            preconditioner /= np.linalg.norm(preconditioner)
        yield error(learner.preconditioner, preconditioner)
