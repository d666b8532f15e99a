"""A mart as a project: sources with natural keys, and a file that builds the same stars of them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from orebody.core.names import unused
from orebody.cube.measures import Measures
from orebody.cube.star import Star
from orebody.table import sql
from orebody.warehouse.definition import Cube, Definition, Dimension, History, Source
from orebody.warehouse.schema import KEY, UNKNOWN_KEY, VALID_FROM, Schema


@dataclass(frozen=True, eq=False)
class MartProject:
    schema: Schema
    stars: Mapping[str, Star]
    left_out: Collection[tuple[str, str]]

    @staticmethod
    def repeated_amounts(stars: Mapping[str, Star]) -> set[tuple[str, str]]:
        """Looked-up numbers that the model does not use. In a mart nothing would stop their sum."""
        found = set()
        for name, star in stars.items():
            cube, terms = star.cube, map(Measures.of(star).term, star.cube.measures)
            used = {*cube.attributes, *(level.column for term in terms for level in term.reads)}
            for dimension, key in cube.dimensions.items():
                used.update(key or star.dimensions[dimension].levels)
            columns = star.schema.tables[name].items()
            found |= {
                (name, each)
                for each, about in columns
                if about.lookup and about.holds == "numbers" and each not in used
            }
        return found

    def sources(self, tables: Mapping[str, exp.Select]) -> dict[str, exp.Select]:
        sources = {}
        for name in (*self.stars, *(name for name, each in self._dimensions().items() if each.key)):
            columns = map(sql.column, self._kept(name, self.schema.tables[name]))
            rows = sql.select(sql.aliased(tables[name], name), *columns)
            if name not in self.stars:
                rows = rows.where(sql.column(KEY).neq(UNKNOWN_KEY))
                if self.schema.dimensions[name].history:
                    rows = rows.select(sql.named(sql.column(VALID_FROM), self._changed_at(name)))
            sources[name] = rows
        return sources

    def definition(self, paths: Mapping[str, str]) -> Definition:
        dimensions = self._dimensions()
        return Definition(
            name=self.schema.name,
            calendar=self.schema.calendar,
            sources={name: Source(path=[path], keep=False) for name, path in paths.items()},
            dimensions=dimensions,
            cubes={name: self._cube(name, star, dimensions) for name, star in self.stars.items()},
        )

    def _dimensions(self) -> dict[str, Dimension]:
        dimensions = {}
        for name, dimension in self.schema.dimensions.items():
            users = [each for each, star in self.stars.items() if name in star.dimensions]
            update = self._plain(name, dimension) | {
                "source": [name] if dimension.key else users,
                "hierarchy": self._kept(name, dimension.hierarchy),
                "history": bool(dimension.history) and History(changed_at=self._changed_at(name)),
            }
            if users and (copy := dimension.model_copy(update=update)).levels:
                dimensions[name] = copy
        return dimensions

    def _cube(self, name: str, star: Star, dimensions: Collection[str]) -> Cube:
        def is_measurable(measure: str) -> bool:
            term = Measures.of(star).term(measure)
            is_here = all(leaf.star.facts in self.stars for leaf in term.leaves())
            return is_here and not any(
                (each.table, each.column) in self.left_out for each in term.reads
            )

        cube = star.cube
        update = self._plain(name, cube) | {
            "aggregates": [] if self.left_out else cube.aggregates,
            "dimensions": {
                used: key for used, key in cube.dimensions.items() if used in dimensions
            },
            "measures": {
                each: cube.measures[each] for each in cube.measures if is_measurable(each)
            },
        }
        return cube.model_copy(update=update)

    def _plain(self, name: str, table: Cube | Dimension) -> dict[str, Any]:
        """Its rows have passed their rules, and already hold what was looked up."""
        described = self._kept(name, table.descriptions.keys() & self.schema.tables[name].keys())
        return {
            "source": [name],
            "lookups": {},
            "rules": [],
            "order": {
                column: list(order)
                for column in self._kept(name, self.schema.tables[name])
                if (order := self.schema.tables[name][column].order)
                and (isinstance(table, Cube) or table.key)
            },
            "attributes": self._kept(name, table.attributes),
            "descriptions": {column: table.descriptions[column] for column in sorted(described)},
        }

    def _changed_at(self, dimension: str) -> str:
        return unused("valid_from", self.schema.tables[dimension])

    def _kept(self, table: str, names: Iterable[str]) -> list[str]:
        return [name for name in names if (table, name) not in self.left_out]
