"""The claims of an offline aligner that is served online."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from dpcheck import Noise
from dpcheck.algorithms.alignment.chi_po import chi_po
from dpcheck.algorithms.alignment.debiased_logistic import debiased_logistic
from dpcheck.algorithms.alignment.preferences import Preferences, counted_preferences, preferences
from dpcheck.algorithms.alignment.refitted import Refitted, refitted
from dpcheck.algorithms.alignment.square_chi_po import square_chi_po_central, square_chi_po_local
from dpcheck.algorithms.alignment.square_chi_po_general import square_chi_po_general
from dpcheck.audits.alignment import drawn
from dpcheck.audits.alignment.claims import exactly
from dpcheck.audits.alignment.drawn import REFERENCE, table
from dpcheck.audits.alignment.label_privacy import Labels, fit_to_reports, flips
from dpcheck.audits.errors import deviation
from dpcheck.audits.faults import Algorithm, Make
from dpcheck.audits.spaces import EPSILON, EXACT, FAR, FLOATING_POINT, moments
from dpcheck.verification import DP, Entry, Mean, Mutant, OneOf, Scale, Setting, Size, Space, Trace

_LOCAL = ("local", "general", "linear")

SPACE = Space(
    **REFERENCE | {"contexts": 2, "actions": 2},
    aligner=OneOf("central", *_LOCAL),
    epsilon=EPSILON,
    first_batch=OneOf(Size(1, 3), None),
    growth=OneOf(1.0, Scale(1.25, 2.5)),
    records=11,
)


@lru_cache(maxsize=64)
def _aligner(setting: Setting) -> Algorithm:
    """A finite class has two members, which are sure of opposite actions."""
    rewards = FAR * np.eye(2)[:, None].repeat(setting.contexts, axis=1)
    finite = {"reference": setting.reference, "beta": 0.6, "rewards": rewards, "reward_max": 5.0}
    match setting.aligner:
        case "plain":
            return chi_po(**finite)
        case "central":
            return square_chi_po_central(**finite, epsilon=setting.epsilon)
        case "local":
            return square_chi_po_local(**finite, epsilon=setting.epsilon)
        case "general":
            return square_chi_po_general(reference=setting.reference, epsilon=setting.epsilon, steps=3)
    features = table(-1, 1, setting.contexts, setting.actions, 2)
    return debiased_logistic(features=features, radius=1.5, epsilon=setting.epsilon)


def _learner(setting: Setting, make: Make) -> Refitted:
    return make(_aligner(setting), **setting.only("reference", "first_batch", "growth"))


def _served(setting: Setting, make: Make) -> Callable[[Labels, Noise], np.ndarray]:
    comparisons = drawn.comparisons(setting).tolist()

    def policies(labels: Labels, noise: Noise) -> np.ndarray:
        learner, seen = _learner(setting, make), []
        for (context, first, second), label in zip(comparisons, labels, strict=True):
            learner.learn(context, first, second, label, noise)
            seen.append(np.append(learner.policy(noise), learner.frozen_for()))
        return np.ravel(seen)

    return policies


def _fitted(setting: Setting, data: Preferences, noise: Noise) -> np.ndarray:
    aligner = _aligner(setting)
    if setting.aligner in _LOCAL:
        fit = fit_to_reports(aligner, data, noise)
        return fit.greedy_policy() if setting.aligner == "linear" else fit.policy
    return (aligner.fit(data, noise) if setting.aligner == "central" else aligner.fit(data)).policy


def _deviation(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    """From the aligner, fitted by hand under the same noise. Where nothing is randomised, it also jumps."""
    learner, seed = _learner(setting, make), rng.integers(2**32)
    noise, twin = (Noise(np.random.default_rng(seed)) for _ in range(2))
    first_batch, batch = setting.first_batch or setting.reference.size, 0
    policy, waiting, tallies = setting.reference, first_batch, np.zeros((setting.contexts, 2, 2, 2), int)
    compared: list[tuple[ArrayLike, ArrayLike]] = []
    for context, first, second, label in rng.integers(tallies.shape, size=(setting.records, 4)).tolist():
        users = 1
        if setting.aligner in _LOCAL:
            learner.learn(context, first, second, label, noise)
            [label] = (
                _aligner(setting).randomise(preferences([context], [first], [second], [label]), twin).labels
            )
        elif (users := int(rng.integers(learner.frozen_for())) + 1) > 1:
            learner.learn_batch([context], [first], [second], [users * np.eye(2)[label]], noise)
        else:
            learner.learn(context, first, second, label, noise)
        tallies[context, first, second, label] += users
        if not (waiting := waiting - users):
            contexts, firsts, seconds = np.indices(tallies.shape[:3]).reshape(3, -1)
            policy = _fitted(
                setting, counted_preferences(contexts, firsts, seconds, tallies.reshape(-1, 2)), twin
            )
            tallies *= setting.aligner != "central"
            waiting = math.ceil(first_batch * setting.growth ** (batch := batch + 1))
        compared += [(learner.policy(noise), policy), (learner.frozen_for(), waiting)]
    return deviation(*compared)


def _flip_errors(setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    """The standardised rank of the flips in a row of each label, their squares, and their product."""
    from scipy.stats import binom  # It would slow the reading of the catalogue.

    chance, noise, flipped = expit(-setting.epsilon), Noise(rng), []
    counts = rng.integers(setting.records, 2 * setting.records, size=(size, 2))
    for each in counts:
        learner = make(_aligner(setting), reference=setting.reference, first_batch=4 * setting.records)
        learner.learn_batch([0, 1], [0, 1], [1, 0], np.diag(each), noise)
        flipped.append([learner.tallies[0, 0, 1, 1], learner.tallies[1, 1, 0, 0]])
    # A few rare flips are too skewed for a test of their variance. Their rank, with ties split, is uniform.
    law = binom(counts, chance)
    errors = math.sqrt(12) * (law.cdf(flipped) - rng.random(counts.shape) * law.pmf(flipped) - 0.5)
    return np.column_stack([moments(errors), errors.prod(axis=1)])


class _NeverForgets(Refitted):
    def _fit(self, noise: Noise) -> np.ndarray:
        tallies = self.tallies
        policy, self.tallies = super()._fit(noise), tallies
        return policy


class _TrueLabels(Refitted):
    def learn(self, context: int, first: int, second: int, label: int, noise: Noise) -> None:
        self._add(preferences([context], [first], [second], [label]), noise)

    def learn_batch(self, *columns: Algorithm) -> None:  # type: ignore[override]
        self._add(counted_preferences(*columns[:-1]), columns[-1])


def _as(name: str, kind: type[Refitted]) -> Mutant:
    return Mutant.of(name, refitted, lambda real: kind(real.aligner, real.reference, real.schedule))


def _with_schedule(name: str, **fixed: float) -> Mutant:
    return Mutant(name, lambda aligner, **options: refitted(aligner, **options | fixed))


_NEVER_FORGETS = _as("a central aligner fits earlier batches again", _NeverForgets)
_TRUE_LABELS = _as("labels are not randomised", _TrueLabels)

ENTRIES = (
    Entry(
        name="refitted",
        paper="Parallel composition (McSherry 2009) over the aligners of this family",
        algorithm=refitted,
        space=SPACE,
        guarantee=DP,
        relation="change one user's label; every policy that is served is shown",
        checks=(
            Trace(
                "all the fits together spend at most the aligner's epsilon, and a local one all of it",
                mechanism=_served,
                pairs=lambda setting: flips(setting)[::3] + flips(setting)[-1:],
                runs=1,
                least_share=lambda setting: EXACT * (setting.aligner in _LOCAL),
                mutants=(_NEVER_FORGETS, _TRUE_LABELS),
            ),
            exactly(
                "after each batch, the policy is the fit to all so far, or to that batch if central",
                _deviation,
                SPACE.but(aligner=OneOf("central", "plain", *_LOCAL), epsilon=1.5, records=8),
                _NEVER_FORGETS,
                _with_schedule("ignores growth", growth=2.0),
                _with_schedule("ignores first_batch", first_batch=2),
                cover="each",
            ),
            Mean(
                "a jump flips each label independently, with probability 1 / (1 + e^epsilon)",
                over=SPACE.without("first_batch", "growth").but(
                    aligner=OneOf(*_LOCAL), epsilon=Scale(0.1, 3), records=OneOf(10**6, 7)
                ),
                cover="each",
                sample=_flip_errors,
                expected=(0, 0, 1, 1, 0),
                samples=2000,
                mutants=[_TRUE_LABELS],
            ),
        ),
        untested={"a rate of regret": "none is claimed", **FLOATING_POINT},
    ),
)
