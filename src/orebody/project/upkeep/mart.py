"""`mart`: some cubes, cut down to a slice, with only the members that its facts point to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl
from sqlglot import exp

from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.files import new_folder
from orebody.core.names import distinct_names, resolve, unused, words_of
from orebody.core.progress import step
from orebody.core.words import counted, listing, quoted
from orebody.cube.measures import aggregate
from orebody.cube.plan import plan_filters
from orebody.cube.query import Query
from orebody.cube.sql import from_facts
from orebody.project.file import save_definition
from orebody.table import sql
from orebody.table.duck import Duck
from orebody.table.writers import writer_of
from orebody.table.writers.sqlite import write_batches
from orebody.warehouse.definition import Definition, History, Source
from orebody.warehouse.load.keys import Identity
from orebody.warehouse.schema import CALENDAR, KEY, UNKNOWN_KEY, VALID_FROM, Schema, key_to

MartFormat = Literal["project", "sqlite", "parquet"]


@dataclass(frozen=True, eq=False)
class Mart:
    schema: Schema
    engine: Duck
    slices: Mapping[str, Query]
    left_out: set[tuple[str, str]]  # columns, with their tables

    @classmethod
    def of(cls, slices: Mapping[str, Query], ignore: Sequence[str]) -> "Mart":
        star = next(iter(slices.values())).star
        assert isinstance(star.engine, Duck)
        left_out = {pair for name in ignore for pair in _columns_named(name, slices)}
        return cls(star.schema, star.engine, slices, left_out)

    def tables(self) -> dict[str, exp.Select]:
        """The warehouse's own tables, with its surrogate keys."""
        facts = {}
        for name, query in self.slices.items():
            filters, notes = plan_filters(query.star, query.conditions)
            if notes:  # a misspelled member would give an empty mart
                raise InputError(" ".join(notes))
            facts[name] = from_facts(query.star, [sql.all_columns(name)], [], filters)
        tables = dict(facts)
        for name, dimension in self.schema.dimensions.items():
            users = [each for each in facts if name in self.schema.cubes[each].dimensions]
            picked = (
                [sql.named(sql.column(key_to(name)), KEY)]
                if dimension.key
                else list(map(sql.column, dimension.levels))
            )
            if not users:
                continue
            used = sql.stacked(
                [sql.select(sql.aliased(facts[each], each), *picked).copy() for each in users]
            )
            members = Identity([KEY]).among(sql.select(sql.table(name)), used)
            tables[name] = (
                members if dimension.key else sql.select(sql.aliased(used, name)).distinct()
            )
        for name, rows in tables.items():
            hidden = [
                sql.column(column) for table, column in sorted(self.left_out) if table == name
            ]
            tables[name] = sql.select(sql.aliased(rows, name), exp.Star(except_=hidden))
        if (
            CALENDAR
            in self.schema.tables.keys() - self.schema.cubes.keys() - self.schema.dimensions.keys()
        ):
            tables[CALENDAR] = sql.select(sql.table(CALENDAR))
        return tables

    def write(self, out: Path, format: MartFormat | None) -> dict[str, int]:
        """Returns the rows of each table."""
        format = format or {"sqlite": "sqlite", "parquet": "parquet"}.get(
            writer_of(out) or "", "project"
        )  # type: ignore[assignment]
        tables = self.tables()
        with step(f"Writing {out.name}"):
            if format == "sqlite":
                if out.exists():
                    raise InputError(f"{out} already exists. Name a new file.")
                return write_batches(
                    out, {name: self.engine.batches(rows) for name, rows in tables.items()}
                )
            with new_folder(out) as folder:
                if format == "parquet":
                    return self._write_files(tables, folder)
                return self._write_project(tables, folder)

    def _write_files(self, tables: Mapping[str, exp.Select], folder: Path) -> dict[str, int]:
        folder.mkdir(exist_ok=True)
        files = _file_names(list(tables))
        return {
            name: self.engine.write_parquet(rows, folder / files[name])
            for name, rows in tables.items()
        }

    def _write_project(self, tables: Mapping[str, exp.Select], folder: Path) -> dict[str, int]:
        """Sources with natural keys, and a project file that builds the same stars from them."""
        from orebody.project.project import Project

        def kept(table: str, names: Sequence[str]) -> list[str]:
            return [name for name in names if (table, name) not in self.left_out]

        def plain(name: str, table: Any, **more: Any) -> Any:
            described = {
                each: table.descriptions[each]
                for each in kept(name, list(table.descriptions))
                if each in self.schema.tables[name]
            }
            update = {"source": [name], "lookups": {}, "rules": [], "descriptions": described}
            return table.model_copy(
                update=update | {"attributes": kept(name, table.attributes)} | more
            )

        sources, dimensions = {}, {}
        for name in (
            name for name in tables if name in self.slices or name in self.schema.dimensions
        ):
            rows = sql.select(
                sql.aliased(tables[name], name),
                *map(sql.column, kept(name, list(self.schema.tables[name]))),
            )
            if dimension := self.schema.dimensions.get(name):
                more: dict[str, Any] = {"hierarchy": kept(name, dimension.hierarchy)}
                if dimension.history:
                    more["history"] = History(
                        changed_at=unused("valid_from", self.schema.tables[name])
                    )
                    rows = rows.select(
                        sql.named(sql.column(VALID_FROM), more["history"].changed_at)
                    )
                if not dimension.key:
                    more["source"] = [
                        each for each, query in self.slices.items() if name in query.star.dimensions
                    ][:1]
                if (copy := plain(name, dimension, **more)).levels:
                    dimensions[name] = copy
                if not dimension.key:
                    continue
                rows = rows.where(sql.column(KEY).neq(UNKNOWN_KEY))
            sources[name] = rows
        cubes = {
            name: plain(
                name,
                query.star.cube,
                dimensions={
                    used: key
                    for used, key in query.star.cube.dimensions.items()
                    if used in dimensions
                },
                measures={
                    each: measure
                    for each, measure in query.star.cube.measures.items()
                    if self._can_measure(query, each)
                },
            )
            for name, query in self.slices.items()
        }
        counts = self._write_files(sources, folder / "data")
        paths = {
            name: Source(path=[f"data/{file}"], keep=False)
            for name, file in _file_names(list(sources)).items()
        }
        definition = Definition(
            name=self.schema.name,
            calendar=self.schema.calendar,
            sources=paths,
            dimensions=dimensions,
            cubes=cubes,
        )
        save_definition(definition, folder)
        Project(folder).build()
        return counts

    def _can_measure(self, query: Query, measure: str) -> bool:
        return self.left_out.isdisjoint(
            (each.table, each.column) for each in aggregate(query.star, measure).reads
        )


def _file_names(tables: list[str]) -> dict[str, str]:
    stems = distinct_names("_".join(words_of(name)) or "table" for name in tables)
    return {name: f"{stem}.parquet" for name, stem in zip(tables, stems, strict=True)}


def _columns_named(name: str, slices: Mapping[str, Query]) -> set[tuple[str, str]]:
    """Every column of that name, in any table of the mart. `store.city` names just one."""
    schema = next(iter(slices.values())).star.schema
    tables = {*slices, *(used for query in slices.values() for used in query.star.dimensions)}
    choices: dict[str, set[tuple[str, str]]] = {}
    for table in sorted(tables):
        for column in schema.tables[table]:
            for spelling in (column.casefold(), f"{table}.{column}".casefold()):
                choices.setdefault(spelling, set()).add((table, column))
    found = choices[resolve(name, choices, "column", "the mart")]
    for table, column in found:
        cube = schema.cubes.get(table)
        needed = (
            [*cube.key, cube.date, *(each for key in cube.dimensions.values() for each in key)]
            if cube
            else schema.dimensions[table].key
        )
        if column in needed:
            raise InputError(f"{quoted(column)} is a key or the date of {table}, so it must stay.")
    return found


def slices_for(
    cubes: Mapping[str, Query], asked: Sequence[str], where: Any
) -> tuple[dict[str, Query], list[str]]:
    """A cube that cannot be filtered is left out, or all its rows would be handed on."""
    names = [resolve(name, cubes, "cube", "the project") for name in asked]
    slices, refusals = {}, {}
    for name in names or cubes:
        try:
            slices[name] = cubes[name].where(where)
        except InputError as error:
            refusals[name] = error
    if refusals and (names or not slices):
        raise next(iter(refusals.values()))
    if not slices:
        raise InputError("The project has no cubes.")
    return slices, [f"Left out {name}, which the filter does not apply to." for name in refusals]


def mart_result(
    out: Path, counts: Mapping[str, int], cubes: Sequence[str], notes: list[str]
) -> Result:
    held = listing(f"{counted(counts[name], 'row')} of {name}" for name in cubes)
    return Result(
        f"Wrote the mart {out}",
        findings=[f"It holds {held}, and only the members that they point to."],
        notes=notes,
        metrics={"rows": sum(counts[name] for name in cubes), "tables": len(counts)},
        tables={"tables": pl.DataFrame({"table": list(counts), "rows": list(counts.values())})},
    )
