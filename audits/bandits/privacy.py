"""The checks of privacy, and of the noise, that the bandits share."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dpcheck import Noise, compiled_methods, online
from dpcheck.algorithms.bandits.batch_sums import BatchSum
from dpcheck.algorithms.mechanisms.releases import Releases
from dpcheck.audits.bandits.mutants import halved_noise, no_clipping, no_lower_clip, noise_times
from dpcheck.audits.bandits.settings import arguments, made, option
from dpcheck.audits.bandits.theory import Trust
from dpcheck.audits.faults import Make, squared_epsilon
from dpcheck.audits.pairs import ArrayPairs, replacing
from dpcheck.audits.spaces import EXACT, FAR, LAPLACE_DRAWS, audited, moments
from dpcheck.verification import Audit, Mean, Mutant, OneOf, Scale, Setting, Size, Space, Trace

RELATION = "replace one user's rewards"
LOCAL_RELATION = f"{RELATION}; the server sees every message"
SECURE_RELATION = f"{RELATION}; the server sees each batch's sum modulo a public number"

_JUMP = 3  # Users at a time: more than the first batches hold, and no divisor of the later ones.


def _transcript(setting: Setting, make: Make, *, is_local: bool) -> Callable[..., np.ndarray]:
    """Every action and published estimate, and in the local model every message."""
    given, jumps = arguments(setting), setting.get("jumps")

    def mechanism(rewards: np.ndarray, noise: Noise) -> np.ndarray:
        learner, served, seen = make(**given), 0, []
        while served < len(rewards):
            arm = learner.act(noise)
            users = min(learner.frozen_for(), _JUMP) if jumps else 1
            if jumps:
                learner.learn_batch(arm, users, rewards[served : served + users, arm].clip(0, 1).sum(), noise)
            else:
                learner.learn(arm, rewards[served, arm], noise)
            seen += [[arm, *learner.published(), *(learner.sent() if is_local else ())]] * users
            served += users
        return np.array(seen)

    return mechanism


def _ladder(setting: Setting) -> np.ndarray:
    return np.tile(np.linspace(0.9, 0.2, setting.arms), (setting.horizon, 1))


def _pairs(setting: Setting) -> ArrayPairs:
    """Each user in turn crosses the range from far beyond. The ends also leave empty or full sums."""
    ladder, ends = _ladder(setting), (0, setting.horizon - 1)
    return [
        *replacing(ladder, [(-FAR, FAR)], at=range(setting.horizon)),
        *replacing(0 * ladder, [(0.0, 1.0)], at=ends),
        *replacing(0 * ladder + 1, [(1.0, 0.0)], at=ends),
    ]


def checks(
    make: Make,
    space: Space,
    *mutants: Mutant,
    jumps: bool = True,
    is_local: bool = False,
    least_share: float | Callable[[Setting], float] = EXACT,
    too_quiet: Mutant | None = None,
    samples: int = 40_000,
) -> tuple[Trace, Trace, Audit]:
    """`mutants` are further ones for the first trace. The audit must catch `too_quiet`, or halved noise."""
    halved, unclipped = halved_noise(make), no_clipping(make)
    need_tightness = (
        [noise_times("1% too little noise", make, 0.99), squared_epsilon(make)] if least_share else []
    )
    seen = "messages, actions" if is_local else "actions"
    # Narrow radii leave the noise alone, and let actions respond within a short run.
    short = space.but(arms=Size(1, 3), horizon=Size(12, 24), exploration=0.05)
    short = short.without("failure_probability")
    one = {name: value for name, value in [("delta", 1e-6), ("precision", 2)] if name in space.axes}
    one |= dict.fromkeys({"dimension", "first_batch", "growth"} & set(space.axes), 2)
    return (
        Trace(
            f"all {seen} and estimates spend at most epsilon, whichever user is replaced",
            over=short.but(jumps=OneOf(False, True)) if jumps else short,
            cover="each",  # A run for each user is dear, and a wrong scale shows at any setting.
            mechanism=partial(_transcript, is_local=is_local),
            pairs=_pairs,
            runs=1,
            least_share=least_share,
            mutants=(halved, *need_tightness, no_lower_clip(make), *mutants),
        ),
        Trace(
            "no replacement that a search of the domain finds makes the actions spend more",
            over=audited(short, arms=2, horizon=12, **one),
            mechanism=lambda setting, make: online.mechanism(made(setting, make)),
            pairs=lambda setting: online.around(_ladder(setting)),
            runs=1,
            mutants=(unclipped,),
        ),
        Audit(
            "a user's message is epsilon-DP" if is_local else "the published estimates meet the guarantee",
            over=audited(short, arms=2, horizon=4 if jumps else 3, **one),
            mechanism=lambda setting, make: online.mechanism(
                made(setting, make), "message" if is_local else "published"
            ),
            pairs=lambda setting: online.replace_user(0 * _ladder(setting) - FAR, at=0, by=FAR),
            samples=samples,
            mutants=(too_quiet or halved, unclipped),
        ),
    )


@compiled_methods
class _Batch(NamedTuple):
    """The first and the last user come alone, and those between in one jump."""

    batch_sum: BatchSum
    users: int

    def release(self, reward: float, noise: Noise) -> float:
        self.batch_sum.add(reward, self.users, noise)
        self.batch_sum.add_many(reward * (self.users - 2), self.users - 2, self.users, noise)
        self.batch_sum.add(reward, self.users, noise)
        return float(self.batch_sum.release(self.users, noise))


def _error_moments(
    trust: Trust, setting: Setting, make: Make, rng: np.random.Generator, size: int
) -> np.ndarray:
    """In units of the claimed deviation. With shares, each of the three parts is rounded at random."""
    variance = trust.variance(setting, setting.users)
    if "precision" in setting:
        precision = option(setting, "precision")
        fractions = precision * setting.reward * np.array([1, setting.users - 2, 1]) % 1
        variance += fractions @ (1 - fractions) / precision**2
    batch = Releases(_Batch(made(setting, make).batch_sum, setting.users))
    return moments(
        (batch(setting.reward, Noise(rng), size) - setting.users * setting.reward) / math.sqrt(variance)
    )


def noise_check(make: Make, space: Space, trust: Trust) -> Mean:
    """Beyond epsilon = 3 discrete noise is nearly always 0, and too few draws carry its variance."""
    return Mean(
        "a batch's noisy sum is unbiased, and has the variance of its paper",
        over=space.without("exploration", "failure_probability").but(
            arms=2, horizon=100, epsilon=Scale(0.1, 3), users=Size(3, 12), reward=OneOf(0.37, 0.0, 1.0)
        ),
        cover="each",
        sample=partial(_error_moments, trust),
        expected=(0.0, 1.0),
        samples=LAPLACE_DRAWS,
        mutants=(noise_times("10% too much noise", make, 1.1),),
    )
