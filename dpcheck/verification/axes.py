"""The values that one argument may take, split into the strata that every draw must reach."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from dpcheck.core.errors import UsageError, brief, finite, whole

Stratum = Callable[[float], object]
"""Turns a number in [0, 1) into a value."""

# Closer to 1 than this factor, a scale and its square differ too little for a statistical check to tell.
_AWAY_FROM_ONE = 1.25


def text_of(value: object) -> str:
    """How a report shows a value, and how `--at` names it."""
    return value if isinstance(value, str) else getattr(value, "__name__", None) or str(value)


class Axis(ABC):
    """Every value that it gives has the same type, so that no kernel is compiled again."""

    @abstractmethod
    def strata(self) -> list[Stratum]: ...

    @abstractmethod
    def simpler(self, value: object) -> list[object]:
        """The values to try in its place, simplest first."""

    @abstractmethod
    def named(self, text: str) -> list[object]:
        """The value that has this text, or none."""

    def enlarged(self, value: object) -> object:
        """The largest size in place of a size, and any other value as it is."""
        return value


@dataclass(frozen=True)
class Fixed(Axis):
    value: object

    def strata(self) -> list[Stratum]:
        return [lambda _: self.value]

    def simpler(self, value: object) -> list[object]:
        return []

    def named(self, text: str) -> list[object]:
        is_number = isinstance(self.value, int | float) and not isinstance(self.value, bool)
        return [self.value] if text == str(self) or (is_number and _number(text) == self.value) else []

    def __str__(self) -> str:
        return text_of(self.value)


@dataclass(frozen=True)
class Scale(Axis):
    """A real number, such as an epsilon or a radius, drawn evenly in its logarithm.

    Draws fall on both sides of 1, or else in both halves of the range. They keep away from 1, and are
    never as round as a default.

    Parameters
    ----------
    low, high : float
        Both above 0, or both below.

    Examples
    --------
    >>> print(Scale(0.1, 10))
    0.1 to 10
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        low, high = finite("low", self.low), finite("high", self.high)
        if not (0 < low < high or low < high < 0):
            raise UsageError(
                f"a Scale needs low < high on one side of 0, got {low:g} and {high:g}; join others with OneOf"
            )

    def strata(self) -> list[Stratum]:
        low, high = sorted((abs(self.low), abs(self.high)))
        sides = [(low, min(high, 1 / _AWAY_FROM_ONE)), (max(low, _AWAY_FROM_ONE), high)]
        parts = [(start, end) for start, end in sides if start < end] or [(low, high)]
        if len(parts) == 1:
            [(start, end)] = parts
            middle = math.sqrt(start) * math.sqrt(end)
            parts = [(start, middle), (middle, end)]
        return [partial(self._between, *part) for part in parts]

    def _between(self, start: float, end: float, share: float) -> float:
        exact = start * (end / start) ** share
        size = _rounded(exact, 3)
        if size == _rounded(size, 1):
            size = _rounded(1.01 * size, 3)
        return math.copysign(size if start <= size <= end else exact, self.low)

    def simpler(self, value: object) -> list[object]:
        assert isinstance(value, float)
        sizes = (1.0, 2.0, 0.5, 10.0 ** round(math.log10(abs(value))), _rounded(abs(value), 1))
        signed = [math.copysign(size, self.low) for size in dict.fromkeys(sizes)]
        return _before(value, [each for each in signed if self.low <= each <= self.high])

    def named(self, text: str) -> list[object]:
        return [value] if self.low <= (value := _number(text)) <= self.high else []

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class Size(Axis):
    """A whole number, such as a horizon or a dimension.

    Draws include a power of two, a number that is none, and 1, as far as the range has them. They are even
    in the logarithm, so most are small. Where a check's `cover` is "pairs", one setting has `high` itself.

    Parameters
    ----------
    low, high : int
        Both are included.

    Examples
    --------
    >>> print(Size(2, 40))
    2 to 40
    """

    low: int
    high: int

    def __post_init__(self) -> None:
        whole("high", self.high, least=whole("low", self.low) + 1)

    def strata(self) -> list[Stratum]:
        low, high = int(self.low), int(self.high)
        powers = [1 << bits for bits in range(1, high.bit_length()) if 1 << bits >= low]
        strata: list[Stratum] = [self._no_power] if high > 2 else []
        if powers:
            strata.append(lambda share: powers[int(share * len(powers))])
        return strata + Fixed(1).strata() * (low == 1)

    def _no_power(self, share: float) -> int:
        low, high = max(int(self.low), 3), int(self.high)
        size = min(max(int(low * ((high + 1) / low) ** share), low), high)
        return size if size.bit_count() > 1 else size + 1 if size < high else size - 1

    def simpler(self, value: object) -> list[object]:
        assert isinstance(value, int)
        low = int(self.low)
        sizes = {low, low + 1, low + 2, 1 << low.bit_length(), value // 2, value - 1}
        return [*sorted(size for size in sizes if low <= size < value)]

    def named(self, text: str) -> list[object]:
        return [int(text)] if text.isdecimal() and self.low <= int(text) <= self.high else []

    def enlarged(self, value: object) -> object:
        return int(self.high)

    def __str__(self) -> str:
        return f"{self.low} to {self.high}"


class OneOf(Axis):
    """Options, every one of which is drawn.

    Parameters
    ----------
    *options : object, Scale or Size
        Simplest first. Each must print apart from the others.

    Examples
    --------
    >>> print(OneOf(0.0, Scale(1e-9, 1e-3)))
    0.0 or 1e-09 to 0.001
    """

    def __init__(self, *options: object) -> None:
        self.options = tuple(map(as_axis, options))
        if len(set(map(str, self.options))) < max(len(options), 2):
            raise UsageError(f"OneOf needs two or more options that print apart, got {brief(options)}")

    def strata(self) -> list[Stratum]:
        return [stratum for option in self.options for stratum in option.strata()]

    def simpler(self, value: object) -> list[object]:
        found: list[object] = []
        for option in self.options:
            if option.named(text_of(value)):
                return found + option.simpler(value)
            first = option.strata()[0](0.5)
            found.append([*option.simpler(first), first][0])
        return found

    def named(self, text: str) -> list[object]:
        return [value for option in self.options for value in option.named(text)][:1]

    def enlarged(self, value: object) -> object:
        return next(option.enlarged(value) for option in self.options if option.named(text_of(value)))

    def __str__(self) -> str:
        return " or ".join(map(str, self.options))


def as_axis(value: object) -> Axis:
    return value if isinstance(value, Axis) else Fixed(value)


def _rounded(size: float, digits: int) -> float:
    return float(f"{size:.{digits}g}")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _before(value: object, values: Iterable[object]) -> list[object]:
    return list(takewhile(lambda each: each != value, values))
