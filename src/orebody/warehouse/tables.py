"""A set of stored tables, hidden ones included, with an engine to run queries on their files."""

from collections import Counter
from pathlib import Path
from typing import Any

from orebody.table import sql
from orebody.table.duck import Duck, parquet
from orebody.warehouse.catalog import Files


class StoredTables:
    def __init__(self, folder: Path, files: Files, engine: Duck) -> None:
        self.folder, self.files, self.engine = folder, dict(files), engine

    def path(self, stored: str) -> Path:
        return self.folder / stored

    def table(self, name: str, alias: str = "") -> sql.Node:
        """One of the tables as it stands, to select from."""
        return parquet([self.path(file.path) for file in self.files[name]], alias)

    def counts(self, rows: sql.Node, by: str) -> Counter[Any]:
        """How many of these rows have each value of a column."""
        query = sql.select(rows, sql.column(by), sql.count_rows()).group_by(sql.column(by))
        return Counter(dict(self.engine.fetch(query).iter_rows()))

    def rows(self, name: str) -> int:
        return sum(file.rows for file in self.files.get(name, ()))
