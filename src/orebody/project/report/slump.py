"""The member that fell furthest behind the rest in the latest year, if that is more than chance."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from orebody.core.words import PERCENT, capitalized, spoken
from orebody.project.report.breakdowns import by_member, member_names
from orebody.project.report.headline import change
from orebody.project.report.subject import ROW_COUNT, Section, Subject

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_MEMBERS = 250
_BEHIND = 0.2  # how far below the others' growth a member must fall to be named
_SURE = 4  # standard deviations of its number of rows
_ROWS_AN_ORDER = 3  # rows come in orders, so their count varies more than a Poisson count would


class _Fall(NamedTuple):
    deviations: float
    members: int  # on a tie, the finer level is the better story
    level: str
    member: str
    own_change: float
    others_change: float
    shortfall: float


def slump(subject: Subject) -> Iterator[Section]:
    main = subject.main
    if not subject.years or not main.additive:
        return
    levels = [name for name, size in subject.sizes.items() if 3 <= size <= _MOST_MEMBERS]
    fall = max((each for level in levels for each in _falls(subject, level)), default=None)
    if fall is None:
        return
    rest = f"{'rose' if fall.others_change >= 0 else 'fell'} {PERCENT(abs(fall.others_change), 0)}"
    conclusion = (
        f"{fall.member} fell {PERCENT(-fall.own_change, 0)} in {subject.years[1]}, while the rest "
        f"{rest}: {main.format.brief(fall.shortfall)} of {spoken(main.title)} short of keeping "
        "pace."
    )
    cells = subject.ask([main], ["month"], [fall.level], [f"month<{subject.end:%Y-%m}"]).values
    series = cells.filter(member_names(cells[:, 1:-1]) == fall.member)[:, [0, -1]]

    def chart() -> "Chart":
        from orebody.charts.basic import lines

        return lines(series[:, 0], series[:, 1].alias(""), main.format)

    text = (
        f"{capitalized(spoken(main.title))} by month where {spoken(fall.level)} is {fall.member}."
    )
    yield Section("Falling behind", conclusion, text, chart, tables={"falling behind": series})


def _falls(subject: Subject, level: str) -> Iterator[_Fall]:
    years = (
        by_member(subject, level, [subject.main, ROW_COUNT], year.where)
        for year in subject.years or ()
    )
    before, after = (
        {row[0]: (float(row[1] or 0), row[-1]) for row in year.rows()} for year in years
    )
    all_before, all_after = (sum(value for value, _ in year.values()) for year in (before, after))
    rows_before, rows_after = (sum(rows for _, rows in year.values()) for year in (before, after))
    for member in before.keys() & after.keys():
        (was, rows), (now, rows_now) = before[member], after[member]
        own, others = change(was, now), change(all_before - was, all_after - now)
        expected = rows * rows_after / rows_before
        deviations = (expected - rows_now) / (_ROWS_AN_ORDER * (expected + rows_now)) ** 0.5
        if own is None or others is None:
            continue
        if own < min(0, others - _BEHIND) and deviations > _SURE:
            yield _Fall(
                deviations, len(before), level, member, own, others, was * (1 + others) - now
            )
