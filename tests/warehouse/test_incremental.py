import os
import sqlite3
from contextlib import closing

import pytest

import orebody as ob
from orebody.warehouse.extract.parts import in_order, ordered_series_of
from orebody.warehouse.load import segments

H = "id,amount / "


def test_a_second_build_changes_nothing(shop):
    shop.put("sales-1.csv", H + "1,5").put("sales-2.csv", H + "2,7").build()
    files = shop.files()
    shop.put("sales-1.csv", H + "1,5")  # saved again, the same
    again = shop.build()
    assert [again.metrics[name] for name in ("snapshot", "changed", "files_read")] == [1, False, 0]
    assert shop.files() == files
    assert "Nothing has changed" in again.findings[0]


def test_only_a_new_file_is_read_and_written(shop):
    shop.put("sales-1.csv", H + "1,5").build()
    stored = shop._catalog.latest().files["sales"]
    metrics = shop.put("sales-2.csv", H + "2,7").build().metrics
    assert [metrics[name] for name in ("read", "files_read", "files_skipped", "rows")] == [
        1,
        1,
        1,
        2,
    ]
    assert set(stored) < set(shop._catalog.latest().files["sales"])


def test_a_change_that_keeps_size_and_time_is_seen(shop, monkeypatch):
    monkeypatch.setattr("orebody.warehouse.extract.parts._SETTLING_NS", -1)
    shop.put("sales.csv", H + "1,5").build()
    before = (shop.folder / "sales.csv").stat()
    shop.put("sales.csv", H + "1,6")
    os.utime(shop.folder / "sales.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert shop.build().metrics["replaced"] == 1
    assert shop.rows() == [(1, 6)]


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_late_row_is_never_missed(shop, journal):
    shop.define(sales={"path": "shop.db", "table": "sales"})
    with closing(sqlite3.connect(shop.folder / "shop.db", isolation_level=None)) as database:
        database.execute(f"PRAGMA journal_mode = {journal}")
        database.execute("CREATE TABLE sales (id, at, amount)")
        database.execute("INSERT INTO sales VALUES (1, '2025-03-01 10:00', 5)")
        shop.build()
        database.execute(
            "INSERT INTO sales VALUES (2, '2025-03-01 09:59', 7), (3, '2025-03-01 10:00', 1)"
        )
        assert shop.build().metrics["changed"]
        database.execute("CREATE TABLE other (x)")
        assert not shop.build().metrics["changed"]
    assert shop.rows("count(*), sum(amount)") == [(3, 13)]


def test_a_later_file_of_a_series_replaces_a_row_and_gives_it_back(shop):
    shop.define(sales={"keep": False}).put("sales.csv", H + "1,5 / 2,7").build()
    shop.put("sales-10.csv", H + "2,9").put("sales-2.csv", H + "2,8 / 3,1")
    assert (
        "3 rows read = 2 loaded + 0 set aside + 1 removed (replaced by a later file)"
        in shop.build().findings[1]
    )
    assert shop.rows() == [(1, 5), (2, 9), (3, 1)]
    shop.remove("sales-10.csv").build()
    assert shop.rows() == [(1, 5), (2, 8), (3, 1)]


def test_files_in_no_order_may_overlap_but_not_disagree(shop):
    shop.put("sales-north.csv", H + "1,5 / 2,7").put("sales-south.csv", H + "2,7").build()
    shop.put("sales-south.csv", H + "2,7 / 1,6").refuses(
        "id '1' is on 2 rows.*sales-north.csv +1 +5.*later_wins"
    )
    shop.define(sales={"later_wins": True}).build()
    assert shop.rows() == [(1, 6), (2, 7)]


@pytest.mark.parametrize(
    ("earlier", "later", "is_series"),
    [
        ("sales.csv", "sales (1).csv", True),
        ("Sales_9.CSV", "sales_10.csv.gz", True),
        ("2024/12/sales.csv", "2025/01/sales.csv", True),
        ("sales-2024-Q4.xlsx", "sales-2025-Q1.xlsx", True),
        ("sales-20241231.csv", "sales-20250101.csv", True),
        ("sales-01-02-2025.csv", "sales-31-01-2025.csv", False),
        ("sales-01022025.csv", "sales-31012025.csv", False),
        ("store1-2025-01.csv", "store2-2025-01.csv", False),
        ("sales-0101.csv", "sales-1231.csv", False),
        ("sales-1502.csv", "sales-3101.csv", False),
        ("part-0041.csv", "part-0042.csv", True),
        ("feb.csv", "jan.csv", False),
    ],
)
def test_which_names_have_an_order(earlier, later, is_series):
    assert in_order(earlier) < in_order(later)
    assert (ordered_series_of(earlier) == ordered_series_of(later)) == is_series


@pytest.mark.parametrize("key", ["id", []])
def test_rows_that_leave_stop_the_build_until_keep_is_given(shop, key):
    shop.define(cube={"key": key}).put("sales.csv", H + "1,5 / 2,7").build()
    shop.put("sales.csv", H + "2,7 / 3,1")
    for options in ({}, {"full": True}):
        shop.refuses(
            "1 row of cube 'sales' has left sales.csv.*1 +5.*keep: true.*keep: false", **options
        )
    assert shop.define(sales={"keep": True}, cube={"key": key}).build().metrics["kept"] == 1
    shop.put("sales.csv", H + "3,1 / 4,2").build()
    for options in ({"full": True}, {"relearn": True}, {}):
        shop.build(**options)
        assert shop.rows() == [(1, 5), (2, 7), (3, 1), (4, 2)]
    assert shop.define(sales={"keep": False}, cube={"key": key}).build().metrics["deleted"] == 2
    assert shop.rows() == [(3, 1), (4, 2)]


@pytest.mark.parametrize("key", ["id", []])
def test_rows_that_only_move_to_another_file_have_not_left(shop, key):
    shop.define(cube={"key": key}).put("sales-1.csv", H + "1,5 / 2,7").build()
    shop.remove("sales-1.csv").put("sales-2.csv", H + "2,7").put("sales-3.csv", H + "1,5").build()
    assert shop.rows() == [(1, 5), (2, 7)]


def test_without_a_key_equal_rows_are_counted(shop):
    shop.define(sales={"keep": True}, cube={"key": []}).put(
        "sales.csv", H + "1,5 / 1,5 / 1,5"
    ).build()
    shop.put("sales.csv", "id,amount,note / 1,5,a / 2,1,b").build()
    assert shop.rows() == [(1, 5)] * 3 + [(2, 1)]
    shop.define(
        sales={"keep": True, "recipe": [{"derive": {"amount": "amount * 2"}}]}, cube={"key": []}
    )
    shop.put("sales.csv", "id,amount,note / 2,1,b").refuses("has no key")


def test_a_kept_correction_outlives_its_file(shop):
    shop.define(sales={"keep": True}).put("sales-1.csv", H + "1,5").put(
        "sales-2.csv", H + "1,6"
    ).build()
    shop.remove("sales-2.csv").build()
    shop.build(full=True)
    assert shop.rows() == [(1, 6)]


def test_a_row_that_the_recipe_now_removes_is_not_kept(shop):
    shop.define(sales={"keep": True, "recipe": [{"filter": "status != 'cancelled'"}]})
    shop.put("sales.csv", "id,amount,status / 1,5,open / 2,7,open / 3,1,open").build()
    shop.put("sales.csv", "id,amount,status / 2,7,cancelled / 3,1,open").build()
    assert shop.rows() == [(1, 5), (3, 1)]


@pytest.mark.parametrize("keep", [True, False])
def test_a_missing_or_empty_source_is_an_error(shop, keep):
    shop.define(sales={"keep": keep}).put("sales.csv", H + "1,5").build()
    (shop.folder / "sales.csv").write_bytes(b"")
    shop.refuses("sales.csv is empty").remove("sales.csv").refuses("In the source sales: No file")


def test_kept_rows_outlive_edits_to_the_project_file(shop):
    shop.define(sales={"keep": True}).put("sales.csv", H + "1,5 / 2,5").build()
    shop.put("sales.csv", H + "3,7").build()
    shop.define(sales={"keep": True}, cube={"key": "amount"}).refuses(
        "amount '5' is on 2 rows.*kept"
    )
    renamed = {"keep": True, "rename": {"amount": "paid"}}
    shop.define(sales=renamed, cube={"measures": {"paid": {"sum": "paid"}}}).build()
    assert shop.rows("*") == [(1, 5), (2, 5), (3, 7)]
    shop.define(cubes={"orders": {"source": "sales"}}).refuses(
        "2 rows that no source has.*--drop sales"
    )
    assert shop.build(drop="sales").metrics["rows"] == 1


def test_an_added_column_is_taken_in_and_numbers_may_widen(shop):
    shop.put("sales-1.csv", "id,amount,at / 1,5,2025-01-01").build()
    shop.put("sales-2.csv", "Channel,AMOUNT,ID,at / web,0.1,2,2025-01-02 10:30").build()
    shop.put("sales-3.csv", "id,amount,at,channel / 3,0.205,2025-01-03,").build()
    expected = [(1, 5, 0, None), (2, 0.1, 10, "web"), (3, 0.205, 0, None)]
    for options in ({}, {"full": True}):
        shop.build(**options)
        assert shop.rows('id, amount, hour("at"), channel') == expected
        assert shop.rows("sum(amount)") == [(5.305,)]


def test_a_column_that_was_blank_takes_its_kind_later(shop):
    shop.put("sales-1.csv", "id,amount,tip / 1,5,").build()
    shop.put("sales-2.csv", "id,amount,tip / 2,5,0.5").build()
    shop.put("sales-3.csv", "id,amount,tip / 3,,").build()
    assert shop.rows("sum(tip), sum(amount)") == [(0.5, 10)]


@pytest.mark.parametrize(
    ("first", "then", "told"),
    [
        ("12", "twelve", "holds numbers, but sales-2.csv has 'twelve'"),
        ("12", "007", "holds numbers, but sales-2.csv has '007'"),
        ("12", "2025-01-01", "holds numbers, but sales-2.csv has '2025-01-01'"),
        ("$5", "€5", "holds numbers, but sales-2.csv writes them in another way, such as '€5'"),
        ("25/04/2025", "04/25/2025", "holds dates, but sales-2.csv writes them"),
        ("2025-01-01T10:00Z", "2025-01-01T10:00", "holds dates, but sales-2.csv writes them"),
        ("true", "maybe", "holds true or false, but sales-2.csv has 'maybe'"),
    ],
)
def test_a_column_that_changes_kind_is_refused_by_name(shop, first, then, told):
    shop.put("sales-1.csv", f"id,amount,x / 1,5,{first}").build()
    shop.put("sales-2.csv", f"id,amount,x / 2,5,{then}").refuses(f"'x' has changed kind: it {told}")
    shop.define(sales={"kind": {"x": "category"}}).build()
    assert shop.rows("id, x") == [(1, first), (2, then)]


def test_a_new_file_is_read_as_the_earlier_ones_were(shop):
    header = "id;amount;sold;code;country / "
    shop.put("sales-1.csv", header + "1;1.234,5;25/04/2025;A1;UK").build()
    shop.put("sales-2.csv", header + "2;1.234;03/05/2025;1.50;uk").build()
    assert shop.rows("amount, month(sold), code, country") == [
        (1234, 5, "1.50", "UK"),
        (1234.5, 4, "A1", "UK"),
    ]


def test_one_stray_date_cannot_turn_a_rolling_export_around(shop):
    shop.define({"keep": True}).put("sales.csv", "id,amount,sold / 1,1,25/04/2025").build()
    shop.put("sales.csv", "id,amount,sold / 2,1,03/05/2025 / 3,1,05/13/2025").refuses(
        "'sold' has changed kind.*--relearn"
    )
    shop.build(relearn=True)
    assert shop.rows("month(sold)") == [(3,), (4,), (5,)]


def test_a_new_commonest_spelling_is_no_change(shop):
    shop.define(cube={"key": []}).put("sales.csv", "amount,city / 1,Oslo / 2,oslo / 3,Oslo").build()
    shop.put("sales.csv", "amount,city / 1,Oslo / 2,oslo / 3,Oslo / 4,oslo / 5,oslo").build()
    assert shop.rows("count(*), min(city), max(city)") == [(5, "Oslo", "Oslo")]


def test_a_source_can_correct_a_spelling(shop):
    shop.put("sales.csv", "id,amount,city / 1,5,london").build()
    shop.put("sales.csv", "id,amount,city / 1,5,London").build()
    assert shop.rows("city") == [("London",)]


@pytest.mark.parametrize("is_first_build", [True, False])
def test_a_used_column_that_goes_missing_is_refused(shop, is_first_build):
    shop.put("sales-1.csv", "id,amount,note / 1,5,a")
    if not is_first_build:
        shop.build()
    shop.put("sales-2.csv", "id,Amt / 2,7").refuses(
        "sales-2.csv lacks 'amount', which sales-1.csv has"
    )
    notes = shop.define(sales={"rename": {"amt": "amount"}}).build().notes
    assert notes == ["sales-2.csv lacks 'note', which sales-1.csv has."]
    shop.put("sales-2.csv", "id / 2").refuses("lacks 'amount', which it had before")
    shop.define(sales={"optional": "amount"}).build()
    assert shop.rows() == [(1, 5), (2, None)]


def test_small_files_are_compacted(shop):
    for day in range(2 * segments.MOST_SMALL):
        shop.put(f"sales-{day}.csv", H + f"{day},1").build()
        assert len(shop._catalog.latest().files["sales"]) <= segments.MOST_SMALL
    shop.put("sales-3.csv", H + "3,2").build()
    assert shop.rows("count(*), sum(amount)") == [(16, 17)]


def test_a_file_that_changes_while_it_is_read_is_not_loaded(shop, monkeypatch):
    from orebody.warehouse.extract import staging

    def scan(*arguments, original=staging.scan):
        shop.put("sales.csv", H + "1,5 / 2,7")
        return original(*arguments)

    monkeypatch.setattr(staging, "scan", scan)
    shop.put("sales.csv", H + "1,5").refuses("changed while it was read")


def test_watching_outlives_a_failed_build(shop, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    builds = shop.put("sales.csv", H + "1,5").watch("5m")
    assert next(builds).metrics["snapshot"] == 1
    shop.put("sales.csv", H + "1,5 / 1,6")
    assert isinstance(next(builds), ob.InputError)
    shop.put("sales.csv", H + "1,5 / 2,6")
    assert next(builds).metrics["rows"] == 2
    assert [200 < wait <= 300 for wait in waits] == [True, True]
    with pytest.raises(ob.InputError, match="such as 30s"):
        next(shop.watch("often"))


PAID = {"recipe": [{"filter": "status = 'paid'"}]}
S = "id,amount,status / "


@pytest.mark.parametrize("keep", [True, False])
def test_a_filtered_row_replaces_an_earlier_one_only(shop, keep):
    shop.define(PAID | {"keep": keep}).put(
        "sales-1.csv", S + "1,1,paid / 2,2,open / 3,4,paid"
    ).build()
    shop.put("sales-2.csv", S + "1,1,void / 2,2,paid").build()
    assert shop.rows("id") == [(2,), (3,)]
    shop.put("sales-1.csv", S + "1,1,paid / 2,2,open / 3,5,paid").build()
    assert shop.rows("id") == [(2,), (3,)]
    shop.remove("sales-2.csv")
    for options in ({}, {"full": True}, {}):
        shop.build(**options)
        assert shop.rows("id") == [(2 if keep else 1,), (3,)]


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        ({"roll_up": {"by": "id"}}, {}, "several rows at once"),
        ({"dedupe": {"by": "id", "keep": "last"}}, {}, "several rows at once"),
        ({"scale": "amount"}, {"relearn": True}, "cleaned have changed"),
        ({"join": {"path": "names.csv", "on": "id"}}, {}, "cleaned have changed"),
    ],
)
def test_without_a_key_rows_that_are_cleaned_anew_are_never_kept_twice(
    shop, step, options, message
):
    shop.define({"keep": True, "recipe": [step]}, {"key": []})
    shop.put("sales.csv", H + "1,1 / 2,2").put("names.csv", "id,name / 1,Ann").build()
    shop.put("sales.csv", H + "1,1 / 2,2 / 1,10").put("names.csv", "id,name / 1,Bo").refuses(
        message, **options
    )


def test_a_key_that_is_made_anew_is_never_kept_twice(shop):
    shop.define({"keep": True}).put("sales.csv", H + "1,1").build()
    shop.define({"keep": True, "recipe": [{"derive": {"id": "id + 100"}}]})
    shop.put("sales.csv", H + "1,1 / 2,2").refuses("key column 'id' have changed")


def test_each_source_keeps_its_own_rows(shop):
    def define(*sources):
        return shop.define(
            {"keep": False},
            {"key": [], "source": sources},
            {"web": {"path": "web.csv", "keep": True}},
        )

    define("sales", "web").put("sales.csv", H + "1,1").put("web.csv", H + "7,2").build()
    shop.put("web.csv", H + "8,4").put("sales.csv", H + "1,1 / 7,2").build()
    assert shop.rows("sum(amount)") == [(9,)]
    define("sales").refuses("2 rows of the source web, which it no longer lists")
    define("web").build()
    assert shop.rows() == [(7, 2), (8, 4)]


def test_kept_rows_follow_one_rename_after_another(shop):
    def define(name):
        return shop.define({"keep": True, "rename": {"amount": name}}, {"measures": {}})

    define("paid").put("sales.csv", H + "1,1").build()
    shop.put("sales.csv", H + "2,2").build()
    define("total").build()
    assert shop.rows("*") == [(1, 1), (2, 2)]


def test_the_hour_that_comes_twice_has_keys_of_its_own(shop):
    shop.define(cube={"key": "at"}, calendar={"timezone": "Europe/Berlin"})
    shop.put("sales-1.csv", "at,amount / 2025-10-26T00:30Z,1").build()
    shop.put("sales-2.csv", "at,amount / 2025-10-26T01:30Z,2").build()
    assert shop.rows('hour("at"), amount') == [(2, 1), (2, 2)]
    shop.check()


def test_a_first_file_may_have_only_its_header(shop):
    shop.define(cube={"measures": {"twice": {"sum": "amount * 2"}}}).put(
        "sales.csv", "id,amount"
    ).build()
    shop.put("sales.csv", H + "1,1.5").build()
    assert shop.cube("sales").pivot().tables["cells"]["twice"].item() == 3


def test_a_kept_row_that_returns_with_a_new_column_counts_once(shop):
    shop.define(sales={"keep": True}, cube={"key": []})
    shop.put("sales.csv", H + "1,5 / 2,7 / 3,9").build()
    shop.put("sales.csv", H + "4,1").build()
    shop.put("sales.csv", "id,amount,note / 4,1,a / 5,2,b").build()
    shop.put("sales.csv", "id,amount,note / 1,5,c / 5,2,b / 5,2,d").build()
    assert shop.rows() == [(1, 5), (2, 7), (3, 9), (4, 1), (5, 2), (5, 2)]
