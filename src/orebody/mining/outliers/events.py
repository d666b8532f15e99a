"""What does not belong in a series, once its trend and season are allowed for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.errors import LimitError
from orebody.core.kernels import Array
from orebody.core.progress import step
from orebody.core.words import NUMBER, PERCENT, Format, counted, figure, listing
from orebody.mining.outliers.limits import usual_limit
from orebody.mining.series.expectation import Expectation, expectation, rhythm_of
from orebody.mining.series.seasons import filled
from orebody.mining.series.timeline import Timeline

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

FEWEST_STEPS, MOST_SERIES = 8, 5000

_MOST_TOLD, _MOST_MARKED = 5, 10
_METHOD = (
    "The expected value is a running median, which follows the trend and any level shifts, plus "
    "the typical value of each phase of the season. A deviation is the gap from it, in robust "
    "standard deviations. Neighboring deviations past the limit make one event, whose score is the "
    "root of their squares' sum. A level shift is a step that a smooth trend cannot explain; its "
    "score is its size in standard errors."
)


class Event(NamedTuple):
    series: int
    step: int  # of the peak
    start: int
    end: int
    kind: str
    score: float
    value: float
    expected: float


def _events(own: Expectation, series: int, limit: float) -> Iterator[Event]:
    deviations, expected = own.deviations, own.restored(own.expected)
    places = np.flatnonzero(np.abs(deviations) > limit)
    signs, apart = np.sign(deviations[places]), max(own.season // 28, 1)
    breaks = np.flatnonzero((np.diff(places) > apart) | ((np.diff(signs) != 0) & (apart == 1)))
    for run in np.split(places, breaks + 1) if len(places) else ():
        peak = run[np.abs(deviations[run]).argmax()]
        at, start, end = (own.first + int(each) for each in (peak, run[0], run[-1]))
        kind, score = (
            "spike" if deviations[peak] > 0 else "dip",
            float(np.linalg.norm(deviations[run])),
        )
        yield Event(series, at, start, end, kind, score, own.known[peak], expected[peak])
    for place, size, strength in own.shifts:
        at, ahead = own.first + place, own.expected[place : place + own.season].mean()
        new, old = (np.exp(each) if own.is_logged else each for each in (ahead, ahead - size))
        yield Event(series, at, at, at, "level shift", strength, new, old)


def _expectation(values: Array, line: Timeline, stated: int | None) -> Expectation:
    first, last = np.flatnonzero(~np.isnan(values))[[0, -1]].tolist()
    known = values[first : last + 1]
    return expectation(known, first, rhythm_of(filled(known), line, first, stated))


def in_series(
    line: Timeline, season: int | None, threshold: float | None, top: int | None
) -> Result:
    line.require(FEWEST_STEPS, "Finding what stands out in a series")
    if len(line.values) > MOST_SERIES:
        raise LimitError(f"--by makes {len(line.values):,} series; the limit is {MOST_SERIES:,}.")
    counts, found = (~np.isnan(line.values)).sum(axis=1), {}
    limit = threshold or usual_limit(int(counts.sum()))
    with step("Allowing for trend and season", len(counts)) as progress:
        for at in np.flatnonzero(counts >= FEWEST_STEPS).tolist():
            found[at] = _expectation(line.values[at], line, season)
            progress.advance()
    notes = [*line.notes]
    if short := [line.name_of(at) for at in range(len(counts)) if at not in found]:
        notes.append(f"Left out {listing(short)}: fewer than {FEWEST_STEPS} values.")
    if any(1 < own.season > len(own.known) / 3 for own in found.values()):
        notes.append(
            "With under three seasons, an odd value is told only by its neighbors in time."
        )
    events = [event for at, own in found.items() for event in _events(own, at, limit)]
    events.sort(key=lambda event: -event.score)
    return _Events(line, found, events, limit).result(notes, top)


@dataclass(frozen=True, eq=False)
class _Events:
    line: Timeline
    found: dict[int, Expectation]
    events: list[Event]
    limit: float

    def show(self, value: float) -> str:
        return figure(value, 3) if self.line.shown_as == NUMBER else self.line.shown_as.brief(value)

    def reason(self, event: Event) -> str:
        name, value, expected = self.line.name, self.show(event.value), self.show(event.expected)
        ratio = event.value / event.expected if min(event.value, event.expected) > 0 else 0
        if event.kind == "level shift":
            way = "up" if event.value > event.expected else "down"
            share = f" ({PERCENT(abs(ratio - 1), 0)})" if 0 < ratio < 10 else ""
            return f"{name} steps {way} from about {expected} to {value}{share}"
        side = "above" if event.kind == "spike" else "below"
        gap = (
            f"{figure(ratio, 2)} times"
            if ratio >= 2
            else f"{PERCENT(abs(ratio - 1), 0)} {side}"
            if ratio and abs(ratio - 1) >= 0.01
            else f"well {side}"
        )
        text = f"{name} {self.line.shown_as.brief(event.value)} is {gap} the {expected} expected"
        if event.end == event.start:
            return text
        start, end = map(self.line.label, (event.start, event.end))
        return f"{text}, and it is out of line from {start} to {end}"

    def table(self, events: list[Event]) -> pl.DataFrame:
        series, steps, starts, ends, kinds, scores, values, expected = (
            [event[at] for event in events] for at in range(len(Event._fields))
        )
        own: Any = {
            "time": self.line.times(np.array(steps)),
            "score": pl.Series(scores, dtype=pl.Float64),
            "reason": pl.Series(list(map(self.reason, events)), dtype=pl.String),
            "kind": pl.Series(kinds, dtype=pl.String),
            "value": pl.Series(values, dtype=pl.Float64),
            "expected": pl.Series(expected, dtype=pl.Float64),
            "start": self.line.times(np.array(starts)),
            "end": self.line.times(np.array(ends)),
        }
        return self.line.keyed(np.array(series), pl.DataFrame(own))

    @property
    def shown(self) -> int:
        """The series that the chart is of."""
        return self.events[0].series if self.events else next(iter(self.found))

    def control(self, series: int) -> pl.DataFrame:
        own = self.found[series]
        reach = self.limit * own.spreads
        columns = {
            "time": self.line.times(own.first + np.arange(len(own.known))),
            "value": own.known,
            **dict(
                zip(
                    ("expected", "lower", "upper"),
                    own.restored(own.expected + np.outer([0, -1, 1], reach)),
                    strict=True,
                )
            ),
            "deviation": np.where(np.isnan(own.known), np.nan, own.deviations),
        }
        return pl.DataFrame(columns, nan_to_null=True)

    def chart(self) -> "Chart":
        from orebody.charts.series import control_chart

        frame = self.control(self.shown).with_columns(limit=self.limit)
        ranked = [
            (rank, each) for rank, each in enumerate(self.events, 1) if each.series == self.shown
        ][:_MOST_MARKED]
        marks = frame[
            np.array([each.step - self.found[self.shown].first for _, each in ranked], int)
        ].with_columns(
            rank=pl.Series([rank for rank, _ in ranked], dtype=pl.Int64),
            is_shift=pl.Series(
                [each.kind == "level shift" for _, each in ranked], dtype=pl.Boolean
            ),
        )
        whose = f" for {self.line.name_of(self.shown)}" if self.line.keys.width else ""
        return control_chart(
            frame, marks, self.line.shown_as, f"Control chart of {self.line.name}{whose}"
        )

    def findings(self) -> Iterator[str]:
        line, kinds = self.line, [event.kind for event in self.events]
        seasons = {own.season for own in self.found.values()}
        allowed = "trend and season" if max(seasons) > 1 else "trend"
        where = (
            f"{line.clock.span(line.length)} of {line.name}"
            + f" in {len(self.found):,} series" * bool(line.keys.width)
        )
        if not kinds:
            yield f"Nothing stands out in {where}, once the {allowed} are allowed for.".replace(
                "trend are", "trend is"
            )
            return
        tally = listing(
            counted(kinds.count(kind), kind)
            for kind in ("level shift", "spike", "dip")
            if kind in kinds
        )
        yield f"Allowing for the {allowed}, {where} have {tally}."
        for event in self.events[:_MOST_TOLD]:
            whose = f", {line.name_of(event.series)}" if line.keys.width else ""
            yield f"{line.label(event.step)}{whose}: {self.reason(event)}."

    def result(self, notes: list[str], top: int | None) -> Result:
        if not self.found:
            raise LimitError(" ".join(["No series has rows enough to judge.", *notes[-1:]]))
        table, amounts = self.table(self.events[:top]), self.line.shown_as
        metrics = {
            "found": len(self.events),
            "level_shifts": sum(len(own.shifts) for own in self.found.values()),
            "limit": self.limit,
        }
        if len(self.found) == 1:
            metrics["season"] = self.found[self.shown].season

        def control() -> pl.DataFrame:
            frames = {at: self.control(at) for at in self.found}
            owners = np.repeat(list(frames), [each.height for each in frames.values()])
            return self.line.keyed(owners, pl.concat(frames.values()))

        return Result(
            f"Outliers of {self.line.name} over time",
            findings=lambda: list(self.findings()),
            notes=notes,
            metrics=metrics,
            tables={"outliers": table, "control": control},
            charts={"control": self.chart},
            formats=dict.fromkeys(("value", "expected", "lower", "upper"), amounts)
            | {"score": Format(places=1)},
            view=lambda: [Block("Events", chart="control", table=table[:, :-4])],
            steps=lambda: [
                Block(
                    "What was expected",
                    f"{_METHOD} The limit is {self.limit:.2f}.",
                    table=control(),
                )
            ],
        )
