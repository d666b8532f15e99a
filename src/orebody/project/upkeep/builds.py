"""A build, and the history of builds, in words and tables."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.words import PLAIN, counted, listing
from orebody.warehouse.build import Built
from orebody.warehouse.catalog import Entry
from orebody.warehouse.schema import Schema
from orebody.warehouse.state import Tally

_COUNTS = ("rows", "read", "loaded", "set_aside", "removed", "replaced", "deleted", "kept")


def _counts(tally: Tally) -> dict[str, int]:
    return {name: getattr(tally, name) for name in _COUNTS} | {
        "removed": sum(tally.removed.values())
    }


def _of_cubes(tallies: Sequence[Tally]) -> dict[str, int]:
    cubes = [_counts(tally) for tally in tallies if tally.role == "cube"]
    return {name: sum(each[name] for each in cubes) for name in _COUNTS}


def _holding(tallies: Sequence[Tally]) -> str:
    cubes = (
        f"{counted(each.rows, 'row')} of {each.table}" for each in tallies if each.role == "cube"
    )
    return listing(cubes) or "no cubes"


def build_result(name: str, built: Built) -> Result:
    order = ("cube", "dimension", "lookup")
    tallies = sorted(built.record.tallies, key=lambda tally: order.index(tally.role))
    schema: dict[str, Any] = {"table": pl.String, "role": pl.String} | dict.fromkeys(
        _COUNTS, pl.Int64
    )
    table = pl.DataFrame(
        [{"table": each.table, "role": each.role} | _counts(each) for each in tallies], schema
    )
    steps = pl.DataFrame(
        [(each.table, step, rows) for each in tallies for step, rows in each.removed.items()],
        {"table": pl.String, "step": pl.String, "rows": pl.Int64},
        orient="row",
    )
    findings = [f"Nothing has changed. Snapshot {built.snapshot} still holds {_holding(tallies)}."]
    if built.is_new:
        findings = [f"Snapshot {built.snapshot} holds {_holding(tallies)}."]
        findings += [sentence for each in tallies for sentence in _sentences(each)]
        if built.files_skipped:
            parts = built.files_read + built.files_skipped
            findings.append(
                f"Read {built.files_read:,} of {parts:,} files and tables. The rest are unchanged."
            )
    shown = table.select(
        name for name in table.columns if name not in _COUNTS[3:] or table[name].sum()
    )
    return Result(
        f"Built {name}",
        findings=findings,
        notes=built.record.notes,
        metrics={
            "snapshot": built.snapshot,
            "changed": built.is_new,
            **_of_cubes(tallies),
            "files_read": built.files_read,
            "files_skipped": built.files_skipped,
        },
        tables={"tables": table, "removed": steps},
        view=lambda: [Block("", table=shown, most_rows=100)] if built.is_new else [],
    )


def _sentences(tally: Tally) -> Iterator[str]:
    is_plain = tally.read == tally.loaded and not tally.removed
    if tally.read and (tally.role == "cube" or not is_plain):
        terms = f"{tally.loaded:,} loaded + {tally.set_aside:,} set aside"
        for step, rows in tally.removed.items():
            terms += f" + {rows:,} removed ({step})" if rows > 0 else f" − {-rows:,} added ({step})"
        yield f"{tally.table}: {counted(tally.read, 'row')} read = {terms}."
    effects = {
        "read again or replaced": tally.replaced,
        "deleted, having left the source": tally.deleted,
        "kept, though the source no longer has them": tally.kept,
    }
    if told := [f"{rows:,} {effect}" for effect, rows in effects.items() if rows]:
        yield f"{tally.table}, rows stored before: {'; '.join(told)}."


def local_time(moment: datetime, schema: Schema) -> datetime:
    return moment.astimezone(ZoneInfo(schema.calendar.timezone or "UTC")).replace(microsecond=0)


def history_result(name: str, history: list[Entry], schema: Schema, size: int) -> Result:
    rows = [
        {
            "snapshot": entry.id,
            "created": local_time(entry.created, schema),
            "action": entry.record.action,
        }
        | _of_cubes(entry.record.tallies)
        for entry in reversed(history)
    ]
    table, latest = pl.DataFrame(rows), history[-1]
    return Result(
        f"History of {name}",
        findings=[
            f"The latest is snapshot {latest.id}, from {rows[0]['created']:%Y-%m-%d %H:%M %Z}. It "
            f"holds {_holding(latest.record.tallies)}.",
            f"{counted(len(history), 'snapshot')} in {megabytes(size)}. --as-of queries an earlier "
            "one, and rollback brings it back.",
        ],
        metrics={"snapshot": latest.id, "snapshots": len(history), "bytes": size},
        tables={"snapshots": table},
        formats={"snapshot": PLAIN},
        view=lambda: [
            Block("", table=table.with_columns(pl.col("created").dt.replace_time_zone(None)))
        ],
    )


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 100_000 else f"{size / 1e3:,.0f} kB"
