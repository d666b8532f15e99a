"""How much a split tells of a class, or of an amount."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from orebody.core.errors import LimitError
from orebody.core.kernels import Array
from orebody.core.words import quoted
from orebody.mining.ranking.splits import Split
from orebody.prepare.association import between_groups, chi_square, contingency

_MOST_COUNTS = 20_000_000


@dataclass(frozen=True, eq=False)
class Scored:
    name: str
    description: str
    scores: dict[str, float]
    branches: pl.DataFrame  # branch, rows, and what it has left: entropy or variance


def entropy(counts: Array) -> Array:
    """In bits, along the last axis."""
    shares = counts / counts.sum(axis=-1, keepdims=True)
    return np.asarray(special.entr(shares).sum(axis=-1) / np.log(2))


def for_classes(split: Split, labels: Array, classes: int) -> Scored:
    if len(split.labels) * classes > _MOST_COUNTS:
        raise LimitError(
            f"{quoted(split.feature.name)} has {len(split.labels):,} values, too many for "
            f"{classes:,} classes. Leave it out with --ignore."
        )
    counts = contingency(split.branch, labels, classes)
    rows, left = counts.sum(axis=1), entropy(counts)
    gain = max(0.0, float(entropy(counts.sum(axis=0)) - np.average(left, weights=rows)))
    errors = rows - counts.max(axis=1)
    statistic, freedom = chi_square(counts)[:2] if len(rows) > 1 else (0.0, 0)
    scores = {
        "gain": gain,
        "gain_ratio": gain / float(entropy(rows)) if freedom else 0.0,
        "errors": int(errors.sum()),
        "chi_square": statistic,
        "p_value": _adjusted(special.chdtrc(freedom, statistic) if freedom else 1, split),
    }
    return _scored(split, scores, {"rows": rows, "entropy": left, "errors": errors})


def for_amounts(split: Split, amounts: Array) -> Scored:
    rows, middle = np.bincount(split.branch), amounts.mean()
    centered = amounts - middle
    means = np.bincount(split.branch, centered) / rows
    squares = np.bincount(split.branch, (centered - means[split.branch]) ** 2)
    share, p_value = between_groups(split.branch, amounts)
    scores = {
        "variance_reduction": share * float(amounts.var()),
        "variance_share": share,
        "p_value": _adjusted(1 if p_value is None else p_value, split),
    }
    return _scored(
        split, scores, {"rows": rows, "variance": squares / rows, "mean": means + middle}
    )


def _adjusted(p_value: float, split: Split) -> float:
    """Bonferroni's bound: the best of many thresholds looks good even on noise."""
    return min(1.0, float(p_value) * split.tried)


def _scored(split: Split, scores: dict[str, float], branches: dict[str, Array]) -> Scored:
    frame = pl.DataFrame({"branch": split.labels, **branches})
    return Scored(split.feature.name, split.description, scores, frame)
