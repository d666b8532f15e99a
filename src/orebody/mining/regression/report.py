"""What the result of `regress` says: its findings, notes and tables."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from orebody.core.words import NUMBER, PERCENT, counted, figure, listing, p_text
from orebody.mining.regression.diagnostics import Diagnostics
from orebody.mining.regression.effects import Effects
from orebody.mining.regression.inference import Inference
from orebody.mining.regression.method import Regression, Solution
from orebody.mining.regression.terms import group_label
from orebody.models.problem import Problem
from orebody.models.scores import FALSE_ALARM

_LONGEST_SAID, MOST_TOLD = 6, 4  # terms of an equation in a finding; effects told
_COLLINEAR, _SWAYING, _UNEVEN = 10, 1, 0.1  # variance inflation; Cook's distance; correlation
_OVERWHELMING = 5  # Cook's distance: any curve in the errors is then that row's doing
_MAIN_CAUSE = 0.2  # of the loss


@dataclass(frozen=True, eq=False)
class Report:
    method: Regression
    solution: Solution

    @property
    def problem(self) -> Problem:
        return self.solution.problem

    @cached_property
    def inference(self) -> Inference:
        amounts = self.method.amounts(self.problem) if self.problem.goal.is_amount else None
        return Inference(self.solution, amounts)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.inference)

    @cached_property
    def checks(self) -> Diagnostics | None:
        learned = self.solution.equation.learned
        has_errors = not self.problem.goal.is_amount or (
            learned.noise and not self.inference.is_exact
        )
        if len(learned.coefficients) != 1 or not has_errors:
            return None
        return Diagnostics(self.solution.equation, self.problem, learned.is_logged)

    @property
    def metrics(self) -> dict[str, Any]:
        goal, found = self.problem.goal, self.inference.metrics
        found = found | {
            "rows": len(self.problem.outcomes),
            "terms": len(self.solution.equation.design) - 1,
        }
        found |= {} if goal.is_amount else {"positive": goal.names[goal.positive]}
        return found | ({} if self.solution.penalty is None else {"penalty": self.solution.penalty})

    def findings(self) -> Iterator[str]:
        equation, found = self.solution.equation, self.inference.metrics
        if len(equation.design) <= _LONGEST_SAID and len(equation.subjects) == 1:
            yield " ".join(next(equation.written(self.inference.estimates))) + "."
        yield self._fit(found)
        effects, is_tested = self.effects.table, self.inference.is_tested
        told = effects.filter(pl.col("p_value").fill_null(0) < FALSE_ALARM)
        for at, sentence in enumerate((told if told.height else effects[:1])["effect"][:MOST_TOLD]):
            is_plain = (
                at
                or len(equation.features) < 2
                or sentence.split()[0] not in ("With", "Where", "For")
            )
            yield (
                sentence
                if is_plain
                else f"Other columns equal, {sentence[0].lower()}{sentence[1:]}"
            )
        doubtful = effects.filter(pl.col("p_value") >= FALSE_ALARM)["term"].unique(
            maintain_order=True
        )
        doubtful = doubtful.filter(~doubtful.is_in(told["term"].implode()))
        if is_tested and told.height and len(doubtful):
            yield f"Beside the others, {listing(doubtful, 4)} could be chance."
        yield from self.effects.separation()

    def _fit(self, found: dict[str, Any]) -> str:
        equation, chance = self.solution.equation, ""
        if found["p_value"] is not None and found["p_value"] >= FALSE_ALARM:
            chance = f" So much could be chance ({p_text(found['p_value'])})."
        if len(equation.design) == 1:
            return f"No column helps to predict {equation.goal.name}."
        if not equation.goal.is_amount:
            return (
                f"A {equation.describe()} accounts for {PERCENT(found['pseudo_r_squared'])} of the "
                f"uncertainty in {equation.goal.name} (McFadden's R²).{chance}"
            )
        if found["adjusted_r_squared"] is None:
            return "It has a coefficient for each row, so it fits them whatever they hold."
        if self.inference.is_exact:
            return "It fits every row exactly (R² 1), so there is no error to test by."
        r = f"r {found['r']:.4f}, " if "r" in found else ""
        return (
            f"On its own rows it explains {PERCENT(found['r_squared'])} of the variance of "
            f"{equation.subjects[0]} ({r}R² {found['r_squared']:.4f}, adjusted "
            f"{found['adjusted_r_squared']:.4f}).{chance}"
        )

    def cautions(self) -> Iterator[str]:
        design = self.solution.equation.design
        plain = {group_label(group) for group in design.groups if len(group) == 1}
        curved = {
            group_label((each,)) for group in design.groups if len(group) > 1 for each in group
        }
        inflated = self.inference.collinearity.filter(
            pl.col("vif") > _COLLINEAR, pl.col("name").is_in(plain - curved)
        )
        if inflated.height and self.solution.penalty is None:
            names = listing(inflated["name"], 4) + (" are" if inflated.height > 1 else " is")
            yield (
                f"{names} collinear with other columns (variance inflation up to "
                f"{NUMBER(inflated['vif'][0], 0)}). The predictions hold, but each one's own "
                "effect "
                "is uncertain. Leave one out, or try --select ridge."
            )
        if not (checks := self.checks):
            return
        swaying = checks.influential.filter(pl.col("cooks_distance") > _SWAYING)
        is_one_row = swaying.height and swaying["cooks_distance"][0] > _OVERWHELMING
        if bend := None if is_one_row else checks.missing:
            what = "squared error" if self.problem.goal.is_amount else "deviance"
            yield (
                f"The errors curve with {bend.name} ({p_text(bend.p_value)}). Adding --term "
                f"{shlex.quote(bend.term)} would cut the {what} by {PERCENT(bend.gain, 0)}."
            )
        is_bent = bend and bend.gain > _MAIN_CAUSE  # which makes rows stand out, and errors uneven
        if swaying.height and not is_bent:
            rows = listing([f"{row:,}" for row in swaying["row"]], 4)
            subject = f"Rows {rows} each sway" if swaying.height > 1 else f"Row {rows} sways"
            yield (
                f"{subject} the equation strongly (Cook's distance "
                f"{'up to ' * (swaying.height > 1)}"
                f"{NUMBER(swaying['cooks_distance'][0], 1)}). Check for a mistake there."
            )
        if self.problem.goal.is_amount and not (is_bent or is_one_row):
            trend, p_value = checks.spread_trend
            if p_value < FALSE_ALARM / 5 and abs(trend) > _UNEVEN:
                can_log = trend > 0 and not checks.is_logged and self.problem.outcomes.min() > 0
                yield (
                    f"The errors {'grow' if trend > 0 else 'shrink'} as the prediction rises, so "
                    "the intervals are too wide at one end and too narrow at the other."
                    + f" Try --log {shlex.quote(self.problem.goal.name)}."
                    * bool(can_log)
                )

    def notes(self) -> Iterator[str]:
        solution, design = self.solution, self.solution.equation.design
        usable = {each.name for each in self.method.shape.usable(self.problem)}
        if wide := [each.name for each in self.problem.features if each.name not in usable]:
            yield (
                f"The equation does without {listing(wide)}: so many values would each need a "
                "term. A column in --features always takes part."
            )
        by_cause: dict[tuple[str, ...], list[str]] = {}
        for name, others in solution.redundant.items():
            by_cause.setdefault(tuple(others), []).append(name)
        for others_, names in list(by_cause.items())[:10]:
            cause = f"exactly redundant, given {listing(others_)}" if others_ else "constant"
            yield f"Dropped {listing(names)}: {'it is' if len(names) == 1 else 'they are'} {cause}."
        if len(by_cause) > 10:
            yield f"In all, {counted(len(solution.redundant), 'redundant term')} were dropped."
        if gappy := [each.name for each in design.variables if each.is_scale and each.has_gaps]:
            yield (
                f"A blank in {listing(dict.fromkeys(gappy))} counts as the mean, with a term of "
                "its own for being blank."
            )
        if solution.dropped:
            yield f"Selection left out {listing(solution.dropped)}."
        if solution.moves:
            yield (
                "The terms were chosen on these rows, so their p-values look better than they are."
            )
        if solution.penalty is not None:
            how = ", chosen on held-out rows," if solution.trials else ""
            yield (
                f"A {self.method.select} penalty of {figure(solution.penalty, 3)}{how} shrinks the "
                "coefficients toward zero, so they have no standard errors."
            )
        if solution.equation.learned.is_logged:
            yield f"It predicts the median {self.problem.goal.name}, which lies below the mean."

    def tables(self) -> dict[str, Callable[[], pl.DataFrame]]:
        tables = {
            "coefficients": lambda: self.inference.coefficients,
            "effects": lambda: self.effects.table,
        }
        if self.problem.goal.is_amount:
            tables["anova"] = self.inference.anova
        tables["collinearity"] = lambda: self.inference.collinearity
        if checks := self.checks:
            tables["influential"] = lambda: checks.influential
            schema = {
                "name": pl.String,
                "term": pl.String,
                "p_value": pl.Float64,
                "gain": pl.Float64,
            }
            tables["curvature"] = lambda: pl.DataFrame(checks.bends, schema, orient="row")
        if self.solution.moves or self.solution.trials:
            tables["selection"] = self.selection
        return tables

    def selection(self) -> pl.DataFrame:
        if moves := self.solution.moves:
            rows = [(action, group_label(group), bic) for action, group, bic in moves]
            return pl.DataFrame(rows, ["action", "term", "bic"], orient="row")
        return pl.DataFrame(self.solution.trials, ["penalty", "held_out_loss"], orient="row")
