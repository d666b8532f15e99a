"""`init` on several tables that refer to each other."""

import json
import sqlite3
from contextlib import closing

import jsonschema
import pytest
from ruamel.yaml import YAML

import orebody as ob
from orebody.project.demo.generate import generate
from orebody.project.file import ProjectFile
from orebody.table.sources import table_names
from tests.support import cells

BY_HAND = """
SELECT {}, round(sum(l.UnitPrice * l.Quantity), 2) FROM InvoiceLine l JOIN Invoice USING (InvoiceId)
JOIN Customer c USING (CustomerId) JOIN Track USING (TrackId) JOIN Genre g USING (GenreId)
JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) GROUP BY 1
"""


def built(folder, *sources):
    project = ob.Project(folder)
    project.init(*sources)
    project.build()
    schema = json.loads((folder / ".orebody/orebody.schema.json").read_text())
    jsonschema.validate(YAML(typ="safe").load(folder / "orebody.yaml"), schema)
    return project, ProjectFile(folder / "orebody.yaml").definition


@pytest.mark.parametrize("form", ["database", "workbook", "folder"])
def test_chinook_with_its_keys_declared_or_not(reference, tmp_path, form):
    source = database = reference / "business/chinook.sqlite"
    if form == "workbook":
        ob.convert(database, source := tmp_path / "music.xlsx")
    elif form == "folder":
        source = tmp_path / "music"
        for table in table_names(database):
            ob.convert(database, source / f"{table}.csv", table=table)
    project, definition = built(tmp_path / "shop", source)
    assert list(definition.cubes) == ["invoice_line", "invoice"]
    lines = project.cube("invoice_line")
    assert cells(lines.pivot()) == cells(project.cube("invoice").pivot()) == [(2328.60,)]
    levels = {
        "genre": "g.Name",
        "artist": "a.Name",
        "customer.country": "c.Country",
        "month": "substr(InvoiceDate, 1, 7)",
    }
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as peer:
        for level, column in levels.items():
            assert dict(cells(lines.pivot(rows=level))) == dict(
                peer.execute(BY_HAND.format(column))
            )
    with pytest.raises(ob.InputError, match="No level 'Total'"):
        lines.pivot(measure="sum:Total")


def test_the_sheets_of_a_workbook_join_the_facts(reference, tmp_path):
    project, definition = built(tmp_path, reference / "business/superstore.xls")
    assert list(definition.cubes) == ["orders"]
    returned = dict(cells(project.cube("orders").pivot(measure="orders", rows="Returned")))
    assert returned == {"Yes": 296, None: 5009 - 296}
    assert (
        round(sum(row[-1] for row in cells(project.cube("orders").pivot(rows="Person"))), 2)
        == 2_297_200.86
    )


def test_a_folder_with_a_series_of_files_and_a_history(tmp_path):
    generate(tmp_path / "data", 2000, 0)
    _, definition = built(tmp_path, tmp_path / "data")
    sales = definition.cubes["sales"]
    assert definition.sources["sales"]["path"] == ["data/sales-*.csv"]
    assert (sales.key, sales.date) == (["order_id", "line"], "sold_at")
    assert set(sales.dimensions) == {"store", "customer", "product"}
    assert list(definition.cubes["targets"].dimensions) == ["store"]
    store, product = (definition.dimensions[name] for name in ("store", "product"))
    assert (store.changed_at, store.hierarchy) == (
        "valid_from",
        ["country", "region", "city", "store_name"],
    )
    assert product.hierarchy == ["category", "product_name"]


def test_links_by_role_and_by_values_but_not_by_chance(write, tmp_path):
    write("id,name / 1,Oslo / 2,Rome / 3,Lima", "data/airports.csv")
    write("id,name / 1,Red / 2,Blue / 3,Green", "data/colors.csv")
    write("code,name / SK,Nordic / AZ,Latin / LH,Central", "data/airlines.csv")
    rows = "1,1,2,SK,1,10.5 / 2,2,3,AZ,2,20 / 3,3,1,LH,3,40 / 4,1,2,SK,1,5"
    write(f"id,from_airport_id,to_airport_id,carrier,seats,fare / {rows}", "data/flights.csv")
    project, definition = built(tmp_path, tmp_path / "data")
    assert list(definition.dimensions) == ["from_airport", "to_airport", "airline"]
    assert "colors" not in definition.sources
    found = project.cube("flights").pivot(measure="fare", rows=["from_airport", "airline"])
    assert cells(found)[1] == ("Oslo", "Nordic", 15.5)


def test_files_of_the_same_columns_are_one_table(write, tmp_path):
    for name in ("north", "south"):
        write(f"item,qty,price,shop / tea,2,1.5,{name}", f"data/{name}.csv")
    project, definition = built(tmp_path, tmp_path / "data")
    (cube,) = definition.cubes
    assert cells(project.cube(cube).pivot()) == [(6,)]


def test_it_keeps_secrets_out_and_does_not_guess_that_numbers_are_times(write, tmp_path):
    for shop, name in ((1, "store-1"), (2, "store-2"), (3, "refunds")):
        write(f"id,item,amount,api_token / {shop},tea,1.5,s3cret", f"data/{name}.csv")
    project, definition = built(tmp_path, tmp_path / "data")
    assert set(definition.cubes) == {"store", "refunds"}
    assert project.cube("store").to_frame().columns == ["id", "item", "amount"]
    write("id,item,amount,api_token / 1,tea,1.5,s3cret / 2,jam,9,s3cret", "data/store-1.csv")
    with pytest.raises(ob.InputError, match="not unique"):
        project.build()
