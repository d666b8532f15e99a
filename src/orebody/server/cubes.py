"""Routes that ask questions of cubes."""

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
from orebody.cube.typed import as_options
from orebody.project.workbench.runs import Run
from orebody.server.access import Everything, Viewer
from orebody.server.replies import QUERY_SECONDS, as_json, download, in_time, members_of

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
    as_of: int | None = Field(None, description="The snapshot; by default the latest.")


@router.get("/cubes")
def list_cubes(desk: Viewer) -> Response:
    """Each cube and dimension table, with its measures and levels."""
    cubes = desk.cubes() if desk.snapshot else None
    return as_json([menu_of(cubes.stars[name]) for name in cubes.names()] if cubes else [])


@router.get("/cubes/{cube}/pivot")
def pivot_cube(
    desk: Viewer,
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
    result = (
        desk.cubes(as_of).cube(cube).pivot(**asked, timeout=QUERY_SECONDS, max_cells=MOST_CELLS)
    )
    return Response(result.to_json(), media_type="application/json")


@router.get("/cubes/{cube}/members")
def list_members(
    desk: Viewer, cube: str, level: str, search: str = "", query: str = ""
) -> Response:
    """The first 300 members of a level, of those that contain `search`."""
    asked = desk.cubes().cube(cube)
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
def explore(desk: Viewer, asked: Exploring) -> Response:
    """A query as a grid of formatted cells, or as a Vega-Lite chart."""
    query = desk.cubes().query(asked.query)
    reply: dict[str, Any] = {"breadcrumbs": breadcrumbs(query)}
    analysis, options = "pivot", as_options(opened(query, asked.toggled))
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
    return as_json(reply | desk.recipes_for(analysis, {"cube": query.star.facts}, options))


def _drawing(query: Query, asked: Exploring) -> Drawing:
    cells = answer(query.star, query.totals(False).question, _BUDGET)
    type = asked.type or suggested(cells)
    return Drawing(
        cells, type, asked.width, parse_bands(asked.bands or None) if type == "dial" else None
    )


@router.post("/explore/drill")
def drill(desk: Viewer, cell: AtCell) -> Response:
    """The query one level inside a cell, or null where only its facts lie below."""
    inside = drilled(
        desk.cubes(cell.as_of).query(cell.query), members_of(cell.row) or members_of(cell.column)
    )
    return as_json({"query": inside and inside.to_text()})


@router.post("/explore/facts")
def facts(desk: Viewer, cell: AtCell) -> Response:
    """The first 500 facts of a cell, formatted."""
    query, members = (
        desk.cubes(cell.as_of).query(cell.query),
        members_of(cell.row) | members_of(cell.column),
    )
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
    desk: Viewer, format: Literal["xlsx", "csv", "png", "svg", "pdf"], asked: Exploring
) -> Response:
    """A query's cells, or its chart, as a file."""
    query = desk.cubes().query(asked.query)
    shown = opened(query, asked.toggled) if asked.view == "table" else query
    result = shown.pivot(timeout=QUERY_SECONDS)
    if format in ("xlsx", "csv"):
        return download(result.title, format, result.save)
    picture = to_picture(_drawing(query, asked).chart(), f".{format}")
    return download(result.title, format, lambda path: path.write_bytes(picture))


@router.post("/explore/save", status_code=202)
def save_to_model(bench: Everything, asked: Asked) -> Run:
    """Writes a query's formulas, groups and bins to the project file, and starts a build."""
    return bench.save_additions(bench.project.query(asked.query))
