"""The result of a trace, and its report."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from dpcheck.core.claims import DP, Claim
from dpcheck.core.result import Result, counted, report
from dpcheck.core.tape_link import GAUSSIAN
from dpcheck.core.types import Pair
from dpcheck.evidence.gaps import ADD_IN_SQUARES, LAW_NAMES, TABULATED, THRESHOLD, Gaps
from dpcheck.neighbours.differences import describe_edit
from dpcheck.neighbours.edit_report import EditReport

_SHOWN_RELEASES, _SHOWN_PLACES = 8, 4


@dataclass(frozen=True, kw_only=True)
class ReleaseSpend:
    """A release whose value moved, numbered from 1; in a long run, the span `first` to `last` of them.

    `cost` is the gap over the scale (L1 for Laplace, L2 for Gaussians; for a choice, the largest log-ratio),
    and `share` the part of the whole spend. In a span, `share` is the sum, and the rest describe its largest.
    A library's release also has the sensitivity that it was told, and how far its value really moved.
    """

    first: int
    last: int
    place: str
    law: str
    scale: float
    cost: float
    share: float
    declared_sensitivity: float | None = None
    real_sensitivity: float | None = None

    @property
    def charge(self) -> str:
        unit = "mu = " if self.law == LAW_NAMES[GAUSSIAN] else ""  # It would be taken for an epsilon.
        charge = f"{self.law} of scale {self.scale:.4g}, cost {unit}{self.cost:.4g}"
        if self.law == LAW_NAMES[THRESHOLD]:
            charge = f"a key of one input alone passes its threshold with chance {self.cost:.3g}"
        elif self.law in (LAW_NAMES[law] for law in TABULATED):
            charge = f"{self.law}, cost {self.cost:.4g}"
        if self.declared_sensitivity is not None:
            charge += f"; it moves by {self.real_sensitivity:.4g}, declared {self.declared_sensitivity:.4g}"
        return charge

    def __str__(self) -> str:
        number = f"{self.first}" + (f" to {self.last}" if self.last > self.first else "")
        return f"release {number} ({self.place}): {self.charge}"


@dataclass(frozen=True, kw_only=True)
class PlaceSpend:
    """The releases that moved under one label or on one line."""

    place: str
    releases: int
    share: float


@dataclass(frozen=True, kw_only=True, repr=False)
class TraceResult(Result):
    """An account of the run that spent most. It is not a confidence bound on the output.

    Attributes
    ----------
    verdict
        "violated" if the releases overspend the claim; None without a claim.
    epsilon_spent
        The composed spend at `delta`; infinite after a leak outside the noise. Unless `is_followed`, it is
        only that of the releases that could be followed.
    spent, budget_share
        The spend in the claim's own parameter (epsilon, mu or rho), and that over the claimed value.
    cause
        The leak, the changing scale, the threshold or the fault of a training behind an overspend, if any.
    reason
        Why the verdict is inconclusive; otherwise None.
    pair, recorded
        The worst pair, and which of its inputs (0 or 1) was recorded and which thus replayed.
    release_count, releases, places
        How many releases the run made, and what those that moved spent, in order and by place.
        `releases` merges a long run into at most 256 spans.
    is_followed
        False if the verdict is inconclusive because the trace could not follow the code, or saw nothing move.
    is_excused
        Whether the verdict is inconclusive only by an overspend that `rests_on` accounts for.
    edit
        For a pair from `around`, how it was made from the data, and what a finding on it `needs`.
    """

    kind: ClassVar[str] = "trace"

    claim: Claim | None
    delta: float
    epsilon_spent: float
    spent: float
    budget_share: float | None
    cause: str | None
    reason: str | None
    pair: Pair
    recorded: int
    release_count: int
    releases: tuple[ReleaseSpend, ...]
    places: tuple[PlaceSpend, ...]
    relation: str
    pair_count: int
    runs: int
    seed: int
    is_followed: bool = True
    is_excused: bool = False
    edit: EditReport | None = None

    def _to_save(self) -> "TraceResult":
        return replace(self, pair=self.edit.to_save(self.pair)) if self.edit else self

    def __str__(self) -> str:
        is_unknown = not (self.is_followed or self.releases or self.spent)
        rows = [("spend", "not known" if is_unknown and self.reason else self.spend_text)]
        rows += [(label, text) for label, text in (("cause", self.cause), ("reason", self.reason)) if text]
        rows += self.edit.rows(self.verdict) if self.edit else [("worst pair", describe_edit(self.pair))]
        rows += self._where()
        searched = (
            f"{counted(self.pair_count, 'pair')} ({self.relation}), {counted(self.runs, 'run')} each way"
        )
        rows += [("traced", searched), ("seed", str(self.seed))]
        if self.verdict == "violated" and not self.cause:
            rows += [
                ("note", "This is an account of the releases. If the proof rests on hidden values or on"),
                ("", "amplification, declare it with rests_on=, and let dpcheck.audit be the judge."),
            ]
        return report(self._headline(), rows)

    def _headline(self) -> str:
        if self.verdict == "violated":
            return f"violated: the releases overspend the claim of {self.claim}"
        if self.verdict == "consistent":
            return f"consistent: the traced releases stay within the claim of {self.claim}"
        if self.verdict == "inconclusive":
            return f"inconclusive: this trace cannot judge the claim of {self.claim}"
        return "traced, with no claim to judge"

    @property
    def spend_text(self) -> str:
        claim = self.claim or DP(0, self.delta)
        text = f"{claim.parameter} = {self.spent:.6g}"
        if isinstance(claim, DP) and self.delta:
            text += f" at delta = {self.delta:g}"
        if self.budget_share is not None and math.isfinite(self.budget_share):
            text += f", {100 * self.budget_share:.6g}% of the budget"
        return text

    def _where(self) -> list[tuple[str, str]]:
        if not self.releases:
            return (
                []
                if self.cause or self.reason
                else [("releases", f"{self.release_count:,}, and no pair moved any of them")]
            )
        largest = sorted(self.releases, key=lambda release: -round(release.share, 5))[:_SHOWN_RELEASES]
        is_cut = self.cause and self.spent == math.inf
        lines = [f"{self.release_count:,} in the run; of the spend{' before the leak' if is_cut else ''}:"]
        for release in sorted(largest, key=lambda release: release.first):
            lines.append(f"{release.share:6.1%}  {release}")
        places = []
        if len(self.releases) > len(largest):
            lines.append(f"{1 - sum(release.share for release in largest):6.1%}  the others")
            places = [
                f"{place.share:6.1%}  {place.place}, {counted(place.releases, 'release')}"
                for place in self.places[:_SHOWN_PLACES]
            ]
        sections = (("releases", lines), ("by place", places))
        return [(label if i == 0 else "", text) for label, texts in sections for i, text in enumerate(texts)]


MOST_ROWS = 256  # More than a picture can show, and few enough to save.


def break_down(gaps: Gaps, *, pure: bool) -> tuple[tuple[ReleaseSpend, ...], tuple[PlaceSpend, ...]]:
    """Shares are of the summed costs for pure DP, and otherwise of the summed squares, as they compose."""
    if not len(gaps):
        return (), ()
    ratios, rows = np.minimum(gaps.ratio, 1e100), gaps.rows
    weights = (ratios / ratios.max()) ** (1 if pure else 2)
    starts = np.flatnonzero(np.diff(rows["release"], prepend=0) | np.diff(rows["law"], prepend=-1))
    shares, heads = np.add.reduceat(weights, starts) / weights.sum(), rows[starts]
    in_squares = gaps.has(*ADD_IN_SQUARES)[starts]
    costs = np.where(in_squares, np.sqrt(np.add.reduceat(ratios**2, starts)), np.add.reduceat(ratios, starts))
    with np.errstate(all="ignore"):
        stretch = np.nan_to_num(heads["moved"] / heads["declared"], nan=0.0, posinf=math.inf)

    releases = []
    for span in np.array_split(np.arange(len(starts)), min(len(starts), MOST_ROWS)):
        largest = span[(stretch if stretch[span].max() > 1 else shares)[span].argmax()]
        head, is_declared = heads[largest], not math.isnan(heads["declared"][largest])
        releases.append(
            ReleaseSpend(
                first=int(heads["release"][span[0]]),
                last=int(heads["release"][span[-1]]),
                place=gaps.place(starts[largest]),
                law=LAW_NAMES[head["law"]],
                scale=float(head["scale"]),
                cost=float(costs[largest]),
                share=float(shares[span].sum()),
                declared_sensitivity=float(head["declared"]) if is_declared else None,
                real_sensitivity=float(head["moved"]) if is_declared else None,
            )
        )
    names, merged = np.unique(gaps.places, return_inverse=True)
    counts, totals = (np.bincount(merged[heads["place"]], each) for each in (None, shares))
    places = tuple(
        PlaceSpend(place=str(names[i]), releases=int(counts[i]), share=float(totals[i]))
        for i in np.argsort(-totals, kind="stable")[:MOST_ROWS]
        if counts[i]
    )
    return tuple(releases), places
