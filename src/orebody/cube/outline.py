"""A pivot as an outline, whose members open in place."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from orebody.core.errors import LimitError
from orebody.core.words import capitalized, label
from orebody.cube.cells import Cells, answer, in_order
from orebody.cube.cross_tab import TOTAL
from orebody.cube.evaluate import Budget
from orebody.cube.levels import Levels
from orebody.cube.navigation import neighbor
from orebody.cube.plan import Step
from orebody.cube.query import Query
from orebody.table.values import json_text

MOST_CELLS = 200_000  # that are worked out, those inside closed members included
MOST_COLUMNS = 500

Path = tuple[tuple[Any, ...], ...]  # a member for each step that is not summed over

_OTHERS = object()  # closes the member that stands for the rest of a top list


def outline(
    query: Query, toggled: Collection[tuple[str, ...]], budget: Budget, most_rows: int | None = None
) -> dict[str, Any]:
    """The laid-out levels are open and those below them closed, but for the `toggled` rows.

    A row goes by the labels of its path. All rows come from one question, so a share or a rank
    means the same however much is open.
    """
    question = query.question
    below = _levels_below(query)
    asked = replace(opened(query, toggled).question, totals=True, all_totals=False)
    cells = answer(query.star, asked, replace(budget, cells=MOST_CELLS))
    plan = cells.plan
    down, across = _paths(cells, plan.down), _paths(cells, plan.across)

    order = in_order(cells.column_keys).to_list() if plan.across else range(len(across))
    columns = [
        path
        for path in dict.fromkeys(across[at] for at in order)
        if len(path) == len(plan.across) or question.totals
    ]
    if len(columns) * len(plan.terms) > MOST_COLUMNS:
        raise LimitError(
            f"That is {len(columns) * len(plan.terms):,} columns, and the grid takes "
            f"{MOST_COLUMNS}. Move a level to the rows."
        )
    places = {pair: at for at, pair in enumerate(zip(down, across, strict=True))}
    children: dict[Path, list[Path]] = {}
    for path in filter(None, dict.fromkeys(down)):
        children.setdefault(path[:-1], []).append(path)
    writers = [_Writer(cells, at) for at in range(len(plan.terms))]

    def line(path: Path, is_open: bool | None) -> dict[str, Any]:
        found = [places.get((path, column)) for column in columns]
        return {
            "path": _labels(path),
            "open": is_open,
            "is_other": bool(path) and _OTHERS in path[-1],
            "members": _members(plan.down, path),
            "cells": [write(at) for at in found for write in writers],
        }

    def lines(parent: Path) -> Iterator[dict[str, Any]]:
        for path in children.get(parent, ()):
            can_open = len(path) < len(question.rows) + len(below) and _OTHERS not in path[-1]
            is_open = can_open and (len(path) < len(question.rows)) != (
                tuple(_labels(path)) in toggled
            )
            yield line(path, is_open if can_open else None)
            yield from lines(path) if is_open else ()

    has_total = bool(cells.values.height) and (question.totals or not plan.down)
    rows = list(islice(lines(()), most_rows and most_rows + 1))
    return {
        "levels": [step[-1].name for step in plan.down],
        "measures": [capitalized(term.title) for term in plan.terms],
        "columns": [
            {
                "path": _labels(path),
                "total": len(path) < len(plan.across),
                "members": _members(plan.across, path),
            }
            for path in columns
        ],
        "rows": [*rows[:most_rows], *([line((), None)] if has_total else [])],
        "is_cut": len(rows[:most_rows]) < len(rows),
        "notes": [*query.star.notes, *cells.notes],
        "answered_from": cells.answered_from,
    }


def opened(query: Query, toggled: Collection[tuple[str, ...]]) -> Query:
    """The query down to the deepest level that is open, with the subtotals above it."""
    rows = query.question.rows
    more = _levels_below(query)[: max(0, max(map(len, toggled), default=0) + 1 - len(rows))]
    return query.asking(rows=(*rows, *more), totals=True) if more else query


def _levels_below(query: Query) -> list[str]:
    """A top list or a filter on values is about the last level, so then none can be added."""
    question, known, found = query.question, Levels(query.star, query.question), list[str]()
    if question.top or question.having or not question.rows:
        return found
    shown, name = list(map(known.level, (*question.rows, *question.columns))), question.rows[-1]
    while (below := neighbor(query.star, known.level(name), 1)) and not any(
        map(known.level(below).is_same, shown)
    ):
        found.append(name := below)
    return found


def _paths(cells: Cells, steps: list[Step]) -> list[Path]:
    plan, count = cells.plan, cells.values.height
    members = [
        cells.values.select(cells.values[level.name] for level in step).rows() for step in steps
    ]
    if cells.is_other is not None and steps is plan.down:
        members[-1] = [
            (each[-1], _OTHERS) if is_other else each
            for each, is_other in zip(members[-1], cells.is_other, strict=True)
        ]
    depths = {
        grouping: sum(bool(grouping & plan.grouping([step])) for step in steps)
        for grouping in plan.groupings
    }
    paths = zip(*members, strict=True) if steps else [()] * count
    return [path[: depths[grouping]] for path, grouping in zip(paths, cells.groupings, strict=True)]


def _labels(path: Path) -> list[str]:
    def named(member: tuple[Any, ...]) -> str:
        own, *ancestors = member[:1] if _OTHERS in member else reversed(member)
        text = ", ".join(map(label, [own, *(each for each in ancestors if each is not None)]))
        return f'"{TOTAL}"' if text == TOTAL else text

    return list(map(named, path))


def _members(steps: list[Step], path: Path) -> str:
    """As JSON text, which keeps their order and every digit on the way through a browser."""
    members: dict[str, Any] = {}
    for step, member in zip(steps, path, strict=False):
        members |= (
            {step[-1].name: member[0]}
            if _OTHERS in member
            else dict(zip((level.name for level in step), member, strict=True))
        )
    return json_text(members)


class _Writer:
    """One measure's cells as text, all to the same decimal places."""

    def __init__(self, cells: Cells, at: int) -> None:
        term = cells.plan.terms[at]
        column = cells.values[term.name]
        self.values, self.shown_as = column.to_list(), replace(term.format, rounded=True)
        self.is_numeric = column.dtype.is_numeric()
        typical = cells.details[term.name].drop_nulls()
        self.decimals = (
            self.shown_as.decimals(typical if len(typical) else column.drop_nulls())
            if self.is_numeric
            else 0
        )

    def __call__(self, at: int | None) -> str:
        value = None if at is None else self.values[at]
        if value is None:
            return ""
        return self.shown_as(value, self.decimals) if self.is_numeric else label(value)
