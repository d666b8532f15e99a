"""`purge`: what would go, and then, once that is agreed, removing it."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import polars as pl

from orebody.analysis.result import Result
from orebody.core.durations import earlier_by
from orebody.core.errors import InputError
from orebody.core.names import resolve
from orebody.core.words import counted, listing
from orebody.project.finishing import finish
from orebody.project.upkeep.builds import local_time, megabytes
from orebody.warehouse.catalog import Catalog
from orebody.warehouse.draft import writing
from orebody.warehouse.purge import in_use, old_facts, remove_facts, remove_snapshots
from orebody.warehouse.schema import Schema


@dataclass(frozen=True)
class Purge:
    """What is to go. It is fixed when it is planned, so later snapshots are never among it."""

    catalog: Catalog
    latest: int
    snapshots: list[int]
    facts: dict[str, int]
    horizon: datetime | None

    @property
    def is_empty(self) -> bool:
        return not self.snapshots and not any(self.facts.values())

    def result(self, carry_out: bool) -> Result:
        catalog, latest = self.catalog, self.latest
        with writing(catalog) if carry_out else nullcontext():
            before = catalog.sizes()
            if carry_out and self.horizon and any(self.facts.values()):
                if catalog.latest_id() != latest:
                    raise InputError("A build has landed since this purge was shown. Run it again.")
                latest = remove_facts(catalog, self.facts, self.horizon, finish)
            if carry_out:
                gone = remove_snapshots(catalog, self.snapshots)
            else:
                gone = sorted(set(self.snapshots) - set(in_use(catalog, self.snapshots)))
            freed = sum(before[path] for path in before.keys() - catalog.sizes(without=gone).keys())
        verb, frees = ("Removed", "freed") if carry_out else ("This would remove", "frees")
        findings = [
            f"{verb} {counted(rows, 'row')} of {name}, dated before {self.horizon:%Y-%m-%d}. "
            "Builds do not load such rows again."
            for name, rows in self.facts.items()
            if rows
        ]
        if gone:
            findings.append(
                f"{verb} {counted(len(gone), 'snapshot')} ({listing(map(str, gone))}), which "
                f"{frees} {megabytes(freed)}."
            )
        notes = []
        if spared := [str(number) for number in self.snapshots if number not in gone]:
            notes.append(f"Spared, because a reader is using it: snapshot {listing(spared)}.")
        if any(self.facts.values()) and (spared or self.latest not in self.snapshots):
            notes.append("Earlier snapshots still hold those rows, until they are purged too.")
        rows = [("snapshot", str(number), None) for number in gone]
        rows += [("facts", name, count) for name, count in self.facts.items() if count]  # type: ignore[misc]
        schema = {"what": pl.String, "name": pl.String, "rows": pl.Int64}
        result = Result(
            "Purged" if carry_out else "Nothing is removed yet",
            findings=findings or ["There is nothing to remove."],
            notes=notes,
            metrics={
                "done": carry_out,
                "snapshot": latest,
                "snapshots": len(gone),
                "rows": sum(self.facts.values()),
                "bytes": freed,
            },
            tables={"removed": pl.DataFrame(rows, schema, orient="row")},
            view=list,
        )
        result.analysis = "purge"
        return result


def plan_purge(
    catalog: Catalog,
    keep_last: int | None,
    older_than: str | None,
    facts_older_than: str | date | None,
    cubes: Sequence[str],
) -> Purge:
    latest, now = catalog.latest(), datetime.now(UTC)
    assert latest
    if keep_last is not None and keep_last < 1:
        raise InputError("--keep-last must be at least 1.")
    facts, horizon = {}, None
    if facts_older_than is not None:
        horizon = _horizon(str(facts_older_than), local_time(now, latest.schema))
        facts = old_facts(latest, _dated(latest.schema, cubes), horizon)
    elif cubes:
        raise InputError("--cube goes with --facts-older-than.")
    history = [entry for entry in catalog.history() if entry.id <= latest.id]
    if horizon and keep_last is None and older_than is None:
        history = []
    # Removing facts makes one more snapshot, which counts among those kept.
    history = history[: max(0, len(history) - (keep_last or 1) + any(facts.values()))]
    limit = earlier_by(now, older_than, "--older-than") if older_than else now
    return Purge(
        catalog, latest.id, [each.id for each in history if each.created <= limit], facts, horizon
    )


def _horizon(text: str, now: datetime) -> datetime:
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time.min)
    return datetime.combine(earlier_by(now, text, "--facts-older-than"), time.min)


def _dated(schema: Schema, cubes: Sequence[str]) -> list[str]:
    dated = [name for name, cube in schema.cubes.items() if cube.date]
    if not dated:
        raise InputError("No cube has a date, so no fact has an age.")
    return [resolve(name, dated, "cube with a date", "the warehouse") for name in cubes] or dated
