import json
import shutil
import subprocess
import sys
from datetime import date

import pytest
from click.testing import CliRunner

import orebody as ob
from orebody.cli.main import orebody
from orebody.warehouse.catalog import FORMAT_VERSION
from tests.support import ROOT, cells
from tests.warehouse.shop import Shop

H = "id,amount,sold / "


@pytest.fixture
def shop(shop):
    shop.define({"keep": False}, {"date": "sold"})
    for rows in (
        "1,1,2015-01-01",
        "1,1,2015-01-01 / 2,2,2024-01-01",
        "1,1,2015-01-01 / 2,2,2024-01-01 / 3,4,",
    ):
        shop.put("sales.csv", H + rows).build()
    return shop


def numbers(shop):
    return shop.history().tables["snapshots"]["snapshot"].to_list()


def test_any_query_can_be_as_of_an_earlier_snapshot(shop, command):
    assert shop.history().tables["snapshots"].select("snapshot", "rows").rows() == [
        (3, 3),
        (2, 2),
        (1, 1),
    ]
    here = ("-p", shop.folder, "--as-of")
    assert command.json("pivot", "sales", *here, 2)["tables"]["cells"][0]["amount"] == 3
    assert command.json("profile", "sales", *here, 1)["metrics"]["rows"] == 1
    assert command.json("sql", "FROM sales", *here, 2)["metrics"]["rows"] == 2
    assert (
        command.json("convert", "sales", shop.folder / "old.csv", *here, 1)["metrics"]["rows"] == 1
    )
    second = shop._catalog.history()[1].created
    assert cells(shop.cube("sales").where("amount>1").pivot(as_of=second)) == [(2,)]
    assert cells(shop.cube("sales", as_of=date(2999, 1, 1)).pivot()) == [(7,)]
    for as_of, message in ((9, "does not exist"), ("2001-01-01", "as old as"), ("then", "neither")):
        assert message in command("pivot", "sales", *here, as_of, status=2)
    assert "is for a cube" in command("pivot", shop.folder / "sales.csv", "--as-of", 1, status=2)


def test_a_rollback_is_a_new_snapshot_and_the_next_build_catches_up(shop, command):
    assert command.json("rollback", 1, "-p", shop.folder)["metrics"] == {
        "snapshot": 4,
        "restored": 1,
    }
    assert (shop.rows(), len(shop.rows(as_of=3))) == ([(1, 1)], 3)
    assert shop.build().metrics["rows"] == 3


def test_purge_shows_and_asks(shop):
    def purge(answer):
        return CliRunner().invoke(
            orebody, ["purge", "-p", str(shop.folder), "--keep-last", "2"], answer
        )

    files = shop.files()
    assert shop.purge().metrics["snapshots"] == 2
    assert "nothing to remove" in shop.purge(older_than="1d", yes=True).findings[0]
    for answer in ("", "n\n"):
        assert "would remove 1 snapshot (1)" in purge(answer).output
        assert purge(answer).exit_code == 2
    assert shop.files() == files
    assert purge("y\n").exit_code == 0
    assert (numbers(shop), shop.files() < files) == ([3, 2], True)
    with pytest.raises(ob.InputError, match="was purged"):
        shop.cube("sales", as_of=1)


def test_purge_spares_what_a_reader_is_using(shop):
    code = (
        "import sys, orebody; q = orebody.Project(sys.argv[1]).cube('sales', 1); "
        "print(flush=True); input(); print(q.to_frame().height)"
    )
    ours = shop.cube("sales", as_of=2)
    with subprocess.Popen(
        [sys.executable, "-c", code, shop.folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as theirs:
        theirs.stdout.readline()
        assert "snapshot 1 and 2" in shop.purge(yes=True).notes[0]
        assert theirs.communicate(b"\n")[0].strip() == b"1"
    assert cells(ours.pivot()) == [(3,)]
    del ours
    shop.purge(yes=True)
    assert numbers(shop) == [3]


@pytest.mark.parametrize("age", ["2020-01-01", f"{date.today().year - 2020}y"])
def test_purged_facts_do_not_come_back(shop, age):
    assert "would remove 1 row of sales" in shop.purge(facts_older_than=age).findings[0]
    shop.purge(facts_older_than=age, yes=True)
    assert (shop.rows("id"), numbers(shop)) == ([(2,), (3,)], [4, 3, 2, 1])
    assert not shop.build().metrics["changed"]
    assert "1 removed (older than the purge)" in shop.build(full=True).findings[1]
    assert shop.rows("id") == [(2,), (3,)]
    shop.purge(facts_older_than="2025-01-01", keep_last=1, yes=True)
    assert (shop.rows("id"), numbers(shop)) == ([(3,)], [6])
    shop.check()


def test_a_backup_opens_as_a_project(shop, tmp_path, command):
    (shop.folder / "steps.yaml").write_text("- dedupe")
    shop.define({"keep": False, "recipe": "steps.yaml"}, {"date": "sold"})
    command("backup", tmp_path / "copy", "-p", shop.folder)
    assert "already exists" in command("backup", tmp_path / "copy", "-p", shop.folder, status=2)
    shutil.rmtree(shop.folder)
    copy = Shop(tmp_path / "copy")
    copy.check()
    assert (len(copy.rows()), copy.rows(as_of=1)) == (3, [(1, 1)])
    assert copy.put("sales.csv", H + "9,9,").build().metrics["snapshot"] == 4


@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_damage_is_found_and_a_full_build_mends_it(shop, tmp_path, damage, command):
    (path,) = shop._catalog.latest().paths("sales")
    content = bytearray(path.read_bytes())
    content[20] ^= 1
    path.unlink()
    if damage != "delete":
        path.write_bytes(content[: None if damage == "flip" else 50])
    assert path.name in command("check", "-p", shop.folder, status=2)
    assert "No backup was made" in command("backup", tmp_path / "copy", "-p", shop.folder, status=2)
    assert not (tmp_path / "copy").exists()
    if damage != "flip":
        shop.refuses("lost or damaged.*--full")
    shop.build(full=True)
    shop.purge(yes=True)
    shop.check()
    assert shop.rows("sum(amount)") == [(7,)]


def test_data_without_its_catalog_is_not_swept_away(shop):
    files = shop.files()
    (shop.folder / ".orebody/catalog.sqlite").unlink()
    assert shop.refuses("has lost its catalog").files() == files


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_warehouse_of_each_format_opens_and_carries_on(tmp_path, version):
    """`stored/README.md` says how these were made."""
    shop = Shop(
        shutil.copytree(ROOT / f"tests/warehouse/stored/format-{version}", tmp_path / "shop")
    )
    (shop.folder / "warehouse").rename(shop.folder / ".orebody")
    shop.check()
    by_city = [("Oslo", 1.5), ("Rome", 7), ("Unknown", 2.25)]
    assert cells(shop.cube("sales").pivot(rows="city")) == by_city
    assert cells(shop.cube("sales", as_of=1).pivot(rows="fiscal_year")) == [("FY2025", 5.25)]
    assert shop.rows("id, _rule", "sales_set_aside") == [(5, "amount is at least 0")]
    assert json.loads(shop.catalog().to_json())["metrics"]["snapshot"] == 2
    shop.put("sales.csv", "id,store,sold,amount / 6,1,2025-06-01,").build(full=True)
    assert cells(shop.cube("sales").pivot(rows="city")) == [by_city[0], ("Rome", 8.75), by_city[2]]


def test_a_purge_stays_with_the_date_that_it_was_by(shop):
    shop.define({"keep": False}, {"date": "sold"}).put(
        "sales.csv", "id,amount,sold,born / 1,1,2015-01-01,1980-01-01 / 2,2,2024-01-01,1980-01-01"
    ).build()
    shop.purge(facts_older_than="2020-01-01", yes=True)
    shop.define({"keep": False}, {"date": "born"}).build(full=True)
    assert shop.rows("id") == [(2,)]


def test_sql_shows_what_a_frame_cannot_hold(shop, command):
    query = (
        "SELECT max(sold)::timestamp - min(sold) AS a, 'infinity'::date AS a, histogram(id) AS h "
        "FROM sales"
    )
    (row,) = command.json("sql", query, "-p", shop.folder)["tables"]["rows"]
    assert row == {"a": "3287 days", "a_2": None, "h": "{1=1, 2=1, 3=1}"}
