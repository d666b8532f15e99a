"""Slow, obvious twins of the kernels."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise

from scipy import special, stats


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


def condensed(counts, keep, contains):
    """The closed or maximal patterns among these."""
    return {
        own: count
        for own, count in counts.items()
        if keep == "all"
        or not any(
            other != own and contains(other, own) and (keep == "maximal" or theirs == count)
            for other, theirs in counts.items()
        )
    }


def occurrences(events, min_gap, max_gap, window):
    """Every way to pick a pattern from (time, item) pairs, with the times of its events."""
    for picked in subsets(sorted(set(events))):
        times = sorted({time for time, _ in picked})
        gaps = [later - earlier for earlier, later in pairwise(times)]
        if times[-1] - times[0] <= window and all(min_gap <= gap <= max_gap for gap in gaps):
            yield tuple(tuple(item for at, item in picked if at == time) for time in times), times


def sequences(histories, min_count, min_gap=0, max_gap=math.inf, window=math.inf):
    """{pattern: for each sequence that holds it, the last gap when it is first completed}"""
    found = {}
    for events in histories:
        firsts = {}
        for pattern, times in occurrences(events, min_gap, max_gap, window):
            own = times[-1], times[-1] - times[-2:][0]
            firsts[pattern] = min(firsts.get(pattern, own), own)
        for pattern, (_, delay) in firsts.items():
            found.setdefault(pattern, []).append(delay)
    return {pattern: delays for pattern, delays in found.items() if len(delays) >= min_count}


def has_in_order(longer, shorter):
    events = iter(longer)
    return all(any(set(own) <= set(each) for each in events) for own in shorter)


def gini(labels):
    """Like the three below, times rows."""
    return len(labels) - sum(count * count for count in Counter(labels).values()) / (
        len(labels) or 1
    )


def entropy(labels):
    return sum(count * math.log2(len(labels) / count) for count in Counter(labels).values())


def errors(labels):
    return len(labels) - max(Counter(labels).values(), default=0)


def variance(amounts):
    mean = sum(amounts) / (len(amounts) or 1)
    return sum((each - mean) ** 2 for each in amounts)


IMPURITIES = {each.__name__: each for each in (gini, entropy, errors, variance)}


def gain(sides, impurity):
    return impurity([each for side in sides for each in side]) - sum(map(impurity, sides))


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


def best_gain(values, labels, min_leaf, impurity):
    allowed = (
        sides for sides in two_way_splits(values, labels) if min(map(len, sides)) >= min_leaf
    )
    return max((gain(sides, impurity) for sides in allowed), default=0)


def cheapest_subtree(tree, risk, alpha, node=0):
    """(cost, leaves) of the smallest subtree with the least risk + alpha × leaves."""
    below = [cheapest_subtree(tree, risk, alpha, child) for child in tree.children(node)]
    options = [(risk[node] + alpha, 1)] + (
        [tuple(map(sum, zip(*below, strict=True)))] if below else []
    )
    return min(options)


def p_value(groups):
    """Of the F test if the outcomes are floats, else of chi-square."""
    kinds = sorted({each for group in groups for each in group})
    if isinstance(kinds[0], float):
        return stats.f_oneway(*groups).pvalue
    table = [[group.count(kind) for kind in kinds] for group in groups]
    return stats.chi2_contingency(table, correction=False).pvalue


def chaid_split(values, outcomes, is_ordered, alpha=0.05):
    """The merged groups of a column and their adjusted p-value, by trying every pair each time."""
    members = sorted(set(values), key=lambda value: (value is None, value))
    groups = [[member] for member in members]

    def outcomes_of(group):
        return [y for x, y in zip(values, outcomes, strict=True) if x in group]

    while len(groups) > 2:
        pairs = {
            (a, b): p_value([outcomes_of(groups[a]), outcomes_of(groups[b])])
            for a, b in combinations(range(len(groups)), 2)
            if not is_ordered or b == a + 1 or groups[b] == [None]
        }
        a, b = max(pairs, key=pairs.get)
        if pairs[a, b] <= alpha:
            break
        groups[a] += groups.pop(b)
    c, r = len(members), len(groups)
    if not is_ordered:
        ways = special.stirling2(c, r, exact=True)
    elif None in members:
        ways = math.comb(c - 2, r - 2) + r * math.comb(c - 2, r - 1)
    else:
        ways = math.comb(c - 1, r - 1)
    return groups, ways * p_value(list(map(outcomes_of, groups)))
