"""One column's split of the rows: a branch for each category, or its best threshold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from orebody.core.kernels import Array
from orebody.core.words import BLANK
from orebody.prepare.cut_points import midpoint
from orebody.prepare.encoding import Feature

# Given the targets in a column's order: what is left unexplained by a cut after each but the last.
Cost = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Split:
    feature: Feature
    branch: Array  # of each row
    labels: list[str]
    tried: int = 1  # thresholds that it is the best of

    @property
    def description(self) -> str:
        if self.feature.type == "category":
            return "by category"
        return self.labels[0] if len(self.labels) > 1 else ""


def split(feature: Feature, column: Array, targets: Array, cost: Cost) -> Split:
    """Blanks form a branch of their own. No branch is empty."""
    if feature.type == "category":
        return _filled(feature, column, [*feature.members, BLANK])
    is_blank = np.isnan(column)
    order = np.argsort(column)[: len(column) - np.count_nonzero(is_blank)]
    values = column[order]
    places = np.flatnonzero(values[1:] != values[:-1])
    if not len(places):
        return _filled(feature, is_blank.astype(np.uint8), ["filled", BLANK])
    costs = cost(targets[order])[places]
    # Rounding must not choose among equally good cuts: the lowest wins.
    best = places[np.argmax(costs <= costs.min() + 1e-12 * np.abs(costs).max())]
    low, high = float(values[best]), float(values[best + 1])
    cut = feature.show(low if feature.type == "date" else midpoint(low, high))
    branch = np.where(is_blank, 2, column > low)
    return _filled(feature, branch, [f"≤ {cut}", f"> {cut}", BLANK], len(places))


def _filled(feature: Feature, branch: Array, labels: list[str], tried: int = 1) -> Split:
    has_rows = np.bincount(branch, minlength=len(labels)) > 0
    kept = [each for each, is_kept in zip(labels, has_rows, strict=True) if is_kept]
    return Split(feature, (np.cumsum(has_rows) - 1)[branch], kept, tried)


def bits_left(labels: Array) -> Array:
    """Entropy times rows. Each row changes one count, so the classes add nothing to the work."""
    counts = np.arange(len(labels) + 1)
    steps = np.diff(counts * np.log2(np.maximum(counts, 1)))
    before, after = (np.cumsum(steps - steps[each - 1]) for each in _turns(labels))
    return _of_both_sides(before, after)


def errors_left(labels: Array) -> Array:
    rows = np.arange(1, len(labels) + 1)
    return _of_both_sides(*(rows - np.maximum.accumulate(each) for each in _turns(labels)))


def squares_left(amounts: Array) -> Array:
    """The sum of squares about each side's mean, less a constant."""
    sums = np.cumsum(amounts - amounts.mean())[:-1]
    rows = np.arange(1, len(amounts))
    return np.asarray(-(sums**2) * (1 / rows + 1 / rows[::-1]))


def _turns(labels: Array) -> tuple[Array, Array]:
    """Each row's place within its class, from 1: going forward, and going backward from the end."""
    sizes = np.bincount(labels)
    forward = np.empty(len(labels), np.intp)
    firsts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    forward[np.argsort(labels, kind="stable")] = np.arange(1, len(labels) + 1) - firsts
    return forward, (sizes[labels] + 1 - forward)[::-1]


def _of_both_sides(from_start: Array, from_end: Array) -> Array:
    return np.asarray(from_start[:-1] + from_end[-2::-1])
