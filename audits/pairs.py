"""Neighbours of two kinds: those known to reach a sensitivity, and a search of the domain for the rest."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from dpcheck import neighbours
from dpcheck.audits.faults import Make
from dpcheck.audits.spaces import FAR, NEAR
from dpcheck.verification import Mutant, Setting, Space, Trace

ArrayPairs = list[tuple[np.ndarray, np.ndarray]]


def replacing(
    table: ArrayLike, changes: Iterable[tuple[ArrayLike, ArrayLike]], at: Iterable[int]
) -> ArrayPairs:
    """For each place and each change, `table` with that row as it is before, and as it is after."""

    def with_row(place: int, row: ArrayLike) -> np.ndarray:
        rows = np.array(table, dtype=float)
        rows[place] = row
        return rows

    places = sorted(set(at))
    return [
        (with_row(place, before), with_row(place, after)) for before, after in changes for place in places
    ]


def across(centre: ArrayLike, reach: ArrayLike, rows: int) -> ArrayPairs:
    """The first, a middle and the last record each cross their domain, from `centre - reach` to its opposite.

    They go from edge to edge, from far beyond to far beyond, and from zeros to far beyond. The first also
    goes from just beyond to just beyond.
    """
    centre, reach = np.asarray(centre, dtype=float), np.asarray(reach, dtype=float)
    far, near, table = FAR * reach, NEAR * reach, [centre + reach / 2] * rows
    changes = [(centre - reach, centre + reach), (centre - far, centre + far), (0 * centre, centre - far)]
    just_beyond = replacing(table, [(centre - near, centre + near)], at=[0])
    return replacing(table, changes, at=(0, rows // 2, rows - 1)) + just_beyond


def searched(
    mechanism: Make, known: Callable[[Setting], ArrayPairs], over: Space, mutants: Sequence[Mutant]
) -> Trace:
    """The trace of whatever else the domain holds, around a table of the `known` pairs. NaN is refused."""
    return Trace(
        "no replacement that a search of the domain finds spends more",
        over=over,
        cover="each",
        mechanism=mechanism,
        pairs=lambda setting: neighbours.around(known(setting)[0][0], change="replace", missing=False),
        runs=1,
        mutants=mutants,
    )
