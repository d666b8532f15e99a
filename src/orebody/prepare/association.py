"""How strongly two columns go together, whatever their kinds, on the rows that have both."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    values: NDArray[Any]  # floats, or a category's codes
    present: NDArray[Any] | None  # None if every row has a value
    members: int = 0  # none for a number

    @cached_property
    def units(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return _unit_vectors(self.values)


class Association(NamedTuple):
    first: str
    second: str
    rows: int
    pearson: float | None = None
    spearman: float | None = None
    cramers_v: float | None = None
    eta: float | None = None
    p_value: float | None = None


def associate(first: Variable, second: Variable, by_rank: bool) -> Association:
    """The p-value of two numbers is Spearman's if `by_rank`, else Pearson's."""
    masks = [each.present for each in (first, second) if each.present is not None]
    both = np.logical_and.reduce(masks) if masks else slice(None)
    x, y = first.values[both], second.values[both]
    pair = Association(first.name, second.name, len(x))
    if len(x) < 3 or (masks and (x.min() == x.max() or y.min() == y.max())):
        return pair
    if first.members and second.members:
        return _of_categories(pair, contingency(x, y, second.members))
    if first.members or second.members:
        return _of_groups(pair, *((x, y) if first.members else (y, x)))
    units = (_unit_vectors(x), _unit_vectors(y)) if masks else (first.units, second.units)
    pearson, spearman = (float(np.clip(a @ b, -1, 1)) for a, b in zip(*units, strict=True))
    r = spearman if by_rank else pearson
    p_value = special.betainc((len(x) - 2) / 2, 0.5, 1 - r * r)
    return pair._replace(pearson=pearson, spearman=spearman, p_value=float(p_value))


def _unit_vectors(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The values and their ranks, centered and of length one, so that `@` correlates them."""
    return _unit(values), _unit(pl.Series(values).rank("average").to_numpy())


def _unit(values: NDArray[Any]) -> NDArray[Any]:
    scaled = values / math.ldexp(
        0.5, math.frexp(np.abs(values).max())[1]
    )  # exact; no square overflows
    centered = scaled - scaled.mean()
    return np.asarray(centered / math.sqrt(centered @ centered))


def contingency(down: NDArray[Any], across: NDArray[Any], width: int) -> NDArray[Any]:
    """The rows for each pair of codes, without the codes that never occur."""
    cells = np.bincount(
        down.astype(np.int64) * width + across, minlength=(int(down.max()) + 1) * width
    )
    counts = cells.reshape(-1, width)
    return counts[counts.any(axis=1)][:, counts.any(axis=0)]


def chi_square(counts: NDArray[Any]) -> tuple[float, int, float]:
    """Pearson's statistic, its degrees of freedom, and Cramér's V."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    statistic = float(((counts - expected) ** 2 / expected).sum())
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return (
        statistic,
        freedom,
        min(1.0, math.sqrt(statistic / counts.sum() / (min(counts.shape) - 1))),
    )


def _of_categories(pair: Association, counts: NDArray[Any]) -> Association:
    statistic, freedom, cramers_v = chi_square(counts)
    return pair._replace(cramers_v=cramers_v, p_value=float(special.chdtrc(freedom, statistic)))


def _of_groups(pair: Association, codes: NDArray[Any], numbers: NDArray[Any]) -> Association:
    """The correlation ratio: the root of the share of variance that the groups explain."""
    explained, p_value = between_groups(codes, numbers)
    return pair._replace(eta=math.sqrt(explained), p_value=p_value)


def between_groups(codes: NDArray[Any], numbers: NDArray[Any]) -> tuple[float, float | None]:
    """The share of the variance that lies between the groups, and the p-value of its F test."""
    sizes = np.bincount(codes)
    sums = np.bincount(codes, _unit(numbers))[sizes > 0]
    explained, groups = min(1.0, float((sums**2 / sizes[sizes > 0]).sum())), len(sums)
    p_value = (
        special.betainc((len(codes) - groups) / 2, (groups - 1) / 2, 1 - explained)
        if len(codes) > groups > 1
        else None
    )
    return explained, p_value and float(p_value)
