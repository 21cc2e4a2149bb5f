"""The best event for one pair: fitted on the training samples, and chosen on the validation samples."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from dpcheck.checks.blackbox.encoding import Encoder
from dpcheck.checks.blackbox.event import Condition, Event
from dpcheck.checks.blackbox.features import Feature
from dpcheck.checks.blackbox.search.bins import BINS, Binned, Map, Proposal, Sides, make_axis
from dpcheck.checks.blackbox.search.counting import weight_before
from dpcheck.checks.blackbox.search.derived import propose
from dpcheck.checks.blackbox.search.objective import SELECTION_MARGIN, Finding, Objective, assess
from dpcheck.checks.blackbox.search.scores import additive_scores, frequency_scores, linear_scores, tree_score
from dpcheck.checks.blackbox.search.survey import Survey
from dpcheck.checks.blackbox.table import compacted, concatenate, merged
from dpcheck.core.claims import DP, claimed_value
from dpcheck.evidence.counts import Counts

_ROWS_FOR_THRESHOLDS = 2**17  # More rows reach further into a score's tails, but take longer to sort.
_FEW_PATTERNS = 64  # With hundreds of outputs for each, their frequencies are well known.

_MOST_CONDITIONS = 4  # A longer rule is hard to read, and a learnt score does its work.
_COST_OF_A_RIVAL = 8  # In hits. A giveaway has next to none on the rival, since each spoils its ratio.
_LEAST_GIVEAWAYS = 3  # An exact value counts as repeated from three times on.
_ALMOST = 0.01
"""An earlier, plainer option wins if it is this close to the best."""


def _pooled_if_few_patterns(train: Sides, validation: Sides, paired: bool) -> tuple[Sides, Sides]:
    """With a handful of distinct outputs there is little to overfit, so both halves serve both ends."""
    for table in (*train, *validation):
        # Paired rows are merged only where both sides are equal, and far fewer of them say as much.
        patterns = merged([table])[0].rows if paired and table.repeats is not None else table.rows
        if patterns > _FEW_PATTERNS or table.size < (20 if paired else 500) * patterns:
            return train, validation
    wholes = [concatenate(halves) for halves in zip(train, validation, strict=True)]
    first, second = compacted(wholes) if paired else (compacted([whole])[0] for whole in wholes)
    sides = first, second
    return sides, sides


@np.errstate(all="ignore")  # Outputs may be of any size, and an overflow only spoils a candidate.
def find_event(
    train: Sides, validation: Sides, objective: Objective, floating_point: bool, each: Map = map
) -> Finding:
    """`each` may spread the work over threads, which does not change the finding."""
    train, validation = _pooled_if_few_patterns(train, validation, objective.paired)
    survey = Survey(train, paired=objective.paired)
    proposals = propose(survey, floating_point)
    if not proposals:
        return assess(Event(), 0, validation, objective)
    binned = Binned(proposals, train, each, paired=objective.paired)
    ordered = [proposals[i] for i in binned.by_contrast if binned.axes[i].is_ordered]
    families = [additive_scores(binned), frequency_scores(binned), linear_scores(survey)]
    searches = [_find_rules(binned, validation, objective)]
    # These features were not fitted to the training half, so it can help to place their thresholds.
    searches.append(_thresholds(ordered[:2], validation, objective, None if train is validation else train))
    searches += [_thresholds(scores, validation, objective) for scores in families]
    rules, *thresholds = each(np.errstate(all="ignore")(lambda search: list(search)), searches)
    findings = list(itertools.chain(rules, *thresholds))
    if not findings:
        return assess(Event(), 0, validation, objective)
    best = _plainest_refutation(findings, objective) or _prefer_rare_refutation(
        _simplest(findings, objective), rules, objective
    )
    # Independent samples are too noisy to rank pairs by what they might show.
    promise = (
        max(best.utility, float(_values(findings, objective, 1.0).max()))
        if objective.paired
        else best.utility
    )
    tails = ([each for each in findings[len(rules) :] if each.favoured == side] for side in (0, 1))
    first, second = (_best_tail(each, objective) for each in tails)
    return replace(best, tails=(first, second), promise=promise)


@np.errstate(all="ignore")
def find_giveaway(
    known: Finding, train: Sides, validation: Sides, objective: Objective, floating_point: bool
) -> Finding:
    """A finding from fewer samples, unless these show a rare event that would refute the claim.

    This costs a fraction of `find_event`.
    """
    proposals, rules = propose(Survey(train), floating_point), []
    if proposals:
        binned = Binned(proposals, train)
        for favoured in (0, 1):
            rules += [
                assess(event, favoured, validation, objective) for event in _giveaways(binned, favoured)
            ]
    return _prefer_rare_refutation(known, rules, objective)


def _values(findings: list[Finding], objective: Objective, margin: float) -> np.ndarray:
    counts = np.array([finding.counts for finding in findings], float)
    return objective.value(*counts.T, margin=margin)


def _best_tail(thresholds: list[Finding], objective: Objective) -> Finding | None:
    tails = [each for each in thresholds if each.event.weighs_columns or not each.event.is_learnt]
    return _simplest(tails, objective) if tails else None


def _plainest_refutation(findings: list[Finding], objective: Objective) -> Finding | None:
    """Of the events that clearly refute the claim, the one that best explains why."""
    claimed = claimed_value(objective.claim)
    values = _values(findings, objective, SELECTION_MARGIN)
    refuting = [finding for finding, value in zip(findings, values, strict=True) if value > claimed > 0]
    plainest = min((_obscurity(finding.event) for finding in refuting), default=None)
    plain = [finding for finding in refuting if _obscurity(finding.event) == plainest]
    return _simplest(plain, objective) if plain else None


def _obscurity(event: Event) -> int:
    """A type, key or length says most, then a missing value, then any rule; a remainder or a score least."""
    features = [condition.feature for condition in event.conditions]
    if event.is_learnt or event.reads_low_bits or any(each.operation == "remainder" for each in features):
        return 4
    if len(features) > 1:
        return 3
    if features[0].operation in ("label", "flag") or features[0].name.startswith("len("):
        return 0
    return {"absent": 1, "present": 2}.get(event.conditions[0].comparison, 3)


def _prefer_rare_refutation(safe: Finding, rules: list[Finding], objective: Objective) -> Finding:
    """A rule that was seen only a few times, but would refute the claim, beats a sure one that cannot.

    Rules are few and were fitted on the other half, so a z-score of 2.5 here is seldom luck.
    """
    claimed = claimed_value(objective.claim)
    refuting = [
        rule
        for rule in rules
        if objective.z_score(rule.counts) > 2.5 and objective.value(*rule.counts, margin=0.0) > claimed
    ]
    if not refuting:
        return safe
    values = _values(refuting, objective, 1.0)
    # An event that just meets the claim may exceed it by luck, but never looks like a giveaway.
    is_telling = values > claimed
    is_telling |= [rule.counts.hits > _COST_OF_A_RIVAL * rule.counts.rival_hits for rule in refuting]
    rare = refuting[np.lexsort((values, is_telling))[-1]]
    safe_cannot = objective.value(*safe.counts, margin=2.0 * is_telling.any()) <= claimed
    far_weaker = 10 * safe.utility < max(values)
    return replace(rare, utility=safe.utility) if safe_cannot or far_weaker else safe


@np.errstate(all="ignore")
def try_trees(finding: Finding, train: Sides, validation: Sides, objective: Objective) -> Finding:
    """The finding, unless boosted trees clearly beat it."""
    score = tree_score(train)
    if score is None:
        return finding
    first, second = (side.head(_ROWS_FOR_THRESHOLDS, score.feature.columns) for side in validation)
    return _simplest([finding, *_thresholds([score], (first, second), objective)], objective)


@functools.cache
def warm_up() -> None:
    """Compile or load the search's kernels, so that this is not charged to an audit's clock."""
    tables = compacted([Encoder().encode(np.arange(1200.0).reshape(-1, 2) % 2 + side) for side in (0, 1)])
    sides = (tables[0], tables[1])
    find_event(sides, sides, Objective(DP(0.0), 100, 0.05, paired=True), False)
    Feature("weighted", (Survey(sides).profiles[0].clipped(1.0),), (1.0,)).values(sides[0])


def _thresholds(
    scores: Iterable[Proposal], sides: Sides, objective: Objective, more: Sides | None = None
) -> Iterator[Finding]:
    """The best threshold on each score, for each side. `more` samples help to choose, and are not counted."""
    for feature, noise in scores:
        values = [feature.values(side) for side in sides]
        axis = make_axis(feature, values, sides, noise, fine=True, most_rows=_ROWS_FOR_THRESHOLDS)
        first = len(axis.atoms)
        options = axis.options[:, first : first + 2 * len(axis.marks)]
        taken, sizes = (
            axis.count(values, sides, options, paired=objective.paired),
            [side.size for side in sides],
        )
        seen, seen_sizes = taken, sizes
        if more:
            seen = taken + axis.count(
                [feature.values(side) for side in more], more, options, paired=objective.paired
            )
            seen_sizes = [size + side.size for size, side in zip(sizes, more, strict=True)]
        for own, rival in ((0, 1), (1, 0)) if len(axis.marks) else ():
            utilities = objective.utility(seen[own], seen_sizes[own], seen[rival], seen_sizes[rival], seen[2])
            best = int(np.argmax(utilities))
            hits = taken[:, best].astype(int).tolist()
            counts = Counts(hits[own], sizes[own], hits[rival], sizes[rival], hits[2])
            utility = objective.utility(*counts) if more else utilities[best]
            yield Finding(Event((axis.condition(first + best),)), own, counts, float(utility))


def _simplest(findings: list[Finding], objective: Objective) -> Finding:
    """A longer rule, one on low bits, or a learnt score must be clearly stronger to be chosen."""

    def penalised(finding: Finding) -> float:
        event = finding.event
        complexity = 3 if event.is_learnt else len(event.conditions) - 1 + event.reads_low_bits
        error = objective.standard_error(finding.counts) if finding.utility > 0 else 0.0
        # Each unit of complexity costs a fifth of a standard error, or 0.5%: enough to settle near ties.
        return finding.utility - complexity * max(0.2 * error, 0.005 * abs(finding.utility))

    return max(findings, key=penalised)


def _find_rules(binned: Binned, validation: Sides, objective: Objective) -> Iterator[Finding]:
    """Ever longer conjunctions, such as `len(output) == 2 and output[0] > 4`, in favour of each side."""
    for favoured in (0, 1):
        rules = _grow_rule(binned, objective, favoured)
        others = (*_window(binned, objective, favoured), *_giveaways(binned, favoured))
        for event in (*rules, *others):
            yield assess(event, favoured, validation, objective)


def _utilities(counts: np.ndarray, binned: Binned, objective: Objective, favoured: int) -> np.ndarray:
    """Without a third row of `counts`, no trial has two hits."""
    hits, rival_hits = counts[favoured], counts[1 - favoured]
    size, rival_size = binned.sides[favoured].size, binned.sides[1 - favoured].size
    utilities = np.full(len(hits), -np.inf)
    ahead = hits * rival_size > rival_hits * size
    utilities[ahead] = objective.utility(
        hits[ahead], size, rival_hits[ahead], rival_size, counts[2][ahead] if len(counts) > 2 else 0
    )
    return utilities


def _grow_rule(binned: Binned, objective: Objective, favoured: int) -> Iterator[Event]:
    _, owners = binned.options
    meets = [np.ones(side.rows, bool) for side in binned.sides]
    conditions: list[Condition] = []
    counts, reached = binned.counts, -np.inf
    while True:
        utilities = _utilities(counts, binned, objective, favoured)
        best = utilities.max()
        if not best > (reached + _ALMOST * abs(reached) if conditions else reached):
            return
        owner = owners[np.argmax(utilities >= best - _ALMOST * abs(best))]
        option = int(np.argmax(utilities[owners == owner]))
        conditions.append(binned.axes[owner].condition(option))
        yield Event(tuple(conditions))
        if len(conditions) == min(_MOST_CONDITIONS, len(binned.axes)):
            return
        first, after, negated = binned.axes[owner].options[:, option]
        kept = ((np.arange(BINS) >= first) & (np.arange(BINS) < after)) != negated
        meets = [its & kept.take(codes[owner]) for its, codes in zip(meets, binned.codes, strict=True)]
        trials = binned.tally_trials(np.flatnonzero(meets[0] & meets[1])) if binned.paired else None
        counts, reached = binned.count(binned.tally([np.flatnonzero(its) for its in meets]), trials), best


def _giveaways(binned: Binned, favoured: int) -> Iterator[Event]:
    """The most lopsided of the rare conditions, which a common one would hide, and of the missing values."""
    options, owners = binned.options
    hits, rival_hits = binned.counts[favoured], binned.counts[1 - favoured]
    is_missing = (options[1] == 1) & (hits > 2 * rival_hits)
    is_missing &= np.array([axis.feature.operation == "number" for axis in binned.axes])[owners]
    # The first of equals is the plainest.
    for scores in (hits - _COST_OF_A_RIVAL * rival_hits, np.where(is_missing, hits - rival_hits, 0)):
        if scores[best := int(np.argmax(scores))] >= _LEAST_GIVEAWAYS:
            owner = owners[best]
            yield Event((binned.axes[owner].condition(best - int(np.searchsorted(owners, owner))),))


def _window(binned: Binned, objective: Objective, favoured: int) -> Iterator[Event]:
    """An interval of the most telling feature, which neither of its ends may hint at."""
    owner = binned.by_contrast[0]
    axis = binned.axes[owner]
    if not axis.is_ordered or len(axis.marks) < 2:
        return
    opened, closed = np.triu_indices(len(axis.marks), 1)
    before = weight_before(binned.histograms[:, owner])
    best = np.argmax(_utilities(before[:, closed + 2] - before[:, opened + 2], binned, objective, favoured))
    yield Event((axis.beyond(opened[best], above=True), axis.beyond(closed[best], above=False)))
