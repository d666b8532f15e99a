"""A source as typed Parquet parts on disk, so that a build's memory does not grow with it."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from orebody.core.errors import InputError, SettingError
from orebody.core.names import resolve
from orebody.core.pool import run_each
from orebody.table import sql
from orebody.table.decimals import decimal_places, fits_float
from orebody.table.duck import storable
from orebody.table.fields import members_in_order
from orebody.table.scan import BatchKey, scan
from orebody.table.sources import find_files, open_file
from orebody.table.table import number_format
from orebody.warehouse.definition import Source
from orebody.warehouse.schema import Columns, StoredColumn


@dataclass(frozen=True)
class Staged:
    name: str
    table: str  # its name in the engine
    parts: list[Path]
    columns: Columns
    rows: int
    notes: list[str]

    def resolve(self, names: list[str], *keys: str) -> list[str]:
        """The real names of columns that the project file gives under these keys."""
        try:
            return [
                resolve(name, self.columns, "column", f"the source {self.name}") for name in names
            ]
        except InputError as error:
            raise SettingError(str(error), *keys) from None

    def stored(self, name: str) -> sql.Node:
        """A column in the type that the warehouse keeps it in."""
        column, places = sql.column(name, self.table), self.columns[name].places
        return column if places is None else sql.as_decimal(column, places)


@dataclass(frozen=True)
class _Part:
    schema: pl.Schema
    rows: int
    floats: dict[
        str, tuple[int | None, float]
    ]  # each float column's decimal places and largest size


def stage(name: str, source: Source, base: Path, folder: Path, timezone: str | None) -> Staged:
    folder.mkdir(parents=True)
    parts: dict[BatchKey, _Part] = {}

    def path(key: BatchKey) -> Path:
        return folder / "{}-{}.parquet".format(*key)

    def keep(key: BatchKey, batch: pl.DataFrame) -> None:
        local = batch
        if timezone:
            local = batch.with_columns(
                pl.selectors.datetime(time_zone="*").dt.convert_time_zone(timezone)
            )
        local = storable(local)
        local.write_parquet(path(key), compression="uncompressed", statistics=False)
        numbers = local.select(pl.selectors.numeric())
        sizes = dict(zip(numbers.columns, run_each(_precision, numbers), strict=True))
        parts[key] = _Part(batch.schema, batch.height, sizes)

    sheets = [open_file(file, source) for file in find_files(source["path"], base)]
    outline = scan(sheets, source, keep)
    columns = {}
    for column, about in outline.columns.items():
        if about.doubt:
            raise InputError(
                f"{about.doubt} In orebody.yaml, that is date_order or decimal on the source "
                f"{name}."
            )
        dtype = _common_type(name, column, [part.schema[column] for part in parts.values()])
        places = (
            _places([part.floats[column] for part in parts.values()]) if dtype.is_float() else None
        )
        shown = number_format(column, dtype, about.unit)
        columns[column] = StoredColumn(
            sql.type_of(dtype), places, shown, about.kind, members_in_order(dtype)
        )
    rows = sum(part.rows for part in parts.values())
    return Staged(
        name,
        f"source/{folder.name}",
        [path(key) for key in sorted(parts)],
        columns,
        rows,
        outline.notes,
    )


def _precision(values: pl.Series) -> tuple[int | None, float]:
    extremes = pl.Series([values.min(), values.max()]).cast(pl.Float64).abs().fill_null(0)
    return decimal_places(values) if values.dtype.is_float() else 0, max(extremes)


def _places(parts: list[tuple[int | None, float]]) -> int | None:
    known = [places for places, _ in parts if places is not None]
    exact = len(known) == len(parts) and fits_float(max(size for _, size in parts), max(known))
    return max(known) if exact else None


def _common_type(source: str, column: str, dtypes: list[pl.DataType]) -> pl.DataType:
    if all(dtype.is_numeric() for dtype in dtypes):
        return next((dtype for dtype in dtypes if not dtype.is_integer()), dtypes[0])
    if len({sql.type_of(dtype) for dtype in dtypes}) > 1:
        raise InputError(
            f"The files of the source {source} hold different types in column '{column}'."
        )
    return dtypes[0]
