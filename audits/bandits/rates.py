"""The claims about regret that the bandits share."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dpcheck import online
from dpcheck.audits.bandits.mutants import explores_for_ever, extra_logarithm
from dpcheck.audits.bandits.settings import arguments
from dpcheck.audits.bandits.theory import batch_log_term
from dpcheck.audits.faults import Make, with_setting
from dpcheck.verification import Bound, Derived, Mutant, Rate, Setting, Space

# One arm is better than the rest by the gap. At this epsilon, noise and sampling cost about the same.
ONE_BETTER = Space(arms=5, horizon=2**40, gap=0.5, epsilon=0.3)
# The worst case is taken over one fixed family. A single gap of T^(-1/2) would give random play
# a slope of 1/2 too.
GAPS = tuple(2 ** (-step / 4) for step in range(2, 69))
LADDER = (0.75, 0.625, 0.5, 0.375, 0.25)
LOWER_BOUND = {"that no private learner does better": "a lower bound is about all learners, not this one"}

_SHIFTS = 8
_SHIFT_OFFSETS = 16


def powers(first: float, last: float) -> tuple[float, ...]:
    """Five points from 2^first to 2^last, which are whole where they exceed 1."""
    return tuple(round(2**power) if first > 0 else 2**power for power in np.linspace(first, last, 5).tolist())


@functools.lru_cache(maxsize=1024)
def _one_better_arm(arms: int, gap: float) -> Any:
    return online.bernoulli_arms([0.5 - gap / 2] * (arms - 1) + [0.5 + gap / 2])


def regret(setting: Setting, make: Make, rng: np.random.Generator, gap: float | None = None) -> float:
    arms = _one_better_arm(setting.arms, gap or setting.gap)
    return online.regret(make(**arguments(setting)), arms, setting.horizon, rng)


def smoothed(setting: Setting, make: Make, rng: np.random.Generator, gap: float | None = None) -> float:
    """The mean from the gap down to half of it, as doubling makes regret at one gap a staircase."""
    shifts = np.arange(_SHIFTS) + rng.integers(_SHIFT_OFFSETS) / _SHIFT_OFFSETS
    gaps = (gap or setting.gap) * 2 ** (-shifts / _SHIFTS)
    return sum(regret(setting, make, rng, shifted) for shifted in gaps.tolist()) / _SHIFTS


def rate(claim: str, space: Space, varies: str, *mutants: Mutant, **options: Any) -> Rate:
    """A smoothed run is the mean of eight, so that 32 of them see as many runs as a pass usually needs."""
    options = {"run": smoothed, "max_repeats": 32, **options}
    return Rate(claim, over=space, varies=varies, mutants=mutants, **options)


def log_term(setting: Setting) -> float:
    """The l of DP-SE's last batch. Up to T = 2^60, its slope in ln T is well below 1."""
    return batch_log_term(setting, setting.horizon.bit_length())


def in_log_horizon(
    make: Make, space: Space, bound: Callable[[Setting], float] = log_term, law: str = "ln T", **options: Any
) -> Rate:
    return rate(
        f"regret grows as {law} at a fixed gap",
        space.but(horizon=Derived("2^log2_horizon", lambda setting: 2**setting.log2_horizon)),
        "log2_horizon",
        extra_logarithm(make),
        **{"grid": (20, 26, 35, 46, 60), "bound": bound, "max_repeats": 512} | options,
    )


def at_worst_gap(make: Make, space: Space, *mutants: Mutant, **options: Any) -> Rate:
    return rate(
        f"regret grows as sqrt(T ln T) at the worst gap{_at(space)}",
        space.without("gap"),
        "horizon",
        explores_for_ever(make),
        *mutants,
        run=regret,
        bound=lambda setting: math.sqrt(setting.horizon * math.log(setting.horizon)),
        tight=True,
        **{"grid": powers(24, 40), "max_repeats": 256, "instances": GAPS[14:]} | options,
    )


def in_gap(make: Make, space: Space, **options: Any) -> Rate:
    return rate(
        f"regret grows as 1 / gap{_at(space)}",
        space,
        "gap",
        explores_for_ever(make),
        bound=-1,
        towards="zero",
        tight=True,
        **{"grid": powers(-16, -8)} | options,
    )


def in_epsilon(
    make: Make,
    space: Space,
    law: str = "1 / epsilon",
    bound: float | Callable[[Setting], float] = -1,
    grid: Sequence[float] = powers(-18, -10),
    **options: Any,
) -> Rate:
    """The grid lies so far below the gap that the privacy term is nearly all of the regret."""

    def too_wide(epsilon: float, **_: object) -> float:
        return math.sqrt(max(grid) / epsilon)

    return rate(
        f"for epsilon far below the gap, regret grows as {law}",
        space,
        "epsilon",
        with_setting("radii with a stray factor of 1 / sqrt(epsilon)", make, "exploration", too_wide),
        grid=grid,
        bound=bound,
        towards="zero",
        tight=True,
        **options,
    )


def in_epsilon_squared(make: Make, space: Space) -> Rate:
    return in_epsilon(make, space.but(horizon=2**56), "1 / epsilon^2", -2, powers(-12, -6))


def in_arms(make: Make, space: Space, **options: Any) -> Rate:
    return rate(
        f"regret grows as the number of worse arms, K - 1{_at(space)}",
        space.but(arms=Derived("worse_arms + 1", lambda setting: setting.worse_arms + 1)),
        "worse_arms",
        with_setting(
            "splits epsilon over the arms", make, "epsilon", lambda epsilon, arms, **_: epsilon / arms
        ),
        bound=lambda setting: setting.worse_arms * math.log(setting.arms * setting.horizon),
        **{"grid": (2, 4, 7, 15, 31), "max_repeats": 64} | options,
    )


def of_batches(make: Make, space: Space = ONE_BETTER) -> tuple[Rate, ...]:
    """Those that the learners with doubling batches have in common."""
    return at_worst_gap(make, space), in_gap(make, space.but(horizon=2**56)), in_arms(make, space)


def _at(space: Space) -> str:
    return f", at epsilon = {space.axes['epsilon']}" if "epsilon" in space.axes else ""


def _on_ladder(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    return online.regret(make(**arguments(setting)), online.bernoulli_arms(LADDER), setting.horizon, rng)


def ladder_bound(
    claim: str,
    horizons: Sequence[float],
    bound: Callable[[Setting], float],
    *mutants: Mutant,
    max_repeats: int = 1024,
    **at: object,
) -> Bound:
    """On five arms of evenly spaced means. It bounds the median, whose test is exact whatever the tail."""
    return Bound(
        f"{claim}, on means from 3/4 to 1/4",
        over=Space(arms=len(LADDER), **at),
        run=_on_ladder,
        varies="horizon",
        grid=horizons,
        bound=bound,
        quantile=0.5,
        max_repeats=max_repeats,
        mutants=mutants,
    )


def lower_bound(setting: Setting, divergence: Callable[[float, float], float]) -> float:
    """The sum over the ladder's worse arms of gap ln(T) / divergence(mean, best)."""
    best, *worse = LADDER
    return math.log(setting.horizon) * sum((best - mean) / divergence(mean, best) for mean in worse)
