"""Countries or US states shaded by a number, and points by their longitude and latitude."""

import json
from collections.abc import Collection, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import altair as alt
import numpy as np
import polars as pl
import pycountry

from orebody.charts.gallery.plot import Plot
from orebody.charts.theme import BLUE, LOSS, RULE, Chart
from orebody.core.errors import InputError
from orebody.core.names import fold
from orebody.core.words import listing

Atlas = Literal["countries", "states"]

# Everyday names that neither ISO 3166 nor the shapes have.
_NICKNAMES = {
    "UK": "GB",
    "Great Britain": "GB",
    "Britain": "GB",
    "UAE": "AE",
    "Holland": "NL",
    "Ivory Coast": "CI",
    "Korea": "KR",
    "Democratic Republic of the Congo": "CD",
    "EIRE": "IE",
}
_REGION = 100  # degrees of longitude; countries that lie within them are shown close up
_LAST_STATE = "56"  # the territories after it are not on the projection


@cache
def _topology(atlas: Atlas) -> Any:
    shapes = json.loads(files("orebody.charts").joinpath(f"shapes/{atlas}.json").read_bytes())
    drawn = [
        {**each, "id": each["properties"]["name"], "code": each.get("id")}
        for each in shapes["objects"][atlas]["geometries"]
        if each["properties"]["name"] != "Antarctica"
        and (atlas == "countries" or each["id"] <= _LAST_STATE)
    ]
    return shapes | {"objects": {atlas: {"type": "GeometryCollection", "geometries": drawn}}}


def _key(name: str) -> str:
    return fold(name.replace(".", "")).removeprefix("the")


@cache
def _names(atlas: Atlas) -> dict[str, str]:
    """The shape for each name and code that it goes by."""
    shapes = {
        each["code"] or each["id"]: each["id"]
        for each in _topology(atlas)["objects"][atlas]["geometries"]
    }
    known = {name: name for name in shapes.values()}
    if atlas == "states":
        states = (each for each in pycountry.subdivisions if each.code.startswith("US-"))
        known |= {each.code[3:]: each.name for each in states if each.name in known}
    else:
        for country in (each for each in pycountry.countries if each.numeric in shapes):
            fields = "name", "official_name", "common_name", "alpha_2", "alpha_3"
            known |= {
                getattr(country, field, country.name): shapes[country.numeric] for field in fields
            }
        known |= {name: known[code] for name, code in _NICKNAMES.items()}
    return {_key(name): shape for name, shape in known.items()}


def shapes_of(members: Sequence[str]) -> tuple[Atlas, list[str | None]]:
    """The map that knows the most members, and each one's shape on it."""
    atlases: tuple[Atlas, ...] = "countries", "states"
    found = {atlas: [_names(atlas).get(_key(each)) for each in members] for atlas in atlases}
    best = min(atlases, key=lambda atlas: found[atlas].count(None))
    return best, found[best]


@cache
def _topology_text(atlas: Atlas) -> str:
    """Given anything but text, Altair would copy every point."""
    return json.dumps(_topology(atlas), separators=(",", ":"))


def _land(atlas: Atlas) -> Any:
    return alt.Chart(
        alt.InlineData(
            values=_topology_text(atlas), format=alt.TopoDataFormat(type="topojson", feature=atlas)
        )
    )


def _window(west: float, south: float, east: float, north: float) -> dict[str, Any]:
    margin = max(east - west, north - south) * 0.08 + 0.5
    corners = [
        [max(-180, west - margin), max(-80, south - margin)],
        [min(180, east + margin), min(82, north + margin)],
    ]
    points = {"type": "MultiPoint", "coordinates": corners}
    return {"type": "Feature", "properties": {}, "geometry": points}


def _mainlands(names: Collection[str]) -> list[float]:
    """West, south, east and north of these countries, without their far-off parts."""
    shapes = _topology("countries")

    def border(polygon: list[list[int]]) -> Any:
        """In TopoJSON, an arc is a start and then steps, and ~arc is that arc backwards."""
        return np.vstack([np.cumsum(shapes["arcs"][max(arc, ~arc)], axis=0) for arc in polygon[0]])

    borders = [
        max(
            map(border, each["arcs"] if each["type"] == "MultiPolygon" else [each["arcs"]]), key=len
        )
        for each in shapes["objects"]["countries"]["geometries"]
        if each["id"] in names
    ]
    places = np.vstack(borders) * shapes["transform"]["scale"] + shapes["transform"]["translate"]
    return [*places.min(axis=0).tolist(), *places.max(axis=0).tolist()]


def shaded(plot: Plot) -> Chart:
    atlas, shapes = shapes_of(plot.frame["x"].to_list())
    frame, measure = (
        plot.frame.with_columns(shape=pl.Series(shapes, dtype=pl.String)),
        plot.measures[0],
    )
    drawn, lost = frame.drop_nulls(["shape", "v0"]), frame.filter(pl.col("shape").is_null())["x"]
    if drawn.is_empty():
        raise InputError(f"No {plot.x_title} is the name or code of a country or a US state.")
    if twice := drawn.filter(pl.col("shape").is_duplicated())["x"].to_list():
        raise InputError(f"{listing(twice)} name the same place. Group or clean them first.")
    reach = max(map(abs, drawn["v0"])) or 1
    scale = alt.Scale(domain=[0, reach], range=["#cfe3f1", "#084d7a"], interpolate="lab", nice=True)
    if (drawn["v0"] < 0).any():
        scale = alt.Scale(
            domain=[-reach, 0, reach], range=[LOSS, "#f7f9fb", BLUE], interpolate="lab"
        )
    axis = measure.axis()
    legend = alt.Legend(
        title=measure.title,
        labelExpr=axis["labelExpr"],
        format=axis["format"],
        gradientLength=min(240, plot.width // 2),
    )
    facts = alt.LookupData(alt.InlineData(values=drawn.to_dicts()), "shape", ["v0", "tip", "pick"])
    known = _land(atlas).transform_lookup("id", facts).transform_filter("datum.v0 != null")
    chart = alt.layer(
        _land(atlas).mark_geoshape(fill=RULE, stroke="white", strokeWidth=0.5, clip=True),
        known.mark_geoshape(stroke="white", strokeWidth=0.5, clip=True).encode(
            color=alt.Color("v0:Q", scale=scale, legend=legend), tooltip="tip:N"
        ),
    )
    size = plot.width - 20, plot.width * 0.55
    if atlas == "states":
        chart = chart.project("albersUsa")
    elif (box := _mainlands(set(drawn["shape"])))[2] - box[0] < _REGION:
        chart = chart.project("mercator", fit=_window(*box), size=size)
    else:
        chart = chart.project("equalEarth")
    missing = f"Not on the map: {listing(lost, most=4)}" if len(lost) else ""
    return plot.finished(chart.properties(width=size[0], height=size[1]), missing)


def points(plot: Plot) -> Chart:
    frame = plot.frame
    if (frame["v0"].abs() > 180).any() or (frame["v1"].abs() > 90).any():
        raise InputError(
            "A map of points takes the longitude as --x and the latitude as --y, in degrees."
        )
    dots = (
        plot.base()
        .mark_circle(opacity=0.7, size=40)
        .encode(longitude="v0:Q", latitude="v1:Q", color=plot.colors())
    )
    if len(plot.measures) > 2:
        dots = dots.encode(size=alt.Size("v2:Q", scale=alt.Scale(range=[0, 600]), legend=None))
    land = [
        _land(atlas).mark_geoshape(fill=RULE, stroke="white", strokeWidth=0.6, clip=True)
        for atlas in ("countries", "states")
    ]
    ends: Any = [(frame[column].min(), frame[column].max()) for column in ("v0", "v1")]
    (west, east), (south, north) = ends
    size = plot.width - 20, plot.width * 0.55
    chart = alt.layer(*land, dots).project(
        "mercator", fit=_window(west, south, east, north), size=size
    )
    sized = (
        f"A dot's area is its {plot.measures[2].title.lower()}" if len(plot.measures) > 2 else ""
    )
    return plot.finished(chart.properties(width=size[0], height=size[1]), sized)
