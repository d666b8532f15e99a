"""A result as HTML, with its charts drawn into it: a whole page, or a fragment for a notebook."""

from dataclasses import dataclass
from functools import cache

import jinja2
from markupsafe import Markup

from orebody.analysis.render.grid import Grid, grid
from orebody.analysis.result import Block, Result
from orebody.charts.export import to_svg

_MOST_COLUMNS = 60
_PAGE_ROWS_PER_TERMINAL_ROW = 10


@dataclass(frozen=True)
class _Section:
    block: Block
    drawing: Markup | None
    grid: Grid | None
    shortfall: str


def page(result: Result) -> str:
    return _render("page.html", result, _PAGE_ROWS_PER_TERMINAL_ROW)


def fragment(result: Result) -> str:
    return _render("result.html", result, 1)


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("orebody.analysis.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _render(template: str, result: Result, row_factor: int) -> str:
    def section(block: Block) -> _Section:
        # The chart library escapes every text that it draws.
        drawing = Markup(to_svg(result.charts[block.chart])) if block.chart else None
        if block.table is None:
            return _Section(block, drawing, None, "")
        cells = grid(block, result.formats, block.most_rows * row_factor, _MOST_COLUMNS)
        return _Section(block, drawing, cells, cells.shortfall(len(cells.columns)))

    sections = [section(block) for block in result.blocks()]
    return _templates().get_template(template).render(result=result, sections=sections)
