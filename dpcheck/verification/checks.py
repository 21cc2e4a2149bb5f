"""The kinds of check that an entry can list. Each runs alike on the algorithm and on its mutants."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias, TypeVar, get_args

from numpy.typing import ArrayLike

import dpcheck
from dpcheck.checks.assertions.mean import check_mean
from dpcheck.checks.tracing.result import TraceResult
from dpcheck.core.claims import DP, Claim
from dpcheck.core.errors import UsageError, brief, non_negative, whole
from dpcheck.core.result import Result
from dpcheck.core.types import Mechanism, Observe
from dpcheck.neighbours.relation import Pairs
from dpcheck.verification.arguments import can_take
from dpcheck.verification.exact import check_exact
from dpcheck.verification.space import Cover, Setting, Space, is_unread

Kind = Literal["audit", "trace", "rate", "utility"]

Algorithm: TypeAlias = Any
"""What an entry's checks are handed. Only the entry's own functions look inside it."""

Call: TypeAlias = partial[Any]
"""A check with all of its arguments, which a baseline reads to run it again."""

Item = TypeVar("Item")

Guarantee: TypeAlias = Claim | type[Claim] | Callable[[Setting], Claim]
"""A claim; a kind of claim, whose parameters the setting holds; or a function of the setting."""

FALSE_ALARM = 1e-6  # Of each check, so that a catalogue of hundreds hardly ever fails by chance.
_USUAL_TOLERANCE = 0.05  # The default of `check_rate` and `check_bound`.
_ROUNDING = 1e-6  # A Gaussian calibration and its spend are each found by a search.

_CALLS_IN_A_SPACE = {
    "mechanism": ("setting", "algorithm"),
    "run": ("setting", "algorithm", "rng"),
    "errors": ("setting", "algorithm", "rng"),
    "sample": ("setting", "algorithm", "rng", "size"),
}


def one_line(name: str, text: object) -> None:
    if not (isinstance(text, str) and text.strip() and text.isprintable()):
        raise UsageError(f"{name} must be one line of text, got {brief(text)}")


def tuple_of(name: str, items: object, cls: type[Item]) -> tuple[Item, ...]:
    found = tuple(items) if isinstance(items, Iterable) else ()
    if not (found and all(isinstance(item, cls) for item in found)):
        raise UsageError(f"{name} must be a list of at least one {cls.__name__}, got {brief(items)}")
    return found


@dataclass(frozen=True)
class Mutant:
    """A faulty algorithm that a check must catch.

    Parameters
    ----------
    name : str
        The fault, in one line.
    algorithm : object
        Stands in for the entry's `algorithm`.
    """

    name: str
    algorithm: Algorithm

    def __post_init__(self) -> None:
        one_line("a mutant's name", self.name)

    @classmethod
    def of(cls, name: str, make: Callable[..., Any], change: Callable[[Any], Any]) -> "Mutant":
        """The mutant that calls `make` as usual, and passes what it made through `change`.

        Parameters
        ----------
        name : str
            The fault, in one line.
        make : callable
            Makes the real mechanism or learner.
        change : callable
            Takes that, and returns the faulty one.

        Returns
        -------
        Mutant

        Examples
        --------
        >>> Mutant.of("halved", lambda epsilon: 1 / epsilon, lambda scale: scale / 2).algorithm(0.25)
        2.0
        """
        return cls(name, partial(_changed, make, change))


def _changed(make: Callable[..., Any], change: Callable[[Any], Any], /, *args: Any, **options: Any) -> Any:
    return change(make(*args, **options))


class Terms(NamedTuple):
    """What one run of a check is given. `setting` is None for a check that has no space."""

    setting: Setting | None
    guarantee: Guarantee | None
    seed: int
    false_alarm: float
    workers: int | None

    def bound(self, function: Callable[..., Item]) -> Callable[..., Item]:
        """With the setting, if there is one, as its first argument."""
        return function if self.setting is None else partial(function, self.setting)

    def value(self, stated: object) -> Any:
        """What is stated, or its value at the setting."""
        return stated(self.setting) if self.setting is not None and callable(stated) else stated


def _claim_at(guarantee: Guarantee | None, terms: Terms) -> Claim:
    if isinstance(guarantee, type) and terms.setting is not None:
        return guarantee(**terms.setting.only(*(field.name for field in fields(guarantee))))
    claim = terms.value(guarantee)
    if not isinstance(claim, Claim):
        raise UsageError(f"guarantee must give DP, GDP, ZCDP or RDP, got {brief(claim)}")
    return claim


@dataclass(frozen=True)
class Check(ABC):
    """One claim in one line, and the mutants that show that its check can fail."""

    kind: ClassVar[Kind]

    claim: str
    _: KW_ONLY
    mutants: Sequence[Mutant]
    over: Space | None = None
    cover: Cover = "each"

    def __post_init__(self) -> None:
        one_line("claim", self.claim)
        if not isinstance(self.over, Space | None):
            raise UsageError(f"over must be a Space, got {brief(self.over)}")
        if self.cover not in get_args(Cover):
            raise UsageError(f'cover must be "each" or "pairs", got {brief(self.cover)}')
        object.__setattr__(self, "mutants", tuple_of(f"mutants of {brief(self.claim)}", self.mutants, Mutant))
        if len({mutant.name for mutant in self.mutants}) < len(self.mutants):
            raise UsageError(f"two mutants of {brief(self.claim)} share a name; name them apart")
        for name, value in vars(self).items():
            if isinstance(value, Iterator):  # The first run would leave nothing for the mutants.
                object.__setattr__(self, name, tuple(value))

    @abstractmethod
    def call(self, algorithm: Algorithm, terms: Terms) -> Call:
        """This check, ready to run on `algorithm`, which is the real one or a mutant."""

    def space_within(self, space: Space | None) -> Space | None:
        """Where its settings are drawn, in an entry of this `space`."""
        return self.over or space

    def refuse_misfit(self, space: Space | None) -> None:
        """Raise if it cannot run over `space`, which is its own or its entry's."""
        for name in ("pairs", "guarantee", "least_share", "expected", "grid", "instances"):
            if space is None and callable(getattr(self, name, None)):
                raise UsageError(f"{name} of {brief(self.claim)} depends on a setting; give space= or over=")
        for name, arguments in _CALLS_IN_A_SPACE.items() if space else ():
            if callable(function := getattr(self, name, None)) and not can_take(function, len(arguments)):
                call = f"{name}({', '.join(arguments)})"
                raise UsageError(f"{brief(self.claim)} has a space, so it calls {call}; take those arguments")

    def shortfall(self, result: Result, terms: Terms) -> str:
        """How a result that is consistent in itself misses this claim, if it does."""
        return ""


@dataclass(frozen=True, kw_only=True)
class PrivacyCheck(Check):
    """What `Audit` and `Trace` share."""

    pairs: "Pairs | Callable[[Setting], Pairs]"
    mechanism: Callable[..., Mechanism] | None = None
    guarantee: Guarantee | None = None
    observe: Observe | None = None

    def _mechanism(self, algorithm: Algorithm, terms: Terms) -> Mechanism:
        if self.mechanism is not None:
            return terms.bound(self.mechanism)(algorithm)
        return algorithm if terms.setting is None else algorithm(**terms.setting)

    def _options(self, terms: Terms) -> dict[str, Any]:
        claim = _claim_at(self.guarantee or terms.guarantee, terms)
        stated = vars(claim) if isinstance(claim, DP) else {"claim": claim}
        return {**stated, "seed": terms.seed, "observe": self.observe}


@dataclass(frozen=True, kw_only=True)
class Audit(PrivacyCheck):
    """The entry's guarantee, tested by `dpcheck.audit`.

    Parameters
    ----------
    claim : str
        What is claimed, in one line.
    mutants : sequence of Mutant
        At least one, each of which this check must catch.
    pairs : list of pairs, Relation or Hypothesis strategy
    samples : int
        The most calls of the mechanism.
    mechanism : callable, optional
        Makes the mechanism from the algorithm. By default the algorithm is one already. It draws many
        outputs at once if it takes `size`, or has a method `batched(data, rng, size)`.
    guarantee : DP, GDP, ZCDP or RDP, optional
        Replaces the entry's, for a check at other settings.
    observe : callable, optional
        Picks the part of an output that is released.
    over : Space, optional
        Replaces the entry's space. With either, `mechanism(setting, algorithm)` is called, by default
        `algorithm(**setting)`, and `pairs` and `guarantee` may be functions of the setting.
    cover : {"each", "pairs"}
        Whether the settings reach each stratum of each axis, or each pair of strata of two axes.
    """

    kind: ClassVar[Kind] = "audit"

    samples: int

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("samples", self.samples)

    def call(self, algorithm: Algorithm, terms: Terms) -> Call:
        mechanism = self._mechanism(algorithm, terms)
        return partial(
            dpcheck.audit,
            getattr(mechanism, "batched", mechanism),
            terms.value(self.pairs),
            samples=self.samples,
            workers=terms.workers,
            confidence=1 - terms.false_alarm,
            **self._options(terms),
        )


@dataclass(frozen=True, kw_only=True)
class Trace(PrivacyCheck):
    """The entry's guarantee, tested by `dpcheck.trace`.

    Parameters
    ----------
    claim, mutants, pairs, mechanism, guarantee, observe, over, cover
        As for `Audit`, but `cover` is "pairs" by default.
    runs : int
        Runs of each pair in each direction.
    least_share : float or callable
        The share of the guarantee that the worst pair must spend at every setting, or a function of the
        setting. State it where the calibration is tight: less is then a violation, as too much noise.
    """

    kind: ClassVar[Kind] = "trace"

    runs: int = 8
    least_share: float | Callable[[Setting], float] = 0.0
    cover: Cover = "pairs"

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("runs", self.runs)
        if not callable(self.least_share) and non_negative("least_share", self.least_share) > 1:
            raise UsageError(f"least_share must be from 0 to 1, got {brief(self.least_share)}")

    def call(self, algorithm: Algorithm, terms: Terms) -> Call:
        mechanism, pairs = self._mechanism(algorithm, terms), terms.value(self.pairs)
        return partial(dpcheck.trace, mechanism, pairs, runs=self.runs, **self._options(terms))

    def shortfall(self, result: Result, terms: Terms) -> str:
        assert isinstance(result, TraceResult)
        share, least = result.budget_share or 0.0, non_negative("least_share", terms.value(self.least_share))
        if result.verdict != "consistent" or share >= least * (1 - _ROUNDING):
            return ""
        return (
            f"the worst pair spends {100 * share:.4g}% of the guarantee, and the entry claims at least "
            f"{100 * least:.4g}%: there is too much noise or clipping, or the pairs are not the worst"
        )


@dataclass(frozen=True, kw_only=True)
class CurveCheck(Check):
    """What `Rate` and `Bound` share."""

    run: Callable[..., float]
    bound: float | Callable[..., float]
    max_repeats: int
    grid: Sequence[float] | Callable[[Setting], Sequence[float]] | None = None
    varies: str = ""
    instances: Sequence[object] | Callable[[Setting], Sequence[object]] | None = None
    quantile: float | None = None
    tight: bool = False
    tolerance: float = _USUAL_TOLERANCE
    why_tolerant: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("max_repeats", self.max_repeats)
        if non_negative("tolerance", self.tolerance) > _USUAL_TOLERANCE and not self.why_tolerant:
            raise UsageError(
                f"tolerance={self.tolerance!r} is above {_USUAL_TOLERANCE}; give the reason in why_tolerant="
            )

    def space_within(self, space: Space | None) -> Space | None:
        space = super().space_within(space)
        return space and space.without(self.varies)

    def refuse_misfit(self, space: Space | None) -> None:
        super().refuse_misfit(space)
        if self.grid is None and (space is None or self.varies or self.kind == "rate"):
            raise UsageError(f"{brief(self.claim)} needs a grid")
        if self.grid is not None and space is not None and not self.varies:
            raise UsageError(f"{brief(self.claim)} has a space; name the axis of its grid in varies=")

    def _measure(
        self, check: Callable[..., Result], algorithm: Algorithm, terms: Terms, **options: object
    ) -> Call:
        grid, bound = terms.value(self.grid), self.bound
        run: Callable[..., float] = partial(self.run, algorithm)
        if terms.setting is not None:
            settings = {1.0: terms.setting}
            if grid is not None:
                settings = {x: terms.setting.but(**{self.varies: x}) for x in grid}
            grid, run = list(settings), partial(_run_at, self.run, settings, self.varies, algorithm)
            bound = partial(_bound_at, bound, settings) if callable(bound) else bound
        return partial(
            check,
            run,
            grid,
            bound,
            instances=terms.value(self.instances),
            quantile=self.quantile,
            tight=self.tight,
            tolerance=self.tolerance,
            max_repeats=self.max_repeats,
            confidence=1 - terms.false_alarm,
            seed=terms.seed,
            workers=terms.workers,
            **options,
        )


def _run_at(
    run: Callable[..., float],
    settings: Mapping[float, Setting],
    varies: str,
    algorithm: Algorithm,
    x: float,
    *rest: object,
) -> float:
    value = run(settings[x], algorithm, *rest)
    if is_unread(settings[x], varies):  # The curve would be flat, and pass nearly any bound.
        raise UsageError(f"nothing reads setting.{varies}; give varies= the name that run reads x by")
    return value


def _bound_at(bound: Callable[[Setting], float], settings: Mapping[float, Setting], x: float) -> float:
    return bound(settings[x])


@dataclass(frozen=True, kw_only=True)
class Rate(CurveCheck):
    """A slope, tested by `dpcheck.check_rate`.

    Parameters
    ----------
    claim : str
        What is claimed, in one line.
    mutants : sequence of Mutant
        At least one, each of which this check must catch.
    run : callable
        `run(algorithm, x, rng)` returns one regret or error. With `instances` it also takes `instance`.
    grid : sequence of float
        The values of x.
    bound : float or callable
        The claimed exponent, or the bound as a function of x.
    max_repeats : int
        The most runs at each x.
    instances, quantile, towards, tight, tolerance : optional
        As for `dpcheck.check_rate`.
    why_tolerant : str, optional
        The reason for a `tolerance` above 0.05, which needs one.
    over, cover : optional
        As for `Audit`. With a space, x is part of the setting: `run(setting, algorithm, rng)` and
        `bound(setting)` are called, and `grid` and `instances` may be functions of the setting.
    varies : str, optional
        The name of x in the setting.
    """

    kind: ClassVar[Kind] = "rate"

    towards: Literal["infinity", "zero"] = "infinity"

    def call(self, algorithm: Algorithm, terms: Terms) -> Call:
        return self._measure(dpcheck.check_rate, algorithm, terms, towards=self.towards)


@dataclass(frozen=True, kw_only=True)
class Bound(CurveCheck):
    """A bound with explicit constants, tested by `dpcheck.check_bound`.

    Parameters
    ----------
    claim, mutants, run, grid, max_repeats, instances, quantile, over, cover, varies
        As for `Rate`. With a space, the grid may be left out; a report then gives its one value at x = 1.
    bound : callable
        The most that the regret or error may be, as a function of x or of the setting.
    tight : bool
        Whether a value under the bound is a violation too.
    tolerance, why_tolerant : optional
        The share by which a value may miss the bound, and the reason if that is above the default of 0.05.
    """

    kind: ClassVar[Kind] = "utility"

    def call(self, algorithm: Algorithm, terms: Terms) -> Call:
        return self._measure(dpcheck.check_bound, algorithm, terms)


@dataclass(frozen=True, kw_only=True)
class Mean(Check):
    """An exact expectation, such as a variance formula, tested on both sides.

    Parameters
    ----------
    claim : str
        What is claimed, in one line.
    mutants : sequence of Mutant
        At least one, each of which this check must catch.
    sample : callable
        `sample(algorithm, rng, size)` returns `size` independent numbers, such as squared errors. Where
        `expected` is a sequence, it returns `size` rows of as many numbers.
    expected : float or sequence of float
    samples : int
        The number of draws. At least 100, as the test rests on the central limit theorem.
    over, cover : optional
        As for `Trace`. With a space, `sample(setting, algorithm, rng, size)` is called, and `expected`
        may be a function of the setting.
    """

    kind: ClassVar[Kind] = "utility"

    sample: Callable[..., ArrayLike]
    expected: float | Sequence[float] | Callable[[Setting], float | Sequence[float]]
    samples: int
    cover: Cover = "pairs"

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("samples", self.samples, least=100)

    def call(self, algorithm: Algorithm, terms: Terms) -> Call:
        sample, expected = partial(terms.bound(self.sample), algorithm), terms.value(self.expected)
        check = partial(check_mean, sample, expected, may_stop_early=False)
        return partial(check, samples=int(self.samples), false_alarm=terms.false_alarm, seed=terms.seed)


@dataclass(frozen=True, kw_only=True)
class Exact(Check):
    """A formula that the algorithm meets but for rounding. It keeps no baseline, as rounding varies by CPU.

    Parameters
    ----------
    claim : str
        What is claimed, in one line.
    mutants : sequence of Mutant
        At least one, each of which this check must catch.
    errors : callable
        `errors(algorithm, rng)` returns how far the algorithm is from the formula, as a number or an
        array, or yields many such. An error whose size is over the tolerance, or NaN, is a violation and
        ends the run. True and False are refused, since either could mean that all is well.
    tolerance : float
        The largest error that rounding can explain.
    runs : int
        Calls of `errors`, each with its own `rng`.
    over, cover : optional
        As for `Trace`. With a space, `errors(setting, algorithm, rng)` is called.
    """

    kind: ClassVar[Kind] = "utility"

    errors: Callable[..., float | Iterable[float]]
    tolerance: float = 1e-6
    runs: int = 1
    cover: Cover = "pairs"

    def __post_init__(self) -> None:
        super().__post_init__()
        non_negative("tolerance", self.tolerance)
        whole("runs", self.runs)

    def call(self, algorithm: Algorithm, terms: Terms) -> Call:
        errors = partial(terms.bound(self.errors), algorithm)
        return partial(check_exact, errors, runs=int(self.runs), tolerance=self.tolerance, seed=terms.seed)
