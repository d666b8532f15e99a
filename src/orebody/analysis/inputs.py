"""The door that data comes in by: a path, a dataframe or a cube slice becomes a table."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeGuard, TypeVar, Unpack, runtime_checkable

import polars as pl

from orebody.analysis.options import Common, Options, flag
from orebody.core.errors import InputError
from orebody.table.options import ReadOptions
from orebody.table.read import Parts, read_in_parts, read_table
from orebody.table.table import Table


@runtime_checkable
class Slice(Protocol):
    """Rows that live elsewhere, such as part of a cube, and are filtered where they lie."""

    def where(self, *conditions: Any) -> Self: ...

    def as_of(self, snapshot: Any) -> Self: ...

    def column_names(self) -> list[str]: ...

    def to_table(self, columns: Sequence[str] | None = None) -> Table: ...


AnySlice = TypeVar("AnySlice", bound=Slice)


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data = str | os.PathLike[str] | pl.LazyFrame | ArrowStream | list[dict[str, Any]] | Slice | Table


def load(
    data: Data,
    common: Common,
    columns: Sequence[str] | Callable[[list[str]], Sequence[str] | None] | None = None,
    expect_baskets: bool = False,
) -> Table:
    """The rows that an analysis works on.

    `columns`, if given, are all that it will look at, or pick those from the names.
    """
    if is_slice(data):
        rows = narrowed(data, common)
        return rows.to_table(columns(rows.column_names()) if callable(columns) else columns)
    if common.get("as_of") is not None:
        raise InputError("--as-of is for a cube or a table of a project. Name the project with -p.")
    table = data if isinstance(data, Table) else read_table(data, common, expect_baskets)
    if not common.get("where"):
        return table
    # SQL machinery takes a quarter of a second to import, and most calls have no filter.
    from orebody.table.conditions import parse_conditions
    from orebody.table.filter import filtered

    return filtered(table, parse_conditions(common["where"]))


def load_in_parts(data: Data, common: Common) -> Parts:
    """Like `load`, for rows that need not all fit in memory. A filter must see them all."""
    if isinstance(data, str | os.PathLike) and not common.get("where") and not common.get("as_of"):
        return read_in_parts(data, common)
    table = load(data, common)
    return Parts(table, lambda: iter([table.frame]))


def is_slice(data: object) -> TypeGuard[Slice]:
    # pandas shows any column as an attribute
    return isinstance(data, Slice) and not hasattr(type(data), "__arrow_c_stream__")


def narrowed(data: AnySlice, common: Common) -> AnySlice:
    """A slice with `as_of` and `where` applied. Reading options cannot apply to one."""
    if misplaced := [name for name in ReadOptions.__annotations__ if name in common]:
        raise InputError(
            f"{flag(misplaced[0])} says how to read a file, but this data is already in the "
            "warehouse. Set it on the source in orebody.yaml and build again."
        )
    if common.get("as_of") is not None:
        data = data.as_of(common["as_of"])
    return data.where(common["where"]) if common.get("where") else data


def read(data: Data, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """The table in a file or a database, with each column's kind decided from all its rows.

    Numbers and dates are typed, and codes such as `007` stay text.
    """
    checked: Any = READ_OPTIONS.check(options)
    return load(data, checked).use_all()


READ_OPTIONS = Options(read)
