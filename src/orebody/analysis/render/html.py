"""A result as HTML, with its charts drawn into it: a whole page, or a fragment for a notebook."""

import base64
import hashlib
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from orebody.analysis.render.grid import Grid, grid
from orebody.analysis.result import Block, Result
from orebody.charts.export import has_controls, to_spec, to_svg, vega_script

_MOST_COLUMNS = 60
_PAGE_ROWS_PER_TERMINAL_ROW = 10


@dataclass(frozen=True)
class _Section:
    block: Block
    drawing: Markup | None
    grid: Grid | None
    shortfall: str
    live: dict[str, Any] | None  # a chart with controls, to replace its drawing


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
        is_live = (
            template == "page.html" and block.chart and has_controls(result.charts[block.chart])
        )
        live = to_spec(result.charts[block.chart or ""]) if is_live else None
        if block.table is None:
            return _Section(block, drawing, None, "", live)
        cells = grid(block, result.formats, block.most_rows * row_factor, _MOST_COLUMNS)
        return _Section(block, drawing, cells, cells.shortfall(len(cells.columns)), live)

    sections = [section(block) for block in result.blocks()]
    script = _script() if any(each.live for each in sections) else ""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _templates().get_template(template)
    return page.render(result=result, sections=sections, script=Markup(script), digest=digest)


def _script() -> str:
    """The same for every page, which allows only this script, by its digest."""
    library = vega_script().replace("</script", "<\\/script").replace("<!--", "<\\x21--")
    return library + (
        "\nfor (const figure of document.querySelectorAll('figure[data-chart]')) window.vegaEmbed("
        "figure, JSON.parse(figure.dataset.chart), {actions: false, ast: true, renderer: 'svg'});"
    )
