"""`sequences`: what tends to follow what."""

from datetime import timedelta
from typing import Annotated, Unpack

from pydantic import BeforeValidator

from orebody.analysis.inputs import Data
from orebody.analysis.options import Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.mining.patterns.clock import NEVER
from orebody.mining.patterns.events import Columns, load_events
from orebody.mining.patterns.explain import FORMATS
from orebody.mining.patterns.found_sequences import Limits, find_sequences
from orebody.mining.patterns.frequent import Keep
from orebody.mining.patterns.lines import Item, Items, LineOptions
from orebody.mining.patterns.prefix_span import LONGEST
from orebody.mining.patterns.prefix_tree import ITEM, LENGTH
from orebody.mining.patterns.sequences_report import Report
from orebody.mining.patterns.thresholds import (
    MaxLength,
    MinCount,
    MinLength,
    MinSupport,
    Search,
    Top,
    require_lengths,
)

_WAY_OUT = (
    f"Or else one has over {LONGEST} items. Limit their length with --max-length 3 or their gaps "
    "with --max-gap, or raise --min-support."
)


def _typed(length: object) -> object:
    if not isinstance(length, timedelta):
        return length
    return f"{int(length.total_seconds())}s" if length.seconds else f"{length.days}d"


Length = Annotated[str | None, BeforeValidator(_typed)]


@analysis(takes="sequences", example=("purchases.csv", {"max_gap": "30d"}))
def sequences(
    data: Data,
    *,
    sequence: Annotated[
        str | None, option("The column that says who, such as the customer.", picks="column")
    ] = None,
    time: Annotated[
        str | None, option("The column that says when: a date, a time or a number.", picks="column")
    ] = None,
    item: Item = None,
    items: Items = None,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    min_confidence: Annotated[
        float, option("The least share of the times that a rule must hold.", ge=0, le=1)
    ] = 0.2,
    min_gap: Annotated[
        Length, option("The least time between events, such as 1h.", title="TIME")
    ] = None,
    max_gap: Annotated[
        Length, option("The most time between events, such as 30d.", title="TIME")
    ] = None,
    window: Annotated[
        Length, option("The most time from first to last event.", title="TIME")
    ] = None,
    min_length: MinLength = 1,
    max_length: MaxLength = None,
    keep: Keep = "all",
    top: Top = None,
    seed: Seed = 0,
    **shared: Unpack[LineOptions],
) -> Result:
    """Finds the orders of events that are in enough sequences, and what follows how soon."""
    require_lengths(min_length, max_length)
    events = load_events(data, Columns(sequence, time, item, items), shared)
    limits = Limits(
        max(1, events.clock.length(min_gap, "--min-gap") if min_gap else 1),
        events.clock.length(max_gap, "--max-gap") if max_gap else NEVER,
        events.clock.length(window, "--window") if window else NEVER,
    )
    if min_gap and limits.min_gap > min(limits.max_gap, limits.window):
        raise InputError("--min-gap is longer than --max-gap or --window, so nothing could follow.")
    search = Search(
        lambda count, most: find_sequences(events, limits, count, max_length, keep, most),
        len(events),
        "sequence",
        _WAY_OUT,
    )
    found, cut = search.lengthy(min_support, min_count, min_length, top)
    report = Report(found, cut, min_length, min_confidence, seed)
    charts = {"patterns": report.bars} if cut.size else {}
    if ((found.tree[:, LENGTH] == 2) & (found.tree[:, ITEM] & 1 == 0)).any():
        charts = {"flow": report.flow} | charts
    return Result(
        f"Sequences in {events.baskets.name}",
        findings=lambda: list(report.findings()),
        notes=[*events.baskets.notes, *cut.notes],
        metrics={
            "sequences": len(events),
            "found": cut.size,
            "min_count": cut.threshold.count,
            "delay_unit": events.clock.unit,
        },
        tables={
            "patterns": lambda: report.patterns(report.listed),
            "rules": lambda: report.rules(found.rules(min_confidence)),
            "strongest": report.strongest,
        },
        charts=charts,
        formats=FORMATS,
        view=lambda: [*(Block("", chart=name) for name in charts), *report.blocks()],
        steps=lambda: [report.working()],
    )
