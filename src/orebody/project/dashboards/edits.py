"""Changes to a dashboard. Each is tried before it is saved, so that a mistake stays in its form."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from orebody.core.errors import InputError, NotFoundError
from orebody.core.yaml_file import styled
from orebody.cube.query import Query
from orebody.cube.typed import as_options
from orebody.project.dashboards.definition import (
    AnalysisTile,
    PivotTile,
    dashboard_of,
    require_small,
    tile_of,
)
from orebody.project.dashboards.shelf import Shelf
from orebody.project.dashboards.tiles import own_query
from orebody.project.dashboards.view import View
from orebody.project.workbench.desk import Desk

_LOOKS = {"title", "note", "width", "height"}
_OF_A_QUERY = (
    *("cube", "measure", "rows", "columns", "where", "totals", "sort", "ascending", "top"),
    *("others", "having", "formula", "query"),
)


def change_settings(
    desk: Desk, name: str, settings: Mapping[str, Any], version: str | None
) -> None:
    shelf = desk.dashboards()
    with shelf.editing(name, version) as content:
        _merge(content, settings)
        content.move_to_end("tiles")
        view = View(desk, shelf, replace(shelf.open(name), settings=dashboard_of(content)))
        for level in view.board.settings.filters:
            view.selection.level(level)
        _ = view.selection.conditions


def add_tile(desk: Desk, name: str, settings: Mapping[str, Any]) -> None:
    shelf, tile = desk.dashboards(), styled({}, flow_from=1)
    _merge(tile, _spelled_out(shelf, name, settings))
    _try(desk, shelf, name, tile)
    with shelf.editing(name, None) as content:
        content["tiles"].append(tile)


def change_tile(
    desk: Desk,
    name: str,
    at: int,
    settings: Mapping[str, Any],
    place: int | None,
    version: str | None,
) -> None:
    shelf = desk.dashboards()
    with shelf.editing(name, version) as content:
        tile = _tile_at(content, at)
        if settings:
            if not isinstance(tile, dict):
                raise InputError("That tile cannot be read. Mend it in the file, or remove it.")
            _merge(tile, _spelled_out(shelf, name, settings))
            _try(desk, shelf, name, tile) if settings.keys() - _LOOKS else tile_of(tile, at)
        if place is not None:
            content["tiles"].insert(place, content["tiles"].pop(at))


def remove_tile(desk: Desk, name: str, at: int, version: str | None) -> None:
    with desk.dashboards().editing(name, version) as content:
        _tile_at(content, at)
        del content["tiles"][at]


def query_of(desk: Desk, name: str, at: int) -> Query:
    view = View(desk, shelf := desk.dashboards(), shelf.open(name))
    if not isinstance(tile := dict(enumerate(view.board.tiles)).get(at), PivotTile):
        raise NotFoundError(f"Tile {at} is no table or chart.")
    return own_query(tile, view.selection).where(tile.where)


def _tile_at(content: Any, at: int) -> Any:
    if not 0 <= at < len(content["tiles"]):
        raise NotFoundError(f"The dashboard has no tile {at}.")
    return content["tiles"][at]


def _merge(content: Any, settings: Mapping[str, Any]) -> None:
    require_small(settings)
    for key, value in settings.items():
        if value is None or value in ("", [], {}):
            content.pop(key, None)
        elif content.get(key) != value:
            content[key] = styled(value, flow_from=0)


def _spelled_out(shelf: Shelf, name: str, settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """A query from Explore takes the place of the tile's own, in settings that can be read."""
    settings = dict(settings)
    if isinstance(settings.get("query"), str):
        query = shelf.cubes.query(settings.pop("query"))
        options = {"cube": query.star.facts} | as_options(query)
        if settings.get("type") == "kpi":
            if "query" in options or query.question.rows or query.question.columns:
                raise InputError("A KPI is one measure, with no rows, columns, groups or bins.")
            options |= {"measure": next(iter(query.question.measures), "count"), "totals": None}
        settings = {"type": None, "title": None} | dict.fromkeys(_OF_A_QUERY) | options | settings
        settings = {
            key: value for key, value in settings.items() if value is not None or key in _OF_A_QUERY
        }
    if settings.get("cube") == shelf.open(name).settings.cube:
        settings["cube"] = None
    return settings


def _try(desk: Desk, shelf: Shelf, name: str, content: Any) -> None:
    tile, board = tile_of(content, 0), shelf.editable(name)
    if isinstance(tile, AnalysisTile):  # it may be slow, and has been run before
        desk.prepared(tile.analysis, tile.options)
    elif errors := View(desk, shelf, replace(board, tiles=[tile])).started()[0].result().errors:
        raise InputError(errors[0])
