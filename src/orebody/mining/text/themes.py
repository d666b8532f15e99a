"""Topics as a non-negative factoring of the documents' TF-IDF weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.progress import step
from orebody.mining.clusters.space import sample_rows
from orebody.models.solvers import unsettled_allowed
from orebody.prepare.text.terms import TermMatrix

MOST_LEARNED, MOST_TERMS = 20_000, 5000

_MOST_CHOSEN, _CLEAR_GAP = 12, 1.12


@dataclass(frozen=True, eq=False)
class Themes:
    """The largest topic first."""

    found: TermMatrix
    terms: Array  # those of `found` that took part
    loadings: Array  # by topic and term, each adding up to 1
    weights: Array  # by document and topic
    is_count_clear: bool

    @cached_property
    def main(self) -> Array:
        """Each document's strongest topic, or -1 if it has none of the terms."""
        return np.where(self.weights.any(axis=1), self.weights.argmax(axis=1), -1)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.main + 1, minlength=len(self.loadings) + 1)[1:]

    def top_terms(self, topic: int, count: int) -> list[tuple[str, float]]:
        own = self.loadings[topic]
        order = [
            at for at in np.argsort(-own.round(12), kind="stable")[:count].tolist() if own[at] > 0
        ]
        return [(self.found.terms[int(self.terms[at])], float(own[at])) for at in order]

    @cached_property
    def names(self) -> list[str]:
        return [
            ", ".join(term for term, _ in self.top_terms(at, 3)) for at in range(len(self.loadings))
        ]

    def typical(self, topic: int, count: int) -> Array:
        own = np.flatnonzero(self.main == topic)
        return np.asarray(
            own[np.argsort(-self.weights[own, topic].round(9), kind="stable")[:count]]
        )


def themes_of(found: TermMatrix, k: int | None, seed: int, most: int = _MOST_CHOSEN) -> Themes:
    from sklearn.decomposition import NMF
    from sklearn.preprocessing import normalize

    is_shared = found.documents >= min(2, found.documents.max())
    terms = np.flatnonzero(is_shared & (found.documents <= max(0.6 * len(found), 2)))[:MOST_TERMS]
    limit = min(len(terms), len(found))
    if limit < max(k or 2, 1):
        raise InputError(
            f"{k or 2} topics need as many rows and shared terms, and there are {len(found):,} and "
            f"{len(terms):,}."
        )
    weights = normalize(found.matrix("log")[:, terms].multiply(found.idf[terms] + 1).tocsr())
    sample = weights[sample_rows(len(found), MOST_LEARNED, seed)]
    with (
        step("Finding topics"),
        unsettled_allowed(),
        np.errstate(invalid="ignore", divide="ignore"),
    ):
        count, is_clear = (k, True) if k else _how_many(sample, min(most, limit - 1), seed)
        model = NMF(count, init="nndsvda", max_iter=300, random_state=seed % 2**32).fit(sample)
        lengths = np.linalg.norm(model.components_, axis=1)
        amounts = model.transform(weights) * lengths * (np.diff(weights.indptr) > 0)[:, None]
    sizes = np.bincount(amounts.argmax(axis=1)[amounts.any(axis=1)], minlength=count)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    loadings = model.components_[order]
    return Themes(
        found, terms, loadings / loadings.sum(axis=1, keepdims=True), amounts[:, order], is_clear
    )


def _how_many(weights: Any, most: int, seed: int) -> tuple[int, bool]:
    """Where the singular values last drop clearly, or else a number that suits the corpus."""
    from sklearn.utils.extmath import randomized_svd

    if most < 3:
        return 2, False
    sizes = randomized_svd(weights, most + 1, n_iter=7, random_state=seed % 2**32)[1]
    drops = (sizes[1:-1] + 1e-3 * sizes[0]) / (sizes[2:] + 1e-3 * sizes[0])
    if drops.max() >= _CLEAR_GAP:
        return 2 + int(drops.argmax()), True
    return int(np.clip(np.sqrt(weights.shape[0]) / 4, 2, min(most, 8))), False
