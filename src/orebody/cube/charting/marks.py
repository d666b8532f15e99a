"""A pivot's cells as the marks of a chart: labeled, in order, and few enough to read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import polars as pl

from orebody.charts.gallery.plot import OTHERS, Measure, Plot
from orebody.core.errors import InputError, LimitError
from orebody.core.names import distinct_names, unused
from orebody.core.words import capitalized, label, shortened
from orebody.cube.cells import Cells
from orebody.cube.cross_tab import TOTAL
from orebody.cube.levels import Binned
from orebody.cube.plan import Step
from orebody.table.fields import Field
from orebody.table.kinds import natural_order
from orebody.table.values import json_text

MOST_MARKS = 200_000

_PERIOD = re.compile(r"(?:FY)?(\d+)(?:-(Q|W|)(\d+))?")


def is_time(level: Field) -> bool:
    return level.type in ("date", "datetime")


def is_scale(step: Step, cells: Cells) -> bool:
    """Whether the members have an order of their own, which sorting by size would destroy."""
    level = step[-1]
    if level.type != "text" or isinstance(level, Binned):
        return level.type != "boolean"
    members = cells.values[level.name].drop_nulls().unique().head(25).to_list()
    return bool(level.order or natural_order(members))


def finite(values: pl.Series) -> pl.Series:
    numbers = values.cast(pl.Float64)
    return numbers.set((numbers.abs() > 1e150) | numbers.is_nan(), None)


@dataclass(frozen=True, eq=False)
class Marks:
    cells: Cells
    x: Sequence[Step]
    series: Sequence[Step]
    moment: Step | None = None

    def plot(self, width: int) -> Plot:
        """Every cell, in the cells' order."""
        values = self.cells.values
        terms = [term for term in self.cells.plan.terms if values[term.name].dtype.is_numeric()]
        if not terms:
            raise InputError("A chart needs a measure that is a number.")
        if values.height > MOST_MARKS:
            raise LimitError(
                f"That is {values.height:,} cells, and a chart takes up to {MOST_MARKS:,}. Use "
                "wider levels."
            )
        measures = [Measure(capitalized(term.title), term.format) for term in terms]
        parts = {"x": self.x, "series": self.series} | (
            {"moment": [self.moment]} if self.moment else {}
        )
        frame = pl.DataFrame(
            {name: self._labels(steps) for name, steps in parts.items()}
            | {f"v{at}": finite(values[term.name]) for at, term in enumerate(terms)}
            | {"pick": self._picks(), "place": self._places()}
        )
        x_title, series_title = (
            " and ".join(step[-1].name for step in steps) for steps in (self.x, self.series)
        )
        taken = [] if self.cells.chosen.kept else [*frame["x"].unique(), *frame["series"].unique()]
        return Plot(
            frame, measures, x_title, series_title, width=width, others=unused(OTHERS, taken)
        )

    def _labels(self, steps: Sequence[Step]) -> pl.Series:
        names = [level.name for step in steps for level in reversed(step)]
        if not names:
            return pl.repeat("", self.cells.values.height, eager=True)
        keys = self.cells.values.select(map(self.cells.values.get_column, names)).rows()
        distinct = dict.fromkeys(keys)
        texts = (
            shortened(
                " ".join(
                    ", ".join(
                        _named(each) for at, each in enumerate(key) if each is not None or not at
                    ).split()
                ),
                48,
            )
            or "(blank)"
            for key in distinct
        )
        known = dict(zip(distinct, distinct_names(texts), strict=True))
        return pl.Series([known[key] for key in keys], dtype=pl.String)

    def _picks(self) -> pl.Series:
        values, is_other = self.cells.values, self.cells.is_other
        if not self.x:
            return pl.repeat("", values.height, eager=True)

        def members(steps: Sequence[Step]) -> list[str]:
            names = [level.name for step in steps for level in step]
            rows = zip(*(values[name] for name in names), strict=True)
            texts = [json_text(dict(zip(names, row, strict=True))) for row in rows]
            return texts or ["{}"] * values.height

        rest = [*self.x[:-1], *self.series, *filter(None, [self.moment])]
        pairs = zip(members(self.x[-1:]), members(rest), strict=True)
        picks = pl.Series(list(map("\n".join, pairs)), dtype=pl.String)
        return picks if is_other is None else picks.set(pl.Series(is_other), "")

    def _places(self) -> pl.Series:
        """Along a date or a number. Other members get none, and are spaced evenly."""
        level = self.x[0][-1] if len(self.x) == 1 else None
        members = (
            self.cells.values[level.name] if level else pl.Series([None] * self.cells.values.height)
        )
        if level and members.dtype.is_numeric():
            return finite(members)
        is_dated = level and is_time(level) and self.cells.is_other is None
        return pl.Series(
            [_day_of(each) if is_dated else None for each in members], dtype=pl.Float64
        )


def _named(member: Any) -> str:
    """A member that is called like a total or a blank is told from them by quotes."""
    return f'"{member}"' if member in (TOTAL, label(None)) else label(member)


def _day_of(member: Any) -> float | None:
    if isinstance(member, datetime):
        return (
            member.toordinal()
            + (member.hour * 3600 + member.minute * 60 + member.second + member.microsecond / 1e6)
            / 86_400
        )
    if member is None or isinstance(member, date):
        return None if member is None else member.toordinal()
    if not (match := _PERIOD.fullmatch(member)):
        return date.fromisoformat(member).toordinal()
    if match[2] == "W":
        return date.fromisocalendar(int(match[1]), int(match[3]), 1).toordinal()
    return int(match[1]) + (int(match[3] or 1) - 1) / (4 if match[2] else 12)


def by_size(plot: Plot, column: str) -> Plot:
    size = pl.col("v0").sum().over(column)
    order = pl.col(column) == plot.others, -size, pl.int_range(pl.len()).min().over(column)
    return replace(plot, frame=plot.frame.sort(*order, maintain_order=True))


def at_most(plot: Plot, column: str, most: int, adds_up: bool, least_share: float = 0) -> Plot:
    """The largest members. The rest become Others, or where they do not add up, are left out."""
    sizes = plot.frame.group_by(column, maintain_order=True).agg(size=pl.col("v0").abs().sum())
    ranked = sizes.filter(pl.col(column) != plot.others).sort(
        "size", descending=True, maintain_order=True
    )
    large = ranked.filter(pl.col("size") >= least_share * float(sizes["size"].sum()))
    if sizes.height <= most and large.height >= ranked.height - 1:
        return plot
    kept = pl.col(column).is_in(large[column].head(most - adds_up).implode())
    frame, title = plot.frame.filter(kept), plot.x_title if column == "x" else plot.series_title
    if not adds_up:
        return replace(
            plot,
            frame=frame,
            remarks=[*plot.remarks, f"The {most} largest of {sizes.height:,} in {title}"],
        )
    other = "series" if column == "x" else "x"
    rest = (
        plot.frame.filter(~kept)
        .group_by(other, maintain_order=True)
        .agg(pl.sum("v0"), pl.first("place"))
    )
    rest = rest.with_columns(pl.lit(plot.others).alias(column), pick=pl.lit(""))
    return replace(plot, frame=pl.concat([frame, rest], how="diagonal"))


def with_tips(plot: Plot, count: int = 1) -> Plot:
    """A line of text for each mark, with its first `count` measures."""
    names = [name for name in ("x", "series", "moment") if name in plot.frame.columns]
    measures = plot.measures[:count]

    def tip(row: tuple[Any, ...]) -> str:
        pairs = zip(measures, row[len(names) :], strict=True)
        numbers = (
            f"{each.title} {each.shown_as(value)}" for each, value in pairs if value is not None
        )
        return ": ".join(
            filter(None, [", ".join(filter(None, row[: len(names)])), ", ".join(numbers)])
        )

    rows = plot.frame.select(*names, *(f"v{at}" for at in range(len(measures)))).rows()
    return replace(
        plot, frame=plot.frame.with_columns(tip=pl.Series(list(map(tip, rows)), dtype=pl.String))
    )
