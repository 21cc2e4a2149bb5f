"""Numbers computed from an output. A feature is data, so that it can be saved, read and recounted."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dpcheck.checks.blackbox.table import Column, Table, row_keys
from dpcheck.core.kernels import kernel

TREE_SPLITS = 31  # A complete tree of depth 5. Saved events depend on it.
_WORTH_KEEPING = 4  # The values of a feature of so many columns are kept, as an event reads them often.
_CELLS_AT_ONCE = 2**17  # A megabyte, which stays in the cache.
_COLUMN_KINDS = ("number", "label", "flag")
_LOW_BITS = ("lowest_bit", "trailing_zeros", "exactly")


@dataclass(frozen=True)
class Feature:
    """An operation on other features. A column has its kind as the operation, and a name."""

    operation: str
    operands: tuple["Feature", ...] = ()
    constants: tuple[float, ...] = ()
    name: str = ""

    def __post_init__(self) -> None:
        if not self.is_column and (self.operation not in _OPERATIONS or not self.operands):
            raise ValueError(f"{self.operation!r} is not an operation on {len(self.operands)} operands")

    @property
    def is_column(self) -> bool:
        return self.operation in _COLUMN_KINDS

    @functools.cached_property
    def column(self) -> Column:
        return Column(self.operation, self.name)  # type: ignore[arg-type]

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns that it reads."""
        if self.is_column:
            return (self.column,)
        return tuple(dict.fromkeys(column for operand in self.operands for column in operand.columns))

    @property
    def is_learnt(self) -> bool:
        return not self.is_column and _OPERATIONS[self.operation].text is None

    @property
    def reads_low_bits(self) -> bool:
        return self.operation in _LOW_BITS or any(operand.reads_low_bits for operand in self.operands)

    @functools.cached_property
    def _constants(self) -> np.ndarray:
        return np.array(self.constants, float)

    @functools.cached_property
    def _linear(self) -> "_Linear | None":
        return _Linear.of(self) if self.operation == "weighted" else None

    def values(self, table: Table) -> np.ndarray:
        """Its value on each row; NaN where what it reads is absent."""
        if self.is_column:
            return table.values(self.column)
        if len(self.columns) < _WORTH_KEEPING:
            return self._compute(table)
        if (kept := table.derived.get(id(self))) is None:
            # What a table keeps stays smaller than the table.
            if len(table.derived) >= len(self.columns) // 2:
                table.derived.clear()
            kept = table.derived[id(self)] = self, self._compute(table)
        return kept[1]

    def _compute(self, table: Table) -> np.ndarray:
        if self._linear:
            return self._linear.values(table)
        operands = (operand.values(table) for operand in self.operands)
        with np.errstate(all="ignore"):
            return _OPERATIONS[self.operation].compute(operands, self._constants)

    def __str__(self) -> str:
        if self.name:
            return self.name
        text = _OPERATIONS[self.operation].text
        return text(self) if text else f"score({_main_features(self)})"


class _Linear(NamedTuple):
    """A weighted sum of clipped columns, or of their sizes, computed many columns at a time."""

    columns: list[Column]
    terms: np.ndarray  # For each: its weight, the three constants of its clip, and 1 if its size is taken.

    @classmethod
    def of(cls, score: Feature) -> "_Linear | None":
        columns, terms = [], []
        for weight, term in zip(score.constants, score.operands, strict=True):
            is_size = term.operation == "distance" and term.constants == (0.0,)
            clip = term.operands[0] if is_size else term
            if clip.operation != "clip" or not clip.operands[0].is_column:
                return None
            columns.append(clip.operands[0].column)
            terms.append((weight, *clip.constants, is_size))
        return cls(columns, np.array(terms, float).reshape(-1, 5))

    def values(self, table: Table) -> np.ndarray:
        total, step = np.zeros(table.rows), max(_CELLS_AT_ONCE // max(table.rows, 1), 1)
        for start in range(0, len(self.columns), step):
            cells = np.array([table.values(column) for column in self.columns[start : start + step]])
            _add_terms(cells, self.terms[start : start + step], total)
        return total


def column_feature(column: Column) -> Feature:
    return Feature(column.kind, name=column.name)


def number_text(value: float) -> str:
    return f"{value + 0.0:.{15 if value % 1 == 0 else 13}g}"


def family_of(name: str) -> str:
    """The name shared by all cells of one array or list."""
    return re.sub(r"\[\d+\]", "[:]", name)


def _main_features(score: Feature) -> str:
    """A learnt score lists its operands by importance."""
    names = [
        str(part.operands[0] if part.operation in ("steps", "clip") else part) for part in score.operands
    ]
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _minus(text: object, centre: float) -> str:
    return f"{text} {'-' if centre > 0 else '+'} {number_text(abs(centre))}" if centre else str(text)


def _cells(feature: Feature) -> str:
    return re.sub(r"(\[:\])+$", "", family_of(feature.operands[0].name))


def _steps_text(feature: Feature) -> str:
    return f"standardised(diff({_cells(feature)}))" if feature.constants else f"diff({_cells(feature)})"


def _difference_text(feature: Feature) -> str:
    (first, second), (factor,) = feature.operands, feature.constants
    scaled = second if abs(factor) == 1 else f"{number_text(abs(factor))} * {second}"
    return f"{first} {'-' if factor > 0 else '+'} {scaled}"


def _product_text(feature: Feature) -> str:
    factors = zip(feature.operands, feature.constants, strict=True)
    return " * ".join(f"({_minus(part, centre)})" if centre else str(part) for part, centre in factors)


Operands = Iterator[np.ndarray]


def _total(terms: Operands) -> np.ndarray:
    """Absent cells add nothing."""
    total: Any = 0.0
    for term in terms:
        total += term if term.dtype == bool or not np.isnan(term.sum()) else np.where(term == term, term, 0.0)
    return total


def _successive(cells: Operands, constants: np.ndarray) -> Operands:
    """Each cell less the one before. Any constants are a centre and a spread for each of these steps."""
    steps = (later - earlier for earlier, later in itertools.pairwise(cells))
    if not len(constants):
        return steps
    return (
        (step - centre) / spread
        for step, (centre, spread) in zip(steps, constants.reshape(-1, 2), strict=True)
    )


def _remainder(operands: Operands, constants: np.ndarray) -> np.ndarray:
    values, step = next(operands), constants[0]
    return values - step * np.floor(values / step + 1e-6)  # A value just under a multiple is that multiple.


def _trailing_zeros(values: np.ndarray) -> np.ndarray:
    ordinary = np.isfinite(values) & (values != 0)
    mantissa = np.ldexp(np.frexp(np.where(ordinary, values, 1.0))[0], 53).astype(np.int64)
    return np.where(ordinary, np.log2(mantissa & -mantissa), np.nan)


def _lowest_bit(operands: Operands, _: np.ndarray) -> np.ndarray:
    values = next(operands)
    return np.frexp(values)[1] - 53 + _trailing_zeros(values)


def _clip(operands: Operands, constants: np.ndarray) -> np.ndarray:
    low, centre, high = constants
    clipped = np.clip(next(operands), low, high)
    clipped -= centre
    return clipped


def _steps(operands: Operands, constants: np.ndarray) -> np.ndarray:
    """The constants are n cuts, the level for an absent value, and the n + 1 levels around the cuts."""
    cuts = len(constants) // 2 - 1
    return constants[cuts:].take(bin_of(next(operands), constants[:cuts]))


def _lookup(operands: Operands, constants: np.ndarray) -> np.ndarray:
    """The constants are the sorted keys of rows, then their scores. Any other row scores 0."""
    keys, scores = np.split(constants, 2)
    columns = list(operands)
    found = row_keys(columns, len(columns[0]))
    places = bin_of(found, keys) - 2
    return np.where(keys.take(places) == found, scores.take(places), 0.0)


def _trees(operands: Operands, constants: np.ndarray) -> np.ndarray:
    """The constants are, for each tree, the operand and the cut of every split, then its leaves."""
    values = np.array(list(operands))
    total = np.zeros(values.shape[1])
    for tree in constants.reshape(-1, 3 * TREE_SPLITS + 1):
        splits, cuts, leaves = np.split(tree, [TREE_SPLITS, 2 * TREE_SPLITS])
        add_tree(values, splits.astype(np.int64).clip(0, len(values) - 1), cuts, leaves, total)
    return total


class _Operation(NamedTuple):
    compute: Callable[[Operands, np.ndarray], np.ndarray]
    text: Callable[[Feature], str] | None = None
    """None marks a learnt score, which is described by its main features."""


_OPERATIONS = {
    "distance": _Operation(
        lambda x, c: np.abs(next(x) - c[0]), lambda f: f"abs({_minus(f.operands[0], f.constants[0])})"
    ),
    "difference": _Operation(lambda x, c: next(x) - c[0] * next(x), _difference_text),
    "product": _Operation(lambda x, c: (next(x) - c[0]) * (next(x) - c[1]), _product_text),
    "remainder": _Operation(_remainder, lambda f: f"{f.operands[0]} % {number_text(f.constants[0])}"),
    "sum": _Operation(lambda x, c: _total(x), lambda f: f"sum({_cells(f)})"),
    "max": _Operation(lambda x, c: functools.reduce(np.fmax, x), lambda f: f"max({_cells(f)})"),
    "min": _Operation(lambda x, c: functools.reduce(np.fmin, x), lambda f: f"min({_cells(f)})"),
    "max_step": _Operation(
        lambda x, c: functools.reduce(np.fmax, _successive(x, c)), lambda f: f"max({_steps_text(f)})"
    ),
    "min_step": _Operation(
        lambda x, c: functools.reduce(np.fmin, _successive(x, c)), lambda f: f"min({_steps_text(f)})"
    ),
    "count_above": _Operation(
        lambda x, c: _total(cell > c[0] + c[1] for cell in x),
        lambda f: f"sum({_cells(f)} > {number_text(f.constants[0])})",
    ),
    "sum_of_distances": _Operation(
        lambda x, c: _total(np.abs(cell - c[0]) for cell in x),
        lambda f: f"sum(abs({_minus(_cells(f), f.constants[0])}))",
    ),
    "one_of": _Operation(lambda x, c: np.where(np.isin(next(x), c), 1.0, np.nan), lambda f: f.name),
    "lowest_bit": _Operation(_lowest_bit, lambda f: f"lowest_bit({f.operands[0]})"),
    "trailing_zeros": _Operation(
        lambda x, c: _trailing_zeros(next(x)), lambda f: f"trailing_zeros({f.operands[0]})"
    ),
    "exactly": _Operation(lambda x, c: next(x), lambda f: f"exactly({f.operands[0]})"),
    "clip": _Operation(_clip),
    "steps": _Operation(_steps),
    "weighted": _Operation(lambda x, c: _total(weight * term for weight, term in zip(c, x, strict=True))),
    "lookup": _Operation(_lookup),
    "trees": _Operation(_trees),
}


def bin_of(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """0 for NaN, and otherwise 1 plus the number of sorted cuts at or below the value."""
    padded = np.full(1 << len(cuts).bit_length(), np.nan)
    padded[: len(cuts)] = cuts
    bins = np.empty(len(values), np.int32)
    _bin_of(np.ascontiguousarray(values), padded, bins)
    return bins


@kernel
def _bin_of(values: np.ndarray, cuts: np.ndarray, bins: np.ndarray) -> None:
    # A binary search, level by level over a block of rows: no branch to mispredict, no chain to wait for.
    for start in range(0, len(values), 1024):  # A block stays in the cache.
        block, found = values[start : start + 1024], bins[start : start + 1024]
        for row in range(len(block)):
            found[row] = 0
        step = len(cuts) >> 1
        while step:
            for row in range(len(block)):
                found[row] += step * (cuts[np.uint32(found[row] + step - 1)] <= block[row])
            step >>= 1
        for row in range(len(block)):
            found[row] += block[row] == block[row]


@kernel
def _add_terms(cells: np.ndarray, terms: np.ndarray, total: np.ndarray) -> None:
    for column in range(len(cells)):
        weight, low, centre, high, is_size = terms[column]
        for row, value in enumerate(cells[column]):
            clipped = min(max(value, low), high) - centre if value == value else 0.0
            total[row] += weight * (abs(clipped) if is_size else clipped)


@kernel
def add_tree(
    values: np.ndarray, splits: np.ndarray, cuts: np.ndarray, leaves: np.ndarray, total: np.ndarray
) -> None:
    """Add a complete tree's prediction. Node i has the children 2i + 1 and 2i + 2; NaN goes to the first."""
    nodes = np.empty(256, np.uint64)
    for start in range(0, len(total), len(nodes)):
        rows, first_leaf = min(len(nodes), len(total) - start), 0
        for row in range(rows):
            nodes[row] = 0
        while first_leaf < len(splits):  # Level by level, as in `_bin_of`.
            for row in range(rows):
                node = nodes[row]
                goes_right = values[np.uint64(splits[node]), np.uint64(start + row)] >= cuts[node]
                nodes[row] = node + node + np.uint64(1 + goes_right)
            first_leaf = 2 * first_leaf + 1
        for row in range(rows):
            total[start + row] += leaves[int(nodes[row]) - first_leaf]
