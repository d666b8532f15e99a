import numpy as np
import pandas as pd
import polars as pl
import pytest

import orebody as ob


@pytest.mark.parametrize("method", ["cart", "c45", "id3", "errors", "chaid"])
def test_an_unseen_category_follows_the_majority_and_a_flag_stays_a_class(method):
    model = ob.tree(
        pl.DataFrame({"channel": ["web"] * 3 + ["shop"] * 2, "y": [1, 1, 1, 0, 0]}),
        target="y",
        method=method,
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
        ob.tree(pl.DataFrame({"x": [1, 2, 3, 4], "y": y}), target="y", method="c45")


def test_the_only_predictor_is_kept_even_if_it_restates_the_target():
    left = np.arange(60) % 3 == 0
    frame = pl.DataFrame({"row_id": np.arange(60), "gone": left, "y": np.where(left, "l", "s")})
    assert ob.tree(frame, target="y").metrics["accuracy"] == 1


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        ([True, False], ["YES", "no"]),
        (["Yes", "No"], [True, False]),
        (["y", "n"], [1, 0]),
        ([" a", "a"], [" a", "a"]),
    ],
)
def test_a_flag_may_be_spelled_another_way_and_close_members_stay_apart(trained, asked):
    model = ob.tree(pl.DataFrame({"x": trained * 2, "y": ["p", "q"] * 2}), target="y").model
    assert model.predict(pl.DataFrame({"x": asked}))["prediction"].to_list() == ["p", "q"]


def test_a_pandas_frame_of_a_file_gives_the_files_model(reference):
    path = reference / "business/telco-churn.csv"
    from_file, frame = ob.tree(path, target="Churn"), pd.read_csv(path)
    assert ob.tree(frame, target="Churn").tables["rules"].equals(from_file.tables["rules"])
    assert from_file.model.predict(frame)["prediction"].equals(
        from_file.model.predict(path)["prediction"]
    )


def test_dates_as_text_codes_that_repeat_and_pandas_bins_all_take_part():
    days, rng = pd.date_range("2025-01-01", periods=200), np.random.default_rng(0)
    frame = pd.DataFrame({"day": days.strftime("%Y-%m-%d"), "region_code": rng.integers(1, 4, 200)})
    frame.loc[58:59, "region_code"] = 1
    frame["age"] = pd.cut(np.where(days.day % 28 < 2, 30, rng.integers(1, 60, 200)), [0, 18, 60])
    frame["y"] = (days >= "2025-03-01") & (frame.region_code != 2) & (frame.age.cat.codes == 1)
    result = ob.tree(frame, target="y")
    (rule,) = result.tables["rules"].filter("prediction")["condition"]
    assert set(rule.split(" and ")) == {
        "day > 2025-02-28",
        "region_code is 1 or 3",
        "age is (18, 60]",
    }
    assert result.model.predict([{"day": "2025-06-01", "region_code": 3, "age": "(18, 60]"}])[
        "prediction"
    ].item()


def test_a_column_that_the_model_does_not_read_cannot_stop_it(write):
    model = ob.tree(write("x,y / 1,a / 2,a / 8,b / 9,b"), target="y").model
    path = write("x,sold,phone / 1,03/04/2025,+4912345", "new.csv")
    for scored in (model.predict(path), ob.predict(model, path).tables["predictions"]):
        assert scored.row(0)[:4] == (1, "03/04/2025", "+4912345", "a")
