"""A dashboard for any cube, unasked: its main numbers, their trend, and where they come from."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from orebody.core.names import unused, words_of
from orebody.core.words import spoken
from orebody.cube.levels import Levels
from orebody.cube.query import Query
from orebody.cube.terms import Term
from orebody.project.dashboards.definition import COLUMNS
from orebody.project.dashboards.selection import latest_day
from orebody.project.proposal.flat import OUTCOME_WORDS
from orebody.project.report.subject import ROW_COUNT, Subject
from orebody.table.calendar import months_after

_TARGET_WORDS = {"target", "budget", "plan", "goal", "quota"}
_UNWELCOME = {
    "cost", "costs", "expense", "expenses", "complaints", "errors", "delay", "defects",
    "churn", "churned", "attrition", "fraud",
}  # fmt: skip
_MOST_KPIS, _MOST_BARS, _MOST_FILTERS = 4, 4, 4
_FEW, _MANY, _TOP = 12, 60, 8  # members


def title_of(cube: str) -> str:
    return f"{spoken(cube, as_heading=True)} at a glance"


def proposed(query: Query) -> dict[str, Any]:
    """The content of its file."""
    subject, star = Subject(query), query.star
    period, grain = _period(subject)
    sizes = subject.sizes
    wide = [name for name in _varied(subject) if sizes[name] <= _MANY]
    rate = None if grain else _outcome_rate(subject)
    wide = _most_telling(subject, rate, wide) if rate else _without_twins(subject, wide)
    fine = sorted(
        (name for name in sizes if sizes[name] > _FEW and _is_in_hierarchy(subject, name)),
        key=sizes.__getitem__,
    )
    kpis = [_kpi(subject, term) for term in _leading(subject, rate)]
    bars = [
        _bar(subject, rate or subject.main, name) for name in (wide or list(sizes))[:_MOST_BARS]
    ]
    trend = [_trend(subject, grain, bool(period))] if grain else []
    tables = list(_tables(subject, fine[-1], bool(period))) if fine else []
    rows = (
        [kpis, [*trend, *bars[:1]], bars[1:], tables]
        if trend
        else [kpis, bars[:2], bars[2:], tables]
    )
    if not (trend or bars):
        rows.append([{"type": "analysis", "analysis": "profile", "title": "What is in it"}])
    for row in rows:
        for tile in row:
            tile["width"] = COLUMNS // len(row)
    if trend and bars:
        trend[0]["width"], bars[0]["width"] = 8, 4
    return {
        "title": title_of(star.facts),
        "cube": star.facts,
        "filters": [*([_date_name(query)] if grain else []), *wide[: _MOST_FILTERS - bool(grain)]],
        "where": [f"{_date_name(query)}={period}"] if period else [],
        "tiles": [tile for row in rows for tile in row],
    }


def _date_name(query: Query) -> str:
    return "date" if query.star.level("date").is_of(query.star.main_date) else "day"


def _period(subject: Subject) -> tuple[str | None, str | None]:
    """The period to open on, if there is an earlier one to compare, and the grain of the trend."""
    days, star = subject.days, subject.query.star
    if len(days) < 3:
        return None, None
    last = latest_day(subject.query, Levels(star, subject.query.question).today)
    span, yearly = (last - days[0]).days, (days.dt.ordinal_day() == 1).all()
    if yearly or star.date_grain in ("quarter", "year") or (days[-1] - last).days > 366:
        return None, "quarter" if star.date_grain == "quarter" else "year" if yearly or (
            days[-1] - days[0]
        ).days > 3650 else "month"
    if last.month >= 6 and days[0] <= months_after(last, -11 - last.month) + timedelta(31):
        return "this year", "month"
    if days[0] <= months_after(last, -24) + timedelta(31):
        return "last 12 months", "month"
    return None, "day" if span <= 120 and not star.date_grain else "month"


def _outcome_rate(subject: Subject) -> Term | None:
    """Such as `churn_rate`. A table that has one and no dates is about it."""
    rates = (each for each in subject.measures if words_of(each.name)[-1:] == ["rate"])
    return next((each for each in rates if OUTCOME_WORDS & set(words_of(each.name))), None)


def _most_telling(subject: Subject, rate: Term, levels: list[str]) -> list[str]:
    """The levels whose members differ most in it come first."""
    overall, read = subject.overall[rate.name], [each.name for each in rate.reads]

    def spread(level: str) -> float:
        cells = subject.ask([rate, ROW_COUNT], [level]).values.drop_nulls(rate.name)
        return sum(rows * (own - overall) ** 2 for *_, own, rows in cells.rows())

    return sorted((name for name in levels if name not in read), key=spread, reverse=True)


def _without_twins(subject: Subject, levels: list[str]) -> list[str]:
    """A customer's country and the country of the bill may be the same, and need one chart."""
    by_rows: dict[object, str] = {}
    for name in levels[: 2 * _MOST_BARS]:
        by_rows.setdefault(tuple(subject.ask([subject.main], [name]).values.rows()), name)
    return list(by_rows.values())


def _leading(subject: Subject, first: Term | None = None) -> list[Term]:
    counts = [each for each in subject.measures if each.counts_from_zero and not each.additive]
    ranked = [first, subject.main, subject.profit, subject.margin, *counts[:1], *subject.measures]
    return list({each.name: each for each in ranked if each}.values())[:_MOST_KPIS]


def _kpi(subject: Subject, term: Term) -> dict[str, Any]:
    tile = {"type": "kpi", "measure": term.name}
    if target := _target(subject, term):
        tile["target"] = target
    return tile | ({"better": "lower"} if _UNWELCOME & set(words_of(term.name)) else {})


def _target(subject: Subject, term: Term) -> str | None:
    """`revenue_target` is the target of revenue, and plain `target` that of the main measure."""
    star, own = subject.query.star, set(words_of(term.name))
    for other in (star, *star.siblings.values()):
        for name in (
            other.cube.measures
            if other.dimensions.keys() & star.dimensions.keys() or other is star
            else ()
        ):
            words = set(words_of(name))
            rest = words - _TARGET_WORDS
            is_for_it = rest == own or (not rest and term is subject.main)
            if rest != words and is_for_it and not own & _TARGET_WORDS:
                return name if other is star else f"{other.facts}.{name}"
    return None


def _varied(subject: Subject) -> list[str]:
    """The widest level of each hierarchy, then the facts' own attributes, then all the rest."""
    star = subject.query.star
    firsts: dict[str, str] = {}
    for name in subject.sizes:
        if owner := _is_in_hierarchy(subject, name):
            firsts.setdefault(owner, name)
    own = [name for name in subject.sizes if star.level(name).column in star.cube.attributes]
    return list(dict.fromkeys([*firsts.values(), *own, *subject.sizes]))


def _is_in_hierarchy(subject: Subject, name: str) -> str | None:
    star, level = subject.query.star, subject.query.star.level(name)
    owners = (
        owner
        for owner, each in star.dimensions.items()
        if any(level.is_same(star.field_of(owner, column)) for column in each.hierarchy)
    )
    return next(owners, None)


def _titled(term: Term) -> str:
    return spoken(term.title, as_heading=True)


def _trend(subject: Subject, grain: str, has_past: bool) -> dict[str, Any]:
    main = subject.main
    return {
        "type": "line",
        "title": f"{_titled(main)} by {grain}",
        "measure": [main.name, *[f"last_year:{main.name}"] * has_past],
        "rows": [grain],
    }


def _bar(subject: Subject, term: Term, level: str) -> dict[str, Any]:
    tile = {
        "type": "bar",
        "title": f"{_titled(term)} by {spoken(level)}",
        "measure": [term.name],
        "rows": [level],
    }
    losses = {"bad": [f"{subject.profit.name}<0"]} if subject.profit else {}
    top = {"top": _TOP, "others": False, "title": f"{tile['title']}, top {_TOP}"}
    return tile | (top if subject.sizes[level] > _FEW else {}) | losses


def _tables(subject: Subject, level: str, has_past: bool) -> Iterator[dict[str, Any]]:
    main, profit = subject.main, subject.profit
    growth = unused("growth", [*subject.query.star.cube.measures, *subject.query.star.names])
    measures = [
        each.name for each in _leading(subject)[:3] if each.name != ROW_COUNT or each is main
    ]
    table = {"type": "table", "rows": [level], "top": _TOP, "others": False, "height": 5}
    trend = {"measure": [*measures[:2], growth], "formula": {growth: f"growth_on_year:{main.name}"}}
    title = f"{spoken(level, as_heading=True)}, highest {spoken(main.title)}"
    yield (
        {"type": "table", "title": title, "measure": measures} | table | (trend if has_past else {})
    )
    if profit:
        title = f"{spoken(level, as_heading=True)}, lowest {spoken(profit.title)}"
        lowest = {"sort": profit.name, "ascending": True, "bad": [f"{profit.name}<0"]}
        yield {"type": "table", "title": title, "measure": measures} | table | lowest
