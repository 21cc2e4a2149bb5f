"""The measure on which every exact check rests."""

import math

import pytest

from dpcheck.audits.alignment.claims import deviation


@pytest.mark.parametrize(
    ("found", "expected", "error"),
    [
        (0.25, 0.5, 0.25),
        (-101, -100, 0.01),
        (math.inf, math.inf, 0),
        (3, math.inf, 1),
        (math.inf, 3, 1),
        (math.nan, 3, 1),
        (math.nan, math.nan, 1),
    ],
)
def test_one_wrong_value_shows_among_right_ones(found, expected, error):
    assert deviation(([[1, 2]], [[1, 2]]), (found, expected)) == pytest.approx(error)
