"""The space of the linear learner, and its fit, its width and its three policies against the paper's."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dpcheck.algorithms.alignment.debiased_logistic import (
    DebiasedLogistic,
    debiased_logistic,
    logistic_reward,
)
from dpcheck.algorithms.alignment.linear_reward import LinearReward
from dpcheck.algorithms.alignment.preferences import Preferences, counted_preferences
from dpcheck.audits.alignment import drawn, theory
from dpcheck.audits.alignment.claims import exactly
from dpcheck.audits.alignment.drawn import REFERENCE, learner_at, normalised, table
from dpcheck.audits.alignment.label_privacy import no_debiasing
from dpcheck.audits.alignment.populations import bradley_terry
from dpcheck.audits.errors import deviation
from dpcheck.audits.faults import Make, ignoring
from dpcheck.audits.spaces import EPSILON
from dpcheck.verification import Bound, Derived, Mutant, OneOf, Scale, Setting, Size, Space

_ALLOWANCES = ("corrupted_before", "corrupted_after", "failure_probability")
_NUDGE = 1e-6


def _features(setting: Setting) -> np.ndarray:
    """With `zeros`, the first action has none."""
    features = table(-1, 1, setting.contexts, setting.actions, setting.dimension)
    features[:, 0] *= not setting.zeros
    return setting.length * features / np.linalg.norm(features, axis=2).max()


SPACE = Space(
    **REFERENCE,
    zeros=OneOf(False, True),
    dimension=Size(1, 5),
    length=Scale(0.2, 2),
    features=Derived("uneven, and at most length long", _features),
    radius=Scale(0.2, 3),
    epsilon=EPSILON,
)


class _Fit(NamedTuple):
    reward: LinearReward
    differences: np.ndarray
    tallies: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return self.tallies.sum(axis=1)

    @property
    def covariance(self) -> np.ndarray:
        return theory.ridged_covariance(self.differences, self.counts)

    def width(self, setting: Setting) -> float:
        return theory.width(self.differences, self.counts, **setting.only("radius", "epsilon", *_ALLOWANCES))


def _differences(setting: Setting, pairs: np.ndarray) -> np.ndarray:
    contexts, first, second = pairs.T
    return setting.features[contexts, second] - setting.features[contexts, first]


def _truth(setting: Setting, length: float) -> np.ndarray:
    direction = table(-1, 1, setting.dimension)
    return length * direction / np.linalg.norm(direction)


def _fit(setting: Setting, make: Make, rng: np.random.Generator) -> _Fit:
    """With few reports the fit lies on the sphere. With a million a row it lies inside, near the truth."""
    data, pairs, tallies = drawn.records(setting, rng)
    differences = _differences(setting, pairs)
    if setting.get("reports") == "many":
        mean_signs = np.tanh(differences @ _truth(setting, setting.radius / 2) / 2)
        counts = 10**6 * tallies.sum(axis=1)
        ones = rng.binomial(counts, (1 + mean_signs / theory.debias_at(setting.epsilon)) / 2)
        tallies = np.column_stack([counts - ones, ones])
        data = counted_preferences(pairs[:, 0], pairs[:, 1], pairs[:, 2], tallies)
    if setting.epsilon == math.inf:
        return _Fit(logistic_reward(data, **setting.only("features", "radius")), differences, tallies)
    return _Fit(learner_at(setting, make).fit_randomised(data), differences, tallies)


def _fit_deviation(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    """A convex loss is least where a projected step stays put, and shortest in the data's span."""
    fit = _fit(setting, make, rng)
    parameter, labels = fit.reward.parameter, (1 + theory.debias_at(setting.epsilon) * theory.SIGNS) / 2
    residuals = fit.counts * expit(fit.differences @ parameter) - fit.tallies @ labels
    stepped = parameter - residuals @ fit.differences / fit.counts.sum()
    seen = fit.differences[fit.counts > 0]
    return deviation(
        (parameter, stepped / max(1, np.linalg.norm(stepped) / setting.radius)),
        (parameter, np.linalg.pinv(seen, rcond=1e-9) @ seen @ parameter),
    )


def _width_deviation(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    fit, offset = _fit(setting, make, rng), rng.normal(size=setting.dimension)
    return deviation(
        (fit.reward.width(**setting.only(*_ALLOWANCES)) / fit.width(setting), 1),
        (fit.reward.distance(fit.reward.parameter + offset) ** 2, offset @ fit.covariance @ offset),
    )


def _policy_deviation(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    reward = _fit(setting, make, rng).reward
    rewards, greedy = setting.features @ reward.parameter, reward.greedy_policy()
    return deviation(
        (greedy, np.eye(setting.actions)[rewards.argmax(axis=1)]),
        (
            reward.dpo_policy(reference=setting.reference, beta=setting.beta),
            theory.log_policy(rewards / setting.beta, setting.reference),
        ),
    )


def _pessimism_deviation(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    """The parameter is set so that a rival of the reference gains a hair more than its penalty, and less."""
    fit, reference = _fit(setting, make, rng), setting.reference
    policies = np.array([reference, normalised(rng.random(reference.shape))])
    weights = normalised(table(0.1, 1, setting.contexts)) if setting.context_weights else None
    shift = np.average(((policies[1] - reference)[..., None] * setting.features).sum(axis=1), 0, weights)
    penalty = (setting.width or fit.width(setting)) * math.sqrt(
        shift @ np.linalg.solve(fit.covariance, shift)
    )
    found = [
        replace(fit.reward, parameter=share * penalty * shift / (shift @ shift)).pessimistic_policy(
            policies=policies, reference=reference, context_weights=weights, width=setting.width
        )
        for share in (1 - _NUDGE, 1 + _NUDGE)
    ]
    return deviation(([each.member for each in found], [0, 1]), ([each.policy for each in found], policies))


def _share_of_width(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    """The truth lies on the sphere, and the adversary uses all of its allowance."""
    learner, truth = learner_at(setting, make), _truth(setting, setting.radius)
    population = bradley_terry(setting.features @ truth, setting.reference)
    reports = population.seen_by(learner, setting, rng, adaptive=True)
    fit = _Fit(learner.fit_randomised(reports), _differences(setting, reports.pairs), reports.tallies)
    error = fit.reward.parameter - truth
    return math.sqrt(error @ fit.covariance @ error) / fit.width(setting)


def with_reward(name: str, kind: type[LinearReward]) -> Mutant:
    """The learner whose fits are of this kind."""

    class Faulty(DebiasedLogistic):
        def fit_randomised(self, reports: Preferences) -> LinearReward:
            return kind(**vars(super().fit_randomised(reports)))

    return Mutant.of(name, debiased_logistic, lambda real: Faulty(**vars(real)))


class _Certain(LinearReward):
    def width(self, **allowances: float) -> float:  # type: ignore[override]
        return 0.0


class _OrderBlind(LinearReward):
    def width(self, corrupted_before: float = 0, corrupted_after: float = 0, **rest: float) -> float:  # type: ignore[override]
        return super().width(corrupted_before=corrupted_before + corrupted_after, **rest)


class _Reversed(LinearReward):
    @property
    def rewards(self) -> np.ndarray:
        return -super().rewards


NO_DEBIASING = no_debiasing(debiased_logistic)
NO_PESSIMISM = with_reward("no pessimism", _Certain)
WRONG_SIDE = with_reward("rewards read in reverse", _Reversed)


def _allowance(when: str) -> Derived:
    return Derived(f"share if {when}, else 0", lambda setting: setting.share * (setting.corrupted == when))


_FITTED = SPACE.but(counted=True, reports=OneOf("few", "many"))
_SHARE = OneOf(0.0, Scale(1e-4, 0.2))

CHECKS = (
    exactly(
        "the fit (logistic_reward's, at epsilon = inf) is the loss's shortest minimiser in the ball",
        _fit_deviation,
        _FITTED.but(epsilon=OneOf(EPSILON, math.inf)),
        NO_DEBIASING,
        ignoring("radius", debiased_logistic),
    ),
    exactly(
        "distance and width are the stated formulas, with each allowance for corruption",
        _width_deviation,
        _FITTED.but(corrupted_before=_SHARE, corrupted_after=_SHARE, failure_probability=Scale(1e-6, 0.3)),
        NO_DEBIASING,
        with_reward("no factor c on corruption after randomised response", _OrderBlind),
    ),
    exactly(
        "the greedy policy and DPO's are those of the fitted reward",
        _policy_deviation,
        _FITTED.but(beta=Scale(0.05, 5)),
        WRONG_SIDE,
        cover="each",
    ),
    exactly(
        "pessimism leaves the reference just where the gain exceeds width times the uncertainty",
        _pessimism_deviation,
        _FITTED.but(contexts=3, width=OneOf(None, Scale(0.1, 10)), context_weights=OneOf(None, "uneven")),
        NO_PESSIMISM,
        cover="each",
    ),
    Bound(
        "with probability 0.95, the parameter's error is within the width, also under adaptive corruption",
        over=SPACE.but(
            records=OneOf(2**30, 64, 2**14),
            share=OneOf(0.0, Scale(1e-6, 0.01)),
            corrupted=OneOf("before", "after"),
            corrupted_before=_allowance("before"),
            corrupted_after=_allowance("after"),
        ),
        run=_share_of_width,
        bound=lambda _: 1.0,
        quantile=0.95,
        max_repeats=1024,
        mutants=[NO_DEBIASING],
    ),
)
