import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from tests.mining import naive
from tests.mining.test_patterns import lists

BASKETS = st.lists(
    st.lists(st.sampled_from("abcdef"), min_size=1, max_size=5), min_size=1, max_size=30
)
METHODS = ["rules", "similar", "hopfield"]


def scores(baskets, method):
    table = ob.recommend(lists(baskets), method=method, top=9).tables["recommendations"]
    assert table.select((pl.col("score").diff().over("basket") > 0).any()).item() is False
    return {(at - 1, item): score for at, item, score in table["basket", "item", "score"].rows()}


def lacking(baskets):
    items = set().union(*baskets)
    return [(at, set(own), item) for at, own in enumerate(baskets) for item in items - set(own)]


@given(BASKETS)
def test_an_item_scores_its_best_rule(baskets):
    rules, counts = naive.rules(baskets, 2, 0), naive.itemsets(baskets, 1, 1)
    expected = {}
    for at, own, item in lacking(baskets):
        leading = (
            rules.get((part, (item,))) for part in naive.subsets(sorted(own)) if len(part) < 3
        )
        confidences = [confidence for _, confidence, lift in filter(None, leading) if lift > 1]
        expected[at, item] = max([counts[item,] / len(baskets), *confidences])
    assert scores(baskets, "rules") == pytest.approx(expected)


@given(BASKETS)
def test_an_item_scores_the_sum_of_its_similarities(baskets):
    counts = naive.itemsets(baskets, 1, 2)

    def similarity(a, b):
        return counts.get(tuple(sorted((a, b))), 0) / ((counts[a,] * counts[b,]) ** 0.5 + 10)

    assert scores(baskets, "similar") == pytest.approx(
        {
            (at, item): sum(similarity(each, item) for each in own)
            for at, own, item in lacking(baskets)
        }
    )


def test_a_hopfield_memory_completes_a_stored_basket_and_then_rests():
    stored = [list("abcd"), list("defg"), list("hijk")]
    table = ob.recommend(lists(stored * 5), given="e", method="hopfield", top=4).tables[
        "recommendations"
    ]
    assert [set(table["item"][:2]), table["item"][2]] == [{"f", "g"}, "d"]
    assert [reason.split()[0] for reason in table["reason"]] == ["Recalled"] * 3 + ["Popular:"]


@pytest.mark.parametrize("method", METHODS)
def test_the_test_finds_tastes_where_there_are_some_and_none_in_noise(method):
    rng = np.random.default_rng(0)
    tastes = [(rng.choice(8, 4, replace=False) + 8 * (at % 12)).tolist() for at in range(1500)]
    noise = [rng.choice(96, 4, replace=False).tolist() for _ in range(1500)]
    real, none = (ob.recommend(lists(each), method=method) for each in (tastes, noise))
    assert real.metrics["hit_rate"] > 0.95 > 0.1 > real.metrics["popular_hit_rate"]
    assert none.metrics["hit_rate"] == pytest.approx(5 / 93, abs=0.02)
    assert ("a real gain" in real.findings[1], "a real gain" in none.findings[1]) == (True, False)


def test_ratings_tell_a_liked_item_from_one_that_is_only_seen():
    rng = np.random.default_rng(0)
    rows = [
        (user, movie, 1.5 + 3 * (movie % 2 == user % 2) + rng.uniform(-0.5, 0.5))
        for user in range(400)
        for movie in rng.choice(30, 12, replace=False)
    ]
    frame = pl.DataFrame(rows, ["userId", "movieId", "stars"], orient="row")
    result = ob.recommend(frame, rating="stars", top=3)
    table = result.tables["recommendations"]
    assert ((table["item"] + table["userId"]) % 2 == 0).all()
    assert table["rating"].mean() > 4
    ours, means = result.tables["comparison"]["rmse"]
    assert ours < means / 2
    liked = ob.recommend(frame, rating="stars", given="7").tables["recommendations"]
    assert (liked["item"] % 2 == 1).all()


def test_a_reason_gives_the_rules_own_figure():
    baskets = [["tea", "jam"]] * 3 + [["tea"], ["egg"], ["egg"], ["oil"], ["oil"], ["egg"]]
    table = ob.recommend(lists(baskets), given="Tea", top=2).tables["recommendations"]
    assert table["item", "reason"].rows() == [
        ("jam", "In 75% of the baskets with tea"),
        ("egg", "Popular: in 33% of all baskets"),
    ]
