import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import orebody as ob
from orebody.models.scores import auc
from orebody.models.validation import stratified_splits
from orebody.prepare.shares import wilson_interval


def test_an_unseen_category_follows_the_majority_and_a_flag_stays_a_class():
    model = ob.tree(
        pl.DataFrame({"channel": ["web"] * 3 + ["shop"] * 2, "y": [1, 1, 1, 0, 0]}), target="y"
    ).model
    scored = model.predict(pl.DataFrame({"channel": ["phone", "SHOP", None], "prediction": 7}))
    assert scored.columns == [
        "channel",
        "prediction_2",
        "prediction",
        "probability_0",
        "probability_1",
    ]
    assert scored["prediction"].to_list() == [1, 0, 1]


def test_a_model_reads_a_new_file_as_it_read_the_first(write):
    model = ob.tree(write("store,y / 007,a / 007,a / 007,a / 7,b / 7,b"), target="y").model
    assert model.predict(write("other,STORE / x,7", "new.csv"))["prediction"].to_list() == ["b"]
    with pytest.raises(ob.InputError, match="No column 'store'"):
        model.predict(write("other / x", "new.csv"))


def test_columns_that_cannot_help_or_would_cheat_are_left_out_and_named():
    rng = np.random.default_rng(0)
    left = rng.random(100) < 0.4
    frame = pl.DataFrame(
        {
            "row_id": rng.permutation(100),
            "x": rng.random(100),
            "flat": 1,
            "gone": left.astype(int),
            "y": np.where(left, "left", "stayed"),
        }
    )
    assert ob.tree(frame, target="y").notes == [
        "Left out row_id: it is an identifier.",
        "Left out flat: it never varies.",
        "Left out gone: it only restates the target.",
    ]
    assert ob.tree(frame, target="y", features="gone").metrics["accuracy"] == 1


@pytest.mark.parametrize(
    ("classes", "asked", "positive"),
    [
        (["Yes", "No"], None, "Yes"),
        (["good", "bad"], None, "bad"),
        (["good", "bad"], "GOOD", "good"),
    ],
)
def test_the_findings_name_the_positive_class(classes, asked, positive):
    frame = pl.DataFrame({"x": [1.5, 2.5, 3.5, 9.5, 9.9], "y": [classes[0]] * 3 + [classes[1]] * 2})
    assert f"y is {positive} in" in ob.tree(frame, target="y", positive=asked).findings[0]


@pytest.mark.parametrize(
    ("y", "message"), [(["a"] * 4, "nothing to tell apart"), ([1.5, 2.5, 3.5, 4.5], "is an amount")]
)
def test_an_unfit_target_is_explained(y, message):
    with pytest.raises(ob.InputError, match=message):
        ob.tree(pl.DataFrame({"x": [1, 2, 3, 4], "y": y}), target="y")


def test_folds_test_every_row_once_and_share_out_each_class():
    labels = np.repeat([0, 1, 2], [50, 10, 5])
    splits = stratified_splits(labels, cross=True, seed=3)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(65))
    for training, test in splits:
        assert np.bincount(labels[test]).tolist() == [10, 2, 1]
        assert sorted([*training, *test]) == list(range(65))


def test_scores_agree_with_their_peers():
    rng = np.random.default_rng(0)
    actual, scores = rng.random(500) < 0.3, rng.integers(0, 8, 500) / 8
    assert auc(actual, scores) == pytest.approx(roc_auc_score(actual, scores))
    assert wilson_interval(0.78, 50) == pytest.approx(
        tuple(binomtest(39, 50).proportion_ci(method="wilson"))
    )
