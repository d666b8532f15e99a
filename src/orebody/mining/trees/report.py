"""What the result of `tree` says and shows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import PERCENT, listing, p_text
from orebody.mining.trees.boundary import boundary_chart
from orebody.mining.trees.drawing import Drawing
from orebody.mining.trees.explain import Explanation
from orebody.mining.trees.methods import FEWEST_TO_VALIDATE, Growth, Method
from orebody.mining.trees.simplify import simplified_rules
from orebody.models.assessment import Assessment, confusion_block, confusion_table
from orebody.models.scores import as_counts
from orebody.models.study import Study
from orebody.models.testing import HeldOut

if TYPE_CHECKING:
    from orebody.charts.theme import Chart


@dataclass(frozen=True, eq=False)
class Report:
    study: Study
    method: Method
    growth: Growth
    told: Explanation
    held: HeldOut | None
    pair: list[int]  # the columns of the decision boundary, if there are two
    leads_with_boundary: bool

    @cached_property
    def assessment(self) -> Assessment | None:
        return self.study.assessed(self.held) if self.held else None

    @cached_property
    def metrics(self) -> dict[str, Any]:
        tree, goal = self.growth.tree, self.study.problem.goal
        found: dict[str, Any] = {
            "rows": len(self.study.problem.outcomes),
            "leaves": len(tree.leaves),
            "nodes": len(tree),
            "depth": len(tree.levels) - 1,
        }
        if goal.is_amount:
            found["train_sse"] = float(tree.errors()[tree.leaves].sum())
        else:
            found["train_correct"] = as_counts(self.told.training_confusion.trace()).item()
            found["positive"] = goal.names[goal.positive]
            found["positive_share"] = float(tree.estimates[0, goal.positive])
        if self.method.name == "chaid" and len(tree) > 1:
            found |= self._significance[:, 3:].row(0, named=True)
        return found | (self.assessment.scores.metrics if self.assessment else {})

    @cached_property
    def _significance(self) -> pl.DataFrame:
        return self.told.significance()

    @cached_property
    def _simplified(self) -> pl.DataFrame:
        return simplified_rules(self.told.fitted, self.study.problem)

    def findings(self) -> Iterator[str]:
        tree, found = self.growth.tree, self.metrics
        yield from self.told.findings()
        if "p_value" in found:
            statistic = (
                f"F = {found['f']:,.3f}" if tree.is_amount else f"χ² = {found['chi_square']:,.3f}"
            )
            yield (
                f"The first split, on {self._significance['column'][0]}, is beyond chance: "
                f"{statistic} with "
                f"{found['degrees_of_freedom']} d.f., adjusted {p_text(found['adjusted_p_value'])}."
            )
        if self.held and self.assessment:
            yield from self.assessment.findings()
            yield from self.study.suspicions(self.method.fit, self.held)
        elif tree.is_amount:
            share = PERCENT(1 - found["train_sse"] / (tree.errors()[0] or 1))
            yield (
                f"It explains {share} of the variance of its own rows, and was not tested on "
                "others."
            )
        else:
            yield (
                f"It fits {PERCENT(found['train_correct'] / tree.sizes[0])} of its own rows, and "
                "was not tested on others."
            )

    def notes(self) -> Iterator[str]:
        method, growth = self.method, self.growth
        if (
            method.name == "cart"
            and method.prune
            and method.cp is None
            and not method.validates_size(self.study.problem)
        ):
            yield (
                f"With fewer than {FEWEST_TO_VALIDATE} rows, only branches that change no answer "
                "are pruned, so the tree may fit these rows too closely."
            )
        kept = {feature.name for feature in growth.problem.features}
        if unused := [each.name for each in self.study.problem.features if each.name not in kept]:
            yield (
                f"The tree does without {listing(unused)}: so many values make long rules, and "
                "did not help on held-out rows. A column in --features always takes part."
            )
        if method.is_kept_short and growth.pruned_leaves > len(growth.tree.leaves):
            yield (
                f"The tree was cut from {growth.pruned_leaves:,} leaves to "
                f"{len(growth.tree.leaves)}, "
                "to be read. A higher --max-leaves may predict better."
            )

    def tables(self) -> dict[str, Callable[[], pl.DataFrame]]:
        told, goal = self.told, self.study.problem.goal
        tables: dict[str, Callable[[], pl.DataFrame]] = {"rules": told.rules}
        if not goal.is_amount:
            tables["confusion"] = lambda: confusion_table(told.training_confusion, goal)
        tables |= {
            "importances": lambda: told.importances,
            "simplified_rules": lambda: self._simplified,
        }
        if self.method.name == "chaid":
            tables["splits"] = lambda: self._significance
        if self.method.surrogates:
            tables["surrogates"] = told.surrogates
        return tables | (self.assessment.tables() if self.assessment else {})

    def charts(self) -> dict[str, Callable[[], "Chart"]]:
        charts: dict[str, Callable[[], Chart]] = {"tree": Drawing(self.told.fitted).chart}
        if self.pair:
            charts = (
                {"boundary": self._boundary} | charts
                if self.leads_with_boundary
                else charts | {"boundary": self._boundary}
            )
        if self.told.fitted.features:
            charts["importances"] = self._importances
        return charts | (self.assessment.charts() if self.assessment else {})

    def _boundary(self) -> "Chart":
        return boundary_chart(self.told.fitted, self.study.problem.only(self.pair), self.method.fit)

    def _importances(self) -> "Chart":
        from orebody.charts.basic import bars

        names, shares = self.told.importances
        return bars(names, [(shares.alias("Share of the impurity that the tree removes"), PERCENT)])

    def _rule_blocks(self) -> Iterator[Block]:
        rules = self.told.rules().sort("rows", descending=True, maintain_order=True)
        shares = [name for name in rules.columns if name.startswith("share_")]
        hidden = ["correct", "probability", *(["accuracy"] if 0 < len(shares) < 5 else shares)]
        shown, formats = rules.drop(hidden, strict=False), dict.fromkeys(shares, PERCENT)
        yield Block("Rules", table=shown, formats=formats, most_rows=10)
        if not self.growth.tree.is_amount:
            shorter = self._simplified.join(
                rules, on="condition", how="anti", maintain_order="left"
            )
            if shorter.height:
                yield Block(
                    "Shorter rules that are at least as accurate", table=shorter, most_rows=5
                )

    def view(self) -> Iterator[Block]:
        goal, is_split = self.study.problem.goal, len(self.growth.tree) > 1
        yield Drawing(self.told.fitted).block()
        if is_split:
            yield from self._rule_blocks()
        if is_split and self.method.name == "chaid":
            yield Block(
                "The test of each split", table=self._significance.drop("p_value"), most_rows=10
            )
        if self.assessment:
            yield self.assessment.main_block()
        elif not goal.is_amount:
            yield confusion_block(
                self.told.training_confusion, goal, "Right and wrong on the training rows"
            )
        if len(self.told.fitted.features) > 1:
            yield Block("What matters most", chart="importances")
        if self.pair and (is_split or self.leads_with_boundary):
            yield Block("Where the answer changes", chart="boundary")
