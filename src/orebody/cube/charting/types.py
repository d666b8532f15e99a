"""The chart types: what each needs of a pivot, and which one suits it."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import polars as pl

from orebody.charts.gallery import amounts, spreads, trends
from orebody.charts.gallery.dial import dial
from orebody.charts.gallery.plot import Plot
from orebody.charts.theme import WIDTH, Chart
from orebody.core.errors import InputError, LimitError
from orebody.core.words import capitalized, counted, listing
from orebody.cube.cells import Cells, in_order, own_order
from orebody.cube.charting.marks import Marks, at_most, by_size, is_scale, is_time, with_tips
from orebody.cube.charting.names import ChartType
from orebody.cube.plan import Step
from orebody.cube.terms import Comparison

_MOST_BARS, _MOST_IN_SCALE, _MOST_SERIES = 25, 120, 8
_MOST_ALONG = 20_000


class Needs(NamedTuple):
    levels: tuple[int, int]  # the fewest and the most
    measures: int = 1
    parts: Literal["any", "sums", "shares"] = "any"  # shares add up, and none is negative


NEEDS: dict[ChartType, Needs] = {
    "bar": Needs((1, 9)),
    "stacked": Needs((2, 9), parts="sums"),
    "percent": Needs((2, 9), parts="shares"),
    "line": Needs((1, 9)),
    "two-axis": Needs((1, 1), 2),
    "area": Needs((1, 9)),
    "pie": Needs((1, 1), parts="shares"),
    "pareto": Needs((1, 1), parts="shares"),
    "waterfall": Needs((1, 1), parts="sums"),
    "pictograph": Needs((1, 1), parts="shares"),
    "heatmap": Needs((2, 9)),
    "map": Needs((1, 1)),
    "scatter": Needs((1, 9), 2),
    "bubble": Needs((1, 3), 3),
    "histogram": Needs((1, 9)),
    "box": Needs((1, 9)),
    "dial": Needs((0, 0)),
}


def obstacle(cells: Cells, type: ChartType) -> str | None:
    """Why these cells cannot be drawn so."""
    (fewest, most), measures, parts = NEEDS[type]
    levels = len(cells.plan.down) + len(cells.plan.across)
    terms = [term for term in cells.plan.terms if cells.values[term.name].dtype.is_numeric()]
    if not fewest <= levels <= most:
        count = (
            "no level"
            if not most
            else counted(most, "level")
            if most == fewest
            else f"at least {counted(fewest, 'level')}"
            if levels < fewest
            else f"at most {most} levels"
        )
        return f"This chart takes {count}."
    if len(terms) < measures:
        return f"This chart takes {counted(measures, 'measure')} of numbers."
    values = cells.values[terms[0].name]
    if not values.count():
        return f"There are no rows with a value for {terms[0].title}."
    if (parts != "any" or (type == "area" and levels > 1)) and not terms[0].additive:
        return (
            f"This chart adds up its parts, and those of {terms[0].title} do not add up. Try a bar "
            "chart."
        )
    if parts == "shares" and ((values < 0).any() or not (values > 0).any()):
        return (
            f"This chart shows shares, and {terms[0].title} is not above zero throughout. Try a "
            "bar chart."
        )
    return None


def suggested(cells: Cells) -> ChartType:
    plan = cells.plan
    steps, terms = [*plan.down, *plan.across], plan.terms
    if not steps:
        return "dial"
    counts = [cells.values[step[-1].name].n_unique() for step in steps]
    if any(is_time(step[-1]) and count > 3 for step, count in zip(steps, counts, strict=True)):
        are_unlike = len(terms) == 2 and terms[0].format != terms[1].format
        return "two-axis" if are_unlike and not obstacle(cells, "two-axis") else "line"
    if len(steps) == 1:
        return "scatter" if counts[0] > _MOST_BARS and not obstacle(cells, "scatter") else "bar"
    if counts[1] > _MOST_SERIES or len(steps) > 2:
        return "heatmap"
    return "bar" if obstacle(cells, "percent") else "stacked"


@dataclass(frozen=True, eq=False)
class Drawing:
    cells: Cells
    type: ChartType
    width: int = WIDTH
    bands: tuple[float, float] | None = None

    def chart(self) -> Chart:
        if reason := obstacle(self.cells, self.type):
            raise InputError(reason)
        if self.type in ("line", "two-axis", "area"):
            return self._trend()
        if self.type in ("scatter", "bubble", "histogram", "box"):
            return self._spread()
        return self._dial() if self.type == "dial" else self._amounts()

    @property
    def _steps(self) -> list[Step]:
        return [*self.cells.plan.down, *self.cells.plan.across]

    @property
    def _adds_up(self) -> bool:
        return next(
            term
            for term in self.cells.plan.terms
            if self.cells.values[term.name].dtype.is_numeric()
        ).additive

    def _measures_as_series(self, plot: Plot) -> Plot:
        """Where they share a unit. Otherwise only the first is drawn."""
        first, *others = plot.measures
        if not others:
            return plot
        if plot.has_series or any(each.shown_as != first.shown_as for each in others):
            return replace(
                plot,
                remarks=[
                    *plot.remarks,
                    f"Not drawn: {listing(each.title.lower() for each in others)}",
                ],
            )
        frames = (
            plot.frame.with_columns(series=pl.lit(each.title), v0=f"v{at}")
            for at, each in enumerate(plot.measures)
        )
        earlier = [
            capitalized(term.title)
            for term in self.cells.plan.terms[1:]
            if isinstance(term, Comparison) and term.kind in ("previous", "last_year")
        ]
        return replace(
            plot, frame=pl.concat(frames), measures=[first._replace(title="")], backdrop=earlier[:1]
        )

    def _trend(self) -> Chart:
        steps = self._steps
        along = next((step for step in reversed(steps) if is_time(step[-1])), steps[0])
        # A wider period of the same date tells nothing that the finer one does not.
        series = [step for step in steps if step is not along and not step[-1].is_of(along[-1])]
        plot = Marks(self.cells, [along], series).plot(self.width)
        if not plot.frame["place"].count():
            order = {name: float(at) for at, name in enumerate(plot.members("x"))}
            plot = replace(
                plot, frame=plot.frame.with_columns(place=pl.col("x").replace_strict(order))
            )
        elif plot.frame["place"].has_nulls():
            plot = replace(
                plot,
                frame=plot.frame.drop_nulls("place"),
                remarks=[f"Not drawn: the blank {plot.x_title}"],
            )
        if series:
            plot = plot if is_scale(series[0], self.cells) else by_size(plot, "series")
            plot = at_most(plot, "series", _MOST_SERIES, self._adds_up)
        if plot.frame.height > _MOST_ALONG:
            raise LimitError(
                f"That is {plot.frame.height:,} points, and a line takes up to {_MOST_ALONG:,}. "
                "Use a wider period."
            )
        if self.type == "two-axis":
            return trends.two_axis(with_tips(plot, 2))
        return (
            trends.area(with_tips(plot))
            if self.type == "area"
            else trends.line(with_tips(self._measures_as_series(plot)))
        )

    def _amounts(self) -> Chart:
        (first, *rest), type = self._steps, self.type
        plot = Marks(self.cells, [first], rest).plot(self.width)
        if type == "map":
            from orebody.charts.gallery.maps import shaded

            return shaded(with_tips(plot))
        keeps_order = (
            is_scale(first, self.cells)
            and type not in ("pie", "pareto")
            and plot.frame["x"].n_unique() <= _MOST_IN_SCALE
        )
        if not keeps_order:
            is_sorted = self.cells.plan.sort and type not in ("pie", "pareto")
            most, share = (_MOST_SERIES, 0.02) if type == "pie" else (_MOST_BARS, 0)
            plot = at_most(
                plot if is_sorted else by_size(plot, "x"),
                "x",
                most,
                self._adds_up and not self._has_several(plot),
                share,
            )
        if rest:
            plot = at_most(plot, "series", 40 if type == "heatmap" else _MOST_SERIES, self._adds_up)
            plot = replace(plot, series_order=self._series_order(plot, rest))
        drawn: Chart = getattr(amounts, type)(
            with_tips(self._measures_as_series(plot) if type == "bar" else plot)
        )
        return drawn

    def _series_order(self, plot: Plot, steps: list[Step]) -> list[str]:
        if not is_scale(steps[0], self.cells):
            return by_size(plot, "series").members("series")
        labels = Marks(self.cells, [], steps).plot(self.width).frame["series"]
        keys = own_order(steps[0][-1], self.cells.values[steps[0][-1].name])
        ranks = in_order(pl.DataFrame([key.alias(str(at)) for at, key in enumerate(keys)]))
        shown = set(plot.members("series"))
        return [name for name in dict.fromkeys([*labels[ranks], plot.others]) if name in shown]

    def _has_several(self, plot: Plot) -> bool:
        return self.type == "bar" and len(plot.measures) > 1 and not plot.has_series

    def _spread(self) -> Chart:
        steps, count = self._steps, NEEDS[self.type].measures
        moment = (
            next((step for step in steps if is_time(step[-1])), None)
            if self.type == "bubble" and len(steps) > 1
            else None
        )
        steps = [step for step in steps if step is not moment]
        if self.type == "box":  # the finest level's cells are the values
            marks = Marks(self.cells, steps[:-1], [])
        else:
            marks = Marks(self.cells, steps[-1:], steps[:-1], moment)
        return spread_chart(marks.plot(self.width), self.type, count)

    def _dial(self) -> Chart:
        plot = Marks(self.cells, [], []).plot(self.width)
        goal = plot.frame["v1"][0] if len(plot.measures) > 1 else None
        if not self.bands and not goal:
            raise InputError("A dial needs its bands, or a second measure as its goal.")
        return dial(plot, self.bands or (goal - 0.2 * abs(goal), goal))  # type: ignore[arg-type]


def spread_chart(plot: Plot, type: ChartType, count: int) -> Chart:
    """For marks that are points: cells, or the rows themselves."""
    frame = plot.frame.drop_nulls([f"v{at}" for at in range(count)])
    if frame.is_empty():
        raise InputError(
            f"There are no rows with {listing(each.title for each in plot.measures[:count])}."
        )
    if count > 2 and (frame["v2"] < 0).any():
        raise InputError(
            f"{plot.measures[2].title} is below zero in places, so it cannot be a size."
        )
    if "moment" in frame.columns:
        frame = frame.sort("moment", maintain_order=True)
        if frame.height > _MOST_ALONG:
            raise LimitError(
                f"That is {frame.height:,} bubbles, and a slider takes up to {_MOST_ALONG:,}. Use "
                "wider levels."
            )
    plot = replace(plot, frame=frame)
    if type == "histogram":
        return spreads.histogram(plot)
    if type == "box":
        common = (
            frame["x"].value_counts(sort=True).sort("count", "x", descending=[True, False])["x"]
        )
        middle = -pl.col("v0").median().over("x")
        kept = frame.filter(pl.col("x").is_in(common.head(_MOST_BARS).implode())).sort(middle, "x")
        cut = [f"The {_MOST_BARS} commonest of {len(common):,} in {plot.x_title}"] * (
            len(common) > _MOST_BARS
        )
        return spreads.box(replace(plot, frame=kept, remarks=[*plot.remarks, *cut]))
    common = (
        frame["series"].value_counts().sort("count", "series", descending=[True, False])["series"]
    )
    if len(common) > _MOST_SERIES:
        is_named = pl.col("series").is_in(common.head(_MOST_SERIES - 1).implode())
        plot = replace(
            plot,
            frame=frame.with_columns(
                series=pl.when(is_named).then("series").otherwise(pl.lit(plot.others))
            ),
        )
    fit = spreads.fit_of(frame["v0"], frame["v1"])
    plot = with_tips(plot if "moment" in frame.columns else spreads.sampled(plot), count)
    if type == "map":
        from orebody.charts.gallery.maps import points

        return points(plot)
    return spreads.bubble(plot) if type == "bubble" else spreads.scatter(plot, fit)
