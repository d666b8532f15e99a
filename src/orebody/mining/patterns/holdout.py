"""Testing a recommender: hide one item of a basket that it did not learn from, and look for it."""

from dataclasses import dataclass, replace

import numpy as np

from orebody.core.kernels import Array, read_only
from orebody.core.progress import step
from orebody.mining.patterns.baskets import Baskets
from orebody.mining.patterns.links import Links, Method, learn, mean_ratings

FOLDS = 5
ENOUGH = 5000  # baskets tested


@dataclass(frozen=True, eq=False)
class Trial:
    hits: Array  # for each hidden item that was liked: a column for the method, one for popularity
    errors: Array  # for each hidden rating: of the method, and of the item's mean


def try_out(method: Method, baskets: Baskets, top: int, seed: int) -> Trial:
    rng = np.random.default_rng(seed)
    order = rng.permutation(np.flatnonzero(np.diff(baskets.offsets) > 1))
    folds = [each[:ENOUGH] for each in np.array_split(order, FOLDS) if 0 < len(each) < len(baskets)]
    folds = folds[: -(-ENOUGH // len(folds[0]))] if folds else []
    hits, errors = [np.empty((0, 2), np.bool_)], [np.empty((0, 2))]
    with step("Testing on held-out baskets", len(folds)) as progress:
        for tested in folds:
            links = learn(method, baskets.only(np.delete(np.arange(len(baskets)), tested)), top)
            own = _test(links, baskets.only(tested), top, rng)
            hits.append(own.hits)
            errors.append(own.errors)
            progress.advance()
    return Trial(np.concatenate(hits), np.concatenate(errors))


def _test(links: Links, whole: Baskets, top: int, rng: np.random.Generator) -> Trial:
    places = rng.integers(whole.offsets[:-1], whole.offsets[1:])
    hidden = whole.codes[places]
    shown = replace(
        whole,
        offsets=whole.offsets - np.arange(len(whole) + 1),
        codes=read_only(np.delete(whole.codes, places)),
        ratings=None if whole.ratings is None else np.delete(whole.ratings, places),
    )
    ours, wanted = links.suggest(shown, top, hidden), links.ranked.rank_of[hidden][:, None]
    popular = replace(links, method="similar", weights=links.weights[:0], pairs=None)
    hits = np.column_stack(
        [(each.ranks == wanted).any(axis=1) for each in (ours, popular.suggest(shown, top))]
    )
    learned = links.ranked.baskets
    if whole.ratings is None or shown.ratings is None or learned.ratings is None:
        return Trial(hits, np.empty((0, 2)))
    truth, means = whole.ratings[places], mean_ratings(shown, shown.ratings)
    predicted = (means + ours.departures[:, -1]).clip(learned.ratings.min(), learned.ratings.max())
    sums, counts = np.bincount(learned.codes, learned.ratings, len(learned.items)), learned.counts
    usual = np.where(counts, sums / np.maximum(counts, 1), learned.ratings.mean())[hidden]
    return Trial(hits[truth >= means], np.column_stack([predicted - truth, usual - truth]))
