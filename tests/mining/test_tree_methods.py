"""C4.5, CHAID and the classroom methods, and the options that all trees share."""

import json
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import orebody as ob
from orebody.mining.trees import grow
from orebody.mining.trees.mergers import tested as significance_of
from orebody.mining.trees.tallies import GINI, VARIANCE
from tests.mining import naive
from tests.mining.tables import as_amount, awkward_table
from tests.support import EXAMPLES

METHODS = ["cart", "c45", "chaid", "id3", "errors"]
WEKA_TABLES = [
    "weather.nominal",
    "weather.numeric",
    "credit-g",
    "iris",
    "labor",
    "vote",
    "supermarket",
    "breast-w",
]


def fitted(data, target="y", **options):
    return ob.tree(data, target=target, validate="none", **options)


def size(result):
    return tuple(result.metrics[name] for name in ("leaves", "nodes", "train_correct"))


def answer(result, **row):
    return result.model.predict([row])["prediction"].item()


def offers(result, step=1):
    return {row["column"]: row for row in result.steps[step].table.to_dicts()}


@pytest.mark.parametrize("method", ["errors", "c45", "id3"])
def test_the_weather_example(method):
    result = fitted(EXAMPLES / "weather.csv", "Play", method=method)
    assert size(result) == (5, 8, 14)
    assert result.tables["rules"].select("condition", "prediction").rows() == [
        ("Outlook is Overcast", "Yes"),
        ("Outlook is Rainy and Windy is False", "Yes"),
        ("Outlook is Rainy and Windy is True", "No"),
        ("Outlook is Sunny and Humidity is High", "No"),
        ("Outlook is Sunny and Humidity is Normal", "Yes"),
    ]
    assert answer(result, Outlook="Sunny", Temp="Hot", Humidity="Normal", Windy=True) == "Yes"
    score, expected = {
        "errors": ("errors", [4, 4, 5, 5]),
        "id3": ("gain", [0.2467, 0.1518, 0.0481, 0.0292]),
        "c45": ("gain_ratio", [0.1564, 0.1518, 0.0488, 0.0188]),
    }[method]
    names = ["Outlook", "Humidity", "Windy", "Temp"]
    assert [round(offers(result)[name][score], 4) for name in names] == expected
    assert [step.title for step in result.steps[2:]] == [
        "Where Outlook is Rainy",
        "Where Outlook is Sunny",
    ]


def test_least_errors_breaks_a_tie_by_the_pure_branch_whatever_the_order_of_the_columns():
    frame = ob.read(EXAMPLES / "weather.csv").select("Humidity", "Windy", "Temp", "Outlook", "Play")
    assert (
        fitted(frame, "Play", method="errors").tables["rules"]["condition"][0]
        == "Outlook is Overcast"
    )


@pytest.mark.parametrize("method", ["c45", "cart"])
def test_the_loans_example(method):
    result = fitted(EXAMPLES / "loans.csv", "Approved", method=method)
    assert size(result) == (3, 5, 15)
    assert "House is No and Job is True" in result.tables["rules"]["condition"]
    assert answer(result, Age="Young", Job=False, House="No", Credit="Good") == "No"
    assert method != "c45" or round(offers(result)["House"]["gain"], 4) == 0.42
    simplified = result.tables["simplified_rules"].select("condition", "rows", "accuracy").rows()
    assert ("Job is True", 5, 1.0) in simplified


@pytest.mark.parametrize("method", [None, "c45", "id3", "errors"])
def test_the_new_stores_example(method):
    frame = ob.read(EXAMPLES / "new_stores.csv")
    result = fitted(EXAMPLES / "new_stores.csv", frame.columns[-1], method=method)
    assert (len(result.model.goal.classes), result.metrics["positive_share"]) == (2, 4 / 12)
    assert result.tables["rules"]["condition"].str.contains(r"^[\w -]*Income").all()
    row = dict(zip(frame.columns, ["Med", "med", "no", "med"], strict=False))
    assert answer(result, **row).lower() == "no"


def test_the_hypertension_example():
    result = fitted(EXAMPLES / "hypertension.csv", "Pressure", method="chaid")
    found = result.metrics
    assert (round(found["chi_square"], 3), found["degrees_of_freedom"], found["leaves"]) == (
        34.141,
        2,
        2,
    )
    assert found["p_value"] == found["adjusted_p_value"] == pytest.approx(3.86e-8, rel=1e-3)
    assert result.tables["rules"]["share_High"].round(3).to_list() == [0.332, 0.087]


def weka_leaves(lines):
    """Each leaf of a printed J48 tree: its depth, class, rows and errors."""
    leaves = (re.search(r": (\S+) \(([\d.]+)/?([\d.]*)\)$", line) for line in lines)
    return sorted((each[1], float(each[2]), float(each[3] or 0)) for each in leaves if each)


@pytest.mark.parametrize("name", WEKA_TABLES)
def test_c45_gives_the_tree_that_weka_does(reference, name):
    expected = json.loads((reference / "expected/weka_j48.json").read_text())["results"]
    expected, path = expected[f"arff/{name}.arff"], reference / f"arff/{name}.arff"
    result = fitted(path, ob.read(path).columns[-1], method="c45")
    assert size(result) == (expected["leaves"], expected["size"], expected["train"]["correct"])
    assert (
        result.tables["confusion"]["count"].to_list()
        == np.ravel(expected["train"]["confusion"]).tolist()
    )
    leaves = result.tables["rules"].select(
        "prediction", "rows", wrong=pl.col("rows") - pl.col("correct")
    )
    assert sorted(
        (name, round(rows, 2), round(wrong, 2)) for name, rows, wrong in leaves.rows()
    ) == weka_leaves(expected["tree"])
    cuts = {float(cut) for line in expected["tree"] for cut in re.findall(r" <= ([\d.]+)", line)}
    tests = result.model.fitted.tree.tests
    assert set(tests.keys[tests.starts[:-1]][~tests.by_category]) == cuts


def test_c45_shares_a_row_with_a_blank_among_the_branches():
    frame = pl.DataFrame(
        {"x": ["a"] * 6 + ["b"] * 3 + [None] * 3, "y": list("pppppp" + "qqq" + "ppq")}
    )
    result = fitted(frame, method="c45", laplace=False)
    assert result.tables["rules"].select("rows", "correct").to_numpy() == pytest.approx(
        np.array([[8, 6 + 4 / 3], [4, 3 + 1 / 3]])
    )
    scored = result.model.predict(pl.DataFrame({"x": [None, "new"]}), explain=True)
    assert scored["probability_p"].to_list() == pytest.approx([8 / 12] * 2)
    assert "x is blank or new, so the row is shared among the branches" in scored["reason"][0]


def test_growing_a_part_at_a_time_gives_the_same_tree(monkeypatch):
    frame = awkward_table(1, 2000).with_columns(
        pl.col("smooth").shift(600), pl.col("steps").shift(-700)
    )
    whole = fitted(frame, method="c45", prune=False).tables["rules"]
    monkeypatch.setattr(grow, "SPARE_CASES", -1700)
    assert fitted(frame, method="c45", prune=False).tables["rules"].equals(whole)
    assert whole["rows"].sum() == pytest.approx(2000)


@pytest.mark.parametrize(("method", "measure"), [("id3", "entropy"), ("errors", "errors")])
@pytest.mark.parametrize("seed", range(8))
def test_a_classroom_method_takes_the_best_split(seed, method, measure):
    frame, impurity = awkward_table(seed).drop("flat"), naive.IMPURITIES[measure]
    y, before = frame["y"].to_list(), impurity(frame["y"].to_list())
    groups = [part["y"].to_list() for part in frame.partition_by("kind")]
    gains = {
        name: naive.best_gain(frame[name].to_list(), y, 1, impurity) for name in ("smooth", "steps")
    }
    gains["kind"] = naive.gain(groups, impurity)
    rows = offers(fitted(frame, method=method, features=list(gains), max_depth=1, prune=False))
    ours = {
        name: before - (row["errors"] or 0) if method == "errors" else row["gain"] * len(y)
        for name, row in rows.items()
        if row["split"] != "none"
    }
    assert {name: ours.get(name, 0) for name in gains} == pytest.approx(gains, abs=1e-6)
    assert [gains[name] for name, row in rows.items() if row["chosen"]] == pytest.approx(
        [max(gains.values())]
    )


@pytest.mark.parametrize("kind", ["nominal", "ordered", "number"])
@pytest.mark.parametrize("seed", range(12))
def test_chaid_merges_and_adjusts_as_its_naive_twin_does(seed, kind):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 7, 900)
    y = rng.normal(size=7)[x] + 1.5 * rng.normal(size=900)
    y = y.tolist() if seed % 3 == 0 else np.digitize(y, [0, 1][: seed % 3]).tolist()
    values = [None if seed % 2 and each == 3 else int(each) for each in x]
    groups, p_value = naive.chaid_split(values, y, is_ordered=kind != "nominal")
    kinds = {"x": "category" if kind == "nominal" else kind}
    frame = pl.DataFrame({"x": values, "y": y})
    result = fitted(frame, method="chaid", max_depth=1, min_leaf=1, kind=kinds)
    assert result.metrics["adjusted_p_value"] == pytest.approx(p_value, rel=1e-8, abs=0)
    reasons = result.model.predict(frame, explain=True).partition_by("reason")
    assert {frozenset(part["x"]) for part in reasons} == set(map(frozenset, groups))


@pytest.mark.parametrize("rows", [8, 300, 100_000, 50_000_000])
@pytest.mark.parametrize("seed", range(4))
def test_tail_probabilities_agree_with_scipy(seed, rows):
    rng = np.random.default_rng(seed)
    groups = 2 + 20 * (seed % 2)
    counts = rows + rng.normal(size=(groups, 3)) * rows**0.5 * (0.3 + 0.2 * seed)
    statistic, freedom, log_p = significance_of(counts, GINI)
    assert statistic == pytest.approx(stats.chi2_contingency(counts).statistic, rel=1e-6)
    assert log_p == pytest.approx(stats.chi2.logsf(statistic, freedom), rel=1e-8, abs=1e-12)
    sums = rng.normal(size=groups) * rows**0.5 * (0.3 + seed)
    tallies = np.column_stack([np.full(groups, rows), sums, rows + sums**2 / rows])
    statistic, freedom, log_p = significance_of(tallies, VARIANCE)
    assert log_p == pytest.approx(
        stats.f.logsf(statistic, freedom, groups * (rows - 1)), rel=1e-5, abs=1e-9
    )


def test_chaid_tells_apart_p_values_too_small_for_a_float():
    rng = np.random.default_rng(0)
    y = rng.random(50_000) < 0.5
    frame = pl.DataFrame(
        {"good": y ^ (rng.random(len(y)) < 0.2), "better": y ^ (rng.random(len(y)) < 0.1), "y": y}
    )
    assert fitted(frame, method="chaid").tables["splits"]["column"][0] == "better"


def test_chaid_finds_nothing_in_noise_and_the_groups_among_many_categories():
    rng = np.random.default_rng(0)
    members = rng.integers(0, 900, 40_000)
    frame = pl.DataFrame(
        {"x": np.char.add("m", members.astype(str)), "z": rng.random(len(members))}
    )
    assert (
        fitted(frame.with_columns(y=rng.random(len(members)) < 0.5), method="chaid").metrics[
            "leaves"
        ]
        == 1
    )
    planted = fitted(frame.with_columns(y=members % 3 == 0), method="chaid")
    assert planted.metrics["train_correct"] > 0.995 * frame.height


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", [1, 4, 6])
def test_a_whole_weight_is_the_row_repeated(method, seed):
    frame = awkward_table(seed, 300).with_columns(pl.col("smooth").round(1))
    times = np.random.default_rng(seed).integers(0, 4, frame.height)
    options = {"method": method, "cp": 0.005 if method == "cart" else None}
    weighted = fitted(frame.with_columns(n=times), weight="n", **options)
    repeated = fitted(frame[np.arange(frame.height).repeat(times)], **options)
    assert_frame_equal(weighted.tables["rules"], repeated.tables["rules"])
    assert weighted.metrics["train_correct"] == repeated.metrics["train_correct"]


def test_fractional_weights_do_not_depend_on_their_scale():
    frame = awkward_table(1, 300).with_columns(w=np.random.default_rng(0).random(300))
    small, large = (
        fitted(frame.with_columns(pl.col("w") * k), weight="w", method="c45")
        for k in (1 / 1024, 64)
    )
    assert_frame_equal(small.tables["rules"], large.tables["rules"])
    with pytest.raises(ob.InputError, match="weight below 0"):
        fitted(frame.with_columns(-pl.col("w")), weight="w")


@pytest.mark.parametrize("method", METHODS)
def test_costs_move_the_answer_but_not_the_probabilities(method):
    frame = pl.DataFrame(
        {"x": ["a"] * 200 + ["b"] * 200, "y": ["bad"] * 60 + ["good"] * 338 + ["bad"] * 2}
    )
    assert set(fitted(frame, method=method).tables["rules"]["prediction"]) == {"good"}
    for cost in ({"bad": 5}, {"BAD>good": 5}):
        result = ob.tree(frame, target="y", method=method, error_cost=cost)
        rules = result.tables["rules"].select("prediction", "rows", "accuracy", "probability")
        assert rules.rows() == [("bad", 200, 0.3, 61 / 202), ("good", 200, 0.99, 199 / 202)]
        assert result.metrics["mean_cost"] == (140 + 2 * 5) / 400


@pytest.mark.parametrize("method", METHODS)
def test_limits_hold(method):
    frame = awkward_table(4, 3000).drop_nulls()
    assert fitted(frame, method=method, prune=False, max_depth=2).metrics["depth"] <= 2
    assert 1 < fitted(frame, method=method, prune=False, max_leaves=7).metrics["leaves"] <= 7
    tree = fitted(frame, method=method, prune=False, min_leaf=30, min_split=200).model.fitted.tree
    for node in np.flatnonzero(tree.feature >= 0):
        sizes = sorted(tree.sizes[tree.children(node)])
        assert sizes[-2 if method == "c45" else 0] >= 30
        assert sum(sizes) >= 200


def test_with_no_method_the_tree_is_short_and_says_what_was_cut():
    x = np.random.default_rng(0).random((6000, 2))
    frame = pl.DataFrame(x).with_columns(y=np.sin(9 * x[:, 0]) + x[:, 1])
    short, full = fitted(frame), fitted(frame, max_depth=8)
    assert short.metrics["leaves"] == 16
    assert f"cut from {full.metrics['leaves']:,} leaves to 16" in short.notes[0]
    assert short.metrics["train_sse"] < 0.15 * frame["y"].var() * frame.height


@pytest.mark.parametrize("method", METHODS)
def test_simplified_rules_are_counted_right_and_no_less_accurate(method):
    frame = (
        awkward_table(4, 900).drop_nulls().select("steps", "kind", "y").cast({"steps": pl.String})
    )
    result = fitted(frame, method=method)
    for rule in result.tables["simplified_rules"].to_dicts():
        rows = frame
        for condition in rule["condition"].split(" and "):
            name, values = condition.split(" is ")
            among = pl.col(name).is_in(re.split(", | or ", values.removeprefix("not ")))
            rows = rows.filter(~among if values.startswith("not ") else among)
        assert (rule["rows"], rule["accuracy"]) == pytest.approx(
            (rows.height, (rows["y"] == rule["prediction"]).mean())
        )
        leaves = result.tables["rules"].filter(prediction=rule["prediction"])
        assert rule["accuracy"] >= leaves["accuracy"].min() - 1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "c45", "surrogates": 2}, "--surrogates is for --method cart"),
        ({"significance": 0.01}, "--significance is for --method chaid"),
        ({"cp": 0.1, "prune": False}, "cannot go with --no-prune"),
        ({"error_cost": {"Maybe": 2}}, "No class 'Maybe'"),
        ({"error_cost": {"Yes": 0}}, "a cost between"),
        ({"boundary": ["Outlook"]}, "--boundary takes two columns"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    with pytest.raises(ob.InputError, match=message):
        fitted(EXAMPLES / "weather.csv", "Play", **options)


@pytest.mark.parametrize("method", [*METHODS, "amount"])
@pytest.mark.parametrize("seed", range(3))
def test_the_working_and_the_charts_of_any_tree_can_be_shown(method, seed):
    frame, options = awkward_table(seed, 300), {"method": method}
    if method == "amount":
        frame, options = (
            as_amount(frame),
            {"method": ["cart", "chaid", "cart"][seed], "kind": {"y": "number"}},
        )
    stand_ins = {"surrogates": seed} if options["method"] == "cart" else {}
    result = ob.tree(frame, target="y", steps=True, **options, **stand_ins)
    splits = result.metrics["nodes"] - result.metrics["leaves"]
    chosen = [
        step.table for step in result.steps if step.table is not None and "chosen" in step.table
    ]
    assert len(chosen) == min(splits, 40)
    assert method == "c45" or all(table["chosen"][0] for table in chosen[:3])
    assert all("$schema" in chart.to_dict() for chart in result.charts.values())
    assert json.loads(result.to_json())["steps"]


def test_the_boundary_shades_each_point_with_the_trees_answer():
    x = np.random.default_rng(0).normal(size=(400, 2))
    frame = pl.DataFrame(
        {"a": x[:, 0], "b": x[:, 1], "y": np.where(np.hypot(*x.T) < 1.1, "in", "out")}
    )
    result = fitted(frame, method="c45", boundary=["a", "b"])
    regions = pl.DataFrame(result.charts["boundary"].layer[0].data.values)
    for a, b, predicted in result.model.predict(frame).select("a", "b", "prediction").rows():
        around = regions.filter(
            pl.col("x") < a, pl.col("x2") >= a, pl.col("y") < b, pl.col("y2") >= b
        )
        assert around["outcome"].to_list() == [predicted]


def test_a_hundred_leaves_are_all_drawn_within_a_page(reference):
    result = fitted(reference / "arff/credit-g.arff", "class", method="c45")
    chart = result.charts["tree"]
    outcomes = pl.DataFrame(chart.layer[1].data.values)
    assert outcomes.height == (result.tables["rules"]["rows"] > 0).sum()
    assert outcomes["y"].diff().min() >= 16
    assert chart.width < 800


def test_a_short_tree_takes_a_column_of_many_values_only_if_it_helps():
    rng = np.random.default_rng(0)
    store, x = rng.integers(0, 400, 4000), rng.random(4000)
    frame = pl.DataFrame({"store": np.char.add("s", store.astype(str)), "x": x})
    by_x = fitted(frame.with_columns(y=rng.random(4000) < 0.35 + 0.3 * (x > 0.5)))
    by_store = fitted(frame.with_columns(y=(store % 2 == 0) ^ (x < 0.1)))
    assert [feature.name for feature in by_x.model.features] == ["x"]
    assert by_x.notes[0].startswith("The tree does without store")
    assert by_store.tables["importances"]["name"][0] == "store"


def test_a_few_extreme_amounts_do_not_prune_the_tree_away(reference):
    result = ob.tree(reference / "business/superstore.csv", target="Profit")
    assert set(result.tables["importances"]["name"][:3]) > {"Sales", "Discount"}
    assert result.metrics["r_squared"] > 0.4
