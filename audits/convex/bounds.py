"""The exact formulas and the explicit bounds that the three learners share."""

import math
from functools import lru_cache, partial

import numpy as np

from dpcheck import Noise, online
from dpcheck.algorithms.convex.simulation import distance_regret
from dpcheck.audits.convex.system import System
from dpcheck.audits.convex.theory import Theory
from dpcheck.audits.errors import error
from dpcheck.verification import Bound, Exact, Mutant, OneOf, Scale, Setting, Space

# Users take these rows in turn, and each column is one coordinate's.
MIXED_LEVELS = np.array([[4.0, math.inf, 8.0, 3.0], [math.inf] * 4, [8.0, 4.0, 16.0, math.inf]])
_SLANT = np.array([3.0, -2.0, 1.0, -0.5])
_HORIZONS = (2**6, 200, 2**9, 1500, 2**12)
# Linear losses over a ball cost little even if nothing is learnt, so it takes longer to exceed the bound.
_LINEAR_HORIZONS = (2**6, 2**8, 2**10, 2**12, 2**14)


def narrow_prior(system: System) -> Mutant:
    return system.with_prior("a prior too narrow to learn", precision=lambda _: 1e12)


def _slanted(setting: Setting, length: float) -> np.ndarray:
    slant = _SLANT[: setting.dimension]
    return length * slant / np.linalg.norm(slant)


def _noise_variances(setting: Setting, levels: np.ndarray) -> np.ndarray:
    return np.mean(8 * (setting.gradient_bound / levels) ** 2, axis=0)


def _deviation(theory: Theory, setting: Setting, system: System, rng: np.random.Generator) -> float:
    """The largest error of an iterate, over the largest iterate. The messages drift, and some are noisy."""
    messages = setting.gradient_bound * rng.laplace(rng.uniform(-3, 3), 2, (16, setting.dimension))
    learner, iterates = system.learner_at(setting), []
    for message in messages:
        learner.learn(message)
        iterates.append(learner.predict())
    return error(iterates, theory.iterates(setting, messages))


def _own_bound(theory: Theory, setting: Setting, system: System, rng: np.random.Generator) -> float:
    """The relative error of `regret_bound`, from comparators near 0 and short runs to far and long ones."""
    comparator = _slanted(setting, 10 ** rng.uniform(-4, 4))
    variations = setting.gradient_bound**2 * 10 ** rng.uniform(-1, 6) * rng.uniform(0.5, 1, setting.dimension)
    stated = system.learner_at(setting).regret_bound(comparator, variations)
    return error(stated, theory.bound(setting, comparator, variations))


@lru_cache(maxsize=64)
def _against_an_adversary(setting: Setting, system: System) -> float:
    """The largest regret on linear losses that first reward one direction, and then oppose every iterate."""
    comparator, regrets = _slanted(setting, setting.distance), [0.0]
    for rewarded in (0, 3, setting.horizon // 4, setting.horizon):
        learner, regret = system.learner_at(setting), 0.0
        for user in range(setting.horizon):
            point = learner.predict()
            along = point if user >= rewarded and point.any() else -_slanted(setting, 1.0)
            along = np.sign(along) if setting.norm == math.inf else along / np.linalg.norm(along)
            regret += setting.gradient_bound * along @ (point - comparator)
            learner.learn(setting.gradient_bound * along)
        regrets.append(regret)
    return max(regrets)


def _adversarial_bound(theory: Theory, setting: Setting) -> float:
    """Where G bounds the L2 norm, the coordinates share T G^2."""
    each = (
        setting.horizon * setting.gradient_bound**2 / (1 if setting.norm == math.inf else setting.dimension)
    )
    return theory.bound(setting, _slanted(setting, setting.distance), np.full(setting.dimension, each))


def _linear_regret(setting: Setting, system: System, rng: np.random.Generator) -> float:
    """With the penalty outside the ball, a gradient's length is at most 2 (0.4 G + 0.1 G)."""
    mean, spread = _slanted(setting, 0.4 * setting.gradient_bound), 0.1 * setting.gradient_bound
    losses = online.linear_losses(mean, spread=spread, radius=setting.distance)
    levels = system.levels_used(np.full(setting.dimension, setting.level))
    users = online.randomised_gradients(system.learner_at(setting), system.randomiser_at(setting), levels)
    return online.regret(users, losses, setting.horizon, rng)


def _mixed_regret(setting: Setting, system: System, rng: np.random.Generator) -> float:
    levels = system.levels_used(MIXED_LEVELS[:, : setting.dimension].copy())
    parts = system.learner_at(setting), system.randomiser_at(setting), _slanted(setting, setting.distance)
    return distance_regret(*parts, levels, setting.horizon, Noise(rng), setting.gradient_bound)


def _noisy_bound(theory: Theory, setting: Setting) -> float:
    """Each coordinate of a gradient is taken to have size G."""
    levels = np.full((1, setting.dimension), setting.level) if "level" in setting else MIXED_LEVELS
    squares = setting.gradient_bound**2 + _noise_variances(setting, levels[:, : setting.dimension])
    return theory.bound(setting, _slanted(setting, setting.distance), setting.horizon * squares)


def bound_checks(system: System, theory: Theory, space: Space) -> list[Exact | Bound]:
    """`space` has the learner's arguments, and the norm that G bounds."""
    inverted = system.with_prior("rates up to G / 5, not 1 / 5G", largest_rate=lambda rate: 1 / (25 * rate))
    exact = partial(Exact, over=space, runs=32)
    noisy = partial(
        Bound, varies="horizon", grid=_HORIZONS, bound=partial(_noisy_bound, theory), max_repeats=256
    )
    far = space.but(distance=Scale(0.5, 20))
    loud = system.mutant("fifty times the noise", levels_used=lambda levels: levels / 50)
    return [
        exact(
            "the iterates are the paper's integrals, to a millionth",
            errors=partial(_deviation, theory),
            mutants=(
                inverted,
                system.with_prior("1% too large a rate", largest_rate=lambda rate: 1.01 * rate),
            ),
        ),
        exact(
            "regret_bound is the bound that these checks use, to a millionth",
            errors=partial(_own_bound, theory),
            mutants=(inverted,),
        ),
        Bound(
            "on an adversary's linear losses without noise, regret is within the bound, also against u = 0",
            over=space.but(distance=OneOf(0.0, Scale(0.1, 100)), horizon=100),
            cover="pairs",
            run=lambda setting, system, _: _against_an_adversary(setting, system),
            bound=partial(_adversarial_bound, theory),
            max_repeats=64,
            mutants=(system.with_prior("ten times the rates", largest_rate=lambda rate: 10 * rate),),
        ),
        noisy(
            "on random linear losses over a ball, regret is within the bound",
            over=far.but(level=Scale(2, 8)),
            run=_linear_regret,
            grid=_LINEAR_HORIZONS,
            max_repeats=64,
            mutants=(loud,),
        ),
        noisy(
            "on the loss G |w - u| at mixed levels, regret is within the bound",
            over=far,
            run=_mixed_regret,
            mutants=(narrow_prior(system), loud),
        ),
    ]
