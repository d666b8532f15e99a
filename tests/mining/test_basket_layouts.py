import polars as pl
import pytest

import orebody as ob
from tests.mining import naive
from tests.mining.test_patterns import found_itemsets
from tests.support import EXAMPLES

BASKETS = [["tea", "jam"], ["tea"], ["jam", "egg", "tea"], ["egg"]]
LINES = "1,tea / 1,jam / 2,tea / 3,jam / 3,egg / 3,tea / 4,egg"


@pytest.mark.parametrize(
    "content",
    [
        f"a,b / {LINES}",
        "Product,Order / tea,1 / jam,1 / tea,2 / jam,3 / egg,3 / tea,3 / egg,4",
        "InvoiceNo,Description,Country / " + LINES.replace(" /", ",UK /") + ",FR",
        "order,item,qty / 1,tea,1 / 1,jam,2 / 2,tea,1 / 2,egg,-1 / 3,jam, / 3,egg,1 / 3,tea,1 / "
        "4,egg,1 / 5,tea,-2 / 4,jam,0",
        "order,item,sales / " + LINES.replace(" /", ",2.5 /") + ",0 / 5,jam,-2.5",
        "id,things / 1,tea;jam / 2,tea / 3,jam;egg;tea / 4,egg",
        "id,shop,Products / 1,a,tea|jam / 2,a,tea / 3,b,jam|egg|tea / 4,b,egg",
        "tea,jam / tea / jam,egg,tea / egg",
        "tea,jam,egg / 1,1,0 / 1,0,0 / 1,1,1 / 0,0,1",
        "Transaction,tea,jam,egg / T1,x,x, / T2,X,, / T3,x,x,x / T4,,,x",
        "tea,jam,egg / Yes,Yes,No / Yes,No,No / Yes,Yes,Yes / No,No,Yes",
        "tea,jam,egg / TRUE,TRUE,FALSE / TRUE,FALSE,FALSE / TRUE,TRUE,TRUE / FALSE,FALSE,TRUE",
        "order id,tea,jam,egg / 1,1,2, / 2,1,, / 3,1,3,2 / 4,,,6",
        "order,item 1,item 2,item 3 / 1,tea,jam, / 2,tea,, / 3,jam,egg,tea / 4,egg,,",
        LINES,
        "Transaction,Items / T1,tea,jam / T2,tea / T3,jam,egg,tea / T4,egg",
        "id,things / 1,\"['tea', 'jam']\" / 2,['tea'] / 3,\"['jam', 'egg', 'tea']\" / 4,['egg']",
        'id,things / 1,"tea\njam" / 2,tea / 3,"jam\negg\ntea" / 4,egg',
        "tea,jam,egg / 1,1,-1 / 1,0,0 / 1,1,1 / 0,0,1",
        "Name,Lineitem name,Lineitem quantity / " + LINES.replace(" /", ",1 /") + ",1 / 4,jam,-1",
    ],
)
def test_every_layout_is_recognized(write, content):
    path = write(content)
    assert found_itemsets(path, min_count=1) == naive.itemsets(BASKETS, 1)
    assert ob.itemsets(path).metrics["baskets"] == 4


@pytest.mark.parametrize(
    "content",
    [
        "order,customer,item / 1,ann,tea / 2,bob,egg / 3,ann,jam / 3,ann,tea",
        "order,customer,items / 1,ann,tea / 2,bob,egg; / 3,ann,jam;tea",
        "order,customer,tea,egg,jam / 1,ann,1,0,0 / 2,bob,0,1,0 / 3,ann,1,0,1",
    ],
)
def test_the_basket_may_be_the_customer(write, content):
    found = found_itemsets(write(content), basket="Customer", min_count=1)
    assert found == naive.itemsets([["tea", "jam"], ["egg"]], 1)


def test_any_table_is_attributes_with_its_numbers_binned():
    frame = pl.DataFrame(
        {"id": range(9), "age": [*range(21, 29), None], "paid": [0] * 4 + [1, 2, 3, 4, 5]}
    ).with_columns(kind=pl.Series([*"aaabbbbb", None]), rooms=pl.col("id") % 2 + 1)
    assert found_itemsets(frame, min_count=1, max_length=1) == {
        (item,): count
        for item, count in {
            "age=under 24": 3, "age=24 to under 26": 2, "age=26 or more": 3,
            "paid=under 1": 4, "paid=1 to under 3": 2, "paid=3 or more": 3,
            "kind=a": 3, "kind=b": 5, "rooms=1": 5, "rooms=2": 4,
        }.items()
    }  # fmt: skip


def test_item_numbers_in_a_cell_are_not_one_number(write):
    path = write('Order,Items / 1,"101,102" / 2,101 / 3,"101,102,103"')
    assert found_itemsets(path, min_count=2) == {("101",): 3, ("102",): 2, ("101", "102"): 2}


def test_a_word_among_quantities_is_named(write):
    with pytest.raises(ob.InputError, match="'two'"):
        ob.rules(write("order,item,qty / 1,tea,1 / 1,jam,two / 2,tea,1 / 2,egg,-1"))


def test_a_given_attribute_bars_its_other_values():
    found = ob.recommend(EXAMPLES / "weather.csv", given="Outlook=Sunny", top=20)
    items = found.tables["recommendations"]["item"]
    assert len(items) == 9
    assert not items.str.starts_with("Outlook").any()


def test_a_no_beside_blanks_is_an_answer(reference):
    assert ("physician-fee-freeze=n",) in found_itemsets(reference / "arff/vote.arff")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"item": "b", "items": "b"}, "Not both"),
        ({"basket": "b", "item": "B"}, "must differ"),
        ({"given": "tae"}, "No item 'tae'"),
        ({"given": "tea", "not_given": "tea"}, "barred"),
        ({"min_length": 3, "max_length": 2}, "more than"),
        ({"quantity": "b", "basket": "a", "item": "a"}, "must differ"),
    ],
)
def test_a_wrong_call_is_explained(write, options, cause):
    with pytest.raises(ob.InputError, match=cause):
        ob.rules(write(f"a,b / {LINES}"), **options)
