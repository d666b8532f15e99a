"""`--method som`: a self-organizing map, whose neighboring units hold like rows."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import unused_names
from orebody.core.progress import step
from orebody.mining.clusters import choice
from orebody.mining.clusters.assigners import Nearest
from orebody.mining.clusters.found import Found, Task
from orebody.mining.clusters.kernels import centers_of
from orebody.mining.clusters.kmeans import Partition, TooFewRowsError, best_run
from orebody.mining.clusters.means import as_method
from orebody.mining.clusters.space import Space, principal_plane

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

MOST_TAUGHT = 20_000

_EPOCHS, _LAST_RADIUS = 30, 0.5


def self_organized(task: Task, side: int | None) -> Found:
    space, rows = task.space, task.sample(MOST_TAUGHT)
    points = task.points[rows]
    usual = max(np.sqrt(5 * np.sqrt(len(rows))), 2 * np.sqrt(task.k or 1))
    side = side or int(np.clip(usual, 3, 20))
    places = np.column_stack(np.divmod(np.arange(side * side), side))
    squares = ((places[:, None] - places) ** 2).sum(axis=2)
    units = _trained(space, points, side, squares)
    best = space.nearest(task.points, units)[0]

    few = task.points[task.sample(choice.MOST_ROWS)]
    chosen = (
        None if task.k else choice.choose(space, few, as_method(space, few, task.seed), task.seed)
    )
    k = task.k or (chosen.k if chosen else 2)
    try:
        centers = best_run(space, units[best[rows]], k, 10, task.seed).partition.centers
    except TooFewRowsError:
        raise InputError(
            f"The rows fall on fewer than {k:,} different units of the map. Lower --k, or raise "
            "--grid."
        ) from None
    segments = space.nearest(units, centers)[0].astype(np.int32)
    hits = np.bincount(best, minlength=len(units))

    def grid() -> pl.DataFrame:
        from scipy.spatial.distance import squareform

        gaps = (squareform(space.distances(units)) * (squares == 1)).sum(axis=1)
        own = space.in_own_units(units)
        names = unused_names(["down", "across", "rows", "gap"], [each.name for each in own])
        facts = *(places.T + 1), hits, gaps / (squares == 1).sum(axis=1)
        return pl.DataFrame([*map(pl.Series, names, facts), *own])

    def chart(numbers: Array) -> "Chart":
        from orebody.charts.clusters import u_matrix

        return u_matrix(*grid()[:, :4], pl.Series(numbers))  # type: ignore[call-arg]

    told = (
        f"A grid of {side} by {side} units starts spread over the two principal directions. In "
        f"each of {_EPOCHS} passes, every row finds its nearest unit, and every unit moves to the "
        "mean of the rows on and around it, over a neighborhood that narrows. k-means then groups "
        "the units, each counted by its rows."
    )
    return Found(
        "a self-organizing map",
        segments[best],
        Nearest(points=units, segments=segments),
        choice=chosen,
        notes=task.sampling_note(rows, "to its nearest unit"),
        metrics={"grid": side},
        tables={"units": grid},
        charts={"u_matrix": chart},
        steps=lambda: [Block("The map", told, table=grid())],
    )


def _trained(space: Space, points: Array, side: int, squares: Array) -> Array:
    """Kohonen's batch rule. `squares` are the squared distances between the units on the grid."""
    plane = principal_plane(space.embedded(points))[0]
    ranks = plane.argsort(axis=0, kind="stable").argsort(axis=0) * side // len(points)
    best = ranks[:, 1] * side + ranks[:, 0]
    with step("Training the map", _EPOCHS) as progress:
        for radius in np.geomspace(max(side / 3, 1), _LAST_RADIUS, _EPOCHS):
            sums = Partition.of(space, points, best, side * side).sums
            pulls = np.exp(-np.minimum(squares / (2 * radius**2), 300))
            units = centers_of(pulls @ sums, space.metric, space.slots)
            best = space.nearest(points, units)[0]
            progress.advance()
    return units
