"""Analyses and builds that run in the background, and are kept with what they were asked."""

import json
import re
import secrets
import shutil
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from orebody.analysis.render.view import view_of
from orebody.analysis.result import Result
from orebody.core.errors import CancelledError, InputError, LimitError, NotFoundError
from orebody.core.files import write_bytes
from orebody.core.names import resolve
from orebody.core.progress import Job, step
from orebody.core.words import quoted
from orebody.table.values import json_text
from orebody.table.writers import write_batches

MOST_WAITING = 20

_AT_ONCE = 2
_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


class Step(BaseModel):
    label: str
    share: float | None = Field(description="How much is done, where that is known.")


class Run(BaseModel):
    id: str
    analysis: str
    data: dict[str, str] = Field({}, description="The `cube` or the `file` that it read.")
    options: dict[str, Any] = {}
    snapshot: int | None = None
    owner: str = Field("", description="The account that started it.")
    row_filter: tuple[str, ...] = ()
    started: datetime
    status: Literal["running", "done", "failed", "stopped"] = "running"
    steps: list[Step] = []
    seconds: float | None = None
    error: str | None = None
    title: str = ""
    findings: list[str] = []
    notes: list[str] = []
    metrics: dict[str, Any] = {}
    tables: list[str] = []
    has_model: bool = False


class Runs:
    """Each has a folder: `run.json`, then `view.json`, its tables as Parquet, and any model."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._active: dict[str, tuple[Run, Job]] = {}
        self._lock = threading.Lock()
        # A build has a thread of its own, so that it never waits behind an analysis.
        self._analyses, self._builds = (
            ThreadPoolExecutor(_AT_ONCE, "run"),
            ThreadPoolExecutor(1, "build"),
        )

    def start(self, analysis: str, work: Callable[[], Result], **about: Any) -> Run:
        now = datetime.now(UTC)
        run = Run(
            id=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
            analysis=analysis,
            started=now,
            **about,
        )
        with self._lock:
            if len(self._active) >= MOST_WAITING:
                raise LimitError(
                    f"{MOST_WAITING} runs are already going. Wait for one, or stop it."
                )
            self._record(run)
            self._active[run.id] = run, (job := Job())
        pool = self._builds if analysis == "build" else self._analyses
        pool.submit(copy_context().run, self._carry_out, run, job, work)
        return run

    def _carry_out(self, run: Run, job: Job, work: Callable[[], Result]) -> None:
        started = time.monotonic()
        try:
            with job.running(), step("Working"):
                outcome = {"status": "done", **self._keep(run.id, work())}
        except CancelledError:
            outcome = {"status": "stopped"}
        except InputError as error:
            outcome = {"status": "failed", "error": str(error)}
        except BaseException as error:  # a panic in a library is not an Exception
            traceback.print_exc()
            outcome = {"status": "failed", "error": f"A fault in Orebody: {error!r}"}
        try:
            self._record(run.model_copy(update=outcome | {"seconds": time.monotonic() - started}))
        finally:
            del self._active[run.id]

    def _keep(self, id: str, result: Result) -> dict[str, Any]:
        folder = self.folder / id
        write_bytes(folder / "view.json", json_text(view_of(result)).encode())
        for at, name in enumerate(result.tables):
            batches = result.batches() if result.batches and not at else iter([result.tables[name]])
            write_batches(folder / f"{at}.parquet", name, batches, {})
        # Scoring and testing hand back the model that they were given.
        has_model = hasattr(result.model, "fitted") and not result.model.files
        if has_model:
            result.model.save(folder / "model.json")
        told = {"title": result.title, "findings": result.findings, "notes": result.notes}
        return told | {
            "metrics": json.loads(json_text(result.metrics)),
            "tables": list(result.tables),
            "has_model": has_model,
        }

    def _record(self, run: Run) -> None:
        write_bytes(self.folder / run.id / "run.json", run.model_dump_json().encode())

    def get(self, id: str) -> Run:
        if active := self._active.get(id):
            run, job = active
            steps = [
                Step(label=each.label, share=each.done / each.total if each.total else None)
                for each in list(job.steps)
            ]
            return run.model_copy(
                update={"steps": steps[1:] or steps or [Step(label="Waiting", share=None)]}
            )
        try:
            run = Run.model_validate_json(
                (self.folder / id / "run.json").read_bytes() if _ID.fullmatch(id) else b""
            )
        except (OSError, ValidationError):
            raise NotFoundError(f"There is no run {quoted(id)}.") from None
        # Its server was closed before it ended.
        return run.model_copy(update={"status": "stopped"}) if run.status == "running" else run

    def all(self) -> list[Run]:
        """The latest first."""
        found = []
        for path in self.folder.glob("*/run.json"):
            with suppress(NotFoundError):
                found.append(self.get(path.parent.name))
        return sorted(found, key=lambda run: run.started, reverse=True)

    def file(self, id: str, name: str) -> Path:
        if not (path := self.folder / self.get(id).id / name).is_file():
            raise NotFoundError(f"The run {id} has no {name.partition('.')[0]}.")
        return path

    def table_file(self, id: str, name: str) -> Path:
        tables = self.get(id).tables
        return self.file(id, f"{tables.index(resolve(name, tables, 'table', 'the run'))}.parquet")

    def stop(self, id: str) -> None:
        if active := self._active.get(self.get(id).id):
            active[1].cancel()

    def delete(self, id: str) -> None:
        if self.get(id).status == "running":
            raise InputError("Stop the run first.")
        shutil.rmtree(self.folder / id)

    def close(self) -> None:
        for _, job in list(self._active.values()):
            job.cancel()
        for pool in (self._analyses, self._builds):
            pool.shutdown()
