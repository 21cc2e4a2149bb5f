"""The claims of the two lower bounds: that they are their formulas. No learner is run."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import optimize

from dpcheck.algorithms.bandits.lower_bounds import instance_lower_bound, privacy_lower_bound
from dpcheck.audits.bandits.rates import LOWER_BOUND
from dpcheck.audits.bandits.theory import kl
from dpcheck.audits.errors import error
from dpcheck.audits.faults import Make, squared_epsilon, with_setting
from dpcheck.audits.spaces import EPSILON
from dpcheck.verification import Derived, Entry, Exact, OneOf, Scale, Setting, Size, Space


def _means(setting: Setting) -> np.ndarray:
    """In no order. The worst is 0, and with `tied` the last arm is as good as the best."""
    shares = np.roll(np.linspace(0, 1, setting.arms) ** 0.7, setting.arms // 2)
    return setting.best * np.append(shares, [1.0] * setting.tied)


def _searched_divergence(mean: float, best: float, epsilon: float) -> float:
    """By a search, which shares nothing with the closed form. The least may lie at either end."""

    def cost(between: float) -> float:
        return epsilon * (between - mean) + kl(between, best)

    if best == 1:  # Every other point is infinitely far from it.
        return cost(best)
    inside = optimize.minimize_scalar(cost, bounds=(mean, best), method="bounded", options={"xatol": 1e-12})
    return min(cost(mean), float(inside.fun), cost(best))


def _errors(bound: Make, constant: float, rng: np.random.Generator) -> Iterator[float]:
    horizons = np.append(1, 10 ** rng.uniform(0, 18, 4)).astype(np.int64)
    yield error(bound(horizons), constant * np.log(horizons))
    yield error(bound(2.5), constant * math.log(2.5))


def _instance_errors(setting: Setting, make: Make, rng: np.random.Generator) -> Iterator[float]:
    best, worse = setting.best, setting.means[setting.means < setting.best]
    constant = sum((best - mean) / _searched_divergence(mean, best, setting.epsilon) for mean in worse)
    return _errors(make(**setting.only("means", "epsilon")), constant, rng)


def _privacy_errors(setting: Setting, make: Make, rng: np.random.Generator) -> Iterator[float]:
    return _errors(make(**setting), (setting.arms - 1) / setting.epsilon, rng)


ENTRIES = (
    Entry(
        name="instance-lower-bound",
        paper="Azize et al. 2025",
        algorithm=instance_lower_bound,
        space=Space(
            epsilon=EPSILON,
            arms=Size(2, 9),
            best=OneOf(Scale(0.05, 0.99), 1.0),
            tied=OneOf(False, True),
            means=Derived("uneven, from 0 to best", _means),
        ),
        checks=(
            Exact(
                "it is the sum of gap ln(T) / d(mean, best), where a numerical search finds d",
                errors=_instance_errors,
                mutants=(
                    squared_epsilon(instance_lower_bound),
                    with_setting(
                        "leaves out the worst arm",
                        instance_lower_bound,
                        "means",
                        lambda means, **_: means[means > 0],
                    ),
                ),
            ),
        ),
        untested=LOWER_BOUND,
    ),
    Entry(
        name="privacy-lower-bound",
        paper="Shariff and Sheffet 2018",
        algorithm=privacy_lower_bound,
        space=Space(epsilon=EPSILON, arms=Size(1, 100)),
        checks=(
            Exact(
                "it is (K - 1) ln(T) / epsilon",
                errors=_privacy_errors,
                mutants=(
                    squared_epsilon(privacy_lower_bound),
                    with_setting(
                        "counts the best arm", privacy_lower_bound, "arms", lambda arms, **_: arms + 1
                    ),
                ),
            ),
        ),
        untested=LOWER_BOUND,
    ),
)
