"""Logs of JSON lines as one sheet. A server may be cut off, so a bad line stops nothing."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from orebody.table.formats.access_log import Misses, log_blocks
from orebody.table.formats.json_rows import is_one_value_a_line, sheet_of
from orebody.table.formats.sheet import Sheet


def is_json_log(path: Path, encoding: str | None) -> bool:
    return is_one_value_a_line(path, log_blocks(path, encoding))


def open_json_logs(files: Sequence[Path], encoding: str | None, misses: Misses) -> Sheet:
    """The files need not have the same keys: those of a request's headers come and go."""
    return sheet_of(
        (rows for file in files for rows in _rows(file, encoding, misses)), files[0], {}
    )


def _rows(path: Path, encoding: str | None, misses: Misses) -> Iterator[list[Any]]:
    decoder, before = json.JSONDecoder(strict=False), 1
    for block in log_blocks(path, encoding):
        lines, rows = block.decode(errors="replace").split("\n")[:-1], []
        for at, line in enumerate(lines, before):
            if text := line.lstrip("\0").strip():
                try:
                    rows.append(decoder.decode(text))
                except (ValueError, RecursionError):
                    misses.add(path, 1, [(at, text)])
        before += len(lines)
        yield rows
