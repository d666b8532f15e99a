"""Building SQL as trees. Names are always quoted and values are always literals, never pasted."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal

import polars as pl
from sqlglot import exp

Node = exp.Expr

# The types that a warehouse holds. Every engine that Orebody speaks to has each of them.
Type = Literal["text", "integer", "number", "boolean", "date", "datetime"]


def type_of(dtype: pl.DataType) -> Type:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    if isinstance(dtype, pl.Datetime):
        return "datetime"
    return "date" if dtype == pl.Date else "boolean" if dtype == pl.Boolean else "text"


def name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=True)


def column(column_name: str, table_name: str | None = None) -> exp.Column:
    return exp.Column(this=name(column_name), table=name(table_name) if table_name else None)


def table(table_name: str) -> exp.Table:
    return exp.Table(this=name(table_name))


def named(node: Node, alias: str) -> Node:
    return exp.Alias(this=node, alias=name(alias))


def cast(node: Node, to: str) -> Node:
    return exp.Cast(this=node, to=exp.DataType.build(to))


def as_decimal(node: Node, places: int) -> Node:
    return cast(node, f"decimal(18, {places})")


def is_null(node: Node) -> Node:
    return exp.Is(this=node, expression=exp.null())


def count_rows() -> Node:
    return exp.Count(this=exp.Star())


def literal(value: object) -> Node:
    if isinstance(value, datetime):
        return cast(exp.Literal.string(value.isoformat(sep=" ")), "timestamp")
    if isinstance(value, date):
        return cast(exp.Literal.string(value.isoformat()), "date")
    if isinstance(value, float):
        # Through text, so that the engine reads the nearest double and not a decimal.
        return cast(exp.Literal.string(repr(value)), "double")
    if isinstance(value, Decimal):
        return exp.Literal.number(str(value))
    if isinstance(value, str):
        return exp.Literal.string(value.replace("\0", "\ufffd"))  # SQL text cannot hold a NUL
    return exp.convert(value)
