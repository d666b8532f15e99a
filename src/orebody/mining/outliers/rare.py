"""Members of a category, and pairs of them, that hardly ever occur."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from orebody.core.kernels import Array
from orebody.core.words import counted
from orebody.mining.outliers.columns import Flags
from orebody.models.reasons import value_text
from orebody.prepare.encoding import Feature

USUAL_LIMIT = 3.0  # about one row in 90
MOST_COLUMNS = 60

_BY_CHANCE = 0.02  # that any pair of unrelated columns is flagged
_MOST_RARE = 0.01  # of the rows; more, and rare members are just what the column is like
_FEWEST_SHORT = 10  # times fewer than expected


def _rarity(counts: Array, among: Array | int) -> Array:
    """About the normal deviate that is as rare."""
    return np.asarray(np.sqrt(2 * np.log(np.maximum(among / np.maximum(counts, 1), 1))))


def rare_values(features: list[Feature], columns: list[Array], limit: float) -> Iterator[Flags]:
    rows = len(columns[0]) if columns else 0
    for feature, codes in zip(features, columns, strict=True):
        counts = np.bincount(codes)
        scores = _rarity(counts, rows)
        is_rare = (scores > limit) & (counts * 20 <= np.median(counts[codes[:: rows // 5000 + 1]]))
        is_rare &= counts <= max(2, rows // 2000)
        is_rare[len(feature.members) :] = False
        if 0 < counts[is_rare].sum() <= max(2, _MOST_RARE * rows) and is_rare.sum() * 2 <= len(
            counts
        ):
            yield _of_member(feature, codes, counts, np.flatnonzero(is_rare[codes]), scores)
    pairs = list(combinations(zip(features, columns, strict=True), 2))
    cells = sum((len(a.members) + 1) * (len(b.members) + 1) for (a, _), (b, _) in pairs)
    for first, second in pairs:
        yield _of_pair(first, second, limit, _BY_CHANCE / cells)


def _of_member(feature: Feature, codes: Array, counts: Array, rows: Array, scores: Array) -> Flags:
    def reason(row: int) -> str:
        member = f"{feature.name} = {value_text(feature, codes[row])}"
        return f"{member} is in only {counts[codes[row]]:,} of {len(codes):,} rows"

    return Flags(rows, scores[codes[rows]], "rare", reason)


def _of_pair(
    first: tuple[Feature, Array], second: tuple[Feature, Array], limit: float, bar: float
) -> Flags:
    from scipy import special

    (a, down), (b, across) = first, second
    shape = len(a.members) + 1, len(b.members) + 1
    cells = down.astype(np.int32) * shape[1] + across
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    sides = counts.sum(axis=1)[:, None], counts.sum(axis=0)
    expected, scores = sides[0] * sides[1] / len(cells), _rarity(counts, np.minimum(*sides))
    is_rare = (counts > 0) & (counts * _FEWEST_SHORT <= expected) & (scores > limit * 0.85)
    is_rare[is_rare] = special.pdtr(counts[is_rare], expected[is_rare]) < bar
    rows = np.flatnonzero(is_rare.ravel()[cells]) if is_rare.any() else np.zeros(0, int)

    def reason(row: int) -> str:
        cell = down[row], across[row]
        return (
            f"{a.name} = {value_text(a, cell[0])} goes with {b.name} = {value_text(b, cell[1])} in "
            f"only {counted(int(counts[cell]), 'row')}, where {expected[cell]:,.0f} would by chance"
        )

    return Flags(rows, scores[down[rows], across[rows]], "rare", reason)
