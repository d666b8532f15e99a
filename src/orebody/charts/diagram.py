"""An entity-relationship diagram: facts on the left, and what they refer to further right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

import altair as alt
import polars as pl

from orebody.charts.theme import BLUE, INK, MUTED, ON_DARK, SOFT, Chart, placed, themed
from orebody.core.words import shortened

_WIDTH, _GAP, _HEAD, _LINE, _SPACE = 176, 64, 26, 17, 22
_MOST_COLUMNS = 14
_COLORS = {"cube": BLUE, "dimension": "#00795a", "lookup": SOFT}


@dataclass(frozen=True)
class Entity:
    title: str
    role: str
    detail: str
    columns: Sequence[str]
    key: Sequence[str]

    @property
    def lines(self) -> list[str]:
        hidden = len(self.columns) - _MOST_COLUMNS
        return (
            [*self.columns[:_MOST_COLUMNS], f"and {hidden:,} more"]
            if hidden > 1
            else [*self.columns]
        )

    @property
    def height(self) -> int:
        return _HEAD + _LINE * len(self.lines) + 8


@dataclass(frozen=True)
class Link:
    """Many rows of `start` refer, by a column, to one row of `end`."""

    start: str
    column: str
    end: str


def draw_entities(entities: Mapping[str, Entity], links: Sequence[Link]) -> Chart:
    places = _places(entities, links)
    boxes: list[dict[str, Any]] = []
    heads, titles, details, lines = [], [], [], []
    for name, entity in entities.items():
        x, y = places[name]
        box = {"x": x, "x2": x + _WIDTH, "y": y, "y2": y + entity.height, "role": entity.role}
        boxes.append(box)
        heads.append(box | {"y2": y + _HEAD})
        room = int((_WIDTH - 24 - 5.6 * len(entity.detail)) / 7)
        titles.append({"x": x + 8, "y": y + _HEAD / 2, "text": shortened(entity.title, room)})
        details.append({"x": x + _WIDTH - 8, "y": y + _HEAD / 2, "text": entity.detail})
        for line in entity.lines:
            at = {"x": x + 8, "y": y + _height_of(entity, line), "is_key": line in entity.key}
            lines.append(at | {"text": shortened(line, 25)})
    curves, ends = [], []
    for number, link in enumerate(links):
        (x, y), (to_x, to_y) = places[link.start], places[link.end]
        x, y, to_y = x + _WIDTH, y + _height_of(entities[link.start], link.column), to_y + _HEAD / 2
        turn = to_x - _GAP
        path = [
            (x, y),
            (turn, y),
            (turn + _GAP / 2, y),
            (turn + _GAP / 2, to_y),
            (to_x - 9, to_y),
            (to_x, to_y),
        ]
        curves += [{"x": px, "y": py, "link": number, "at": at} for at, (px, py) in enumerate(path)]
        ends.append({"x": to_x - 4, "y": to_y})

    def layer(rows: list[dict[str, Any]]) -> alt.Chart:
        return placed(pl.DataFrame(rows, infer_schema_length=None))

    roles = [role for role in _COLORS if any(each.role == role for each in entities.values())]
    colors = alt.Scale(domain=roles, range=[_COLORS[role] for role in roles])
    role = alt.Color("role:N", scale=colors, legend=alt.Legend(title=None, symbolType="square"))
    arrows = (
        [
            layer(curves)
            .mark_line(color=SOFT, strokeWidth=1.2, interpolate="basis")
            .encode(detail="link:N", order="at:Q"),
            layer(ends).mark_point(
                shape="triangle-right", filled=True, color=SOFT, size=60, opacity=1
            ),
        ]
        if links
        else []
    )
    column_names = layer(lines).encode(text="text:N")
    layers = [
        *arrows,
        layer(boxes).mark_rect(fill="white", stroke=MUTED).encode(x2="x2", y2="y2"),
        layer(heads).mark_rect().encode(x2="x2", y2="y2", color=role),
        layer(titles)
        .mark_text(align="left", color=ON_DARK, fontWeight="bold")
        .encode(text="text:N"),
        layer(details).mark_text(align="right", color=ON_DARK, fontSize=10.5).encode(text="text:N"),
        column_names.transform_filter("datum.is_key").mark_text(align="left", fontWeight="bold"),
        column_names.transform_filter("!datum.is_key").mark_text(align="left", color=INK),
    ]
    chart = alt.layer(*layers).properties(
        width=max(box["x2"] for box in boxes),
        height=max(box["y2"] for box in boxes),
    )
    return themed(
        chart, "", "Keys are bold. An arrow leads from many rows to the one they refer to."
    )


def _height_of(entity: Entity, column: str) -> float:
    lines = entity.lines
    return _HEAD + 4 + _LINE * ((lines.index(column) if column in lines else len(lines) - 1) + 0.5)


def _places(
    entities: Mapping[str, Entity], links: Sequence[Link]
) -> dict[str, tuple[float, float]]:
    """Each entity right of all that refer to it, and clear of the arrows that pass by."""
    incoming = {name: [link for link in links if link.end == name] for name in entities}
    depths: dict[str, int] = {}
    order = TopologicalSorter(
        {name: [link.start for link in each] for name, each in incoming.items()}
    )
    for name in order.static_order():
        depths[name] = max((depths[link.start] + 1 for link in incoming[name]), default=0)
    places: dict[str, tuple[float, float]] = {}

    def leaves_at(link: Link) -> float:
        return places[link.start][1] + _height_of(entities[link.start], link.column)

    def wish(name: str) -> float:
        return min(map(leaves_at, incoming[name]), default=0) - _HEAD / 2

    for depth in range(max(depths.values()) + 1):
        passing = sorted(
            leaves_at(link) for link in links if depths[link.start] < depth < depths[link.end]
        )
        free = 0.0
        for name in sorted((name for name in entities if depths[name] == depth), key=wish):
            top, height = max(free, wish(name) - entities[name].height / 2), entities[name].height
            for arrow in passing:
                if top - 8 < arrow < top + height + 8:
                    top = arrow + 12
            places[name], free = (depth * (_WIDTH + _GAP), top), top + height + _SPACE
    return places
