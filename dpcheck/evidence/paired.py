"""From the counts of paired trials to a lower bound on privacy loss, by betting against each epsilon.

A paired trial calls the mechanism on both inputs. The two calls may depend on each other in any way, so long
as each has its own law and the trials are independent. The event, the number of trials and the counts that
are `expected` are all fixed before the first trial. Every bound is exact for finite samples, and is too high
with probability at most `alpha`.
"""

import math
from typing import NamedTuple

import numpy as np

from dpcheck.core.bisection import bracket
from dpcheck.core.claims import DP, Claim
from dpcheck.evidence.counts import SHARE_FOR_DELTA, Bounds, bounds_between, lower_limit, most_successes

_SHARE_FOR_HITS = 0.25  # Of alpha. Any share is valid; the limit on the ratio matters more, so it gets most.
_BOLDEST = 0.97  # Of the stake that one trial could lose whole.
# Any stakes are valid, if the shares add up to 1. Most goes on the one that suits the expected counts.
_STAKES = np.array([1 / 16, 1 / 4, 1 / 2, 1, 2, 4, 16])
_LOG_SHARES = np.log([0.02, 0.04, 0.08, 0.72, 0.08, 0.04, 0.02])


class PairedCounts(NamedTuple):
    """Trials by the outputs that met the event: only the favoured input's, both, or only the rival's.

    Two disjoint `events` that favour opposite inputs may be pooled. A trial is then counted under whichever
    it met. If each output met the event that favours it, that is `only`; if each met the other, `reversed`.
    """

    trials: int = 0
    only: int = 0
    both: int = 0
    rival_only: int = 0
    reversed: int = 0
    events: int = 1


def certify_paired(
    counts: PairedCounts, expected: PairedCounts, claim: Claim, delta: float, alpha: float
) -> Bounds:
    """`expected` are earlier counts, from any number of trials. They only set the size of the bets."""
    if isinstance(claim, DP):
        if claim.delta > 0:
            # The claim is pure but for some hits that delta excuses, so a limit on those is taken off.
            chance = min(counts.events * claim.delta, 1.0)
            excused = most_successes(counts.trials, chance, alpha * SHARE_FOR_DELTA)
            counts, alpha = counts._replace(only=max(counts.only - excused, 0)), alpha * (1 - SHARE_FOR_DELTA)
        epsilon = _least_log_ratio(counts, expected, alpha)
        return Bounds(epsilon, epsilon)
    assert counts.events == 1, "only a claim that is linear in P and Q can pool events"
    # At a given P / Q, a rarer event is the same one thinned by a coin, and so it shows no more.
    low = lower_limit(counts.only + counts.both, counts.trials, alpha * _SHARE_FOR_HITS)
    log_ratio = _least_log_ratio(counts, expected, alpha * (1 - _SHARE_FOR_HITS))
    return bounds_between(low, low * math.exp(-log_ratio), claim, delta)


def _least_log_ratio(counts: PairedCounts, expected: PairedCounts, alpha: float) -> float:
    """A lower limit on ln(P / Q).

    If P is at most e^eps Q, the gain e^-eps [hit] - [rival's hit] has a mean of at most 0. A bettor who
    stakes a fixed share of their wealth on it in each trial then expects to end with at most 1, and by
    Markov's inequality reaches 1 / alpha with probability at most alpha. The wealth falls as eps rises, so
    the limit is above the truth only if the true eps is refuted.
    """
    tallies = np.array([counts.only, counts.both, counts.rival_only, counts.reversed], float)
    boldest = _BOLDEST / counts.events
    stakes = np.minimum(min(_best_stake(expected, counts.trials, alpha), boldest) * _STAKES, boldest)

    won, lost = np.outer(stakes, [1, 1, 0, 0]), np.outer(stakes, [0, 1, 1, 2 * (counts.events > 1)])

    def is_allowed(epsilon: float) -> bool:
        log_wealth = np.log1p(math.exp(-epsilon) * won - lost) @ tallies
        return bool(np.logaddexp.reduce(log_wealth + _LOG_SHARES) < -math.log(alpha))

    if is_allowed(0.0):
        return 0.0
    return bracket(is_allowed, 0.0, math.log(counts.only) - math.log(-math.log(alpha)) + 1, 1e-7)[0]


def _best_stake(expected: PairedCounts, trials: int, alpha: float) -> float:
    """About the stake that would give the highest bound, if the trials went as expected."""
    scale = max(trials, 1) / max(expected.trials, 1)
    only, against = max(expected.only, 1), expected.rival_only + 2 * expected.reversed
    hits, rival_hits, split = (
        scale * n for n in (only + expected.both, against + expected.both, only + against)
    )
    z = math.sqrt(-2 * math.log(alpha))
    return z * math.sqrt(max(rough_ratio(hits, rival_hits, split, z), 1.0) / split)


def rough_ratio(hits: float, rival_hits: float, split: float, z: float) -> float:
    """P / Q less `z` standard errors, where `split` trials had one hit alone. It only guides choices.

    At the true ratio r, hits - r rival_hits has a variance of r split. This solves for r.
    """
    spread = z * math.sqrt(split)
    return (2 * hits / (spread + math.sqrt(spread**2 + 4 * hits * rival_hits) + 1e-150)) ** 2
