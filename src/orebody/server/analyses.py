"""Routes that run analyses, and read what they left."""

from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

import polars as pl
from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, model_validator

from orebody.analysis import registry
from orebody.analysis.index import ANALYSES
from orebody.analysis.reproduce import as_command, as_python
from orebody.project.workbench.desk import described
from orebody.project.workbench.runs import Run
from orebody.server.access import Analyst
from orebody.server.replies import as_json, download
from orebody.table.formats import parquet
from orebody.table.options import ReadOptions
from orebody.table.sources import open_location
from orebody.table.writers import write_batches

router = APIRouter(prefix="/api", tags=["analyses and runs"])

MOST_ROWS = 100_000

_USUAL = (
    "method",
    "type",
    "target",
    "k",
    "horizon",
    "text",
    "funnel",
    "probability",
    "minimize",
    "from_column",
    "to_column",
    "query",
    "basket",
    "item",
    "items",
    "model",
    "benefit",
    "cost",
    "color",
    "where",
)
_OF_SERIES = ("time", "value", "by", "every")


class Order(BaseModel):
    analysis: str = Field(description="Its name, or predict or retrain.", examples=["tree"])
    cube: str | None = Field(None, description="A cube or a dimension's table to read.")
    file: str | None = Field(None, description="Or a file of the project, such as data/a.csv.")
    site: str | None = Field(None, description="Or, for crawl, a public web address.")
    options: dict[str, Any] = Field(
        {}, description="As in Python. A model goes by the id of its run."
    )

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if [self.cube, self.file, self.site].count(None) != 2 or (self.site is None) == (
            self.analysis == "crawl"
        ):
            raise ValueError("name either a cube or a file, or for crawl a site")
        return self


@router.get("/analyses")
def list_analyses(_: Analyst) -> Response:
    """Each analysis, with the question that it answers and its options."""
    return as_json(described_analyses())


def described_analyses() -> list[dict[str, Any]]:
    def about(name: str) -> dict[str, Any]:
        analysis = registry.get(name)
        usual = {*analysis.example_options, *_USUAL, *_OF_SERIES * (analysis.takes == "series")}
        options = [
            asdict(each)
            | {
                "is_usual": each.required or each.name in usual,
                "is_for_files": each.name in ReadOptions.__annotations__,
            }
            for each in described(name)
        ]
        return {
            "name": name,
            "question": analysis.question,
            "takes": analysis.takes,
            "topic": ANALYSES[name].topic,
            "summary": analysis.summary,
            "options": options,
        }

    return list(map(about, ANALYSES))


@router.get("/columns")
def list_columns(desk: Analyst, file: str) -> Response:
    """The columns of a file of the project."""
    with desk.fence.standing():
        sheets = open_location(desk.file(file), {})
    return as_json(next(sheets[0].batches()).columns)


@router.post("/runs", status_code=202)
def start_run(desk: Analyst, order: Order) -> Run:
    """Starts an analysis in the background. Ask for the run until it is no longer running."""
    return desk.start(
        order.analysis,
        order.model_dump(include={"cube", "file", "site"}, exclude_none=True),
        order.options,
    )


@router.get("/runs")
def list_runs(desk: Analyst) -> list[Run]:
    """Every run and build, the latest first. With a row filter, only your own."""
    return desk.runs()


@router.get("/runs/{id}")
def get_run(desk: Analyst, id: str) -> Run:
    """Its progress, or its findings and metrics."""
    return desk.run(id)


@router.get("/runs/{id}/view")
def get_view(desk: Analyst, id: str) -> Response:
    """Its formatted tables, and its charts as Vega-Lite."""
    return FileResponse(desk.file_of(id, "view.json"), media_type="application/json")


@router.get("/runs/{id}/code")
def get_code(desk: Analyst, id: str) -> Response:
    """The command and the Python that do the same, from the project's folder."""
    run = desk.run(id)
    if run.analysis == "build":
        return as_json(
            {
                "command": as_command(
                    ["build"], {name: True for name, is_on in run.options.items() if is_on}
                ),
                "python": as_python("Project().build", [], run.options),
            }
        )
    return as_json(desk.recipes_for(run.analysis, run.data, run.options, run.snapshot))


@router.get("/runs/{id}/tables/{name}")
def get_table(
    desk: Analyst,
    id: str,
    name: str,
    format: Literal["json", "csv", "xlsx", "parquet"] = "json",
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    limit: Annotated[int, Query(ge=1, le=MOST_ROWS)] = 10_000,
) -> Response:
    """A page of one of its tables as JSON, or all of it as a file."""
    stored = desk.table_of(id, name)
    if format == "json":
        rows = pl.scan_parquet(stored, glob=False)
        return as_json(
            {
                "count": rows.select(pl.len()).collect().item(),
                "rows": rows.slice(offset, limit).collect(),
            }
        )
    batches = parquet.open_sheet(stored, {}).batches
    return download(name, format, lambda path: write_batches(path, name, batches(), {}))


@router.post("/runs/{id}/stop", status_code=204)
def stop_run(desk: Analyst, id: str) -> None:
    """Asks it to stop. A build that stops changes nothing."""
    desk.stop(id)


@router.delete("/runs/{id}", status_code=204)
def delete_run(desk: Analyst, id: str) -> None:
    """Removes it, with its model."""
    desk.delete(id)
