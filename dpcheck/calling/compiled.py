"""Loops a jitted mechanism in compiled code, each time on an untouched input."""

import functools
import inspect
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError
from numba.extending import is_jitted, overload

from dpcheck.calling.copies import copier, is_immutable
from dpcheck.calling.watchdog import Watchdog
from dpcheck.core.borrowing import borrowed
from dpcheck.core.errors import CannotCompileError
from dpcheck.core.kernels import inlined_kernel, kernel
from dpcheck.core.splitmix import machine_seed_word
from dpcheck.core.types import Dataset, Implementation, Mechanism, Output

# Long beside the cost of entering a kernel, and short beside a person's patience.
_SLICE_SECONDS = 0.01
# A few calls that happened to be quick must not start a slice that runs for minutes.
_SLICE_GROWTH = 16

_Arguments = tuple[object, ...]


class Restarts(NamedTuple):
    """Before each call, `words`, the state of the generator, is made anew from the `key` and the row."""

    words: np.ndarray
    key: np.ndarray


NO_RESTARTS = Restarts(np.zeros(0, np.uint64), np.zeros(0, np.uint64))


def is_compiled(function: object) -> bool:
    return bool(is_jitted(function.func if isinstance(function, functools.partial) else function))


def _as_array(output: Output) -> Output:
    """A tuple of one type of number is looped as an array, so it is one wherever it is seen."""
    numbers = type(output) is tuple and {type(item) for item in output} in ({float}, {int}, {bool})
    return np.array(output) if numbers else output


@dataclass
class _Input:
    """What has been learnt about one input. `data` is `given` as numba takes it."""

    given: Dataset
    data: Dataset
    loops: list[str]
    compiled: set[str] = field(default_factory=set)
    rows_per_slice: int = 1

    def copier(self) -> Callable[[], Dataset]:
        return self.data.copy if isinstance(self.data, numba.typed.List) else copier(self.data)

    def slices(self, loop: str, count: int, watchdog: Watchdog) -> Iterator[slice]:
        """Rows 1 to `count`, a few milliseconds at a time, so that Ctrl-C and timeouts are noticed."""
        if loop not in self.compiled:
            yield slice(1, 1)  # Compiles, with nobody watching.
            self.compiled.add(loop)
        start = 1
        while start < count:
            rows, began = min(self.rows_per_slice, count - start), time.perf_counter()
            watchdog.begin(self.given)
            yield slice(start, start + rows)
            watchdog.end()
            fitting = int(rows * _SLICE_SECONDS / (time.perf_counter() - began))
            self.rows_per_slice = 1 + min(fitting, _SLICE_GROWTH * self.rows_per_slice)
            start += rows


class CompiledMechanism:
    """Tries the fastest loop first: into one array, then into a list, then call by call from Python.

    A slower one starts again from the same random state, so all three give the same outputs.
    """

    def __init__(self, function: Mechanism) -> None:
        bound: Any = function if isinstance(function, functools.partial) else functools.partial(function)
        self._function, self._before, self._keywords = bound.func, bound.args, bound.keywords
        self._signature = inspect.signature(self._function.py_func)
        self._inputs: dict[int, _Input] = {}
        self._example_item: object = 0.0

    def expect(self, inputs: Sequence[Dataset]) -> None:
        """An empty list takes the type of the other lists, or the type of an output could tell it apart."""
        self._example_item = next((data[0] for data in inputs if type(data) is list and data), 0.0)
        self._inputs.clear()

    def run(
        self,
        data: Dataset,
        supplied: Mapping[str, object],
        rng: np.random.Generator,
        count: int,
        watchdog: Watchdog,
        restarts: Restarts,
    ) -> np.ndarray | list[Output]:
        """`count` outputs, with exceptions among them."""
        call = self._signature.bind(*self._before, data, **self._keywords, **supplied)
        call.apply_defaults()
        after = call.args[len(self._before) + 1 :]
        known = self._inputs.get(id(data))
        if known is None or known.given is not data:
            known = self._inputs[id(data)] = self._admit(data, after)
        fresh, start = known.copier(), rng.bit_generator.state

        def once(row: int) -> Output:
            _restart(*restarts, row)
            watchdog.begin(data)
            try:
                return _as_array(self._function(*self._before, fresh(), *after))
            except (Exception, SystemExit) as error:
                return error
            finally:
                watchdog.end()

        def restart() -> Output:
            rng.bit_generator.state = start
            if not supplied:
                _seed_numba(*map(int, rng.integers(2**32, size=2)))
            return once(0)

        for loop in known.loops if count > 1 else ():
            fill = self._into_array if loop == "array" else self._into_list
            try:
                slices = known.slices(loop, count, watchdog)
                return fill(restart(), known.data, after, count, slices, restarts)
            except (Exception, SystemExit):
                watchdog.end()
                known.loops = [other for other in known.loops if other != loop]
        return [restart(), *map(once, range(1, count))]

    def _admit(self, given: Dataset, after: _Arguments) -> _Input:
        """What numba refuses is misuse, never an output."""
        data = given
        try:
            if type(given) is list and not given:
                data = numba.typed.List.empty_list(numba.typeof(self._example_item))
            _accept(data)
            kinds = tuple(map(numba.typeof, (*self._before, data, *after)))
            if numba.typeof(self._function).get_call_type(self._function.typingctx, kinds, {}) is None:
                raise TypeError("no signature matches")
        except (NumbaError, TypeError, ValueError) as error:
            raise CannotCompileError.of(given, error) from error
        is_flat_list = isinstance(data, list | numba.typed.List) and all(map(is_immutable, data))
        copies_in_kernels = is_flat_list or isinstance(data, np.ndarray) or is_immutable(data)
        return _Input(given, data, ["array", "list"] if copies_in_kernels else [])

    def _into_array(
        self,
        first: Output,
        data: Dataset,
        after: _Arguments,
        count: int,
        slices: Iterator[slice],
        restarts: Restarts,
    ) -> np.ndarray:
        if not isinstance(first, int | float | np.ndarray) or np.asarray(first).dtype.kind not in "biuf":
            raise TypeError("the output is not numeric")
        outputs = np.empty((count, *np.shape(first)), np.asarray(first).dtype)
        outputs[0] = first
        spare = data.copy(order="K") if isinstance(data, np.ndarray) else data
        fill = functools.partial(_fill_array, self._function, self._before, data, spare, after, *restarts)
        if not all(fill(outputs, rows.start, rows.stop) for rows in slices):
            raise TypeError("the outputs differ in shape")
        return outputs

    def _into_list(
        self,
        first: Output,
        data: Dataset,
        after: _Arguments,
        count: int,
        slices: Iterator[slice],
        restarts: Restarts,
    ) -> list[Output]:
        collect = functools.partial(_collect, self._function, self._before, data, after, *restarts)
        return [first, *(_as_array(output) for rows in slices for output in collect(rows.start, rows.stop))]


@kernel
def _accept(data: Dataset) -> None:
    """Fails where numba cannot take the input."""


@kernel
def _seed_numba(first: int, second: int) -> None:
    """numba's own generators, one pair to a thread, which a jitted f(data) draws from."""
    np.random.seed(first)  # noqa: NPY002
    random.seed(second)


@kernel
def numba_position() -> tuple[float, float]:
    """The next draws of those generators, which tell how far each has gone."""
    return np.random.random(), random.random()  # noqa: NPY002


@inlined_kernel
def _restart(words: np.ndarray, key: np.ndarray, row: int) -> None:
    """As `Streams.restart` does, unless there is no key. Reading the words from an array would cost more."""
    if len(key):
        for word in range(3):
            words[word] = machine_seed_word(key[word], row, word)
        words[3] = words[4] = 0


@kernel
def _fill_array(
    function: Mechanism,
    before: _Arguments,
    data: Dataset,
    spare: Dataset,
    after: _Arguments,
    words: np.ndarray,
    key: np.ndarray,
    outputs: np.ndarray,
    start: int,
    stop: int,
) -> bool:
    words, key = borrowed(words), borrowed(key)  # Counting references to them would cost half a draw.
    for row in range(start, stop):
        _restart(words, key, row)
        if not _store(outputs, row, function(*(before + (_fresh(data, spare),) + after))):  # noqa: RUF005
            return False
    return True


@kernel
def _collect(
    function: Mechanism,
    before: _Arguments,
    data: Dataset,
    after: _Arguments,
    words: np.ndarray,
    key: np.ndarray,
    start: int,
    stop: int,
) -> list[Output]:
    outputs = []
    for row in range(start, stop):
        _restart(words, key, row)
        # An output may be a view of its input, so these calls cannot share a spare.
        outputs.append(function(*(before + (_fresh(data, None),) + after)))  # noqa: RUF005
    return outputs


def _fresh(data: Dataset, spare: Dataset) -> Dataset:
    """In a kernel, an untouched copy of the input, made in `spare` if that is an array."""
    raise NotImplementedError


@overload(_fresh, strict=False)
def _fresh_in_kernels(data: types.Type, spare: types.Type) -> Implementation:
    def refill(data: np.ndarray, spare: np.ndarray) -> np.ndarray:
        source, target = data.flat, spare.flat
        for index in range(data.size):
            target[index] = source[index]
        return spare

    if isinstance(spare, types.Array):
        return refill
    if isinstance(data, types.Array | types.List | types.ListType):
        return lambda data, spare: data.copy()
    return lambda data, spare: data


def _store(outputs: np.ndarray, row: int, output: Output) -> bool:
    """In a kernel, write an output into its row, unless its shape is another."""
    raise NotImplementedError


@overload(_store, strict=False)
def _store_in_kernels(outputs: types.Type, row: types.Type, output: types.Type) -> Implementation:
    def array(outputs: np.ndarray, row: int, output: np.ndarray) -> bool:
        if output.shape != outputs.shape[1:]:
            return False
        source, target = output.flat, outputs[row].flat
        for index in range(output.size):
            target[index] = source[index]
        return True

    def numbers(outputs: np.ndarray, row: int, output: tuple[float, ...]) -> bool:
        for index in range(len(output)):
            outputs[row, index] = output[index]
        return True

    def number(outputs: np.ndarray, row: int, output: float) -> bool:
        outputs[row] = output
        return True

    if isinstance(output, types.Array):
        return array
    return numbers if isinstance(output, types.UniTuple) else number
