"""The claims of LinUCB in the shuffle model, under one shuffler and under several."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from dpcheck import Noise
from dpcheck.algorithms.contextual.linucb_concurrent import linucb_concurrent
from dpcheck.algorithms.contextual.linucb_shuffle import ShuffledSums, linucb_shuffle
from dpcheck.algorithms.contextual.shuffler import Shuffler
from dpcheck.audits.contextual import theory
from dpcheck.audits.contextual.linucb import UNTESTED, accuracy
from dpcheck.audits.contextual.mutants import growing_bonus, noise_times
from dpcheck.audits.contextual.privacy import (
    PRIVATE,
    RELATION,
    audit,
    audited_faults,
    others_trace,
    searched,
    tight_trace,
    traced_faults,
    worst_pairs,
)
from dpcheck.audits.contextual.regret import (
    ORDINARY,
    gaps,
    in_dimension,
    in_epsilon,
    in_horizon,
    powers,
    tree_order,
)
from dpcheck.audits.contextual.sums import law_of_sums
from dpcheck.audits.errors import error
from dpcheck.audits.faults import Algorithm, Make, no_exploration, with_part
from dpcheck.verification import (
    DP,
    Audit,
    Bound,
    Entry,
    Exact,
    Mean,
    Mutant,
    OneOf,
    Scale,
    Setting,
    Size,
    Space,
    Trace,
)

# Rounding may add 5% to the sensitivity, and the Skellam noise is calibrated through a Renyi bound.
_LEAST_SHARE = 0.7


def _shufflers(sums: Algorithm) -> list[Shuffler]:
    if isinstance(sums, ShuffledSums):
        return [sums.shuffler]
    return [sums.shuffler(level) for level in range(len(sums.batches))]


def _protocol_errors(
    formulas: theory.Shuffle, setting: Setting, make: Make, _: np.random.Generator
) -> Iterator[float]:
    sums, batches = make(**setting).sums, formulas.batches(setting)
    yield error(len(_shufflers(sums)), len(batches))
    yield error(sums.precision, formulas.precision(setting))
    parts = _shufflers(sums), np.atleast_1d(sums.share_variance), batches, formulas.pieces(setting)
    for shuffler, share, users, pieces in zip(*parts, strict=False):
        yield error(users * share, formulas.shares(setting))
        yield error(shuffler.modulus, formulas.modulus(setting))
        yield error(shuffler.pieces, pieces)


def _waves(shuffler: Shuffler) -> np.ndarray:
    """A row for each coordinate. If a user's pieces stayed together, their sum would be near 0 modulo q."""
    angles = 2 * math.pi * shuffler.messages / shuffler.modulus
    blocks = angles.reshape(len(angles), -1, shuffler.pieces).sum(axis=2)
    lowest_bits = (shuffler.messages % 2 - 0.5) * (2 + np.cos(angles))  # Weighted, so that means do not tie.
    return np.transpose(
        [wave.mean(1) for wave in (np.cos(angles), np.sin(angles), lowest_bits, np.cos(blocks))]
    )


def _delivered(setting: Setting, make: Make, rng: np.random.Generator, size: int) -> np.ndarray:
    """The last batch of each shuffler. In one dimension, a run has two coordinates with their own pieces."""
    runs = []
    for _ in range(math.ceil(size / 2)):
        learner = make(**setting)
        for _ in range(setting.horizon):
            learner.learn(np.ones((1, 1)), 0, 1.0, Noise(rng))
        runs.append(np.mean([_waves(shuffler) for shuffler in _shufflers(learner.sums)], axis=0))
    return np.vstack(runs)[:size]


class _InOrder(np.random.Generator):
    """Its uniform draws are all near 1, so every piece goes to the end of the queue."""

    def random(self, *_: object, **__: object) -> float:  # type: ignore[override]
        return 1 - 1e-4 * super().random()


class _Unshuffled:
    def __init__(self, learner: Algorithm) -> None:
        self.learner, self.sums = learner, learner.sums

    def learn(self, features: np.ndarray, arm: int, reward: float, noise: Noise) -> None:
        self.learner.learn(features, arm, reward, Noise(_InOrder(noise.rng.bit_generator)))


def _checks(
    real: Make, formulas: theory.Shuffle, space: Space, users: int, pieces: str, faults: Sequence[Mutant] = ()
) -> list[Trace | Audit | Mean | Exact | Bound]:
    """`users` is the fewest that fill every shuffler. Steps are slow here, so the traces have few pairs."""
    smallest = Space(dimension=1, horizon=users, epsilon=0.7, delta=1e-5)
    return [
        tight_trace(
            "the decoded sums",
            "published",
            (*traced_faults(real, 0.3), *faults),
            pairs=lambda setting: worst_pairs(setting)[::3],
            least_share=_LEAST_SHARE,
            cover="each",
        ),
        others_trace(
            searched(users + 2),
            (noise_times("halved noise", real, 0.5),),
            lambda setting: worst_pairs(setting.but(horizon=users + 2))[:2],
        ),
        # This is five deviations of the noise. A reward further out would wrap round the modulus, and hide.
        audit("the decoded sums are DP", "published", audited_faults(real), far=40.0, horizon=users),
        Exact(
            "the precision, the shares' variance, the modulus and the count of pieces are the papers'",
            errors=partial(_protocol_errors, formulas),
            over=space.but(dimension=Size(1, 6), horizon=Size(19, 20_000)),
            mutants=(
                noise_times("0.1% too little noise", real, 0.999),
                with_part("one piece too few", real, pieces, lambda count: count - 1),
            ),
        ),
        Mean(
            "the delivered pieces are uniform, and those of one user do not lie together",
            over=smallest,
            sample=_delivered,
            expected=(0.0,) * 4,
            samples=500,
            mutants=(Mutant.of("pieces are neither random nor shuffled", real, _Unshuffled),),
        ),
        law_of_sums(real, formulas, space, jumps=False),
        *accuracy(real, formulas, space),
    ]


_UNTESTED = {
    **UNTESTED,
    "that the shuffled messages reveal only their sums": (
        "the distance allowed is too small to sample; the count and the law of the pieces are checked"
    ),
}

# A batch holds 19 users or more.
_SHUFFLE = PRIVATE.but(
    dimension=Size(2, 3), horizon=Size(24, 44), epsilon=Scale(0.3, 5), batch_size=OneOf(None, Size(19, 22))
)

SHUFFLE = Entry(
    name="linucb-shuffle",
    paper="Chowdhury and Zhou 2022; Agarwal, Kairouz and Liu 2021; Balle, Bell, Gascon and Nissim 2020",
    algorithm=linucb_shuffle,
    space=_SHUFFLE,
    guarantee=DP,
    relation=RELATION,
    checks=(
        *_checks(linucb_shuffle, theory.Shuffle(), _SHUFFLE, 19, "sums.shuffler.pieces"),
        in_horizon(
            "T^(3/5)",
            ORDINARY,
            powers(20, 22, 24, 26, 28),
            0.6,
            instances=gaps(1, 7),
            mutants=(no_exploration(linucb_shuffle),),
        ),
        in_epsilon(linucb_shuffle, ORDINARY.but(horizon=2**24)),
        in_dimension(linucb_shuffle, ORDINARY.but(horizon=2**22, batch_size=2**14)),
    ),
    untested=_UNTESTED,
)

_CONCURRENT = _SHUFFLE.but(horizon=Size(44, 64), shufflers=OneOf(2, 1, None))
_FORGETFUL = noise_times("forgets that a user writes to two shufflers", linucb_concurrent, math.sqrt(0.5))
_GROWING = growing_bonus(linucb_concurrent, 2**23)
_HORIZONS = (2**18, 740_000, 2**21, 5_900_000, 2**24)

CONCURRENT = Entry(
    name="linucb-concurrent",
    paper="Tenenbaum, Kaplan, Mansour and Stemmer 2023",
    algorithm=linucb_concurrent,
    space=_CONCURRENT,
    guarantee=DP,
    relation=RELATION,
    checks=(
        *_checks(linucb_concurrent, theory.Concurrent(), _CONCURRENT, 38, "sums.pieces", (_FORGETFUL,)),
        in_horizon(
            "sqrt(T) and its logarithms at k = log T",
            ORDINARY,
            _HORIZONS,
            tree_order,
            instances=gaps(2, 7),
            mutants=(_GROWING,),
        ),
        in_horizon(
            "T^(5/9) and its logarithms at k = 2",
            ORDINARY.but(shufflers=2),
            _HORIZONS,
            lambda setting: setting.horizon ** (5 / 9) * math.log(setting.horizon) ** 0.25,
            instances=gaps(2, 7),
            mutants=(_GROWING,),
        ),
        in_epsilon(linucb_concurrent, ORDINARY.but(horizon=2**22, batch_size=2**13)),
        in_dimension(linucb_concurrent, ORDINARY.but(horizon=2**22, batch_size=2**14)),
    ),
    untested={
        **_UNTESTED,
        "that more shufflers lower the exponent of T": (
            "with their logarithms, the slopes at k = 2 and k = log T differ by under 0.05 at the sizes that "
            "can be run; `sum-concurrent` shows the gain in the error of the sums"
        ),
    },
)

ENTRIES = (SHUFFLE, CONCURRENT)
