"""The record of one run's releases, in memory that Python and kernels both write."""

import ctypes
import functools
import mmap
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dpcheck.checks.tracing.recorder import (
    ENTRY,
    HEADER,
    LABEL_BYTES,
    MAX_ENTRIES,
    compiled_recorder,
)
from dpcheck.core.errors import UsageError, printable
from dpcheck.core.noise import Noise
from dpcheck.core.splitmix import seed_word
from dpcheck.core.tape_link import OPEN_TAPES, STOPPED, shape_code

_WORD, _REAL = ctypes.c_int64, ctypes.c_double
_Recorder = ctypes.CFUNCTYPE(
    _REAL, _WORD, _WORD, _REAL, _REAL, _WORD, _WORD, _REAL, _REAL, _WORD, _WORD, _WORD
)
_OWN_MODULES = ("dpcheck.core.", "dpcheck.checks.tracing.")
_HANDLE_BLOCKS: list[np.ndarray] = []
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


def _handles() -> Iterator[np.ndarray]:
    """Two words for each tape: its recorder, and its address.

    They are never freed, so a kernel that is given the Noise of a past run gets an error and not a crash.
    """
    while True:
        _HANDLE_BLOCKS.append(np.zeros((4096, 2), np.int64))
        yield from _HANDLE_BLOCKS[-1]


_HANDLES, _HANDLES_LOCK = _handles(), threading.Lock()


class Tape:
    """One row for each released number. With `forced`, releases take that tape's values while they match.

    `key` seeds `noise.rng`, anew after each release, so that two runs with one key stay in step.
    """

    def __init__(self, key: int, forced: "Tape | None", generator: type[np.random.Generator]) -> None:
        # The system commits a page only when it is written, so the tape grows without ever moving.
        memory = mmap.mmap(-1, HEADER.itemsize + MAX_ENTRIES * ENTRY.itemsize)
        header = np.frombuffer(memory, HEADER, 1)
        self._header = header[0]
        self._rows = np.frombuffer(memory, ENTRY, offset=HEADER.itemsize)
        self._forced = self._rows[:0] if forced is None else forced.entries
        self._places: dict[tuple[str, str, int], int] = {}
        self._failure: BaseException | None = None
        self.key = key
        with _HANDLES_LOCK:
            self._handle = next(_HANDLES)
        self._handle[:] = _LOADER, header.ctypes.data
        self.noise = Noise(generator(np.random.SFC64(0)), self._handle.ctypes.data)
        state_address = self.noise.rng.bit_generator.ctypes.state_address
        self._state = (ctypes.c_uint64 * 5).from_address(state_address)
        self._reseed(0)
        self._header["key"], self._header["state"] = key, state_address
        self._header["forced"], self._header["forced_count"] = self._forced.ctypes.data, len(self._forced)

    def __enter__(self) -> Noise:
        OPEN_TAPES[self.noise.tape] = self
        return self.noise

    def __exit__(self, *_: object) -> None:
        del OPEN_TAPES[self.noise.tape]
        self._handle[0] = _LOADER
        if self._failure is not None:
            raise self._failure
        if self._header["used"] > MAX_ENTRIES:
            raise UsageError(f"a traced run may release at most {MAX_ENTRIES:,} numbers; trace a shorter run")

    @property
    def entries(self) -> np.ndarray:
        return self._rows[: self._header["used"]]

    @property
    def draws(self) -> int:
        """How many half words `noise.rng` gave out since the last release."""
        return 2 * self._state[3] - (self._state[4] & 1)

    def place(self, row: int) -> str:
        """Where a row was released: its label, and for Python code its file and line."""
        number = int(self._rows[row]["place"])
        if number < 0:
            label, file, line = list(self._places)[~number]
            return printable(f"{label!r}, {file}:{line}" if label else f"{file}:{line}")
        slot = self._header["labels"][number]
        text = bytes(slot["text"][: min(slot["bytes"], LABEL_BYTES)])
        return printable(repr(text.decode(_ENCODINGS[slot["width"]], "replace"))) if text else "in a kernel"

    def record(self, law: int, scale: float, amount: float, value: Any, drawn: Any, label: str) -> np.ndarray:
        """The counterpart of the compiled recorder, for a whole release from Python."""
        shape = getattr(value, "shape", ())
        code, start = shape_code(shape) if shape else 0, int(self._header["used"])
        end = self._header["used"] = start + (value.size if shape else 1)
        if end > MAX_ENTRIES:
            raise UsageError(STOPPED)
        rows = self._rows[start:end]
        if end == start:
            return rows["released"]
        if end <= self._header["forced_count"] and self._forced[start].item()[:3] == (law, code, 0):
            drawn = self._forced["released"][start:end]
        else:
            self._header["forced_count"] = 0
        shared = (law, code, 0, self._place_number(label), self.draws % 2**16, scale, amount)
        if shape:
            rows[:] = (*shared, 0, 0)
            rows["index"], rows["value"], rows["released"] = np.arange(end - start), value.ravel(), drawn
        else:
            rows[0] = (*shared, value, drawn[0] if type(drawn) is np.ndarray else drawn)
        self._reseed(start + 1)
        return rows["released"]

    def _reseed(self, position: int) -> None:
        words = [seed_word(self.key, position, word) for word in range(3)]
        self._state[:] = [*words, 0, 0]

    def _place_number(self, label: str) -> int:
        frame: Any = sys._getframe(2)
        while _module_of(frame).startswith(_OWN_MODULES) or _module_of(frame.f_back).endswith(".stand_in"):
            frame = frame.f_back
        place = (str(label), frame.f_code.co_filename, frame.f_lineno)
        return ~self._places.setdefault(place, len(self._places))


def _module_of(frame: Any) -> str:
    return "" if frame is None else frame.f_globals.get("__name__", "")


@functools.cache
def _recorder() -> tuple[int, Callable[..., float]]:
    address = compiled_recorder().address
    return address, _Recorder(address)


@_Recorder
def _load_recorder(address: int, *entry: Any) -> float:
    """A tape's recorder until a kernel first releases, so that plain Python never waits for a compiler."""
    tape: Any = OPEN_TAPES.get(address)
    if tape is None:
        return np.nan
    try:
        tape._handle[0], recorder = _recorder()
    except BaseException as error:  # It cannot pass through compiled code, so it is raised afterwards.
        tape._failure = error
        return np.nan
    return recorder(address, *entry)


_LOADER = ctypes.cast(_load_recorder, ctypes.c_void_p).value
