import json
from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import orebody as ob
from orebody.analysis.inputs import load
from orebody.mining.trees.entries import in_value_order, pack
from orebody.mining.trees.prune import prune
from orebody.mining.trees.routing import route
from tests.mining import naive
from tests.mining.tables import as_amount, awkward_table


def grown(frame, **options):
    features = [name for name in frame.columns if name not in ("y", "weight")]
    return ob.tree(frame, target="y", features=features, prune=False, validate="none", **options)


def rows_by_node(model, frame):
    tree, table = model.fitted.tree, load(frame, {})
    leaf = route(tree, [feature.encode(table) for feature in model.features], frame.height).node

    def rows_of(node):
        children = tree.children(node)
        return np.any([rows_of(child) for child in children], axis=0) if children else leaf == node

    return [frame.filter(rows_of(node)) for node in range(len(tree))]


@pytest.mark.parametrize("measure", ["gini", "entropy", "variance"])
@pytest.mark.parametrize("seed", range(24))
def test_every_split_is_the_best_one_and_every_leaf_has_none(seed, measure):
    frame, options = awkward_table(seed), {"criterion": measure}
    if measure == "variance":
        frame, options = as_amount(frame), {"kind": {"y": "number"}}
    # Ordering the categories is exact only when no minimum size forbids the best grouping.
    min_leaf = 1 if seed % 2 else 4
    if min_leaf > 1 and (frame["y"].n_unique() == 2 or measure == "variance"):
        frame = frame.drop("kind")
    model = grown(frame, min_leaf=min_leaf, **options).model
    tree, parts, impurity = model.fitted.tree, rows_by_node(model, frame), naive.IMPURITIES[measure]
    for node, here in enumerate(parts):
        y = here["y"].to_list()
        totals = [y.count(name) for name in model.goal.names] or [len(y), np.mean(y), impurity(y)]
        assert tree.totals[node] == pytest.approx(totals)
        best = max(naive.best_gain(x.to_list(), y, min_leaf, impurity) for x in here.drop("y"))
        if not tree.children(node):
            assert best == pytest.approx(0, abs=1e-9)
            continue
        sides, feature = (
            [parts[child] for child in tree.children(node)],
            model.features[tree.feature[node]],
        )
        if feature.type == "number" and np.isfinite(tree.tests.keys_of(tree.test_span[node])[0]):
            sides = [side.drop_nulls(feature.name) for side in sides]
        assert naive.gain([side["y"].to_list() for side in sides], impurity) == pytest.approx(best)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("classes", "criterion"), [(2, "gini"), (7, "gini"), (2, "entropy"), (7, "entropy"), (0, None)]
)
def test_it_grows_the_tree_that_scikit_learn_does(classes, criterion, is_weighted):
    rng = np.random.default_rng(classes)
    x = rng.normal(size=(30_000, 5)).round(3).astype(np.float32)
    y = np.abs(x[:, 0] * 2 + x[:, 1] * x[:, 2] + rng.normal(size=len(x)))
    y = y.astype(int) % classes if classes else y
    weights = rng.integers(1, 6, len(x)) if is_weighted else np.ones(len(x), int)
    kind = (
        partial(DecisionTreeClassifier, criterion=criterion) if classes else DecisionTreeRegressor
    )
    peer = kind(max_depth=5, min_samples_leaf=100, random_state=0)
    peer.fit(x.repeat(weights, axis=0), y.repeat(weights))
    frame = pl.DataFrame(x).with_columns(y=y, weight=weights)
    options = {
        "criterion": criterion,
        "laplace": False,
        "weight": "weight" if is_weighted else None,
    }
    ours = grown(frame, max_depth=5, min_leaf=100, **options).model.predict(frame)
    if classes:
        assert np.allclose(ours.select("^probability_.*$").to_numpy(), peer.predict_proba(x))
    else:
        assert np.allclose(ours["prediction"], peer.predict(x))


def test_an_amount_far_from_zero_loses_no_digits():
    frame = as_amount(awkward_table(3))
    near, far = (
        grown(frame.with_columns(pl.col("y") + offset), kind={"y": "number"}, min_leaf=9).tables[
            "rules"
        ]
        for offset in (0, 1e9)
    )
    assert far["condition"].equals(near["condition"])
    assert far["deviation"].to_list() == pytest.approx(near["deviation"].to_list(), abs=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        1e9 + np.random.default_rng(0).permutation(5000) * 1e-6,
        1 + np.random.default_rng(0).permutation(5000) * 1e-12,
        np.random.default_rng(0).choice(
            [np.nan, -np.inf, np.inf, -0.0, 0.0, -1.1, 1e-320, 2.3], 5000
        ),
    ],
    ids=["crowded", "close", "special"],
)
def test_the_packed_sort_is_exact(values):
    entries, shift = pack(np.zeros(len(values), np.uint16), 2, len(values))
    order = in_value_order(values, entries, shift) >> shift
    assert np.array_equal(values[order], np.sort(values), equal_nan=True)
    assert len(set(order)) == len(values)


@pytest.mark.parametrize("alpha", [0, 0.5, 1, 2.5, 40])
def test_pruning_finds_the_cheapest_subtree(alpha):
    tree = grown(awkward_table(4)).model.fitted.tree
    pruned = prune(tree, tree.errors(), alpha)
    cost = pruned.errors()[pruned.leaves].sum() + alpha * len(pruned.leaves)
    assert (cost, len(pruned.leaves)) == naive.cheapest_subtree(tree, tree.errors(), alpha)


@pytest.mark.parametrize("surrogates", [False, True])
@pytest.mark.parametrize("name", ["business/titanic-train.csv", "arff/cpu.with.vendor.arff"])
def test_it_gives_the_tree_that_rpart_does(reference, name, surrogates):
    expected = json.loads((reference / "expected/rpart.json").read_text())["results"][name]
    target, features = expected["formula"].split(" ~ ")
    features = [] if features == "." else features.split(" + ")
    limits = {"min_split": 20, "min_leaf": 7, "cp": 0.01}
    result = ob.tree(
        reference / name, target=target, features=features, surrogates=surrogates, **limits
    )
    for metric in {"leaves", "train_correct", "train_sse"} & expected.keys():
        assert result.metrics[metric] == pytest.approx(expected[metric], rel=1e-12)

    fitted, tree = result.model.fitted, result.model.fitted.tree
    theirs = {}
    for node in expected["nodes"]:
        tests = [node["split"], *node["surrogates"] * surrogates] if "split" in node else []
        theirs[node["n"], node["dev"] // 1] = [
            (each["variable"], each.get("threshold"), round(each.get("adj", 0), 9))
            for each in tests
        ]
    ours = {}
    for node in range(len(tree)):
        ours[tree.sizes[node], tree.errors()[node] // 1] = [
            (
                fitted.features[tree.tests.feature[test]].name,
                None if tree.tests.by_category[test] else tree.tests.keys_of(test)[0],
                round(tree.tests.score[test] * (test > tree.test_span[node]), 9),
            )
            for test in range(*tree.test_span[node : node + 2])
        ]
    assert ours == theirs


def test_surrogates_earn_importance_as_in_rpart(reference):
    name = "arff/cpu.with.vendor.arff"
    expected = json.loads((reference / "expected/rpart.json").read_text())["results"][name]
    theirs = expected["variable_importance"]
    result = ob.tree(
        reference / name, target="class", min_split=20, min_leaf=7, cp=0.01, surrogates=5
    )
    assert dict(result.tables["importances"].rows()) == pytest.approx(
        {name: value / sum(theirs.values()) for name, value in theirs.items()}
    )


def test_a_surrogate_places_a_row_with_a_blank(command, write):
    rows = " / ".join(f"{x},{20 - x + (x == 5) * -9},{'ab'[x > 8]}" for x in range(1, 13))
    path, model = write(f"x,twin,y / {rows}"), write("", "m.model")
    command(
        "tree",
        path,
        "--target",
        "y",
        "--features",
        "x",
        "--features",
        "twin",
        "--surrogates",
        "--save",
        model,
    )
    asked = [{"x": None, "twin": 9}, {"x": None, "twin": 18}, {"x": None, "twin": None}]
    scored = ob.load_model(model).predict(asked, explain=True)
    assert scored["prediction"].to_list() == ["b", "a", "a"]
    assert "x is blank, so the row goes by twin" in scored["reason"][0]


def test_churn(reference, command):
    path = reference / "business/telco-churn.csv"
    printed = command.json("tree", path, "--target", "Churn", "--method", "cart")
    assert printed["notes"] == ["Left out customerID: it is an identifier."]
    assert 0.78 <= printed["metrics"]["accuracy"] < 0.82
    charges = ob.read(path)["TotalCharges"]
    assert (charges.dtype, charges.null_count()) == (pl.Float64, 11)


def test_noise_is_pruned_away_and_scores_no_better_than_chance():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(1000, 4))).with_columns(y=rng.integers(0, 2, 1000))
    assert ob.tree(frame, target="y").metrics["leaves"] == 1
    unpruned = ob.tree(frame, target="y", prune=False).metrics
    assert unpruned["train_correct"] == 1000
    assert unpruned["accuracy"] == pytest.approx(0.5, abs=0.06)


def test_a_rare_class_still_gets_its_rule():
    rng = np.random.default_rng(0)
    x = rng.random(8000)
    result = ob.tree(
        pl.DataFrame({"x": x, "y": rng.random(8000) < np.where(x > 0.8, 0.3, 0.01)}), target="y"
    )
    assert result.model.fitted.tree.tests.keys[0] == pytest.approx(0.8, abs=0.01)


def test_rules_read_as_they_are_applied():
    frame = pl.DataFrame({"x": [1, 2, None, None, 8, 9], "y": list("aaaabb")})
    rules = ob.tree(frame, target="y").tables["rules"]
    assert rules.select("condition", "prediction", "rows").rows() == [
        ("x ≤ 5 (or blank)", "a", 4),
        ("x > 5", "b", 2),
    ]
    days = pl.DataFrame(
        {"sold": [date(2025, 1, 1) + timedelta(2 * n) for n in range(6)], "y": list("aabbaa")}
    )
    assert (
        "2025-01-04 < sold ≤ 2025-01-08" in ob.tree(days, target="y").tables["rules"]["condition"]
    )


def test_many_categories_and_many_classes():
    members = np.random.default_rng(0).integers(0, 600, 20_000)
    frame = pl.DataFrame(
        {
            "x": np.char.add("m", members.astype(str)),
            "y": np.char.add("c", (members % 30).astype(str)),
        }
    )
    assert grown(frame).metrics["train_correct"] == frame.height
