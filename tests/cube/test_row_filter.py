"""Through a row filter, a project answers like one that was built from those rows alone."""

import json
import random
import shutil

import polars as pl
import pytest

import orebody as ob
from orebody.project.demo.demo import write_project
from tests.warehouse.shop import Shop

MEASURES = [
    *("revenue", "orders", "margin", "median:price", "targets.target", "target_reached"),
    *("share:revenue", "rank:profit", "running:units", "max:store_name", "distinct:country"),
]
LEVELS = ["country", "city", "category", "channel", "loyalty_card", "year", "quarter"]
FILTERS = [[], ["country=UK"], ["country!=Germany"], ["channel=Web"], ["year=2025"], ["age>50"]]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    whole, part = tmp_path_factory.mktemp("whole"), tmp_path_factory.mktemp("twin") / "part"
    write_project(whole, 20_000, 3)
    settings = (whole / "orebody.yaml").read_text()
    kept = "    aggregates: [[month, city, category], [month, category]]\n    measures:"
    (whole / "orebody.yaml").write_text(settings.replace("    measures:", kept, 1))
    data = shutil.copytree(whole, part) / "data"

    def keep(path, column, values):
        rows = pl.read_csv(path, infer_schema=False).filter(pl.col(column).is_in(list(values)))
        rows.write_csv(path)
        return rows

    stores = keep(data / "stores.csv", "country", ["Germany"])["store_id"]
    keep(data / "targets.csv", "store_id", stores)
    sales = pl.concat(keep(path, "store_id", stores) for path in data.glob("sales-*"))
    keep(data / "customers.csv", "customer_id", sales["customer_id"])
    projects = ob.Project(whole), ob.Project(part)
    for project in projects:
        project.build()
    return projects[0].cubes().through(["country=Germany"]), projects[1].cubes(), projects[0]


def told(result):
    content = json.loads(result.to_json())
    return content["findings"], content["tables"]


def test_random_pivots_equal_those_of_a_project_with_only_those_rows(pair):
    filtered, twin, whole = pair
    rng, sources = random.Random(0), set()
    for _ in range(80):
        asked = {
            "measure": rng.sample(MEASURES, rng.randint(1, 2)),
            "rows": [*rng.sample(LEVELS[:5], rng.randint(0, 2)), rng.choice(LEVELS[5:])],
            "where": rng.choice(FILTERS),
            "totals": rng.random() < 0.5,
        }
        whole.cube("sales").pivot(**asked)  # so that an answer with every row is remembered
        ours = filtered.cube("sales").pivot(**asked)
        assert told(ours) == told(twin.cube("sales").pivot(**asked)), asked
        sources.add(ours.metrics["answered_from"] == "facts")
    assert sources == {True, False}


@pytest.mark.parametrize("table", ["sales", "targets", "store", "customer"])
def test_the_rows_of_each_table(pair, table):
    ours, theirs = (each.cube(table).to_frame() for each in pair[:2])
    assert ours.sort(pl.all()).equals(theirs.sort(pl.all()))


def test_bins_and_the_latest_day_come_from_the_permitted_rows(pair):
    asked = {"rows": ["order_id.bin"], "bin": ["order_id=every 500"], "today": "latest"}
    ours, theirs = (each.cube("sales").pivot(**asked, where="day=today") for each in pair[:2])
    assert (told(ours), ours.notes) == (told(theirs), theirs.notes)


def test_a_misspelling_gets_no_hint_from_other_rows(pair):
    filtered, _, whole = pair
    assert "London" in whole.cube("sales").pivot(where="city=Londn").notes[0]
    for city in ("Londn", "london", "Atlantis"):
        notes = filtered.cube("sales").pivot(where=f"city={city}").notes
        assert notes == ["A filter names a city that is not in your rows."]


def test_a_cube_without_the_level_is_closed_with_the_formulas_on_it(pair):
    web = pair[2].cubes().through(["channel=Web"])
    assert web.names() == ["sales", "store", "product", "customer"]
    for measure in ("targets.target", "target_reached"):
        with pytest.raises(ob.InputError, match="No measure"):
            web.cube("sales").pivot(measure=[measure])
    assert pair[2].cubes().through(["nothing=1"]).names() == []


@pytest.fixture
def shop(tmp_path):
    sources = {"places": {"path": "places.csv"}}
    dimensions = {"place": {"source": "places", "key": "place", "attributes": ["land"]}}
    shop = Shop(tmp_path).define(
        {"keep": False}, {"dimensions": ["place"]}, sources, dimensions=dimensions
    )
    shop.put("places.csv", "place,land / a,UK / b,FR / c, / d,UK")
    shop.put("sales.csv", "id,place,amount / 1,a,1 / 2,b,4000000000000 / 3,c,4 / 4,x,8").build()
    return shop


@pytest.mark.parametrize(
    ("where", "amount", "places"),
    [
        (["land=UK"], 1, 2),
        (["land=UK", "land="], 5, 3),
        (["land!=FR"], 13, 4),  # with the unknown member
        (["land!=FR", "amount>1"], 12, 2),
        (["place=x"], 8, 1),
        (["land=DE"], None, 0),
    ],
)
def test_blank_and_unknown_members(shop, where, amount, places):
    cubes = shop.cubes().through(where)
    by_land = cubes.cube("sales").pivot(rows=["land"], totals=True).tables["cells"]
    assert (by_land["amount"].to_list() or [None])[-1] == amount
    assert cubes.cube("place").to_frame().height == places


def test_an_earlier_snapshot_is_filtered_too(shop):
    shop.put("sales.csv", "id,place,amount / 1,a,2 / 2,b,7").build()
    sales = shop.cubes().through(["land=UK"]).cube("sales")
    for query, amount in ((sales, 2), (sales.as_of(1), 1), (sales.as_of(1).as_of(2), 2)):
        assert query.pivot().tables["cells"]["amount"].item() == amount
    assert sales.pivot(as_of=1).tables["cells"]["amount"].item() == 1


def test_an_expression_never_meets_another_row(shop):
    """Its error would tell the value."""
    asked = {"measure": ["sum:amount * amount * amount * amount"], "rows": ["land"]}
    with pytest.raises(ob.InputError, match="4000000000000"):
        shop.cube("sales").pivot(**asked)
    assert shop.cubes().through(["land=UK"]).cube("sales").pivot(**asked).tables["cells"][0, 1] == 1


def test_a_dimension_in_the_facts_own_rows(tmp_path):
    dimensions = {"place": {"source": "sales", "hierarchy": ["land", "city"]}}
    shop = Shop(tmp_path).define(cube={"dimensions": ["place"]}, dimensions=dimensions)
    shop.put("sales.csv", "id,land,city,amount / 1,UK,Perth,1 / 2,AU,Perth,2 / 3,UK,York,4").build()
    for where in ("land=UK", "amount!=2"):
        cubes = shop.cubes().through([where])
        assert sorted(cubes.cube("place").to_frame().rows()) == [("UK", "Perth"), ("UK", "York")]
        assert cubes.cube("sales").pivot(rows=["city"]).notes == []  # of a namesake elsewhere
