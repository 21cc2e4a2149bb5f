"""The axes and the formulas that entries of every family share."""

import math
from functools import cache

import numpy as np
from scipy import optimize, special

from dpcheck import GDP
from dpcheck.verification import DP, Derived, OneOf, Scale, Setting, Space

EPSILON = Scale(0.1, 10)
DELTA = Scale(1e-9, 1e-3)
RADIUS = Scale(0.1, 10)
# An interval [low, high] on either side of 0, or across it.
INTERVAL = {
    "low": OneOf(Scale(-8, -0.2), 1.5),
    "width": Scale(0.2, 8),
    "high": Derived("low + width", lambda setting: setting.low + setting.width),
}

EXACT = 0.999  # The `least_share` of a calibration with no slack: it leaves room only for rounding.
FAR = 50  # Beyond a bound by this many times its size, an unclipped value cannot be missed.
NEAR = 1.2  # So little beyond a ball that no single entry of a dense vector is out of range.

# Draws for a test of the variance of Laplace noise. With a fifth as many, one large square carries the mean
# about once in 1,500 times, and the check is inconclusive; with these, about once in a million.
LAPLACE_DRAWS = 100_000

FLOATING_POINT = {"privacy in floating point": "the sampler is not hardened"}


def audited(space: Space, **fixed: object) -> Space:
    """One setting, as an audit is dear. At this epsilon halved noise shows within 100,000 samples."""
    usual = {"epsilon": 1.5, "low": -1.5, "width": 4.0, "radius": 2.5}
    return space.but(**{name: value for name, value in usual.items() if name in space.axes} | fixed)


@cache
def multiplier(epsilon: float, delta: float) -> float:
    """z: the least Gaussian deviation at sensitivity 1, from Balle and Wang's (2018) condition."""

    def excess(z: float) -> float:
        tails = special.log_ndtr(np.array([1, -1]) / (2 * z) - epsilon * z)
        return math.exp(tails[0]) - math.exp(epsilon + tails[1]) - delta

    return float(optimize.brentq(excess, 1e-4, 1e6))


def whole_curve(setting: Setting) -> DP | GDP:
    """What an audit tests. Gaussian noise is held to its whole curve, which implies (epsilon, delta)-DP.

    That one point lies so far out in the tail that counting outputs barely shows even halved noise there.
    """
    delta = setting.get("delta")
    return GDP(1 / multiplier(setting.epsilon, delta)) if delta else DP(setting.epsilon)


def noise_variance(setting: Setting, *, l1: float, l2: float) -> float:
    """That of one entry, for these sensitivities: Laplace if delta is 0 or absent, and else Gaussian."""
    delta = setting.get("delta")
    return (multiplier(setting.epsilon, delta) * l2) ** 2 if delta else 2 * (l1 / setting.epsilon) ** 2


def moments(errors: np.ndarray) -> np.ndarray:
    """The columns of `errors`, and then their squares."""
    return np.column_stack([errors, errors**2])
