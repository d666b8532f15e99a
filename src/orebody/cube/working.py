"""How a pivot was answered: each request, why an aggregate was or was not used, and the SQL."""

from collections.abc import Iterator

import polars as pl

from orebody.analysis.result import Block
from orebody.core.errors import ClosedError
from orebody.core.words import counted, listing
from orebody.cube.cells import Cells
from orebody.cube.evaluate import Asked
from orebody.cube.plan import Plan
from orebody.cube.sql import joined_tables
from orebody.table.duck import to_text


def plan_table(cells: Cells) -> pl.DataFrame:
    if cells.plan.star.row_filter is not None:  # they tell of the rows beyond it
        raise ClosedError("The plan and its SQL are closed to an account with a row filter.")
    steps = [step for asked in cells.asked for step in _steps(cells.plan, asked)]
    return pl.DataFrame(steps, {"step": pl.String, "detail": pl.String}, orient="row")


def _steps(plan: Plan, asked: Asked) -> Iterator[tuple[str, str]]:
    request, used = asked.request, asked.choice.aggregate
    yield "read", f"{used.name}, {counted(used.rows, 'row')}" if used else request.star.name
    yield from (("aggregate", reason) for reason in asked.choice.reasons())
    if not used:
        yield from (("join", table) for table in joined_tables(request.star, request.reads))
    yield from (("filter", str(condition)) for _, condition in request.filters)
    if request.windows:
        yield (
            "move",
            f"{counted(request.windows.frame.height, 'span')} of days, each to the period that it "
            "is compared with",
        )
    if request.kept:
        yield "merge", f"all but {counted(request.kept.frame.height, 'row')} into Others"
    for grouping in request.groupings:
        yield "group by", listing(level.name for level in plan.levels_in(grouping)) or "nothing"
    yield from (("measure", leaf.name) for leaf in request.leaves.values())
    yield "sql", to_text(asked.query, pretty=True)


def plan_blocks(cells: Cells) -> list[Block]:
    table = plan_table(cells)
    is_sql = table["step"] == "sql"
    return [
        Block("Plan", table=table.filter(~is_sql), most_rows=200),
        Block("SQL", outline=";\n\n".join(table["detail"].filter(is_sql))),
    ]
