"""Runs one check at each of its settings, and makes a setting at which it fails as simple as it can."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from dpcheck.checks.rates.result import BoundResult
from dpcheck.checks.tracing.result import TraceResult
from dpcheck.core.result import Verdict
from dpcheck.verification.exact import ExactResult
from dpcheck.verification.result import CheckResult
from dpcheck.verification.space import Setting, Space

_MOST_SHRINKS = 40  # Each is a whole check. A space of eight axes seldom needs more.


class Found(NamedTuple):
    """`shortfall` says how a result that is consistent in itself misses the entry's claim."""

    setting: Setting
    result: CheckResult
    shortfall: str

    @property
    def verdict(self) -> Verdict:
        assert self.result.verdict is not None
        return "violated" if self.shortfall else self.result.verdict


def sweep(run: Callable[[Setting], Found], settings: Iterable[Setting]) -> list[Found]:
    """Up to the first violation."""
    tried = []
    for setting in settings:
        tried.append(run(setting))
        if tried[-1].verdict == "violated":
            break
    return tried


def worst(tried: list[Found]) -> Found:
    """The one that stands for all: a failure, or else the first of those closest to their claim."""

    def rank(found: Found) -> tuple[int, float]:
        share = 0.0
        if isinstance(found.result, TraceResult):
            share = found.result.budget_share or 0.0
        elif isinstance(found.result, BoundResult):
            share = found.result.ratio
        elif isinstance(found.result, ExactResult):
            share = found.result.error / (found.result.tolerance or 1)
        return ("consistent", "inconclusive", "violated").index(found.verdict), round(share, 6)

    return max(tried, key=rank)


def shrink(run: Callable[[Setting], Found], space: Space, failure: Found) -> Found:
    """The verdict stands already, so these runs add no false alarm. The failure keeps its kind."""
    seen = {failure.setting}

    def simplified(name: str) -> Found | None:
        for value in space.axes[name].simpler(failure.setting[name]):
            try:
                setting = failure.setting.but(**{name: value})
                if setting in seen or len(seen) > _MOST_SHRINKS:
                    continue
                seen.add(setting)
                found = run(setting)
            except Exception:  # A round value may be one that the algorithm refuses.
                continue
            if found.verdict == "violated" and bool(found.shortfall) == bool(failure.shortfall):
                return found
        return None

    while True:
        before = failure
        for name in space.axes:
            failure = simplified(name) or failure
        if failure is before:
            return failure
