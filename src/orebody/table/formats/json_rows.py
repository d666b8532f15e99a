"""JSON and JSON Lines. Nested objects become columns such as `address.city`."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.table.formats.sheet import MOST_COLUMNS, Sheet, column_names, spooled
from orebody.table.formats.text import TextFile
from orebody.table.options import ReadOptions
from orebody.table.values import texts

MOST_NESTING = 100

Keys = tuple[str, ...]

_DECODER = json.JSONDecoder(strict=False)


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    file = TextFile.open(path, options.get("encoding"), longest_line=None)
    notes = file.notes()
    if is_one_value_a_line(path, file.blocks()):
        parts = _lines(file)
    else:
        parts = iter([_rows(_parse(b"".join(file.blocks()).decode(), path), path, notes)])
    return sheet_of(parts, path, notes)


def sheet_of(parts: Iterator[list[Any]], path: Path, notes: dict[str, str]) -> Sheet:
    types: dict[Keys, set[pl.DataType]] = {}  # of each column's filled batches
    numbers: dict[Keys, str] = {}

    def frames() -> Iterator[pl.DataFrame]:
        for rows in parts:
            objects = [
                row
                if isinstance(row, dict)
                else {"items" if isinstance(row, list) else "value": row}
                for row in rows
            ]
            columns = [pl.int_range(len(rows), eager=True).alias("row")]
            for keys, values in _columns(objects, (), path):
                column = _column(values, keys, path).alias(
                    numbers.setdefault(keys, str(len(numbers)))
                )
                types.setdefault(keys, set()).update([column.dtype] if column.count() else [])
                if len(types) > MOST_COLUMNS:
                    raise LimitError(
                        f"{path.name} has over {MOST_COLUMNS:,} different keys, the limit on "
                        "columns."
                    )
                columns.append(column)
            yield pl.DataFrame(columns)

    # A key may first appear in the last row, so every row is seen before any is handed on.
    stored = spooled(frames())
    parents = {keys[:depth] for keys in types for depth in range(1, len(keys))}
    kept = [keys for keys in types if types[keys] or keys not in parents]
    names = column_names(".".join(keys) for keys in kept)

    def aligned(frame: pl.DataFrame, keys: Keys) -> pl.Series:
        dtype = next(iter(types[keys])) if len(types[keys]) == 1 else pl.String()
        column = frame.get_column(numbers[keys], default=None)
        if column is None or not column.count():
            return pl.Series(dtype=dtype).extend_constant(None, frame.height)
        return column if column.dtype == dtype else texts(column)

    def batches() -> Iterator[pl.DataFrame]:
        for frame in stored():
            yield pl.DataFrame(
                [aligned(frame, keys).alias(name) for name, keys in zip(names, kept, strict=True)]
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
    except ValueError:
        raise LimitError(f"{path.name} has a number of thousands of digits.") from None


def _too_deep(path: Path) -> LimitError:
    return LimitError(f"{path.name} is nested over {MOST_NESTING} levels deep, which is the limit.")


def is_one_value_a_line(path: Path, blocks: Generator[bytes, None, None]) -> bool:
    with closing(blocks):
        first, _, rest = next(blocks, b"").lstrip().partition(b"\n")
        has_more = bool(rest.strip() or next(blocks, b"").strip())
    with suppress(ValueError, RecursionError):
        if has_more or {".jsonl", ".ndjson"} & set(path.suffixes):
            value = _DECODER.decode(first.lstrip(b"\0").decode(errors="replace"))
            return has_more or isinstance(value, dict)
    return False


def _lines(file: TextFile) -> Iterator[list[Any]]:
    before = 0
    for block in file.blocks():
        lines = block.decode().split("\n")[:-1]
        yield [
            _parse(line, file.path, before + at) for at, line in enumerate(lines) if line.strip()
        ]
        before += len(lines)


def _rows(document: Any, path: Path, notes: dict[str, str]) -> list[Any]:
    """A document's rows: the array itself, its longest array of objects, or its columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if arrays := list(_arrays_of_objects(document, ())):
        is_result = {"analysis", "findings", "tables"} <= document.keys()  # its main table is first
        keys, rows = arrays[0] if is_result else max(arrays, key=lambda found: len(found[1]))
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


def _columns(
    objects: list[dict[str, Any]], above: Keys, path: Path
) -> Iterator[tuple[Keys, list[Any]]]:
    """Each key's values in all the objects, and in turn those of the objects inside them."""
    if len(above) > MOST_NESTING:
        raise _too_deep(path)
    for key in dict.fromkeys(chain.from_iterable(objects)):
        values = [each.get(key) for each in objects]
        if dict not in set(map(type, values)):
            yield (*above, key), values
            continue
        yield (*above, key), [None if isinstance(value, dict) else value for value in values]
        yield from _columns(
            [value if isinstance(value, dict) else {} for value in values], (*above, key), path
        )


def _column(values: list[Any], keys: Keys, path: Path) -> pl.Series:
    """The values as text, which keeps every digit until the column's kind is known; or as lists."""
    types = set(map(type, values)) - {type(None)}
    try:
        if types == {list}:
            lists = [value and [_text(item, path) for item in value] for value in values]
            return pl.Series(lists, dtype=pl.List(pl.String))
        if not types <= {str}:
            values = [
                _text(value, path)
                if type(value) is list
                else value
                if value is None
                else str(value)
                for value in values
            ]
        return pl.Series(values, dtype=pl.String)
    except (UnicodeError, TypeError):
        raise InputError(
            f"The key '{'.'.join(keys)}' holds a \\u escape that is only half of a character."
        ) from None


def _text(value: Any, path: Path) -> str | None:
    """What is nested inside an array stays JSON."""
    if value is None or isinstance(value, str):
        return value
    level = [value]
    for _ in range(MOST_NESTING):
        nested = (
            each.values() if isinstance(each, dict) else each
            for each in level
            if isinstance(each, dict | list)
        )
        if not (level := list(chain.from_iterable(nested))):
            return json.dumps(value, ensure_ascii=False)
    raise _too_deep(path)
