"""Cuts each feature's range into bins, and lists the conditions that the bins can express."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from dpcheck.checks.blackbox.event import Comparison, Condition
from dpcheck.checks.blackbox.features import Feature, bin_of
from dpcheck.checks.blackbox.search.counting import count_options, tally, tally_trials
from dpcheck.checks.blackbox.table import Table
from dpcheck.core.kernels import helper, kernel

Sides = tuple[Table, Table]
Map = Callable[[Callable[[Any], Any], Any], Iterable[Any]]

_DOUBLE_NOISE = 2.0**-42  # Relative rounding error: the last 10 bits of a double, and the last 4 of a single.
_SINGLE_NOISE = 2.0**-19
_GIANT = 2.0**36  # Larger values may be sentinels.

_ROWS_FOR_DERIVED_AXES = 2**15  # Enough for quantiles, and quick to sort.

BINS = 256  # A bin's number fits in a byte.


@kernel
def rounding_noise(ordered: np.ndarray) -> float:
    """How far apart two of these finite, sorted values can be and yet differ only in their low bits."""
    are_whole, fit_singles, are_short, ordinary, nonzero = True, True, True, 0, 0
    for value in ordered:
        are_whole &= abs(value) < 2.0**46 and value == np.rint(value)
        fit_singles &= value == np.float32(value)
        # Short fractions, such as halves, fit a single without having been rounded to one.
        are_short &= value * 1024 == np.rint(value * 1024)
        ordinary += abs(value) < _GIANT
        nonzero += 0 < abs(value) < _GIANT
    if are_whole:
        return 0.0
    # A sentinel such as 1e300 has a slack of its own, and must not blur the ordinary values.
    kept = ordinary if nonzero else len(ordered)
    low, high = 0, len(ordered) - 1
    for _ in range(
        len(ordered) - 1 - kept * 99 // 100
    ):  # From both ends, down to the 99th percentile of size.
        low, high = (low + 1, high) if abs(ordered[low]) > abs(ordered[high]) else (low, high - 1)
    size = max(abs(ordered[low]), abs(ordered[high]))
    return float(size * (_SINGLE_NOISE if fit_singles and not are_short else _DOUBLE_NOISE))


class Ranked:
    """One side's values, sorted, without the absent ones."""

    def __init__(self, values: np.ndarray, repeats: np.ndarray | None) -> None:
        order = None if repeats is None else values.argsort()
        ordered = np.sort(values) if order is None else values[order]
        self.values = ordered[: ordered.searchsorted(np.nan)]
        self._until = None if repeats is None else repeats[order].cumsum()[: len(self.values)]
        self.size = len(self.values) if self._until is None else int(self._until[-1:].sum())

    def at(self, ranks: np.ndarray) -> np.ndarray:
        return self.values[ranks if self._until is None else self._until.searchsorted(ranks, "right")]

    def before(self, values: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
        """How many outputs lie under each value; from the right, also those at it."""
        rows = self.values.searchsorted(values, side)
        return rows if self._until is None else np.append(0, self._until)[rows].astype(np.int64)

    def count(self, values: np.ndarray) -> np.ndarray:
        return self.before(values, "right") - self.before(values, "left")

    def repeated(self) -> np.ndarray:
        """The values that occur three times or more."""
        runs = self.values[2:][self.values[2:] == self.values[:-2]] if self._until is None else self.values
        return _distinct(runs)

    def marks(self, quantiles: int, offset: float, tail_ratio: float) -> np.ndarray:
        return self.at(_ranks(self.size, quantiles, offset, tail_ratio)) if self.size else self.values


def _distinct(ordered: np.ndarray) -> np.ndarray:
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


@lru_cache(maxsize=256)  # Most features of a fit have one size.
def _ranks(size: int, quantiles: int, offset: float, tail_ratio: float) -> np.ndarray:
    """Even quantiles, then ever rarer ones into both tails."""
    body = (np.arange(quantiles) + offset) * (size / quantiles)
    steps = math.log(max(size / quantiles / 2, 1), tail_ratio)
    tail = size / quantiles / tail_ratio ** np.arange(0.5 + offset, steps)
    return np.minimum(np.concatenate([[0], body, tail, size - tail]).astype(np.int64), size - 1)


@helper
def _slack(value: float, noise: float) -> float:
    return max(noise, _DOUBLE_NOISE * abs(value) if abs(value) < np.inf else 0.0) if noise else 0.0


@kernel
def _cut(marks: np.ndarray, strict: np.ndarray, noise: float, cuts: np.ndarray) -> None:
    for index, mark in enumerate(marks):
        slack = _slack(mark, noise)
        cuts[index] = np.nextafter(mark + slack, np.inf) if strict[index] else mark - slack


@kernel
def _list_options(first: np.ndarray, after: np.ndarray, marks: int, options: np.ndarray) -> None:
    """In the order that `Axis.condition` reads: an atom, above, below, absent, present, not an atom."""
    atoms = len(first)
    absent = atoms + 2 * marks
    for atom in range(atoms):
        for place in (atom, absent + 2 + atom):
            options[0, place], options[1, place] = first[atom], after[atom]
        options[2, absent + 2 + atom] = 1
    for mark in range(marks):
        options[0, atoms + mark], options[1, atoms + mark] = mark + 2, marks + 2
        options[0, atoms + marks + mark], options[1, atoms + marks + mark] = 1, mark + 2
    options[1, absent] = options[1, absent + 1] = options[2, absent + 1] = 1


@dataclass
class Axis:
    """Bin 0 holds absent values. Each mark opens a bin: at the mark, or just above it if `strict`."""

    feature: Feature
    marks: np.ndarray
    strict: np.ndarray
    cuts: np.ndarray
    atoms: np.ndarray
    options: np.ndarray
    """The conditions that the bins can express, plainest first, as `counting` reads them."""
    noise: float
    labels: dict[float, str]

    @property
    def bins(self) -> int:
        return len(self.marks) + 2

    @property
    def is_ordered(self) -> bool:
        return self.feature.operation not in ("label", "flag")

    def codes(self, values: np.ndarray) -> np.ndarray:
        return bin_of(values, self.cuts)

    def count(
        self, values: Sequence[np.ndarray], sides: Sides, options: np.ndarray, *, paired: bool
    ) -> np.ndarray:
        """In three rows: each side's outputs that meet each option, and the trials in which both do."""
        codes = [self.codes(its_values) for its_values in values]
        histograms = np.array([np.bincount(codes[i], sides[i].repeats, self.bins) for i in (0, 1)], float)
        trials = None
        if paired:
            rows = np.arange(sides[0].rows)
            trials = tally_trials([its[None] for its in codes], sides[0].weights, rows, self.bins)
        return count_options(histograms[:, None], trials, options)

    def condition(self, option: int) -> Condition:
        atoms, marks = len(self.atoms), len(self.marks) if self.is_ordered else 0
        if option < atoms:
            return self._compare("==", self.atoms[option])
        option -= atoms
        if option < 2 * marks:
            return self.beyond(option % marks, above=option < marks)
        option -= 2 * marks
        if option < 2:
            return Condition(self.feature, "present" if option else "absent")
        return self._compare("!=", self.atoms[option - 2])

    def beyond(self, mark: int, *, above: bool) -> Condition:
        strict = self.strict[mark]
        return self._compare(
            (">" if strict else ">=") if above else ("<=" if strict else "<"), self.marks[mark]
        )

    def _compare(self, comparison: Comparison, value: float) -> Condition:
        label = self.labels.get(value) if self.feature.operation == "label" else None
        return Condition(self.feature, comparison, float(value), _slack(float(value), self.noise), label)


def _notable_atoms(sides: list[Ranked], most: int) -> np.ndarray:
    """The repeated values that are commonest, or most lopsided."""
    atoms = _distinct(np.sort(np.concatenate([side.repeated() for side in sides])))
    if len(atoms) <= most:
        return atoms
    first, second = (side.count(atoms) / max(side.size, 1) for side in sides)
    common = np.argsort(-(first + second), kind="stable")[: most * 2 // 3]
    lopsided = np.argsort(-((first - second) ** 2) / (first + second), kind="stable")[: most // 3]
    return atoms[np.union1d(common, lopsided)]


def make_axis(
    feature: Feature,
    values: list[np.ndarray],
    sides: Sides,
    noise: float,
    *,
    fine: bool = False,
    most_rows: int | None = None,
    each: Map = map,
) -> Axis:
    """An axis of under 256 bins, unless `fine`, from the feature's values on each side."""

    def rank(side: int) -> Ranked:
        repeats = sides[side].repeats
        return Ranked(values[side][:most_rows], None if repeats is None else repeats[:most_rows])

    ranked = list(each(rank, (0, 1)))
    labels = {**sides[0].labels, **sides[1].labels} if feature.operation == "label" else {}
    ordered = feature.operation not in ("label", "flag")
    # An atom takes two bins, and an ordered feature needs room for its quantiles too.
    atoms = _notable_atoms(ranked, 42 if ordered else 120)
    finite = atoms[atoms < np.inf]
    opening, closing = [atoms], [finite]
    # The offsets interleave the two sides' quantiles.
    for side, offset in zip(ranked, (0.25, 0.75), strict=True) if ordered else ():
        opening.append(side.marks(64, offset, 1.25) if fine else side.marks(16, offset, 2.0))
        closing.append(side.values[-1:][side.values[-1:] < np.inf])
    marks, opened = np.concatenate(opening + closing), sum(map(len, opening))
    strict, every = np.arange(len(marks)) >= opened, np.empty(len(marks))
    _cut(marks, strict, float(noise), every)
    cuts, kept, places = np.unique(every, return_index=True, return_inverse=True)
    thresholds = len(cuts) if ordered else 0
    options = np.zeros((3, 2 * (len(finite) + thresholds + 1)), np.int64)
    _list_options(places[: len(finite)] + 2, places[opened:] + 2, thresholds, options)
    return Axis(feature, marks[kept], strict[kept], cuts, finite, options, noise, labels)


class Proposal(NamedTuple):
    """`noise` is how much rounding error the feature inherits from its columns."""

    feature: Feature
    noise: float


class Binned:
    """`codes[side][feature, row]` is a bin of `axes[feature]`; `histograms[side, feature]` tallies them."""

    def __init__(
        self, proposals: Sequence[Proposal], sides: Sides, each: Map = map, *, paired: bool = False
    ) -> None:
        self.sides, self.paired = sides, paired
        self.axes = []
        self.codes = [np.empty((len(proposals), side.rows), np.uint8) for side in sides]
        for index, (feature, noise) in enumerate(proposals):
            values = [feature.values(side) for side in sides]
            # A column is sorted whole, since a value that repeats once in 100,000 calls may be the leak.
            most_rows = None if feature.is_column else _ROWS_FOR_DERIVED_AXES
            axis = make_axis(feature, values, sides, noise, most_rows=most_rows, each=each)
            self.axes.append(axis)
            for codes, its_codes in zip(self.codes, each(axis.codes, values), strict=True):
                codes[index] = its_codes
        self.trials = self.tally_trials(np.arange(sides[0].rows)) if paired else None
        self.histograms = self.tally([np.arange(side.rows) for side in sides])

    def tally_trials(self, rows: np.ndarray) -> np.ndarray:
        return tally_trials(self.codes, self.sides[0].weights, rows, BINS)

    @cached_property
    def options(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of all axes, and the axis that owns each."""
        owners = np.repeat(np.arange(len(self.axes)), [axis.options.shape[1] for axis in self.axes])
        return np.concatenate([axis.options for axis in self.axes], axis=1), owners

    @cached_property
    def split(self) -> np.ndarray:
        """For each feature and bin, the outputs in it whose trial has no other there: all, unless paired."""
        return self.histograms.sum(axis=0) if self.trials is None else self.trials[1:].sum(axis=0)

    def tally(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        """The histograms of some rows of each side."""
        return tally(self.codes, [side.weights for side in self.sides], rows, BINS)

    def count(self, histograms: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
        return count_options(histograms, trials, *self.options)

    @cached_property
    def counts(self) -> np.ndarray:
        """Of all rows: each side's hits of each option, and the trials in which both are hits."""
        return self.count(self.histograms, self.trials)

    @cached_property
    def by_contrast(self) -> np.ndarray:
        """The features, starting with the one whose histograms differ most (by chi-square)."""
        first, second = self.histograms
        ratio = self.sides[0].size / self.sides[1].size
        contrast = (first - ratio * second) ** 2 / np.maximum(ratio * (first + second), 1e-9)
        chance = self.split / np.maximum(first + second, 1e-9)
        return np.argsort((chance - contrast).sum(axis=1), kind="stable")
