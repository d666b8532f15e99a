"""Routes that ask questions of cubes."""

import json
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from fastapi import Query as InAddress
from pydantic import BaseModel, Field

from orebody.analysis.render.view import view_of
from orebody.analysis.result import Block, Result
from orebody.charts.export import to_picture, to_spec
from orebody.core.errors import InputError
from orebody.core.words import counted, label
from orebody.cube.cells import answer
from orebody.cube.charting.chart import parse_bands
from orebody.cube.charting.names import ChartType
from orebody.cube.charting.types import NEEDS, Drawing, obstacle, suggested
from orebody.cube.evaluate import Budget
from orebody.cube.facts import fact_table
from orebody.cube.menu import menu_of
from orebody.cube.outline import MOST_CELLS, opened, outline
from orebody.cube.query import Query
from orebody.cube.trail import breadcrumbs, drilled
from orebody.project.workbench.runs import Run
from orebody.server.replies import QUERY_SECONDS, Open, as_json, download, in_time

router = APIRouter(prefix="/api", tags=["cubes"])

MOST_FACTS, MOST_MEMBERS = 500, 300

_BUDGET = Budget(seconds=QUERY_SECONDS, cells=MOST_CELLS)
_TEXT = "A query as text, such as cube=sales&measures=revenue&rows=country&is.year=2025."


class Asked(BaseModel):
    query: str = Field(description=_TEXT)


class Exploring(Asked):
    view: Literal["table", "chart"] = "table"
    toggled: list[tuple[str, ...]] = Field([], description="The paths of rows opened or closed.")
    type: ChartType | None = None
    bands: str | None = None
    width: int = Field(760, ge=280, le=2400)


class AtCell(Asked):
    row: str = Field("{}", description="The members of its row, as the grid gave them.")
    column: str = "{}"


@router.get("/cubes")
def list_cubes(bench: Open) -> Response:
    """Each cube and dimension table, with its measures and levels."""
    return as_json([menu_of(bench.project.cube(name).star) for name in bench.project.tables()])


@router.get("/cubes/{cube}/pivot")
def pivot_cube(
    bench: Open,
    cube: str,
    measure: Annotated[list[str] | None, InAddress()] = None,
    rows: Annotated[list[str] | None, InAddress()] = None,
    columns: Annotated[list[str] | None, InAddress()] = None,
    where: Annotated[list[str] | None, InAddress(description="Such as country=UK.")] = None,
    totals: bool = False,
    query: Annotated[str | None, InAddress(description=_TEXT)] = None,
    as_of: str | None = None,
) -> Response:
    """Measures by levels, as `orebody pivot --json` prints them."""
    asked = {
        "measure": measure,
        "rows": rows,
        "columns": columns,
        "where": where,
        "totals": totals,
        "query": query,
    }
    result = bench.project.cube(cube, as_of).pivot(
        **asked, timeout=QUERY_SECONDS, max_cells=MOST_CELLS
    )
    return Response(result.to_json(), media_type="application/json")


@router.get("/cubes/{cube}/members")
def list_members(bench: Open, cube: str, level: str, search: str = "", query: str = "") -> Response:
    """The first 300 members of a level, of those that contain `search`."""
    asked = bench.project.cube(cube)
    known = asked.from_text(query).question if query else asked.question
    asked = asked.asking(groups=known.groups, bins=known.bins, rows=(level,), measures=("count",))
    cells = answer(asked.star, asked.question, Budget(seconds=QUERY_SECONDS))
    members = (
        None if each is None else label(each)
        for each in cells.values[cells.plan.rows[-1].name].unique(maintain_order=True)
    )
    found = [each for each in members if search.casefold() in label(each).casefold()]
    return as_json({"members": found[:MOST_MEMBERS], "count": len(found)})


@router.post("/explore")
def explore(bench: Open, asked: Exploring) -> Response:
    """A query as a grid of formatted cells, or as a Vega-Lite chart."""
    query = bench.project.query(asked.query)
    reply: dict[str, Any] = {"breadcrumbs": breadcrumbs(query)}
    analysis, options = "pivot", _as_options(opened(query, asked.toggled))
    if asked.view == "table":
        reply["grid"] = outline(query, set(asked.toggled), _BUDGET)
    else:
        drawing = _drawing(query, asked)
        reply |= {
            "type": drawing.type,
            "obstacles": {each: obstacle(drawing.cells, each) for each in NEEDS},
            "notes": drawing.cells.notes,
        }
        try:
            reply["chart"] = to_spec(drawing.chart())
        except InputError as error:  # the other types are still on offer
            reply["obstacle"] = str(error)
        analysis, options = (
            "chart",
            {"query": query.to_text(), "type": drawing.type}
            | ({"bands": asked.bands} if drawing.bands else {}),
        )
    return as_json(reply | bench.recipes_for(analysis, {"cube": query.star.facts}, options))


def _drawing(query: Query, asked: Exploring) -> Drawing:
    cells = answer(query.star, query.totals(False).question, _BUDGET)
    type = asked.type or suggested(cells)
    return Drawing(
        cells, type, asked.width, parse_bands(asked.bands or None) if type == "dial" else None
    )


def _as_options(query: Query) -> dict[str, Any]:
    """The options that a person would type, or for an intricate question its text."""
    question = query.question
    plain = {
        "measure": list(question.measures),
        "rows": list(question.rows),
        "columns": list(question.columns),
    }
    where = [f"{each.name}{each.operator}{each.value}" for each in question.conditions]
    with suppress(InputError):
        typed = (
            Query(query.star)
            .measure(*question.measures)
            .rows(*question.rows)
            .columns(*question.columns)
            .where(where)
            .totals(question.totals)
        )
        if typed.question == question:
            return {
                name: value
                for name, value in (plain | {"where": where, "totals": question.totals}).items()
                if value
            }
    return {"query": query.to_text()}


def _members(text: str) -> dict[str, Any]:
    try:
        members = json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError):
        members = None
    if not isinstance(members, dict) or any(
        isinstance(each, dict | list) for each in members.values()
    ):
        raise InputError('A cell\'s members are a JSON object, such as {"country": "UK"}.')
    return {
        name: float(each)
        if isinstance(each, Decimal) and Decimal(repr(float(each))) == each
        else each
        for name, each in members.items()
    }


@router.post("/explore/drill")
def drill(bench: Open, cell: AtCell) -> Response:
    """The query one level inside a cell, or null where only its facts lie below."""
    inside = drilled(bench.project.query(cell.query), _members(cell.row) or _members(cell.column))
    return as_json({"query": inside and inside.to_text()})


@router.post("/explore/facts")
def facts(bench: Open, cell: AtCell) -> Response:
    """The first 500 facts of a cell, formatted."""
    query, members = bench.project.query(cell.query), _members(cell.row) | _members(cell.column)
    table = in_time(
        lambda: fact_table(
            query.star, query.question, query.name, cell=members, limit=MOST_FACTS + 1
        )
    )
    rows = table.frame.head(MOST_FACTS)
    count = (
        f"The first {MOST_FACTS} facts"
        if table.frame.height > MOST_FACTS
        else counted(rows.height, "fact")
    )
    result = Result(
        f"{count} of {', '.join(map(label, members.values())) or query.name}",
        formats={each.name: table.format(each.name) for each in rows if each.dtype.is_numeric()},
        view=lambda: [Block("", table=rows, most_rows=MOST_FACTS)],
    )
    return as_json(view_of(result))


@router.post("/explore/export/{format}")
def export(
    bench: Open, format: Literal["xlsx", "csv", "png", "svg", "pdf"], asked: Exploring
) -> Response:
    """A query's cells, or its chart, as a file."""
    query = bench.project.query(asked.query)
    shown = opened(query, asked.toggled) if asked.view == "table" else query
    result = shown.pivot(timeout=QUERY_SECONDS)
    if format in ("xlsx", "csv"):
        return download(result.title, format, result.save)
    picture = to_picture(_drawing(query, asked).chart(), f".{format}")
    return download(result.title, format, lambda path: path.write_bytes(picture))


@router.post("/explore/save", status_code=202)
def save_to_model(bench: Open, asked: Asked) -> Run:
    """Writes a query's formulas, groups and bins to the project file, and starts a build."""
    return bench.save_additions(bench.project.query(asked.query))
