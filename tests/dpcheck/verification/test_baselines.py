"""Baselines through `verify`. Each comparison has a false-alarm rate of 1e-6."""

import json
import os
from dataclasses import replace
from functools import partial

import pytest

import dpcheck
from dpcheck import UsageError
from dpcheck.audits.bandits import dp_se
from dpcheck.evidence.baselines import compare_curves
from dpcheck.verification import DP, Audit, Bound, Entry, Mutant, Rate, Trace, verify
from dpcheck.verification.baselines import curves
from dpcheck.verification.baselines.records import Key, read_baseline
from dpcheck.verification.baselines.tracking import Tracker, digest
from tests.dpcheck.checks.assertions.simulation import at_most

GRID = [100, 1000, 10_000]
UNUSED = [Mutant("never run", None)]


def regret(level=1.0, slope=0.4):
    return lambda x, rng: level * (x / 1000) ** slope * rng.uniform(0.5, 1.5)


RATE = Rate("root", run=lambda run, *rest: run(*rest), grid=GRID, bound=0.5, max_repeats=4096, mutants=UNUSED)


def entry(algorithm, *checks, name="mine"):
    privacy = (
        {"guarantee": DP(1.0), "relation": "any"} if checks and checks[0].kind in ("audit", "trace") else {}
    )
    return Entry(name=name, paper="none", algorithm=algorithm, checks=checks or [RATE], **privacy)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "baseline.json"


@pytest.fixture
def save(path):
    return partial(verify, profile="quick", save_baseline=path, seed=0)


@pytest.fixture
def compare(path):
    return partial(verify, profile="quick", baseline=path, seed=1)


def worse_figures(result):
    return {change.figure for each in result.comparisons for change in each.changes if change.is_worse}


def statuses(result):
    return [each.status for each in result.comparisons]


@pytest.mark.parametrize("claims", ["as 1 / epsilon", pytest.param("regret", marks=pytest.mark.slow)])
def test_dp_se_passes_20_times_and_is_caught_with_20_percent_more_regret(save, compare, claims):
    [whole] = dp_se.ENTRIES
    # An exact formula would catch the waste by itself, and keeps no baseline.
    measured = [check for check in whole.checks if isinstance(check, Rate | Bound) and claims in check.claim]
    real = replace(whole, checks=measured, guarantee=None)
    save(real)
    assert {compare(real, seed=seed).verdict for seed in range(1, 21)} == {"consistent"}
    # Regret is in proportion to 1 / epsilon here, so a learner that wastes a sixth of it has a fifth more.
    wasteful = replace(real, algorithm=lambda epsilon, **rest: real.algorithm(epsilon=epsilon / 1.2, **rest))
    result = compare(wasteful)
    assert {check.verdict for check in result.checks} == {"consistent"}
    assert result.verdict == "violated"
    assert "geometric mean" in worse_figures(result)


def test_a_rise_is_caught_though_the_check_stops_early_and_a_fall_passes(save, compare, path):
    assert save(entry(regret())).checks[0].result.repeats < read_baseline(path).records[0].runs
    result = compare(entry(regret(1.2)))
    assert "geometric mean" in worse_figures(result)
    assert "slope" not in worse_figures(result)
    assert result.comparisons[0].detectable < 0.2
    assert " -> " in str(result)
    assert compare(entry(regret(0.8))).verdict == "consistent"
    path.write_text(result.to_json())
    assert dpcheck.load(path).comparisons == result.comparisons


@pytest.mark.parametrize(("towards", "old", "new"), [("infinity", 0.3, 0.42), ("zero", 0.7, 0.58)])
def test_a_worse_slope_within_the_bound_is_caught(save, compare, towards, old, new):
    check = replace(RATE, towards=towards)
    save(entry(regret(slope=old), check))
    assert "slope" in worse_figures(compare(entry(regret(slope=new), check)))


def skewed(x, rng):
    return x * rng.lognormal()


def near_tie(x, rng, instance):
    return x * (1 + instance / 50) * rng.uniform(0.5, 1.5)


def on_a_step(x, rng):
    return x * (1 + (rng.random() < 0.5))


@pytest.mark.parametrize(
    ("run", "options"), [(skewed, {}), (near_tie, {"instances": range(4)}), (on_a_step, {"quantile": 0.5})]
)
@pytest.mark.parametrize("runs", [60, pytest.param(1500, marks=pytest.mark.slow)])
def test_chance_alone_seldom_fails(run, options, runs):
    def track(saved, seed):
        tracker = Tracker(key=Key("a", "b"), saved=saved, is_comparing=True, is_saving=True, false_alarm=0.1)
        check = partial(dpcheck.check_bound, run, iter([1, 10]), lambda x: 50 * x)
        return tracker.run("bound", partial(check, max_repeats=32, seed=seed, **options))

    found = [track(track(None, 2 * n).record, 2 * n + 1).comparison for n in range(runs)]
    found = [comparison.status for comparison in found if comparison]
    assert found.count("regressed") <= at_most(runs, 0.1)
    assert found.count("no worse") > runs / 2


def test_a_rare_disaster_that_only_one_side_saw_is_no_regression():
    def disaster(x, rng):
        return x * (1 + 10_000 * (rng.random() < 0.03))

    def measure(seed):
        check = partial(dpcheck.check_rate, disaster, GRID, 1.0, seed=seed)
        return curves.measure(check, Key("a", "b"), "same", 32, 1e-6)

    measured = [measure(seed) for seed in range(100)]
    found = [
        compare_curves(old, *new, "infinity", 1e-6)[0]
        for (old, _), new in zip(measured[::2], measured[1::2], strict=True)
    ]
    assert sum(any(change.is_worse for change in changes) for changes in found) <= at_most(50, 1e-6)


def test_a_rise_is_caught_on_another_worst_instance_and_in_a_quantile(save, compare):
    def family(levels):
        return lambda x, rng, instance=0: levels[instance] * rng.uniform(0.8, 1.2)

    flat = Bound("flat", run=RATE.run, grid=GRID, bound=lambda x: 9, max_repeats=4096, mutants=UNUSED)
    checks = replace(flat, instances=[0, 1]), replace(flat, claim="mostly flat", quantile=0.75)
    save(entry(family([1, 0.7]), *checks))
    assert statuses(compare(entry(family([0.7, 1]), *checks))) == ["no worse", "no worse"]
    assert statuses(compare(entry(family([0.7, 1.2]), *checks))) == ["regressed", "no worse"]
    assert statuses(compare(entry(family([1.2, 0.7]), *checks))) == ["regressed", "regressed"]


def test_a_higher_spend_is_caught_and_a_random_one_is_not_accused(save, compare):
    def spending(low, high):
        return lambda data, noise: noise.laplace(data, scale=1 / noise.rng.uniform(low, high))

    check = Trace("spends", pairs=[(0, 1)], runs=1, mutants=UNUSED)
    save(entry(spending(0.4, 0.5), check))
    assert {compare(entry(spending(0.4, 0.5), check), seed=seed).verdict for seed in range(30)} == {
        "consistent"
    }
    assert worse_figures(compare(entry(spending(0.51, 0.6), check))) == {"spend"}


def test_a_faster_machine_does_not_raise_the_spend(monkeypatch):
    def spending(data, noise):
        return noise.laplace(data, scale=1 / noise.rng.uniform(0.1, 0.9))

    def track(saved, seed):
        tracker = Tracker(key=Key("a", "b"), saved=saved, is_comparing=True, is_saving=True, false_alarm=0.02)
        return tracker.run("trace", partial(dpcheck.trace, spending, [(0, 1)], epsilon=1.0, seed=seed))

    with monkeypatch.context() as slow_machine:
        slow_machine.setattr("dpcheck.checks.tracing.search._MOST_SECONDS", 1e-12)
        saved = [track(None, seed).record for seed in range(20)]
    found = [track(record, seed).comparison.status for seed, record in enumerate(saved, 20)]
    assert found.count("regressed") <= at_most(20, 0.02)


def test_a_witness_is_tried_first_but_only_on_the_same_pairs(save, compare):
    def count(scale):
        return lambda data, rng, size: data + rng.laplace(0, scale, size)

    check = Audit("private", pairs=[(0, 3)], samples=4000, mutants=UNUSED)
    assert save(entry(count(0.5), check)).verdict == "violated"
    assert compare(entry(count(0.5), check)).checks[0].result.relation == "a saved witness"
    assert compare(entry(count(3), check)).verdict == "consistent"
    assert compare(entry(count(0.5), replace(check, pairs=[(0, 0.5)]))).verdict == "consistent"


def test_checks_that_come_go_or_change(save, compare, path):
    other = replace(RATE, claim="other")
    save([entry(regret()), entry(regret(), name="yours")])
    result = compare(entry(regret(), other))
    assert (result.verdict, statuses(result)) == ("consistent", ["new", "removed"])
    moved = entry(regret(), replace(RATE, grid=[10, 1000]))
    assert (compare(moved).verdict, statuses(compare(moved))) == ("inconclusive", ["changed"])
    assert statuses(save(moved, baseline=path)) == ["replaced"]
    assert statuses(compare(moved)) == ["no worse"]
    save(entry(regret(), other))
    assert [each.key for each in read_baseline(path).records] == [
        ("mine", "rate: other"),
        ("yours", "rate: root"),
    ]


def test_neither_a_comparison_nor_a_failure_changes_the_file(save, path):
    save(entry(regret()))
    text = path.read_text()
    assert len(text) < 400
    assert save(entry(regret(1.5)), baseline=path, seed=2).verdict == "violated"
    assert save(entry(regret(slope=0.9))).verdict == "violated"
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "not JSON"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 99'), "upgrade dpcheck"),
        (lambda text: text.replace('"value": [', '"value": [1, '), "damaged"),
        (lambda text: json.dumps([1]), "no format_version"),
    ],
)
def test_a_damaged_file_is_refused_and_kept(save, compare, path, damage, message):
    save(entry(regret()))
    path.write_text(text := damage(path.read_text()))
    for use in (save, compare):
        with pytest.raises(UsageError, match=message):
            use(entry(regret()))
    assert path.read_text() == text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(save, path, monkeypatch):
    def disk_is_full(descriptor):
        raise OSError(28, "No space left on device")

    save(entry(regret()))
    text = path.read_text()
    monkeypatch.setattr(os, "fsync", disk_is_full)
    with pytest.raises(UsageError, match="No space left"):
        save(entry(regret(2)))
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], text)


def test_a_digest_ignores_addresses_and_last_digits_and_nothing_else():
    first, second = object(), object()
    assert digest([first, 0.1 + 0.2]) == digest([second, 0.3]) != digest([second, 0.3001])
