import polars as pl
import pytest

import orebody as ob
from orebody.project.demo.demo import write_project
from tests.support import cells
from tests.warehouse.shop import Shop

H = "id,day,amount / "


def source(result):
    return result.metrics["answered_from"]


def test_a_stored_mean_rolls_up_from_its_sum_and_count(tmp_path):
    shop = Shop(tmp_path).define(
        cube={"date": "day", "aggregates": [["day"]], "measures": {"mean": {"mean": "amount"}}}
    )
    shop.put(
        "sales.csv", H + "1,2025-01-01,10 / 2,2025-01-01,10 / 3,2025-01-01,10 / 4,2025-01-02,50"
    ).build()
    result = shop.cube("sales").pivot(rows="month")
    assert (cells(result), source(result)) == ([("2025-01", 20)], "sales_by_day")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"rows": "country", "columns": "fiscal_quarter"}, "used, as the smallest"),
        ({"measure": "distinct:city", "where": "day>=2025-01-01"}, "used, as the smallest"),
        ({"rows": "tier"}, "not used: it lacks tier"),
        ({"rows": "week"}, "not used: it lacks sold by week"),
        ({"where": "day>=2025-01-02"}, "not used: it lacks sold by day"),
        ({"measure": "buyers"}, "not used: buyers cannot be put together"),
        ({"measure": "sum:price"}, "not used: it does not hold sum:price"),
        ({"aggregates": False}, "--no-aggregates"),
    ],
)
def test_the_plan_says_why(sales, options, reason):
    result = sales.pivot(**options, plan=True)
    steps = dict(result.tables["plan"].rows())
    assert reason in steps["aggregate"]
    assert steps["sql"].startswith("SELECT")
    assert (source(result) != "facts") == reason.startswith("used")


def test_they_are_current_in_every_snapshot(tmp_path):
    shop = Shop(tmp_path).define({"keep": False}, {"date": "day", "aggregates": [["month"]]})
    steps = [
        lambda: shop.put("sales-1.csv", H + "1,2020-01-01,1 / 2,2025-01-01,2").build(),
        lambda: shop.put("sales-2.csv", H + "3,2025-01-09,4").build(),
        lambda: shop.put("sales-3.csv", H + "3,2025-01-09,0.5").build(),
        lambda: shop.purge(facts_older_than="2024-01-01", yes=True),
        lambda: shop.rollback(2),
        lambda: shop.remove("sales-1.csv").build(),
    ]
    totals = [3, 7, 3.5, 2.5, 7, 0.5]
    for change, total in zip(steps, totals, strict=True):
        change()
        result = shop.cube("sales").pivot()
        assert (cells(result), source(result)) == ([(total,)], "sales_by_month")
    assert [cells(shop.cube("sales", as_of=at).pivot())[0][0] for at in range(1, 7)] == totals


def test_sums_too_long_for_a_machine_word_stay_exact(tmp_path):
    shop = Shop(tmp_path).define(cube={"aggregates": [["id"]]})
    pl.DataFrame({"id": range(4), "amount": 2**62}).write_parquet(tmp_path / "sales.csv")
    shop.build()
    assert (cells(result := shop.cube("sales").pivot()), source(result)) == (
        [(2**64,)],
        "sales_by_id",
    )


def test_a_mistaken_aggregate_gets_its_line(tmp_path):
    shop = (
        Shop(tmp_path)
        .define(cube={"aggregates": [["amont"]]})
        .put("sales.csv", H + "1,2025-01-01,1")
    )
    shop.refuses(r"line \d+: No level 'amont'")


def test_builds_pick_within_the_budget_and_learn_from_queries(tmp_path):
    write_project(tmp_path, 100_000, seed=1)
    project = ob.Project(tmp_path)
    project.build()
    picked = project.catalog().tables["tables"].filter(role="aggregate")
    assert 0 < picked["rows"].sum() <= 5_000
    assert source(project.cube("sales").pivot(rows="category", columns="year")) != "facts"
    unforeseen = {"rows": "discount", "columns": "quantity"}
    before = project.cube("sales").pivot(**unforeseen)
    assert (source(before), project.build().metrics["changed"]) == ("facts", False)
    project.build(tune=True)
    after = project.cube("sales").pivot(**unforeseen)
    assert source(after) != "facts"
    assert cells(after) == cells(before)


def test_an_answer_is_remembered_for_its_snapshot_only(tmp_path, monkeypatch):
    shop = Shop(tmp_path).define()
    shop.put("sales.csv", H + "1,2025-01-01,1").build()
    cube = shop.cube("sales")
    cube.pivot()
    monkeypatch.setattr(cube.star.engine, "fetch", None)
    assert cells(shop.cube("sales").pivot()) == [(1,)]
    shop.put("sales.csv", H + "1,2025-01-01,2").build()
    assert cells(shop.cube("sales").pivot()) == [(2,)]
