"""A stored column: its type, and the type that holds the values of two columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from orebody.core.errors import InputError, SettingError
from orebody.core.names import find, resolve
from orebody.core.words import NUMBER, Format
from orebody.table import sql
from orebody.table.decimals import decimal_places, fits_float
from orebody.table.fields import members_in_order
from orebody.table.kinds import Kind

_ENGINE_TYPES = {"integer": "bigint", "number": "double", "datetime": "timestamp"}
_HOLDS = {
    **dict.fromkeys(["integer", "number"], "numbers"),
    **dict.fromkeys(["date", "datetime"], "dates"),
    "boolean": "true or false",
    "text": "text",
}


@dataclass(frozen=True)
class StoredColumn:
    type: sql.Type
    places: int | None = None  # a number with this many decimals adds up exactly
    largest: float = 0  # of a number's sizes
    is_blank: bool = False  # in every row so far, so its type is still open
    format: Format = NUMBER
    kind: Kind | None = None  # where the user stated it
    order: tuple[str, ...] = ()
    lookup: str = ""  # that it was taken from: its value repeats on the rows that share a match
    lineage: str = ""

    @property
    def holds(self) -> str:
        """Its kind, in words. A column may widen within its kind, but not change it."""
        return _HOLDS[self.type]

    @property
    def origin(self) -> str:
        """Its lineage without its renaming: the same for the same values, whatever their name."""
        return self.lineage.replace(" → rename", "")

    @property
    def engine_type(self) -> str:
        if self.type == "integer" and self.largest >= 2**63:
            return "decimal(38, 0)"
        if self.type == "number" and self.places is not None:
            return f"decimal({18 if fits_float(self.largest, self.places) else 38}, {self.places})"
        return _ENGINE_TYPES.get(self.type, self.type)

    def cast(self, values: sql.Node) -> sql.Node:
        if self.engine_type.startswith("decimal(38"):
            values = sql.cast(values, "text")  # a float would gain digits that it never had
        return sql.cast(values, self.engine_type)

    def widened(self, other: "StoredColumn") -> "StoredColumn":
        """The column that holds the values of both. Values of two kinds are held as text."""
        if self.is_blank or other.is_blank:
            return other if self.is_blank and (other.type != "text" or not other.is_blank) else self
        if self.holds != other.holds:
            return StoredColumn("text", kind=other.kind, lineage=other.lineage)
        largest = max(self.largest, other.largest)
        places = None
        if self.places is not None and other.places is not None:
            places = max(self.places, other.places)
            places = places if largest * 10**places < 1e38 else None
        return replace(
            other,
            type=other.type if self.type in ("integer", "date") else self.type,
            places=places,
            largest=largest,
            format=self.format if other.format == NUMBER else other.format,
            order=tuple(dict.fromkeys([*self.order, *other.order])),
        )


Columns = dict[str, StoredColumn]


def describe(values: pl.Series) -> StoredColumn:
    dtype = values.dtype
    if not values.count():
        return StoredColumn(sql.type_of(dtype), is_blank=True)
    if not dtype.is_numeric():
        return StoredColumn(sql.type_of(dtype), order=members_in_order(dtype))
    largest = max(abs(float(end)) for end in (values.min(), values.max()))  # type: ignore[arg-type]
    places = decimal_places(values) if dtype.is_float() else getattr(dtype, "scale", 0)
    return StoredColumn(sql.type_of(dtype), places, min(largest, 1e300))


def united(tables: Iterable[Columns]) -> Columns:
    """The columns of all these tables, each wide enough for all its values."""
    columns: Columns = {}
    for table in tables:
        for name, column in table.items():
            columns[name] = columns[name].widened(column) if name in columns else column
    return columns


def successors(before: Columns, now: Columns) -> dict[str, str]:
    """Each earlier column under its name now, which is another if it has been renamed."""
    renamed = {column.origin: name for name, column in now.items() if not find(name, before)}
    names: dict[str, str] = {}
    for name in sorted(before, key=lambda name: name not in now):
        names.setdefault(find(name, now) or renamed.get(before[name].origin, name), name)
    return names


def engine_types(columns: Columns) -> dict[str, str]:
    return {name: column.engine_type for name, column in columns.items()}


def resolve_columns(
    names: Iterable[str], columns: Columns, place: str, *keys: str | int
) -> list[str]:
    """The real names of the columns that the project file gives under these keys."""
    try:
        return [resolve(name, columns, "column", place) for name in names]
    except InputError as error:
        raise SettingError(str(error), *keys) from None
