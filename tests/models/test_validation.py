import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.models.goal import Goal
from orebody.models.problem import Problem
from orebody.models.validation import folds_of, holding_out, tuning_splits
from tests.mining.tables import awkward_table
from tests.support import EXAMPLES

LABELS = np.repeat([0, 1, 2], [50, 10, 5])


def problem(**about):
    return Problem(Goal("y", pl.Series(["a", "b", "c"])), LABELS, [], [], seed=3, **about)


def test_folds_test_every_row_once_and_share_out_each_class():
    splits = folds_of(problem(), 5)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(65))
    for training, test in [*splits, *holding_out(problem(), 0.2)]:
        assert np.bincount(LABELS[test]).tolist() == [10, 2, 1]
        assert sorted([*training, *test]) == list(range(65))


def test_every_division_keeps_groups_whole_and_time_in_order():
    values = np.random.default_rng(0).integers(0, 12, 65)
    for divide in (lambda p: folds_of(p, 4), lambda p: holding_out(p, 0.3), tuning_splits):
        by_group, by_time = divide(problem(groups=values)), divide(problem(times=values))
        assert {bool(set(values[a]) & set(values[b])) for a, b in by_group} == {False}
        assert {values[a].max() < values[b].min() for a, b in by_time} == {True}


@pytest.mark.parametrize("method", ["c45", "cart", "chaid"])
def test_a_fold_knows_nothing_of_its_test_rows(method):
    rare = [f"r{at % 40}" if at % 4 else f"only{at}" for at in range(260)]
    frame = awkward_table(1, 260).with_columns(rare=pl.Series(rare))
    options = {"target": "y", "method": method, "features": ["smooth", "kind", "rare"]}
    held = ob.tree(frame, validate="holdout", **options).model.held
    alone = ob.tree(
        frame[np.setdiff1d(np.arange(260), held.rows)], test=frame[held.rows], **options
    )
    assert alone.model.held.scores.chances == pytest.approx(held.scores.chances)


def test_rows_of_one_customer_flatter_a_model_unless_they_are_kept_together():
    rng = np.random.default_rng(0)
    customers = pl.DataFrame(
        {"customer_id": np.arange(150), "size": rng.random(150), "y": rng.random(150) < 0.5}
    )
    frame = customers[rng.permutation(np.arange(150).repeat(8))].with_row_index("order_id")
    assert ob.tree(frame, target="y", prune=False).metrics["accuracy"] > 0.95
    honest = ob.tree(frame, target="y", prune=False, group="customer_id").metrics
    assert honest["accuracy_low"] < 0.5 < honest["accuracy_high"]
    assert honest["accuracy_high"] - honest["accuracy_low"] == pytest.approx(
        1.96 / 150**0.5, rel=0.05
    )


def test_a_rule_that_turns_round_shows_when_tested_by_time():
    x = np.random.default_rng(0).random(500)
    frame = pl.DataFrame({"day": np.arange(500), "x": x, "y": (x > 0.5) ^ (np.arange(500) >= 400)})
    result = ob.tree(frame.sample(fraction=1, shuffle=True, seed=0), target="y", time="day", cp=0.3)
    assert (result.metrics["tested_rows"], result.metrics["accuracy"]) == (
        100,
        pytest.approx(0, abs=0.03),
    )
    assert [feature.name for feature in result.model.features] == ["x"]
    assert "the latest 20% by day held out" in " ".join(result.findings)


def test_three_shares_train_validate_and_test():
    result = ob.tree(awkward_table(1, 1000), target="y", split="50/25/25")
    assert result.metrics["tested_rows"] == 250
    ((training, validation),) = tuning_splits(problem(tuning_share=25 / 75))
    assert (len(training), len(validation)) == (43, 22)


def test_a_test_file_is_read_as_the_training_file_was(write):
    training = write("store,y / 007,a / 007,a / 7,b / 7,b / 7,b")
    result = ob.tree(training, target="y", test=write("Y;store / b;7 / A;7 / c;7 / ;7", "test.csv"))
    assert (result.metrics["tested_rows"], result.metrics["accuracy"]) == (3, 1 / 3)
    assert "The model never saw y = c, so it gets those rows wrong." in result.notes
    with pytest.raises(ob.InputError, match="is the input"):
        result.save(training.with_name("test.csv"))


@pytest.mark.parametrize("leak", ["refund", "closed"])
def test_a_column_that_predicts_too_well_stays_and_the_score_without_it_is_given(leak):
    rng = np.random.default_rng(0)
    x = rng.random(600)
    y = rng.random(600) < x
    leaks = {
        "refund": y * rng.uniform(5, 50, 600) * (rng.random(600) < 0.99),
        "closed": np.where(y, x * 9 % 1, np.nan),
    }
    frame = pl.DataFrame({"x": x, leak: leaks[leak], "y": y})
    result, without = ob.tree(frame, target="y"), ob.tree(frame, target="y", ignore=leak)
    assert result.metrics["accuracy"] > 0.97
    assert result.findings[-1].startswith(f"{leak} alone is right")
    assert result.findings[-1].endswith(
        f"Without it, the model is right {without.metrics['accuracy']:.1%} of the time."
    )
    assert "suspicious" not in " ".join(
        ob.tree(frame.with_columns(z=x % 0.1), target="y", ignore=leak).findings
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "60/40/0"}, "Write shares such as"),
        ({"split": "most"}, "Write shares such as"),
        ({"folds": 3, "validate": "holdout"}, "Choose one"),
        ({"time": "kind"}, "needs dates or numbers"),
        ({"group": "flat"}, "Every row has the same flat"),
        ({"time": "flat"}, "Every row has the same flat"),
        ({"weight": "y"}, "is the target"),
        ({"save": "model.csv"}, "names a table"),
    ],
)
def test_a_test_that_cannot_be_made_is_explained(options, message):
    with pytest.raises(ob.InputError, match=message):
        ob.tree(awkward_table(1), target="y", **options)


def test_copies_of_a_row_are_never_on_both_sides():
    rng = np.random.default_rng(0)
    noise = pl.DataFrame(rng.normal(size=(300, 3))).with_columns(y=rng.random(300) < 0.5)
    result = ob.tree(pl.concat([noise] * 3), target="y", method="id3")
    once = ob.tree(noise, target="y", method="id3").metrics
    for name in ("accuracy", "accuracy_low"):
        assert result.metrics[name] == pytest.approx(once[name])
    assert result.notes == [
        "600 rows repeat another exactly. A test never parts a row from its copies."
    ]
    ages = pl.DataFrame({"age": rng.integers(18, 90, 1000), "y": rng.random(1000) < 0.5})
    assert ob.tree(ages, target="y").notes == []


def test_a_table_of_counts_is_tested_as_its_rows_would_be():
    rows = ob.read(EXAMPLES / "hypertension.csv").sort(pl.all())
    counts = rows.group_by(pl.all(), maintain_order=True).len("n")
    assert (
        ob.tree(counts, target="Pressure", weight="n").metrics
        == ob.tree(rows, target="Pressure").metrics
    )
    many = ob.tree(counts.with_columns(pl.col("n") * 1001), target="Pressure", weight="n")
    assert many.tables["rules"]["rows"].sum() == 360 * 1001
