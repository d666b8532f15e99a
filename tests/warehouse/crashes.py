"""Kills builds and purges at random moments, or starves them of disk, beside a running reader.

    python -m tests.warehouse.crashes --kills 200
    python -m tests.warehouse.crashes --full-disks 50 --folder DIR_ON_A_SMALL_DISK

The source is a rolling export, so a row that the warehouse loses is lost for good. Night n gives
ids up to (n + 1) * ROWS, and writes n into the dimension. So any mix of two nights shows.
"""

import argparse
import multiprocessing
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import polars as pl

import orebody as ob
from tests.support import cells

ROWS = 2_000
PROJECT = """
sources:
  sales: {path: sales.csv, keep: true}
  stores: {path: stores.csv}
dimensions:
  store: {source: stores, key: store, attributes: [night]}
cubes:
  sales:
    source: sales
    key: id
    dimensions: [store]
    measures: {rows: {count: "*"}, ids: {distinct: id}, amount: {sum: amount}}
"""
_START = "forkserver" if sys.platform == "linux" else "spawn"
_LARGEST_DISK = 200_000_000


def export(folder, night):
    ids = pl.int_range(max(0, night - 1) * ROWS, (night + 1) * ROWS, eager=True)
    pl.DataFrame({"id": ids, "store": ids % 5, "amount": ids % 7}).write_csv(folder / "sales.csv")
    pl.DataFrame({"store": range(5), "night": night}).write_csv(folder / "stores.csv")


def night_of(cube):
    """The night that a snapshot is of. It fails unless the snapshot is that night's, whole."""
    ((night, *found),) = cells(cube.pivot(measure=["rows", "ids", "amount"], rows="night"))
    rows = (night + 1) * ROWS
    assert found == [rows, rows, rows // 7 * 21 + sum(range(rows % 7))]
    return night


def _read(folder, stop, reads):
    project, seen = ob.Project(folder), 0
    while not stop.is_set():
        held = project.cube("sales")
        night = night_of(held)
        time.sleep(0.05)
        assert night_of(held) == night >= seen
        seen = night
        reads.value += 2


def _write(folder, started, purges, largest_file):
    project = ob.Project(folder)
    if largest_file:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    started.send(None)
    try:
        project.build()
        if purges:
            project.purge(yes=True)
    except ob.InputError:
        sys.exit(2)


def run(folder, kills=0, full_disks=0, file_limits=0, seed=0):
    """Returns how often each outcome was seen. A wrong read or a lost row fails an assertion."""
    context, rng, project = (
        multiprocessing.get_context(_START),
        random.Random(seed),
        ob.Project(folder),
    )
    context.set_forkserver_preload(
        [
            "tests.support",
            "orebody.warehouse.build",
            "orebody.project.file",
            "orebody.project.project",
        ]
    )
    (folder / "orebody.yaml").write_text(PROJECT)
    export(folder, 0)
    project.build()
    stop, reads = context.Event(), context.Value("i", 0)
    reader = context.Process(target=_read, args=(folder, stop, reads))
    reader.start()
    wanted = Counter(kill=kills, disk=full_disks, limit=file_limits)
    outcomes, night, seconds = Counter(), 0, None
    try:
        while +wanted or not reads.value:
            assert reader.is_alive(), "The reader failed."
            trouble = (
                rng.choice(sorted(+wanted)) if seconds and +wanted and rng.random() < 0.85 else None
            )
            export(folder, night + 1)
            if trouble == "disk":
                _fill(folder / "ballast", leaving=rng.randrange(0, 250_000))
            limit = rng.randrange(1, 40_000) if trouble == "limit" else None
            ours, theirs = context.Pipe()
            writer = context.Process(
                target=_write, args=(folder, theirs, rng.random() < 0.5, limit)
            )
            writer.start()
            ours.recv()
            began = time.monotonic()
            writer.join(rng.uniform(0, seconds) if trouble == "kill" else None)
            writer.kill()
            writer.join()
            (folder / "ballast").unlink(missing_ok=True)
            now = night_of(project.cube("sales"))
            if writer.exitcode:
                assert writer.exitcode == {"kill": -signal.SIGKILL, "disk": 2, "limit": 2}[trouble]
                assert now in (night, night + 1)
                wanted[trouble] -= 1
                outcomes[f"{trouble}, {'after' if now > night else 'before'} publishing"] += 1
            else:
                assert now == night + 1
                seconds = time.monotonic() - began
                outcomes["finished"] += 1
            night = now
    finally:
        stop.set()
        reader.join()
    assert reader.exitcode == 0, "The reader failed."
    export(folder, night + 1)
    project.build(full=True)
    project.check()
    assert night_of(project.cube("sales")) == night + 1
    return outcomes + Counter({"right reads": reads.value})


def _fill(path, leaving):
    free = shutil.disk_usage(path.parent).free
    assert free < _LARGEST_DISK, "Name a folder on a small disk of its own, such as a tmpfs."
    path.write_bytes(bytes(max(0, free - leaving)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=0)
    parser.add_argument("--full-disks", type=int, default=0)
    parser.add_argument("--folder")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
        found = run(Path(scratch), given.kills, given.full_disks, seed=given.seed)
    for outcome, count in sorted(found.items()):
        print(f"{count:7,} {outcome}")
