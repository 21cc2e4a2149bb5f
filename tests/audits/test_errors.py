"""The measure on which most exact checks rest."""

import math

import pytest

from dpcheck.audits.errors import deviation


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
        ([3, 3], 3, 1),
    ],
)
def test_one_wrong_value_shows_among_right_ones(found, expected, error):
    assert deviation(([[1, 2]], [[1, 2]]), (found, expected)) == pytest.approx(error)
