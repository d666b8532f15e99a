"""Rows that are odd as a whole, though each value may be ordinary."""

from collections.abc import Callable

import numpy as np

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.pool import run_each, threads
from orebody.core.words import listing
from orebody.mining.clusters.space import sample_rows
from orebody.mining.outliers.columns import Column, Flags

MOST_LEARNED = 20_000
NEIGHBORS = 20

_ROWS_A_COLUMN = 5
_RIDGE = 1e-6
_FARTHEST = 1e6  # deviations


def _bounded(scores: Array) -> Array:
    """A blank counts as the usual value."""
    return np.asarray(np.nan_to_num(scores).clip(-_FARTHEST, _FARTHEST))


def _squares(matrix: Array, center: Array, precision: Array) -> Array:
    return np.asarray((((matrix - center) @ precision) * (matrix - center)).sum(axis=1))


def _moments(rows: Array) -> tuple[Array, Array]:
    covariance = np.atleast_2d(np.cov(rows.T))
    return rows.mean(axis=0), covariance + _RIDGE * np.eye(len(covariance))


def robust_moments(matrix: Array, share: float) -> tuple[Array, Array]:
    """The center and covariance of that share of the rows which lie closest together.

    These are the concentration steps of Rousseeuw and Van Driessen (1999), from two fixed starts.
    """
    count, lengths = int(np.ceil(share * len(matrix))), np.linalg.norm(matrix, axis=1)
    found = []
    for start in (np.tanh(matrix), matrix / np.maximum(lengths, 1e-9)[:, None]):
        center, covariance = _moments(start)
        kept: Array = np.zeros(0)
        for _ in range(30):
            squares = _squares(matrix, center, np.linalg.inv(covariance))
            nearest = np.sort(np.argpartition(squares, count - 1)[:count])
            if np.array_equal(nearest, kept):
                break
            (center, covariance), kept = _moments(matrix[nearest]), nearest
        found.append((center, covariance))
    return min(found, key=lambda each: np.linalg.slogdet(each[1])[1])


def mahalanobis(columns: list[Column], limit: float, is_asked: bool, seed: int) -> Flags | None:
    """Scores are the normal deviates that are as rare as the distances.

    Unasked, it lets the data's own tail set the scale, since real rows are seldom normal.
    """
    from scipy import special

    usable = [
        each for each in columns if len(np.unique(each.values[:2000])) >= (3 if is_asked else 10)
    ]
    rows, width = len(columns[0].values) if columns else 0, len(usable)
    matrix = (
        _bounded(np.column_stack([each.scores for each in usable]))
        if width > 1
        else np.empty((0, 0))
    )
    is_blank = (
        np.column_stack([np.isnan(each.values) for each in usable]) if width > 1 else matrix > 0
    )
    whole = np.flatnonzero(~is_blank.any(axis=1))
    if width < 2 or len(whole) < (_ROWS_A_COLUMN * width if is_asked else 20 + 10 * width):
        if not is_asked:
            return None
        raise InputError(
            f"Mahalanobis distances need two columns of numbers, and {_ROWS_A_COLUMN} whole rows "
            f"for each. Here are {width} and {len(whole) if width > 1 else rows:,}."
        )
    sample = matrix[whole[sample_rows(len(whole), MOST_LEARNED, seed)]]
    center, covariance = robust_moments(sample, 0.75 if is_asked else 0.9)
    for _ in range(
        2
    ):  # take back every row that is not far out, which the first fit was too tight for
        squares = _squares(sample, center, np.linalg.inv(covariance))
        squares *= special.chdtri(width, 0.5) / max(np.median(squares), 1e-9)
        center, covariance = _moments(sample[squares <= special.chdtri(width, 0.001)])
    precision = np.linalg.inv(covariance)
    # A blank takes the value that the row's others suggest, so it adds no distance.
    for pattern in np.unique(is_blank[is_blank.any(axis=1)], axis=0)[:2000]:
        own, known = np.flatnonzero((is_blank == pattern).all(axis=1)), ~pattern
        slopes = np.linalg.solve(
            covariance[np.ix_(known, known)], covariance[np.ix_(known, pattern)]
        )
        matrix[np.ix_(own, pattern)] = (
            center[pattern] + (matrix[np.ix_(own, known)] - center[known]) @ slopes
        )
    squares = _squares(matrix, center, precision)
    tails = (0.5,) if is_asked else (0.5, 0.1, 0.03)
    squares /= max(
        1, *(np.quantile(squares, 1 - tail) / special.chdtri(width, tail) for tail in tails)
    )
    scores = ((squares / width) ** (1 / 3) - 1 + 2 / (9 * width)) / np.sqrt(
        2 / (9 * width)
    )  # Wilson and Hilferty
    flagged = np.flatnonzero(scores > limit)
    scales = np.sqrt(np.diag(precision))

    def reason(row: int) -> str:
        pulls = precision @ (matrix[row] - center)
        sizes = np.abs(pulls / scales)
        # Of two columns that are equally at odds, blame the one that is further out.
        at = int(np.argmax(np.where(sizes >= 0.9 * sizes.max(), np.abs(matrix[row]), -1)))
        column, expected = usable[at], matrix[row, at] - pulls[at] / precision[at, at]
        ties = np.abs(precision[at] / scales / scales[at]) * ~is_blank[row]
        others = [each for each in np.argsort(-ties).tolist() if each != at and ties[each] >= 0.2][
            :2
        ]
        if not others:
            return _farthest_values(usable, matrix[row], row)
        return (
            f"{column.stated(row)} is {'high' if matrix[row, at] > expected else 'low'} for "
            f"{listing(usable[each].stated(row) for each in others)}, where about "
            f"{column.show(column.value_at(expected, row))} is usual"
        )

    return Flags(flagged, scores[flagged], "mahalanobis", reason)


def _farthest_values(columns: list[Column], scores: Array, row: int) -> str:
    order = np.argsort(-np.abs(scores), kind="stable")[:3].tolist()
    if abs(scores[order[0]]) >= 3:
        return columns[int(order[0])].against_usual(row)
    parts = [
        f"{columns[at].stated(row)} ({'high' if scores[at] > 0 else 'low'})"
        for at in order
        if abs(scores[at]) >= 0.5 * abs(scores[order[0]]) and not np.isnan(columns[at].values[row])
    ]
    return f"Few rows are near {listing(parts)}"


def _plain_matrix(columns: list[Column]) -> Array:
    plain = np.column_stack([each.plain.scores for each in columns])
    return _bounded(plain)


def _in_parts(score: Callable[[Array], Array], matrix: Array) -> Array:
    parts = np.array_split(matrix, min(len(matrix), max(threads(), len(matrix) // 20_000)))
    return np.concatenate(run_each(score, parts))


def isolated(columns: list[Column], limit: float, seed: int) -> Flags:
    """A score near 1 takes few random cuts to isolate, and one near 0.5 or under takes many."""
    from sklearn.ensemble import IsolationForest

    matrix = _plain_matrix(columns)
    forest = IsolationForest(n_estimators=200, random_state=seed % 2**32)
    forest.fit(matrix[sample_rows(len(matrix), 5 * MOST_LEARNED, seed)])
    scores = -_in_parts(forest.score_samples, matrix)
    rows = np.flatnonzero(scores > limit)
    return Flags(
        rows, scores[rows], "forest", lambda row: _farthest_values(columns, matrix[row], row)
    )


def locally_thin(columns: list[Column], limit: float, seed: int) -> Flags:
    """The local outlier factor: how much thinner the rows are around one than around its neighbors.

    Equal rows count once, or their neighbors would be infinitely thin beside them.
    """
    from sklearn.neighbors import LocalOutlierFactor

    matrix = _plain_matrix(columns)
    distinct, places = np.unique(matrix, axis=0, return_inverse=True)
    learned = sample_rows(len(distinct), MOST_LEARNED, seed)
    if len(learned) < 4:
        raise InputError("The local outlier factor needs at least 4 different rows.")
    search = LocalOutlierFactor(min(NEIGHBORS, len(learned) // 2), novelty=True).fit(
        distinct[learned]
    )
    factors = (
        -_in_parts(search.score_samples, distinct)
        if len(learned) < len(distinct)
        else np.empty(len(distinct))
    )
    factors[learned] = -search.negative_outlier_factor_
    scores = factors[places.ravel()]
    rows = np.flatnonzero(scores > limit)

    def reason(row: int) -> str:
        near = np.median(distinct[learned[search.kneighbors(matrix[row : row + 1])[1][0]]], axis=0)
        gaps = np.abs(matrix[row] - near) * [not np.isnan(each.values[row]) for each in columns]
        column = columns[at := int(gaps.argmax())]
        own, group = column.plain, column.group_of(row)
        usual = column.show(own.middles[group] + near[at] * own.spreads[group])
        return f"{column.stated(row)} is far from the {usual} of the rows most like it"

    return Flags(rows, scores[rows], "lof", reason)
