"""What the grower asks of a column: its best split in each node, then to carry out the winners."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np

from orebody.core.kernels import Array
from orebody.mining.trees import surrogates
from orebody.mining.trees.categories import Column, Found
from orebody.mining.trees.moves import Move, place_categories, place_numbers
from orebody.mining.trees.structure import Tests, stretches
from orebody.mining.trees.tallies import Level
from orebody.mining.trees.thresholds import best_thresholds

CategorySearch = Callable[[Column, Level], tuple[Array, Found]]


@dataclass(eq=False)
class Splitter(ABC):
    """`entries`, in every method, is the level's list in case order."""

    feature: int
    values: Array
    kinds: int  # a category's codes, the blank included; none for a number

    def after(self, move: Move) -> Self:
        values = move.column(self.values)
        return self if values is self.values else replace(self, values=values)

    @abstractmethod
    def search(self, entries: Array, level: Level) -> Array:
        """By node: the best gain or NO_OFFER, and a second figure that the rule may need."""

    @abstractmethod
    def mimic(self, entries: Array, level: Level, taken: Array, larger: Array) -> Array:
        """By node, the weight that its best surrogate sends the way of `taken`."""

    @abstractmethod
    def _runs(self, nodes: Array) -> tuple[Array, Array, Array]:
        """The lengths, keys and sides of what the last search or mimicry found."""

    def tests(self, nodes: Array, scores: Array) -> Tests:
        column = np.full(len(nodes), self.feature), np.full(len(nodes), self.kinds > 0)
        return Tests(nodes, *column, scores, *self._runs(nodes))

    def place(self, tests: Tests, entries: Array, level: Level, branch: Array) -> None:
        """Applies this column's tests to the cases that are not yet placed."""
        self._place(
            (level.spans[tests.node], tests.starts, tests.keys, tests.sides),
            entries,
            level.shift,
            branch,
        )

    @abstractmethod
    def _place(
        self, runs: tuple[Array, ...], entries: Array, shift: int, branch: Array
    ) -> None: ...


@dataclass(eq=False)
class NumberSplitter(Splitter):
    in_order: Array
    between: Callable[[Array, Array], Array]  # where to put thresholds between values
    _cuts: Array = field(init=False)  # the values beside the cut, the first branch, the blanks'

    def after(self, move: Move) -> Self:
        values, in_order = move.column(self.values), move.sorted_list(self.in_order)
        return self if values is self.values else replace(self, values=values, in_order=in_order)

    def search(self, entries: Array, level: Level) -> Array:
        offers, self._cuts = best_thresholds(self.values, self.in_order, level)
        return offers

    def mimic(self, entries: Array, level: Level, taken: Array, larger: Array) -> Array:
        offers, self._cuts = surrogates.best_by_number(self.values, self.in_order, level, taken)
        return offers

    def _place(self, runs: tuple[Array, ...], entries: Array, shift: int, branch: Array) -> None:
        place_numbers(self.values, self.in_order, shift, runs, branch)

    def _runs(self, nodes: Array) -> tuple[Array, Array, Array]:
        low, high, first, blank = self._cuts[nodes].T
        keys, sides = np.empty((len(nodes), 3)), np.empty((len(nodes), 3), int)
        keys[:, 0], keys[:, 1:] = self.between(low, high), (np.inf, np.nan)
        sides[:, 0], sides[:, 1], sides[:, 2] = first, 1 - first, blank
        sides[low == np.inf, 1] = -1
        return (sides >= 0).sum(axis=1), keys[sides >= 0], sides[sides >= 0]


@dataclass(eq=False)
class CategorySplitter(Splitter):
    """Splits into the groups that its search gives."""

    finds: CategorySearch
    _found: Found = field(init=False)

    def search(self, entries: Array, level: Level) -> Array:
        offers, self._found = self.finds(Column(self.values, self.kinds, entries), level)
        return offers

    def mimic(self, entries: Array, level: Level, taken: Array, larger: Array) -> Array:
        column = Column(self.values, self.kinds, entries)
        offers, self._found = surrogates.best_by_category(column, level, taken, larger)
        return offers

    def _place(self, runs: tuple[Array, ...], entries: Array, shift: int, branch: Array) -> None:
        place_categories(Column(self.values, self.kinds, entries), shift, runs, branch)

    def _runs(self, nodes: Array) -> tuple[Array, Array, Array]:
        starts, stops = self._found.spans[nodes].T
        at = stretches(starts, lengths := stops - starts)
        at = at[np.argsort(np.repeat(nodes, lengths) * self.kinds + self._found.members[at])]
        return lengths, self._found.members[at].astype(float), self._found.sides[at]


class SeenSplitter(CategorySplitter):
    """A branch for each category that the node has."""

    def _runs(self, nodes: Array) -> tuple[Array, Array, Array]:
        lengths, keys, _ = super()._runs(nodes)
        return lengths, keys, stretches(np.zeros_like(lengths), lengths)


class KnownSplitter(CategorySplitter):
    """A branch for each category that the column has, and none for a blank."""

    def _runs(self, nodes: Array) -> tuple[Array, Array, Array]:
        sides = np.tile(np.arange(self.kinds - 1), len(nodes))
        return np.full(len(nodes), self.kinds - 1), sides.astype(float), sides


@dataclass(eq=False)
class BinSplitter(CategorySplitter):
    """A number column, searched as ordered bins and tested by their edges."""

    edges: Array  # the top of each bin, then NaN for the blanks

    def tests(self, nodes: Array, scores: Array) -> Tests:
        bins = super().tests(nodes, scores)
        keys, owner = self.edges[bins.keys.astype(int)], np.repeat(nodes, bins.lengths)
        is_top = (np.diff(owner, append=-1) != 0) | np.isnan(np.append(keys[1:], np.nan))
        keys[is_top & ~np.isnan(keys)] = np.inf
        kept = is_top | (np.diff(bins.sides, append=-1) != 0)
        lengths = np.add.reduceat(kept, bins.starts[:-1], dtype=int)
        return Tests(
            nodes, bins.feature, ~bins.by_category, scores, lengths, keys[kept], bins.sides[kept]
        )

    def _place(self, runs: tuple[Array, ...], entries: Array, shift: int, branch: Array) -> None:
        spans, starts, keys, sides = runs
        by_bin = [
            np.append(sides[start:stop], -1)[keys[start:stop].searchsorted(self.edges)]
            for start, stop in pairwise(starts)
        ]
        bins = np.tile(np.arange(self.kinds, dtype=float), len(spans))
        runs = spans, np.arange(len(spans) + 1) * self.kinds, bins, np.concatenate(by_bin)
        super()._place(runs, entries, shift, branch)
