"""A tree in a model's file. Kernels check no index, so nothing unsound may get past here."""

import math
import operator
from collections.abc import Sequence
from typing import Self

import numpy as np

from orebody.mining.trees.structure import LEAF, SPREAD, STAY, Tests, Tree
from orebody.models.goal import Goal
from orebody.models.storable import Stored
from orebody.prepare.encoding import Feature


class StoredTest(Stored):
    node: int
    feature: int
    score: float
    keys: list[float]
    sides: list[int]


class StoredTree(Stored):
    parent: list[int]
    totals: list[list[float]]
    fallback: list[int]
    tests: list[StoredTest]
    laplace: bool

    @classmethod
    def of(cls, tree: Tree, laplace: bool) -> Self:
        tests = tree.tests
        keys, sides, starts = tests.keys.tolist(), tests.sides.tolist(), tests.starts.tolist()
        runs = map(slice, starts, starts[1:])
        about = zip(
            tests.node.tolist(), tests.feature.tolist(), tests.score.tolist(), runs, strict=True
        )
        return cls(
            parent=tree.parent.tolist(),
            totals=tree.totals.tolist(),
            fallback=tree.fallback.tolist(),
            tests=[
                StoredTest(
                    node=node, feature=feature, score=score, keys=keys[run], sides=sides[run]
                )
                for node, feature, score, run in about
            ],
            laplace=laplace,
        )

    def tree(self, goal: Goal, features: Sequence[Feature]) -> Tree:
        count, parent, totals = len(self.parent), np.array(self.parent, int), np.array(self.totals)
        _require(
            count and parent[0] == -1 and (np.diff(parent) >= 0).all(), "nodes are out of order"
        )
        _require(
            ((parent[1:] >= 0) & (parent[1:] < np.arange(1, count))).all(), "a node has no parent"
        )
        _require(
            totals.shape == (count, len(goal.classes) or 3) and np.isfinite(totals).all(),
            "counts are missing",
        )
        branches = np.bincount(parent[1:], minlength=count)
        for test in self.tests:
            _require(
                0 <= test.node < count and 0 <= test.feature < len(features), "a test has no place"
            )
            _check_test(test, features[test.feature], branches[test.node])
        tests = Tests(
            np.array([test.node for test in self.tests], int),
            np.array([test.feature for test in self.tests], int),
            np.array([features[test.feature].type == "category" for test in self.tests], bool),
            np.array([test.score for test in self.tests], float),
            np.array([len(test.keys) for test in self.tests], int),
            np.array([key for test in self.tests for key in test.keys], float),
            np.array([side for test in self.tests for side in test.sides], int),
        )
        _require(
            (np.diff(tests.node) >= 0).all() and len(self.fallback) == count,
            "tests are out of order",
        )
        tree = Tree(parent, totals, np.array(self.fallback, int), tests, goal.is_amount)
        is_split = tree.feature != LEAF
        _require((is_split == (branches > 0)).all(), "a split has no test")
        _require(
            ((tree.fallback >= STAY) & (tree.fallback < branches))[is_split].all(),
            "a branch is missing",
        )
        _require(
            not goal.is_amount or (tree.fallback[is_split] != SPREAD).all(), "an amount is spread"
        )
        _require(goal.is_amount or (totals >= 0).all(), "a count is negative")
        _require(
            (tree.sizes[is_split | goal.is_amount] > 0).all() and tree.sizes[0] > 0,
            "a node has no rows",
        )
        return tree


def _check_test(test: StoredTest, feature: Feature, branches: int) -> None:
    keys = test.keys
    _require(
        len(keys) == len(test.sides) and set(test.sides) == set(range(branches)) and branches > 1,
        "a test does not match its branches",
    )
    if feature.type == "category":
        _require(
            all(0 <= key <= len(feature.members) and key % 1 == 0 for key in keys),
            "a category is missing",
        )
    else:
        keys = keys[:-1] if math.isnan(keys[-1]) else keys
        _require(keys[-1] == math.inf, "a range is missing")
    _require(all(map(operator.lt, keys, keys[1:])), "a test's values are out of order")


def _require(is_met: object, fault: str) -> None:
    if not is_met:
        raise ValueError(fault)
