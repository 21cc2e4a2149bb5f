"""Moves a threshold further into the tail than the search's counts could, where the tails look Gaussian.

Under (epsilon, delta), too little Gaussian noise shows only in events that the search sees a few times.
The shift between the inputs is known well from common events, and says which rare one is best.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from dpcheck.checks.blackbox.event import Event
from dpcheck.checks.blackbox.search.bins import Ranked, Sides
from dpcheck.checks.blackbox.search.objective import Finding, Objective
from dpcheck.checks.blackbox.search.polish import shorter
from dpcheck.core.claims import DP
from dpcheck.evidence.counts import Counts

_FEWEST_HITS = 5  # A quantile from fewer is too rough.
_STEP = 1.3  # Between the shares of successive thresholds.
_ROUNDING = 0.1  # The share of its hits that a shorter threshold may gain or lose: well under a step.
_CLEAR = 4.0  # The z-score of an event that gives the shift to within a quarter.
_AGREEMENT = 2.5  # The standard errors within which two readings of the shift count as one.
_MISFIT = 3.5  # The standard errors by which no threshold may fall short of the Gaussian.
_LAST_LOOK = 0.35  # Roughly the share of alpha left to the best stake at the last look, with a delta.


@np.errstate(all="ignore")
def further_out(finding: Finding | None, validation: Sides, objective: Objective) -> Finding | None:
    """One of a finding's `tails`, at the threshold that should do best in the trials.

    Its utility is the bound expected there, and its counts are of the threshold that gave the shift.
    """
    claim = objective.claim
    if finding is None or not (isinstance(claim, DP) and claim.delta):
        return None
    (condition,), size = finding.event.conditions, validation[finding.favoured].size
    sides = validation[finding.favoured], validation[1 - finding.favoured]
    sign = -1 if condition.comparison[0] == ">" else 1
    values = [sign * condition.feature.values(side) for side in sides]
    own, rival = (Ranked(its_values, side.repeats) for its_values, side in zip(values, sides, strict=True))
    both = Ranked(np.maximum(*values), sides[0].repeats) if objective.paired else Ranked(np.zeros(0), None)
    cuts = _ladder(own, finding.counts.hits)
    beyond = zip(*(each.before(cuts, "right").tolist() for each in (own, rival, both)), strict=True)
    ladder = [Counts(hits, size, rival_hits, sides[1].size, twice) for hits, rival_hits, twice in beyond]
    if finding.counts.trials != size or (reading := _read_shift(ladder, finding.counts, objective)) is None:
        return None
    counts = ladder[reading]
    hits, _, rival_hits, _, _ = np.array(ladder[: reading + 1]).T
    p = hits / size
    q = special.ndtr(special.ndtri(p) - _shift(counts))
    together, expected = counts.both / counts.rival_hits, q * counts.rival_trials
    variance = expected * (1 + (1 - 2 * together) * expected / hits)
    if np.any(rival_hits - expected > _MISFIT * np.sqrt(variance) + 1):
        return None
    best, bound = _best_threshold(p, q, together, objective, claim.epsilon)
    value = sign * _rounded(float(cuts[best]), own) + 0.0
    moved = replace(condition, comparison=">=" if sign < 0 else "<=", value=value)
    return replace(finding, event=Event((moved,)), counts=counts, utility=bound, is_modelled=True)


def _ladder(own: Ranked, least: int) -> np.ndarray:
    """Thresholds from far out in the tail to its middle, or to `least` hits."""
    widest = max(own.size // 2, min(least, own.size), 1)
    ranks = widest / _STEP ** np.arange(np.log(widest / _FEWEST_HITS) / np.log(_STEP))
    return np.unique(own.at(ranks.astype(int) - 1))


def _rounded(cut: float, own: Ranked) -> float:
    """The shortest threshold that has about as many hits."""
    if not np.isfinite(cut):
        return cut
    cuts = np.array([*shorter(cut), cut])
    hits = own.before(cuts, "right")
    return float(cuts[np.argmax(abs(hits - hits[-1]) <= _ROUNDING * hits[-1] + 1)])


def _shift(counts: Counts) -> float:
    shares = special.ndtri([counts.hits / counts.trials, counts.rival_hits / counts.rival_trials])
    return float(shares[0] - shares[1])


def _read_shift(ladder: list[Counts], chosen: Counts, objective: Objective) -> int | None:
    """The rung that gives the shift: the commonest if the whole tail has one shift, and else a rare one."""
    usable = [rung for rung, counts in enumerate(ladder) if counts.rival_hits and counts.hits < counts.trials]
    # The chosen threshold was lucky, so the first reading is further in.
    inner = [rung for rung in usable if ladder[rung].hits >= 2 * chosen.hits] or usable[-1:]
    first = next((rung for rung in inner if objective.z_score(ladder[rung]) >= _CLEAR), None)
    if first is None:
        return None
    shift, z = _shift(ladder[first]), objective.z_score(ladder[first])
    return usable[-1] if abs(_shift(ladder[usable[-1]]) - shift) <= _AGREEMENT * shift / z else first


def _best_threshold(
    p: np.ndarray, q: np.ndarray, together: float, objective: Objective, claimed: float
) -> tuple[int, float]:
    """The one likeliest to refute the claim, if any should; otherwise the one with the highest bound."""
    trials = objective.trials * (1 + objective.paired)  # Both tails may be pooled.
    certifier = replace(objective, trials=trials, alpha=_LAST_LOOK * objective.alpha)
    counts = p * trials, trials, q * trials, trials, together * q * trials
    bounds, unlucky = (certifier.value(*counts, margin=margin) for margin in (0.0, 1.0))
    # A rarer event promises a higher bound, but a less certain one.
    leads = (bounds - claimed) / np.maximum(bounds - unlucky, 1e-9)
    best = int(np.argmax(leads if bounds.max() > claimed > 0 else bounds))
    return best, float(bounds[best])
