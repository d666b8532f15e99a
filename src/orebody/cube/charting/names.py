"""The names of the chart types, apart from the heavy code that draws them."""

from typing import Literal

ChartType = Literal[
    "bar", "stacked", "percent", "line", "two-axis", "area", "pie", "pareto", "waterfall",
    "pictograph", "heatmap", "map", "scatter", "bubble", "histogram", "box", "dial",
]  # fmt: skip
