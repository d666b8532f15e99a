"""A front: the nodes of one depth that are split together, with the lists of their cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orebody.core.errors import LimitError
from orebody.core.kernels import Array, read_only
from orebody.core.pool import run_each
from orebody.core.words import quoted
from orebody.mining.trees.entries import pack
from orebody.mining.trees.moves import Children, Dealing, Halving, Move
from orebody.mining.trees.split_rules import SplitRule
from orebody.mining.trees.splitters import Splitter
from orebody.mining.trees.structure import LEAF, Tests
from orebody.mining.trees.tallies import TIE, Level
from orebody.models.problem import Problem

MOST_CELLS = 30_000_000  # nodes or categories, times classes
SPARE_CASES = 100_000

_PARALLEL_ROWS = 20_000
_NONE = read_only(np.empty(0))


@dataclass(eq=False)
class Front:
    nodes: Array
    depth: int
    level: Level
    entries: Array
    splitters: list[Splitter]
    move: Move | None = None  # which the splitters have yet to follow

    @property
    def is_large(self) -> bool:
        return len(self.entries) > _PARALLEL_ROWS

    def offers(self, in_full: bool = False) -> Array:
        """By column, then node. Unless `in_full`, one that cannot win may be passed over."""

        def search(at: int) -> Array:
            if self.move:
                self.splitters[at] = self.splitters[at].after(self.move)
            level = (
                self.level._replace(leading=np.zeros(len(self.nodes))) if in_full else self.level
            )
            return self.splitters[at].search(self.entries, level)

        return np.array(run_each(search, range(len(self.splitters)), self.is_large))

    def carry_out(self, winners: Array, scores: Array, branch: Array) -> Tests:
        """The winning columns' tests, which it applies to the cases that are not yet placed."""

        def apply(column: int) -> Tests:
            nodes = np.flatnonzero(winners == column)
            tests = self.splitters[column].tests(nodes, scores[nodes])
            self.splitters[column].place(tests, self.entries, self.level, branch)
            return tests

        is_worth_sharing = len(self.entries) > 10 * _PARALLEL_ROWS
        columns = np.unique(winners[winners != LEAF]).tolist()
        return Tests.joined(run_each(apply, columns, is_worth_sharing))


def root_front(
    problem: Problem, rule: SplitRule, min_leaf: int, units: Array | None = None
) -> Front:
    """`units` are the rows that a unit of each class's weight stands for."""
    goal, rows = problem.goal, len(problem.outcomes)
    weights = _NONE if problem.weights is None else read_only(problem.weights)
    if goal.is_amount:
        amounts, units = read_only(problem.outcomes), np.array([1.0, 0, 0])
        entries, shift = pack(np.zeros(rows, np.uint8), 1, _most_cases(rows))
        mean = np.average(amounts, weights=problem.weights)
        away, each = amounts - mean, problem.row_weights()
        tally = np.array([problem.size, each @ away, each @ away**2])
    else:
        amounts, mean, tally = _NONE, 0.0, problem.class_sizes
        units = np.ones(len(tally)) if units is None else units
        entries, shift = pack(problem.outcomes, len(tally), _most_cases(rows))
    for feature in problem.features:
        if len(feature.members) * len(tally) > MOST_CELLS:
            raise LimitError(
                f"{quoted(feature.name)} has {len(feature.members):,} values, too many for "
                f"{len(tally):,} classes. Leave it out with --ignore."
            )
    terms = (weights, amounts, units, shift, rule.criterion, rule.blanks, float(min_leaf))
    level = _level(terms, np.array([[0, rows]]), tally[None], np.array([mean]))

    def splitter(at: int) -> Splitter:
        return rule.splitter(problem, at, entries, shift)

    splitters = run_each(splitter, range(len(problem.features)), rows > _PARALLEL_ROWS)
    return Front(np.zeros(1, int), 0, level, entries, splitters)


def _most_cases(rows: int) -> int:
    """A bound on one front, which the grower keeps."""
    return 2 * rows + SPARE_CASES


def _level(terms: Sequence[Any], spans: Array, tallies: Array, means: Array) -> Level:
    """`terms` are the fields of a level from `weights` on."""
    ties = TIE * (tallies[:, 2] if len(terms[1]) else tallies.sum(axis=1))
    return Level(spans, tallies, means, ties, np.zeros(len(spans)), *terms)


def halved(front: Front, branch: Array, children: Children, chosen: Array, nodes: Array) -> Front:
    spans = front.level.spans[children.parents[::2]]
    still_needed = spans[np.unique(chosen // 2)]
    move = Halving.of(front.level.shift, still_needed, branch)
    middles = spans[:, 0] + children.cases[::2]
    halves = np.stack([spans[:, 0], middles, middles, spans[:, 1]], axis=1).reshape(-1, 2)
    level = _level(
        front.level[5:], halves[chosen], children.tallies[chosen], children.means[chosen]
    )
    entries = move.sorted_list(front.entries)
    return Front(nodes, front.depth + 1, level, entries, front.splitters, move)


def dealt(front: Front, branch: Array, children: Children, chosen: Array, nodes: Array) -> Front:
    move, old = Dealing.of(front.entries, front.level, branch, children, chosen), front.level
    weights = move.column(old.weights) * move.parts if len(old.weights) else move.parts
    is_whole = not len(old.weights) and weights.min() == 1
    terms = old._replace(
        weights=_NONE if is_whole else read_only(weights), amounts=move.column(old.amounts)
    )
    spans = np.stack([move.starts[:-1], move.starts[1:]], axis=1)
    level = _level(terms[5:], spans, children.tallies[chosen], children.means[chosen])
    return Front(nodes, front.depth + 1, level, move.entries, [*front.splitters], move)
