"""Regression of a series on its trend, its season and drivers such as price."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import resolve
from orebody.core.words import listing, quoted
from orebody.mining.series.seasons import by_phase, filled
from orebody.mining.series.smoothing import Path, deviation
from orebody.mining.series.timeline import LARGEST, Timeline
from orebody.prepare.encoding import Feature, learn_feature

_WAVES = 8  # pairs, in a year
_MOST_MEMORY = 0.98


class Line(NamedTuple):
    """Least squares with errors that remember the last one, after Cochrane and Orcutt."""

    weights: Array  # the trend's slope, then one for each column
    errors: Array  # standard ones, of the weights
    pattern: Array  # the rest, by phase
    memory: float
    last_miss: float
    deviation: float


def _within(values: Array, season: int) -> Array:
    """Columns less the means of their phases, which is the same as a term for each phase."""
    phases = np.arange(len(values)) % season
    sums = np.stack([np.bincount(phases, column) for column in values.T], axis=1)
    return np.asarray(values - (sums / np.bincount(phases)[:, None])[phases])


def fit_line(values: Array, columns: Array, season: int) -> Line:
    count = len(values)
    both, memory = np.column_stack([np.arange(count), columns, values]), 0.0
    sizes = np.where(np.ptp(both[:, :-1], axis=0) > 0, both[:, :-1].std(axis=0), np.inf)
    for turn in range(5):
        rows = _within(both[1:] - memory * both[:-1] if memory else both, season)
        inverse = np.linalg.pinv(rows[:, :-1] / sizes, 1e-9) / sizes[:, None]
        weights = inverse @ rows[:, -1]
        rest = values - both[:, :-1] @ weights
        pattern = np.nanmean(by_phase(rest, season), axis=0)
        misses = rest - np.resize(pattern, count)
        if turn == 4 or count < season + len(weights) + 8:
            break
        memory = float(
            np.clip(misses[1:] @ misses[:-1] / (misses @ misses + 1e-300), 0, _MOST_MEMORY)
        )
    spread = deviation(rows[:, -1] - rows[:, :-1] @ weights, season + len(weights))
    errors = spread * np.sqrt((inverse**2).sum(axis=1))
    return Line(weights, errors, pattern, memory, float(misses[-1]), spread)


def regression(values: Array, season: int, horizon: int) -> Path:
    count, ahead = len(values), np.arange(horizon)
    line = fit_line(values, np.empty((count, 0)), season)
    fading = line.memory ** (ahead + 1)
    means = line.weights[0] * (count + ahead) + line.pattern[(count + ahead) % season]
    noise = line.deviation**2 * (np.cumsum(line.memory ** (2 * ahead)) + season / count)
    spread = np.sqrt(noise + (line.errors[0] * (count / 2 * (1 - fading) + ahead + 1)) ** 2)
    about = "a straight trend" + " and a term for each phase of the season" * (season > 1)
    return Path(means + line.last_miss * fading, spread, about)


def waves(count: int, period: float | None) -> Array:
    """Sines and cosines, which add up to any smooth pattern of this period."""
    if not period:
        return np.empty((count, 0))
    angles = np.outer(np.arange(count), np.arange(1, _WAVES + 1)) * (2 * np.pi / period)
    return np.column_stack([np.sin(angles), np.cos(angles)])


@dataclass(frozen=True, eq=False)
class Drivers:
    names: list[str]
    usual: Array  # by series, step and driver; ahead, as the file has them or as they last were
    supposed: Array  # the same, with the what-if values
    what_if: dict[str, str]
    notes: list[str]

    @classmethod
    def of(
        cls, line: Timeline, given: Sequence[str], what_if: Mapping[str, str], horizon: int
    ) -> "Drivers":
        table, length = line.table, line.length + horizon
        names = list(dict.fromkeys(map(table.resolve, [*given, *what_if])))
        usual, held = np.empty((len(line.values), length, len(names))), []
        for at, name in enumerate(names):
            grid = _on_steps(line, _numbers(line, name), length)
            if np.isnan(grid[:, : line.length]).all(axis=1).any():
                raise InputError(f"The driver {quoted(name)} has no values for a series' past.")
            held += [name] if np.isnan(grid[:, line.length :]).any() else []
            for own, series in zip(usual, grid, strict=True):
                own[: line.length, at] = filled(series[: line.length])
                ahead = pl.Series(
                    [own[line.length - 1, at], *series[line.length :]], nan_to_null=True
                )
                own[line.length :, at] = ahead.fill_nan(None).forward_fill().to_numpy()[1:]
        supposed, stated = usual.copy(), {}
        for key, text in what_if.items():
            name = resolve(key, names, "driver", table.name)
            at, stated[name] = names.index(name), text
            before, later = np.split(usual[:, :, at], [line.length], axis=1)
            is_share = table.format(name).style == "percent"
            supposed[:, line.length :, at] = _supposed(name, text, later, before, is_share)
        notes = []
        if held := [name for name in held if name not in stated]:
            notes.append(
                f"Ahead, {listing(held)} will stay as last given. Change that with --what-if, or "
                f"in later rows whose {line.name} is blank."
            )
        return cls(names, usual, supposed, stated, notes)


_FLAG = Feature("flag", "category", ("no", "yes"))


def _numbers(line: Timeline, name: str) -> Array:
    feature, column = learn_feature(line.table, name)
    if feature.type == "number":
        return np.where(np.abs(column) <= LARGEST, column, np.nan)
    if feature.type == "category" and (codes := _FLAG.codes_of(line.table.use(name))).max() <= 2:
        return np.where(codes == 2, np.nan, codes)
    raise InputError(f"A driver holds numbers, or yes and no, and {quoted(name)} does not.")


def _on_steps(line: Timeline, column: Array, length: int) -> Array:
    """The mean at each step."""
    stamps = np.arange(1.0, len(column) + 1) if line.stamps is None else line.stamps
    steps = line.clock.positions(stamps) - line.first
    is_used = (steps >= 0) & (steps < length) & ~np.isnan(column)
    cells = (steps if line.owners is None else line.owners * length + steps)[is_used]
    counts = np.bincount(cells, minlength=len(line.values) * length)
    means = np.bincount(cells, column[is_used], len(counts)) / np.where(counts, counts, np.nan)
    return means.reshape(-1, length)


def _supposed(name: str, text: str, usual: Array, past: Array, is_share: bool) -> Array:
    """From `9.5`, `yes`, a change such as `+1` or `-10%`, or one for each step: `9,9,8`."""
    is_flag, parts = np.isin(past, (0, 1)).all(), [each.strip().lower() for each in text.split(",")]
    if 1 < len(parts) != usual.shape[1]:
        raise InputError(
            f"--what-if gives {name} {len(parts)} values. Give one, without separators of "
            f"thousands, or one for each of the {usual.shape[1]:,} steps ahead."
        )
    values = np.empty_like(usual)
    for step, part in enumerate(np.resize(parts, usual.shape[1]).tolist()):
        match = re.fullmatch(r"([-+]?)(\d{0,30}\.?\d{1,30}) ?(%?)", part)
        if is_flag and part and part in (flags := _FLAG.spellings or {}):
            values[:, step] = flags[part]
        elif is_flag or not match or (match[3] and not match[1] and not is_share):
            how = "yes or no" if is_flag else "a number, or a change such as +1 or -10%"
            raise InputError(f"--what-if cannot set {name} to {quoted(text)}. Write {how}.")
        elif match[1] and match[3]:
            values[:, step] = usual[:, step] * (1 + float(match[1] + match[2]) / 100)
        else:
            is_change = match[1] == "+" or (match[1] == "-" and past.min() >= 0)
            given = float(match[1] + match[2]) / (100 if match[3] else 1)
            values[:, step] = given + is_change * usual[:, step]
    return values
