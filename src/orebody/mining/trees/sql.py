"""A tree as one SQL expression that answers exactly as the tree does."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from sqlglot import exp

from orebody.core.errors import LimitError
from orebody.core.kernels import Array
from orebody.mining.trees.conditions import Condition, Members
from orebody.mining.trees.model import FittedTree
from orebody.mining.trees.structure import LEAF, SPREAD, STAY
from orebody.models.sql import Reader, grouped
from orebody.prepare.encoding import Feature
from orebody.table import sql
from orebody.table.sql import Node

MOST_NODES = 50_000  # times the sums that a C4.5 tree needs

_DEEPEST_NESTING = 5  # SQLite's parser has room for only some twenty brackets
_LONGEST_SUM = 30


def prediction(fitted: FittedTree, reader: Reader) -> Node:
    tree, classes = fitted.tree, len(fitted.goal.classes)
    spreads = len(tree) > 1 and tree.fallback[0] == SPREAD
    if len(tree) * (1 + spreads * (2 * classes if classes > 2 else 1)) > MOST_NODES:
        raise LimitError(
            f"The SQL of this {fitted.describe()} would be too long for an engine to run. "
            "Train it with --max-leaves, or score with `orebody predict`."
        )
    writer = _Writer(fitted, reader)
    return sql.first_filled(writer.descent(0), writer.blend()) if spreads else writer.descent(0)


class _Writer:
    def __init__(self, fitted: FittedTree, reader: Reader) -> None:
        self.fitted, self.tree, self.reader = fitted, fitted.tree, reader
        tree, answers = self.tree, fitted.outcomes
        self.below = tree.summed_up(np.ones(len(tree), int))
        departs = np.append(0, answers[1:] != answers[tree.parent[1:]])
        self.is_settled = tree.summed_up(departs) == departs  # every node below answers as it does
        self.heights = np.zeros(len(tree), int)
        for level in reversed(tree.levels[1:]):
            np.maximum.at(self.heights, tree.parent[level], self.heights[level] + 1)

    def answer(self, node: int) -> Node:
        return self.reader.outcome(self.fitted.goal, self.fitted.outcomes[node])

    def descent(self, node: int) -> Node:
        """The answer for a row that is not spread, or else NULL.

        The largest branch carries on in the same CASE, so nesting is no deeper than the
        logarithm of the nodes.
        """
        whens: list[tuple[Node, Node]] = []
        while not self.is_settled[node]:
            children = self.tree.children(node)
            largest = max(reversed(children), key=self.below.__getitem__)
            for child, test in zip(children, self.branches(node), strict=True):
                if child != largest:
                    whens.append((test, self.descent(child)))
            if self.tree.fallback[node] < 0 and (lost := self.unplaced(node)):
                whens.append(
                    (lost, self.answer(node) if self.tree.fallback[node] == STAY else exp.null())
                )
            node = largest
        return sql.cases(whens, self.answer(node))

    def conditions(self, test: int) -> tuple[Feature, list[Condition]]:
        return self.fitted.features[self.tree.tests.feature[test]], self.fitted.wording.conditions(
            test
        )

    def branches(self, node: int) -> list[Node]:
        """The test of each branch, with the node's surrogates and its larger branch."""
        tests, fallback = (
            range(*self.tree.test_span[node : node + 2]),
            int(self.tree.fallback[node]),
        )
        if len(tests) > 1:
            whens = [
                (self.holds(feature, condition), sql.literal(side))
                for feature, conditions in map(self.conditions, tests)
                for side, condition in enumerate(conditions)
            ]
            side = sql.cases(whens, sql.literal(fallback))
            return [sql.equal(side.copy(), sql.literal(branch)) for branch in (0, 1)]
        feature, conditions = self.conditions(tests[0])
        found = [self.holds(feature, condition) for condition in conditions]
        if fallback >= 0 and feature.type == "category":
            found[fallback] = exp.Not(this=found[1 - fallback].copy())
        elif fallback >= 0 and (lost := self.unplaced(node)):
            found[fallback] = sql.any_of([found[fallback], lost])
        return found

    def holds(self, feature: Feature, condition: Condition) -> Node:
        if isinstance(condition, Members):
            return self.reader.among(feature, condition.codes)
        above, at_most, numbers, blanks = condition
        bounds = [] if above is None else [self.reader.above(feature, above)]
        bounds += [] if at_most is None else [self.reader.at_most(feature, at_most)]
        ways = [sql.all_of(bounds or [self.reader.is_filled(feature)])] if numbers else []
        return sql.any_of(ways + ([self.reader.is_blank(feature)] if blanks else []))

    def unplaced(self, node: int) -> Node | None:
        test = self.tree.test_span[node]
        feature, keys = self.fitted.features[self.tree.feature[node]], self.tree.tests.keys_of(test)
        if feature.type == "category":
            return exp.Not(this=self.reader.among(feature, keys.astype(int).tolist()))
        return None if np.isnan(keys[-1]) else self.reader.is_blank(feature)

    def blend(self) -> Node:
        """C4.5's answer for any row: the best class over the leaves, by the row's part in each."""
        goal = self.fitted.goal
        merits = goal.merits(self.tree.estimates)
        first, *others = (self.reader.outcome(goal, label) for label in range(len(goal.classes)))
        if len(others) == 1:
            margin = _sum(list(self.terms(0, merits[:, 1] - merits[:, 0])))
            return sql.cases([(exp.GT(this=margin, expression=sql.literal(0)), others[0])], first)
        sums = [_sum(list(self.terms(0, merit))) for merit in merits.T]
        best = sql.cases(zip(sums[1:], others, strict=True), first)
        best.set("this", self.reader.greatest([each.copy() for each in sums]))
        return best

    def terms(self, node: int, values: Array) -> Iterator[Node]:
        """These add up to the blend of `values` over the leaves below a node."""
        waiting: list[tuple[int, list[Node]]] = [(node, [])]
        while waiting:
            node, factors = waiting.pop()
            lost, portions = self.unplaced(node) or exp.false(), self.tree.portions
            branches = list(zip(self.tree.children(node), self.branches(node), strict=True))
            ends = [(child, test) for child, test in branches if self.tree.feature[child] == LEAF]
            if ends:
                mean = sum(portions[child] * values[child] for child, _ in ends)
                whens = [
                    *((test, _real(values[child])) for child, test in ends),
                    (lost, _real(mean)),
                ]
                yield _product([*factors, sql.cases(whens, _real(0))])
            for child, test in branches:
                if self.tree.feature[child] != LEAF:
                    part = sql.cases(
                        [(test, _real(1)), (lost.copy(), _real(portions[child]))], _real(0)
                    )
                    if self.heights[child] > _DEEPEST_NESTING:
                        waiting.append((child, [*factors, part]))
                    else:
                        yield _product(
                            [*factors, part, grouped(_sum(list(self.terms(child, values))))]
                        )


def _real(value: float) -> Node:
    """With an exponent, since a product of decimals runs out of digits."""
    text = repr(float(value)).removesuffix(".0")
    return exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)


def _product(factors: list[Node]) -> Node:
    copies = [*(each.copy() for each in factors[:-1]), factors[-1]]
    return reduce(lambda left, right: exp.Mul(this=left, expression=right), copies)


def _sum(terms: list[Node]) -> Node:
    if len(terms) > _LONGEST_SUM:
        runs = range(0, len(terms), _LONGEST_SUM)
        return _sum([grouped(_sum(terms[start : start + _LONGEST_SUM])) for start in runs])
    return reduce(lambda left, right: exp.Add(this=left, expression=right), terms)
