"""Working out one tile."""

import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from orebody.analysis.render.view import section_of
from orebody.analysis.result import Result
from orebody.charts.export import to_spec
from orebody.core.errors import InputError, LimitError
from orebody.core.names import resolve
from orebody.core.progress import time_limit
from orebody.core.words import listing, spoken
from orebody.cube.cells import Cells, answer
from orebody.cube.charting.chart import parse_bands
from orebody.cube.charting.types import Drawing, suggested
from orebody.cube.outline import outline
from orebody.cube.query import Query
from orebody.project.dashboards.definition import (
    AnalysisTile,
    Kpi,
    KpiTile,
    PivotTile,
    Scorecard,
    Tile,
)
from orebody.project.dashboards.fitting import fitted, inner_height, inner_width, shade
from orebody.project.dashboards.gauge import Gauge, gauge_of
from orebody.project.dashboards.readings import BUDGET
from orebody.project.dashboards.selection import Selection, Slice
from orebody.project.dashboards.thresholds import Crossing, crossings, members_in

MOST_ROWS = 100
ANALYSIS_SECONDS = 120
FINDINGS = "findings"

_NEEDLESS = re.compile(r"^Added | runs from \d| not shown\. Any total")


@dataclass(frozen=True, eq=False)
class Drawn:
    """All that a tile shows."""

    tile: Tile
    title: str
    error: str | None = None
    gauges: Sequence[Gauge] = ()
    chart: dict[str, Any] | None = None
    grid: dict[str, Any] | None = None
    section: dict[str, Any] | None = None
    findings: Sequence[str] = ()
    crossed: Sequence[Crossing] = ()
    remarks: Sequence[str] = ()
    query: str | None = None  # with the shared filters
    picked: dict[str, list[str]] = field(default_factory=dict)

    @property
    def errors(self) -> list[str]:
        found = [(self.title, self.error), *((each.title, each.error) for each in self.gauges)]
        return [f"{title or 'A tile'}: {error}" for title, error in found if error]


def alone(tile: Tile, draw: Callable[[], Drawn]) -> Drawn:
    try:
        return draw()
    except InputError as error:
        reason = str(error)
    except Exception:
        traceback.print_exc()
        reason = "That is a fault in Orebody. The terminal has the details."
    return Drawn(tile, tile.title or spoken(getattr(tile, "analysis", "")), reason)


def slice_of(part: Kpi | PivotTile, selection: Selection) -> Slice:
    return selection.slice(part, own_query(part, selection))


def own_query(part: Kpi | PivotTile, selection: Selection) -> Query:
    if isinstance(part, Kpi):
        return selection.whole(part)
    query = selection.whole(part)
    query = query.from_text(part.query) if part.query else query
    named = {"measures": part.measure, "rows": part.rows, "columns": part.columns}
    formulas = dict(query.question.formulas) | part.formula
    given = part.model_dump(
        include={"totals", "sort", "ascending", "top", "others"}, exclude_unset=True
    )
    given |= {name: tuple(names) for name, names in named.items() if names}
    return query.asking(**given, formulas=tuple(formulas.items())).having(part.having)


def draw_kpis(tile: KpiTile | Scorecard, selection: Selection) -> Drawn:
    def gauge(kpi: Kpi) -> Gauge:
        try:
            return gauge_of(kpi, slice_of(kpi, selection))
        except InputError as error:
            return Gauge(kpi.title or spoken(kpi.measure, as_heading=True), error=str(error))

    if isinstance(tile, KpiTile):
        own = gauge(tile)
        return Drawn(tile, own.title, own.error, [] if own.error else [own], remarks=own.remarks)
    gauges = list(map(gauge, tile.kpis))
    said: dict[str, list[str]] = {}
    for each in gauges:
        for remark in each.remarks:
            said.setdefault(remark, []).append(each.title)
    remarks = [
        remark
        if len(names) == len(gauges)
        else f"{listing(names)}: {remark[0].lower()}{remark[1:]}"
        for remark, names in said.items()
    ]
    return Drawn(tile, tile.title or "Scorecard", gauges=gauges, remarks=remarks)


def draw_pivot(tile: PivotTile, selection: Selection, page_width: int) -> Drawn:
    slice = slice_of(tile, selection)
    query = slice.query if tile.type == "table" else slice.query.totals(False)
    cells, crossed = answer(query.star, query.question, BUDGET), crossings(tile, query, BUDGET)
    picked: dict[str, list[str]] = {}
    for each in slice.picked:
        picked.setdefault(each.name, []).append(each.value)
    drawn = Drawn(
        tile,
        tile.title or _title_of(cells),
        crossed=crossed,
        remarks=[*slice.remarks, *_remarks(cells)],
        query=query.to_text(),
        picked=picked,
    )
    if not any(cells.values[term.name].count() for term in cells.plan.terms):
        return replace(drawn, remarks=[*drawn.remarks, "No facts pass these filters."])
    if tile.type == "table":
        grid = _marked(outline(query, (), BUDGET, most_rows=MOST_ROWS), crossed)
        cut = [f"The first {MOST_ROWS} rows."] * grid["is_cut"]
        return replace(drawn, grid=grid, remarks=[*drawn.remarks, *cut])
    type: Any = suggested(cells) if tile.type == "chart" else tile.type
    width = inner_width(tile, page_width)
    spec = to_spec(Drawing(cells, type, width, parse_bands(tile.bands)).chart())
    if crossed:
        shade(spec, crossed)
    lines = len(crossed) + len(drawn.remarks) + bool(tile.note)
    return replace(drawn, chart=fitted(spec, type, width, inner_height(tile, lines)))


def _remarks(cells: Cells) -> list[str]:
    """Without the notes that the view's heading or the tile itself makes needless."""
    notes = [each for each in dict.fromkeys(cells.notes) if not _NEEDLESS.search(each)]
    if (shown := cells.chosen.shown) is not None:
        notes.append(f"{shown.height:,} of {shown.height + cells.chosen.left:,} are shown.")
    return notes


def _title_of(cells: Cells) -> str:
    measures, levels = listing(each.title for each in cells.plan.terms), cells.plan.levels
    by = f" by {listing(step[-1].name for step in cells.plan.down + cells.plan.across)}" * bool(
        levels
    )
    return spoken(measures + by, as_heading=True)


def _marked(grid: dict[str, Any], crossed: Sequence[Crossing]) -> dict[str, Any]:
    """Gives each cell a status. A threshold on a measure that is not shown marks the first."""
    measures = grid["measures"]
    for row in grid["rows"]:
        row["statuses"] = []
        for column in grid["columns"]:
            members = members_in(row["members"], column["members"])
            own = [each for each in crossed if members in each.cells]
            for at, title in enumerate(measures):
                here = (
                    each
                    for each in own
                    if each.measure == title or (not at and each.measure not in measures)
                )
                row["statuses"].append(next((each.status for each in here), None))
    return grid


def run_analysis(work: Callable[[Query | Path], Result], rows: Query | Path) -> Result:
    with _in_time():
        return work(rows)


def draw_analysis(tile: AnalysisTile, result: Result, remarks: Sequence[str]) -> Drawn:
    blocks = {block.name: block for block in reversed(result.blocks()) if block.name}
    name = resolve(
        tile.show, [FINDINGS, *reversed(blocks)], "part", f"the result of {tile.analysis}"
    )
    drawn = Drawn(tile, tile.title or result.title, remarks=remarks)
    if name == FINDINGS:
        return replace(drawn, findings=result.findings[: tile.top])
    with _in_time():
        section = section_of(blocks[name], result, tile.top)
    return replace(drawn, chart=section.pop("chart", None), section=section)


@contextmanager
def _in_time() -> Iterator[None]:
    def too_slow() -> LimitError:
        return LimitError(f"It took over {ANALYSIS_SECONDS} seconds. Narrow it with a filter.")

    with time_limit(ANALYSIS_SECONDS, too_slow) as start_clock:
        start_clock()
        yield
