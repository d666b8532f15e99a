"""The levels that a question can name: its star's, and the groups and bins that it adds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from zoneinfo import ZoneInfo

from sqlglot import exp

from orebody.core.errors import InputError, LimitError
from orebody.core.names import find
from orebody.core.words import quoted
from orebody.cube.question import Bins, Group, Question
from orebody.cube.star import Star
from orebody.prepare.cleaning.numbers import MOST_BINS, binned
from orebody.prepare.cut_points import bin_labels
from orebody.table import sql
from orebody.table.conditions import Condition, Filter, predicate
from orebody.table.fields import Field


@dataclass(frozen=True)
class Grouped(Field):
    """A level in which some members go by the name of their group."""

    base: Field = field(kw_only=True)
    groups: tuple[tuple[str, tuple[Condition, ...]], ...] = field(kw_only=True)

    def stored(self) -> sql.Node:
        names = (sql.literal(name) for name, _ in self.groups)
        return sql.cases(zip(self.tests(), names, strict=True), sql.cast(super().stored(), "text"))

    def tests(self) -> list[sql.Node]:
        """For each group, whether a member is in it."""
        base = replace(self.base, table=self.table, column=self.column)
        return [predicate([(base, each) for each in members]) for _, members in self.groups]

    def for_the_rest(self, ancestor: Field) -> "Ungrouped":
        return Ungrouped(**vars(ancestor), grouped=self)


@dataclass(frozen=True)
class Ungrouped(Field):
    """An ancestor that tells namesakes apart. It is blank for a group, which may span several."""

    grouped: Grouped = field(kw_only=True)

    def stored(self) -> sql.Node:
        tests = replace(self.grouped, table=self.table).tests()
        return sql.cases([(sql.any_of(tests), exp.null())], super().stored())


@dataclass(frozen=True)
class Binned(Field):
    edges: tuple[float, ...] = field(kw_only=True)

    def stored(self) -> sql.Node:
        return binned(sql.cast(super().stored(), "double"), self.edges, self.order)


@dataclass(eq=False)
class Levels:
    star: Star
    question: Question
    notes: list[str] = field(default_factory=list)

    def level(self, name: str) -> Field:
        if self.added and (found := find(name, self.added)):
            return self.added[found]
        if name.casefold().endswith((".group", ".bin")) and (found := find(name, self.saved)):
            return self.saved[found]
        return self.star.level(name)

    def filters(self, conditions: Sequence[Condition]) -> list[Filter]:
        """The conditions on real members and real days."""
        asked = [(self.level(condition.name), condition) for condition in conditions]
        filters, notes = self.star.settle(asked, self.today) if asked else ([], [])
        self.notes += notes
        return filters

    @cached_property
    def today(self) -> date:
        given, main = self.question.today, self.star.main_date
        if given is None:
            zone = self.star.schema.calendar.timezone
            return datetime.now(ZoneInfo(zone) if zone else None).date()
        if given.lower() == "latest" and main and (extent := self.star.extent(main)):
            return extent.last
        try:
            return date.fromisoformat(given)
        except ValueError:
            raise InputError(
                f"--today cannot be {quoted(given)}. Give a day such as 2025-03-30 or, on a cube "
                "with dated facts, latest."
            ) from None

    @cached_property
    def groups(self) -> dict[Field, list[Group]]:
        """For each level that the question groups, its groups after those of the project file.

        A saved group gives up its name or a member to a new one.
        """
        by_level: dict[Field, list[Group]] = {}
        for group in self.question.groups:
            by_level.setdefault(self.star.level(group.level), []).append(group)
        for level, own in by_level.items():
            names = {group.name for group in own}
            taken = {member for group in own for member in group.members}
            kept = (
                replace(group, members=tuple(each for each in group.members if each not in taken))
                for group in self._saved_groups()
                if group.name not in names and self.star.level(group.level) == level
            )
            own[:0] = [group for group in kept if group.members]
        return by_level

    def _saved_groups(self) -> tuple[Group, ...]:
        return tuple(
            Group(level, name, tuple(members))
            for level, named in self.star.cube.groups.items()
            for name, members in named.items()
        )

    @cached_property
    def added(self) -> dict[str, Field]:
        levels: list[Field] = [self._grouped(*each) for each in self.groups.items()]
        return {level.name: level for level in (*levels, *map(self._binned, self.question.bins))}

    @cached_property
    def saved(self) -> dict[str, Field]:
        """Those of the project file."""
        bins = (
            Bins(name, tuple(cut)) if isinstance(cut, list) else Bins(name, width=cut)
            for name, cut in self.star.cube.bins.items()
        )
        return Levels(self.star, Question(groups=self._saved_groups(), bins=tuple(bins))).added

    def _grouped(self, base: Field, groups: list[Group]) -> Grouped:
        if base.type in ("date", "datetime"):
            raise InputError(
                f"{quoted(base.name)} holds dates. Use a wider period, such as quarter."
            )
        settled = []
        homes: dict[str, str] = {}
        for group in groups:
            if not group.members:
                raise InputError(f"The group {quoted(group.name)} lists no members.")
            asked = [(base, Condition(base.name, "=", member)) for member in group.members]
            filters, notes = self.star.settle(asked, self.today)
            self.notes += notes
            for _, member in filters:
                if homes.setdefault(member.value, group.name) != group.name:
                    raise InputError(f"{quoted(member.value)} is in two groups. Put it in one.")
            settled.append((group.name, tuple(member for _, member in filters)))
        order = tuple(dict.fromkeys(homes.get(member, member) for member in base.order))
        return Grouped(
            f"{base.name}.group",
            base.table,
            base.column,
            "text",
            order=order,
            base=base,
            groups=tuple(settled),
        )

    def _binned(self, bins: Bins) -> Binned:
        base = self.star.level(bins.column)
        self.star.require_numbers(base)
        edges = bins.edges if bins.width is None else self._even_edges(base, bins.width)
        is_rising = all(low < high for low, high in pairwise(edges))
        if not (0 < len(edges) <= MOST_BINS and is_rising and all(map(math.isfinite, edges))):
            raise InputError(f"The bins of {base.name} need from 1 to {MOST_BINS:,} rising edges.")
        order = tuple(bin_labels(edges))
        return Binned(f"{base.name}.bin", base.table, base.column, "text", order=order, edges=edges)

    def _even_edges(self, base: Field, width: float) -> tuple[float, ...]:
        if not 0 < width < math.inf:
            raise InputError(f"The bins of {base.name} need a width above 0.")
        ends = (end(this=base.stored()) for end in (exp.Min, exp.Max))
        found = self.star.engine_for([base]).fetch(sql.select(sql.table(base.table), *ends)).row(0)
        low, high = (Decimal(str(end or 0)) / Decimal(str(width)) for end in found)
        if not (low.is_finite() and high.is_finite()) or high - low > MOST_BINS - 2:
            raise LimitError(f"That width gives {base.name} over {MOST_BINS:,} bins. Widen it.")
        steps = range(math.floor(low), math.floor(high) + 2)
        return tuple(float(step * Decimal(str(width))) for step in steps)
