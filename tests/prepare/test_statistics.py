"""`correlate`, `differ` and `reduce` against SciPy, statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from statsmodels.stats.oneway import anova_oneway
from statsmodels.stats.proportion import confint_proportions_2indep
from statsmodels.stats.weightstats import CompareMeans

import orebody as ob
from tests.support import EXAMPLES


def test_every_pair_agrees_with_scipy_on_the_rows_that_have_both():
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=300).round(1), rng.integers(0, 3, 300)
    frame = pd.DataFrame(
        {
            "x": x + 1e9,
            "y": np.exp(x) + group,
            "z": rng.normal(size=300),
            "g": [f"g{each}" for each in group],
            "h": np.where(x + group > 1, "p", "q"),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < [0, 0.2, 0, 0.1, 0])
    pairs = ob.correlate(frame).tables["pairs"]
    assert pairs.height == 10
    for pair in pairs.iter_rows(named=True):
        first, second = (
            column for _, column in frame[[pair["first"], pair["second"]]].dropna().items()
        )
        if first.name == "g":
            counts = pd.crosstab(first, second)
            expected = {
                "cramers_v": stats.contingency.association(counts),
                "p_value": stats.chi2_contingency(counts, correction=False).pvalue,
            }
        elif second.name in "gh":
            first -= first.mean()
            groups = [each for _, each in first.groupby(second)]
            expected = {
                "eta": np.sqrt(first.groupby(second).transform("mean").var() / first.var()),
                "p_value": stats.f_oneway(*groups).pvalue,
            }
        else:
            expected = dict(
                zip(["pearson", "p_value"], stats.pearsonr(first, second), strict=True),
                spearman=stats.spearmanr(first, second).statistic,
            )
        assert {key: pair[key] for key in [*expected, "rows"]} == pytest.approx(
            expected | {"rows": len(first)}, rel=1e-6, abs=0
        )


def test_the_houses_example_and_a_target():
    pairs = ob.correlate(EXAMPLES / "houses.csv", target="size").tables["pairs"]
    assert pairs.select("first", "second").rows() == [("Size", "Price"), ("Size", "Rooms")]
    assert pairs["pearson"][0] == pytest.approx(0.8911, abs=5e-5)


def test_noise_makes_no_finding():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 15)))
    assert ob.correlate(noise).findings[-1].startswith("No pair goes together")


def grouped(*groups):
    return pl.DataFrame(
        {
            "v": np.concatenate(groups),
            "g": np.repeat(list("abcdef")[: len(groups)], list(map(len, groups))),
        }
    )


def test_two_means():
    rng = np.random.default_rng(1)
    a, b = rng.normal(12, 3, 40), rng.normal(10, 1, 25)
    result, peer = ob.differ(grouped(a, b), value="v", by="g"), CompareMeans.from_data(a, b)
    assert result.metrics["test"] == "Welch's t-test"
    assert result.metrics["p_value"] == pytest.approx(peer.ttest_ind(usevar="unequal")[1])
    assert result.tables["pairs"].row(0)[2:5] == pytest.approx(
        (a.mean() - b.mean(), *peer.tconfint_diff(usevar="unequal"))
    )
    assert result.findings[0].startswith("Yes")


def test_several_means():
    rng = np.random.default_rng(2)
    groups = [rng.normal(0, spread, 50) for spread in (1, 2, 4)]
    result = ob.differ(grouped(*groups), value="v", by="g")
    assert result.metrics["p_value"] == pytest.approx(
        anova_oneway(groups, use_var="unequal").pvalue
    )
    assert result.findings[0].startswith("These rows do not show")
    assert result.tables["pairs"].height == 3


def test_small_skewed_groups_are_compared_by_rank():
    rng = np.random.default_rng(3)
    a, b = rng.lognormal(2, 1.5, 20).round(1), rng.lognormal(0, 1.5, 15).round(1)
    result, differences = (
        ob.differ(grouped(a, b), value="v", by="g"),
        np.sort(np.subtract.outer(a, b).ravel()),
    )
    assert (result.metrics["test"], result.metrics["p_value"]) == (
        "Mann-Whitney test",
        stats.mannwhitneyu(a, b).pvalue,
    )
    # Tables of the U statistic give 90 for these sizes at 5%; the normal approximation gives 91.
    assert result.tables["pairs"].row(0)[2:5] == pytest.approx(
        (np.median(differences), differences[90], differences[-91])
    )
    assert (
        ob.differ(grouped(a, b, b + 1), value="v", by="g").metrics["p_value"]
        == stats.kruskal(a, b, b + 1).pvalue
    )


@pytest.mark.parametrize(
    ("hits", "rows", "test", "peer"),
    [
        (
            (56, 48),
            (70, 80),
            "chi-square test",
            lambda counts: stats.chi2_contingency(counts, correction=False).pvalue,
        ),
        ((9, 1), (10, 6), "Fisher's exact test", lambda counts: stats.fisher_exact(counts).pvalue),
    ],
)
def test_two_shares(hits, rows, test, peer):
    groups = [np.arange(size) < count for count, size in zip(hits, rows, strict=True)]
    result = ob.differ(grouped(*(each.astype(int) for each in groups)), value="v", by="g")
    assert result.metrics["test"] == test
    assert result.metrics["p_value"] == pytest.approx(
        peer([[count, size - count] for count, size in zip(hits, rows, strict=True)])
    )
    assert result.tables["pairs"].row(0)[3:5] == pytest.approx(
        confint_proportions_2indep(hits[0], rows[0], hits[1], rows[1], method="newcomb")
    )


def test_a_sparse_table_is_tested_by_simulation():
    # Of the 90 ways to share these six rows among three pairs, 6 keep the likes together.
    result = ob.differ(grouped(*([each] * 2 for each in "xyz")), value="v", by="g")
    assert result.metrics["p_value"] == pytest.approx(6 / 90, abs=0.006)


def test_it_cries_wolf_about_one_time_in_twenty():
    rng = np.random.default_rng(4)
    alarms = [
        ob.differ(grouped(*rng.lognormal(size=(2, 15))), value="v", by="g").metrics["p_value"]
        < 0.05
        for _ in range(200)
    ]
    assert 0.01 <= np.mean(alarms) <= 0.09


@pytest.mark.parametrize("shape", [(500, 5), (6, 9)])
@pytest.mark.parametrize("scale", ["standard", "none"])
def test_components_agree_with_scikit_learn(shape, scale):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) @ rng.normal(size=(shape[1],) * 2) + 1000
    scaled = x / x.std(axis=0, ddof=1) if scale == "standard" else x
    peer, frame = PCA(3, svd_solver="full").fit(scaled), pl.DataFrame(x)
    result = ob.reduce(frame, components=3, scale=scale)
    assert np.allclose(result.tables["components"]["variance"], peer.explained_variance_)
    assert np.allclose(result.tables["components"]["explained"], peer.explained_variance_ratio_)
    assert np.allclose(result.tables["loadings"].drop("name"), peer.components_.T)
    assert np.allclose(result.model.transform(frame[:2, ::-1]), peer.transform(scaled[:2]))


def test_the_published_components_of_iris(reference):
    result = ob.reduce(reference / "arff/iris.arff")
    assert result.tables["components"]["explained"].to_list() == pytest.approx(
        [0.7277, 0.2303], abs=5e-5
    )
    assert result.tables["scores"].columns == ["class", "PC1", "PC2"]
