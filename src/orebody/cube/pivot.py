"""`pivot`: measures by levels, from a cube or a plain file."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Unpack

import polars as pl

from orebody.analysis.inputs import Data, load, narrowed
from orebody.analysis.options import Common, Names, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.words import PERCENT, capitalized, label, listing
from orebody.cube.cells import Cells, answer
from orebody.cube.cross_tab import cross_tab
from orebody.cube.measures import Aggregate
from orebody.cube.plain import PlainStar
from orebody.cube.plan import Plan, make_plan
from orebody.cube.query import Query
from orebody.cube.sql import cells_query, joined_tables
from orebody.table.decimals import exact_sum
from orebody.table.duck import to_text
from orebody.table.fields import Field

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_EXAMPLE = {
    "measure": ["sum:Amount"],
    "rows": ["Product"],
    "columns": ["Date sold.quarter"],
    "totals": True,
}


@analysis(takes="table", example=("movies.csv", _EXAMPLE))
def pivot(
    data: Data,
    *,
    measure: Annotated[
        Names,
        option(
            "A cube's measure; or sum:COLUMN, mean:, min:, max:, median:, distinct: or count.",
            picks="measure",
        ),
    ] = (),
    rows: Annotated[
        Names,
        option(
            "A level down the side. A date has COLUMN.year, .quarter, .month, .week and .day.",
            picks="level",
        ),
    ] = (),
    columns: Annotated[Names, option("A level across the top.", picks="level")] = (),
    totals: Annotated[bool, option("Add subtotals and totals.")] = False,
    plan: Annotated[bool, option("Show the plan and its SQL.")] = False,
    **common: Unpack[Common],
) -> Result:
    """Adds up measures by levels, as a cross-tab whose totals come from the rows themselves."""
    query = as_query(data, common)
    cells = answer(make_plan(query.star, query.conditions, measure, rows, columns, totals))
    planned = cells.plan
    title = capitalized(listing(each.title for each in planned.aggregates))
    if planned.levels:
        title += f" by {listing(level.name for level in planned.levels)}"
    is_drawable = planned.levels and cells.details.height and _first_number(cells)
    charts = {"pivot": lambda: _chart(cells)} if is_drawable else {}
    working = {"plan": lambda: _plan_table(planned)} if plan else {}
    return Result(
        f"{title} in {query.name}",
        findings=lambda: list(_findings(cells)),
        notes=query.star.notes + planned.notes,
        metrics={"answered_from": "facts", "cells": cells.values.height},
        tables={"cells": cells.table, **working},
        charts=charts,
        formats={each.name: each.format for each in planned.aggregates},
        view=lambda: [
            cross_tab(cells),
            *(Block("", chart=name) for name in charts),
            *(_steps(planned) if plan else ()),
        ],
        steps=lambda: [] if plan else _steps(planned),
    )


def as_query(data: Data, common: Common) -> Query:
    """A cube slice as it is, or any other table as a star of its own; either way with `where`."""
    if isinstance(data, Query):
        return narrowed(data, common)
    where = common.pop("where", ())
    return Query(PlainStar.of(load(data, common))).where(where)


def _first_number(cells: Cells) -> Aggregate | None:
    return next(
        (each for each in cells.plan.aggregates if cells.values[each.name].dtype.is_numeric()), None
    )


def _member_labels(frame: pl.DataFrame, levels: list[Field]) -> pl.Series:
    rows = zip(*(frame[level.name].to_list() for level in levels), strict=True)
    return pl.Series([", ".join(map(label, row)) for row in rows], dtype=pl.String)


def _findings(cells: Cells) -> Iterator[str]:
    levels = cells.plan.levels
    for each in cells.plan.aggregates[:3]:
        title, filled = (
            capitalized(each.title),
            cells.details.filter(cells.details[each.name].is_not_null()),
        )
        values = filled[each.name]

        def shown(
            value: object, each: Aggregate = each, numeric: bool = values.dtype.is_numeric()
        ) -> str:
            return each.format(value) if numeric else label(value)  # type: ignore[arg-type]

        if filled.is_empty():
            yield f"There are no rows with a value for {each.title}."
        elif not levels or filled.height == 1:
            place = f" for {_member_labels(filled, levels)[0]}" if levels else ""
            yield f"{title}{place}: {shown(values[0])}."
        elif values.min() == values.max():
            yield f"{title} is {shown(values[0])} in each of the {filled.height:,} cells."
        else:
            ends = filled[[values.arg_max() or 0, values.arg_min() or 0]]
            (top, bottom), (high, low) = _member_labels(ends, levels), ends[each.name]
            total = float(exact_sum(values)) if each.additive and low >= 0 else 0
            share = (
                f", {PERCENT(float(high) / total)} of {shown(total)} in all"
                if 0 < total < float("inf")
                else ""
            )
            yield (
                f"{title}: highest for {top} ({shown(high)}{share}), lowest for {bottom} "
                f"({shown(low)})."
            )


def _chart(cells: Cells) -> "Chart":
    from orebody.charts.basic import MOST_BARS, bars, lines

    each, levels = _first_number(cells), cells.plan.levels
    assert each is not None
    frame = cells.details.sort(
        cells.details[each.name], descending=True, nulls_last=True, maintain_order=True
    )
    dates = [level for level in levels if level.grain or level.type in ("date", "datetime")]
    title = capitalized(each.title)
    if len(dates) == 1 and frame[dates[0].name].drop_nulls().n_unique() > 2:
        frame = frame.filter(frame[dates[0].name].is_not_null())
        others = [level for level in levels if level not in dates]
        series = _member_labels(frame, others) if others else None
        return lines(frame[dates[0].name], frame[each.name].alias(title), each.format, series)
    labels = _member_labels(frame.head(MOST_BARS), levels).extend_constant(
        "", max(0, frame.height - MOST_BARS)
    )
    return bars(labels, [(frame[each.name].alias(title), each.format)])


def _plan_table(plan: Plan) -> pl.DataFrame:
    steps = [("read", plan.star.name)]
    steps += [("join", table) for table in joined_tables(plan.star, plan.reads)]
    steps += [("filter", str(condition)) for _, condition in plan.filters]
    steps += [
        ("group by", listing(level.name for level in each) or "nothing") for each in plan.groupings
    ]
    steps += [("measure", each.name) for each in plan.aggregates]
    steps += [("sql", to_text(cells_query(plan), pretty=True))]
    return pl.DataFrame(steps, schema=["step", "detail"], orient="row")


def _steps(plan: Plan) -> list[Block]:
    table = _plan_table(plan)
    return [
        Block("Plan", table=table.head(-1), most_rows=50),
        Block("SQL", outline=table["detail"][-1]),
    ]
