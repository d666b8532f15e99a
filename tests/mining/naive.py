"""Slow, obvious twins of the kernels."""

from collections import Counter
from fractions import Fraction
from itertools import combinations


def subsets(items, shortest=1):
    return (each for size in range(shortest, len(items) + 1) for each in combinations(items, size))


def itemsets(baskets, min_count, max_length=None):
    counts = Counter(each for basket in baskets for each in subsets(sorted(set(basket))))
    return {
        items: count
        for items, count in counts.items()
        if count >= min_count and len(items) <= (max_length or len(items))
    }


def rules(baskets, min_count, min_confidence):
    """{(antecedent, consequent): (count, confidence, lift)}"""
    counts, found = itemsets(baskets, min_count), {}
    for items, count in counts.items():
        for given in subsets(items):
            then = tuple(item for item in items if item not in given)
            confidence = Fraction(count, counts[given])
            if then and confidence >= Fraction(str(min_confidence)):
                found[given, then] = (
                    count,
                    float(confidence),
                    float(confidence * len(baskets) / counts[then]),
                )
    return found


def impurity(labels):
    """Gini impurity times rows."""
    squares = sum(count * count for count in Counter(labels).values())
    return len(labels) - Fraction(squares, len(labels) or 1)


def gain(left, right):
    return impurity(left + right) - impurity(left) - impurity(right)


def two_way_splits(values, labels):
    """Every (left labels, right labels) that CART may consider for one column."""
    rows = list(zip(values, labels, strict=True))
    if any(isinstance(value, str) for value in values):
        for group in subsets(list(dict.fromkeys(values))):
            yield [y for x, y in rows if x in group], [y for x, y in rows if x not in group]
        return
    filled = [(x, y) for x, y in rows if x is not None]
    for cut in {x for x, _ in filled}:
        yield [y for x, y in filled if x <= cut], [y for x, y in filled if x > cut]
    yield [y for _, y in filled], [y for x, y in rows if x is None]


def best_gain(values, labels, min_leaf):
    allowed = (
        sides for sides in two_way_splits(values, labels) if min(map(len, sides)) >= min_leaf
    )
    return max((gain(*sides) for sides in allowed), default=0)


def cheapest_subtree(tree, risk, alpha, node=0):
    """(cost, leaves) of the smallest subtree with the least risk + alpha × leaves."""
    below = [cheapest_subtree(tree, risk, alpha, child) for child in tree.children(node)]
    options = [(risk[node] + alpha, 1)] + (
        [tuple(map(sum, zip(*below, strict=True)))] if below else []
    )
    return min(options)
