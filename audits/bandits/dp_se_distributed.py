"""The claims of DP-SE without a trusted server."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from dpcheck import Noise
from dpcheck.algorithms.bandits.dp_se import dp_se_local, dp_se_polya, dp_se_shuffle, dp_se_skellam
from dpcheck.audits.bandits import decisions, mutants, privacy, rates, theory
from dpcheck.audits.bandits.dp_se import exact_checks, explicit_bound
from dpcheck.audits.bandits.rates import ONE_BETTER
from dpcheck.audits.bandits.settings import ELIMINATING, PRECISION, option
from dpcheck.audits.faults import Algorithm, Make, ignoring, with_part
from dpcheck.audits.spaces import DELTA, multiplier
from dpcheck.verification import DP, Entry, Scale, Setting

PAPER = "Chowdhury and Zhou 2023"
IDEAL = {
    "that the messages stay hidden": "the aggregator or shuffler is assumed, not built from cryptography"
}
PURE = ELIMINATING.but(precision=PRECISION)
# At a larger epsilon a few dozen fair bits do whatever it is, so that less noise is hard to come by.
APPROXIMATE = PURE.but(epsilon=Scale(0.1, 4), delta=DELTA)


def _approximate_checks(make: Make, trust: theory.Trust) -> tuple[Any, ...]:
    """For shares that sum to nearly Gaussian noise."""
    space = ONE_BETTER.but(delta=1e-6)
    too_quiet = with_part("a hundredth of the variance", make, "batch_sum", _quietened)
    return (
        *privacy.checks(make, APPROXIMATE, least_share=0.0, too_quiet=too_quiet),
        *exact_checks(make, APPROXIMATE, trust),
        rates.in_log_horizon(make, space),
        rates.in_log_horizon(
            make,
            space.but(epsilon=2.0**-10),
            lambda setting: math.sqrt(rates.log_term(setting)),
            "sqrt(ln T), for epsilon far below the gap and",
            grid=(28, 34, 41, 50, 60),
        ),
        *rates.of_batches(make, space),
        rates.in_epsilon(
            make,
            space,
            "the Gaussian noise multiplier, which is at most of order 1 / epsilon",
            lambda setting: multiplier(setting.epsilon, setting.delta),
            rates.powers(-14, -8),
            max_repeats=64,
        ),
    )


def _quietened(batch_sum: Algorithm) -> Algorithm:
    if hasattr(batch_sum, "fair_bits"):
        return batch_sum._replace(fair_bits=batch_sum.fair_bits // 100)
    return batch_sum._replace(amount=batch_sum.amount / 100)


def _counts_its_bits(setting: Setting, learner: Algorithm, rng: np.random.Generator) -> Iterator[bool]:
    """The server sees how many bits there are, so that number must not move with the rewards."""
    noise = Noise(rng)
    for size in [2] * setting.arms + [4]:
        bits = 0
        for _ in range(size):
            learner.learn(learner.act(noise), rng.normal(0.5, 0.5), noise)
            bits += learner.sent().sum()
            yield learner.sent().min() >= 0
        yield bits == size * option(setting, "precision") + theory.fair_bits(setting)


TOO_FEW_SHARES = with_part("shares sized for twice the users", dp_se_polya, "batch_sum.amount", lambda _: 0.5)

ENTRIES = (
    Entry(
        name="dp-se-local",
        paper=PAPER,
        algorithm=dp_se_local,
        space=ELIMINATING,
        guarantee=DP,
        relation=privacy.LOCAL_RELATION,
        checks=(
            *privacy.checks(dp_se_local, ELIMINATING, is_local=True),
            *exact_checks(dp_se_local, ELIMINATING, theory.LOCAL),
            rates.in_log_horizon(dp_se_local, ONE_BETTER, grid=(24, 30, 38, 48, 60)),
            *rates.of_batches(dp_se_local),
            rates.in_epsilon_squared(dp_se_local, ONE_BETTER),
        ),
        untested=rates.LOWER_BOUND,
    ),
    Entry(
        name="dp-se-polya",
        paper=PAPER,
        algorithm=dp_se_polya,
        space=PURE,
        guarantee=DP,
        relation=privacy.SECURE_RELATION,
        checks=(
            *privacy.checks(dp_se_polya, PURE, TOO_FEW_SHARES),
            *exact_checks(dp_se_polya, PURE, theory.POLYA),
            explicit_bound(dp_se_polya),
            rates.in_log_horizon(dp_se_polya, ONE_BETTER),
            *rates.of_batches(dp_se_polya),
            rates.in_epsilon(dp_se_polya, ONE_BETTER),
        ),
        untested=IDEAL,
    ),
    Entry(
        name="dp-se-skellam",
        paper=f"{PAPER}; Agarwal, Kairouz and Liu 2021",
        algorithm=dp_se_skellam,
        space=APPROXIMATE,
        guarantee=DP,
        relation=privacy.SECURE_RELATION,
        checks=_approximate_checks(dp_se_skellam, theory.SKELLAM),
        untested=IDEAL,
    ),
    Entry(
        name="dp-se-shuffle",
        paper="Tenenbaum, Kaplan, Mansour and Stemmer 2021",
        algorithm=dp_se_shuffle,
        space=APPROXIMATE,
        guarantee=DP,
        relation=f"{privacy.RELATION}; the server sees each batch's shuffled bits",
        checks=(
            *_approximate_checks(dp_se_shuffle, theory.SHUFFLE),
            decisions.follows(
                "whatever its rewards, a batch sends its codes in unary and the fewest fair bits needed",
                _counts_its_bits,
                dp_se_shuffle,
                APPROXIMATE.without("exploration", "failure_probability").but(arms=2, horizon=100),
                ignoring("precision", dp_se_shuffle, 1),
                mutants.noise_times("2% too much noise", dp_se_shuffle, 1.02),
            ),
        ),
        untested=IDEAL,
    ),
)
