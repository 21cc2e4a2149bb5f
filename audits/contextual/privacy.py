"""The privacy checks that the contextual learners share, and their worst pairs."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dpcheck import online
from dpcheck.audits.contextual.mutants import noise_times, unclipped_features, unclipped_rewards
from dpcheck.audits.faults import Make, squared_epsilon
from dpcheck.audits.spaces import DELTA, EPSILON, EXACT, audited
from dpcheck.verification import Audit, Mutant, OneOf, Scale, Setting, Size, Space, Trace

RELATION = "replace one user's features and rewards; that user's own action is hidden"
LOCAL_RELATION = "any two values of one user's features and rewards; that user's own action is hidden"

# In one dimension no pair reaches the sensitivity, so the audits and the exact checks take that case.
PLAIN = Space(
    dimension=Size(2, 4),
    horizon=Size(2, 12),
    failure_probability=OneOf(None, Scale(1e-4, 0.3)),
    exploration=Scale(0.1, 3),
)
PRIVATE = PLAIN.but(epsilon=EPSILON, delta=DELTA)

FAR = 1000.0  # Far enough out of range to outweigh the noise.

TablePairs = list[tuple[dict[str, Any], ...]]
User = tuple[np.ndarray, float]  # The features and the reward of every arm.


def replacing(
    setting: Setting, before: User, after: User, places: Iterable[int], others_pay: float = 1.0
) -> TablePairs:
    """The other users choose between opposite arms that pay alike, so the least hint steers them one way."""
    arm, pairs = before[0] / np.linalg.norm(before[0]), []
    for place in sorted(set(places)):
        table = {
            "features": np.tile([arm, -arm], (setting.horizon, 1, 1)),
            "rewards": np.full((setting.horizon, 2), others_pay),
        }
        table["features"][place], table["rewards"][place] = before
        pairs += online.replace_user(table, at=place, by={"features": after[0], "rewards": after[1]})
    return pairs


def worst_pairs(setting: Setting) -> TablePairs:
    """Vectors at 60 degrees with opposite rewards reach the sensitivity. They lie along no axis.

    The first user of each silo, who is in the most nodes of a tree, goes from far beyond the bounds to far
    beyond their other side, and so do a middle user and the last. Then the first goes from the edge to zeros.
    """
    axes = np.linalg.qr(np.vander(np.arange(1.0, setting.dimension + 1), 2))[0].T
    first, second = axes[0], (axes[0] + math.sqrt(3) * axes[1]) / 2
    places = [*range(setting.get("silos", 1)), setting.horizon // 2, setting.horizon - 1]
    far = replacing(setting, (FAR * first, FAR), (FAR * second, -FAR), places)
    return far + replacing(setting, (first, -1.0), (0 * first, 0.0), [0])


def viewed(view: Any, setting: Setting, make: Make) -> Any:
    return online.mechanism(partial(make, **setting), view)


def traced_faults(real: Make, shortfall: float = 0.01) -> tuple[Mutant, ...]:
    return (
        noise_times(f"{shortfall:.0%} too little noise", real, 1 - shortfall),
        noise_times(f"{2 * shortfall:.0%} too much noise", real, 1 + 2 * shortfall),
        squared_epsilon(real),
        unclipped_rewards(real),
        unclipped_features(real),
    )


def tight_trace(subject: str, view: str, mutants: Sequence[Mutant], **options: Any) -> Trace:
    usual: dict[str, Any] = {"mechanism": partial(viewed, view), "pairs": worst_pairs, "least_share": EXACT}
    return Trace(f"the budget is spent on {subject}, and no more", runs=1, mutants=mutants, **usual | options)


def _around(setting: Setting) -> Any:
    """Opposite arms along a slant, which pay unlike."""
    arm = np.linspace(0.6, -0.3, setting.dimension)
    features, rewards = [[arm, -arm]] * setting.horizon, [[0.5, -0.25]] * setting.horizon
    return online.around({"features": np.array(features), "rewards": np.array(rewards)})


def others_trace(over: Space, mutants: Sequence[Mutant], pairs: Callable[[Setting], Any] = _around) -> Trace:
    """A search of the domain is dear, so `over` should be one setting unless `pairs` gives a list."""
    found = ", on any pair that a search of the domain finds" if pairs is _around else ""
    return Trace(
        f"the other users' actions spend at most the budget{found}",
        over=over,
        cover="each",
        mechanism=partial(viewed, "others"),
        pairs=pairs,
        runs=1,
        mutants=mutants,
    )


def searched(horizon: int, **more: object) -> Space:
    """The one setting of a search."""
    return Space(dimension=2, horizon=horizon, epsilon=0.7, delta=1e-5, **more)


def audit(
    claim: str, view: Any, mutants: Sequence[Mutant], *, changed: int = 0, far: float = FAR, **fixed: object
) -> Audit:
    """Of the last thing that `view` shows. With the arms +1 and -1 on a line, an action is a noisy sign."""

    def mechanism(setting: Setting, make: Make) -> Any:
        runs: Any = online.mechanism(make(**setting), view)
        return runs if view == "message" else lambda data, noise, size: runs(data, noise, size)[:, -1]

    def pairs(setting: Setting) -> TablePairs:
        return replacing(setting, (np.ones(1), 1.0), (np.ones(1), -far), [changed], others_pay=0.0)

    over = audited(Space(dimension=1, epsilon=EPSILON, delta=1e-5), **fixed)
    return Audit(claim, over=over, mechanism=mechanism, pairs=pairs, samples=30_000, mutants=mutants)


def audited_faults(real: Make) -> tuple[Mutant, ...]:
    return noise_times("a twentieth of the noise", real, 0.05), unclipped_rewards(real)
