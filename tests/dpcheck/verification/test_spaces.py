"""Spaces of settings: what every draw reaches, and what `verify` makes of a fault at some settings."""

import math
import shlex
from dataclasses import replace
from functools import cache, partial
from itertools import combinations, product

import cloudpickle
import pytest

import dpcheck
from dpcheck import UsageError
from dpcheck.verification import (
    DP,
    Bound,
    Derived,
    Entry,
    Mean,
    Mutant,
    OneOf,
    Rate,
    Scale,
    Size,
    Space,
    Trace,
    verify,
)

SPACE = Space(epsilon=Scale(0.1, 10), radius=Scale(0.1, 10), copies=Size(1, 12), clip=OneOf("box", "ball"))


def copier(*, epsilon, radius=1.0, copies=1, clip="box"):
    def mechanism(data, noise):
        value = min(max(data[0], -radius), radius)
        return [noise.laplace(value, scale=2 * radius * copies / epsilon) for _ in range(copies)]

    return mechanism


def faulty(factor):
    """Spends `factor(**settings)` times its epsilon."""
    return lambda **settings: copier(**settings | {"epsilon": settings["epsilon"] * factor(**settings)})


SQUARED = faulty(lambda epsilon, **_: epsilon)
TRACE = Trace(
    "spends epsilon",
    pairs=lambda setting: [([-setting.radius], [9 * setting.radius])],
    runs=1,
    least_share=0.999,
    mutants=[Mutant("epsilon squared", SQUARED)],
)
ENTRY = Entry(
    name="copier",
    paper="folklore",
    algorithm=copier,
    space=SPACE,
    guarantee=DP,
    relation="any",
    checks=[TRACE],
)
RATE = Rate(
    "grows as a root",
    over=Space(level=Scale(2, 9), root=Derived("sqrt(users)", lambda setting: setting.users**0.5)),
    run=lambda setting, factor, rng: factor * setting.level * setting.root * rng.uniform(0.9, 1.1),
    varies="users",
    grid=[10, 100, 1000],
    bound=lambda setting: setting.root,
    max_repeats=256,
    mutants=[Mutant("never run", None)],
)
CURVE = Entry(name="curve", paper="folklore", algorithm=1.0, checks=[RATE])


def strata(setting):
    size = "one" if setting.copies == 1 else setting.copies.bit_count() == 1
    return setting.epsilon > 1, setting.radius > 1, size, setting.clip


@pytest.mark.parametrize("seed", range(20))
def test_any_seed_reaches_every_pair_of_strata(seed):
    drawn = [strata(setting) for setting in SPACE.draw(seed)]
    possible = [(False, True), (False, True), ("one", False, True), ("box", "ball")]
    for a, b in combinations(range(4), 2):
        assert {(row[a], row[b]) for row in drawn} == set(product(possible[a], possible[b]))
    each = [strata(setting) for setting in SPACE.draw(seed, "each")]
    assert [set(column) for column in zip(*each, strict=True)] == list(map(set, possible))
    assert len(each) == 4 < len(drawn) <= 11


@pytest.mark.parametrize("seed", range(20))
def test_any_seed_reaches_the_largest_sizes(seed):
    space = Space(users=Size(1, 1000), rows=OneOf(Size(1, 3), Size(50, 70)), clip=OneOf("box", "ball"))
    last = space.draw(seed)[-1]
    assert (last.users, last.rows) in [(1000, 3), (1000, 70)]


def test_values_stay_in_range_keep_their_type_and_avoid_one_and_round_numbers():
    space = Space(wide=Scale(1e-3, 50), below=Scale(-8, -2), size=Size(3, 4))
    drawn = [setting for seed in range(200) for setting in space.draw(seed)]
    assert {tuple(map(type, setting.values())) for setting in drawn} == {(float, float, int)}
    assert all(1e-3 <= each.wide <= 50 and -8 <= each.below <= -2 for each in drawn)
    assert not any(0.8 < each.wide < 1.25 or float(f"{each.wide:.1g}") == each.wide for each in drawn)
    assert {each.size for each in drawn} == {3, 4}


def test_settings_follow_the_seed_but_for_the_reference():
    assert SPACE.draw(1) == SPACE.draw(1) != SPACE.draw(2)
    assert SPACE.draw(1)[0] == SPACE.draw(2)[0] == SPACE.reference
    assert (
        str(SPACE.reference) == "epsilon=0.362, radius=0.163, copies=10, clip=box"
    )  # Saved baselines need it.
    assert cloudpickle.loads(cloudpickle.dumps(SPACE.reference)) == SPACE.reference


def test_a_correct_algorithm_passes_and_its_result_opens_again(tmp_path):
    result = verify(ENTRY)
    assert [check.status for check in result.checks] == ["consistent", "caught"]
    assert f"at {len(result.checks[0].trials)} settings" in str(result)
    assert "epsilon = 0.1 to 10" in str(result)
    (tmp_path / "result.json").write_text(result.to_json())
    assert str(dpcheck.load(tmp_path / "result.json")) == str(result)


@pytest.mark.parametrize(
    ("factor", "simplest"),
    [
        (lambda epsilon, **_: max(epsilon, 1), "epsilon=2.0, radius=1.0, copies=1, clip=box"),
        (
            lambda radius, clip, **_: 1 + (clip == "ball" and radius > 1),
            "epsilon=1.0, radius=2.0, copies=1, clip=ball",
        ),
        (
            lambda copies, **_: 2 ** (copies - 1).bit_length() / copies,
            "epsilon=1.0, radius=1.0, copies=3, clip=box",
        ),
    ],
)
def test_a_fault_is_found_on_any_seed_made_simple_and_replayed(factor, simplest):
    entry = replace(ENTRY, algorithm=faulty(factor))
    result = verify(entry, profile="quick")
    [check] = result.checks
    assert (result.verdict, check.where) == ("violated", simplest)
    _, seed, *options = shlex.split(check.evidence(result.seed).split("again with ")[1].splitlines()[0])
    again = verify(entry, profile="quick", seed=int(seed), at=dict(pin.split("=") for pin in options[1::2]))
    assert again.checks[0].result == check.result
    assert len(again.checks[0].trials) == 1


def test_too_much_noise_is_a_violation_only_where_the_entry_says_that_there_is_none():
    wasteful = replace(ENTRY, algorithm=faulty(lambda **_: 0.9))
    result = verify(wasteful, profile="quick")
    assert result.verdict == "violated"
    assert "spends 90% of the guarantee, and the entry claims at least 99.9%" in str(result)
    assert "consistent:" not in str(result)
    assert (
        verify(replace(wasteful, checks=[replace(TRACE, least_share=0)]), profile="quick").verdict
        == "consistent"
    )


def test_settings_share_the_false_alarm_rate():
    shared = {"over": Space(level=Scale(0.1, 10)), "mutants": [Mutant("doubled", 2.0)]}
    mean = Mean(
        "has its level",
        sample=lambda setting, factor, rng, size: rng.normal(factor * setting.level, 0.1, size),
        expected=lambda setting: setting.level,
        samples=1000,
        **shared,
    )
    bound = Bound(
        "is under its level",
        run=lambda setting, factor, rng: factor * setting.level * rng.uniform(0.7, 0.9),
        bound=lambda setting: setting.level,
        max_repeats=256,
        **shared,
    )
    result = verify(replace(CURVE, checks=[mean, bound]))
    first, _, second, _ = result.checks
    assert result.verdict == "consistent"
    assert first.result.false_alarm * len(first.trials) == pytest.approx(1e-6)
    assert (1 - second.result.confidence) * len(second.trials) == pytest.approx(1e-6)
    assert len(first.trials) > 1


def test_a_bound_takes_a_tolerance():
    over = Bound(
        "is at most 1",
        over=RATE.over.without("root"),
        run=lambda setting, factor, rng: 1.04,
        bound=lambda setting: 1,
        max_repeats=4096,  # Enough to rule out that one run in 26 is 0.
        mutants=RATE.mutants,
    )
    results = (
        verify(replace(CURVE, checks=[replace(over, tolerance=t)]), profile="quick") for t in (0.05, 0)
    )
    assert [result.verdict for result in results] == ["consistent", "violated"]


def test_a_grid_that_nothing_reads_passes_no_rate():
    misspelt = replace(RATE, over=RATE.over.but(users=Size(1, 9)), varies="user", bound=0.1)
    with pytest.raises(UsageError, match=r"nothing reads setting\.user;"):
        verify(replace(CURVE, checks=[misspelt]), profile="quick")
    assert (
        verify(replace(CURVE, checks=[replace(misspelt, varies="users")]), profile="quick").verdict
        == "violated"
    )


@pytest.mark.parametrize(
    "users",
    [
        lambda setting: setting.but(level=1.0).users,
        lambda setting: {**setting}["users"],
        cache(lambda setting: setting.users),
    ],
)
def test_a_grid_may_be_read_through_a_copy_or_a_cache(users):
    rate = replace(RATE, run=lambda setting, _, rng: users(setting) ** 0.5 * rng.uniform(0.9, 1.1), bound=0.5)
    for _ in range(2):
        assert verify(replace(CURVE, checks=[rate]), profile="quick").verdict == "consistent"


def test_a_baseline_is_compared_at_any_seed_until_the_space_changes(tmp_path):
    quick, path = partial(verify, profile="quick"), tmp_path / "baseline.json"
    quick([ENTRY, CURVE], save_baseline=path)

    def statuses(*entries):
        return [each.status for each in quick(entries, baseline=path).comparisons]

    assert statuses(ENTRY, CURVE) == ["no worse"] * 2
    assert statuses(replace(CURVE, algorithm=1.3)) == ["regressed"]
    assert statuses(replace(CURVE, checks=[replace(RATE, over=RATE.over.but(level=20.0))])) == ["changed"]


def test_a_check_that_fails_at_another_setting_saves_no_baseline(tmp_path):
    entry = replace(ENTRY, algorithm=faulty(lambda epsilon, **_: max(epsilon, 1)))
    verify(entry, profile="quick", save_baseline=tmp_path / "baseline.json")
    assert dpcheck.load(tmp_path / "baseline.json").records == ()


def test_a_crash_names_its_setting():
    broken = replace(ENTRY, algorithm=faulty(lambda clip, **_: {"box": 1}[clip]))
    with pytest.raises(UsageError, match=r"at epsilon=.*clip=ball: KeyError"):
        verify(broken, profile="quick")


def test_an_argument_is_varied_or_listed_or_pointed_out():
    narrow = replace(ENTRY, space=SPACE.but(radius=2.0).without("clip"))
    assert (ENTRY.unvaried(), narrow.unvaried()) == ([], ["radius", "clip"])
    assert "radius, clip; vary each" in str(verify(narrow, profile="quick"))
    assert replace(narrow, untested={"other values of `clip`": "they are alike"}).unvaried() == ["radius"]
    assert replace(narrow, makers=[partial(copier, clip="ball", radius=2.0)]).unvaried() == ["radius"]
    other = replace(TRACE, claim="at another radius", over=narrow.space.but(radius=3.0))
    assert replace(narrow, checks=[TRACE, other]).unvaried() == ["clip"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Scale(-1, 1), "one side of 0"),
        (lambda: Size(3, 3), "high"),
        (lambda: OneOf("box", "box"), "print apart"),
        (lambda: Space(values=3), "rename it"),
        (lambda: replace(TRACE, over={"epsilon": 1}), "must be a Space"),
        (lambda: replace(TRACE, cover="all"), "cover must be"),
        (lambda: replace(TRACE, least_share=99), "from 0 to 1"),
        (lambda: replace(ENTRY, space=None), "depends on a setting"),
        (lambda: replace(ENTRY, space=None, checks=[replace(TRACE, pairs=[])]), "no setting to take"),
        (lambda: replace(CURVE, checks=[replace(RATE, varies="")]), "varies="),
        (lambda: replace(CURVE, checks=[replace(RATE, grid=None)]), "needs a grid"),
        (lambda: verify(ENTRY, at={"clip": "cone"}), "no check has a space"),
        (lambda: verify(ENTRY, at={"clip": "box"}, save_baseline="unused.json"), "cannot go with a baseline"),
        (
            lambda: verify(replace(ENTRY, checks=[replace(TRACE, least_share=lambda _: math.nan)])),
            "least_share",
        ),
        (
            lambda: replace(CURVE, checks=[replace(RATE, run=lambda factor, rng: 1)]),
            r"calls run\(setting, algorithm, rng\)",
        ),
    ],
)
def test_a_loose_space_is_refused(make, message):
    with pytest.raises(UsageError, match=message):
        make()
