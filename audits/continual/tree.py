"""The claim of the bare tree counter, whose owner clips and calibrates."""

from collections.abc import Iterator

import numpy as np

from dpcheck.algorithms.continual.tree import tree_counter
from dpcheck.audits.errors import deviation
from dpcheck.audits.faults import Make, ignoring, rescaled
from dpcheck.verification import Entry, Exact, OneOf, Scale, Setting, Size, Space


class _OneDraw:
    """Stands in for `Noise` for one item. The two laws have opposite draws, so that a wrong law shows."""

    def __init__(self, draw: np.ndarray) -> None:
        self._draw = draw

    def gaussian(self, value: np.ndarray, sigma: float, label: str = "") -> np.ndarray:
        return value + sigma * self._draw.reshape(np.shape(value))

    def laplace(self, value: np.ndarray, scale: float, label: str = "") -> np.ndarray:
        return self.gaussian(value, -scale)


def _errors(setting: Setting, make: Make, rng: np.random.Generator) -> Iterator[float]:
    """The trees fill in a random order, and then again after a restart."""
    counter, scale = make(**setting), setting.scale if setting.gaussian else -setting.scale
    for _ in range(2):
        items, draws = rng.normal(size=(2, setting.trees, setting.horizon, setting.width))
        counts, sums = [0] * setting.trees, np.zeros((setting.trees, setting.width))
        yield deviation((counter.sums, sums))
        for tree in rng.permutation(np.arange(setting.trees).repeat(setting.horizon)).tolist():
            item, noise = items[tree, counts[tree]], _OneDraw(draws[tree, counts[tree]])
            count = counts[tree] = counts[tree] + 1
            ends = [
                (count >> level << level) - 1 for level in range(count.bit_length()) if count >> level & 1
            ]
            sums[tree] = items[tree, :count].sum(axis=0) + scale * draws[tree, ends].sum(axis=0)
            if setting.width == 1 and rng.random() < 0.5:
                yield deviation((counter.add_scalar(item[0], noise, tree), sums[tree, 0]))
            else:
                counter.add(item, noise, tree)
            yield deviation((counter.sums, sums))
        counter.restart()


ENTRIES = (
    Entry(
        name="tree-counter",
        paper="Dwork, Naor, Pitassi and Rothblum 2010; Chan, Shi and Song 2011",
        algorithm=tree_counter,
        space=Space(
            horizon=Size(1, 40),
            scale=OneOf(Scale(0.1, 10), 0.0),
            gaussian=OneOf(False, True),
            width=Size(1, 3),
            trees=Size(1, 3),
        ),
        checks=(
            Exact(
                "a tree's sum of t items carries one node's noise for each 1 in the binary digits of t",
                errors=_errors,
                mutants=(
                    rescaled("1% too little noise", tree_counter, 0.99),
                    ignoring("gaussian", tree_counter, True),
                ),
            ),
        ),
        untested={"a guarantee": "it rests on the owner's scale; sum-tree and the learners check theirs"},
    ),
)
