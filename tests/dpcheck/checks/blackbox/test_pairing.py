"""When trials are paired, and what that catches. A true claim is accused with probability 1e-6."""

import copy
import itertools
import random
import re
import secrets

import numba
import numpy as np
import pytest

import dpcheck
from dpcheck import UsageError
from dpcheck.checks.blackbox.search.counting import count_options, tally, tally_trials
from dpcheck.core.accounting import gaussian_sigma
from tests.dpcheck.checks.assertions.simulation import at_most

ONE = [(0.0, 1.0)]
HELD = np.random.default_rng()
STATE = np.random.RandomState()


def audit(mechanism, pairs=ONE, **options):
    usual = {"epsilon": 0.1, "samples": 30_000, "confidence": 1 - 1e-6, "seed": 0}
    return dpcheck.audit(mechanism, pairs, **usual | options)


def with_rng(data, rng):
    return data + rng.laplace(0.0, 5.0)


def with_global_state(data):
    return data + np.random.laplace(0.0, 5.0)


FORMS = {
    "rng": with_rng,
    "noise": lambda data, noise: noise.laplace(data, 5.0),
    "batch": lambda data, rng, size: data + rng.laplace(0, 5, size),
    "global state": with_global_state,
    "a new generator": lambda data: data + np.random.default_rng().laplace(0, 5),
    "a held generator": lambda data: data + HELD.laplace(0, 5),
    "random": lambda data: data + random.expovariate(0.2) - secrets.SystemRandom().expovariate(0.2),
    "jitted": numba.njit(with_rng),
    "jitted, on its own generator": numba.njit(with_global_state),
}


@pytest.mark.parametrize("form", FORMS)
def test_half_the_noise_at_a_small_epsilon_is_caught_from_few_calls(form):
    result = audit(FORMS[form])
    assert (result.verdict, result.paired, result.why_unpaired) == ("violated", True, None)
    assert "same randomness" in str(result)


def test_a_seed_repeats_an_audit_of_code_with_its_own_randomness():
    assert audit(with_global_state) == audit(with_global_state)


def counted(data, rng, calls=itertools.count()):  # noqa: B008
    return next(calls), data + rng.laplace(0, 10)


def pooled(data, rng, pool=[]):  # noqa: B006
    if not pool:
        pool.extend(rng.laplace(0, 10, 100))
    return data + pool.pop()


def pooled_on_one_input(data, rng):
    return pooled(data, rng) if data > 1 else data / 100 + rng.laplace(0, 10)


def swapped_rows(data, rng, size):
    noise = rng.laplace(0, 10, size)
    return data + (-noise[::-1] if data else noise)


UNPAIRED = {
    "a counter": (counted, "does not repeat"),
    "a pool": (pooled, "does not repeat"),
    "spawned generators": (lambda data, rng: data + rng.spawn(1)[0].laplace(0, 10), "does not repeat"),
    "drift": (lambda data, rng, size: data + rng.laplace(0, 10, size + int(data))[:size], "numbers of draws"),
    "swapped rows": (swapped_rows, "would not help"),
}


@pytest.mark.parametrize("name", UNPAIRED)
def test_what_cannot_be_paired_gets_the_coin_and_the_reason(name):
    mechanism, words = UNPAIRED[name]
    result = audit(mechanism, samples=4000)
    assert (result.verdict != "violated", result.paired) == (True, False)
    assert words in result.why_unpaired
    assert result.why_unpaired in str(result)


def test_control_is_tested_again_on_the_pair_that_is_chosen():
    result = audit(pooled_on_one_input, [(0.0, 1.0), (0.0, 30.0)], samples=4000)
    assert (result.witness.pair, result.paired) == ((0.0, 30.0), False)


def test_batches_that_drift_only_in_the_trials_are_judged_side_by_side():
    rows = [0]

    def mechanism(data, rng, size):
        rows[0] += size
        return data + rng.laplace(0, 2, size + int(data) * (rows[0] > 20_000))[:size]

    result = audit(mechanism, epsilon=None, samples=40_000, workers=1)
    assert (result.paired, result.witness.joint, result.witness.pair) == (False, None, ONE[0])
    assert "numbers of draws" in result.why_unpaired
    assert 0.1 < result.epsilon_lower < 0.5


def reseeds_afterwards(data):
    noise = np.random.laplace(0, 10)
    np.random.seed(7)
    return data + noise


def twins(first=np.random.default_rng(1), second=np.random.default_rng(1)):  # noqa: B008
    return lambda data: data + first.laplace(0, 20) - second.laplace(0, 20)


@pytest.mark.parametrize(
    "mechanism", [lambda data: data + copy.deepcopy(STATE).laplace(0, 10), reseeds_afterwards, twins()]
)
def test_control_does_not_hide_noise_that_is_reused(mechanism):
    result = audit(mechanism, samples=1000)
    assert (result.verdict, result.paired) == ("violated", False)
    np.random.seed()


def test_pairing_can_be_turned_off():
    assert "turned off" in audit(with_rng, paired=False, samples=1000).why_unpaired
    with pytest.raises(UsageError, match="paired must be True or False, got 'no'"):
        audit(with_rng, paired="no")


def test_a_paired_witness_is_saved_and_replayed_with_its_mirror(tmp_path):
    found = audit(FORMS["batch"], epsilon=0.17, samples=300_000)
    (path := tmp_path / "result.json").write_text(found.to_json())
    assert dpcheck.load(path) == found
    again = dpcheck.replay(path, FORMS["batch"], seed=1)
    assert (again.verdict, again.paired, again.witness.mirror) == ("violated", True, found.witness.mirror)
    fixed = dpcheck.replay(path, lambda data, rng, size: data + rng.laplace(0, 1 / 0.17, size), seed=1)
    assert fixed.verdict == "consistent"
    assert not dpcheck.replay(path, FORMS["batch"], paired=False, samples=2000).paired


def three_quarters_of_the_noise(data, rng, size):
    return data + rng.normal(0, 0.75 * gaussian_sigma(1.0, 1e-5), size)


def squeezed_tails(data, rng, size):
    return 1 / (1 + np.exp(-2 * (data + rng.normal(0, 0.55 * gaussian_sigma(1.0, 1e-5), size))))


def giveaway_beside_tails_that_start_like_a_gaussians(data, rng, size):
    return np.where(rng.random(size) < 0.0025 * data, np.nan, data + rng.logistic(size=size))


def skips_the_noise(data, rng, size):
    return data + rng.laplace(size=size) * (rng.random(size) > 2e-4)


def odd_value(data, rng, size):
    return np.where(rng.random(size) < 1e-4 * data, 0.5, data + rng.laplace(size=size))


def one_jump(data, rng, size):
    steps = rng.normal(size=(size, 100))
    steps[np.arange(size), rng.integers(100, size=size)] += 2 * data
    return steps.cumsum(axis=1)


def thin_shift(data, rng, size):
    return rng.normal(size=(size, 1200)) + 0.02 * data * np.resize([1, -1, -1], 1200)


FAINT = {
    three_quarters_of_the_noise: ({"delta": 1e-5, "samples": 800_000}, "output"),
    squeezed_tails: ({"delta": 1e-5, "samples": 300_000}, "output"),
    giveaway_beside_tails_that_start_like_a_gaussians: ({"delta": 1e-5, "samples": 300_000}, "NaN"),
    skips_the_noise: ({"samples": 10**6}, "output == "),
    odd_value: ({"samples": 2 * 10**6}, "output == 0.5"),
    one_jump: ({"delta": 1e-5, "samples": 30_000}, "max(diff(output))"),
    thin_shift: ({"delta": 1e-5, "samples": 30_000}, "score("),
}


@pytest.mark.parametrize("mechanism", [mechanism for mechanism in FAINT if mechanism is not thin_shift])
def test_a_faint_leak_is_caught_and_named(mechanism):
    """At four times in five or better, nine audits all miss with probability under 1e-6."""
    options, words = FAINT[mechanism]
    results = (audit(mechanism, epsilon=1.0, confidence=0.95, seed=seed, **options) for seed in range(9))
    assert any(result.verdict == "violated" and words in result.witness.event for result in results)


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", FAINT)
def test_a_faint_leak_is_caught_four_times_in_five(mechanism):
    options = {"epsilon": 1.0, "confidence": 0.95, **FAINT[mechanism][0]}
    misses = sum(audit(mechanism, seed=seed, **options).verdict != "violated" for seed in range(40))
    assert misses <= at_most(40, 0.2)


@pytest.mark.parametrize(
    ("mechanism", "words"),
    [
        (lambda data, rng: np.nan if data else rng.laplace(0, 30), "output is NaN"),
        (lambda data, rng: 12.337 * data + round(rng.laplace(), 2), r"output [<>]"),
    ],
)
def test_the_witness_is_the_plainest_that_refutes(mechanism, words):
    assert re.match(words, audit(mechanism, epsilon=1.0, confidence=0.95).witness.event)


def test_the_search_counts_the_trials_in_which_both_outputs_meet_a_condition():
    codes = np.random.default_rng(0).integers(6, size=(2, 1, 500)).astype(np.uint8)
    ranges = [(0, 1), *((k, k + 1) for k in range(1, 6)), *((1, k) for k in range(2, 7)), (2, 6), (4, 6)]
    options = np.array([(*ends, negated) for ends in ranges for negated in (0, 1)]).T
    met = ((codes[..., None] >= options[0]) & (codes[..., None] < options[1])) != options[2]
    weights, rows = np.ones((2, 500)), np.tile(np.arange(500), (2, 1))
    trials = tally_trials(codes, weights[0], rows[0], 6)
    counts = count_options(tally(codes, weights, rows, 6), trials, options)
    assert counts.tolist() == np.vstack([met[:, 0].sum(axis=1), met.all(axis=0)[0].sum(axis=0)]).tolist()
