"""The one tree structure, as flat arrays. It allows any number of branches at a node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from orebody.core.kernels import Array

LEAF = -1

# What a node does with a row that none of its tests can place, if not send it down one branch.
SPREAD = -1  # sends a part of it down each branch, in proportion to the training rows
STAY = -2  # answers for it, as a leaf would


def stretches(starts: Array, lengths: Array) -> Array:
    """The numbers of several ranges, one range after another."""
    return np.arange(lengths.sum()) + np.repeat(starts + lengths - lengths.cumsum(), lengths)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Tests:
    """Questions about one column each. A test has a run of `keys`, each with its branch in `sides`.

    A category takes the branch of the key that is its code. A number takes that of the first key
    that is not below it, and a blank number that of a closing NaN. Codes and numbers ascend. A
    value without a key is not placed.
    """

    node: Array
    feature: Array
    by_category: Array
    score: Array  # what won it the node; for a surrogate, its adjusted agreement
    lengths: Array
    keys: Array
    sides: Array

    @classmethod
    def joined(cls, parts: Sequence["Tests"]) -> "Tests":
        empty = (np.empty(0, kind) for kind in (int, int, bool, float, int, float, int))
        named = zip(cls.__annotations__, empty, strict=True)
        return cls(
            *(np.concatenate([none, *(getattr(p, name) for p in parts)]) for name, none in named)
        )

    @cached_property
    def starts(self) -> Array:
        return np.concatenate([[0], self.lengths.cumsum()])

    def take(self, at: Array) -> "Tests":
        keys = stretches(self.starts[at], self.lengths[at])
        own = (each[at] for each in (self.node, self.feature, self.by_category, self.score))
        return Tests(*own, self.lengths[at], self.keys[keys], self.sides[keys])  # type: ignore[call-arg]

    def keys_of(self, test: int) -> Array:
        return self.keys[self.starts[test] : self.starts[test + 1]]


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes lie level by level from the root, and a node's children lie side by side.

    Tests lie in the order of their nodes. A node's first test is its split, and any others are
    surrogates, tried in turn on a row that is still not placed.
    """

    parent: Array
    totals: Array  # by node: each class's weight, or an amount's weight, mean and sum of squares
    fallback: Array  # a branch, SPREAD or STAY
    tests: Tests
    is_amount: bool

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def child_span(self) -> Array:
        """The children of a node are `child_span[node]` up to `child_span[node + 1]`."""
        return np.searchsorted(self.parent, np.arange(len(self) + 1))

    @cached_property
    def test_span(self) -> Array:
        return np.searchsorted(self.tests.node, np.arange(len(self) + 1))

    def children(self, node: int) -> range:
        return range(self.child_span[node], self.child_span[node + 1])

    @cached_property
    def feature(self) -> Array:
        """The column that each node splits on, or LEAF."""
        firsts = np.append(self.tests.feature, LEAF)[self.test_span[:-1]]
        return np.where(np.diff(self.test_span) > 0, firsts, LEAF)

    @cached_property
    def leaves(self) -> Array:
        return np.flatnonzero(self.feature == LEAF)

    @cached_property
    def levels(self) -> list[slice]:
        starts = [0]
        while starts[-1] < len(self):
            starts.append(int(self.child_span[starts[-1]]))
        return [slice(start, stop) for start, stop in pairwise(starts)]

    @cached_property
    def sizes(self) -> Array:
        return self.totals[:, 0].copy() if self.is_amount else self.totals.sum(axis=1)

    @cached_property
    def speaker(self) -> Array:
        """The node whose rows answer for each: itself, or its parent if it has none."""
        return np.where(self.sizes > 0, np.arange(len(self)), self.parent)

    @cached_property
    def estimates(self) -> Array:
        """By node: the share of each class, or the mean in a column of its own."""
        if self.is_amount:
            return self.totals[:, 1:2]
        return np.asarray((self.totals[self.speaker].T / self.sizes[self.speaker]).T)

    @cached_property
    def portions(self) -> Array:
        """Each node's share of its parent's rows."""
        return np.append(1.0, self.sizes[1:] / self.sizes[self.parent[1:]])

    def impurity(self) -> Array:
        """Each node's Gini impurity times its rows, or its sum of squares."""
        if self.is_amount:
            return self.totals[:, 2]
        return self.sizes - (self.totals * self.estimates).sum(axis=1)  # type: ignore[no-any-return]

    def errors(self) -> Array:
        """The rows that each node would get wrong as a leaf, or its sum of squares."""
        return self.impurity() if self.is_amount else self.sizes - self.totals.max(axis=1)

    def summed_up(self, values: Array) -> Array:
        """For each node, the sum of these values over it and the nodes below it."""
        totals = values.copy()
        for level in reversed(self.levels[1:]):
            np.add.at(totals, self.parent[level], totals[level])
        return totals

    def cut(self, to_leaf: Array) -> "Tree":
        """The tree with the marked nodes made leaves."""
        return self.rearranged(np.where(to_leaf, LEAF, np.arange(len(self))))

    def rearranged(self, roles: Array) -> "Tree":
        """The tree in which each node has the tests and children of `roles[node]`, or is a LEAF.

        This also puts nodes and tests in order, so `self` need only have siblings in theirs.
        """
        holder = np.full(len(self) + 1, len(self))
        holder[roles[roles != LEAF]] = np.flatnonzero(roles != LEAF)
        parent = holder[self.parent]
        by_parent = np.argsort(parent, kind="stable")
        firsts = np.searchsorted(parent[by_parent], np.arange(len(self) + 1))
        counts, levels = np.diff(firsts), [np.zeros(1, int)]
        while len(levels[-1]):
            levels.append(by_parent[stretches(firsts[levels[-1]], counts[levels[-1]])])
        kept = np.concatenate(levels)
        number = np.full(len(self) + 1, -1)
        number[kept] = np.arange(len(kept))
        nodes = number[holder[self.tests.node]]
        order = np.argsort(nodes, kind="stable")[np.count_nonzero(nodes < 0) :]
        tests = replace(self.tests, node=nodes).take(order)
        fallback = self.fallback[roles[kept]]
        return Tree(number[parent[kept]], self.totals[kept], fallback, tests, self.is_amount)

    def narrowed(self) -> tuple["Tree", list[int]]:
        """The tree with only the features that it tests, renumbered, and their old numbers."""
        used, feature = np.unique(self.tests.feature, return_inverse=True)
        return replace(self, tests=replace(self.tests, feature=feature)), used.tolist()
