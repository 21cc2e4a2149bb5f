"""Recognises noisy max: draws of which only the winner's index leaves.

A shift that all the candidates share changes nothing, so the proof charges the spread of the gaps.
"""

import numpy as np

from dpcheck.checks.tracing.plain.account import LimitError, places
from dpcheck.checks.tracing.plain.additions import ABSORBED, Cells
from dpcheck.checks.tracing.runner import Run, Runner
from dpcheck.core.tape_link import GAUSSIAN, LAPLACE
from dpcheck.evidence.gaps import EXPONENTIAL, GUMBEL, NOISY_MAX, Gaps, between_logits

# Each trial is a common shift, and how far the losers lie behind, in scales. Code that reads anything but
# the winner (its value, its lead, the runner-up, a threshold) answers differently in some of them.
_TRIALS = (
    (1e3, 1.0),
    (-1e3, 1.0),
    (0.0, 1e-3),
    (0.0, 1e3),
    (3.0, 3.0),
    (-3.0, 0.1),
    (30.0, 30.0),
    (0.0, 1.0),
)


def charge_noisy_max(runner: Runner, run: Run, aligned: Cells, gaps: Gaps, known: dict[int, int]) -> Gaps:
    """`known` keeps, for each site examined, 1 for a maximum, -1 for a minimum, and 0 for neither."""
    cells = run.cells
    for site in np.unique(cells.site[gaps.rows["cell"][gaps.rows["cell"] >= 0]]).tolist():
        if cells.released[np.argmax(cells.site == site)] in run.flat.numbers:
            known.setdefault(site, 0)  # The output holds the very sum.
        if known.get(site) == 0 or not (groups := _groups(cells, aligned, site)):
            continue
        if site not in known:
            known[site] = next(
                (sign for sign in (1, -1) if _only_winners_leave(runner, run, groups, sign)), 0
            )
        for group in groups if known[site] else ():
            if (is_own := np.isin(gaps.rows["cell"], group)).any():
                gaps = gaps.only(~is_own) + _charge(run, group, aligned, known[site])
    return gaps


def _groups(cells: Cells, aligned: Cells, site: int) -> list[np.ndarray]:
    """The draws of each call, or each unbroken series of single draws."""
    own = np.flatnonzero((cells.site == site) & (cells.state != ABSORBED))
    are_single = (np.diff(cells.call[own]) != 0).all()
    breaks = np.diff(own) > 1 if are_single else np.diff(cells.call[own]) != 0
    groups = np.split(own, np.flatnonzero(breaks) + 1)
    is_even = all(len(group) > 1 and np.ptp(cells.factor[group]) == 0 for group in groups)
    is_known = np.isin(cells.law[own], (LAPLACE, GAUSSIAN, EXPONENTIAL, GUMBEL)).all()
    return (
        groups
        if is_even
        and is_known
        and cells.factor[own].all()
        and (aligned.factor[own] == cells.factor[own]).all()
        else []
    )


def _only_winners_leave(runner: Runner, run: Run, groups: list[np.ndarray], sign: int) -> bool:
    cells, rng = run.cells, np.random.default_rng(run.plan.key)
    sums = sign * (cells.value + cells.factor * cells.z) / np.where(cells.factor, cells.scale, 1.0)

    def changes_output(common: float, behind: float, *, upset: bool = False) -> bool:
        shift = np.zeros(len(cells))
        for group in groups:
            wanted = sums[group].max() + common - behind * rng.uniform(0.01, 1, len(group))
            wanted[sums[group].argmin() if upset else sums[group].argmax()] = sums[group].max() + common
            shift[group] = (wanted - sums[group]) * sign * np.sign(cells.factor[group])
        return runner.again(run, cells=cells.shifted(shift)).difference(run) is not None

    return not any(changes_output(*trial) for trial in _TRIALS) and changes_output(0.0, 1.0, upset=True)


def _charge(run: Run, group: np.ndarray, aligned: Cells, sign: int) -> Gaps:
    cells, head = run.cells, group[0]
    first, second = (sign * side.value[group] / cells.scale[head] for side in (cells, aligned))
    law, facts = cells.law[head], {"release": cells.call[head], "place": cells.site[head]}
    if law in (GUMBEL, EXPONENTIAL) and sign * cells.factor[head] < 0:
        raise LimitError(f"the skewed noise at {places(run)[cells.site[head]]} points away from the winner")
    if law == GUMBEL:  # This is the exponential mechanism.
        return between_logits([(first, second)], places(run), **facts)
    moves = second - first
    ratio = np.linalg.norm(moves - moves.mean()) if law == GAUSSIAN else np.ptp(moves)
    rounding = 1e-13 * len(group) * abs(first).max(initial=1.0)
    gaps = Gaps.of(
        places(run),
        law=GAUSSIAN if law == GAUSSIAN else NOISY_MAX,
        gap=[ratio * cells.scale[head]],
        scale=cells.scale[head],
        rounding=rounding * cells.scale[head],
        cell=head,
        amount=sign * len(group),
        **facts,
    )
    return gaps if ratio > rounding else Gaps()
