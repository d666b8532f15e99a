"""The top of a report: its headline numbers and its trend."""

import calendar
from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.analysis.result import Figure
from orebody.core.words import PERCENT, Number, capitalized, counted, listing, spoken
from orebody.cube.terms import Term
from orebody.project.report.subject import Section, Subject

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_FIGURES = 5
_DAILY_SPAN = 120  # days; a longer history is shown by month
_BUSY = 1.2  # times the year's usual month


def change(before: Number | None, after: Number | None) -> float | None:
    """The relative change, where it has a meaning."""
    if before is None or after is None or before <= 0 or after < 0:
        return None
    return float(after) / float(before) - 1


def extent(subject: Subject) -> str:
    days, rows = subject.days, counted(subject.row_count, "row")
    return f"{_day(days[0])} to {_day(days[-1])}, from {rows}" if len(days) else f"From {rows}"


def figures(subject: Subject) -> list[Figure]:
    leading = [subject.main, subject.profit, subject.margin]
    counts = [
        each for each in subject.measures if not each.additive and each.format.style == "number"
    ]
    ranked = dict.fromkeys(each for each in [*leading, *counts[:2], *subject.measures] if each)
    chosen = list(ranked)[:_MOST_FIGURES]
    by_year = [subject.ask(chosen, where=year.where).values for year in subject.years or ()]

    def remark(each: Term) -> str:
        if not subject.years:
            return ""
        before, after = (values[each.name][0] for values in by_year)
        if after is None:
            return ""
        moved = change(before, after)
        text = f"{each.format.brief(after)} in {subject.years[1]}"
        if moved is None or each.format.style == "percent":
            return text
        return f"{text}, {'+' if moved >= 0 else ''}{PERCENT(moved)}"

    return [
        Figure(
            capitalized(spoken(each.title)),
            each.format.brief(subject.overall[each.name]),
            remark(each),
        )
        for each in chosen
    ]


def trend(subject: Subject) -> Iterator[Section]:
    days, main = subject.days, subject.main
    if len(days) < 3:
        return
    grain = (
        "day" if (days[-1] - days[0]).days <= _DAILY_SPAN and (days.dt.day() > 1).any() else "month"
    )
    series = subject.ask(
        [main], [grain], where=[f"day>={days[0]}", f"day<={days[-1]}"]
    ).values.drop_nulls()
    text = f"{capitalized(spoken(main.title))} by {grain}."
    if grain == "month" and subject.end <= days[-1]:
        series = series.filter(pl.col(grain) < f"{subject.end:%Y-%m}")
        text += f" {subject.end:%B %Y} is unfinished and left out."
    if series.height < 2:
        return
    periods, values = series.get_columns()
    peak = values.arg_max() or 0

    def chart() -> "Chart":
        from orebody.charts.basic import lines

        return lines(periods, values.alias(""), main.format, stressed=[periods[peak]])

    when = _day(periods.str.to_date()[peak]) if grain == "day" else _month(periods[peak])
    conclusion = _growth(subject) or (
        f"{capitalized(spoken(main.title))} peaked {'on' if grain == 'day' else 'in'} {when}, "
        f"at {main.format.brief(values[peak])}."
    )
    if grain == "month" and main.additive:
        conclusion += _season(periods, values)
    yield Section("Trend", conclusion, text, chart, tables={"trend": series})


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _month(label: str) -> str:
    return f"{calendar.month_name[int(label[-2:])]} {label[:-3]}"


def _growth(subject: Subject) -> str:
    if not subject.years:
        return ""
    main = subject.main
    before, after = (subject.ask([main], where=year.where).values.item() for year in subject.years)
    if before is None or after is None:
        return ""
    name, moved, shown = capitalized(spoken(main.title)), change(before, after), main.format.brief
    if moved is None or main.format.style == "percent":
        return f"{name} went from {shown(before)} to {shown(after)} in {subject.years[1]}."
    if abs(moved) < 0.005:
        return f"{name} held steady at {shown(after)} in {subject.years[1]}."
    return (
        f"{name} {'rose' if moved > 0 else 'fell'} {PERCENT(abs(moved))} in {subject.years[1]}, to "
        f"{shown(after)}."
    )


def _season(months: pl.Series, values: pl.Series) -> str:
    """Names the months that stand above the year around them every time."""
    numbers = months.str.head(-3).cast(pl.Int64) * 12 + months.str.tail(2).cast(pl.Int64) - 1
    years = len(values) // 12
    if years < 2 or numbers[-1] - numbers[0] >= len(values) or not (values > 0).all():
        return ""
    logs = np.log(values.tail(12 * years).cast(pl.Float64).to_numpy()).reshape(years, 12)
    # Steady growth would make every year's last months look busy.
    logs = logs - (logs[-1].mean() - logs[0].mean()) / (12 * (years - 1)) * np.arange(12)
    relative = np.exp(logs) / np.exp(logs).mean(axis=1, keepdims=True)
    is_busy = (relative.min(axis=0) > 1) & (relative.mean(axis=0) > _BUSY)
    busy = sorted(numbers.tail(12).filter(pl.Series(is_busy)) % 12)
    names = [calendar.month_name[month + 1] for month in busy]
    return (
        f" {listing(names)} {'is' if len(names) == 1 else 'are'} busy every year." if names else ""
    )
