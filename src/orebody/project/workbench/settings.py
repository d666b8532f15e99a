"""Reading and changing `orebody.yaml` on a user's behalf, with its comments kept."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from orebody.core.errors import InputError
from orebody.core.fence import Fence
from orebody.core.files import replacing, write_bytes
from orebody.core.yaml_file import YamlFile, styled, to_text
from orebody.prepare.cleaning.recipe import Recipe
from orebody.project.file import ProjectFile, json_schema
from orebody.project.layout import ACCOUNTS, FILE_NAME, JSON_SCHEMA, ignore_warehouse
from orebody.table.sources import as_path, is_server
from orebody.warehouse.definition import Source
from orebody.warehouse.extract.parts import VARIABLE, expanded

SOURCES = TypeAdapter(dict[str, Source])


class Settings:
    """Until a model is accepted, the file lists only sources."""

    def __init__(self, home: Path) -> None:
        self.home, self.path = home, home / FILE_NAME
        self._lock = threading.RLock()

    def text(self) -> str:
        return self.path.read_text("utf-8", "replace") if self.path.is_file() else ""

    def content(self) -> Any:
        content = YamlFile(self.path).content if self.path.is_file() else None
        return content if isinstance(content, dict) else styled({"sources": {}}, flow_from=2)

    def sources(self) -> dict[str, Source]:
        try:
            return SOURCES.validate_python(self.content().get("sources") or {})
        except ValidationError:
            ProjectFile(self.path)  # which says what is wrong, and on which line
            raise

    def recipe(self, source: Source) -> Recipe:
        steps = source.get("recipe", [])
        return (
            Recipe.of(self.home / steps)
            if isinstance(steps, str)
            else Recipe.inline(steps, self.home)
        )

    def replace(self, text: str, before: str) -> None:
        """`before` is the text that the user started from."""
        with self._lock:
            if before != self.text():
                raise InputError(
                    f"{FILE_NAME} has changed since this page loaded it. Copy your edits, and "
                    "reload."
                )
            self._write(text, is_whole=True)

    @contextmanager
    def editing(self) -> Iterator[Any]:
        with self._lock:
            yield (content := self.content())
            self._write(to_text(content), is_whole=bool(content.get("cubes")))

    def _write(self, text: str, is_whole: bool) -> None:
        with replacing(self.path) as scratch:
            scratch.write_bytes(text.encode(errors="replace"))
            try:
                ProjectFile(scratch) if is_whole else SOURCES.validate_python(
                    YamlFile(scratch).content["sources"]
                )
            except InputError as error:
                raise InputError(str(error).replace(str(scratch), FILE_NAME)) from None
        write_bytes(self.home / JSON_SCHEMA, json_schema().encode())
        ignore_warehouse(self.home)

    def fence(self) -> Fence:
        """The folder, and whatever beyond it the file names now. Later edits open nothing more."""
        gates: set[str] = set()
        for source in self.sources().values():
            for place in filter(None, (*source.get("path", ()), source.get("url"))):
                gates.update(name for name, _ in VARIABLE.findall(place))
                with suppress(InputError):  # a variable that is not set is reported by a build
                    real = expanded(place)
                    gates.add(real if is_server(real) else _resolved(self.home, as_path(real)))
            if isinstance(named := source.get("recipe"), str):
                gates.add(_resolved(self.home, named))
            with suppress(InputError):
                recipe = self.recipe(source)
                gates.update(
                    _resolved(recipe.folder, step.path)
                    for step in recipe.steps
                    if hasattr(step, "path")
                )
        return Fence(self.home, frozenset(gates), barred=(self.home / ACCOUNTS).resolve())


def _resolved(base: Path, place: str) -> str:
    return str((base / Path(place).expanduser()).resolve())
