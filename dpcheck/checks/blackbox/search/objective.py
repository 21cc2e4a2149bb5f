"""What an event is worth: the bound that certifying it is expected to give."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from dpcheck.checks.blackbox.event import Event
from dpcheck.checks.blackbox.search.bins import Sides
from dpcheck.core.claims import DP, Claim
from dpcheck.core.kernels import helper, kernel
from dpcheck.evidence.counts import ZCDP_ORDERS, Counts, least_parameter
from dpcheck.evidence.paired import PairedCounts, rough_ratio

Numbers: TypeAlias = float | np.ndarray
"""For one event, or for many at once."""

SELECTION_MARGIN = 4.0
"""The standard errors by which the luckiest of many events may flatter itself."""

HITS_TO_BE_CHOSEN = 15
"""About how often each half must hold an output, on one side alone, for the search to settle on it."""

_CLEARLY_MORE = 1.3  # Within this factor, the search's counts hardly say which is better.
_EACH_SIDE = 0.72  # Two independent errors add in squares, so each side gives about 1 / sqrt(2).


helper(rough_ratio)


@helper
def _wilson(share: float, size: float, z: float) -> float:
    """Wilson's limit, above the share for a positive z."""
    spread = z * math.sqrt(share * (1 - share) / size + (z / (2 * size)) ** 2)
    return min(max((share + z * z / (2 * size) + spread) / (1 + z * z / size), 0.0), 1.0)


@helper
def z_score(
    hits: float, size: float, rival_hits: float, rival_size: float, both: float = 0.0, paired: bool = False
) -> float:
    """The two-proportion z statistic, or McNemar's. Half a hit is added, so that the variance is never 0."""
    if paired:
        return (hits - rival_hits) / math.sqrt(hits + rival_hits - 2 * both + 0.5)
    pooled = (hits + rival_hits + 0.5) / (size + rival_size + 1)
    variance = pooled * (1 - pooled) * (1 / size + 1 / rival_size)
    return (hits / size - rival_hits / rival_size) / math.sqrt(variance)


class _Plan(NamedTuple):
    """Of certification: its trials on each side, and its risk in nats, as a coin's z and as one side's."""

    paired: bool
    trials: float
    nats: float
    coin_z: float
    side_z: float


@helper
def _variances(plan: _Plan, hits: float, rival_hits: float, split: float) -> tuple[float, float]:
    """Of bets and of a coin: the variance of the counts, times the square of the z that each needs."""
    # A bet needs twice the nats, but only once where the rival has next to no hits.
    bets = plan.nats * (1 + rival_hits / (rival_hits + plan.nats)) * split
    return bets, plan.coin_z**2 * (hits + rival_hits)


@kernel
def _expect_limits(plan: _Plan, events: np.ndarray, limits: np.ndarray) -> None:
    """From each event's five counts and margin: the limits on P and Q that it promises, and its z-score."""
    for event in range(events.shape[1]):
        hits, size, rival_hits = events[0, event], events[1, event], events[2, event]
        rival_size, both, margin = events[3, event], events[4, event], events[5, event]
        z = z_score(hits, size, rival_hits, rival_size, both, plan.paired)
        if math.isnan(margin):
            # Full up to a z-score of 4, which luck can reach, and least from about 9, which it cannot.
            margin = min(max(0.5 + 14 / max(z, 1.0), 2.0), SELECTION_MARGIN)
        p = _wilson(hits / size, size, -_EACH_SIDE * margin)
        low = min(max(_wilson(p, plan.trials, -plan.side_z), 1e-300), 1 - 1e-15)
        # A part of a hit is added, since an event that the rival has not shown may only be rare.
        if plan.paired:
            split = hits + rival_hits - 2 * both + 0.3
            ratio = max(rough_ratio(hits, rival_hits + 0.3, split, margin), 1e-9)
            own, rival = p * plan.trials, p / ratio * plan.trials
            variance = min(_variances(plan, own, rival, split / max(hits, 1.0) * own))
            high = low / max(rough_ratio(own, rival, variance, 1.0), 1e-9)
        else:
            q = _wilson((rival_hits + 0.3) / (rival_size + 0.3), rival_size, _EACH_SIDE * margin)
            high = _wilson(q, plan.trials, plan.side_z)
        limits[0, event], limits[1, event], limits[2, event] = low, min(max(high, 1e-300), 1 - 1e-15), z


@dataclass(frozen=True)
class Objective:
    """`trials` is what certification will have on each side, and `alpha` its risk.

    With `paired`, the rows of the two sides are paired trials. The methods take the fields of `Counts`.
    """

    claim: Claim
    trials: float
    alpha: float
    paired: bool = False

    @cached_property
    def _plan(self) -> _Plan:
        is_dp = isinstance(self.claim, DP)
        side_z = -_EACH_SIDE * special.ndtri(self.alpha) if is_dp else -special.ndtri(self.alpha / 2)
        coin_z = -special.ndtri(min(self.alpha, 0.25))
        return _Plan(self.paired, *map(float, (self.trials, -math.log(self.alpha), coin_z, side_z)))

    def _appraise(self, *fields: Numbers) -> tuple[np.ndarray, np.ndarray]:
        """The values and the z-scores, in the shape of the hits, from the counts and the margin."""
        shape = np.shape(fields[0])
        events = np.empty((6, math.prod(shape)))
        for row, numbers in enumerate(fields):
            events[row] = numbers
        _expect_limits(self._plan, events, limits := np.empty((3, events.shape[1])))
        low, high, z = limits.reshape(3, *shape)
        # Every tenth order is enough to rank events.
        value = least_parameter(self.claim, low, high, ZCDP_ORDERS[36::10])
        return np.where((low > high) & (value > 0), value, 0.0), z

    def z_score(self, counts: Counts) -> float:
        return z_score(*counts, self.paired)

    def value(
        self,
        hits: Numbers,
        size: float,
        rival_hits: Numbers,
        rival_size: float,
        both: Numbers = 0,
        *,
        margin: float | None = None,
    ) -> np.ndarray:
        """The counts are first moved by `margin` standard errors, against luck in the search.

        By default an event that barely stands out gets the full margin, and a clear one half of it.
        """
        margin = math.nan if margin is None else margin
        return self._appraise(hits, size, rival_hits, rival_size, both, margin)[0]

    def prefers_coin(self, expected: PairedCounts) -> bool:
        """Whether paired trials would need clearly more calls than a coin, which pools nothing."""
        scale = self.trials / expected.trials / expected.events
        only, both, against = expected.only, expected.both, expected.rival_only + 2 * expected.reversed
        sums = (scale * n for n in (only + both, against + both, only + against))
        bets, coin = _variances(self._plan, *sums)
        return bool(bets > _CLEARLY_MORE * expected.events * coin)

    def utility(
        self, hits: Numbers, size: float, rival_hits: Numbers, rival_size: float, both: Numbers = 0
    ) -> np.ndarray:
        """The value. Events worth nothing yet rank below 0, by how far they stand out."""
        value, z = self._appraise(hits, size, rival_hits, rival_size, both, math.nan)
        return np.where(value > 0, value, -1 / (1 + np.maximum(z, 0.0)))

    def standard_error(self, counts: Counts) -> float:
        return float(self.value(*counts, margin=0.0) - self.value(*counts, margin=1.0))


@dataclass(frozen=True)
class Finding:
    """`favoured` is the side on which the event is likelier, and `counts` are from the validation samples."""

    event: Event
    favoured: int
    counts: Counts
    utility: float
    tails: tuple["Finding | None", "Finding | None"] = (None, None)
    """The best single threshold in favour of each side."""
    promise: float = -math.inf
    """What some event on this pair may well be worth, once there are more samples to tell."""
    is_modelled: bool = False
    """Whether its threshold was placed by the shape of a tail, where the counts are too few to move it."""


def assess(event: Event, favoured: int, sides: Sides, objective: Objective) -> Finding:
    counts = event.counts(sides[favoured], sides[1 - favoured], paired=objective.paired)
    return Finding(event, favoured, counts, float(objective.utility(*counts)))
