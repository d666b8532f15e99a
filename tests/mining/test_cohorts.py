import random
from datetime import date, timedelta

import polars as pl
import pytest

import orebody as ob


@pytest.mark.parametrize("seed", range(5))
def test_against_loops(seed):
    rng = random.Random(seed)
    rows = [
        (
            f"c{rng.randrange(80)}",
            date(2024, 1, 1) + timedelta(rng.randrange(366)),
            rng.randint(1, 9),
        )
        for _ in range(300)
    ] + [("c0", date(2024, 12, 31), 1)]
    first = {who: min(day.month for own, day, _ in rows if own == who) for who, _, _ in rows}
    expected = []
    for start in sorted(set(first.values())):
        cohort = {who for who in first if first[who] == start}
        for month in range(start, 13):
            own = [(who, paid) for who, day, paid in rows if who in cohort and day.month == month]
            active, size = len(dict(own)), len(cohort)
            value = pytest.approx(sum(paid for _, paid in own) / size)
            expected.append((f"2024-{start:02}", month - start, size, active, active / size, value))
    frame = pl.DataFrame(rows, ["customer", "day", "paid"], orient="row")
    assert ob.cohorts(frame, value="paid").tables["retention"].rows() == expected


def test_an_unfinished_month_and_rows_without_a_name_are_left_out(write):
    path = write(
        "user,date / a,2025-01-05 / b,2025-01-20 / a,2025-02-03 / ,2025-02-04 / c,2025-02-27 / "
        "a,2025-03-02"
    )
    result = ob.cohorts(path, period="month")
    assert result.tables["retention"]["cohort", "age", "retention"].rows() == [
        ("2025-01", 0, 1),
        ("2025-01", 1, 0.5),
        ("2025-02", 0, 1),
    ]
    assert result.notes == [
        "Left out 1 row without user or date.",
        "Left out 2025-03, which the rows do not finish.",
    ]


def test_a_cohort_that_left_is_named():
    rows = [
        {"customer": f"{month}-{at}", "month": date(2025, month + age, 1)}
        for month in range(1, 7)
        for at in range(100)
        for age in range(1 + (at < (20 if month == 4 else 60)))
    ]
    assert ob.cohorts(rows).findings[-1] == (
        "Of the 2025-04 cohort, 20% came back in the next month, against 60% of the others."
    )
