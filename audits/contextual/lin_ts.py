"""The claims of batched linear Thompson sampling."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from dpcheck import Noise, online
from dpcheck.algorithms.contextual.lin_ts import lin_ts_batched
from dpcheck.audits.contextual.mutants import bonus_times, unclipped_features, unclipped_rewards
from dpcheck.audits.contextual.privacy import PRIVATE, RELATION, audit, others_trace, searched, tight_trace
from dpcheck.audits.contextual.steps import Twins, random_rows, refusals, shortfall
from dpcheck.audits.contextual.theory import clipped, sigma, statistics, unpacked, width
from dpcheck.audits.errors import error
from dpcheck.audits.faults import Algorithm, Make, ignoring, squared_epsilon
from dpcheck.audits.growing_batches import NO_THEOREM, late_first_update, too_little_noise, traced_faults
from dpcheck.audits.spaces import FLOATING_POINT
from dpcheck.verification import DP, Bound, Entry, Exact, Mutant, OneOf, Scale, Setting, Size, Space

SPACE = PRIVATE.without("failure_probability").but(
    horizon=Size(5, 12), first_batch=Size(1, 4), growth=OneOf(Scale(1.1, 3), 1.0)
)
_SPREAD, _RIDGE = 0.7, 0.5  # The tuned constants.
_BATCHES = 6


def _policy_errors(
    setting: Setting, learner: Algorithm, releases: int, rng: np.random.Generator
) -> Iterator[float]:
    """Scaled by its stated deviations, a draw of theta is as long as the normal draws that made it."""
    dimension, deviation = setting.dimension, sigma(setting) * math.sqrt(releases)
    gram, moment = unpacked(setting, learner.published())
    eigenvalues, axes = np.linalg.eigh(gram)
    noise_norm = math.sqrt(dimension) * deviation
    ridge, seen = 1 + _RIDGE * noise_norm, (eigenvalues - noise_norm).clip(0)
    estimate = axes @ (moment @ axes / (eigenvalues.clip(0) + ridge))
    yield error(learner.estimate, estimate)
    spreads = (
        _SPREAD * setting.exploration * np.sqrt(seen + deviation**2 + ridge**2 / dimension) / (seen + ridge)
    )
    for seed in rng.integers(2**63, size=2):
        rows = random_rows(rng, 8, dimension)
        arm = learner.act(rows, Noise(np.random.default_rng(seed)))
        normals = np.random.default_rng(seed).standard_normal(dimension)
        yield error(np.linalg.norm((learner.theta - estimate) @ axes / spreads), np.linalg.norm(normals))
        yield shortfall(clipped(rows) @ learner.theta, arm)


def _errors(setting: Setting, make: Make, rng: np.random.Generator) -> Iterator[float]:
    twins, served = Twins(setting, make, rng), 0
    first = setting.first_batch or math.ceil(2 * setting.dimension * (1 + sigma(setting)))
    sums = np.zeros(width(setting))
    for batch in range(_BATCHES):
        yield from _policy_errors(setting, twins.learner, batch, rng)
        size, released = math.ceil(first * setting.growth**batch), sums.copy()
        if (served := served + size) > setting.horizon:
            return
        for _ in range(size):
            yield twins.sums_error(released)
            sums += statistics(*twins.step()[:2])[0]
        yield twins.sums_error(sums)


def _share_of_uniform(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    """Each run has its own theta and its own 8 contexts, all uniform on the sphere."""
    features, theta = rng.normal(size=(8, 100, setting.dimension)), rng.normal(size=setting.dimension)
    features /= np.linalg.norm(features, axis=2, keepdims=True)
    contexts = online.linear_contexts(features, theta / np.linalg.norm(theta))
    regret = online.regret(make(**setting), contexts, setting.horizon, rng)
    return float(regret / (setting.horizon * contexts.gaps.mean()))


_UNCLIPPED = unclipped_rewards(lin_ts_batched), unclipped_features(lin_ts_batched)

ENTRIES = (
    Entry(
        name="lin-ts-batched",
        paper="after Agrawal and Goyal 2013",
        algorithm=lin_ts_batched,
        space=SPACE,
        guarantee=DP,
        relation=RELATION,
        checks=(
            tight_trace(
                "the published sums",
                "published",
                (*traced_faults(lin_ts_batched, "batches"), squared_epsilon(lin_ts_batched), *_UNCLIPPED),
            ),
            others_trace(searched(6, first_batch=2), (too_little_noise(lin_ts_batched, "batches", 2),)),
            audit(
                "another user's action is DP",
                "others",
                (too_little_noise(lin_ts_batched, "batches", 20), _UNCLIPPED[0]),
                horizon=2,
                first_batch=1,
                exploration=0.1,
            ),
            Exact(
                "the batches, sums, estimates, draws of theta and actions are the manual's, to a millionth",
                errors=_errors,
                over=SPACE.but(
                    dimension=Size(1, 3),
                    horizon=200,
                    epsilon=Scale(0.5, 20),
                    first_batch=OneOf(Size(1, 9), None),
                ),
                mutants=(
                    bonus_times("5% too wide a draw", lin_ts_batched, lambda _: 1.05),
                    ignoring("growth", lin_ts_batched, 1.5),
                    *_UNCLIPPED,
                ),
            ),
            refusals(lin_ts_batched, SPACE),
            Bound(
                "measured: on 100 random arms, median regret is at most 0.15 of uniform play's",
                over=Space(dimension=5, horizon=20_000, epsilon=1.0, delta=1e-5),
                run=_share_of_uniform,
                bound=lambda _: 0.15,
                quantile=0.5,
                max_repeats=256,
                mutants=(
                    Mutant("draws a hundred times as wide", partial(lin_ts_batched, exploration=100.0)),
                    late_first_update(lin_ts_batched, 5000),
                ),
            ),
        ),
        untested=NO_THEOREM | FLOATING_POINT,
    ),
)
