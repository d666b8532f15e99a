"""What every chart type is drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from orebody.charts.theme import BLUE, MUTED, PALETTE, WIDTH, Chart, data, number_axis, themed
from orebody.core.words import NUMBER, Format, shortened

OTHERS = "Others"


class Measure(NamedTuple):
    title: str
    shown_as: Format = NUMBER

    def axis(self, ticks: int = 5, titled: bool = True) -> alt.Axis:
        return number_axis(self.shown_as, shortened(self.title, 60) if titled else None, ticks)


@dataclass(frozen=True, eq=False)
class Plot:
    """`frame` has a row for each mark, in the order to draw.

    Its columns are the labels `x` and `series`, a number for each measure in `v0`, `v1`, ..., a
    `tip`, and `pick`: a line of JSON with the members that a click goes into, and a line with the
    mark's other members. Along a scale, `place` says where each `x` lies.
    """

    frame: pl.DataFrame
    measures: Sequence[Measure]
    x_title: str = ""
    series_title: str = ""
    remarks: Sequence[str] = field(default_factory=list)
    width: int = WIDTH
    others: str = OTHERS
    series_order: Sequence[str] = ()  # where it is not that of the rows
    backdrop: Sequence[str] = ()  # series that are there only to be compared with

    def members(self, column: str) -> list[str]:
        if column == "series" and self.series_order:
            return list(self.series_order)
        return self.frame[column].unique(maintain_order=True).to_list()

    @property
    def has_series(self) -> bool:
        return self.members("series") != [""]

    @property
    def label_room(self) -> int:
        """The pixels for a column of `x` labels."""
        return min(self.width // 3, 12 + 7 * max(map(len, self.members("x"))))

    def base(self, frame: pl.DataFrame | None = None) -> Any:
        rows = self.frame if frame is None else frame
        return alt.Chart(data(rows)).encode(tooltip="tip:N")

    def colors(self, column: str = "series") -> Any:
        members = self.members(column)
        if members == [""]:
            return alt.value(BLUE)
        shades = [
            MUTED if name in (self.others, *self.backdrop) else PALETTE[at % len(PALETTE)]
            for at, name in enumerate(members)
        ]
        title = shortened(self.series_title if column == "series" else self.x_title, 60) or None
        per_row = max(1, self.width // (34 + 7 * min(32, max(map(len, members)))))
        legend = alt.Legend(
            title=title, columns=per_row, symbolOpacity=1, symbolType="square", symbolStrokeWidth=0
        )
        return alt.Color(
            f"{column}:N", scale=alt.Scale(domain=members, range=shades), legend=legend
        )

    def finished(self, chart: Any, *remarks: str) -> Chart:
        return themed(chart, "", ". ".join([*filter(None, remarks), *self.remarks]))


def plain_axis(**settings: Any) -> alt.Axis:
    """For members."""
    return alt.Axis(**{"title": None, "ticks": False, "labelPadding": 6, **settings})
