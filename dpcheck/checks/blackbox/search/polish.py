"""Makes the chosen event easier to read, at next to no cost in strength, and an attack of it."""

import dataclasses
import itertools

import numpy as np

from dpcheck.checks.blackbox.event import Attack, Condition, Event, count_hits, paired_counts
from dpcheck.checks.blackbox.features import Feature, number_text
from dpcheck.checks.blackbox.search.bins import Sides, make_axis
from dpcheck.checks.blackbox.search.objective import Finding, Objective, assess
from dpcheck.checks.blackbox.table import Table
from dpcheck.core.claims import DP
from dpcheck.core.types import Pair
from dpcheck.evidence.paired import PairedCounts

_MOST_LISTED = 8  # A longer list reads no better than a score.
_RIVAL_HITS_TO_POOL = 20  # In the trials. With fewer the best bets are bold, and pooling halves the boldest.


def make_attack(pair: Pair, finding: Finding, validation: Sides, objective: Objective) -> Attack:
    """For a coin. `pair_up` makes it one for paired trials."""
    event = _polished(finding, validation, objective)
    return Attack(
        pair, event, finding.favoured, _cuts(event.conditions[-1], validation) if event.conditions else ()
    )


@np.errstate(all="ignore")
def _polished(finding: Finding, validation: Sides, objective: Objective) -> Event:
    if finding.is_modelled:
        return finding.event
    sides = (validation[finding.favoured], validation[1 - finding.favoured])
    conditions = list(finding.event.conditions)
    for index, condition in enumerate(conditions):
        others = Event((*conditions[:index], *conditions[index + 1 :]))
        conditions[index] = _as_list(condition, sides[0]) or _rounded(condition, others, sides, objective)
    return Event(tuple(conditions))


def pools_well(finding: Finding, validation: Sides, objective: Objective) -> bool:
    """Whether the finding and the other side's tail should certify more together than it would alone."""
    opposite, own = finding.tails[1 - finding.favoured], finding.counts
    if opposite is None or not objective.paired or not isinstance(objective.claim, DP):
        return False
    if own.rival_hits * objective.trials < _RIVAL_HITS_TO_POOL * own.trials:
        return False
    attack = Attack((None, None), finding.event, finding.favoured, (), mirror=opposite.event)
    trials, only, both, rival_only, reverse, _ = _expected(attack, validation)
    twice = dataclasses.replace(objective, trials=2 * objective.trials)
    pooled = twice.utility(only + both, 2 * trials, rival_only + 2 * reverse + both, 2 * trials, both)
    return bool(pooled > assess(finding.event, finding.favoured, validation, objective).utility)


def pair_up(attack: Attack, mirror: Finding | None, validation: Sides, objective: Objective) -> Attack:
    pooled = dataclasses.replace(attack, mirror=_polished(mirror, validation, objective) if mirror else None)
    return dataclasses.replace(pooled, expected=_expected(pooled, validation))


def _expected(attack: Attack, validation: Sides) -> PairedCounts:
    return paired_counts(attack.joint(validation[attack.favoured], validation[1 - attack.favoured]))


@np.errstate(all="ignore")
def _cuts(condition: Condition, sides: Sides) -> tuple[float, ...]:
    """Where to cut the feature's range for the histograms and the trade-off curve."""
    # A picture needs only rough quantiles.
    values = [condition.feature.values(side.head(2**16, condition.feature.columns)) for side in sides]
    axis = make_axis(condition.feature, values, sides, condition.slack, most_rows=2**16)
    marks = np.unique(axis.marks[np.isfinite(axis.marks)]).tolist() if axis.is_ordered else []
    cuts = set()
    for below, mark in itertools.pairwise(marks):
        least = mark - (mark - below) / 4  # A shorter number may take a quarter of the bin below.
        cuts.add(next((short for short in shorter(mark) if least < short <= mark + condition.slack), mark))
    return tuple(sorted(cuts))


def shorter(value: float) -> list[float]:
    """The value with ever more digits."""
    return list(
        dict.fromkeys([round(value) + 0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 13))])
    )


def _as_list(condition: Condition, table: Table) -> Condition | None:
    """A table of one column's values that takes only a few of them is a list of those."""
    score = condition.feature
    if score.operation != "lookup" or len(score.operands) > 1 or not score.operands[0].is_column:
        return None
    (column,) = score.operands
    taken = np.unique(column.values(table)[condition.holds(score.values(table))]).tolist()
    if not 0 < len(taken) <= _MOST_LISTED or np.isnan(taken).any():
        return None
    spelt = [table.labels[value] if column.operation == "label" else number_text(value) for value in taken]
    name = f"{column} in ({', '.join(sorted(spelt))})" if len(taken) > 1 else f"{column} == {spelt[0]}"
    return Condition(Feature("one_of", (column,), tuple(taken), name), "present")


def _rounded(condition: Condition, others: Event, sides: Sides, objective: Objective) -> Condition:
    """The threshold with the fewest digits that is about as good."""
    if condition.comparison in ("present", "absent") or condition.label or not np.isfinite(condition.value):
        return condition
    readings = [(others.holds(side), condition.feature.values(side)) for side in sides]

    def utility(candidate: Condition) -> float:
        hits, rival_hits = (kept & candidate.holds(values) for kept, values in readings)
        return float(
            objective.utility(*count_hits(sides[0], hits, sides[1], rival_hits, paired=objective.paired))
        )

    reached = utility(condition)
    for value in shorter(condition.value):
        candidate = dataclasses.replace(condition, value=value)
        # A loss that the bound's two or three digits hardly show.
        if utility(candidate) >= reached - 0.003 * abs(reached):
            return candidate
    return condition
