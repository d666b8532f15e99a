"""A fitted tree for people: its rules, splits, importances and findings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.core.names import distinct_names
from orebody.core.words import PERCENT, counted, listing, shortened
from orebody.mining.trees.conditions import spoken
from orebody.mining.trees.mergers import tested
from orebody.mining.trees.model import FittedTree, rows_text
from orebody.mining.trees.structure import LEAF, SPREAD
from orebody.mining.trees.tallies import GINI, VARIANCE
from orebody.models.problem import Problem
from orebody.models.scores import as_counts, confusion_of

_LONGEST_RULE = 300
_MOST_SHARES = 10  # classes


@dataclass(frozen=True, eq=False)
class Explanation:
    fitted: FittedTree
    problem: Problem

    def rules(self) -> pl.DataFrame:
        fitted, tree, leaves = self.fitted, self.fitted.tree, self.fitted.leaves
        sizes, outcomes = tree.sizes[leaves], fitted.outcomes[leaves]
        filled = np.where(sizes > 0, sizes, np.nan)
        if tree.is_amount:
            quality = {"deviation": np.sqrt(tree.totals[leaves, 2] / sizes)}
        else:
            correct = tree.totals[leaves, outcomes]
            quality = {"correct": as_counts(correct), "accuracy": correct / filled}
        columns = {
            "condition": [spoken(fitted.rules[leaf]) for leaf in leaves],
            "prediction": fitted.goal.values(outcomes),
            "rows": as_counts(sizes),
            **quality,
            "coverage": sizes / tree.sizes[0],
            **({} if tree.is_amount else {"probability": fitted.probabilities[leaves, outcomes]}),
        }
        if 2 < len(names := fitted.goal.names) <= _MOST_SHARES:
            headings = distinct_names(f"share_{name}" for name in names)
            columns |= zip(headings, tree.totals[leaves].T / filled, strict=True)
        return pl.DataFrame(columns, nan_to_null=True)

    @cached_property
    def training_confusion(self) -> Array:
        fitted, tree, problem = self.fitted, self.fitted.tree, self.problem
        columns, classes = problem.columns_of(fitted.features), len(fitted.goal.classes)
        pairs = zip(fitted.features, columns, strict=True)
        if tree.fallback[0] == SPREAD and any(
            feature.is_blank(column).any() for feature, column in pairs
        ):
            predicted = fitted.answer(columns, len(problem.outcomes)).outcomes
            return confusion_of(problem.outcomes, predicted, problem.weights, classes)
        by_prediction = np.zeros((classes, classes))
        np.add.at(by_prediction, fitted.outcomes[tree.leaves], tree.totals[tree.leaves])
        return by_prediction.T

    @cached_property
    def importances(self) -> pl.DataFrame:
        """Each column's share of the impurity removed. A surrogate earns by its agreement."""
        tree, tests, impurity = (
            self.fitted.tree,
            self.fitted.tree.tests,
            self.fitted.tree.impurity(),
        )
        removed = np.maximum(impurity - np.bincount(tree.parent[1:], impurity[1:], len(tree)), 0)
        is_split = np.diff(tests.node, prepend=-1) > 0
        earned = removed[tests.node] * np.where(is_split, 1, tests.score)
        totals = np.bincount(tests.feature, earned, len(self.fitted.features)).astype(float)
        names = pl.Series([feature.name for feature in self.fitted.features], dtype=pl.String)
        frame = pl.DataFrame({"name": names, "importance": totals / (totals.sum() or 1)})
        return frame.sort("importance", descending=True, maintain_order=True)

    def surrogates(self) -> pl.DataFrame:
        fitted, tests = self.fitted, self.fitted.tree.tests
        rows = [
            (
                spoken(fitted.rules[node]),
                fitted.wording.branches(node)[0],
                fitted.wording.of_test(test)[0],
                tests.score[test],
            )
            for test, node in enumerate(tests.node.tolist())
            if test > fitted.tree.test_span[node]
        ]
        schema = dict.fromkeys(["condition", "split", "surrogate"], pl.String)
        return pl.DataFrame(rows, {**schema, "adjusted_agreement": pl.Float64}, orient="row")

    def findings(self) -> Iterator[str]:
        fitted, tree, goal = self.fitted, self.fitted.tree, self.fitted.goal
        if len(tree) == 1:
            what = (
                f"explains {goal.name}"
                if goal.is_amount
                else f"tells the classes of {goal.name} apart"
            )
            yield (
                f"No column {what} well enough for a rule, so the tree always answers "
                f"{goal.show(fitted.outcomes[0])}."
            )
            return
        rates = tree.estimates[:, goal.positive]
        # The nodes that stand out most, by their rows and their distance from the whole.
        extra = tree.sizes * (rates - rates[0]) * np.abs(rates - rates[0])
        # Of those nearly as striking, the one nearest the root has the shortest rule.
        high, low = (
            1 + int((each >= 0.9 * each.max()).argmax()) for each in (extra[1:], -extra[1:])
        )
        where = {node: shortened(spoken(fitted.rules[node]), _LONGEST_RULE) for node in (high, low)}
        show = goal.shown_as.brief if goal.is_amount else PERCENT

        def rate(node: int) -> str:
            return (
                f"{show(rates[node])} {'over' if goal.is_amount else 'of'} "
                f"{rows_text(tree.sizes[node])}"
            )

        verb, again = (
            ("averages", "averages")
            if goal.is_amount
            else (f"is {goal.names[goal.positive]} in", "is so in")
        )
        yield (
            f"Where {where[high]}, {goal.name} {verb} {rate(high)}, against {show(rates[0])} "
            "overall."
        )
        yield f"Where {where[low]}, it {again} {rate(low)}."
        most, *rest = self.importances["name"].head(3)
        matters = f"{most} matters most" + (f", then {listing(rest)}" if rest else "")
        if (first := fitted.features[tree.feature[0]].name) != most:
            matters = (
                f"The first question is about {first}, but over the whole tree {most} does most"
            )
        yield f"{matters}. The tree has {counted(len(fitted.leaves), 'rule')}."

    def significance(self) -> pl.DataFrame:
        """CHAID's test of each split."""
        tree = self.fitted.tree
        nodes = np.flatnonzero(tree.feature != LEAF).tolist()
        rows = [
            (
                spoken(self.fitted.rules[node]),
                self.fitted.features[tree.feature[node]].name,
                len(children := tree.children(node)),
                *significance(tree.totals[children.start : children.stop], tree.is_amount),
                np.exp(-tree.tests.score[tree.test_span[node]]),
            )
            for node in nodes
        ]
        schema = {"condition": pl.String, "column": pl.String, "branches": pl.Int64}
        return pl.DataFrame(rows, schema | significance_schema(tree.is_amount), orient="row")


def significance_schema(is_amount: bool) -> dict[str, type[pl.DataType]]:
    statistic = "f" if is_amount else "chi_square"
    return {
        statistic: pl.Float64,
        "degrees_of_freedom": pl.Int64,
        "p_value": pl.Float64,
        "adjusted_p_value": pl.Float64,
    }


def significance(totals: Array, is_amount: bool) -> tuple[float, int, float]:
    """Of some branches' totals: the statistic, the degrees of freedom between them, the p-value."""
    tallies = totals.copy()
    if is_amount:
        rows, means, squares = totals.T
        away = means - np.average(means, weights=rows)
        tallies = np.column_stack([rows, rows * away, squares + rows * away**2])
    statistic, freedom, log_p = tested(tallies, VARIANCE if is_amount else GINI)
    return statistic, int(freedom), float(np.exp(log_p))
