"""`profile`: each column's kind, gaps and range, and what deserves a second look."""

import os
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, option
from orebody.analysis.registry import analysis
from orebody.analysis.render.files import check_recipe_destination
from orebody.analysis.result import Block, Result
from orebody.core.files import write_bytes
from orebody.core.pool import run_each
from orebody.core.words import NUMBER, PERCENT, counted, label, listing, shortened
from orebody.prepare.checks import Flaw, find_problems
from orebody.table.decimals import exact_sum
from orebody.table.kinds import Kind, natural_order
from orebody.table.sources import files_of
from orebody.table.table import Table
from orebody.table.values import json_text

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_SCHEMA = {
    "name": pl.String,
    "kind": pl.String,
    **dict.fromkeys(["missing", "distinct"], pl.Int64),
    **dict.fromkeys(["min", "max", "mean", "sum", "std", "q25", "median", "q75"], pl.Float64),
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
_BINS, _SPARK_BINS = 20, 8
_SPARKS = "\u2007▁▂▃▄▅▆▇"
_MOST_ROWS, _MOST_TOLD = 100, 10


@analysis(takes="table", example=("movies.csv", {}))
def profile(
    data: Data,
    *,
    save: Annotated[
        str | os.PathLike[str] | None,
        option("Write the suggested recipe, for clean.", title="FILE"),
    ] = None,
    **common: Unpack[Common],
) -> Result:
    """Describes every column, points out what looks wrong, and suggests a recipe to clean it."""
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
    problems = cache(lambda: find_problems(table))
    if save is not None:
        write_bytes(check_recipe_destination(save, files_of(data)), _recipe(problems()).encode())

    def view() -> list[Block]:
        blocks = [
            _overview(table, described, drawable[:_MOST_ROWS]),
            *(Block("", chart=name) for name in charts),
        ]
        if any(problem.steps for problem in problems()):
            advice = (
                "--save recipe.yaml writes it. Look it over, then pass it to clean with --recipe."
            )
            blocks.append(
                Block("A recipe to consider", advice, outline=_recipe(problems()).rstrip())
            )
        return blocks

    return Result(
        f"Profile of {table.name}",
        findings=lambda: list(_findings(table, described, problems())),
        notes=table.notes,
        metrics={"rows": table.frame.height, "columns": table.frame.width},
        tables={"columns": columns, "problems": lambda: _problem_table(problems())},
        charts=charts,
        view=view,
        json_rows={"columns": lambda: list(map(_with_dates_as_range, described))},
        steps=lambda: [_working(table)],
    )


def _with_dates_as_range(column: dict[str, Any]) -> dict[str, Any]:
    return column | (
        {"min": column["earliest"], "max": column["latest"]} if column["earliest"] else {}
    )


def _recipe(problems: list[Flaw]) -> str:
    from orebody.core.yaml_file import styled, to_text

    return to_text(styled({"steps": [step for problem in problems for step in problem.steps]}, 3))


def _problem_table(problems: list[Flaw]) -> pl.DataFrame:
    schema: dict[str, Any] = {
        "problem": pl.String,
        "columns": pl.List(pl.String),
        "detail": pl.String,
        "steps": pl.String,
    }
    rows = [
        (each.kind, each.columns, each.detail, json_text(each.steps) if each.steps else None)
        for each in problems
    ]
    return pl.DataFrame(rows, schema, orient="row")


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
        if len(finite := table.finite(name).drop_nulls()):
            quartiles = np.quantile(finite.to_numpy(), [0.25, 0.5, 0.75]).tolist()
            row |= dict(zip(["q25", "median", "q75"], quartiles, strict=True), std=finite.std())
    elif kind == "date":
        first, last = values.min(), values.max()
        row |= {"earliest": label(first).replace(" ", "T"), "latest": label(last).replace(" ", "T")}
    elif row["distinct"] < len(values):
        row["commonest"] = label(_counts(values).row(0)[0])
    return row


def _findings(table: Table, columns: list[dict[str, Any]], problems: list[Flaw]) -> Iterator[str]:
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
    details = [problem.detail for problem in problems if "blank" not in problem.kind]
    yield from details[:_MOST_TOLD]
    if len(details) > _MOST_TOLD:
        yield f"The table problems lists {len(details) - _MOST_TOLD:,} more such things."


def _overview(table: Table, columns: list[dict[str, Any]], drawn: list[str]) -> Block:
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
        | {"shape": _sparkline(table, column["name"]) if column["name"] in drawn else ""}
        | {key: figure(column, key) for key in ("median", "mean", "sum")}
        for column in columns
    ]
    return Block(
        "Columns",
        table=pl.DataFrame(rows),
        formats=dict.fromkeys(["median", "mean", "sum"], NUMBER),
        most_rows=_MOST_ROWS,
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
        most_rows=_MOST_ROWS,
    )


def _chart(table: Table, names: list[str]) -> "Chart":
    from orebody.charts.basic import distributions

    return distributions({name: _panel(table, name) for name in names[:_MOST_PANELS]}, len(names))


def _sparkline(table: Table, name: str) -> str:
    _, counts, _ = _panel(table, name, _SPARK_BINS)
    tallest = max(counts, default=1)
    return "".join(_SPARKS[-(-count * (len(_SPARKS) - 1) // tallest)] for count in counts)


def _panel(table: Table, name: str, most_bins: int = _BINS) -> tuple[list[str], list[int], bool]:
    values = _values(table, name)
    if values.dtype.is_numeric():
        values = values.cast(pl.Float64).filter(values.cast(pl.Float64).abs() < 1e300)
    if table.kind(name) in ("number", "date") and (distinct := values.n_unique()) > 5:
        shown = (
            table.format(name).brief if values.dtype.is_numeric() else lambda day: label(day)[:10]
        )
        ends = [shown(values.item(at)) for at in (values.arg_min(), values.arg_max())]
        positions = values.to_physical().cast(pl.Float64).to_numpy()
        bins = min(most_bins, distinct)
        scaled = (positions - positions.min()) / max(np.ptp(positions), 1e-300) * bins
        heights = np.bincount(np.minimum(scaled.astype(int), bins - 1), minlength=bins)
        return [ends[0], *[""] * (bins - 2), ends[1]], heights.tolist(), True
    commonest = _counts(values).head(5)
    commonest = commonest.sort("value") if values.dtype.is_numeric() else commonest
    counts = {label(value): count for value, count in commonest.rows()}
    order = natural_order(list(counts)) or list(counts)
    return order, [counts[member] for member in order], False
