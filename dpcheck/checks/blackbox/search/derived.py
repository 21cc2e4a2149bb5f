"""Proposes features beyond the columns: distances, differences, products, remainders and summaries."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from dpcheck.checks.blackbox.features import Feature, column_feature, family_of
from dpcheck.checks.blackbox.search.bins import Proposal
from dpcheck.checks.blackbox.search.survey import Profile, Survey

# Each proposal costs a sort and a pass over the samples, and is one more chance to overfit. So only the most
# promising of each kind are made, here and in the small counts below.
_MOST_COLUMNS = 40
_MOST_STEPS = 64
_MOST_FAMILIES = 3
_LEAST_TRAJECTORY = 8  # The steps of a shorter one are each proposed anyway.


def propose(survey: Survey, floating_point: bool) -> list[Proposal]:
    """The features worth binning, the plainest first."""
    chosen = {id(profile) for profile in survey.profiles[:_MOST_COLUMNS]}
    columns = [profile for profile in survey.in_order if id(profile) in chosen]
    numbers = [profile for profile in columns if profile.feature.operation == "number"]
    proposals = [Proposal(profile.feature, profile.noise) for profile in columns]
    with np.errstate(all="ignore"):
        proposals += _distances(numbers)
        proposals += _remainders(numbers)
        proposals += _summaries(survey)
        if len(survey.related) > 1:
            proposals += _differences(survey)
            proposals += _products(survey)
    if floating_point:
        for operation in ("lowest_bit", "trailing_zeros", "exactly"):
            proposals += [Proposal(Feature(operation, (p.feature,)), 0.0) for p in numbers if p.noise]
    return list({proposal.feature: proposal for proposal in proposals}.values())


def _round(value: float, scale: float) -> float:
    """A short number that is close to `value`, compared with `scale`."""
    if not (abs(value) < 1e307 and 0 < scale / 10 < np.inf):
        return value
    return round(value, -int(np.floor(np.log10(scale / 10)))) + 0.0


def _distances(numbers: list[Profile]) -> Iterator[Proposal]:
    for profile in sorted(numbers, key=lambda p: -abs(p.shifts[2] / p.errors[2]))[:3]:
        if abs(profile.shifts[2]) > 2 * profile.errors[2]:  # The spreads differ by two standard errors.
            centre = _round(profile.centre, 4 * profile.spread)
            yield Proposal(Feature("distance", (profile.feature,), (centre,)), profile.noise)


def _lattice_step(values: np.ndarray, profile: Profile) -> float | None:
    """The spacing of the grid that the values lie on, by Euclid's algorithm."""
    gaps = np.diff(np.unique(values[np.isfinite(values)]))
    gaps = np.sort(gaps[gaps > 4 * profile.noise])[:64]
    if len(gaps) < 8:  # A few gaps fit some grid by chance.
        return None
    step = gaps[0]
    # A step near the rounding noise would fit any values.
    while step > max(1024 * profile.noise, profile.spread * 2**-20 if profile.noise else 0.5):
        rests = np.abs(gaps - step * np.rint(gaps / step))
        rests = rests[rests > np.minimum(4 * profile.noise * (1 + gaps / step), step / 100)]
        if not len(rests):
            return float(f"{step:.9g}") if profile.noise else float(step)
        step = rests.min()
    return None


def _remainders(numbers: list[Profile]) -> Iterator[Proposal]:
    for profile in numbers:
        steps = {_lattice_step(values, profile) for values in profile.probe}
        own = sorted(step for step in steps if step)
        if own and steps == {_lattice_step(np.concatenate(profile.probe), profile)}:
            continue  # Both sides share one grid.
        for step in own:
            noise = step * 1e-4 if profile.noise else 0
            yield Proposal(Feature("remainder", (profile.feature,), (step,)), noise)


def _summaries(survey: Survey) -> Iterator[Proposal]:
    """Statistics of all cells of an array, which pool a signal that is thin in each."""
    families = defaultdict(list)
    for profile in survey.in_order:
        if profile.feature.operation == "number" and "[:]" in family_of(profile.feature.name):
            families[family_of(profile.feature.name)].append(profile)
    for family, profiles in sorted(families.items(), key=lambda item: -len(item[1]))[:_MOST_FAMILIES]:
        if len(profiles) < 2 or not family.endswith("]"):
            continue
        cells = tuple(
            column_feature(c)
            for c in survey.all_columns
            if c.kind == "number" and family_of(c.name) == family
        )
        noises = [profile.noise for profile in profiles]
        spread = float(np.median([profile.spread for profile in profiles]))
        centre = _round(float(np.median([profile.centre for profile in profiles])), spread)
        yield Proposal(Feature("sum", cells), sum(noises))
        yield Proposal(Feature("max", cells), max(noises))
        yield Proposal(Feature("min", cells), max(noises))
        if any(noises) or spread > 1:
            yield Proposal(Feature("count_above", cells, (centre, max(noises))), 0.0)
            yield Proposal(Feature("sum_of_distances", cells, (centre,)), sum(noises) or spread * 1e-9)
        if family.count("[:]") == 1:
            yield from _jumps(cells, survey, max(noises), spread)


def _jumps(cells: tuple[Feature, ...], survey: Survey, noise: float, spread: float) -> Iterator[Proposal]:
    """The extreme steps of a trajectory, which show one jump wherever it falls."""
    if len(cells) < _LEAST_TRAJECTORY:
        return
    steps = np.diff(
        [np.concatenate([cell.values(side)[:256] for side in survey.sides]) for cell in cells], axis=0
    )
    low, centres, high = np.quantile(steps, [0.25, 0.5, 0.75], axis=1)
    spreads, usual = high - low, np.median(high - low)
    # Independent cells would have steps of about 1.4 times their own spread.
    if not (usual < spread and np.all(spreads > 1024 * noise)):
        return
    # Steps that are alike, to within what quartiles of so few rows can tell, read better as they are.
    slack = 10 / np.sqrt(steps.shape[1])
    is_steady = np.ptp(centres) < slack * usual and np.ptp(np.log(spreads)) < slack
    constants = () if is_steady else tuple(np.column_stack([centres, spreads]).ravel().tolist())
    for operation in ("max_step", "min_step"):
        yield Proposal(Feature(operation, cells, constants), 2 * noise / (1 if is_steady else spreads.min()))


def _strongest_pairs(strengths: np.ndarray, least: float, most: int) -> list[tuple[int, int]]:
    below = np.tril(np.nan_to_num(strengths), -1)
    later, earlier = np.nonzero(below > least)
    order = np.argsort(-below[later, earlier], kind="stable")[:most]
    return list(zip(later[order].tolist(), earlier[order].tolist(), strict=True))


def _differences(survey: Survey) -> Iterator[Proposal]:
    """Cancel the noise that two columns share: neighbours in a running sum, or any two that move together."""
    profiles = survey.related
    covariance = sum(survey.covariances)
    deviations = np.sqrt(np.diag(covariance))
    correlations = np.abs(covariance / np.outer(deviations, deviations))
    # A correlation worth cancelling, and four standard errors more.
    threshold = 0.3 + 4 / np.sqrt(sum(side.size for side in survey.sides))
    steps = [(i + 1, i) for i in np.flatnonzero(np.diag(correlations, -1) > threshold)[:_MOST_STEPS]]
    if len(profiles) <= 3:
        steps = _strongest_pairs(np.ones_like(covariance), 0, 3)
    pairs = [(profiles[i], profiles[j], 1.0) for i, j in steps]
    # Of all other pairs, only those that are nearly collinear.
    for i, j in _strongest_pairs(correlations, 0.97, 4):
        pairs.append((profiles[i], profiles[j], _slope(profiles[i], profiles[j])))
    for later, earlier, factor in pairs:
        if (
            later.feature.operation == earlier.feature.operation == "number"
            and np.isfinite(factor)
            and factor
        ):
            noise = later.noise + abs(factor) * earlier.noise
            noise = noise if factor.is_integer() else max(noise, later.spread * 1e-9)
            yield Proposal(Feature("difference", (later.feature, earlier.feature), (factor,)), noise)


def _slope(later: Profile, earlier: Profile) -> float:
    """The median slope between successive outputs, which a few outliers do not move."""
    slopes = np.concatenate(
        [np.diff(y) / np.diff(x) for y, x in zip(later.probe, earlier.probe, strict=True)]
    )
    slopes = slopes[np.isfinite(slopes)]
    slope = float(np.median(slopes)) if len(slopes) else 0.0
    # A slope this near to 1 is taken for a plain difference, which reads better.
    return float(np.sign(slope)) if abs(abs(slope) - 1) < 0.02 else float(f"{slope:.6g}")


def _rough_mean(profile: Profile) -> float:
    offset = profile.standardise(np.concatenate(profile.probe)).mean()
    return _round(float(profile.centre + offset * profile.spread), 4 * profile.spread)


def _products(survey: Survey) -> Iterator[Proposal]:
    """Pairs of columns that vary together differently on the two sides."""
    profiles, (first, second) = survey.related, survey.covariances
    variances = np.diag(first + second) / 2
    rows = min(weights.sum() for weights in survey.weights)
    errors = np.sqrt((np.outer(variances, variances) + ((first + second) / 2) ** 2) * 2 / rows)
    # The bar is about the largest z-score that chance gives among all pairs of columns.
    for i, j in _strongest_pairs(np.abs(first - second) / errors, np.sqrt(4 * np.log(len(profiles))), 4):
        pair = (profiles[j], profiles[i])
        centres = tuple(map(_rough_mean, pair))
        noise = 8 * (pair[0].noise * pair[1].spread + pair[1].noise * pair[0].spread)
        yield Proposal(Feature("product", tuple(p.feature for p in pair), centres), noise)
