"""Which of several series move alike."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.words import listing, quoted
from orebody.mining.series.profiles import distance, normalized
from orebody.mining.series.seasons import filled
from orebody.mining.series.stretches import DISTANCE, FORMATS
from orebody.mining.series.timeline import Timeline

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

MOST_PAIRED = 20_000

_MOST_GAPS = 0.3
_MOST_DRAWN = 3


def moving_alike(line: Timeline, query: Array | int | None, top: int) -> Result:
    """The series nearest to one of them, or to given values; with neither, the nearest pairs."""
    is_whole = np.isnan(line.values).mean(axis=1) <= _MOST_GAPS
    is_flat = np.fmax.reduce(line.values, axis=1) == np.fmin.reduce(line.values, axis=1)
    if isinstance(query, int) and (is_flat[query] or not is_whole[query]):
        raise InputError(f"{quoted(line.name_of(query))} is too flat or gappy to compare.")
    if isinstance(query, np.ndarray) and not np.ptp(query):
        raise InputError("The query is flat, so it has no shape to compare.")
    kept, notes = np.flatnonzero(is_whole & ~is_flat), [*line.notes]
    if flat := [quoted(line.name_of(at)) for at in np.flatnonzero(is_whole & is_flat).tolist()]:
        notes.append(f"Left out {listing(flat)}: a series that never moves has no shape.")
    if gappy := [quoted(line.name_of(at)) for at in np.flatnonzero(~is_whole).tolist()]:
        notes.append(f"Left out {listing(gappy)}: over {_MOST_GAPS:.0%} of the values are missing.")
    if len(kept) < 2 - isinstance(query, np.ndarray):
        raise InputError(" ".join(["Comparing needs the rows of two series or more.", *notes[-1:]]))
    shapes = np.array([normalized(filled(line.values[at])) for at in kept])
    names = [line.name_of(at) for at in kept.tolist()]

    if query is None:
        firsts, seconds = _nearest_pairs(shapes, top)
        models, leaders = shapes[firsts], [names[at] for at in firsts]
    else:
        own = int(kept.searchsorted(query)) if isinstance(query, int) else -1
        model = shapes[own] if isinstance(query, int) else normalized(query)
        order = np.argsort(np.linalg.norm(shapes - model, axis=1).round(9), kind="stable")
        seconds = order[order != own][:top]
        models, leaders = (
            np.tile(model, (len(seconds), 1)),
            [names[own] if own >= 0 else "the query"] * len(seconds),
        )
    distances = np.array(list(map(distance, models, shapes[seconds])))
    likeness = 1 - distances**2 / (2 * line.length)
    others = [names[at] for at in seconds]
    starts = line.times(np.zeros(len(seconds))).alias("start")
    matches = pl.DataFrame(
        {"like": leaders, "start": starts, "distance": distances, "correlation": likeness}
    )
    matches = line.keyed(kept[seconds], matches)
    pairs = [f"{a} and {b}" if query is None else b for a, b in zip(leaders, others, strict=True)]
    told = [f"{pair} (correlation {each:.2f})" for pair, each in zip(pairs, likeness, strict=True)]
    lead = (
        "The two that move most alike are"
        if query is None
        else f"What moves most like {leaders[0]} is"
    )

    def chart() -> "Chart":
        from orebody.charts.series import shapes as drawn

        count = 1 if query is None else _MOST_DRAWN
        named = [
            (leaders[0], models[0]),
            *zip(others[:count], shapes[seconds[:count]], strict=True),
        ]
        return drawn(named, line.name, line.times(np.arange(line.length)))

    return Result(
        f"Series of {line.name} that move alike",
        findings=[f"{lead} {told[0]}.", *[f"Next come {'; '.join(told[1:4])}."] * (len(told) > 1)],
        notes=notes,
        metrics={
            "series": len(kept),
            "length": line.length,
            "found": len(seconds),
            "distance": float(distances[0]),
        },
        tables={"matches": matches},
        charts={"matches": chart},
        formats=FORMATS,
        steps=[Block("The distance between two series", DISTANCE)],
    )


def _nearest_pairs(shapes: Array, top: int) -> tuple[Array, Array]:
    count = len(shapes)
    if count > MOST_PAIRED:
        raise LimitError(
            f"Pairs are found among up to {MOST_PAIRED:,} series. Name one with --query."
        )
    lengths, found = (shapes**2).sum(axis=1), list[tuple[float, int, int]]()
    for start in range(0, count - 1, 500):
        rows = np.arange(start, min(start + 500, count))
        squares = (lengths[rows, None] + lengths - 2 * shapes[rows] @ shapes.T).round(9)
        squares[rows[:, None] >= np.arange(count)] = np.inf
        bar = np.partition(squares.ravel(), min(top, squares.size) - 1)[min(top, squares.size) - 1]
        cells = np.flatnonzero((squares <= bar) & np.isfinite(squares))
        cells = cells[np.argsort(squares.ravel()[cells], kind="stable")[:top]]
        found += zip(squares.ravel()[cells], start + cells // count, cells % count, strict=True)
    best = np.array(sorted(found)[:top])
    return best[:, 1].astype(int), best[:, 2].astype(int)
