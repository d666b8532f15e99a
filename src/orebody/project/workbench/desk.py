"""The workbench as one account finds it. All that a request may name is looked up here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import orebody
from orebody.analysis import registry
from orebody.analysis.index import ANALYSES
from orebody.analysis.options import Option, Options
from orebody.analysis.reproduce import as_command, as_python
from orebody.analysis.result import Result
from orebody.core.errors import InputError, NotFoundError
from orebody.core.fence import Fence, require_inside
from orebody.core.names import resolve
from orebody.core.words import quoted
from orebody.cube.query import Query
from orebody.project.accounts.account import Account
from orebody.project.cubes import Cubes
from orebody.project.dashboards.shelf import Shelf
from orebody.project.layout import UPLOADS, WAREHOUSE
from orebody.project.workbench.bench import Bench
from orebody.project.workbench.runs import Run
from orebody.table.sources import names_file
from orebody.warehouse.reading import AsOf

WITH_MODEL = ("predict", "retrain")

_WRITING = ("out", "save")  # a run keeps its own tables and model


@dataclass(frozen=True, eq=False)
class Desk:
    _bench: Bench
    account: Account

    def whole(self) -> Bench:
        """The project with every row."""
        self.account.require("analyst", all_rows=True)
        return self._bench

    @property
    def snapshot(self) -> int | None:
        return self._bench.project.snapshot

    @property
    def project_name(self) -> str:
        built = self._bench.project.cubes().snapshot.schema.name if self.snapshot else ""
        return built or self._bench.home.name

    def cubes(self, as_of: AsOf | None = None) -> Cubes:
        return self._bench.project.cubes(as_of).through(self.account.where)

    def dashboards(self, as_of: AsOf | None = None) -> Shelf:
        return Shelf(self._bench.home, self.account, self.cubes(as_of))

    @cached_property
    def fence(self) -> Fence:
        """The files that its analyses may read."""
        if self.account.can("admin"):
            return self._bench.fence
        return Fence(None if self.account.where else (self._bench.home / UPLOADS).resolve())

    def file(self, name: str) -> Path:
        self.account.require("viewer", all_rows=True)
        if "\0" in name:
            raise InputError("That is not a file's name.")
        with self.fence.standing():
            require_inside(path := self._bench.home / name)
        return path

    def runs(self) -> list[Run]:
        return list(filter(self._sees, self._bench.runs.all()))

    def run(self, id: str) -> Run:
        if not self._sees(run := self._bench.runs.get(id)):
            raise NotFoundError(f"There is no run {quoted(id)}.")
        return run

    def _sees(self, run: Run) -> bool:
        """A run made under another row filter has other rows in it, whoever made it."""
        account = self.account
        return not account.where or (run.owner, run.row_filter) == (account.name, account.where)

    def file_of(self, id: str, name: str) -> Path:
        return self._bench.runs.file(self.run(id).id, name)

    def table_of(self, id: str, name: str) -> Path:
        return self._bench.runs.table_file(self.run(id).id, name)

    def stop(self, id: str) -> None:
        self._bench.runs.stop(self._own(id))

    def delete(self, id: str) -> None:
        self._bench.runs.delete(self._own(id))

    def _own(self, id: str) -> str:
        if (run := self.run(id)).owner != self.account.name:
            self.account.require("admin")
        return run.id

    def start(self, analysis: str, data: dict[str, str], options: dict[str, Any]) -> Run:
        """A mistake in the options is refused at once. One in the data fails the run."""
        analysis, work = self.prepared(analysis, options)
        cubes = self.cubes() if "cube" in data else None
        if "site" in data:
            self.account.require("analyst", all_rows=True)
        rows: Any = (
            cubes.cube(data["cube"])
            if cubes
            else data["site"]
            if "site" in data
            else self.file(data["file"])
        )
        return self._bench.runs.start(
            analysis,
            lambda: work(rows),
            data=data,
            options=options,
            snapshot=cubes.snapshot.id if cubes and not options.get("as_of") else None,
            owner=self.account.name,
            row_filter=self.account.where,
        )

    def prepared(
        self, analysis: str, options: dict[str, Any]
    ) -> tuple[str, Callable[[Query | Path], Result]]:
        """Its proper name, and a function that runs it within this account's fence."""
        analysis = resolve(analysis, [*ANALYSES, *WITH_MODEL], "analysis", "Orebody")
        function, given = _function(analysis), self._with_paths(analysis, options)
        fence = self.fence.with_gate(given["model"]) if given.get("model") else self.fence
        model = [given.pop("model", None)] if analysis in WITH_MODEL else []
        if model == [None]:
            raise InputError(f"{analysis} needs a model: the id of the run that made it.")
        registry.options_of(function).check(given)

        def work(rows: Query | Path) -> Result:
            with fence.standing():
                return function(*model, rows, **given)

        return analysis, work

    def _with_paths(self, analysis: str, options: dict[str, Any]) -> dict[str, Any]:
        if writing := options.keys() & _WRITING:
            raise InputError(f"{writing.pop()} cannot be set here. Download from the run.")
        files = {each.name for each in described(analysis) if each.placeholder == "FILE"}
        if isinstance(query := options.get("query"), str) and names_file(query):
            files.add("query")
        given = {
            name: self.file(value) if name in files and isinstance(value, str) else value
            for name, value in options.items()
        }
        if given.get("model") is not None:
            given["model"] = self.file_of(str(given["model"]), "model.json")
        return given

    def recipes_for(
        self,
        analysis: str,
        data: dict[str, str],
        options: dict[str, Any],
        snapshot: int | None = None,
    ) -> dict[str, str]:
        """The command and the Python that do the same, from the project's folder."""
        given = (
            {"as_of": str(snapshot)} | options
            if snapshot and snapshot != self.snapshot
            else dict(options)
        )
        if "model" in given:
            given["model"] = f"{WAREHOUSE}/runs/{given['model']}/model.json"
        model = [given.pop("model")] if analysis in WITH_MODEL else []
        words = [data["cube"], "-p", "."] if "cube" in data else [*data.values()]
        code = f"ob.Project().cube({data['cube']!r})" if "cube" in data else repr(words[0])
        return {
            "command": as_command([analysis, *model, *words], given),
            "python": as_python(analysis, [*map(repr, model), code], given),
        }


def _function(analysis: str) -> Callable[..., Result]:
    function: Callable[..., Result] = getattr(orebody, analysis)
    return function


def described(analysis: str) -> list[Option]:
    """The options that a request may set."""
    options: Options = registry.options_of(_function(analysis))
    return [each for each in options.described() if each.name not in _WRITING]
