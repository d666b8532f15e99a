"""Routes for the files, the project file and the warehouse."""

import dataclasses
from functools import lru_cache
from typing import Any, Literal

import anyio
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from orebody.analysis.render.view import view_of
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.files import replacing
from orebody.core.words import label, shortened
from orebody.prepare.profile import profile
from orebody.project.workbench import draft, sources
from orebody.project.workbench.runs import Run
from orebody.project.workbench.settings import Settings
from orebody.server.access import Admin, Everything, Unfiltered, Viewer
from orebody.server.replies import as_json, download, in_time
from orebody.table.formats.database import public_name
from orebody.table.kinds import Kind
from orebody.table.table import Table
from orebody.warehouse.definition import Source

router = APIRouter(prefix="/api", tags=["data"])

_SHOWN_ROWS = 5  # each stands for ten on a page


class SourceSettings(BaseModel):
    """Only those that are given change. Null takes one away."""

    kind: dict[str, Kind] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    recipe: list[Any] | None = None


class ProjectText(BaseModel):
    text: str
    before: str = Field(description="The text that was edited, so that no other change is lost.")


class Draft(BaseModel):
    text: str
    change: draft.MeasureChange | None = None


class Sql(BaseModel):
    query: str


@router.get("/project")
def describe_project(desk: Viewer) -> Response:
    """Its name, its latest snapshot and who you are. An admin gets its sources and its file too."""
    account, name = desk.account, desk.project_name
    found: dict[str, Any] = {
        "name": name,
        "snapshot": desk.snapshot,
        "account": dataclasses.asdict(account),
    }
    if not account.can("analyst", all_rows=True):
        return as_json(found | {"files": []})
    bench = desk.whole()
    found["files"] = sources.files_in(bench.home)
    if account.can("admin"):
        text = bench.settings.text()
        found |= _summary(bench.settings, text) | {"text": text}
    return as_json(found)


@lru_cache(1)
def _summary(settings: Settings, text: str) -> dict[str, Any]:
    """Every page asks, and YAML is slow to parse, so it is kept until the text changes."""
    found: dict[str, Any] = {
        "name": settings.home.name,
        "sources": [],
        "has_model": False,
        "problem": None,
    }
    try:
        content = settings.content()
        found["name"] = str(content.get("name") or settings.home.name)
        found["has_model"] = bool(content.get("cubes"))
        listed = settings.sources().items()
        return found | {"sources": [{"name": name, "place": _place(each)} for name, each in listed]}
    except InputError as error:
        return found | {"problem": str(error)}


def _place(source: Source) -> str:
    places = source.get("path") or [public_name(source.get("url", ""))]
    return ", ".join(filter(None, [*places, source.get("sheet"), source.get("table")]))


@router.put("/files/{name}")
async def upload(
    bench: Everything, name: str, request: Request, replace: bool = False, as_source: bool = True
) -> Response:
    """Stores the request's body, of up to 2 GB, as data/NAME, and makes sources of its tables."""
    path = sources.upload_path(bench.home, name, as_source)
    if (existed := path.exists()) and not replace:
        raise HTTPException(409, f"The project already has a file {name}.")
    with replacing(path) as scratch:
        async with await anyio.open_file(scratch, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        if existed:  # so that a sound file is never lost to an unsound one
            await anyio.to_thread.run_sync(sources.require_readable, scratch, name)
    try:
        added = (
            await anyio.to_thread.run_sync(sources.add_file, bench.settings, path)
            if as_source
            else []
        )
    except InputError:
        if not existed:
            path.unlink()
        raise
    return as_json({"file": path.relative_to(bench.home).as_posix(), "sources": added})


@router.get("/sources/{name}")
def describe_source(bench: Everything, name: str) -> Response:
    """How a source is read and cleaned, with the profile of its first 200,000 rows or so."""
    name, source = sources.source_named(bench.settings, name)
    table = sources.read_source(bench.settings, name, source)
    columns = [
        {
            "name": each,
            "kind": table.kind(each),
            "doubt": table.about(each).doubt,
            "examples": _examples(table, each),
        }
        for each in table.names
    ]
    settings = {key: source.get(key) for key in SourceSettings.model_fields}
    reply: dict[str, Any] = {
        "name": name,
        "columns": columns,
        "notes": table.notes,
        "settings": settings,
    }
    try:
        cleaned = bench.settings.recipe(source).run(table).table
        rows = Result(
            "",
            formats={
                each.name: cleaned.format(each.name)
                for each in cleaned.use_all()
                if each.dtype.is_numeric()
            },
            view=lambda: [Block("", table=cleaned.frame, most_rows=_SHOWN_ROWS)],
        )
        reply |= {
            "cleaned_columns": cleaned.frame.columns,
            "rows": view_of(rows),
            "profile": view_of(profile(dataclasses.replace(cleaned, notes=()))),
        }
    except InputError as error:
        reply["problem"] = str(error)
    return as_json(reply)


def _examples(table: Table, name: str) -> list[str]:
    return [
        shortened(label(each), 40)
        for each in table.frame[name]
        .drop_nulls()
        .head(200)
        .unique(maintain_order=True)
        .head(3)
        .to_list()
    ]


@router.patch("/sources/{name}", status_code=204)
def change_source(bench: Everything, name: str, settings: SourceSettings) -> None:
    """Corrects how a source is read, or sets its cleaning steps."""
    sources.change_source(bench.settings, name, settings.model_dump(exclude_unset=True))


@router.post("/project/proposal")
def propose_model(bench: Everything) -> Response:
    """The text of a project file for the sources as they are. Nothing is saved."""
    return as_json({"text": sources.propose(bench.settings)})


@router.post("/project/outline")
def outline_model(_: Admin, asked: Draft) -> Response:
    """The cubes in the text of a project file, after any change to a measure. Nothing is saved."""
    text = draft.changed(asked.text, asked.change) if asked.change else asked.text
    return as_json({"text": text, "cubes": draft.outline(text)})


@router.put("/project/file", status_code=204)
def save_project_file(bench: Everything, edited: ProjectText) -> None:
    """Replaces orebody.yaml, if the new text is sound."""
    bench.settings.replace(edited.text, edited.before)


@router.post("/builds", status_code=202)
def start_build(bench: Everything, full: bool = False) -> Run:
    """Loads what has changed, in the background."""
    return bench.build(full=full)


@router.get("/catalog")
def catalog(bench: Unfiltered) -> Response:
    """The tables, columns and measures, with a diagram, formatted."""
    return as_json(view_of(bench.project.catalog()))


@router.get("/history")
def history(bench: Unfiltered) -> Response:
    """The snapshots, formatted."""
    return as_json(view_of(bench.project.history()))


@router.post("/sql")
def run_sql(
    bench: Unfiltered, sql: Sql, format: Literal["json", "view", "csv", "xlsx"] = "json"
) -> Response:
    """One query that reads the warehouse's tables. `view` gives the first 500 rows, formatted."""
    result = in_time(lambda: bench.project.sql(sql.query))
    if format in ("csv", "xlsx"):
        return download("query", format, result.save)
    return (
        as_json(view_of(result))
        if format == "view"
        else Response(result.to_json(), media_type="application/json")
    )
