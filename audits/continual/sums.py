"""The claims of the four continual sums."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dpcheck import Noise
from dpcheck.algorithms.continual.sums import sum_per_item, sum_per_prefix, sum_sqrt, sum_tree
from dpcheck.algorithms.continual.tree import TreeCounter, tree_levels
from dpcheck.audits.continual import streams
from dpcheck.audits.faults import Algorithm, Make, ignoring, rescaled, squared_epsilon, with_part
from dpcheck.audits.pairs import searched
from dpcheck.audits.spaces import (
    DELTA,
    EPSILON,
    EXACT,
    FLOATING_POINT,
    LAPLACE_DRAWS,
    audited,
    moments,
    noise_variance,
    whole_curve,
)
from dpcheck.verification import (
    DP,
    Audit,
    Entry,
    Exact,
    Mean,
    Mutant,
    OneOf,
    Setting,
    Size,
    Space,
    Trace,
)

Variance = Callable[[Setting, int], float]
"""That of the sum at a time, over width^2."""

_rescaled = partial(rescaled, part="counter.scale")


def _error_moments(setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    """The first item and the last lie outside the range."""
    items = setting.low + setting.width * np.linspace(-0.3, 1.3, setting.horizon)
    sums = streams.prefix_sums(setting, make)(items, Noise(rng), size)
    return moments(sums - items.clip(setting.low, setting.high).cumsum())


def _calibrated_for(name: str, make: Make, shorter: Callable[[int], int]) -> Mutant:
    """The mutant that takes its noise from a sum with a shorter horizon."""

    def mutant(horizon: int, **options: Any) -> Algorithm:
        total, scale = make(horizon, **options), make(max(shorter(horizon), 1), **options).counter.scale
        return total._replace(counter=total.counter._replace(scale=scale))

    return Mutant(name, mutant)


class _ReleasesAfresh(TreeCounter):
    """Draws new noise for every node of a prefix each time, so that averaging removes it."""

    def add(self, item: np.ndarray, noise: Noise, tree: int = 0) -> None:
        level, _ = self.advance(tree)
        self.nodes[tree, level] = item + self.nodes[tree, :level].sum(axis=0)
        used = [level for level in range(tree_levels(self.horizon)) if self.counts[tree] >> level & 1]
        self.sums[tree] = sum(self.perturb(self.nodes[tree, level], noise) for level in used)


def _entry(
    make: Make,
    paper: str,
    formula: str,
    variance: Variance,
    gross: Sequence[Mutant] = (),
    fine: Sequence[Mutant] = (),
    has_laplace: bool = True,
) -> Entry:
    """The audit and the trace must catch the `gross` mutants, and the trace the `fine` ones too."""
    stream = Space(horizon=Size(2, 17), epsilon=EPSILON, delta=OneOf(0.0, DELTA) if has_laplace else DELTA)
    scalars, arrays = streams.of_scalars(stream), streams.of_arrays(stream.but(horizon=Size(2, 9)))
    halved, no_clip = _rescaled("halved noise", make, 0.5), streams.no_clipping(make)
    slight = _rescaled("1% too little noise", make, 0.99)
    # The gaps do not depend on the noise, so one run is enough.
    trace = partial(Trace, mechanism=streams.prefix_sums, pairs=streams.pairs, runs=1, least_share=EXACT)
    audits = [
        Audit(
            f"the {law} sums of scalars meet their guarantee",
            over=audited(scalars, horizon=4, delta=delta),
            mechanism=streams.prefix_sums,
            pairs=lambda setting: streams.pairs(setting)[3:4],  # The first item, from far beyond.
            guarantee=whole_curve,
            samples=100_000,
            mutants=(halved, no_clip, *gross),
        )
        for law, delta in (("Laplace", 0.0), ("Gaussian", 1e-5))
        if delta or has_laplace
    ]
    return Entry(
        name=make.__name__.replace("_", "-"),
        paper=paper,
        algorithm=make,
        space=scalars,
        guarantee=DP,
        relation="replace one item",
        checks=(
            trace(
                "the sums of scalars spend their budget exactly",
                mutants=(halved, slight, no_clip, squared_epsilon(make), *gross, *fine),
            ),
            trace(
                "the sums of vectors and of symmetric matrices spend it exactly",
                over=arrays,
                mutants=(slight, no_clip, streams.noise_of_unit_radius(make)),
            ),
            searched(
                streams.prefix_sums,
                streams.pairs,
                audited(scalars, horizon=6, delta=0.0 if has_laplace else 1e-5),
                (halved, no_clip),
            ),
            *audits,
            Mean(
                f"the sum at time t has mean error 0 and variance width^2 times {formula}",
                sample=_error_moments,
                expected=lambda setting: (
                    [0.0] * setting.horizon
                    + [setting.width**2 * variance(setting, time + 1) for time in range(setting.horizon)]
                ),
                samples=LAPLACE_DRAWS,
                mutants=(_rescaled("10% too much noise", make, 1.1),),
            ),
            Exact(
                "with next to no noise, sums of arrays are within radius / 20 of the clipped sums",
                over=arrays.but(epsilon=1e6, delta=0.0 if has_laplace else 1e-5),
                errors=streams.largest_error,
                tolerance=0.05,  # Over eight deviations of the noise that is left.
                runs=32,
                mutants=(rescaled("clips at half the radius", make, 0.5, "radius"), ignoring("radius", make)),
            ),
        ),
        untested=FLOATING_POINT,
    )


def _tree_variance(setting: Setting, time: int) -> float:
    levels = math.floor(math.log2(setting.horizon)) + 1
    return time.bit_count() * noise_variance(setting, l1=levels, l2=math.sqrt(levels))


def _root_norm(time: int) -> float:
    """H(t): the squared norm of the first t weights."""
    return sum((math.comb(2 * lag, lag) / 4**lag) ** 2 for lag in range(time))


ENTRIES = (
    _entry(
        sum_per_item,
        "Chan, Shi and Song 2011",
        "2 t / epsilon^2 by Laplace, and z^2 t by Gaussian",
        lambda setting, time: time * noise_variance(setting, l1=1, l2=1),
        gross=[
            with_part(
                "releases prefixes with an item's noise", sum_per_item, "counter.per_prefix", lambda _: True
            )
        ],
    ),
    _entry(
        sum_per_prefix,
        "Chan, Shi and Song 2011",
        "2 T^2 / epsilon^2 by Laplace, and z^2 T by Gaussian",
        lambda setting, _: noise_variance(setting, l1=setting.horizon, l2=math.sqrt(setting.horizon)),
        gross=[_calibrated_for("forgets to compose over time", sum_per_prefix, lambda _: 1)],
        fine=[_calibrated_for("counts one prefix too few", sum_per_prefix, lambda horizon: horizon - 1)],
    ),
    _entry(
        sum_tree,
        "Dwork, Naor, Pitassi and Rothblum 2010; Chan, Shi and Song 2011",
        "2 m^2 popcount(t) / epsilon^2 by Laplace, and z^2 m popcount(t) by Gaussian, for m levels",
        _tree_variance,
        gross=[_calibrated_for("forgets its depth", sum_tree, lambda _: 1)],
        fine=[
            _calibrated_for("counts ceil(log2 T) levels", sum_tree, lambda horizon: horizon - 1),
            with_part("releases a node afresh at every step", sum_tree, "counter", _ReleasesAfresh._make),
        ],
    ),
    _entry(
        sum_sqrt,
        "Fichtenberger, Henzinger and Upadhyay 2023",
        "z^2 H(T) H(t), where H(t) is the squared norm of the first t weights",
        lambda setting, time: (
            _root_norm(setting.horizon) * _root_norm(time) * noise_variance(setting, l1=1, l2=1)
        ),
        fine=[_calibrated_for("forgets the norm of its weights", sum_sqrt, lambda _: 1)],
        has_laplace=False,
    ),
)
