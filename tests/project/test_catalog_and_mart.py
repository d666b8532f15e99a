import json
import sqlite3
from contextlib import closing

import jsonschema
import polars as pl
import pytest
from ruamel.yaml import YAML

import orebody as ob
from orebody.project.file import json_schema
from tests.support import ROOT, cells

PROJECT = """
name: Shop <b>
sources:
  sales: {path: sales.csv, rename: {Amt: amount}, recipe: [fill: amount], description: The till}
  stores: {path: stores.csv}
  lands: {path: lands.csv}
  costs: {path: costs.csv}
dimensions:
  store:
    source: stores
    key: store
    lookups: {lands: {on: land, columns: {name: country}}}
    hierarchy: [country, city]
    attributes: [salary]
    history: {changed_at: since}
  way: {source: sales, hierarchy: [channel]}
cubes:
  sales:
    source: sales
    description: One row a sale
    descriptions: {amount: Paid with tax}
    key: id
    date: sold
    dimensions: [store, way]
    measures:
      amount: {sum: amount, description: Takings}
      profit: {sum: profit}
      margin: {formula: profit / amount}
  costs: {source: costs, measures: {cost: {sum: cost}}}
"""


@pytest.fixture
def project(write, tmp_path):
    write(PROJECT.encode().replace(b" / ", b"/"), "shop/orebody.yaml")
    sales = (
        "1,1,2025-01-05,1.5,1,web / 2,1,2025-03-05,,1,web / 3,2,2025-01-05,4.5,1,post / "
        "4,9,,8,1,web"
    )
    write(f"id,store,sold,Amt,profit,channel / {sales}", "shop/sales.csv")
    stores = "1,2025-01-01,Leeds,1,50 / 1,2025-02-01,York,1,50 / 2,2025-01-01,Bonn,2,60"
    write(f"store,since,city,land,salary / {stores}", "shop/stores.csv")
    write("land,name / 1,UK / 2,DE", "shop/lands.csv")
    write("item,cost / rent,5", "shop/costs.csv")
    ob.Project(tmp_path / "shop").build()
    return ob.Project(tmp_path / "shop")


def test_the_catalog_gives_meaning_lineage_and_freshness(project):
    result = project.catalog()
    columns = {(row["table"], row["column"]): row for row in result.tables["columns"].to_dicts()}
    assert columns["sales", "amount"]["description"] == "Paid with tax"
    assert (
        columns["sales", "amount"]["lineage"]
        == "sales.Amt → rename → fill: blank amount became 4.50"
    )
    assert columns["store", "country"]["lineage"] == "lands.name → looked up by land"
    assert result.tables["measures"].row(0) == ("sales", "amount", "sum(amount)", "Takings")
    assert result.tables["sources"]["loaded"].null_count() == 0
    assert "sales has 4 rows from 2025-01-05 to 2025-03-05" in result.findings[1]
    page = result.to_html()
    assert ">lands</text>" in page
    assert "Shop <b>" not in page


def test_a_mart_is_a_project_that_holds_only_its_slice(project, tmp_path, command):
    printed = command.json(
        "mart",
        tmp_path / "uk",
        "-p",
        project.folder,
        "--where",
        "country!=DE",
        "--ignore",
        "profit",
        "--ignore",
        "salary",
    )
    assert printed["notes"] == ["Left out costs, which the filter does not apply to."]
    mart = ob.Project(tmp_path / "uk")
    question = {"measure": "amount", "rows": ["city", "channel"], "totals": True}
    assert cells(mart.cube("sales").pivot(**question)) == cells(
        project.cube("sales").where("country!=DE").pivot(**question)
    )
    assert mart.catalog().tables["measures"]["measure"].to_list() == ["amount"]
    held = str([pl.read_parquet(path).to_dicts() for path in mart.folder.rglob("*.parquet")])
    assert not any(secret in held for secret in ("Bonn", "post", "salary", "profit"))
    assert not mart.build().metrics["changed"]


def test_a_mart_as_sqlite_or_parquet(project, tmp_path):
    project.mart(tmp_path / "uk.sqlite", cube="sales", where={"country": "UK"})
    with closing(sqlite3.connect(tmp_path / "uk.sqlite")) as database:
        query = "SELECT city, amount FROM store LEFT JOIN sales ON _store_key = _key ORDER BY 1"
        assert database.execute(query).fetchall() == [("Leeds", 1.5), ("York", 4.5)]
    project.mart(tmp_path / "old", format="parquet", as_of=1)
    assert ob.read(tmp_path / "old/costs.parquet").rows() == [("rent", 5)]
    for out, options, message in (
        ("uk.sqlite", {}, "already exists"),
        ("shop", {}, "already exists"),
        ("x", {"where": "country=UQ"}, "No country is 'UQ'"),
        ("x", {"where": "country=UK", "cube": "costs"}, "No level 'country'"),
        ("x", {"ignore": "id"}, "must stay"),
    ):
        with pytest.raises(ob.InputError, match=message):
            project.mart(tmp_path / out, **options)


def test_the_json_schema_agrees_with_the_project_file(command):
    schema = json.loads(command("schema"))
    assert (ROOT / "docs/orebody.schema.json").read_text() == json_schema() + "\n", "Run: make docs"
    for text in (PROJECT, ROOT / "src/orebody/project/demo/orebody.yaml"):
        jsonschema.validate(YAML(typ="safe").load(text), schema)
    for old, new in (("hierarchy", "heirarchy"), ("fill:", "fil:"), ("date: sold", "date: [sold]")):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(YAML(typ="safe").load(PROJECT.replace(old, new)), schema)
