"""A chart made to fill its tile, with its exceptions marked."""

from collections.abc import Sequence
from typing import Any

from orebody.charts.theme import LOSS, PALETTE
from orebody.project.dashboards.definition import COLUMNS, Tile
from orebody.project.dashboards.thresholds import Crossing, members_in

# These agree with dashboard.css.
NARROW, _GAP, _ROW, _PADDING, _HEADING, _LINE = 700, 12, 64, 16, 32, 22

_LEAST_BAR, _MOST_BAR = 20, 44
_BY_ROWS = ("bar", "stacked", "percent", "waterfall", "heatmap", "box", "pictograph")
_OF_FIXED_SHAPE = ("pie", "dial", "map")
_SAID_BY_THE_TITLE = ("bar", "stacked", "line", "area", "waterfall")
_SHADES = {"bad": LOSS, "warn": PALETTE[1], "good": PALETTE[2]}


def inner_width(tile: Tile, page: int) -> int:
    columns = COLUMNS if page < NARROW else tile.width
    return max(240, (page + _GAP) * columns // COLUMNS - _GAP - 2 * _PADDING)


def inner_height(tile: Tile, lines: int) -> int:
    """`lines` are those of text below the chart."""
    whole = tile.height * (_ROW + _GAP) - _GAP
    return max(120, whole - 2 * _PADDING - _HEADING - lines * _LINE)


def fitted(spec: dict[str, Any], type: str, width: int, height: int) -> dict[str, Any]:
    """A chart of rows makes its tile taller, sooner than crowd them."""
    if type in _OF_FIXED_SHAPE or "facet" in spec or "height" not in spec:
        return spec
    if type in _BY_ROWS:
        rows = spec["height"] / 28
        height = round(
            min(
                max(height, _LEAST_BAR * rows + 50 * (type != "bar")),
                _MOST_BAR * rows + 50 * (type != "bar"),
            )
        )
    for layer in spec.get("layer", ()) if type in _SAID_BY_THE_TITLE else ():
        for channel in layer.get("encoding", {}).values():
            _untitle(channel if isinstance(channel, dict) else {}, type)
    # Vega leaves too little room for the number at the end of the longest bar.
    padding = {"left": 1, "top": 1, "bottom": 1, "right": 14 if type in _BY_ROWS else 1}
    size = {"width": width, "height": height, "padding": padding}
    return spec | size | {"autosize": {"type": "fit", "contains": "padding"}}


def _untitle(channel: dict[str, Any], type: str) -> None:
    if channel.get("legend"):
        channel["legend"]["title"] = None
    if channel.get("type") == "quantitative" and channel.get("axis"):
        channel["axis"]["title"] = None
        if type == "bar":  # each bar bears its number
            channel["axis"] |= {"labels": False, "grid": False}


def shade(part: Any, crossed: Sequence[Crossing]) -> None:
    """Recolors, in place, the bars that have a color of their own."""
    if isinstance(part, dict) and part.get("pick") and "shade" in part:
        members = members_in(*part["pick"].split("\n"))
        shades = (_SHADES[each.status] for each in crossed if members in each.cells)
        part["shade"] = next(shades, part["shade"])
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            shade(each, crossed)
