"""The retention table of rows that say who was active on which day."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from orebody.core.errors import LimitError
from orebody.core.words import PERCENT, counted
from orebody.table.calendar import first_day, period_labels, periods_after

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

Period = Literal["day", "week", "month", "quarter", "year"]

_DAYS: dict[Period, float] = {"day": 1, "week": 7, "month": 30.44, "quarter": 91.3, "year": 365.25}
_STEPS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_USUAL_PERIODS, _MOST_PERIODS, _MOST_DRAWN = 20, 1000, 20
_UNFINISHED = 0.15  # of a period, left after the last row


def usual_period(days: pl.Series) -> Period:
    span = int(np.ptp(days.to_physical().to_numpy()))
    shortest = 30 if (days.dt.day() == 1).all() else 1  # rows that stand for months
    fitting = (
        name for name, own in _DAYS.items() if own >= shortest and span < own * _USUAL_PERIODS
    )
    return next(fitting, "year")


@dataclass(frozen=True, eq=False)
class Retention:
    rows: pl.DataFrame
    period: Period
    has_value: bool

    @cached_property
    def _starts(self) -> pl.Series:
        """Of every period from the first row's to the last's."""
        first, last = self.rows.select(first=pl.min("day"), last=pl.max("day")).row(0)
        if (last - first).days > _MOST_PERIODS * _DAYS[self.period]:
            raise LimitError(
                f"From {first} to {last} are over {_MOST_PERIODS:,} {self.period}s. Use a longer "
                "--period, or --where."
            )
        return pl.date_range(first_day(first, self.period), last, _STEPS[self.period], eager=True)

    @cached_property
    def unfinished(self) -> str | None:
        """The last period, if the rows stop well before its end. Its shares would look low."""
        days, start = self.rows["day"], self._starts[-1]
        last: Any = days.max()
        end: date = (
            periods_after(last, "month", 1) if (days.dt.day() == 1).all() else last + timedelta(1)
        )
        left = (periods_after(start, self.period, 1) - end).days
        is_cut = len(self._starts) > 2 and left > _UNFINISHED * _DAYS[self.period]
        return period_labels(self._keys, self.period)[-1] if is_cut else None

    @property
    def _keys(self) -> pl.Series:
        return self._starts.dt.year() if self.period == "year" else self._starts

    @cached_property
    def table(self) -> pl.DataFrame:
        count = len(self._starts) - bool(self.unfinished)
        at = self._starts.search_sorted(self.rows["day"], "right").cast(pl.Int64) - 1
        visits = self.rows.with_columns(at=at).filter(pl.col("at") < count)
        cells = (
            visits.group_by("who", "at")
            .agg(pl.col("amount").cast(pl.Float64).sum())
            .with_columns(first=pl.min("at").over("who"))
            .group_by("first", "at")
            .agg(active=pl.len().cast(pl.Int64), value=pl.sum("amount"))
        )
        sizes = cells.filter(pl.col("first") == pl.col("at")).select("first", size="active")
        every = sizes.with_columns(at=pl.int_ranges("first", count)).explode("at")
        whole = every.join(cells, ["first", "at"], "left").fill_null(0).sort("first", "at")
        table = whole.select(
            cohort=period_labels(self._keys, self.period).gather(whole["first"]),
            age=pl.col("at") - pl.col("first"),
            size="size",
            active="active",
            retention=pl.col("active") / pl.col("size"),
            value=(pl.col("value") / pl.col("size")).round_sig_figs(12),
        )
        return table if self.has_value else table.drop("value")

    @property
    def entities(self) -> int:
        return int(self.table.filter(age=0)["size"].sum())

    @cached_property
    def average(self) -> pl.DataFrame:
        size = pl.sum("size")
        sums = [size, pl.sum("active"), (pl.sum("active") / size).alias("retention")]
        if self.has_value:
            sums.append(((pl.col("value") * pl.col("size")).sum() / size).round_sig_figs(12))
        own = self.table.group_by("age", maintain_order=True).agg(sums)
        return own.with_columns(value_so_far=pl.col("value").cum_sum()) if self.has_value else own

    def findings(self, show: Any) -> Iterator[str]:
        shares, unit = self.average["retention"], self.period
        count = counted(self.table["cohort"].n_unique(), "cohort")
        yield f"{counted(self.entities, 'member')} began, in {count} of a {unit} each."
        if len(shares) == 1:
            yield f"All rows lie in one {unit}, so nobody has had time to come back."
            return
        age = max(1, len(shares) // 2)
        later = f", and {PERCENT(shares[age], 0)} are {counted(age, unit)} on" * (age > 1)
        yield f"{PERCENT(shares[1], 0)} are active again in the next {unit}{later}."
        if self.has_value:
            so_far = show(self.average["value_so_far"][age])
            yield f"On average, one brings {so_far} in the first {counted(age + 1, unit)}."
        yield from self._on_odd_cohort()

    def _on_odd_cohort(self) -> Iterator[str]:
        """By Fisher's test of each cohort against the others, times the number of cohorts."""
        from scipy.stats import hypergeom

        own = self.table.filter(age=1)
        size, active = own["size"].to_numpy(), own["active"].to_numpy()
        chance = hypergeom(size.sum(), active.sum(), size)
        tails = np.minimum(chance.cdf(active), chance.sf(active - 1))
        if own.height > 1 and 2 * own.height * tails[at := int(tails.argmin())] < 0.01:
            others = (active.sum() - active[at]) / (size.sum() - size[at])
            doubt = " As the first, it also holds those who began before the rows do." * (at == 0)
            yield (
                f"Of the {own['cohort'][at]} cohort, {PERCENT(own['retention'][at], 0)} came back "
                f"in the next {self.period}, against {PERCENT(others, 0)} of the others.{doubt}"
            )

    def chart(self) -> "Chart":
        from orebody.charts.matrix import heat_map

        firsts = self.table.filter(age=0).head(_MOST_DRAWN)
        own = self.table.filter(pl.col("age") < _MOST_DRAWN).join(firsts, "cohort", "semi")
        wide = own.pivot("age", index="cohort", values="retention").sort("cohort")
        shares = wide.drop("cohort").to_numpy()
        return heat_map(
            shares,
            [f"{name} ({size:,})" for name, size in firsts["cohort", "size"].rows()],
            wide.columns[1:],
            f"The share that is active, by {self.period}s since the first",
            "Each cohort's size is in brackets",
            np.vectorize(lambda share: PERCENT(share, 0))(shares),
            (40, 26),
        )
