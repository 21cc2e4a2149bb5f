"""The space of the learners over a finite class, and their policies and losses against the papers'."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from dpcheck.audits.alignment import drawn, theory
from dpcheck.audits.alignment.claims import exactly
from dpcheck.audits.alignment.drawn import COUNTED, REFERENCE, Records, learner_at, normalised, table
from dpcheck.audits.errors import deviation
from dpcheck.audits.faults import Algorithm, Make, ignoring
from dpcheck.verification import Derived, Exact, Mutant, OneOf, Scale, Setting, Size, Space


def _rewards(setting: Setting) -> np.ndarray | None:
    if setting.given != "rewards":
        return None
    return 2 * setting.get("reward_max", 1) * table(-1, 1, setting.members, *setting.reference.shape)


def _policies(setting: Setting) -> np.ndarray | None:
    """With `zeros`, the last member plays one action only."""
    if setting.given != "policies":
        return None
    weights = setting.reference * np.exp(table(-2, 2, setting.members, *setting.reference.shape))
    if setting.zeros:
        weights[-1, :, :-1] = 0
    return normalised(weights)


SPACE = Space(
    **REFERENCE,
    zeros=OneOf(False, True),
    members=Size(2, 12),
    given=OneOf("rewards", "policies"),
    rewards=Derived("uneven, with margins beyond any clip", _rewards),
    policies=Derived("uneven", _policies),
    beta=Scale(0.05, 5),
)
CLIPPED = SPACE.but(reward_max=Scale(0.2, 5))  # That of chi-PO's link.


@lru_cache(maxsize=64)
def _members(setting: Setting) -> tuple[np.ndarray, np.ndarray]:
    """Their policies, and the rewards that those imply."""
    link, policy = (theory.chi, theory.chi_policy) if "reward_max" in setting else (np.log, theory.log_policy)
    if setting.given == "rewards":
        return np.array(
            [policy(each / setting.beta, setting.reference) for each in setting.rewards]
        ), setting.rewards
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.nan_to_num(setting.policies / setting.reference)
        return setting.policies, setting.beta * link(ratios)


def _margins(setting: Setting, records: Records) -> np.ndarray:
    return theory.margins(_members(setting)[1], records.pairs, 2 * setting.get("reward_max", math.inf))


def square_losses(setting: Setting, records: Records, debias: float = 1.0) -> np.ndarray:
    return theory.square_losses(np.tanh(_margins(setting, records) / 2), records.tallies, debias)


# Gives the losses that a learner found, those of the paper, and its choice.
Fit = Callable[[Setting, Algorithm, Records, np.random.Generator], tuple[np.ndarray, np.ndarray, Algorithm]]


def by_likelihood(
    setting: Setting, learner: Algorithm, records: Records, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Algorithm]:
    expected = theory.logistic_losses(_margins(setting, records), records.tallies)
    return learner.candidates.logistic_losses(records.data), expected, learner.fit(records.data)


def _deviation(fit: Fit, is_least: bool, setting: Setting, make: Make, rng: np.random.Generator) -> float:
    learner, policies = learner_at(setting, make), _members(setting)[0]
    found, expected, choice = fit(setting, learner, drawn.records(setting, rng), rng)
    return deviation(
        (learner.candidates.policies, policies),
        (found - found[0], expected - expected[0]),  # A term that all share may be left out.
        (choice.policy, policies[choice.member]),
        *[(expected[choice.member], expected.min())] * is_least,
    )


def with_class(name: str, make: Make, field: str, factor: float) -> Mutant:
    def change(real: Algorithm) -> Algorithm:
        scaled = factor * getattr(real.candidates, field)
        return replace(real, candidates=real.candidates._replace(**{field: scaled}))

    return Mutant.of(name, make, change)


def formulas(make: Make, space: Space, fit: Fit, *mutants: Mutant, is_least: bool = True) -> Exact:
    clips = [
        with_class("margins clipped at reward_max", make, "margin_limit", 0.5),
        ignoring("reward_max", make),
    ]
    return exactly(
        f"the members' policies and losses{', and the choice,' * is_least} are the paper's",
        partial(_deviation, fit, is_least),
        space.but(counted=COUNTED),
        with_class("margins 1% too large", make, "rewards", 1.01),
        ignoring("beta", make),
        *clips * ("reward_max" in space.axes),
        *mutants,
    )
