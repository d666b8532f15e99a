"""Like stretches of one series: those nearest a query, shapes that repeat, and the oddest."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array, read_only
from orebody.core.words import STRENGTH, counted, listing
from orebody.mining.series import profiles
from orebody.mining.series.seasons import filled
from orebody.mining.series.timeline import Timeline

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

MOST_COMPARED = 200_000  # steps, when each stretch meets every other
FORMATS = dict.fromkeys(("distance", "correlation"), STRENGTH)
DISTANCE = (
    "Each is shifted and scaled to a mean of 0 and a standard deviation of 1, so that only its "
    "shape counts. The distance is the root of the squared differences, added up. It is 0 for the "
    "same shape, and the root of twice the length for unrelated ones. A flat one becomes all 0."
)

_MOST_GAPS = 0.1  # of a stretch
_NO_MATCH = -1.5
_MOST_DRAWN, _MOST_ODD, _MOST_REPEATS = 3, 3, 1000
_REPEAT, _NEAR = 2.0, 0.1  # times the first pair's distance; of the root of the length


@dataclass(frozen=True, eq=False)
class Stretches:
    line: Timeline
    length: int

    @cached_property
    def values(self) -> Array:
        return filled(self.line.values[0])

    @cached_property
    def is_usable(self) -> Array | None:
        """A line drawn through a long gap must not pass for a shape."""
        if not (is_gap := np.isnan(self.line.values[0])).any():
            return None
        gaps = np.append(0, is_gap.cumsum())
        return np.asarray(gaps[self.length :] - gaps[: -self.length] <= _MOST_GAPS * self.length)

    @property
    def notes(self) -> list[str]:
        gappy = (
            "Gaps were bridged by a line. A stretch of which over a tenth is gaps takes no part."
        )
        return [*self.line.notes, *[gappy] * (self.is_usable is not None)]

    def at(self, start: int) -> Array:
        return self.values[start : start + self.length]

    def nearest(self, query: Array, but: list[int]) -> Iterator[tuple[int, float]]:
        """Starts and distances. They overlap none in `but`, and each other by under a half."""
        scores = profiles.correlations(self.values, query)
        if self.is_usable is not None:
            scores[~self.is_usable] = -np.inf
        for start in but:
            scores[max(start - self.length + 1, 0) : start + self.length] = -np.inf
        for start, _ in profiles.peaks(scores, self.length // 2 + 1, _NO_MATCH):
            yield start, profiles.distance(self.at(start), query)

    def table(self, found: list[tuple[int, float]]) -> pl.DataFrame:
        starts, distances = np.array(found).reshape(-1, 2).T
        starts, line = starts.astype(np.int64), self.line
        place: dict[str, Any] = (
            {"start": starts, "row": line.table.row_numbers(starts)}
            if not line.is_timed
            else {"start": line.times(starts), "end": line.times(starts + self.length - 1)}
        )
        likeness = pl.Series([self._correlation(*each) for each in found], dtype=pl.Float64)
        return pl.DataFrame({**place, "distance": distances, "correlation": likeness})

    def _correlation(self, start: int, distance: float) -> float | None:
        """None if either is flat, which puts the other at just the root of the length."""
        is_flat = (
            not profiles.normalized(self.at(start)).any()
            or abs(distance**2 / self.length - 1) < 1e-12
        )
        return None if is_flat else 1 - distance**2 / (2 * self.length)

    def told(self, start: int, distance: float) -> str:
        likeness = self._correlation(start, distance)
        how = f"distance {distance:.2f}" if likeness is None else f"correlation {likeness:.2f}"
        return f"{self.line.label(start)} ({how})"

    def places_chart(self, marks: list[tuple[int, str]], title: str) -> "Chart":
        from orebody.charts.series import places

        line, starts = self.line, np.array([start for start, _ in marks], int)
        frame = pl.DataFrame(
            {"time": line.times(np.arange(line.length)), "value": line.values[0]}, nan_to_null=True
        )
        names = pl.Series([name for _, name in marks], dtype=pl.String)
        spans = {
            "time": line.times(starts),
            "end": line.times(starts + self.length - 1),
            "name": names,
        }
        return places(
            frame,
            pl.DataFrame(spans).with_columns(is_odd=names.is_in(["query", "odd"])),
            line.shown_as,
            title,
        )

    def shapes_chart(self, first: tuple[str, Array], starts: list[int], title: str) -> "Chart":
        from orebody.charts.series import shapes

        named = [first, *((f"from {self.line.label(each)}", self.at(each)) for each in starts)]
        return shapes([(name, profiles.normalized(values)) for name, values in named], title)


def like_query(line: Timeline, query: Array, own_start: int | None, top: int) -> Result:
    """`own_start` is where the query lies, if it is part of the series."""
    own = Stretches(line, len(query))
    found = sorted(
        islice(own.nearest(query, [] if own_start is None else [own_start]), top),
        key=lambda each: round(each[1], 9),
    )
    if not found:
        raise InputError(
            f"No other stretch of {counted(len(query), 'row')} is whole enough to compare."
        )
    starts, span = [start for start, _ in found], line.clock.span(len(query))
    name = "the query" if own_start is None else f"those from {line.label(own_start)}"

    def findings() -> Iterator[str]:
        yield f"The {span} most like {name} start at {own.told(*found[0])}."
        if len(found) > 1:
            yield f"Next come {listing(own.told(*each) for each in found[1:4])}."
        if not profiles.normalized(query).any():
            yield "The query is flat, so only flat stretches are like it."

    marks = [(start, str(rank)) for rank, start in enumerate(starts[:10], 1)]
    marks += [] if own_start is None else [(own_start, "query")]
    return Result(
        f"Stretches of {line.name} like the query",
        findings=lambda: list(findings()),
        notes=own.notes,
        metrics={"length": len(query), "found": len(found), "distance": found[0][1]},
        tables={"matches": own.table(found)},
        charts={
            "matches": lambda: own.shapes_chart(
                ("the query", query), starts[:_MOST_DRAWN], "The query and its best matches"
            ),
            "places": lambda: own.places_chart(marks, "Where they lie"),
        },
        formats=FORMATS,
        steps=[Block("The distance between two stretches", DISTANCE)],
    )


def repeated_shapes(line: Timeline, length: int, top: int) -> Result:
    if line.length > MOST_COMPARED:
        raise LimitError(
            f"Comparing every two stretches takes up to {MOST_COMPARED:,} steps, and there are "
            f"{line.length:,}. Give a --query, roll up with --every, or keep fewer with --where."
        )
    own = Stretches(line, length)
    best = profiles.best_correlations(own.values, length, own.is_usable)
    is_flat = profiles.moments(read_only(own.values), length).scales == 0
    odd = [
        (start, next(own.nearest(own.at(start), [start]))[1])
        for start, _ in islice(
            profiles.peaks(np.where(best > _NO_MATCH, -best, -np.inf), length, _NO_MATCH), _MOST_ODD
        )
    ]
    shapes: list[list[tuple[int, float]]] = []
    for start, rule_out in profiles.peaks(np.where(is_flat, -np.inf, best), length, _NO_MATCH):
        taken = [each for shape in shapes for each, _ in shape]
        shape, reach = [(start, 0.0)], np.inf
        for other, distance in own.nearest(own.at(start), [*taken, start]):
            if distance > reach or len(shape) == _MOST_REPEATS:
                break
            if all(abs(other - each) >= length for each, _ in shape):
                reach = min(
                    reach,
                    max(_REPEAT * distance, _NEAR * np.sqrt(length)),
                    max(distance, np.sqrt(length) / 2),
                )
                shape.append((other, distance))
                rule_out(other)
        if len(shape) == 1:
            break
        shapes.append(shape)
        if len(shapes) == top:
            break
    if not shapes:
        raise InputError(f"No two stretches of {counted(length, 'row')} have a shape to compare.")
    numbers = pl.Series("shape", [at for at, shape in enumerate(shapes, 1) for _ in shape])
    matches = own.table([each for shape in shapes for each in shape]).insert_column(0, numbers)
    first, span = shapes[0], line.clock.span(length)
    more = f" It comes {len(first):,} times in all." * (len(first) > 2)
    marks = [(start, "A") for start, _ in first[:12]] + [(odd[0][0], "odd")]
    return Result(
        f"Repeated and unusual shapes of {line.name}",
        findings=[
            f"The shape of {span} that repeats most closely starts at {line.label(first[0][0])}, "
            f"and again at {own.told(*first[1])}.{more}",
            f"The most unusual stretch, with nothing closer to it, starts at {own.told(*odd[0])}.",
        ],
        notes=own.notes,
        metrics={"length": length, "found": len(shapes), "distance": first[1][1]},
        tables={"matches": matches, "unusual": own.table(odd)},
        charts={
            "places": lambda: own.places_chart(
                marks, "The closest repeats (A), and the most unusual stretch"
            ),
            "matches": lambda: own.shapes_chart(
                (f"from {line.label(first[0][0])}", own.at(first[0][0])),
                [start for start, _ in first[1 : 1 + _MOST_DRAWN]],
                "The shape that repeats most closely",
            ),
        },
        formats=FORMATS,
        steps=[
            Block(
                "The distance between two stretches",
                f"{DISTANCE} Each stretch meets every other that does not overlap it. A shape is "
                "the nearest pair left, with the stretches up to twice as far from its first.",
            )
        ],
    )
