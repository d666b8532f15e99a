"""`compare`: what it chooses, and that its score is untouched by the choosing."""

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.mining.classifiers.contest import Contest
from orebody.models.study import Study

FEW = ["cart", "logistic", "bayes", "knn"]


def table(rule, rows=600):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, rows))
    y = {"step": a > 0.5, "slope": a + b + c > 0, "ring": a**2 + b**2 + a * b * 1.8 < 0.8}[rule]
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": y ^ (rng.random(rows) < 0.04)})


@pytest.mark.parametrize(
    ("rule", "method"), [("step", "cart"), ("slope", "logistic"), ("ring", "knn")]
)
def test_the_simplest_method_that_is_good_enough_is_saved(rule, method, tmp_path):
    frame = table(rule)
    result = ob.compare(frame, target="y", method=FEW, save=tmp_path / "m")
    board, alone = result.tables["leaderboard"], ob.train(frame, target="y", method=method)
    assert result.metrics["method"] == method
    assert board["auc"].is_sorted(descending=True)
    assert board.filter(method="baseline")["auc", "verdict"].row(0) == (0.5, "worse")
    assert board.filter(method=method)["auc"].item() == pytest.approx(alone.metrics["auc"])
    assert ob.load_model(tmp_path / "m").predict(frame).equals(alone.model.predict(frame))
    assert ob.retrain(tmp_path / "m", frame).model.options["method"] == method


@pytest.mark.parametrize(
    "options", [{}, {"folds": 2}, {"folds": 9}, {"split": "70/30"}, {"time": "c", "validate": "cv"}]
)
def test_no_row_of_a_fold_takes_part_in_the_choice_for_it(options):
    study = Study.of(table("slope"), "y", options)
    for (_, held), own in zip(
        study.splits, Contest(study.problem, study.splits).own_contests, strict=True
    ):
        assert own
        for training, judged in own:
            assert not {*held} & {*training, *judged}
            assert not {*training} & {*judged}


def test_an_amount_a_binned_one_and_a_test_file():
    frame = table("slope").with_columns(y=pl.col("a") * 3 - pl.col("b") + pl.col("y"))
    result = ob.compare(frame[:400], target="y", method=["cart", "linear"], test=frame[400:])
    errors = result.model.predict(frame[400:])["prediction"] - frame[400:]["y"]
    assert result.metrics["method"] == "linear"
    assert result.metrics["rmse"] == pytest.approx((errors**2).mean() ** 0.5)
    binned = ob.compare(frame, target="y", method=FEW, bins=3)
    assert (binned.metrics["judged_by"], len(binned.model.goal.classes)) == ("accuracy", 3)


def test_a_small_budget_samples_the_rows_and_says_so():
    result = ob.compare(table("slope", 9000), target="y", method=["bayes", "svm"], budget=2)
    samples = dict(result.tables["leaderboard"]["method", "sample"].rows())
    assert samples["bayes"] is None
    assert f"learned from fewer rows: svm ({samples['svm']:,})" in " ".join(result.notes)


def test_churn_with_defaults(reference):
    result = ob.compare(reference / "business/telco-churn.csv", target="Churn")
    assert result.metrics["auc"] >= 0.84
    assert result.tables["leaderboard"].height == 14


def test_shuffled_labels_give_chance(reference):
    frame = ob.read(reference / "arff/credit-g.arff").with_columns(pl.col("class").shuffle(0))
    result = ob.compare(frame, target="class")
    assert result.metrics["auc"] == pytest.approx(0.5, abs=0.04)
    assert result.findings[0].startswith("No method is measurably better than the baseline")


def test_uneven_folds_give_a_constant_no_ranking_and_single_rows_keep_theirs():
    frame = pl.DataFrame({"x": np.arange(14.0), "y": np.arange(14) > 8})
    assert ob.train(frame, target="y", method="baseline").metrics["auc"] == 0.5
    assert ob.train(frame, target="y", method="bayes", folds=14).metrics["auc"] > 0.9
