"""The first few calls: does the mechanism work at all, on which kind of dataset, and how fast?"""

import hashlib
import itertools
import math
import pickle
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from dpcheck.calling.snapshot import width_of
from dpcheck.checks.blackbox.sampling import LEAST_SAMPLES, Chunk, Phase, Sampler
from dpcheck.checks.blackbox.search.find import warm_up
from dpcheck.core.errors import CannotCompileError, UsageError, brief, describe_error, printable
from dpcheck.core.seeds import stream
from dpcheck.core.types import Dataset, Output, Pair

_BATCH = 3  # Rows of a first batch: few, but enough to show that `size` is obeyed.
# Calls that all raise before the mechanism counts as broken: the larger number if they are quick.
_LEAST_ATTEMPTS, _MOST_ATTEMPTS, _QUICK_SECONDS = 1000, 10_000, 2.0
_LEAST_BATCHES = 48  # A first stage of the search, and the batches that the first look compares.
_ROOM = 200  # Advice only: from the fewest calls that can be run, to enough for a verdict.
_MOSTLY_OVERHEAD = 1e-3
"""A few rows that take fewer seconds than this say little about the pace of many."""


def _attempt(sampler: Sampler, data: Dataset, times: int = 1) -> Sequence[Output]:
    rows = times * (_BATCH if sampler.mechanism.is_batched else 1)
    # Here and below, shares of the budget under a third keep most of it for the audit itself.
    size = int(np.clip(sampler.budget.calls_until(0.3), 1, rows))
    outputs = sampler.mechanism.attempt(data, stream(sampler.seed, Phase.PROBE, sampler.budget.calls), size)
    sampler.budget.charge(size, Phase.PROBE)
    return outputs


def _raised(outputs: Sequence[Output]) -> BaseException | None:
    return outputs[0] if isinstance(outputs, list) and isinstance(outputs[0], BaseException) else None


def errors_on(sampler: Sampler, inputs: list[Dataset]) -> Iterator[BaseException | None]:
    """What the mechanism raises on each input, for as long as a small part of the budget lasts."""
    sampler.mechanism.expect(inputs)
    for index, data in enumerate(inputs):
        # Compilation is off the clock.
        is_late = index >= 2 and not sampler.mechanism.is_compiled and sampler.budget.seconds_until(0.1) < 0
        if is_late or sampler.budget.calls_until(0.2) <= 0:
            return
        try:
            yield _raised(_attempt(sampler, data))
        except CannotCompileError as refusal:
            yield refusal


def _place(error: BaseException) -> str:
    """The line of the mechanism itself at which it failed; the first frame is the caller's."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    return printable(f" ({Path(frames[0].filename).name}, line {frames[0].lineno})") if frames else ""


def probe(sampler: Sampler, pairs: list[Pair]) -> str | None:
    """Call until an output is returned, and note its size and cost. Say why, if the clock fits no audit."""
    budget, inputs = sampler.budget, [data for pair in pairs for data in pair]
    sampler.mechanism.expect(inputs)
    for attempts, data in enumerate(itertools.cycle(inputs), start=1):
        outputs = _attempt(sampler, data)
        if (error := _raised(outputs)) is None:
            break
        most = _MOST_ATTEMPTS if budget.elapsed < _QUICK_SECONDS else _LEAST_ATTEMPTS
        if attempts >= max(most, len(inputs)) or (attempts >= 2 and budget.spent > 0.25):
            raise UsageError(
                f"the mechanism raised an exception on all {attempts:,} calls, so there is nothing to audit; "
                f"on the input {brief(data)}: {describe_error(error)}{_place(error)}"
            ) from error
    sampler.records = max(len(data) if type(data) is list else 1 for data in inputs)
    sampler.width = max(1, *map(width_of, sampler.mechanism.observed(outputs)))
    if sampler.mechanism.is_compiled and not sampler.mechanism.is_batched and budget.has_clock:
        sampler.chunk(Phase.PROBE, [data], [2]).run()  # Compiles the loop.
        budget.charge(2, Phase.PROBE)
    if budget.has_clock:
        sampler.seconds_per_call, one_call = _measure_pace(sampler, data)
        calls = _LEAST_BATCHES if sampler.mechanism.is_batched else LEAST_SAMPLES // 2
        if calls * one_call > budget.seconds:
            return (
                f"a call takes {one_call:.2g} seconds, so the clock allows too few; give it "
                f"seconds={math.ceil(_ROOM * calls * one_call):_} or more, or log outputs for audit_outputs"
            )
    if sampler.workers.remote or not budget.has_clock:  # A seeded result may not depend on the workers.
        _leave_identical_streams(sampler, inputs[-1])
    warm_up()
    budget.forgive_start_up()
    return None


def _measure_pace(sampler: Sampler, data: Dataset) -> tuple[float, float]:
    """The seconds that an output adds, and that the smallest call takes.

    A slow batch may be slow to start or slow for each row: a longer one tells which.
    """

    def timed(times: int) -> tuple[float, int]:
        began, calls = time.perf_counter(), sampler.budget.calls
        _attempt(sampler, data, times)
        return max(time.perf_counter() - began, 1e-9), sampler.budget.calls - calls

    seconds, rows = timed(1)
    # A call that is slow only once, as when it compiles or loads something, must not end the audit.
    if sampler.mechanism.is_plain and seconds * LEAST_SAMPLES > sampler.budget.seconds > seconds * 2:
        seconds = min(seconds, timed(1)[0])
    if sampler.mechanism.is_plain:
        return seconds, seconds
    # Vectorised rows are taken to cost 1/64 of the call, until the search has timed them.
    if seconds < _MOSTLY_OVERHEAD or seconds > sampler.budget.seconds / 2:
        return seconds / 64, seconds / rows
    longer = timed(2)[0]
    pace = max((longer - seconds) / rows, seconds / 64)
    return pace, max(min(seconds, longer) - (rows - 1) * pace, 0.0)


def _fingerprint(chunk: Chunk) -> list[bytes]:
    keys = [hashlib.sha256(pickle.dumps(output)).digest() for output in chunk.run()[0]]
    time.sleep(0.05)  # Leaves the next task to another worker.
    return keys


def _leave_identical_streams(sampler: Sampler, data: Dataset) -> None:
    """Workers notice the state that a task changes, unless it is out of Python's sight, as in a C library."""
    tasks = 4  # Enough to reach two workers. Together they take at most 2% of the budget.
    calls = min(sampler.budget.samples, sampler.budget.seconds / sampler.seconds_per_call)
    size = int(min(0.02 * calls / tasks, 48 if sampler.mechanism.is_plain else 256))
    if size < 2:
        return
    chunks = [sampler.chunk(Phase.PROBE, [data], [size]) for _ in range(tasks)]
    sampler.budget.charge(tasks * size, Phase.PROBE)
    if not sampler.workers.remote:  # The calls are still made, so that any state is the same on any workers.
        list(sampler.workers.map(Chunk.run, chunks))
        return
    for first, second in itertools.combinations(sampler.workers.map(_fingerprint, chunks), 2):
        shares = np.array(list(Counter(first).values())) / size
        # Equal streams count only if chance would give them under once in 1e9, by their entropy.
        if first == second and size * shares @ np.log(shares) < np.log(1e-9):
            sampler.workers.leave_copies()
            return
