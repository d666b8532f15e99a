"""The account of a change: its drivers as a table that adds up, in words and as a waterfall."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.core.names import distinct_names
from orebody.core.words import NUMBER, PERCENT, Format, capitalized, label, shortened, spoken
from orebody.project.why.pieces import Pieces
from orebody.project.why.search import Driver
from orebody.project.why.sides import Side

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

REST = "Everything else"

_MOST_IN_MIX = 60
_LARGEST_SHARE = 3  # past that, a share only says that the whole hardly moved


@dataclass(frozen=True, eq=False)
class Account:
    before: Side
    after: Side
    pieces: Pieces
    drivers: Sequence[Driver]

    @property
    def is_gap(self) -> bool:
        return self.before.measure != self.after.measure

    @property
    def shown_as(self) -> Format:
        return self.after.term.format

    @cached_property
    def change(self) -> float:
        return float(self._tidy(np.array(self.after.value - self.before.value)))

    def _tidy(self, values: Array) -> Array:
        """Without the last few digits, which floats get wrong."""
        scale = max(
            abs(self.before.value), abs(self.after.value), np.abs(self.pieces.changes).sum()
        )
        return np.asarray(np.round(values, min(13 - int(np.log10(scale or 1)), 300)) + 0.0)

    def _name(self, driver: Driver) -> str:
        levels = self.pieces.levels
        told = ", ".join(
            f"{levels[at].name}={label(levels[at].members[code])}" for at, code in driver.members
        )
        return told + " (less the above)" * driver.is_cut

    @cached_property
    def table(self) -> pl.DataFrame:
        pieces, names = self.pieces, list(map(self._name, self.drivers))
        groups = np.full(len(pieces.changes), len(names))
        for at, driver in enumerate(self.drivers):
            groups[driver.pieces] = at
        changes, sizes = pieces.sums(groups, np.array([pieces.changes, pieces.sizes]))
        values = pieces.sums(groups, pieces.amounts)
        with np.errstate(all="ignore"):
            values = values if pieces.bases is None else values / pieces.sums(groups, pieces.bases)
            values[~np.isfinite(values)] = np.nan
            columns: dict[str, Any] = {
                "change": self._tidy(changes),
                "share": changes / self.change if self.change else changes * np.nan,
                **dict(zip(("before", "after"), self._tidy(values), strict=True)),
            }
        if pieces.bases is not None:
            rates = pieces.rate_effects(groups)
            columns |= {"mix": self._tidy(changes - rates), "rate": self._tidy(rates)}
        else:
            # Amounts of either sign have no pace, so they are expected to move by their size.
            has_pace = (pieces.amounts >= 0).all() or (values > 0).all()
            weights = values[0] if has_pace and values[0, -1] > 0 else sizes
            expected = changes[-1] * weights / weights[-1] if weights[-1] else 0 * changes
            columns["unexpected"] = self._tidy(changes - expected)
        return pl.DataFrame({"slice": [*names, REST], **columns}, nan_to_null=True)

    @cached_property
    def mix(self) -> pl.DataFrame:
        """A ratio's change by each level, the largest mix first."""
        levels = [each for each in self.pieces.levels if len(each.members) <= _MOST_IN_MIX]
        rates = np.array([self.pieces.rate_effects(each.codes).sum() for each in levels])
        table = pl.DataFrame(
            {
                "level": pl.Series([each.name for each in levels], dtype=pl.String),
                "mix": self._tidy(self.change - rates),
                "rate": self._tidy(rates),
            }
        )
        return table.sort(pl.col("mix").abs(), descending=True, maintain_order=True)

    def _amount(self, value: float, is_signed: bool = False) -> str:
        sign = ("-" if value < 0 else "+") * is_signed
        is_percent = self.shown_as.style == "percent"
        if is_percent or (self.pieces.bases is not None and abs(value) < 1):
            scale = 100 if is_percent else 1
            places = NUMBER.decimals([scale * self.change])
            text = self.shown_as.symbol + NUMBER(scale * abs(value), places)
            return sign + text + " points" * is_percent
        return sign + self._show(abs(value))

    def _show(self, value: float) -> str:
        ends = self.before.value, self.after.value
        return self.shown_as(value, replace(self.shown_as, rounded=True).decimals([*ends, value]))

    def _headline(self) -> str:
        was, now, show = self.before.value, self.after.value, self._show
        title, size = capitalized(spoken(self.after.term.title)), self._amount(self.change)
        if was > 0 and now >= 0 and self.shown_as.style != "percent":
            size += f" ({PERCENT(abs(self.change) / was)})"
        if self.is_gap:
            when = f" in {self.after.title}" * bool(self.after.title)
            way = f"{size} {'above' if self.change > 0 else 'below'}" if self.change else "just"
            return f"{title}{when} is {show(now)}, {way} the target of {show(was)}."
        if not self.change:
            return f"{title} was {show(now)} in both {self.before.title} and {self.after.title}."
        return (
            f"{title} {'rose' if self.change > 0 else 'fell'} by {size}, from {show(was)} in "
            f"{self.before.title} to {show(now)} in {self.after.title}."
        )

    def _move(self, row: dict[str, Any]) -> str:
        was, now, show = row["before"], row["after"], self._show
        if was is None or now is None:
            return "is new" if was is None else "is gone"
        if self.is_gap:
            return f"made {show(now)} against {show(was)}"
        return f"went from {show(was)} to {show(now)}" if was != now else f"stayed at {show(now)}"

    def _effect(self, row: dict[str, Any]) -> str:
        effect, share = self._amount(row["change"], True), row["share"]
        if "mix" in row:
            mix, rate = (self._amount(row[each], True) for each in ("mix", "rate"))
            effect += f" on the whole ({rate} by its rate, {mix} by its weight)"
        if share is None or not row["change"] or share > _LARGEST_SHARE:
            return effect
        what = "gap" if self.is_gap else "change"
        return f"{effect}, {f'or {PERCENT(share, 0)} of' if share > 0 else 'against'} the {what}"

    def findings(self) -> Iterator[str]:
        yield self._headline()
        *drivers, rest = self.table.rows(named=True)
        for row in drivers:
            yield f"{row['slice']} {self._move(row)}: {self._effect(row)}."
        if drivers:
            others = f"Outside the {len(drivers)} slices" if len(drivers) > 1 else "Outside it"
            yield f"{others}, the rest {self._move(rest)}: {self._effect(rest)}."
            if not any(each.is_clear for each in self.drivers):
                yield "None of them stands apart: the other slices scatter nearly as much."
        elif not self.pieces.levels:
            yield "No level has members on both sides to search. Name one with --by."
        elif self.change:
            yield "No slice stands out: each moved about as its size predicts."
        if self.pieces.bases is not None and self.mix.height:
            level, mix, rate = self.mix.row(0)
            if abs(mix) > 0.1 * abs(rate):
                yield (
                    f"A shift in the mix of {level} gave {self._amount(mix, True)}, and the moves "
                    f"within its members {self._amount(rate, True)}."
                )

    def waterfall(self) -> "Chart":
        from orebody.charts.gallery.amounts import waterfall
        from orebody.charts.gallery.plot import Measure, Plot

        names, changes = self.table["slice"], self.table["change"]
        tips = [
            f"{name}: {self._amount(each, True)}" for name, each in zip(names, changes, strict=True)
        ]
        labels = distinct_names(shortened(each, 60) for each in names)
        frame = pl.DataFrame({"x": labels, "series": "", "v0": changes, "tip": tips, "pick": ""})
        title = f"{'Gap' if self.is_gap else 'Change'} in {spoken(self.after.term.title)}"
        return waterfall(Plot(frame, [Measure(title, self.shown_as)]))
