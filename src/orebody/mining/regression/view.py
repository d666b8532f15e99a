"""The charts and tables that a person is shown of an equation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import PERCENT, Format
from orebody.mining.regression.report import MOST_TOLD, Report

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_CURVE_POINTS, _MOST_DOTS = 80, 1000


def view_of(report: Report) -> Iterator[Block]:
    table = report.inference.coefficients
    yield from (
        Block("", chart=name) for name in ("fit", "coefficients") if name in charts_of(report)
    )
    hidden = ["z", "lower", "upper"] if "odds_ratio" in table else []
    table = table.drop(hidden)[[name for name in table.drop(hidden).columns if table[name].count()]]
    sizes = dict.fromkeys({*table.columns} - {"term", "t", "p_value", "class"}, Format(digits=4))
    yield Block("Coefficients", table=table, formats=sizes, most_rows=40)
    if report.effects.table.height > MOST_TOLD:
        yield Block(
            "Effects",
            "Each holds the other columns equal.",
            table=report.effects.table.select("effect"),
            most_rows=10,
        )
    if report.problem.goal.is_amount:
        yield Block("Analysis of variance", table=report.inference.anova())
    if "diagnostics" in charts_of(report):
        yield Block("The errors on its own rows", chart="diagnostics")


def charts_of(report: Report) -> dict[str, Callable[[], "Chart"]]:
    equation, charts = report.solution.equation, dict[str, Callable[[], "Chart"]]()
    is_single = len(equation.features) == len(equation.subjects) == 1
    if is_single and equation.features[0].type != "category":
        charts["fit"] = partial(_curve, report)
    elif len(equation.design) > 1:
        charts["coefficients"] = partial(_sizes, report)
    if report.checks and report.problem.goal.is_amount:
        charts["diagnostics"] = partial(_residuals, report)
    return charts


def _curve(report: Report) -> "Chart":
    from orebody.charts.regression import fitted_curve

    equation, goal = report.solution.equation, report.problem.goal
    (column,), feature = report.problem.columns_of(equation.features), equation.features[0]
    known = np.flatnonzero(np.isfinite(column))
    along = np.linspace(column[known].min(), column[known].max(), _CURVE_POINTS)
    fitted = equation.answer([along], len(along)).estimates[:, goal.positive]
    curve = pl.DataFrame({"x": along, "y": fitted} | equation.extras([along], len(along)))
    shown = np.random.default_rng(0).permutation(known)[:_MOST_DOTS]
    actual = report.problem.rows(shown).targets[:, goal.positive]
    title = goal.name if goal.is_amount else f"Chance of {goal.name} = {goal.names[goal.positive]}"
    band = "where 95% of new rows should fall" if goal.is_amount else "its 95% interval"
    remark = f"The band is {band}" if "lower" in curve else ""
    remark += f". A random {len(shown):,} of {len(known):,} rows" * (len(shown) < len(known))
    return fitted_curve(
        pl.DataFrame({"x": column[shown], "y": actual}),
        curve,
        (feature.name, title),
        goal.shown_as if goal.is_amount else PERCENT,
        feature.type == "date",
        remark,
    )


def _sizes(report: Report) -> "Chart":
    from orebody.charts.regression import effect_sizes

    equation, table = report.solution.equation, report.inference.coefficients
    design, outputs = equation.design, len(equation.subjects)
    steps = np.tile(np.where(design.is_dummy, 1, 2 * report.inference.spreads), outputs)
    names = pl.format("{}: {}", "class", "term") if outputs > 1 else pl.col("term")
    sizes = table.select(
        names.alias("term"), pl.col("estimate", "lower", "upper") * pl.Series(steps)
    )
    sizes = sizes.filter(pl.int_range(pl.len()) % len(design) > 0)
    subject = equation.subjects[0] if outputs == 1 else "the log odds"
    return effect_sizes(
        sizes, f"Change in {subject} for a category, or for two standard deviations of a number"
    )


def _residuals(report: Report) -> "Chart":
    from orebody.charts.regression import residual_panels

    assert report.checks
    return residual_panels(report.checks.rows, report.solution.equation.subjects[0])
