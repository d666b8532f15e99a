"""Whether an aggregate gives exactly the answer that the facts would."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from orebody.core.words import counted
from orebody.cube.sql import Request
from orebody.cube.terms import Call
from orebody.table.calendar import Grain, can_give, starts_period
from orebody.table.conditions import Filter, date_bounds
from orebody.table.fields import Field
from orebody.warehouse.schema import Aggregate, Level

_WIDEST_FIRST: tuple[Grain, ...] = ("year", "quarter", "month", "week", "day")


@dataclass(frozen=True, eq=False)
class Choice:
    request: Request
    aggregate: Aggregate | None
    is_allowed: bool = True

    @cached_property
    def shape(self) -> frozenset[Level] | None:
        """The levels that an aggregate would need; None if none could serve."""
        unmerged = [call for call in self.request.calls.values() if not call.can_merge]
        if not all(call.ignores_repeats for call in unmerged):
            return None
        counted = (level_of(level) for call in unmerged for level in call.reads)
        return frozenset({*needs(self.request), *counted})

    def reasons(self) -> Iterator[str]:
        star = self.request.star
        if not self.is_allowed:
            yield "none was considered: --no-aggregates"
        elif not star.aggregates:
            yield f"{star.name} has none"
        for each in star.aggregates if self.is_allowed else ():
            reason = "used, as the smallest that has every level and measure"
            if each is not self.aggregate:
                reason = "not used: " + (objection(each, self.request) or "a smaller one serves")
            yield f"{each.name} ({counted(each.rows, 'row')}) {reason}"


def choose(request: Request, is_allowed: bool) -> Choice:
    star = request.star
    fitting = (each for each in star.aggregates if is_allowed and not objection(each, request))
    return Choice(request, next(fitting, None), is_allowed)


def level_of(level: Field) -> Level:
    """A date's own values are its days."""
    return Level(
        level.table, level.column, level.grain or ("day" if level.type == "date" else None)
    )


def needs(request: Request) -> Iterator[Level]:
    """The levels that it groups and filters by."""
    yield from map(level_of, request.keys.values())
    yield from levels_filtered([*request.filters, *(request.star.row_filter or ())])


def levels_filtered(filters: Iterable[Filter]) -> Iterator[Level]:
    """A filter on a date needs periods that it does not cut."""
    for level, condition in filters:
        if level.type not in ("date", "datetime"):
            yield level_of(level)
            continue
        bounds = date_bounds(level, condition)
        whole = (
            each
            for each in _WIDEST_FIRST
            if bounds is not None and all(starts_period(day, each) for day in bounds)
        )
        yield Level(level.table, level.column, next(whole, "day" if level.type == "date" else None))


def gives(levels: Iterable[Level], wanted: Level) -> bool:
    return any(
        (each.table, each.column) == (wanted.table, wanted.column)
        and (
            each.grain is None or (wanted.grain is not None and can_give(each.grain, wanted.grain))
        )
        for each in levels
    )


def objection(aggregate: Aggregate, request: Request) -> str | None:
    for level in needs(request):
        if not gives(aggregate.levels, level):
            return f"it lacks {level.column}{f' by {level.grain}' if level.grain else ''}"
    for leaf in request.leaves.values():
        for call in leaf.calls:
            if call.text not in aggregate.calls and not _follows_from_levels(call, aggregate):
                if call.can_merge:
                    return (
                        f"it does not hold {leaf.name}: only the cube's own measures, where their "
                        "sums are exact"
                    )
                return f"{leaf.name} cannot be put together from parts"
    return None


def _follows_from_levels(call: Call, aggregate: Aggregate) -> bool:
    return call.ignores_repeats and all(
        gives(aggregate.levels, level_of(each)) for each in call.reads
    )
