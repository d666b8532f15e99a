"""A pivot's cells in sentences, and as a chart."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from orebody.core.errors import InputError
from orebody.core.words import PERCENT, capitalized, counted, label, listing
from orebody.cube.cells import Cells, answer
from orebody.cube.evaluate import Budget
from orebody.cube.terms import Comparison, Term
from orebody.table.conditions import describe
from orebody.table.decimals import exact_sum
from orebody.table.fields import Field

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_TOLD = 3


def findings(cells: Cells, budget: Budget) -> Iterator[str]:
    if cells.plan.question.what_if:
        yield from _effects(cells, budget)
    told = (
        term for term in cells.plan.terms if _kind(term) != "rank" and not term.is_beside_what_if
    )
    for term in list(told)[:_MOST_TOLD]:
        filled = cells.details.filter(cells.details[term.name].is_not_null())
        if filled.is_empty():
            yield f"There are no rows with a value for {term.title}."
        elif _kind(term) == "pareto":
            needed = (filled[term.name] == "A").sum()
            yield (
                f"{capitalized(term.title)}: {needed:,} of {counted(filled.height, 'cell')}"
                f"{' shown' * bool(cells.chosen.left)} are in class A, which holds the largest "
                "that make up 80%."
            )
        else:
            yield _range(cells, term, filled)


def _kind(term: Term) -> str:
    return term.kind if isinstance(term, Comparison) else ""


def _range(cells: Cells, term: Term, filled: pl.DataFrame) -> str:
    levels, values, title = cells.plan.levels, filled[term.name], capitalized(term.title)

    def shown(value: object) -> str:
        return term.format(value) if values.dtype.is_numeric() else label(value)  # type: ignore[arg-type]

    if not levels or filled.height == 1:
        place = f" for {_member_labels(filled, levels)[0]}" if levels else ""
        return f"{title}{place}: {shown(values[0])}."
    if values.min() == values.max():
        return f"{title} is {shown(values[0])} in each of the {filled.height:,} cells."
    ends = filled[[values.arg_max() or 0, values.arg_min() or 0]]
    (top, bottom), (high, low) = _member_labels(ends, levels), ends[term.name]
    total = float(exact_sum(values)) if term.additive and low >= 0 and not cells.chosen.left else 0
    share = (
        f", {PERCENT(float(high) / total)} of {shown(total)} in all"
        if 0 < total < float("inf")
        else ""
    )
    among = f", of the {filled.height:,} shown" if cells.chosen.left else ""
    return (
        f"{title}{among}: highest for {top} ({shown(high)}{share}), lowest for {bottom} "
        f"({shown(low)})."
    )


def _effects(cells: Cells, budget: Budget) -> Iterator[str]:
    question = cells.plan.question
    changes = listing(
        f"{each.name} × {each.factor.normalize():f}"
        + f" where {describe(each.conditions)}" * bool(each.conditions)
        for each in question.what_if
    )
    affected = [
        term
        for term in cells.plan.terms
        if term.name.startswith("actual:") and not isinstance(term, Comparison)
    ]
    for term in affected[:_MOST_TOLD]:
        names = term.name, term.name.removeprefix("actual:")
        whole = replace(
            question, measures=names, rows=(), columns=(), sort=None, top=None, having=()
        )
        try:
            before, after = answer(cells.plan.star, whole, budget).values.row(0)
        except InputError:  # it has a value only by period, or feels just some of the changes
            continue
        if before is not None and after is not None:
            title = term.title.removeprefix("actual ")
            yield (
                f"With {changes}, {title} in all would be {term.format(after)} in place of "
                f"{term.format(before)}."
            )


def drawn_term(cells: Cells) -> Term | None:
    if not (cells.plan.levels and cells.values.height):
        return None
    return next(
        (term for term in cells.plan.terms if cells.values[term.name].dtype.is_numeric()), None
    )


def chart(cells: Cells, term: Term) -> "Chart":
    from orebody.charts.basic import MOST_BARS, bars, lines

    levels, frame, title = cells.plan.levels, cells.details, capitalized(term.title)
    dates = [level for level in levels if level.type in ("date", "datetime")]
    is_ranged = len(levels) == 1 and levels[0].order
    if not (cells.plan.sort or is_ranged):
        frame = frame.sort(frame[term.name], descending=True, nulls_last=True, maintain_order=True)
    if len(dates) == 1 and frame[dates[0].name].drop_nulls().n_unique() > 2:
        frame = frame.filter(frame[dates[0].name].is_not_null())
        others = [level for level in levels if level not in dates]
        series = _member_labels(frame, others) if others else None
        return lines(frame[dates[0].name], frame[term.name].alias(title), term.format, series)
    labels = _member_labels(frame.head(MOST_BARS), levels).extend_constant(
        "", max(0, frame.height - MOST_BARS)
    )
    beside = [
        each
        for each in cells.plan.terms
        if each is not term and frame[each.name].dtype.is_numeric()
    ]
    return bars(
        labels,
        [
            (frame[each.name].alias(capitalized(each.title)), each.format)
            for each in (term, *beside[:2])
        ],
    )


def _member_labels(frame: pl.DataFrame, levels: list[Field]) -> pl.Series:
    rows = zip(*(frame[level.name].to_list() for level in levels), strict=True)
    return pl.Series([", ".join(map(label, row)) for row in rows], dtype=pl.String)
