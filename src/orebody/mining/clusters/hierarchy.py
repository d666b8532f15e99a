"""`--method hierarchical`: a tree of merges from the rows up, or of splits from the whole down."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.progress import step
from orebody.mining.clusters import choice
from orebody.mining.clusters.assigners import Nearest
from orebody.mining.clusters.found import Found, Task
from orebody.mining.clusters.kmeans import TooFewRowsError, best_run, too_few_rows
from orebody.mining.clusters.space import Space

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

Linkage = Literal["ward", "single", "complete", "average"]

MOST_MERGED = 5000  # rows; every distance between them is held
MOST_SPLIT = 20_000

_MOST_TO_CHOOSE, _MOST_DRAWN = 2000, 40
_GAPS = {
    "ward": "the rise in the sum of squares that joining them brings (its double's square root)",
    "single": "the distance between their nearest rows",
    "complete": "the distance between their farthest rows",
    "average": "the mean distance between their rows",
}


class Hierarchy(ABC):
    """The top of a tree, as splits in the order in which they make 2, 3, … segments."""

    def __init__(self, count: int) -> None:
        self.members = [np.arange(count)]  # by node; split i makes the nodes 2i + 1 and 2i + 2
        self.splits: list[tuple[int, float]] = []  # the node, and its height
        self._waiting: list[tuple[float, int, float, Array, Array]] = []

    @abstractmethod
    def offer(self, node: int) -> None:
        """Puts the node's split, if it has one, among those that wait."""

    def grow(self, leaves: int) -> int:
        """Splits until there are so many leaves, or none can be split. Returns how many."""
        while len(self.splits) + 1 < leaves and self._waiting:
            _, node, height, *halves = heapq.heappop(self._waiting)
            self.splits.append((node, height))
            self.members += halves
            self.offer(len(self.members) - 2)
            self.offer(len(self.members) - 1)
        return min(leaves, len(self.splits) + 1)

    def labels(self, k: int) -> Array:
        if self.grow(k) < k:
            raise too_few_rows(k)
        labels = np.zeros(len(self.members[0]), np.int32)
        for split in range(k - 1):
            labels[self.members[2 * split + 2]] = split + 1
        return labels


class Merged(Hierarchy):
    def __init__(self, space: Space, points: Array, linkage: Linkage) -> None:
        from scipy.cluster import hierarchy

        super().__init__(len(points))
        self.merges = hierarchy.linkage(space.distances(points), linkage)
        self.members[0] = hierarchy.leaves_list(self.merges)
        self._groups = [2 * len(points) - 2]  # by node, as SciPy numbers them
        self._halves: dict[int, tuple[int, int]] = {}
        self.offer(0)

    def offer(self, node: int) -> None:
        count, rows = len(self.members[0]), self.members[node]
        if node:
            self._groups.append(self._halves[self.splits[(node - 1) // 2][0]][(node - 1) % 2])
        if (group := self._groups[node]) < count or not self.merges[group - count, 2]:
            return
        left, right, height, _ = self.merges[group - count]
        self._halves[node] = int(left), int(right)
        cut = 1 if left < count else int(self.merges[int(left) - count, 3])
        heapq.heappush(self._waiting, (-group, node, height, rows[:cut], rows[cut:]))


class Divided(Hierarchy):
    """Bisecting k-means: the split that lowers the sum of squares the most comes next."""

    def __init__(self, space: Space, points: Array, seed: int) -> None:
        super().__init__(len(points))
        self._space, self._points, self._seed = space, points, seed
        self.offer(0)

    def offer(self, node: int) -> None:
        rows = self.members[node]
        own = self._points[rows]
        try:
            halves = best_run(self._space, own, 2, 6, self._seed).partition
        except TooFewRowsError:
            return
        whole = halves.of(self._space, own, np.zeros(len(own)), 1).sse
        parts = rows[halves.labels == 0], rows[halves.labels == 1]
        heapq.heappush(self._waiting, (halves.sse - whole, node, whole, *parts))


def hierarchical(task: Task, linkage: Linkage | None, top_down: bool) -> Found:
    space, way = task.space, linkage or ("average" if task.space.metric.is_manhattan else "ward")
    if top_down and linkage:
        raise InputError("--linkage says how to merge, so it cannot go with --top-down.")
    if way == "ward" and space.metric.is_manhattan:
        raise InputError("Ward's linkage needs Euclidean distances. Use --linkage average.")

    def tree_of(points: Array) -> Hierarchy:
        return Divided(space, points, task.seed) if top_down else Merged(space, points, way)

    def method(rows: Array) -> Callable[[int], Array]:
        tree, nearest = tree_of(few[rows]), space.nearest(few, few[rows])[0]
        return lambda k: tree.labels(k)[nearest]

    few = task.points[task.sample(_MOST_TO_CHOOSE)]
    chosen = None if task.k else choice.choose(space, few, method, task.seed)
    k, rows = (
        task.k or (chosen.k if chosen else 2),
        task.sample(MOST_SPLIT if top_down else MOST_MERGED),
    )
    with step("Building the hierarchy"):
        tree = tree_of(task.points[rows])
        labels = tree.labels(k)
        assigner = Nearest(points=task.points[rows], segments=labels)
        every = task.extended(rows, labels, assigner)
    numbers = task.row_numbers(rows)
    name = "splits" if top_down else "merges"

    def history() -> pl.DataFrame:
        return _merges(tree.merges, numbers) if isinstance(tree, Merged) else _splits(tree, k)

    def chart(segments: Array) -> "Chart":
        from orebody.charts.clusters import dendrogram

        leaves = tree.grow(_MOST_DRAWN)
        names = [
            f"row {numbers[own[0]]:,}" if len(own) == 1 else f"{len(own):,} rows"
            for own in tree.members
        ]
        colors = [int(segments[own[0]]) * (np.ptp(segments[own]) == 0) for own in tree.members]
        height = "Sum of squares before the split" if top_down else "Distance at the merge"
        return dendrogram(tree.splits[: leaves - 1], names, colors, height)

    told = (
        "All rows start as one group. Each step cuts in two, by k-means, the group whose cut "
        "lowers the sum of squares the most."
        if top_down
        else "Each row starts as a group of its own, and each step joins the two nearest groups. "
        f"Their distance is {_GAPS[way]}."
    )
    return Found(
        "top-down splitting" if top_down else f"bottom-up merging with {way} linkage",
        every,
        assigner,
        choice=chosen,
        notes=task.sampling_note(rows, "with the nearest of those"),
        tables={name: history},
        charts={"dendrogram": chart},
        steps=lambda: [Block(f"The {name}", told, table=history(), most_rows=40)],
    )


def _merges(merges: Array, numbers: Array) -> pl.DataFrame:
    steps = np.arange(1, len(merges) + 1)
    names = pl.Series([*(f"row {each}" for each in numbers), *(f"step {each}" for each in steps)])
    first, second, _, sizes = merges.T.astype(int)
    return pl.DataFrame(
        {
            "step": steps,
            "first": names.gather(first),
            "second": names.gather(second),
            "distance": merges[:, 2],
            "rows": sizes,
        }
    )


def _splits(tree: Hierarchy, k: int) -> pl.DataFrame:
    rows = [
        (at + 1, *(len(tree.members[each]) for each in (node, 2 * at + 1, 2 * at + 2)), sse)
        for at, (node, sse) in enumerate(tree.splits[: k - 1])
    ]
    return pl.DataFrame(rows, ["step", "rows", "first", "second", "sse_before"], orient="row")
