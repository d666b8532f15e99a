"""The commands that take a saved model."""

from collections.abc import Callable
from typing import Any

import click

from orebody.analysis.registry import options_of
from orebody.analysis.result import Result
from orebody.cli.analyses import IN_PROJECT, given_options, locate, parameter
from orebody.cli.others import command
from orebody.cli.run import deliver, run
from orebody.models import export as exporting
from orebody.models.predict import predict as predicting
from orebody.models.retrain import retrain as retraining
from orebody.table.values import json_text

_MODEL = click.Argument(["model"], type=click.Path())


def _on_data(function: Callable[..., Result], example: str) -> click.Command:
    def call(model: str, data: str, project: str | None, as_json: bool, **values: Any) -> None:
        given = given_options(values)
        deliver(lambda: function(model, locate(data, project), **given), as_json, given.get("out"))

    call.__name__ = function.__name__
    data = click.Argument(["data"], type=click.Path(allow_dash=True))
    return command(
        example, _MODEL, data, *map(parameter, options_of(function).described()), IN_PROJECT
    )(call)


predict = _on_data(predicting, "orebody predict churn.model customers.csv --out scored.csv")
retrain = _on_data(retraining, "orebody retrain churn.model latest.csv --save churn-2.model")


@command(
    "orebody export churn.model --dialect postgres --table customers",
    _MODEL,
    *map(parameter, exporting.EXPORT_OPTIONS.described()),
)
def export(model: str, as_json: bool, **values: Any) -> None:
    given = given_options(values)
    text = run(lambda: exporting.export(model, **given))
    if as_json:
        empty: dict[str, Any] = {"findings": [], "notes": [], "metrics": {}}
        text = json_text(
            {"analysis": "export", "options": given, **empty, "tables": {"text": [{"text": text}]}}
        )
    elif "out" in given:
        text = f"Wrote {given['out']}"
    click.echo(text)
