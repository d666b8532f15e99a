"""`similar`: stretches of a series, or whole series, that have the same shape."""

import os
from datetime import date
from typing import Annotated, Any, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Names, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import find, resolve
from orebody.core.words import label, listing, quoted
from orebody.mining.series.columns import Time, Value, times_of
from orebody.mining.series.companions import moving_alike
from orebody.mining.series.gridding import OfSeries, stamps_of
from orebody.mining.series.seasons import filled, season_of
from orebody.mining.series.stretches import like_query, repeated_shapes
from orebody.mining.series.timeline import LARGEST, Timeline, read_timeline
from orebody.table.read import read_cells
from orebody.table.sources import files_of, names_file
from orebody.table.table import Table

SHORTEST = 3

_USUAL_MATCHES, _USUAL_SHAPES = 10, 3


@analysis(
    takes="series",
    example=("monthly_sales.csv", {"value": "Sales", "query": "2024-07", "length": 6}),
)
def similar(
    data: Data,
    *,
    time: Time = None,
    value: Value = None,
    query: Annotated[
        Any,
        option(
            "What to match: a file of values, the time at which a stretch starts, or a member of "
            "--by. Without it, the shapes that repeat and the most unusual one.",
            title="QUERY",
        ),
    ] = None,
    length: Annotated[
        int | None, option("The steps in a stretch; by default a season.", ge=SHORTEST)
    ] = None,
    by: Annotated[
        Names, option("Compare the whole series of this column's members.", picks="column")
    ] = (),
    top: Annotated[
        int | None, option("How many to list: 10 matches or 3 shapes by default.", ge=1, le=10_000)
    ] = None,
    **options: Unpack[OfSeries],
) -> Result:
    """Finds the stretches or the series with a like shape, whatever their level and size."""
    line = read_timeline(data, time, value, by, **options)
    line.require(SHORTEST, "Comparing shapes")
    is_file = isinstance(query, os.PathLike) or (
        isinstance(query, str) and _names_file(query, line)
    )
    is_named = not is_file and isinstance(query, str | int | float | date)
    values = None if query is None or is_named else _given_values(query, line)
    if values is not None and length not in (None, len(values)):
        raise InputError(f"The query has {len(values):,} values, so leave out --length.")
    if by:
        if length or (values is not None and len(values) != line.length):
            raise InputError(
                f"--by compares whole series, of {line.length:,} values. To search within one, "
                "choose it with --where."
            )
        names = [line.name_of(at) for at in range(len(line.values))]
        member = is_named and resolve(label(query), names, "series", listing(line.keys.columns))
        result = moving_alike(
            line, names.index(member) if member else values, top or _USUAL_MATCHES
        )
    elif values is not None:
        line.require(len(values), f"A query of {len(values):,} values")
        result = like_query(line, values, None, top or _USUAL_MATCHES)
    else:
        steps = length or _usual_length(line)
        line.require(2 * steps, f"Comparing stretches of {line.clock.span(steps)}")
        if query is None:
            result = repeated_shapes(line, steps, top or _USUAL_SHAPES)
        else:
            start = _start_of(query, line, steps)
            own = filled(line.values[0])[start : start + steps]
            result = like_query(line, own, start, top or _USUAL_MATCHES)
    result.inputs = files_of(query) if is_file else ()
    return result


def _names_file(text: str, line: Timeline) -> bool:
    is_member = line.keys.width and any(line.name_of(at) == text for at in range(len(line.values)))
    return not is_member and names_file(text)


def _usual_length(line: Timeline) -> int:
    season = season_of(filled(line.values[0]), line.clock, None).length
    fitting = [
        each for each in (*line.clock.seasons, season) if 6 <= each <= min(season, line.length // 3)
    ]
    return (
        fitting[0]
        if fitting
        else int(np.clip(line.length // 20, min(8, max(line.length // 3, SHORTEST)), 100))
    )


def _given_values(query: Any, line: Timeline) -> Array:
    if hasattr(query, "columns") or isinstance(query, str | os.PathLike):
        values = _column_of(load(query, {}), line.name)
    else:
        try:
            values = np.asarray(query, float)
        except (TypeError, ValueError):
            values = np.empty((0, 0))
    if values.ndim != 1 or np.isfinite(values).sum() < SHORTEST or (np.abs(values) > LARGEST).any():
        raise InputError(f"The query must be one column of at least {SHORTEST} ordinary numbers.")
    return filled(values)


def _column_of(table: Table, name: str) -> Array:
    numbers = [each for each in table.names if table.frame[each].dtype.is_numeric()]
    times, used = times_of(table, None) if table.frame.width > 1 else (None, [])
    own = find(name, table.names)
    numbers = [own] if own else [each for each in numbers or table.names if each not in used]
    if len(numbers) != 1:
        raise InputError(f"The query needs a column {quoted(name)}, or just one of numbers.")
    values = table.finite(numbers[0])
    return (values if times is None else values.gather(times.arg_sort())).to_numpy()


def _start_of(query: object, line: Timeline, length: int) -> int:
    cell = read_cells(pl.Series("time", [label(query)]))
    try:
        when = times_of(cell, "time")[0]
    except InputError:
        when = None
    first = line.times(np.zeros(1))
    if (
        when is not None
        and first.dtype.is_temporal()
        and when.dtype.is_integer()
        and 999 < when[0] < 9999
    ):
        when = pl.Series([date(when[0], 1, 1)])
    if when is None or when.has_nulls() or when.dtype.is_numeric() != first.dtype.is_numeric():
        raise InputError(
            f"--query {quoted(query)} is no file, and no time such as "
            f"{line.clock.label(line.first)}."
        )
    if (zone := getattr(first.dtype, "time_zone", None)) and not getattr(
        when.dtype, "time_zone", None
    ):
        when = when.cast(pl.Datetime("us")).dt.replace_time_zone(
            zone, ambiguous="earliest", non_existent="null"
        )
    start = int(line.clock.positions(stamps_of(when))[0]) - line.first
    if not 0 <= start <= line.length - length:
        raise InputError(
            f"A stretch of {line.clock.span(length)} can start from {line.label(0)} to "
            f"{line.label(line.length - length)}, and not at {quoted(query)}."
        )
    return start
