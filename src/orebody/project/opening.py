"""`open`: from some files to a built project of their own, which is found again next time."""

import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.files import write_bytes
from orebody.core.names import words_of
from orebody.project.layout import FILE_NAME, WAREHOUSE
from orebody.project.project import Project
from orebody.table.formats.database import public_name
from orebody.table.options import ReadOptions
from orebody.table.sources import is_server

_MARKER = f"{WAREHOUSE}/opened.json"


def open_project(
    sources: Sequence[str], folder: str | None, options: ReadOptions
) -> tuple[Path, Result | None]:
    """The folder, and the result of its build. With no sources, the project may be empty."""
    places = [
        public_name(each) if is_server(each) else str(Path(each).expanduser().resolve())
        for each in sources
    ]
    opened = json.dumps([places, options], sort_keys=True)
    home = Path(folder).expanduser() if folder else _own_folder(places, opened)
    if sources and not (home / FILE_NAME).exists():
        Project(home).init(*sources, **options)
        write_bytes(home / _MARKER, opened.encode())
    elif sources and not _was_opened(home, opened):
        raise InputError(
            f"{home} is a project of other data. Name a new folder with -p, or run: orebody serve "
            f"-p {home}"
        )
    home.mkdir(parents=True, exist_ok=True)
    return home, Project(home).build() if sources else None


def _was_opened(home: Path, opened: str) -> bool:
    return (home / _MARKER).is_file() and (home / _MARKER).read_text() == opened


def _own_folder(places: Sequence[str], opened: str) -> Path:
    """Another file of the same name, or other reading options, get another folder."""
    if not places:
        return Path() if Path(FILE_NAME).exists() else Path("orebody-project")
    words = (word for word in words_of(Path(places[0]).name.partition(".")[0]) if word.isalnum())
    name = "-".join(["orebody", *words])[:60]
    folders = (Path(f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(each for each in folders if not each.exists() or _was_opened(each, opened))
