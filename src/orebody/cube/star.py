"""A star: a table of facts, the levels that reach it, its measures, and the engine behind them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find, fold, resolve
from orebody.core.words import listing, quoted
from orebody.table import sql
from orebody.table.duck import Engine
from orebody.table.fields import Field, with_date_levels
from orebody.warehouse.columns import StoredColumn
from orebody.warehouse.definition import Cube, Dimension
from orebody.warehouse.schema import CURRENT, Schema


@dataclass(frozen=True, eq=False)
class Star:
    facts: str  # the name of a cube, or of a dimension that is looked at on its own
    schema: Schema
    engine: Engine
    _qualifiers: dict[tuple[str, str], list[Field]] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return self.facts

    @property
    def notes(self) -> list[str]:
        return []

    @property
    def cube(self) -> Cube:
        return self.schema.cubes.get(self.facts) or Cube(source=[self.facts])

    @property
    def dimensions(self) -> dict[str, Dimension]:
        return {name: self.schema.dimensions[name] for name in self.cube.dimensions}

    def stored(self, level: Field) -> StoredColumn:
        return self.schema.tables[level.table][level.column]

    def engine_for(self, levels: Collection[Field]) -> Engine:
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
        if self.cube.date:
            levels |= {
                level.name: level
                for level in self.field_of(self.facts, self.cube.date).date_levels("")
            }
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
        if level.type not in ("integer", "number"):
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
            query = query.where(sql.column(CURRENT))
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
