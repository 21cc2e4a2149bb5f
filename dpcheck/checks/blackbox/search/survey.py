"""A first pass over the columns: where each lies, and how much it differs between the sides."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dpcheck.checks.blackbox.features import Feature, column_feature
from dpcheck.checks.blackbox.search.bins import Sides, rounding_noise
from dpcheck.checks.blackbox.search.objective import z_score
from dpcheck.checks.blackbox.table import Column
from dpcheck.core.kernels import helper, kernel

NEAR, FAR = 0.5, 3.0
"""Where values are clipped, in spreads from the centre: near suits Laplace noise, and far Gaussian."""

_PROBE_ROWS = 2048  # Enough for quartiles and grids, and quick to sort.
_MOST_CELLS = 2**26  # Bounds the time of one survey, as do the caps on columns below.


@dataclass
class Profile:
    """One column. `shifts` are differences of means between the sides, of values measured in spreads."""

    feature: Feature
    probe: list[np.ndarray]
    centre: float
    spread: float
    noise: float
    shifts: np.ndarray
    """Clipped near, clipped far, and the distance from the centre."""
    errors: np.ndarray
    deviations: np.ndarray
    """Of those three in one output, as `errors` are of the shifts."""
    interest: float

    def clipped(self, reach: float) -> Feature:
        ends = (self.centre - reach * self.spread, self.centre, self.centre + reach * self.spread)
        return Feature("clip", (self.feature,), ends)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        scaled = ((values - self.centre) / self.spread).clip(-FAR, FAR)
        return np.where(scaled == scaled, scaled, 0.0)


class Survey:
    """The columns that vary, the most interesting first."""

    def __init__(self, sides: Sides, *, paired: bool = False) -> None:
        self.sides, self._paired = sides, paired
        # The earlier of two equal options wins, and a set's members read better than its order.
        columns = dict.fromkeys([*sides[0].parts, *sides[1].parts])
        self.all_columns = sorted(columns, key=lambda column: "sorted(" in column.name)
        with np.errstate(all="ignore"):
            profiles = [self._profile(column) for column in self._worth_reading()]
        self.in_order = [profile for profile in profiles if profile is not None]
        self.profiles = sorted(self.in_order, key=lambda profile: -profile.interest)
        self.numeric = [profile for profile in self.in_order if profile.feature.operation != "label"]

    def _is_constant(self, column: Column) -> bool:
        first, second = (side.constant(column) for side in self.sides)
        return first is not None and first == second

    def _worth_reading(self) -> list[Column]:
        """Of very many rare keys, only the commonest and the most lopsided."""
        columns = [
            column
            for column in self.all_columns
            if not self._is_constant(column)
            and not (_reads_last_item(column) and self._is_constant(_length_column(column)))
        ]
        present = np.array([[side.present(column) for side in self.sides] for column in columns]).reshape(
            -1, 2
        )
        rows = sum(side.rows for side in self.sides)
        total = present.sum(axis=1)
        common = np.argsort(-total, kind="stable")[: min(_MOST_CELLS // rows, 2048)]
        lopsided = np.argsort(-(np.diff(present)[:, 0] ** 2) / total, kind="stable")[:32]
        kept = np.union1d(np.union1d(common, lopsided), np.flatnonzero(2 * total > rows))
        merged = any(side.repeats is not None for side in self.sides)
        # A key that was seen only twice shows nothing.
        return [columns[index] for index in kept if total[index] >= 3 or merged]

    def _profile(self, column: Column) -> Profile | None:
        values = [np.ascontiguousarray(side.values(column)) for side in self.sides]
        probe = [its_values[:_PROBE_ROWS].copy() for its_values in values]
        ordered = np.concatenate(probe)
        ordered = ordered[np.isfinite(ordered)]
        if len(ordered) < 64:  # Too few for quartiles: look further.
            ordered = np.concatenate(
                [its_values[np.isfinite(its_values)][:_PROBE_ROWS] for its_values in values]
            )
        ordered = np.sort(ordered) if len(ordered) else np.zeros(1)
        noise = rounding_noise(ordered) if column.kind == "number" else 0.0
        centre, spread, mode, deviations = _shape(ordered, noise)
        first, second = self.sides
        interest, shifts, errors = _compare(
            values[0], first.weights, values[1], second.weights, centre, spread, mode, noise, deviations
        )
        if interest < 0:
            return None
        if self._paired:
            _pair_errors(values[0], values[1], first.weights, centre, spread, errors)
        return Profile(
            column_feature(column), probe, centre, spread, noise, shifts, errors, deviations, interest
        )

    @cached_property
    def related(self) -> list[Profile]:
        """The numeric columns whose relations to each other are examined."""
        # Their covariances cost the square of their number.
        kept = {id(profile) for profile in sorted(self.numeric, key=lambda profile: -profile.interest)[:768]}
        return [profile for profile in self.numeric if id(profile) in kept]

    @cached_property
    def standardised(self) -> list[np.ndarray]:
        """For each side, the first rows of the related columns, clipped and in spreads."""
        # About two million cells, but several rows for each column.
        rows = max(2**21 // max(len(self.related), 32), 4096)
        with np.errstate(all="ignore"):
            return [
                np.array(
                    [profile.standardise(profile.feature.values(side)[:rows]) for profile in self.related]
                )
                for side in self.sides
            ]

    @cached_property
    def weights(self) -> list[np.ndarray]:
        """For each side, the weights of the standardised rows."""
        return [
            side.weights[: rows.shape[1]] for side, rows in zip(self.sides, self.standardised, strict=True)
        ]

    @cached_property
    def covariances(self) -> list[np.ndarray]:
        """Each side's covariance of the standardised columns."""
        return [
            np.atleast_2d(np.cov(matrix, aweights=weights, bias=True))
            for matrix, weights in zip(self.standardised, self.weights, strict=True)
        ]


def _reads_last_item(column: Column) -> bool:
    """A label may be the last character of a text too long to be read whole."""
    return column.kind != "label" and "[-1]" in column.name


def _length_column(last: Column) -> Column:
    """`len(x)`, for a column that reads `x[-1]`. At a fixed length that one repeats another."""
    name = last.name[: last.name.rindex("[-1]")]
    return Column("number", f"len({name[max(name.find('output'), 0) :]})")


@kernel
def _shape(ordered: np.ndarray, noise: float) -> tuple[float, float, float, np.ndarray]:
    """The centre, the spread, a repeated value if there is one, and the deviations of a `Profile`."""
    count = len(ordered)
    centre, spread, mode = ordered[count // 2], max(1.0, 2**30 * noise), ordered[0]
    # The interquartile range, or else the range, if it is far above the rounding noise.
    for width in (ordered[-1] - ordered[0], ordered[count * 3 // 4] - ordered[count // 4]):
        spread = width if 1024 * noise < width < np.inf else spread
    for place in range(count - 3, -1, -1):
        mode = ordered[place] if ordered[place] == ordered[place + 2] else mode
    sums, deviations = np.zeros(3), np.zeros(3)
    for value in ordered:
        for kind, term in enumerate(_terms(value, centre, spread)):
            sums[kind] += term / count
            deviations[kind] += term * term / count
    for kind in range(3):  # The floor keeps a nearly constant column from looking infinitely telling.
        deviations[kind] = max(deviations[kind] - sums[kind] ** 2, 0.02**2) ** 0.5
    return centre, spread, mode, deviations


@helper
def _terms(value: float, centre: float, spread: float) -> tuple[float, float, float]:
    """What one value adds to the three shifts."""
    far = min(max((value - centre) / spread, -FAR), FAR) if value == value else 0.0
    return min(max(far, -NEAR), NEAR), far, abs(far)


@kernel
def _compare(
    first: np.ndarray,
    first_weights: np.ndarray,
    second: np.ndarray,
    second_weights: np.ndarray,
    centre: float,
    spread: float,
    mode: float,
    noise: float,
    deviations: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    """A column's interest, which is negative if it is constant, its shifts, and their errors if unpaired."""
    own = _moments(first, first_weights, centre, NEAR * spread, FAR * spread, mode)
    other = _moments(second, second_weights, centre, NEAR * spread, FAR * spread, mode)
    size, other_size = first_weights.sum(), second_weights.sum()
    shifts, errors, interest = np.zeros(3), np.zeros(3), 0.0
    is_always_alike = own[0] + other[0] == 0 or own[0] + other[0] == size + other_size
    if is_always_alike and not max(own[6], other[6]) - min(own[5], other[5]) > noise:
        return -1.0, shifts, errors
    for kind in range(3):
        shifts[kind] = (own[kind + 1] / size - other[kind + 1] / other_size) / spread
        errors[kind] = deviations[kind] * (1 / size + 1 / other_size) ** 0.5
        interest = max(interest, abs(shifts[kind] / errors[kind]))
    for share in (0, 4):
        interest = max(interest, abs(z_score(own[share], size, other[share], other_size)))
    for values, ends in ((first, other), (second, own)):
        outside = 0
        for value in values:
            outside += (value < ends[5] - noise) | (value > ends[6] + noise)
        interest = max(interest, outside**0.5)
    return interest, shifts, errors


@helper
def _moments(
    values: np.ndarray, weights: np.ndarray, centre: float, near: float, far: float, mode: float
) -> tuple[float, float, float, float, float, float, float]:
    """The weight present, three clipped sums, the weight at `mode`, and the two extremes."""
    present = narrow = wide = distance = repeated = 0.0
    least, most = np.inf, -np.inf
    for row in range(len(values)):
        value, weight = values[row], weights[row]
        if value == value:
            clipped = min(max(value - centre, -far), far)
            present += weight
            narrow += weight * min(max(clipped, -near), near)
            wide += weight * clipped
            distance += weight * abs(clipped)
            repeated += weight * (value == mode)
            least, most = min(least, value), max(most, value)
    return present, narrow, wide, distance, repeated, least, most


@kernel
def _pair_errors(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    centre: float,
    spread: float,
    errors: np.ndarray,
) -> None:
    """Lower the errors of the shifts to what the differences within paired trials show."""
    narrow = wide = distance = 0.0
    for row in range(len(first)):
        own, other = _terms(first[row], centre, spread), _terms(second[row], centre, spread)
        narrow += weights[row] * (own[0] - other[0]) ** 2
        wide += weights[row] * (own[1] - other[1]) ** 2
        distance += weights[row] * (own[2] - other[2]) ** 2
    for kind, squares in enumerate((narrow, wide, distance)):
        errors[kind] = min(max(squares**0.5 / weights.sum(), 1e-6 * errors[kind]), errors[kind])
