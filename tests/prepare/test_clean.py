from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest
from sklearn.preprocessing import MinMaxScaler, RobustScaler

import orebody as ob
from orebody.prepare.cleaning.recipe import STEPS
from tests.support import ROOT

PEOPLE = pl.DataFrame(
    {
        "team": ["a", "a", "a", "b", "b", None],
        "age": [20, 30, None, 50, None, 90],
        "pay": [0.1, 0.1, 2.5, 3.0, 4.0, None],
        "since": [
            date(2024, 1, 5),
            date(2024, 1, 9),
            date(2024, 2, 1),
            date(2025, 1, 1),
            date(2025, 6, 1),
            None,
        ],
    }
)


def cleaned(*steps, rows=PEOPLE):
    return ob.clean(rows, recipe=list(steps)).tables["rows"]


@pytest.mark.parametrize(
    ("step", "column", "values"),
    [
        ({"dedupe": "team"}, "age", [20, 50, 90]),
        ({"dedupe": {"by": ["team", "pay"], "keep": "last"}}, "age", [30, None, 50, None, 90]),
        ({"fill": {"column": "age", "with": "mean"}}, "age", [20, 30, 47.5, 50, 47.5, 90]),
        ({"fill": "AGE"}, "age", [20, 30, 40, 50, 40, 90]),
        (
            {"fill": {"column": "age", "with": "mean", "by": "team"}},
            "age",
            [20, 30, 25, 50, 50, 90],
        ),
        ("fill", "team", list("aaabba")),
        ({"fill": {"column": "pay", "value": 0}}, "pay", [0.1, 0.1, 2.5, 3, 4, 0]),
        ({"fill": {"column": "team", "value": "it's 7"}}, "team", [*"aaabb", "it's 7"]),
        ("drop_gaps", "age", [20, 30, 50]),
        ({"drop_gaps": ["team"]}, "age", [20, 30, None, 50, None]),
        ({"outliers": {"column": "age", "high": 65}}, "age", [20, 30, None, 50, None, 65]),
        ({"outliers": {"column": "age", "limit": 0.5}}, "age", [20, 30, None, 50, None, 76.25]),
        (
            {"outliers": {"column": "age", "low": 25, "action": "drop"}},
            "age",
            [30, None, 50, None, 90],
        ),
        (
            {"outliers": {"column": "age", "method": "z", "limit": 1, "action": "blank"}},
            "age",
            [20, 30, None, 50, None, None],
        ),
        (
            {"bin": {"column": "age", "bins": 2}},
            "age",
            ["under 55", "under 55", None, "under 55", None, "55 or more"],
        ),
        (
            {"bin": {"column": "age", "method": "count", "labels": ["lo", "hi"]}},
            "age",
            ["lo", "lo", None, "hi", None, "hi"],
        ),
        (
            {"bin": {"column": "age", "edges": [30], "labels": ["y", "o"], "into": "band"}},
            "band",
            ["y", "o", None, "o", None, "o"],
        ),
        (
            {"bin": {"column": "age", "edges": [20, 50, 90], "labels": ["y", "o"]}},
            "age",
            ["y", "y", None, "o", None, "o"],
        ),
        ({"dummies": "team"}, "team_b", [0, 0, 0, 1, 1, 0]),
        ({"rename": {"age": "years", "pay": "age"}}, "years", [20, 30, None, 50, None, 90]),
        (
            {"map": {"column": "team", "values": {"A": "x", None: "none"}}},
            "team",
            [*"xxxbb", "none"],
        ),
        ({"map": {"column": "team", "values": {"a": 1, "b": 0}}}, "team", [1, 1, 1, 0, 0, None]),
        ({"map": {"column": "age", "values": {90: None}}}, "age", [20, 30, None, 50, None, None]),
        (
            {"map": {"column": "age", "values": {90: "old"}}},
            "age",
            ["20", "30", None, "50", None, "old"],
        ),
        (
            {"derive": {"x": "pay * 3", "y": "x / (age - 20)"}},
            "y",
            [None, 0.03, None, 0.3, None, None],
        ),
        ({"derive": {"x": "pay * 3"}}, "x", [0.3, 0.3, 7.5, 9, 12, None]),
        (
            {"derive": {"x": "upper(team) || year(since)"}},
            "x",
            ["A2024"] * 3 + ["B2025"] * 2 + [None],
        ),
        ({"filter": "age > 20 and team != 'b'"}, "age", [30, 90]),
        ({"filter": "since >= '2025-01-01'"}, "pay", [3, 4]),
        (
            {"convert": {"column": "age", "from": "C", "to": "F"}},
            "age",
            [68, 86, None, 122, None, 194],
        ),
        (
            {"convert": {"column": "age", "from": "mi", "to": "km"}},
            "age",
            [32.18688, 48.28032, None, 80.4672, None, 144.84096],
        ),
        (
            {"roll_up": {"by": "since.year", "measures": {"pay": {"sum": "pay"}}}},
            "pay",
            [2.7, 7, None],
        ),
        ({"roll_up": {"by": "team", "measures": {"n": {"count": "*"}}}}, "n", [3, 2, 1]),
    ],
)
def test_a_step_and_its_saved_form_give_the_worked_answer(step, column, values, tmp_path):
    assert (
        ob.clean(PEOPLE, recipe=[step], save=tmp_path / "r.yaml").tables["rows"][column].to_list()
        == values
    )
    assert ob.clean(PEOPLE, recipe=tmp_path / "r.yaml").tables["rows"][column].to_list() == values


def test_a_learned_recipe_does_the_same_to_other_rows(tmp_path):
    steps = [
        {"fill": {"column": "age", "with": "mean", "by": "team"}},
        {"scale": {"column": "age", "method": "range"}},
        {"dummies": "team"},
    ]
    result = ob.clean(PEOPLE, recipe=steps, save=tmp_path / "r.yaml")
    new = pl.DataFrame({"team": ["b", "c", "c"], "age": [None, None, 160]})
    expected = [(0, 1, 30 / 70), (0, 0, 27.5 / 70), (0, 0, 2)]
    assert (
        result.model.apply(new).rows()
        == ob.clean(new, recipe=tmp_path / "r.yaml").tables["rows"].rows()
        == expected
    )


def test_scaling_agrees_with_its_peers():
    x = np.random.default_rng(0).lognormal(size=(50, 1))
    peers = {
        "standard": (x - x.mean()) / x.std(ddof=1),
        "range": MinMaxScaler().fit_transform(x),
        "robust": RobustScaler().fit_transform(x),
    }
    for method, expected in peers.items():
        assert np.allclose(cleaned({"scale": {"method": method}}, rows=pl.DataFrame(x)), expected)


def test_supervised_bins_are_the_published_ones_for_iris(reference):
    step = {"bin": {"column": "petallength", "method": "supervised", "target": "class"}}
    assert ob.clean(reference / "arff/iris.arff", recipe=[step]).model.steps[0].edges == [
        2.45,
        4.75,
    ]


def test_columns_that_a_step_does_not_touch_keep_their_types():
    rows = pl.DataFrame(
        {
            "n": [1, None],
            "at": [datetime(2025, 1, 1, tzinfo=UTC)] * 2,
            "size": pl.Series(["s", None], dtype=pl.Enum(["s", "m"])),
            "tags": [["a"], ["b"]],
        }
    )
    assert cleaned("dedupe", {"fill": ["n", "size"]}, rows=rows).schema == rows.schema


def test_unpivot_keeps_the_order_of_the_rows():
    wide = pl.DataFrame({"shop": ["x", "y"], "Q1": [1, None], "Q2": [2.5, 4]})
    long = cleaned({"unpivot": {"keep": "shop", "names": "quarter"}}, rows=wide)
    assert long.rows() == [("x", "Q1", 1), ("x", "Q2", 2.5), ("y", "Q1", None), ("y", "Q2", 4)]


def test_columns_that_barely_vary_go():
    rows = pl.DataFrame({"a": [0] * 99 + [1], "b": [0] * 90 + [1] * 10, "c": [None] * 100})
    assert cleaned("drop_flat", rows=rows).columns == ["b"]


def test_a_join_finds_its_file_beside_the_recipe_and_never_multiplies_rows(write):
    teams = write("Code,boss,age / a,x,1 / c,y,5", "recipes/teams.csv")
    recipe = write("- join: {path: teams.csv, on: {team: code}}", "recipes/r.yaml")
    result = ob.clean(PEOPLE, recipe=recipe)
    assert (
        result.tables["rows"].select("boss", "age_2").rows() == [("x", 1)] * 3 + [(None, None)] * 3
    )
    assert result.notes == ["3 rows found no match in teams.csv."]
    with pytest.raises(ob.InputError, match="is the input"):
        result.save(teams)
    write("Code,boss / a,x / a,y", "recipes/teams.csv")
    with pytest.raises(ob.InputError, match="more than one row for 'a'"):
        ob.clean(PEOPLE, recipe=recipe)


def test_amounts_take_the_latest_rate_on_or_before_their_date(write):
    rates = write(
        "day,team,rate / 2024-01-09,a,3 / 2024-01-01,a,2 / 2024-06-01,b,10 / 2025-06-02,b,99"
    )
    step = {
        "column": "pay",
        "path": str(rates),
        "date": {"since": "day"},
        "rate": "rate",
        "on": "team",
    }
    assert cleaned({"rate": step})["pay"].to_list() == pytest.approx([0.2, 0.3, 7.5, 30, 40, None])
    with pytest.raises(ob.InputError, match="no rate for 1 row, such as"):
        cleaned({"rate": step | {"column": "age"}})
    index = write("since,cpi / 2024-01-01,100 / 2025-01-01,125", "cpi.csv")
    step = {
        "column": "pay",
        "path": str(index),
        "date": "since",
        "rate": "cpi",
        "base": "2024-03-01",
    }
    assert cleaned({"rate": step})["pay"].to_list() == pytest.approx(
        [0.1, 0.1, 2.5, 2.4, 3.2, None]
    )


@pytest.fixture
def survey():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "sex": rng.choice(["F", "M"], 900, p=[0.7, 0.3]),
            "town": rng.random(900) < 0.4,
            "n": range(900),
        }
    )


def test_weights_give_each_column_its_known_shares(survey):
    rows = cleaned(
        {"reweight": {"shares": {"sex": {"f": 0.5, "m": 0.5}, "town": {True: 0.8, False: 0.2}}}},
        rows=survey,
    )
    weight = rows["weight"]
    assert [
        weight.sum(),
        weight.filter(rows["sex"] == "F").sum(),
        weight.filter(rows["town"]).sum(),
    ] == pytest.approx([900, 450, 720])


def test_resampling_keeps_as_many_rows_as_the_shares_allow(survey):
    def sample(seed):
        return cleaned(
            {"resample": {"shares": {"sex": {"F": 0.5, "M": 0.5}}, "seed": seed}}, rows=survey
        )

    men = (survey["sex"] == "M").sum()
    assert sample(1)["sex"].value_counts()["count"].to_list() == [men, men]
    assert sample(1).rows() == sample(1).rows() != sample(2).rows()
    assert sample(1)["n"].is_sorted()


def test_it_reports_what_each_step_changed_and_writes_only_the_rows(command, write, tmp_path):
    data, recipe = (
        write("k,n / a,1 / a,1 / b, / c,5"),
        write("steps: / - dedupe / - fill: n / - drop: k", "r.yaml"),
    )
    printed = command.json("clean", data, "--recipe", recipe, "--out", tmp_path / "out.xlsx")
    changes = [
        (each["step"], each["rows_after"], each["cells_changed"], each["columns_removed"])
        for each in printed["tables"]["changes"]
    ]
    assert changes == [("dedupe", 3, 0, []), ("fill", 3, 1, []), ("drop", 3, 0, ["k"])]
    assert printed["metrics"]["rows"] == 3
    assert ob.read(tmp_path / "out.xlsx").rows() == [(1,), (3,), (5,)]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("dedup", "Did you mean 'dedupe'"),
        ("fill: {colum: age}", "no setting 'colum'"),
        ("fill: agee", "step 2, fill: No column 'agee'"),
        ("fill: {column: team, with: mean}", "does not hold numbers"),
        ("fill: {column: age, value: old}", "'old' is not a number"),
        ("bin: {column: age, edges: [5, 1]}", "must rise"),
        ("bin: {column: age, edges: [0, 40, 80], labels: [a, b]}", "90, which is outside"),
        ('derive: {x: "(SELECT 1)"}', "not allowed"),
        ("derive: {x: team * 2}", "step 2, derive"),
        ("filter: age + 1", "true or false"),
        ("rename: {age: PAY}", "Two columns would be named"),
        ("convert: {column: age, from: kg, to: km}", "No unit 'km'"),
        ("reweight: {shares: {team: {a: 0.5, b: 0.5}}}", r"Give a share for '\(blank\)'"),
        ("unpivot: {keep: age}", "mixed kinds"),
        ("drop: [team, age, pay, since]", "No column would be left"),
    ],
)
def test_a_mistake_is_given_its_line(write, step, message):
    with pytest.raises(ob.InputError, match=f"r.yaml, line 3: .*{message}"):
        ob.clean(PEOPLE, recipe=write(f"steps:\n- dedupe\n- {step}".encode(), "r.yaml"))


def test_every_step_is_in_the_manual():
    manual = (ROOT / "docs/cleaning.md").read_text(encoding="utf-8")
    assert [name for name in STEPS if f"`{name}" not in manual] == []
