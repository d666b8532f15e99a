"""Steps that put numbers in another form: bins, scales and units."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import resolve
from orebody.core.words import NUMBER, counted, exact, listing
from orebody.prepare.cleaning.step import SOME_COLUMNS, Columns, Rows, Step
from orebody.prepare.cut_points import bin_labels, supervised_cuts
from orebody.table import sql

MOST_BINS = 1000
# By what they measure: each unit's size in the first. Temperatures also have a zero of their own.
_UNITS = [
    {
        "m": "1",
        "mm": "0.001",
        "cm": "0.01",
        "km": "1000",
        "in": "0.0254",
        "ft": "0.3048",
        "yd": "0.9144",
        "mi": "1609.344",
    },
    {
        "kg": "1",
        "mg": "0.000001",
        "g": "0.001",
        "t": "1000",
        "oz": "0.028349523125",
        "lb": "0.45359237",
    },
    {"l": "1", "ml": "0.001", "m3": "1000", "us_gal": "3.785411784", "uk_gal": "4.54609"},
    {"m2": "1", "km2": "1000000", "ha": "10000", "ft2": "0.09290304", "acre": "4046.8564224"},
    {"s": "1", "ms": "0.001", "min": "60", "h": "3600", "day": "86400", "week": "604800"},
    {"J": "1", "kJ": "1000", "Wh": "3600", "kWh": "3600000", "MWh": "3600000000", "kcal": "4184"},
    {"C": "1", "F": "5/9", "K": "1"},
]
_FREEZING = {"F": "32", "K": "273.15"}


def binned(value: sql.Node, edges: Sequence[float], labels: Sequence[str]) -> sql.Node:
    below = [exp.LT(this=value.copy(), expression=sql.literal(edge)) for edge in edges]
    return sql.cases(zip([*below, sql.is_filled(value)], map(sql.literal, labels), strict=True))


class Bin(Step):
    """Turns a number into an ordered category. A bin holds its lower edge but not its upper."""

    name: ClassVar = "bin"

    column: str
    method: Literal["width", "count", "supervised"] = "width"
    bins: int = Field(default=5, ge=2, le=MOST_BINS)
    target: str | None = None
    edges: list[float] | None = Field(default=None, max_length=MOST_BINS)
    labels: list[str] | None = None
    into: str | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.edges and any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("the edges must rise")
        if self.labels and len(set(self.labels)) < len(self.labels):
            raise ValueError("the labels must differ")
        if self.edges is not None and self.labels and abs(len(self.labels) - len(self.edges)) != 1:
            raise ValueError(
                "give one label more than edges, or one fewer if the edges include both ends"
            )
        if self.method == "supervised" and not self.target:
            raise ValueError("supervised bins need a target")
        return self

    def learns_from(self) -> list[str] | None:
        return [self.column, *filter(None, [self.target])] if self.edges is None else []

    def learn(self, rows: Rows) -> Sequence[Step]:
        if self.edges is not None:
            return [self]
        values = rows.finite(self.column)
        shares = np.linspace(0, 1, len(self.labels or range(self.bins)) + 1)[1:-1]
        if self.target:
            classes = rows.table.dictionary(rows.table.use(self.target).name)
            cuts = supervised_cuts(rows.table.use(self.column).cast(float).to_numpy(), classes)
        elif self.method == "count":
            cuts = np.quantile(values, shares).tolist()
        else:
            cuts = (values.min() * (1 - shares) + values.max() * shares).tolist()
        edges = sorted({float(f"{cut:.12g}") for cut in cuts if cut > values.min()})
        if self.labels and len(self.labels) != len(edges) + 1:
            raise InputError(
                f"{self.column} falls into {counted(len(edges) + 1, 'bin')}, but there are "
                f"{len(self.labels)} labels."
            )
        return [Bin(column=self.column, edges=edges, labels=self.labels, into=self.into)]

    def query(self, rows: Rows) -> exp.Query:
        edges, labels = self.edges or [], self._labels()
        if len(labels) < len(edges):  # the outer edges were given too
            values = rows.table.numbers(self.column)
            if len(outside := values.filter(~values.is_between(edges[0], edges[-1]))):
                raise InputError(
                    f"{self.column} has {exact(outside[0])}, which is outside the edges. Widen "
                    "them, or leave off the outer two."
                )
            edges = edges[1:-1]
        name = self.into or rows.table.resolve(self.column)
        rows.orders[name] = labels
        return rows.select({name: binned(rows.number(self.column), edges, labels)})

    def _labels(self) -> list[str]:
        return self.labels or bin_labels(self.edges or ())

    def summary(self) -> str:
        return f"{self.column} into {listing(self._labels(), joiner='or')}"


class Scale(Step):
    """Subtracts a center and divides by a spread."""

    name: ClassVar = "scale"
    shorthand: ClassVar = "columns"

    columns: Columns = SOME_COLUMNS
    method: Literal["standard", "range", "robust"] = "standard"
    center: float | None = None
    spread: float | None = Field(default=None, gt=0)

    def learns_from(self) -> list[str] | None:
        return (
            None if not self.columns else self.columns if self.center is self.spread is None else []
        )

    def learn(self, rows: Rows) -> Sequence[Step]:
        learned = []
        for name in rows.resolve(self.columns) or rows.of_kind("number"):
            center, spread = self.center or 0, self.spread or 1
            if self.center is None and self.spread is None:
                values = rows.finite(name)
                low, lower, middle, upper, high = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
                center, spread = {
                    "standard": (values.mean(), values.std(ddof=1) if low < high else 0),
                    "range": (low, high - low),
                    "robust": (middle, upper - lower),
                }[self.method]
            learned.append(Scale(columns=[name], center=float(center), spread=float(spread) or 1))
        return learned

    def query(self, rows: Rows) -> exp.Query:
        (name,) = self.columns
        return rows.select(
            {name: (rows.number(name) - sql.literal(self.center)) / sql.literal(self.spread)}
        )

    def summary(self) -> str:
        return f"({self.columns[0]} − {NUMBER(self.center or 0)}) ÷ {NUMBER(self.spread or 1)}"


class Convert(Step):
    """Changes the unit of a length, mass, volume, area, time, energy or temperature."""

    name: ClassVar = "convert"

    columns: Columns = SOME_COLUMNS
    source: str = Field(alias="from")
    to: str

    def query(self, rows: Rows) -> exp.Query:
        if not self.columns:
            raise InputError("Name the columns to convert.")
        source = resolve(
            self.source, [unit for units in _UNITS for unit in units], "unit", "the list of units"
        )
        alike = next(units for units in _UNITS if source in units)
        to = resolve(self.to, alike, "unit", f"the units that {source} converts to")
        factor = Fraction(alike[source]) / Fraction(alike[to])
        shift = Fraction(_FREEZING.get(to, 0)) - Fraction(_FREEZING.get(source, 0)) * factor

        def converted(name: str) -> sql.Node:
            # One division at the end, so that 212 F is exactly 100 C.
            scaled = rows.number(name) * sql.literal(float(factor.numerator))
            return (scaled + sql.literal(float(shift * factor.denominator))) / sql.literal(
                float(factor.denominator)
            )

        return rows.select({name: converted(name) for name in rows.resolve(self.columns)})

    def summary(self) -> str:
        return f"{listing(self.columns)} from {self.source} to {self.to}"
