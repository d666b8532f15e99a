"""The rows of a regression boiled down to one small triangle, block by block."""

from collections.abc import Sequence

import numpy as np

from orebody.core.errors import LimitError
from orebody.mining.regression.terms import Design
from orebody.models.goal import Array
from orebody.models.problem import Problem

_FEW_ROWS = 5000
_WORST_CONDITION = 1e6  # of the products; ten digits are then left
_REDUNDANT = 1e-7  # of a term's length: the part that the terms before it do not give


def triangle_of(design: Design, problem: Problem, amounts: Array | None = None) -> Array:
    """R of the QR factoring of the weighted terms, with any amounts as a last column.

    Sums of products give it several times faster than reflections, but square the condition.
    """
    count, spare = len(problem.outcomes), amounts is not None
    center = 0.0 if amounts is None else float(amounts[:: count // 1000 + 1].mean())

    def weighted(block: Array, rows: slice) -> Array:
        if amounts is not None:
            np.subtract(amounts[rows], center, out=block[-1])
        if problem.weights is not None:
            block *= np.sqrt(problem.weights[rows])
        return block

    def products(block: Array, rows: slice) -> Array:
        return np.asarray(weighted(block, rows) @ block.T)

    def reflected(block: Array, rows: slice) -> Array:
        return np.asarray(np.linalg.qr(weighted(block, rows).T, "r"))

    columns, found = problem.columns_by_name, None
    if count > _FEW_ROWS:
        found = _from_products(sum(design.over_blocks(columns, count, products, spare=spare)))
    if found is None:
        found = merged(design.over_blocks(columns, count, reflected, spare=spare))
    if not np.abs(found).max() < 1e140 or not np.isfinite(design.expansion).all():
        raise LimitError("The terms grow too large to compute with. Scale their columns down.")
    found[0, -1] += center * found[0, 0]
    return found


def merged(triangles: Sequence[Array]) -> Array:
    """The square triangle of all the rows, from those of their parts."""
    width = triangles[0].shape[1]
    return np.asarray(np.linalg.qr(np.vstack([*triangles, np.zeros((width, width))]), "r"))


def _from_products(products: Array | int) -> Array | None:
    lengths = np.sqrt(np.diagonal(products))
    if not ((lengths > 1e-140) & (lengths < 1e140)).all():
        return None
    cosines = products / np.outer(lengths, lengths)
    spectrum = np.linalg.eigvalsh(cosines)
    if spectrum[0] * _WORST_CONDITION < spectrum[-1]:
        return None
    return np.asarray(np.linalg.cholesky(cosines).T * lengths)


def redundant_terms(triangle: Array) -> dict[int, list[int]]:
    """Each term that earlier ones give exactly, and those. It takes a triangle of terms alone."""
    lengths = np.linalg.norm(triangle, axis=0)
    if (np.abs(triangle.diagonal()) > _REDUNDANT * lengths).all():
        return {}
    units = triangle / np.where(lengths > 0, lengths, 1)
    basis, kept, found = np.empty_like(units), list[int](), []
    for at, rest in enumerate(units.T):
        spanned = basis[: len(kept)]
        for _ in range(2):  # the second time removes what rounding left
            rest = rest - (spanned @ rest) @ spanned
        if (length := np.linalg.norm(rest)) > _REDUNDANT:
            basis[len(kept)] = rest / length
            kept.append(at)
        else:
            found.append(at)
    parts = np.abs(np.linalg.lstsq(units[:, kept], units[:, found])[0]) > 1e-5
    return {
        at: [kept[each] for each in np.flatnonzero(own) if each]
        for at, own in zip(found, parts.T, strict=True)
    }


def spreads_of(design: Design, triangle: Array) -> Array:
    """The standard deviation of each plain term."""
    terms = triangle[: len(design), : len(design)].copy()
    terms[1:, np.linalg.norm(terms[1:], axis=0) < 1e-12 * np.abs(terms[0])] = 0  # mere rounding
    plain = terms @ np.linalg.inv(design.expansion)  # triangular, so its zeros stay exact
    return np.asarray(np.linalg.norm(plain[1:], axis=0) / abs(terms[0, 0]))
