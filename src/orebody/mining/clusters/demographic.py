"""`--method demographic`: Condorcet's vote, in which every column says if two rows are alike."""

import numpy as np

from orebody.analysis.result import Block
from orebody.core.kernels import Array, kernel
from orebody.core.progress import step
from orebody.core.words import PERCENT, counted
from orebody.mining.clusters.assigners import Ballot, Votes
from orebody.mining.clusters.found import Found, Task

MOST_VOTERS = 50_000

_BINS, _MOST_OPEN, _MOST_PASSES = 64, 60, 30
_HALF_ALIKE = 0.5  # standard deviations
_ABOVE_CHANCE = 0.1  # of the way from chance agreement to whole agreement
_SMALLEST_SHARE = 0.02


@kernel
def _vote(
    slots: Array, starts: Array, votes: Array, labels: Array, balances: Array, may_open: bool
) -> int:
    """Moves each row to the segment whose rows vote for it the most. Returns how many moved.

    `votes` has, for each slot, the vote of its rows on each slot of its column.
    """
    sizes, moved = np.zeros(balances.shape[1], np.int64), 0
    for label in labels:
        sizes[label] += label >= 0
    totals = np.empty(len(sizes))
    for row in range(len(slots)):
        old = new = labels[row]
        totals[:] = 0
        for column, slot in enumerate(slots[row]):
            for segment in range(len(sizes)):
                totals[segment] += balances[slot, segment]
            totals[old] -= (old >= 0) * votes[slot, slot - starts[column]]
        sizes[old] -= old >= 0
        best = -np.inf if old < 0 or not (sizes[old] or may_open) else totals[old] + 1e-9
        for segment in range(len(sizes)):
            if (sizes[segment] or may_open) and totals[segment] * (sizes[segment] > 0) > best:
                best, new = totals[segment] * (sizes[segment] > 0) + 1e-9, segment
        labels[row] = new
        sizes[new] += 1
        if new != old:
            moved += 1
            for column, slot in enumerate(slots[row]):
                for other in range(starts[column], starts[column + 1]):
                    balances[other, new] += votes[slot, other - starts[column]]
                    balances[other, old] -= (old >= 0) * votes[slot, other - starts[column]]
    return moved


def demographic(task: Task, agreement: float | None) -> Found:
    space, rows = task.space, task.sample(MOST_VOTERS)
    # The first rows found the segments, so a sorted file must not decide which they are.
    points = task.points[np.random.default_rng(task.seed).permutation(rows)]
    numbers = points[:, : space.metric.numbers]
    lows, highs = np.quantile(numbers, [0.001, 0.999], axis=0).reshape(2, -1)
    widths = np.where(highs > lows, highs - lows, 1) / _BINS
    ballot = Ballot(lows=lows, widths=widths, bins=_BINS)
    starts, slots = ballot.starts(space), ballot.slots(space, points)
    likeness = _likeness(starts, numbers.std(axis=0) / widths)

    def tallied(labels: Array, votes: Array) -> tuple[Array, Array]:
        """By slot and segment: the rows, and their votes."""
        cells = (slots * _MOST_OPEN + labels[:, None])[labels >= 0]
        counts = np.bincount(cells.ravel(), minlength=starts[-1] * _MOST_OPEN)
        counts = counts.reshape(-1, _MOST_OPEN).astype(float)
        columns = zip(np.split(votes, starts[1:-1]), np.split(counts, starts[1:-1]), strict=True)
        return counts, np.vstack([own[:, : len(own)].T @ each for own, each in columns])

    counts, alike = tallied(np.zeros(len(rows), np.int32), likeness)
    chance = float(counts[:, 0] @ alike[:, 0]) / (len(rows) ** 2 * len(space.features))
    bar = chance + _ABOVE_CHANCE * (1 - chance) if agreement is None else agreement
    votes, labels, passes = likeness - bar, np.full(len(rows), -1, np.int32), 0

    def settle(may_open: bool) -> None:
        nonlocal passes
        for _ in range(_MOST_PASSES):
            passes += 1
            moved = _vote(slots, starts, votes, labels, tallied(labels, votes)[1], may_open)
            if not _merged(labels, *tallied(labels, votes)) and not moved:
                return

    with step("Voting"):
        settle(may_open=True)
        sizes = np.bincount(labels)
        is_small = sizes < min(sizes.max(), _SMALLEST_SHARE * len(rows))
        if agreement is None and is_small[labels].any():
            labels[is_small[labels]] = -1
            settle(may_open=False)
        kept = np.unique(labels)
        balances = tallied(labels, votes)[1][:, kept]
        assigner = Votes(ballot=ballot, balances=balances, segments=np.arange(len(kept)))
        every = assigner.assign(space, task.points)
    counts, alike = tallied(labels, likeness)
    pairs = float((np.bincount(labels) ** 2).sum())
    within = float((counts * alike).sum()) / (pairs * len(space.features))
    told = (
        "Each column votes on each pair of rows: a category agrees or does not, and two numbers "
        f"agree by half when they are {_HALF_ALIKE:g} standard deviations apart. Two rows are for "
        f"sharing a segment by as much as their agreement passes {PERCENT(bar)}. Each row joins "
        "the segment with the most votes for it, or starts one if all are against, and segments "
        f"that vote for each other merge. That took {counted(passes, 'pass', 'passes')}."
    )
    return Found(
        "demographic voting",
        every,
        assigner,
        findings=[
            f"Two rows of one segment agree on {PERCENT(within, 0)} of the columns, against "
            f"{PERCENT(chance, 0)} for any two rows."
        ],
        notes=task.sampling_note(rows, "where those vote for it"),
        metrics={"agreement": bar, "agreement_within": within},
        steps=lambda: [Block("The vote", told)],
    )


def _likeness(starts: Array, spreads: Array) -> Array:
    """For each slot, its agreement with each slot of its column. Spreads are in bins."""
    widths = np.diff(starts)
    likeness = np.zeros((starts[-1], widths.max()))
    for column, (start, width) in enumerate(zip(starts, widths, strict=False)):
        gaps = np.subtract.outer(np.arange(width), np.arange(width))
        if column < len(spreads):
            half = max(_HALF_ALIKE * spreads[column], 0.25)
            likeness[start : start + width, :width] = 0.5 ** np.minimum((gaps / half) ** 2, 60)
        else:
            likeness[start : start + width, :width] = gaps == 0
    return likeness


def _merged(labels: Array, counts: Array, balances: Array) -> bool:
    """Joins the segments that vote for each other, the keenest first."""
    between, has_merged = counts.T @ balances, False
    np.fill_diagonal(between, -np.inf)
    while between.max() > 1e-9:
        kept, gone = np.unravel_index(between.argmax(), between.shape)
        labels[labels == gone], has_merged = kept, True
        between[kept] += between[gone]
        between[:, kept] = between[kept]
        between[gone] = between[:, gone] = -np.inf
    return has_merged
