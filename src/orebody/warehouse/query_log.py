"""Which levels queries have used together, for builds to pick aggregates by. It holds no values."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from orebody.core.errors import InputError
from orebody.core.files import write_bytes
from orebody.warehouse.schema import Level

_MOST_LINES = 1000
_MOST_SHAPES = 100
_MOST_BYTES = 4_000_000


class QueryLog:
    """A hint and no more: a line that is lost or damaged costs only speed."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "queries.jsonl"
        self._seen: Counter[tuple[str, frozenset[Level]]] = Counter()

    def note(self, cube: str, levels: Iterable[Level]) -> None:
        key = cube, frozenset(levels)
        self._seen[key] = times = self._seen[key] + 1
        if (
            times.bit_count() == 1
        ):  # the first time, the second, the fourth: a busy server stays quiet
            line = json.dumps([cube, sorted(map(astuple, key[1]), key=str)])
            with suppress(OSError), self._path.open("a", encoding="utf-8") as file:
                if file.tell() < _MOST_BYTES:
                    file.write(line + "\n")

    def shapes(self) -> dict[str, dict[frozenset[Level], int]]:
        """The commonest recent ones of each cube. Only a writer may ask, since it trims the log."""
        lines: list[bytes] = []
        with suppress(OSError, InputError):
            lines = self._path.read_bytes().splitlines(keepends=True)
            if len(lines) > 2 * _MOST_LINES:
                write_bytes(self._path, b"".join(lines[-_MOST_LINES:]))
        found: dict[str, Counter[frozenset[Level]]] = {}
        for line in lines[-_MOST_LINES:]:
            with suppress(ValueError, TypeError):
                cube, levels = json.loads(line)
                found.setdefault(cube, Counter())[frozenset(Level(*each) for each in levels)] += 1
        return {cube: dict(counts.most_common(_MOST_SHAPES)) for cube, counts in found.items()}
