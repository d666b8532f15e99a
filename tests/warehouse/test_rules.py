import pytest

import orebody as ob

SALES = (
    "id,amount,channel,sku,sold,shipped,store / 1,5,web,AB-1,2025-01-01,2025-01-02,1 / "
    "2,500,post,AB-1x,2024-12-31,2024-12-30,9 / 3,,,,,,1"
)


def with_rules(shop, *rules, sales=None):
    shop.define(
        sales,
        cube={"rules": rules, "dimensions": ["shop"]},
        sources={"stores": {"path": "stores.csv", "keep": False}},
        dimensions={"shop": {"source": "stores", "key": "store"}},
    )
    return shop


@pytest.fixture
def shop(shop):
    return shop.put("sales.csv", SALES).put("stores.csv", "store,city / 1,Oslo")


@pytest.mark.parametrize(
    ("rule", "text", "broken"),
    [
        ({"column": "amount", "min": 5, "max": 100}, "amount is at most 100", 2),
        ({"column": "sold", "min": "2025-01-01"}, "sold is at least 2025-01-01", 2),
        ({"column": "Channel", "one_of": ["web", "shop"]}, "channel is web or shop", 2),
        ({"column": "sku", "pattern": "[A-Z]+-[0-9]"}, "sku matches [A-Z]+-[0-9]", 2),
        ({"column": "amount", "required": True}, "amount is filled", 3),
        ({"test": "shipped >= sold"}, "shipped >= sold", 2),
        ({"references": "shop"}, "store is in shop", 2),
    ],
)
def test_a_broken_rule_stops_the_build_or_sets_its_rows_aside(shop, rule, text, broken):
    with_rules(shop).build()
    with_rules(shop, rule)
    with pytest.raises(ob.InputError, match="not so for 1 row"):
        shop.check()
    with pytest.raises(ob.InputError, match=rf"sales.csv +{broken} ") as refusal:
        shop.build()
    assert f"1 row of cube 'sales' breaks the rule that {text}." in str(refusal.value)
    assert len(shop.rows()) == 3
    with_rules(shop, rule | {"set_aside": True}).build()
    assert shop.rows("id, _rule, _file", "sales_set_aside") == [(broken, text, "sales.csv")]
    assert "3 rows read = 2 loaded + 1 set aside." in shop.build(full=True).findings[1]
    assert (broken,) not in shop.rows("id")
    shop.check()


def test_a_row_set_aside_is_loaded_when_its_member_arrives(shop):
    rule = {"references": "shop", "set_aside": True}
    with_rules(shop, rule, sales={"keep": True}).build()
    shop.put("sales.csv", "id,amount,store / 4,1,1").build()
    shop.put("stores.csv", "store,city / 9,Rome").build()
    assert (shop.rows("id"), shop.rows("id", "sales_set_aside")) == ([(2,)], [(1,), (3,), (4,)])


def test_broken_keys_can_be_set_aside(shop):
    with_rules(shop, {"key": True, "set_aside": True})
    shop.put("sales.csv", "id,amount,store / 1,1,1 / 1,2,1 / ,4,1 / 2,8,1").build()
    shop.put("stores.csv", "store,city / 0,Bern / 1,Oslo").build()
    assert (shop.rows(), len(shop.rows("*", "sales_set_aside"))) == ([(2, 8)], 3)
    shop.put("sales.csv", "id,amount,store / 1,1,1 / 3,2,1 / 2,8,1").build()
    assert shop.rows("sum(amount)") == [(11,)]
    assert "sales_set_aside" not in shop.catalog().tables["tables"]["table"]


def test_a_dimension_has_rules_too(shop):
    rules = [{"test": "size > 0", "set_aside": True}]
    shop.define(
        cube={"dimensions": ["shop"]},
        sources={"stores": {"path": "stores.csv"}},
        dimensions={"shop": {"source": "stores", "key": "store", "rules": rules}},
    )
    shop.put("stores.csv", "store,size / 1,10 / 9,-1").build()
    assert shop.rows("store", "shop_set_aside") == [(9,)]
    shop.check()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"column": "amont", "min": 1}, "Did you mean 'amount'"),
        ({"column": "amount"}, "column goes with"),
        ({"column": "amount", "min": "low"}, "'low' is not a value"),
        ({"column": "channel", "min": 1}, "holds text"),
        ({"column": "sku", "pattern": "(["}, "In rule 1"),
        ({"test": "amount + 1"}, "not true or false"),
        ({"test": "getenv('HOME') = 'x'"}, "not allowed"),
        ({"references": "shops"}, "Did you mean 'shop'"),
        ({"column": "amount", "minimum": 1}, "no setting 'minimum'"),
    ],
)
def test_a_mistake_in_a_rule_gets_its_line(shop, rule, message):
    with_rules(shop, rule).refuses(rf"line 2\d: .*{message}")
