"""Exact checks: an agent against its theory, call by call, and what it must refuse."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from dpcheck import Noise, UsageError
from dpcheck.audits.errors import deviation
from dpcheck.audits.faults import Algorithm, Make, with_setting
from dpcheck.audits.reinforcement import mutants
from dpcheck.audits.reinforcement.settings import made
from dpcheck.audits.reinforcement.theory import Theory, draws
from dpcheck.verification import Exact, Mutant, OneOf, Scale, Setting, Size, Space

_HISTORIES, _CALLS = 4, 12  # Calls enough for a tree of four levels.


class _SteadyNoise:
    """Moves a release by its scale times `draws`, so that its scale and its law show in the output."""

    def laplace(self, value: np.ndarray, scale: float, label: str = "") -> np.ndarray:
        return value + scale * draws(len(value), gaussian=False)

    def gaussian(self, value: np.ndarray, sigma: float, label: str = "") -> np.ndarray:
        return value + sigma * draws(len(value), gaussian=True)


def _serve(agent: Algorithm, theory: Theory, rng: np.random.Generator) -> None:
    """Give both one episode with rewards beyond both bounds, or part of a batch, or the rest of it."""
    (steps, states, actions), room = theory.rewards.shape, theory.room()
    can_jump = theory.gaussian or theory.trust != "local"  # A sum of Laplace draws has a check of its own.
    if can_jump and rng.random() < 0.7:
        users = room if rng.random() < 0.7 else int(rng.integers(1, room + 1))
        chances = rng.dirichlet(np.ones(states * actions * states), steps)
        moves = rng.multinomial(users, chances).reshape(theory.moves.shape)
        rewards = moves.sum(axis=3) * rng.random(theory.rewards.shape)
        agent.learn_batch(users, moves, rewards, _SteadyNoise())
    else:
        users, moves, paid = 1, np.zeros(theory.moves.shape, int), rng.uniform(-0.5, 1.5, steps)
        path, taken = rng.integers(states, size=steps + 1), rng.integers(actions, size=steps)
        moves[np.arange(steps), path[:-1], taken, path[1:]] = 1
        rewards = moves.sum(axis=3) * paid.clip(0, 1)[:, None, None]
        agent.learn(path, taken, paid, _SteadyNoise())
    theory.learn(users, moves, rewards)


def _errors(kind: type[Theory], setting: Setting, make: Make, rng: np.random.Generator) -> Iterator[float]:
    agent, theory = made(setting, make), kind(setting)
    for _ in range(_CALLS):
        theory.policy = agent.policy(_SteadyNoise())
        chosen = np.take_along_axis(theory.scores, theory.policy[..., None], axis=2)[..., 0]
        yield deviation((chosen, theory.scores.max(axis=2)))
        yield deviation((agent.plan.values, theory.values))
        yield deviation((agent.plan.scores, theory.scores[0]))  # Unclipped, so they show the whole bonus.
        yield deviation((theory.policy[0], agent.plan.scores.argmax(axis=1)))  # The first on ties.
        yield deviation((agent.published(), theory.published()))
        if theory.trust == "local":
            yield deviation((agent.sent(), theory.message))
        if not theory.room():
            return
        yield float(agent.frozen_for() != theory.room())
        _serve(agent, theory, rng)


def _bad_calls(setting: Setting) -> Iterator[Callable[..., None]]:
    """Each would let a user count for more than the noise allows, or write outside their table."""
    steps, shape = setting.steps, (setting.steps, setting.states, setting.actions, setting.states)
    path, taken, paid = np.zeros(steps + 1, int), np.zeros(steps, int), np.zeros(steps)
    episodes = [(np.append(path, 0), np.append(taken, 0), np.append(paid, 0))]
    episodes += [(path, taken, np.append(paid[1:], math.nan))]
    episodes += [(np.append(path[1:], state), taken, paid) for state in (-1, setting.states)]
    episodes += [(path, np.append(taken[1:], action), paid) for action in (-1, setting.actions)]
    for episode in episodes:
        yield lambda agent, noise, episode=episode: agent.learn(*episode, noise)  # type: ignore[misc]

    def jump(agent: Algorithm, noise: Noise, extra: int = 0, reward: float = 0, twice: int = 0) -> None:
        users, moves = agent.frozen_for() + extra, np.zeros(shape, int)
        moves[:, 0, 0, 0], moves[-1, 0, 1, 0] = users, twice
        agent.learn_batch(users, moves, reward * moves.sum(axis=3), noise)

    yield from (partial(jump, extra=1), partial(jump, twice=1), partial(jump, reward=1.01))
    yield partial(jump, reward=-0.01)


def _is_refused(agent: Algorithm, call: Callable[..., None]) -> bool:
    """It must also leave the raw sums as they were."""
    agent = copy.deepcopy(agent)
    before = agent.statistics.pending.copy()
    try:
        call(agent, Noise(np.random.default_rng(0)))
    except UsageError:
        return np.array_equal(agent.statistics.pending, before)
    except IndexError:  # A kernel would have gone on.
        pass
    return False


def _accepted(setting: Setting, make: Make, rng: np.random.Generator) -> Iterator[int]:
    agent, steps = made(setting, make), setting.steps
    yield from (1 - _is_refused(agent, call) for call in _bad_calls(setting))

    def serve(agent: Algorithm, noise: Noise) -> None:
        agent.learn(np.zeros(steps + 1, int), np.zeros(steps, int), np.zeros(steps), noise)

    for _ in range(setting.horizon):
        serve(agent, Noise(rng))
    yield 1 - _is_refused(agent, serve)


def exact_checks(
    real: Make, theory: type[Theory], space: Space, faults: Sequence[Mutant] = ()
) -> list[Exact]:
    return [
        Exact(
            "the batches, sums, noise, bonuses and policies follow their formulas, to a millionth",
            errors=partial(_errors, theory),
            runs=_HISTORIES,
            mutants=(
                with_setting(
                    "1% too large a bonus", real, "exploration", lambda **at: 1.01 * at["exploration"]
                ),
                *faults,
            ),
        ),
        # The clip on the values bounds a regression's sensitivity, yet few of the settings above reach it.
        Exact(
            "they also do where a large bonus, or none, drives the values beyond their range",
            over=space.but(
                exploration=OneOf(Scale(10, 100), 0.0), steps=Size(2, 4), horizon=Size(1000, 30_000)
            ),
            cover="each",
            errors=partial(_errors, theory),
            runs=_HISTORIES,
            mutants=(mutants.unclipped_values(real),),
        ),
        Exact(
            "malformed episodes and batches, and a user beyond the horizon, are refused",
            over=space.but(horizon=5),
            cover="each",
            errors=_accepted,
            mutants=(mutants.longer_horizon(real),),
        ),
    ]
