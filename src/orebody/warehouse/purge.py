"""Removing for good: old snapshots, and facts past an age."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from sqlglot import exp

from orebody.table import sql
from orebody.table.duck import Duck, parquet
from orebody.warehouse import leases
from orebody.warehouse.build import Finish
from orebody.warehouse.catalog import Catalog, Snapshot, StoredFile
from orebody.warehouse.draft import Draft
from orebody.warehouse.load import segments
from orebody.warehouse.load.followers import follow
from orebody.warehouse.schema import set_aside_of
from orebody.warehouse.state import Record, TableState, Tally
from orebody.warehouse.tables import StoredTables


def old_facts(snapshot: Snapshot, cubes: Collection[str], horizon: datetime) -> dict[str, int]:
    """How many rows of each cube, loaded or set aside, are dated before the horizon."""
    stored = StoredTables(snapshot.folder, snapshot.files, Duck())
    counts = dict.fromkeys(cubes, 0)
    for name in cubes:
        is_old = segments.is_before(snapshot.schema.cubes[name].date or "", horizon)
        for table in stored.files.keys() & {name, set_aside_of(name)}:
            query = sql.select(stored.table(table), sql.count_rows()).where(is_old)
            counts[name] += stored.engine.fetch(query).item()
    return counts


def remove_facts(
    catalog: Catalog, counts: Mapping[str, int], horizon: datetime, finish: Finish
) -> int:
    """Publishes a snapshot without those rows. Later builds leave them out too."""
    draft = Draft(catalog)
    assert draft.previous
    schema, states = draft.previous.schema, dict(draft.earlier.tables)
    for name in counts:
        states[name] = _without_old(draft, name, schema.cubes[name].date or "", horizon)
    schema = finish(draft, follow(draft, schema, states), False)
    tallies = [
        Tally(name, "cube", deleted=counts.get(name, 0), rows=draft.rows(name))
        for name in schema.cubes
    ]
    record = Record(f"purge before {horizon:%Y-%m-%d}", tallies)
    return draft.publish(record, schema, replace(draft.earlier, tables=states))


def _without_old(draft: Draft, table: str, date: str, horizon: datetime) -> TableState:
    earlier, is_old = draft.earlier.tables[table], segments.is_before(date, horizon)
    kept, written = [], []
    for segment in earlier.segments:
        paths = [draft.path(path) for path in filter(None, (segment.path, segment.set_aside))]
        rows = [sql.select(parquet([path])) for path in paths]
        if all(draft.engine.fetch(each.where(is_old).limit(1)).is_empty() for each in rows):
            kept.append(segment)
            continue
        files: list[StoredFile] = [draft.store(each.where(exp.Not(this=is_old))) for each in rows]
        kept.append(segments.segment_of(draft, files)[0])
        written += files
    kept = [segment for segment in kept if segment.rows] or kept[:1]
    segments.place(draft, table, kept, written)
    current = {load for source in draft.earlier.sources.values() for load in source.loads}
    past = sum(rows for each in kept for load, rows in each.rows.items() if load not in current)
    return replace(
        earlier,
        segments=kept,
        kept=past,
        horizons=earlier.horizons | {date: max(horizon, earlier.horizons.get(date, horizon))},
    )


def in_use(catalog: Catalog, numbers: Collection[int]) -> list[int]:
    """Those of the snapshots that a reader has open."""

    def is_free(number: int) -> bool:
        with leases.without_readers(catalog.lease_path(number)) as is_free:
            return is_free

    return [number for number in numbers if not is_free(number)]


def remove_snapshots(catalog: Catalog, numbers: Collection[int]) -> list[int]:
    """Removes those that no reader has open. Their files go when the writer is done."""
    removed = []
    for number in numbers:
        with leases.without_readers(catalog.lease_path(number)) as is_free:
            if is_free:
                catalog.forget(number)
                removed.append(number)
    for number in removed:
        with suppress(OSError):
            catalog.lease_path(number).unlink()
    return removed
