"""`regress` against textbook answers, NIST's certified values, statsmodels and scikit-learn."""

import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from statsmodels.stats.outliers_influence import variance_inflation_factor

import orebody as ob
from tests.support import EXAMPLES


def fit(data, target="y", **options):
    return ob.regress(data, target=target, **{"validate": "none"} | options)


def column(result, name="estimate"):
    return result.tables["coefficients"][name].to_numpy()


def predicted(result, **row):
    return result.model.predict([row]).row(0, named=True)


def seeded(seed, rows=300):
    rng = np.random.default_rng(seed)
    a, b, kind = rng.normal(50, 10, rows), rng.lognormal(size=rows), rng.integers(0, 3, rows)
    score = (a - 50) / 10 - np.log(b) + (kind == 1) + rng.normal(size=rows)
    return pl.DataFrame(
        {"a": a, "b": b, "kind": np.array(["p", "q", "r"])[kind], "noise": rng.normal(size=rows)}
    ).with_columns(y=score + 10)


@pytest.mark.parametrize(
    ("file", "options", "estimates", "r_squared", "row", "answer"),
    [
        ("houses", {"features": "Size"}, [-54191.24, 139.4811], 0.7941, None, None),
        (
            "houses",
            {},
            [12923.73, 65.6063, 23613.14],
            0.9688,
            {"Size": 2000, "Rooms": 3},
            214975.67,
        ),
        ("energy", {}, None, 0.6030, None, None),
        ("energy", {"degree": 2}, [67245.17, -1911.039, 15.87004], 0.9847, {"Temp": 72}, 11920.67),
        ("test_scores", {}, [6.2222, 0.99681], 0.3164, {"Test1": 46}, 52.075),
        ("revenue", {"ignore": "Year"}, None, 0.9648, None, None),
    ],
)
def test_the_textbook_examples(file, options, estimates, r_squared, row, answer):
    target = {"houses": "Price", "energy": "KWatts", "test_scores": "Test2", "revenue": "Revenue"}
    result = ob.regress(EXAMPLES / f"{file}.csv", target=target[file], **options)
    assert result.metrics["r_squared"] == pytest.approx(r_squared, abs=5e-5)
    assert estimates is None or column(result) == pytest.approx(estimates, rel=1e-5)
    assert row is None or predicted(result, **row)["prediction"] == pytest.approx(answer, abs=0.006)
    assert ("collinear" in " ".join(result.findings)) == (file == "revenue")


def test_the_textbook_correlations_and_the_missing_square():
    for name, r in {"GDP": 0.9360, "Calls": 0.7864, "Employees": 0.9464, "Items": 0.9770}.items():
        assert fit(EXAMPLES / "revenue.csv", "Revenue", features=name).metrics[
            "r"
        ] == pytest.approx(r, abs=5e-5)
    assert fit(EXAMPLES / "houses.csv", "Price", features="Size").metrics["r"] == pytest.approx(
        0.8911, abs=5e-5
    )
    assert "--term 'Temp^2'" in " ".join(fit(EXAMPLES / "energy.csv", "KWatts").findings)


@pytest.mark.parametrize(
    ("name", "degree", "digits"),
    [("Norris", 1, 9), ("Longley", 1, 9), ("Wampler1", 5, 9), ("Filip", 10, 7)],
)
def test_nists_certified_values(reference, write, name, degree, digits):
    certified = json.loads((reference / "expected/nist.json").read_text())["results"][
        f"nist/{name}.dat"
    ]
    first, last = certified["data_lines"]
    lines = (reference / f"nist/{name}.dat").read_text().splitlines()[first - 1 : last]
    file = write("\n".join(map(",".join, [certified["columns"], *map(str.split, lines)])))
    result = ob.regress(file, target="y", degree=degree)
    assert column(result) == pytest.approx(certified["estimates"], rel=10**-digits, abs=0)
    assert column(result, "std_error") == pytest.approx(
        certified["std_errors"], rel=10**-digits, abs=0
    )
    assert result.metrics["r_squared"] == pytest.approx(certified["r_squared"], rel=1e-9)


@pytest.mark.parametrize("rows", [40, 20_000])
@pytest.mark.parametrize(
    ("options", "formula"),
    [
        ({}, "y ~ a + b + kind + noise"),
        ({"log": ["b", "y"], "ignore": "noise"}, "np.log(y) ~ a + np.log(b) + kind"),
        ({"term": ["a*kind", "b^2"], "ignore": "noise"}, "y ~ a * kind + b + I(b**2)"),
        ({"base": {"kind": "q"}, "features": "kind"}, "y ~ C(kind, Treatment('q'))"),
    ],
)
def test_least_squares_agrees_with_statsmodels(options, formula, rows):
    frame = seeded(rows, rows)
    ours, theirs = fit(frame, **options), smf.ols(formula, frame.to_pandas()).fit()
    order, their_order = column(ours).argsort(), theirs.params.to_numpy().argsort()
    expected = {"estimate": theirs.params, "std_error": theirs.bse, "p_value": theirs.pvalues}
    for name, values in (expected | {"lower": theirs.conf_int()[0]}).items():
        assert column(ours, name)[order] == pytest.approx(values.to_numpy()[their_order], rel=1e-7)
    names = ["adjusted_r_squared", "ssr", "sse", "f"]
    assert [ours.metrics[name] for name in names] == pytest.approx(
        [theirs.rsquared_adj, theirs.ess, theirs.ssr, theirs.fvalue]
    )
    ends = theirs.get_prediction(frame[:5].to_pandas()).conf_int(obs=True)
    found = ours.model.predict(frame[:5])["lower", "upper"].to_numpy()
    assert found == pytest.approx(np.exp(ends) if "log" in options else ends)


@pytest.mark.parametrize(("classes", "rows"), [(2, 200), (2, 100_000), (4, 500)])
def test_logistic_regression_agrees_with_statsmodels(classes, rows):
    frame = seeded(1, rows).drop("kind")
    frame = frame.with_columns(y=(pl.col("y").rank("ordinal").cast(int) - 1) * classes // rows)
    ours = fit(frame, kind={"y": "category"})
    theirs = sm.MNLogit(frame["y"].to_numpy(), sm.add_constant(frame.drop("y").to_numpy())).fit(
        disp=0
    )
    for name, values in {
        "estimate": theirs.params,
        "std_error": theirs.bse,
        "p_value": theirs.pvalues,
    }.items():
        assert column(ours, name) == pytest.approx(values.T.ravel(), rel=1e-4, abs=1e-12)
    assert column(ours, "odds_ratio") == pytest.approx(np.exp(theirs.params.T.ravel()), rel=1e-5)
    assert ours.metrics["pseudo_r_squared"] == pytest.approx(theirs.prsquared)
    assert ours.model.predict(frame).select("^probability.*$").to_numpy() == pytest.approx(
        theirs.predict()
    )


def test_collinearity_and_influence_agree_with_statsmodels():
    frame = seeded(2, 60).drop("kind").with_columns(noise=pl.col("noise") + pl.col("a"))
    frame[7, "y"] = 40
    ours, x = fit(frame), sm.add_constant(frame.drop("y").to_numpy())
    inflation = {
        name: variance_inflation_factor(x, at + 1) for at, name in enumerate(frame.columns[:3])
    }
    assert dict(ours.tables["collinearity"].rows()) == pytest.approx(inflation)
    distances = sm.OLS(frame["y"].to_numpy(), x).fit().get_influence().cooks_distance[0]
    rows = ours.tables["influential"]
    assert 8 in rows["row"]
    assert rows["cooks_distance"].to_numpy() == pytest.approx(distances[rows["row"].to_numpy() - 1])


def test_a_weight_is_repeats_only_in_a_table_of_counts(write):
    frame = seeded(3, 50).with_columns(times=np.arange(50) * 70 + 500)
    peer = smf.wls("y ~ a + b + noise", frame.to_pandas(), weights=frame["times"].to_numpy()).fit()
    weighted = fit(frame, weight="times", ignore="kind")
    counts = ob.read(write("dose,y,n / 1,no,9 / 1,yes,2 / 2,no,5 / 2,yes,6 / 3,no,1 / 3,yes,8"))
    repeated = fit(counts.drop("n")[np.arange(6).repeat(counts["n"])])
    for name, values in {"estimate": peer.params, "std_error": peer.bse}.items():
        assert column(weighted, name) == pytest.approx(values.to_numpy())
        assert column(fit(counts, weight="n"), name) == pytest.approx(column(repeated, name))


def test_stepwise_finds_a_square_alone_and_one_column_among_more_than_there_are_rows():
    rng, x = np.random.default_rng(0), np.linspace(-3, 3, 200)
    bowl = pl.DataFrame({"x": x, "y": 3 * x**2 + rng.normal(size=200)})
    assert column(fit(bowl, degree=2, select="stepwise"))[2] == pytest.approx(3, abs=0.1)
    wide = pl.DataFrame(rng.normal(size=(40, 100)), orient="row")
    wide = wide.with_columns(y=5 * wide["column_90"] + rng.normal(size=40) / 10)
    assert [each.name for each in fit(wide, select="stepwise").model.features] == ["column_90"]


def test_one_mistyped_value_is_named_and_not_taken_for_a_curve():
    frame = seeded(8).drop("b")
    frame[0, "a"] = 5000
    told = " ".join(fit(frame).findings)
    assert "Row 1 sways" in told
    assert "--term" not in told


def test_the_lasso_keeps_what_predicts_on_real_files(reference):
    result = ob.regress(reference / "arff/breast-w.arff", target="Class", select="lasso")
    assert result.metrics["auc"] > 0.98
    assert fit(EXAMPLES / "revenue.csv", "Revenue", select="lasso").metrics["r_squared"] > 0.9


def test_a_redundant_column_is_named_and_dropped():
    frame = seeded(4).with_columns(total=pl.col("a") + 2 * pl.col("b"))
    result = fit(frame)
    assert "Dropped total: it is exactly redundant, given a and b." in result.notes
    assert column(result) == pytest.approx(column(fit(frame.drop("total"))))


@pytest.mark.parametrize("seed", range(3))
def test_stepwise_finds_the_best_subset(seed):
    frame, names = seeded(seed), ["a", "b", "kind", "noise"]
    subsets = [each for size in range(1, 5) for each in combinations(names, size)]
    best = min(
        subsets, key=lambda own: smf.ols(f"y ~ {' + '.join(own)}", frame.to_pandas()).fit().bic
    )
    assert {each.name for each in fit(frame, select="stepwise").model.features} == set(best)


def test_penalties_agree_with_scikit_learn():
    frame = seeded(5).drop("kind").with_columns(pl.col("a") + 1e7)
    x, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
    standard, rows = (x - x.mean(axis=0)) / x.std(axis=0), len(y)
    for select, aim, peer in [
        ("ridge", y, Ridge(0.2 * rows)),
        ("lasso", y, Lasso(0.2, tol=1e-12)),
        ("ridge", y > 10, LogisticRegression(C=1 / (0.2 * rows), tol=1e-12)),
    ]:
        result = fit(frame.with_columns(y=aim), select=select, penalty=0.2)
        slopes = np.ravel(peer.fit(standard, aim).coef_) / x.std(axis=0)
        assert column(result)[1:] == pytest.approx(slopes[slopes != 0], rel=1e-5)
        assert select == "ridge" or "Selection left out noise." in result.notes


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("x,y / 1,a / 2,a / 3,a / 4,b / 5,b / 6,b", "x tells some of the classes apart"),
        (
            "x,y / p,a / p,b / p,a / p,b / q,b / q,b / q,b",
            "every row with x=q (3 in all) has y = b",
        ),
    ],
)
def test_perfect_separation_is_explained(write, rows, cause):
    result = fit(write(rows))
    assert f"There is perfect separation: {cause}" in " ".join(result.findings)
    assert np.abs(column(result)).max() < 10
    assert result.tables["coefficients"]["std_error"][1] is None


def test_new_rows_are_marked_when_outside_the_range_seen():
    result = fit(seeded(6), features=["a", "kind"])
    rows = pl.DataFrame({"a": [50, 500, None, 50], "kind": ["p", "p", "p", "new"]})
    assert result.model.predict(rows)["outside_range"].to_list() == [False, True, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log": "noise"}, "has no logarithm"),
        ({"term": "kind^2"}, "--term cannot be"),
        ({"term": "a*size"}, "No column 'size'"),
        ({"base": {"a": "1"}}, "--base is for categories"),
        ({"penalty": 1}, "--penalty is for"),
        ({"degree": 12, "where": "a>70"}, "cannot settle"),
    ],
)
def test_a_wrong_call_is_explained(options, message):
    with pytest.raises(ob.InputError, match=message):
        fit(seeded(7), **options)
