"""Charts as SVG, PNG and PDF, drawn here with no browser and no network."""

from functools import cache
from typing import Any

import vl_convert

from orebody.charts.theme import Chart
from orebody.core.progress import step
from orebody.core.words import printable


def to_svg(chart: Chart) -> str:
    return spec_to_svg(to_spec(chart))


def spec_to_svg(spec: dict[str, Any]) -> str:
    with step("Drawing"):
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def to_spec(chart: Chart) -> dict[str, Any]:
    spec: dict[str, Any] = _printable(chart.to_dict(validate=False))
    return spec


def has_controls(chart: Chart) -> bool:
    return any("bind" in each for each in to_spec(chart).get("params", ()))


@cache
def vega_script() -> str:
    """A module that draws charts in a browser. It defines `window.vegaEmbed`."""
    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def _printable(part: Any) -> Any:
    """vl-convert aborts the whole process on a control character, wherever in a chart it is."""
    if isinstance(part, dict):
        return {key: _printable(value) for key, value in part.items()}
    if isinstance(part, list):
        return list(map(_printable, part))
    return printable(part) if isinstance(part, str) else part


def to_picture(chart: Chart, suffix: str) -> bytes:
    svg = to_svg(chart)
    if suffix == ".png":
        return vl_convert.svg_to_png(svg, scale=2)
    return vl_convert.svg_to_pdf(svg) if suffix == ".pdf" else svg.encode()
