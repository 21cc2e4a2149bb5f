"""Moves a threshold further into the tail than the search's counts could, where the tails look Gaussian.

Under (epsilon, delta), too little Gaussian noise shows only in events that the search sees a few times.
The shift between the inputs is known well from common events, and says which rare one is best.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from dpcheck.checks.blackbox.event import Event
from dpcheck.checks.blackbox.search.bins import Sides
from dpcheck.checks.blackbox.search.objective import Finding, Objective
from dpcheck.core.claims import DP

_FEWEST_HITS = 5  # A quantile from fewer is too rough.
_STEP = 1.3  # Between the shares of successive thresholds.
_CLEAR = 4.0  # The z-score of an event that gives the shift to within a quarter.
_MISFIT = 3.5  # The standard errors by which no threshold may fall short of the Gaussian.


def further_out(finding: Finding | None, validation: Sides, objective: Objective) -> Finding | None:
    """One of a finding's `tails`, at the threshold that should certify most. Its utility is that bound."""
    claim = objective.claim
    if finding is None or not (isinstance(claim, DP) and claim.delta):
        return None
    counts, (condition,) = finding.counts, finding.event.conditions
    if objective.z_score(counts) < _CLEAR or not counts.rival_hits:
        return None
    if not _FEWEST_HITS < counts.hits < counts.trials == validation[finding.favoured].size:
        return None
    sides = validation[finding.favoured], validation[1 - finding.favoured]
    sign = -1 if condition.comparison[0] == ">" else 1
    own, rival = (
        np.sort(np.repeat(sign * condition.feature.values(s), s.weights.astype(int))) for s in sides
    )
    # The finding's own threshold was chosen for its luck, so the shift is read at a commoner one.
    widest = max(min(2 * counts.hits, int(np.searchsorted(own, np.inf)) // 2), counts.hits)
    ranks = widest / _STEP ** np.arange(np.log(widest / _FEWEST_HITS) / np.log(_STEP))
    cuts = own[np.unique(ranks.astype(int)) - 1]
    hits, rival_hits = (np.searchsorted(values, cuts, "right") for values in (own, rival))

    shift = special.ndtri(hits[-1] / counts.trials) - special.ndtri(rival_hits[-1] / counts.rival_trials)
    if not 0 < shift < np.inf:
        return None
    expected = special.ndtr(special.ndtri(hits / counts.trials) - shift) * counts.rival_trials
    together = counts.both / counts.rival_hits
    variance = expected * (1 + (1 - 2 * together) * expected / hits)
    if np.any(rival_hits - expected > _MISFIT * np.sqrt(variance) + 1):
        return None
    # As counts, the model's shares must be large enough that no allowance for luck tells.
    p, q = 1e9 * hits / counts.trials, 1e9 * expected / counts.rival_trials
    objective = replace(
        objective, trials=objective.trials * (1 + objective.paired)
    )  # Both tails may be pooled.
    values = objective.value(p, 1e9, q, 1e9, together * q, margin=0.0)
    best = int(np.argmax(values))
    moved = replace(condition, comparison=">=" if sign < 0 else "<=", value=float(sign * cuts[best]))
    return replace(finding, event=Event((moved,)), utility=float(values[best]))
