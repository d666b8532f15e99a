"""The dashboards that an account may open, and changes to their files, with comments kept."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from orebody.core.errors import ClosedError, ConflictError, InputError, NotFoundError
from orebody.core.fence import require_inside
from orebody.core.files import write_bytes
from orebody.core.names import find, suggest, words_of
from orebody.core.words import quoted, spoken
from orebody.core.yaml_file import YamlFile, styled, to_text
from orebody.project.accounts.account import Account
from orebody.project.cubes import Cubes
from orebody.project.dashboards.automatic import proposed, title_of
from orebody.project.dashboards.definition import (
    BrokenTile,
    Dashboard,
    Tile,
    dashboard_of,
    require_small,
    tile_of,
)
from orebody.project.layout import DASHBOARDS

MOST_CHARACTERS = 200_000

_EDITING = threading.RLock()


@dataclass(frozen=True, eq=False)
class Board:
    """A dashboard's text, and what it says."""

    name: str
    text: str
    settings: Dashboard
    tiles: list[Tile]
    is_saved: bool

    @property
    def title(self) -> str:
        return self.settings.title or spoken(self.name.replace("-", " "), as_heading=True)

    @property
    def version(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


def _file(name: str, text: str) -> YamlFile:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"A dashboard's file may have {MOST_CHARACTERS:,} characters.")
    file = YamlFile(Path(DASHBOARDS, f"{name}.yaml"), text)
    require_small(file.content)
    return file


@lru_cache(200)
def _board(name: str, text: str, is_saved: bool = True) -> Board:
    file, tiles = _file(name, text), []
    with file.locating_errors():
        settings = dashboard_of(file.content)
    for at, content in enumerate(settings.tiles):
        try:
            with file.locating_errors():
                tiles.append(tile_of(content, at))
        except InputError as error:
            tiles.append(BrokenTile(type="broken", problem=str(error)))
    return Board(name, text, settings, tiles, is_saved)


@dataclass(frozen=True, eq=False)
class Shelf:
    home: Path
    account: Account
    cubes: Cubes

    def listed(self) -> list[dict[str, Any]]:
        """The saved ones, then one for each cube that has none of its name."""
        found: dict[str, dict[str, Any]] = {}
        for name in self._paths():
            try:
                board = self._saved(name)
                found[name] = {"title": board.title, "can_edit": self.can_edit(board)}
            except NotFoundError:
                continue
            except InputError:  # opening it says why
                found[name] = {"title": name, "can_edit": False}
        for name in self.cubes.snapshot.schema.cubes:
            if name in self.cubes.stars and not find(name, found):
                found[name] = {"title": title_of(name), "can_edit": False}
        return [{"name": name} | about for name, about in found.items()]

    def open(self, name: str) -> Board:
        with suppress(NotFoundError):
            return self._saved(name)
        cube = find(name, self.cubes.stars)
        if cube is None or cube not in self.cubes.snapshot.schema.cubes:
            hint = suggest(name, [each["name"] for each in self.listed()])
            raise NotFoundError(f"There is no dashboard {quoted(name)}. {hint}".strip())
        return self.cubes.views.once(
            ("automatic", cube), lambda: _board(cube, _text(proposed(self.cubes.cube(cube))), False)
        )

    def text(self, name: str) -> str:
        """Even of a file that cannot be opened, so that it can be mended."""
        try:
            return self.open(name).text
        except InputError:
            if self.account.where or not find(name, self._paths()):
                raise
            return self._read(name)

    def can_edit(self, board: Board) -> bool:
        is_allowed = not self.account.where or board.settings.owner == self.account.name
        return board.is_saved and self.account.can("analyst") and is_allowed

    def create(self, title: str, cube: str | None = None, copy_of: str | None = None) -> Board:
        self.account.require("analyst")
        if copy_of:
            content = _file(copy_of, self.open(copy_of).text).content
        else:
            query = self.cubes.cube(cube or next(iter(self.cubes.names()), ""))
            content = styled({"title": ""} | proposed(query) | {"tiles": []}, flow_from=1)
        content["title"] = title
        for setting in ("open_to_all", "owner"):
            content.pop(setting, None)
        if self.account.name:
            content.insert(1, "owner", self.account.name)
        stem = "-".join(filter(str.isalnum, words_of(title)))[:50].strip("-") or "dashboard"
        with _EDITING:
            taken = [*self._paths(), *self.cubes.snapshot.schema.tables, "con", "nul", "prn", "aux"]
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            name = next(each for each in names if not any(find(each, [own]) for own in taken))
            return self._write(name, self.home / DASHBOARDS / f"{name}.yaml", to_text(content))

    @contextmanager
    def editing(self, name: str, version: str | None) -> Iterator[Any]:
        """Yields its content to change. `version` is of the text that the user has seen."""
        with _EDITING:
            board = self.editable(name, version)
            content = _file(name, board.text).content
            content["tiles"] = content.get("tiles") or styled([], flow_from=1)
            content["tiles"].fa.set_block_style()
            yield content
            self._write(board.name, self._paths()[board.name], to_text(content))

    def replace(self, name: str, text: str, before: str) -> Board:
        with _EDITING:
            if before != self.text(name):
                raise _conflict()
            board = _board(name := self._removable(name), text)
            if broken := next((each for each in board.tiles if isinstance(each, BrokenTile)), None):
                raise InputError(broken.problem)
            return self._write(name, self._paths()[name], text)

    def delete(self, name: str) -> None:
        with _EDITING:
            self._paths()[self._removable(name)].unlink()

    def _removable(self, name: str) -> str:
        found = find(name, self._paths()) if self.account.can("analyst", all_rows=True) else None
        return found or self.editable(name).name

    def editable(self, name: str, version: str | None = None) -> Board:
        if not self.can_edit(board := self.open(name)):
            raise ClosedError("This dashboard is not yours to change. Make a copy of it.")
        if version not in (None, board.version):
            raise _conflict()
        return board

    def _write(self, name: str, path: Path, text: str) -> Board:
        board = _board(name, text := text.encode(errors="replace").decode())
        if not self.can_edit(board):
            raise ClosedError(f"Keep the line owner: {self.account.name}")
        require_inside(path)
        write_bytes(path, text.encode())
        return board

    def _paths(self) -> dict[str, Path]:
        paths = sorted((self.home / DASHBOARDS).glob("[!.]*"))
        return {path.stem: path for path in paths if path.suffix.lower() in (".yaml", ".yml")}

    def _read(self, name: str) -> str:
        paths = self._paths()
        if not (found := find(name, paths)):
            raise NotFoundError(name)
        require_inside(paths[found])
        try:
            with paths[found].open("rb") as file:
                raw = file.read(4 * MOST_CHARACTERS + 4)
        except OSError as error:
            raise InputError(f"Cannot read {paths[found].name}: {error.strerror}.") from None
        return UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""

    def _saved(self, name: str) -> Board:
        """What people wrote in it may tell of any rows, so a row filter closes it by default."""
        try:
            board = _board(find(name, self._paths()) or name, self._read(name))
        except InputError:
            if self.account.where:
                raise NotFoundError(name) from None
            raise
        settings, account = board.settings, self.account
        if account.where and not (settings.open_to_all or settings.owner == account.name):
            raise NotFoundError(name)
        return board


def _text(content: dict[str, Any]) -> str:
    return to_text(styled(content, flow_from=1))


def _conflict() -> ConflictError:
    return ConflictError("Someone has changed this dashboard meanwhile. Reload it, and try again.")
