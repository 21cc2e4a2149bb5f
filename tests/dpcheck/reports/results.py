"""One small real result of every kind."""

import functools

import numpy as np

import dpcheck
from dpcheck.verification import DP, Entry, Mutant, Rate, Trace, verify
from dpcheck.verification.baselines.records import Baseline, Curve, Refutation, Spend
from dpcheck.verification.exact import check_exact

PAIRS = [(0.0, 1.0)]


def releases(*scales):
    return lambda data, noise: [noise.laplace(data, scale=scale) for scale in scales]


def power(exponent):
    return lambda x, rng: rng.uniform(0.99, 1.01) * x**exponent


def uniform(rng, size):
    return rng.random(size)


def shifted(data, rng, size):
    return rng.laplace(data, 1.0, size)


def logged(outputs0, outputs1):
    return dpcheck.audit_outputs(outputs0, outputs1, epsilon=1.0, seed=0)


def entry(name="count", mutant_scale=0.5):
    check = Trace(
        "spends epsilon", mechanism=releases, pairs=PAIRS, mutants=[Mutant("less noise", mutant_scale)]
    )
    rate = Rate(
        "grows linearly",
        run=lambda exponent, x, rng: power(exponent)(x, rng),
        grid=[1, 10, 100],
        bound=1,
        max_repeats=64,
        mutants=[Mutant("quadratic", 2.0)],
    )
    return Entry(
        name=name,
        paper="folklore",
        algorithm=1.0,
        guarantee=DP(1.0),
        relation="replace the value",
        checks=[check, rate],
        untested={"speed": "not a claim"},
    )


def _baseline():
    key = {"subject": "count", "settings": "digest"}
    return Baseline(
        (
            Spend(check="spend", runs=1, spent=1.0, **key),
            Curve(check="regret", runs=8, x=(1,), value=(2.0,), error=(0.1,), **key),
            Refutation(check="audit", audit=result_of("audit"), **key),
        )
    )


class Arm:
    def __init__(self, chance):
        self.chance = chance

    def act(self, noise):
        return int(noise.rng.random() < self.chance)

    def learn(self, arm, reward, noise):
        pass


def _comparison():
    learners = {"_mostly $best$": lambda: Arm(0.99), "best": lambda: Arm(1.0)}
    arms = dpcheck.online.bernoulli_arms([0.25, 0.75])
    return dpcheck.online.compare(learners, arms, 1000, seeds=5, seed=0, bounds={"ln T": np.log})


def _one_run():
    included = np.random.default_rng(0).random(100) < 0.5
    return dpcheck.audit_one_run(included, included * 1.0, epsilon=1.0, seed=0)


_MAKERS = {
    "asserted-audit": lambda: dpcheck.assert_private(shifted, PAIRS, epsilon=2.0, samples=8000, seed=0),
    "asserted-bound": lambda: dpcheck.assert_bound(power(1), [1, 10], lambda x: 2 * x, repeats=64, seed=0),
    "asserted-privacy": lambda: dpcheck.assert_private(
        shifted, PAIRS, epsilon=2.0, traced=True, samples=8000, seed=0
    ),
    "asserted-rate": lambda: dpcheck.assert_rate(power(0.5), [1, 10, 100], 1, repeats=64, seed=0),
    "asserted-trace": lambda: dpcheck.assert_trace(releases(1.0), PAIRS, epsilon=1.0, seed=0),
    "audit": lambda: dpcheck.audit(shifted, PAIRS, epsilon=0.9, samples=20_000, seed=0),
    "baseline": _baseline,
    "bound": lambda: dpcheck.check_bound(power(1), [5], lambda x: 10.0, repeats=16, seed=0),
    "compare": _comparison,
    "distribution": lambda: dpcheck.assert_same_distribution(uniform, uniform, samples=20_000, seed=0),
    "exact": lambda: check_exact(lambda rng: rng.random(3), runs=1, tolerance=0.0, seed=0),
    "mean": lambda: dpcheck.assert_mean(uniform, 0.5, bounds=(0, 1), tolerance=0.1, seed=0),
    "one-run": _one_run,
    "privacy": lambda: dpcheck.check_privacy(shifted, PAIRS, epsilon=0.9, samples=20_000, seed=0),
    "rate": lambda: dpcheck.check_rate(power(0.75), [10, 100, 2**40], 0.5, repeats=16, seed=0),
    "trace": lambda: dpcheck.trace(releases(2.0, 4.0, 1.0), PAIRS, epsilon=1.0, seed=0),
    "verify": lambda: verify([entry(), entry("careless", mutant_scale=1.0)], seed=0),
}


@functools.cache
def result_of(kind):
    return _MAKERS[kind]()
