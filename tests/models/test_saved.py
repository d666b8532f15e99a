"""A model's file, and scoring with it."""

import json
import pickle
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.table import spool
from orebody.table.formats import parquet
from tests.mining.tables import as_amount, awkward_table
from tests.support import EXAMPLES

STORED = Path(__file__).parent / "stored"
KINDS = {
    "c45": {"method": "c45", "error_cost": {"c1": 3}},
    "chaid": {"method": "chaid"},
    "id3": {"method": "id3"},
    "surrogates": {"surrogates": 3, "cp": 0.001},
    "amount": {"kind": {"y": "number"}},
    "stump": {"max_depth": 0},
}
EQUATIONS = {"equation": {"degree": 2}, "amount equation": {"kind": {"y": "number"}}}
EXPORTED = {name: {"method": name} for name in ("baseline", "bayes", "genetic", "logistic")}
OPAQUE = {name: {"method": name} for name in ("knn", "pnn", "rbf", "svm", "mlp", "boost")}
OPAQUE |= {"forest": {"trees": 5}, "amount svm": {"method": "svm", "kind": {"y": "number"}}}
EVERY = KINDS | EQUATIONS | EXPORTED | OPAQUE


def trained(kind, **options):
    frame = awkward_table(1, 400)
    frame = as_amount(frame) if "amount" in kind else frame
    analysis = ob.tree if kind in KINDS else ob.regress if kind in EQUATIONS else ob.train
    return frame, analysis(frame, target="y", folds=2, **EVERY[kind], **options).model


@pytest.mark.parametrize("kind", EVERY)
def test_a_saved_model_is_the_same_model(kind, tmp_path):
    frame, model = trained(kind, save=tmp_path / "m.model")
    opened = ob.load_model(tmp_path / "m.model")
    new = awkward_table(5, 300).with_columns(pl.col("kind").replace("k1", "new")).reverse()[:, ::-1]
    assert opened.predict(new, explain=True).equals(model.predict(new, explain=True))
    if kind in OPAQUE:
        with pytest.raises(ob.InputError, match="cannot be exported"):
            ob.export(opened)
    else:
        assert ob.export(opened) == ob.export(model)
    assert opened.save(tmp_path / "again").read_bytes() == (tmp_path / "m.model").read_bytes()
    assert ob.retrain(opened, frame).model.predict(new).equals(model.predict(new))


@pytest.mark.parametrize("classes", [[True, False], [0, 1], [0.5, 2.0], ["007", "7"]])
def test_classes_keep_their_type(classes, tmp_path):
    frame = pl.DataFrame({"x": [1, 2, 8, 9], "y": np.repeat(classes, 2)})
    ob.tree(frame, target="y", save=tmp_path / "m")
    assert (
        ob.predict(tmp_path / "m", frame)
        .tables["predictions"]["prediction"]
        .equals(frame["y"], check_dtypes=True)
    )


@pytest.mark.parametrize("path", sorted(STORED.glob("*.model")), ids=lambda path: path.name)
def test_a_model_of_each_format_opens_whole(path):
    rows = ob.read(EXAMPLES / "weather.csv")
    scored = ob.predict(path, rows).tables["predictions"]
    assert scored["prediction"].equals(rows["Play"])
    assert scored["probability_Yes"][0] == 1 / 5
    assert "About 100% of the tested rows match" in " ".join(ob.evaluate(rows, model=path).findings)
    assert ob.retrain(path, rows).model.options["method"] == "c45"


def test_what_is_not_a_sound_model_is_refused(write, command):
    model = trained("c45")[1].save(write("", "m.model"))
    text = model.read_bytes()
    for content, message in [
        (pickle.dumps(Path), "not an Orebody model"),
        (b"", "not an Orebody model"),
        (b'{"a": 1}', "not an Orebody model"),
        (text[: len(text) // 2], "is damaged"),
        (text.replace(b'"version":1', b'"version":2'), "Upgrade Orebody"),
        (text.replace(b'"family":"tree"', b'"family":"os"'), "Upgrade Orebody"),
    ]:
        assert message in command(
            "predict", write(content, "bad.model"), EXAMPLES / "weather.csv", status=2
        )


def test_a_models_file_cannot_make_retraining_write(write, tmp_path):
    frame, model = trained("id3")
    content = json.loads(model.save(tmp_path / "m").read_text())
    content["options"] |= {"out": str(tmp_path / "a.csv"), "save": str(tmp_path / "b")}
    ob.retrain(write(json.dumps(content).encode(), "m"), frame)
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 4)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize(
    "kind",
    ["c45", "surrogates", "amount", "equation", "bayes", "genetic", "knn", "svm", "mlp", "forest"],
)
def test_a_damaged_model_is_refused_or_still_runs(kind, tmp_path):
    frame, model = trained(kind)
    frame = frame if kind in KINDS else frame[:20]
    path, rng, refused = tmp_path / "m", random.Random(0), 0
    text = model.save(path).read_text()
    for _ in range(150):
        content = json.loads(text)
        holder, key = rng.choice(
            [place for part in ("goal", "features", "learned") for place in places(content[part])]
        )
        holder[key] = rng.choice(
            [-3, -1, 0, 1, 7, 10**12, 10**30, 0.5, "NaN", [], None, "category"]
        )
        path.write_text(json.dumps(content))
        try:
            assert (
                ob.predict(path, frame, explain=True).tables["predictions"].height == frame.height
            )
        except ob.InputError:
            refused += 1
    assert refused > 60


def test_the_commands_from_training_to_scoring(command, tmp_path, write):
    model = tmp_path / "loans.model"
    command(
        "tree", EXAMPLES / "loans.csv", "--target", "Approved", "--method", "c45", "--save", model
    )
    rows = write("who;JOB;house / a;false;no / b;false;YES / c;true;No / d;;rented")
    printed = command.json("predict", model, rows, "--explain")
    table = pl.DataFrame(printed["tables"]["predictions"])
    assert table.columns == [
        "who",
        "JOB",
        "house",
        "prediction",
        "probability_No",
        "probability_Yes",
        "reason",
    ]
    assert table["prediction"].to_list() == ["No", "Yes", "Yes", "Yes"]
    assert table["reason"][0] == "House is No and Job is False → No (100% of 6 training rows)"
    assert (
        printed["notes"][1]
        == "In 1 row, House has a value that the model never saw, such as 'rented'."
    )
    best = command.json("predict", model, rows, "--top", 2)["tables"]["predictions"]
    assert [row["who"] for row in best] == ["b", "c"]
    assert "It also lacks 'House'" in command("predict", model, write("who,age / a,3"), status=2)
    assert "IF House is Yes THEN Approved = Yes (100% of 6 rows)" in command(
        "export", model, "--format", "rules"
    )
    assert "comparison" in command.json("retrain", model, EXAMPLES / "loans.csv")["tables"]
    assert "is the input" in command("export", model, "--out", model, status=2)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".json", ".xlsx"])
def test_scoring_in_batches_through_the_disk_changes_nothing(suffix, tmp_path, monkeypatch):
    frame, model = trained("c45")
    frame.write_parquet(path := tmp_path / "rows.parquet")
    whole = ob.predict(model, path, out=tmp_path / f"whole{suffix}")
    best = ob.predict(model, path, top=30).tables["predictions"]
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 350)
    monkeypatch.setattr(spool, "MOST_HELD", 3000)
    parts = ob.predict(model, path, out=tmp_path / f"parts{suffix}")
    assert len(list(parts.batches())) == 6
    assert parts.to_json() == whole.to_json()
    assert ob.read(tmp_path / f"parts{suffix}").equals(ob.read(tmp_path / f"whole{suffix}"))
    assert ob.predict(model, path, top=30).tables["predictions"].equals(best)


def test_a_file_of_no_rows_gets_no_predictions(write):
    result = ob.predict(trained("c45")[1], write("smooth,steps,kind"))
    assert (result.tables["predictions"].height, result.findings) == (
        0,
        ["There are no rows to score."],
    )
    assert "<h1>" in result.to_html()
