import hashlib
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from tests.mining import naive
from tests.support import EXAMPLES

BASKETS = st.lists(
    st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=9), min_size=1, max_size=150
)


def lists(baskets):
    return pl.DataFrame({"items": baskets})


def found_itemsets(data, **options):
    table = ob.itemsets(data, **options).tables["itemsets"]
    found = {tuple(items): count for items, count, _ in table.rows()}
    assert len(found) == table.height
    return found


def found_rules(data, **options):
    table = ob.rules(data, **options).tables["rules"]
    found = {
        (tuple(row[0]), tuple(row[1])): row[2:]
        for row in table.select("antecedent", "consequent", "count", "confidence", "lift").rows()
    }
    assert len(found) == table.height
    return found


@given(BASKETS, st.integers(1, 6), st.sampled_from([None, 1, 2, 3, 4]))
def test_itemsets_agree_with_counting_every_subset(baskets, min_count, max_length):
    found = found_itemsets(lists(baskets), min_count=min_count, max_length=max_length)
    assert found == naive.itemsets(baskets, min_count, max_length)


@given(BASKETS, st.integers(1, 4), st.sampled_from([0, 0.3, 0.5, 0.7, 1]))
def test_rules_agree_with_trying_every_split(baskets, min_count, min_confidence):
    found = found_rules(lists(baskets), min_count=min_count, min_confidence=min_confidence)
    assert found == naive.rules(baskets, min_count, min_confidence)


def test_many_baskets_in_shuffled_rows_agree_with_the_twin():
    rng = np.random.default_rng(0)
    baskets = [
        [f"i{item}" for item in rng.zipf(1.3, rng.integers(1, 7)) % 400] for _ in range(9000)
    ]
    rows = (
        lists(baskets)
        .with_row_index("order")
        .explode("items")
        .sample(fraction=1, shuffle=True, seed=0)
    )
    assert found_itemsets(rows, basket="order", item="items", min_count=3) == naive.itemsets(
        baskets, 3
    )


def test_long_baskets():
    rng = np.random.default_rng(1)
    holds = rng.random((40, 120)) < 0.7
    together = holds.T.astype(int) @ holds
    expected = {
        tuple(sorted({a, b})): together[a, b] for a, b in np.argwhere(together >= 20).tolist()
    }
    baskets = [rng.permutation(np.flatnonzero(row)).tolist() for row in holds]
    assert found_itemsets(lists(baskets), min_count=20, max_length=2) == expected


@pytest.mark.parametrize("name", ["chess.dat", "mushroom.dat", "retail.dat.gz", "groceries.csv"])
def test_public_baskets_give_the_published_itemsets(reference, name):
    expected = json.loads((reference / "expected/itemsets.json").read_text())["results"][
        f"baskets/{name}"
    ]
    for run in expected["runs"]:
        result = ob.itemsets(reference / "baskets" / name, min_support=run["min_support"])
        line = pl.format("{}\t{}\n", pl.col("items").list.sort().list.join("\t"), "count")
        text = result.tables["itemsets"].select(line.sort().str.join("")).item()
        assert hashlib.sha256(text.encode()).hexdigest() == run["frequent"]["sha256"]
        assert result.metrics == {
            "baskets": expected["baskets"],
            "found": run["frequent"]["count"],
            "min_count": run["min_count"],
        }


def test_the_grocery_example():
    path = EXAMPLES / "grocery.basket"
    assert len(found_itemsets(path, min_support=0.33)) == 9
    rules = found_rules(path, min_support=0.33, min_confidence=0.5)
    assert len(rules) == 13
    assert rules[("Bread", "Butter"), ("Milk",)][1] == 6 / 9
    assert rules[("Bread", "Milk"), ("Butter",)][1] == 6 / 7
    assert rules[("Milk",), ("Bread",)][1] == 7 / 9


@pytest.mark.parametrize("layout", [{}, {"basket": "transaction", "item": "item"}])
def test_the_four_orders_example(layout):
    path = EXAMPLES / "four_orders.csv"
    assert len(found_itemsets(path, min_support=0.5, **layout)) == 9
    rules = found_rules(path, min_support=0.5, min_confidence=0.6, **layout)
    assert (len(rules), rules[("I2", "I3"), ("I5",)][1], rules[("I2", "I5"), ("I3",)][1]) == (
        14,
        1,
        2 / 3,
    )


@pytest.mark.parametrize("layout", [{}, {"items": "Items"}])
def test_the_phone_shop_example(layout):
    rules = found_rules(EXAMPLES / "phone_shop.csv", min_support=0.5, **layout)
    assert rules[("Mobile",), ("mobile cover",)][:2] == (2, 2 / 3)
    assert rules[("Mobile",), ("hands free",)][:2] == (3, 1)


@pytest.mark.parametrize(
    "content",
    ["tea,jam,jam / tea / jam", "tea;JAM;jam /  / tea;; / jam;;", "tea\tjam\r\ntea\r\njam"],
)
def test_an_item_twice_in_a_basket_counts_once(write, content):
    assert found_rules(write(content), min_count=1)[("tea",), ("jam",)] == (1, 0.5, 0.75)


@pytest.mark.parametrize("title", ["Baskets in May,,\n,,\n", "# Exported: today\n"])
def test_a_title_is_no_basket(write, title):
    path = write(title + (EXAMPLES / "grocery.basket").read_text())
    assert ob.itemsets(path, min_count=1).metrics["baskets"] == 12


def test_a_threshold_is_inclusive_and_exact():
    assert ("a",) in found_itemsets(lists([["a"]] * 7 + [["b"]] * 93), min_support=0.07)


def test_many_rare_items(write):
    path = write("\n".join(f"bag,own{n}" for n in range(200_000)))
    assert found_itemsets(path, min_support=0.01) == {("bag",): 200_000}


def test_too_many_patterns_are_refused_with_a_way_out():
    twins = lists([[f"item{n}" for n in range(40)]] * 2)
    with pytest.raises(ob.LimitError, match="--max-length"):
        ob.itemsets(twins, min_count=2)
    assert ob.itemsets(twins, min_count=2, max_length=2).metrics["found"] == 40 + 780


def test_large_baskets_alone_make_no_finding():
    rng = np.random.default_rng(0)
    baskets = [
        rng.choice(30, size, replace=False).tolist() for size in rng.choice([1, 1, 1, 12], 4000)
    ]
    result = ob.rules(lists(baskets), min_count=20, min_confidence=0.2, max_length=2)
    assert result.tables["rules"]["lift"].median() > 2
    assert not result.tables["strongest"]["significant"].any()
