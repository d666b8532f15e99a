"""Drilling toward a cause: a number by the level in which some member stands out the most."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from orebody.core.errors import LimitError
from orebody.core.words import counted, label, listing, spoken
from orebody.cube.levels import Levels
from orebody.cube.query import Query
from orebody.project.dashboards.definition import Kpi
from orebody.project.dashboards.gauge import AGAINST, change_of, reached, status_of, trend_of
from orebody.project.dashboards.readings import Member, Readings
from orebody.project.dashboards.selection import Slice
from orebody.project.report.subject import ROW_COUNT, Subject
from orebody.table.values import json_text

MOST_MEMBERS = 15

_MOST_TRIED, _MOST_IN_ATTRIBUTE = 8, 50


@dataclass(frozen=True, eq=False)
class _Split:
    whole: Readings
    parts: Readings
    by_target: bool

    @cached_property
    def members(self) -> list[Member]:
        """A member that had facts only before is still one."""
        gone = self.parts.before if self.whole.term.counts_from_zero else ()
        return list(dict.fromkeys([*self.parts.values, *gone]))

    def sharpness(self, weight: Callable[[float], float]) -> float:
        """A cause is a small part that accounts for much, so a large member counts for less."""
        if not self.excess:
            return 0
        is_sum = self.whole.term.counts_from_zero
        sizes = self.parts.values if is_sum else self.parts.of(ROW_COUNT)
        total = sum(abs(float(each)) for each in sizes.values()) or 1
        return max(
            weight(excess) * (1 - abs(float(sizes.get(member, 0))) / total)
            for member, excess in self.excess.items()
        )

    @cached_property
    def excess(self) -> dict[Member, float]:
        """How far each is from where it would be, had it fared like the whole."""
        own, theirs = (
            each.targets if self.by_target else each.before for each in (self.whole, self.parts)
        )
        value, base, values = self.whole.values.get(()), own.get(()), self.parts.values
        if value is None or base is None or not theirs:
            return {}
        if self.whole.term.counts_from_zero:
            pace = float(value) / float(base) if base > 0 and value >= 0 else 1
            return {
                each: float(values.get(each, 0)) - pace * float(theirs.get(each, 0))
                for each in self.members
            }
        rows, moved = self.parts.of(ROW_COUNT), float(value) - float(base)
        total = float(sum(rows.values())) or 1
        return {
            each: (float(values[each]) - float(theirs[each]) - moved)
            * float(rows.get(each, 0))
            / total
            for each in self.members
            if each in theirs
        }


def breakdown(
    kpi: Kpi, slice: Slice, into: Sequence[Mapping[str, Any]], level: str | None
) -> dict[str, Any]:
    """Inside these members, by `level` or else by the most telling one."""
    query = slice.query
    for members in into:
        query = query.where(members)
    slice = replace(slice, query=query, is_as_written=slice.is_as_written and not into)
    whole = Readings(kpi, slice)
    value, before, target = (each.get(()) for each in (whole.values, whole.before, whole.targets))
    status = None if value is None else status_of(kpi, value, target)
    by_target = isinstance(kpi.target, str) and (status in ("warn", "bad") or before is None)
    # A miss or a fall is explained by the members that did worse, not by those that did better.
    is_amiss = status in ("warn", "bad") or (
        value is not None and trend_of(kpi, change_of(whole.term.format, value, before)) == "bad"
    )
    worse = -1 if kpi.better == "higher" else 1

    def weight(excess: float) -> float:
        return worse * excess if is_amiss else abs(excess)

    levels, splits = list(_levels_below(query)), {}
    tried = levels[: _MOST_TRIED if before is not None or by_target else 2]
    for each in [level] if level else tried:
        split = _Split(whole, Readings(kpi, slice, [each]), by_target)
        try:
            splits[each] = split, (len(split.members) > 1, split.sharpness(weight))
        except LimitError:
            if level:
                raise
    name = max(splits, key=lambda each: splits[each][1], default=None)
    shown_as = whole.term.format
    reply: dict[str, Any] = {
        "title": kpi.title or spoken(whole.term.title, as_heading=True),
        "summary": _told(whole, ()) if value is not None else "No facts pass these filters.",
        "level": name,
        "levels": levels,
        "rows": [],
        "query": whole.query.measure(kpi.measure).to_text(),
    }
    if name is None:
        return reply
    split = splits[name][0]
    parts, excess = split.parts, split.excess
    order = sorted(
        split.members,
        key=lambda each: (-weight(excess.get(each, 0)), -abs(float(parts.values.get(each, 0)))),
    )
    names = [each.name for each in parts.cells.plan.rows]
    decimals = replace(shown_as, rounded=True).decimals(parts.values.values())
    largest = max((abs(float(each)) for each in parts.values.values()), default=0) or 1

    def row(member: Member) -> dict[str, Any]:
        own, earlier, goal = (
            parts.values.get(member, 0),
            parts.before.get(member),
            parts.targets.get(member),
        )
        return {
            "label": _label(member),
            "members": json_text(dict(zip(names, member, strict=True))),
            "value": shown_as(own, decimals),
            "size": abs(float(own)) / largest,
            "change": (change := change_of(shown_as, own, earlier)),
            "trend": trend_of(kpi, change),
            "target": "" if goal is None else shown_as(goal, decimals),
            "reached": reached(own, goal) if whole.term.counts_from_zero else "",
            "status": status_of(kpi, own, goal),
        }

    stands_out = len(order) > 1 and weight(excess.get(order[0], 0)) > 1e-9 * abs(float(value or 0))
    return reply | {
        "query": parts.query.measure(kpi.measure).to_text(),
        "finding": f"{_label(order[0])} stands out: {_told(parts, order[0])}" if stands_out else "",
        "rows": list(map(row, order[:MOST_MEMBERS])),
        "shortfall": f"{MOST_MEMBERS} of {counted(len(order), 'member')}."
        * (len(order) > MOST_MEMBERS),
    }


def _label(member: Member) -> str:
    return ", ".join(map(label, reversed(member)))


def _told(readings: Readings, member: Member) -> str:
    shown_as, value = readings.term.format, readings.values.get(member, 0)
    parts, target = [], readings.targets.get(member)
    if change := change_of(shown_as, value, readings.before.get(member)):
        parts.append(f"{change} {AGAINST[readings.move or '']}")
    if target is not None:
        share = reached(value, target) if readings.term.counts_from_zero else ""
        parts.append(
            f"{f'{share} of' if share else 'against'} a target of {shown_as.brief(target)}"
        )
    return ", ".join(filter(None, [shown_as.brief(value), listing(parts)])) + "."


def _levels_below(query: Query) -> Iterator[str]:
    """In each hierarchy the level below those that are fixed, and the small attributes."""
    star, known = query.star, Levels(query.star, query.question)
    named = [known.level(each.name) for each in query.conditions if each.operator == "="]
    fixed = [level for level in named if sum(map(level.is_same, named)) == 1]
    paths = [
        [star.field_of(name, column) for column in each.hierarchy]
        for name, each in star.dimensions.items()
    ]
    sizes = Subject(Query(star)).sizes
    levels = {name: star.level(name) for name in sizes}
    for path in paths:
        depth = max(
            (at + 1 for at, each in enumerate(path) if any(map(each.is_same, fixed))), default=0
        )
        below = (name for each in path[depth:] for name in levels if levels[name].is_same(each))
        yield from filter(None, [next(below, None)])
    taken = [*fixed, *(each for path in paths for each in path)]
    for name, level in levels.items():
        if sizes[name] <= _MOST_IN_ATTRIBUTE and not any(map(level.is_same, taken)):
            yield name
