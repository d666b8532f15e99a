"""`profile`: each column's kind, gaps and range, and what deserves a second look."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.pool import run_each
from orebody.core.words import NUMBER, PERCENT, counted, label, listing, shortened
from orebody.table.decimals import exact_sum
from orebody.table.kinds import Kind, natural_order
from orebody.table.table import Table

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_SCHEMA = {
    "name": pl.String,
    "kind": pl.String,
    **dict.fromkeys(["missing", "distinct"], pl.Int64),
    **dict.fromkeys(["min", "max", "mean", "sum"], pl.Float64),
    **dict.fromkeys(["earliest", "latest", "commonest"], pl.String),
}
_KIND_WORDS: dict[Kind, tuple[str, str]] = {
    "number": ("number", "numbers"),
    "category": ("category", "categories"),
    "ordered": ("ordered category", "ordered categories"),
    "boolean": ("true/false column", "true/false columns"),
    "date": ("date", "dates"),
    "identifier": ("identifier", "identifiers"),
    "text": ("text column", "text columns"),
    "items": ("list of items", "lists of items"),
}
_MOST_PANELS = 24
_BINS = 20


@analysis(takes="table", example=("movies.csv", {}))
def profile(data: Data, **common: Unpack[Common]) -> Result:
    """Describes every column: its kind, its blanks, its distinct values and its range."""
    table = load(data, common)
    described = run_each(lambda name: _describe(table, name), table.frame.columns)
    columns = pl.DataFrame(described, schema=_SCHEMA)
    drawable = [
        row["name"]
        for row in described
        if row["distinct"]
        and row["kind"] not in ("identifier", "text")
        and not table.about(row["name"]).doubt
    ]
    charts = {"columns": lambda: _chart(table, drawable)} if drawable else {}
    return Result(
        f"Profile of {table.name}",
        findings=lambda: list(_findings(table, described)),
        notes=table.notes,
        metrics={"rows": table.frame.height, "columns": table.frame.width},
        tables={"columns": columns},
        charts=charts,
        view=lambda: [_overview(table, described), *(Block("", chart=name) for name in charts)],
        steps=lambda: [_working(table)],
    )


def _values(table: Table, name: str) -> pl.Series:
    """A column's filled cells, or for baskets the items in them."""
    values = table.frame[name]
    return (values.explode() if table.kind(name) == "items" else values).drop_nulls()


def _counts(values: pl.Series) -> pl.DataFrame:
    counts = values.alias("value").value_counts()
    if values.dtype.is_nested():
        return counts.sort("count", descending=True)
    return counts.sort("count", "value", descending=[True, False])


def _describe(table: Table, name: str) -> dict[str, Any]:
    kind, values = table.kind(name), _values(table, name)
    row: dict[str, Any] = dict.fromkeys(_SCHEMA)
    row |= {"name": name, "kind": kind, "missing": table.frame[name].null_count()}
    row["distinct"] = values.n_unique()
    if table.about(name).doubt or values.is_empty():
        return row
    if values.dtype.is_numeric():
        total = exact_sum(values)
        mean = Decimal(total) / len(values)
        row |= {"min": values.min(), "max": values.max(), "mean": mean, "sum": total}
        row |= {key: float(row[key]) for key in ("min", "max", "mean", "sum")}
    elif kind == "date":
        first, last = values.min(), values.max()
        row |= {"earliest": label(first).replace(" ", "T"), "latest": label(last).replace(" ", "T")}
    elif row["distinct"] < len(values):
        row["commonest"] = label(_counts(values)["value"].to_list()[0])
    return row


def _findings(table: Table, columns: list[dict[str, Any]]) -> Iterator[str]:
    rows = table.frame.height
    if not rows:
        yield f"There are no rows in {table.name}, only the columns {listing(table.frame.columns)}."
        return
    kinds = Counter(column["kind"] for column in columns)
    makeup = listing((counted(count, *_KIND_WORDS[kind]) for kind, count in kinds.most_common()), 8)
    yield f"{counted(rows, 'row')} and {counted(len(columns), 'column')}: {makeup}."
    for column in columns:
        if doubt := table.about(column["name"]).doubt:
            yield doubt
        elif column["kind"] == "items":
            size = NUMBER(len(_values(table, column["name"])) / rows)
            yield (
                f"A basket holds {size} items on average, out of {column['distinct']:,} different "
                "ones."
            )
    if dated := next((column for column in columns if column["earliest"]), None):
        yield f"{dated['name']} runs from {dated['earliest'][:10]} to {dated['latest'][:10]}."
    gaps = sorted((c for c in columns if c["missing"]), key=lambda column: -column["missing"])
    shares = (f"{c['name']} ({c['missing']:,}, or {PERCENT(c['missing'] / rows)})" for c in gaps)
    yield f"There are blanks in {listing(shares, most=4)}." if gaps else "No cell is blank."
    constant = [c["name"] for c in columns if c["distinct"] == 1 and not c["missing"]]
    if constant and rows > 1:
        yield f"Every row has the same {listing(constant)}."
    if "items" not in kinds and (repeats := rows - table.frame.n_unique()):
        yield f"{counted(repeats, 'row repeats', 'rows repeat')} an earlier row exactly."


def _overview(table: Table, columns: list[dict[str, Any]]) -> Block:
    """The profile with each number in its own column's format."""

    def summary(column: dict[str, Any]) -> str:
        shown = table.format(column["name"])
        if column["earliest"]:
            return f"{column['earliest']} to {column['latest']}".replace("T", " ")
        if column["min"] is not None:
            return f"{shown(column['min'])} to {shown(column['max'])}"
        return f"commonest: {shortened(column['commonest'], 34)}" if column["commonest"] else ""

    def figure(column: dict[str, Any], key: str) -> str:
        counts = column["kind"] == "number" and column[key] is not None
        shown = table.format(column["name"])
        return (NUMBER if shown.style == "plain" else shown)(column[key]) if counts else ""

    rows = [
        {key: column[key] for key in ("name", "kind", "missing", "distinct")}
        | {"values": summary(column)}
        | {key: figure(column, key) for key in ("mean", "sum")}
        for column in columns
    ]
    return Block(
        "Columns", table=pl.DataFrame(rows), formats={"mean": NUMBER, "sum": NUMBER}, most_rows=100
    )


def _working(table: Table) -> Block:
    rows = [
        (name, str(dtype), table.kind(name), table.about(name).unit)
        for name, dtype in table.frame.schema.items()
    ]
    return Block(
        "How each column was read",
        "A column is numbers or dates only if every filled cell is; --kind overrides that.",
        table=pl.DataFrame(rows, schema=["name", "stored as", "kind", "unit"], orient="row"),
        most_rows=100,
    )


def _chart(table: Table, names: list[str]) -> "Chart":
    from orebody.charts.basic import distributions

    return distributions({name: _panel(table, name) for name in names[:_MOST_PANELS]}, len(names))


def _panel(table: Table, name: str) -> tuple[list[str], list[int], bool]:
    values = _values(table, name)
    if values.dtype.is_numeric():
        values = values.cast(pl.Float64).filter(values.cast(pl.Float64).abs() < 1e300)
    if table.kind(name) in ("number", "date") and (distinct := values.n_unique()) > 5:
        shown = (
            table.format(name).brief if values.dtype.is_numeric() else lambda day: label(day)[:10]
        )
        ends = [shown(values.sort().item(at)) for at in (0, -1)]
        positions = values.to_physical().cast(pl.Float64).to_numpy()
        bins = min(_BINS, distinct)
        scaled = (positions - positions.min()) / max(np.ptp(positions), 1e-300) * bins
        heights = np.bincount(np.minimum(scaled.astype(int), bins - 1), minlength=bins)
        return [ends[0], *[""] * (bins - 2), ends[1]], heights.tolist(), True
    counts = {label(value): count for value, count in _counts(values).head(5).rows()}
    order = natural_order(list(counts)) or list(counts)
    return order, [counts[member] for member in order], False
