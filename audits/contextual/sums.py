"""The law of the sums that a variant of LinUCB publishes, in compiled runs."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dpcheck import Noise, online
from dpcheck.audits.contextual.mutants import noise_times, unclipped_features
from dpcheck.audits.contextual.steps import random_rows
from dpcheck.audits.contextual.theory import Plain, statistics, width
from dpcheck.audits.faults import Make
from dpcheck.verification import Mean, Setting, Space


def _moments(errors: np.ndarray) -> np.ndarray:
    """For each run, means over its scaled errors: of them, of their squares, and of neighbours' products."""
    powers = np.stack([errors, errors**2, errors * np.roll(errors, 1, axis=-1)], axis=-1)
    return np.asarray(powers.reshape(len(errors), -1, 3).mean(axis=1))


def _jumped(theory: Plain, setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    """The only arm is too long, and always pays -1."""
    arm, theta = np.linspace(2, -0.7, setting.dimension), -np.eye(setting.dimension)[0] / 2
    contexts, totals = online.linear_contexts([[arm]], theta), np.empty((size, width(setting)))
    for total in totals:
        learner = make(**setting)
        online.regret(learner, contexts, setting.horizon, rng, jump=True)
        total[:] = learner.published().reshape(-1, len(total)).sum(axis=0)
    updates, each = theory.updates(setting), statistics(arm[None], -np.ones(1))
    users, noise = updates * theory.period(setting), theory.variance(setting, updates)
    variances = setting.get("silos", 1) * noise + users * theory.rounding(setting, each)
    return _moments((totals - users * each) / np.sqrt(variances))


def _stepped(theory: Plain, setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    """After each update. Every user has one arm."""
    features, rewards = random_rows(rng, setting.horizon, setting.dimension), rng.normal(size=setting.horizon)
    runs: Callable[..., np.ndarray] = online.mechanism(make(**setting), "published")
    published = runs({"features": features[:, None], "rewards": rewards[:, None]}, Noise(rng), size)
    each, updates = statistics(features, rewards), range(1, theory.updates(setting) + 1)
    ends = theory.period(setting) * np.array(updates) - 1
    noise = np.array([[theory.variance(setting, update)] for update in updates])
    variances = noise + theory.rounding(setting, each).cumsum(axis=0)[ends]
    return _moments((published[:, ends] - each.cumsum(axis=0)[ends]) / np.sqrt(variances))


def law_of_sums(real: Make, theory: Plain, over: Space, *, jumps: bool) -> Mean:
    how = "over jumped batches" if jumps else "user by user"
    return Mean(
        f"{how}, the published sums are unbiased, with uncorrelated errors of the stated variance",
        over=over.without("failure_probability", "exploration"),
        cover="each",
        sample=partial(_jumped if jumps else _stepped, theory),
        expected=(0.0, 1.0, 0.0),
        samples=2000,  # With 500, one large square may carry the mean, which is inconclusive.
        mutants=(noise_times("20% too little noise", real, 0.8), unclipped_features(real)),
    )
