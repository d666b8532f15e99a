"""Weka's ARFF: dense and sparse rows, dates, strings, and categories in their declared order."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.words import quoted
from orebody.table.formats.sheet import MOST_COLUMNS, Sheet, column_names
from orebody.table.formats.text import TextFile
from orebody.table.options import ReadOptions

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"{_QUOTED}|[{{}},]|%.*|[^\s{{}},%]+")
_SPECIAL = re.compile(r"""['"{}%]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_DATE = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%3f",
    "a": "%p", "EEEE": "%A", "EEE": "%a", "Z": "%z", "X": "%#z", "XXX": "%#z",
}  # fmt: skip
_BATCH_CELLS = 2_000_000


@dataclass(frozen=True)
class _Attribute:
    name: str
    type: str  # numeric, string, date or nominal
    members: tuple[str, ...] = ()
    layout: str = ""

    @property
    def omitted(self) -> str | None:
        """What a sparse row means by leaving this out."""
        return "0" if self.type == "numeric" else self.members[0] if self.members else None


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    file = TextFile.open(path, options.get("encoding"))
    with closing(_lines(file)) as lines:
        attributes = _header(lines, path.name)
    names = column_names(each.name for each in attributes)
    notes = file.notes()

    def batches() -> Iterator[pl.DataFrame]:
        lines = _lines(file)
        _header(lines, path.name)
        size = _BATCH_CELLS // len(attributes)
        while True:
            batch = list(islice(lines, size))
            rows = [
                _row(line, attributes, f"Line {number:,} of {path.name}", notes)
                for number, line in batch
            ]
            cells = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
            numbers = [number for number, _ in batch]
            yield pl.DataFrame(
                [_typed(*pair, numbers, path.name) for pair in zip(cells, attributes, strict=True)]
            )
            if len(batch) < size:
                return

    return Sheet(path.name, batches, notes=notes)


def _lines(file: TextFile) -> Generator[tuple[int, str], None, None]:
    """The numbered lines that are neither blank nor comments."""
    lines = (line.strip() for block in file.blocks() for line in block.decode().split("\n")[:-1])
    return ((number, line) for number, line in enumerate(lines, 1) if line and line[0] != "%")


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _header(lines: Iterator[tuple[int, str]], place: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        keyword, *rest = _tokens(line)
        if keyword.lower() == "@data" and attributes:
            return attributes
        if keyword.lower() == "@attribute" and len(rest) >= 2:
            attributes.append(
                _attribute(_unquoted(rest[0]), rest[1:], f"line {number:,} of {place}")
            )
            if len(attributes) > MOST_COLUMNS:
                raise LimitError(
                    f"{place} has over {MOST_COLUMNS:,} attributes, the limit on columns."
                )
        elif keyword.lower() != "@relation":
            raise InputError(
                f"Line {number:,} of {place} should declare an @attribute with its type: "
                f"{quoted(line)}."
            )
    raise InputError(f"{place} has no @data line after its attributes, so it has no rows.")


def _attribute(name: str, declaration: list[str], place: str) -> _Attribute:
    kind = declaration[0].lower()
    if kind == "{":
        members = (_unquoted(token) for token in declaration if token not in ("{", "}", ","))
        return _Attribute(name, "nominal", tuple(dict.fromkeys(members)))
    if kind.partition("[")[0] in ("numeric", "real", "integer"):
        return _Attribute(name, "numeric")
    if kind == "string":
        return _Attribute(name, "string")
    if kind != "date":
        raise InputError(
            f"The attribute on {place} has the type {quoted(kind)}. Only numeric, nominal, string "
            "and date are read."
        )
    pattern = " ".join(map(_unquoted, declaration[1:])) or "yyyy-MM-dd'T'HH:mm:ss"

    def translated(part: re.Match[str]) -> str:
        if part[1] is not None:
            return part[1]
        if part[0] not in _JAVA_DATE:
            raise InputError(
                f"The date format on {place} uses {quoted(part[0])}, which cannot be read."
            )
        return _JAVA_DATE[part[0]]

    return _Attribute(
        name,
        "date",
        layout=re.sub(r"'([^']*)'|([A-Za-z])\2*", translated, pattern.replace("%", "%%")),
    )


def _row(
    line: str, attributes: list[_Attribute], place: str, notes: dict[str, str]
) -> list[str | None]:
    is_plain = not _SPECIAL.search(line)
    tokens = (
        line.replace(",", " ").split()
        if is_plain
        else [token for token in _tokens(line) if token != ","]
    )
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens = tokens[:-3]
        notes["weights"] = "The rows' weights were not read: every row counts once."
    values = [None if token == "?" else token if is_plain else _unquoted(token) for token in tokens]
    if tokens[:1] != ["{"]:
        if len(values) != len(attributes):
            raise InputError(f"{place} has {len(values)} values for {len(attributes)} attributes.")
        return values
    row, indexes = [each.omitted for each in attributes], tokens[1:-1:2]
    if (
        tokens[-1] != "}"
        or len(tokens) % 2
        or not all(re.fullmatch("[0-9]{1,9}", at) and int(at) < len(row) for at in indexes)
    ):
        raise InputError(
            f"{place} is not a sparse row such as {{0 1.5, 3 yes}} with indexes below {len(row)}."
        )
    for at, value in zip(indexes, values[2:-1:2], strict=True):
        row[int(at)] = value
    return row


def _typed(
    cells: pl.Series, attribute: _Attribute, line_numbers: list[int], place: str
) -> pl.Series:
    if attribute.type == "string":
        return cells
    if attribute.type == "nominal":
        values = cells.cast(pl.Enum(attribute.members), strict=False)
    elif attribute.type == "numeric":
        values = cells.cast(pl.Int64, strict=False)
        if values.null_count() > cells.null_count():
            values = cells.cast(pl.Float64, strict=False)
    else:
        has_time = bool(re.search("%[HI]", attribute.layout))
        try:
            values = cells.str.strptime(
                pl.Datetime("us") if has_time else pl.Date, attribute.layout, strict=False
            )
        except pl.exceptions.PolarsError:
            raise InputError(
                f"The date format of {quoted(attribute.name)} in {place} cannot be read."
            ) from None
    if values.null_count() > cells.null_count():
        at = (values.is_null() & cells.is_not_null()).arg_true()[0]
        raise InputError(
            f"Line {line_numbers[at]:,} of {place} has {quoted(cells[at])} for {attribute.name}, "
            f"which its {attribute.type} declaration does not allow."
        )
    return values
