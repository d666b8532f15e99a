"""Exported SQL, run on real engines, against the model's own predictions."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
import sqlglot

import orebody as ob
from tests.servers import postgres_server

ODD = 'it\'s "odd"; --'
KINDS = {
    "cart": {"prune": False, "min_leaf": 4},
    "surrogates": {"prune": False, "min_leaf": 8, "surrogates": 3},
    "c45": {"method": "c45", "prune": False, "min_leaf": 5},
    "c45 with costs": {"method": "c45", "error_cost": {"1": 3}},
    "chaid": {"method": "chaid", "significance": 0.4},
    "id3": {"method": "id3"},
    "errors": {"method": "errors"},
}


@pytest.fixture(scope="module", params=["duckdb", "sqlite", "postgres"])
def engine(request):
    """Yields a function that gives the SQL's predictions for a frame's rows."""

    def on_duckdb(query, frame):
        with duckdb.connect() as connection:
            connection.register("rows", frame.to_arrow())
            connection.execute("SET TimeZone = 'Asia/Tokyo'")
            return connection.sql(query).to_arrow_table()

    def on_sqlite(query, frame):
        texts = frame.with_columns(pl.selectors.temporal().dt.to_string("iso:strict"))
        with closing(sqlite3.connect(":memory:")) as connection:
            names = ", ".join('"{}"'.format(name.replace('"', '""')) for name in frame.columns)
            connection.execute(f"CREATE TABLE rows ({names})")
            connection.executemany(
                f"INSERT INTO rows VALUES ({', '.join('?' * frame.width)})", texts.rows()
            )
            cursor = connection.execute(query)
            return pl.DataFrame(
                cursor.fetchall(),
                [each[0] for each in cursor.description],
                orient="row",
                infer_schema_length=None,
            )

    def predictions(run):
        def predict(model, frame):
            numbered = frame.with_columns(at=pl.int_range(pl.len()))
            found = pl.DataFrame(
                run(ob.export(model, dialect=request.param, table="rows"), numbered)
            )
            assert found.columns == [*numbered.columns, "prediction"]
            return found.sort("at")["prediction"].to_list()

        return predict

    if request.param != "postgres":
        yield predictions(on_duckdb if request.param == "duckdb" else on_sqlite)
        return
    with postgres_server() as (_, connection), connection.cursor() as cursor:

        def on_postgres(query, frame):
            cursor.adbc_ingest(
                "rows", frame.to_arrow(compat_level=pl.CompatLevel.oldest()), mode="replace"
            )
            cursor.execute(query)
            return cursor.fetch_arrow_table()

        yield predictions(on_postgres)


def table(seed, classes, gaps, rows=500):
    rng = np.random.default_rng(seed)
    x, days, kind = rng.normal(size=rows), rng.integers(0, 60, rows), rng.integers(0, 5, rows)
    hours, flag = rng.integers(0, 200_000, rows), rng.random(rows) < 0.5
    columns = {
        "x": x * 1e-3,
        "n": (x * 2 + rng.normal(size=rows)).astype(int),
        ODD: [["tea", "Café", "it's", "50%\\", "Two words"][each] for each in kind],
        "flag": flag,
        "day": [date(2025, 1, 1) + timedelta(int(each)) for each in days],
        "when": [
            datetime(2025, 3, 30, tzinfo=UTC) + timedelta(seconds=int(each)) for each in hours
        ],
    }
    frame = pl.DataFrame(
        [
            pl.Series(name, values).scatter(np.flatnonzero(rng.random(rows) < gaps), None)
            for name, values in columns.items()
        ]
    )
    score = x + kind % 2 + flag + days / 30 + (hours > 90_000) + rng.normal(size=rows) / 2
    return frame.with_columns(y=(score.astype(int) % classes) if classes else score)


def new_rows():
    """With gaps, other spellings and an unseen value."""
    spellings = {"tea": " TEA ", "Café": "CAFÉ", "it's": "unseen", "50%\\": ""}
    return table(99, 2, 0.3).drop("y").with_columns(pl.col(ODD).replace(spellings))


def trying_rows(model, training):
    """The training rows, new ones, and rows on each threshold."""
    tests, names = model.fitted.tree.tests, [feature.name for feature in model.features]
    cuts = tests.keys[np.repeat(np.array(names)[tests.feature], tests.lengths) == "x"]
    cuts = np.append(cuts[np.isfinite(cuts)], [np.nan, np.inf])
    edges = np.resize(
        np.concatenate([cuts, np.nextafter(cuts, 1), np.nextafter(cuts, -1)]), training.height
    )
    return pl.concat([training.drop("y"), new_rows(), training.drop("y").with_columns(x=edges)])


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize(
    ("kind", "classes"),
    [*((kind, 2) for kind in KINDS), ("c45", 4), ("c45 with costs", 3), ("cart", 0), ("chaid", 0)],
)
def test_the_sql_predicts_as_the_model_does(engine, kind, classes, gaps):
    training = table(classes, classes, gaps)
    model = ob.tree(training, target="y", validate="none", **KINDS[kind]).model
    rows = trying_rows(model, training)
    assert engine(model, rows) == model.predict(rows)["prediction"].to_list()


EQUATIONS = {
    "plain": (ob.regress, {}),
    "curved": (ob.regress, {"degree": 2, "term": "flag*x"}),
    "logistic with costs": (ob.train, {"method": "logistic", "error_cost": {"1": 3}}),
    "bayes": (ob.train, {"method": "bayes"}),
    "bayes with costs": (ob.train, {"method": "bayes", "error_cost": {"1": 3}, "laplace": False}),
    "genetic": (ob.train, {"method": "genetic"}),
}


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize(
    ("kind", "classes"),
    [*((kind, count) for kind in EQUATIONS for count in (2, 4)), ("plain", 0), ("curved", 0)],
)
def test_the_sql_of_other_models_predicts_as_they_do(engine, kind, classes, gaps):
    training, (analysis, options) = table(classes, classes, gaps), EQUATIONS[kind]
    if classes == 2:  # the parity of a score is more than these models can learn
        training = training.with_columns(y=(table(2, 0, gaps)["y"] > 2.5).cast(int))
    stated = {"y": "category" if classes else "number"}
    model = analysis(training, target="y", validate="none", kind=stated, **options).model
    odd = np.resize([np.nan, np.inf, -np.inf, 1e9, 0], training.height)
    rows = pl.concat([training.drop("y"), new_rows(), training.drop("y").with_columns(x=odd)])
    expected = model.predict(rows)["prediction"].to_list()
    assert len(set(expected)) > 1
    assert engine(model, rows) == (expected if classes else pytest.approx(expected, rel=1e-8))


def test_the_sql_of_logarithms(engine):
    frame = pl.DataFrame({"x": [1, 2, 4, 8, None, 3], "y": [3.5, 5, 9, 20, 7, 7.5]})
    model = ob.regress(frame, target="y", log=["x", "y"]).model
    rows = pl.DataFrame({"x": [5, 0, -1, None]})
    assert engine(model, rows) == pytest.approx(model.predict(rows)["prediction"].to_list())


@pytest.mark.parametrize("method", ["cart", "c45", "chaid", "id3", "errors"])
def test_the_sql_and_the_model_agree_on_a_blank(engine, method):
    frame = pl.DataFrame({"x": [1, 2, None, None, 8, 9], "y": list("aaaabb")})
    model = ob.tree(frame, target="y", method=method).model
    assert engine(model, frame) == model.predict(frame)["prediction"].to_list()
    assert engine(model, frame)[2:4] == ["a", "a"]


@pytest.mark.parametrize("method", ["cart", "c45"])
def test_a_very_deep_tree_runs(engine, method):
    x = np.arange(60).repeat(60)
    frame = pl.DataFrame({"x": x, "y": x % 2})
    result = ob.tree(frame, target="y", method=method, prune=False, validate="none")
    rows = pl.DataFrame({"x": [*range(60), None]})
    assert result.metrics["depth"] > 50
    assert engine(result.model, rows) == result.model.predict(rows)["prediction"].to_list()


def test_any_float_threshold_is_read_exactly(engine):
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=300) * 10.0 ** rng.integers(-30, 30, 300))
    frame = pl.DataFrame(
        {"x": np.concatenate([x, np.nextafter(x, np.inf)]), "y": [0] * 300 + [1] * 300}
    )
    for part in frame.sort("x").iter_slices(100):
        model = ob.tree(part, target="y", prune=False, validate="none").model
        assert engine(model, part) == part["y"].to_list()


def test_spark_sql_parses_and_names_stay_names():
    model = ob.tree(table(0, 3, 0.1), target="y", method="c45", validate="none").model
    (query,) = sqlglot.parse(ob.export(model, dialect="spark", table="shop.a` b"), "spark")
    assert {each.name for each in query.find_all(sqlglot.exp.Column)} == {
        "*",
        *(f.name for f in model.features),
    }
    assert [(each.db, each.name) for each in query.find_all(sqlglot.exp.Table)] == [
        ("shop", "a` b")
    ]


def test_letters_past_ascii_match(engine):
    frame = pl.DataFrame({"city": ["İzmir", "ΟΔΟΣ", "Århus", "Oslo", "Oslo"], "y": list("aaabb")})
    model = ob.tree(frame, target="y", method="id3").model
    assert engine(model, frame) == frame["y"].to_list()


@pytest.mark.parametrize("engine", ["duckdb", "sqlite"], indirect=True)
def test_numbers_loaded_as_text_are_read_as_a_file_is(engine):
    frame = pl.DataFrame({"x": ["1", "2.5", "NA", " ", "10", "9"], "y": list("aabbbb")})
    model = ob.tree(frame, target="y", kind={"x": "number"}).model
    assert engine(model, frame) == frame["y"].to_list()


@pytest.mark.parametrize("options", [{}, {"distance": "manhattan", "scale": "range"}])
def test_segments_are_assigned_alike(engine, options):
    rows, new = (table(seed, 2, 0.1).select("x", "n", ODD, "flag", "day") for seed in (1, 2))
    model = ob.cluster(rows, k=4, features=rows.columns, **options).model
    assert engine(model, new) == model.predict(new)["prediction"].to_list()
