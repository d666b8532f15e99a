"""`train`: one method's model, tested on unseen rows and explained."""

from datetime import timedelta
from typing import Annotated, Literal, Unpack

import polars as pl
from pydantic import Field

from orebody.analysis.inputs import Data
from orebody.analysis.options import Many, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.durations import in_words
from orebody.core.errors import LimitError
from orebody.core.progress import step
from orebody.core.words import capitalized
from orebody.mining.classifiers.methods import Learner, MethodName, Size
from orebody.mining.classifiers.report import Report, score_row
from orebody.mining.classifiers.settings import Kernel, Settings
from orebody.models.boundary import Boundary, boundary_columns
from orebody.models.options import Predictive
from orebody.models.problem import Target
from orebody.models.study import Study
from orebody.prepare.scaling import Scale

LONGEST = 1800  # seconds that a run may be expected to take, unless it names its own sample

_OFFERED = 120  # seconds


@analysis(takes="table", example=("weather.csv", {"target": "Play", "method": "bayes"}))
def train(
    data: Data,
    *,
    target: Target,
    method: Annotated[MethodName, option("The algorithm.")] = "forest",
    scale: Annotated[
        Scale | None, option("How to scale numbers, where distance matters; standard by default.")
    ] = None,
    neighbors: Annotated[
        int | None,
        option("The rows that vote in knn. Chosen on held-out rows if unset.", ge=1, le=10_000),
    ] = None,
    kernel: Annotated[Kernel | None, option("The shape of svm's boundary; rbf by default.")] = None,
    margin_cost: Annotated[
        float | None,
        option(
            "C: what svm pays for a row inside its margin. Chosen on held-out rows if unset.",
            ge=1e-9,
            le=1e9,
        ),
    ] = None,
    bandwidth: Annotated[
        float | None,
        option("The width of the bell in svm, rbf or pnn, in scaled units.", ge=1e-9, le=1e15),
    ] = None,
    hidden: Annotated[
        Many[Annotated[int, Field(ge=1, le=2000)]],
        option("The units in a hidden layer of mlp or rbf.", title="UNITS", max_length=8),
    ] = (),
    trees: Annotated[
        int | None, option("The trees in a forest, or the rounds of boost.", ge=1, le=5000)
    ] = None,
    max_rules: Annotated[
        int | None, option("The most rules in a genetic list; 6 by default.", ge=1, le=40)
    ] = None,
    laplace: Annotated[bool, option("Add one to each count, so that no chance is zero.")] = True,
    select: Annotated[
        Literal["genetic"] | None, option("Search for the best columns to use.")
    ] = None,
    sample: Annotated[int | None, option("Learn from at most this many random rows.", ge=2)] = None,
    boundary: Boundary = (),
    **shared: Unpack[Predictive],
) -> Result:
    """Learns a class or an amount by one method, tests it on unseen rows, and explains it."""
    settings = Settings(
        scale, neighbors, kernel, margin_cost, bandwidth, list(hidden), trees, max_rules, laplace
    )
    learner, study = Learner(method, settings, select, sample), Study.of(data, target, shared)
    learner.check(study.problem)
    boundary_columns(study.problem, boundary, [])
    if sample is None:
        _refuse_if_slow(learner, study)
    with step(f"Learning {learner.method.title}"):
        fitted = learner.fit(study.problem)
    report = Report(study, learner, fitted, study.test(learner.fit, fitted), boundary)

    def leaderboard() -> pl.DataFrame:
        scores = score_row(report.held.scores) if report.held else {}
        return pl.DataFrame([{"method": method, **scores, "description": fitted.describe()}])

    opening = f"A {fitted.describe()} predicts {fitted.goal.name}."
    result = Result(
        f"{capitalized(learner.method.title)} for {fitted.goal.name} in {study.table.name}",
        findings=lambda: [opening, *report.findings()],
        notes=list(report.notes()),
        metrics=report.metrics,
        tables={"leaderboard": leaderboard, **report.tables()},
        charts=report.charts(),
        formats=report.formats,
        view=lambda: list(report.view()),
        steps=lambda: report.showing.steps(),
        model=report.model(),
    )
    result.inputs = study.inputs
    return result


def _refuse_if_slow(learner: Learner, study: Study) -> None:
    size, fits = Size.of(study.problem), 1 + len(study.splits)
    if (seconds := learner.seconds(size) * fits) <= LONGEST:
        return
    way_out = "Use fewer columns or classes, or another method."
    if rows := learner.rows_within(size, _OFFERED / fits):
        way_out = f"With --sample {rows} it would take a minute or two."
    span = timedelta(minutes=float(f"{min(seconds / 60, 1e8):.1g}"))
    raise LimitError(
        f"On {size.rows:,} rows, {learner.method.title} would take about {in_words(span)}. "
        f"{way_out} To wait for it all the same, give --sample {size.rows}."
    )
