"""The rates that the three learners share, on the loss G |w - u| with u along the first axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dpcheck import Noise, compiled_methods
from dpcheck.algorithms.convex.simulation import distance_regret
from dpcheck.audits.convex.bounds import narrow_prior
from dpcheck.audits.convex.system import System
from dpcheck.verification import Derived, Mutant, Rate, Setting, Space


@compiled_methods
class _GradientDescent(NamedTuple):
    """Steps of 16 / sqrt(t), which suit a comparator of norm about 8 at G = 1/2."""

    iterate: np.ndarray
    rounds: np.ndarray

    def learn(self, message: np.ndarray) -> None:
        self.rounds[0] += 1
        for axis in range(len(message)):
            self.iterate[axis] -= 16 * message[axis] / math.sqrt(self.rounds[0])


def _gradient_descent(*, dimension: int, **_: object) -> _GradientDescent:
    return _GradientDescent(np.zeros(dimension), np.zeros(1))


def _regret(setting: Setting, system: System, rng: np.random.Generator) -> float:
    """A `share` of the users add noise, at `level` in each coordinate."""
    comparator = np.zeros(setting.dimension)
    levels = np.full((round(1 / setting.share), setting.dimension), math.inf)
    comparator[0], levels[0] = setting.distance, setting.level
    parts = system.learner_at(setting), system.randomiser_at(setting), comparator, system.levels_used(levels)
    return distance_regret(*parts, setting.horizon, Noise(rng), setting.gradient_bound)


@dataclass(frozen=True)
class Rates:
    """Those of one learner under one prior. On a ball every coordinate's noise counts, else one's."""

    system: System
    prior: str
    dimension: int
    norm: float

    def order(self, setting: Setting) -> float:
        """r sqrt(V ln(d r V)), with r = G |u| and V in units of G^2. If improper, ln(d r sqrt(V))."""
        noisy = 1 if self.norm == math.inf else setting.dimension
        variation = setting.horizon * (1 + noisy * setting.share * 8 / setting.level**2)
        reach = setting.gradient_bound * setting.distance
        inside = variation if self.prior == "conjugate" else math.sqrt(variation)
        return reach * math.sqrt(variation * math.log(setting.dimension * reach * inside))

    def _rate(
        self,
        claim: str,
        varies: str,
        grid: Sequence[float],
        mutant: Mutant,
        at: dict[str, object],
        bound: float | None = None,
        max_repeats: int = 256,
        **options: Any,
    ) -> Rate:
        fixed = Space(prior=self.prior, dimension=self.dimension, norm=self.norm, gradient_bound=0.5)
        return Rate(
            f"{self.prior} prior: {claim}",
            over=fixed.but(**{"distance": 2.0, "level": 4.0, "share": 1.0} | at),
            run=_regret,
            varies=varies,
            grid=grid,
            bound=bound or self.order,
            mutants=(mutant,),
            max_repeats=max_repeats,
            **options,
        )

    def _fixed_steps(self) -> Mutant:
        return self.system.mutant("gradient descent with fixed step sizes", learner=_gradient_descent)

    def in_horizon(self) -> Rate:
        grid = (2**9, 1500, 2**12, 12_000, 2**15)
        return self._rate(
            "regret grows as sqrt(T ln T)", "horizon", grid, narrow_prior(self.system), {}, tight=True
        )

    def in_distance(self) -> Rate:
        return self._rate(
            "regret grows as |u| sqrt(ln |u|), though the learner is not told |u|",
            "distance",
            (32, 90, 256, 720, 2048),
            self._fixed_steps(),
            {"horizon": 2**13},
            tight=True,
        )

    def in_level(self) -> Rate:
        return self._rate(
            "the noise's part of the regret grows as 1 / level",
            "level",
            (0.75, 1.05, 1.5, 2.1, 3.0),
            self.system.mutant("noise that grows as 1 / level^3", levels_used=lambda levels: levels**3 / 3),
            {"horizon": 2**17},
            towards="zero",
            tight=True,
            max_repeats=32,  # These runs are long, and half as many settle the slope.
            tolerance=0.1,
            why_tolerant="burn-in adds a term in 1 / level^2, which fades only as 1 / sqrt(T)",
        )

    def in_share(self) -> Rate:
        """The whole `order` levels off as the share falls, so it would excuse a regret that never falls.

        The bound is the noise's part alone, and at this level noise is 8/9 of V even at the least share.
        """
        return self._rate(
            "the noise's part of the regret falls at least as the root of the share of users who add noise",
            "share",
            (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1),
            self.system.mutant(
                "all add the noise of the strictest user",
                levels_used=lambda levels: np.full_like(levels, levels.min()),
            ),
            {"horizon": 2**14, "level": 0.25},
            bound=0.5,
            towards="zero",
        )

    def in_unused_coordinates(self) -> Rate:
        claim = "noisy coordinates where u is 0 cost only sqrt(ln d)"
        return self._rate(claim, "dimension", (1, 2, 4, 7, 16), self._fixed_steps(), {"horizon": 2**14})

    def in_dimension(self) -> Rate:
        level = Derived("epsilon / sqrt(d)", lambda setting: setting.epsilon / math.sqrt(setting.dimension))
        return self._rate(
            "at a fixed epsilon, regret grows at most as d sqrt(ln d)",
            "dimension",
            (2, 3, 4, 6, 8),
            self.system.mutant("d times the noise", levels_used=lambda levels: 2 * levels / levels.shape[1]),
            {"horizon": 2**15, "epsilon": 4.0, "level": level},
        )

    def common(self) -> list[Rate]:
        return [self.in_horizon(), self.in_distance(), self.in_level(), self.in_share()]
