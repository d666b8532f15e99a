"""`catalog`: what a snapshot holds, what it means, where it came from and how fresh it is."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import polars as pl
from sqlglot import exp

from orebody.analysis.result import Block, Result
from orebody.core.durations import in_words
from orebody.core.words import counted, label, listing
from orebody.project.upkeep.builds import local_time
from orebody.table import sql
from orebody.table.duck import Engine
from orebody.warehouse.catalog import Snapshot
from orebody.warehouse.definition import Cube, Dimension
from orebody.warehouse.reading import engine_of, stored_names
from orebody.warehouse.schema import CURRENT, KEY, VALID_FROM, VALID_TO, Schema, key_to
from orebody.warehouse.state import State

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_ALL = 10_000
_HISTORY_COLUMNS = {
    VALID_FROM: "When this version began.",
    VALID_TO: "When it ended. Blank for a current one.",
    CURRENT: "Whether it is the member's version now.",
}


def catalog_result(name: str, snapshot: Snapshot, state: State) -> Result:
    schema = snapshot.schema
    tables = {
        "tables": _frame(_tables(snapshot), "table role rows:int bytes:int sources description"),
        "columns": _frame(_columns(schema), "table column type role description lineage"),
        "measures": _frame(_measures(schema), "cube measure formula description"),
        "links": _frame(_links(schema), "table columns refers_to by how"),
        "sources": _frame(
            _sources(schema, state), "source place files:int modified:time loaded:time description"
        ),
    }

    def view() -> list[Block]:
        blocks = [Block("", chart="diagram")]
        for title, table in tables.items():
            filled = table.select(name for name in table.columns if table[name].count())
            if table.height:
                blocks.append(Block(title.capitalize(), table=filled, most_rows=_ALL))
        return blocks

    return Result(
        f"Catalog of {name}",
        findings=list(_findings(snapshot, engine_of(snapshot))),
        metrics={
            "snapshot": snapshot.id,
            "created": local_time(snapshot.created, schema),
            "cubes": len(schema.cubes),
            "dimensions": len(schema.dimensions),
        },
        tables=tables,
        charts={"diagram": lambda: _diagram(snapshot)},
        view=view,
    )


def _frame(rows: Iterator[tuple[Any, ...]], columns: str) -> pl.DataFrame:
    dtypes: dict[str, Any] = {"": pl.String, "int": pl.Int64, "time": pl.Datetime("us")}
    schema = {
        name: dtypes[kind] for name, _, kind in (each.partition(":") for each in columns.split())
    }
    return pl.DataFrame(list(rows), schema, orient="row").with_columns(
        pl.col(pl.String).replace("", None)
    )


def _declared(schema: Schema) -> dict[str, Cube | Dimension]:
    return {**schema.cubes, **schema.dimensions}


def _findings(snapshot: Snapshot, engine: Engine) -> Iterator[str]:
    age = in_words(datetime.now(UTC) - snapshot.created)
    made = local_time(snapshot.created, snapshot.schema)
    yield f"Snapshot {snapshot.id} was made {age} ago, at {made:%Y-%m-%d %H:%M %Z}."
    for name, cube in snapshot.schema.cubes.items():
        text = f"{name} has {counted(snapshot.rows(name), 'row')}"
        if cube.date:
            ends = (sql.cast(end(this=sql.column(cube.date)), "date") for end in (exp.Min, exp.Max))
            first, last = engine.fetch(sql.select(sql.table(name), *ends)).row(0)
            text += f" from {label(first)} to {label(last)}" if first else ""
        yield text + (f", by {listing(cube.dimensions, most=10)}." if cube.dimensions else ".")


def _tables(snapshot: Snapshot) -> Iterator[tuple[Any, ...]]:
    schema, declared = snapshot.schema, _declared(snapshot.schema)
    for name, stored in stored_names(schema, snapshot.files).items():
        size = snapshot.rows(stored), sum(file.bytes for file in snapshot.files[stored])
        if table := declared.get(name):
            role = "cube" if name in schema.cubes else "dimension"
            yield name, role, *size, listing(table.source), table.description
        else:
            yield name, "calendar" if name in schema.tables else "set aside", *size, "", ""
    for each in (each for held in schema.aggregates.values() for each in held.stored):
        levels = listing(
            (f"{level.column} {level.grain or ''}".strip() for level in each.levels), most=12
        )
        yield (
            each.name,
            "aggregate",
            each.rows,
            snapshot.files[each.table][0].bytes,
            each.cube,
            f"By {levels or 'nothing'}.",
        )


def _columns(schema: Schema) -> Iterator[tuple[Any, ...]]:
    for name, table in _declared(schema).items():
        for column, about in schema.tables[name].items():
            role = _role(table, column)
            yield name, column, about.type, role, table.descriptions.get(column), about.lineage
        if isinstance(table, Cube):
            for dimension, columns in table.dimensions.items():
                if columns:
                    found = f"{listing(columns)} → {dimension}.{KEY}"
                    yield name, key_to(dimension), "integer", "surrogate key", "", found
        elif table.key:
            yield name, KEY, "integer", "surrogate key", "", "numbered by the build"
            dated = (
                f"{listing(table.source)}.{table.changed_at}"
                if table.changed_at
                else "the build's time"
            )
            for column, meaning in _HISTORY_COLUMNS.items() if table.history else ():
                yield (
                    name,
                    column,
                    "boolean" if column == CURRENT else "date",
                    "history",
                    meaning,
                    dated,
                )


def _role(table: Cube | Dimension, column: str) -> str:
    roles = {"key": table.key}
    if isinstance(table, Cube):
        roles["date"] = [table.date or ""]
        roles |= {f"to {name}": columns for name, columns in table.dimensions.items()}
    else:
        roles["level"] = table.hierarchy
    roles["attribute"] = table.attributes
    return ", ".join(role for role, columns in roles.items() if column in columns)


def _measures(schema: Schema) -> Iterator[tuple[Any, ...]]:
    for name, cube in schema.cubes.items():
        for title, measure in cube.measures.items():
            yield name, title, measure.text, measure.description


def _links(schema: Schema) -> Iterator[tuple[Any, ...]]:
    for name, table in _declared(schema).items():
        for other, lookup in table.lookups.items():
            yield name, listing(lookup.on), other, listing(lookup.on.values()), "lookup"
        for other, columns in table.dimensions.items() if isinstance(table, Cube) else ():
            dimension = schema.dimensions[other]
            how = (
                "the version of its date"
                if dimension.history
                else "key"
                if columns
                else "own columns"
            )
            yield name, listing(columns or dimension.levels), other, listing(dimension.key), how


def _sources(schema: Schema, state: State) -> Iterator[tuple[Any, ...]]:
    for name, source in schema.sources.items():
        loads = [state.loads[load] for load in state.sources[name].loads]
        times = (
            [load.modified_at for load in loads if load.modified_at],
            [load.loaded_at for load in loads],
        )
        latest = (
            local_time(max(each), schema).replace(tzinfo=None) if each else None for each in times
        )
        yield name, source.place, len(loads), *latest, source.description


def _diagram(snapshot: Snapshot) -> "Chart":
    from orebody.charts.diagram import Entity, Link, draw_entities

    schema = snapshot.schema
    entities: dict[str, Entity] = {}
    links = []
    for name, table in _declared(schema).items():
        columns = schema.tables[name]
        role = "cube" if isinstance(table, Cube) else "dimension"
        pointing = [each for lookup in table.lookups.values() for each in lookup.on]
        if isinstance(table, Cube):
            pointing += [each for names in table.dimensions.values() for each in names]
        homes = {
            new: other for other, each in table.lookups.items() for new in each.columns.values()
        }
        own = [
            each for each in dict.fromkeys([*table.key, *pointing, *columns]) if each not in homes
        ]
        entities[name] = Entity(name, role, counted(snapshot.rows(name), "row"), own, table.key)

        def link(column: str, target: str, name: str = name, homes: dict[str, str] = homes) -> Link:
            return Link(f"{name}/{homes[column]}" if column in homes else name, column, target)

        for other, lookup in table.lookups.items():
            key = list(lookup.on.values())
            entities[f"{name}/{other}"] = Entity(
                other, "lookup", "lookup", [*key, *lookup.columns.values()], key
            )
            links.append(link(next(iter(lookup.on)), f"{name}/{other}"))
        for other, names in table.dimensions.items() if isinstance(table, Cube) else ():
            links.append(link((names or schema.dimensions[other].levels)[0], other))
    return draw_entities(entities, links)
