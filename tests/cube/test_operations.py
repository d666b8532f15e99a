from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.cube.question import Group, Question, from_text
from orebody.table.conditions import Condition
from orebody.table.relative import relative_days
from tests.support import cells


def layout(query):
    return query.question.rows, query.question.columns


def test_each_operation_gives_a_new_query(sales):
    start = sales.rows("country").columns("year")
    assert layout(start.drill_down()) == (("country", "state"), ("year",))
    assert layout(start.drill_down().roll_up()) == layout(start) == (("country",), ("year",))
    assert layout(start.drill_down("year").swap()) == (("year", "quarter"), ("country",))
    assert layout(sales.rows("city", "month").roll_up("city").roll_up()) == (
        ("state", "quarter"),
        (),
    )
    assert cells(start.drill_down(country="US").slice(year=2024).pivot()) == [
        ("IL", 10),
        ("MA", 60),
    ]
    assert cells(start.dice(state=["IL", "Kent"], year=2025).pivot()) == [
        ("UK", "2025", 160),
        ("US", "2025", 80),
    ]
    with pytest.raises(ob.InputError, match="No level lies below 'city'"):
        sales.rows("city").drill_down()


def test_the_same_through_the_command(project, command):
    first = command.json(
        "pivot", "sales", "-p", project.folder, "--rows", "country", "--columns", "year"
    )
    then = (
        "--query",
        first["metrics"]["query"],
        "--drill-down",
        "country=US",
        "--roll-up",
        "year",
        "--swap",
    )
    found = command.json(
        "pivot", "sales", "-p", project.folder, *then, "--formula", "rest=revenue - tea"
    )
    assert found["tables"]["cells"][1] == {
        "state": "MA",
        "revenue": 380,
        "rest": 340,
        "rolled_up": [],
    }


def test_a_full_cube_has_every_combination_of_totals(sales):
    table = sales.measure("buyers").data_cube("country", "year").pivot().tables["cells"]
    assert table.filter(pl.col("country").is_null()).rows() == [
        (None, "2024", 2, ["country"]),
        (None, "2025", 3, ["country"]),
        (None, None, 3, ["country", "year"]),
    ]


def test_namesakes_stay_apart_in_every_subtotal(sales):
    for options in ({"rows": ["city", "state"]}, {"rows": "city", "columns": "state"}):
        table = sales.pivot(**options, totals=True).tables["cells"]
        subtotals = table.filter(pl.col("city") == "Springfield", pl.col("state").is_null())
        assert subtotals.select("state of city", "revenue").rows() == [("IL", 90), ("MA", 20)]


def test_sorting_is_within_each_parent_and_an_order_can_be_stated(sales):
    found = cells(sales.rows("country", "state").sort("revenue").totals().pivot())
    assert found == [
        ("US", "MA", 380),
        ("US", "IL", 90),
        ("US", None, 470),
        ("UK", "Kent", 160),
        ("UK", None, 160),
        (None, None, 630),
    ]
    assert [row[0] for row in cells(sales.pivot(rows="tier"))] == ["basic", "plus", "flagship"]


def test_others_come_from_the_facts_and_never_clash_with_a_member(sales):
    query = sales.measure("revenue", "buyers").rows("item").totals()
    assert cells(query.top(1).pivot()) == [("Others", 320, 1), ("(Others)", 310, 3), (None, 630, 3)]
    assert cells(query.pivot(top=1, ascending=True, others=False)) == [
        ("jam", 20, 1),
        (None, 630, 3),
    ]


def test_having_hides_rows_but_not_from_the_totals(sales):
    result = sales.rows("state").columns("year").having("revenue>100", "buyers<2").totals().pivot()
    assert cells(result) == [
        ("Kent", "2025", 160),
        ("Kent", None, 160),
        (None, "2024", 70),
        (None, "2025", 560),
        (None, None, 630),
    ]
    assert "2 rows of state not shown" in result.notes[0]
    assert [row[0] for row in cells(sales.pivot(rows="state", having="share:revenue>=25%"))] == [
        "Kent",
        "MA",
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"rows": ["country", "item"], "columns": "quarter"},
        {"rows": ["country", "city"], "top": 1},
        {"rows": "item", "top": 2, "columns": "fiscal_year"},
        {
            "rows": "price",
            "bin": "price=every 100",
            "columns": "state",
            "group": "state: East = MA | Kent",
        },
    ],
)
def test_every_cell_drills_through_to_its_own_facts(sales, options):
    result = sales.where("item!=jam").pivot(**options, totals=True)
    for cell in result.tables["cells"].to_dicts():
        facts = result.query.drill_through(cell)
        assert (facts["units"] * facts["price"]).sum() == cell["revenue"]


def test_is_not_keeps_blanks_and_the_blank_cell_drills_through(write, command):
    path = write("dept,n / HR,1 / IT,2 / ,4")
    assert cells(ob.pivot(path, measure="sum:n", where="dept!=HR")) == [(6,)]
    assert command.json("pivot", path, "--where", "dept=", "--drill-through")["tables"]["rows"] == [
        {"dept": None, "n": 4}
    ]


def test_groups_and_bins_need_no_rebuild(sales):
    grouped = sales.group("state", {"East": ["MA", "kent"]}).rows("state.group")
    assert cells(grouped.pivot()) == [("East", 540), ("IL", 90)]
    assert grouped.pivot().metrics["answered_from"] != "facts"
    assert cells(grouped.where("state.group=East").rows("state").pivot()) == [
        ("Kent", 160),
        ("MA", 380),
    ]
    assert cells(sales.pivot(rows="price", bin="price=20,100")) == [
        ("under 20", 70),
        ("20 to under 100", 240),
        ("100 or more", 320),
    ]


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("last 12 months", "2024-03-01", "2025-02-28"),
        ("This Quarter", "2025-01-01", "2025-03-31"),
        ("last fiscal year", "2023-04-01", "2024-03-31"),
        ("ytd", "2025-01-01", "2025-03-12"),
        ("last week", "2025-03-03", "2025-03-09"),
        ("yesterday", "2025-03-11", "2025-03-11"),
        ("next 2 years", "2026-01-01", "2027-12-31"),
    ],
)
def test_relative_dates(words, first, last):
    assert relative_days(words, date(2025, 3, 12), 9) == (
        date.fromisoformat(first),
        date.fromisoformat(last),
    )


def test_a_relative_filter_moves_with_the_day(sales):
    query = sales.where(date="last 12 months")
    assert cells(query.today("latest").pivot()) == [(140,)]
    assert cells(query.today(date(2025, 4, 1)).pivot()) == [(560,)]
    assert cells(sales.where("month=2024-02..2025-01").pivot()) == [(140,)]


@given(st.text(), st.text(min_size=1), st.sampled_from(["=", "!=", "~", "<="]), st.integers(0, 3))
def test_any_question_turns_into_text_and_back(value, name, sign, group):
    condition = Condition(name, sign, value, group)
    question = Question(
        (name,),
        (value,),
        conditions=(condition,),
        having=(condition,),
        sort=name,
        top=3,
        others=False,
        formulas=((name, value),),
        groups=(Group(name, name, (value,)),),
    )
    assert from_text(f"https://host/x?{question.to_text(name)}") == (name, question)


def test_text_cannot_widen_a_slice(sales):
    text = (
        sales.where(country=["UK", "US"])
        .what_if("price", 1.1, item="tea")
        .bin("units", width=2)
        .to_text()
    )
    assert sales.from_text(text).to_text() == text
    assert cells(sales.where(country="UK").from_text(text).pivot())[0][0] == 160


def test_members_and_values_are_never_sql():
    hostile = "x'); DROP TABLE rows; -- \\ \" ? $1"
    frame = pl.DataFrame({hostile: [hostile, "b", "c"], "n": [4, 2, 1]})
    query = ob.pivot(frame, measure="sum:n", rows=hostile).query
    assert cells(query.where({hostile: hostile}).pivot()) == [(hostile, 4)]
    assert cells(query.top(1).pivot()) == [(hostile, 4), ("Others", 3)]
    assert cells(query.group(hostile, {hostile + "!": [hostile, "b"]}).pivot()) == [
        ("c", 1),
        (hostile + "!", 6),
    ]


def test_past_a_budget_it_says_what_to_narrow(sales):
    with pytest.raises(ob.LimitError, match="state would give over 2 cells"):
        sales.pivot(rows="state", max_cells=2)
    days = (
        pl.date_range(date(1900, 1, 1), date(2025, 1, 1), eager=True)
        .to_frame("d")
        .with_row_index("n")
    )
    with pytest.raises(
        ob.LimitError, match=r"took over 0.2 s. Add --where, use wider levels than d.day"
    ):
        ob.pivot(days, measure="running:sum:n", rows="d.day", timeout=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "revenue>5"}, "with --having"),
        ({"top": 3}, "Name a level with --rows"),
        ({"measure": "shar:revenue"}, "Did you mean 'share'"),
        ({"measure": "change:revenue", "rows": "state"}, "needs periods"),
        ({"measure": "pareto:buyers", "rows": "state"}, "does not add up"),
        ({"formula": {"a": "b + 1", "b": "a"}, "measure": "a"}, "refers to itself"),
        ({"formula": {"revenue": "cost"}}, "already has a measure"),
        ({"what_if": "profit +5%", "measure": "profit"}, "changes none"),
        ({"what_if": "more"}, "Write it like"),
        ({"bin": "price=5,2", "rows": "price"}, "rising edges"),
        ({"bin": "price=every 0.0001", "rows": "price"}, "Widen it"),
        ({"group": ["state: A = MA", "state: B = MA"], "rows": "state"}, "in two groups"),
        ({"rows": "state", "having": "revenue>lots"}, "Write it like"),
        ({"query": "cube=sales&colour=red"}, "no part 'colour'"),
        ({"query": "cube=sales&top=many"}, "'top' is wrong"),
        ({"today": "soon"}, "--today cannot be"),
    ],
)
def test_a_bad_question_is_explained(sales, options, message):
    with pytest.raises(ob.InputError, match=message):
        sales.pivot(**options)
