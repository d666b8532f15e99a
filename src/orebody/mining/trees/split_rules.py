"""How each method looks for a split in a column, and chooses among the columns."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np

from orebody.core.kernels import Array, read_only
from orebody.mining.trees.categories import branch_for_each
from orebody.mining.trees.entries import in_value_order
from orebody.mining.trees.groupings import best_groupings
from orebody.mining.trees.mergers import best_mergers
from orebody.mining.trees.splitters import (
    BinSplitter,
    CategorySearch,
    CategorySplitter,
    KnownSplitter,
    NumberSplitter,
    SeenSplitter,
    Splitter,
)
from orebody.mining.trees.structure import LEAF, SPREAD, STAY
from orebody.mining.trees.tallies import (
    ENTROPY,
    LEFT_OUT,
    PLACED,
    SLIVER,
    SPREAD_OUT,
    Level,
)
from orebody.models.problem import Problem
from orebody.prepare.cut_points import midpoint
from orebody.prepare.encoding import Feature

BINS = 10  # of a number column under CHAID

_MANY_VALUES = 0.3  # of the rows; such a category has no say in C4.5's average gain
_GAIN_SLACK = 1e-3  # bits below the average that still count as reaching it


@dataclass(frozen=True)
class SplitRule(ABC):
    criterion: int

    # None sends a row that cannot be placed down the larger branch. Only CART, whose splits are
    # all two-way, does so.
    fallback: ClassVar[int | None]

    @property
    def blanks(self) -> int:
        return PLACED

    @property
    def most_surrogates(self) -> int:
        return 0

    def splitter(self, problem: Problem, at: int, entries: Array, shift: int) -> Splitter:
        feature, column = problem.features[at], read_only(problem.columns[at])
        if feature.type == "category":
            return self._of_categories(at, feature, column)
        return self._of_numbers(problem, at, column, entries, shift)

    @abstractmethod
    def _of_categories(self, at: int, feature: Feature, codes: Array) -> Splitter: ...

    def _of_numbers(
        self, problem: Problem, at: int, values: Array, entries: Array, shift: int
    ) -> Splitter:
        in_order = in_value_order(values, entries, shift)
        return NumberSplitter(at, values, 0, in_order, partial(_midpoints, problem.features[at]))

    def choose(self, offers: Array, level: Level, problem: Problem) -> tuple[Array, Array]:
        """Each node's winning column or LEAF, and its score. `offers` go by column, then node."""
        return first_best(offers[..., 0], level.ties, level.ties)


def first_best(scores: Array, least: Array | float, tie: Array | float) -> tuple[Array, Array]:
    best = scores.max(axis=0)
    return np.where(best > least, (scores >= best - tie).argmax(axis=0), LEAF), best


def _midpoints(feature: Feature, low: Array, high: Array) -> Array:
    middles = np.array(list(map(midpoint, low.tolist(), high.tolist())))
    # A rule on dates reads better without a time of day.
    return (
        np.where(np.floor(middles) >= low, np.floor(middles), middles)
        if feature.type == "date"
        else middles
    )


@dataclass(frozen=True)
class TwoWay(SplitRule):
    """CART."""

    surrogates: int = 0
    fallback = None

    @property
    def blanks(self) -> int:
        return LEFT_OUT if self.surrogates else PLACED

    @property
    def most_surrogates(self) -> int:
        return self.surrogates

    def _of_categories(self, at: int, feature: Feature, codes: Array) -> Splitter:
        return CategorySplitter(at, codes, len(feature.members) + 1, best_groupings)


@dataclass(frozen=True)
class ByCategory(SplitRule):
    """ID3, and least errors."""

    fallback = STAY

    def _of_categories(self, at: int, feature: Feature, codes: Array) -> Splitter:
        return SeenSplitter(at, codes, len(feature.members) + 1, branch_for_each)


@dataclass(frozen=True)
class GainRatio(SplitRule):
    """C4.5 (Quinlan, 1993): the best gain ratio among the columns of at least average gain."""

    criterion: int = ENTROPY
    fallback = SPREAD

    @property
    def blanks(self) -> int:
        return SPREAD_OUT

    def _of_categories(self, at: int, feature: Feature, codes: Array) -> Splitter:
        return KnownSplitter(at, codes, len(feature.members) + 1, branch_for_each)

    def _of_numbers(
        self, problem: Problem, at: int, values: Array, entries: Array, shift: int
    ) -> Splitter:
        ascending = cache(partial(np.sort, values))

        def occurring(low: Array, high: Array) -> Array:
            """The largest value of the whole column that is not past the middle."""
            with np.errstate(invalid="ignore"):
                middle = low / 2 + high / 2 + (high / 2 - low / 2) * 1e-9
            middle = np.where((low <= middle) & (middle < high), middle, low)
            return ascending()[ascending().searchsorted(middle, "right") - 1]

        return NumberSplitter(at, values, 0, in_value_order(values, entries, shift), occurring)

    def choose(self, offers: Array, level: Level, problem: Problem) -> tuple[Array, Array]:
        gains, information = offers[..., 0], offers[..., 1]
        has_few = np.array(
            [len(each.members) < _MANY_VALUES * problem.size for each in problem.features]
        )
        voters = (gains >= 0) & (has_few | ~has_few.any())[:, None]
        average = (gains * voters).sum(axis=0) / np.maximum(voters.sum(axis=0), 1)
        enough = gains >= average - _GAIN_SLACK * level.tallies.sum(axis=1)
        eligible = enough & (gains >= 0) & (information > 0) & voters.any(axis=0)
        ratios = np.divide(gains, information, out=np.zeros(gains.shape), where=eligible)
        return first_best(ratios, SLIVER, 1e-9)


@dataclass(frozen=True)
class ChiSquare(SplitRule):
    """CHAID: the smallest adjusted p-value, if it is at most `alpha`."""

    alpha: float = 0.05
    fallback = STAY

    def _of_categories(self, at: int, feature: Feature, codes: Array) -> Splitter:
        return CategorySplitter(
            at, codes, len(feature.members) + 1, self._merging(feature.is_ordered)
        )

    def _of_numbers(
        self, problem: Problem, at: int, values: Array, entries: Array, shift: int
    ) -> Splitter:
        tops = _bin_tops(problem.features[at], values, problem.weights)
        codes = np.isnan(values) * np.uint8(len(tops) + 1)
        for top in tops:
            codes += values > top
        edges = np.append(tops, [np.inf, np.nan])
        return BinSplitter(at, read_only(codes), len(edges), self._merging(True), edges)

    def _merging(self, is_ordered: bool) -> CategorySearch:
        return partial(best_mergers, is_ordered=is_ordered, alpha=self.alpha)

    def choose(self, offers: Array, level: Level, problem: Problem) -> tuple[Array, Array]:
        return first_best(offers[..., 0], -math.log(self.alpha) - 1e-12, 1e-9)


def _bin_tops(feature: Feature, values: Array, weights: Array | None) -> Array:
    """The cuts between bins of about equal rows, or between all the values if they are few."""
    ascending = np.sort(values)[: np.count_nonzero(~np.isnan(values))]
    ends = np.flatnonzero(ascending[1:] != ascending[:-1])
    if len(ends) >= BINS:
        rows = (
            np.arange(1, len(values) + 1) if weights is None else weights[values.argsort()].cumsum()
        )
        wanted = np.arange(1, BINS) * rows[len(ascending) - 1] / BINS
        ends = np.unique(ends[np.minimum(rows[ends].searchsorted(wanted), len(ends) - 1)])
    return _midpoints(feature, ascending[ends], ascending[ends + 1])
