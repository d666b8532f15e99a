import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import orebody as ob
from tests.support import EXAMPLES


def test_the_responses_example(command):
    printed = command.json(
        "evaluate", EXAMPLES / "responses.csv", "--actual", "Actual", "--predicted", "Predicted"
    )
    cells = {
        (row["actual"], row["predicted"]): row["count"] for row in printed["tables"]["confusion"]
    }
    assert cells == {("Yes", "Yes"): 32, ("No", "Yes"): 3, ("Yes", "No"): 8, ("No", "No"): 7}
    names = "accuracy", "precision", "recall", "false_positive_rate", "kappa"
    assert [round(printed["metrics"][name], 4) for name in names] == [
        0.78,
        0.9143,
        0.8,
        0.3,
        0.4211,
    ]
    interval = printed["metrics"]["accuracy_low"], printed["metrics"]["accuracy_high"]
    assert interval == pytest.approx(tuple(binomtest(39, 50).proportion_ci(method="wilson")))


def scored(seed, classes=2, rows=500):
    rng = np.random.default_rng(seed)
    chance = (rng.integers(0, 12, rows) + 0.5) / 12
    actual = np.where(rng.random(rows) < chance, 1, rng.integers(0, classes - 1, rows) * 2)
    predicted = np.where(chance > 0.5, 1, rng.integers(0, classes - 1, rows) * 2)
    columns = {"actual": actual, "prediction": predicted, "probability_1": chance}
    return pl.DataFrame(columns | {"w": rng.integers(1, 5, rows)})


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("classes", [2, 4])
def test_scores_of_classes_agree_with_scikit_learn(classes, weight):
    frame = scored(classes, classes)
    actual, predicted, chance, _ = (each.to_numpy() for each in frame)
    by = {"sample_weight": weight and frame[weight].to_numpy()}
    result = ob.evaluate(frame, positive="1", weight=weight)
    rates = metrics.precision_recall_fscore_support(actual, predicted, **by)
    expected = {
        "accuracy": metrics.accuracy_score(actual, predicted, **by),
        "kappa": metrics.cohen_kappa_score(actual, predicted, **by),
        "macro_f1": metrics.f1_score(actual, predicted, average="macro", **by),
        "auc": metrics.roc_auc_score(actual == 1, chance, **by),
        "precision": rates[0][1],
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)
    assert (
        pytest.approx(np.array(rates))
        == result.tables["classes"]["precision", "recall", "f1", "rows"].to_numpy().T
    )
    curve = metrics.roc_curve(actual == 1, chance, drop_intermediate=False, **by)[:2]
    assert pytest.approx(np.array(curve)) == result.tables["roc"].drop("cutoff").to_numpy().T
    if not weight:
        observed = calibration_curve(actual == 1, chance, n_bins=10)
        assert (
            pytest.approx(np.array(observed))
            == result.tables["calibration"]["observed", "predicted"].to_numpy().T
        )


def test_scores_of_amounts_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    actual = rng.normal(50, 10, 300)
    predicted = actual + rng.normal(2, 4, 300)
    result = ob.evaluate(pl.DataFrame({"a": actual, "p": predicted}), actual="a", predicted="p")
    peers = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    assert [result.metrics[name] for name in ("rmse", "mae", "r_squared")] == pytest.approx(
        [peer(actual, predicted) for peer in peers]
    )
    assert result.findings[-1].startswith("It runs high")
    assert "$schema" in result.charts["residuals"].to_dict()


def test_the_intervals_hold_the_truth_nineteen_times_in_twenty():
    truth = ob.evaluate(scored(0, rows=400_000)).metrics["auc"]
    trials = [ob.evaluate(scored(seed, rows=150)).metrics for seed in range(1, 201)]
    assert 0.92 <= np.mean([each["auc_low"] <= truth <= each["auc_high"] for each in trials]) < 1
    errors = (
        pl.DataFrame(np.random.default_rng(seed).normal(size=(150, 2)), ["actual", "predicted"])
        for seed in range(200)
    )
    trials = [ob.evaluate(each).metrics for each in errors]
    assert (
        0.9 <= np.mean([each["rmse_low"] <= 2**0.5 <= each["rmse_high"] for each in trials]) < 0.99
    )


def test_lift_does_not_depend_on_the_order_of_tied_rows():
    frame = pl.DataFrame(
        {"actual": [1, 1] + [1, 0, 0, 0] + [0] * 4, "p": [0.9] * 2 + [0.5] * 4 + [0.1] * 4}
    )
    for rows in (frame, frame.reverse()):
        lift = ob.evaluate(rows, predicted="p").tables["lift"]
        assert lift["positives"].to_list() == pytest.approx([1, 2, 2.25, 2.5, 2.75, 3, 3, 3, 3, 3])
        assert lift["lift"][0] == pytest.approx(10 / 3)


@pytest.mark.parametrize(("benefit", "cost"), [(10, 3), (10, 8), (10, 0), (1, 2)])
def test_the_best_cutoff_is_the_best_of_all(benefit, cost):
    frame = scored(1).with_row_index()

    def contacted(cutoff):
        return frame.filter(pl.col("probability_1") >= cutoff)

    def profit(cutoff):
        return benefit * contacted(cutoff)["actual"].sum() - cost * contacted(cutoff).height

    best = max([2, *frame["probability_1"].unique().sort(descending=True)], key=profit)
    result = ob.evaluate(frame, benefit=benefit, cost=cost)
    assert (result.metrics["best_profit"], result.metrics["best_cutoff"] or 2) == (
        profit(best),
        best,
    )
    assert result.tables["contacts"].sort("index").equals(contacted(best))
    assert result.tables["contacts"]["probability_1"].is_sorted(descending=True)
    assert "<svg" in result.to_html()


def test_spellings_of_a_class_agree_across_the_two_columns(write):
    found = ob.evaluate(write("actual,predicted / Yes,TRUE / No,false / No,true / Yes,")).metrics
    assert (found["accuracy"], found["tested_rows"], found["auc"]) == (2 / 3, 3, None)
    with pytest.raises(ob.InputError, match="no class in common"):
        ob.evaluate(write("actual,predicted / good,a / bad,b"))


def customers(seed, turned=False, older=0, rows=1500):
    rng = np.random.default_rng(seed)
    age, plan = rng.normal(40 + older, 10, rows).round(), rng.choice(["basic", "plus"], rows)
    chance = np.where((age < 35) ^ turned, 0.85, 0.1)
    return pl.DataFrame(
        {"age": age, "plan": plan, "spend": rng.random(rows), "left": rng.random(rows) < chance}
    )


@pytest.fixture(scope="module")
def model():
    return ob.tree(customers(0), target="left").model


def test_like_rows_show_neither_decay_nor_shift(model):
    trials = [ob.evaluate(customers(seed), model=model).metrics for seed in range(1, 21)]
    assert sum(each["decayed"] for each in trials) <= 2
    assert not any(each["shifted_columns"] for each in trials)


def test_decay_and_shift_are_told_apart(model):
    decayed = ob.evaluate(customers(1, turned=True), model=model)
    assert decayed.metrics["decayed"]
    assert decayed.findings[0].startswith("The model has decayed")
    assert decayed.tables["shift"].filter("shifted")["role"].to_list() == ["target"]
    moved = ob.evaluate(
        customers(1, older=-6).with_columns(plan=pl.lit("gold")).drop("left"), model=model
    )
    shifted = moved.tables["shift"].filter("shifted").select("name", "role", "change")
    assert shifted.rows() == [
        ("plan", "unused", "new or rare values from 0.0% to 100.0% of rows"),
        ("age", "used", "its median from 40 to 34"),
    ]


def test_scores_on_the_training_rows_are_called_flattering(model):
    result = ob.evaluate(customers(0), model=model)
    assert "About 100% of the tested rows match one that it learned from" in " ".join(
        result.findings
    )
    assert result.metrics["decayed"] is None


def test_retraining_sets_old_beside_new_on_rows_that_neither_saw(model, tmp_path):
    result = ob.retrain(model, customers(1, turned=True), save=tmp_path / "new.model")
    old, new = result.tables["comparison"].to_dicts()
    assert (old["model"], old["tested_rows"], new["tested_rows"]) == ("old", 1500, 1500)
    assert (
        old["accuracy"] == ob.evaluate(customers(1, turned=True), model=model).metrics["accuracy"]
    )
    assert new["accuracy"] == ob.tree(customers(1, turned=True), target="left").metrics["accuracy"]
    assert result.metrics["new_is_better"] is True
    assert ob.load_model(tmp_path / "new.model").predict([{"age": 60}])["prediction"].item()
    assert "<svg" in result.to_html()


def test_retraining_on_all_the_history_leaves_the_old_rows_out_of_the_test():
    old = ob.tree(customers(0), target="left", prune=False, validate="none").model
    result = ob.retrain(old, pl.concat([customers(0), customers(1)]))
    comparison = result.tables["comparison"]
    assert comparison["tested_rows"].to_list() == pytest.approx([1500, 1500], abs=20)
    assert comparison["accuracy"][0] < 0.85
    assert result.model.options["prune"] is False


def test_retraining_sees_the_overlap_even_where_rows_are_often_alike(reference):
    rows = ob.read(reference / "business/titanic-train.csv")
    old = ob.tree(rows.head(800), target="Survived", method="id3").model
    result = ob.retrain(old, rows)
    assert 50 < result.metrics["tested_rows"] <= 91
    assert result.metrics["new_is_better"] is None


def test_a_flattered_model_never_wins():
    noise = customers(0).with_columns(pl.col("left").shuffle(seed=0))
    old = ob.tree(noise, target="left", method="id3").model
    same, own = ob.retrain(old, noise), ob.retrain(old, customers(1), test=customers(1))
    assert (same.metrics["old_accuracy"], same.metrics["new_is_better"]) == (1, None)
    assert (own.metrics["accuracy"], own.metrics["new_is_better"]) == (1, None)
    assert "flatter it" in " ".join(
        ob.tree(noise, target="left", method="id3", test=noise).findings
    )


def test_a_score_is_read_by_its_name_and_its_scale():
    frame = scored(0).with_columns(
        probability_0=1 - pl.col("probability_1"), points=(pl.col("probability_1") * 100).cast(int)
    )
    auc = ob.evaluate(frame).metrics["auc"]
    for column in ("probability_0", "points"):
        assert ob.evaluate(frame, predicted=column).metrics["auc"] == pytest.approx(auc)
    assert "rmse" in ob.evaluate(scored(0, 4), kind={"actual": "number"}).metrics


def test_blank_outcomes_are_no_shift_and_a_filter_is_recalled():
    frame = customers(0).with_columns(pl.when(pl.col("spend") > 0.3).then("age"))
    assert (
        ob.evaluate(frame, model=ob.tree(frame, target="age").model).metrics["shifted_columns"] == 0
    )
    narrow = ob.tree(frame, target="left", where="plan=plus").model
    assert "The model learned only from rows where plan=plus." in ob.predict(narrow, frame).notes
