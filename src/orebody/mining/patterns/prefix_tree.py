"""Patterns as a prefix tree in one array.

Each row extends the pattern in row PARENT by ITEM. Row r is the single item of rank r, and the
children of a row lie side by side, in the order of their items.
"""

from collections.abc import Callable, Sequence

import numpy as np

from orebody.core.kernels import Array, helper, inlined, kernel
from orebody.core.pool import run_each, threads
from orebody.core.progress import step

PARENT, ITEM, COUNT, LENGTH = range(4)

_MOST_TASKS = 64


def in_tasks(
    label: str, ranks: int, most: int, width: int, mine: Callable[[Array, Array], tuple[int, int]]
) -> list[Array] | None:
    """What `mine` writes for each share of the ranks; None as soon as it has over `most` patterns.

    It gets its ranks and room of `width` numbers a pattern. It returns the patterns, or -1 for lack
    of room, and the numbers that they fill.
    """
    tasks = min(ranks, _MOST_TASKS)
    # Only what is written takes memory; a buffer is reused from task to task.
    buffers = [np.empty((most + ranks) * width, np.int32) for _ in range(min(threads(), tasks))]
    sizes: list[int] = []

    def run(task: int) -> Array:
        buffer, size, filled = buffers.pop(), -1, 0
        if sum(sizes) <= most:
            size, filled = mine(np.arange(task, ranks, tasks), buffer)
        sizes.append(most + 1 if size < 0 else max(size, filled // width))
        part = buffer[: filled if size >= 0 else 0].copy()
        buffers.append(buffer)
        progress.advance()
        return part

    with step(label, tasks) as progress:
        parts = run_each(run, range(tasks))
    return parts if sum(sizes) <= most else None


def grown(items: Array, counts: Array, parts: Sequence[Array]) -> Array:
    """The tree of these single items and of parts that write such a parent as `-1 - rank`."""
    singles = np.empty((len(items), 4), np.int32)
    singles[:, PARENT], singles[:, ITEM], singles[:, COUNT], singles[:, LENGTH] = (
        -1,
        items,
        counts,
        1,
    )
    start, rows = len(items), [part.reshape(-1, 4) for part in parts]
    for part in rows:
        parents = part[:, PARENT]
        part[:, PARENT] = np.where(parents < 0, -1 - parents, parents + start)
        start += len(part)
    return np.concatenate([singles, *rows])


@inlined
def record(tree: Array, row: int, parent: int, item: int, count: int, length: int) -> None:
    tree[row, PARENT], tree[row, ITEM] = parent, item
    tree[row, COUNT], tree[row, LENGTH] = count, length


@kernel
def child_spans(tree: Array) -> Array:
    """The rows at which each row's children start and stop."""
    children = np.zeros((len(tree), 2), np.int32)
    for row in range(len(tree)):
        parent = tree[row, PARENT]
        if parent >= 0:
            if not children[parent, 1]:
                children[parent, 0] = row
            children[parent, 1] = row + 1
    return children


@helper
def child(tree: Array, children: Array, row: int, item: int) -> int:
    """The row that extends this one by the item, or -1."""
    low, high = np.int64(children[row, 0]), np.int64(children[row, 1])
    while low < high:
        middle = (low + high) // 2
        if tree[middle, ITEM] < item:
            low = middle + 1
        else:
            high = middle
    return low if low < children[row, 1] and tree[low, ITEM] == item else -1  # type: ignore[return-value]


@helper
def trace(tree: Array, row: int, path: Array) -> int:
    """Writes a row's items, first to last, and returns how many they are."""
    length = tree[row, LENGTH]
    for at in range(length - 1, -1, -1):
        path[at], row = tree[row, ITEM], tree[row, PARENT]
    return length  # type: ignore[no-any-return]


@helper
def subset(tree: Array, children: Array, path: Array, length: int, chosen: int) -> int:
    """The row of the itemset whose places in `path` are the bits of `chosen`."""
    row = -1
    for at in range(length):
        if chosen >> at & 1:
            row = path[at] if row < 0 else child(tree, children, row, path[at])
    return row


@kernel
def tally(tree: Array, is_wanted: Array) -> Array:
    """How many of each row's items are wanted."""
    found = np.zeros(len(tree), np.int32)
    for row in range(len(tree)):
        parent = tree[row, PARENT]
        found[row] = is_wanted[tree[row, ITEM]] + (found[parent] if parent >= 0 else 0)
    return found
