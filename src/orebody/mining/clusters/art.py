"""`--method art`: fuzzy adaptive resonance (Carpenter, Grossberg and Rosen, 1991)."""

import numpy as np

from orebody.analysis.result import Block
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array, helper, kernel
from orebody.core.progress import step
from orebody.core.words import counted
from orebody.mining.clusters.assigners import Boxes, Patterns
from orebody.mining.clusters.choice import Silhouettes
from orebody.mining.clusters.found import Found, Task

MOST_TAUGHT = 5000
MOST_BOXES = 1000

_CHOICE = 1e-3  # favors the smaller of two boxes that both hold a row
_MOST_PASSES, _MOST_CHOSEN_BOXES = 20, 30
_ORDERS = 3


@helper
def _resonant(pattern: Array, weights: Array, least: float) -> tuple[int, int]:
    """The box that takes a pattern, or -1, and the one that matches it best."""
    taker, strongest, closest, best = -1, -1.0, 0, -1.0
    for box in range(len(weights)):
        shared = size = 0.0
        for at in range(len(pattern)):
            shared += min(pattern[at], weights[box, at])
            size += weights[box, at]
        if shared >= least - 1e-12 and shared / (_CHOICE + size) > strongest:
            taker, strongest = box, shared / (_CHOICE + size)
        if shared > best:
            closest, best = box, shared
    return taker, closest


@kernel
def resonating(patterns: Array, weights: Array, least: float) -> Array:
    boxes = np.empty(len(patterns), np.int32)
    for row in range(len(patterns)):
        taker, closest = _resonant(patterns[row], weights, least)
        boxes[row] = taker if taker >= 0 else closest
    return boxes


@kernel
def learned_boxes(patterns: Array, least: float, most: int) -> Array:
    """By fast learning, until a pass changes nothing. No boxes, if it takes more than `most`."""
    weights, count = np.ones((most, patterns.shape[1])), 0
    for _ in range(_MOST_PASSES):
        has_changed = False
        for pattern in patterns:
            box = _resonant(pattern, weights[:count], least)[0]
            if box < 0 and count == most:
                return weights[:0]
            if box < 0:
                box, count = count, count + 1
            for at in range(len(pattern)):
                has_changed |= pattern[at] < weights[box, at]
                weights[box, at] = min(pattern[at], weights[box, at])
        if not has_changed:
            break
    return weights[:count]


def resonance(task: Task, vigilance: float | None) -> Found:
    if vigilance is not None and task.k:
        raise InputError("--vigilance decides how many segments there are. Leave out --k.")
    space, rows = task.space, task.sample(MOST_TAUGHT)
    numbers, points = task.points[:, : space.metric.numbers], task.points[rows]
    ranges = np.ptp(numbers, axis=0)
    coding = Patterns(lows=numbers.min(axis=0), ranges=np.where(ranges > 0, ranges, 1))
    patterns, columns = coding.of(space, points), len(space.features)
    with step("Learning the boxes"):
        if vigilance is None:
            level, weights = _searched(task, points, patterns)
        else:
            level, weights = vigilance, learned_boxes(patterns, vigilance * columns, MOST_BOXES)
        if not len(weights):
            raise LimitError(f"That vigilance makes over {MOST_BOXES:,} segments. Lower it.")
        assigner = Boxes(
            patterns=coding, weights=weights, vigilance=level, segments=np.arange(len(weights))
        )
        labels = assigner.assign(space, task.points)
    notes = task.sampling_note(rows, "to the box that matches it")
    if task.k and len(weights) != task.k:
        notes.append(f"No vigilance gives {task.k:,} segments; {len(weights):,} is the nearest.")
    told = (
        "Each number is scaled from 0 to 1, and a segment is a box around its rows. A row goes to "
        "the box that it stretches least, if the stretched box still matches it by the vigilance, "
        f"{level:g}. Otherwise it starts a box. That made {counted(len(weights), 'box', 'boxes')}. "
        + (
            "The rows came in their own order."
            if vigilance is not None
            else f"The vigilance, and one of {_ORDERS} orders of the rows, were chosen by "
            f"silhouette."
        )
    )
    return Found(
        "fuzzy ART",
        labels,
        assigner,
        notes=notes,
        metrics={"vigilance": level},
        steps=lambda: [Block("Fuzzy ART", told)],
    )


def _searched(task: Task, points: Array, patterns: Array) -> tuple[float, Array]:
    """The vigilance whose boxes have the best silhouette, among those nearest to k in number."""
    silhouette, random = (
        Silhouettes(task.space, points, task.seed),
        np.random.default_rng(task.seed),
    )
    most, tried = max(_MOST_CHOSEN_BOXES, min(2 * (task.k or 0), MOST_BOXES)), []
    for _ in range(_ORDERS):
        shuffled = random.permutation(patterns)
        for level in np.arange(0, 100, 2) / 100:
            least = level * len(task.space.features)
            weights = learned_boxes(shuffled, least, most)
            if not len(weights):
                break
            labels = resonating(patterns, weights, least)
            used = np.unique(labels)
            miss = abs(len(used) - task.k) if task.k else 0
            tried.append((miss, -(silhouette(labels) or -1), float(level), weights[used]))
    return min(tried, key=lambda each: each[:3])[2:]
