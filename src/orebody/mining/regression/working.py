"""The working behind an equation, as a textbook would set it out."""

from collections.abc import Iterator

import numpy as np

from orebody.analysis.result import Block
from orebody.core.words import STRENGTH, Format, figure
from orebody.mining.regression.report import Report


def working(report: Report) -> Iterator[Block]:
    equation, found = report.solution.equation, report.inference.metrics
    if report.solution.moves or report.solution.trials:
        rule = (
            "Each step adds or removes the term that lowers BIC most."
            if report.solution.moves
            else "Each penalty is tried on rows that the fit has not seen."
        )
        yield Block(
            "Choosing",
            rule,
            table=report.selection(),
            formats={"penalty": Format(places=6), "held_out_loss": Format(places=4)},
        )
    if not equation.goal.is_amount:
        text = (
            "The coefficients make the observed classes likeliest, and are found by Newton's "
            "method. A class has a chance in proportion to e to the power of its log odds, and "
            "an odds ratio is e to the power of a coefficient."
        )
        yield Block("The equation", text, outline=equation.as_rules())
        return
    if "r" in found:
        yield _by_hand(report)
    sst, sse = figure(found["sst"]), figure(found["sse"])
    text = (
        "The coefficients make the sum of squared errors, SSE, least. SST is that sum around "
        "the "
        f"mean, and SSR = SST − SSE. R² = 1 − SSE / SST = 1 − {sse} / {sst} = "
        f"{found['r_squared']:.4f}."
    )
    yield Block("The equation", text, outline=equation.as_rules())
    if report.checks:
        rows = report.checks.rows
        yield Block(
            "Each row",
            table=rows[:30],
            full_size=rows.shape,
            most_rows=30,
            formats=dict.fromkeys(["leverage", "cooks_distance"], STRENGTH),
        )


def _by_hand(report: Report) -> Block:
    equation, size = report.solution.equation, report.problem.size
    spread, (intercept, slope) = (
        report.inference.spreads[1] ** 2 * size,
        report.inference.estimates[0],
    )
    assert report.inference.amounts is not None
    y = float(np.average(report.inference.amounts, weights=report.problem.weights))
    own = equation.design.variables[0]
    x = float(
        np.average(
            own.values(report.problem.columns_of(equation.features)[0]),
            weights=report.problem.weights,
        )
    )
    return Block(
        "The line by hand",
        f"With x for {equation.labels[1]} and y for {equation.subjects[0]}, the means are "
        f"{figure(x)} and {figure(y)}. "
        f"Slope = Σ(x − x̄)(y − ȳ) / Σ(x − x̄)² = {figure(slope * spread)} / {figure(spread)} "
        f"= {figure(slope)}. "
        f"Intercept = ȳ − slope × x̄ = {figure(intercept)}.",
    )
