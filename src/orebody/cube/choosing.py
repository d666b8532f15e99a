"""Which rows of a pivot are shown, and in what order: `having`, `top` and `sort`."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

import polars as pl

from orebody.core.errors import InputError
from orebody.core.words import capitalized, counted, listing, quoted
from orebody.cube.evaluate import Run, Scope
from orebody.cube.sql import GROUPING, IS_OTHER, Kept, key_name
from orebody.cube.terms import Term
from orebody.table.conditions import Condition
from orebody.table.decimals import as_plain_numbers

_TESTS: dict[str, Callable[[pl.Series, Any], pl.Series]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_BY = "by"


@dataclass(frozen=True, eq=False)
class Chosen:
    kept: Kept | None = None  # where the rest become Others
    shown: pl.DataFrame | None = None  # where the rest are hidden
    left: int = 0


def choose_rows(run: Run) -> Chosen:
    """Rows are judged by their totals over the columns, and the top ones within each parent."""
    plan, question = run.plan, run.plan.question
    if not (plan.having or question.top):
        return Chosen()
    terms = {f"test{at}": term for at, (term, _) in enumerate(plan.having)}
    if question.top and plan.sort:
        terms[_BY] = plan.sort
    keys = [key_name(at) for at in range(len(plan.rows))]
    members = Scope(run, [plan.grouping(plan.down)]).values(terms)
    for name, term in terms.items():
        if members.height and not members[name].count():
            blank = _all_blank(run, term)
            if name == _BY:
                raise InputError(f"{blank} --top needs another measure to choose by.")
            run.notes.append(blank)
    passing = members.filter(
        _passes(members, [(f"test{at}", each) for at, (_, each) in enumerate(plan.having)])
    )
    finest = range(len(keys) - len(plan.down[-1]), len(keys))
    if question.top:
        descending = [not question.ascending] + [False] * len(keys)
        passing = passing.sort([_BY, *keys], descending=descending, nulls_last=True)
        turn = pl.int_range(pl.len())
        passing = passing.filter(
            (turn.over(keys[: finest[0]]) if finest[0] else turn) < question.top
        )
    left = members.height - passing.height
    if not left:
        return Chosen()
    if question.top and question.others:
        return Chosen(kept=Kept(passing.select(keys), finest), left=left)
    run.notes.append(
        f"{counted(left, 'row')} of {listing(level.name for level in plan.rows)} not shown. Any "
        "total still counts them."
    )
    return Chosen(shown=passing.select(keys), left=left)


def _all_blank(run: Run, term: Term) -> str:
    total = "'s total over the columns" * bool(run.plan.columns)
    return f"{capitalized(term.title)} is blank for every row{total}."


def _passes(members: pl.DataFrame, tests: list[tuple[str, Condition]]) -> pl.Series:
    """As in a filter, several `=` on one name mean any of them."""
    passing = pl.repeat(True, members.height, eager=True)
    alternatives: dict[tuple[str, int], pl.Series] = {}
    for name, condition in tests:
        holds = _holds(as_plain_numbers(members[name]), condition)
        if condition.operator == "=":
            key = condition.name.casefold(), condition.group
            alternatives[key] = alternatives.get(key, holds) | holds
        else:
            passing &= holds
    for each in alternatives.values():
        passing &= each
    return passing


def _holds(values: pl.Series, condition: Condition) -> pl.Series:
    text, sign = condition.value, condition.operator
    if sign == "!=":
        return ~_holds(values, Condition(condition.name, "=", text))
    if not text and sign == "=":
        return values.is_null()
    try:
        if not values.dtype.is_numeric():
            return _TESTS[sign](values.cast(pl.String).str.to_lowercase(), text.lower()).fill_null(
                False
            )
        limit = Decimal(text.replace(",", "").removesuffix("%")) / (
            100 if text.endswith("%") else 1
        )
        return _TESTS[sign](values.cast(pl.Float64), float(limit)).fill_null(False)
    except (InvalidOperation, KeyError):
        raise InputError(
            f"Cannot read {quoted(condition)}. Write it like revenue>1000 or margin<5%."
        ) from None


def sort_values(scope: Scope, cells: pl.DataFrame) -> list[pl.Series]:
    """For each step down, the place of each cell's member among its siblings."""
    plan = scope.plan
    assert plan.sort
    groupings = [plan.grouping(plan.down[:depth]) for depth in range(len(plan.down), 0, -1)]
    found = Scope(scope.run, groupings, scope.kept).values({_BY: plan.sort})
    if cells.height and not found[_BY].count():
        scope.run.notes.append(f"{_all_blank(scope.run, plan.sort)} The rows keep their own order.")
    places = []
    for grouping in reversed(groupings):
        keys = [key_name(at) for at in range(grouping.bit_length())]
        keys += [IS_OTHER] * bool(scope.kept and grouping == groupings[0])
        place = pl.col(_BY).rank("dense", descending=not plan.question.ascending)
        own = (
            found.filter(pl.col(GROUPING) == grouping)
            .select(*keys, place)
            .cast(cells.select(keys).schema)
        )
        places.append(
            cells.join(own, on=keys, how="left", nulls_equal=True, maintain_order="left")[_BY]
        )
    return places
