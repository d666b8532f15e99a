"""Files of rows whose columns may differ, read as one table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from sqlglot import exp

from orebody.core.pool import run_each
from orebody.table import sql
from orebody.table.duck import parquet
from orebody.warehouse.columns import Columns, describe
from orebody.warehouse.schema import LOAD

_FILE = "file"


@dataclass(frozen=True, eq=False)
class Piece:
    path: Path
    rows: Mapping[int, int]  # by load
    names: Mapping[str, str]  # each of the table's columns that it has, and its name in the file
    layout: object  # pieces of one layout can be read together


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows of one load, on their way in."""

    path: Path
    load: int
    rows: int
    schema: pl.Schema
    columns: Columns

    @classmethod
    def write(cls, frame: pl.DataFrame, load: int, path: Path) -> "Batch":
        numbered = frame.with_columns(pl.repeat(load, frame.height, dtype=pl.Int32).alias(LOAD))
        try:
            numbered.write_parquet(path, compression="uncompressed", statistics=False)
        except pl.exceptions.ComputeError as error:  # such as a full disk
            raise OSError(str(error)) from error
        described = run_each(describe, frame, parallel=frame.height > 2000)
        columns = dict(zip(frame.columns, described, strict=True))
        return cls(path, load, frame.height, frame.schema, columns)

    def read(self, names: Iterable[str] | None = None) -> pl.DataFrame:
        """All its columns, or those of these that it has."""
        held = [name for name in names or () if name in self.schema] or self.schema.names()
        return pl.read_parquet(self.path, columns=held, glob=False, hive_partitioning=False)

    def piece(self, spelled: Mapping[str, str]) -> Piece:
        """`spelled` gives the table's name for each column that it takes."""
        names = {
            spelled[name]: name
            for name, column in self.columns.items()
            if name in spelled and not column.is_blank
        }
        return Piece(self.path, {self.load: self.rows}, names, str(self.schema))


def rows_of(
    pieces: Iterable[Piece], types: Columns, loads: Collection[int] | None = None
) -> exp.Query:
    """The rows of these loads, or of all, with these columns in these types, and with `_load`."""
    groups: dict[object, list[Piece]] = defaultdict(list)
    for piece in pieces:
        if loads is None or any(load in loads for load in piece.rows):
            groups[piece.layout, tuple(piece.names.items())].append(piece)

    def select(alike: list[Piece]) -> exp.Select:
        names = alike[0].names if alike else {}
        picked = [
            sql.named(column.cast(sql.column(names[name]) if name in names else exp.null()), name)
            for name, column in types.items()
        ]
        if not alike:
            return exp.select(*picked, sql.named(sql.cast(exp.null(), "int"), LOAD)).limit(0)
        query = sql.select(parquet([each.path for each in alike], _FILE), *picked, sql.column(LOAD))
        held = {load for each in alike for load in each.rows}
        if loads is not None and not held <= set(loads):
            query.where(sql.among(sql.column(LOAD), sorted(held & set(loads))), copy=False)
        return query

    return sql.stacked([select(alike) for alike in groups.values()] or [select([])])
