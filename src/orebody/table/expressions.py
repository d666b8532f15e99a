"""Arithmetic that users write, such as `quantity * price`, as a checked SQL tree."""

import re
from collections.abc import Callable, Collection

import sqlglot
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import quoted
from orebody.table import sql

# Only these can appear, so an expression reads its own row and nothing else.
_ALLOWED = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Boolean, exp.Paren),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Pow),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between, exp.Is),
    *(exp.And, exp.Or, exp.Not, exp.Case, exp.If, exp.Coalesce, exp.Nullif),
    *(exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Sqrt, exp.Ln, exp.Exp, exp.Greatest, exp.Least),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.DPipe, exp.Substring, exp.Replace, exp.Like),
    *(exp.Year, exp.Quarter, exp.Month, exp.Day),
)
_LONGEST = 2000


def compile_expression(
    text: str, names: Collection[str], lookup: Callable[[str], sql.Node]
) -> sql.Node:
    """The tree of `text`, with `lookup` standing in for each name. Division by zero is blank.

    A text that is one of `names` as a whole, such as `Order ID`, needs no quotes.
    """
    if whole := whole_name(text, names):
        return lookup(whole)
    if re.fullmatch(r"[^\W\d][\w .]*", text) and not text.upper().startswith(("CASE ", "NOT ")):
        return lookup(text.strip())  # plainly a name, though perhaps of nothing
    try:
        if len(text) > _LONGEST:
            raise ValueError
        (tree,) = sqlglot.parse(text, dialect="duckdb")
    except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
        tree = None
    if tree is None or isinstance(tree, exp.Alias):
        raise InputError(
            f"Cannot read the expression {quoted(text)}. Write a name with spaces in double "
            'quotes: "Unit Price" * 2.'
        )
    for node in tree.walk():
        if not isinstance(node, _ALLOWED):
            raise InputError(
                f"{quoted(node.sql('duckdb'))} is not allowed in the expression {quoted(text)}. "
                "Use "
                "arithmetic, comparisons, CASE, or a function such as abs, round or coalesce."
            )
    for division in list(tree.find_all(exp.Div, exp.Mod)):
        division.set("expression", exp.Nullif(this=division.expression, expression=sql.literal(0)))
    return tree.transform(
        lambda node: (
            exp.Paren(this=lookup(".".join(part.name for part in node.parts)))
            if isinstance(node, exp.Column)
            else node
        )
    )


def whole_name(text: str, names: Collection[str]) -> str | None:
    """The name that the whole text spells. `a - b` is not a spelling of `a_b`."""
    whole = find(text.strip(), names)
    return whole if whole and whole.count("-") >= text.count("-") else None


def names_in(text: str, names: Collection[str]) -> list[str]:
    """Those of `names` that an expression uses."""
    found = compile_expression(text, names, sql.column).find_all(exp.Column)
    return list(dict.fromkeys(filter(None, (find(column.name, names) for column in found))))


def is_test(tree: sql.Node, is_flag: Callable[[str], bool]) -> bool:
    """Whether a compiled expression is true or false."""
    inner = tree.unnest()
    if isinstance(inner, exp.Column):
        return is_flag(inner.name)
    return isinstance(inner, exp.Predicate | exp.Connector | exp.Not | exp.Case)
