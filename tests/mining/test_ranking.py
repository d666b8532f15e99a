import math
import random
from collections import Counter, defaultdict
from statistics import pvariance

import polars as pl
import pytest
from scipy import stats

import orebody as ob
from tests.support import EXAMPLES


def test_the_weather_table_has_its_published_scores():
    result = ob.rank(EXAMPLES / "weather.csv", target="Play")
    table = result.tables["attributes"]
    assert round(result.metrics["entropy"], 4) == 0.9403
    assert table.select("name", pl.col("gain", "gain_ratio").round(4), "errors").rows() == [
        ("Outlook", 0.2467, 0.1564, 4),
        ("Humidity", 0.1518, 0.1518, 4),
        ("Windy", 0.0481, 0.0488, 5),
        ("Temp", 0.0292, 0.0188, 5),
    ]


@pytest.mark.parametrize(
    ("file", "target", "best"),
    [
        ("loans.csv", "Approved", ("House", 0.42)),
        ("new_stores.csv", "Decision", ("Income", 0.4591)),
    ],
)
def test_the_classroom_tables_have_their_roots(file, target, best):
    first = ob.rank(EXAMPLES / file, target=target).tables["attributes"].row(0, named=True)
    assert (first["name"], round(first["gain"], 4)) == best


def entropy(labels):
    return -sum(n / len(labels) * math.log2(n / len(labels)) for n in Counter(labels).values())


def error_rate(labels):
    return 1 - max(Counter(labels).values()) / len(labels)


def left_by(branches, targets, impurity):
    groups = defaultdict(list)
    for branch, target in zip(branches, targets, strict=True):
        groups[branch].append(target)
    return sum(len(each) * impurity(each) for each in groups.values()) / len(targets)


def least_left(values, targets, impurity):
    cuts = sorted(set(values) - {None})[:-1]
    splits = ([None if each is None else each <= cut for each in values] for cut in cuts)
    return min(left_by(each, targets, impurity) for each in splits)


@pytest.mark.parametrize("seed", range(12))
def test_scores_agree_with_trying_every_threshold(seed):
    rng = random.Random(seed)

    def drawn(choices):
        return [rng.choice(choices) for _ in range(80)]

    x, kind = drawn([None, *range(12)]), drawn([None, "p", "q", "r"])
    labels, amounts = drawn("abcd"[: 2 + seed % 3]), drawn([n / 8 for n in range(99)])
    frame = pl.DataFrame({"x": x, "kind": kind, "label": labels, "amount": amounts})

    def scores(target, **options):
        result = ob.rank(frame, target=target, features=["x", "kind"], **options)
        return {row["name"]: row for row in result.tables["attributes"].to_dicts()}

    found, near = scores("label"), pytest.approx
    assert found["x"]["gain"] == near(entropy(labels) - least_left(x, labels, entropy))
    gain = entropy(labels) - left_by(kind, labels, entropy)
    assert found["kind"]["gain_ratio"] == near(gain / entropy(kind))
    counts = stats.contingency.crosstab(list(map(str, kind)), labels).count
    test = stats.chi2_contingency(counts, correction=False)
    assert (found["kind"]["chi_square"], found["kind"]["p_value"]) == near(test[:2])
    fewest = 80 * least_left(x, labels, error_rate)
    assert scores("label", by="errors")["x"]["errors"] == near(fewest)

    found = scores("amount")
    removed = pvariance(amounts) - least_left(x, amounts, pvariance)
    assert found["x"]["variance_reduction"] == near(removed)
    groups = frame.group_by("kind").agg("amount")["amount"].to_list()
    assert found["kind"]["p_value"] == near(stats.f_oneway(*groups).pvalue)


@pytest.mark.parametrize(("target", "score"), [("label", "gain"), ("amount", "variance_share")])
def test_a_column_that_cannot_split_scores_nothing(target, score):
    frame = pl.DataFrame({"label": list("abab"), "amount": [0.5, 1, 2, 4], "same": [7] * 4})
    (row,) = ob.rank(frame, target=target, features="same").tables["attributes"].to_dicts()
    assert (row[score], row["p_value"], row["branches"]) == (pytest.approx(0), 1, 1)


def test_a_column_with_many_values_is_said_to_be_flattered():
    frame = pl.DataFrame(
        {
            "shop": list("abcdef") * 4,
            "big": list("yyynnn") * 3 + list("yynnnn"),
            "won": list("yyynnn") * 4,
        }
    )
    result = ob.rank(frame, target="won")
    assert "shop has 6 branches" in result.findings[1]
    assert ob.rank(frame, target="won", by="gain_ratio").tables["attributes"]["name"][0] == "big"


def test_an_amount_has_no_gain():
    with pytest.raises(ob.InputError, match=r"is an amount\. Rank by variance_reduction"):
        ob.rank(EXAMPLES / "houses.csv", target="Price", by="gain")


def test_what_many_branches_explain_by_chance_is_said():
    frame = pl.DataFrame({"shop": list("abc") * 3, "amount": [n * 1.5 for n in range(9)]})
    assert (
        "3 branches of these rows would explain about 25"
        in ob.rank(frame, target="amount").findings[1]
    )
