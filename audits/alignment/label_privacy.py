"""What the local learners' claims share: that they see a label only through randomised response."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import expit

from dpcheck import Noise
from dpcheck.algorithms.alignment.preferences import Preferences, preferences
from dpcheck.algorithms.alignment.square_chi_po_general import GeneralSquareChiPO
from dpcheck.audits.alignment import drawn
from dpcheck.audits.alignment.claims import exactly
from dpcheck.audits.alignment.drawn import learner_at
from dpcheck.audits.errors import deviation
from dpcheck.audits.faults import Algorithm, Make, squared_epsilon, with_setting
from dpcheck.audits.spaces import EXACT, audited
from dpcheck.verification import Audit, Exact, Mean, Mutant, Scale, Setting, Size, Space, Trace

RELATION = "change one record's label; contexts and actions are not protected"

Labels = tuple[int, ...]


def no_debiasing(make: Make) -> Mutant:
    return Mutant.of(
        "no debiasing factor", make, lambda real: replace(real, response=real.response._replace(edge=1.0))
    )


def epsilon_to_the(power: float, make: Make) -> Mutant:
    return with_setting(
        f"the noise of epsilon^{power:g}", make, "epsilon", lambda epsilon, **_: epsilon**power
    )


def epsilon_times(name: str, factor: float, make: Make) -> Mutant:
    return with_setting(name, make, "epsilon", lambda epsilon, **_: factor * epsilon)


def _keeping(name: str, make: Make, kept: slice) -> Mutant:
    def change(learner: Algorithm) -> Algorithm:
        class KeepsLabels(type(learner)):  # type: ignore[misc]
            def randomise(self, data: Preferences, noise: Noise) -> Preferences:
                labels = np.array(super().randomise(data, noise).labels)
                labels[kept] = data.labels[kept]
                return data.relabelled(labels)

        return KeepsLabels(**vars(learner))

    return Mutant.of(name, make, change)


def _randomises_twice(learner: Algorithm) -> Algorithm:
    class RandomisesTwice(type(learner)):  # type: ignore[misc]
        def fit(self, data: Preferences, noise: Noise) -> Algorithm:
            return super().fit(self.randomise(data, noise), noise)

    return RandomisesTwice(**vars(learner))


def flips(setting: Setting) -> list[tuple[Labels, Labels]]:
    """Each label changes in turn, among others that alternate. The last also changes among equal ones."""
    last = setting.records - 1
    mixed = tuple(place % 2 for place in range(setting.records))
    changes = [
        *((mixed, place) for place in range(last)),
        *(((label,) * (last + 1), last) for label in (0, 1)),
    ]
    return [(labels, (*labels[:at], 1 - labels[at], *labels[at + 1 :])) for labels, at in changes]


@lru_cache(maxsize=256)
def _labelled(setting: Setting, labels: Labels) -> Preferences:
    contexts, first, second = drawn.comparisons(setting).T
    return preferences(contexts, first, second, labels)


def _reports(setting: Setting, make: Make) -> Callable[[Labels, Noise], np.ndarray]:
    learner = learner_at(setting, make)
    return lambda labels, noise: np.hstack(learner.randomise(_labelled(setting, labels), noise))


def _reported_ones(setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    """A column of reports of the label 0, and one of the label 1."""
    zeros = np.zeros(2 * size)
    data = preferences(zeros, zeros, zeros + setting.actions - 1, np.arange(2 * size) % 2)
    return learner_at(setting, make).randomise(data, Noise(rng)).tallies[:, 1].reshape(size, 2)


def fit_to_reports(learner: Algorithm, reports: Preferences, noise: Noise) -> Algorithm:
    is_random = isinstance(learner, GeneralSquareChiPO)
    return learner.fit_randomised(reports, noise.rng) if is_random else learner.fit_randomised(reports)


def privacy_checks(
    make: Make, space: Space, shown: Callable[[Any], np.ndarray], **telling: object
) -> tuple[Trace, Trace, Audit, Mean, Exact]:
    """`shown` has the numbers of a fit. At the setting `telling`, the fit to one record tells its report."""

    def fit(setting: Setting, make: Make) -> Callable[[Labels, Noise], np.ndarray]:
        learner = learner_at(setting, make)
        return lambda labels, noise: shown(learner.fit(_labelled(setting, labels), noise))

    def apart(setting: Setting, make: Make, rng: np.random.Generator) -> float:
        learner, data, seed = learner_at(setting, make), drawn.records(setting, rng).data, rng.integers(2**32)
        noise, twin = (Noise(np.random.default_rng(seed)) for _ in range(2))
        in_two_steps = fit_to_reports(learner, learner.randomise(data, twin), twin)
        return deviation((shown(learner.fit(data, noise)), shown(in_two_steps)))

    doubled = epsilon_times("doubled epsilon", 2, make)
    unused = _keeping("randomises, but keeps the true labels", make, slice(None))
    slight = epsilon_times("1% too large an epsilon", 1.01, make)
    traced: dict[str, Any] = {
        "over": space.but(records=Size(1, 6)),
        "pairs": flips,
        "runs": 2,
        "least_share": EXACT,
    }
    return (
        Trace(
            "the reports spend epsilon on a label, wherever it stands",
            mechanism=_reports,
            cover="each",
            mutants=(slight, _keeping("keeps the labels after the second", make, slice(2, None))),
            **traced,
        ),
        Trace(
            "the fit spends epsilon on a label, and sees it in no other way",
            mechanism=fit,
            mutants=(doubled, unused, slight, squared_epsilon(make)),
            **traced,
        ),
        Audit(
            "the fit is epsilon-DP in a label",
            over=audited(space, contexts=1, actions=2, records=1, **telling),
            mechanism=fit,
            pairs=(((0,), (1,)),),
            samples=6000,
            mutants=(doubled, unused),
        ),
        Mean(
            "either label is kept with probability e^epsilon / (1 + e^epsilon)",
            over=space.but(epsilon=Scale(0.1, 4)),  # Beyond it, flips are too rare to count.
            cover="each",
            sample=_reported_ones,
            expected=lambda setting: expit([-setting.epsilon, setting.epsilon]).tolist(),
            samples=50_000,
            mutants=(doubled,),
        ),
        exactly(
            "fit is randomise and then fit_randomised",
            apart,
            space,
            Mutant.of("randomises twice", make, _randomises_twice),
            cover="each",
        ),
    )
