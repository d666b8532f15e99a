import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import filelock
import pytest

import orebody as ob
from tests.support import cells

PROJECT = """\
calendar: {timezone: Europe/Berlin}
sources:
  sales: {path: "sales*.csv"}
  stores: {path: stores.csv}
dimensions:
  store:
    source: stores
    key: store_id
    hierarchy: [country, city]
    attributes: [area]
cubes:
  sales:
    source: sales
    key: order_id
    date: sold_at
    dimensions: {store: store_id}
    measures:
      revenue: {sum: quantity * price, format: currency}
      profit: {sum: profit}
      margin: {formula: profit / revenue, format: percent}
"""
HEADER = "order_id,sold_at,store_id,quantity,price,profit / "
SALES = (
    HEADER
    + "1,2025-03-30T00:30Z,1,1,2.00,1 / 2,2025-03-30T12:00Z,2,2,24.50,4 / "
    + "3,2025-03-31T22:30Z,2,1,49,5"
)


@pytest.fixture
def project(write, tmp_path):
    write(SALES, "shop [1]/sales.csv")
    write("store_id,country,city,area / 1,UK,Leeds,100 / 2,DE,Bonn,200", "shop [1]/stores.csv")
    write(PROJECT.encode(), "shop [1]/orebody.yaml")
    project = ob.Project(tmp_path / "shop [1]")
    project.build()
    return project


def edit(project, name, old, new):
    path = project.folder / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_ratios_total_comes_from_the_sums(project):
    result = project.cube("sales").pivot(measure=["revenue", "margin"], rows="country", totals=True)
    assert cells(result) == [("DE", 98, 9 / 98), ("UK", 2, 0.5), (None, 100, 0.1)]


def test_months_follow_the_projects_time_zone(project):
    assert cells(project.cube("sales").pivot(measure="count", rows="month")) == [
        ("2025-03", 2),
        ("2025-04", 1),
    ]


def test_a_fact_without_a_member_is_counted_under_unknown(project, write):
    write(HEADER + "4,2025-05-01T10:00Z,9,1,7.125,0", "shop [1]/sales-2.csv")
    assert "1 row of sales found no store, for example store_id '9'" in project.build().notes[0]
    assert cells(project.cube("sales").pivot(rows="store.country", totals=True))[2:] == [
        ("Unknown", 7.125),
        (None, 107.125),
    ]


def test_a_query_keeps_its_snapshot_and_a_project_can_move(project, tmp_path):
    before = project.cube("sales")
    edit(project, "sales.csv", "2.00", "3.00")
    assert project.build().metrics["snapshot"] == 2
    assert (cells(before.pivot()), cells(project.cube("sales").pivot())) == ([(100,)], [(101,)])
    shutil.move(project.folder, tmp_path / "it's moved")
    assert cells(ob.Project(tmp_path / "it's moved").cube("sales").pivot()) == [(101,)]


def test_a_later_filter_only_narrows(project):
    either = project.cube("sales").where(country=["UK", "DE"])
    assert cells(either.where(country="UK").pivot()) == [(2,)]
    assert cells(either.pivot()) == [(100,)]


def test_a_slice_is_a_table_to_any_analysis(project):
    table = project.cube("sales").where(country="DE").to_frame().sort("order_id")
    assert table.select("city", "price").rows() == [("Bonn", 24.5), ("Bonn", 49.0)]
    assert ob.profile(project.cube("sales"), where="city=Leeds").metrics["rows"] == 1


def test_a_dimensions_number_is_not_added_once_a_fact(project):
    with pytest.raises(ob.InputError, match="counted once for every row"):
        project.cube("sales").pivot(measure="sum:area")
    assert cells(project.cube("store").pivot(measure="sum:area")) == [(300,)]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("sales.csv", "\n2,", "\n1,", "order_id '1' is on 2 rows"),
        ("sales.csv", "\n2,", "\n,", "fill the key, which is blank in 1 row"),
        (
            "sales.csv",
            "\n2,",
            "\n,2025-01-01T00:00Z,1,1,1,1\n2,",
            "the key column order_id is filled",
        ),
        ("sales.csv", "24.50", "dear", "'price' has changed kind: .* sales.csv has 'dear'"),
        ("stores.csv", "2,DE", "1,DE", "store_id '1' is on 2 rows"),
        ("orebody.yaml", "stores.csv", "gone.csv", "No file"),
        ("orebody.yaml", "hierarchy", "heirarchy", r"line 9: .* Did you mean 'hierarchy'"),
        ("orebody.yaml", "country,", "contry,", r"line 9: .* Did you mean 'country'"),
        ("orebody.yaml", "source: stores", "source: store", r"line 7: .* Did you mean 'stores'"),
        ("orebody.yaml", "sum: profit", "sum: proft", r"line 19: .* Did you mean 'profit'"),
        ("orebody.yaml", "profit / revenue", "margin * 2", "line 20: .* refers to itself"),
        ("orebody.yaml", "sum: profit", "sum: profit, mean: price", "line 19: .* exactly one of"),
        ("orebody.yaml", "sum: profit", "sum: \"getenv('HOME')\"", "is not allowed"),
        ("orebody.yaml", "date: sold_at", "date: price", "line 15: 'price' does not hold dates"),
        ("orebody.yaml", "Europe/Berlin", "Berlin", "line 1: .* not a time zone"),
        ("orebody.yaml", "[area]", "[area", "line 1[01]:"),
        ("orebody.yaml", "date: sold_at", "keep: true", "line 15: 'keep' .* belongs in sources"),
        (
            "orebody.yaml",
            "attributes: [area]",
            "history: {changedat: x}",
            "line 10: .* 'changed_at'",
        ),
        ("orebody.yaml", "path: stores.csv", "sheet: x", "line 4: .* either a path or a url"),
        ("orebody.yaml", "stores.csv}", "stores.csv, recipe: [dedup]}", "line 4: .* 'dedupe'"),
        (
            "orebody.yaml",
            "stores.csv}",
            "stores.csv, recipe: [drop: x]}",
            "line 4: In step 1, drop",
        ),
        (
            "orebody.yaml",
            "{timezone",
            "{fiscal_year_starts: Apil, timezone",
            "line 1: .* not a month",
        ),
    ],
)
def test_a_failed_build_says_why_and_changes_nothing(project, name, old, new, message):
    stored = sorted((project.folder / ".orebody").rglob("*"))
    edit(project, name, old, new)
    with pytest.raises(ob.InputError, match=message):
        project.build()
    assert sorted((project.folder / ".orebody").rglob("*")) == stored
    assert cells(project.cube("sales").pivot()) == [(100,)]


def test_what_a_killed_build_left_is_never_read_and_then_cleared(project):
    code = (
        "import os, sys, orebody; from orebody.warehouse.catalog import Catalog; "
        "Catalog.publish = lambda *_: os._exit(9); orebody.Project(sys.argv[1]).build()"
    )
    edit(project, "sales.csv", "2.00", "3.00")
    assert subprocess.run([sys.executable, "-c", code, project.folder]).returncode == 9
    assert cells(project.cube("sales").pivot()) == [(100,)]
    project.build()
    assert cells(project.cube("sales").pivot()) == [(101,)]
    assert project.check().metrics["snapshot"] == 2
    stored = sum(path.stat().st_size for path in project.folder.glob(".orebody/data/*"))
    assert stored == project.history().metrics["bytes"]


def test_threads_can_share_a_cube(project):
    cube = project.cube("sales")
    with ThreadPoolExecutor(8) as threads:
        answers = threads.map(
            lambda city: cells(cube.where(city=city).pivot()), ["Leeds", "Bonn"] * 20
        )
    assert list(answers) == [[(2,)], [(98,)]] * 20


def test_a_second_writer_is_told(project):
    with (
        filelock.FileLock(project.folder / ".orebody/build.lock"),
        pytest.raises(ob.InputError, match="Another build"),
    ):
        project.build()


def test_a_newer_format_is_refused(project):
    with closing(sqlite3.connect(project.folder / ".orebody/catalog.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    for use in (project.build, lambda: project.cube("sales")):
        with pytest.raises(ob.InputError, match="has format 99"):
            use()
    assert list(project.folder.glob(".orebody/data/*.parquet"))


def test_sql_reads_the_warehouse(project, command):
    query = (
        "SELECT city, sum(quantity * price) AS total FROM sales JOIN store USING (store_id) GROUP "
        "BY 1 ORDER BY 1"
    )
    rows = command.json("sql", query, "-p", project.folder)["tables"]["rows"]
    assert rows == [{"city": "Bonn", "total": 98}, {"city": "Leeds", "total": 2}]


@pytest.mark.parametrize(
    "query",
    [
        "DROP VIEW sales",
        "SELECT 1; SELECT 2",
        "COPY sales TO '{folder}/out.csv'",
        "SELECT * FROM read_csv('{folder}/stores.csv')",
        "SELECT * FROM read_text('{folder}/orebody.yaml')",
        "SET enable_external_access = true",
        "SELECT nonsense FROM sales",
    ],
)
def test_sql_can_do_nothing_else(project, query):
    with pytest.raises(ob.InputError):
        project.sql(query.format(folder=project.folder))
    assert not (project.folder / "out.csv").exists()
