"""The terms that set groups apart, and those that rise or fall over time."""

from typing import Any

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.prepare.text.terms import TermMatrix

_PER_GROUP, _FOLLOWED = 25, 6
_FALSE_ALARM = 0.05


def documents_by_group(found: TermMatrix, codes: Array, size: int) -> Any:
    """A sparse array, by group and term, of the documents that have it. A code of -1 is in none."""
    from scipy import sparse

    rows = np.flatnonzero(codes >= 0)
    members = sparse.csr_array((np.ones(len(rows)), (codes[rows], rows)), (size, len(found)))
    return members @ (found.counts > 0).astype(float)


def _bar(tests: int) -> float:
    from scipy import special

    return float(-special.ndtri(_FALSE_ALARM / max(tests, 1)))


def telling_terms(found: TermMatrix, members: pl.Series, codes: Array) -> pl.DataFrame:
    """`score` is the root of the likelihood ratio, for the share of documents with the term."""
    from scipy.special import xlogy

    cells = documents_by_group(found, codes, len(members)).tocoo()
    inside, sizes = cells.data, np.bincount(codes, minlength=len(members))[cells.row]
    outside, others = found.documents[cells.col] - inside, len(found) - sizes

    def likelihood(hits: Array, tries: Array) -> Array:
        share = hits / np.maximum(tries, 1)
        return np.asarray(xlogy(hits, share) + xlogy(tries - hits, 1 - share))

    gain = (
        likelihood(inside, sizes)
        + likelihood(outside, others)
        - likelihood(inside + outside, sizes + others)
    )
    table = pl.DataFrame(
        {
            "at": cells.row,
            "group": members.gather(cells.row),
            "term": found.terms.gather(cells.col),
            "documents": inside.astype(np.int64),
            "share": inside / sizes,
            "share_elsewhere": outside / np.maximum(others, 1),
            "score": np.sqrt(2 * gain.clip(0)),
        }
    ).filter(pl.col("share") > pl.col("share_elsewhere"), others > 0)
    tests = int((found.documents >= 5).sum()) * len(members)
    table = table.with_columns(is_clear=pl.col("score") > _bar(tests))
    table = table.sort("at", pl.col("score").round(9), "term", descending=[False, True, False])
    return table.filter(pl.int_range(pl.len()).over("at") < _PER_GROUP).drop("at")


def over_time(
    found: TermMatrix, periods: pl.Series, codes: Array
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Shares by period for the terms that change most, or else the commonest; and those changes.

    A change is the largest difference between the share before a period and from it on.
    """
    common = np.arange(min(len(found.terms), 3000))
    hits = documents_by_group(found, codes, len(periods))[:, : len(common)].toarray()
    sizes = np.bincount(codes[codes >= 0], minlength=len(periods))[:, None]
    before, early = hits.cumsum(axis=0)[:-1], sizes.cumsum(axis=0)[:-1]
    total, count = hits.sum(axis=0), sizes.sum()
    shares = before / early, (total - before) / (count - early)
    turns = [np.arcsin(np.sqrt(each)) for each in shares]  # which evens out the variance
    scores = np.vstack(
        [2 * np.abs(turns[1] - turns[0]) / np.sqrt(1 / early + 1 / (count - early)), common * 0]
    )
    scores[:-1] *= np.minimum(early, count - early) * total >= 3 * count
    at, best = scores.argmax(axis=0), scores.max(axis=0)
    order = np.argsort(-best, kind="stable")
    changed = order[best[order] > _bar(2 * scores.size)][:_PER_GROUP]
    changes = pl.DataFrame(
        {
            "term": found.terms.gather(changed),
            "from": periods.gather(at[changed] + 1),
            "share_before": shares[0][at[changed], changed],
            "share_after": shares[1][at[changed], changed],
            "score": best[changed],
        }
    )
    shown = (changed if len(changed) else common)[:_FOLLOWED]
    trends = pl.DataFrame(
        {
            "term": found.terms.gather(shown.repeat(len(periods))),
            "period": pl.concat([periods] * len(shown)),
            "documents": hits[:, shown].T.ravel().astype(np.int64),
            "share": (hits[:, shown] / sizes).T.ravel(),
        }
    )
    return trends, changes
