"""`convert`: a table from any format to any other."""

import os
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from orebody.analysis.inputs import READ_OPTIONS, Data, load
from orebody.analysis.options import Names
from orebody.analysis.render.files import check_destination
from orebody.analysis.result import Result
from orebody.core.words import counted, listing
from orebody.table.options import ReadOptions
from orebody.table.sources import files_of, table_names
from orebody.table.writers import holds_several, write_tables


def convert(
    data: Data,
    out: str | os.PathLike[str],
    *,
    where: Names | dict[str, Any] = (),
    as_of: int | str | None = None,
    **options: Unpack[ReadOptions],
) -> Result:
    """Writes the data in the format that `out`'s extension names.

    Between workbooks and SQLite files every sheet or table is copied, unless one is named.
    """
    common: Any = READ_OPTIONS.check(options) | {"where": where, "as_of": as_of}
    inputs = files_of(data)
    path = check_destination(out, inputs, pages=())
    named = common.get("table") or common.get("sheet")
    copies_all = (
        len(inputs) == 1 and holds_several(path) and not (named or where or common.get("sql"))
    )
    names = table_names(inputs[0]) if copies_all else []
    tables = {name: load(data, common | {"table": name}) for name in names} or {
        named or _stem(inputs[0] if len(inputs) == 1 else path): load(data, common)
    }
    formats = {
        column: table.format(column)
        for table in tables.values()
        for column, about in table.known.items()
        if about.unit
    }
    write_tables(path, {name: table.use_all() for name, table in tables.items()}, formats)

    sizes = [(name, *table.frame.shape) for name, table in tables.items()]
    copied = listing((f"{counted(rows, 'row')} of {name}" for name, rows, _ in sizes), most=12)
    result = Result(
        f"Converted to {path.name}",
        findings=[f"Copied {copied}."],
        notes=[note for table in tables.values() for note in table.notes],
        metrics={"rows": sum(rows for _, rows, _ in sizes), "tables": len(tables)},
        tables={"tables": pl.DataFrame(sizes, ["table", "rows", "columns"], orient="row")},
    )
    result.analysis, result.inputs = "convert", inputs
    return result


def _stem(path: Path) -> str:
    return path.name.partition(".")[0] or "rows"
