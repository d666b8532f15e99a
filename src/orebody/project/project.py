"""A project: a folder with `orebody.yaml`, and the warehouse built from it."""

import gc
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack
from weakref import WeakValueDictionary

import polars as pl

from orebody.analysis.inputs import READ_OPTIONS
from orebody.analysis.result import Block, Result
from orebody.core.durations import length_of
from orebody.core.errors import InputError
from orebody.core.words import counted
from orebody.cube.query import Query
from orebody.cube.star import stars_of
from orebody.project.cubes import Cubes
from orebody.project.layout import ACCOUNTS, FILE_NAME, WAREHOUSE
from orebody.table.decimals import as_plain_numbers
from orebody.table.options import ReadOptions
from orebody.table.sources import Location
from orebody.table.table import number_format
from orebody.warehouse.catalog import Catalog, Snapshot
from orebody.warehouse.query_log import QueryLog
from orebody.warehouse.reading import AsOf, engine_of, snapshot_as_of

if TYPE_CHECKING:
    from orebody.project.accounts.store import Accounts
    from orebody.project.upkeep.mart import MartFormat
    from orebody.project.upkeep.purge import Purge


class Project:
    """The project in a folder. Queries see the latest snapshot; a query once made keeps its own.

    shop = Project("shop")
    shop.build()
    shop.cube("sales").where(country="UK").pivot(measure=["revenue"], rows=["category"])
    """

    def __init__(self, folder: str | os.PathLike[str] = ".") -> None:
        self.folder = Path(folder).expanduser()
        self.home = self.folder.resolve()  # the process may change its folder later
        self._catalog = Catalog(self.home / WAREHOUSE)
        self._log = QueryLog(self._catalog.folder)
        self._opened: tuple[object, Cubes | None] = None, None
        self._in_use: WeakValueDictionary[int, Cubes] = WeakValueDictionary()
        self._opening = threading.Lock()

    def __repr__(self) -> str:
        return f"Project({str(self.folder)!r})"

    def init(self, *sources: Location, **options: Unpack[ReadOptions]) -> Result:
        """Proposes `orebody.yaml` from files, folders or a database. It never replaces one."""
        from orebody.project.proposal.init import write_proposal

        checked: Any = READ_OPTIONS.check(options)
        return _named("init", write_proposal(self.folder, sources, checked))

    def build(
        self,
        *,
        full: bool = False,
        relearn: bool = False,
        tune: bool = False,
        drop: str | Sequence[str] = (),
    ) -> Result:
        """Loads what has changed and publishes it as one snapshot, or changes nothing.

        `full` reads unchanged sources too. `relearn` also decides kinds and cleaning values anew.
        `tune` picks aggregates for the queries asked so far.
        `drop` names tables whose stored rows, kept ones included, may go.
        """
        from orebody.project.file import ProjectFile
        from orebody.project.finishing import finish
        from orebody.project.upkeep.builds import build_result
        from orebody.warehouse.build import Wishes, build

        self._require_file()
        file, wishes = (
            ProjectFile(self.home / FILE_NAME),
            Wishes(full, relearn, tune, _names(drop)),
        )
        with file.locating_errors():
            built = build(file.definition, self.home, self._catalog, wishes, finish)
        return _named("build", build_result(file.definition.name or self.home.name, built))

    def watch(self, every: str, **first_build: Any) -> Iterator[Result | InputError]:
        """Builds at this interval, such as "5m", for ever. A build that fails does not end it."""
        interval = length_of(every, "--every").total_seconds()
        if not interval:
            raise InputError("--every must be at least 1s.")
        self._require_file()
        while True:
            due = time.monotonic() + interval
            outcome: Result | InputError
            try:
                outcome, first_build = self.build(**first_build), {}
            except InputError as error:
                outcome = error
            yield outcome
            time.sleep(max(0, due - time.monotonic()))

    @property
    def snapshot(self) -> int | None:
        """The number of the latest, or None before the first build."""
        return self._catalog.latest_id()

    @property
    def accounts(self) -> "Accounts":
        """Who may use the workbench when it is shared."""
        from orebody.project.accounts.store import Accounts

        return Accounts(self.home / ACCOUNTS, self.cubes)

    def tables(self) -> list[str]:
        """The names of the cubes, then of the dimensions' own tables."""
        return self.cubes().names() if self.snapshot else []

    def cube(self, name: str, as_of: AsOf | None = None) -> Query:
        """A cube to slice and pivot, or a dimension's own table."""
        return self.cubes(as_of).cube(name)

    def query(self, text: str) -> Query:
        """The query that `Query.to_text` wrote."""
        return self.cubes().query(text)

    def cubes(self, as_of: AsOf | None = None) -> Cubes:
        """Those of one snapshot, by default the latest."""
        if as_of is not None:
            known = self._in_use.get(as_of) if isinstance(as_of, int) else None
            return known or self._open(self._snapshot(as_of))
        (seen, latest), stamp = self._opened, self._catalog.stamp()
        if not latest or (stamp != seen and latest.snapshot.id != self._catalog.latest_id()):
            latest = self._open(self._snapshot())
        self._opened = stamp, latest
        return latest

    def dashboard(
        self,
        name: str | None = None,
        *,
        where: str | Sequence[str] | Mapping[str, Any] = (),
        defaults: bool = True,
        account: str | None = None,
        as_of: AsOf | None = None,
        out: str | os.PathLike[str] | None = None,
    ) -> Result:
        """A dashboard's KPIs and exceptions, and with `out` all of it as one HTML file.

        Without a name it lists them. `where` replaces the dashboard's own filters on its columns.
        `account` gives it as that account sees it, through any row filter.
        """
        from orebody.project.dashboards.export import dashboard_result

        viewer = self.accounts.get(account) if account is not None else None
        return _named(
            "dashboard", dashboard_result(self, name, where, defaults, viewer, as_of, out)
        )

    def sql(self, query: str, as_of: AsOf | None = None) -> Result:
        """Runs one query that can read the warehouse's tables and nothing else."""
        result = _rows_result(engine_of(self._snapshot(as_of)).fetch_untrusted(query))
        result.options = {"query": query}
        return _named("sql", result)

    def catalog(self, as_of: AsOf | None = None) -> Result:
        """The tables, columns and measures, with their lineage, their freshness and a diagram."""
        from orebody.project.upkeep.catalog import catalog_result

        snapshot = self._snapshot(as_of)
        state = self._catalog.state(snapshot.id)
        return _named("catalog", catalog_result(self._title(snapshot), snapshot, state))

    def history(self) -> Result:
        """The snapshots, latest first."""
        from orebody.project.upkeep.builds import history_result

        latest, size = self._snapshot(), sum(self._catalog.sizes().values())
        result = history_result(self._title(latest), self._catalog.history(), latest.schema, size)
        return _named("history", result)

    def rollback(self, snapshot: AsOf) -> Result:
        """Makes an earlier snapshot the latest again, under a new number."""
        from orebody.warehouse.copies import roll_back
        from orebody.warehouse.draft import writing

        target = self._snapshot(snapshot)
        with writing(self._catalog):
            undone, number = self._catalog.latest_id(), roll_back(self._catalog, target)
        findings = [
            f"Snapshot {number} is now the latest, and is the same as snapshot {target.id}.",
            f"The next build loads the sources as they then are. To undo this: rollback {undone}",
        ]
        metrics = {"snapshot": number, "restored": target.id}
        return _named("rollback", Result("Rolled back", findings=findings, metrics=metrics))

    def check(self, as_of: AsOf | None = None) -> Result:
        """Verifies the stored files, and the keys and rules of a snapshot. Raises if any fails."""
        from orebody.project.file import ProjectFile
        from orebody.project.upkeep.check import check

        snapshot, rules = self._snapshot(as_of), {}
        if as_of is None and (self.home / FILE_NAME).is_file():
            definition = ProjectFile(self.home / FILE_NAME).definition
            rules = {
                name: each.rules
                for name, each in (definition.cubes | definition.dimensions).items()
            }
        return _named("check", check(self._catalog, snapshot, rules))

    def plan_purge(
        self,
        *,
        keep_last: int | None = None,
        older_than: str | None = None,
        facts_older_than: str | date | None = None,
        cube: str | Sequence[str] = (),
    ) -> "Purge":
        """What a purge would remove: by default, every snapshot but the latest."""
        from orebody.project.upkeep.purge import plan_purge

        self._snapshot()
        self._opened = None, None
        gc.collect()  # so that queries which nothing refers to let go of their snapshots
        return plan_purge(self._catalog, keep_last, older_than, facts_older_than, _names(cube))

    def purge(self, *, yes: bool = False, **choices: Any) -> Result:
        """Says what `plan_purge` would remove, and with `yes=True` removes it for good."""
        return self.plan_purge(**choices).result(carry_out=yes)

    def backup(self, folder: str | os.PathLike[str]) -> Result:
        """Copies the warehouse and the project's settings to a new folder."""
        from orebody.project.upkeep.backup import backup

        self._snapshot()
        return _named("backup", backup(self.home, self._catalog, Path(folder).expanduser()))

    def mart(
        self,
        out: str | os.PathLike[str],
        *,
        cube: str | Sequence[str] = (),
        where: str | Sequence[str] | Mapping[str, Any] = (),
        ignore: str | Sequence[str] = (),
        format: "MartFormat | None" = None,
        as_of: AsOf | None = None,
    ) -> Result:
        """Writes a slice of some cubes as a project of its own, a SQLite file or Parquet files."""
        from orebody.project.upkeep.mart import Mart, mart_result, slices_for

        stars = self.cubes(as_of).stars
        cubes = {name: Query(star) for name, star in stars.items() if name in star.schema.cubes}
        slices, notes = slices_for(cubes, _names(cube), where)
        counts = Mart.of(slices, _names(ignore)).write(path := Path(out).expanduser(), format)
        return _named("mart", mart_result(path, counts, list(slices), notes))

    def _title(self, snapshot: Snapshot) -> str:
        return snapshot.schema.name or self.home.name

    def _require_file(self) -> None:
        if not (self.home / FILE_NAME).is_file():
            raise InputError(
                f"There is no {FILE_NAME} in {self.home}. Name the project's folder with -p, "
                "or start one with: orebody init DATA -p FOLDER"
            )

    def _snapshot(self, as_of: AsOf | None = None) -> Snapshot:
        latest = self._catalog.latest()
        if latest is None:
            self._require_file()
            raise InputError(f"The project is not built yet. Run: orebody build -p {self.folder}")
        return latest if as_of is None else snapshot_as_of(self._catalog, latest, as_of)

    def _open(self, snapshot: Snapshot) -> Cubes:
        with self._opening:
            if not (cubes := self._in_use.get(snapshot.id)):
                stars = stars_of(snapshot.schema, engine_of(snapshot), self._log)
                cubes = Cubes(snapshot, stars, self.cubes, f"the project in {self.folder}")
                self._in_use[snapshot.id] = cubes
        return cubes


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _named(command: str, result: Result) -> Result:
    result.analysis = command
    return result


def _rows_result(found: pl.DataFrame) -> Result:
    rows = pl.DataFrame([as_plain_numbers(values) for values in found])
    formats = {
        name: number_format(name, dtype, "")
        for name, dtype in rows.schema.items()
        if dtype.is_numeric()
    }
    return Result(
        counted(rows.height, "row"),
        metrics={"rows": rows.height},
        tables={"rows": rows},
        formats=formats,
        view=lambda: [Block("", table=rows, most_rows=50)],
    )
