"""A KPI as a reader sees it: its number, which way it has gone, and how it stands."""

from collections.abc import Sequence
from dataclasses import dataclass

from orebody.core.words import PERCENT, Format, Number, spoken
from orebody.project.dashboards.definition import Kpi
from orebody.project.dashboards.readings import BUDGET, Readings
from orebody.project.dashboards.selection import Slice
from orebody.project.dashboards.thresholds import Status, crossings

AGAINST = {"last_year": "on a year before", "previous": "on the period before"}

_STANDINGS = {"good": "On target", "warn": "Near target", "bad": "Off target"}
_SPARK = 100, 30


@dataclass(frozen=True)
class Gauge:
    title: str
    value: Number | None = None
    before: Number | None = None
    target: Number | None = None
    status: Status | None = None
    standing: str = ""  # the status in words
    shown: str = "–"
    exact: str = ""
    change: str = ""
    against: str = ""
    trend: Status | None = None  # whether the change is welcome
    target_shown: str = ""
    reached: str = ""  # the share of its target
    spark: str = ""  # an SVG path
    spark_title: str = ""
    remarks: Sequence[str] = ()
    error: str | None = None


def gauge_of(kpi: Kpi, slice: Slice) -> Gauge:
    readings = Readings(kpi, slice)
    term, shown_as = readings.term, readings.term.format
    title = kpi.title or ", ".join([spoken(term.title, as_heading=True), *kpi.where])
    value = readings.values.get(())
    before, target = readings.before.get(()), readings.targets.get(())
    crossed = crossings(kpi, readings.query, BUDGET)
    if value is None:
        return Gauge(title, remarks=[*slice.remarks, "No facts pass these filters."])
    status = status_of(kpi, value, target)
    periods, points = readings.history()
    lacks_target = kpi.target is not None and target is None
    return Gauge(
        title,
        value,
        before,
        target,
        status=crossed[0].status if crossed else status,
        standing=crossed[0].words if crossed else _STANDINGS.get(status or "", ""),
        shown=shown_as.compact(value),
        exact=shown_as(value),
        change=(change := change_of(shown_as, value, before)),
        against=AGAINST.get(readings.move or "", ""),
        trend=trend_of(kpi, change),
        target_shown="" if target is None else shown_as.compact(target),
        reached=reached(value, target) if term.counts_from_zero else "",
        spark=_path(points),
        spark_title=f"{periods[0]} to {periods[-1]}" if periods else "",
        remarks=[*slice.remarks, *["No target is set for these filters."] * lacks_target],
    )


def status_of(kpi: Kpi, value: Number, target: Number | None) -> Status | None:
    if target is None or not (value or target or kpi.better == "lower"):
        return None
    short = (float(target) - float(value)) * (1 if kpi.better == "higher" else -1)
    size = abs(float(target))
    # A target that was shared out over days is exact only to rounding.
    return (
        "good"
        if short <= 1e-12 * size
        else "warn"
        if short <= (kpi.tolerance + 1e-12) * size
        else "bad"
    )


def trend_of(kpi: Kpi, change: str) -> Status | None:
    """None, for a change too small to show."""
    if not change.startswith(("+", "−")):
        return None
    return "good" if change.startswith("+") == (kpi.better == "higher") else "bad"


def reached(value: Number, target: Number | None) -> str:
    """Never 100% when it is short."""
    if target is None or target <= 0 or value < 0:
        return ""
    share = float(value) / float(target)
    return PERCENT(min(share, 0.999) if share < 1 - 1e-12 else share, 1)


def change_of(shown_as: Format, value: Number, before: Number | None) -> str:
    """In percent, but in points for a percentage, and as an amount from nothing or a loss."""
    if before is None:
        return ""
    moved = float(value) - float(before)
    if shown_as.style == "percent":
        size = PERCENT(abs(moved), 1).replace("%", " points")
    elif before > 0 and value >= 0:
        size = PERCENT(abs(moved) / float(before), 1)
    else:
        size = shown_as.compact(abs(moved))
    is_nothing = not any(digit in size for digit in "123456789")
    return size if is_nothing else f"{'+' if moved > 0 else '−'}{size}"


def _path(points: Sequence[Number | None]) -> str:
    known = {at: float(each) for at, each in enumerate(points) if each is not None}
    if len(known) < 3:
        return ""
    low, high, (width, height) = min(known.values()), max(known.values()), _SPARK
    # A measure that hardly moves is not drawn as if it swung.
    spread = max(high - low, 0.1 * max(abs(low), abs(high))) or 1
    return "".join(
        f"{'L' if at - 1 in known else 'M'}{width * at / (len(points) - 1):.1f},"
        f"{height * (0.5 - (value - (low + high) / 2) / spread):.1f}"
        for at, value in known.items()
    )
