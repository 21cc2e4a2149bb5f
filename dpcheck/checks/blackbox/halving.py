"""Chooses the pair and the event by successive halving.

Each candidate pair gets training and validation samples, and the best event that they show. Samples grow
in stages, and after each round the weaker half of the candidates drops out.
"""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dpcheck.checks.blackbox.conclusion import Coverage
from dpcheck.checks.blackbox.event import Attack, Event
from dpcheck.checks.blackbox.pairing import DRIFTING
from dpcheck.checks.blackbox.pool import PairedPool, Pool
from dpcheck.checks.blackbox.sampling import Phase, Sampler
from dpcheck.checks.blackbox.search.bins import Map, Sides
from dpcheck.checks.blackbox.search.find import find_event, find_giveaway, try_trees
from dpcheck.checks.blackbox.search.objective import HITS_TO_BE_CHOSEN, SELECTION_MARGIN, Finding, Objective
from dpcheck.checks.blackbox.search.polish import make_attack, pair_up, pools_well
from dpcheck.checks.blackbox.search.tails import further_out
from dpcheck.checks.blackbox.trials import PrivacyTest, count_trials
from dpcheck.core.claims import claimed_value
from dpcheck.core.seeds import stream
from dpcheck.core.types import Pair
from dpcheck.core.workers import Workers
from dpcheck.evidence.counts import Counts
from dpcheck.evidence.power import is_pure
from dpcheck.neighbours.identity import any_distinct
from dpcheck.neighbours.relation import Relation

# Shares of the budget. A longer search finds a better event, but leaves fewer trials to certify it.
_LEAST_SHARE, _SHARE_FOR_ONE_PAIR, _SHARE_FOR_MANY = 0.08, 0.35, 0.45
_SHARE_WITH_SHRINKING = 0.7  # A clear violation needs few trials, so a simpler witness may have more.
_SLOW_PAIR = 0.1  # A pair whose first samples would take this share of the clock goes last.

LEAST_PAIRS, _MOST_PAIRS = 24, 64  # More pairs cover more of a relation, with fewer samples each.
_FIRST_SIZE = 16  # Outputs in each half at first: enough to show a gross leak. A pair has four halves.
_HITS_TO_SURVIVE = 6  # About how often a giveaway must be seen for its pair to outlast a round.
_WORTH_THREADS = 100_000  # Threads cost a fit on fewer outputs more than they save.
_ENOUGH_TO_FIT = 100_000  # More outputs can show a rare event, but hardly improve a precise one.
_GROWTH = 5  # Each stage fits anew: smaller steps stop sooner, but spend more on fitting.
_WELL_KNOWN = 10.0  # The z-score of an event that gives the shift between the inputs to within a tenth.
_CLOSE = 1.2  # Times the claim: a bound that half as many trials might not keep above it.
_WORTH_POOLING = 0.7  # Of an event's bound: a mirror that promises less would only dilute it.
_MOST_SHRINKS = 48  # Each costs a fit, and only makes the witness easier to read.


@dataclass(frozen=True)
class _Candidate:
    pair: Pair
    finding: Finding
    paired: bool


class SuccessiveHalving:
    """With a claim, the search ends as soon as one pair clearly violates it."""

    def __init__(self, sampler: Sampler, relation: Relation, test: PrivacyTest) -> None:
        self._sampler, self._budget = sampler, sampler.budget
        self._relation, self._test = relation, test
        self._pool = PairedPool(sampler) if sampler.control else Pool(sampler)
        self._fitters = Workers(
            1 if sampler.mechanism.is_plain else sampler.workers.count, threaded=True, user_code=()
        )
        self._share = _SHARE_FOR_MANY
        self._may_end_early = test.claim is not None or self._budget.has_clock
        self._first_size = _FIRST_SIZE * (1 if sampler.mechanism.is_plain else 16)  # Batches are cheap.
        self._size = 0  # Outputs in each half of each input.
        self._seconds_per_fit = 0.0
        self._tried: dict[int, Pair] = {}

    def run(self) -> tuple[Attack, Coverage]:
        # As many pairs as a sixth of the search can give four times their first samples.
        wanted = min(max(self._affordable(self._share / 6) // (16 * _FIRST_SIZE), LEAST_PAIRS), _MOST_PAIRS)
        pairs = self._relation.candidates(stream(self._sampler.seed, Phase.PAIRS), wanted)
        self._share = _SHARE_FOR_MANY if len(pairs) > 2 else _SHARE_FOR_ONE_PAIR
        candidates = self._first_stage(pairs) if self._may_end_early else self._first_round(pairs)
        needed = len(pairs) if self._relation.exhaustive else min(self._relation.needed_pairs, len(pairs))
        untried = max(needed - len(candidates), 0)

        rounds, sizes = math.ceil(math.log2(len(candidates))), []
        for round_ in range(rounds):
            candidates = self._grow(candidates, self._share * (round_ + 1) / (rounds + 1))
            sizes.append(self._size)
            candidates = self._halve(candidates, mutate=round_ < rounds - 1)
        for share in (_LEAST_SHARE, self._share):
            candidates = self._grow(candidates, share)
            if self._is_settled(candidates[0]):
                break
        best = (
            self._shrink(candidates[0]) if self._refutes(candidates[0]) else self._with_trees(candidates[0])
        )
        attack, searched = self._attack(best)
        rarest = max([HITS_TO_BE_CHOSEN / self._size, *(_HITS_TO_SURVIVE / size for size in sizes)])
        return attack, Coverage(
            self._relation.name, len(self._tried), untried, rarest, any_distinct(pairs), searched
        )

    def _attack(self, best: _Candidate) -> tuple[Attack, int]:
        """The attack, and how many outputs of each input chose it."""
        finding, validation, objective = (
            best.finding,
            self._pool.halves(best.pair)[1],
            self._objective(best.paired),
        )
        mirror = finding.tails[1 - finding.favoured] if pools_well(finding, validation, objective) else None
        if far := [] if self._refutes(best) else self._further_out(best):
            finding, mirror = far[0], far[1] if len(far) > 1 else None
        attack = make_attack(best.pair, finding, validation, objective)
        spare, searched = self._affordable(self._share), self._size
        is_done = bool(far) or self._refutes(best) or self._is_precise(best) or self._is_settled(best)
        if spare > 2 * self._size and not is_done:  # Fewer would add little to the validation samples.
            attack = _tune_threshold(self._sampler, attack, validation, objective, spare)
            searched += spare // 2
        if not best.paired:
            self._sampler.why_unpaired = self._sampler.why_unpaired or DRIFTING
            return attack, searched
        paired = pair_up(attack, mirror, validation, objective)
        assert paired.expected is not None
        # The counts of a far tail are too few to choose by, and two of them always gain by being pooled.
        prefers_coin = len(far) < 2 and not self._refutes(best) and objective.prefers_coin(paired.expected)
        is_aligned = not self._sampler.mechanism.pairs_by_batch or _rows_agree(finding.counts)
        return paired if is_aligned and not prefers_coin else attack, searched

    def _further_out(self, candidate: _Candidate) -> list[Finding]:
        """The best far tail, if it should beat the candidate's event; then the other, if worth pooling."""
        is_threshold = any(each.is_threshold for each in candidate.finding.event.conditions)
        if not is_threshold and self._refutes(candidate, margin=1.0):  # No model outweighs a giveaway.
            return []
        validation = self._pool.halves(candidate.pair)[1]
        # A far tail ends the search, so its trials get all that is left.
        objective = replace(self._objective(candidate.paired), trials=max(self._affordable(1.0) / 2, 1.0))
        found = filter(None, (further_out(tail, validation, objective) for tail in candidate.finding.tails))
        far = sorted(found, key=lambda tail: -tail.utility)
        # The candidate's own event is the luckiest of many, so a tail that should refute need not match it.
        should_refute = far and far[0].utility > claimed_value(objective.claim) > 0
        to_beat = objective.value(*candidate.finding.counts, margin=2.0 if should_refute else 1.0)
        if not far or far[0].utility <= to_beat:
            return []
        return [tail for tail in far if tail.utility > _WORTH_POOLING * far[0].utility]

    def _objective(self, paired: bool) -> Objective:
        calls = min(self._budget.samples, self._budget.seconds / self._sampler.seconds_per_call)
        return Objective(self._test.kind, max(calls * (1 - self._share) / 2, 1.0), self._test.alpha, paired)

    def _affordable(self, share: float) -> int:
        return self._budget.affordable(share, self._sampler.seconds_per_call)

    def _refutes(self, candidate: _Candidate, margin: float = SELECTION_MARGIN) -> bool:
        """Whether the claim fails even with the validation counts moved by `margin` standard errors."""
        claim, counts = self._test.claim, candidate.finding.counts
        objective = self._objective(candidate.paired)
        return claim is not None and bool(objective.value(*counts, margin=margin) > claimed_value(claim))

    def _is_settled(self, candidate: _Candidate) -> bool:
        """Whether more search could add little, so that certification should have the rest."""
        claim = self._test.claim
        if claim is None:
            # A rule on discrete outputs has no threshold that more samples could move a little.
            is_discrete = candidate.paired and self._pool.halves(candidate.pair)[1][0].repeats is not None
            return self._is_precise(candidate, 0.25 if is_discrete else 0.025)
        # Only a close call needs every trial. A longer search would confirm a wide lead, or else find that
        # the tail is not Gaussian, and it may turn up a rarer event.
        far, objective = self._further_out(candidate), self._objective(candidate.paired)
        is_close = bool(far) and claimed_value(claim) < far[0].utility < _CLOSE * claimed_value(claim)
        return is_close and objective.z_score(far[0].counts) > _WELL_KNOWN

    def _refutes_further_out(self, candidate: _Candidate) -> bool:
        claim = self._test.claim
        return claim is not None and any(
            tail.utility > claimed_value(claim) for tail in self._further_out(candidate)
        )

    def _is_precise(self, candidate: _Candidate, within: float = 0.025) -> bool:
        """A learnt score improves with more training; a rule known to 2.5% hardly does."""
        finding, claim = candidate.finding, self._test.claim
        if claim is not None and not is_pure(claim):  # Its faults lie further out than any precise event.
            return False
        error = self._objective(candidate.paired).standard_error(finding.counts)
        return not finding.event.weighs_columns and error < within * finding.utility

    def _ranked(self, candidates: list[_Candidate]) -> list[_Candidate]:
        return sorted(candidates, key=lambda each: (not self._refutes(each), -each.finding.promise))

    def _fit(self, pair: Pair, each: Map = map) -> _Candidate:
        train, validation = self._pool.halves(pair)
        objective = self._objective(self._pool.is_paired(pair))
        finding = find_event(train, validation, objective, self._sampler.floating_point, each)
        return _Candidate(pair, finding, objective.paired)

    def _stage(self, pairs: list[Pair], size: int) -> list[_Candidate]:
        """Bring the pairs' samples up to `size`, and find the best event of each."""
        self._pool.fill(pairs, size)
        self._tried.update((id(pair), pair) for pair in pairs)
        began = time.perf_counter()
        if len(pairs) == 1:
            candidates = [self._fit(pairs[0], self._fitters.map if size >= _WORTH_THREADS else map)]
        else:
            candidates = list(self._fitters.map(self._fit, pairs))
        self._seconds_per_fit = (time.perf_counter() - began) / max(len(pairs), 1)
        return self._ranked(candidates)

    def _is_slow(self, pair: Pair) -> bool:
        """Whether this pair's first samples would take a large part of the clock."""
        limit = _SLOW_PAIR * self._budget.seconds / (4 * _FIRST_SIZE)
        return any(self._sampler.pace(data) > limit for data in pair)

    def _quick_first(self, pairs: list[Pair]) -> Iterator[Pair]:
        slow = []
        for pair in pairs:
            if len(pairs) > 1 and self._budget.spent < self._share / 2 and self._is_slow(pair):
                slow.append(pair)
            else:
                yield pair
        if self._relation.exhaustive or len(slow) == len(pairs):
            yield from slow

    def _first_stage(self, pairs: list[Pair]) -> list[_Candidate]:
        """A few outputs for every pair, or for as many as the budget reaches."""
        candidates: list[_Candidate] = []
        for pair in self._quick_first(pairs):
            pace = max(*map(self._sampler.pace, pair), 1e-9)
            calls = self._budget.affordable(self._share, pace)
            if not candidates:
                # Half the calls, spread over all pairs; or over fewer, if each would get too few outputs.
                even = max(calls // (8 * len(pairs)), min(calls // 4, _FIRST_SIZE // 2), 1)
                self._size = min(even, self._first_size)
            elif calls < 4 * self._size:
                break
            candidates += self._stage([pair], self._size)
            if len(pairs) > 1 and (winner := self._follow_up(candidates[-1])):
                return [winner]
        return self._ranked(candidates)

    def _first_round(self, pairs: list[Pair]) -> list[_Candidate]:
        """With nothing to stop for, the first samples are not fitted. They only show how many can be held."""
        if self._affordable(self._share) < 8 * len(pairs) * self._first_size:
            return self._first_stage(pairs)
        self._size = self._first_size
        self._pool.fill(pairs, self._size)
        rounds = math.ceil(math.log2(len(pairs)))
        share = self._share / (rounds + 1) if rounds else _LEAST_SHARE
        self._size = self._next_size(len(pairs), share) or self._size
        return self._stage(pairs, self._size)

    def _follow_up(self, candidate: _Candidate) -> _Candidate | None:
        """A promising pair gets more samples at once, so that a plain leak is found quickly."""
        size = self._size
        while not self._refutes(candidate):
            size *= _GROWTH
            # Two standard errors earn another stage, if it takes at most a quarter of what is left.
            if not self._refutes(candidate, margin=2.0) or self._affordable(self._share) < 16 * size:
                return None
            (candidate,) = self._stage([candidate.pair], size)
        self._size = size
        return candidate

    def _grow(self, candidates: list[_Candidate], share: float) -> list[_Candidate]:
        while not self._refutes(candidates[0]) and (size := self._next_size(len(candidates), share)):
            is_known = (
                len(candidates) == 1 and self._size > _ENOUGH_TO_FIT and self._is_precise(candidates[0])
            )
            self._size = size
            if is_known and self._test.claim:
                candidates = [self._with_giveaways(candidates[0])]
            else:
                candidates = self._stage([candidate.pair for candidate in candidates], size)
        return candidates

    def _with_giveaways(self, known: _Candidate) -> _Candidate:
        self._pool.fill([known.pair], self._size)
        paired = self._pool.is_paired(known.pair)
        halves, objective = self._pool.halves(known.pair), self._objective(paired)
        finding = find_giveaway(known.finding, *halves, objective, self._sampler.floating_point)
        return _Candidate(known.pair, finding, paired)

    def _next_size(self, pairs: int, share: float) -> int | None:
        """As large as calls, time and memory allow, in steps where the search may end early."""
        halves = 2 * len(self._pool)
        by_calls = self._size + self._budget.calls_until(share) / halves
        drawing, fitting = halves * self._sampler.seconds_per_call, pairs * self._seconds_per_fit / self._size
        by_time = (self._budget.seconds_until(share) + drawing * self._size) / (drawing + fitting)
        limit = min(by_calls, by_time, self._size * self._pool.room)
        # Too small a gain would not pay for another fit.
        if limit < (1.25 if self._size < 5 * _ENOUGH_TO_FIT else 2) * self._size + 1:
            return None
        growth = _GROWTH if self._may_end_early else _GROWTH**5  # Else stages only cost fits.
        return growth * self._size if limit > 2 * growth * self._size else int(limit)

    def _halve(self, candidates: list[_Candidate], *, mutate: bool) -> list[_Candidate]:
        """Keep the better half, among which mutants of the best pairs may have earned a place."""
        places = math.ceil(len(candidates) / 2)
        if mutate and not self._refutes(candidates[0]):
            rng = stream(self._sampler.seed, Phase.PAIRS, places)
            # Mutants may take an eighth of what the search has left.
            count = min(max(places // 2, 2), self._affordable(self._share) // (32 * self._size))
            parents = itertools.islice(itertools.cycle(candidates[:2]), count)
            mutants = [self._relation.mutate(parent.pair, rng) for parent in parents]
            candidates = self._ranked(
                candidates + self._stage([m for m in mutants if m and not self._is_slow(m)], self._size)
            )
        self._pool.keep(candidate.pair for candidate in candidates[:places])
        return candidates[:places]

    def _with_trees(self, candidate: _Candidate) -> _Candidate:
        """Boosted trees are costly, so only the winner gets them, and only if the clock allows."""
        # Importing scikit-learn alone takes a while, which a likely refutation can better spend on trials.
        is_likely = self._refutes(candidate, margin=0.0) or self._refutes_further_out(candidate)
        if self._budget.seconds_until(1.0) < (20 if is_likely else 5):
            return candidate
        train, validation = self._pool.halves(candidate.pair)
        return replace(
            candidate,
            finding=try_trees(candidate.finding, train, validation, self._objective(candidate.paired)),
        )

    def _shrink(self, best: _Candidate) -> _Candidate:
        """Move to simpler pairs for as long as they clearly violate the claim too."""
        simpler = self._relation.shrink(best.pair)
        for _ in range(_MOST_SHRINKS):
            self._pool.keep([best.pair])
            if (
                self._affordable(_SHARE_WITH_SHRINKING) < 4 * self._size
                or (pair := next(simpler, None)) is None
            ):
                break
            if not self._is_slow(pair) and self._refutes(candidate := self._stage([pair], self._size)[0]):
                best, simpler = candidate, self._relation.shrink(pair)
        return best


def _rows_agree(counts: Counts) -> bool:
    """Whether hits fall on the same rows of two batches at least halfway from by chance to always.

    Batches that take as many draws may yet give one row's noise to another. Their trials would be dependent.
    """
    return 2 * counts.both > counts.rival_hits * (1 + counts.hits / counts.trials)


def _tune_threshold(
    sampler: Sampler, attack: Attack, validation: Sides, objective: Objective, trials: int
) -> Attack:
    """Moves the last threshold on streamed samples, when the search has budget left but no memory."""
    if not attack.cuts or not attack.event.conditions[-1].is_threshold:
        return attack
    *others, last = attack.event.conditions
    own, rival = validation[attack.favoured], validation[1 - attack.favoured]
    seen = attack.event.counts(own, rival, paired=objective.paired)
    streamed = pair_up(attack, None, validation, objective) if objective.paired else attack
    chunks = count_trials(sampler, streamed, Phase.TUNE, [trials], trials)
    tallies = attack.histograms(own, rival) + sum(tally.histograms for tally in chunks)
    sizes, present = tallies.sum(axis=(1, 2)), tallies.sum(axis=1)[:, 1:]
    taken = np.cumsum(present, axis=1)[:, :-1]
    if above := last.comparison.startswith(">"):
        taken = present.sum(axis=1, keepdims=True) - taken
    hits, rival_hits = np.column_stack([tallies[:, 1].sum(axis=1), taken])
    both = np.minimum(hits, rival_hits) * seen.both / max(seen.rival_hits, 1)  # As at the old threshold.
    best = int(np.argmax(objective.utility(hits, sizes[0], rival_hits, sizes[1], both)))
    if not best:
        return attack
    moved = replace(last, comparison=">=" if above else "<", value=attack.cuts[best - 1])
    return replace(attack, event=Event((*others, moved)))
