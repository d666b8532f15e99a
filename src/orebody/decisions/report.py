"""A solved decision as a result: the choice, how firm it is, its risk, and what to find out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.words import PERCENT, Format, figure, listing
from orebody.decisions import policies
from orebody.decisions.criteria import Criteria, Criterion
from orebody.decisions.drawings import Drawings
from orebody.decisions.information import Sample, perfect_information
from orebody.decisions.problem import Node, Problem, tidy
from orebody.decisions.rollback import Rolled, first_options
from orebody.decisions.sensitivity import Sensitivity, short_names
from orebody.decisions.utility import Utility

_MOST_TOLD, _MOST_EVENTS = 4, 30
_AMOUNTS = (
    "value", "expected_value", "certainty_equivalent", "deviation", "worst", "best", "worst_5%",
    "best_5%", "payoff", "value_at_low", "value_at_high", "swing", "maximax", "maximin",
    "minimax_regret", "hurwicz", "laplace", "expected_opportunity_loss",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Report:
    rolled: Rolled
    criteria: Criteria | None  # of a payoff table
    sensitivity: Sensitivity
    sample: Sample | None

    @property
    def problem(self) -> Problem:
        return self.rolled.problem

    @property
    def has_chances(self) -> bool:
        return self.criteria is None or self.criteria.payoffs.probabilities is not None

    @property
    def measure(self) -> str:
        if self.rolled.utility.about:
            return "certainty equivalent"
        return "expected cost" if self.problem.minimizes else "expected value"

    @cached_property
    def choice(self) -> str | None:
        if self.criteria and not self.has_chances:
            return self.criteria.favorite
        root = self.problem.root
        return (
            " or ".join(each.name for each in self.rolled.best(root))
            if root.kind == "decision"
            else None
        )

    @cached_property
    def evpi(self) -> float | None:
        return (
            perfect_information(self.rolled, [*self.sensitivity.event_names], [*self.problem.drawn])
            if self.has_chances
            else None
        )

    @cached_property
    def risks(self) -> pl.DataFrame:
        return policies.risks(self.rolled)

    def criteria_table(self) -> pl.DataFrame:
        rolled, root, options = self.rolled, self.problem.root, first_options(self.problem)
        rows: list[tuple[str, str | None, float]] = []
        if self.criteria:
            rows += self.criteria.rows()
        else:
            neutral = Rolled(self.problem, Utility()) if rolled.utility.about else rolled
            best = (
                " or ".join(each.name for each in neutral.best(root))
                if root.kind == "decision"
                else None
            )
            rows.append(("expected value", best, neutral.value(root)))
            for name in (
                () if self.problem.is_uncertain else ("maximax", "maximin")
            ):  # draws have no end
                own = Criterion(
                    name,
                    np.array(
                        [policies.extreme(rolled, each, name == "maximax") for each in options]
                    ),
                    1,
                )
                rows.append(
                    (
                        name,
                        best and " or ".join(options[at].name for at in own.best),
                        float(tidy(self.problem.sign * own.values.max())),
                    )
                )
        if rolled.utility.about:
            rows.append(("certainty equivalent", self.choice, rolled.value(root)))
            rows.append(
                (
                    "expected utility",
                    self.choice,
                    float(tidy(rolled.utility.of(rolled.worths[root])[0])),
                )
            )
        schema: Any = {"criterion": str, "choice": str, "value": float}
        return pl.DataFrame(rows, schema, orient="row")

    def nodes(self) -> pl.DataFrame:
        rolled, on_way = self.rolled, self._best_way
        rows = [
            (
                node.place,
                node.kind,
                rolled.chance(node) if node in rolled.chances else None,
                rolled.value(node),
                node in on_way,
            )
            for node in self.problem.nodes
        ]
        schema: Any = {
            "node": str,
            "kind": str,
            "probability": float,
            "value": float,
            "is_on_best_path": bool,
        }
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def _best_way(self) -> set[Node]:
        found = [self.problem.root] if self.has_chances else []
        for node in found:
            found += [self.rolled.chosen(node)] if node.kind == "decision" else node.children
        return set(found)

    def information(self) -> pl.DataFrame:
        events = list(self.sensitivity.event_names.items())[:_MOST_EVENTS]
        rows = [(name, perfect_information(self.rolled, [event])) for event, name in events]
        schema: Any = {"chance": str, "value": float}
        return pl.DataFrame(rows, schema, orient="row").sort(
            "value", descending=True, nulls_last=True, maintain_order=True
        )

    def metrics(self) -> dict[str, Any]:
        value = self.rolled.value(self.problem.root) if self.has_chances else None
        found = {"choice": self.choice, "value": value, "evpi": self.evpi}
        if sample := self.sample:
            found |= {"evsi": sample.worth, "efficiency": sample.efficiency}
        return found

    def findings(self) -> Iterator[str]:
        if self.has_chances:
            yield self._headline()
            yield from self._on_later_decisions()
            yield from self.sample.findings() if self.sample else ()
            yield from self._on_risk()
            yield from self._on_firmness()
        if self.criteria:
            yield from self.criteria.findings()

    def _headline(self) -> str:
        rolled, root, show = self.rolled, self.problem.root, self.problem.show
        value = show(rolled.value(root))
        if root.kind != "decision":
            return f"The {self.measure} is {value}."
        best, values = rolled.best(root), dict(zip(root.children, self.risks[:, 1], strict=True))
        others = sorted(
            (each for each in root.children if each not in best),
            key=lambda each: -self.problem.sign * values[each],
        )
        against = (
            f", against {listing((f'{show(values[each])} for {each.name}' for each in others), 3)}"
            * bool(others)
        )
        if len(best) > 1:
            return (
                f"{listing(each.name for each in best)} tie, with "
                f"{'an' if self.measure[0] == 'e' else 'a'} {self.measure} of {value}{against}."
            )
        return f"Choose {best[0].name}: its {self.measure} is {value}{against}."

    def _on_later_decisions(self) -> Iterator[str]:
        later = [node for node, _ in policies.policy(self.rolled) if node.path]
        names = short_names(later)
        for node in later[:_MOST_TOLD]:
            choice = " or ".join(each.name for each in self.rolled.best(node))
            yield (
                f"After {names[node]}, choose {choice}, at "
                f"{self.problem.show(self.rolled.value(self.rolled.chosen(node)))} from there on."
            )
        if len(later) > _MOST_TOLD:
            yield f"The table `policy` has {len(later) - _MOST_TOLD:,} more decisions."

    def _on_risk(self) -> Iterator[str]:
        root, show = self.problem.root, self.problem.show
        own = self.risks.row(
            int(self.rolled.choices[root][0]) if root.kind == "decision" else 0, named=True
        )
        low, high = sorted(
            value for name, value in own.items() if name.startswith(("worst", "best"))
        )
        if low == high:
            return
        loss = (
            f", with a {PERCENT(chance)} chance of a loss"
            if (chance := own.get("chance_of_loss"))
            else ""
        )
        yield (
            f"{'Nine times in ten it' if self.problem.is_uncertain else 'It'} comes to between "
            f"{show(low)} and {show(high)}{loss}."
        )
        if self.rolled.utility.about:
            premium = self.problem.sign * (own["expected_value"] - own["certainty_equivalent"])
            yield (
                f"Its expected value is {show(own['expected_value'])}, so the risk "
                f"{'costs' if premium >= 0 else 'adds'} {show(abs(premium))}."
            )

    def _on_firmness(self) -> Iterator[str]:
        own, show = self.sensitivity, self.problem.show
        if flips := own.nearest_flips():
            (choice, when), *others = flips[:2]
            more = (f", or {f'to {own} ' * (own != choice)}if {then}" for own, then in others)
            yield f"The choice flips to {choice} if {when}{''.join(more)}."
        elif len(own.options) > 1 and own.searched:
            yield (
                "None of the main inputs flips the choice alone, even if an amount doubles or "
                "vanishes."
            )
        if not self.criteria and own.tornado.height and own.tornado["swing"][0]:
            name, _, low, high, *values = own.tornado.row(0)[:6]
            yield (
                f"It hangs most on {name}: from {figure(low, 4)} to {figure(high, 4)}, that takes "
                f"the value from {show(values[0])} to {show(values[1])}."
            )
        if self.evpi:
            what = "the state" if self.criteria else "how every chance will fall"
            what = "every chance and uncertain amount" if self.problem.is_uncertain else what
            yield (
                f"Knowing {what} beforehand would be worth {show(self.evpi)}, so no forecast is "
                "worth more."
            )

    def working(self) -> Iterator[Block]:
        if self.criteria:
            yield from self.criteria.working()
        else:
            rows = [
                (node.place, self._sum(node), self.rolled.value(node))
                for node in reversed(self.problem.nodes)
                if node.children
            ]
            told = (
                "From the ends to the root, a chance is worth its outcomes times their "
                "probabilities, and a decision its best option. A branch adds its own cash, "
                "discounted to today."
            )
            yield Block(
                "Rolling back",
                told,
                table=pl.DataFrame(rows, ["node", "sum", "value"], orient="row"),
                most_rows=60,
            )
        if self.sample:
            yield self.sample.working()

    def _sum(self, node: Node) -> str:
        values = [self.problem.show(self.rolled.value(each)) for each in node.children]
        if node.kind == "decision":
            text = f"the best of {listing(values, 12)}"
        else:
            terms = [
                f"{figure(self.rolled.chance(each), 4)} × {value}"
                for each, value in zip(node.children, values, strict=True)
            ]
            text = " + ".join(terms[:12]) + " + …" * (len(terms) > 12)
            text = f"the sure equal of {text}" if self.rolled.utility.about else text
        return f"{text}; {cash}" if (cash := policies.cash_of(self.rolled, node)) else text

    def _tables(self) -> dict[str, Any]:
        rolled, own = self.rolled, self.sensitivity
        tables: dict[str, Any] = {"criteria": self.criteria_table}
        if self.criteria:
            tables |= {"options": self.criteria.options, "regret": self.criteria.regret_table}
        else:
            tables |= {
                "policy": partial(policies.policy_table, rolled),
                "nodes": self.nodes,
                "information": self.information,
            }
            draws = max(len(each) for each in rolled.totals.values())
            if policies.count_strategies(self.problem.root) <= policies.MOST_STRATEGIES // (
                10 if draws > 1 else 1
            ):
                tables["strategies"] = partial(policies.strategies, rolled)
        if self.sample:
            tables["posterior"] = self.sample.table
        if self.has_chances:
            tables |= {
                "risk": lambda: self.risks,
                "risk_profile": partial(policies.risk_profile, rolled),
            }
            if own.inputs:
                tables |= {
                    "flips": lambda: own.flips,
                    "tornado": lambda: own.tornado,
                    "sensitivity": own.one_way_table,
                }
        return tables | ({"two_way": own.two_way} if len(own.varied) == 2 else {})

    def result(self) -> Result:
        problem, notes = self.problem, [*self.problem.notes]
        if self.rolled.utility.about:
            notes.append(f"The utility is {self.rolled.utility.about}.")
        if len(self.sensitivity.event_names) > 1 and self.evpi:
            notes.append(
                "For the value of information, chances with the same name, outcomes and "
                "probabilities are one event, and others are independent."
            )
        parts = [
            ("The choice by each criterion", None, "criteria"),
            ("Each option by each criterion", None, "options"),
            ("The test's results", None, "posterior"),
            ("The tree", "tree", None),
            ("Every strategy", None, "strategies"),
            ("Two inputs at once", "two_way", None),
            ("Where the choice flips", "sensitivity", "flips"),
            ("What it hangs on", "tornado", None),
            ("Risk", "risk", "risk"),
            ("", "alpha", None),
        ]

        def view() -> Iterator[Block]:
            for title, chart, table in parts:
                if chart in result.charts or (chart is None and table in result.tables):
                    own = result.tables[table] if table else None
                    yield Block(
                        title, chart=chart, table=own if own is not None and own.height else None
                    )

        drawings = Drawings(self.sensitivity, self.measure, self.has_chances, self._best_way)
        result = Result(
            f"What to choose in {problem.name}",
            findings=lambda: list(self.findings()),
            notes=notes,
            metrics=self.metrics(),
            tables=self._tables(),
            charts=drawings.by_name()
            | ({"alpha": self.criteria.alpha_chart} if self.criteria else {}),
            formats=dict.fromkeys(_AMOUNTS, problem.shown_as)
            | dict.fromkeys(("chance_of_loss", "cumulative", "probability"), PERCENT)
            | dict.fromkeys(
                ("base", "flips_at", "low", "high", "expected_utility"), Format(digits=4)
            ),
            view=lambda: list(view()),
            steps=lambda: list(self.working()),
            model=self,
        )
        result.live_sheets = self._write_live
        return result

    def _write_live(self, book: Any) -> None:
        from orebody.decisions.workbook import write_table, write_tree

        write_table(book, self.criteria) if self.criteria else write_tree(book, self.rolled)
