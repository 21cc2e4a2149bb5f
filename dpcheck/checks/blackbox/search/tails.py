"""Moves a threshold further into the tail than the search's counts could, where the tails look Gaussian.

Under (epsilon, delta), too little Gaussian noise shows only in events that the search sees a few times.
The shift between the inputs is known well from common events, and says which rare one is best.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from dpcheck.checks.blackbox.event import Event
from dpcheck.checks.blackbox.features import Feature
from dpcheck.checks.blackbox.search.bins import Sides
from dpcheck.checks.blackbox.search.derived import round_to_scale
from dpcheck.checks.blackbox.search.objective import Finding, Objective
from dpcheck.core.claims import DP
from dpcheck.evidence.counts import Counts

_FEWEST_HITS = 5  # A quantile from fewer is too rough.
_STEP = 1.3  # Between the shares of successive thresholds.
_CLEAR = 4.0  # The z-score of an event that gives the shift to within a quarter.
_AGREEMENT = 2.5  # The standard errors within which two readings of the shift count as one.
_MISFIT = 3.5  # The standard errors by which no threshold may fall short of the Gaussian.
_LAST_LOOK = 0.35  # Roughly the share of alpha left to the best stake at the last look, with a delta.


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
    cuts, ladder = _ladder(condition.feature, sign, sides, finding.counts.hits, paired=objective.paired)
    if finding.counts.trials != size or (reading := _read_shift(ladder, finding.counts, objective)) is None:
        return None
    counts, cuts = ladder[reading], cuts[: reading + 1]
    hits, _, rival_hits, _, _ = np.array(ladder[: reading + 1]).T
    p = hits / size
    q = special.ndtr(special.ndtri(p) - _shift(counts))
    together, expected = counts.both / counts.rival_hits, q * counts.rival_trials
    variance = expected * (1 + (1 - 2 * together) * expected / hits)
    if np.any(rival_hits - expected > _MISFIT * np.sqrt(variance) + 1):
        return None
    best, bound = _best_threshold(p, q, together, objective, claim.epsilon)
    value = round_to_scale(float(sign * cuts[best]), float(np.ptp(cuts)) / 4)
    moved = replace(condition, comparison=">=" if sign < 0 else "<=", value=value)
    return replace(finding, event=Event((moved,)), counts=counts, utility=bound, is_modelled=True)


def _ladder(
    feature: Feature, sign: int, sides: Sides, least: int, *, paired: bool
) -> tuple[np.ndarray, list[Counts]]:
    """Thresholds from far out in the tail to its middle, or to `least` hits, and the counts beyond each."""
    values = [np.repeat(sign * feature.values(side), side.weights.astype(int)) for side in sides]
    own, rival, both = map(np.sort, (*values, np.maximum(*values) if paired else np.zeros(0)))
    present = int(np.searchsorted(own, np.inf))
    widest = max(present // 2, min(least, present), 1)
    ranks = widest / _STEP ** np.arange(np.log(widest / _FEWEST_HITS) / np.log(_STEP))
    cuts = own[np.unique(ranks.astype(int)) - 1]
    beyond = (np.searchsorted(each, cuts, "right").tolist() for each in (own, rival, both))
    return cuts, [Counts(a, len(own), b, len(rival), c) for a, b, c in zip(*beyond, strict=True)]


def _shift(counts: Counts) -> float:
    shares = special.ndtri([counts.hits / counts.trials, counts.rival_hits / counts.rival_trials])
    return float(shares[0] - shares[1])


def _read_shift(ladder: list[Counts], chosen: Counts, objective: Objective) -> int | None:
    """The rung at which the tail's shift is known best: the commonest that agrees with a rare one."""
    usable = [rung for rung, counts in enumerate(ladder) if counts.rival_hits and counts.hits < counts.trials]
    # The chosen threshold was lucky, so the first reading is further in.
    inner = [rung for rung in usable if ladder[rung].hits >= 2 * chosen.hits] or usable[-1:]
    first = next((ladder[rung] for rung in inner if objective.z_score(ladder[rung]) >= _CLEAR), None)
    if first is None:
        return None
    slack = _AGREEMENT * _shift(first) / objective.z_score(first)
    return max(rung for rung in usable if abs(_shift(ladder[rung]) - _shift(first)) <= slack)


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
