"""What the routes share: the forms of their answers, and of a cell's members."""

import json
import tempfile
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

from fastapi import Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from orebody.core.errors import InputError, LimitError
from orebody.core.names import words_of
from orebody.core.progress import time_limit
from orebody.table.values import json_text

QUERY_SECONDS = 60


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


def members_of(text: str) -> dict[str, Any]:
    try:
        members = json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError):
        members = None
    if not isinstance(members, dict) or any(
        isinstance(each, dict | list) for each in members.values()
    ):
        raise InputError('A cell\'s members are a JSON object, such as {"country": "UK"}.')
    return {
        name: float(each)
        if isinstance(each, Decimal) and Decimal(repr(float(each))) == each
        else each
        for name, each in members.items()
    }
