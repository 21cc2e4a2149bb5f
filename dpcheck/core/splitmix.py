"""The three words that restart a generator at a position, made without those of the positions before."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dpcheck.core.kernels import helper


def _splitmix(number: Callable[[int], Any]) -> Callable[[int, int, int], int]:
    """SplitMix64 (Steele, Lea and Flood 2014), on Python's integers or on the machine's."""
    step, first, second, mask = map(
        number, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 2**64 - 1)
    )

    def seed_word(key: int, position: int, word: int) -> int:
        bits = (number(key) + number(3 * position + word) * step) & mask
        bits = ((bits ^ (bits >> number(30))) * first) & mask
        bits = ((bits ^ (bits >> number(27))) * second) & mask
        return bits ^ (bits >> number(31))

    return seed_word


seed_word = _splitmix(int)
machine_seed_word = helper(_splitmix(np.uint64))
