import sqlite3
from contextlib import closing
from decimal import Decimal

import polars as pl
import pytest

import orebody as ob
from orebody.table.writers import write_tables
from tests.support import cells

H = "id,amount / "


def test_a_file_a_workbook_and_a_query_feed_one_table(shop, monkeypatch):
    shop.put("sales.csv", "id,amount,sold / 1,5.5,25/04/2025")
    ob.convert([{"No": 1, "Betrag": 7, "Sold": "2025-04-26"}], shop.folder / "de.xlsx")
    with closing(sqlite3.connect(shop.folder / "us.db")) as database, database:
        database.execute("CREATE TABLE t AS SELECT 1 AS n, 150 AS cents, '04/27/2025' AS day")
    monkeypatch.setenv("US_DB", f"sqlite:///{shop.folder / 'us.db'}")

    def tagged(office):
        return [{"derive": {"office": f"'{office}'"}}]

    query = "SELECT n AS ID, cents / 100.0 AS amount, day AS sold FROM t"
    sources = {
        "de": {"path": "de.xlsx", "kind": {"sold": "date"}, "recipe": tagged("DE")},
        "us": {"url": "${US_DB}", "sql": query, "kind": {"sold": "date"}, "recipe": tagged("US")},
    }
    cube = {"source": ["sales", "de", "us"], "key": ["office", "id"]}
    shop.define({"recipe": tagged("UK")}, cube, sources).refuses(
        "The source sales lacks|The source de lacks"
    )
    sources["de"]["rename"] = {"No": "id", "Betrag": "amount"}
    shop.define({"recipe": tagged("UK")}, cube, sources).build()
    assert shop.rows("office, amount, day(sold)") == [
        ("DE", 7, 26),
        ("UK", 5.5, 25),
        ("US", 1.5, 27),
    ]
    shop.define({"recipe": tagged("UK")}, cube | {"key": "id"}, sources).refuses(
        "id '1' is on 3 rows"
    )


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("url", ""),
        ("url", "host=db password=s3cret"),
        ("url", "oracle://me:s3cret@db/x"),
        ("path", "oracle://me:s3cret@db/x"),
    ],
)
def test_a_wrong_address_is_not_repeated(shop, monkeypatch, setting, value):
    monkeypatch.setenv("SHOP_DB", value)
    shop.define(sources={"sales": {setting: "${SHOP_DB}"}})
    with pytest.raises(ob.InputError, match="In the source sales") as refusal:
        shop.build()
    assert "s3cret" not in str(refusal.value)


def test_learned_values_are_frozen_until_relearned(shop):
    fill = {"fill": {"column": "amount", "with": "mean"}}
    shop.define(sales={"recipe": [fill]}).put("sales-1.csv", H + "1,2 / 2,4 / 3,").build()
    shop.put("sales-2.csv", H + "4,60 / 5,").build()
    frozen = [(1, 2), (2, 4), (3, 3), (4, 60), (5, 3)]
    assert shop.rows() == frozen
    shop.define(sales={"recipe": [fill, {"derive": {"twice": "amount * 2"}}]}).build()
    shop.build(full=True)
    assert shop.rows() == frozen
    shop.build(relearn=True)
    assert shop.rows("id, twice")[2::2] == [(3, 44), (5, 44)]


RECIPES = [
    ["dedupe", {"outliers": {"column": "amount", "action": "drop", "method": "z", "limit": 1}}],
    [{"dedupe": {"by": "region", "keep": "last"}}, {"scale": "amount"}],
    [
        {"fill": {"column": "amount", "by": "region"}},
        {"bin": {"column": "amount", "bins": 3, "into": "size"}},
    ],
    [{"map": {"column": "region", "values": {"N": 1, "S": 2}}}, "drop_gaps"],
    [{"dummies": "region"}, {"derive": {"a": "amount * 3", "b": "a + 0.1"}}],
    [{"roll_up": {"by": "region", "measures": {"total": {"sum": "amount"}}}}],
    [{"unpivot": {"keep": "region", "columns": ["id", "amount"]}}],
    [{"resample": {"shares": {"region": {"N": 0.4, "S": 0.4, "E": 0.2}}}}],
    [{"reweight": {"shares": {"region": {"N": 0.4, "S": 0.4, "E": 0.2}}}}, "drop_flat"],
    [{"join": {"path": "regions.csv", "on": "region", "how": "inner"}}],
]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: str(recipe[0])[:20])
def test_a_recipe_gives_the_rows_that_clean_does(shop, recipe, monkeypatch):
    monkeypatch.setattr("orebody.warehouse.extract.cleaning._ROUND_CELLS", 8)
    header = "id,region,amount / "
    shop.put("sales-1.csv", header + "1,N,0.1 / 1,N,0.1 / 2,S,0.2 / 3,N,7 / 4,S,")
    shop.put("sales-2.csv", header + "5,E,0.125 / 2,S,0.2 / 6,N,90 / 7,S,3")
    shop.put("sales-3.csv", header + "8,N,").put("regions.csv", "region,boss / N,Ann / S,Bo")
    metrics = shop.define({"recipe": recipe}, {"key": [], "measures": {}}).build().metrics
    monkeypatch.chdir(shop.folder)
    expected = ob.clean("sales*.csv", recipe=recipe).tables["rows"]
    found = shop.sql("FROM sales").tables["rows"]
    assert found.columns == expected.columns
    assert sorted(found.rows(), key=str) == sorted(expected.cast(found.schema).rows(), key=str)
    assert (metrics["read"], metrics["removed"]) == (10, 10 - expected.height)


def test_a_change_to_a_file_that_the_recipe_reads_is_a_change(shop):
    (shop.folder / "steps.yaml").write_text("- join: {path: names.csv, on: id}")
    shop.define(sales={"recipe": "steps.yaml"}).put("sales.csv", H + "1,5 / 2,7 / 3,1")
    assert shop.put("names.csv", "id,name / 1,Ann").build().notes == [
        "2 of the rows found no match in names.csv."
    ]
    shop.put("names.csv", "id,name / 1,Bo").build()
    assert shop.rows("name")[0] == ("Bo",)


def test_a_large_source_is_learned_from_a_sample_and_says_so(shop, monkeypatch):
    monkeypatch.setattr("orebody.warehouse.extract.cleaning.MOST_LEARNED_CELLS", 50)
    shop.define(sales={"recipe": [{"fill": "amount"}]})
    shop.put("sales.csv", H + " / ".join(f"{at},{'' if at % 10 else 4}" for at in range(500)))
    assert "fill was learned from 49 of the 500 rows" in shop.build().notes[0]
    assert shop.rows("sum(amount)") == [(2000,)]


def test_long_numbers_stay_exact_beside_short_ones(shop):
    long = Decimal("12345678901234567890.12")
    pl.DataFrame(
        {"id": [2**63 + 1], "amount": [long]}, {"id": pl.UInt64, "amount": pl.Decimal(30, 2)}
    ).write_parquet(shop.folder / "sales-1.parquet")
    shop.define(sales={"path": "sales-*"}).build()
    pl.DataFrame({"id": [1], "amount": [0.001]}).write_parquet(shop.folder / "sales-2.parquet")
    shop.build()
    assert cells(shop.cube("sales").pivot(measure=["amount", "max:id"])) == [
        (long + Decimal("0.001"), 2**63 + 1)
    ]


def test_fiscal_periods_and_iso_weeks(shop):
    shop.define(
        cube={"date": "sold"}, calendar={"fiscal_year_starts": "April", "timezone": "Europe/Berlin"}
    )
    shop.put(
        "sales.csv",
        "id,amount,sold / 1,1,2024-12-30T12:00Z / 2,2,2025-03-31T21:59Z / 3,4,2025-03-31T22:00Z",
    ).build()
    sales = shop.cube("sales")
    assert cells(sales.pivot(rows=["fiscal_quarter", "week"])) == [
        ("FY2025-Q3", "2025-W01", 1),
        ("FY2025-Q4", "2025-W14", 2),
        ("FY2026-Q1", "2025-W14", 4),
    ]
    totals = {"fiscal_year=FY2025": 3, "fiscal_year=2026": 4, "sold>=FY2025-Q4": 6, "year=2025": 6}
    assert {where: cells(sales.where(where).pivot())[0][0] for where in totals} == totals
    day = shop.sql("FROM calendar WHERE date = '2024-12-30'").tables["rows"].row(0)[1:]
    assert day == ("2024", "2024-Q4", "2024-12", "2025-W01", "FY2025", "FY2025-Q3", "Monday")


def test_the_sheet_that_was_guessed_cannot_change(shop):
    def save(quotes):
        tables = {
            "Sales": pl.DataFrame({"id": [1, 2, 3], "amount": 5}),
            "Quotes": pl.DataFrame({"id": range(quotes), "amount": 9}),
        }
        write_tables(shop.folder / "sales.xlsx", tables)

    save(quotes=1)
    shop.define({"path": "sales.xlsx"}).build()
    save(quotes=9)
    shop.refuses("'Quotes' is now the largest table")
