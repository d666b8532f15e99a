from datetime import date, datetime, timedelta

import pytest

import orebody as ob
from tests.support import cells

DATED = "customer,city,since / "
SALES = "id,amount,customer,sold / 1,1,c1,2024-12-01 / 2,2,c1,2025-02-15 / 3,4,c1,2025-03-01"


def with_customers(shop, history=False, keep=None, **more):
    source = {"path": "customers*.csv"} | ({} if keep is None else {"keep": keep})
    dimension = {
        "source": "customers",
        "key": "customer",
        "attributes": ["city"],
        "history": history,
    }
    shop.define(
        cube={"date": "sold", "dimensions": ["buyer"]},
        sources={"customers": source},
        dimensions={"buyer": dimension | more},
    )
    return shop if (shop.folder / "sales.csv").exists() else shop.put("sales.csv", SALES)


def by_city(shop):
    shop.check()
    return dict(cells(shop.cube("sales").pivot(rows="city")))


def test_a_change_overwrites_and_keeps_the_surrogate_key(shop):
    with_customers(shop).put("customers.csv", "customer,city / c1,Oslo / c2,Rome").build()
    facts = shop._catalog.latest().files["sales"]
    shop.put("customers.csv", "customer,city / c0,Bern / c2,Rome / c1,Lima").build()
    assert shop.rows("customer, _key", "buyer") == [("c0", 3), ("c1", 1), ("c2", 2)]
    assert by_city(shop) == {"Lima": 7}
    assert shop._catalog.latest().files["sales"] == facts


def test_an_unknown_member_is_mended_when_it_arrives(shop):
    notes = (
        with_customers(shop, keep=False)
        .put("customers.csv", "customer,city / c2,Rome")
        .build()
        .notes
    )
    assert "3 rows of sales found no buyer, for example customer 'c1'" in notes[0]
    assert by_city(shop) == {"Unknown": 7}
    assert not shop.put("customers-2.csv", "customer,city / c1,Oslo").build().notes
    assert (by_city(shop), shop.rows("city", "buyer")) == ({"Oslo": 7}, [("Oslo",), ("Rome",)])
    shop.remove("customers-2.csv").build()
    assert by_city(shop) == {"Unknown": 7}


def test_a_member_may_be_called_unknown(shop):
    with_customers(shop).put("sales.csv", SALES + " / 4,8,Unknown,2025-01-01")
    shop.put("customers.csv", "customer,city / Unknown,Oslo").build()
    shop.build(full=True)
    assert by_city(shop) == {"Oslo": 8, "Unknown": 7}


def test_repeats_in_one_batch(shop):
    with_customers(shop, {"changed_at": "since"})
    shop.put(
        "customers.csv", DATED + "c1,Oslo,2025-01-01 / c1,Oslo,2025-01-01 / c1,Rome,2025-03-01"
    ).build()
    assert shop.rows("city, _valid_from, _valid_to, _current", "buyer") == [
        ("Oslo", date(2025, 1, 1), date(2025, 3, 1), False),
        ("Rome", date(2025, 3, 1), None, True),
    ]
    assert by_city(shop) == {"Oslo": 3, "Rome": 4}
    shop.put("customers.csv", DATED + "c1,Oslo,2025-01-01 / c1,Rome,2025-01-01").refuses(
        "disagree on one date"
    )


@pytest.mark.parametrize("history", [False, True, {"changed_at": "since"}])
def test_a_blank_in_a_key_is_refused_and_a_blank_value_makes_one_version(shop, history):
    shop.put("sales.csv", "id,amount,customer,sold,city / 1,1,A,2025-01-01,")
    with_customers(shop, history, key=["customer", "city"]).put(
        "customers.csv", DATED + "A,,2025-01-01"
    )
    shop.refuses("the key column city is filled")
    for run in range(3):
        with_customers(shop, history).put(
            "customers.csv", DATED + "A,,2025-01-01" + " / " * run
        ).build()
    assert shop.rows("customer, city", "buyer") == [("A", None)]


def test_a_source_of_current_rows_builds_up_a_history(shop):
    with_customers(shop, {"changed_at": "since"})
    for row in ("c1,Oslo,2025-01-01", "c1,Oslo,2025-01-20", "c1,Rome,2025-03-01"):
        shop.put("customers.csv", DATED + row).build()
    shop.build(full=True)
    assert not shop.build().metrics["changed"]
    assert (by_city(shop), len(shop.rows("*", "buyer"))) == ({"Oslo": 3, "Rome": 4}, 2)
    with_customers(shop).refuses("would discard them.*--drop buyer").build(drop="buyer")
    assert by_city(shop) == {"Rome": 7}


def test_a_change_out_of_order_moves_the_facts_of_its_dates(shop):
    with_customers(shop, {"changed_at": "since"}, keep=False)
    shop.put("customers-1.csv", DATED + "c1,Oslo,2025-01-01 / c1,Oslo,2025-03-01").build()
    assert by_city(shop) == {"Oslo": 7}
    shop.put("customers-2.csv", DATED + "c1,Lima,2025-02-01").build()
    assert (by_city(shop), len(shop.rows("*", "buyer"))) == ({"Lima": 2, "Oslo": 5}, 3)
    shop.put("customers-2.csv", DATED + "c1,Lima,2025-02-20").build()  # its date was wrong
    assert by_city(shop) == {"Oslo": 7}


@pytest.mark.parametrize("history", [True, {"changed_at": "since"}])
def test_a_member_leaves_and_returns(shop, history):
    both = DATED + "c1,Oslo,2025-01-01 / c2,Bern,2025-01-01"
    with_customers(shop, history).put("customers.csv", both).build()
    shop.put("customers.csv", DATED + "c2,Bern,2025-01-01").refuses("has left customers.csv")
    with_customers(shop, history, keep=False).build()
    gone = shop.rows("*", "buyer")
    shop.build(full=True)
    assert shop.rows("*", "buyer") == gone
    assert shop.rows("customer, _current, _valid_to IS NULL", "buyer") == [
        ("c1", False, False),
        ("c2", True, True),
    ]
    assert by_city(shop) == {"Oslo": 7}
    shop.put("customers.csv", both.replace("Oslo,2025-01", "Rome,2025-06")).build()
    assert shop.rows("city, _current", "buyer") == [("Bern", True), ("Oslo", False), ("Rome", True)]
    assert by_city(shop) == {"Oslo": 7}


def test_history_dated_by_the_build(shop):
    tomorrow = datetime.now() + timedelta(2)
    shop.put("sales.csv", f"{SALES} / 4,8,c1,{tomorrow:%Y-%m-%d}")
    with_customers(shop, True).put("customers.csv", "customer,city,tier / c1,Oslo,1").build()
    shop.put("customers.csv", "customer,city,tier / c1,Rome,1").build()
    assert by_city(shop) == {"Oslo": 7, "Rome": 8}
    with_customers(shop, True, attributes=["city", "tier"]).build(full=True)
    assert shop.rows("city, tier, _key", "buyer") == [("Oslo", None, 1), ("Rome", 1, 2)]
    ((ended, _), (_, began)) = shop.rows("_valid_to, _valid_from", "buyer")
    assert ended == began


def test_a_snowflake_and_a_header(shop):
    lookups = {
        "towns": {"on": {"town": "code"}, "columns": {"name": "city", "land": "land"}},
        "lands": {"on": "land", "columns": {"name": "country"}},
    }
    shop.define(
        sources={
            name: {"path": f"{name}.csv"} for name in ("orders", "customers", "towns", "lands")
        },
        dimensions={
            "buyer": {
                "source": "customers",
                "key": "customer",
                "lookups": lookups,
                "hierarchy": ["country", "city"],
            }
        },
        cube={
            "lookups": {"orders": {"on": "order", "columns": ["customer", "sold", "total"]}},
            "date": "sold",
            "dimensions": ["buyer"],
        },
    )
    orders = "order,customer,sold,total / 1,c1,2025-01-01,3"
    shop.put("sales.csv", "id,order,amount / 1,1,1 / 2,1,2 / 3,2,4").put("orders.csv", orders)
    shop.put("customers.csv", "customer,town / c1,1 / c2,2").put(
        "lands.csv", "land,name / 1,Norway / 2,Italy"
    )
    notes = shop.put("towns.csv", "code,name,land / 1,Oslo,1 / 2,Rome,2").build().notes
    assert "1 row of sales got no customer, sold or total from orders." in notes
    shop.put("orders.csv", orders + " / 2,c2,2025-02-01,4").put(
        "lands.csv", "land,name / 1,Norge / 2,Italy"
    ).build()
    shop.check()
    assert cells(shop.cube("sales").pivot(rows=["country", "month"])) == [
        ("Italy", "2025-02", 4),
        ("Norge", "2025-01", 3),
    ]
    with pytest.raises(ob.InputError, match="counted once for every row"):
        shop.cube("sales").pivot(measure="sum:total")
    shop.put("orders.csv", orders + " / 1,c2,2025-02-01,4").refuses(
        "key of lookup 'orders' is not unique"
    )


def test_a_dimension_without_a_key_follows_the_facts(shop):
    shop.define(
        {"keep": False},
        {"dimensions": ["place"]},
        dimensions={"place": {"source": "sales", "hierarchy": ["state", "city"]}},
    )
    shop.put("sales-1.csv", "id,amount,state,city / 1,1,IL,Springfield").build()
    shop.put("sales-2.csv", "id,amount,state,city / 2,2,MA,Springfield").build()
    assert cells(shop.cube("sales").pivot(rows="city")) == [
        ("IL", "Springfield", 1),
        ("MA", "Springfield", 2),
    ]
    shop.remove("sales-1.csv").build()
    assert shop.rows("*", "place") == [("MA", "Springfield")]


def test_a_measure_means_the_facts_own_column(shop):
    with_customers(shop, attributes=["city", "amount"]).put(
        "customers.csv", "customer,city,amount / c1,Oslo,100"
    ).build()
    assert by_city(shop) == {"Oslo": 7}


def test_history_stays_when_an_even_earlier_version_arrives(shop):
    with_customers(shop, {"changed_at": "since"}, keep=False)
    for rows in (
        "c1,Oslo,2025-01-01",
        "c1,Rome,2025-03-01",
        "c1,Rome,2025-03-01 / c1,Bern,2024-06-01",
    ):
        shop.put("customers.csv", DATED + rows).build()
    assert by_city(shop) == {"Bern": 1, "Oslo": 2, "Rome": 4}


def test_past_versions_follow_a_rename(shop):
    with_customers(shop, True).put("customers.csv", "customer,city / c1,Oslo").build()
    shop.put("customers.csv", "customer,city / c1,Rome").build()
    file = with_customers(shop, True, attributes=["town"]).folder / "orebody.yaml"
    file.write_text(
        file.read_text().replace('"customers*.csv"', '"customers.csv", "rename": {"city": "town"}')
    )
    shop.build()
    assert shop.rows("town, _key", "buyer") == [("Oslo", 1), ("Rome", 2)]


def test_versions_keep_their_order_as_clocks_go_back(shop):
    file = with_customers(shop, {"changed_at": "since"}).folder / "orebody.yaml"
    file.write_text(file.read_text().replace("{", '{"calendar": {"timezone": "Europe/Berlin"},', 1))
    shop.put(
        "customers.csv",
        DATED + "c1,Bern,2024-01-01T00:00Z / c1,Oslo,2025-10-26T00:40Z / c1,Rome,2025-10-26T01:10Z",
    ).build()
    assert shop.rows("city, _current", "buyer") == [("Bern", False), ("Rome", True)]


def test_a_name_finds_its_member_in_any_letter_case(shop):
    shop.put("sales.csv", "id,amount,customer,sold / 1,1,ACME, / 2,2,Acme, / 3,4,Acme,")
    with_customers(shop).put("customers.csv", "customer,city / ACME,Oslo").build()
    assert by_city(shop) == {"Oslo": 7}


def test_a_surrogate_key_is_never_given_twice(shop):
    with_customers(shop, keep=False)
    for members in ("c1,Oslo / c2,Rome", "c1,Oslo", "c1,Oslo / c3,Lima"):
        shop.put("customers.csv", f"customer,city / {members}").build()
    assert shop.rows("_key", "buyer") == [(1,), (3,)]
