"""Growing a tree level by level, with the columns searched side by side on the pool."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from orebody.core.kernels import Array
from orebody.core.pool import run_each
from orebody.core.progress import step
from orebody.mining.trees.entries import count_classes, pack, partition
from orebody.mining.trees.gini_numbers import TIE
from orebody.mining.trees.splitters import CategorySplitter, Level, NumberSplitter, Splitter
from orebody.mining.trees.structure import LEAF, Tree
from orebody.models.problem import Problem

DEEPEST = 200

_PARALLEL_ROWS = 20_000


@dataclass(frozen=True)
class Limits:
    max_depth: int = DEEPEST
    min_leaf: int = 1
    min_split: int = 2


def grow(problem: Problem, limits: Limits) -> Tree:
    return _Grower(problem, limits).grow()


class _Grower:
    def __init__(self, problem: Problem, limits: Limits) -> None:
        self.limits, self.classes = limits, len(problem.classes)
        self.parallel = len(problem.labels) > _PARALLEL_ROWS
        self.entries, self.shift = pack(problem.labels, self.classes)
        self.members: list[Array] = [np.empty(0, np.int64)]
        self.member_branch: list[Array] = [np.empty(0, np.int64)]
        self.member_total = 0

        def splitter(at: int) -> Splitter:
            feature, column = problem.features[at], problem.columns[at]
            if feature.type == "category":
                return CategorySplitter(column, len(feature.members), self.entries, self.shift)
            return NumberSplitter(column, self.entries, self.shift)

        self.splitters = run_each(splitter, range(len(problem.features)), self.parallel)

    def grow(self) -> Tree:
        levels: list[dict[str, Any]] = []
        spans, parents, first = np.array([[0, len(self.entries)]]), np.array([-1]), 0
        pending: tuple[Array, Array] | None = None  # splits that the columns have yet to follow
        with step("Growing the tree"):
            while len(spans):
                counts = count_classes(self.entries, self.shift, spans, self.classes)
                nodes = _leaves(parents, counts)
                levels.append(nodes)
                sizes = spans[:, 1] - spans[:, 0]
                enough = max(self.limits.min_split, 2 * self.limits.min_leaf)
                impure = np.flatnonzero((sizes >= enough) & (counts.max(axis=1) < sizes))
                if len(levels) > self.limits.max_depth or not len(impure):
                    break
                level = Level(
                    spans[impure], counts[impure], np.zeros(len(impure)), self.limits.min_leaf
                )
                goes_right = self._split(level, self._choose(level, pending), nodes, impure)

                split = np.flatnonzero(nodes["feature"] != LEAF)
                pending = spans[split], goes_right
                middles = partition(self.entries, self.shift, *pending)
                starts, stops = spans[split].T
                larger = stops - middles > middles - starts
                default = nodes["default_branch"]
                default[split] = np.where(default[split] < 0, larger, default[split])
                parents, first = np.repeat(first + split, 2), first + len(spans)
                spans = np.stack([starts, middles, middles, stops], axis=1).reshape(-1, 2)
        return Tree(
            **{name: np.concatenate([nodes[name] for nodes in levels]) for name in levels[0]},
            members=np.concatenate(self.members),
            member_branch=np.concatenate(self.member_branch),
        )

    def _choose(self, level: Level, pending: tuple[Array, Array] | None) -> Array:
        """The winning column of each node, or LEAF. Of equal gains, the first column's wins."""

        def search(splitter: Splitter) -> Array:
            if pending:
                splitter.follow(*pending)
            return splitter.search(level)

        gains = np.array(run_each(search, self.splitters, self.parallel))
        best, tie = gains.max(axis=0), TIE * level.counts.sum(axis=1)
        return np.where(best > tie, (gains >= best - tie).argmax(axis=0), LEAF)

    def _split(self, level: Level, winners: Array, nodes: dict[str, Any], impure: Array) -> Array:
        """Records the winners' tests in `nodes`. Returns a bitmap of the rows that go right."""
        right = np.zeros(-(-len(self.entries) // 64) * 64, np.uint8)
        won = {
            f: np.flatnonzero(winners == f) for f in np.unique(winners[winners != LEAF]).tolist()
        }
        all_tests = run_each(
            lambda f: self.splitters[f].split(level, won[f], right), won, self.parallel
        )
        nodes["feature"][impure] = winners
        for chosen, tests in zip(won.values(), all_tests, strict=True):
            at = impure[chosen]
            nodes["threshold"][at], nodes["saw_blanks"][at] = tests.threshold, tests.saw_blanks
            nodes["default_branch"][at] = (
                -1 if tests.default_branch is None else tests.default_branch
            )
            if len(tests.members):
                stops = self.member_total + np.cumsum(tests.member_counts)
                nodes["member_span"][at] = np.stack([stops - tests.member_counts, stops], axis=1)
                self.member_total += len(tests.members)
                self.members.append(tests.members)
                self.member_branch.append(tests.member_branch)
        return np.packbits(right, bitorder="little").view("<u8")


def _leaves(parents: Array, counts: Array) -> dict[str, Any]:
    """The arrays of `Tree` for one level's nodes, all leaves to begin with."""
    size = len(parents)
    return {
        "parent": parents,
        "counts": counts,
        "feature": np.full(size, LEAF),
        "threshold": np.full(size, np.nan),
        "default_branch": np.zeros(size, np.int64),
        "saw_blanks": np.zeros(size, bool),
        "member_span": np.zeros((size, 2), np.int64),
    }
