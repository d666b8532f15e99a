import hashlib
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import orebody as ob
from orebody.project.demo.chain import BUNDLES
from orebody.project.demo.demo import write_project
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


@given(BASKETS, st.integers(1, 6), st.sampled_from(["closed", "maximal"]), st.integers(1, 9))
def test_closed_and_maximal_itemsets_meet_their_definitions(baskets, min_count, keep, longest):
    every = naive.itemsets(baskets, min_count)
    expected = naive.condensed(every, keep, lambda other, own: set(own) <= set(other))
    expected = {items: count for items, count in expected.items() if len(items) <= longest}
    options = {"min_count": min_count, "keep": keep, "max_length": longest}
    assert found_itemsets(lists(baskets), **options) == expected
    if longest > 1:
        assert found_rules(lists(baskets), min_confidence=0.4, **options) == {
            sides: scores
            for sides, scores in naive.rules(baskets, min_count, 0.4).items()
            if tuple(sorted(sides[0] + sides[1])) in expected
        }


@given(BASKETS, st.integers(1, 300), st.integers(1, 4), st.sampled_from(["all", "closed"]))
def test_the_top_few_are_the_commonest(baskets, top, min_length, keep):
    every = naive.condensed(naive.itemsets(baskets, 1), keep, lambda a, b: set(b) <= set(a))
    counts = sorted(count for items, count in every.items() if len(items) >= min_length)
    found = found_itemsets(lists(baskets), top=top, min_length=min_length, keep=keep)
    assert list(found.values()) == counts[::-1][:top]
    assert found.items() <= every.items()


@given(BASKETS, st.integers(1, 3), st.lists(st.sampled_from(range(9)), min_size=8, max_size=8))
def test_items_are_required_or_barred_on_either_side(baskets, min_count, draws):
    held = sorted({item for basket in baskets for item in basket})
    first, then, not_first, not_then = (
        {item for item, draw in zip(held, draws, strict=False) if draw in parts}
        for parts in ([0], [1], [2, 4], [3, 4])
    )
    options = {"given": first, "then": then, "not_given": not_first, "not_then": not_then}
    options = {name: sorted(items) for name, items in options.items()}
    assert found_rules(lists(baskets), min_count=min_count, min_confidence=0.2, **options) == {
        (left, right): scores
        for (left, right), scores in naive.rules(baskets, min_count, 0.2).items()
        if first <= set(left) and then <= set(right)
        if not_first.isdisjoint(left) and not_then.isdisjoint(right)
    }


@given(BASKETS, st.integers(1, 4))
def test_rules_across_a_hierarchy_never_hold_an_item_with_its_own_group(baskets, min_count):
    groups = {"a": "x", "b": "x", "c": "y", "d": "y", "e": "y"}
    baskets = [basket[:4] for basket in baskets]
    rows = lists(baskets).with_row_index("order").explode("items")
    rows = rows.with_columns(group=pl.col("items").replace_strict(groups, default=None))
    wider = {item: f"group={group}" for item, group in groups.items()}
    extended = [basket + [wider[item] for item in basket if item in wider] for basket in baskets]
    options = {"basket": "order", "item": "items", "hierarchy": "group", "min_count": min_count}
    expected = {
        sides: scores
        for sides, scores in naive.rules(extended, min_count, 0.5).items()
        if not any(wider.get(item) in sides[0] + sides[1] for item in sides[0] + sides[1])
    }
    assert found_rules(rows, **options) == expected
    assert found_rules(rows, keep="closed", **options).items() <= expected.items()


@given(BASKETS)
def test_p_values_are_fishers(baskets):
    table = ob.rules(lists(baskets), min_count=1, min_confidence=0, max_length=2).tables["rules"]
    counts = naive.itemsets(baskets, 1, 1)
    for (left,), (right,), both, p in table["antecedent", "consequent", "count", "p_value"].rows():
        expected = stats.hypergeom.sf(both - 1, len(baskets), counts[left,], counts[right,])
        assert p == pytest.approx(expected, rel=1e-8)
    assert (table["corrected_p"] >= (table["p_value"] * table.height).clip(0, 1) - 1e-12).all()


@given(BASKETS, st.integers(1, 6))
def test_aprioris_passes_reach_the_same_itemsets(baskets, min_count):
    result = ob.itemsets(lists(baskets), min_count=min_count)
    summary, *passes = result.steps
    shown = pl.concat(each.table for each in passes).filter(outcome="frequent")
    assert {tuple(items.split(", ")): count for items, count, _ in shown.rows()} == naive.itemsets(
        baskets, min_count
    )
    assert summary.table["frequent"].sum() == result.metrics["found"]


def test_the_working_names_the_part_that_prunes_a_candidate():
    third = ob.itemsets(lists([["a", "b"], ["a", "c"]]), min_count=1).steps[3]
    assert third.table.rows() == [("a, b, c", None, "pruned: {b, c} is infrequent")]


@pytest.mark.parametrize("keep", ["all", "closed", "maximal"])
@pytest.mark.parametrize(
    "name", ["chess.dat", "mushroom.dat", "retail.dat.gz", "groceries.csv", "supermarket.arff"]
)
def test_public_baskets_give_the_published_itemsets(reference, name, keep):
    path = next(reference.rglob(name))
    results = json.loads((reference / "expected/itemsets.json").read_text())["results"]
    expected = results[path.relative_to(reference).as_posix()]
    for run in expected["runs"]:
        published = run["frequent" if keep == "all" else keep]
        result = ob.itemsets(path, min_support=run["min_support"], keep=keep)
        line = pl.format("{}\t{}\n", pl.col("items").list.sort().list.join("\t"), "count")
        text = result.tables["itemsets"].select(line.sort().str.join("")).item()
        assert hashlib.sha256(text.encode()).hexdigest() == published["sha256"]
        assert result.metrics == {
            "baskets": expected["baskets"],
            "found": published["count"],
            "min_count": run["min_count"],
        }


def test_a_table_of_attributes_gives_wekas_rules(reference):
    results = json.loads((reference / "expected/weka_apriori.json").read_text())["results"]
    path, weka = reference / "arff/credit-g.arff", results["arff/credit-g.arff"]
    options = {"features": weka["columns"], "min_support": 0.1}
    assert len(found_itemsets(path, **options)) == weka["itemsets"]
    expected = {
        (tuple(sorted(rule["antecedent"])), tuple(rule["consequent"])): rule["count"]
        for rule in weka["rules"]
    }
    for target in (None, "class"):
        found = found_rules(path, min_confidence=0.9, target=target, **options)
        assert {sides: scores[0] for sides, scores in found.items()} == {
            sides: count for sides, count in expected.items() if not target or target in sides[1][0]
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
    with pytest.raises(ob.LimitError, match=r"--keep closed.*--max-length"):
        ob.itemsets(twins, min_count=2)
    assert ob.itemsets(twins, min_count=2, max_length=2).metrics["found"] == 40 + 780
    assert list(found_itemsets(twins, min_count=2, keep="closed").values()) == [2]


def test_large_baskets_alone_make_no_finding():
    rng = np.random.default_rng(0)
    baskets = [
        rng.choice(30, size, replace=False).tolist() for size in rng.choice([1, 1, 1, 12], 4000)
    ]
    result = ob.rules(lists(baskets), min_count=20, min_confidence=0.2, max_length=2)
    assert result.tables["rules"]["lift"].median() > 2
    assert result.tables["strongest"].is_empty()


def test_a_rule_that_a_simpler_one_implies_is_listed_but_not_told():
    holds = np.random.default_rng(0).random((5000, 12)) < 0.2
    holds[:, 1] |= holds[:, 0]
    result = ob.rules(pl.DataFrame(holds), min_count=20, min_confidence=0.7)
    assert (result.tables["rules"]["corrected_p"] < 0.05).sum() > 10
    assert result.tables["strongest"]["antecedent", "consequent"].rows() == [
        (["column_0"], ["column_1"])
    ]


def test_money():
    rows = [
        (1, "tea", 2, 3),
        (1, "jam", 1, 4),
        (2, "tea", 1, 3),
        (3, "tea", 1, 3),
        (3, "jam", 2, 4),
    ]
    frame = pl.DataFrame(rows, ["order", "item", "qty", "unit price"], orient="row")
    table = ob.rules(frame, min_count=1, given="tea").tables["rules"]
    assert table["value", "missed_value"].rows() == [(12, 6)]


@pytest.mark.parametrize("options", [{}, {"hierarchy": "category"}])
def test_the_demos_planted_bundles_lead_the_findings(tmp_path, options):
    write_project(tmp_path, 40_000, 1)
    (project := ob.Project(tmp_path)).build()
    told = ob.rules(project.cube("sales"), **options).findings[:4]
    bundles = [
        [each for each in BUNDLES if sum(name in text for name in each) > 1] for text in told
    ]
    assert sorted(each for (each,) in bundles) == sorted(BUNDLES)


def test_defaults_reach_real_rules_in_a_grocery_and_for_a_rare_class(reference):
    told = ob.rules(reference / "baskets/groceries.csv").tables["strongest"]
    assert (["root vegetables"], ["other vegetables"]) in told["antecedent", "consequent"].rows()
    churn = ob.rules(reference / "business/telco-churn.csv", target="Churn").findings
    assert any("Contract=Month-to-month" in each and "Churn=Yes" in each for each in churn)
