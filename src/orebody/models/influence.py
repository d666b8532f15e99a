"""What any model rests on, found by changing one column and watching its answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.progress import step
from orebody.core.words import PERCENT, STRENGTH, Format, listing
from orebody.models.fitted import Fitted
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.models.reasons import value_text
from orebody.models.scores import DEVIATE, Scores
from orebody.models.testing import HeldOut, Trial
from orebody.models.yardstick import Yardstick
from orebody.prepare.encoding import Feature

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_ROWS, _MOST_CELLS = 2500, 150_000  # that are shuffled: rows, and rows times columns
_MOST_SHUFFLES, _MOST_TERMS = 10, 15  # a text's terms come with the most telling first
_MOST_CURVES, _CURVE_ROWS, _CURVE_POINTS, _CURVE_MEMBERS = 6, 200, 21, 8


@dataclass(frozen=True, eq=False)
class Influence:
    fitted: Fitted
    problem: Problem
    held: HeldOut | None

    @cached_property
    def _trials(self) -> list[Trial]:
        own = Trial(self.fitted, self.problem, self.problem.baseline)
        trials = self.held.trials if self.held else [own]
        width = sum(0.1 if each.term else 1 for each in self.fitted.features)
        most = min(_MOST_ROWS, int(_MOST_CELLS / max(width, 1))) // len(trials)
        return [each._replace(held=each.held.sampled(max(most, 20))) for each in trials]

    @cached_property
    def _plain(self) -> Scores:
        return Scores.joined([trial.scores() for trial in self._trials])

    @cached_property
    def yardstick(self) -> Yardstick:
        return Yardstick.of(self._plain)

    @cached_property
    def importances(self) -> pl.DataFrame:
        """How much worse the score gets when a column's values are dealt to other rows."""
        rows, random = len(self._plain.actual), np.random.default_rng(self.problem.seed)
        shuffles = min(_MOST_SHUFFLES, max(1, _MOST_ROWS // rows))
        found = []
        terms = [each for each in self.fitted.features if each.term][:_MOST_TERMS]
        features = [each for each in self.fitted.features if not each.term] + terms
        with step("Shuffling each column", len(features)) as progress:
            for feature in features:
                parts = [_shuffled(each, feature.name, shuffles, random) for each in self._trials]
                worse = [Scores.joined(alike) for alike in zip(*parts, strict=True)]
                loss, error = self.yardstick.gap(self._plain, *worse)
                found.append((feature.name, loss, error))
                progress.advance()
        schema = {"name": pl.String, "importance": pl.Float64, "std_error": pl.Float64}
        table = pl.DataFrame(found, schema, orient="row")
        return table.sort("importance", descending=True, maintain_order=True)

    @cached_property
    def dependence(self) -> pl.DataFrame:
        """The mean answer if every row had one value, for the columns that matter most."""
        goal, features = self.fitted.goal, list(self.fitted.features)
        sample, names = self.problem.sampled(_CURVE_ROWS), [each.name for each in features]
        rows, found = len(sample.outcomes), []
        for at in map(names.index, self.importances["name"].head(_MOST_CURVES)):
            (whole,) = self.problem.columns_of([features[at]])
            grid = _grid(features[at], whole)
            columns = [np.tile(each, len(grid)) for each in sample.columns_of(features)]
            columns[at] = grid.repeat(rows)
            estimates = self.fitted.answer(columns, rows * len(grid)).estimates[:, goal.positive]
            means = np.average(estimates.reshape(len(grid), rows), 1, sample.weights)
            is_scale = features[at].type != "category"
            found += [
                (names[at], value_text(features[at], value), value if is_scale else None, mean)
                for value, mean in zip(grid.tolist(), means.tolist(), strict=True)
            ]
        schema = {"name": pl.String, "value": pl.String, "number": pl.Float64, "mean": pl.Float64}
        return pl.DataFrame(found, schema, orient="row")

    @property
    def _shown_as(self) -> Format:
        return STRENGTH if self.yardstick.name == "auc" else self.yardstick.shown_as

    def findings(self) -> Iterator[str]:
        clear = self.importances.filter(pl.col("importance") > DEVIATE * pl.col("std_error"))
        if clear.is_empty():
            return
        goal, (name, loss, _) = self.fitted.goal, clear.row(0)
        others = f", then on {listing(clear['name'][1:4])}" if clear.height > 1 else ""
        yield (
            f"It relies most on {name}{others}. With {name} shuffled, "
            f"{self.yardstick.worsening(loss)}."
        )
        curve = self.dependence.filter(name=name).sort("mean", maintain_order=True)
        show = goal.shown_as.brief if goal.is_amount else PERCENT
        low, high = (show(curve["mean"][end]) for end in (0, -1)) if curve.height else ("", "")
        if low != high:
            yield (
                f"Other columns equal, {self._answer} runs from {low} where {name} is "
                f"{curve['value'][0]} to {high} where it is {curve['value'][-1]}."
            )

    @property
    def _answer(self) -> str:
        goal = self.fitted.goal
        if goal.is_amount:
            return f"the predicted {goal.name}"
        return f"the chance of {goal.name} = {goal.names[goal.positive]}"

    def tables(self) -> dict[str, Callable[[], pl.DataFrame]]:
        return {"permutation": lambda: self.importances, "dependence": lambda: self.dependence}

    def charts(self) -> dict[str, Callable[[], "Chart"]]:
        if not self.fitted.features:
            return {}
        return {"permutation": self._importance_chart, "dependence": self._dependence_chart}

    def blocks(self) -> Iterator[Block]:
        if len(self.fitted.features) > 1:
            yield Block("What matters most", chart="permutation")
        if self.fitted.features:
            yield Block("How each column moves the answer", chart="dependence")

    def _importance_chart(self) -> "Chart":
        from orebody.charts.basic import bars

        rows = "unseen" if self.held else "its own"
        title = f"Loss in {self.yardstick.label} on {rows} rows with the column shuffled"
        names, losses, _ = self.importances.head(12)
        return bars(names, [(losses.alias(title), self._shown_as)])

    def _dependence_chart(self) -> "Chart":
        from orebody.charts.dependence import dependence_panels

        goal = self.fitted.goal
        dates = {each.name for each in self.fitted.features if each.type == "date"}
        shown_as = goal.shown_as if goal.is_amount else PERCENT
        return dependence_panels(self.dependence, dates, shown_as, self._answer)


def _shuffled(trial: Trial, name: str, times: int, random: np.random.Generator) -> Sequence[Scores]:
    rows = np.arange(len(trial.held.outcomes))
    copies = trial.held.rows(np.tile(rows, times))
    order = np.concatenate([random.permutation(rows) for _ in range(times)])
    columns = [
        column[order] if feature.name == name else column
        for feature, column in zip(copies.features, copies.columns, strict=True)
    ]
    scores = trial._replace(held=replace(copies, columns=columns)).scores()
    return [scores.rows(rows + each * len(rows)) for each in range(times)]


def _grid(feature: Feature, column: Array) -> Array:
    """Values that occur, without the rare extremes, where a model has little to go on."""
    if feature.type == "category":
        codes, counts = np.unique(column, return_counts=True)
        return np.sort(codes[np.argsort(-counts, kind="stable")[:_CURVE_MEMBERS]])
    filled = column[:: len(column) // 100_000 + 1]
    filled = filled[np.isfinite(filled)]
    shares = np.linspace(0.02, 0.98, _CURVE_POINTS)
    return np.unique(np.quantile(filled, shares, method="nearest")) if len(filled) else column[:1]
