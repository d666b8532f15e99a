"""`chart`: a picture of a file or a cube, of the type that suits it or of one that is named."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Unpack

import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Common, Names, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.charts.gallery import spreads
from orebody.charts.gallery.dial import standing
from orebody.charts.gallery.plot import Measure, Plot
from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import NUMBER, PERCENT, counted, label, listing, quoted
from orebody.cube.cells import answer
from orebody.cube.charting.marks import finite, is_time
from orebody.cube.charting.names import ChartType
from orebody.cube.charting.types import Drawing, spread_chart, suggested
from orebody.cube.pivot import pivot, query_on
from orebody.cube.query import Query

_OF_POINTS = ("scatter", "bubble", "histogram", "box", "map")
_MOST_BARS = 20  # a number with more values is drawn along a scale
_MOST_DAYS, _MOST_MONTHS = 120, 180


@analysis(takes="table", example=("movies.csv", {"x": "Product", "y": ["Amount"]}))
def chart(
    data: Data,
    *,
    type: Annotated[
        ChartType | None, option("The kind of chart; by default one that suits.")
    ] = None,
    x: Annotated[
        str | None, option("The level to go along, or for dots their first number.", picks="level")
    ] = None,
    y: Annotated[
        Names,
        option(
            "A measure, or a column to add up; by default the main measure or the count.",
            picks="measure",
        ),
    ] = (),
    color: Annotated[
        str | None, option("A level whose members get a color each.", picks="level")
    ] = None,
    size: Annotated[
        str | None, option("The measure or column that sizes a bubble.", picks="measure")
    ] = None,
    by: Annotated[
        str | None,
        option("Make a dot of each member of this level, and not of each row.", picks="level"),
    ] = None,
    time: Annotated[
        str | None, option("The period that a bubble chart's slider moves through.", picks="level")
    ] = None,
    bands: Annotated[
        str | None,
        option(
            "Where a dial turns amber and green: 80,100. If less is better, 100,80.", title="A,B"
        ),
    ] = None,
    query: Annotated[
        str | None, option("Draw this query, as a pivot or the workbench gave it.", title="TEXT")
    ] = None,
    **common: Unpack[Common],
) -> Result:
    """Draws one of 17 types of chart. Bars are sorted and start at zero."""
    where = common.pop("where", ())
    whole = query_on(data, common)
    whole = whole.from_text(query).totals(False) if query else whole
    whole = whole.where(where) if where else whole
    if query and any((x, y, color, size, by, time)):
        raise InputError("--query says what to draw, so leave out --x, --y and the like.")
    if query:
        return _drawn(whole, type, parse_bands(bands))
    asked = _Asked(whole, x, list(y), color, size, by, time)
    for name in filter(None, (color, by, time)):
        whole.star.level(name)
    for name in filter(None, (*y, size)):
        answer(whole.star, whole.measure(asked.measure(name)).question)
    type = type or asked.likely_points() or ("dial" if bands else None)
    if (
        (size and type not in ("bubble", "map"))
        or (time and not (type == "bubble" and by))
        or (by and type not in _OF_POINTS[:4])
    ):
        raise InputError(
            "--size is for bubbles and maps, --by for dots, boxes and histograms, and --time for "
            "bubbles with --by."
        )
    is_of_rows = type in _OF_POINTS and not by and (type != "map" or asked.is_number(x))
    return (
        _of_rows(asked, type) if type and is_of_rows else _of_cells(asked, type, parse_bands(bands))
    )


@dataclass(frozen=True, eq=False)
class _Asked:
    query: Query
    x: str | None
    y: list[str]
    color: str | None
    size: str | None
    by: str | None
    time: str | None

    def is_number(self, name: str | None) -> bool:
        star = self.query.star
        return bool(
            name and find(name, star.levels) and star.level(name).type in ("integer", "number")
        )

    def measure(self, name: str) -> str:
        star = self.query.star
        if find(name, star.cube.measures) or not find(name, star.levels):
            return name
        if self.is_number(name):
            return f"sum:{name}"
        if name.casefold() == "count":
            return name
        raise InputError(
            f'{quoted(name)} does not hold numbers. To count its values, use "distinct:{name}".'
            if self.distinct(name)
            else f"There are no rows with a value for {quoted(name)}."
        )

    def distinct(self, name: str) -> int:
        return int(
            answer(self.query.star, self.query.measure(f"distinct:{name}").question).values.item()
            or 0
        )

    def level(self, name: str) -> str:
        """A bare date goes by the finest period that is not a blur."""
        level = self.query.star.level(name)
        if not is_time(level) or level.grain or self.distinct(name) <= _MOST_DAYS:
            return name
        prefix = (
            ""
            if level.name == "date" and level.is_of(self.query.star.main_date)
            else f"{level.name}."
        )
        fitting = (
            prefix + grain
            for grain, most in (("day", _MOST_DAYS), ("month", _MOST_MONTHS))
            if self.distinct(prefix + grain) <= most
        )
        return next(fitting, f"{prefix}year")

    def likely_points(self) -> ChartType | None:
        is_spread = bool(self.x and self.is_number(self.x) and self.distinct(self.x) > _MOST_BARS)
        if self.y and (self.by or self.size or (is_spread and self.is_number(self.y[0]))):
            return "bubble" if self.size else "scatter"
        return "histogram" if is_spread and not self.y else None

    def numbers(self, type: ChartType) -> list[str]:
        """What a chart of points is drawn from."""
        if type in ("histogram", "box"):
            names, needs = self.y[:1] or [self.x or ""], "a number as --y"
        else:
            names = [
                self.x or "",
                *(self.y[:1] or [""]),
                *([self.size or ""] if type == "bubble" or self.size else []),
            ]
            needs = (
                "numbers as --x, --y and --size" if type == "bubble" else "numbers as --x and --y"
            )
        if not all(names):
            raise InputError(f"A {type} chart needs {needs}.")
        return names

    def boxed_by(self, type: ChartType) -> list[str]:
        return [self.level(self.x)] if type == "box" and self.x and self.y else []


def parse_bands(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        amber, green = (
            float(part.strip(" %")) / (100 if "%" in part else 1) for part in text.split(",")
        )
    except ValueError:
        amber = green = 0
    if not 0 < abs(green - amber) < 1e150:
        raise InputError(
            f"--bands cannot be {quoted(text)}. Give two different numbers, such as 80,100."
        )
    return amber, green


def _of_cells(asked: _Asked, type: ChartType | None, bands: tuple[float, float] | None) -> Result:
    if type and asked.by:
        measures = asked.numbers(type)
        levels: Sequence[str | None] = [*asked.boxed_by(type), asked.color, asked.by, asked.time]
    else:
        measures, levels = asked.y, [asked.x, asked.color]
    if not asked.x and type not in ("dial", *_OF_POINTS) and len(measures) != 2:
        raise InputError("Name what to draw along with --x.")
    query = asked.query.measure(*map(asked.measure, measures)).rows(
        *map(asked.level, filter(None, levels))
    )
    return _drawn(query, type, bands)


def _drawn(query: Query, type: ChartType | None, bands: tuple[float, float] | None) -> Result:
    cells = answer(query.star, query.question)
    drawing = Drawing(cells, type or suggested(cells), bands=bands)
    picture, table = drawing.chart(), pivot(query)
    findings = table.findings
    if drawing.type == "dial" and bands:
        findings = [*findings, f"That is in the {standing(float(cells.values.row(0)[0]), bands)}."]
    return Result(
        table.title,
        findings=findings,
        notes=table.notes,
        metrics={"type": drawing.type, "query": query.to_text()},
        tables={"data": table.tables["cells"].drop("rolled_up")},
        charts={"chart": lambda: picture},
        formats=table.formats,
        view=lambda: [replace(table.view[0], chart="chart", most_rows=10)],
        steps=lambda: table.steps,
    )


def _of_rows(asked: _Asked, type: ChartType) -> Result:
    names, star = asked.numbers(type), asked.query.star
    labeled = {
        "x": asked.boxed_by(type),
        "series": [asked.color] if asked.color and type not in ("box", "histogram") else [],
    }
    for name in names:
        if not find(name, star.levels) and (":" in name or find(name, star.cube.measures)):
            raise InputError(
                f"{quoted(name)} is a measure. Say what each dot stands for with --by."
            )
        star.require_numbers(star.level(name))
    table = asked.query.to_table([*names, *labeled["x"], *labeled["series"]])

    def column(name: str) -> pl.Series:
        return table.frame[star.level(name).name]

    def labels(name: str) -> pl.Series:
        members = table.dictionary(column(name).name)
        return pl.Series([*map(label, members.members.to_list()), label(None)]).gather(
            members.codes
        )

    measures = [Measure(column(name).name, table.format(column(name).name)) for name in names]
    frame = pl.DataFrame({f"v{at}": finite(column(name)) for at, name in enumerate(names)})
    frame = frame.with_columns(
        (labels(each[0]) if each else pl.lit("")).alias(part) for part, each in labeled.items()
    )
    plot = Plot(frame, measures, *("".join(each) for each in labeled.values()))  # type: ignore[arg-type]
    picture, whole = spread_chart(plot, type, len(names)), frame.drop_nulls()
    titles = [each.title for each in measures]
    finding, data = _told(type, whole, measures)
    left = frame.height - whole.height
    return Result(
        f"{' against '.join(titles[1::-1])}{''.join(f' by {name}' for name in labeled['x'])} in "
        f"{table.name}",
        findings=[finding],
        notes=[
            *table.notes,
            *(
                [f"Left out {counted(left, 'row')} with a blank {listing(titles, joiner='or')}."]
                if left
                else []
            ),
        ],
        metrics={"type": type, "rows": whole.height},
        tables={"data": table.frame if data is None else data},
        charts={"chart": lambda: picture},
        view=lambda: [Block("", chart="chart", table=data, most_rows=10)],
        steps=[
            Block(
                "How it is drawn",
                f"From each of the {counted(whole.height, 'row')}, without adding up.",
            )
        ],
    )


def _told(
    type: ChartType, rows: pl.DataFrame, measures: Sequence[Measure]
) -> tuple[str, pl.DataFrame | None]:
    """The finding, and the table that is drawn if that is not the rows."""
    (title, show), values = (measures[0].title, measures[0].shown_as.brief), rows["v0"]
    if type in ("histogram", "box"):
        low, first, middle, third, high = (
            show(values.quantile(each / 4, "linear") or 0) for each in range(5)
        )
        finding = (
            f"{title} runs from {low} to {high}. Half lies between {first} and {third}, around a "
            f"median of {middle}."
        )
        return finding, spreads.bins_of(values) if type == "histogram" else spreads.boxes_of(
            rows
        ).drop("outliers").rename({"x": "group"})
    fit = spreads.fit_of(values, rows["v1"])
    if fit is None or type == "map":
        return f"{counted(rows.height, 'point')}.", None
    way = "higher" if fit.slope > 0 else "lower"
    return (
        f"For each 1 more of {title}, {measures[1].title} is {NUMBER(abs(fit.slope))} {way} on "
        f"average. That line explains {PERCENT(fit.r_squared)} of its variance."
    ), None
