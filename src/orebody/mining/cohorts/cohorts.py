"""`cohorts`: of those who began in each period, the share that came back in each later one."""

from typing import Annotated, Unpack

import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.words import PERCENT, counted, quoted, spoken
from orebody.mining.cohorts.retention import Period, Retention, usual_period
from orebody.mining.patterns.lines import named_as
from orebody.table.table import Table


@analysis(takes="table", example=("purchases.csv", {}))
def cohorts(
    data: Data,
    *,
    entity: Annotated[
        str | None, option("Who comes back; by default the customer.", picks="column")
    ] = None,
    time: Annotated[str | None, option("The date of each row.", picks="column")] = None,
    period: Annotated[
        Period | None, option("A cohort's length; by default the shortest that gives up to 20.")
    ] = None,
    value: Annotated[
        str | None, option("An amount to add up for each member, such as revenue.", picks="column")
    ] = None,
    **common: Unpack[Common],
) -> Result:
    """Groups customers by their first period, and shows what share is active in each later one."""

    def needed(names: list[str]) -> list[str] | None:
        who, when = entity or named_as("customer", names), time or named_as("time", names)
        return [who, when, *filter(None, [value])] if who and when else None

    table = load(data, common, needed)
    table.require_rows(2, "A retention table")
    who, when = table.use(entity or _entity_of(table)), table.use(time or _time_of(table))
    if when.dtype not in (pl.Date, pl.Datetime) or who.dtype.is_nested():
        raise InputError(
            f"{quoted(when.name)} must hold dates, and {quoted(who.name)} one name in each cell."
        )
    amounts = table.finite(value) if value else None
    rows = pl.DataFrame({"who": who, "day": when.dt.date(), "amount": amounts})
    rows = rows.filter(pl.col("who").is_not_null(), pl.col("day").dt.year().is_between(1000, 9000))
    notes = [*table.notes]
    if left := table.frame.height - rows.height:
        notes.append(f"Left out {counted(left, 'row')} without {who.name} or {when.name}.")
    if rows.is_empty():
        raise InputError(f"No row of {table.name} has both {who.name} and {when.name}.")
    found = Retention(rows, period or usual_period(rows["day"]), amounts is not None)
    if found.unfinished:
        notes.append(f"Left out {found.unfinished}, which the rows do not finish.")
    shown_as = table.format(amounts.name) if amounts is not None else PERCENT
    method = (
        f"A cohort is everyone whose first row lies in one {found.period}. Its retention at an age "
        "is the share of it with a row that many periods later. The average at an age is over the "
        "cohorts that are old enough, by their sizes."
    )
    return Result(
        f"Retention by {spoken(who.name)} in {table.name}",
        findings=list(found.findings(shown_as.brief)),
        notes=notes,
        metrics={"entities": found.entities, "cohorts": found.table["cohort"].n_unique()},
        tables={"retention": found.table, "average": found.average},
        charts={"retention": found.chart},
        formats={"retention": PERCENT, "value": shown_as, "value_so_far": shown_as},
        view=lambda: [
            Block("Each cohort", chart="retention"),
            Block(f"On average, by {found.period}s since the first", table=found.average),
        ],
        steps=[Block("How it is counted", method)],
    )


def _entity_of(table: Table) -> str:
    if name := named_as("customer", table.names):
        return name
    raise InputError(f"No column of {table.name} is named like a customer. Name one with --entity.")


def _time_of(table: Table) -> str:
    dates = [each.name for each in table.frame if each.dtype in (pl.Date, pl.Datetime)]
    if name := (dates[0] if len(dates) == 1 else named_as("time", dates or table.names)):
        return name
    raise InputError(f"{table.name} has {len(dates) or 'no'} date columns. Name one with --time.")
