"""The tests behind `differ`, each with the size of a difference and its interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from orebody.prepare.association import chi_square
from orebody.prepare.shares import wilson_interval

_FEWEST_EXPECTED = 5
_SHUFFLES = 19_999


class Verdict(NamedTuple):
    test: str
    statistic: float | None
    p_value: float
    effect: str  # the name of a measure of size that has no unit
    effect_size: float | None


class Estimate(NamedTuple):
    value: float
    lower: float | None
    upper: float | None


class Comparison(Protocol):
    """A way to compare some groups. `alpha` is the share of intervals that may miss."""

    @property
    def summary(self) -> str: ...

    def overall(self) -> Verdict: ...

    def group(self, at: int) -> Estimate: ...

    def pair(self, one: int, other: int, alpha: float) -> tuple[Estimate, float]: ...


def suits_means(groups: Sequence[NDArray[Any]]) -> bool:
    """False if a group has no spread, or is plainly too skewed for its size (Cochran's rule)."""
    for values in groups:
        if values.min() == values.max():
            return False
        standard = (values - values.mean()) / values.std()
        if (
            3 <= len(values) < 25 * np.mean(standard**3) ** 2
            and stats.shapiro(standard[:5000]).pvalue < 0.01
        ):
            return False
    return True


@dataclass(frozen=True, eq=False)
class Means:
    """Welch's tests, which do not assume that the groups are equally spread."""

    groups: Sequence[NDArray[Any]]
    summary: str = "mean"

    def overall(self) -> Verdict:
        sizes = np.array(list(map(len, self.groups)))
        means = np.array([each.mean() for each in self.groups])
        within = sum(((each - each.mean()) ** 2).sum() for each in self.groups)
        if len(sizes) == 2:
            found = stats.ttest_ind(*self.groups, equal_var=False)
            size = abs(means[0] - means[1]) / math.sqrt(within / (sizes.sum() - 2))
            return Verdict(
                "Welch's t-test",
                float(found.statistic),
                float(found.pvalue),
                "Cohen's d",
                float(size),
            )
        found = stats.f_oneway(*self.groups, equal_var=False)
        between = sizes @ (means - np.average(means, weights=sizes)) ** 2
        return Verdict(
            "Welch's ANOVA",
            float(found.statistic),
            float(found.pvalue),
            "eta squared",
            float(between / (between + within)),
        )

    def group(self, at: int) -> Estimate:
        values = self.groups[at]
        reach = stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / math.sqrt(len(values))
        return Estimate(
            float(values.mean()), float(values.mean() - reach), float(values.mean() + reach)
        )

    def pair(self, one: int, other: int, alpha: float) -> tuple[Estimate, float]:
        a, b = self.groups[one], self.groups[other]
        found = stats.ttest_ind(a, b, equal_var=False)
        return Estimate(
            float(a.mean() - b.mean()), *map(float, found.confidence_interval(1 - alpha))
        ), float(found.pvalue)


@dataclass(frozen=True, eq=False)
class Ranks:
    """Mann-Whitney and Kruskal-Wallis, with the Hodges-Lehmann shift. Each group is sorted."""

    groups: Sequence[NDArray[Any]]
    summary: str = "median"

    def overall(self) -> Verdict:
        if len(self.groups) == 2:
            a, b = self.groups
            found = stats.mannwhitneyu(a, b)
            size = abs(2 * found.statistic / (len(a) * len(b)) - 1)
            return Verdict(
                "Mann-Whitney test",
                float(found.statistic),
                float(found.pvalue),
                "rank-biserial r",
                float(size),
            )
        found = stats.kruskal(*self.groups)
        size = found.statistic / (sum(map(len, self.groups)) - 1)
        return Verdict(
            "Kruskal-Wallis test",
            float(found.statistic),
            float(found.pvalue),
            "epsilon squared",
            float(size),
        )

    def group(self, at: int) -> Estimate:
        values = self.groups[at]
        outside = int(stats.binom.ppf(0.025, len(values), 0.5))
        ends = (float(values[outside - 1]), float(values[-outside])) if outside else (None, None)
        return Estimate(float(np.median(values)), *ends)

    def pair(self, one: int, other: int, alpha: float) -> tuple[Estimate, float]:
        a, b = self.groups[one], self.groups[other]
        pairs = len(a) * len(b)
        outside = math.floor(
            pairs / 2 - stats.norm.isf(alpha / 2) * math.sqrt(pairs * (len(a) + len(b) + 1) / 12)
        )
        middle = (
            _nth_difference(a, b, (pairs + 1) // 2) + _nth_difference(a, b, pairs // 2 + 1)
        ) / 2
        ends = (
            (_nth_difference(a, b, outside), _nth_difference(a, b, pairs + 1 - outside))
            if outside > 0
            else (None, None)
        )
        all_equal = min(a[0], b[0]) == max(a[-1], b[-1])
        return Estimate(middle, *ends), 1.0 if all_equal else float(stats.mannwhitneyu(a, b).pvalue)


def _nth_difference(a: NDArray[Any], b: NDArray[Any], nth: int) -> float:
    """The nth smallest of all `a[i] - b[j]`, found by bisection without listing them."""
    low, high = a[0] - b[-1] - (a[-1] - a[0] + b[-1] - b[0] + 1) * 1e-6, a[-1] - b[0]
    for _ in range(50):
        middle = low / 2 + high / 2
        at_most = len(a) * len(b) - np.searchsorted(b, a - middle).sum()
        low, high = (low, middle) if at_most >= nth else (middle, high)
    nearest = np.minimum(np.searchsorted(b, a - high), len(b) - 1)
    differences = a - b[nearest]
    return float(differences[np.abs(differences - high).argmin()])


@dataclass(frozen=True, eq=False)
class Shares:
    """Counts by group and outcome. One outcome gets Wilson's and Newcombe's intervals."""

    counts: NDArray[Any]
    outcome: int
    seed: int
    summary: str = "share"

    def overall(self) -> Verdict:
        statistic, _, cramers_v = chi_square(self.counts)
        test, p_value = _independence(self.counts, self.seed)
        return Verdict(test, statistic, p_value, "Cramér's V", cramers_v)

    def group(self, at: int) -> Estimate:
        rows = int(self.counts[at].sum())
        share = float(self.counts[at, self.outcome] / rows)
        return Estimate(share, *wilson_interval(share, rows))

    def pair(self, one: int, other: int, alpha: float) -> tuple[Estimate, float]:
        hits = self.counts[[one, other], self.outcome]
        two_by_two = np.column_stack([hits, self.counts[[one, other]].sum(axis=1) - hits])
        a, b = (hits / two_by_two.sum(axis=1)).tolist()
        (a_low, a_high), (b_low, b_high) = (
            wilson_interval(share, rows, alpha)
            for share, rows in zip((a, b), two_by_two.sum(axis=1), strict=True)
        )
        estimate = Estimate(
            a - b,
            a - b - math.hypot(a - a_low, b_high - b),
            a - b + math.hypot(a_high - a, b - b_low),
        )
        return estimate, _independence(two_by_two, self.seed)[1] if two_by_two.any(
            axis=0
        ).all() else 1.0


def _independence(counts: NDArray[Any], seed: int) -> tuple[str, float]:
    """Chi-square where its approximation holds (Cochran, 1954), else a test that needs none."""
    statistic, freedom, _ = chi_square(counts)
    expected = stats.contingency.expected_freq(counts)
    if expected.min() >= 1 and np.mean(expected < _FEWEST_EXPECTED) <= 0.2:
        return "chi-square test", float(stats.chi2.sf(statistic, freedom))
    if freedom == 1:
        return "Fisher's exact test", float(stats.fisher_exact(counts).pvalue)
    tables = stats.random_table(counts.sum(axis=1), counts.sum(axis=0), seed=seed)
    draws = min(_SHUFFLES, max(999, 20_000_000 // counts.size))
    as_extreme = 0
    for batch in np.array_split(np.arange(draws), 1 + draws * counts.size // 2_000_000):
        as_extreme += int(
            (
                ((tables.rvs(len(batch)) - expected) ** 2 / expected).sum(axis=(1, 2))
                >= statistic * (1 - 1e-12)
            ).sum()
        )
    return "chi-square test by simulation", (as_extreme + 1) / (draws + 1)
