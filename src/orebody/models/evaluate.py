"""`evaluate`: how good some predictions are, what they are worth, and whether a model has aged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import STRENGTH, counted
from orebody.models.assessment import FORMATS, Assessment
from orebody.models.drift import Shift, decay
from orebody.models.given import assess_columns
from orebody.models.goal import Goal
from orebody.models.memory import flattery
from orebody.models.model import Model, beside
from orebody.models.options import Weight
from orebody.models.profit import Campaign
from orebody.models.stored import load_model
from orebody.models.testing import encoded, scored_on
from orebody.prepare.shares import Positive, positive_class
from orebody.table.table import Table

if TYPE_CHECKING:
    from orebody.charts.theme import Chart


@analysis(takes="table", example=("responses.csv", {"actual": "Actual", "predicted": "Predicted"}))
def evaluate(
    data: Data,
    *,
    actual: Annotated[
        str | None,
        option("The column of true outcomes; by default the model's target.", picks="column"),
    ] = None,
    predicted: Annotated[
        str | None,
        option(
            "The column of predictions, or of the positive class's probability.", picks="column"
        ),
    ] = None,
    score: Annotated[
        str | None,
        option(
            "A column that is higher for likelier positives; by default probability_CLASS.",
            picks="column",
        ),
    ] = None,
    model: Annotated[
        Any, option("A saved model to make the predictions with.", title="MODEL")
    ] = None,
    positive: Positive = None,
    weight: Weight = None,
    benefit: Annotated[
        float | None,
        option("What reaching one positive row brings, before the cost.", gt=0, le=1e15),
    ] = None,
    cost: Annotated[
        float | None, option("What it costs to contact one row.", ge=0, le=1e15)
    ] = None,
    **common: Unpack[Common],
) -> Result:
    """Scores predictions, or a saved model on new rows, and finds whom it pays to contact."""
    if (benefit is None) != (cost is None):
        raise InputError("A profit curve needs both --benefit and --cost.")
    if model is None:
        assessment, table = assess_columns(
            load(data, common), actual, predicted, score, positive, weight, common.get("kind")
        )
        return _result(_Judged(assessment, table, table.use_all), benefit, cost)
    if predicted or score:
        raise InputError("--model makes the predictions, so leave out --predicted and --score.")
    opened = load_model(model)
    goal = replace(opened.goal, name=actual or opened.goal.name)
    if positive is not None:
        goal = replace(goal, positive=positive_class(goal.names, np.zeros(0), positive, goal.name))
    known = [goal.source, *(spread.feature for spread in opened.training.spreads)]
    table = load(data, opened.reading(data, common, known))
    table.require_rows(1, "Evaluating")
    if not opened.fitted.has_target:
        if actual or benefit is not None:
            raise InputError(
                "Segments have no right answer, so --actual and --benefit do not apply."
            )
        result = _without_outcomes(opened, table, Shift(opened, table), None)
    elif actual is None and not (find(goal.name, table.names) and table.use(goal.name).count()):
        result = _without_outcomes(opened, table, Shift(opened, table), benefit)
    else:
        judged = _of_model(opened, table, goal, weight)
        result = _result(judged, benefit, cost, Shift(opened, judged.table))
    result.notes += opened.notes
    result.inputs = opened.files
    return result


@dataclass(frozen=True, eq=False)
class _Judged:
    assessment: Assessment
    table: Table
    rows: Callable[[], pl.DataFrame]  # as they were scored


def _of_model(model: Model, table: Table, goal: Goal, weight: str | None) -> _Judged:
    if weight is None and (usual := model.options.get("weight")):
        weight = find(usual, table.names)
    held = scored_on(table, model.fitted, model.training.baseline, weight, goal)
    table, count = held.table, len(held.rows)
    return _Judged(
        Assessment(held.scores, f"these {counted(count, 'row')}"),
        table,
        lambda: beside(table, model.scored(encoded(table, model.fitted), count, explain=False)),
    )


def _shift_block(shift: Shift) -> Block:
    shown = shift.columns.with_columns(shifted=pl.when("shifted").then(pl.lit("yes")))
    return Block(
        "Columns against the training rows",
        table=shown,
        formats={"stability_index": STRENGTH},
        most_rows=10,
    )


def _without_outcomes(model: Model, table: Table, shift: Shift, benefit: float | None) -> Result:
    lacking = f"{table.name} has no {model.goal.name}"
    if benefit is not None:
        raise InputError(
            f"{lacking}, which a profit curve needs. `orebody predict --top` ranks such rows."
        )
    encoded(table, model.fitted)
    return Result(
        f"How {table.name} differs from the model's training rows",
        findings=[
            *shift.findings(),
            *[
                f"{lacking}, so the predictions cannot be scored. If it goes by another name, pass "
                "--actual."
            ]
            * model.fitted.has_target,
        ],
        notes=table.notes,
        metrics={
            "rows": table.frame.height,
            "shifted_columns": int(shift.columns["shifted"].sum()),
        },
        tables={"shift": shift.columns},
        view=lambda: [_shift_block(shift)],
    )


def _result(
    judged: _Judged, benefit: float | None, cost: float | None, shift: Shift | None = None
) -> Result:
    assessment, scores = judged.assessment, judged.assessment.scores
    goal, findings = scores.goal, assessment.findings()
    metrics = {"rows": len(scores.actual), **scores.metrics}
    tables: dict[str, Any] = assessment.tables()
    charts: dict[str, Callable[[], Chart]] = assessment.charts()
    main_chart = next(iter(charts))
    blocks: list[Callable[[], Block]] = [lambda: replace(assessment.main_block(), chart=main_chart)]
    if not goal.is_amount:
        metrics["positive"] = goal.names[goal.positive]

    if benefit is not None and cost is not None:
        if scores.ranking is None:
            raise InputError(
                f"A profit curve needs rows of the positive class of {goal.name}, and rows of "
                "another."
            )
        campaign = Campaign(scores, scores.ranking, benefit, cost, assessment.has_probabilities)
        findings, metrics = [*campaign.findings(), *findings], metrics | campaign.metrics()
        # Whom to contact is then the answer, so it is what a CSV file or a picture gets.
        tables = {
            "contacts": lambda: campaign.contacts(judged.rows()),
            "profit": campaign.curve,
        } | tables
        charts = {"profit": campaign.chart} | charts
        blocks.insert(0, lambda: Block("", chart="profit"))
    findings += assessment.further_findings()

    if shift:
        if flattering := flattery(shift.model.training.memory.recognizes(judged.table)):
            metrics["decayed"], findings = None, findings + flattering
        aged = decay(shift.model, scores.metrics)
        if aged.is_real or "decayed" not in metrics:
            metrics["decayed"] = aged.is_real
            findings.insert(0 if aged.is_real else len(findings), aged.finding)
        findings += shift.findings()
        metrics["shifted_columns"], tables["shift"] = (
            int(shift.columns["shifted"].sum()),
            shift.columns,
        )

    return Result(
        f"How well {goal.name} is predicted in {judged.table.name}",
        findings=findings,
        notes=judged.table.notes,
        metrics=metrics,
        tables=tables,
        charts=charts,
        formats=FORMATS,
        view=lambda: [
            *(block() for block in blocks),
            *assessment.further_blocks(),
            *([_shift_block(shift)] if shift else []),
        ],
        steps=lambda: [assessment.working()],
    )
