import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import orebody as ob
from orebody.mining.trees.entries import in_value_order, pack
from orebody.mining.trees.prune import prune
from tests.mining import naive
from tests.support import EXAMPLES


def grown(frame, **options):
    features = [name for name in frame.columns if name != "y"]
    return ob.tree(frame, target="y", features=features, prune=False, validate="none", **options)


def awkward_table(seed):
    """Ties, gaps, a constant column and few or many classes."""
    rng = np.random.default_rng(seed)
    rows, classes = int(rng.choice([12, 70, 260])), int(rng.choice([2, 2, 3, 5]))
    smooth, steps, kind = rng.normal(size=rows), rng.integers(0, 4, rows), rng.integers(0, 6, rows)
    labels = ((smooth > 0.3) + steps * (kind % 2) + (rng.random(rows) < 0.25)) % classes
    labels[:2] = 0, 1

    def gappy(values):
        return pl.Series(values).scatter(
            np.flatnonzero(rng.random(rows) < rng.choice([0, 0.3])), None
        )

    columns = {
        "smooth": gappy(smooth),
        "steps": gappy(steps),
        "kind": gappy(np.char.add("k", kind.astype(str))),
    }
    return pl.DataFrame(
        columns | {"flat": np.ones(rows), "y": np.char.add("c", labels.astype(str))}
    )


@pytest.mark.parametrize("seed", range(40))
def test_every_split_is_the_best_one_and_every_leaf_has_none(seed):
    frame = awkward_table(seed)
    # Ordering the categories is exact only when no minimum size forbids the best grouping.
    min_leaf = 1 if seed % 2 else 4
    if min_leaf > 1 and frame["y"].n_unique() == 2:
        frame = frame.drop("kind")
    model = grown(frame, min_leaf=min_leaf).model
    tree, table = model.tree, ob.analysis.inputs.load(frame, {})
    leaf = tree.route([feature.encode(table) for feature in model.features], frame.height)

    def rows_of(node):
        children = tree.children(node)
        return np.any([rows_of(child) for child in children], axis=0) if children else leaf == node

    for node in range(len(tree)):
        here = frame.filter(rows_of(node))
        assert tree.counts[node].tolist() == [(here["y"] == name).sum() for name in model.classes]
        best = max(
            naive.best_gain(column.to_list(), here["y"].to_list(), min_leaf)
            for column in here.drop("y")
        )
        if not tree.children(node):
            assert best == 0
            continue
        sides = [frame.filter(rows_of(child)) for child in tree.children(node)]
        if np.isfinite(tree.threshold[node]):
            sides = [side.drop_nulls(model.features[tree.feature[node]].name) for side in sides]
        assert naive.gain(*(side["y"].to_list() for side in sides)) == best


@pytest.mark.parametrize("classes", [2, 7])
def test_it_grows_the_tree_that_scikit_learn_does(classes):
    rng = np.random.default_rng(classes)
    x = rng.normal(size=(30_000, 5)).round(3).astype(np.float32)
    y = (np.abs(x[:, 0] * 2 + x[:, 1] * x[:, 2] + rng.normal(size=len(x))).astype(int)) % classes
    peer = DecisionTreeClassifier(max_depth=5, min_samples_leaf=100, random_state=0).fit(x, y)
    frame = pl.DataFrame(x).with_columns(y=y)
    ours = grown(frame, max_depth=5, min_leaf=100).model.predict(frame)
    assert np.allclose(ours.select("^probability_.*$").to_numpy(), peer.predict_proba(x))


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
    entries, shift = pack(np.zeros(len(values), np.uint16), 2)
    order = in_value_order(values, entries, shift) >> shift
    assert np.array_equal(values[order], np.sort(values), equal_nan=True)
    assert len(set(order)) == len(values)


@pytest.mark.parametrize("alpha", [0, 0.5, 1, 2.5, 40])
def test_pruning_finds_the_cheapest_subtree(alpha):
    tree = grown(awkward_table(4)).model.tree
    pruned = prune(tree, tree.errors(), alpha)
    cost = pruned.errors()[pruned.leaves].sum() + alpha * len(pruned.leaves)
    assert (cost, len(pruned.leaves)) == naive.cheapest_subtree(tree, tree.errors(), alpha)


def test_it_gives_the_tree_that_rpart_does_on_the_titanic(reference):
    expected = json.loads((reference / "expected/rpart.json").read_text())["results"][
        "business/titanic-train.csv"
    ]
    features = expected["formula"].split(" ~ ")[1].split(" + ")
    result = ob.tree(
        reference / "business/titanic-train.csv",
        target="Survived",
        features=features,
        min_split=20,
        min_leaf=7,
        cp=0.01,
    )
    assert (result.metrics["leaves"], result.metrics["train_correct"]) == (
        expected["leaves"],
        expected["train_correct"],
    )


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
    assert result.model.tree.threshold[0] == pytest.approx(0.8, abs=0.01)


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


def test_the_loans_example():
    result = ob.tree(EXAMPLES / "loans.csv", target="Approved")
    assert (result.metrics["leaves"], result.metrics["train_correct"]) == (3, 15)
    asked = [{"Age": "Young", "Job": False, "House": "No", "Credit": "Good"}]
    assert result.model.predict(asked)["prediction"].item() == "No"


def test_many_categories_and_many_classes():
    members = np.random.default_rng(0).integers(0, 600, 20_000)
    frame = pl.DataFrame(
        {
            "x": np.char.add("m", members.astype(str)),
            "y": np.char.add("c", (members % 30).astype(str)),
        }
    )
    assert grown(frame).metrics["train_correct"] == frame.height
