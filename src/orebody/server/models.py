"""Routes for the models that runs have made. A model goes by the id of its run."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from orebody.core.words import label
from orebody.models.export import export
from orebody.models.model import Model
from orebody.models.stored import load_model
from orebody.server.access import Analyst
from orebody.server.replies import as_json, download

router = APIRouter(prefix="/api/models", tags=["predictions"])

MOST_ROWS = 10_000

_MOST_MEMBERS = 1000


class Rows(BaseModel):
    rows: list[dict[str, str | bool | int | float | None]] = Field(
        min_length=1, max_length=MOST_ROWS
    )
    explain: bool = False


@lru_cache(8)
def _opened(path: Path) -> Model:
    return load_model(path)


def _model(desk: Analyst, id: str) -> Model:
    return _opened(desk.file_of(id, "model.json"))


@router.get("/{id}")
def describe_model(desk: Analyst, id: str) -> Response:
    """What it predicts, and the columns that it needs, each with a typical value."""
    model = _model(desk, id)
    spreads = {each.feature.name: each for each in model.training.spreads}
    features = [
        {
            "name": each.name,
            "type": each.type,
            "members": each.members[:_MOST_MEMBERS],
            "typical": spreads[each.name].typical,
        }
        for each in model.features
        if not each.term
    ]
    texts = dict.fromkeys(each.source for each in model.features if each.term)
    features += [{"name": name, "type": "text", "members": (), "typical": None} for name in texts]
    about = {
        "target": model.goal.name,
        "classes": model.goal.names,
        "description": model.fitted.describe(),
        "has_target": model.fitted.has_target,
    }
    return as_json(
        about | {"features": features, "rows": model.training.rows, "notes": model.notes}
    )


@router.post("/{id}/predictions")
def predict_rows(desk: Analyst, id: str, given: Rows) -> Response:
    """Scores up to 10,000 rows. For more, start a run of predict."""
    # As text, so that a column may mix 1 and "1", and is typed as a file's would be.
    texts = [
        {name: None if value is None else label(value) for name, value in row.items()}
        for row in given.rows
    ]
    scored = _model(desk, id).predict(texts, explain=given.explain)
    names = {name for row in given.rows for name in row}
    added = scored[:, len(names) :].to_dicts()
    return as_json(
        {"predictions": [row | more for row, more in zip(given.rows, added, strict=True)]}
    )


@router.get("/{id}/export")
def export_model(
    desk: Analyst,
    id: str,
    format: Literal["sql", "rules", "model"] = "sql",
    dialect: Literal["duckdb", "postgres", "sqlite", "spark"] = "duckdb",
    table: str | None = None,
) -> Response:
    """The model as SQL, as rules, or as its own file."""
    model = _model(desk, id)
    if format == "model":
        return download(model.goal.name, "model", model.save)
    return Response(
        export(model, format=format, dialect=dialect, table=table), media_type="text/plain"
    )
