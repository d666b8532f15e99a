"""`pivot` on a plain file."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

import orebody as ob
from tests.support import EXAMPLES, cells


def test_the_movies_example(command):
    path = EXAMPLES / "movies.csv"
    printed = command.json(
        "pivot",
        path,
        "--measure",
        "sum:Amount",
        "--rows",
        "Date sold.quarter",
        "--columns",
        "Product",
        "--totals",
    )
    totals = {
        row["Date sold.quarter"] or row["Product"]: row["sum:Amount"]
        for row in printed["tables"]["cells"]
        if row["rolled_up"]
    }
    assert totals == {
        "2015-Q2": 45, "2015-Q3": 96, "2015-Q4": 33,
        "Gone With the Wind": 60, "Matrix": 36, "Monty Python": 78, None: 174,
    }  # fmt: skip
    assert printed["metrics"]["answered_from"] == "facts"
    assert cells(ob.pivot(path, measure="sum:Amount", rows="Location")) == [
        ("India", 30),
        ("UK", 12),
        ("US", 132),
    ]


def test_the_product_sales_example(tmp_path):
    path = EXAMPLES / "product_sales.csv"
    rows = cells(ob.pivot(path, measure=["sum:Revenue", "sum:Orders"], rows="Product", totals=True))
    assert rows[-1] == (None, 25936, 734)
    assert sum(sorted(row[1] for row in rows[:-1])[-3:]) / 25936 == pytest.approx(0.720, abs=5e-4)
    (tmp_path / "orebody.yaml").write_text(
        f"""
sources: {{s: {{path: '{path}'}}}}
cubes:
  sales:
    source: s
    measures:
      revenue: {{sum: Revenue}}
      orders: {{sum: Orders}}
      per_order: {{formula: revenue / orders}}
"""
    )
    ob.Project(tmp_path).build()
    ratios = cells(
        ob.Project(tmp_path).cube("sales").pivot(measure="per_order", rows="Product", totals=True)
    )
    assert ratios[-1][1] == pytest.approx(35.335, abs=5e-4)


def test_a_distinct_count_is_not_added_up(write):
    path = write("m,c / Jan,c1 / Feb,c1 / Feb,c2")
    assert cells(ob.pivot(path, measure="distinct:c", rows="m", totals=True)) == [
        ("Jan", 1),
        ("Feb", 2),
        (None, 2),
    ]


def test_a_blank_a_member_named_total_and_the_total_stay_apart(write):
    result = ob.pivot(
        write("region,n / N,10 / Total,2 / ,5"), measure="sum:n", rows="region", totals=True
    )
    assert result.tables["cells"].rows() == [
        ("N", 10, []),
        ("Total", 2, []),
        (None, 5, []),
        (None, 17, ["region"]),
    ]
    assert result.view[0].table.to_series().to_list() == ["N", '"Total"', "(blank)", "Total"]


def test_money_adds_up_exactly():
    assert cells(ob.pivot(pl.DataFrame({"x": [0.1, 0.2] * 5000}), measure="sum:x")) == [(1500.0,)]
    assert cells(ob.pivot(pl.DataFrame({"x": [9999999999999.99] * 1001}), measure="sum:x")) == [
        (Decimal("10009999999999989.99"),)
    ]
    assert cells(ob.pivot(pl.DataFrame({"x": [2**62] * 4}), measure="sum:x")) == [(2**64,)]


def test_date_levels():
    frame = pl.DataFrame(
        {
            "d": [date(2024, 12, 30)],
            "t": pl.Series([datetime(2025, 3, 31, 22, 30, tzinfo=UTC)]).dt.convert_time_zone(
                "Europe/Berlin"
            ),
        }
    )
    levels = ["d.year", "d.quarter", "d.month", "d.week", "d.day", "t.month"]
    assert cells(ob.pivot(frame, rows=levels)) == [
        ("2024", "2024-Q4", "2024-12", "2025-W01", "2024-12-30", "2025-04", 1)
    ]


def test_members_sort_in_their_own_order(write):
    path = write("size,n / large,10 / small,9 / medium,100")
    assert [row[0] for row in cells(ob.pivot(path, rows="size"))] == ["small", "medium", "large"]
    assert [row[0] for row in cells(ob.pivot(path, rows="n"))] == [9, 10, 100]
    assert cells(ob.pivot(path, rows="n", kind={"n": "category"}))[0] == ("9", 1)


def test_columns_that_differ_only_in_case_are_not_confused():
    frame = pl.DataFrame({"x": [1, 1], "X": [5, 7]})
    assert cells(ob.pivot(frame, rows="x", measure="sum:X_2")) == [(1, 12)]


def test_names_that_collide_are_kept_apart():
    frame = pl.DataFrame({"count": ["a", "a"], "rolled_up": [1, 1]})
    table = ob.pivot(frame, rows=["count", "rolled_up"], totals=True).tables["cells"]
    assert table.columns == ["count_2", "rolled_up_2", "count", "rolled_up"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "Amount"}, '"sum:Amount"'),
        ({"measure": "sum:Product"}, "does not hold numbers"),
        ({"measure": "sum:(SELECT 1)"}, "is not allowed"),
        ({"measure": "sum:Unit Price"}, "No column 'Unit Price'"),
        ({"rows": "Product", "columns": "product"}, "named twice"),
    ],
)
def test_a_bad_question_is_explained(options, message):
    with pytest.raises(ob.InputError, match=message):
        ob.pivot(EXAMPLES / "movies.csv", **options)
