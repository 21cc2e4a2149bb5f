"""An event, which is conditions that an output must all meet, and the attack that rests on it."""

import functools
import itertools
import operator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dpcheck.checks.blackbox.features import Feature, bin_of, number_text
from dpcheck.checks.blackbox.table import Column, Table
from dpcheck.core.types import Pair
from dpcheck.evidence.counts import Counts
from dpcheck.evidence.paired import PairedCounts

Comparison = Literal[">=", ">", "<", "<=", "==", "!=", "present", "absent"]


@dataclass(frozen=True)
class Condition:
    """Values within `slack` of `value` count as equal to it, which keeps low bits out of the event."""

    feature: Feature
    comparison: Comparison
    value: float = 0.0
    slack: float = 0.0
    label: str | None = None
    """The text that `value` is the code of."""

    @property
    def is_threshold(self) -> bool:
        return self.comparison[0] in "<>"

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Which of the feature's values meet it."""
        low, high = self.value - self.slack, self.value + self.slack
        match self.comparison:
            case ">=":
                return values >= low
            case ">":
                return values > high
            case "<":
                return values < low
            case "<=":
                return values <= high
            case "==" | "!=":
                return ((values >= low) & (values <= high)) == (self.comparison == "==")
        return np.isnan(values) == (self.comparison == "absent")

    def __str__(self) -> str:
        if self.feature.operation in ("flag", "one_of"):
            return str(self.feature) if self.holds(np.ones(1))[0] else f"not ({self.feature})"
        if self.comparison in ("present", "absent"):
            what = "is absent" if self.feature.operation == "label" else "is NaN or absent"
            return f"{self.feature} {what}" if self.comparison == "absent" else f"not ({self.feature} {what})"
        return f"{self.feature} {self.comparison} {self.label or self.value_text}"

    @property
    def value_text(self) -> str:
        return repr(self.value) if self.feature.operation == "exactly" else number_text(self.value)


@dataclass(frozen=True)
class Event:
    conditions: tuple[Condition, ...] = ()

    @property
    def columns(self) -> frozenset[Column]:
        return frozenset(column for condition in self.conditions for column in condition.feature.columns)

    @property
    def is_learnt(self) -> bool:
        return any(condition.feature.is_learnt for condition in self.conditions)

    @property
    def weighs_columns(self) -> bool:
        """A learnt score of one column only cuts it into steps, and has no weights to learn."""
        return self.is_learnt and len(self.columns) > 1

    @property
    def reads_low_bits(self) -> bool:
        return any(condition.feature.reads_low_bits for condition in self.conditions)

    def holds(self, table: Table) -> np.ndarray:
        met = [condition.holds(condition.feature.values(table)) for condition in self.conditions]
        return functools.reduce(operator.and_, met) if met else np.ones(table.rows, bool)

    def counts(self, own: Table, rival: Table, *, paired: bool = False) -> Counts:
        """Its hits among the outputs of the input that it favours, and among those of the other."""
        return count_hits(own, self.holds(own), rival, self.holds(rival), paired=paired)

    def __str__(self) -> str:
        runs = itertools.groupby(self.conditions, operator.attrgetter("feature"))
        return " and ".join(_range_text(list(run)) for _, run in runs) or "any output"


def _range_text(conditions: list[Condition]) -> str:
    """Conditions on one feature, of which a lower and an upper limit read as a range."""
    upper, *others = sorted(conditions, key=operator.attrgetter("comparison"))
    if len(others) == 1 and upper.comparison[0] == "<" and others[0].comparison[0] == ">":
        return f"{others[0].value_text} {others[0].comparison.replace('>', '<')} {upper}"
    return " and ".join(map(str, conditions))


def count_hits(own: Table, hits: np.ndarray, rival: Table, rival_hits: np.ndarray, *, paired: bool) -> Counts:
    both = own.count(hits & rival_hits) if paired else 0
    return Counts(own.count(hits), own.size, rival.count(rival_hits), rival.size, both)


def paired_counts(joint: np.ndarray) -> PairedCounts:
    """What the certifier reads of the table that `Attack.joint` gives."""
    if len(joint) == 2:
        return PairedCounts(*map(int, (joint.sum(), joint[1, 0], joint[1, 1], joint[0, 1])))
    only, both = joint[1, 0] + joint[0, 2] + joint[1, 2], joint[1, 1] + joint[2, 2]
    return PairedCounts(*map(int, (joint.sum(), only, both, joint[0, 1] + joint[2, 0], joint[2, 1], 2)))


@dataclass(frozen=True)
class Attack:
    """All that the search hands to certification. `cuts` only serve the picture of the outputs.

    Trials are paired if there are `expected` counts. They may then pool the event with a `mirror`, which
    favours the other input.
    """

    pair: Pair
    event: Event
    favoured: int
    cuts: tuple[float, ...]
    expected: PairedCounts | None = None
    mirror: Event | None = None

    @property
    def columns(self) -> frozenset[Column]:
        return self.event.columns | (self.mirror or Event()).columns

    @property
    def inputs(self) -> Pair:
        """The pair, with the favoured input first."""
        return self.pair[self.favoured], self.pair[1 - self.favoured]

    def joint(self, own: Table, rival: Table) -> np.ndarray:
        """Paired trials by what each output met: nothing, the event, or else the mirror if there is one."""
        readings = []
        for table in (own, rival):
            hits = self.event.holds(table)
            readings.append([hits, self.mirror.holds(table) & ~hits] if self.mirror else [hits])
        joint = np.zeros((len(readings[0]) + 1,) * 2, np.int64)
        joint[1:, 1:] = [[own.count(first & second) for second in readings[1]] for first in readings[0]]
        joint[1:, 0] = list(map(own.count, readings[0])) - joint[1:].sum(axis=1)
        joint[0, 1:] = list(map(own.count, readings[1])) - joint[:, 1:].sum(axis=0)
        joint[0, 0] = own.size - joint.sum()
        return joint

    def histograms(self, own: Table, rival: Table) -> np.ndarray:
        """By table, by whether the event holds, and by bin."""
        bins, conditions = len(self.cuts) + 2, self.event.conditions
        tallies = np.zeros((2, 2, bins), np.int64)
        for tally, table in zip(tallies, (own, rival), strict=True):
            codes = np.full(table.rows, bins)
            if conditions:
                last, others = conditions[-1], Event(conditions[:-1]).holds(table)
                values = last.feature.values(table)
                codes = others * (
                    bin_of(values, np.array(self.cuts) - last.slack) + bins * last.holds(values)
                )
            tally[:] = np.bincount(codes, table.repeats, 2 * bins).reshape(2, bins)
        return tallies
