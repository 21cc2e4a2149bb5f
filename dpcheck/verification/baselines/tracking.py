"""Runs a check with its baseline: a saved witness first, and a comparison afterwards."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

import dpcheck
from dpcheck.checks.rates.result import BoundResult, RateResult
from dpcheck.checks.tracing.result import TraceResult
from dpcheck.core.errors import UsageError
from dpcheck.core.result import Result
from dpcheck.core.seeds import named_seed, stream
from dpcheck.core.user_data import from_plain, holds_unsaved, to_plain
from dpcheck.evidence.baselines import SAVED_TRACES, Change, compare_curves, has_spend_risen
from dpcheck.neighbours.relation import resolve_pairs
from dpcheck.verification.baselines import curves
from dpcheck.verification.baselines.comparison import Comparison, Status
from dpcheck.verification.baselines.records import Baseline, Curve, Key, Record, Refutation, Spend
from dpcheck.verification.exact import check_exact

_REPLAY_OPTIONS = ("observe", "paired", "workers", "executor", "timeout")
_TRACE_OPTIONS = ("epsilon", "delta", "claim", "observe", "rests_on")
_PAIRS_IN_DIGEST = 24  # Enough to tell relations apart. Saved digests depend on it.


class Tracked(NamedTuple):
    """`record` is what the baseline should now hold. With None, it keeps what it has."""

    result: Any
    comparison: Comparison | None = None
    record: Record | None = None


@dataclass(frozen=True)
class Tracker:
    """One check's part in a baseline. Its `false_alarm` comes on top of the check's own.

    `setting` is the text of the setting at which the check runs, if it has one.
    """

    key: Key
    saved: Record | None
    is_comparing: bool
    is_saving: bool
    false_alarm: float
    setting: str = ""

    @classmethod
    def of(cls, key: Key, baseline: Baseline | None, *, is_saving: bool, false_alarm: float) -> "Tracker":
        saved = baseline.find(key) if baseline else None
        return cls(key, saved, baseline is not None, is_saving, false_alarm)

    def run(self, kind: str, check: partial[Any]) -> Tracked:
        """`check` has all of its arguments, the seed among them. `kind` is "audit", "trace" or another."""
        if not (self.is_comparing or self.is_saving):
            return Tracked(check())
        if check.func is check_exact:  # Its errors are rounding, which another CPU does differently.
            return Tracked(check())
        check = _repeatable(check, takes_pairs=kind in ("audit", "trace", "privacy"))
        if kind == "audit":
            return self._audit(check)
        result = check()
        if result.verdict != "consistent":  # It fails already, and is no standard for later runs.
            return Tracked(result)
        if kind == "privacy" and result.trace and result.trace.verdict == "consistent":
            terms = {name: check.keywords[name] for name in _TRACE_OPTIONS if name in check.keywords}
            traced = self._trace(partial(dpcheck.trace, *check.args, **terms), result.trace)
            return traced._replace(result=result)
        if isinstance(result, TraceResult):
            return self._trace(check, result)
        return self._curve(check, result) if isinstance(result, RateResult | BoundResult) else Tracked(result)

    def _audit(self, check: partial[Any]) -> Tracked:
        (mechanism, pairs), options = check.args, check.keywords
        # A witness from other pairs or against another claim could accuse a mechanism that is in order.
        relation = resolve_pairs(pairs)
        settings = self._digest(
            relation.name,
            relation.candidates(stream(0), _PAIRS_IN_DIGEST),
            [options.get(name) or None for name in ("epsilon", "delta", "claim", "floating_point")],
        )
        if isinstance(self.saved, Refutation) and self.saved.settings == settings:
            try:
                recount = dpcheck.replay(
                    self.saved.audit,
                    mechanism,
                    confidence=1 - max(self.false_alarm, 2**-53),
                    seed=named_seed(options["seed"], "witness"),
                    **{name: options[name] for name in _REPLAY_OPTIONS if name in options},
                )
            except UsageError:  # The audit says so too, unless only the old pair is at fault.
                recount = None
            if recount and recount.verdict == "violated":
                return Tracked(recount, record=self.saved)
        result = check()
        if result.verdict != "violated" or holds_unsaved(from_plain(to_plain(result.witness.pair))):
            return Tracked(result)
        record = Refutation(**self.key._asdict(), settings=settings, audit=replace(result, history=()))
        return Tracked(result, record=record)

    def _trace(self, check: partial[Any], result: TraceResult) -> Tracked:
        relation = resolve_pairs(check.args[1])
        pairs = relation.candidates(stream(0), _PAIRS_IN_DIGEST) if relation.exhaustive else relation.name
        settings = self._digest(str(result.claim), pairs, check.keywords.get("runs"))
        if isinstance(self.saved, Spend) and self.saved.settings == settings:
            later = _spends(check, result.seed, self.saved.runs)
            is_worse = has_spend_risen(self.saved.spent, result.spent, later, self.false_alarm)
            return self._compared(result, [Change("spend", self.saved.spent, result.spent, is_worse)])
        if not self.is_saving:
            return self._not_compared(result, None)
        most = max(islice(_spends(check, result.seed, result.runs), SAVED_TRACES))
        record = Spend(**self.key._asdict(), settings=settings, runs=result.runs, spent=float(f"{most:.6g}"))
        return self._not_compared(result, record)

    def _curve(self, check: partial[Any], result: RateResult | BoundResult) -> Tracked:
        grid, instances = [point.x for point in result.points], check.keywords.get("instances")
        settings = self._digest(grid, None if instances is None else list(instances), result.quantile)
        measure = partial(curves.measure, check, self.key, settings, alpha=self.false_alarm)
        saved = self.saved
        if isinstance(saved, Curve) and saved.settings == settings and len(saved.x) == len(grid):
            towards = result.towards if isinstance(result, RateResult) else None
            found = compare_curves(saved, *measure(saved.runs), towards, self.false_alarm)
            return self._compared(result, *found)
        if not self.is_saving:
            return self._not_compared(result, None)
        curve, _ = measure(curves.runs_needed(result, check.keywords.get("max_repeats")))
        return self._not_compared(result, curve)

    def _digest(self, *settings: object) -> str:
        return digest(*settings, self.setting) if self.setting else digest(*settings)

    def _compared(self, result: Result, changes: list[Change], detectable: float | None = None) -> Tracked:
        """The old figures stay, so that small rises cannot add up unseen."""
        status: Status = "regressed" if any(change.is_worse for change in changes) else "no worse"
        comparison = Comparison(
            **self.key._asdict(), status=status, changes=tuple(changes), detectable=detectable
        )
        return Tracked(result, comparison, self.saved)

    def _not_compared(self, result: Result, record: Record | None) -> Tracked:
        status: Status = "new" if self.saved is None else "replaced" if self.is_saving else "changed"
        comparison = Comparison(**self.key._asdict(), status=status) if self.is_comparing else None
        return Tracked(result, comparison, record)


def _spends(check: partial[Any], seed: int, runs: int) -> Iterator[float]:
    """Traces that are compared must be alike, and one that chooses its own number of runs looks at the clock.

    So these all have the same number of runs, and the check's own trace is not among them.
    """
    return (check(runs=runs, seed=named_seed(seed, f"spend {number}")).spent for number in count())


def _repeatable(check: partial[Any], *, takes_pairs: bool) -> partial[Any]:
    """Pairs, a grid or a family may come as an iterator, which the first use would empty."""
    subject, inputs, *rest = check.args
    inputs = resolve_pairs(inputs) if takes_pairs else _listed(inputs)
    options = {name: _listed(value) for name, value in check.keywords.items()}
    return partial(check.func, subject, inputs, *rest, **options)


def _listed(value: object) -> object:
    return list(value) if isinstance(value, Iterator) else value


def digest(*settings: object) -> str:
    """The same in every process and on every machine."""
    return hashlib.sha256(json.dumps(_canonical(to_plain(list(settings)))).encode()).hexdigest()[:8]


def _canonical(plain: object) -> Any:
    """Without what varies by itself: last digits, addresses and the order of a set."""
    if isinstance(plain, float):
        return f"{plain:.9g}"
    if isinstance(plain, int):
        return str(plain)
    if isinstance(plain, str):
        return re.sub(r"0x[0-9a-fA-F]{6,}", "", plain)
    if isinstance(plain, list):
        return [_canonical(item) for item in plain]
    if isinstance(plain, dict):
        return {
            tag: sorted(_canonical(item), key=str) if tag in ("$set", "$frozenset") else _canonical(item)
            for tag, item in plain.items()
        }
    return plain
