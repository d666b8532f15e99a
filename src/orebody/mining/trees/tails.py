"""The logarithms of chi-square and F tail probabilities, and of Bonferroni's multipliers.

On a large table the probabilities themselves are too small for a float, and CHAID must still
compare them. The expansions are those of Abramowitz and Stegun, 6.5.29, 6.5.31 and 26.5.8.
"""

import math

from orebody.core.kernels import Array, helper

_PRECISION, _TINY, _MOST_TERMS = 1e-15, 1e-300, 100_000


@helper
def log_chi_square_tail(statistic: float, freedom: float) -> float:
    if statistic <= 0 or freedom <= 0:
        return 0.0
    a, x = freedom / 2, statistic / 2
    log_front = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:
        term = total = 1 / a
        while term > total * _PRECISION:
            a += 1
            term *= x / a
            total += term
        return math.log1p(-total * math.exp(log_front))
    state = x + 1 - a, x + 1 - a, 0.0
    for n in range(1, _MOST_TERMS):
        before, state = state[0], _extended(state, n * (a - n), x + 2 * n + 1 - a)
        if abs(state[0] / before - 1) < _PRECISION:
            break
    return log_front - math.log(state[0])


@helper
def log_f_tail(statistic: float, between: float, within: float) -> float:
    if statistic <= 0 or within <= 0:
        return 0.0
    a, b = within / 2, between / 2
    x, y = a / (a + b * statistic), b * statistic / (a + b * statistic)
    log_front = a * math.log(x) + b * math.log(y) + math.lgamma(a + b)
    log_front -= math.lgamma(a) + math.lgamma(b)
    if x < (a + 1) / (a + b + 2):
        return log_front - math.log(a * _beta_fraction(a, b, x))
    return math.log1p(-math.exp(log_front) / (b * _beta_fraction(b, a, y)))


@helper
def _beta_fraction(a: float, b: float, x: float) -> float:
    state = 1.0, 1.0, 0.0
    for m in range(_MOST_TERMS):
        before, even = state[0], a + 2 * m
        state = _extended(state, -(a + m) * (a + b + m) * x / (even * (even + 1)), 1.0)
        state = _extended(state, (m + 1) * (b - m - 1) * x / ((even + 1) * (even + 2)), 1.0)
        if abs(state[0] / before - 1) < _PRECISION:
            break
    return state[0]


@helper
def _extended(
    state: tuple[float, float, float], above: float, beside: float
) -> tuple[float, float, float]:
    """A continued fraction's value after one more term, with the two ratios of Lentz's method."""
    value, numerators, denominators = state
    numerators = beside + above / numerators or _TINY
    denominators = 1 / (beside + above * denominators or _TINY)
    return value * numerators * denominators, numerators, denominators


@helper
def log_ways_in_order(categories: int, groups: int, one_floats: bool) -> float:
    """The ways to merge neighbors into so many groups (Kass, 1980)."""
    ways = math.lgamma(categories) - math.lgamma(groups) - math.lgamma(categories - groups + 1)
    if one_floats:
        ways += math.log((groups - 1 + groups * (categories - groups)) / (categories - 1))
    return ways


@helper
def log_ways_in_any_order(categories: int, groups: int, room: Array) -> float:
    """Stirling's number of the second kind, by its recurrence."""
    for parts in range(groups):
        room[parts] = -math.inf if parts else 0.0
    for items in range(2, categories + 1):
        for parts in range(min(items, groups), 1, -1):
            joins, alone = room[parts - 1] + math.log(parts), room[parts - 2]
            room[parts - 1] = max(joins, alone) + math.log1p(math.exp(-abs(joins - alone)))
    return room[groups - 1]  # type: ignore[no-any-return]
