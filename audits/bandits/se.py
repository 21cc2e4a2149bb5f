"""The claims of successive elimination. It cannot jump while two arms are left, so the runs are short."""

import math
from functools import partial

from dpcheck.algorithms.bandits.se import se
from dpcheck.audits.bandits import decisions, rates
from dpcheck.audits.bandits.settings import EXPLORING, FAILURE_PROBABILITY, option
from dpcheck.audits.bandits.theory import log_over_failure
from dpcheck.verification import Entry, Setting, Space

SPACE = EXPLORING.but(failure_probability=FAILURE_PROBABILITY)
_TWO_ARMS = Space(arms=2, horizon=2**15, gap=0.5)


def _radius(setting: Setting, sweeps: int) -> float:
    log_term = log_over_failure(setting, 2 * setting.arms * setting.horizon)
    return option(setting, "exploration") * math.sqrt(log_term / (2 * sweeps))


ENTRIES = (
    Entry(
        name="se",
        paper="Even-Dar, Mannor and Mansour 2006",
        algorithm=se,
        space=SPACE,
        checks=(
            decisions.follows(
                "after n sweeps it drops the arms more than 2 sqrt(ln(2 K T / p) / 2n) behind, and no others",
                partial(decisions.eliminating, _radius, doubles=False),
                se,
                SPACE,
            ),
            rates.in_log_horizon(
                se, _TWO_ARMS, lambda setting: setting.log2_horizon, run=rates.regret, max_repeats=2048
            ),
            rates.at_worst_gap(
                se, _TWO_ARMS, grid=rates.powers(9, 14), instances=rates.GAPS[:22:2], max_repeats=2048
            ),
            rates.in_gap(
                se, _TWO_ARMS, grid=(0.1, 0.17, 0.28, 0.48, 0.8), run=rates.regret, max_repeats=2048
            ),
        ),
    ),
)
