"""Holds an algorithm to a formula that it must meet but for rounding. Nothing here is statistical."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from dpcheck.core.errors import UsageError, brief
from dpcheck.core.result import Result, Verdict, counted, report
from dpcheck.core.seeds import stream

Errors = Callable[[np.random.Generator], float | Iterable[float]]


@dataclass(frozen=True, kw_only=True, repr=False)
class ExactResult(Result):
    """What an `Exact` check of an entry gives.

    Attributes
    ----------
    verdict : "violated", "consistent", or "inconclusive" if nothing was compared
    error, tolerance : float
        The largest error, and the most that is allowed.
    compared : int
        The number of errors. A violation is the last of them.
    """

    kind: ClassVar[str] = "exact"

    verdict: Verdict
    error: float
    tolerance: float
    compared: int
    seed: int

    def __str__(self) -> str:
        headline = {
            "consistent": f"the largest error in {counted(self.compared, 'comparison')} is {self.error:.3g}",
            "violated": f"comparison {self.compared:,} has an error of {self.error:.3g}",
            "inconclusive": "nothing was compared; let errors= return or yield a number",
        }[self.verdict]
        rows = [("allowed", f"at most {self.tolerance:g}"), ("seed", str(self.seed))]
        return report(f"{self.verdict}: {headline}", rows)


def _sizes(errors: object) -> Iterator[float]:
    if isinstance(errors, bool | np.bool_):
        raise UsageError("errors must return or yield differences, not True or False, as np.allclose does")
    if isinstance(errors, Real):
        yield abs(float(errors))
    elif isinstance(errors, Iterable) and not isinstance(errors, str | bytes | Mapping):
        for each in errors.flat if isinstance(errors, np.ndarray) else errors:
            yield from _sizes(each)
    else:
        raise UsageError(f"errors must return or yield numbers, got {brief(errors)}")


def check_exact(errors: Errors, *, runs: int, tolerance: float, seed: int) -> ExactResult:
    """It stops at the first violation, after which an algorithm and its formula may be out of step."""
    largest, compared = 0.0, 0
    for run in range(runs):
        for size in _sizes(errors(stream(seed, run))):
            compared += 1
            if size > tolerance or math.isnan(size):
                return ExactResult(
                    verdict="violated", error=size, tolerance=tolerance, compared=compared, seed=seed
                )
            largest = max(largest, size)
    verdict: Verdict = "consistent" if compared else "inconclusive"
    return ExactResult(verdict=verdict, error=largest, tolerance=tolerance, compared=compared, seed=seed)
