"""Routes that show dashboards."""

from concurrent.futures import Future, wait
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from fastapi import Query as InAddress

from orebody.cube.question import Question, from_text
from orebody.project.dashboards.definition import Tile
from orebody.project.dashboards.markup import page_html, tile_html
from orebody.project.dashboards.selection import Choices, picks_of
from orebody.project.dashboards.tiles import Drawn
from orebody.project.dashboards.view import PAGE_WIDTH, View
from orebody.server.access import Viewer
from orebody.server.replies import QUERY_SECONDS, as_json, download, in_time, members_of
from orebody.table.conditions import parse_conditions
from orebody.table.values import Raw, json_text

router = APIRouter(prefix="/api/dashboards", tags=["dashboards"])

_WIDTH_STEP = 40  # so that windows of about one size share their charts
_OF_A_KPI = ("title", "value", "before", "target", "status", "error")

Texts = list[str] | None


def _view(
    desk: Viewer,
    name: str,
    where: Annotated[Texts, InAddress(description="In place of its own on that column.")] = None,
    query: Annotated[str, InAddress(description="Or filters as text: is.country=UK")] = "",
    defaults: Annotated[bool, InAddress(description="Whether its own filters apply.")] = True,
    pick: Annotated[Texts, InAddress(description='A clicked member: {"country": "UK"}')] = None,
    as_of: str | None = None,
    width: Annotated[int, InAddress(ge=280, le=4000)] = PAGE_WIDTH,
) -> View:
    shelf = desk.dashboards(
        int(as_of) if as_of and as_of.isdecimal() and len(as_of) < 19 else as_of
    )
    conditions = (*parse_conditions(where), *from_text(query)[1].conditions)
    choices = Choices(conditions, picks_of([members_of(each) for each in pick or ()]), defaults)
    return View(desk, shelf, shelf.open(name), choices, width - width % _WIDTH_STEP)


Viewed = Annotated[View, Depends(_view)]


@router.get("")
def list_dashboards(desk: Viewer) -> Response:
    """The saved ones, then one for each cube."""
    return as_json(desk.dashboards().listed() if desk.snapshot else [])


@router.get("/{name}")
def show_dashboard(
    view: Viewed, seconds: Annotated[float, InAddress(ge=0, le=QUERY_SECONDS)] = QUERY_SECONDS
) -> Response:
    """Its tiles, all from one snapshot.

    A tile that takes over `seconds` is `pending`. Ask again, with the snapshot as `as_of`.
    """
    board, selection, started = view.board, view.selection, view.started()
    wait(started, seconds)
    can_edit, settings = view.shelf.can_edit(board), board.settings
    levels = dict.fromkeys([*filter(None, [settings.for_each]), *settings.filters])
    return as_json(
        {
            "name": board.name,
            "title": view.title,
            "note": settings.note,
            "cube": selection.home.star.facts,
            "snapshot": view.cubes.snapshot.id,
            "period": view.period,
            "caption": view.caption,
            "levels": list(map(selection.describe, levels)),
            "filters": Question(conditions=selection.conditions).to_text("").partition("&")[2],
            "tiles": list(map(_tile, board.tiles, started)),
            "is_saved": board.is_saved,
            "version": board.version,
            "settings": settings.model_dump(mode="json", fallback=str) if can_edit else None,
        }
    )


def _tile(tile: Tile, future: Future[Drawn]) -> Raw:
    if future.done():
        return _finished(future.result())
    return Raw(json_text(_about(Drawn(tile, tile.title)) | {"pending": True}))


@lru_cache(500)
def _finished(drawn: Drawn) -> Raw:
    return Raw(json_text(_about(drawn)))


def _about(drawn: Drawn) -> dict[str, Any]:
    return {
        **drawn.tile.model_dump(include={"type", "width", "height"}),
        **{name: getattr(drawn, name) for name in ("title", "error", "query", "picked", "chart")},
        "kpis": [{name: getattr(each, name) for name in _OF_A_KPI} for each in drawn.gauges],
        "html": tile_html(drawn),
    }


@router.get("/{name}/tiles/{at}/cause")
def drill_toward_cause(
    view: Viewed,
    at: int,
    line: Annotated[int, InAddress(description="Of a scorecard, from 0.")] = 0,
    into: Annotated[Texts, InAddress(description="Members, as the rows gave them.")] = None,
    level: str | None = None,
) -> Response:
    """A tile's number by the level in which a member stands out most, or by `level`."""
    members = [members_of(each) for each in into or ()]
    return as_json(in_time(lambda: view.cause(at, line, members, level)))


@router.get("/{name}/export")
def export_dashboard(view: Viewed) -> Response:
    """One HTML file that needs no network, and holds only what it shows."""
    page = page_html(view, [each.result() for each in view.started()])
    return download(view.title, "html", lambda path: path.write_bytes(page.encode()))
