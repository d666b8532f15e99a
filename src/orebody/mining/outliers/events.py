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
from orebody.mining.outliers.limits import FROM_MEAN_GAP, robust_spread, usual_limit
from orebody.mining.series.seasons import by_phase, filled, moving_average, season_of, suits_logs
from orebody.mining.series.shifts import Shift, level_shifts
from orebody.mining.series.timeline import Timeline

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

FEWEST_STEPS, MOST_SERIES = 8, 5000

_MOST_TOLD, _MOST_MARKED = 5, 10
_STEADYING = 30  # cycles' worth of the overall spread that go into each phase's own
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


@dataclass(frozen=True, eq=False)
class Expectation:
    """Of one series, from its first value to its last."""

    first: int
    known: Array
    is_logged: bool
    expected: Array  # as modeled
    spreads: Array
    shifts: list[Shift]
    season: int

    def restored(self, modeled: Array) -> Array:
        values: Array = np.exp(modeled.clip(max=200)) if self.is_logged else modeled
        return values if np.nanmin(self.known) < 0 else np.asarray(values.clip(0))

    @property
    def deviations(self) -> Array:
        """0 at a gap."""
        modeled = np.log(self.known) if self.is_logged else self.known
        return np.nan_to_num((modeled - self.expected) / self.spreads)

    def events(self, series: int, limit: float) -> Iterator[Event]:
        deviations, restored = self.deviations, self.restored(self.expected)
        places = np.flatnonzero(np.abs(deviations) > limit)
        signs, apart = np.sign(deviations[places]), max(self.season // 28, 1)
        breaks = np.flatnonzero((np.diff(places) > apart) | ((np.diff(signs) != 0) & (apart == 1)))
        for run in np.split(places, breaks + 1) if len(places) else ():
            peak = int(run[np.abs(deviations[run]).argmax()])
            where = (self.first + int(each) for each in (peak, run[0], run[-1]))
            kind, score = (
                "spike" if deviations[peak] > 0 else "dip",
                np.linalg.norm(deviations[run]),
            )
            expected = restored[peak]
            yield Event(series, *where, kind, float(score), self.known[peak], float(expected))  # type: ignore[call-arg, arg-type]
        for at, size, strength in self.shifts:
            ahead = self.expected[at : at + self.season].mean()
            levels = [np.exp(each) if self.is_logged else each for each in (ahead, ahead - size)]
            yield Event(series, *[self.first + at] * 3, "level shift", strength, *levels)  # type: ignore[call-arg, arg-type]


def _running_median(values: Array, window: int) -> Array:
    """Taken about a line, so that a steady trend does not bend it at the ends."""
    from scipy.ndimage import median_filter

    count, window = len(values), min(window, len(values) - 1) // 2 * 2 + 1
    half = window // 2
    if not half:
        return values
    ends = []
    for own in (values[:window], values[: -window - 1 : -1]):
        slope = np.median(own[half:] - own[: half + 1]) / half
        rest = own - slope * np.arange(window)
        ends.append(np.median(rest) + slope * np.arange(-half, 0))
    padded = np.concatenate([ends[0], values, ends[1][::-1]])
    middle = median_filter(padded, window, mode="nearest")
    # On a steep trend the median is the value itself. Smoothed, it leaves noise to be measured.
    smooth = moving_average(middle, half // 2 * 2 + 1)
    return np.asarray(smooth + median_filter(padded - smooth, window, mode="mirror"))[
        half : half + count
    ]


def _typical(rest: Array, season: int) -> Array:
    """What each phase adds: a mean without its wild values."""
    if season == 1:
        return np.zeros(len(rest))
    cycles = by_phase(rest, season)
    middle = np.nanmedian(cycles, axis=0)
    gaps = cycles - middle
    reach = 4 * np.maximum(
        robust_spread(gaps[~np.isnan(gaps) & (gaps != 0)]) if np.nanmax(abs(gaps)) else 0, 0
    )
    is_tame = np.abs(gaps) <= reach
    pattern = middle + np.where(is_tame, gaps, 0).sum(axis=0) / np.maximum(is_tame.sum(axis=0), 1)
    return np.resize(pattern - pattern.mean(), len(rest))


def _spreads(gaps: Array, is_known: Array, season: int) -> Array:
    """Wider in the phases that swing more, such as a shop's busy hours."""
    cycles = len(gaps) / season
    sizes = np.abs(gaps[is_known])
    # Counts that are mostly alike have a median gap near 0, which would flag all the rest.
    overall = max(robust_spread(sizes), float(np.quantile(sizes, 0.9)) / 1.645 * (len(sizes) >= 50))
    overall *= np.sqrt(cycles / max(cycles - 1, 1)) if season > 1 else 1
    overall *= 1 + 8 / len(sizes)
    if season == 1 or cycles < 8:
        return np.full(len(gaps), overall)
    own = np.nanmean(by_phase(np.abs(gaps).clip(max=6 * overall), season), axis=0) * FROM_MEAN_GAP
    return np.resize(
        np.maximum((cycles * own + _STEADYING * overall) / (cycles + _STEADYING), 0.9 * own),
        len(gaps),
    )


def expectation(values: Array, line: Timeline, stated: int | None) -> Expectation:
    present = np.flatnonzero(~np.isnan(values))
    known = values[present[0] : present[-1] + 1]
    plain, is_known = filled(known), ~np.isnan(known)
    tame = _tamed(plain, _running_median(plain, 7), 8)
    season = max(season_of(each, line.clock, stated).length for each in (plain, tame))
    whole = filled(known, season)
    is_logged = False
    if whole.min() > 0:  # a season whose lows are near zero cannot just be added to a trend
        expected = _expected(whole, season, [])[0]
        is_logged = (season > 1 and expected.min() <= 0) or suits_logs(
            _tamed(whole, expected, 4).clip(whole.min()), season
        )
    modeled = np.log(whole) if is_logged else whole

    shifts: list[Shift] = []
    for _ in range(2):
        expected, pattern = _expected(modeled, season, shifts)
        adjusted = modeled - pattern
        shifts = level_shifts(_tamed(adjusted, _short_median(adjusted), 3), season)
    expected, _ = _expected(modeled, season, shifts)
    floor = 1e-9 * np.abs(modeled).max() + 1e-300
    spreads = np.maximum(_spreads(modeled - expected, is_known, season), floor)
    return Expectation(int(present[0]), known, is_logged, expected, spreads, shifts, season)


def _short_median(values: Array) -> Array:
    """It keeps a step sharp."""
    from scipy.ndimage import median_filter

    return np.asarray(median_filter(values, 9, mode="mirror"))


def _tamed(values: Array, expected: Array, deviations: float) -> Array:
    """With the wild values at what was expected."""
    gaps = values - expected
    spread = robust_spread(gaps[gaps != 0]) if gaps.any() else 0
    return np.where(np.abs(gaps) > deviations * spread, expected, values)


def _expected(values: Array, season: int, shifts: list[Shift]) -> tuple[Array, Array]:
    """With the season's part of it."""
    levels = np.zeros(len(values))
    for at, size, _ in shifts:
        levels[at:] += size
    window = max(2 * season + 1, int(np.clip(len(values) // 4, 9, 31)))
    rest = values - levels
    trend = moving_average(rest, season) if season > 1 else _running_median(rest, window)
    for _ in range(3 if season > 1 else 0):
        pattern = _typical(rest - trend, season)
        trend = _running_median(rest - pattern, window)
    pattern = _typical(rest - trend, season)
    return levels + trend + pattern, pattern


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
            found[at] = expectation(line.values[at], line, season)
            progress.advance()
    notes = [*line.notes]
    if short := [line.name_of(at) for at in range(len(counts)) if at not in found]:
        notes.append(f"Left out {listing(short)}: fewer than {FEWEST_STEPS} values.")
    events = [event for at, own in found.items() for event in own.events(at, limit)]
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
