"""Tallies binned outputs, and counts from the tallies how many meet each condition.

A condition is an option: a column that holds its first bin, the bin after its last, and 1 if it is negated.
"""

from collections.abc import Sequence

import numpy as np

from dpcheck.core.kernels import kernel


def tally(
    codes: Sequence[np.ndarray], weights: Sequence[np.ndarray], rows: Sequence[np.ndarray], bins: int
) -> np.ndarray:
    """The histograms of some rows of each side, by side and feature, from `codes[side][feature, row]`."""
    histograms = np.zeros((2, len(codes[0]), bins))
    for side in (0, 1):
        _tally(codes[side], weights[side], rows[side], histograms[side])
    return histograms


def tally_trials(codes: Sequence[np.ndarray], weights: np.ndarray, rows: np.ndarray, bins: int) -> np.ndarray:
    """Four histograms of paired rows for each feature.

    They are of the bin where both sides have the same; and otherwise of the lower bin, of the higher where
    both are present, and of the higher where one is absent.
    """
    histograms = np.zeros((4, len(codes[0]), bins))
    _tally_trials(codes[0], codes[1], weights, rows, histograms)
    return histograms


def weight_before(histograms: np.ndarray) -> np.ndarray:
    """Along the last axis, the weight in all bins before each, and then the whole weight."""
    before = np.zeros((*histograms.shape[:-1], histograms.shape[-1] + 1))
    np.cumsum(histograms, axis=-1, out=before[..., 1:])
    return before


def count_options(
    histograms: np.ndarray, trials: np.ndarray | None, options: np.ndarray, owners: np.ndarray | None = None
) -> np.ndarray:
    """In three rows: each side's outputs that meet each option, and the paired `trials` in which both do.

    The last is exact for thresholds. `owners` are the options' features, in order, if there are several.
    """
    tallies = histograms if trials is None else np.concatenate([histograms, trials])
    counts = np.zeros((3, options.shape[1]))
    owners = np.zeros(options.shape[1], np.int64) if owners is None else owners
    before = np.zeros((6, histograms.shape[2] + 1))
    _count_options(tallies, np.ascontiguousarray(options), owners, before, counts)
    return counts


@kernel
def _tally(codes: np.ndarray, weights: np.ndarray, rows: np.ndarray, totals: np.ndarray) -> None:
    for feature in range(len(codes)):
        its_codes, its_totals = codes[feature], totals[feature]
        for row in rows:
            its_totals[its_codes[np.uint64(row)]] += weights[np.uint64(row)]


@kernel
def _tally_trials(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, rows: np.ndarray, totals: np.ndarray
) -> None:
    for feature in range(len(first)):
        own, other = first[feature], second[feature]
        for row in rows:
            low, high = own[np.uint64(row)], other[np.uint64(row)]
            low, high, weight = min(low, high), max(low, high), weights[np.uint64(row)]
            is_split = np.uint64(low != high)  # Without a branch, which chance would decide.
            totals[is_split, feature, np.uint64(low)] += weight
            totals[np.uint64(2 + (low == 0)), feature, np.uint64(high)] += weight * is_split


@kernel
def _count_options(
    tallies: np.ndarray, options: np.ndarray, owners: np.ndarray, before: np.ndarray, counts: np.ndarray
) -> None:
    for option in range(len(owners)):
        if option == 0 or owners[option] != owners[option - 1]:
            for place in range(tallies.shape[2]):
                for kind in range(len(tallies)):
                    before[kind, place + 1] = before[kind, place] + tallies[kind, owners[option], place]
        first, after, negated = options[0, option], options[1, option], options[2, option]
        for side in range(2):
            inside = before[side, after] - before[side, first]
            counts[side, option] = before[side, -1] - inside if negated else inside
        equal, lower = before[2, after] - before[2, first], before[3, after] - before[3, first]
        higher, alone = before[4, after] - before[4, first], before[5, after] - before[5, first]
        is_upper_tail = before[4, after] == before[4, -1] and before[5, after] == before[5, -1]
        both = equal + (lower if is_upper_tail else higher * (first == 1))
        neither = before[2, -1] + before[3, -1] - (2 * equal + lower + higher + alone) + both
        counts[2, option] = neither if negated else both
