"""The working of a tree: what every column offered at each node, and how its size was chosen."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.kernels import Array
from orebody.core.words import Format, counted, listing, shortened
from orebody.mining.trees.conditions import Wording, spoken
from orebody.mining.trees.explain import significance, significance_schema
from orebody.mining.trees.fronts import Front, dealt, root_front
from orebody.mining.trees.methods import Growth, Method
from orebody.mining.trees.model import FittedTree, rows_text
from orebody.mining.trees.moves import Children
from orebody.mining.trees.prune import Trial
from orebody.mining.trees.structure import LEAF, Tests, Tree, stretches
from orebody.mining.trees.tallies import ENTROPY, ERRORS, GINI, VARIANCE
from orebody.models.problem import Problem

MOST_NODES = 40

_FOUR = Format(places=4)
_MEASURES = {GINI: "Gini impurity", ENTROPY: "entropy", ERRORS: "errors", VARIANCE: "variance"}
_HOW = {
    "cart": "Each column offers its best two-way split, and the largest gain wins. A gain is the "
    "fall in {measure}.",
    "id3": "The largest gain wins: the entropy in bits, less its average over the branches.",
    "errors": "Each branch guesses its commonest class, and the fewest errors win. A tie goes to "
    "the split with more rows in pure branches.",
    "c45": "Among the columns with at least the average gain in bits, the largest gain ratio wins: "
    "the gain over the entropy of the branches' sizes. A number's gain is charged for the cuts "
    "that were tried.",
    "chaid": "Each column's categories are merged while they do not differ. The smallest p-value "
    "wins, once it is multiplied by the number of ways to merge them.",
}


def working(method: Method, growth: Growth, fitted: FittedTree) -> Iterator[Block]:
    tree, problem, rule = growth.tree, growth.problem, method.rule(growth.problem)
    yield Block(
        "How a split is chosen", _HOW[method.name].format(measure=_MEASURES[rule.criterion])
    )
    tilted, units = method.tilted(problem)
    front: Front | None = root_front(tilted, rule, method.limits(problem).min_leaf, units)
    shown = 0
    while front:
        offers = front.offers(in_full=True)
        for at, node in enumerate(front.nodes.tolist()):
            yield _node_block(method, fitted, node, _Offers(front, at, offers[:, at], problem))
        shown += len(front.nodes)
        front = _below(front, tree, MOST_NODES - shown)
    if (splits := len(tree) - len(tree.leaves)) > shown:
        yield Block("", f"These are the first {shown} of {splits:,} splits.")
    if growth.trial:
        yield _size_block(growth.trial, tree.is_amount)
    elif growth.grown_leaves > growth.pruned_leaves:
        how = (
            "Pruning may lift a split from a branch, which then need not lead its table."
            if method.name == "c45"
            else ""
        )
        grown = counted(growth.grown_leaves, "leaf", "leaves")
        yield Block(
            "Pruning",
            f"The tree grew to {grown} and was pruned to {growth.pruned_leaves:,}. {how}".strip(),
        )


def _below(front: Front, tree: Tree, room: int) -> Front | None:
    """The front of the next splits, reached by the finished tree's own tests."""
    firsts, level = tree.child_span[front.nodes], front.level
    counts = tree.child_span[front.nodes + 1] - firsts
    nodes = stretches(firsts, counts)
    chosen = np.flatnonzero(tree.feature[nodes] != LEAF)[:room]
    if not len(chosen):
        return None
    branch = np.full(len(front.entries), -1, np.int32)
    for at, node in enumerate(front.nodes):
        for test in range(*tree.test_span[node : node + 2]):
            one = replace(tree.tests.take(np.array([test])), node=np.array([at]))
            front.splitters[one.feature[0]].place(one, front.entries, level, branch)
        own = branch[slice(*level.spans[at])]
        own[own < 0] = max(-1, tree.fallback[node])
    return dealt(
        front, branch, Children.of(front.entries, level, branch, counts), chosen, nodes[chosen]
    )


class _Offers:
    """What each column offered at one node of a front."""

    def __init__(self, front: Front, at: int, offers: Array, problem: Problem) -> None:
        self.front, self.at, self.offers, self.problem = front, at, offers, problem
        self.tally, self.criterion = front.level.tallies[at], front.level.criterion
        self.weight = self.tally[0] if self.criterion == VARIANCE else self.tally.sum()

    def impurity(self) -> float:
        shares = self.tally[self.tally > 0] / self.weight
        measures = {
            GINI: 1 - shares @ shares,
            ENTROPY: shares @ np.log2(1 / shares),
            ERRORS: self.weight - self.tally.max(),
        }
        return float(
            self.tally[2] / self.weight if self.criterion == VARIANCE else measures[self.criterion]
        )

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        for splitter, (gain, second) in zip(
            self.front.splitters, self.offers.tolist(), strict=True
        ):
            row: dict[str, Any] = {
                "column": self.problem.features[splitter.feature].name,
                "split": "none",
            }
            if gain >= 0:
                tests = splitter.tests(np.array([self.at]), np.zeros(1))
                row |= {
                    "split": self._words(tests),
                    **self._scores(name, gain, second, tests),
                    "rank": gain,
                }
            yield row

    def _words(self, tests: Tests) -> str:
        stump = Tree(np.array([-1]), np.empty(0), np.zeros(1, int), tests, False)
        branches = Wording(stump, self.problem.features).of_test(0)
        feature = self.problem.features[tests.feature[0]]
        if feature.type != "category":
            cuts = map(feature.show, tests.keys[tests.keys < np.inf].tolist())
            return branches[0] if len(branches) == 2 else f"at {listing(cuts, most=9)}"
        return shortened(
            " | ".join(text.removeprefix(f"{feature.name} is ") for text in branches), 90
        )

    def _scores(self, name: str, gain: float, second: float, tests: Tests) -> dict[str, Any]:
        if name == "c45":
            return {
                "gain": gain / self.weight,
                "split_information": second / self.weight,
                "gain_ratio": gain / second,
            }
        if name == "errors":
            return {"errors": round(self.impurity() - gain, 2)}
        if name != "chaid":
            return {"gain": gain / self.weight}
        front, is_amount = self.front, self.criterion == VARIANCE
        branch, counts = np.full(len(front.entries), -1, np.int32), np.zeros(len(front.nodes), int)
        front.splitters[tests.feature[0]].place(tests, front.entries, front.level, branch)
        counts[self.at] = tests.sides.max() + 1
        children = Children.of(front.entries, front.level, branch, counts)
        totals = children.tallies
        if is_amount:
            totals[:, 1] = children.means
        values = *significance(totals, is_amount), np.exp(-gain)
        return dict(zip(significance_schema(is_amount), values, strict=True))


def _node_block(method: Method, fitted: FittedTree, node: int, offers: _Offers) -> Block:
    table = pl.DataFrame(list(offers.rows(method.name)), infer_schema_length=None)
    if "rank" in table.columns:
        by = "gain_ratio" if method.name == "c45" else "rank"
        table = table.sort(by, descending=True, nulls_last=True, maintain_order=True).drop("rank")
    if (feature := fitted.tree.feature[node]) != LEAF:
        table = table.with_columns(
            chosen=pl.when(pl.col("column") == fitted.features[feature].name).then(pl.lit("←"))
        )
    text = rows_text(fitted.tree.sizes[node])
    if method.name == "errors":
        text += f", with {offers.impurity():,.12g} wrong before any split"
    elif method.name != "chaid":
        text += f", with {_MEASURES[offers.criterion]} {offers.impurity():,.4f}"
    title = f"Where {shortened(spoken(fitted.rules[node]), 200)}" if node else "All rows"
    formats = dict.fromkeys(["gain", "split_information", "gain_ratio"], _FOUR)
    return Block(title, f"{text}.", table=table, formats=formats)


def _size_block(trial: Trial, is_amount: bool) -> Block:
    sizes = pl.DataFrame({"leaves": trial.leaves, "squared error": trial.loss, "±": trial.error})
    sizes = sizes.with_columns(kept=pl.int_range(pl.len()) == trial.chosen)
    best = sizes.sort("kept", pl.col("squared error").neg(), descending=True).unique(
        "leaves", keep="first"
    )
    return Block(
        "Choosing the size",
        "Each size is scored by the squared error of its "
        f"{'predictions' if is_amount else 'probabilities'} on held-out rows. "
        "The smallest within one standard error of the best is kept.",
        table=best.sort("leaves").with_columns(kept=pl.when("kept").then(pl.lit("←"))),
        most_rows=40,
    )
