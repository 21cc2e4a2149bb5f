"""Formulas that hold but for rounding."""

import json
import math

import numpy as np
import pytest

import dpcheck
from dpcheck import UsageError
from dpcheck.verification import Bound, Entry, Exact, Mutant, Scale, Space, verify

GROSS = [Mutant("gross", [1.0])]


def entry(algorithm, *checks, **options):
    """By default the algorithm is just its own errors."""
    checks = checks or [Exact("it agrees", errors=lambda errors, rng: errors, mutants=GROSS, **options)]
    return Entry(name="mine", paper="folklore", algorithm=algorithm, checks=checks)


@pytest.mark.parametrize(
    ("errors", "verdict"),
    [
        (0.0, "consistent"),
        ([1e-6, -1e-6, 0, np.zeros((2, 3)), np.zeros(())], "consistent"),
        (np.array([0, 1.1e-6, 0]), "violated"),
        ([0, -1.1e-6], "violated"),
        ([0, math.nan], "violated"),
        (math.inf, "violated"),
        ([0, np.eye(2)], "violated"),
        ([], "inconclusive"),
    ],
)
def test_one_error_beyond_the_tolerance_is_a_violation(errors, verdict, tmp_path):
    result = verify(entry(errors))
    assert result.verdict == verdict
    (path := tmp_path / "result.json").write_text(result.to_json())
    assert str(dpcheck.load(path)) == str(result)
    path.write_text(json.dumps(json.loads(result.to_json())["checks"][0]["result"]))
    assert str(dpcheck.load(path)).startswith(verdict)


def test_it_stops_at_the_first_violation_and_says_which():
    def errors(algorithm, rng):
        yield from (0.0, 0.0, 0.25)
        raise AssertionError("out of step")

    result = verify(entry(None, Exact("it agrees", errors=errors, mutants=GROSS)))
    assert "comparison 3 has an error of 0.25" in str(result)
    assert "comparison 3 has an error of 0.25" in result.to_html(pictures=0)


def test_runs_differ_and_the_seed_repeats_them():
    def largest(runs, seed):
        check = Exact("small", errors=lambda _, rng: rng.random(), tolerance=1, runs=runs, mutants=GROSS)
        return verify(entry(None, check), seed=seed, profile="quick").checks[0].result.error

    assert largest(1, seed=1) == largest(1, seed=1) != largest(1, seed=2)
    assert largest(500, seed=None) > 0.95  # Fails with chance 0.95^500, under 1e-11.


def test_a_failure_names_its_setting():
    check = Exact(
        "the scale is 1 / epsilon",
        over=Space(epsilon=Scale(0.1, 10)),
        errors=lambda setting, scale, rng: scale(setting.epsilon) * setting.epsilon - 1,
        mutants=[Mutant("squared", lambda epsilon: epsilon**-2)],
    )
    assert verify(entry(lambda epsilon: 1 / epsilon, check)).verdict == "consistent"
    [outcome] = verify(entry(lambda epsilon: 1 / max(epsilon, 1), check), profile="quick").checks
    assert outcome.verdict == "violated"
    assert float(dict(outcome.setting)["epsilon"]) < 1


def test_other_rounding_is_no_regression_even_against_a_baseline_of_a_bound(tmp_path):
    path = tmp_path / "baseline.json"
    verify(entry([1e-16]), save_baseline=path)
    assert dpcheck.load(path).records == ()
    verify(entry([1e-16], bound(1e-6)), save_baseline=path)
    assert verify(entry([3e-16], bound(1e-6)), baseline=path).verdict == "violated"
    assert verify(entry([3e-16]), baseline=path).verdict == "consistent"


def bound(most):
    options = {"grid": [1], "bound": lambda _: most, "max_repeats": 64, "mutants": GROSS}
    return Bound("it agrees", run=lambda errors, x, rng: errors[0], **options)


def test_a_baseline_of_zeros_claims_no_share_and_still_sees_a_rise(tmp_path):
    verify(entry([0.0], bound(0.1)), save_baseline=(path := tmp_path / "baseline.json"))
    assert "[could see no rise as a share]" in str(verify(entry([0.0], bound(0.1)), baseline=path))
    assert verify(entry([0.05], bound(0.1)), baseline=path).verdict == "violated"


@pytest.mark.parametrize(
    ("errors", "options", "message"),
    [
        (None, {}, "must return or yield numbers, got None"),
        (["0"], {}, "must return or yield numbers"),
        ({0: 5.0}, {}, "must return or yield numbers"),
        (np.allclose(1, 2), {}, "not True or False"),
        ([np.isclose([1], [2])], {}, "not True or False"),
        (0.0, {"runs": 0}, "runs"),
        (0.0, {"tolerance": -1}, "tolerance"),
    ],
)
def test_misuse_is_named(errors, options, message):
    with pytest.raises(UsageError, match=message):
        verify(entry(errors, **options))
