"""The claims of LinUCB: without privacy, and under Gaussian noise from a server, a silo or each user."""

import math
from functools import partial

from dpcheck.algorithms.contextual.linucb import linucb
from dpcheck.algorithms.contextual.linucb_federated import linucb_federated
from dpcheck.algorithms.contextual.linucb_local import linucb_local
from dpcheck.algorithms.contextual.linucb_tree import linucb_batched, linucb_tree
from dpcheck.audits.contextual import privacy, theory
from dpcheck.audits.contextual.mutants import (
    bonus_times,
    determinant_rule,
    eager_silos,
    growing_bonus,
    noise_times,
)
from dpcheck.audits.contextual.privacy import (
    PRIVATE,
    RELATION,
    audit,
    audited_faults,
    others_trace,
    searched,
    tight_trace,
    traced_faults,
)
from dpcheck.audits.contextual.regret import (
    ORDINARY,
    coverage,
    gaps,
    in_dimension,
    in_epsilon,
    in_horizon,
    powers,
    rate,
    tree_order,
)
from dpcheck.audits.contextual.steps import linucb_errors, refusals
from dpcheck.audits.contextual.sums import law_of_sums
from dpcheck.audits.faults import Make, ignoring, no_exploration, with_fields, with_setting
from dpcheck.audits.spaces import FLOATING_POINT
from dpcheck.verification import DP, Bound, Derived, Entry, Exact, Mean, Mutant, OneOf, Size, Space

UNTESTED = {
    "that the exponent of d is reached": "logarithms outweigh d in the radius at any size that can be run",
    **FLOATING_POINT,
}


def exact_steps(real: Make, formulas: theory.Plain, space: Space) -> Exact:
    """Long horizons tell the default batches apart. Only their first users are served."""
    sums = "" if isinstance(formulas, theory.Shuffle) else "sums, "
    return Exact(
        f"the batches, {sums}estimates, radii and actions are the paper's, to a millionth",
        errors=partial(linucb_errors, formulas),
        over=space.but(dimension=Size(1, 4), horizon=OneOf(space.axes["horizon"], Size(200, 20_000))),
        mutants=(
            bonus_times("5% too large a bonus", real, lambda _: 1.05),
            ignoring("failure_probability", real, None),
            with_fields("features are not clipped", real, feature_limit=math.inf),
        ),
    )


def accuracy(
    real: Make, formulas: theory.Plain, space: Space, horizon: int = 2**12
) -> list[Exact | Bound | Mean]:
    """What every private variant claims of its sums and of its policy."""
    return [
        exact_steps(real, formulas, space),
        refusals(real, space.but(dimension=2, epsilon=0.7, delta=1e-5)),
        law_of_sums(real, formulas, space.but(horizon=Size(40, 200)), jumps=True),
        coverage(
            formulas,
            ORDINARY.but(horizon=horizon, **_batches(space)),
            noise_times("a hundred times the noise", real, 100.0),
        ),
    ]


def _batches(space: Space) -> dict[str, int]:
    """Sizes at which a run jumps."""
    return {name: size for name, size in {"batch_size": 24, "silos": 3}.items() if name in space.axes}


def _halved(real: Make) -> Mutant:
    return noise_times("halved noise", real, 0.5)


_PLAIN = privacy.PLAIN.but(batch_size=Size(1, 5))

PLAIN = Entry(
    name="linucb",
    paper="Abbasi-Yadkori, Pal and Szepesvari 2011",
    algorithm=linucb,
    space=_PLAIN,
    checks=(
        exact_steps(linucb, theory.Plain(), _PLAIN),
        refusals(linucb, _PLAIN),
        coverage(
            theory.Plain(),
            Space(horizon=2**11),
            with_fields("rewards are clipped at 0.1", linucb, reward_limit=0.1),
        ),
        in_horizon(
            "sqrt(T) (1 + 2 sqrt(ln T))",
            Space(dimension=2),
            (2**8, 720, 2**11, 5800, 2**14),
            lambda setting: math.sqrt(setting.horizon) * (1 + 2 * math.sqrt(math.log(setting.horizon))),
            instances=gaps(0, 5),
            max_repeats=1024,
            mutants=(growing_bonus(linucb, 2**8),),
        ),
        in_dimension(
            linucb,
            Space(horizon=2**20, batch_size=2**10),
            "d",
            1.0,
            pivot=2,
            instances=gaps(1, 8),
            max_repeats=256,
        ),
    ),
    untested={claim: why for claim, why in UNTESTED.items() if claim not in FLOATING_POINT},
)

TREE = Entry(
    name="linucb-tree",
    paper="Shariff and Sheffet 2018",
    algorithm=linucb_tree,
    space=PRIVATE,
    guarantee=DP,
    relation=RELATION,
    checks=(
        tight_trace("the published sums", "published", traced_faults(linucb_tree)),
        others_trace(searched(5), (_halved(linucb_tree),)),
        audit("the published sums are DP", "published", audited_faults(linucb_tree), horizon=2),
        audit("another user's action is DP", "others", audited_faults(linucb_tree), horizon=3),
        *accuracy(linucb_tree, theory.Tree(), PRIVATE, 2**10),
    ),
    untested={
        "the rates of regret": (
            "at an ordinary epsilon they take millions of users, and this learner cannot jump; "
            "linucb-batched shows them for the same tree and policy"
        ),
        **FLOATING_POINT,
    },
)

_BATCHED = PRIVATE.but(horizon=Size(5, 18), batch_size=OneOf(None, Size(1, 5)))

BATCHED = Entry(
    name="linucb-batched",
    paper="Shariff and Sheffet 2018; Chowdhury and Zhou 2022",
    algorithm=linucb_batched,
    space=_BATCHED,
    guarantee=DP,
    relation=RELATION,
    checks=(
        tight_trace(
            "the published sums",
            "published",
            (*traced_faults(linucb_batched), determinant_rule(linucb_batched)),
        ),
        others_trace(searched(5), (_halved(linucb_batched),)),
        audit("the published sums are DP", "published", audited_faults(linucb_batched), horizon=4),
        audit("another user's action is DP", "others", audited_faults(linucb_batched), horizon=5),
        *accuracy(linucb_batched, theory.BatchedTree(), _BATCHED),
        in_horizon(
            "sqrt(T) and its logarithms",
            ORDINARY,
            powers(18, 20, 22, 24, 26),
            tree_order,
            instances=gaps(1, 7),
            mutants=(
                growing_bonus(linucb_batched, 2**22),
                with_setting(
                    "batches of T^(9/10) users",
                    linucb_batched,
                    "batch_size",
                    lambda horizon, **_: round(horizon**0.9),
                ),
            ),
        ),
        in_epsilon(linucb_batched, ORDINARY.but(horizon=2**22)),
        in_dimension(linucb_batched, ORDINARY.but(horizon=2**22, batch_size=2**13)),
    ),
    untested=UNTESTED,
)

_LOCAL = PRIVATE.but(horizon=Size(5, 12), batch_size=Size(1, 5))
# The rates hold for batches of up to T^(3/4) users, and show only at horizons that need jumps.
_LONG_BATCHES = ORDINARY.but(batch_size=Derived("T^0.7", lambda setting: round(setting.horizon**0.7)))

LOCAL = Entry(
    name="linucb-local",
    paper="Zheng, Cai, Huang, Li and Wang 2020",
    algorithm=linucb_local,
    space=_LOCAL,
    guarantee=DP,
    relation=privacy.LOCAL_RELATION,
    checks=(
        tight_trace("a message", "message", traced_faults(linucb_local)),
        tight_trace("the published sums", "published", (_halved(linucb_local),), cover="each"),
        others_trace(searched(5, batch_size=2), (_halved(linucb_local),)),
        audit("a message is DP", "message", audited_faults(linucb_local), horizon=1),
        *accuracy(linucb_local, theory.Local(), _LOCAL),
        in_horizon(
            "T^(3/4)",
            _LONG_BATCHES,
            powers(32, 34, 36, 38, 40),
            0.75,
            instances=gaps(1, 6),
            mutants=(no_exploration(linucb_local), growing_bonus(linucb_local, 2**36)),
        ),
        in_epsilon(linucb_local, _LONG_BATCHES.but(horizon=2**36)),
        in_dimension(linucb_local, ORDINARY.but(horizon=2**38, batch_size=2**29)),
    ),
    untested=UNTESTED,
)

_FEDERATED = PRIVATE.but(horizon=Size(12, 20), silos=Size(1, 4), batch_size=OneOf(None, Size(1, 3)))
_FOUR_SILOS = ORDINARY.but(silos=4)
_EAGER = eager_silos(linucb_federated)

FEDERATED = Entry(
    name="linucb-federated",
    paper="Zhou and Chowdhury 2023",
    algorithm=linucb_federated,
    space=_FEDERATED,
    guarantee=DP,
    relation=RELATION,
    checks=(
        tight_trace(
            "all that the silos send",
            "published",
            (*traced_faults(linucb_federated), determinant_rule(linucb_federated), _EAGER),
        ),
        others_trace(searched(7, silos=2, batch_size=2), (_halved(linucb_federated), _EAGER)),
        audit(
            "what the last silo sends is DP",
            "published",
            audited_faults(linucb_federated),
            changed=1,
            horizon=4,
            silos=2,
        ),
        audit("another user's action is DP", "others", audited_faults(linucb_federated), horizon=5, silos=2),
        *accuracy(linucb_federated, theory.BatchedTree(), _FEDERATED),
        in_horizon(
            "sqrt(T) and its logarithms, where the horizon is M T",
            _FOUR_SILOS,
            (2**18, 740_000, 2**21, 5_900_000, 2**24),
            tree_order,
            instances=gaps(1, 6),
            mutants=(growing_bonus(linucb_federated, 2**21),),
        ),
        rate(
            "the regret of M silos together grows as M^(3/4) and its logarithms",
            ORDINARY.but(horizon=Derived("2^18 M", lambda setting: 2**18 * setting.silos)),
            "silos",
            powers(0, 1, 2, 3, 4),
            instances=gaps(1, 5),
            bound=lambda setting: setting.silos**0.25 * tree_order(setting),
            tight=True,
            mutants=(
                with_setting(
                    "splits epsilon over the silos",
                    linucb_federated,
                    "epsilon",
                    lambda epsilon, silos, **_: epsilon / silos,
                ),
            ),
        ),
        in_epsilon(linucb_federated, _FOUR_SILOS.but(horizon=2**23, batch_size=2**12)),
        in_dimension(linucb_federated, _FOUR_SILOS.but(horizon=2**23, batch_size=2**12)),
    ),
    untested=UNTESTED,
)

ENTRIES = (PLAIN, TREE, BATCHED, LOCAL, FEDERATED)
