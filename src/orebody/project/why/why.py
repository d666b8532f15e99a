"""`why`: the few slices that account for a measure's change, or for its gap to a target."""

from itertools import islice
from typing import Annotated, Unpack

from orebody.analysis.inputs import Data, load, narrowed
from orebody.analysis.options import Common, Names, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.progress import step
from orebody.core.words import PERCENT, counted, listing, spoken
from orebody.cube.measures import Measures
from orebody.cube.query import Query
from orebody.project.report.subject import ROW_COUNT, star_of
from orebody.project.why.account import Account
from orebody.project.why.pieces import MOST_LEVELS, pieces_of
from orebody.project.why.search import Search
from orebody.project.why.sides import BASE, part_covered, sides_of

_METHOD = (
    "The rows fall into {pieces} by {levels}. A slice of up to three levels is strong if its "
    "change is far from its size's part of the whole change. The strongest is taken out, and the "
    "search repeats on what is left, so no row counts twice."
)


@analysis(takes="table", example=("movies.csv", {"before": ["2015-Q2"], "after": ["2015-Q3"]}))
def why(
    data: Data,
    *,
    measure: Annotated[
        str | None, option("A sum, count, mean or ratio; by default the main one.", picks="measure")
    ] = None,
    before: Annotated[
        Names, option("A period such as 2025-Q1, or a filter such as year=2024.", title="PERIOD")
    ] = (),
    after: Annotated[Names, option("The period or filter to explain.", title="PERIOD")] = (),
    target: Annotated[
        str | None,
        option("Explain the gap to this measure, in place of --before.", picks="measure"),
    ] = None,
    by: Annotated[
        Names, option("A level to search; by default those of names and flags.", picks="level")
    ] = (),
    top: Annotated[int, option("The most slices to name.", ge=1, le=30)] = 5,
    **common: Unpack[Common],
) -> Result:
    """Finds the few slices that account for a change, and draws a waterfall that adds up."""
    if len(by) > MOST_LEVELS:
        raise InputError(f"--by may name {MOST_LEVELS} levels.")
    if isinstance(data, Query):
        query = narrowed(data, common)
    else:
        table = load(data, common)
        table.require_rows(2, "Explaining a change")
        query = Query(star_of(table))
    measure = _measure(query, measure or next(iter(query.star.cube.measures), ROW_COUNT))
    sides = sides_of(query, measure, before, after, target and _measure(query, target))
    if (BASE in sides[0].parts) != (BASE in sides[1].parts):
        raise InputError("--measure and --target must both be sums, or both be ratios.")
    with step("Searching the slices"):
        pieces = pieces_of(sides, by)
        account = Account(*sides, pieces, list(islice(Search(pieces).drivers(), top)))
    mix = {} if pieces.bases is None else {"mix": account.mix}
    amounts = ("change", "before", "after", "unexpected", "mix", "rate")
    method = _METHOD.format(
        pieces=counted(len(pieces.changes), "piece"),
        levels=listing([each.name for each in pieces.levels] or ["no level"], MOST_LEVELS),
    )
    return Result(
        f"Why {spoken(sides[1].term.title)} {'differs from' if target else 'changed from'} "
        f"{sides[0].title} in {query.name}",
        findings=[*account.findings(), *dict.fromkeys(filter(None, map(part_covered, sides)))],
        notes=[*query.star.notes, *pieces.notes],
        metrics={"change": account.change, "before": sides[0].value, "after": sides[1].value},
        tables={"drivers": account.table, **mix},
        charts={"waterfall": account.waterfall},
        formats=dict.fromkeys(amounts, account.shown_as) | {"share": PERCENT},
        view=lambda: [
            Block("Drivers", chart="waterfall", table=account.table),
            *(Block("Mix and rate, by each level", table=each) for each in mix.values()),
        ],
        steps=[Block("How the slices were found", method)],
    )


def _measure(query: Query, name: str) -> str:
    """A bare column stands for its sum."""
    is_column = find(name, query.star.columns) and not find(name, query.star.cube.measures)
    Measures.of(query.star).term(full := f"sum:{name}" if is_column else name)  # or it is refused
    return full
