"""The one tree structure, as flat arrays. It allows any number of branches at a node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from orebody.core.kernels import Array, kernel

LEAF = -1


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes lie level by level from the root, and a node's children lie side by side.

    A number goes down branch 0 if it is at most `threshold`, otherwise down branch 1. A category
    is looked up in the node's stretch of `members`. A blank number, or a category that is not
    there, goes down `default_branch`.
    """

    parent: Array
    counts: Array  # training rows by node and class
    feature: Array  # LEAF for a leaf
    threshold: Array  # NaN where the node tests a category
    default_branch: Array
    saw_blanks: Array  # whether training rows with a blank number took the default branch
    member_span: Array  # by node: its start and stop in the two arrays below
    members: Array  # category codes, ascending within a node
    member_branch: Array

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def child_span(self) -> Array:
        """The children of a node are `child_span[node]` up to `child_span[node + 1]`."""
        return np.searchsorted(self.parent, np.arange(len(self) + 1))

    def children(self, node: int) -> range:
        return range(self.child_span[node], self.child_span[node + 1])

    @cached_property
    def levels(self) -> list[slice]:
        starts = [0]
        while starts[-1] < len(self):
            starts.append(int(self.child_span[starts[-1]]))
        return [slice(start, stop) for start, stop in pairwise(starts)]

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(self.counts.sum(axis=1))

    @cached_property
    def shares(self) -> Array:
        return self.counts / self.sizes[:, None]

    @cached_property
    def leaves(self) -> Array:
        return np.flatnonzero(self.feature == LEAF)

    def impurity(self) -> Array:
        """Each node's Gini impurity times its rows."""
        return self.sizes - (self.counts * self.shares).sum(axis=1)  # type: ignore[no-any-return]

    def errors(self) -> Array:
        return self.sizes - self.counts.max(axis=1)  # type: ignore[no-any-return]

    def summed_up(self, at_leaves: Array) -> Array:
        """For each node, the sum of these values over the leaves below it."""
        totals = at_leaves.copy()
        for level in reversed(self.levels[1:]):
            np.add.at(totals, self.parent[level], totals[level])
        return totals

    def cut(self, to_leaf: Array) -> "Tree":
        """The tree with the marked nodes made leaves."""
        kept = np.ones(len(self), bool)
        for level in self.levels[1:]:
            kept[level] = (kept & ~to_leaf)[self.parent[level]]
        renumbered = np.append(np.cumsum(kept) - 1, -1)  # the root's parent stays -1
        return replace(
            self,
            parent=renumbered[self.parent[kept]],
            counts=self.counts[kept],
            feature=np.where(to_leaf, LEAF, self.feature)[kept],
            threshold=self.threshold[kept],
            default_branch=self.default_branch[kept],
            saw_blanks=self.saw_blanks[kept],
            member_span=self.member_span[kept],
        )

    def narrowed(self) -> tuple["Tree", list[int]]:
        """The tree with only the features that it tests, renumbered, and their old numbers."""
        used = np.unique(self.feature[self.feature != LEAF])
        feature = np.where(self.feature == LEAF, LEAF, np.searchsorted(used, self.feature))
        return replace(self, feature=feature), used.tolist()

    def route(self, columns: Sequence[Array], rows: int) -> Array:
        """The leaf that each row ends in."""
        values = np.empty((len(columns), rows))
        for at, column in enumerate(columns):
            values[at] = column
        tests = self.feature, self.threshold, self.default_branch, self.child_span
        return _route(values, tests, (self.member_span, self.members, self.member_branch))


@kernel
def _route(values: Array, tests: tuple[Array, ...], categories: tuple[Array, ...]) -> Array:
    feature, threshold, default_branch, child_span = tests
    member_span, members, member_branch = categories
    leaves = np.empty(values.shape[1], np.int64)
    for row in range(len(leaves)):
        node = 0
        while feature[node] != LEAF:
            value, branch = values[feature[node], row], default_branch[node]
            if np.isnan(threshold[node]):
                low, high = member_span[node, 0], member_span[node, 1]
                while low < high:
                    middle = (low + high) // 2
                    if members[middle] == value:
                        branch = member_branch[middle]
                        break
                    low, high = (middle + 1, high) if members[middle] < value else (low, middle)
            elif not np.isnan(value):
                branch = 1 if value > threshold[node] else 0
            node = child_span[node] + branch
        leaves[row] = node
    return leaves
