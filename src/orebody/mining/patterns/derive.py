"""Deriving association rules from frequent itemsets (Agrawal and Srikant, 1994)."""

import numpy as np

from orebody.core.errors import LimitError
from orebody.core.kernels import Array, kernel
from orebody.core.pool import run_each, spans
from orebody.mining.patterns.eclat import COUNT, ITEM, LENGTH, PARENT
from orebody.mining.patterns.frequent import MOST_PATTERNS, Frequent


def derive_rules(frequent: Frequent, min_confidence: float) -> Array:
    """Each rule as three rows of `frequent.sets`: its antecedent, its consequent and both."""
    children = _child_spans(frequent.sets)

    def derive(span: tuple[int, int]) -> Array | None:
        room = np.empty((MOST_PATTERNS, 3), np.int32)
        size = _derive(frequent.sets, children, *span, min_confidence, room)
        return room[:size].copy() if size >= 0 else None

    parts = run_each(derive, spans(len(frequent), 5000))
    whole = [part for part in parts if part is not None]
    if len(whole) < len(parts) or sum(map(len, whole)) > MOST_PATTERNS:
        raise LimitError(
            f"There are more than {MOST_PATTERNS:,} such rules. Limit their length with "
            "--max-length 3, or raise --min-support or --min-confidence."
        )
    return np.concatenate(whole)


@kernel
def _child_spans(sets: Array) -> Array:
    children = np.zeros((len(sets), 2), np.int32)
    for row in range(len(sets)):
        parent = sets[row, PARENT]
        if parent >= 0:
            if not children[parent, 1]:
                children[parent, 0] = row
            children[parent, 1] = row + 1
    return children


@kernel
def _find(sets: Array, children: Array, path: Array, chosen: int) -> int:
    """The row of the subset of `path` whose positions are the bits of `chosen`."""
    row = -1
    for at in range(len(path)):
        if not chosen >> at & 1:
            continue
        if row < 0:
            row = path[at]
            continue
        row, high = children[row, 0], children[row, 1] - 1
        while row < high:
            middle = (row + high) // 2
            if sets[middle, ITEM] < path[at]:
                row = middle + 1
            else:
                high = middle
    return row


@kernel
def _derive(
    sets: Array, children: Array, start: int, stop: int, min_confidence: float, rules: Array
) -> int:
    total = 0
    items, stack = np.empty(64, np.int64), np.empty((64 * 64, 2), np.int64)
    for whole in range(start, stop):
        path, row = items[: sets[whole, LENGTH]], whole
        for at in range(len(path) - 1, -1, -1):
            path[at], row = sets[row, ITEM], sets[row, PARENT]
        everything = (1 << len(path)) - 1
        stack[0, 0], stack[0, 1], waiting = 0, 0, 1
        # Moving an item to the consequent never raises confidence, so only rules that hold grow.
        while waiting:
            waiting -= 1
            smaller, first = stack[waiting, 0], stack[waiting, 1]
            for at in range(first, len(path)):
                then = smaller | 1 << at
                if then == everything:
                    continue
                given = _find(sets, children, path, everything ^ then)
                if sets[whole, COUNT] / sets[given, COUNT] < min_confidence:
                    continue
                if total == len(rules):
                    return -1
                rules[total, 0], rules[total, 2] = given, whole
                rules[total, 1] = _find(sets, children, path, then)
                total += 1
                stack[waiting, 0], stack[waiting, 1] = then, at + 1
                waiting += 1
    return total
