"""The claims of composition, on counting queries that each depend on the last answer."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from dpcheck import Noise, compiled_methods
from dpcheck.algorithms.mechanisms.composition import Composition, composition
from dpcheck.algorithms.mechanisms.releases import Releases
from dpcheck.audits.faults import Make, ignoring, rescaled, rescaled_by, squared_epsilon
from dpcheck.audits.spaces import (
    DELTA,
    EPSILON,
    EXACT,
    FLOATING_POINT,
    LAPLACE_DRAWS,
    RADIUS,
    audited,
    noise_variance,
)
from dpcheck.verification import DP, Audit, Entry, Mean, Setting, Size, Space, Trace

BASIC = Space(queries=Size(1, 40), epsilon=EPSILON, delta=0.0, sensitivity=RADIUS, gaussian=False)
# With fewer queries the plain sum of the epsilons is often the better bound.
ADVANCED = BASIC.but(queries=Size(60, 130), delta=DELTA)
GAUSSIAN = BASIC.but(delta=DELTA, gaussian=True)

# The changed value lies below every threshold on one side, and above every one on the other.
PAIRS = (([-1.0, 0.3, 0.6], [2.0, 0.3, 0.6]),)


@compiled_methods
class MedianSearch(NamedTuple):
    """Bisects [0, 1] for the median with a fresh copy of `budget`, and publishes every answer."""

    budget: Composition
    weight: float  # Of each value in a count.

    def release(self, values: np.ndarray, noise: Noise) -> np.ndarray:
        budget = Composition(
            self.budget.queries, self.budget.scale, self.budget.gaussian, np.zeros(1, np.int64)
        )
        answers, low, high = np.empty(budget.queries), 0.0, 1.0
        for query in range(budget.queries):
            threshold, excess = (low + high) / 2, -len(values) / 2
            for value in values:
                excess += value <= threshold
            answers[query] = budget.answer(self.weight * excess, noise)
            low, high = (low, threshold) if answers[query] > 0 else (threshold, high)
        return answers


def _search(setting: Setting, make: Make) -> Releases:
    return Releases(MedianSearch(make(**setting), setting.sensitivity))


def _squared_noise(setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    """With no values, an answer is all noise."""
    return np.square(_search(setting, make)(np.empty(0), Noise(rng), size)).mean(axis=1)


def _variance(setting: Setting) -> float:
    queries, epsilon, sensitivity = setting.queries, setting.epsilon, setting.sensitivity
    if setting.gaussian or not setting.delta:
        return noise_variance(setting, l1=queries * sensitivity, l2=math.sqrt(queries) * sensitivity)
    deviations = math.sqrt(2 * queries * math.log(1 / setting.delta))
    each = optimize.brentq(lambda e: e * (deviations + queries * math.expm1(e)) - epsilon, 0, epsilon)
    return 2 * (sensitivity / max(each, epsilon / queries)) ** 2


def _forgotten(budget: Composition) -> float:
    return 1 / (math.sqrt(budget.queries) if budget.gaussian else budget.queries)


def _noise_is(theorem: str, formula: str, space: Space) -> Mean:
    return Mean(
        f"{theorem}: an answer has variance {formula}",
        over=space,
        sample=_squared_noise,
        expected=_variance,
        samples=LAPLACE_DRAWS,
        mutants=(rescaled("10% too much noise", composition, 1.1),),
    )


HALVED = rescaled("halved noise", composition, 0.5)
FORGOTTEN = rescaled_by("each query takes the whole budget", composition, _forgotten)
ROOT = rescaled_by("pure epsilons added in squares", composition, lambda budget: budget.queries**-0.5)
ONE_SHORT = rescaled_by(
    "counts one query too few", composition, lambda budget: 1 - 1 / max(budget.queries, 2)
)
FINE = (
    rescaled("1% too little noise", composition, 0.99),
    squared_epsilon(composition),
    ignoring("sensitivity", composition),
)

ENTRIES = (
    Entry(
        name="composition",
        paper="Dwork, Rothblum and Vadhan 2010; Dong, Roth and Su 2022",
        algorithm=composition,
        space=BASIC,
        guarantee=DP,
        relation="replace one value, which moves each query by the sensitivity",
        checks=(
            Trace(
                "basic: adaptive Laplace answers spend epsilon exactly",
                mechanism=_search,
                pairs=PAIRS,
                runs=2,
                least_share=EXACT,
                mutants=(HALVED, FORGOTTEN, ONE_SHORT, ROOT, *FINE),
            ),
            Trace(
                "advanced: they stay within (epsilon, delta); the theorem is too loose to spend 80%",
                over=ADVANCED,
                cover="each",
                mechanism=_search,
                pairs=PAIRS,
                runs=1,
                mutants=(HALVED, ROOT),
            ),
            Trace(
                "exact: adaptive Gaussian answers spend (epsilon, delta) exactly",
                over=GAUSSIAN,
                mechanism=_search,
                pairs=PAIRS,
                runs=2,
                least_share=EXACT,
                mutants=(HALVED, FORGOTTEN, *FINE),
            ),
            Audit(
                "adaptive Laplace answers are epsilon-DP together",
                over=audited(BASIC, queries=3, sensitivity=2.5),
                mechanism=_search,
                pairs=PAIRS,
                samples=200_000,
                mutants=(HALVED, FORGOTTEN),
            ),
            _noise_is("basic", "2 (k sensitivity / epsilon)^2", BASIC),
            _noise_is(
                "advanced",
                "2 (sensitivity / e)^2, where e sqrt(2 k ln(1 / delta)) + k e (exp(e) - 1) = epsilon, "
                "or as for basic if that is less",
                ADVANCED,
            ),
            _noise_is("exact", "k (z sensitivity)^2", GAUSSIAN),
        ),
        untested=FLOATING_POINT,
    ),
)
