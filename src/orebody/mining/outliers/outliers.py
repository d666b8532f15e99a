"""`outliers`: the rows of a table, or the moments of a series, that do not belong."""

from typing import Annotated, Unpack

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Names, Seed, flag, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.words import quoted
from orebody.mining.clusters.space import Columns
from orebody.mining.outliers.events import FEWEST_STEPS, in_series
from orebody.mining.outliers.rows import MethodName, Search
from orebody.mining.series.gridding import OfSeries
from orebody.mining.series.seasons import SeasonLength
from orebody.mining.series.timeline import read_timeline
from orebody.prepare.choosing import Features, Ignore
from orebody.table.sources import files_of
from orebody.table.table import Table

_OF_SERIES = ("every", "aggregate", "keep_partial")


@analysis(takes="table", example=("expenses.csv", {"by": ["Store"]}))
def outliers(
    data: Data,
    *,
    method: Annotated[
        MethodName | None, option("One test; by default z, mahalanobis and rare together.")
    ] = None,
    by: Annotated[
        Names, option("Judge each value within its group of this column.", picks="column")
    ] = (),
    features: Features = (),
    ignore: Ignore = (),
    time: Annotated[
        str | None, option("Read the rows as a series over this column.", picks="column")
    ] = None,
    value: Annotated[str | None, option("The one column to judge.", picks="column")] = None,
    season: SeasonLength = None,
    threshold: Annotated[
        float | None, option("Flag scores above this; by default it suits the test.", gt=0, le=1e6)
    ] = None,
    top: Annotated[int | None, option("List only so many, the strongest.", ge=1, le=2**31)] = None,
    seed: Seed = 0,
    **options: Unpack[OfSeries],
) -> Result:
    """Flags the odd rows of a table, or the spikes and level shifts of a series, with reasons."""
    named = [*features, *([value] if value else [])]
    of_rows = {"method": method, "features": features, "ignore": ignore}
    of_series = {"time": time, "season": season, **{name: options.get(name) for name in _OF_SERIES}}
    asked = [next(filter(each.get, each), None) for each in (of_rows, of_series)]
    if asked[0] and asked[1]:
        raise InputError(f"{flag(asked[0])} is for rows, and {flag(asked[1])} is for a series.")
    if asked[1]:
        return in_series(read_timeline(data, time, value, by, **options), season, threshold, top)
    table = load(data, options)
    if not asked[0] and not by and _is_series(table):
        is_file = any(file.is_file() for file in files_of(data))
        line = (
            read_timeline(data, None, value, by, **options)
            if is_file
            else read_timeline(table, None, value, by)
        )
        return in_series(line, season, threshold, top)
    table.require_rows(4, "Finding outliers")
    groups = [table.use(name) for name in dict.fromkeys(map(table.resolve, by))]
    if nested := [each.name for each in groups if each.dtype.is_nested()]:
        raise InputError(f"{quoted(nested[0])} holds lists, which cannot be groups.")
    columns = Columns.of(table, named, [*ignore, *by], options.get("kind") or {})
    return Search(columns, groups, method, threshold, seed).result(top)


def _is_series(table: Table) -> bool:
    """Just a number for each of some evenly spaced dates."""
    kinds = sorted(map(table.kind, table.names)) if table.frame.width == 2 else []
    if kinds != ["date", "number"] or table.frame.height < FEWEST_STEPS:
        return False
    times = table.frame[next(name for name in table.names if table.kind(name) == "date")]
    gaps = times.drop_nulls().sort().diff().drop_nulls().to_physical()
    return len(gaps) > 0 and bool(0 < gaps.quantile(0.9) <= 3.5 * gaps.quantile(0.1))  # type: ignore[operator]
