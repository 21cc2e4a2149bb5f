"""The claims of the private mean of vectors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dpcheck import Noise
from dpcheck.algorithms.mechanisms.private_mean import PrivateMean, private_mean
from dpcheck.algorithms.mechanisms.releases import Releases, release_compiled
from dpcheck.audits.faults import Make, ignoring, rescaled, rescaled_by, squared_epsilon, with_fields
from dpcheck.audits.pairs import ArrayPairs, across, searched
from dpcheck.audits.spaces import (
    DELTA,
    EPSILON,
    EXACT,
    FAR,
    FLOATING_POINT,
    LAPLACE_DRAWS,
    RADIUS,
    audited,
    noise_variance,
    whole_curve,
)
from dpcheck.verification import DP, Audit, Entry, Mean, Mutant, OneOf, Rate, Setting, Size, Space, Trace

SPACE = Space(
    dimension=Size(1, 9), epsilon=EPSILON, delta=OneOf(0.0, DELTA), radius=RADIUS, vectors=Size(1, 6)
)
# Many entries keep the error of one run close to its mean.
WIDE = Space(dimension=256, epsilon=0.7, delta=0.0, radius=2.5, vectors=3)

HALVED = rescaled("halved noise, as for adding a vector", private_mean, 0.5)
NO_CLIP = with_fields("no clipping", private_mean, radius=math.inf)


@dataclass(frozen=True)
class _NoiseOnEachVector:
    """As in the local model: n draws add up to sqrt(n) times the noise."""

    mean: PrivateMean

    def for_count(self, count: int) -> PrivateMean:
        return self.mean._replace(scale=self.mean.scale * math.sqrt(count))


@lru_cache(maxsize=64)
def _releases(setting: Setting, make: Make) -> Releases:
    """Calibrating costs more than a run."""
    mean = make(**setting.without("vectors"))
    return Releases(mean.for_count(setting.vectors) if isinstance(mean, _NoiseOnEachVector) else mean)


def _pairs(setting: Setting) -> ArrayPairs:
    """Along the diagonal, where the L1 norm is largest."""
    reach = np.full(setting.dimension, setting.radius / math.sqrt(setting.dimension))
    return across(0 * reach, reach, setting.vectors)


def _vectors(setting: Setting) -> np.ndarray:
    """The first lies on the sphere, and the others inside it."""
    lengths = setting.radius / np.arange(1, setting.vectors + 1)
    return lengths[:, None] * np.eye(setting.vectors, setting.dimension)


def _squared_errors(setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    given = _vectors(setting)
    given[0] *= FAR
    means = _releases(setting, make)(given, Noise(rng), size)
    return np.square(means - _vectors(setting).mean(axis=0)).sum(axis=1)


def _squared_error(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    vectors = _vectors(setting)
    mean = release_compiled(_releases(setting, make).mechanism, vectors, Noise(rng))
    return float(np.square(mean - vectors.mean(axis=0)).sum())


def _expected_error(setting: Setting) -> float:
    moved = 2 * setting.radius / setting.vectors
    return setting.dimension * noise_variance(setting, l1=moved * math.sqrt(setting.dimension), l2=moved)


def _checks_of(law: str, delta: float, power: int) -> Iterator[Audit | Rate]:
    yield Audit(
        f"the {law} mean meets its guarantee",
        over=audited(SPACE, dimension=3, delta=delta, vectors=1),
        mechanism=_releases,
        pairs=lambda setting: _pairs(setting)[:2],
        guarantee=whole_curve,
        samples=100_000,
        mutants=(HALVED, NO_CLIP),
    )
    wider = rescaled_by("sqrt(d) times the noise", private_mean, lambda mean: math.sqrt(mean.dimension))
    rates: tuple[tuple[str, tuple[float, ...], int, Mutant], ...] = (
        ("dimension", (16, 50, 128, 400, 1024), power, wider),
        (
            "vectors",
            (1, 3, 16, 60, 256),
            -2,
            Mutant.of("noise for each vector", private_mean, _NoiseOnEachVector),
        ),
        ("epsilon", (0.02, 0.07, 0.25, 0.9, 3.0), -2, squared_epsilon(private_mean)),
    )
    for varied, grid, exponent, mutant in rates:
        yield Rate(
            f"the {law} mean's squared error is O({varied}^{exponent})",
            over=WIDE.but(delta=delta),
            run=_squared_error,
            varies=varied,
            grid=grid,
            bound=exponent,
            towards="zero" if varied == "epsilon" else "infinity",
            tight=not (delta and varied == "epsilon"),  # z grows more slowly than 1 / epsilon.
            max_repeats=4096,
            mutants=(mutant,),
        )


ENTRIES = (
    Entry(
        name="private-mean",
        paper="Dwork and Roth 2014",
        algorithm=private_mean,
        space=SPACE,
        guarantee=DP,
        relation="replace one vector",
        checks=(
            Trace(
                "the mean spends its budget exactly",
                mechanism=_releases,
                pairs=_pairs,
                runs=1,
                least_share=EXACT,
                mutants=(
                    HALVED,
                    NO_CLIP,
                    rescaled("1% too little noise", private_mean, 0.99),
                    rescaled_by(
                        "Laplace noise for the L2 sensitivity",
                        private_mean,
                        lambda mean: 1.0 if mean.gaussian else mean.dimension**-0.5,
                    ),
                    squared_epsilon(private_mean),
                    rescaled_by("the noise of radius 1", private_mean, lambda mean: 1 / mean.radius),
                ),
            ),
            searched(
                _releases,
                _pairs,
                audited(SPACE, dimension=3, delta=OneOf(0.0, 1e-5), vectors=3),
                (HALVED, NO_CLIP),
            ),
            Mean(
                "the squared error is 8 (d radius / (n epsilon))^2 by Laplace, "
                "and 4 d (z radius / n)^2 by Gaussian",
                sample=_squared_errors,
                expected=_expected_error,
                samples=LAPLACE_DRAWS,
                mutants=(rescaled("3% too much noise", private_mean, 1.03), ignoring("radius", private_mean)),
            ),
            *_checks_of("Laplace", 0.0, 2),
            *_checks_of("Gaussian", 1e-5, 1),
        ),
        untested=FLOATING_POINT,
    ),
)
