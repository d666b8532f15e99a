"""The cross-tabs that matter: where the main measure comes from, what loses money."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from orebody.core.words import PERCENT, Format, capitalized, label, listing, spoken
from orebody.cube.cross_tab import cross_tab
from orebody.cube.terms import Term
from orebody.project.report.subject import Section, Subject

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_BREAKDOWNS = 3
_FEW_MEMBERS = 12
_MANY_MEMBERS = 60
_YEARS_ACROSS = 5


def bar_chart(labels: pl.Series, panels: Sequence[tuple[pl.Series, Format]]) -> "Chart":
    from orebody.charts.basic import bars

    return bars(labels, panels)


def _panels(frame: pl.DataFrame, measures: Sequence[Term]) -> list[tuple[pl.Series, Format]]:
    return [
        (frame[each.name].alias(capitalized(spoken(each.title))), each.format) for each in measures
    ]


def member_names(levels: pl.DataFrame) -> pl.Series:
    """The finest level first, as in `Springfield, Ohio`."""
    return pl.Series(
        [", ".join(map(label, reversed(row))) for row in levels.rows()], dtype=pl.String
    )


def by_member(
    subject: Subject, level: str, measures: Sequence[Term | str], where: Sequence[str] = ()
) -> pl.DataFrame:
    """The measures by a level, with the members' labels in the first column."""
    cells = subject.ask(measures, [level], where=where)
    width = len(cells.plan.rows)
    members = member_names(cells.values[:, :width])
    return cells.values[:, width:].insert_column(0, members.alias(cells.plan.rows[-1].name))


def _leading_levels(subject: Subject) -> list[str]:
    """The widest level of each hierarchy, then the other small levels; products come first."""
    star = subject.query.star
    below = {
        (star.field_of(name, column).table, column)
        for name, dimension in star.dimensions.items()
        for column in [each for each in dimension.hierarchy if subject.sizes.get(each, 2) > 1][1:]
    }
    small = [name for name, size in subject.sizes.items() if size <= _FEW_MEMBERS]
    levels = [
        name for name in small if (star.level(name).table, star.level(name).column) not in below
    ]
    return sorted(levels, key=lambda name: "categor" not in name.casefold())


def shares(subject: Subject) -> Iterator[Section]:
    main, margin = subject.main, subject.margin
    measures = [main, margin] if margin else [main]
    for level in _leading_levels(subject)[:_MOST_BREAKDOWNS] or list(subject.sizes)[:1]:
        frame = by_member(subject, level, measures).sort(
            main.name, descending=True, nulls_last=True, maintain_order=True
        )
        member, value = frame.row(0)[:2]
        whole = subject.overall[main.name]
        conclusion = (
            f"By {spoken(level)}, {member} leads in {spoken(main.title)}, with "
            f"{main.format.brief(value)}"
        )
        if main.additive and whole > 0 and (frame[main.name] >= 0).all():
            conclusion += f", or {PERCENT(float(value) / float(whole), 0)} of the total"
        conclusion += f".{_thinnest(subject, frame)}"
        shown = None
        if subject.years and frame.height <= _FEW_MEMBERS:
            first = max(subject.days[0].year, subject.days[-1].year - _YEARS_ACROSS + 1)
            shown = cross_tab(
                subject.ask([main], [level], ["year"], [f"year>={first:04}"], totals=True),
                brief=True,
            )
        chart = partial(bar_chart, frame.to_series(), _panels(frame, measures))
        yield Section(
            f"{spoken(main.title)} by {spoken(level)}",
            conclusion,
            chart=chart,
            shown=shown,
            tables={f"by {level}": frame},
        )


def _thinnest(subject: Subject, frame: pl.DataFrame) -> str:
    margin = subject.margin
    if not margin or not frame[margin.name].count():
        return ""
    row, usual = frame.row(frame[margin.name].arg_min() or 0), subject.overall[margin.name]
    if not usual > 0 or row[2] > 0.8 * float(usual):
        return ""
    return (
        f" {row[0]} has the thinnest {spoken(margin.title)}: {margin.format(row[2])}, against "
        f"{margin.format(usual)} overall."
    )


def two_way(subject: Subject) -> Iterator[Section]:
    levels = _leading_levels(subject)[:2]
    if len(levels) < 2:
        return
    measure = subject.profit or subject.main
    down, across = sorted(levels, key=subject.sizes.__getitem__, reverse=True)
    cells = subject.ask([measure], [down], [across], totals=True)
    details = cells.details.filter(cells.details[measure.name].is_not_null())
    if details.height < 3:
        return
    values = details[measure.name]

    def cell(at: int | None) -> str:
        *members, value = details.row(at or 0)
        return f"{' in '.join(map(label, members))} ({measure.format.brief(value)})"

    conclusion = (
        f"Across {spoken(down)} and {spoken(across)}, the most {spoken(measure.title)} comes from "
        f"{cell(values.arg_max())} and the least from {cell(values.arg_min())}."
    )
    topic = f"{spoken(measure.title)} by {spoken(down)} and {spoken(across)}"
    yield Section(
        topic,
        conclusion,
        shown=cross_tab(cells, brief=True),
        tables={f"{down} by {across}": cells.table()},
    )


def losses(subject: Subject) -> Iterator[Section]:
    """The two levels whose loss-making members lose the most."""
    profit = subject.profit
    if not profit:
        return
    found = []
    for level in (name for name, size in subject.sizes.items() if size <= _MANY_MEMBERS):
        frame = (
            by_member(subject, level, [profit]).drop_nulls().sort(profit.name, maintain_order=True)
        )
        losers = frame.filter(frame[profit.name] < 0)
        if 0 < losers.height < frame.height:
            found.append((-float(losers[profit.name].sum()), level, losers, frame))
    for lost, level, losers, frame in sorted(found, key=lambda each: -each[0])[:2]:
        (worst, its_loss), shown = losers.row(0), profit.format.brief
        conclusion = f"{worst} loses {shown(lost)}."
        if losers.height > 1:
            conclusion = (
                f"{listing(losers.to_series(), most=3)} lose {shown(lost)} between them; {worst} "
                f"alone loses {shown(-its_loss)}."
            )
        drawn = pl.concat([losers.head(10), frame.slice(losers.height).tail(3)])
        text = (
            f"{capitalized(spoken(profit.title))} by {spoken(level)}: the worst, and for scale the "
            "best."
        )
        chart = partial(bar_chart, drawn.to_series(), _panels(drawn, [profit]))
        yield Section(
            f"Losses by {spoken(level)}",
            conclusion,
            text,
            chart,
            tables={f"losses by {level}": losers},
        )
