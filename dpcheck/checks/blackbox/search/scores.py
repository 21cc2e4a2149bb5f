"""Learnt scores, each an estimate of which side an output came from. An event is a threshold on one.

- Additive: one step function per feature, which is the likelihood ratio where noise is independent.
- Frequency: how often each whole pattern occurs on each side.
- Linear: weighs every numeric column, for signals too thin to show in any one.
- Boosted trees: for interactions that no simpler score expresses.
"""

from collections.abc import Iterator

import numpy as np

from dpcheck.checks.blackbox.features import TREE_SPLITS, Feature
from dpcheck.checks.blackbox.search.bins import BINS, Axis, Binned, Proposal, Sides
from dpcheck.checks.blackbox.search.counting import weight_before
from dpcheck.checks.blackbox.search.survey import FAR, NEAR, Profile, Survey
from dpcheck.checks.blackbox.table import count_distinct, row_keys
from dpcheck.core.kernels import kernel

_ROUNDING = 1e-12  # The rounding error allowed to a score, which is of the order of 1.
_PASSES = 2  # The second lets early features adjust to later ones; each costs as much as the first.
_PENALTY = 12.0
"""What a step must gain, in units of chi-square: more than the best of a few hundred cuts does by luck."""

_MOST_PATTERNS = 2**15  # The lookup table is saved with the witness.
_ROWS_TO_SEE_REPEATS = 2**14

# Trees overfit on fewer rows. The caps bound the time of a fit.
_LEAST_TREE_ROWS, _MOST_TREE_ROWS = 500, 40_000
_MOST_TREE_COLUMNS, _MOST_TREE_FEATURES = 1024, 16


def additive_scores(binned: Binned) -> Iterator[Proposal]:
    """One score on the columns, and one that starts from their differences."""
    operations = [axis.feature.operation for axis in binned.axes]
    ranked = binned.by_contrast
    columns = [i for i in ranked if binned.axes[i].feature.is_column]
    differences = [i for i in ranked if operations[i] == "difference"]
    views = [columns + [i for i in ranked if operations[i] in ("product", "remainder", "lowest_bit")]]
    if differences:
        later = {binned.axes[i].feature.operands[0] for i in differences}
        views.append(differences + [i for i in columns if binned.axes[i].feature not in later])
    for view in filter(None, views):
        if score := _backfit(binned, view):
            yield Proposal(score, _ROUNDING)


def _backfit(binned: Binned, view: list[int]) -> Feature | None:
    """Least squares on the side, +1 or -1, refitting each feature to what the others leave."""
    first, second = (side.size for side in binned.sides)
    targets = (np.sqrt(second / first), -np.sqrt(first / second))
    residuals = [np.full(side.rows, target) for side, target in zip(binned.sides, targets, strict=True)]
    levels = {index: np.zeros(BINS) for index in view}
    changed, change = view[0], np.zeros(BINS)
    for index in view * (_PASSES if len(view) > 1 else 1):
        sums, weights = np.zeros(BINS), binned.histograms[:, index].sum(axis=0)
        for its_residuals, side, codes in zip(residuals, binned.sides, binned.codes, strict=True):
            _shift_residuals(its_residuals, side.weights, codes[changed], change, codes[index], sums)
        # Pairing takes chance out of a bin's sum, as far as a trial's two outputs share their bin.
        penalty = _PENALTY * (binned.split[index].sum() + 1) / (weights.sum() + 1)
        fitted = _fit_steps(binned.axes[index], sums + levels[index] * weights, weights, penalty)
        changed, change, levels[index] = index, fitted - levels[index], fitted
    strength = {index: binned.histograms[:, index].sum(axis=0) @ levels[index] ** 2 for index in view}
    used = sorted((index for index in view if levels[index].any()), key=lambda index: -strength[index])
    terms = tuple(_steps_feature(binned.axes[index], levels[index]) for index in used)
    return Feature("weighted", terms, (1.0,) * len(terms)) if terms else None


def _fit_steps(axis: Axis, sums: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    levels = sums / (weights + _PENALTY)
    alone = sums * levels > penalty / 2
    if not axis.is_ordered:
        return np.where(alone, levels, 0.0)
    levels[0] *= alone[0]
    bins = axis.bins - 1
    start = np.zeros(bins + 1, np.int64)
    _best_segments(sums[1 : bins + 1], weights[1 : bins + 1], penalty, np.empty(bins + 1), start)
    if start[bins] == 0 and not alone[0]:
        return np.zeros(BINS)
    end = bins
    while end:
        segment = slice(start[end] + 1, end + 1)
        levels[segment] = sums[segment].sum() / (weights[segment].sum() + 1)
        end = start[end]
    return levels


def _steps_feature(axis: Axis, levels: np.ndarray) -> Feature:
    """The feature that gives each bin its level, keeping only the cuts at which the level changes."""
    changes = np.flatnonzero(np.diff(levels[1 : axis.bins]))
    constants = [*axis.cuts[changes], levels[0], levels[1], *levels[changes + 2]]
    return Feature("steps", (axis.feature,), tuple(map(float, constants)))


@kernel
def _shift_residuals(
    residuals: np.ndarray,
    weights: np.ndarray,
    changed: np.ndarray,
    change: np.ndarray,
    following: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Take one feature's change of level off the residuals, and tally them by the next feature's bins."""
    for row in range(len(residuals)):
        residuals[row] -= change[changed[row]]
        totals[following[row]] += residuals[row] * weights[row]


@kernel
def _best_segments(
    sums: np.ndarray, weights: np.ndarray, penalty: float, cost: np.ndarray, start: np.ndarray
) -> None:
    """The least-squares step function, at `penalty` a step: the last step before bin i begins at start[i]."""
    cost[0] = 0.0
    for end in range(1, len(sums) + 1):
        cost[end], total, weight = np.inf, 0.0, 1e-9
        for begin in range(end - 1, -1, -1):
            total += sums[begin]
            weight += weights[begin]
            candidate = cost[begin] + penalty - total * total / weight
            if candidate < cost[end]:
                cost[end], start[end] = candidate, begin


def frequency_scores(binned: Binned) -> Iterator[Proposal]:
    columns = [i for i in binned.by_contrast if binned.axes[i].feature.is_column]
    operands = tuple(
        _pattern_of(binned.axes[i], binned.histograms[:, i].sum(axis=0), len(columns)) for i in columns
    )
    is_one_step_function = len(operands) == 1 and not operands[0].is_column
    if not operands or is_one_step_function or _hardly_repeats(operands, binned):
        return
    patterns = [row_keys((operand.values(side) for operand in operands), side.rows) for side in binned.sides]
    is_split = patterns[0] != patterns[1] if binned.paired else True
    tallies = []
    for its_patterns, side in zip(patterns, binned.sides, strict=True):
        first, found = count_distinct(its_patterns, side.weights)
        alone = count_distinct(its_patterns, side.weights * is_split)[1] if binned.paired else found
        tallies.append((its_patterns[first], found, alone))
    keys = np.union1d(tallies[0][0], tallies[1][0])
    counts, split = np.zeros((2, len(keys))), np.zeros(len(keys))
    for its_counts, (its_keys, found, alone) in zip(counts, tallies, strict=True):
        places = np.searchsorted(keys, its_keys)
        its_counts[places] = found
        split[places] += alone
    kept = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[:_MOST_PATTERNS])
    second = counts[1, kept] * binned.sides[0].size / binned.sides[1].size
    scores = _shrunk_contrasts(counts[0, kept], second, ((split + 1) / (counts.sum(axis=0) + 1))[kept])
    yield Proposal(Feature("lookup", operands, (*keys[kept].tolist(), *scores.tolist())), _ROUNDING)


def _hardly_repeats(operands: tuple[Feature, ...], binned: Binned) -> bool:
    side = binned.sides[0]
    probe = side.head(_ROWS_TO_SEE_REPEATS, [column for operand in operands for column in operand.columns])
    distinct = len(np.unique(row_keys((operand.values(probe) for operand in operands), probe.rows)))
    return distinct > 0.8 * probe.size  # A pattern seen once predicts nothing.


def _pattern_of(axis: Axis, histogram: np.ndarray, columns: int) -> Feature:
    """A discrete column as it is; any other as its common values and the two halves of the rest."""
    first, after, _ = axis.options[:, : len(axis.atoms)]
    before = weight_before(histogram)
    shares = (before[after] - before[first]) / max(histogram[1:].sum(), 1)
    # Discrete: repeated values make up nearly all of it.
    if not axis.noise and (shares.sum() > 0.9 or columns == 1):
        return axis.feature
    rest = histogram.copy()
    rest[0] = 0
    opens = np.zeros(len(histogram))
    # Rarer values would split the patterns too finely.
    for begin, end in zip(first[shares > 0.005], after[shares > 0.005], strict=True):
        rest[begin:end], opens[begin], opens[end] = 0, 1, 1
    opens[np.searchsorted(np.cumsum(rest), rest.sum() / 2) + 1] = opens[1] = 1
    return _steps_feature(axis, np.cumsum(opens))


def _shrunk_contrasts(first: np.ndarray, second: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """(first - second) / (first + second), pulled towards 0 as far as chance could explain it.

    `chance` is the variance of each difference over that of independent counts.
    """
    total = first + second
    variance = max((np.sum((first - second) ** 2 / total - chance)) / total.sum(), 1 / total.sum())
    return (first - second) / (total + chance / variance)


def linear_scores(survey: Survey) -> Iterator[Proposal]:
    if len(survey.numeric) > 1:
        yield from _discriminant(survey)
        yield from _independent(survey.numeric)


def _weighted(terms: list[tuple[Profile, Feature, float]]) -> Iterator[Proposal]:
    """A weight applies to a term measured in its column's spreads."""
    largest = max(abs(weight) for _, _, weight in terms)
    if not 0 < largest < np.inf:
        return
    # A term under 1% of the largest only lengthens the event.
    kept = sorted((term for term in terms if abs(term[2]) > 0.01 * largest), key=lambda term: -abs(term[2]))
    weights = tuple(float(weight / largest / profile.spread) for profile, _, weight in kept)
    noise = sum(abs(weight) * term[0].noise for weight, term in zip(weights, kept, strict=True))
    yield Proposal(Feature("weighted", tuple(term[1] for term in kept), weights), max(noise, _ROUNDING))


def _discriminant(survey: Survey) -> Iterator[Proposal]:
    """Fisher's, which cancels noise that several columns share."""
    covariance = np.mean(survey.covariances, axis=0)
    rows = sum(weights.sum() for weights in survey.weights)
    # The ridge grows as the rows become few for the columns.
    ridge = ((len(covariance) / rows) ** 2 + 1e-9) * (np.diag(covariance) + 1e-3)
    shifts = np.array([profile.shifts[1] for profile in survey.related])
    weights = np.linalg.solve(covariance + np.diag(ridge), shifts)
    yield from _weighted([(p, p.clipped(FAR), w) for p, w in zip(survey.related, weights, strict=True)])


def _independent(profiles: list[Profile]) -> Iterator[Proposal]:
    """Weighs the location and the spread of each column as if the columns were independent."""
    errors = np.array([profile.errors for profile in profiles])
    scores = np.array([profile.shifts for profile in profiles]) / errors
    worth = errors / np.array([profile.deviations for profile in profiles]) ** 2
    location, spread = (_posterior_means(scores[:, kind]) * worth[:, kind] for kind in (0, 2))
    terms = []
    if np.any(location):
        terms += [(p, p.clipped(NEAR), weight) for p, weight in zip(profiles, location, strict=True)]
    if np.any(spread):
        distances = [
            Feature("distance", (p.clipped(FAR),), (0.0,), f"the spread of {p.feature}") for p in profiles
        ]
        terms += list(zip(profiles, distances, spread, strict=True))
    if terms:
        yield from _weighted(terms)


def _posterior_means(scores: np.ndarray) -> np.ndarray:
    """Empirical Bayes on z-scores. The prior is fitted by EM, so it suits common and sparse effects alike."""
    excess = max(
        abs(scores.sum()) / np.sqrt(len(scores)), (np.sum(scores**2) - len(scores)) / np.sqrt(2 * len(scores))
    )
    if excess < 2:  # Neither the mean nor the variance of the scores is two standard errors beyond chance.
        return np.zeros(len(scores))
    # A coarse grid and a fixed number of EM steps will do, since the weights need only be rough.
    effects = np.append(np.linspace(scores.min(), scores.max(), 40), [0.0, scores.mean()])
    distances = (scores[:, None] - effects) ** 2 / 2
    likelihoods = np.exp(distances.min(axis=1, keepdims=True) - distances)
    posterior = likelihoods
    for _ in range(60):
        posterior = likelihoods * posterior.mean(axis=0)
        posterior /= posterior.sum(axis=1, keepdims=True)
    return posterior @ effects


def tree_score(train: Sides) -> Proposal | None:
    rows = min(_MOST_TREE_ROWS, *(side.rows for side in train))
    if rows < _LEAST_TREE_ROWS or len(train[0].parts) < 3 or any(side.repeats is not None for side in train):
        return None
    first, second = (side.head(rows, list(side.parts)[:_MOST_TREE_COLUMNS]) for side in train)
    profiles = Survey((first, second)).profiles[:_MOST_TREE_FEATURES]
    if len(profiles) < 2:
        return None
    binned = Binned([Proposal(profile.feature, profile.noise) for profile in profiles], (first, second))
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    # Few trees with large steps, since every trial must run them. Large leaves curb overfitting.
    model = HistGradientBoostingClassifier(
        learning_rate=0.25,
        max_iter=30,
        max_depth=TREE_SPLITS.bit_length(),
        min_samples_leaf=max(20, rows // 500),
        l2_regularization=10.0,
        early_stopping=False,
        random_state=0,
    )
    # The trees see bins, not values, so that they cannot split on low bits.
    codes = np.concatenate([side_codes.T for side_codes in binned.codes])
    with threadpool_limits(1, "openmp"):
        model.fit(codes, np.repeat([1, 0], rows))
    trees = [tree.nodes for (tree,) in model._predictors]
    splits = np.concatenate(trees)
    splits = splits[splits["is_leaf"] == 0]
    order = np.argsort(-np.bincount(splits["feature_idx"], splits["gain"], len(profiles)), kind="stable")
    axes = binned.axes
    constants = np.concatenate([_complete_tree(nodes, axes, np.argsort(order)) for nodes in trees])
    return Proposal(
        Feature("trees", tuple(axes[i].feature for i in order), tuple(constants.tolist())), _ROUNDING
    )


def _complete_tree(nodes: np.ndarray, axes: list[Axis], places: np.ndarray) -> np.ndarray:
    """scikit-learn's tree as plain numbers. An early leaf is repeated down to the full depth."""
    operands, cuts = np.zeros(TREE_SPLITS), np.zeros(TREE_SPLITS)
    sources = [0]
    for split in range(TREE_SPLITS):
        node = nodes[sources[split]]
        if node["is_leaf"]:
            sources += [sources[split]] * 2
            continue
        sources += [node["left"], node["right"]]
        operands[split] = places[node["feature_idx"]]
        cuts[split] = np.append(-np.inf, axes[node["feature_idx"]].cuts)[int(node["num_threshold"])]
    return np.concatenate([operands, cuts, nodes["value"][sources[TREE_SPLITS:]]])
