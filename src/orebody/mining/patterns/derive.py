"""Deriving association rules from frequent itemsets (Agrawal and Srikant, 1994)."""

import numpy as np

from orebody.core.errors import LimitError
from orebody.core.kernels import Array, kernel
from orebody.core.pool import run_each, spans
from orebody.mining.patterns.frequent import Frequent
from orebody.mining.patterns.prefix_tree import COUNT, subset, trace
from orebody.mining.patterns.thresholds import MOST_PATTERNS

# The sides that an item may stand on, as bits.
GIVEN, THEN, EITHER = 1, 2, 3


def derive_rules(frequent: Frequent, wholes: Array, sides: Array, min_confidence: float) -> Array:
    """Each rule as three rows of `frequent.sets`: its antecedent, its consequent and both.

    `wholes` are the rows to split, and `sides` is by rank.
    """
    tree = frequent.sets, frequent.children

    def derive(span: tuple[int, int]) -> Array | None:
        room = np.empty((MOST_PATTERNS, 3), np.int32)
        size = _derive(*tree, wholes[slice(*span)], sides, min_confidence, room)
        return room[:size].copy() if size >= 0 else None

    parts = run_each(derive, spans(len(wholes), 5000))
    whole = [part for part in parts if part is not None]
    if len(whole) < len(parts) or sum(map(len, whole)) > MOST_PATTERNS:
        raise LimitError(
            f"There are more than {MOST_PATTERNS:,} such rules. Limit their length with "
            "--max-length 3, or raise --min-support or --min-confidence."
        )
    return np.concatenate(whole)


@kernel
def _derive(
    sets: Array, children: Array, wholes: Array, sides: Array, min_confidence: float, rules: Array
) -> int:
    total = 0
    path, stack = np.empty(64, np.int64), np.empty((64 * 64, 2), np.int64)
    for whole in wholes:
        length = trace(sets, whole, path)
        everything, may_be_given, may_be_then = (1 << length) - 1, 0, 0
        for at in range(length):
            may_be_given |= (sides[path[at]] & GIVEN) << at
            may_be_then |= (sides[path[at]] >> 1) << at
        stack[0, 0], stack[0, 1] = everything ^ may_be_given, 0
        waiting = int(may_be_given | may_be_then == everything)
        # Moving an item to the consequent never raises confidence, so only rules that hold grow.
        while waiting:
            waiting -= 1
            then, first = stack[waiting, 0], stack[waiting, 1]
            if then == everything:
                continue
            if then:
                given = subset(sets, children, path, length, everything ^ then)
                if sets[whole, COUNT] / sets[given, COUNT] < min_confidence:
                    continue
                if total == len(rules):
                    return -1
                rules[total, 0], rules[total, 2] = given, whole
                rules[total, 1] = subset(sets, children, path, length, then)
                total += 1
            for at in range(first, length):
                if (may_be_given & may_be_then) >> at & 1:
                    stack[waiting, 0], stack[waiting, 1] = then | 1 << at, at + 1
                    waiting += 1
    return total
