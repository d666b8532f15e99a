"""Values that are far from the rest of their column, or of their group in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.core.words import NUMBER, Format, figure
from orebody.mining.clusters.space import sample_rows
from orebody.mining.outliers.limits import TEXTBOOK, cut_off
from orebody.prepare.scaling import FROM_MEAN_GAP, FROM_MEDIAN_GAP

Shape = Literal["plain", "skewed", "long-tailed"]

FEWEST_IN_GROUP = 4

_FEWEST_TO_SHAPE, _FEWEST_FOR_TAILS, _MOST_TO_SHAPE = 30, 200, 20_000
_VOID = 3.0  # times as far out as the next value
_SHARES = np.linspace(0.04, 0.96, 24)


class Flags(NamedTuple):
    """The rows that one test flags."""

    rows: Array
    scores: Array
    test: str
    reason: Callable[[int], str]  # for a row


class Groups(NamedTuple):
    codes: Array
    size: int  # how many there are
    words: str  # such as " for this store"


def quantiles(values: Array, groups: Groups | None, shares: list[float]) -> Array:
    """By share and group, passing over NaN."""
    if groups is None:
        return np.quantile(values[~np.isnan(values)], shares)[:, None]
    frame = pl.DataFrame({"group": groups.codes, "value": values}, nan_to_null=True)
    wanted = (pl.col("value").quantile(share, "linear").alias(str(share)) for share in shares)
    found, table = frame.group_by("group").agg(wanted), np.full((len(shares), groups.size), np.nan)
    table[:, found["group"].to_numpy()] = found.drop("group").to_numpy().T
    return table


class Standing(NamedTuple):
    """Robust z-scores, and by group what they are taken from."""

    scores: Array  # NaN for a blank
    middles: Array
    spreads: Array


def standing(values: Array, groups: Groups | None, is_textbook: bool = False) -> Standing:
    codes = np.zeros(len(values), np.uint8) if groups is None else groups.codes
    middles = quantiles(values, groups, [0.5])[0]
    gaps = values - (middles[0] if groups is None else middles[codes])
    sizes = np.abs(gaps)
    spreads = quantiles(sizes, groups, [0.5])[0] * FROM_MEDIAN_GAP
    if not is_textbook:  # where many values are alike, the median gap is small by that alone
        counts = np.bincount(codes, ~np.isnan(values), len(middles))
        wide = quantiles(sizes, groups, [0.8])[0] / 1.2816
        spreads = np.where(
            counts >= _FEWEST_TO_SHAPE, np.maximum(spreads, wide.clip(max=3 * spreads)), spreads
        )
    if not spreads.all():
        counts = np.bincount(codes, ~np.isnan(values), len(middles))
        instead = (
            np.bincount(codes, np.nan_to_num(sizes), len(middles)) / counts.clip(1) * FROM_MEAN_GAP
        )
        others = np.bincount(codes, sizes > 0, len(middles))
        if not is_textbook and (are_common := others >= np.maximum(3, counts / 200)).any():
            usual = quantiles(np.where(sizes > 0, sizes, np.nan), groups, [0.75])[0]
            instead = np.where(are_common, usual, instead)
        spreads = np.where(spreads > 0, spreads, np.where(instead > 0, instead, 1))
    return Standing(gaps / (spreads[0] if groups is None else spreads[codes]), middles, spreads)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: Array  # NaN for a blank
    groups: Groups | None
    shown_as: Format

    def group_of(self, row: int) -> int:
        return 0 if self.groups is None else int(self.groups.codes[row])

    def show(self, value: float) -> str:
        return figure(value, 3) if self.shown_as == NUMBER else self.shown_as.brief(value)

    def stated(self, row: int) -> str:
        value = float(self.values[row])
        return (
            f"{self.name} {figure(value, 7) if self.shown_as == NUMBER else self.shown_as(value)}"
        )

    @cached_property
    def sizes(self) -> Array:
        """Of each row's group."""
        if self.groups is None:
            return np.broadcast_to(np.count_nonzero(~np.isnan(self.values)), len(self.values))
        return np.bincount(self.groups.codes, ~np.isnan(self.values))[self.groups.codes]

    @cached_property
    def plain(self) -> Standing:
        return standing(self.values, self.groups)

    @cached_property
    def _logs(self) -> Standing:
        with np.errstate(divide="ignore", invalid="ignore"):
            return standing(np.where(self.values > 0, np.log(self.values), np.nan), self.groups)

    @cached_property
    def _is_cut_off(self) -> Array:
        return cut_off(np.abs(self.plain.scores), _VOID)

    def _too_small(self) -> Array:
        """Scores for amounts that are far below all the others, which only logarithms show."""
        if not 0 <= np.nanmin(self.values) < np.nanmedian(self.values) / 20:
            return np.zeros(len(self.values))
        finest = np.diff(np.unique(np.append(0, self.values[~np.isnan(self.values)][:5000]))).min(
            initial=1
        )
        own, codes = self._logs, 0 if self.groups is None else self.groups.codes
        scores = (own.middles[codes] - np.log(self.values.clip(finest / 2))) / own.spreads[codes]
        is_apart = cut_off(scores, _VOID)
        return np.where(is_apart & (is_apart.sum() <= max(2, len(scores) / 100)), scores, 0)

    @cached_property
    def shape(self) -> Shape:
        """Sales and incomes are skewed by nature, and a large one is not wrong for that."""
        is_judged = ~np.isnan(self.values) & (self.sizes >= FEWEST_IN_GROUP)
        rows = np.flatnonzero(is_judged & ~self._is_cut_off)
        rows = rows[sample_rows(len(rows), _MOST_TO_SHAPE, 0)]
        if len(rows) < _FEWEST_TO_SHAPE or len(np.unique(self.values[rows])) < 8:
            return "plain"
        plain = _misfit(self.plain.scores[rows])
        if plain < 1 / len(rows) + 0.002:
            return "plain"
        misfits: dict[Shape, float] = {"plain": plain}
        if len(rows) >= _FEWEST_FOR_TAILS:
            misfits["long-tailed"] = 1.6 * _misfit(np.arcsinh(self.plain.scores[rows]))
        if (is_positive := self.values[rows] > 0).mean() > 0.98:
            misfits["skewed"] = 1.5 * _misfit(self._logs.scores[rows[is_positive]])
        return min(misfits, key=misfits.__getitem__)

    @cached_property
    def _tails(self) -> Standing:
        scores, middles, spreads = standing(np.arcsinh(self.plain.scores), None)
        stretch = max(np.nanquantile(np.abs(scores[~self._is_cut_off]), 0.98) / 2.326, 1)
        return Standing(scores / stretch, middles, spreads * stretch)

    @cached_property
    def scores(self) -> Array:
        """On the scale where the column is most nearly normal."""
        if self.shape == "plain":
            return self.plain.scores
        own = self._logs.scores if self.shape == "skewed" else self._tails.scores
        return np.where(np.isnan(own), self.plain.scores, own)

    def value_at(self, score: float, row: int) -> float:
        own, group = self._logs if self.shape == "skewed" else self.plain, self.group_of(row)
        if self.shape == "long-tailed":
            score = np.sinh(
                np.clip(self._tails.middles[0] + score * self._tails.spreads[0], -50, 50)
            )
        value = own.middles[group] + score * own.spreads[group]
        return float(np.exp(min(value, 200)) if self.shape == "skewed" else value)

    def against_usual(self, row: int) -> str:
        value, usual = self.values[row], self.plain.middles[self.group_of(row)]
        is_multiple = usual > 0 and 3 * usual <= value < 1e12 * usual
        side = "far above" if value > usual else "far below"
        gap = f"{figure(value / usual, 2)} times" if is_multiple else side
        where = self.groups.words if self.groups else ""
        return f"{self.stated(row)} is {gap} the usual {self.show(usual)}{where}"

    def _flags(
        self, scores: Array, limits: Array | float, test: str, reason: Callable[[int], str]
    ) -> Flags:
        rows = np.flatnonzero((scores > limits) & (self.sizes >= FEWEST_IN_GROUP))
        return Flags(rows, scores[rows], test, reason)

    def far_out(self, limit: float, is_stated: bool) -> Flags:
        """A value must be far out both as it is and on its column's own scale."""
        from scipy import special

        def widened(bar: float) -> Array | float:
            """A small group's spread is itself uncertain."""
            if not self.groups or is_stated:
                return bar
            sizes = np.bincount(self.groups.codes) * 0.6
            return np.asarray(-special.stdtrit(sizes.clip(4), special.ndtr(-bar)))[
                self.groups.codes
            ]

        plain = np.abs(self.plain.scores)
        scores = np.where(self._is_cut_off, plain, np.minimum(plain, np.abs(self.scores)))
        scores = np.maximum(np.where(plain > widened(limit), scores, 0), self._too_small())
        return self._flags(
            scores, widened(limit if is_stated else TEXTBOOK), "z", self.against_usual
        )

    def by_z(self, limit: float) -> Flags:
        scores = np.abs(standing(self.values, self.groups, is_textbook=True).scores)
        return self._flags(scores, limit, "z", self.against_usual)

    @cached_property
    def quartiles(self) -> Array:
        return quantiles(self.values, self.groups, [0.25, 0.75])

    def by_quartiles(self, limit: float) -> Flags:
        """Tukey's fences. A score is the ranges between the quartiles that lie beyond one."""
        low, high = self.quartiles[:, 0 if self.groups is None else self.groups.codes]
        beyond = np.maximum(low - self.values, self.values - high)
        scores = beyond / np.where(high > low, high - low, np.inf)

        def reason(row: int) -> str:
            first, third = self.quartiles[:, self.group_of(row)]
            fence = (
                third + limit * (third - first)
                if self.values[row] > third
                else first - limit * (third - first)
            )
            return f"{self.against_usual(row)}, past the fence at {self.show(fence)}"

        return self._flags(scores, limit, "iqr", reason)


def _misfit(scores: Array) -> float:
    """How far the quantiles are from a normal's straight line."""
    from scipy import special

    own = np.quantile(scores, _SHARES)
    return float(1 - np.corrcoef(own, special.ndtri(_SHARES))[0, 1] ** 2) if np.ptp(own) else 1.0


def footings(columns: list[Column]) -> Iterator[tuple[str | float, ...]]:
    """For the working."""
    for column in columns:
        whole = (
            Column(column.name, column.values, None, column.shown_as) if column.groups else column
        )
        own = standing(whole.values, None, is_textbook=True)
        yield column.name, column.shape, own.middles[0], own.spreads[0], *whole.quartiles[:, 0]
