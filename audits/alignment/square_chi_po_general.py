"""The claims of Square-chi-PO for general preferences, which no reward need explain."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from dpcheck.algorithms.alignment.preferences import Preferences, counted_preferences
from dpcheck.algorithms.alignment.square_chi_po_general import square_chi_po_general
from dpcheck.audits.alignment import drawn, theory
from dpcheck.audits.alignment.claims import (
    BY_DEBIAS,
    IN_COVERAGE,
    IN_DEBIAS,
    IN_RECORDS,
    ORDINARY,
    Growth,
    exactly,
    rate,
)
from dpcheck.audits.alignment.corruption import corruption_rates
from dpcheck.audits.alignment.drawn import COUNTED, REFERENCE, learner_at, normalised, table
from dpcheck.audits.alignment.label_privacy import RELATION, no_debiasing, privacy_checks
from dpcheck.audits.alignment.populations import Population, playing
from dpcheck.audits.alignment.square_chi_po import PAPER
from dpcheck.audits.errors import deviation
from dpcheck.audits.faults import Algorithm, Make, ignoring, with_setting
from dpcheck.audits.spaces import EPSILON, FLOATING_POINT
from dpcheck.verification import DP, Derived, Entry, Mean, Mutant, OneOf, Setting, Size, Space

_DEFAULT_STEPS = 4  # What the records of `_games_played` call for.

# Three actions beat each other in a ring, and all beat the fourth, which the reference favours.
_CYCLE = np.array([[[0, 0.9, -0.7, 0.8], [-0.9, 0, 0.8, 0.8], [0.7, -0.8, 0, 0.8], [-0.8, -0.8, -0.8, 0]]])


def _games(setting: Setting) -> np.ndarray | None:
    """Half of them are the opposites of the others, so that any label tells two apart."""
    if setting.members == "all":
        return None
    halves = table(-0.5, 0.5, setting.members, setting.contexts, setting.actions, setting.actions)
    games = halves - halves.swapaxes(2, 3)
    games[1::2] = -games[:-1:2]
    return games


SPACE = Space(
    **REFERENCE,
    zeros=OneOf(False, True),
    members=OneOf("all", Size(12, 40)),
    games=Derived("uneven, or None for all", _games),
    steps=OneOf(None, Size(1, 4)),
    epsilon=EPSILON,
)


def _fit_deviation(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    data, pairs, tallies = drawn.records(setting, rng, rows=24)
    game, debias = learner_at(setting, make).fit_randomised(data, rng).game, theory.debias_at(setting.epsilon)
    contexts, first, second = pairs.T
    if setting.games is not None:
        games = np.concatenate([[game], setting.games])
        found, *losses = theory.square_losses(games[:, contexts, second, first], tallies, debias)
        return deviation((found, min(losses)), (abs(setting.games - game).max(axis=(1, 2, 3)).min(), 0))
    sums, counts = np.zeros((2, *game.shape))
    for winner, loser, sign in ((second, first, 1), (first, second, -1)):
        np.add.at(sums, (contexts, winner, loser), sign * debias * tallies @ theory.SIGNS)
        np.add.at(counts, (contexts, winner, loser), tallies.sum(axis=1))
    return deviation((game, (sums / counts.clip(1)).clip(-1, 1)))


@lru_cache(maxsize=64)
def _games_played(setting: Setting, make: Make) -> tuple[Preferences, list[tuple[np.ndarray, np.ndarray]]]:
    """Reports, and for each context the paper's self-play of the game that is fitted to them."""
    records = math.floor(_DEFAULT_STEPS * theory.debias_at(setting.epsilon) ** 2)
    tallies = np.random.default_rng(0).multinomial(records, [0.7, 0.3]).reshape(1, 2)
    reports = counted_preferences([setting.contexts - 1], [0], [setting.actions - 1], tallies)
    contexts = zip(learner_at(setting, make).fit_game(reports), setting.reference, strict=True)
    return reports, [theory.self_play(*each, setting.steps or _DEFAULT_STEPS) for each in contexts]


def _play_deviation(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    reports, plays = _games_played(setting, make)
    policy = learner_at(setting, make).fit_randomised(reports, rng).policy
    contexts = zip(policy, plays, strict=True)
    return max(float(abs(averages - found).max(axis=1).min()) for found, (_, averages) in contexts)


def _policies(setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    learner, reports = learner_at(setting, make), _games_played(setting, make)[0]
    return np.array([learner.fit_randomised(reports, rng).policy.ravel() for _ in range(size)])


def _mean_policy(setting: Setting) -> list[float]:
    plays = _games_played(setting, square_chi_po_general)[1]
    return np.ravel([chances @ averages for chances, averages in plays]).tolist()


@lru_cache(maxsize=256)
def _instance(setting: Setting, make: Make) -> tuple[Algorithm, Population, np.ndarray]:
    """The cycle, whose first action may be rare; or `actions` of equal mass, each of which beats the next."""
    if "actions" in setting:
        ring = np.roll(np.eye(setting.actions), 1, axis=1)[None] / 4
        game, weights = ring - ring.swapaxes(1, 2), np.ones(setting.actions)
    else:
        game, weights = _CYCLE, np.array([5 / (setting.get("coverage", 6) - 1), 1, 1, 3])
    reference = normalised(weights)[None]
    return make(reference=reference, epsilon=setting.epsilon), playing(game, reference), game


def _duality_gap(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    learner, population, game = _instance(setting, make)
    policy = learner.fit_randomised(population.seen_by(learner, setting, rng), rng).policy
    return float(2 * (game[0] @ policy[0]).max())


def _game_error(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    """The root mean square over pairs of different actions."""
    learner, population, game = _instance(setting, make)
    errors = learner.fit_game(population.seen_by(learner, setting, rng)) - game
    return float(np.linalg.norm(errors) / math.sqrt(game.size - game.shape[1]))


_STEPS = 4096  # At a fixed n, a wide range of c would need too many at one end and too few at the other.
_FIXED_STEPS = Mutant.of("64 steps, whatever n", square_chi_po_general, lambda real: replace(real, steps=64))
_TOO_NOISY = Mutant(
    "the noise of epsilon^1.5, in as many steps",
    lambda reference, epsilon: square_chi_po_general(reference=reference, epsilon=epsilon**1.5, steps=_STEPS),
)
_NO_DEBIASING = no_debiasing(square_chi_po_general)
_NO_STEPS = ignoring("steps", square_chi_po_general, None)
_ERROR = "the error of the fitted game"

ENTRIES = (
    Entry(
        name="square-chi-po-general",
        paper=PAPER,
        algorithm=square_chi_po_general,
        space=SPACE,
        guarantee=DP,
        relation=RELATION,
        checks=(
            *privacy_checks(
                square_chi_po_general,
                SPACE,
                lambda fit: np.append(fit.policy, fit.game),
                zeros=False,
                members=2,
                steps=2,
            ),
            exactly(
                "the fitted game is the member of least debiased square loss",
                _fit_deviation,
                SPACE.but(counted=COUNTED, steps=1),
                _NO_DEBIASING,
                ignoring("games", square_chi_po_general, None),
            ),
            exactly(
                "the policy is the average of the paper's steps, n / c^2 by default, against some opponents",
                _play_deviation,
                SPACE,
                _NO_DEBIASING,
                _NO_STEPS,
            ),
            Mean(
                "the mean policy is that of opponents drawn from each step's own policy",
                over=SPACE.but(contexts=2, actions=3, zeros=False, members=12, steps=Size(3, 5), epsilon=0.7),
                sample=_policies,
                expected=_mean_policy,
                samples=10_000,
                mutants=[
                    with_setting(
                        "a step too many", square_chi_po_general, "steps", lambda steps, **_: steps + 1
                    )
                ],
            ),
            rate(
                "the duality gap",
                IN_RECORDS._replace(grid=(2**13, 20_000, 45_000, 110_000, 2**18)),
                _duality_gap,
                ORDINARY,
                _FIXED_STEPS,
                tight=False,
                tolerance=0.1,
                why_tolerant="self-play takes n / c^2 steps, so the grid is short and starts near burn-in",
            ),
            rate(
                "sqrt(n) times the duality gap",
                IN_DEBIAS._replace(grid=(2, 8, 32, 128, 512)),
                lambda setting, make, rng: math.sqrt(setting.records) * _duality_gap(setting, make, rng),
                BY_DEBIAS.but(records=Derived(f"{_STEPS} c^2", lambda setting: _STEPS * setting.debias**2)),
                _TOO_NOISY,
                tight=False,
            ),
            rate(_ERROR, IN_RECORDS, _game_error, ORDINARY, _NO_DEBIASING),
            rate(_ERROR, IN_DEBIAS, _game_error, BY_DEBIAS, _NO_DEBIASING),
            rate(
                _ERROR,
                IN_COVERAGE,
                _game_error,
                ORDINARY,
                _NO_DEBIASING,
            ),
            rate(
                _ERROR,
                Growth("grows as A, the root of the class's dimension", "actions", (5, 8, 13, 20, 32), 1),
                _game_error,
                ORDINARY,
                _NO_DEBIASING,
            ),
            *corruption_rates(
                square_chi_po_general, "in the fitted game, Huber corruption", _game_error, 1, actions=3
            ),
        ),
        untested={
            "the duality gap in the coverage and the size of the class, and under corruption": (
                "self-play is too slow for so many records, so the fitted game's error is checked instead"
            ),
            **FLOATING_POINT,
        },
    ),
)
