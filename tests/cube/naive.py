"""A cube as loops over rows, with exact fractions. A cell is a mapping from levels to members."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from functools import cache

PERIODS = ("month", "quarter", "year")  # finest first
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
FROM_ZERO = {"revenue", "units", "lines", "buyers", "regions", "web", "weight", "target"}
ALL_DAYS = [date(2022, 1, 1) + timedelta(at) for at in range(365 * 5)]


@cache
def periods_of(day):
    if day is None:
        return dict.fromkeys(("day", *PERIODS))
    quarter = f"{day.year}-Q{(day.month + 2) // 3}"
    return {"day": str(day), "month": f"{day:%Y-%m}", "quarter": quarter, "year": str(day.year)}


@cache
def days_of(grain, period):
    return [day for day in ALL_DAYS if periods_of(day)[grain] == period]


def member(row, level):
    """A fact under Others keeps its own members for filters and measures."""
    return row.get("shown", {}).get(level, row[level])


def passes(row, filters):
    def holds(own, sign, value):
        if sign in ("=", "!="):
            return (own == value) == (sign == "=")
        return own is not None and (own >= value if sign == ">=" else own <= value)

    return all(holds(row[level], sign, value) for level, sign, value in filters)


def quantile(values, share):
    values, place = sorted(values), (len(values) - 1) * share
    low = int(place)
    return values[low] + (values[min(low + 1, len(values) - 1)] - values[low]) * (place - low)


def measure(name, facts):
    def total(values):
        values = [each for each in values if each is not None]
        return sum(values) if values else None

    prices = [fact["price"] for fact in facts if fact["price"] is not None]
    match name:
        case "revenue":
            return total(
                fact["price"] and fact["units"] * fact["price"] * fact["factor"] for fact in facts
            )
        case "units" | "weight" | "target":
            return total(fact[name] for fact in facts)
        case "lines":
            return len(facts)
        case "buyers" | "regions":
            return len({fact[name[:-1]] for fact in facts} - {None})
        case "web":
            return measure("units", [fact for fact in facts if fact["channel"] == "web"])
        case "per_unit":
            revenue, units = measure("revenue", facts), measure("units", facts)
            return revenue / units if revenue is not None and units else None
        case "stock":
            dated = [fact for fact in facts if fact["sold"] and fact["price"] is not None]
            latest = {
                fact["store"]: fact["sold"] for fact in sorted(dated, key=lambda fact: fact["sold"])
            }
            return total(fact["price"] for fact in dated if fact["sold"] == latest[fact["store"]])
    if not prices:
        return None
    return {
        "mean_price": lambda: sum(prices) / len(prices),
        "lowest": lambda: min(prices),
        "middle": lambda: quantile(prices, Fraction(1, 2)),
        "p90": lambda: quantile(prices, Fraction(9, 10)),
    }[name]()


@cache
def months_back(day, months):
    """The days that answer to this one. A month's last day also stands for any later ones."""
    year, month = divmod(day.year * 12 + day.month - 1 - months, 12)
    length = calendar.monthrange(year, month + 1)[1]
    is_last = (day + timedelta(1)).day == 1
    return {
        date(year, month + 1, each)
        for each in range(day.day, length + 1)
        if is_last or each == day.day
    }


@dataclass
class Cube:
    facts: list
    targets: list
    filters: list
    rows: list
    columns: list

    def __post_init__(self):
        self.date_filters = [each for each in self.filters if each[0] in ("day", *PERIODS)]
        self.other_filters = [each for each in self.filters if each not in self.date_filters]
        self.sliced = [fact for fact in self.facts if passes(fact, self.filters)]
        days = [fact["sold"] for fact in self.facts if fact["sold"]]
        self.first, self.last = min(days, default=None), max(days, default=None)
        self.allowed = [day for day in ALL_DAYS if passes(periods_of(day), self.date_filters)]

        self.undated = [fact for fact in self.facts if passes(fact, self.other_filters)]
        self._days = cache(
            lambda when: [day for day in self.allowed if set(when) <= periods_of(day).items()]
        )

    def within(self, cell, rows=None):
        return [
            row
            for row in (self.sliced if rows is None else rows)
            if all(member(row, level) == each for level, each in cell.items())
        ]

    def value(self, name, cell):
        kind, _, inner = name.rpartition(":")
        if name == "target":
            used = {*cell, *(level for level, _, _ in self.filters)}
            if not used <= {"store", "region", *PERIODS}:
                return None
            return measure(
                name, self.within(cell, [row for row in self.targets if passes(row, self.filters)])
            )
        if not kind:
            return measure(name, self.within(cell))
        if kind in ("share", "share_of_parent", "rank"):
            return self._against_others(kind, inner, cell)
        return self._over_time(kind, inner, cell)

    def _against_others(self, kind, name, cell):
        finest = (
            [level for level in self.rows if level in cell]
            or [level for level in self.columns if level in cell]
        )[-1:]
        parent = (
            {} if kind == "share" else {level: cell[level] for level in cell if level not in finest}
        )
        own, whole = self.value(name, cell), self.value(name, parent)
        if kind != "rank":
            return Fraction(own) / whole if own is not None and whole else None
        if own is None or not finest:
            return None
        members = {fact[finest[0]] for fact in self.within(parent)}
        others = (self.value(name, parent | {finest[0]: each}) for each in members)
        return 1 + sum(other is not None and other > own for other in others)

    def _over_time(self, kind, name, cell):
        when = {level: cell[level] for level in PERIODS if level in cell}
        grain = next(iter(when), None)
        days = self._days(tuple(when.items()))
        own = [day for day in days if day <= self.last]
        rest = self.within(
            {level: cell[level] for level in cell if level not in when}, self.undated
        )

        def on(days):
            return measure(name, [fact for fact in rest if fact["sold"] in days])

        if not own:
            return None
        if kind == "ytd":
            return on({day for day in days_of("year", str(own[-1].year)) if day <= own[-1]})
        if kind == "running":
            return on({day for day in self.allowed if day <= own[-1]})
        if kind == "moving3":
            if not grain or days[-1] > self.last:
                return None
            whole = days_of(grain, when[grain])
            spans = [
                set().union(*(months_back(day, back * MONTHS_IN[grain]) for day in whole))
                for back in range(3)
            ]
            values = [each for each in map(on, spans) if each is not None]
            if max(spans[-1]) < self.first or not values:
                return None
            return Fraction(sum(values)) / (3 if name in FROM_ZERO else len(values))
        if not grain:  # the questions leave every total open-ended in time
            return None
        months = 12 if kind.endswith("year") else MONTHS_IN[grain]
        earlier = set().union(*(months_back(day, months) for day in own))
        now, before = self.value(name, cell), on(earlier)
        if name in FROM_ZERO:
            now, before = (
                now or 0,
                (before or 0) if earlier and max(earlier) >= self.first else None,
            )
        if kind in ("previous", "last_year") or before is None:
            return before
        if now is None or kind.startswith("change"):
            return None if now is None else now - before
        return Fraction(now - before) / abs(before) if before else None
