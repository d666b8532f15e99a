"""Building SQL as trees. Names are always quoted and values are always literals, never pasted."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from typing import Literal, get_args

import polars as pl
from sqlglot import exp

Node = exp.Expr

# The types that a warehouse holds. Every engine that Orebody speaks to has each of them.
Type = Literal["text", "integer", "number", "boolean", "date", "datetime"]
Aggregation = Literal["sum", "count", "mean", "min", "max", "median", "distinct"]
AGGREGATIONS: tuple[Aggregation, ...] = get_args(Aggregation)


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


def all_columns(table_name: str, without: Sequence[str] = ()) -> exp.Column:
    return exp.Column(this=exp.Star(except_=list(map(column, without))), table=name(table_name))


def table(table_name: str) -> exp.Table:
    return exp.Table(this=name(table_name))


def named(node: Node, alias: str) -> Node:
    return exp.Alias(this=node, alias=name(alias))


def cast(node: Node, to: str) -> Node:
    return exp.Cast(this=node, to=_data_type(to).copy())


@cache
def _data_type(name: str) -> exp.DataType:
    return exp.DataType.build(name)


def is_null(node: Node) -> Node:
    return exp.Is(this=node, expression=exp.null())


def is_filled(node: Node) -> Node:
    return exp.Not(this=is_null(node))


def equal(left: Node, right: Node) -> Node:
    return exp.EQ(this=left, expression=right)


def same(left: Node, right: Node) -> Node:
    """Equality under which a blank matches a blank."""
    return exp.NullSafeEQ(this=left, expression=right)


def among(node: Node, values: Iterable[object]) -> Node:
    listed = list(map(literal, values))
    return exp.In(this=node, expressions=listed) if listed else exp.false()


def cases(branches: Iterable[tuple[Node, Node]], otherwise: Node | None = None) -> Node:
    tests = [exp.If(this=test, true=value) for test, value in branches]
    return exp.Case(ifs=tests, default=otherwise) if tests else otherwise or exp.null()


def first_filled(first: Node, *others: Node) -> Node:
    return exp.Coalesce(this=first, expressions=list(others))


def select(source: Node, *picked: Node) -> exp.Select:
    """These columns, or all, of a table or of `aliased` rows."""
    return exp.Select(expressions=list(picked or [exp.Star()]), from_=exp.From(this=source))


def aliased(query: Node, alias: str) -> exp.Subquery:
    return exp.Subquery(this=query.copy(), alias=exp.TableAlias(this=name(alias)))


def stacked(queries: Sequence[exp.Query]) -> exp.Query:
    """The rows of all the queries, whose columns agree."""
    if len(queries) == 1:
        return queries[0]
    half = len(queries) // 2
    halves = (exp.Subquery(this=stacked(part)) for part in (queries[:half], queries[half:]))
    return exp.Union(this=next(halves), expression=next(halves), distinct=False)


def hashed(values: Sequence[Node]) -> Node:
    """64 bits that stand for these values, within one engine."""
    return exp.Anonymous(this="hash", expressions=list(values))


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
        return exp.Literal.number(f"{value:f}")
    if isinstance(value, str):
        return exp.Literal.string(value.replace("\0", "\ufffd"))  # SQL text cannot hold a NUL
    return exp.convert(value)


def aggregated(function: str, values: Node) -> Node:
    if function == "distinct":
        return exp.Count(this=exp.Distinct(expressions=[values]))
    if function == "median":  # the middle of two decimals needs one more place than they have
        return exp.Median(this=cast(values, "double"))
    if function == "mean":  # from the exact sum, which engines agree on, unlike on AVG of decimals
        return mean(exp.Sum(this=values), exp.Count(this=values.copy()))
    nodes = {"sum": exp.Sum, "count": exp.Count, "min": exp.Min, "max": exp.Max}
    return nodes[function](this=values)


def mean(total: Node, count: Node) -> Node:
    return exp.Div(
        this=cast(total, "double"), expression=exp.Nullif(this=count, expression=literal(0))
    )


def all_of(tests: Sequence[Node]) -> Node:
    return _balanced(exp.And, tests)


def any_of(tests: Sequence[Node]) -> Node:
    return _balanced(exp.Or, tests)


def _balanced(join: type[exp.Binary], tests: Sequence[Node]) -> Node:
    """Joins the tests as a shallow tree, since engines limit the depth of an expression."""
    if len(tests) == 1:
        return tests[0]
    half = len(tests) // 2
    return exp.Paren(
        this=join(this=_balanced(join, tests[:half]), expression=_balanced(join, tests[half:]))
    )


def over(function: Node, partition: Sequence[Node], order: Sequence[Node] = ()) -> Node:
    """A window function. Blanks sort first."""
    ordered = [
        each if isinstance(each, exp.Ordered) else exp.Ordered(this=each, nulls_first=True)
        for each in order
    ]
    return exp.Window(
        this=function,
        partition_by=list(partition),
        order=exp.Order(expressions=ordered) if order else None,
    )
