"""The claims of the users' randomiser, which the three learners share."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dpcheck import Noise, compiled_methods
from dpcheck.algorithms.convex.local_laplace import LocalLaplace, local_laplace
from dpcheck.algorithms.mechanisms.releases import Releases
from dpcheck.audits.convex.system import System
from dpcheck.audits.faults import ignoring
from dpcheck.audits.pairs import ArrayPairs, replacing
from dpcheck.audits.spaces import EXACT, FAR, LAPLACE_DRAWS, audited, moments
from dpcheck.verification import Audit, Mean, Mutant, Setting, Space, Trace

USERS = 4
# The last user's message is followed by one iterate, and the first's by all.
CHANGED = (0, USERS - 1)

_DUAL_NORMS = {1: math.inf, 2: 2, math.inf: 1}

Levels = Callable[[Setting, LocalLaplace], np.ndarray]


@compiled_methods
class _LeavesZerosAlone(LocalLaplace):
    def with_noise(self, value: float, level: float, noise: Noise) -> float:
        return noise.laplace(value, scale=self.sensitivity / level) if value else 0.0


@compiled_methods
class _User(NamedTuple):
    randomiser: LocalLaplace
    levels: np.ndarray

    def release(self, gradient: np.ndarray, noise: Noise) -> np.ndarray:
        return self.randomiser.release(gradient, self.levels, noise)


def _noise_times(name: str, system: System, factor: float) -> Mutant:
    return system.altered(
        name, "randomiser", lambda real: real._replace(sensitivity=factor * real.sensitivity)
    )


def _weights(setting: Setting) -> np.ndarray:
    return np.arange(1.0, setting.dimension + 1)


def _uneven(setting: Setting) -> np.ndarray:
    """Levels whose dual norm is epsilon."""
    return setting.epsilon * _weights(setting) / np.linalg.norm(_weights(setting), _DUAL_NORMS[setting.norm])


def _changes(setting: Setting, weights: np.ndarray) -> ArrayPairs:
    """To and from the gradient that spends most at levels in these proportions."""
    edge = {1: np.eye(len(weights))[-1], 2: weights / np.linalg.norm(weights), math.inf: np.sign(weights)}
    farthest = setting.gradient_bound * edge[setting.norm]
    return [(farthest, -farthest), (FAR * farthest, -FAR * farthest), (farthest, 0 * farthest)]


def _dense(setting: Setting) -> ArrayPairs:
    """Far out in every coordinate, where a weak clip shows; and in the box, where a skipped one does."""
    corner = np.full(setting.dimension, setting.gradient_bound)
    return [(FAR * corner, -FAR * corner), (corner, -corner)]


def _tables(setting: Setting, changes: ArrayPairs) -> ArrayPairs:
    return replacing(np.full((USERS, setting.dimension), 0.3 * setting.gradient_bound), changes, CHANGED)


def _transcript(levels_at: Levels, setting: Setting, system: System) -> Callable[..., np.ndarray]:
    """All messages and iterates. A user with the row a has the loss <a, w> + |w|^2 / 2.

    The changed users choose these levels. Of the rest, one adds less noise and one adds none.
    """
    randomiser = system.randomiser_at(setting)
    levels = levels_at(setting, randomiser)

    def mechanism(rows: np.ndarray, noise: Noise) -> np.ndarray:
        learner, seen = system.learner_at(setting), []
        for user, row in enumerate(rows):
            chosen = levels if user in CHANGED else levels * (math.inf if user % 2 else 10.0)
            message = randomiser.release(row + learner.predict(), system.levels_used(chosen), noise)
            learner.learn(message)
            seen.append([message, learner.predict()])
        return np.array(seen)

    return mechanism


def _message(setting: Setting, system: System) -> Releases:
    return Releases(_User(system.randomiser_at(setting), system.levels_used(_uneven(setting))))


def _error_moments(setting: Setting, system: System, rng: np.random.Generator, size: int) -> np.ndarray:
    """In units of the claimed deviation. The gradient is too long, but not in every coordinate."""
    bound, gradient = setting.gradient_bound, np.array([-3.0, 0.5, 0.0, 2.0])[: setting.dimension]
    clipped = (
        gradient.clip(-1, 1)
        if setting.norm == math.inf
        else gradient / np.linalg.norm(gradient, setting.norm)
    )
    errors = _message(setting, system)(bound * gradient, Noise(rng), size) - bound * clipped
    return moments(errors * _uneven(setting) / (math.sqrt(8) * bound))


def privacy_checks(system: System, space: Space, **audited_at: float) -> list[Trace | Audit | Mean]:
    halved = _noise_times("halved noise", system, 0.5)
    gross = (
        halved,
        system.altered("no clipping", "randomiser", lambda real: real._replace(radius=math.inf)),
        system.altered("zeros of a sparse gradient get no noise", "randomiser", _LeavesZerosAlone._make),
    )
    trace = partial(Trace, runs=1, least_share=EXACT)
    return [
        trace(
            "all messages and iterates spend exactly the dual norm of the user's levels",
            mechanism=partial(_transcript, lambda setting, _: _uneven(setting)),
            pairs=lambda setting: _tables(setting, [*_changes(setting, _weights(setting)), *_dense(setting)]),
            mutants=(
                *gross,
                _noise_times("1% too little noise", system, 0.99),
                system.mutant("one level for all users", levels_used=np.ones_like),
                system.altered(
                    "the noise of G = 1", "randomiser", lambda real: real._replace(sensitivity=2.0)
                ),
            ),
        ),
        trace(
            "a user who takes even_levels(epsilon) spends exactly that",
            mechanism=partial(
                _transcript, lambda setting, randomiser: randomiser.even_levels(setting.epsilon)
            ),
            pairs=lambda setting: _tables(setting, _changes(setting, np.ones(setting.dimension))[:1]),
            mutants=(halved,),
        ),
        Audit(
            "a message is epsilon-DP",
            over=audited(space, gradient_bound=2.5, **audited_at).without("prior"),
            mechanism=_message,
            pairs=lambda setting: _changes(setting, _weights(setting)),
            samples=60_000,
            mutants=gross,
        ),
        Mean(
            "a message is the clipped gradient, with errors of mean 0 and variance 8 (G / level)^2",
            over=space.without("prior"),
            sample=_error_moments,
            expected=lambda setting: [0.0] * setting.dimension + [1.0] * setting.dimension,
            samples=LAPLACE_DRAWS,
            mutants=(
                system.mutant("ignores G", randomiser=ignoring("gradient_bound", local_laplace).algorithm),
            ),
        ),
    ]


def one_private_coordinate(system: System, space: Space) -> Trace:
    def pairs(setting: Setting) -> ArrayPairs:
        changes = setting.gradient_bound * np.array([[[1, 0.5], [-1, 0.5]], [[FAR, 0.5], [0, 0.5]]])
        return _tables(setting, [(before, after) for before, after in changes])

    rescaling = ignoring("norm", local_laplace, 2).algorithm
    return Trace(
        "a coordinate keeps its own level while another is public",
        over=space.but(dimension=2, norm=math.inf),
        cover="each",
        mechanism=partial(_transcript, lambda setting, _: np.array([setting.epsilon, math.inf])),
        pairs=pairs,
        runs=1,
        least_share=EXACT,
        mutants=(
            _noise_times("halved noise", system, 0.5),
            system.mutant("rescales the whole gradient to clip it", randomiser=rescaling),
        ),
    )
