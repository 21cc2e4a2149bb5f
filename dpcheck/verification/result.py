"""The result of verifying entries, and its report."""

import json
import shlex
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from dpcheck.checks.assertions.result import MeanResult
from dpcheck.checks.blackbox.result import AuditResult
from dpcheck.checks.rates.result import BoundResult, RateResult
from dpcheck.checks.tracing.result import TraceResult
from dpcheck.core.claims import Claim
from dpcheck.core.files import versioned
from dpcheck.core.result import Result, Verdict, floor_text, report
from dpcheck.verification.baselines.comparison import Comparison
from dpcheck.verification.checks import Kind
from dpcheck.verification.exact import ExactResult

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from dpcheck.reports.pictures import Draw

CheckResult = AuditResult | TraceResult | RateResult | BoundResult | MeanResult | ExactResult
Profile = Literal["quick", "thorough"]
Texts = tuple[tuple[str, str], ...]  # The name and the text of each value of a setting.

_WELL_SPENT = 0.8  # Pairs that spend less would hide a noise scale that is a fifth too small.


def figure_of(result: CheckResult) -> str:
    match result:
        case AuditResult():
            return f"epsilon >= {floor_text(result.epsilon_lower)}"
        case TraceResult():
            share = "" if result.budget_share is None else f", {result.budget_share:.1%} of its claim"
            return f"spends {result.spent:.4g}{share}" if result.cause is None else "leaks outside the noise"
        case RateResult():
            return f"slope {result.slope:.3f}, claimed {result.bound_slope:.3f}"
        case BoundResult():
            return f"{result.ratio:.3g} times the bound"
        case ExactResult():
            return f"error {result.error:.2g}, allowed {result.tolerance:g}"
        case MeanResult():
            return str(max(result.estimates, key=lambda each: (each.is_refuted, abs(each.expected))))


def _words(setting: Texts) -> str:
    return ", ".join(f"{name}={text}" for name, text in setting)


@dataclass(frozen=True, kw_only=True)
class Trial:
    """How a check fared at one of the settings that were drawn."""

    setting: Texts
    verdict: Verdict
    figure: str


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One check: on the real algorithm if `mutant` is None, else on that mutant.

    `result` is that at `setting`: the simplest that fails, or else the worst of `trials`. `shortfall` says
    how a trace that stays within its guarantee spends less than the entry claims.
    """

    algorithm: str
    kind: Kind
    claim: str
    mutant: str | None
    verdict: Verdict
    result: CheckResult
    setting: Texts = ()
    trials: tuple[Trial, ...] = ()
    shortfall: str = ""

    @property
    def passed(self) -> bool:
        """Whether the real algorithm was consistent, or the mutant was caught."""
        return self.verdict == ("consistent" if self.mutant is None else "violated")

    @property
    def title(self) -> str:
        return f"{self.algorithm}: {self.claim}" + (f" (mutant: {self.mutant})" if self.mutant else "")

    @property
    def figure(self) -> str:
        """The one number that says most about the result."""
        return figure_of(self.result)

    @property
    def where(self) -> str:
        """The settings that were run, in few words."""
        if self.passed and self.mutant is None and len(self.trials) > 1:
            return f"{len(self.trials)} settings"
        return _words(self.setting)

    @property
    def summary(self) -> str:
        return f"{self.figure}; at {self.where}" if self.where else self.figure

    def evidence(self, seed: int) -> str:
        """The full result, after its setting and the way to repeat it."""
        rows = [("VIOLATED", self.shortfall)] * bool(self.shortfall)
        if self.setting:
            rows.append(("setting", _words(self.setting)))
        if self.trials and self.verdict == "violated" and self.trials[-1].setting != self.setting:
            rows.append(("simplified from", _words(self.trials[-1].setting)))
        elif len(self.trials) > 1:
            lines = [f"{_words(each.setting)}: {each.verdict} [{each.figure}]" for each in self.trials]
            rows += zip(["tried", *[""] * len(lines)], lines, strict=False)
        if self.setting and not self.passed:
            pins = " ".join(f"--at {shlex.quote(f'{name}={text}')}" for name, text in self.setting)
            rows.append(("replay", f"verify it again with --seed {seed} {pins}"))
        # The trace's own headline would call a shortfall consistent.
        result = str(self.result).partition("\n")[2] if self.shortfall else self.result
        return f"{report(self.title, rows)}\n{result}"

    @property
    def status(self) -> str:
        if self.mutant is None:
            return self.verdict if self.passed else self.verdict.upper()
        return "caught" if self.passed else "NOT CAUGHT"


@dataclass(frozen=True, kw_only=True)
class Crash:
    """A run of a check that raised or lost its worker. A mutant that does so has not been caught."""

    algorithm: str
    kind: Kind
    claim: str
    mutant: str | None
    error: str

    def __str__(self) -> str:
        mutant = f", mutant {self.mutant!r}" if self.mutant else ""
        return f"{self.algorithm}, {self.kind} {self.claim!r}{mutant}: {self.error}"


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What an entry states. `share_spent` is its worst traced spend over the claim, if it has a trace.

    `guarantee` is None also where it follows the setting; `promise` has it in words.
    """

    name: str
    paper: str
    guarantee: Claim | None
    relation: str
    share_spent: float | None
    why_underspent: str
    untested: tuple[tuple[str, str], ...]
    promise: str = ""
    space: str = ""
    unvaried: tuple[str, ...] = ()

    @property
    def stated(self) -> str:
        """The guarantee, also of a file that was saved without `promise`."""
        return self.promise or str(self.guarantee or "")

    @property
    def budget(self) -> str:
        if self.share_spent is None:
            spend = "no trace measures how much of it is spent"
        else:
            spend = f"the worst pair spends {self.share_spent:.1%} of it"
        if self.why_underspent:
            return f"{spend}: {self.why_underspent}"
        is_unexplained = self.share_spent is not None and self.share_spent < _WELL_SPENT
        return spend + "; find worse pairs, or say in why_underspent why there are none" * is_unexplained


@dataclass(frozen=True, kw_only=True, repr=False)
class VerifyResult(Result):
    """The outcome of `verify`.

    Attributes
    ----------
    verdict : {"violated", "consistent", "inconclusive"}
        Violated if a real algorithm violates a claim, or is worse than its baseline. Consistent if every
        claim is, and every mutant that ran is caught. Otherwise inconclusive: a check that misses its
        mutant shows nothing.
    checks : tuple of Outcome
        Each has `algorithm`, `kind`, `claim`, `mutant`, `verdict` and the check's full `result`.
        The kind is "trace", "audit", "rate", or "utility" for a `Bound`, a `Mean` or an `Exact`.
    entries : tuple of Summary
    false_alarm : float
        The rate at which each check was run, and each comparison too.
    comparisons : tuple of Comparison
        How each check compares with the baseline, if there was one.
    complete : bool
        False if a check crashed or is unfinished.
    unfinished : tuple of str
        The checks that were left when the run was interrupted, or had no worker any more.
    crashes : tuple of Crash
        The runs that raised or lost their worker. Each has `algorithm`, `kind`, `claim`, `mutant`, `error`.
    retried : tuple of str
        The checks that ran when a worker was lost, if they all finished at the second try.
    pinned : tuple of (str, str)
        The values that `at` fixed. Only the checks whose space holds them were run.
    """

    kind: ClassVar[str] = "verify"

    verdict: Verdict
    checks: tuple[Outcome, ...]
    entries: tuple[Summary, ...]
    false_alarm: float
    seed: int
    profile: Profile = "thorough"
    mutants_left_out: int = 0
    comparisons: tuple[Comparison, ...] = ()
    complete: bool = True
    unfinished: tuple[str, ...] = ()
    crashes: tuple[Crash, ...] = ()
    retried: tuple[str, ...] = ()
    pinned: Texts = ()

    def to_json(self) -> str:
        """Strict JSON, which `dpcheck.load` reads back, as it does each nested result on its own."""
        record = json.loads(super().to_json())
        for nested, check in zip(record["checks"], self.checks, strict=True):
            nested["result"] = versioned(kind=check.result.kind, **nested["result"])
        return json.dumps(record)

    def _pictures(self) -> dict[str, "Draw"]:
        from dpcheck.verification.page import draw_checks

        return {"checks": draw_checks}

    def _page_parts(self, pictures: int) -> list["Element"]:
        from dpcheck.verification.page import page_parts

        return page_parts(self, pictures)

    def __str__(self) -> str:
        failures = [check.evidence(self.seed) for check in self.checks if not check.passed]
        failures += [str(each) for each in self.comparisons if each.verdict != "consistent"]
        begun = [entry for entry in self.entries if any(c.algorithm == entry.name for c in self.checks)]
        return "\n\n".join([*map(self._section, begun), *failures, self.totals])

    def _section(self, entry: Summary) -> str:
        rows = []
        if entry.stated:
            rows += [("guarantee", f"{entry.stated}; {entry.relation}"), ("budget", entry.budget)]
        if entry.space:
            rows.append(("settings", entry.space))
        for check in self.checks:
            if check.algorithm == entry.name:
                subject = f"{check.kind}: {check.claim}" if check.mutant is None else f"  {check.mutant}"
                rows.append((check.status, f"{subject} [{check.summary}]"))
        for each in self.comparisons:
            if each.subject == entry.name:
                seen = "" if each.detectable is None else f" [could see {each.could_see}]"
                rows.append(("baseline", f"{each.status}: {each.check}{seen}"))
        rows += [("untested", f"{claim}: {reason}") for claim, reason in entry.untested]
        if entry.unvaried:
            rows.append(("not varied", f"{', '.join(entry.unvaried)}; vary each, or name it in untested"))
        return report(f"{entry.name} ({entry.paper})", rows)

    @property
    def totals(self) -> str:
        """The end of the report: the verdict, and what it rests on."""
        claims = [check.passed for check in self.checks if check.mutant is None]
        mutants = [check.passed for check in self.checks if check.mutant is not None]
        for crash in self.crashes:
            (claims if crash.mutant is None else mutants).append(False)
        headline = f"{self.verdict}: {sum(claims)} of {len(claims)} claims are consistent"
        rows = []
        if self.profile == "quick":
            left_out = f"{self.mutants_left_out} mutants, so this run does not show that the checks can fail"
            rows.append(("left out", f"the quick profile ran none of the {left_out}"))
        else:
            headline += f", and {sum(mutants)} of {len(mutants)} mutants were caught"
        if self.pinned:
            rows.append(("left out", f"every check whose space does not hold {_words(self.pinned)}"))
        rows += [("CRASHED", str(crash)) for crash in self.crashes]
        rows += [("retried", f"{check}, after a worker was lost") for check in self.retried]
        if self.unfinished:
            rows.append(("INCOMPLETE", f"interrupted, with {len(self.unfinished)} more checks to run"))
        if statuses := Counter(each.status for each in self.comparisons):
            rows.append(("baseline", ", ".join(f"{count} {status}" for status, count in statuses.items())))
        each_test = "each check and each comparison" if statuses else "each check"
        rows += [("false alarms", f"{self.false_alarm:g} for {each_test}"), ("seed", str(self.seed))]
        return report(headline, rows)
