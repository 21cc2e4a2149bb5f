"""Calls a mechanism of any form, and hands back snapshots of what it released."""

import functools
from collections.abc import Callable, Mapping, Sequence, Set, Sized
from typing import Any

import numpy as np

from dpcheck.calling.compiled import NO_RESTARTS, CompiledMechanism, Restarts, is_compiled, numba_position
from dpcheck.calling.control import Control
from dpcheck.calling.copies import lender
from dpcheck.calling.randomness import Streams
from dpcheck.calling.signature import read_signature
from dpcheck.calling.snapshot import Observer, Outputs
from dpcheck.calling.watchdog import Watchdog
from dpcheck.core.errors import UsageError, brief, positive
from dpcheck.core.noise import Noise
from dpcheck.core.types import Dataset, Mechanism, Observe, Output, Pair


class Caller:
    """Every call gets a copy of its input, and an exception is an output like any other."""

    def __init__(self, function: Mechanism, observe: Observe | None, timeout: float | None) -> None:
        self._function = function
        self._signature = read_signature(function)
        self._compiled = CompiledMechanism(function) if is_compiled(function) else None
        self._observer = Observer(observe)
        self._timeout = None if timeout is None else positive("timeout", timeout)
        self.user_code = (function, observe)
        self.is_batched = self._signature.takes("size")
        self.is_compiled = self._compiled is not None
        self.is_plain = not (self.is_batched or self.is_compiled)
        self.takes_source = self._signature.takes("rng") or self._signature.takes("noise")
        # numba's own generators take a hundred draws' time to restart, so they are restarted once a chunk.
        self.pairs_by_batch = self.is_batched or (self.is_compiled and not self.takes_source)

    def expect(self, inputs: Sequence[Dataset]) -> None:
        """Say which inputs will be compared with each other."""
        if self._compiled is not None:
            self._compiled.expect(inputs)

    def run(
        self,
        inputs: Sequence[Dataset],
        counts: Sequence[int],
        rngs: Sequence[np.random.Generator],
        coin: np.random.Generator,
    ) -> list[Outputs]:
        """The outputs on each input. `coin` orders the calls, so that time says nothing about the input."""
        watchdog = Watchdog(self._timeout)
        if self.is_plain:
            return watchdog.run(lambda: self._interleave(inputs, counts, rngs, coin, watchdog))
        outputs: list[Outputs] = [[] for _ in inputs]
        for turn, index in enumerate(coin.permutation(len(inputs)), 1):
            if counts[index]:
                work = functools.partial(self._together, inputs[index], counts[index], rngs[index], watchdog)
                drawn = self._observer.many(watchdog.run(work))
                outputs[index] = self._kept(drawn, is_last=turn == len(inputs))
        return outputs

    def run_paired(
        self, pair: Pair, count: int, control: Control, coin: np.random.Generator
    ) -> tuple[list[Outputs], bool]:
        """The outputs of `count` paired trials, and whether the streams of the two inputs kept in step.

        The two calls of a trial start from one state of the streams, and `coin` orders them.
        """
        watchdog, streams = Watchdog(self._timeout), Streams(int(coin.integers(2**63)))
        keys = coin.bit_generator.random_raw((count if self.is_plain else 1, 3))
        run = self._trial_by_trial if self.is_plain else self._side_by_side
        with control.installed() as drawing_from:

            def work() -> tuple[list[Outputs], bool]:
                with drawing_from(streams):
                    return run(pair, count, streams, np.asarray(keys), coin, watchdog)

            return watchdog.run(work)

    def _trial_by_trial(
        self,
        pair: Pair,
        count: int,
        streams: Streams,
        keys: np.ndarray,
        coin: np.random.Generator,
        watchdog: Watchdog,
    ) -> tuple[list[Outputs], bool]:
        calls = [self._caller(data, streams.generator, 1, watchdog) for data in pair]
        outputs: list[Any] = [[], []]
        observe, restart = self._observer.one, streams.restart
        for key, first in zip(keys.tolist(), coin.integers(2, size=count).tolist(), strict=True):
            for side in (first, 1 - first):
                restart(*key)
                outputs[side].append(observe(calls[side]()))
        return outputs, True

    def _side_by_side(
        self,
        pair: Pair,
        count: int,
        streams: Streams,
        keys: np.ndarray,
        coin: np.random.Generator,
        watchdog: Watchdog,
    ) -> tuple[list[Outputs], bool]:
        """Rows that were not restarted one by one are paired only if both inputs took as many draws."""
        outputs: list[Outputs] = [[], []]
        restarts, ends = None if self.pairs_by_batch else Restarts(streams.words, keys[0]), set()
        for side in coin.permutation(2):
            streams.restart(*keys[0].tolist())
            drawn = self._together(pair[side], count, streams.generator, watchdog, restarts)
            ends.add(
                streams.words.tobytes() if self.takes_source or not self.is_compiled else numba_position()
            )
            drawn = self._observer.many(drawn)
            outputs[side] = self._kept(drawn, is_last=bool(len(outputs[1 - side])))
        return outputs, restarts is not None or len(ends) == 1

    def _kept(self, drawn: Outputs, *, is_last: bool) -> Outputs:
        """A batch may be a buffer that the next call fills again."""
        return drawn.copy() if self.is_batched and not is_last else drawn

    def attempt(self, data: Dataset, rng: np.random.Generator, size: int) -> list[Output]:
        """What one call returned or raised, untouched; a batched mechanism is asked for `size` rows."""
        watchdog = Watchdog(self._timeout)
        return watchdog.run(lambda: self._together(data, size, rng, watchdog))

    def observed(self, outputs: Output) -> Outputs:
        return self._observer.many(outputs)

    def _interleave(
        self,
        inputs: Sequence[Dataset],
        counts: Sequence[int],
        rngs: Sequence[np.random.Generator],
        coin: np.random.Generator,
        watchdog: Watchdog,
    ) -> list[Outputs]:
        calls = [self._caller(data, rng, 1, watchdog) for data, rng in zip(inputs, rngs, strict=True)]
        outputs: list[Any] = [[] for _ in inputs]
        observe = self._observer.one
        for index in coin.permutation(np.repeat(np.arange(len(inputs)), counts)).tolist():
            outputs[index].append(observe(calls[index]()))
        return outputs

    def _caller(
        self, data: Dataset, rng: np.random.Generator, size: int, watchdog: Watchdog
    ) -> Callable[[], Output]:
        function, fresh = self._signature.bind(self._function, Noise(rng), size), lender(data)
        watched = self._timeout is not None

        def call() -> Output:
            if watched:
                watchdog.begin(data)
            try:
                return function(fresh())
            except (Exception, SystemExit) as error:
                return error
            finally:
                if watched:
                    watchdog.end()

        return call

    def _together(
        self,
        data: Dataset,
        size: int,
        rng: np.random.Generator,
        watchdog: Watchdog,
        restarts: Restarts | None = None,
    ) -> Output:
        size = int(size)
        if self._compiled is not None:
            arguments = self._signature.arguments(Noise(rng), size)
            calls = 1 if self.is_batched else size
            outputs = self._compiled.run(data, arguments, rng, calls, watchdog, restarts or NO_RESTARTS)
        else:
            outputs = [self._caller(data, rng, size, watchdog)()]
        return rows_of_batch(outputs[0], size) if self.is_batched else outputs


def has_first_axis(outputs: Output) -> bool:
    """Whether this can be read as one output after another."""
    ordered = isinstance(outputs, Sized) and not isinstance(outputs, str | bytes | Mapping | Set)
    return ordered and getattr(outputs, "ndim", None) != 0


def rows_of_batch(batch: Output, size: int) -> Output:
    """An exception stands for every row of its batch."""
    if isinstance(batch, BaseException):
        return [batch] * size
    has_rows = has_first_axis(batch)
    if not has_rows or len(batch) != size:
        found = f"a batch of length {len(batch)}" if has_rows else brief(batch)
        raise UsageError(
            f"a mechanism with a size parameter must return size outputs along its first axis: "
            f"asked for size={size}, it returned {found}"
        )
    return batch
