"""Makes a run on one input repeat a run on the other, and says what that costs."""

import functools
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dpcheck.checks.tracing.coupling import Coupling, names_of
from dpcheck.checks.tracing.plain import account, finite, reach, sampling, solving, thresholds
from dpcheck.checks.tracing.plain.account import LimitError
from dpcheck.checks.tracing.plain.additions import FREE, LOST, Cells
from dpcheck.checks.tracing.plain.draws import Plan, Records, Turn
from dpcheck.checks.tracing.plain.matching import matchings, records_of
from dpcheck.checks.tracing.plain.noisy_max import charge_noisy_max
from dpcheck.checks.tracing.runner import Run, Runner
from dpcheck.core.claims import Claim
from dpcheck.core.types import Pair
from dpcheck.evidence.gaps import EXPONENTIAL, GEOMETRIC, GUMBEL, Gaps, compare

# Shifted draws are rounded anew, and a loop may magnify that. Marks have already repeated the very bits.
_CONFIRMED, _SOLVED = 1e-6, 1e-10
_REUSED = "is added to several values"


class Aligner:
    """Couples runs of one mechanism, and remembers what it has found out about its lines and the pairs."""

    def __init__(self, runner: Runner, measure: Claim) -> None:
        self.runner, self.measure = runner, measure
        self.winners: dict[int, int] = {}
        self.are_harmless: dict[int, bool] = {}
        # By the identity of a pair, which each entry keeps alive.
        self._records: dict[int, tuple[Pair, tuple[Records, Records]]] = {}
        self.exact: dict[tuple[int, int], tuple[Pair, Gaps | None]] = {}
        self._may_train = True
        self.training: Coupling | None = None  # The latest.

    def couple(self, pair: Pair, side: int, key: int, *, fairly: bool = False) -> Coupling:
        """Unless `fairly`, in one of the two directions any pick among the records takes the changed one."""

        def coupled(records: tuple[Records, Records]) -> Coupling:
            first, second = (replace(each, is_favoured=side == 1 and not fairly) for each in records)
            return _Attempt(self, pair, side, key, (first, second)).coupling()

        if training := self._training(pair, side, key):
            return training
        if id(pair) in self._records:
            return coupled(self._records[id(pair)][1])
        attempt = _Attempt(self, pair, side, key, (Records(), Records()))
        if training := self._training(pair, side, key):  # It may have imported Opacus only now.
            return training
        calls = (attempt.first.draws.calls, attempt.second.draws.calls)[:: -1 if side else 1]
        if not any(calls):
            return attempt.coupling()
        best = None
        for records in records_of(pair, (calls[0], calls[1])):
            coupling = coupled(records)
            is_apt = not (coupling.overspends or _pick_among_records(coupling.recorded, coupling.replayed))
            if best is None or is_apt or coupling.spent < best.spent:
                best, self._records[id(pair)] = coupling, (pair, records)
            if is_apt:
                break
        assert best is not None
        return best

    def _training(self, pair: Pair, side: int, key: int) -> Coupling | None:
        """One coupling of a training covers both directions."""
        if not self._may_train or "opacus" not in sys.modules:
            return None
        from dpcheck.checks.tracing.training.runs import couple_training

        if side and self.training and self.training.pair is pair:
            return self.training
        found = couple_training(self.runner, pair, key, self.measure)
        self.training = found or self.training
        self._may_train = self.training is not None
        return found


class _Attempt:
    """`first` is the recorded run, and `second` the latest replay."""

    def __init__(
        self, aligner: Aligner, pair: Pair, side: int, key: int, records: tuple[Records, Records]
    ) -> None:
        self._aligner, self._runner = aligner, aligner.runner
        self._pair, self._side, self._records = pair, side, records
        self._record(Plan(key, records=records[side]))

    def _record(self, plan: Plan) -> None:
        self.first = self._runner.run(self._pair[self._side], plan)
        self.second = self._replay()
        #: For each draw of the replay, its place among the recorded ones.
        self._match = np.where(
            (places := np.arange(len(self.second.cells))) < len(self.first.cells), places, -1
        )

    def _replay(self, outcomes: Mapping[Turn, np.ndarray] | None = None, **changes: Any) -> Run:
        recorded, other = self.first.plan, 1 - self._side
        plan = replace(
            recorded,
            has_marks=True,
            records=self._records[other],
            outcomes={**recorded.outcomes, **(outcomes or {})},
        )
        return self._runner.run(self._pair[other], replace(plan, **changes), self.first.tape)

    def _coupling(self, gaps: Gaps, **findings: Any) -> Coupling:
        # Every way of aligning ends here, and no shift of such noise has a finite cost.
        if (one_sided := gaps.has(EXPONENTIAL, GEOMETRIC, GUMBEL)).any() and not findings.get("mismatch"):
            line = gaps.place(int(one_sided.argmax()))
            raise LimitError(f"the noise at {line} is one-sided or skewed, and not a noisy max")
        on_tape = compare(self.first.tape, self.second.tape, names_of(self._side))
        gaps.rows["release"] += np.count_nonzero(self.first.tape.entries["index"] == 0)
        gaps = on_tape + gaps if len(gaps) or gaps.blurred else on_tape
        if not findings.get("is_exact") and (place := _pick_among_records(self.first, self.second)):
            findings["blind_spot"] = f"the draw at {place} picks among the records, which is not charged"
        return Coupling(
            self._pair, self._side, self.first, self.second, self._aligner.measure, gaps, **findings
        )

    @property
    def _mismatch(self) -> str | None:
        return self.first.difference(self.second, names_of(self._side))

    def coupling(self) -> Coupling:
        if not (self.first.draws or self.second.draws):
            return self._coupling(Gaps(), mismatch=self._mismatch)
        try:
            return self._align()
        except LimitError as limit:
            return self._coupling(Gaps(), limit=str(limit), mismatch=self._mismatch)

    def _align(self) -> Coupling:
        if unfollowed := self.first.draws.unfollowed or self.second.draws.unfollowed:
            raise LimitError(unfollowed)
        if (exact := self._exact()) is not None:
            return self._coupling(exact, is_exact=True)
        # The input that draws less is the one to record: its run has no key and no coin that the other lacks.
        sizes = [
            (len(run.cells), sum(c.outcome.size for c in run.draws.choices.values()))
            for run in (self.first, self.second)
        ]
        if sizes[1] < sizes[0]:
            self._side = 1 - self._side
            self._record(Plan(self.first.plan.key, records=self._records[self._side]))
        gaps, keys = self._sample(), Gaps()
        if gaps is None and (len(self.first.cells) != len(self.second.cells) or self._has_other_keys()):
            keys = self._match_keys()
        if self._mismatch or not self._is_confirmed():
            return self._solve()
        aligned = self._aligned()
        if gaps is None:
            gaps = self._with_noisy_max(self._gaps(self.second), aligned)
        return self._coupling(gaps + keys, aligned=aligned, blind_spot=self._loose_draw(self.second, aligned))

    def _exact(self) -> Gaps | None:
        known, name = self._aligner.exact, (id(self._pair), self._side)
        if name not in known:
            known[name] = self._pair, finite.exact_gaps(self._runner, self.first, self.second)
        return known[name][1]

    def _aligned(self, run: Run | None = None) -> Cells:
        cells, count = (run or self.second).cells, len(self.first.cells)
        if (
            len(cells) == count == len(self._match)
            and (self._match[-1:] == count - 1).all()
            and (self._match >= 0).all()
        ):
            return cells.as_shifted_from(self.first.cells)
        match, places = self._match[: len(cells)], np.full(count, -1)
        places[match[match >= 0]] = np.flatnonzero(match >= 0)
        return cells.at(places).as_shifted_from(self.first.cells)

    def _gaps(self, run: Run) -> Gaps:
        gaps = account.of_cells(self.first, self.first.cells, self._aligned(run))
        for more in (account.of_choices(self.first, run), account.of_opaque(self.first, run)):
            gaps = gaps + more if len(more) else gaps
        return gaps

    def _with_noisy_max(self, gaps: Gaps, aligned: Cells) -> Gaps:
        return charge_noisy_max(self._runner, self.first, aligned, gaps, self._aligner.winners)

    def _is_confirmed(self) -> bool:
        """Whether plain numbers, shifted as the marks were, give the same output."""
        has_cells = len(self.first.cells) or len(self.second.cells)
        return not has_cells or self._runner.again(self.second).flat.agrees_with(self.first.flat, _CONFIRMED)

    def _sample(self) -> Gaps | None:
        """The charge for a record that is sampled, if it can be had. Otherwise the record is put in."""
        if not (coins := sampling.coins_of_changed_record(self.second, self.first)):
            return None

        def replay(outcomes: dict[Turn, np.ndarray]) -> tuple[Run, Gaps] | None:
            run = self._replay(outcomes)
            is_repeated = len(run.cells) == len(self.first.cells) and not self.first.difference(run)
            return (run, self._gaps(run)) if is_repeated else None

        charged = sampling.charge_sampling(self.second, coins, replay) if self._is_added else None
        # Once the record is in, a later stage of the sample may toss for it again.
        if charged and sampling.coins_of_changed_record(charged[0], self.first).keys() <= coins.keys():
            self.second = charged[0]
            return charged[1]
        if not (self._mismatch or len(self._gaps(self.second))):  # The record was out, and nothing was seen.
            rarer = [
                self.second.draws.choices[turn].chances[() if at is None else at].argmin()
                for turn, at in coins.items()
            ]
            outcomes = sampling.tossed(self.second, coins, np.array(rarer))
            if self._is_added:
                self.second = self._replay(outcomes)
            else:
                self._record(replace(self.first.draws.plan, outcomes=outcomes))
        return None

    @property
    def _is_added(self) -> bool:
        return not len(self._records[self._side].changed)

    def _has_other_keys(self) -> bool:
        """With one key gone and another come, the draws are equally many and out of step."""
        return len(self.first.cells) > 1 and self.first.flat.labels != self.second.flat.labels

    def _match_keys(self) -> Gaps:
        """Replay with the draws matched by key, and those of unshared keys set where they do not show."""
        first, second, match = self.first, self.second, self._match
        for self._match in matchings(first.cells, second.cells):
            theirs = np.flatnonzero(self._match < 0)
            ours = np.setdiff1d(np.arange(len(first.cells)), self._match)
            for level in (0.0, -thresholds.FAR, thresholds.FAR) if len(ours) + len(theirs) else ():
                if len(ours):
                    hidden = replace(
                        first.plan, has_marks=True, cells=thresholds.set_noise(first.cells, ours, level)
                    )
                    self.first = self._runner.run(first.data, hidden, first.tape)
                if len(self.first.cells) != len(first.cells) or self.first.difference(first):
                    continue
                own = thresholds.set_noise(second.cells, theirs, level)
                self.second = self._replay(cells=self.first.cells.at(self._match).filled(theirs, own))
                if len(self.second.cells) == len(self._match) and not self._mismatch:
                    charge = functools.partial(thresholds.charge_keys, self._runner)
                    return (
                        charge(self.second, theirs, level, self.first)
                        + charge(self.first, ours, level, self.second).reversed()
                    )
        self.first, self.second, self._match = first, second, match
        if len(first.cells) != len(second.cells) and not self._mismatch:
            place = account.places(second)[max(first.cells, second.cells, key=len).site[-1]]
            raise LimitError(f"the number of draws depends on the data, up to the one at {place}")
        return Gaps()

    def _solve(self) -> Coupling:
        """Marks did not repeat the output, or plain numbers did not bear them out."""
        runner, marked = self._runner, self.second
        plain = runner.again(self.first)
        first = self.first if plain.same_output(self.first) else plain
        starts = [runner.again(marked), self._replay(has_marks=False)]
        if (
            first is self.first
            and len(first.cells) == len(marked.cells)
            and starts[0].flat.agrees_with(first.flat, _SOLVED)
        ):
            aligned = self._aligned()
            loose = self._loose_draw(marked, aligned)
            return self._coupling(self._gaps(marked), aligned=aligned, blind_spot=loose)
        self.first, self.second = first, starts[0]
        others = account.of_choices(first, marked) + account.of_opaque(first, marked)
        for start, cells in zip(starts, (self._aligned(marked), first.cells), strict=True):
            if start.flat.skeleton != first.flat.skeleton or not len(first.cells) == len(start.cells) > 0:
                continue
            start = start.with_laws_of(marked)
            if solved := solving.solve_cell_by_cell(runner, first, start, cells):
                self.second, recorded, aligned, blind_spot = solved
                gaps = account.of_cells(first, recorded, aligned) + others
                return self._solved(gaps, marked, aligned=aligned, blind_spot=blind_spot)
        if starts[1].flat.skeleton == first.flat.skeleton:
            if len(first.cells) and (joint := solving.solve_jointly(runner, first, starts[1])):
                self.second, recorded, aligned, is_ambiguous = joint
                gaps = account.of_cells(first, recorded, aligned) + others
                return self._solved(gaps, marked, aligned=aligned, is_ambiguous=is_ambiguous)
            if not len(others) and (flipped := finite.solve_by_flips(runner, first, starts[0])):
                self.second = flipped[0]
                aligned = self._aligned(marked)
                gaps = self._with_noisy_max(self._gaps(marked), aligned) + flipped[1]
                return self._coupling(gaps, blind_spot=self._loose_draw(marked, aligned))
        if not self._mismatch:
            raise LimitError("plain numbers, shifted as the marked draws were, do not repeat the output")
        reuse = "".join(
            f"; one draw at {account.places(first)[site]} {_REUSED}" for site in _reused(first, marked)[:1]
        )
        return self._coupling(self._gaps(marked), mismatch=self._mismatch + reuse)

    def _solved(self, gaps: Gaps, marked: Run, blind_spot: str | None = None, **findings: Any) -> Coupling:
        gaps.rows["rounding"] += 1e-7 * gaps.rows["gap"] + 1e-9 * gaps.rows["scale"]  # Of finite differences.
        gaps = gaps.only(gaps.rows["gap"] > gaps.rows["rounding"])
        solved = self.first.cells.site[gaps.rows["cell"][gaps.rows["cell"] >= 0]]
        blind_spot = blind_spot or self._loose_draw(marked, self._aligned(marked), solved=solved)
        return self._coupling(gaps, blind_spot=blind_spot, **findings)

    def _loose_draw(self, second: Run, aligned: Cells, *, solved: np.ndarray | None = None) -> str | None:
        """A draw that was never placed may hide data that only a comparison reads, and agree by luck."""
        first, names = self.first, account.places(self.first)
        if self._runner.takes_noise and len(first.tape.entries):
            return None  # Such a mechanism has declared which of its draws are its noise.
        is_free = ((first.cells.state == FREE) & (aligned.state == FREE)) | (aligned.state == LOST)
        loose = dict.fromkeys(
            np.unique(first.cells.site[is_free]).tolist(), "is not seen to be added to anything"
        )
        if solved is not None:  # A solver charges only the sites that it had to shift.
            moved = np.unique(first.cells.site[~is_free & (first.cells.value != aligned.value)])
            loose |= dict.fromkeys(moved.tolist(), "is added to a value that moves, and is not charged")
            loose = {site: fault for site, fault in loose.items() if site not in solved}
        loose |= dict.fromkeys(_reused(first, second), _REUSED)
        for site in first.draws.unplaced - first.draws.tossed:
            loose[site] = (
                "has a law or a use that is not followed, and the output reads it only by comparisons"
            )
        for site, fault in loose.items():
            known = self._aligner.are_harmless
            if site not in known:
                is_additive = site not in first.draws.unplaced
                known[site] = reach.is_plain_to_see(self._runner, first, site if is_additive else None)
            if not known[site]:
                return f"the draw at {names[site]} {fault}"
        return None


def _pick_among_records(first: Run, second: Run) -> str | None:
    """Where a uniform pick has options that one input lacks, or too many to steer to the changed one."""
    ids = first.draws.plan.records.ids
    for turn, count in first.draws.ranges.items():
        is_unsteered = turn in first.draws.unlisted and ids is not None and count == len(ids) > 1
        if second.draws.ranges.get(turn, count) != count or is_unsteered:
            return account.places(first)[turn[0]]
    return None


def _reused(first: Run, second: Run) -> list[int]:
    """The sites of draws that serve several values, which no one shift suits."""
    sums = zip(first.draws.additions.reuses, second.draws.additions.reuses, strict=False)
    return [
        site
        for (site, one), (_, other) in sums
        if one.shape != other.shape or not np.allclose(one, other, 1e-9, 1e-12)
    ]
