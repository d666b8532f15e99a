"""A few rows as aligned text, for an error to show."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from orebody.core.words import label, shortened
from orebody.table import sql
from orebody.table.duck import Engine
from orebody.warehouse.schema import LOAD

UNCHANGED = "The warehouse is as it was."

_MOST_ROWS, _MOST_COLUMNS, _WIDEST = 6, 7, 28


def shown(
    engine: Engine,
    rows: exp.Query,
    leading: Sequence[str],
    columns: Sequence[str],
    files: Mapping[int, str],
) -> str:
    """The first rows in the order of their `leading` columns, each with the file it came from."""
    names = list(dict.fromkeys([*leading, *columns]))[: max(_MOST_COLUMNS, len(leading))]
    query = sql.select(sql.aliased(rows, "shown"), *map(sql.column, (LOAD, *names)))
    found = engine.fetch(query.order_by(*map(sql.column, (*leading, LOAD))).limit(_MOST_ROWS))
    lines = [["from", *names]]
    lines += [[files[load], *map(label, values)] for load, *values in found.iter_rows()]
    lines = [[shortened(" ".join(cell.split()), _WIDEST) for cell in line] for line in lines]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    texts = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n\n" + "\n".join(f"  {text}" for text in texts) + "\n\n"
