"""The two shapes of claim that the family repeats: a formula that holds to rounding, and a rate."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from dpcheck.audits.alignment.theory import epsilon_at
from dpcheck.verification import Derived, Exact, Mutant, Rate, Space

Run = Callable[..., float]

ORDINARY = Space(epsilon=0.7)
# Rates are taken in c itself, which is near 2 / epsilon only for a small epsilon.
BY_DEBIAS = Space(epsilon=Derived("that at which c = debias", lambda setting: epsilon_at(setting.debias)))
MANY_RECORDS = 2**44
# At one fixed gap, suboptimality falls exponentially. A rate shows only in the worst of a family.
GAPS = tuple(2.0**-step for step in range(1, 24))


class Growth(NamedTuple):
    """A rate in words, the axis that it varies, and its exponent there."""

    text: str
    varies: str
    grid: Sequence[float]
    exponent: float


IN_RECORDS = Growth("falls as 1 / sqrt(n)", "records", (2**12, 2**19, 2**26, 2**33, 2**40), -0.5)
IN_DEBIAS = Growth("grows as c", "debias", (2, 16, 128, 1024, 16384), 1)
IN_COVERAGE = Growth("grows as sqrt(coverage)", "coverage", (2**6, 2**11, 2**16, 2**21, 2**26), 0.5)


def rate(subject: str, growth: Growth, run: Run, over: Space, *mutants: Mutant, **options: Any) -> Rate:
    """Two-sided, and at so many records that there is no burn-in, unless it is told otherwise."""
    usual: dict[str, Any] = {"bound": growth.exponent, "tight": True, "max_repeats": 4096}
    return Rate(
        f"{subject} {growth.text}",
        over=over if "records" in over.texts() else over.but(records=MANY_RECORDS),
        run=run,
        varies=growth.varies,
        grid=growth.grid,
        mutants=mutants,
        **usual | options,
    )


def exactly(
    claim: str, run: Run, over: Space, *mutants: Mutant, cover: Literal["each", "pairs"] = "pairs"
) -> Exact:
    """`run` gives a `deviation` on random records. A fault may need several sets of them to show."""
    return Exact(f"{claim}, to a millionth", over=over, errors=run, runs=16, mutants=mutants, cover=cover)
