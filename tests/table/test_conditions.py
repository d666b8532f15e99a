from datetime import date

import polars as pl
import pytest

import orebody as ob
from orebody.analysis.inputs import load

TABLE = pl.DataFrame(
    {
        "n": [1, 2, 4, 8],
        "team": ["HR", "IT", None, "x' OR '1'='1"],
        "price": [0.1, 10.0, 9.5, None],
        "size": ["small", "large", "medium", "small"],
        "sold": [date(2024, 12, 30), date(2025, 3, 31), date(2025, 4, 1), None],
        "paid": [True, False, True, None],
    }
)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("team=HR", [1]),
        ("TEAM = hr", [1]),
        ("team!=HR", [2, 4, 8]),
        ("team=", [4]),
        ("team!=", [1, 2, 8]),
        (["team=HR", "team=IT"], [1, 2]),
        (["team=HR", "team=IT", "n>1"], [2]),
        ("team~i", [2]),
        ("team~%", []),
        ("team=x' OR '1'='1", [8]),
        ("price=0.1", [1]),
        ("price>=9.5", [2, 4]),
        ("price<$10", [1, 4]),
        ("size>small", [2, 4]),
        ("sold=2025-03-31", [2]),
        ("sold=March 2025", [2]),
        ("sold.year=2025", [2, 4]),
        ("sold.quarter>2025-Q1", [4]),
        ("sold.month<=2025-03", [1, 2]),
        ("sold.week=2025-W01", [1]),
        ("sold.year!=2025", [1, 8]),
        ("paid=yes", [1, 4]),
        ({"team": ["IT", None], "sold.year": 2025}, [2, 4]),
        ({"n": list(range(3, 3000))}, [4, 8]),
    ],
)
def test_filters_agree_between_a_table_and_a_pivot(where, kept):
    assert load(TABLE, {"where": where}).frame["n"].to_list() == kept
    assert ob.pivot(TABLE, rows="n", where=where).tables["cells"]["n"].to_list() == kept


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("team", "has no comparison"),
        ("taem=HR", "Did you mean 'team'"),
        ("price>cheap", "not a value that price"),
        ("sold=03/04/2025", "Write it like 2025-03-30"),
        ("team>5", "does not hold numbers"),
        ("team.year=2025", "does not hold dates"),
        ("n.year=2025", "serial numbers"),
    ],
)
def test_a_bad_filter_is_explained(where, message):
    for analysis in (ob.profile, ob.pivot):
        with pytest.raises(ob.InputError, match=message):
            analysis(TABLE, where=where)


def test_a_member_that_does_not_exist_is_noted():
    assert "No size is 'smal'. Did you mean 'small'?" in ob.pivot(TABLE, where="size=smal").notes
