"""The layout of a tape, and the one compiled function through which every kernel writes to it."""

import functools
from typing import Any

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from dpcheck.core.kernel_cache import cached_cfunc
from dpcheck.core.kernels import helper
from dpcheck.core.splitmix import machine_seed_word
from dpcheck.core.tape_link import RECORDER
from dpcheck.core.types import Intrinsic

# Stops a runaway loop when its tape reaches about half a gigabyte.
MAX_ENTRIES = 10_000_000
# A line of a report holds no more, and a table of this size is quick to search at each release.
LABEL_BYTES = 96
_LABELS = 256

ENTRY = np.dtype(
    [
        ("law", "i2"),
        ("shape", "i4"),
        ("index", "i4"),  # Within the release, so that 0 starts a new one.
        ("place", "i4"),  # A kernel's label, or below 0 a line of Python.
        ("draws", "u2"),  # Half words that the generator gave out since the release before.
        ("scale", "f8"),
        ("amount", "f8"),
        ("value", "f8"),
        ("released", "f8"),
    ]
)
_LABEL = np.dtype([("bytes", "i8"), ("width", "i8"), ("text", "u1", LABEL_BYTES)])
_WORDS = np.dtype([(name, "i8") for name in ("key", "state", "used", "forced", "forced_count")])
HEADER = np.dtype([*_WORDS.descr, ("labels", _LABEL, _LABELS)])
_LABELS_AT, _ROWS_AT = _WORDS.itemsize, HEADER.itemsize


@intrinsic
def _pointer(typing_context: object, address: types.Type) -> Intrinsic:
    return types.voidptr(types.int64), lambda context, builder, _, given: builder.inttoptr(
        given[0], context.get_value_type(types.voidptr)
    )


@helper
def _label_number(tape: int, address: int, size: int, width: int) -> int:
    """A label's slot in the tape's table. Slot 0 stays empty, for no label and for those that do not fit."""
    labels = carray(_pointer(tape + _LABELS_AT), _LABELS, _LABEL)
    kept = size if size < LABEL_BYTES else LABEL_BYTES
    text = carray(_pointer(address), kept, np.uint8)
    for number in range(1, _LABELS if size else 0):
        slot = labels[number]
        if slot["bytes"] == 0:
            slot["bytes"], slot["width"] = size, width
            for i in range(kept):
                slot["text"][i] = text[i]
        same = slot["bytes"] == size
        for i in range(kept if same else 0):
            same &= slot["text"][i] == text[i]
        if same:
            return number
    return 0


def _record(
    handle: int,
    law: int,
    scale: float,
    amount: float,
    shape: int,
    index: int,
    value: float,
    released: float,
    label: int,
    length: int,
    width: int,
) -> float:
    tape = carray(_pointer(handle), 2, np.int64)[1]
    header = carray(_pointer(tape), 1, _WORDS)[0]
    used = header["used"]
    header["used"] = used + 1
    if used >= MAX_ENTRIES:
        return np.nan
    if used < header["forced_count"]:
        forced = carray(_pointer(header["forced"]), used + 1, ENTRY)[used]
        if forced["law"] == law and forced["shape"] == shape and forced["index"] == index:
            released = forced["released"]
        else:
            header["forced_count"] = 0
    row = carray(_pointer(tape + _ROWS_AT), used + 1, ENTRY)[used]
    row["law"], row["shape"], row["index"] = law, shape, index
    row["scale"], row["amount"], row["value"], row["released"] = scale, amount, value, released
    if index == 0:
        # SFC64 keeps three words of state, a count of its draws and a spare half word.
        state = carray(_pointer(header["state"]), 5, np.uint64)
        row["place"], row["draws"] = (
            _label_number(tape, label, length * width, width),
            2 * np.int64(state[3]) - (np.int64(state[4]) & 1),
        )
        for word in range(3):
            state[word] = machine_seed_word(header["key"], used + 1, word)
        state[3] = state[4] = 0
    return released


@functools.cache
def compiled_recorder() -> Any:
    """A C function, with an `address`."""
    return cached_cfunc(_record, RECORDER)
