"""What the grower asks of a column: its best split in each node, then to carry out the winners."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from orebody.core.kernels import Array, read_only
from orebody.mining.trees import gini_categories, gini_numbers
from orebody.mining.trees.entries import in_value_order, partition
from orebody.prepare.cut_points import midpoint


@dataclass(frozen=True, eq=False)
class Level:
    """The nodes of one depth that may still be split."""

    spans: Array  # each node's stretch in every list of entries
    counts: Array
    leading: Array  # the best gain found in each node so far, by any column
    min_leaf: int

    def arrays(self) -> tuple[Array, Array, Array]:
        return self.spans, self.counts, self.leading


@dataclass(frozen=True, eq=False)
class Tests:
    """The tests that one column contributes to some nodes, in the terms of `Tree`."""

    threshold: Array
    default_branch: Array | None = None  # None for the larger branch
    saw_blanks: Array | bool = False
    member_counts: Array | int = 0
    members: Array = field(default_factory=lambda: np.empty(0, np.int64))
    member_branch: Array = field(default_factory=lambda: np.empty(0, np.int64))


class Splitter(Protocol):
    def follow(self, spans: Array, goes_right: Array) -> None:
        """Keeps up with the splits of the level above."""

    def search(self, level: Level) -> Array:
        """The best gain in each node. One below `level.leading` may be reported as zero."""

    def split(self, level: Level, nodes: Array, right: Array) -> Tests:
        """Applies the last search to these nodes, marking the rows that go right."""


class NumberSplitter:
    def __init__(self, values: Array, entries: Array, shift: int) -> None:
        self._values, self._shift = read_only(values), shift
        self._entries = in_value_order(self._values, entries, shift)

    def follow(self, spans: Array, goes_right: Array) -> None:
        partition(self._entries, self._shift, spans, goes_right)

    def search(self, level: Level) -> Array:
        gains, self._cuts = gini_numbers.best_thresholds(
            self._values, self._entries, self._shift, level.arrays(), level.min_leaf
        )
        return gains

    def split(self, level: Level, nodes: Array, right: Array) -> Tests:
        spans, cuts = level.spans[nodes], self._cuts[nodes]
        beside = gini_numbers.mark_sides(
            self._values, self._entries, self._shift, spans, cuts, right
        )
        return Tests(
            threshold=np.array([midpoint(low, high) for low, high in beside.tolist()]),
            default_branch=cuts[:, 2],
            saw_blanks=cuts[:, 1] < spans[:, 1] - spans[:, 0],
        )


class CategorySplitter:
    """Reads the grower's own entries, which are in row order and already partitioned."""

    def __init__(self, codes: Array, members: int, entries: Array, shift: int) -> None:
        self._column = read_only(codes), members + 1, entries, shift

    def follow(self, spans: Array, goes_right: Array) -> None:
        pass

    def search(self, level: Level) -> Array:
        gains, self._found, self._members, self._sides = gini_categories.best_groupings(
            *self._column, level.arrays(), level.min_leaf
        )
        return gains

    def split(self, level: Level, nodes: Array, right: Array) -> Tests:
        found = self._found[nodes]
        grouping = found, self._members, self._sides
        gini_categories.mark_sides(*self._column, level.spans[nodes], grouping, right)
        lengths = found[:, 1] - found[:, 0]
        at = np.arange(lengths.sum()) + np.repeat(found[:, 1] - lengths.cumsum(), lengths)
        at = at[np.lexsort((self._members[at], np.repeat(nodes, lengths)))]
        return Tests(
            threshold=np.full(len(nodes), np.nan),
            member_counts=lengths,
            members=self._members[at],
            member_branch=self._sides[at],
        )
