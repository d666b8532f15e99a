"""`pivot`: measures by levels, from a cube or a plain file."""

from typing import Annotated, Any, Unpack

from orebody.analysis.inputs import Data, load, narrowed
from orebody.analysis.options import Common, Names, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import LimitError
from orebody.core.words import capitalized, counted, listing
from orebody.cube import findings, phrases
from orebody.cube.cells import answer
from orebody.cube.cross_tab import cross_tab
from orebody.cube.evaluate import MOST_CELLS, SECONDS, Budget
from orebody.cube.facts import fact_table
from orebody.cube.plain import PlainStar
from orebody.cube.query import Query
from orebody.cube.working import plan_blocks, plan_table

_EXAMPLE = {
    "measure": ["sum:Amount"],
    "rows": ["Product"],
    "columns": ["Date sold.quarter"],
    "totals": True,
}
_MEASURE = (
    "A cube's measure; sum:COLUMN, mean:, min:, max:, median:, p90:, distinct: or count; or a "
    "comparison of one, such as share:revenue, rank:, ytd:, change: or growth_on_year:."
)
_LEVEL = "A level down the side. A date has COLUMN.year, .quarter, .month, .week and .day."


@analysis(takes="table", example=("movies.csv", _EXAMPLE))
def pivot(
    data: Data,
    *,
    measure: Annotated[Names, option(_MEASURE, picks="measure")] = (),
    rows: Annotated[Names, option(_LEVEL, picks="level")] = (),
    columns: Annotated[Names, option("A level across the top.", picks="level")] = (),
    totals: Annotated[bool, option("Add subtotals and totals.")] = False,
    all_totals: Annotated[
        bool, option("Add a total for every combination of levels: a full data cube.")
    ] = False,
    sort: Annotated[
        str | None, option("Order the rows by this, largest first.", picks="measure")
    ] = None,
    ascending: Annotated[bool, option("Sort, or take the top, from the smallest.")] = False,
    top: Annotated[
        int | None, option("Show this many of the last row level in each parent.", ge=1)
    ] = None,
    others: Annotated[bool, option("Gather the rest of a top list under Others.")] = True,
    having: Annotated[
        Names, option("Show the rows where a measure passes: revenue>1000.", title="FILTER")
    ] = (),
    formula: Annotated[
        dict[str, str] | None, option("Add a measure made of others.", title="NAME=FORMULA")
    ] = None,
    group: Annotated[
        Names, option("Join members: 'country: Nordic = Norway | Sweden'.", title="GROUP")
    ] = (),
    bin: Annotated[
        Names, option("Cut a number into ranges: price=5,10,20 or 'price=every 10'.", title="BINS")
    ] = (),
    what_if: Annotated[
        Names, option("Scale a measure or column: 'price +5% where country=UK'.", title="CHANGE")
    ] = (),
    today: Annotated[
        str | None, option("The day that 'last 12 months' counts from, or latest.", title="DAY")
    ] = None,
    query: Annotated[
        str | None, option("Start from this text, as an earlier pivot gave it.", title="TEXT")
    ] = None,
    drill_down: Annotated[
        Names, option("Add the level below LEVEL, or go into LEVEL=MEMBER.", picks="level")
    ] = (),
    roll_up: Annotated[
        Names, option("Put the level above in this one's place.", picks="level")
    ] = (),
    swap: Annotated[bool, option("Exchange the rows and the columns.")] = False,
    drill_through: Annotated[
        bool, option("Give the facts that pass --where, in place of cells.")
    ] = False,
    plan: Annotated[bool, option("Show the plan and its SQL.")] = False,
    aggregates: Annotated[
        bool, option("Answer from an aggregate where one gives the same.")
    ] = True,
    cache: Annotated[bool, option("Use an answer that this process already has.")] = True,
    timeout: Annotated[
        float, option("The seconds that the query may take.", gt=0, le=86_400)
    ] = SECONDS,
    max_cells: Annotated[int, option("The cells that it may give.", ge=1)] = MOST_CELLS,
    **common: Unpack[Common],
) -> Result:
    """Adds up measures by levels, as a cross-tab whose totals come from the rows themselves."""
    where = common.pop("where", ())
    asked = query_on(data, common)
    asked = asked.from_text(query) if query else asked
    known = asked.question
    given: dict[str, Any] = {
        "measures": tuple(measure),
        "rows": tuple(rows),
        "columns": tuple(columns),
        "totals": totals,
        "all_totals": all_totals,
        "sort": sort,
        "ascending": ascending,
        "top": top,
        "today": today,
        "formulas": tuple((dict(known.formulas) | (formula or {})).items()),
        "groups": (*known.groups, *map(phrases.parse_group, group)),
        "bins": (*known.bins, *map(phrases.parse_bins, bin)),
        "what_if": (*known.what_if, *map(phrases.parse_what_if, what_if)),
    }
    asked = asked.asking(
        others=others and known.others, **{name: each for name, each in given.items() if each}
    )
    asked = asked.where(where) if where else asked
    asked = asked.having(having) if having else asked
    for level in roll_up:
        asked = asked.roll_up(level)
    for text in drill_down:
        name, is_member, member = (part.strip() for part in text.partition("="))
        asked = asked.drill_down({name: member or None} if is_member else name)
    asked = asked.swap() if swap else asked
    budget = Budget(aggregates, cache, timeout, max_cells)
    return _facts_result(asked, budget) if drill_through else _cells_result(asked, budget, plan)


def query_on(data: Data, common: Common) -> Query:
    """A cube's slice as it is, or any other data as a cube."""
    if isinstance(data, Query):
        return narrowed(data, common)
    return Query(PlainStar.of(load(data, common)))


def _cells_result(query: Query, budget: Budget, shows_plan: bool) -> Result:
    cells = answer(query.star, query.question, budget)
    plan = cells.plan
    titles = [term.title for term in plan.terms if not term.is_beside_what_if]
    title = capitalized(
        "what if: " * bool(query.question.what_if) + listing(titles or [plan.terms[0].title])
    )
    if plan.levels:
        title += f" by {listing(level.name for level in plan.levels)}"
    drawn = findings.drawn_term(cells)
    charts = {"pivot": lambda: findings.chart(cells, drawn)} if drawn else {}
    working = {"plan": lambda: plan_table(cells)} if shows_plan else {}
    result = Result(
        f"{title} in {query.name}",
        findings=lambda: list(findings.findings(cells, budget)),
        notes=[*query.star.notes, *cells.notes],
        metrics={
            "answered_from": cells.answered_from,
            "cells": cells.values.height,
            "query": query.to_text(),
        },
        tables={"cells": cells.table, **working},
        charts=charts,
        formats={term.name: term.format for term in plan.terms},
        view=lambda: [
            cross_tab(cells),
            *(Block("", chart=name) for name in charts),
            *(plan_blocks(cells) if shows_plan else ()),
        ],
        steps=lambda: [] if shows_plan else plan_blocks(cells),
    )
    result.query = query
    return result


def _facts_result(query: Query, budget: Budget) -> Result:
    most = max(1, budget.cells // len(query.star.columns))
    table = fact_table(query.star, query.question, query.name, limit=most + 1)
    if table.frame.height > most:
        raise LimitError(
            f"There are over {most:,} facts in {query.name}. Add --where, raise --max-cells, or "
            "use convert."
        )
    rows = table.frame
    return Result(
        f"Facts of {query.name}",
        findings=[f"{counted(rows.height, 'row')}."],
        notes=table.notes,
        metrics={"answered_from": "facts", "rows": rows.height},
        tables={"rows": rows},
        formats={
            name: table.format(name) for name in rows.columns if rows[name].dtype.is_numeric()
        },
        view=lambda: [Block("", table=rows, most_rows=50)],
        is_data=True,
    )
