"""A result as plain values for a browser to lay out: formatted text, and charts as Vega-Lite."""

from typing import Any

from orebody.analysis.render.grid import grid
from orebody.analysis.result import Block, Result
from orebody.charts.export import to_spec

MOST_COLUMNS = 100

_ROWS_PER_TERMINAL_ROW = 10


def view_of(result: Result) -> dict[str, Any]:
    return {
        "title": result.title,
        "subtitle": result.subtitle,
        "figures": [vars(figure) for figure in result.figures],
        "findings": result.findings,
        "notes": result.notes,
        "sections": [
            section_of(block, result, block.most_rows * _ROWS_PER_TERMINAL_ROW)
            for block in result.blocks()
        ],
    }


def section_of(block: Block, result: Result, most_rows: int) -> dict[str, Any]:
    section: dict[str, Any] = {
        name: getattr(block, name) for name in ("name", "title", "topic", "text", "outline")
    }
    if block.chart:
        section["chart"] = to_spec(result.charts[block.chart])
    if block.table is not None:
        cells = grid(block, result.formats, most_rows, MOST_COLUMNS)
        section["table"] = {
            "headings": cells.headings,
            "numeric": cells.numeric,
            "rows": cells.rows(),
            "totals": cells.totals,
            "shortfall": cells.shortfall(len(cells.columns)),
        }
    return section
