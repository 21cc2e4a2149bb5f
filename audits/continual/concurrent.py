"""The claims of the running sum under concurrent shufflers."""

import math
from collections.abc import Callable

import numpy as np

from dpcheck import Noise
from dpcheck.algorithms.continual.concurrent import batch_ends, sum_concurrent
from dpcheck.audits.continual import streams
from dpcheck.audits.faults import Make, rescaled, squared_epsilon, with_setting
from dpcheck.audits.pairs import ArrayPairs
from dpcheck.audits.spaces import DELTA, FLOATING_POINT, audited
from dpcheck.verification import DP, Audit, Entry, Mutant, OneOf, Rate, Scale, Setting, Size, Space, Trace

# A batch holds 19 users or more, so 38 is the shortest stream that fills two shufflers.
STREAM = Space(
    horizon=Size(42, 64),
    epsilon=Scale(0.3, 5),
    delta=DELTA,
    shufflers=OneOf(2, 1, None),
    batch_size=OneOf(Size(19, 21), None),
)
SCALARS = streams.of_scalars(STREAM)
LONG = Space(epsilon=0.8, delta=1e-5)
HORIZONS = (2**10, 2**12, 2**14, 2**16, 2**18)

# Rounding may add 5% to the sensitivity, and the Skellam noise is calibrated through a Renyi bound.
_LEAST_SHARE = 0.7


def _pairs(setting: Setting) -> ArrayPairs:
    """These runs are slow, so only the first and a middle item go from far beyond to far beyond."""
    return streams.pairs(setting)[3:5]


def _noise_times(name: str, factor: float) -> Mutant:
    return rescaled(name, sum_concurrent, factor**2, "counter.tree.share_variance")


def _error(setting: Setting, make: Make, rng: np.random.Generator) -> float:
    """The root mean square error on a stream of ones, at the last user before each update."""
    tree = make(**setting).counter.tree
    batch = tree.batches[0]
    sums = batch_ends(tree, np.ones(1), setting.horizon // batch - 1, Noise(rng))[:, 0]
    return math.sqrt(np.mean((sums - (batch * np.arange(2, len(sums) + 2) - 1)) ** 2))


def _rate(law: str, shufflers: int | None, bound: float | Callable[[Setting], float], mutant: Mutant) -> Rate:
    return Rate(
        f"at k = {shufflers or 'log n'}, the error grows {law}",
        over=LONG.but(shufflers=shufflers),
        run=_error,
        varies="horizon",
        grid=HORIZONS if shufflers else (2**12, 12_000, 2**15, 90_000, 2**18),
        bound=bound,
        tight=bool(shufflers),
        max_repeats=4096,
        mutants=(mutant,),
    )


_ONE_SHUFFLER = with_setting("uses one shuffler", sum_concurrent, "shufflers", lambda **_: 1)
_LONG_BATCHES = with_setting(
    "batches of sqrt(n) users", sum_concurrent, "batch_size", lambda horizon, **_: math.isqrt(horizon)
)
_UNCLIPPED = streams.no_clipping(sum_concurrent)
_TRACED = (
    _noise_times("20% too little noise", 0.8),
    _noise_times("forgets that a user writes to two shufflers", math.sqrt(0.5)),
    _noise_times("half as much noise again", 1.5),
    _UNCLIPPED,
)

CONCURRENT = Entry(
    name="sum-concurrent",
    paper="Tenenbaum, Kaplan, Mansour and Stemmer 2023",
    algorithm=sum_concurrent,
    space=SCALARS,
    guarantee=DP,
    relation="replace one item",
    checks=(
        Trace(
            "the decoded sums of scalars spend most of their budget, and no more",
            mechanism=streams.prefix_sums,
            pairs=_pairs,
            runs=1,
            least_share=_LEAST_SHARE,
            mutants=(*_TRACED, squared_epsilon(sum_concurrent)),
        ),
        Trace(
            "so do the decoded sums of vectors and of symmetric matrices",
            over=streams.of_arrays(STREAM.but(horizon=38, shufflers=2, batch_size=19)),
            cover="each",
            mechanism=streams.prefix_sums,
            pairs=_pairs,
            runs=1,
            least_share=_LEAST_SHARE,
            mutants=(*_TRACED, streams.noise_of_unit_radius(sum_concurrent)),
        ),
        Audit(
            "the decoded sums are DP",
            over=audited(SCALARS, horizon=38, delta=1e-5, shufflers=2, batch_size=19),
            mechanism=streams.prefix_sums,
            pairs=lambda setting: _pairs(setting)[:1],
            samples=30_000,
            mutants=(_noise_times("a twentieth of the noise", 0.05), _UNCLIPPED),
        ),
        _rate("as n^(1/3)", 1, 1 / 3, _LONG_BATCHES),
        _rate("as n^(1/5)", 2, 1 / 5, _ONE_SHUFFLER),
        _rate("at most as log n", None, lambda setting: math.log(setting.horizon), _ONE_SHUFFLER),
    ),
    untested={
        **FLOATING_POINT,
        "that the shuffled messages reveal only their sums": (
            "the distance allowed is below 1e-8; the tests check the count of the pieces"
        ),
        "that no protocol with k shufflers does better": "a lower bound speaks of all algorithms",
    },
)

ENTRIES = (CONCURRENT,)
