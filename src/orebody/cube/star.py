"""A star: a table of facts, the levels that reach it, its measures, and the engine behind them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.memory import Memory
from orebody.core.names import find, fold, resolve
from orebody.core.words import listing, quoted
from orebody.table import sql
from orebody.table.calendar import Grain, first_day, periods_after
from orebody.table.conditions import Filter, settle
from orebody.table.duck import Duck
from orebody.table.fields import Field, with_date_levels
from orebody.warehouse.columns import StoredColumn
from orebody.warehouse.definition import Cube, Dimension
from orebody.warehouse.query_log import QueryLog
from orebody.warehouse.schema import KEY, VALID_FROM, Aggregate, Schema

_REMEMBERED_CELLS = 10_000_000


@dataclass(frozen=True)
class Extent:
    """When a star's facts begin and end."""

    first: date
    last: date
    end: date  # the day after the last that they stand for


@dataclass(frozen=True, eq=False)
class Star:
    facts: str  # the name of a cube, or of a dimension that is looked at on its own
    schema: Schema
    engine: Duck
    siblings: Mapping[str, "Star"] = field(default_factory=dict, repr=False)  # of its snapshot
    log: QueryLog | None = None
    row_filter: Sequence[Filter] | None = None  # not None, if the engine holds only some rows
    answers: Memory = field(default_factory=lambda: Memory(1000, _REMEMBERED_CELLS), repr=False)
    plans: Memory = field(default_factory=lambda: Memory(1000), repr=False)
    arrays: Memory = field(default_factory=lambda: Memory(1000, _REMEMBERED_CELLS), repr=False)
    _lookups: Memory = field(default_factory=lambda: Memory(10_000), repr=False)
    _qualifiers: dict[tuple[str, str], list[Field]] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return self.facts

    @property
    def notes(self) -> list[str]:
        return []

    @cached_property
    def cube(self) -> Cube:
        return self.schema.cubes.get(self.facts) or Cube(source=[self.facts])

    @cached_property
    def dimensions(self) -> dict[str, Dimension]:
        return {name: self.schema.dimensions[name] for name in self.cube.dimensions}

    @property
    def aggregates(self) -> list[Aggregate]:
        """The smallest first."""
        held = self.schema.aggregates.get(self.facts)
        return held.stored if held else []

    @cached_property
    def main_date(self) -> Field | None:
        return self.field_of(self.facts, self.cube.date) if self.cube.date else None

    @cached_property
    def date_grain(self) -> Grain | None:
        """The period that a fact stands for, if that is longer than a day."""
        return self._grain_of(self.main_date) if self.main_date else None

    def _grain_of(self, level: Field) -> Grain | None:
        if self.cube.grain and level.is_of(self.main_date):
            return None if self.cube.grain == "day" else self.cube.grain
        within = sql.select(sql.table(level.table)).where(exp.Day(this=level.stored()).neq(1))
        return None if self.engine_for([level]).fetch(within, most_rows=1).height else "month"

    def extent(self, level: Field) -> Extent | None:
        """Of a date column; None if it is all blank."""
        if found := self._lookups.get(key := (level.table, level.column)):
            return found  # type: ignore[no-any-return]
        ends = (sql.cast(end(this=level.stored()), "date") for end in (exp.Min, exp.Max))
        first, last = (
            self.engine_for([level]).fetch(sql.select(sql.table(level.table), *ends)).row(0)
        )
        if first is None:
            return None
        grain = self._grain_of(level) or "day"
        end = (
            date.max
            if last.year == date.max.year
            else periods_after(first_day(last, grain), grain, 1)
        )
        return self._lookups.put(key, Extent(first, last, end))

    def settle(self, filters: Sequence[Filter], today: date) -> tuple[list[Filter], list[str]]:
        """As `conditions.settle`, which asks the engine only the first time."""
        found = [self._lookups.get((each, today)) or self._settled(each, today) for each in filters]
        return [each for (each,), _ in found], [note for _, notes in found for note in notes]

    def _settled(self, filter: Filter, today: date) -> tuple[list[Filter], list[str]]:
        # A measure or a group of the project file may name a member that is not to be seen.
        engine, names_members = self.engine_for([filter[0]]), self.row_filter is None
        found = settle([filter], engine, self.require_numbers, today, names_members)
        return self._lookups.put((filter, today), found)

    def stored(self, level: Field) -> StoredColumn:
        return self.schema.tables[level.table][level.column]

    def engine_for(self, levels: Collection[Field]) -> Duck:
        """An engine that has at least these columns."""
        return self.engine

    def field_of(self, owner: str, column: str) -> Field:
        """A column of the facts or of a dimension. A dimension without a key lies in the facts."""
        table = owner if owner in self.dimensions and self.dimensions[owner].key else self.facts
        about = self.schema.tables[table][column]
        shift = self.schema.calendar.fiscal_shift
        return Field(column, table, column, about.type, order=about.order, fiscal_shift=shift)

    @cached_property
    def columns(self) -> dict[str, Field]:
        """Every column once, by its bare name if that is unique, else as `store.country`."""
        namesakes = defaultdict(list)
        for column in self.schema.tables[self.facts]:
            namesakes[fold(column)].append(self.field_of(self.facts, column))
        for name, dimension in self.dimensions.items():
            # A key that the facts hold under the same name is the same thing.
            shared = set(map(fold, self.cube.dimensions[name])) & set(map(fold, dimension.key))
            for column in dimension.levels if dimension.key else ():
                if fold(column) not in shared:
                    namesakes[fold(column)].append(self.field_of(name, column))
        fields = (
            level
            if len({other.table for other in group}) == 1
            else replace(level, name=f"{level.table}.{level.column}")
            for group in namesakes.values()
            for level in group
        )
        return {level.name: level for level in fields}

    @cached_property
    def levels(self) -> Mapping[str, Field]:
        """Every name that a level answers to."""
        aliases = {}
        for name, dimension in self.dimensions.items():
            if dimension.hierarchy and not find(name, self.columns):
                aliases[name] = replace(self.field_of(name, dimension.hierarchy[-1]), name=name)
        for owner in (self.facts, *self.dimensions):
            for column in self.schema.tables[owner]:
                aliases[f"{owner}.{column}"] = replace(
                    self.field_of(owner, column), name=f"{owner}.{column}"
                )
        levels = with_date_levels((aliases | self.columns).values())
        if self.main_date:
            levels |= {level.name: level for level in self.main_date.date_levels("")}
            if not find("date", levels):
                levels["date"] = replace(self.main_date, name="date")
        return levels

    def level(self, name: str) -> Field:
        if found := find(name, self.levels):
            return self.levels[found]
        if rivals := [
            quoted(full) for full, level in self.columns.items() if fold(level.column) == fold(name)
        ]:
            raise InputError(
                f"{quoted(name)} could mean {listing(rivals, joiner='or')}. Write one of those."
            )
        plain = [each for each in self.levels if each in self.columns or "." not in each]
        return self.levels[resolve(name, self.levels if "." in name else plain, "level", self.name)]

    @cached_property
    def names(self) -> Collection[str]:
        """All that `own_or_level` knows."""
        return dict.fromkeys([*self.schema.tables[self.facts], *self.levels])

    def own_or_level(self, name: str) -> Field:
        """In a measure, the facts' own column comes before a dimension's of the same name."""
        own = find(name, self.schema.tables[self.facts])
        return (
            self.field_of(self.facts, own)
            if own and not find(name, self.levels)
            else self.level(name)
        )

    def require_numbers(self, level: Field) -> None:
        if level.type not in ("integer", "number") and not self.stored(level).is_blank:
            raise InputError(
                f"{quoted(level.name)} does not hold numbers in {self.name}. If it should, correct "
                "its "
                f"cells or set kind: {{{level.column}: number}} on its source, and build again."
            )

    def qualifiers(self, level: Field) -> list[Field]:
        """The ancestors needed to tell this level's members apart: the state, for Springfield."""
        identity = level.table, level.column
        if identity not in self._qualifiers:
            self._qualifiers[identity] = []
            for name, dimension in self.dimensions.items():
                path = [self.field_of(name, column) for column in dimension.hierarchy]
                places = [(each.table, each.column) for each in path]
                if identity in places[1:]:
                    needed = self._separating(name, path[: places.index(identity) + 1])
                    self._qualifiers[identity] = needed
        return [] if level.grain else self._qualifiers[identity]

    def _separating(self, dimension: str, path: list[Field]) -> list[Field]:
        query = exp.select(*(sql.column(level.column) for level in path)).from_(
            sql.table(dimension)
        )
        if self.dimensions[dimension].history:  # a store that changes region is still one store
            key = list(map(sql.column, self.dimensions[dimension].key))
            later = sql.over(exp.Lead(this=sql.column(KEY)), key, [sql.column(VALID_FROM)])
            query = query.qualify(sql.is_null(later))
        members = self.engine.fetch(query.distinct())
        needed, distinct = [path[-1].column], members.select(path[-1].column).n_unique()
        for ancestor in reversed(path[:-1]):
            if (finer := members.select(*needed, ancestor.column).n_unique()) > distinct:
                needed, distinct = [ancestor.column, *needed], finer
        named = {(level.table, level.column): level for level in self.columns.values()}
        return [
            named.get((level.table, level.column), level)
            for level in path
            if level.column in needed[:-1]
        ]


def stars_of(
    schema: Schema,
    engine: Duck,
    log: QueryLog | None = None,
    row_filters: Mapping[str, Sequence[Filter]] | None = None,
) -> dict[str, Star]:
    """A star for each table. Each knows the others, to set their measures beside its own."""
    stars: dict[str, Star] = {}
    for name in schema.tables:
        own_log = log if name in schema.aggregates else None
        row_filter = None if row_filters is None else row_filters.get(name, ())
        stars[name] = Star(name, schema, engine, stars, own_log, row_filter)
    return stars
