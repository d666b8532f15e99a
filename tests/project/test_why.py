import itertools
import random
from datetime import date

import polars as pl
import pytest

import orebody as ob
from orebody.project.demo.demo import write_project

LEVELS = {"region": 5, "product": 8, "channel": 3, "plan": 2}


def sales(seed, factor_of, rows=30_000):
    """Two years of rows. The second's amounts are scaled by `factor_of(row)`."""
    rng, made = random.Random(seed), []
    for _ in range(rows):
        row = {name: f"{name[:2]}{rng.randrange(size)}" for name, size in LEVELS.items()}
        year, amount = rng.choice([2024, 2025]), rng.uniform(20, 80)
        amount *= factor_of(row) if year == 2025 else 1
        made.append(row | {"sold": date(year, rng.randint(1, 12), 28), "amount": round(amount, 2)})
    return pl.DataFrame(made)


def members(driver):
    return dict(each.split("=") for each in driver.removesuffix(" (less the above)").split(", "))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("measure", ["amount", "mean:amount"])
def test_a_planted_slice_comes_first(seed, measure):
    planted = {name: f"{name[:2]}1" for name in random.Random(seed).sample([*LEVELS], 1 + seed % 3)}
    frame = sales(seed, lambda row: 0.3 if planted.items() <= row.items() else 1.1)
    drivers = ob.why(frame, measure=measure, before="2024", after="2025").tables["drivers"]
    assert members(drivers["slice"][0]) == planted


@pytest.mark.parametrize("measure", ["sum:amount", "mean:amount", "count"])
def test_each_driver_against_its_rows(measure):
    frame = sales(
        0, lambda row: (0.5 if row["region"] == "re2" else 1) * (1 + (row["product"] == "pr3"))
    )
    result = ob.why(frame, measure=measure, before="year=2024", after="year=2025")

    def values(rows):
        years = (rows.filter(pl.col("sold").dt.year() == each)["amount"] for each in (2024, 2025))
        return [{"s": each.sum(), "m": each.mean(), "c": len(each)}[measure[0]] for each in years]

    was, now = values(frame)
    assert result.metrics["change"] == pytest.approx(now - was)
    assert result.tables["drivers"]["change"].sum() == pytest.approx(now - was)
    for name, *found in result.tables["drivers"]["slice", "before", "after"].rows():
        test = pl.lit(True)
        for level, member in ({} if name == "Everything else" else members(name)).items():
            test &= pl.col(level) == member
        assert found == pytest.approx(values(frame.filter(test)))
        frame = frame.filter(~test)


@pytest.mark.parametrize("seed", range(4))
def test_chance_is_not_called_a_driver(seed):
    result = ob.why(sales(seed, lambda row: 1.1), before="2024", after="2025")
    assert any(
        "None of them stands apart" in each or "No slice" in each for each in result.findings
    )


def test_a_large_slice_that_keeps_pace_is_not_named(write):
    rows = (
        "year,shop,sales / 2024,big,1000 / 2024,b,100 / 2024,c,100 / 2025,big,1100 / 2025,b,110 / "
        "2025,c,"
    )
    even, behind = (
        ob.why(write(rows + last), measure="sales", before="year=2024", after="year=2025")
        for last in ("110", "100")
    )
    assert even.tables["drivers"]["slice", "change"].rows() == [("Everything else", 120)]
    assert behind.tables["drivers"]["slice", "change", "unexpected"].row(0) == ("shop=c", 0, -10)


def test_each_rate_rises_while_the_whole_falls():
    counts = {
        ("old", "a"): (80, 40),
        ("old", "b"): (20, 2),
        ("new", "a"): (20, 12),
        ("new", "b"): (80, 16),
    }
    rows = [
        {"time": time, "group": group, "won": int(at < wins)}
        for (time, group), (size, wins) in counts.items()
        for at in range(size)
    ]
    result = ob.why(rows, measure="mean:won", before="time=old", after="time=new")
    assert result.metrics["change"] == -0.14
    assert result.tables["mix"].rows() == [("group", -0.24, 0.1)]


def test_blanks_and_members_that_come_or_go(write):
    path = write("t,shop,x / p,a,10 / p,b,10 / p,,50 / q,a,10 / q,b,10 / q,new,5")
    drivers = ob.why(path, measure="x", before="t=p", after="t=q").tables["drivers"]
    assert drivers["slice", "change"].rows() == [
        ("shop=(blank)", -50),
        ("shop=new", 5),
        ("Everything else", 0),
    ]


def test_an_unfinished_period_is_named():
    frame = sales(0, lambda row: 1, 2000).filter(pl.col("sold") < date(2025, 7, 1))
    findings = ob.why(frame, before="2024", after="2025").findings
    assert findings[-1] == "The rows end on 2025-06-28, so only part of 2025 is compared."


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"before": "2024"}, "both --before and --after"),
        ({"before": "2019", "after": "2025"}, "no rows"),
        ({"measure": "median:amount"}, "does not add up"),
        ({"measure": "mean:amount", "target": "amount"}, "both be sums"),
    ],
)
def test_what_cannot_be_explained(options, cause):
    with pytest.raises(ob.InputError, match=cause):
        ob.why(sales(0, lambda row: 1, 500), **options)


@pytest.fixture(scope="module", params=range(3))
def chain(request, tmp_path_factory):
    write_project(folder := tmp_path_factory.mktemp("demo"), 200_000, request.param)
    (project := ob.Project(folder)).build()
    return project.cube("sales")


def test_the_demo_s_slump(chain):
    gap = ob.why(chain, after="2026", target="target")
    assert "Hamburg" in gap.tables["drivers"]["slice"][0]
    for result in (ob.why(chain), ob.why(chain, measure="orders")):
        slices = " ".join(result.tables["drivers"]["slice"])
        assert "Hamburg" in slices
        assert "Nantes" not in slices  # which only changed its region


def test_a_cube_s_change_is_its_pivot_s(chain):
    for measure, country in itertools.product(["margin", "orders", "profit"], ["UK", "Spain"]):
        own = chain.where(country=country)
        *_, was, now = own.pivot(measure=measure, rows="year").tables["cells"][measure]
        changes = ob.why(own, measure=measure).tables["drivers"]["change"]
        assert changes.sum() == pytest.approx(now - was)
