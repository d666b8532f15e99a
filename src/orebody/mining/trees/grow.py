"""Growing a tree level by level, with the columns searched side by side on the pool."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from orebody.core.errors import LimitError
from orebody.core.kernels import Array
from orebody.core.pool import run_each
from orebody.core.progress import step
from orebody.core.words import quoted
from orebody.mining.trees.fronts import MOST_CELLS, SPARE_CASES, Front, dealt, halved, root_front
from orebody.mining.trees.moves import Children
from orebody.mining.trees.split_rules import SplitRule, first_best
from orebody.mining.trees.splitters import Splitter
from orebody.mining.trees.structure import LEAF, SPREAD, Tests, Tree, stretches
from orebody.mining.trees.tallies import SLIVER
from orebody.models.problem import Problem

DEEPEST = 200


@dataclass(frozen=True)
class Limits:
    max_depth: int = DEEPEST
    min_leaf: int = 1
    min_split: int = 2
    least_errors: float = 0  # of the root's; a node with fewer could never pay for a split


def grow(problem: Problem, rule: SplitRule, limits: Limits, units: Array | None = None) -> Tree:
    with step("Growing the tree"):
        return _Grower(problem, rule, limits).grow(
            root_front(problem, rule, limits.min_leaf, units)
        )


class _Grower:
    def __init__(self, problem: Problem, rule: SplitRule, limits: Limits) -> None:
        self.problem, self.rule, self.limits = problem, rule, limits
        self.parents: list[Array] = []
        self.totals: list[Array] = []
        self.tests: list[Tests] = []
        self.larger: list[tuple[Array, Array]] = []
        self.count, self.least_errors = 0, 0.0

    def grow(self, root: Front) -> Tree:
        level = root.level
        may_split = self._add(np.array([-1]), level.tallies, level.means, level.units, 0)
        waiting: list[Callable[[], Front]] = [lambda: root] if len(may_split) else []
        while waiting:
            waiting.extend(self._split(waiting.pop()()))
        fallback = np.full(self.count, self.rule.fallback or 0)
        for nodes, branches in self.larger:
            fallback[nodes] = branches
        parents, totals = np.concatenate(self.parents), np.concatenate(self.totals)
        tree = Tree(
            parents, totals, fallback, Tests.joined(self.tests), self.problem.goal.is_amount
        )
        return tree.rearranged(np.arange(self.count))

    def _add(self, parents: Array, tallies: Array, means: Array, units: Array, depth: int) -> Array:
        """Records new nodes. Returns which of them may be split."""
        rows = tallies @ units
        if self.problem.goal.is_amount:
            offset = tallies[:, 1] / rows
            errors = np.maximum(tallies[:, 2] - offset * tallies[:, 1], 0)
            totals, rounding = (
                np.stack([rows, means + offset, errors], axis=1),
                rows * (1e-15 * means) ** 2,
            )
        else:
            totals, errors, rounding = tallies, tallies.sum(axis=1) - tallies.max(axis=1), SLIVER
        if not self.count:
            self.least_errors = self.limits.least_errors * errors[0]
        self.parents.append(parents)
        self.totals.append(totals)
        self.count += len(parents)
        enough = max(self.limits.min_split, 2 * self.limits.min_leaf) - SLIVER
        is_open = (rows >= enough) & (errors > np.maximum(rounding, self.least_errors))
        return np.flatnonzero(is_open & (depth < self.limits.max_depth))

    def _split(self, front: Front) -> Iterator[Callable[[], Front]]:
        """Splits the front's nodes, and yields the ways to the fronts below it."""
        level = front.level
        winners, scores = self.rule.choose(front.offers(), level, self.problem)
        if (winners == LEAF).all():
            return
        self._check_size(winners)
        branch = np.full(
            len(front.entries), -1, np.int8 if self.rule.fallback is None else np.int32
        )
        tests = [front.carry_out(winners, scores, branch)]
        counts = np.zeros(len(winners), int)
        counts[tests[0].node] = np.maximum.reduceat(tests[0].sides, tests[0].starts[:-1]) + 1
        if self.rule.most_surrogates:
            tests += self._stand_ins(front, winners, branch)
        self.tests += [replace(each, node=front.nodes[each.node]) for each in tests]

        children, first = Children.of(front.entries, level, branch, counts), self.count
        if self.rule.fallback is None and not self.rule.most_surrogates:
            self.larger.append((front.nodes[counts > 0], children.portions[1::2] > 0.5))
        parents, depth = front.nodes[children.parents], front.depth + 1
        chosen = self._add(parents, children.tallies, children.means, level.units, depth)
        if len(chosen) and self.rule.fallback is None:
            yield partial(halved, front, branch, children, chosen, first + chosen)
        elif len(chosen):
            # Spread cases multiply, so past a bound the children are grown a group at a time.
            room = len(self.problem.outcomes) + SPARE_CASES
            groups = (children.cases[chosen].cumsum() - 1) // room
            for group in np.split(chosen, np.flatnonzero(np.diff(groups)) + 1):
                yield partial(dealt, front, branch, children, group, first + group)

    def _check_size(self, winners: Array) -> None:
        features = self.problem.features
        widths = np.array(
            [len(each.members) if self.rule.fallback == SPREAD else 2 for each in features]
        )
        added = widths[winners[winners != LEAF]]
        if (self.count + added.sum()) * self.totals[0].shape[1] > MOST_CELLS:
            widest = quoted(features[widths.argmax()].name)
            raise LimitError(
                f"The tree would have over {MOST_CELLS // self.totals[0].shape[1]:,} nodes. Raise "
                f"--min-leaf{f', or --ignore {widest}' if widths.max() > 2 else ''}."
            )

    def _stand_ins(self, front: Front, winners: Array, branch: Array) -> list[Tests]:
        """The surrogates, best first. They, then the larger branch, place the remaining cases."""
        level, lengths = front.level, np.diff(front.level.spans).ravel()
        places = stretches(level.spans[:, 0], lengths)
        owner, cases = (
            np.repeat(np.arange(len(winners)), lengths),
            front.entries[places] >> level.shift,
        )
        taken = branch.copy()
        weights = level.weights[cases] if len(level.weights) else None
        sides = np.bincount(3 * owner + branch[cases] + 1, weights, 3 * len(winners)).reshape(
            -1, 3
        )[:, 1:]
        larger = sides.argmax(axis=1)

        def mimic(splitter: Splitter) -> Array:
            return splitter.mimic(front.entries, level, taken, larger)

        agreed = np.array(run_each(mimic, front.splitters, front.is_large))
        adjusted = (agreed - sides.max(axis=1)) / np.maximum(sides.min(axis=1), SLIVER)
        nodes, found = np.arange(len(winners)), []
        adjusted[winners, nodes] = adjusted[:, winners == LEAF] = 0
        for _ in range(self.rule.most_surrogates):
            columns, scores = first_best(adjusted, SLIVER, 1e-9)
            if (columns == LEAF).all():
                break
            found.append(front.carry_out(columns, scores, branch))
            adjusted[columns, nodes] = 0
        branch[cases] = np.where(branch[cases] < 0, larger[owner], branch[cases])
        self.larger.append((front.nodes, larger))
        return found
