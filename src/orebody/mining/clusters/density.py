"""`--method density`: segments of any shape, as crowds of rows with thin stretches between."""

import numpy as np

from orebody.analysis.result import Block
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.progress import step
from orebody.core.words import counted, figure
from orebody.mining.clusters.assigners import NO_SEGMENT, Nearest
from orebody.mining.clusters.found import Found, Task

MOST_SEARCHED = 10_000  # rows, without a radius
MOST_ROWS, MOST_PAIRS = 100_000, 30_000_000  # with one

_USUAL_NEIGHBORS = 5
_SMALLEST_SHARE = 0.03


def density_based(task: Task, radius: float | None, min_points: int | None) -> Found:
    with step("Finding crowds of rows"):
        if radius is None:
            return _at_every_radius(task, min_points)
        return _within(task, radius, min_points or _USUAL_NEIGHBORS)


def _metric(task: Task) -> str:
    return "manhattan" if task.space.metric.is_manhattan else "euclidean"


def _within(task: Task, radius: float, min_points: int) -> Found:
    from sklearn.cluster import DBSCAN

    space, points = task.space, task.points
    few = points[task.sample(1000)]
    pairs = (space.distances(few) <= radius).mean() * len(points) ** 2
    if len(points) > MOST_ROWS or pairs > MOST_PAIRS:
        raise LimitError(
            f"--radius takes up to {MOST_ROWS:,} rows and {MOST_PAIRS:,} pairs of neighbors, and "
            f"here are {len(points):,} and about {pairs:,.0f}. Narrow it, or leave it out."
        )
    radius *= 1 + 1e-12  # a row at just that distance is a neighbor, however it was rounded
    search = DBSCAN(radius, min_samples=min_points, metric=_metric(task), algorithm="ball_tree")
    found = search.fit(space.embedded(points))
    if not len(cores := found.core_sample_indices_):
        raise InputError(
            f"No row has {counted(min_points, 'row')} within {figure(radius)} of it, so there is "
            "no segment. Raise --radius, or leave it out."
        )
    assigner = Nearest(points=points[cores], segments=found.labels_[cores], reach=radius)
    labels, others = found.labels_, np.delete(np.arange(len(points)), cores)
    labels[others] = assigner.assign(space, points[others])
    told = (
        f"A row is a core if {counted(min_points, 'row')}, itself included, lie within "
        f"{figure(radius)} of it. {len(cores):,} are. Cores within that distance of each other "
        "share a segment. Any other row goes with the nearest core in reach, or else in no segment."
    )
    return Found("density (DBSCAN)", labels, assigner, steps=lambda: [Block("DBSCAN", told)])


def _at_every_radius(task: Task, min_points: int | None) -> Found:
    from sklearn.cluster import HDBSCAN

    space, rows = task.space, task.sample(MOST_SEARCHED)
    points = task.points[rows]
    usual = int(np.clip(len(rows) ** 0.5 / 2, _USUAL_NEIGHBORS, 15)) if len(rows) >= 30 else 2
    neighbors = min(min_points or usual, len(rows))
    smallest = max(neighbors, 2, int(len(rows) * _SMALLEST_SHARE), min(2 * usual, len(rows) // 10))
    search = HDBSCAN(smallest, neighbors, metric=_metric(task), copy=True)
    with np.errstate(invalid="ignore", divide="ignore"):  # repeated rows are infinitely dense
        labels = search.fit_predict(space.embedded(points))
    if (labels == NO_SEGMENT).all():
        labels[:] = 0
    assigner = Nearest(points=points, segments=labels, reach=_reach(task, points[labels >= 0]))
    told = (
        f"A row's density comes from how far its nearest {neighbors} rows are. As the density "
        f"asked for rises, the rows break into crowds. Those of at least {smallest:,} rows that "
        "last the longest are the segments. Rows outside them are in no segment."
    )
    return Found(
        "density (HDBSCAN)",
        task.extended(rows, labels, assigner),
        assigner,
        notes=task.sampling_note(rows, "with the nearest of those, if that was within reach"),
        steps=lambda: [Block("HDBSCAN", told)],
    )


def _reach(task: Task, members: Array) -> float:
    """The farthest that a member lies from the other half of them."""
    return float(task.space.nearest(members[::2].copy(), members[1::2].copy())[1].max())
