"""Charts as SVG, PNG and PDF, drawn here with no browser and no network."""

import vl_convert

from orebody.charts.theme import Chart
from orebody.core.progress import step


def to_svg(chart: Chart) -> str:
    with step("Drawing"):
        return vl_convert.vegalite_to_svg(chart.to_dict(validate=False), allowed_base_urls=[])


def to_picture(chart: Chart, suffix: str) -> bytes:
    svg = to_svg(chart)
    if suffix == ".png":
        return vl_convert.svg_to_png(svg, scale=2)
    return vl_convert.svg_to_pdf(svg) if suffix == ".pdf" else svg.encode()
