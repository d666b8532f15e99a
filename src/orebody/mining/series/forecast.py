"""`forecast`: the values that a series, or many, will take next."""

from dataclasses import replace
from statistics import NormalDist
from typing import Annotated, Unpack

import numpy as np

from orebody.analysis.inputs import Data
from orebody.analysis.options import Names, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.progress import step
from orebody.core.words import PERCENT, counted, listing, quoted
from orebody.mining.series.backtest import (
    FEWEST_STEPS,
    Forecaster,
    MethodName,
    added_up,
    reconciled,
)
from orebody.mining.series.columns import Time, Value
from orebody.mining.series.drivers import Drivers
from orebody.mining.series.expectation import rhythm_of
from orebody.mining.series.gridding import OfSeries
from orebody.mining.series.outlook import Outlook
from orebody.mining.series.seasons import SeasonLength, filled, seasonal_pattern
from orebody.mining.series.timeline import Timeline, read_timeline

MOST_SERIES, MOST_HORIZON = 5000, 10_000

_FEW_SERIES = 20
_ENDED = 3  # steps without a value


@analysis(takes="series", example=("monthly_sales.csv", {"value": "Sales", "horizon": 6}))
def forecast(
    data: Data,
    *,
    time: Time = None,
    value: Value = None,
    horizon: Annotated[
        int | None,
        option("How many steps ahead; by default about a season.", ge=1, le=MOST_HORIZON),
    ] = None,
    by: Annotated[
        Names, option("Forecast each member of this column, and their total.", picks="column")
    ] = (),
    method: Annotated[
        MethodName | None, option("By default the best of these on the past are combined.")
    ] = None,
    season: SeasonLength = None,
    driver: Annotated[
        Names, option("A column that moves the value, such as a price.", picks="column")
    ] = (),
    what_if: Annotated[
        dict[str, str] | None,
        option("A driver's value ahead, or a change such as +10%.", title="DRIVER=VALUE"),
    ] = None,
    confidence: Annotated[
        float, option("The share of values that an interval should hold.", ge=0.5, le=0.999)
    ] = 0.95,
    **options: Unpack[OfSeries],
) -> Result:
    """Forecasts a series with intervals, by the methods that did best on its own past."""
    what_if = what_if or {}
    if method == "naive" and (driver or what_if):
        raise InputError("--method naive only repeats the past, so it takes no driver.")
    line = read_timeline(data, time, value, by, [*driver, *what_if], **options)
    line.require(FEWEST_STEPS, "A forecast")
    if len(line.values) > MOST_SERIES:
        raise LimitError(
            f"--by makes {len(line.values):,} series; the limit is {MOST_SERIES:,}. Choose a "
            "coarser column, or keep fewer rows with --where."
        )
    whole = _together(line)
    found = rhythm_of(filled(whole), line, 0, season).season
    if line.is_summed and not options.get("keep_partial"):
        line = _without_unfinished_end(line, filled(whole, found.length), found.length)
    usual = line.clock.usual_horizon if line.clock.seasons or found.length == 1 else found.length
    steps = horizon or max(min(usual, line.length // 2, 1000), 1)
    drivers = Drivers.of(line, driver, what_if, steps)
    deviates = NormalDist().inv_cdf((1 + confidence) / 2)
    origins = 12 if len(line.values) <= _FEW_SERIES else 6

    def forecaster(values: Array, columns: Array) -> Forecaster:
        stated = season if season is None or len(values) >= 2 * season else 1
        own = rhythm_of(
            filled(values), line, line.length - len(values), stated, found.length, steps
        )
        return Forecaster(values, columns, own, steps, method, deviates, origins)

    parts: list[Forecaster | str] = []  # or why it is not modeled
    ahead, usual_ahead, notes = [], [], [*drivers.notes, *_on_gaps(line)]
    starts = (~np.isnan(line.values)).argmax(axis=1).tolist()
    with step("Testing the methods on the past", len(line.values)) as progress:
        for at, (values, start) in enumerate(zip(line.values, starts, strict=True)):
            known = values[start:]
            if plain := _too_plain(known, line.is_summed, steps):
                parts.append(plain[0])
                ahead.append(plain[1])
                usual_ahead.append(plain[1])
                continue
            parts.append(part := forecaster(known, drivers.usual[at, start:]))
            if drivers.names and len(line.values) == 1:
                _require_moving(part, drivers.names)
            usual_ahead.append(part.forecast())
            ahead.append(part.forecast(drivers.supposed[at, start:]))
            progress.advance()
        fitted = [part if isinstance(part, Forecaster) else None for part in parts]
        total, each, base = None, np.array(ahead), np.array(usual_ahead)
        together, is_bottom_up = each[0], False
        if len(parts) > 1 and line.is_summed:
            total = forecaster(_together(line), np.empty((line.length + steps, 0)))
            is_floored = bool(np.nanmin(line.values) >= 0)
            # The total's own past knows nothing of drivers, and is misled by openings and closings.
            is_bottom_up = bool(drivers.names) or _has_comings_and_goings(line)
            if is_bottom_up:
                together = added_up(each, _recent_changes(fitted, found.length), is_floored)
            else:
                each, together = reconciled(each, total.forecast(), is_floored)
    for reason, words in _PLAIN.items():
        if names := [line.name_of(at) for at, part in enumerate(parts) if part == reason]:
            notes.append(f"{listing(map(quoted, names))}: {words}.")
    outlook = Outlook(line, fitted, total, is_bottom_up, each, together, base, drivers, confidence)
    return outlook.result([*notes, *_on_spikes(line, fitted)])


_PLAIN = {
    "ended": f"no values in the last {_ENDED} steps or more, so the forecast is 0",
    "short": f"fewer than {FEWEST_STEPS} values, so the forecast is their mean, with no interval",
}


def _too_plain(known: Array, is_summed: bool, steps: int) -> tuple[str, Array] | None:
    seen = known[~np.isnan(known)]
    if not len(seen) or (is_summed and np.isnan(known[-_ENDED:]).all()):
        return "ended", np.zeros((3, steps))
    return ("short", np.full((3, steps), seen.mean())) if len(seen) < FEWEST_STEPS else None


def _together(line: Timeline) -> Array:
    """The sum of the series. A gap inside one of them is filled first."""
    if len(line.values) == 1:
        return np.asarray(line.values[0])
    total = np.zeros(line.length)
    for values in line.values:
        if len(known := np.flatnonzero(~np.isnan(values))):
            stop = known[-1] + 1 if line.length - known[-1] > _ENDED else line.length
            total[known[0] : stop] += filled(values[known[0] : stop])
    return np.where(np.isnan(line.values).all(axis=0), np.nan, total)


def _has_comings_and_goings(line: Timeline) -> bool:
    is_known = ~np.isnan(line.values)
    sizes = np.nansum(np.abs(line.values), axis=1) / is_known.sum(axis=1).clip(1)
    is_late = ~is_known[:, : line.length // 10 + 1].any(axis=1)
    return bool(sizes[is_late | ~is_known[:, -_ENDED:].any(axis=1)].sum() > 0.02 * sizes.sum())


def _recent_changes(parts: list[Forecaster | None], season: int) -> Array:
    """By series, over the steps that they all have."""
    own = [part.values for part in parts if part]
    count = min(map(len, own), default=0)
    lag = season if count > season + 6 else 1
    recent = np.array([each[-count:] for each in own]).reshape(len(own), count)
    return np.asarray(recent[:, lag:] - recent[:, :-lag]) if own else np.zeros((1, 1))


def _on_spikes(line: Timeline, parts: list[Forecaster | None]) -> list[str]:
    places = [
        line.label(step + line.length - len(part.known))
        + f" of {line.name_of(at)}" * bool(line.keys.width)
        for at, part in enumerate(parts)
        if part
        for step in part.spikes
    ]
    return [
        f"The methods did not learn from the lone spike or dip at {listing(places, 3)}."
    ] * bool(places)


def _without_unfinished_end(line: Timeline, values: Array, season: int) -> Timeline:
    """A file of totals does not say that its last one is partial, but it falls like no other."""
    past = values[:-1]
    if len(past) < max(8, 2 * season) or past.min() <= 0 or values[-1] < 0:
        return line
    logs = np.log(values.clip(past.min() * 1e-9))
    changes = np.diff(logs - np.resize(seasonal_pattern(logs[:-1], season), len(logs)))
    if changes[-1] > min(np.log(0.75), -1.5 * np.abs(changes[:-1]).max()):
        return line
    note = (
        f"Left out {line.label(line.length - 1)}: it is {PERCENT(1 - np.exp(changes[-1]), 0)} "
        f"below what its past suggests, so the {line.clock.step_name} looks unfinished. If it is "
        "whole, pass --keep-partial."
    )
    return replace(line, values=line.values[:, :-1], notes=[*line.notes, note])


def _on_gaps(line: Timeline) -> list[str]:
    is_known = ~np.isnan(line.values)
    inside = (
        np.logical_or.accumulate(is_known, 1)
        & np.logical_or.accumulate(is_known[:, ::-1], 1)[:, ::-1]
    )
    steps = np.nonzero(inside & ~is_known)[1]
    if not len(steps):
        return []
    return [
        f"{counted(len(steps), 'gap')}, the first at {line.label(steps.min())}, took the values "
        "around, allowing for the season. Gaps are not scored."
    ]


def _require_moving(part: Forecaster, names: list[str]) -> None:
    past = part.drivers[: len(part.known)]
    if still := [name for name, column in zip(names, past.T, strict=True) if not np.ptp(column)]:
        raise InputError(f"The driver {quoted(still[0])} never changed, so its effect is unknown.")
    if len(names) > 1 and np.linalg.eigvalsh(np.corrcoef(past.T))[0] < 1e-4:
        raise InputError(
            f"The drivers {listing(names)} move as one, so their effects cannot be told apart. "
            "Leave one out."
        )
