"""Forecasts as a result: what lies ahead, how the methods did on the past, and the parts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.kernels import Array
from orebody.core.words import NUMBER, PERCENT, Format, capitalized, counted, figure, listing
from orebody.mining.series.backtest import Forecaster, Scores
from orebody.mining.series.drivers import Drivers
from orebody.mining.series.seasons import decomposed
from orebody.mining.series.timeline import Timeline

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_NAMES = {
    "naive": "seasonal naive",
    "smoothing": "exponential smoothing",
    "theta": "Theta",
    "arima": "ARIMA",
    "regression": "regression",
}
_ENDS = ("forecast", "lower", "upper")
_MOST_PANELS = 9
_METHOD = (
    "Each method learns from the values up to an origin, and forecasts those after it. That is "
    "done from several origins. The best method by mean absolute error is averaged with those "
    "whose error is at most twice as large. Without drivers, regression joins only if it wins by "
    "a fifth. These then learn from all the values. If their errors were larger than they "
    "expected, the intervals widen by as much."
)


@dataclass(frozen=True, eq=False)
class Outlook:
    line: Timeline
    parts: Sequence[Forecaster | None]
    total: Forecaster | None
    is_bottom_up: bool  # the total is only the sum of the parts
    ahead: Array  # by series; then the forecast, lower and upper; then step
    together: Array  # the same for the total, or for the one series
    unsupposed: Array  # as `ahead`, without the what-if values
    drivers: Drivers
    confidence: float

    @property
    def main(self) -> Forecaster | None:
        return self.total or (self.parts[0] if len(self.parts) == 1 else None)

    @property
    def is_tested(self) -> bool:
        return bool(self.main and not self.is_bottom_up and self.main.trial)

    @property
    def horizon(self) -> int:
        return int(self.ahead.shape[2])

    @cached_property
    def times(self) -> pl.Series:
        return self.line.times(self.line.length + np.arange(self.horizon))

    def show(self, value: float) -> str:
        shown_as = self.line.shown_as
        return figure(value, 3) if shown_as == NUMBER else shown_as.brief(value)

    def _frame(self, rows: Array) -> pl.DataFrame:
        return pl.DataFrame({"time": self.times, **dict(zip(_ENDS, rows, strict=True))})

    def forecasts(self) -> pl.DataFrame:
        count, rows = len(self.parts), self.ahead.copy()
        rows[[part is None for part in self.parts], 1:] = np.nan
        columns = {name: rows[:, at].ravel() for at, name in enumerate(_ENDS)}
        frame = pl.DataFrame({"time": pl.concat([self.times] * count), **columns}, nan_to_null=True)
        return self.line.keyed(np.arange(count).repeat(self.horizon), frame)

    def backtest(self) -> pl.DataFrame:
        main = self.main
        assert main
        assert main.trial
        teams = {name: [name] for name in main.trial.paths}
        teams |= {"combined": main.chosen} if len(main.chosen) > 1 else {}
        rows = [
            (name, *main.scores(team), set(team) <= set(main.chosen))
            for name, team in teams.items()
        ]
        schema: Any = {"method": str, **dict.fromkeys(Scores._fields, float), "used": bool}
        return pl.DataFrame(rows, schema, orient="row").sort("mae", maintain_order=True)

    @cached_property
    def by_series(self) -> pl.DataFrame:
        def row(part: Forecaster | None) -> tuple[Any, ...]:
            if not part:
                return (None,) * 6
            if not part.trial:
                return " + ".join(part.chosen), part.season.length, None, None, None, None
            own, naive = part.scores(part.chosen), part.scores(["naive"])
            return (
                " + ".join(part.chosen),
                part.season.length,
                own.mae,
                naive.mae,
                own.mape,
                own.coverage,
            )

        numbers = dict.fromkeys(("mae", "naive_mae", "mape", "coverage"), float)
        schema: Any = {"method": str, "season": int, **numbers}
        frame = pl.DataFrame(list(map(row, self.parts)), schema, orient="row")
        sums = self.ahead[:, 0].sum(axis=1) / (1 if self.line.is_summed else self.horizon)
        frame = frame.insert_column(0, pl.Series("forecast", sums))
        return self.line.keyed(np.arange(len(self.parts)), frame)

    @cached_property
    def decomposition(self) -> pl.DataFrame:
        main = self.main
        assert main
        trend, season, rest = decomposed(main.values, main.season.length, main.is_logged)
        steps = np.arange(self.line.length - len(trend), self.line.length)
        rest = np.where(np.isnan(main.known), np.nan, rest)
        parts = {"value": main.known, "trend": trend, "season": season, "remainder": rest}
        return pl.DataFrame({"time": self.line.times(steps), **parts}, nan_to_null=True)

    def effects(self) -> pl.DataFrame:
        rows = [
            (at, name, *self._effect(part, place), "share" if part.is_logged else "amount")
            for at, part in enumerate(self.parts)
            if part
            for place, name in enumerate(self.drivers.names)
        ]
        columns = ["of", "driver", "effect", "lower", "upper", "measured_as"]
        frame = pl.DataFrame(rows, columns, orient="row")
        return self.line.keyed(frame["of"].to_numpy(), frame.drop("of"))

    def _effect(self, part: Forecaster, place: int) -> list[float]:
        """Of one more unit of a driver, with its interval."""
        line = part.line
        ends = line.weights[1 + place] + line.errors[1 + place] * part.deviates * np.array(
            [0, -1, 1]
        )
        return list(map(float, np.expm1(ends.clip(max=200)) if part.is_logged else ends))

    def metrics(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"horizon": self.horizon, "period": self.line.clock.step_name}
        if self.line.keys.width:
            facts["series"] = len(self.parts)
        if not (main := self.main):
            return facts
        facts["season"] = main.season.length
        facts["method"] = "sum of the parts" if self.is_bottom_up else " + ".join(main.chosen)
        if self.is_tested:
            naive = main.scores(["naive"])
            facts |= main.scores(main.chosen)._asdict()
            facts |= {"naive_mae": naive.mae, "naive_mape": naive.mape}
        return facts

    def findings(self) -> Iterator[str]:
        if main := self.main:
            yield from self._headline(main)
        if self.drivers.what_if:
            yield self._what_if()
        if len(self.parts) > 1:
            yield from self._on_parts()
        elif main:
            yield from (self._on_driver(main, at) for at in range(len(self.drivers.names)))
        if main:
            yield self._on_season(main)
            yield from () if self.is_bottom_up else self._on_test(main)
        elif len(self.parts) == 1:
            yield f"{capitalized(self.line.name)} has too few recent values to forecast."

    def _headline(self, main: Forecaster) -> Iterator[str]:
        line, (expected, low, high) = self.line, self.together
        name = f"Total {line.name}" if self.total else capitalized(line.name)
        yield (
            f"{name} should be about {self.show(expected[0])} in {line.label(line.length)}, and "
            f"with {PERCENT(self.confidence, 0 if self.confidence <= 0.99 else 1)} confidence from "
            f"{self.show(low[0])} to {self.show(high[0])}."
        )
        if self.horizon == 1:
            return
        count, season = len(main.values), main.season.length
        back = -(-self.horizon // season) * season
        is_summed = line.is_summed and bool(main.values.min() >= 0)
        told = (
            f"Over the next {line.clock.span(self.horizon).removeprefix('1 ')} it "
            f"{'adds up to' if is_summed else 'averages'} "
            f"{self.show(expected.sum() if is_summed else expected.mean())}"
        )
        if back <= count and (before := main.values[count - back :][: self.horizon].sum()) > 0:
            change = expected.sum() / before - 1
            then = (
                f"in the last {line.clock.span(back).removeprefix('1 ')}"
                if back == self.horizon
                else f"{line.clock.span(back)} earlier"
            )
            size = f"{PERCENT(abs(change))} {'more' if change > 0 else 'less'} than"
            told += f", {size if abs(change) >= 0.0005 else 'the same as'} {then}"
        yield f"{told}."

    def _what_if(self) -> str:
        supposed, usual = (each[:, 0].sum() for each in (self.ahead, self.unsupposed))
        if not self.line.is_summed:
            supposed, usual = (each / self.ahead[:, 0].size for each in (supposed, usual))
        stated = listing(f"{name} at {text}" for name, text in self.drivers.what_if.items())
        past, ahead = np.split(self.drivers.supposed, [self.line.length], axis=1)
        is_beyond = (ahead > past.max(axis=1, keepdims=True)) | (
            ahead < past.min(axis=1, keepdims=True)
        )
        return (
            f"With {stated}, the {'total' if self.line.is_summed else 'mean'} is "
            f"{self.show(supposed)}, against {self.show(usual)} without that."
            + " That lies beyond the values seen, where the effect may not hold."
            * bool(is_beyond.any())
        )

    def _on_driver(self, main: Forecaster, at: int) -> str:
        name, (effect, low, high) = self.drivers.names[at], self._effect(main, at)
        if low <= 0 <= high:
            return f"{name} has no clear effect once the trend and the season are allowed for."
        is_flag = set(np.unique(main.drivers[:, at])) <= {0, 1}
        show: Callable[[float], str] = PERCENT if main.is_logged else self.show
        ends = " to ".join(show(each) for each in sorted(map(abs, (low, high))))
        return (
            f"{f'A yes in {name}' if is_flag else f'One more of {name}'} goes with "
            f"{show(abs(effect))} {'more' if effect > 0 else 'less'} {self.line.name} ({ends})."
        )

    def _on_parts(self) -> Iterator[str]:
        own, line = self.by_series[:, -7:], self.line
        largest = own["forecast"].arg_sort(descending=True).head(3)
        names = listing(f"{line.name_of(at)} ({self.show(own['forecast'][at])})" for at in largest)
        adding = " They add up to the total." if self.total else ""
        yield f"Of the {len(self.parts):,} series, the largest ahead are {names}.{adding}"
        if tested := own.drop_nulls("mae").height:
            better = int((own["mae"] < own["naive_mae"]).sum())
            yield (
                f"On their own past, {better:,} of {tested:,} series were forecast better than by "
                "repeating the last season or value."
            )

    def _on_season(self, main: Forecaster) -> str:
        season, line = main.season, self.line
        wave = " A yearly wave comes on top." if season.year else ""
        if days := main.rhythm.marks.shape[1]:
            wave += f" {counted(days, 'day of the month differs', 'days of the month differ')} too."
        if season.length == 1:
            is_short = len(main.known) < 2 * next(iter(line.clock.seasons), 0)
            lack = (
                "There are too few values to show a season."
                if is_short
                else "It has no clear season."
            )
            return "It rises and falls with the year." if season.year else lack + wave
        last = self.decomposition["season"].tail(season.length).to_numpy()
        ends = []
        for at, word in ((last.argmax(), "above"), (last.argmin(), "below")):
            size = PERCENT(abs(last[at] - 1), 0) if main.is_logged else self.show(abs(last[at]))
            when = self._phase(line.length - season.length + int(at), season.name)
            ends.append(f"{when} ({size} {word} the trend)")
        cycle = season.name or line.clock.span(season.length)
        return f"It repeats every {cycle}: highest {ends[0]} and lowest {ends[1]}.{wave}"

    def _phase(self, step: int, cycle: str) -> str:
        moment, text = self.line.times(np.array([step]))[0], self.line.label(step)
        if not cycle or not hasattr(moment, "year"):
            return f"as at {text}"
        hour = f" at {moment:%H:%M}" if hasattr(moment, "hour") else ""
        in_year = f"in {text[-2:]}" if "Q" in text else f"in {moment:%B}"
        return {"year": in_year, "week": f"on {moment:%A}{hour}", "day": hour.strip()}[cycle]

    def _on_test(self, main: Forecaster) -> Iterator[str]:
        naive_name = _NAMES["naive"] if main.season.length > 1 else "the last value"
        names = [naive_name if each == "naive" else _NAMES[each] for each in main.chosen]
        made = f"The forecast is {'the mean of' if len(names) > 1 else 'by'} {listing(names)}."
        if not (trial := main.trial):
            yield f"{made} There are too few values to test it on the past."
            return
        own, naive = main.scores(main.chosen), main.scores(["naive"])
        errors = [
            self.show(each.mae if each.mae > 1e-9 * naive.mae else 0)
            if each.mape is None or naive.mape is None or naive.mape > 1
            else PERCENT(round(each.mape, 5))
            for each in (own, naive)
        ]
        rival = "" if main.chosen == ["naive"] else f", against {errors[1]} for {naive_name}"
        yield (
            f"{made} From {counted(trial.origins, 'earlier point')}, up to "
            f"{self.line.clock.span(trial.horizon)} ahead, it was off by {errors[0]} on "
            f"average{rival}."
        )
        wider = (
            " Its errors were larger than it expected, so those ahead are "
            f"{PERCENT(main.widening - 1, 0)} wider."
        )
        held = round(own.coverage * len(trial.steps))
        share = f"{held:,} of those {len(trial.steps):,} values ({PERCENT(own.coverage, 0)})"
        yield f"Its intervals held {share}.{wider * (main.widening > 1.005)}"

    def _fan(self, values: Array, ahead: Array) -> pl.DataFrame:
        """The recent past, then the forecast."""
        count = min(len(values), max(8 * self.horizon, 150))
        steps = np.arange(self.line.length - count, self.line.length)
        past = pl.DataFrame(
            {"time": self.line.times(steps), "value": values[-count:]}, nan_to_null=True
        )
        return pl.concat([past, self._frame(ahead)], how="diagonal")

    def forecast_chart(self) -> "Chart":
        from orebody.charts.series import fan

        assert self.main
        title = f"Total {self.line.name}" if self.total else self.line.name
        band = f"The band is the {figure(100 * self.confidence)}% interval"
        return fan(self._fan(self.main.known, self.together), self.line.shown_as, title, band)

    def parts_chart(self) -> "Chart":
        from orebody.charts.series import fans

        largest = np.argsort(-np.abs(self.ahead[:, 0]).sum(axis=1), kind="stable")[:_MOST_PANELS]
        panels = [
            (self.line.name_of(at), self._fan(self.line.values[at], self.ahead[at]))
            for at in largest.tolist()
        ]
        return fans(panels, self.line.shown_as, len(self.parts))

    def decomposition_chart(self) -> "Chart":
        from orebody.charts.series import components

        assert self.main
        return components(self.decomposition, self.line.shown_as, self.main.is_logged)

    def working(self) -> Iterator[Block]:
        main = self.main
        logs = " The swings grow with the level, so the methods work on logarithms."
        yield Block("Choosing the method", _METHOD + logs * bool(main and main.is_logged))
        if not main or self.is_bottom_up:
            counts = Counter(name for part in self.parts if part for name in part.chosen)
            table = pl.DataFrame({"method": list(counts), "series": list(counts.values())})
            yield Block("Methods used", table=table)
            return
        fitted = {
            "method": list(main.paths),
            "fitted": [each.about for each in main.paths.values()],
        }
        yield Block("The fitted methods", table=pl.DataFrame(fitted))
        if trial := main.trial:
            steps = trial.steps + self.line.length - len(main.known)
            tried = {name: main.tested([name]) for name in trial.paths}
            table = pl.DataFrame({"time": self.line.times(steps), "actual": trial.actual, **tried})
            yield Block("The forecasts of the past", table=table)
        told = "The trend is a centered moving average, continued in a line at its ends."
        yield Block("Decomposition", told, table=self.decomposition)

    def result(self, notes: Sequence[str]) -> Result:
        main, is_split = self.main, len(self.parts) > 1
        tables: dict[str, Any] = {"forecast": self.forecasts}
        charts: dict[str, Callable[[], Chart]] = {"forecast": self.forecast_chart} if main else {}
        if self.total:
            tables["total"] = lambda: self._frame(self.together)
        if is_split or not main:
            tables["series"], charts["series"] = lambda: self.by_series, self.parts_chart
        if self.drivers.names and any(self.parts):
            tables["drivers"] = self.effects
        if self.is_tested:
            tables["backtest"] = self.backtest
        if main:
            tables["decomposition"], charts["decomposition"] = (
                lambda: self.decomposition,
                self.decomposition_chart,
            )
        amounts = self.line.shown_as

        def view() -> Iterator[Block]:
            if main:
                title = "Total" if self.total else "Forecast"
                yield Block(title, chart="forecast", table=self._frame(self.together), most_rows=24)
            if "series" in tables:
                yield Block("Each series, over the horizon", chart="series", table=self.by_series)
            if "drivers" in tables:
                plain = dict.fromkeys(("effect", "lower", "upper"), Format(digits=3))
                yield Block("One more of each driver", table=self.effects(), formats=plain)
            if "backtest" in tables:
                used = pl.when("used").then(pl.lit("yes")).alias("used")
                yield Block("The methods on the past", table=self.backtest().with_columns(used))
            if main:
                yield Block("", chart="decomposition")

        return Result(
            f"Forecast of {self.line.name} in {self.line.table.name}",
            findings=lambda: list(self.findings()),
            notes=[*self.line.notes, *notes],
            metrics=self.metrics(),
            tables=tables,
            charts=charts,
            formats=dict.fromkeys((*_ENDS, "mae", "rmse", "naive_mae"), amounts)
            | dict.fromkeys(("mape", "coverage"), PERCENT),
            view=lambda: list(view()),
            steps=lambda: list(self.working()),
        )
