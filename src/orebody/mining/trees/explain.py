"""A fitted tree for people: its rules, findings, outline, drawing and working."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import PERCENT, counted, listing, shortened
from orebody.mining.trees.conditions import Wording
from orebody.mining.trees.grow import Limits, grow
from orebody.mining.trees.prune import Trial
from orebody.mining.trees.structure import LEAF, Tree
from orebody.models.problem import Problem

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_DRAWN_LEAVES = 32
_MOST_DRAWN_LEVELS = 6
_LONGEST_CONDITION = 90
_LONGEST_RULE = 300


class Explanation:
    def __init__(self, tree: Tree, problem: Problem) -> None:
        self.tree, self.problem = tree, problem
        self.names = problem.class_names
        self.wording = Wording(tree, problem.features)

    @cached_property
    def _rules(self) -> tuple[list[int], list[str]]:
        leaves, texts = zip(*self.wording.rules(), strict=True)
        return list(leaves), list(texts)

    def rules(self) -> pl.DataFrame:
        leaves, texts = self._rules
        counts, sizes = self.tree.counts[leaves], self.tree.sizes[leaves]
        return pl.DataFrame(
            {
                "condition": texts,
                "prediction": self.problem.classes.gather(counts.argmax(axis=1)),
                "rows": sizes,
                "correct": counts.max(axis=1),
                "accuracy": counts.max(axis=1) / sizes,
                "coverage": sizes / self.tree.sizes[0],
            }
        )

    def importances(self) -> pl.DataFrame:
        """Each tested column's share of all the impurity that the tree removes."""
        tree, impurity = self.tree, self.tree.impurity()
        removed = impurity - np.bincount(tree.parent[1:], impurity[1:], len(tree))
        split = tree.feature != LEAF
        by_feature = np.bincount(tree.feature[split], removed[split], len(self.problem.features))
        frame = pl.DataFrame(
            {
                "name": [f.name for f in self.problem.features],
                "importance": by_feature.astype(float),
            }
        )
        ranked = frame.filter(pl.col("importance") > 0).sort(
            "importance", descending=True, maintain_order=True
        )
        return ranked.with_columns(pl.col("importance") / pl.col("importance").sum())

    def findings(self) -> Iterator[str]:
        tree, target, positive = self.tree, self.problem.target, self.problem.positive
        if len(tree) == 1:
            yield (
                f"No column tells the classes of {target} apart well enough for a rule, so the "
                f"tree always answers {self.names[tree.counts[0].argmax()]}."
            )
            return
        rules = dict(zip(*self._rules, strict=True))
        # Of the leaves above the overall rate, the one that holds the most extra cases.
        extra = tree.counts[:, positive] - tree.sizes * tree.shares[0, positive]
        riskiest, safest = max(rules, key=extra.__getitem__), min(rules, key=extra.__getitem__)

        def rate(leaf: int) -> str:
            return f"{PERCENT(tree.shares[leaf, positive])} of {counted(tree.sizes[leaf], 'row')}"

        yield (
            f"Where {shortened(rules[riskiest], _LONGEST_RULE)}, {target} is "
            f"{self.names[positive]} in "
            f"{rate(riskiest)}, against {PERCENT(tree.shares[0, positive])} overall."
        )
        yield f"Where {shortened(rules[safest], _LONGEST_RULE)}, it is so in {rate(safest)}."
        first, *rest = self.importances()["name"].head(3)
        then = f", then {listing(rest)}" if rest else ""
        yield f"{first} matters most{then}. The tree has {counted(len(rules), 'rule')}."

    @cached_property
    def _opened(self) -> set[int]:
        """The nodes whose branches are shown: all of them, or those with the most rows."""
        opened: set[int] = set()
        queue, ends = [(0, 0, 0)], 1
        while queue and ends < _MOST_DRAWN_LEAVES:
            _, node, depth = heapq.heappop(queue)
            if (children := self.tree.children(node)) and depth < _MOST_DRAWN_LEVELS:
                opened.add(node)
                ends += len(children) - 1
                for child in children:
                    heapq.heappush(queue, (-self.tree.sizes[child], child, depth + 1))
        return opened

    @cached_property
    def _leaves_below(self) -> list[int]:
        return self.tree.summed_up((self.tree.feature == LEAF).astype(int)).tolist()  # type: ignore[no-any-return]

    def _branches(self, node: int) -> list[tuple[int, str]]:
        if node not in self._opened:
            return []
        texts = (
            shortened(" ".join(text.split()), _LONGEST_CONDITION)
            for text, _ in self.wording.branches(node)
        )
        return list(zip(self.tree.children(node), texts, strict=True))

    def _verdict(self, node: int) -> tuple[str, str]:
        shares = self.tree.shares[node]
        share = shares.max()
        detail = (
            f"{PERCENT(share, 1 if 0.99 < share < 1 else 0)} of "
            f"{counted(self.tree.sizes[node], 'row')}"
        )
        if self._leaves_below[node] > 1:
            detail += f", {self._leaves_below[node]:,} leaves"
        return shortened(self.names[shares.argmax()], 40), detail

    def _folding(self) -> str:
        if len(self._opened) == len(self.tree) - len(self.tree.leaves):
            return ""
        return (
            f"The main branches of {len(self.tree.leaves):,} leaves; the rules table has them all."
        )

    def block(self) -> Block:
        def lines(node: int, indent: str) -> Iterator[str]:
            branches = self._branches(node)
            for at, (child, condition) in enumerate(branches, 1):
                is_last = at == len(branches)
                verdict = (
                    "" if child in self._opened else "  →  {} ({})".format(*self._verdict(child))
                )
                yield f"{indent}{'└─' if is_last else '├─'} {condition}{verdict}"
                yield from lines(child, indent + ("   " if is_last else "│  "))

        root = "All rows: {} ({})".format(*self._verdict(0))
        return Block(
            "Tree", self._folding(), chart="tree", outline="\n".join([root, *lines(0, "")])
        )

    def chart(self) -> "Chart":
        from orebody.charts.tree import Branch, draw_tree

        def branch(node: int, condition: str) -> Branch:
            weight = self.tree.sizes[node] / self.tree.sizes[0]
            children = [branch(*pair) for pair in self._branches(node)]
            return Branch(condition, weight, self.tree.shares[node], *self._verdict(node), children)

        return draw_tree(
            branch(0, ""), self.names, self.problem.positive, self.problem.target, self._folding()
        )

    def steps(self, limits: Limits, trial: Trial | None) -> Iterator[Block]:
        rows = int(self.tree.sizes[0])
        candidates = []
        for feature, column in zip(self.problem.features, self.problem.columns, strict=True):
            alone = replace(self.problem, features=[feature], columns=[column])
            stump = grow(alone, replace(limits, max_depth=1))
            if len(stump) > 1:
                before, *after = stump.impurity() / rows
                split = Wording(stump, [feature]).branches(0)[0][0]
                candidates.append((feature.name, split, sum(after), before - sum(after)))
        schema = {
            "column": pl.String,
            "best split": pl.String,
            "Gini after": pl.Float64,
            "fall": pl.Float64,
        }
        yield Block(
            "Choosing the first split",
            f"Gini impurity is 1 minus the sum of the squared class shares: "
            f"{self.tree.impurity()[0] / rows:.4f} for all {rows:,} rows. Each column offers its "
            "best two-way split, and every node repeats this on its own rows.",
            table=pl.DataFrame(candidates, schema, orient="row").sort(
                "fall", descending=True, maintain_order=True
            ),
        )
        if trial:
            sizes = pl.DataFrame(
                {"leaves": trial.leaves, "squared error": trial.loss, "±": trial.error}
            )
            sizes = sizes.with_columns(kept=pl.int_range(pl.len()) == trial.chosen)
            best = sizes.sort("kept", pl.col("squared error").neg(), descending=True).unique(
                "leaves", keep="first"
            )
            yield Block(
                "Choosing the size",
                "Each size is scored by the squared error of its probabilities on held-out rows. "
                "The smallest within one standard error of the best is kept.",
                table=best.sort("leaves").with_columns(kept=pl.when("kept").then(pl.lit("←"))),
                most_rows=40,
            )
