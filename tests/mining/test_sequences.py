import hashlib
import json
import math
import statistics
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from tests.mining import naive
from tests.support import EXAMPLES

EVENTS = st.lists(st.tuples(st.integers(0, 7), st.sampled_from("abc")), min_size=1, max_size=7)
LIMIT = st.none() | st.integers(2, 5)


def rows(histories):
    found = [(who, *event) for who, events in enumerate(histories) for event in events]
    frame = pl.DataFrame(found, ["who", "when", "what"], orient="row")
    return frame.sample(fraction=1, shuffle=True, seed=0)


def found_patterns(data, **options):
    table = ob.sequences(data, **options).tables["patterns"]
    found = {tuple(map(tuple, events)): count for events, count, _ in table.rows()}
    assert len(found) == table.height
    return found


def size(pattern):
    return sum(map(len, pattern))


@given(
    st.lists(EVENTS, min_size=1, max_size=12), st.integers(1, 3), st.integers(0, 2), LIMIT, LIMIT
)
def test_patterns_and_rules_agree_with_trying_every_choice(
    histories, min_count, min_gap, max_gap, window
):
    options = {"min_count": min_count, "min_gap": min_gap, "max_gap": max_gap, "window": window}
    delays = naive.sequences(histories, min_count, min_gap, max_gap or math.inf, window or math.inf)
    counts = {pattern: len(each) for pattern, each in delays.items()}
    assert found_patterns(rows(histories), **options) == counts
    table = ob.sequences(rows(histories), min_confidence=0.5, **options).tables["rules"]
    assert sorted(table["antecedent", "consequent", "confidence", "delay"].rows()) == sorted(
        (" → ".join(map(" + ".join, before)), *last, confidence, statistics.median(own))
        for (*before, last), own in delays.items()
        if before and len(last) == 1 and (confidence := len(own) / counts[tuple(before)]) >= 0.5
    )


@given(
    st.lists(EVENTS, min_size=1, max_size=6),
    st.integers(1, 3),
    st.sampled_from(["all", "closed", "maximal"]),
    st.integers(1, 8),
    st.booleans(),
    LIMIT,
)
def test_closed_and_maximal_patterns(histories, min_count, keep, longest, is_plain, max_gap):
    if is_plain:
        histories = [[(at, item) for at, (_, item) in enumerate(each)] for each in histories]
    delays = naive.sequences(histories, min_count, max_gap=max_gap or math.inf)

    def contains(longer, shorter):
        is_next = not max_gap or size(longer) == size(shorter) + 1
        return is_next and naive.has_in_order(longer, shorter)

    expected = naive.condensed({own: len(each) for own, each in delays.items()}, keep, contains)
    options = {"min_count": min_count, "keep": keep, "max_length": longest, "max_gap": max_gap}
    assert found_patterns(rows(histories), **options) == {
        own: count for own, count in expected.items() if size(own) <= longest
    }


@pytest.mark.parametrize("keep", ["all", "closed", "maximal"])
def test_a_public_file_gives_spmfs_patterns(reference, keep):
    name = "sequences/sign.spmf.txt"
    expected = json.loads((reference / "expected/sequences.json").read_text())["results"][name]
    for run in expected["runs"]:
        found = found_patterns(reference / name, min_support=run["min_support"], keep=keep)
        lines = ("".join(f"{item}\t" for (item,) in own) + f"{n}\n" for own, n in found.items())
        digest = hashlib.sha256("".join(sorted(lines)).encode()).hexdigest()
        assert digest == run["frequent" if keep == "all" else keep]["sha256"]


@pytest.mark.parametrize(
    "content",
    [
        "a b -1 c -1 -2 / a -1 c -1 -2",
        "@CONVERTED_FROM_TEXT / @ITEM=1=a / @ITEM=2=b / @ITEM=3=c / @ITEM=-1=| / "
        "1 2 -1 3 -1 -2 /  / # more / 1 -1 3 -1 -2",
        "<0> a b -1 <9> c -1 -2 / <1> a -1 <2> c -1 -2",
        "k,v,on / x,c,2025-03-02 / x,a,2025-03-01 / y,a,2025-01-01 / x,b,2025-03-01 / "
        "y,c,2025-02-01",
        "Customer,Day,Items / x,1,a;b / x,2,c / y,1,a; / y,3,c",
        "user,time,item,qty / x,1,a,1 / x,1,b,1 / x,2,c,1 / y,1,a,1 / y,2,c,1 / y,3,b,-1",
    ],
)
def test_every_layout_is_recognized(write, content):
    histories = [[(1, "a"), (1, "b"), (2, "c")], [(1, "a"), (2, "c")]]
    expected = {own: len(each) for own, each in naive.sequences(histories, 1).items()}
    assert found_patterns(write(content), min_count=1) == expected


@pytest.mark.parametrize("content", ["a,b,a / b,a", "who,what / 1,a / 2,b / 1,b / 1,a / 2,a"])
def test_without_times_the_order_given_counts(write, content):
    assert found_patterns(write(content), min_count=2, min_length=2) == {(("b",), ("a",)): 2}


START = datetime(2025, 3, 1, 9)


@pytest.mark.parametrize(
    ("first", "second", "reaches", "falls_short"),
    [
        (START.date(), START.date() + timedelta(30), "30 days", 29),
        (START, START + timedelta(hours=36), timedelta(hours=36), "1d"),
        ("2025-03-01", "2025-03-15", "2w", "13d"),
        (0.8, 1.1, 0.3, 0.29999),
        (2**62, 2**62 + 3, 3, 2),
    ],
)
def test_a_gap_is_inclusive_and_exact(first, second, reaches, falls_short):
    frame = rows([[(first, "a"), (second, "b")]])
    for limit in ("max_gap", "window"):
        assert len(found_patterns(frame, min_count=1, **{limit: reaches})) == 3
        assert len(found_patterns(frame, min_count=1, **{limit: falls_short})) == 2


@pytest.mark.parametrize(
    ("when", "gap", "cause"),
    [
        (START, 5, "needs a unit"),
        (START, "2mo", "61d"),
        (3, "5d", "no dates"),
        (3, -1, "0 or more"),
    ],
)
def test_an_unclear_gap_is_refused(when, gap, cause):
    with pytest.raises(ob.InputError, match=cause):
        ob.sequences(rows([[(when, "a")]]), max_gap=gap)


@pytest.mark.parametrize("items", [range(40), [7] * 500])
def test_too_many_patterns_are_refused_with_a_way_out(items):
    with pytest.raises(ob.LimitError, match="--max-length"):
        ob.sequences(rows([list(enumerate(items))] * 2), min_count=2)


def test_the_planted_rules_are_told_with_their_delays():
    result = ob.sequences(EXAMPLES / "purchases.csv", max_gap="30d")
    told = {
        row[:2]: row[2]
        for row in result.tables["strongest"]["antecedent", "consequent", "delay"].rows()
    }
    assert 2 <= told["Phone", "Case"] <= 14
    assert result.findings[0].startswith("After Phone, Case follows within 30 days")


def test_tastes_without_an_order_make_no_finding():
    rng = np.random.default_rng(0)
    histories = [list(enumerate(rng.integers(0, 4, 6) + 4 * (who % 5))) for who in range(2000)]
    result = ob.sequences(rows(histories), min_count=20, max_length=2)
    assert result.tables["rules"]["lift"].median() > 2
    assert result.tables["strongest"].is_empty()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('user,path / 1,"home,cart,pay" / 2,"home,cart"', {}),
        ("user,path / 1,home > cart > pay / 2,home > cart", {}),
        ("1,2025-03-02,cart / 1,2025-03-01,home / 2,2025-03-01,home / 2,2025-03-04,cart", {}),
        *(
            (
                "user,Date,Time,page / 1,2025-03-01,1:05 PM,cart / 1,2025-03-01,9:30 AM,home / "
                "2,2025-03-01,11:00 PM,home / 2,2025-03-02,8:00 AM,cart",
                options,
            )
            for options in ({}, {"time": "Time"})
        ),
    ],
)
def test_order_survives_each_way_of_writing_it(write, content, options):
    patterns = ob.sequences(write(content), min_count=2, min_length=2, **options).tables["patterns"]
    assert patterns["pattern"].to_list() == [[["home"], ["cart"]]]


def test_a_commoner_longer_pattern_leaves_a_shorter_one_closed(write):
    path = write("who,when,what / 1,1,a / 1,2,c / 2,1,a / 2,2,b / 2,3,c / 3,1,a / 3,2,b / 3,3,c")
    found = ob.sequences(path, min_count=1, max_gap="1", keep="closed").tables["patterns"]
    assert [["a"], ["c"]] in found["pattern"].to_list()


def test_a_capital_m_is_not_taken_for_minutes(write):
    with pytest.raises(ob.InputError, match="minutes or months"):
        ob.sequences(write("who,when,what / 1,2025-03-01,a / 1,2025-03-02,b"), max_gap="1M")
