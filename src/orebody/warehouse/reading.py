"""Opening a snapshot to query it."""

from datetime import UTC, date, datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo

from orebody.core.errors import InputError
from orebody.core.words import quoted
from orebody.table import sql
from orebody.table.duck import Duck, parquet
from orebody.warehouse.catalog import Catalog, Files, Snapshot
from orebody.warehouse.schema import AGGREGATE, LOAD, Schema, rows_table, set_aside_of

AsOf = int | str | date


def stored_names(schema: Schema, files: Files) -> dict[str, str]:
    """The tables that users see, each with the name that its files are stored under."""
    names = {name: name for name in schema.tables}
    for name in (*schema.cubes, *schema.dimensions):
        stored = set_aside_of(name if name in schema.cubes else rows_table(name))
        if stored in files:
            names[set_aside_of(name)] = stored
    return names


def add_tables(engine: Duck, schema: Schema, files: Files, folder: Path) -> None:
    for name, stored in stored_names(schema, files).items():
        paths = [folder / file.path for file in files[stored]]
        if lost := next((path for path in paths if not path.is_file()), None):
            raise InputError(
                f"The warehouse has lost {lost}. Restore it, or run: orebody build --full"
            )
        has_loads = name in schema.cubes or name not in schema.tables
        engine.add(name, paths, hidden=[LOAD] if has_loads else [])


def engine_of(snapshot: Snapshot) -> Duck:
    add_tables(engine := Duck(), snapshot.schema, snapshot.files, snapshot.folder)
    for table in (name for name in snapshot.files if name.startswith(AGGREGATE)):
        engine.add_later(table, sql.select(parquet(snapshot.paths(table))))
    engine.keeps_alive(snapshot.lease)
    return engine


def snapshot_as_of(catalog: Catalog, latest: Snapshot, as_of: AsOf) -> Snapshot:
    """The snapshot of that number, or the one that was the latest at that time."""
    history, text = catalog.history(), str(as_of).strip()
    if text.isdecimal() and len(text) < 19:
        number = int(text)
    else:
        moment = _moment(text, latest.schema.calendar.timezone)
        earlier = [entry.id for entry in history if entry.created <= moment]
        if not earlier:
            raise InputError(f"No snapshot is as old as {text}. To list them, run: orebody history")
        number = earlier[-1]
        if number < latest.id and not any(entry.id == number + 1 for entry in history):
            raise InputError(
                f"The snapshot of {text} may have been purged. Name one by its number."
            )
    if snapshot := catalog.snapshot(number):
        return snapshot
    reason = "was purged" if 0 < number < latest.id else "does not exist"
    raise InputError(f"Snapshot {number} {reason}. To list them, run: orebody history")


def _moment(text: str, timezone: str | None) -> datetime:
    """A day means its end. Without a zone, a time is in the calendar's."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{quoted(text)} is neither a snapshot's number nor a time such as 2025-03-30 or "
            "2025-03-30T06:00."
        ) from None
    if len(text) <= len("2025-03-30"):
        moment = datetime.combine(moment, time.max)
    return (
        moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone) if timezone else UTC)
    )
