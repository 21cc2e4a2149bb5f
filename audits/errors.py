"""The two measures of how far what an algorithm found lies from what its formula gives."""

import numpy as np
from numpy.typing import ArrayLike


def deviation(*compared: tuple[ArrayLike, ArrayLike]) -> float:
    """The largest error in these pairs of found and expected values: relative above 1, and at most 1."""
    if any(np.shape(found) != np.shape(expected) for found, expected in compared):
        return 1.0
    found, expected = (
        np.concatenate([np.ravel(each) for each in side], dtype=float) for side in zip(*compared, strict=True)
    )
    with np.errstate(invalid="ignore"):
        errors = np.where(found == expected, 0, abs(found - expected) / np.maximum(abs(expected), 1))
    return float(np.fmin(errors, 1).max(initial=0))


def error(found: ArrayLike, expected: ArrayLike) -> float:
    """Relative to the largest entry expected, unless that is 0. It suits values of any scale."""
    return float(np.abs(np.subtract(found, expected)).max() / (np.abs(expected).max() or 1))
