"""Tiles as HTML: the same for the workbench, and for a file that needs no network and no script."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from orebody.charts.export import spec_to_svg
from orebody.core.words import spoken
from orebody.project.dashboards.tiles import Drawn
from orebody.project.dashboards.view import View


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # The chart library escapes every text that it draws.
    templates.filters |= {"svg": lambda spec: Markup(spec_to_svg(spec)), "spoken": spoken}
    return templates


@cache
def style_sheet() -> str:
    return files(__package__).joinpath("templates/dashboard.css").read_text("utf-8")


def tile_html(drawn: Drawn) -> str:
    """For the workbench, which draws its chart and listens for clicks."""
    return _templates().get_template("tile.html").render(drawn=drawn, is_live=True)


def page_html(view: View, tiles: Sequence[Drawn]) -> str:
    """Charts are pictures here, so it holds no number but those that it shows."""
    page = _templates().get_template("page.html")
    return page.render(view=view, tiles=tiles, is_live=False, style=Markup(style_sheet()))
