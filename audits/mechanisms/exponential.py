"""The claims of the exponential mechanism."""

import math

import numpy as np

from dpcheck import Noise
from dpcheck.algorithms.mechanisms.exponential import exponential
from dpcheck.algorithms.mechanisms.releases import Releases
from dpcheck.audits.faults import Make, ignoring, rescaled, squared_epsilon
from dpcheck.audits.pairs import ArrayPairs
from dpcheck.audits.spaces import EPSILON, EXACT, FLOATING_POINT, RADIUS, audited
from dpcheck.verification import DP, Audit, Bound, Entry, Mean, Setting, Size, Space, Trace

SPACE = Space(epsilon=EPSILON, sensitivity=RADIUS, candidates=Size(2, 12))

NO_FACTOR_TWO = rescaled("no factor 2", exponential, 0.5)


def _choice(setting: Setting, make: Make) -> Releases:
    return Releases(make(**setting.without("candidates")))


def _scale(setting: Setting) -> float:
    return 2 * setting.sensitivity / setting.epsilon


def _pairs(setting: Setting, leads: tuple[float, ...] = (1, 15)) -> ArrayPairs:
    """A candidate rises while its rivals fall. The further behind it is, the more of epsilon that spends."""
    rises, step = np.eye(setting.candidates)[[0, -1]], setting.sensitivity
    starts = [(one, (1 - one) * (lead * _scale(setting) + step)) for lead in leads for one in rises]
    return [(scores, scores + step * (2 * one - 1)) for one, scores in starts]


def _logits(setting: Setting) -> np.ndarray:
    """In no order, of both signs, and close enough for every candidate to be seen."""
    return 1.5 * np.cos(2.0 * np.arange(setting.candidates))


def _choices(setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    scores = _scale(setting) * _logits(setting)
    return np.eye(setting.candidates)[_choice(setting, make)(scores, Noise(rng), size)]


def _chances(setting: Setting) -> list[float]:
    weights = np.exp(_logits(setting))
    return list(weights / weights.sum())


def _shortfall_bound(setting: Setting) -> float:
    return _scale(setting) * math.log(setting.candidates)


def _shortfall(setting: Setting, make: Make, rng: np.random.Generator, gap: float) -> float:
    """All but one trail the best by `gap` times the bound. Equal gaps are the worst case."""
    scores = -gap * _shortfall_bound(setting) * (np.arange(setting.candidates) > 0)
    return -float(scores[_choice(setting, make)(scores, Noise(rng), 32)].mean())


ENTRIES = (
    Entry(
        name="exponential",
        paper="McSherry and Talwar 2007",
        algorithm=exponential,
        space=SPACE,
        guarantee=DP,
        relation="each score moves by at most the sensitivity",
        checks=(
            Trace(
                "the choice spends epsilon exactly",
                mechanism=_choice,
                pairs=_pairs,
                runs=1,
                least_share=EXACT,
                mutants=(
                    NO_FACTOR_TWO,
                    rescaled("1% too little noise", exponential, 0.99),
                    squared_epsilon(exponential),
                    ignoring("sensitivity", exponential),
                ),
            ),
            Audit(
                "the choice is epsilon-DP",
                over=audited(SPACE, sensitivity=3.0, candidates=2),
                mechanism=_choice,
                pairs=lambda setting: _pairs(setting, leads=(1,)),
                samples=100_000,
                mutants=(NO_FACTOR_TWO,),
            ),
            Mean(
                "a candidate's chance is proportional to exp(epsilon score / (2 sensitivity))",
                sample=_choices,
                expected=_chances,
                samples=50_000,
                mutants=(NO_FACTOR_TWO, rescaled("10% too much noise", exponential, 1.1)),
            ),
            Bound(
                "among k candidates the mean shortfall is at most 2 sensitivity ln(k) / epsilon",
                run=_shortfall,
                varies="candidates",
                grid=(16, 30, 64, 100, 256),
                instances=(0.75, 1.5, 3.0),
                bound=_shortfall_bound,
                max_repeats=1024,
                mutants=(rescaled("four times the noise", exponential, 4.0),),
            ),
        ),
        untested=FLOATING_POINT,
    ),
)
