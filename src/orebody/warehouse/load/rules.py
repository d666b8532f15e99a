"""A table's rules as tests of one row. A blank passes, unless the rule is that it may not be."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from orebody.core.errors import InputError, SettingError
from orebody.core.names import resolve
from orebody.core.words import label, listing, quoted
from orebody.table import sql
from orebody.table.conditions import Condition, predicate
from orebody.table.duck import Engine
from orebody.table.expressions import compile_expression, is_test
from orebody.table.fields import Field
from orebody.warehouse.columns import Columns
from orebody.warehouse.definition import Cube, Dimension, Rule
from orebody.warehouse.extract.pieces import rows_of
from orebody.warehouse.schema import UNKNOWN_KEY, key_to

ROW = "row"  # what the tests call the table
KEY_IS_UNIQUE = "the key is unique"


@dataclass(frozen=True, eq=False)
class Check:
    text: str
    is_broken: sql.Node
    sets_aside: bool
    columns: list[str]  # that show what is wrong
    is_of_key: bool = False


def found_in(lookup: str) -> str:
    """The column that says whether a lookup had a match."""
    return f"found/{lookup}"


def checks_of(table: Cube | Dimension, columns: Columns, engine: Engine, *keys: str) -> list[Check]:
    """Those that set a row aside come first: such a row need not pass the others."""
    aside = any(rule.key and rule.set_aside for rule in table.rules)
    checks = [
        Check(
            f"the key column {name} is filled",
            sql.is_null(sql.column(name, ROW)),
            aside,
            [name],
            True,
        )
        for name in table.key
    ]
    for at, rule in enumerate(table.rules):
        try:
            for text, holds, names in _tests(rule, table, columns):
                if rule.pattern:  # so that a mistake is found here, with its line
                    engine.fetch(exp.select(_matches(sql.literal(""), rule.pattern)))
                if not rule.references:
                    engine.fetch(sql.select(sql.aliased(rows_of([], columns), ROW), holds.copy()))
                is_broken = exp.Not(this=sql.first_filled(holds, exp.true()))
                checks.append(Check(text, is_broken, rule.set_aside, names))
        except InputError as error:
            raise SettingError(f"In rule {at + 1}: {error}", *keys, "rules", at) from None
    return sorted(checks, key=lambda check: not check.sets_aside)


def _tests(
    rule: Rule, table: Cube | Dimension, columns: Columns
) -> Iterator[tuple[str, sql.Node, list[str]]]:
    for name in rule.column:
        for text, holds in _limits(rule, name, columns):
            yield f"{name} {text}", holds, [name]
    if rule.test:
        names: list[str] = []

        def column(name: str) -> sql.Node:
            names.append(resolve(name, columns, "column", "this table"))
            return sql.column(names[-1], ROW)

        test = compile_expression(rule.test, columns, column)
        if not is_test(test, lambda name: columns[name].type == "boolean"):
            raise InputError(f"{quoted(rule.test)} is not true or false. Compare it: price > 0.")
        yield rule.test, test, names
    if other := rule.references:
        if isinstance(table, Cube) and table.dimensions.get(other):
            names = table.dimensions[other]
            found: sql.Node = sql.column(key_to(other), ROW).neq(UNKNOWN_KEY)
        else:
            names, found = list(table.lookups[other].on), sql.column(found_in(other), ROW)
        yield f"{listing(names)} is in {other}", found, names


def _limits(rule: Rule, name: str, columns: Columns) -> Iterator[tuple[str, sql.Node]]:
    about, values = columns[name], sql.column(name, ROW)
    field = Field(name, ROW, name, about.type, order=about.order)

    def compared(sign: str, *limits: object) -> sql.Node:
        if about.is_blank:
            return exp.true()
        return predicate([(field, Condition(name, sign, label(each))) for each in limits])

    if rule.required:
        yield "is filled", sql.is_filled(values.copy())
    for sign, words, limit in ((">=", "at least", rule.min), ("<=", "at most", rule.max)):
        if limit is not None:
            if about.type == "text" and not about.is_blank and not isinstance(limit, str):
                raise InputError(f"{quoted(name)} holds text, so it cannot be {words} {limit}.")
            yield f"is {words} {label(limit)}", compared(sign, limit)
    if rule.one_of is not None:
        if not rule.one_of:
            raise InputError("one_of lists no values.")
        yield f"is {listing(map(label, rule.one_of), joiner='or')}", compared("=", *rule.one_of)
    if rule.pattern is not None:
        yield f"matches {rule.pattern}", _matches(values.copy(), rule.pattern)


def _matches(values: sql.Node, pattern: str) -> sql.Node:
    return exp.RegexpFullMatch(this=sql.cast(values, "text"), expression=sql.literal(pattern))
