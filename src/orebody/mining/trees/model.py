"""A finished tree as a model: its answers and reasons, and the forms that it is kept in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.core.words import NUMBER, PERCENT, counted, one_line
from orebody.mining.trees.conditions import Rule, Wording, spoken
from orebody.mining.trees.routing import route
from orebody.mining.trees.structure import SPREAD, STAY, Tree
from orebody.models.fitted import Answers, Fitted
from orebody.models.goal import Goal
from orebody.models.problem import Problem
from orebody.prepare.encoding import Feature

if TYPE_CHECKING:
    from orebody.models.sql import Reader
    from orebody.table.sql import Node

_FALLBACKS = {SPREAD: "is shared among the branches", STAY: "goes no further"}


def rows_text(size: float, noun: str = "row") -> str:
    return (
        counted(round(size), noun)
        if size > 100 or abs(size - round(size)) < 0.05
        else f"{NUMBER(size, 1)} {noun}s"
    )


@dataclass(frozen=True, eq=False)
class FittedTree(Fitted):
    family = "tree"

    tree: Tree
    laplace: bool

    @classmethod
    def of(cls, tree: Tree, problem: Problem, laplace: bool) -> Self:
        tree, used = tree.narrowed()
        return cls(problem.goal, [problem.features[at] for at in used], tree, laplace)

    @cached_property
    def outcomes(self) -> Array:
        """Each node's answer."""
        return self.goal.decide(self.tree.estimates)

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.tree, self.features)

    @cached_property
    def rules(self) -> dict[int, Rule]:
        """By node, from the first branch to the last."""
        return dict(self.wording.rules())

    @cached_property
    def leaves(self) -> list[int]:
        """From the first branch to the last."""
        leaves = set(self.tree.leaves.tolist())
        return [node for node in self.rules if node in leaves]

    @cached_property
    def _shares_and_sizes(self) -> Array:
        return np.column_stack([self.tree.estimates, self.tree.sizes[self.tree.speaker]])

    def _probabilities(self, found: Array) -> Array:
        """Laplace's correction adds a row of each class. It comes after any blending of leaves,
        so that it never changes which class is likeliest."""
        shares, sizes = found[:, :-1], found[:, -1:]
        return (shares * sizes + 1) / (sizes + shares.shape[1]) if self.laplace else shares

    @cached_property
    def probabilities(self) -> Array:
        return self._probabilities(self._shares_and_sizes)

    def answer(self, columns: Sequence[Array], rows: int) -> Answers:
        nodes, _, spread, blended = route(self.tree, columns, rows, self._shares_and_sizes)
        outcomes = self.outcomes[nodes]
        if self.goal.is_amount:
            return Answers(outcomes, None)
        probabilities = self.probabilities.take(nodes, axis=0)
        outcomes[spread], probabilities[spread] = (
            self.goal.decide(blended[:, :-1]),
            self._probabilities(blended),
        )
        return Answers(outcomes, probabilities)

    def support(self, node: int, noun: str = "row") -> str:
        """What a node's answer rests on: `80% of 15 rows`."""
        size, outcome = self.tree.sizes[node], self.outcomes[node]
        if not size:
            return f"no {noun}s, so as the node above"
        if self.goal.is_amount:
            return f"the mean of {rows_text(size, noun)}"
        share = self.tree.estimates[node, outcome]
        return f"{PERCENT(share, 1 if 0.99 < share < 0.9995 else 0)} of {rows_text(size, noun)}"

    def _if_unplaced(self, node: int) -> str:
        tests = range(self.tree.test_span[node] + 1, self.tree.test_span[node + 1])
        stand_ins = ", then ".join(
            self.features[self.tree.tests.feature[test]].name for test in tests
        )
        last = _FALLBACKS.get(self.tree.fallback[node], "takes the larger branch")
        return f"goes by {stand_ins}, or failing that {last}" if stand_ins else last

    def reasons(self, columns: Sequence[Array], rows: int) -> pl.Series:
        nodes, doubts, spread, _ = route(self.tree, columns, rows)
        is_spread = np.zeros(len(self.tree), bool)
        is_spread[nodes[spread]] = True

        def reason(node: int, doubt: int) -> str:
            text = spoken(self.rules[node])
            if not is_spread[node]:
                text += (
                    f" → {self.goal.show(self.outcomes[node])} "
                    f"({self.support(node, 'training row')})"
                )
            if doubt < 0:
                return text
            feature = self.features[self.tree.feature[doubt]]
            lack = "blank or new" if feature.type == "category" else "blank"
            return f"{text}; {feature.name} is {lack}, so the row {self._if_unplaced(doubt)}"

        kinds, places = np.unique(nodes * (len(self.tree) + 1) + doubts + 1, return_inverse=True)
        pairs = (divmod(kind, len(self.tree) + 1) for kind in kinds.tolist())
        return pl.Series(
            [reason(node, doubt - 1) for node, doubt in pairs], dtype=pl.String
        ).gather(places)

    def describe(self) -> str:
        return f"tree of {counted(len(self.tree.leaves), 'leaf', 'leaves')}"

    def as_rules(self) -> str:
        return "\n".join(one_line(line) for line in self._rule_lines())

    def _rule_lines(self) -> Iterator[str]:
        for leaf in self.leaves:
            then = (
                f"{self.goal.name} = {self.goal.show(self.outcomes[leaf])} ({self.support(leaf)})"
            )
            yield f"IF {spoken(self.rules[leaf])} THEN {then}" if leaf else f"ALWAYS {then}"
        if len(self.tree) > 1:
            has_stand_ins = len(self.tree.tests.node) > len(self.tree) - len(self.leaves)
            way = _FALLBACKS.get(self.tree.fallback[0], "takes the larger branch")
            yield ""
            yield f"A row that fits no rule {'goes by a surrogate, or else ' * has_stand_ins}{way}."

    def as_sql(self, reader: "Reader") -> "Node":
        from orebody.mining.trees.sql import prediction

        return prediction(self, reader)

    def stored(self) -> dict[str, Any]:
        from orebody.mining.trees.stored import StoredTree

        return StoredTree.of(self.tree, self.laplace).model_dump()

    @classmethod
    def restored(cls, goal: Goal, features: Sequence[Feature], stored: dict[str, Any]) -> Self:
        from orebody.mining.trees.stored import StoredTree

        found = StoredTree.model_validate(stored)
        return cls(goal, features, found.tree(goal, features), found.laplace)
