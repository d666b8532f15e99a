"""Row filters: the stars of a snapshot as someone sees them who may see only some rows.

The planner is given an engine whose tables hold only those rows, and stars with caches of their
own. So whatever it asks, a hint for a misspelled member included, is filtered, and no new kind of
query can forget to be.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.cube.aggregates.matching import gives, levels_filtered
from orebody.cube.levels import Levels
from orebody.cube.measures import Measures
from orebody.cube.question import Question
from orebody.cube.sql import on_aggregate
from orebody.cube.star import Star, stars_of
from orebody.table import sql
from orebody.table.conditions import Condition, Filter, predicate
from orebody.table.duck import Duck, parquet
from orebody.warehouse.catalog import Snapshot
from orebody.warehouse.schema import KEY, LOAD, Aggregates, key_to


def filters_by_table(
    stars: Mapping[str, Star], conditions: Sequence[Condition]
) -> dict[str, list[Filter]]:
    """For each cube or dimension that has every level named, and only one of that name."""
    found = {}
    for name, star in stars.items():
        if name in star.schema.cubes or name in star.schema.dimensions:
            with suppress(InputError):
                filters = Levels(star, Question()).filters(conditions)
                predicate(filters)
                found[name] = filters
    return found


def filtered_stars(
    snapshot: Snapshot, stars: Mapping[str, Star], conditions: Sequence[Condition]
) -> dict[str, Star]:
    """A cube that the conditions cannot be put to is left out.

    A dimension has the members that pass them, and those of the facts that do.
    """
    schema, filters, engine = snapshot.schema, filters_by_table(stars, conditions), Duck()
    engine.keeps_alive(snapshot.lease)
    cubes = {name: cube for name, cube in schema.cubes.items() if name in filters}
    for name in cubes:
        engine.add_view(name, _facts(snapshot, name, filters[name]))
    dimensions = {}
    for name, dimension in schema.dimensions.items():
        users = [each for each, cube in cubes.items() if name in cube.dimensions]
        if users or name in filters:
            engine.add_later(name, _members(snapshot, name, users, filters.get(name)))
            engine.require(name)
            dimensions[name] = dimension
    seen = replace(
        schema,
        tables={name: schema.tables[name] for name in (*cubes, *dimensions)},
        cubes=cubes,
        dimensions=dimensions,
        sources={},
        aggregates={name: _aggregates(snapshot, name, filters[name], engine) for name in cubes},
    )
    drafts = stars_of(seen, engine, row_filters=filters)
    cubes = {
        name: cube.model_copy(update={"measures": _measures_left(drafts[name])})
        for name, cube in cubes.items()
    }
    log = next((star.log for star in stars.values() if star.log), None)
    return stars_of(replace(seen, cubes=cubes), engine, log, filters)


def _facts(snapshot: Snapshot, cube: str, filters: Sequence[Filter]) -> sql.Node:
    tests = []
    for table in dict.fromkeys(level.table for level, _ in filters):
        test = predicate([each for each in filters if each[0].table == table])
        if table != cube:
            keys = sql.select(parquet(snapshot.paths(table), table), sql.column(KEY, table))
            test = sql.column(key_to(table), cube).isin(query=keys.where(test))
        tests.append(test)
    stored = parquet(snapshot.paths(cube), cube)
    return sql.select(stored, sql.all_columns(cube, without=[LOAD])).where(sql.all_of(tests))


def _members(
    snapshot: Snapshot, name: str, cubes: Collection[str], own: Sequence[Filter] | None
) -> exp.Query:
    stored = sql.select(parquet(snapshot.paths(name), name))
    if snapshot.schema.dimensions[name].key:
        keys = (sql.select(sql.table(cube), sql.column(key_to(name))) for cube in cubes)
        tests: list[sql.Node] = [sql.column(KEY, name).isin(query=each) for each in keys]
        return stored.where(sql.any_of([*tests, *([predicate(own)] if own else [])]))
    columns = snapshot.schema.tables[name]
    rows = [sql.select(sql.table(cube), *map(sql.column, columns)) for cube in cubes]
    if own:
        rows.append(stored.select(*map(sql.column, columns), append=False).where(predicate(own)))
    return sql.select(sql.aliased(sql.stacked(rows), name)).distinct()


def _aggregates(
    snapshot: Snapshot, cube: str, filters: Sequence[Filter], engine: Duck
) -> Aggregates:
    """Those that tell the permitted rows from the rest."""
    needed = list(levels_filtered(filters))
    kept = [
        each
        for each in snapshot.schema.aggregates.get(cube, Aggregates()).stored
        if all(gives(each.levels, level) for level in needed)
    ]
    for each in kept:
        rows = sql.select(parquet(snapshot.paths(each.table)))
        engine.add_later(each.table, rows.where(on_aggregate(predicate(filters))))
    return Aggregates(kept)


def _measures_left(star: Star) -> dict[str, object]:
    """A formula that draws on a closed cube is closed too."""
    found: dict[str, object] = {}
    for name, measure in star.cube.measures.items():
        with suppress(InputError):
            Measures.of(star).term(name)
            found[name] = measure
    return found
