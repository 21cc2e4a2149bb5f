"""How one check compares with its baseline, and the report of that."""

import math
from dataclasses import dataclass
from typing import Literal

from dpcheck.core.result import Verdict, report
from dpcheck.evidence.baselines import Change

Status = Literal["no worse", "regressed", "new", "changed", "replaced", "removed"]

_MEANINGS = {
    "no worse": "no worse than the baseline",
    "regressed": "worse than the baseline",
    "new": "not in the baseline, so not compared",
    "changed": "its settings differ from the baseline's, so it cannot be compared; save the baseline again",
    "replaced": "its settings differ from the baseline's, so it was saved anew",
    "removed": "in the baseline, but no longer run",
}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """`detectable` is about the smallest rise of a whole curve, as a share, that would have been caught."""

    subject: str
    check: str
    status: Status
    changes: tuple[Change, ...] = ()
    detectable: float | None = None

    @property
    def verdict(self) -> Verdict:
        if self.status == "regressed":
            return "violated"
        return "inconclusive" if self.status == "changed" else "consistent"

    @property
    def could_see(self) -> str:
        """`detectable` in words. No share measures a rise from zero, or one beyond an infinite limit."""
        if self.detectable is None or not math.isfinite(self.detectable):
            return "no rise as a share"
        return f"a rise of about {self.detectable:.0%}"

    def __str__(self) -> str:
        rows = [(change.figure, str(change)) for change in self.changes]
        if self.detectable is not None:
            rows.append(("could see", self.could_see))
        return report(f"{self.status}: {self.subject}, {self.check}: {_MEANINGS[self.status]}", rows)
