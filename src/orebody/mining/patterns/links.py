"""What each recommender learns: weighted links from an item, or a pair of them, to other items."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from orebody.core.errors import LimitError
from orebody.core.kernels import Array
from orebody.core.pool import run_each
from orebody.core.progress import step
from orebody.mining.patterns import suggesting
from orebody.mining.patterns.baskets import Baskets
from orebody.mining.patterns.derive import EITHER, derive_rules
from orebody.mining.patterns.frequent import Frequent, Ranked, all_frequent
from orebody.mining.patterns.thresholds import Search

Method = Literal["rules", "similar", "hopfield"]

NEIGHBORS = 50
NEURONS = 500
SHRINK = 10  # baskets' worth of doubt in a similarity

_MOST_ITEMSETS = 300_000
_MOST_PAIRS = 20_000_000_000
_PAIRS_AT_ONCE = 10_000_000


@dataclass(frozen=True, eq=False)
class Links:
    method: Method
    ranked: Ranked  # of every item
    weights: csr_array  # a row a source and a column a rank; the first rows are single ranks
    pairs: Frequent | None = None  # for rules, whose rows are the sources

    def suggest(self, baskets: Baskets, top: int, asked: Array | None = None) -> "Suggested":
        """`asked` is an item's code for each basket, whose rating is to be predicted."""
        size, links, rank_of = len(baskets), self.weights, self.ranked.rank_of
        out = Suggested(
            np.full((size, top), -1, np.int32),
            np.zeros((size, top)),
            np.full((size, top), -1, np.int32),
            np.zeros((size, top + 1)),
        )
        tree = (
            (self.pairs.sets, self.pairs.children)
            if self.pairs
            else (np.empty((0, 4), np.int32), np.empty((0, 2), np.int32))
        )
        singles = len(self.pairs.ranked) if self.pairs else links.shape[0]
        shares = self.ranked.baskets.counts[self.ranked.code_of] / len(self.ranked.baskets)
        known: Any = (
            links.indptr.astype(np.int64),
            links.indices.astype(np.int32),
            links.data,
            singles,
            *tree,
        )
        held = baskets.offsets, rank_of[baskets.codes], strengths(baskets)
        wanted = rank_of[asked] if asked is not None else np.zeros(size, np.uint32)
        way = suggesting.WAYS.index(self.method)
        starts = range(0, size, 2000)
        run_each(
            lambda at: suggesting.suggest(
                at, min(at + 2000, size), held, known, shares, way, wanted, (*out,)
            ),
            starts,
        )
        return out


class Suggested(NamedTuple):
    """A row a basket, the best first."""

    ranks: Array  # -1 where no item is left
    scores: Array
    sources: Array  # the link that counted most; -1 for an item that is only popular
    departures: Array  # the predicted rating less the rater's mean; last, of the item asked about


def mean_ratings(baskets: Baskets, ratings: Array) -> Array:
    sizes = np.diff(baskets.offsets)
    sums = np.bincount(np.repeat(np.arange(len(baskets)), sizes), ratings, len(baskets))
    return np.asarray(sums / np.maximum(sizes, 1))


def strengths(baskets: Baskets) -> Array:
    """1 for each item in a basket, or its rating less the rater's mean."""
    if baskets.ratings is None:
        return np.ones(len(baskets.codes))
    means = mean_ratings(baskets, baskets.ratings)
    return np.asarray(baskets.ratings - np.repeat(means, np.diff(baskets.offsets)))


def learn(method: Method, baskets: Baskets, top: int) -> Links:
    """No basket may hold an item twice."""
    ranked, most = Ranked(baskets, 1), max(NEIGHBORS, 5 * top)
    if method == "rules":
        return _by_rules(ranked, most)
    shape = len(baskets), len(ranked)
    held = csr_array((strengths(baskets), ranked.rank_of[baskets.codes], baskets.offsets), shape)
    return Links(method, ranked, _similar(held, most) if method == "similar" else _hebbian(held))


def _by_rules(ranked: Ranked, most: int) -> Links:
    baskets = ranked.baskets
    search = Search(
        lambda count, room: all_frequent(Ranked(baskets, count), 3, room),
        len(baskets),
        "basket",
        "Use --method similar.",
    )
    frequent, _ = search.at(None, search.readable_count(_MOST_ITEMSETS))
    sides = np.full(len(frequent.ranked), EITHER)
    rules = derive_rules(frequent, np.flatnonzero(frequent.lengths > 1), sides, 0)
    given, then, both = frequent.counts[rules].astype(np.int64).T
    is_kept = (frequent.lengths[rules[:, 1]] == 1) & (both * len(baskets) > given * then)
    places, shape = (rules[is_kept, 0], rules[is_kept, 1]), (len(frequent.sets), len(ranked))
    weights = csr_array(((both / given)[is_kept], places), shape)
    return Links("rules", ranked, _strongest(weights, most), frequent)


def _similar(held: csr_array, most: int) -> csr_array:
    """The cosine of two items' columns, shrunk toward 0 where they have few baskets."""
    sizes, by_item = np.diff(held.indptr).astype(np.int64), held.T.tocsr()
    if (pairs := int(sizes @ sizes)) > _MOST_PAIRS:
        raise LimitError(
            f"The baskets hold {pairs:,} pairs of items, and similarity takes up to "
            f"{_MOST_PAIRS:,}. Use smaller baskets, such as orders, or --method rules."
        )
    norms = np.sqrt(np.bincount(held.indices, held.data**2, held.shape[1]))
    doubt = SHRINK * float(np.mean(held.data**2) or 1) if held.nnz else 1
    work = np.cumsum(np.bincount(held.indices, np.repeat(sizes, sizes), held.shape[1]))
    cuts = np.unique([0, *np.searchsorted(work, np.arange(0, pairs, _PAIRS_AT_ONCE)), len(work)])

    def block(span: tuple[int, int]) -> csr_array:
        products = by_item[slice(*span)] @ held
        rows = np.repeat(np.arange(*span), np.diff(products.indptr))
        products.data *= (rows != products.indices) / (
            norms[rows] * norms[products.indices] + doubt
        )
        progress.advance()
        return _strongest(products, most)

    with step("Comparing items", len(cuts) - 1) as progress:
        blocks = run_each(block, pairwise(cuts))
    return vstack(blocks, format="csr") if blocks else csr_array((0, 0))


def _hebbian(held: csr_array) -> csr_array:
    """Hebb's rule for sparse patterns: the covariance of each two of the commonest items."""
    neurons = held[:, :NEURONS]
    shares = neurons.sum(axis=0) / held.shape[0]
    weights = (neurons.T @ neurons).toarray() / held.shape[0] - np.outer(shares, shares)
    np.fill_diagonal(weights, 0)
    return csr_array(weights)


def _strongest(weights: csr_array, most: int) -> csr_array:
    """Each row's largest few that are above zero."""
    weights.data *= suggesting.are_strongest(weights.indptr.astype(np.int64), weights.data, most)
    weights.eliminate_zeros()
    return weights.copy()
