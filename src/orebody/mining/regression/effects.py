"""What each coefficient means, in a sentence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from orebody.core.words import PERCENT, figure, listing
from orebody.mining.regression.inference import Inference
from orebody.mining.regression.model import Equation
from orebody.mining.regression.terms import Variable
from orebody.models.reasons import value_text
from orebody.models.scores import FALSE_ALARM
from orebody.prepare.encoding import Feature


@dataclass(frozen=True, eq=False)
class Effects:
    inference: Inference

    @property
    def equation(self) -> Equation:
        return self.inference.solution.equation

    @cached_property
    def _features(self) -> dict[str, Feature]:
        return {each.name: each for each in self.equation.features}

    @cached_property
    def table(self) -> pl.DataFrame:
        """The strongest first: by evidence, or where there is none, by size."""
        design, found = self.equation.design, []
        solution, width = self.inference.solution, len(design)
        for place, row in enumerate(self.inference.coefficients.iter_rows(named=True)):
            output, at = divmod(place, width)
            is_unbounded = solution.unbounded is not None and solution.unbounded[place]
            if at and not is_unbounded and (sentence := self._sentence(output, at, row)):
                if len(design.terms[at]) > 1 and (row["p_value"] or 0) >= FALSE_ALARM:
                    sentence = f"The term {row['term']} could be chance."
                evidence = row.get("t") or row.get("z")
                strength = evidence or row["estimate"] * self.inference.spreads[at]
                found.append((row["term"], sentence, row["p_value"], abs(strength)))
        schema = dict.fromkeys(["term", "effect"], pl.String) | {"p_value": pl.Float64}
        found.sort(key=lambda each: -each[3])
        return pl.DataFrame([each[:3] for each in found], schema, orient="row")

    @cached_property
    def _uses(self) -> Counter[str]:
        """How many groups of terms each column is in."""
        return Counter(
            name for group in self.equation.design.groups for name in {n for n, _ in group}
        )

    def _sentence(self, output: int, at: int, row: dict[str, Any]) -> str | None:
        design = self.equation.design
        own = [design.variables[each] for each in design.terms[at]]
        if len(own) == 1 and (self._uses[own[0].name] == 1 or own[0].kind == "blank"):
            opening, step = self._change(own[0])
            return f"{opening} {self._result(output, row, step)}."
        names = list(dict.fromkeys(each.name for each in own))
        if len(names) > 1:
            return (
                f"The effect of {own[0].label(self._features[own[0].name])} depends on "
                f"{listing(names[1:])}: the term "
                f"{row['term']} has a coefficient of {figure(row['estimate'], 3)}."
            )
        return self._turn(output, design.terms[at][0]) if len(own) == 2 else None

    def _change(self, variable: Variable) -> tuple[str, float]:
        """The start of a sentence, and by how much the term then changes."""
        name, feature = variable.name, self._features[variable.name]
        if variable.kind == "log":
            return f"With {name} 10% higher,", float(np.log(1.1))
        if variable.kind == "blank":
            return f"Where {name} is blank rather than its mean,", 1
        if variable.kind == "member":
            named = {each.member for each in self.equation.design.variables if each.name == name}
            others = set(range(len(feature.members) + 1)) - named - set(variable.unseen)
            base = listing([value_text(feature, code) for code in sorted(others)], 2, "or")
            if any(term.startswith(f"{name}=") for term in self.inference.solution.redundant):
                base = f"whichever of {base} fits the other columns" if len(others) > 1 else base
            return f"Where {name} is {value_text(feature, variable.member)} rather than {base},", 1
        span = variable.high - variable.low
        if feature.type == "date":
            days, unit = (365.25, "year") if span > 700 else (1, "day")
            return f"For each {unit} that {name} is later,", days
        # One unit, unless that is a sliver of the column's range or beyond it.
        step = 1.0 if 1 <= span <= 200 or not span else float(10 ** np.floor(np.log10(span / 5)))
        return f"With {name} {figure(step)} higher,", step

    def _result(self, output: int, row: dict[str, Any], step: float) -> str:
        goal, learned = self.equation.goal, self.equation.learned
        is_ratio = learned.is_logged or not goal.is_amount
        size, low, high = (
            None if row[name] is None else min(row[name] * step, 30 if is_ratio else np.inf)
            for name in ("estimate", "lower", "upper")
        )
        assert size is not None
        sign = -1 if size < 0 else 1

        def shown(value: float) -> str:
            if not goal.is_amount:
                return figure(float(np.exp(value)), 3)
            if learned.is_logged:
                return PERCENT(sign * float(np.expm1(value)))
            is_plain = goal.shown_as.style == "number" or abs(value) < 0.1
            return (
                figure(sign * value, 3)
                if is_plain and goal.shown_as.style != "percent"
                else goal.shown_as.brief(sign * value)
            )

        likely = ""
        if low is not None and high is not None and low != high:
            ends = (high, low) if sign < 0 and goal.is_amount else (low, high)
            likely = f" (likely {shown(ends[0])} to {shown(ends[1])})"
            if low < 0 < high and goal.is_amount:
                down, up = (shown(each).lstrip("-") for each in (low, high))
                likely = f" (likely from {down} lower to {up} higher)"
            likely += ", which could be chance" * bool(low < 0 < high)
        if goal.is_amount:
            return f"{goal.name} is {shown(size)} {'lower' if sign < 0 else 'higher'}{likely}"
        return f"the odds of {self._outcome(output)} are {shown(size)} times as high{likely}"

    def _outcome(self, output: int) -> str:
        goal, order = self.equation.goal, self.equation.learned.order
        against = f" against {goal.names[order[0]]}" * (len(order) > 2)
        return f"{goal.name} = {goal.names[order[output + 1]]}{against}"

    def _turn(self, output: int, place: int) -> str:
        design, goal = self.equation.design, self.equation.goal
        own, sizes = (
            design.variables[place],
            dict(zip(design.terms, self.inference.estimates[output], strict=True)),
        )
        subject = goal.name if goal.is_amount else f"The chance of {self._outcome(output)}"
        slope, bend = sizes.get((place,), 0), sizes[place, place]
        if self._uses[own.name] > 2 or not bend:
            return f"{subject} follows a curve in {own.name}."
        turn = -slope / bend / 2
        if not own.low < turn < own.high:
            is_rising = (turn <= own.low) == (bend > 0)
            pace = "faster" if turn <= own.low else "more slowly"
            return f"{subject} {'rises' if is_rising else 'falls'} ever {pace} with {own.name}."
        feature, turn = self._features[own.name], np.exp(turn) if own.kind == "log" else turn
        where = feature.show(round(turn)) if feature.type == "date" else figure(turn, 3)
        end, beyond = ("lowest", "rises") if bend > 0 else ("highest", "falls")
        return f"{subject} is {end} where {own.name} is about {where}, and {beyond} on both sides."

    def separation(self) -> Iterator[str]:
        solution, equation = self.inference.solution, self.equation
        if solution.unbounded is None or not solution.unbounded.any():
            return
        by_class = solution.unbounded.reshape(-1, len(equation.design))
        places = 1 + np.flatnonzero(by_class[:, 1:].any(axis=0))
        names, problem = [equation.labels[at] for at in places], solution.problem
        first = equation.design.variables[equation.design.terms[places[0]][0]]
        cause = (
            f"{listing(names)} {'tells' if len(names) == 1 else 'together tell'} some of the "
            "classes apart without a mistake"
        )
        if len(equation.design.terms[places[0]]) == len(names) == 1 and not first.is_scale:
            (column,) = problem.columns_of([self._features[first.name]])
            outcomes = problem.outcomes[first.read(column)]
            if (outcomes == outcomes[0]).all():
                cause = (
                    f"every row with {names[0]} ({len(outcomes):,} in all) has {problem.goal.name} "
                    "= "
                    f"{problem.goal.names[outcomes[0]]}"
                )
        its = "its coefficient" if len(names) == 1 else "their coefficients"
        yield (
            f"There is perfect separation: {cause}. So the data gives {its} a direction and no "
            "size. A cautious value stands in, with no standard error."
        )
