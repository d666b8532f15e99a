"""JSON and JSON Lines. Nested objects become columns such as `address.city`."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.names import distinct_names
from orebody.table.formats.sheet import MOST_COLUMNS, Sheet, column_name
from orebody.table.formats.text import TextFile
from orebody.table.options import ReadOptions

MOST_NESTING = 100

Keys = tuple[str, ...]
Record = dict[Keys, Any]


class _Number(str):
    """A number as it was written, so that no digit is lost before its column's kind is known."""


_DECODER = json.JSONDecoder(
    parse_int=_Number, parse_float=_Number, parse_constant=_Number, strict=False
)


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    file, notes = TextFile.open(path, options.get("encoding"), longest_line=None), {}
    if file.note and not options.get("encoding"):
        notes["encoding"] = file.note
    if _is_one_value_a_line(file):
        records: Callable[[], Iterator[list[Record]]] = lambda: _lines(file)  # noqa: E731
    else:
        whole = [
            _record(row, path)
            for row in _rows(_parse(b"".join(file.blocks()).decode(), path), path, notes)
        ]
        records = lambda: iter([whole])  # noqa: E731

    # A key may first appear in the last row, so every row is seen before any is handed on.
    shapes: dict[Keys, set[type]] = {}
    for batch in records():
        for record in batch:
            for keys, value in record.items():
                shapes.setdefault(keys, set()).add(type(value))
        if len(shapes) > MOST_COLUMNS:
            raise LimitError(
                f"{path.name} has over {MOST_COLUMNS:,} different keys, the limit on columns."
            )
    parents = {keys[:depth] for keys in shapes for depth in range(1, len(keys))}
    kept = [keys for keys, types in shapes.items() if keys not in parents or types != {type(None)}]
    names = distinct_names(column_name(".".join(keys), at) for at, keys in enumerate(kept, 1))

    def batches() -> Iterator[pl.DataFrame]:
        for batch in records():
            yield pl.DataFrame(
                [
                    _column(
                        name,
                        [record.get(keys) for record in batch],
                        shapes[keys] - {type(None)} == {list},
                    )
                    for name, keys in zip(names, kept, strict=True)
                ]
            )

    return Sheet(path.name, batches, untyped=frozenset(names), notes=notes)


def _parse(text: str, path: Path, lines_before: int = 0) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        if not text.strip():
            raise InputError(f"{path.name} is empty: it has no rows.") from None
        where = f"line {lines_before + error.lineno:,}, character {error.colno:,}"
        raise InputError(f"{path.name} is not valid JSON at {where}: {error.msg}.") from None
    except RecursionError:
        raise _too_deep(path) from None


def _too_deep(path: Path) -> LimitError:
    return LimitError(f"{path.name} is nested over {MOST_NESTING} levels deep, which is the limit.")


def _is_one_value_a_line(file: TextFile) -> bool:
    with closing(file.blocks()) as blocks:
        first, _, rest = next(blocks, b"").lstrip().partition(b"\n")
        has_more = bool(rest.strip() or next(blocks, b"").strip())
    with suppress(ValueError, RecursionError):
        if has_more or {".jsonl", ".ndjson"} & set(file.path.suffixes):
            value = json.loads(first, strict=False)
            return has_more or isinstance(value, dict)
    return False


def _lines(file: TextFile) -> Iterator[list[Record]]:
    before = 0
    for block in file.blocks():
        lines = block.decode().split("\n")[:-1]
        yield [
            _record(_parse(line, file.path, before + at), file.path)
            for at, line in enumerate(lines)
            if line.strip()
        ]
        before += len(lines)


def _rows(document: Any, path: Path, notes: dict[str, str]) -> list[Any]:
    """A document's rows: the array itself, its longest array of objects, or its columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if arrays := list(_arrays_of_objects(document, ())):
        keys, rows = max(arrays, key=lambda found: len(found[1]))
        if len(document) > 1 or len(keys) > 1:
            notes["rows"] = (
                f"Read the rows under '{'.'.join(keys)}' in {path.name}, and nothing beside them."
            )
        return rows
    columns = [
        list(each.values()) if isinstance(each, dict) and all(map(str.isdigit, each)) else each
        for each in document.values()
    ]
    if all(isinstance(each, list) for each in columns) and len(set(map(len, columns))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return [document]


def _arrays_of_objects(node: dict[str, Any], keys: Keys) -> Iterator[tuple[Keys, list[Any]]]:
    for key, value in node.items():
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            yield (*keys, key), value
        elif isinstance(value, dict) and len(keys) < 3:
            yield from _arrays_of_objects(value, (*keys, key))


def _record(row: Any, path: Path) -> Record:
    record: Record = {}

    def flatten(node: dict[str, Any], keys: Keys) -> None:
        if len(keys) > MOST_NESTING:
            raise _too_deep(path)
        for key, value in node.items():
            if isinstance(value, dict):
                flatten(value, (*keys, key))
            elif isinstance(value, list):
                record[*keys, key] = [_cell(item, path, len(keys)) for item in value]
            else:
                record[*keys, key] = value

    flatten(
        row if isinstance(row, dict) else {"items" if isinstance(row, list) else "value": row}, ()
    )
    return record


def _cell(value: Any, path: Path, depth: int) -> str | None:
    """An item of an array as text; one that is nested further, as JSON again."""

    def written(node: Any, depth: int) -> str:
        if depth > MOST_NESTING:
            raise _too_deep(path)
        if isinstance(node, dict):
            return (
                "{"
                + ", ".join(
                    f"{written(key, depth)}: {written(item, depth + 1)}"
                    for key, item in node.items()
                )
                + "}"
            )
        if isinstance(node, list):
            return f"[{', '.join(written(item, depth + 1) for item in node)}]"
        return node if isinstance(node, _Number) else json.dumps(node, ensure_ascii=False)

    return value if value is None or isinstance(value, str) else written(value, depth)


def _column(name: str, values: list[Any], holds_lists: bool) -> pl.Series:
    try:
        if holds_lists:
            return pl.Series(name, values, pl.List(pl.String))
        cells = [
            value
            if value is None or isinstance(value, str)
            else ", ".join(map(str, value))
            if isinstance(value, list)
            else str(value)
            for value in values
        ]
        return pl.Series(name, cells, pl.String)
    except (UnicodeError, TypeError):
        raise InputError(
            f"The key '{name}' holds a \\u escape that is only half of a character."
        ) from None
