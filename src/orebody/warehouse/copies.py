"""Copies of snapshots: an earlier one as the latest again, or all of them in another folder."""

import shutil
from dataclasses import replace
from pathlib import Path

from orebody.core.errors import InputError
from orebody.core.files import flush
from orebody.core.progress import step
from orebody.warehouse import leases
from orebody.warehouse.catalog import Catalog, Snapshot
from orebody.warehouse.state import Record, Tally


def roll_back(catalog: Catalog, target: Snapshot) -> int:
    """Publishes the target again. Nothing is removed, so this can be undone in the same way."""
    for file in (file for files in target.files.values() for file in files):
        if problem := file.damage(catalog.folder, thoroughly=True):
            raise InputError(f"Snapshot {target.id} cannot be brought back: {file.path} {problem}.")
    latest = catalog.latest_id()
    assert latest
    # A load's number is never used twice, whichever snapshot a build starts from.
    state = replace(catalog.state(target.id), last_load=catalog.state(latest).last_load)
    tallies = [Tally(name, "cube", rows=target.rows(name)) for name in target.schema.cubes]
    record = Record(f"rollback to {target.id}", tallies)
    return catalog.publish(record, target.schema, state, target.files)


def copy_warehouse(catalog: Catalog, folder: Path) -> Catalog:
    """Copies every snapshot, while builds and purges carry on, and checks each file's copy."""
    copy = Catalog(folder)
    folder.mkdir()
    held: dict[int, Snapshot | None] = {}
    while not held.get(copy.latest_id() or 0):  # a purge may take one before it is held
        catalog.copy_to(copy)
        held = {entry.id: catalog.snapshot(entry.id) for entry in copy.history()}
    for number, snapshot in held.items():
        if snapshot:
            leases.offer(copy.lease_path(number))
        else:
            copy.forget(number)
    files = {
        file for each in held.values() if each for files in each.files.values() for file in files
    }
    with step("Copying", sum(file.bytes for file in files)) as progress:
        for file in files:
            (target := folder / file.path).parent.mkdir(exist_ok=True)
            if (catalog.folder / file.path).is_file():
                flush(Path(shutil.copy(catalog.folder / file.path, target)))
            if problem := file.damage(folder, thoroughly=True):
                raise InputError(f"No backup was made: {file.path} {problem}. Run: orebody check")
            progress.advance(file.bytes)
    return copy
