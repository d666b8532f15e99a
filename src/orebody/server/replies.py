"""What the routes share: the project that they serve, and the forms of their answers."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from orebody.core.errors import LimitError
from orebody.core.names import words_of
from orebody.core.progress import time_limit
from orebody.project.workbench.bench import Bench
from orebody.table.values import json_text

QUERY_SECONDS = 60


def _bench(request: Request) -> Bench:
    bench: Bench = request.app.state.bench
    return bench


Open = Annotated[Bench, Depends(_bench)]


def as_json(value: Any) -> Response:
    """With every digit of a decimal, and null for what JSON cannot hold."""
    return Response(json_text(value), media_type="application/json")


def in_time(work: Callable[[], Any]) -> Any:
    def too_slow() -> LimitError:
        return LimitError(f"That took over {QUERY_SECONDS} seconds. Narrow it with a filter.")

    with time_limit(QUERY_SECONDS, too_slow) as start_clock:
        start_clock()
        return work()


def download(title: str, suffix: str, write: Callable[[Path], object]) -> FileResponse:
    """A file that `write` makes, under a name of the title's words alone."""
    folder = tempfile.TemporaryDirectory(prefix="orebody-")
    write(path := Path(folder.name, f"download.{suffix}"))
    name = "-".join(word for word in words_of(title) if word.isalnum())[:80] or "orebody"
    return FileResponse(
        path, filename=f"{name}.{suffix}", background=BackgroundTask(folder.cleanup)
    )
