"""`--method kmeans`: its starts, its choice of k and its working."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from orebody.analysis.inputs import load
from orebody.analysis.result import Block
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import find, unused_names
from orebody.core.progress import step
from orebody.core.words import counted, listing, quoted
from orebody.mining.clusters import choice
from orebody.mining.clusters.assigners import Nearest
from orebody.mining.clusters.found import Found, Task
from orebody.mining.clusters.kmeans import Run, best_run, lloyd
from orebody.mining.clusters.space import Space
from orebody.models.model import reading_options
from orebody.table.table import Table

_MOST_SHOWN_PASSES, _MOST_SHOWN_ROWS, _MOST_SHOWN_CENTERS = 15, 40, 8
_METHOD = (
    "A pass puts each row with its nearest center, the first of equals. Each center then moves to "
    "the mean of its rows, and for a category to their commonest member. It ends when no row moves."
)


def k_means(task: Task, start: Array | None, restarts: int | None) -> Found:
    space, points, chosen, k = task.space, task.points, None, task.k
    if start is None and k is None:
        sample = points[task.sample(choice.MOST_ROWS)]
        chosen = choice.choose(space, sample, as_method(space, sample, task.seed), task.seed)
    with step("Finding segments"):
        if start is None:
            k = k or (chosen.k if chosen else 2)
            restarts = restarts or _usual_restarts(len(points))
            run = _by_size(best_run(space, points, k, restarts, task.seed), points)
        else:
            run = lloyd(space, points, start)
    found = run.partition
    unsettled = f"Rows were still moving after {run.passes:,} passes, where k-means stopped."
    return Found(
        "k-means",
        found.labels.view(np.int32),
        Nearest(points=found.centers, segments=np.arange(len(found.centers))),
        found,
        chosen,
        notes=[] if run.is_settled else [unsettled],
        metrics={"passes": run.passes},
        steps=lambda: list(_working(task, run.start, restarts if start is None else None)),
    )


def _usual_restarts(rows: int) -> int:
    return int(np.clip(50_000 // rows, 10, 50))


def as_method(space: Space, points: Array, seed: int) -> choice.Method:
    def fitted(rows: Array) -> Callable[[int], Array]:
        own = points[rows]

        def labels(k: int) -> Array:
            run = best_run(space, own, k, 8 if len(own) == len(points) else 5, seed)
            return space.nearest(points, run.partition.centers)[0]

        return labels

    return fitted


def _by_size(run: Run, points: Array) -> Run:
    """The largest first. It runs again, since a row at a tie goes to the first of the centers."""
    space, order = run.partition.space, np.argsort(-run.partition.sizes, kind="stable")
    if (order == np.arange(len(order))).all():
        return run
    again = lloyd(space, points, run.partition.centers[order])
    return Run(again.partition, run.start[order], run.passes + again.passes - 2, again.is_settled)


def given_centers(given: Any, space: Space) -> Array:
    """From a table in the data's own units, or from rows of values in the order of its columns."""
    names = [each.name for each in space.features]
    if isinstance(given, np.ndarray | tuple | list) and not (
        len(given) and isinstance(given[0], dict)
    ):
        rows = [np.atleast_1d(np.asarray(row, object)).tolist() for row in given]
        if any(len(row) != len(names) for row in rows):
            raise InputError(f"Each center of --init needs a value for {listing(names)}, in order.")
        given = pl.DataFrame(rows, names, orient="row", strict=False, infer_schema_length=None)
    table: Table = load(given, reading_options(given, {}, space.features, ()))
    table.require_rows(1, "--init")
    if missing := [name for name in names if not find(name, table.names)]:
        raise InputError(
            f"The centers of --init lack {listing(map(quoted, missing))}. They need a column for "
            "each one that is clustered."
        )
    return space.points([each.encode(table) for each in space.features])


def _working(task: Task, start: Array, restarts: int | None) -> Iterator[Block]:
    space, points, passes = task.space, task.points, list[Block]()
    numbers = pl.Series(np.arange(1, len(start) + 1))
    is_small = len(points) <= _MOST_SHOWN_ROWS and len(start) <= _MOST_SHOWN_CENTERS

    def watch(centers: Array, labels: Array, moved: int) -> None:
        number = next(pass_numbers)
        if number > _MOST_SHOWN_PASSES:
            return
        own = space.in_own_units(centers)
        first, last = unused_names(["cluster", "rows"], [each.name for each in own])
        sizes = pl.Series(last, np.bincount(labels, minlength=len(centers)))
        told = f"{counted(moved, 'row')} {'went to the nearest' if number == 1 else 'moved'}."
        table = pl.DataFrame([numbers.alias(first), *own, sizes])
        passes.append(Block(f"Pass {number}", f"With these centers, {told}", table=table))
        if is_small:
            far = {
                f"to {at + 1}": space.nearest(points, centers[at : at + 1])[1]
                for at in range(len(centers))
            }
            rows = {"row": task.row_numbers(np.arange(len(points))), **far, "cluster": labels + 1}
            title = f"Distances in pass {number}"
            passes.append(Block(title, table=pl.DataFrame(rows), most_rows=_MOST_SHOWN_ROWS))

    pass_numbers = count(1)
    total = lloyd(space, points, start, watch).passes
    luck = f" Of {counted(restarts, 'start')} by k-means++, this one did best." if restarts else ""
    cut = f" The first {_MOST_SHOWN_PASSES} of {total:,} are shown." * (total > _MOST_SHOWN_PASSES)
    yield Block("k-means", _METHOD + luck + cut)
    yield from passes
