"""Frames kept by key: in memory while they are few, then in scratch files."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import polars as pl

from orebody.core.files import scratch_folder

Key = TypeVar("Key", int, tuple[int, int])

MOST_HELD = 200_000_000  # bytes


class Spool(Generic[Key]):
    def __init__(self, most_held: int | None = None) -> None:
        self._most_held = most_held
        self._frames: dict[Key, pl.DataFrame | Path] = {}
        self._outlines: dict[Key, pl.DataFrame] = {}
        self._size = 0.0

    @cached_property
    def _folder(self) -> Any:
        return scratch_folder()

    def put(self, key: Key, frame: pl.DataFrame) -> None:
        self._outlines[key] = frame.clear()
        self._size += frame.estimated_size()
        if self._size <= (self._most_held or MOST_HELD):
            self._frames[key] = frame
            return
        self._frames[key] = path = Path(self._folder.name, str(key))
        frame.write_ipc(path, compression="lz4")

    def outlines(self) -> list[pl.DataFrame]:
        """Each frame without its rows."""
        return list(self._outlines.values())

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """In the order of their keys."""
        for key in sorted(self._frames):
            kept = self._frames[key]
            yield pl.read_ipc(kept.read_bytes()) if isinstance(kept, Path) else kept
