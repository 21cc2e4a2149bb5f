"""The settings at which a claim is made, and the stratified draw of those at which it is checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Literal

import numpy as np

from dpcheck.core.errors import UsageError, brief
from dpcheck.core.seeds import stream
from dpcheck.verification.axes import Axis, Fixed, as_axis, text_of

Cover = Literal["each", "pairs"]
_Target = tuple[tuple[int, int], ...]  # Strata that must meet in one setting, each as (axis, stratum).

# The golden ratio keeps the reference's values apart from each other. Saved baselines depend on it.
_REFERENCE_STEP = 0.618
_ROWS_TRIED = 16  # For each row of a cover. More hardly shorten it.


@dataclass(frozen=True)
class Derived:
    """An argument that follows from the others of a setting.

    Parameters
    ----------
    text : str
        How it follows, for the reader.
    value : callable
        `value(setting)` gives it. It is called once for each setting.

    Examples
    --------
    >>> Space(low=2.0, high=Derived("low + 1", lambda setting: setting.low + 1)).reference.high
    3.0
    """

    text: str
    value: Callable[["Setting"], object]

    def __post_init__(self) -> None:
        if not (isinstance(self.text, str) and callable(self.value)):
            raise UsageError(f"Derived needs a text and a function of the setting, got {brief(self)}")

    def __str__(self) -> str:
        return self.text


class Setting(Mapping[str, Any]):
    """One point of a `Space`. Read it as `setting.epsilon`, or pass it on as `make(**setting)`.

    `only(*names)`, `without(*names)` and `but(**changes)` make other settings. It can be the key of a cache.

    Examples
    --------
    >>> setting = Space(epsilon=0.5, users=3).reference
    >>> setting.epsilon, setting.without("users"), str(setting.but(users=4))
    (0.5, {'epsilon': 0.5}, 'epsilon=0.5, users=4')
    """

    def __init__(self, drawn: Mapping[str, object], derived: Mapping[str, Derived]) -> None:
        self._drawn, self._values = dict(drawn), dict(drawn)
        self._derived = {name: rule for name, rule in derived.items() if name not in drawn}
        self._unread = set(drawn)  # A copy or a text may pass on any value, so it reads them all.

    def but(self, **changes: object) -> "Setting":
        """With these values, and with what is derived worked out again."""
        self._unread.clear()
        return Setting(self._drawn | changes, self._derived)

    def only(self, *names: str) -> dict[str, Any]:
        """The values of those of these names that it has."""
        return {name: self[name] for name in names if name in self}

    def without(self, *names: str) -> dict[str, Any]:
        """The values of all other names."""
        return {name: value for name, value in self.items() if name not in names}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Unpickling asks before there are any values.
            raise AttributeError(name)
        if name not in self:
            raise AttributeError(f"the setting has no {name!r}, only {', '.join(self) or 'nothing'}")
        return self[name]

    def __getitem__(self, name: str) -> Any:
        self._unread.discard(name)
        if name not in self._values:  # Derived on first use: it may need an x that the grid adds later.
            self._values[name] = self._derived[name].value(self)
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._drawn or name in self._derived

    def __iter__(self) -> Iterator[str]:
        return iter([*self._drawn, *self._derived])

    def __len__(self) -> int:
        return len(self._drawn) + len(self._derived)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Setting) and (str(self), self._derived) == (str(other), other._derived)

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return ", ".join(f"{name}={text}" for name, text in self.texts)

    @property
    def texts(self) -> tuple[tuple[str, str], ...]:
        """The name and the text of each value that is not derived."""
        return tuple((name, text_of(self[name])) for name in self._drawn)


def is_unread(setting: Setting, name: str) -> bool:
    """Whether nothing that was given this setting can have used that value."""
    return name in setting._unread


class Space:
    """The settings at which claims are made, as data that a reader can hold against the paper.

    Parameters
    ----------
    **axes : Scale, Size, OneOf, Derived or a fixed value
        Named after the algorithm's arguments. Other names may describe the data or the instance.

    Notes
    -----
    Every check runs first at the space's `reference`, a setting that no seed moves. A space of fixed values
    is a single setting. `space.but(delta=0.0)` and `space.without("prior")` make one space from another.

    Examples
    --------
    >>> from dpcheck.verification import OneOf, Scale, Size
    >>> space = Space(epsilon=Scale(0.1, 10), horizon=Size(2, 40), prior=OneOf("flat", "steep"))
    >>> print(space.but(prior="flat"))
    epsilon = 0.1 to 10; horizon = 2 to 40; prior = flat
    >>> sorted({(setting.prior, setting.epsilon > 1) for setting in space.draw(seed=7)})
    [('flat', False), ('flat', True), ('steep', False), ('steep', True)]
    """

    def __init__(self, **axes: object) -> None:
        for name in axes:
            if name.startswith("_") or hasattr(Setting, name):
                raise UsageError(f"a setting cannot hold {name!r}, which it needs for itself; rename it")
        self.derived = {name: axis for name, axis in axes.items() if isinstance(axis, Derived)}
        self.axes: dict[str, Axis] = {
            name: as_axis(axis) for name, axis in axes.items() if name not in self.derived
        }

    def but(self, **axes: object) -> "Space":
        """With these axes replaced, fixed or added."""
        return Space(**{**self.axes, **self.derived, **axes})

    def without(self, *names: str) -> "Space":
        """With these axes left out."""
        return Space(**{name: axis for name, axis in (self.axes | self.derived).items() if name not in names})

    @property
    def reference(self) -> Setting:
        """The one setting that no seed moves, at which baselines are kept."""
        axes = enumerate(self.axes.items(), 1)
        drawn = {name: axis.strata()[0](place * _REFERENCE_STEP % 1) for place, (name, axis) in axes}
        return Setting(drawn, self.derived)

    def draw(self, seed: int, cover: Cover = "pairs") -> list[Setting]:
        """The reference, and then settings that reach each stratum, or each pair of strata of two axes.

        The pairs are followed by one setting with the largest sizes, which a draw seldom comes near.
        """
        rng, strata = stream(seed), {name: axis.strata() for name, axis in self.axes.items()}
        settings = [self.reference]
        for row in _covering_rows(list(map(len, strata.values())), 2 if cover == "pairs" else 1, rng):
            drawn = {name: strata[name][at](rng.random()) for name, at in zip(strata, row, strict=True)}
            settings.append(Setting(drawn, self.derived))
        if cover == "pairs":
            last = settings[-1]
            settings.append(last.but(**{name: axis.enlarged(last[name]) for name, axis in self.axes.items()}))
        return list(dict.fromkeys(settings))

    def pinned(self, texts: Mapping[str, str]) -> "Space | None":
        """With the values of these texts fixed, or None if it does not hold them all."""
        found = {
            name: self.axes[name].named(text) if name in self.axes else [] for name, text in texts.items()
        }
        if not all(found.values()):
            return None
        return self.but(**{name: Fixed(value) for name, [value] in found.items()})

    def texts(self) -> dict[str, str]:
        """Each axis in words."""
        return {name: str(axis) for name, axis in (self.axes | self.derived).items()}

    def __repr__(self) -> str:
        return "; ".join(f"{name} = {text}" for name, text in self.texts().items())


def _covering_rows(counts: list[int], strength: int, rng: np.random.Generator) -> Iterator[list[int]]:
    """A covering array, built greedily. `counts` holds each axis's number of strata."""
    varied = [axis for axis, count in enumerate(counts) if count > 1]
    missing: list[_Target] = [
        tuple(zip(axes, strata, strict=True))
        for axes in combinations(varied, max(min(strength, len(varied)), 1))
        for strata in product(*(range(counts[axis]) for axis in axes))
    ]

    def row_of_missing() -> list[int]:
        row: dict[int, int] = {}
        for place in rng.permutation(len(missing)):
            if all(row.get(axis, stratum) == stratum for axis, stratum in missing[place]):
                row.update(missing[place])
        return [row.get(axis, int(rng.integers(count))) for axis, count in enumerate(counts)]

    def missed_by(row: list[int]) -> list[_Target]:
        return [target for target in missing if any(row[axis] != stratum for axis, stratum in target)]

    if not missing:  # A single stratum may still hold many values.
        yield row_of_missing()
    while missing:
        best = min((row_of_missing() for _ in range(_ROWS_TRIED)), key=lambda row: len(missed_by(row)))
        missing = missed_by(best)
        yield best
