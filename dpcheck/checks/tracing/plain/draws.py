"""Stands behind every controlled source during one traced run, and logs what is drawn."""

import contextlib
import inspect
import math
import operator
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, MutableSequence, Sequence, Sized
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dpcheck.calling.randomness import Family, Streams
from dpcheck.checks.tracing.plain.additions import Additions, Cells, like_bool
from dpcheck.checks.tracing.plain.marks import COMPARISONS, Numbers, marked, unmarked
from dpcheck.core.errors import printable
from dpcheck.core.splitmix import seed_word
from dpcheck.core.tape_link import GAUSSIAN, LAPLACE
from dpcheck.evidence.gaps import EXPONENTIAL, GEOMETRIC, GUMBEL, Table

if TYPE_CHECKING:
    from dpcheck.checks.tracing.training.steps import Course, StepLog

Turn = tuple[int, ...]
"""Names one call of a source, alike in two runs: its site, its number there and perhaps its record."""

# A draw is reported at the first line outside these.
_PASSED_OVER = (
    *(
        "dpcheck.calling",
        "dpcheck.checks",
        "dpcheck.core",
        "numpy.",
        "scipy.",
        "pandas.",
        "sklearn.utils",
        "numba.",
        "copy.",
    ),
    *("random.", "secrets.", "diffprivlib.mechanisms", "torch.", "opacus.", "contextlib."),
)
_MOST_OPTIONS = 64  # A uniform choice among more is not worth listing.
_LEAST_SEED = 2**16  # A smaller seed that equals a drawn number may do so by coincidence.
_MOST_SEEDS = 10_000  # More whole numbers than this in one call are data, and not seeds.
_UNSHARED = 2**40  # Added to the number of a call that the other run does not make.
_WHOLE = frozenset({"integers", "randint", "randrange", "getrandbits"})
_PICKING = _WHOLE | {"choice", "choices", "sample"}
_SELECTING = _PICKING | {"shuffle", "permutation", "permuted", "bytes"}
_STANDARD: dict[int, Callable[[np.random.Generator, Any], Any]] = {
    LAPLACE: lambda rng, shape: rng.laplace(size=shape),
    GAUSSIAN: np.random.Generator.standard_normal,
    EXPONENTIAL: np.random.Generator.standard_exponential,
    GUMBEL: lambda rng, shape: rng.gumbel(size=shape),
    GEOMETRIC: np.random.Generator.standard_exponential,
}


class Sites:
    """Numbers the lines that draw, alike in all the runs of a trace."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self.names: list[str] = []

    def here(self) -> int:
        frame: Any = sys._getframe(1)
        while frame.f_back and f"{frame.f_globals.get('__name__')}.".startswith(_PASSED_OVER):
            frame = frame.f_back
        file, line = frame.f_code.co_filename, frame.f_lineno
        number = self._numbers.setdefault((file, line, frame.f_lasti), len(self._numbers))
        if number == len(self.names):
            self.names.append(printable(f"{file}:{line}"))
        return number

    def named(self, name: str) -> int:
        """For a source whose lines are not seen."""
        if self._numbers.setdefault(name, len(self._numbers)) == len(self.names):
            self.names.append(name)
        return self._numbers[name]


class Choice(NamedTuple):
    """Independent picks: `outcome[i]` was drawn with the chances `chances[i]`, along their last axis."""

    site: int
    chances: np.ndarray
    outcome: np.ndarray
    is_weighted: bool = True
    is_coin: bool = False
    declared: float = math.nan
    scores: np.ndarray | None = None  # What a library was given to choose by.


class Opaque(NamedTuple):
    """A library's release of something other than a number. `distance` is from another run's `value`."""

    site: int
    value: Any
    output: Any
    distance: Callable[[Any], float]
    declared: float
    epsilon: float


@dataclass(frozen=True)
class Records:
    """Keeps the draws that are made for a record with that record, whatever the other input adds."""

    ids: np.ndarray | None = None  # Of each record. Shared ones have the same id on both inputs.
    changed: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # Where the others stand.
    from_end: bool = False  # Whether to count draws backwards, as the records that differ come first.
    looped: frozenset[int] = frozenset()  # Sites that draw once for each record in turn.
    inserted: Mapping[int, tuple[int, int]] = field(default_factory=dict)  # By site: first, count.
    #: Whether a uniform pick among the records takes a changed one first, as few runs would by chance.
    is_favoured: bool = False

    def favourite(self, count: int) -> np.ndarray:
        is_among_records = self.is_favoured and self.ids is not None and len(self.ids) == count
        return self.changed[: int(is_among_records)]


@dataclass(frozen=True)
class Plan:
    """All that decides a run's draws. What is not given follows from `key`."""

    key: int
    has_marks: bool = True
    cells: Cells | None = None
    outcomes: Mapping[Turn, np.ndarray] = field(default_factory=dict)
    opaque: Sequence[Opaque] = ()
    records: Records = field(default_factory=Records)
    inflation: float = 1.0  # Multiplies fresh additive noise.
    origin: int | None = None  # The key of the run that this one varies.
    course: "Course | None" = None  # For a training with Opacus.

    @property
    def first_key(self) -> int:
        return self.key if self.origin is None else self.origin


class _UniformMark(NamedTuple):
    """Uniform draws. Each comparison with one is a coin, and narrows the range that it lies in."""

    draws: "Draws"
    turn: Turn
    low: np.ndarray
    high: np.ndarray

    def moved(self, move: Callable[[np.ndarray], Any]) -> "_UniformMark":
        return _UniformMark(self.draws, self.turn, np.asarray(move(self.low)), np.asarray(move(self.high)))

    def follow(self, name: str, operands: list[Numbers], side: int, result: Numbers) -> Numbers:
        if name not in COMPARISONS or np.shape(result) != self.low.shape or not self.draws.additions.is_open:
            return result
        cut, means_below = (
            np.asarray(unmarked(operands[1 - side]), float),
            name.startswith("less") == (side == 0),
        )
        with np.errstate(all="ignore"):
            chance = np.nan_to_num(((cut - self.low) / (self.high - self.low)).clip(0, 1))
        natural = np.where(chance % 1 == 0, chance == 1, np.asarray(result) == means_below)
        self.draws.tossed.add(self.turn[0])
        self.draws.unlisted.discard(self.turn)
        is_below = self.draws.coin(chance, natural).astype(bool)
        np.copyto(self.high, np.minimum(cut, self.high), where=is_below)
        np.copyto(self.low, np.maximum(cut, self.low), where=~is_below)
        return like_bool(result, is_below == means_below)


class _NotFollowedError(Exception):
    """The arguments are of a form that only the real method can judge."""


class Draws(Streams):
    """Additive noise goes to `additions`, and picks among few outcomes to `choices`.

    Every other draw has a stream of its own, named by its `Turn`, so that no site disturbs another.
    """

    def __init__(self, plan: Plan, sites: Sites) -> None:
        super().__init__()
        self.plan, self.sites = plan, sites
        self.additions = Additions(plan.cells, has_marks=plan.has_marks)
        self.choices: dict[Turn, Choice] = {}
        self.opaque: list[Opaque] = []
        self.calls: Counter[int] = Counter()  # By site, of all but additive noise.
        #: The sites of draws that may be noise but are not followed, and of uniforms that were compared.
        self.unplaced: set[int] = set()
        self.tossed: set[int] = set()
        #: The calls whose outcome is not among the choices, and the number of options of uniform picks.
        self.unlisted: set[Turn] = set()
        self.ranges: dict[Turn, int] = {}
        #: By cell, for noise of a shape that has no law of its own here: the charge for a gap.
        self.shapes: dict[int, Callable[[float], Table]] = {}
        self.unfollowed: str | None = None
        self.steps: StepLog | None = None
        self.is_muted = False
        self._noise = np.random.Generator(np.random.SFC64(plan.key))
        self._seeds: set[Any] = set()

    def __bool__(self) -> bool:
        return bool(self.calls or self.opaque or self.steps or len(self.additions.cells))

    def note_unfollowed(self, site: int) -> None:
        """Something was drawn there, and nothing is known of it but that it follows from the key."""
        self.calls[site] += 1
        self.unplaced.add(site)
        self.unlisted.add((site, 0))

    def draw(self, family: Family, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if self.is_muted:
            return super().draw(family, name, arguments, options)
        arguments, options = tuple(map(unmarked, arguments)), {key: unmarked(v) for key, v in options.items()}
        if (method := _METHODS[family].get(name)) and _fits(method, len(arguments), tuple(options)):
            try:
                return method(self, *arguments, **options)
            except _NotFollowedError:
                pass
        self.unlisted.add(turn := self.begin_turn())
        drawn = super().draw(family, name, arguments, options)
        if name not in _SELECTING:
            self.unplaced.add(turn[0])
        elif name in _PICKING:
            self.ranges[turn] = _range(family, name, arguments, options)
        if name in _WHOLE and np.size(drawn) <= _MOST_SEEDS:
            self._seeds.update(np.ravel(drawn).tolist())
        return drawn

    def detach(self, source: Any, family: Family, *, is_seeded: bool = False) -> Any:
        if not (is_seeded or self.is_muted) and self.owns(source):
            place = self.sites.names[self.sites.here()]
            self.unfollowed = f"a generator is copied, or handed to compiled code, at {place}"
        return super().detach(source, family, is_seeded=is_seeded)

    def adopts(self, seed: Any) -> bool:
        """A seed that we drew is fresh the first time. A second generator from it would repeat the first."""
        seed = getattr(seed, "seed_seq", seed)
        entropy, branch = getattr(seed, "entropy", seed), getattr(seed, "spawn_key", ())
        if not (isinstance(entropy, int | np.integer) and entropy >= _LEAST_SEED and entropy in self._seeds):
            return seed is None
        is_fresh = (entropy, branch) not in self._seeds
        self._seeds.add((entropy, branch))
        return is_fresh

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """While a library samples in its own way. What it releases is logged, and not what it draws."""
        self.move_to(*self._noise.bit_generator.random_raw(3).tolist())  # type: ignore[union-attr]
        self.is_muted = True
        try:
            yield
        finally:
            self.is_muted = False

    def begin_turn(self) -> Turn:
        """Move to the stream of the call that is being made."""
        site, records = self.sites.here(), self.plan.records
        number = self.calls[site]
        self.calls[site] += 1
        turn: Turn = (site, number)
        if site in records.looped and records.ids is not None:
            turn = (site, number // len(records.ids), int(records.ids[number % len(records.ids)]))
        elif site in records.inserted and number >= records.inserted[site][0]:
            first, count = records.inserted[site]
            turn = (site, number + _UNSHARED if number < first + count else number - count)
        start = hash((self.plan.key, *turn)) % 2**64
        self.move_to(*(seed_word(start, 0, word) for word in range(3)))
        return turn

    def _uniforms(self, shape: tuple[int, ...]) -> np.ndarray:
        ids = self.plan.records.ids
        if shape and ids is not None and shape[0] == len(ids) > 0:
            return self.generator.random((ids.max() + 1, *shape[1:]))[ids]
        drawn = self.generator.random(shape)
        return drawn[::-1].copy() if shape and self.plan.records.from_end else drawn

    def choose(self, choice: Choice, turn: Turn | None = None) -> np.ndarray:
        """The outcome to go on with: the plan's, if it has one that is possible here."""
        turn = turn or self.begin_turn()
        given = self.plan.outcomes.get(turn, choice.outcome)
        fits = given.shape == choice.outcome.shape and given.max(initial=0) < choice.chances.shape[-1]
        if fits and not np.array_equal(given, choice.outcome):
            chances = np.take_along_axis(choice.chances, np.maximum(given, 0)[..., None], -1)[..., 0]
            choice = choice._replace(outcome=np.where((chances > 0) & (given >= 0), given, choice.outcome))
        self.choices[turn] = choice
        self.additions.epoch += 1
        return choice.outcome

    def coin(self, chance: np.ndarray, natural: np.ndarray, turn: Turn | None = None) -> np.ndarray:
        if self.steps and natural.ndim == 1 and len(natural):
            return self.steps.tossed(chance, natural).astype(np.int64)
        chances = np.stack([1 - chance, chance], -1)
        return self.choose(Choice(self.sites.here(), chances, natural.astype(np.int64), is_coin=True), turn)

    def pick(self, chances: np.ndarray, shape: tuple[int, ...], **facts: Any) -> np.ndarray:
        """Indices into `chances`."""
        turn, ends = self.begin_turn(), np.cumsum(chances)
        outcome = np.asarray(np.searchsorted(ends, self._uniforms(shape) * ends[-1], side="right"))
        every = np.broadcast_to(chances / ends[-1], (*shape, len(chances)))
        if not facts.get("is_weighted", True):
            self.ranges[turn] = len(chances)
            if outcome.size and len(favourite := self.plan.records.favourite(len(chances))):
                outcome.flat[0] = favourite[0]
        return self.choose(Choice(turn[0], every, outcome, **facts), turn)

    def noise(self, law: int, loc: Any, scale: Any, size: Any) -> Numbers:
        scale, loc = _numbers(scale), None if loc is None else _numbers(loc)
        shape = _shape(size, scale, loc)
        if np.any(scale < 0) or not np.isfinite(scale).all():
            raise _NotFollowedError
        fresh = np.asarray(_STANDARD[law](self._noise, shape))
        fresh = fresh * self.plan.inflation if self.plan.inflation != 1 else fresh
        if law == GEOMETRIC:
            fresh = np.ceil(fresh * scale) / scale
        return self.additions.draw(law, self.sites.here(), fresh, loc, scale)

    def geometric(self, p: Any, size: Any = None) -> Numbers:
        if not np.all((_numbers(p) > 0) & (_numbers(p) < 1)):
            raise _NotFollowedError
        return self.noise(GEOMETRIC, None, -1 / np.log1p(-_numbers(p)), size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Numbers:
        low, high = _numbers(low), _numbers(high)
        shape = _shape(size, low, high)
        if not np.all((low < high) & np.isfinite(high - low)):
            raise _NotFollowedError
        self.unlisted.add(turn := self.begin_turn())
        self.unplaced.add(turn[0])
        drawn = low + (high - low) * self._uniforms(shape)
        return marked(
            drawn, _UniformMark(self, turn, np.full(shape, low, float), np.full(shape, high, float))
        )

    def binomial(self, n: Any, p: Any, size: Any = None) -> Numbers:
        chance = _numbers(p)
        if not (isinstance(n, int | np.integer) and n == 1 and np.all((chance >= 0) & (chance <= 1))):
            raise _NotFollowedError
        shape, turn = _shape(size, chance), self.begin_turn()
        outcome = self.coin(np.broadcast_to(chance, shape), np.asarray(self._uniforms(shape) < chance), turn)
        return outcome.copy() if shape else int(outcome)

    def order(self, count: int) -> np.ndarray:
        """A permutation in which the shared records keep their order, whichever others there are."""
        self.unlisted.add(self.begin_turn())
        ranks = self._uniforms((count,))
        ranks[self.plan.records.favourite(count)] = -1.0
        return np.argsort(ranks)

    def permutation(self, x: Any) -> np.ndarray:
        return _options(x)[self.order(len(_options(x)))]

    def shuffle(self, x: Any) -> None:
        if type(x) is np.ndarray and x.ndim:
            x[:] = x[self.order(len(x))]
        elif type(x) is list:
            x[:] = [x[index] for index in self.order(len(x))]
        else:
            raise _NotFollowedError

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        is_count = isinstance(a, int | np.integer)
        count, shape = a if is_count else len(_options(a)), _shape(size)
        if p is not None:
            chances = _numbers(p)
            is_valid = (
                np.shape(chances) == (count,) and np.all(chances >= 0) and abs(chances.sum() - 1) < 1e-8
            )
            if not is_valid or (not replace and math.prod(shape) > 1):
                raise _NotFollowedError
            picked = self.pick(chances, shape)
        elif not replace and 0 < math.prod(shape) <= count:
            picked = self.order(count)[: math.prod(shape)].reshape(shape)
        elif replace and 0 < count <= _MOST_OPTIONS:
            picked = self.pick(np.ones(count), shape, is_weighted=False)
        else:
            raise _NotFollowedError
        return (picked.copy() if shape else int(picked)) if is_count else _options(a)[picked]

    def integers(self, low: Any, high: Any = None, size: Any = None) -> Any:
        low, high = (0, low) if high is None else (low, high)
        if not (type(low) is type(high) is int and 0 < high - low <= _MOST_OPTIONS):
            raise _NotFollowedError
        return low + self.pick(np.ones(high - low), _shape(size), is_weighted=False)

    def python_choices(self, population: Any, weights: Any = None, *, k: int = 1) -> list[Any]:
        chances = _numbers(weights)
        if np.shape(chances) != (len(population),) or np.any(chances < 0) or not 0 < chances.sum() < math.inf:
            raise _NotFollowedError
        return [population[index] for index in self.pick(chances, (k,))]

    def python_choice(self, seq: Sequence[Any]) -> Any:
        return seq[self.integers(len(seq))]

    def python_sample(self, population: Any, k: Any) -> list[Any]:
        if not (
            isinstance(population, MutableSequence | tuple) and 0 <= operator.index(k) <= len(population)
        ):
            raise _NotFollowedError
        return [population[index] for index in self.order(len(population))[:k]]


def _numbers(value: Any) -> Any:
    """A plain number stays one, so that a scalar draw is a Python float, as numpy's is."""
    if type(value) in (int, float):
        return value
    try:
        numbers = np.asarray(value, float)
    except (TypeError, ValueError):
        raise _NotFollowedError from None
    return numbers if numbers.ndim else float(numbers)


def _shape(size: Any, *parameters: Any) -> tuple[int, ...]:
    try:
        wanted = () if size is None else tuple(map(operator.index, size if np.ndim(size) else [size]))
        shapes = [parameter.shape for parameter in parameters if isinstance(parameter, np.ndarray)]
        shape = np.broadcast_shapes(wanted, *shapes) if shapes else wanted
    except (TypeError, ValueError):
        raise _NotFollowedError from None
    if (size is not None and shape != wanted) or min(shape, default=0) < 0:
        raise _NotFollowedError
    return shape


def _range(family: Family, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> int:
    """Among how many a call picks."""
    first, *rest = (*arguments, *options.values())
    if name not in _WHOLE:
        return len(first) if isinstance(first, Sized) else int(first)
    high = options.get("high", options.get("stop", rest[0] if len(arguments) > 1 else None))
    is_closed = (family, name) == ("python", "randint") or options.get("endpoint", False)
    return int(np.max(first) if high is None else np.max(high) - np.min(first)) + is_closed


def _options(given: Any) -> np.ndarray:
    options = np.arange(given) if isinstance(given, int | np.integer) else np.asarray(given)
    if not options.ndim:
        raise _NotFollowedError
    return options


_FITTING: dict[tuple[Any, ...], bool] = {}


def _fits(method: Callable[..., Any], count: int, names: tuple[str, ...]) -> bool:
    """Whether a call has only the arguments that are followed: no `out=`, for one."""
    if (method, count, names) not in _FITTING:
        try:
            inspect.signature(method).bind(None, *[None] * count, **dict.fromkeys(names))
            _FITTING[method, count, names] = True
        except TypeError:
            _FITTING[method, count, names] = False
    return _FITTING[method, count, names]


def _expovariate(draws: Draws, lambd: float = 1.0) -> Numbers:
    return draws.noise(EXPONENTIAL, None, 1 / lambd, None)


NOISE_METHODS: dict[str, Callable[..., Any]] = {
    "laplace": lambda draws, loc=None, scale=1.0, size=None: draws.noise(LAPLACE, loc, scale, size),
    "normal": lambda draws, loc=None, scale=1.0, size=None: draws.noise(GAUSSIAN, loc, scale, size),
    "gumbel": lambda draws, loc=None, scale=1.0, size=None: draws.noise(GUMBEL, loc, scale, size),
    "exponential": lambda draws, scale=1.0, size=None: draws.noise(EXPONENTIAL, None, scale, size),
    "standard_normal": lambda draws, size=None, dtype=float: _cast(
        draws.noise(GAUSSIAN, None, 1.0, size), dtype
    ),
    "standard_exponential": lambda draws, size=None: draws.noise(EXPONENTIAL, None, 1.0, size),
    "geometric": Draws.geometric,
}
_NUMPY: dict[str, Callable[..., Any]] = {
    **NOISE_METHODS,
    **{name: getattr(Draws, name) for name in ("uniform", "binomial", "permutation", "shuffle", "choice")},
    "random": lambda draws, size=None: draws.uniform(size=size),
}
_GENERATOR: dict[str, Callable[..., Any]] = {**_NUMPY, "integers": Draws.integers}
_LEGACY: dict[str, Callable[..., Any]] = {
    **_NUMPY,
    "random_sample": _NUMPY["random"],
    "rand": lambda draws, *shape: draws.uniform(size=shape or None),
    "randn": lambda draws, *shape: draws.noise(GAUSSIAN, None, 1.0, shape or None),
    "randint": lambda draws, low, high=None, size=None: _python_int(draws.integers(low, high, size)),
}
_PYTHON: dict[str, Callable[..., Any]] = {
    "gauss": lambda draws, mu=None, sigma=1.0: draws.noise(GAUSSIAN, mu, sigma, None),
    "normalvariate": lambda draws, mu=None, sigma=1.0: draws.noise(GAUSSIAN, mu, sigma, None),
    "expovariate": _expovariate,
    "random": lambda draws: draws.uniform(),
    "uniform": lambda draws, a, b: draws.uniform(a, b),
    "randrange": lambda draws, start, stop=None: int(draws.integers(start, stop)),
    "randint": lambda draws, a, b: int(draws.integers(a, b + 1)),
    "choice": Draws.python_choice,
    "choices": Draws.python_choices,
    "sample": Draws.python_sample,
    "shuffle": Draws.shuffle,
}
_METHODS = {"generator": _GENERATOR, "legacy": _LEGACY, "python": _PYTHON}


def _cast(drawn: Numbers, dtype: Any) -> Numbers:
    return drawn.astype(dtype, copy=False) if isinstance(drawn, np.ndarray) else drawn


def _python_int(drawn: Numbers) -> Numbers:
    return drawn if np.ndim(drawn) else int(drawn)
