import numpy as np
import pandas as pd
import pytest

import orebody as ob
from tests.support import EXAMPLES


def by_name(result):
    return {row["name"]: row for row in result.tables["columns"].to_dicts()}


def test_it_agrees_with_pandas(reference):
    path = reference / "business/titanic-train.csv"
    peer, ours = pd.read_csv(path), by_name(ob.profile(path))
    for name, values in peer.items():
        assert (ours[name]["missing"], ours[name]["distinct"]) == (
            values.isna().sum(),
            values.nunique(),
        )
    for name, values in peer.select_dtypes("number").items():
        expected = values.agg(["min", "max", "mean", "sum", "std", "median"]).to_dict()
        expected |= {"q25": values.quantile(0.25), "q75": values.quantile(0.75)}
        assert {key: ours[name][key] for key in expected} == pytest.approx(expected, rel=1e-12)


def test_money_and_month_names():
    columns = by_name(ob.profile(EXAMPLES / "movies.csv"))
    assert (columns["Amount"]["kind"], columns["Amount"]["sum"]) == ("number", 174)
    assert (columns["Date sold"]["earliest"], columns["Date sold"]["latest"]) == (
        "2015-04-01",
        "2015-12-01",
    )


def test_json_gives_the_range_of_a_date_like_that_of_a_number(command):
    order, sold, *_ = command.json("profile", EXAMPLES / "movies.csv")["tables"]["columns"]
    assert (order["min"], order["max"], sold["min"], sold["max"]) == (
        1,
        15,
        "2015-04-01",
        "2015-12-01",
    )


def test_it_points_out_gaps_constants_and_repeats(write):
    findings = ob.profile(write("a,b,c / x,1,k / x,1,k / y,,k / z,4,k")).findings
    assert findings[1:] == [
        "There are blanks in b (1, or 25.0%).",
        "1 row repeats an earlier row exactly.",
        "Every row has the same c.",
    ]


def test_an_infinity_is_blanked_by_the_suggested_recipe(tmp_path):
    frame = pd.DataFrame({"x": [*range(21), np.inf]})
    ob.profile(frame, save=tmp_path / "r.yaml")
    assert ob.clean(frame, recipe=tmp_path / "r.yaml").tables["rows"]["x"][-1] == 10


def test_the_recipe_that_it_suggests_mends_what_it_found(tmp_path):
    rng = np.random.default_rng(0)
    height = rng.normal(170, 10, 200).round()
    frame = pd.DataFrame(
        {
            "cm": height,
            "inches": (height / 2.54).round(2),
            "copy": height,
            "age": np.where(np.arange(200) % 50, rng.integers(18, 80, 200), -999),
            "income": np.append(rng.random(199), 5000),
            "city": ["New York"] * 100 + ["New-York"] * 3 + ["Oslo"] * 96 + [None],
            "country": "x",
            "fax": [None] * 190 + ["y"] * 10,
        }
    )
    frame = pd.concat([frame, frame.head(2)])
    problems = ob.profile(frame, save=tmp_path / "r.yaml").tables["problems"]
    assert problems.select("problem", "columns").rows() == [
        ("duplicate rows", []),
        ("constant", ["country"]),
        ("mostly blank", ["fax"]),
        ("near-duplicate", ["cm", "inches"]),
        ("near-duplicate", ["cm", "copy"]),
        ("placeholder", ["age"]),
        ("blanks", ["age"]),
        ("far value", ["income"]),
        ("spellings", ["city"]),
        ("blanks", ["city"]),
    ]
    rows = ob.clean(frame, recipe=tmp_path / "r.yaml").tables["rows"]
    assert (rows.height, rows.columns) == (200, ["cm", "inches", "age", "income", "city"])
    assert (rows["age"].min() >= 18, set(rows["city"])) == (True, {"New York", "Oslo"})
