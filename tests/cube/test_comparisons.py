from datetime import date

import polars as pl
import pytest

import orebody as ob
from tests.support import cells
from tests.warehouse.shop import Shop


def test_year_to_date_reaches_past_a_filter_and_over_a_gap(sales):
    found = cells(
        sales.where("month>=2025-02").pivot(
            measure=["so_far", "running:revenue", "ytd:buyers"], rows="month"
        )
    )
    assert found == [("2025-02", 80, None, 1), ("2025-03", 560, 480, 3)]
    assert cells(sales.where(month="2025-01").pivot(measure="fiscal_ytd:revenue")) == [(80,)]


def test_the_previous_period_is_the_calendars_and_not_the_previous_row(sales):
    found = cells(
        sales.where(year=2025).pivot(measure=["previous:revenue", "change:revenue"], rows="month")
    )
    assert found == [("2025-01", 0, 80), ("2025-02", 80, -80), ("2025-03", 0, 480)]


def test_a_part_finished_period_is_set_against_the_same_days(sales):
    result = sales.where(quarter="2025-Q1").pivot(
        measure=["last_year:revenue", "growth_on_year:revenue"], rows="month", totals=True
    )
    assert cells(result) == [
        ("2025-01", 10, 7),
        ("2025-03", 20, 23),
        (None, 30, pytest.approx(530 / 30)),
    ]
    assert result.notes[0].startswith("sales ends on 2025-03-10")


def test_a_member_that_has_gone_still_shows_its_fall(sales):
    found = dict(cells(sales.where(year=2025).pivot(measure="change:revenue", rows="item")))
    assert found == {"Others": 320, "jam": -20, "tea": 70, None: 160}


def test_comparisons_nest(sales):
    assert cells(
        sales.where(month="2025-03").pivot(measure="change_on_year:ytd:revenue", rows="month")
    ) == [("2025-03", 530)]


def test_a_leap_day_and_week_53_have_no_year_before():
    days = [
        date(2019, 12, 25),
        date(2020, 12, 23),
        date(2020, 12, 30),
        date(2023, 2, 28),
        date(2024, 2, 28),
        date(2024, 2, 29),
        date(2025, 3, 31),
    ]
    frame = pl.DataFrame({"d": days, "n": [1, 2, 4, 8, 16, 32, 64]})

    def last_year(level):
        return dict(cells(ob.pivot(frame, measure="last_year:sum:n", rows=f"d.{level}")))

    assert [last_year("week")[each] for each in ("2020-W52", "2020-W53")] == [1, None]
    assert [last_year("day")[each] for each in ("2024-02-28", "2024-02-29", "2025-02-28")] == [
        8,
        None,
        16,
    ]
    assert last_year("month")["2025-02"] == 48


def test_a_moving_average_counts_a_missing_month_as_nothing(write):
    path = write("m,n / 2025-01-01,3 / 2025-02-01,6 / 2025-04-01,9")
    found = cells(ob.pivot(path, measure=["moving3:sum:n", "moving3:mean:n"], rows="m.month"))
    assert found == [("2025-03", 3, 4.5), ("2025-04", 5, 7.5)]


def test_pareto_classes_and_ranks_treat_ties_alike():
    frame = pl.DataFrame({"item": list("abcdefg"), "n": [50, 30, 8, 8, 3, 1, -5]})
    found = cells(ob.pivot(frame, measure=["pareto:sum:n", "rank:sum:n"], rows="item"))
    assert [row[1:] for row in found] == [
        ("A", 1),
        ("A", 2),
        ("B", 3),
        ("B", 3),
        ("C", 5),
        ("C", 6),
        ("C", 7),
    ]


def test_two_cubes_meet_on_their_shared_levels(sales):
    query = sales.measure("revenue", "target", "attained").where(year=2025)
    assert cells(query.pivot(rows="month", totals=True)) == [
        ("2025-01", 80, 100, 0.8),
        ("2025-02", None, 100, None),
        ("2025-03", 480, 200, 2.4),
        (None, 560, 400, 1.4),
    ]
    for level in ("item", "week"):
        result = query.pivot(rows=level, totals=True)
        assert result.tables["cells"]["target"].drop_nulls().to_list() == [400]
        assert f"targets is not kept by {level}" in result.notes[0]
    for where in ("item=tea", "day<2025-03-05"):
        assert cells(query.pivot(where=where))[0][1:] == (None, None)


def test_a_what_if_reaches_every_measure_that_depends_on_it(sales):
    result = sales.pivot(
        measure=["profit", "buyers"], rows="country", what_if="price +10% where item=tea; year=2024"
    )
    assert cells(result) == [("UK", 158, 158, 0, 1), ("US", 466, 461, 5, 2)]
    assert "profit in all would be 624 in place of 619" in result.findings[0]
    assert cells(sales.what_if("cost", 2).pivot(measure="effect:profit")) == [(-11,)]


def test_a_balance_is_not_added_over_time(tmp_path):
    measures = {"stock": {"last": "amount"}, "on_last_day": {"last": "amount", "per": []}}
    shop = Shop(tmp_path).define(cube={"key": ["item", "day"], "date": "day", "measures": measures})
    shop.put(
        "sales.csv",
        "item,day,amount / a,2025-01-10,5 / a,2025-01-31,3 / b,2025-01-30,10 / a,2025-02-28,1 / "
        "b,2025-02-28,",
    ).build()
    found = cells(shop.cube("sales").pivot(measure=list(measures), rows="month", totals=True))
    assert found == [("2025-01", 13, 3), ("2025-02", 1, 1), (None, 11, 1)]


def test_a_join_never_repeats_a_measure(write, tmp_path):
    write("order_id,day,total / 1,2025-01-01,100 / 2,2025-01-02,40", "data/orders.csv")
    write("payment_id,order_id,paid / 1,1,50 / 2,1,30 / 3,1,20 / 4,2,40", "data/payments.csv")
    project = ob.Project(tmp_path)
    project.init(tmp_path / "data")
    project.build()
    assert cells(
        project.cube("payments").pivot(
            measure=["paid", "orders.total", "orders.mean:total"], rows="month"
        )
    ) == [("2025-01", 140, 140, 70)]


def test_a_prefix_in_a_formula_binds_to_one_name(write):
    path = write("a,b,Unit Price / 10,1,2 / 20,1,2 / 30,2,4")
    for text, value in {
        "sum:a / sum:b": 15,
        "sum:a - 5": 55,
        'sum:(a * b) / max:"Unit Price"': 22.5,
        "sum:Unit Price": 8,
        "count % 0": None,
    }.items():
        assert cells(ob.pivot(path, formula={"t": text})) == [(3, value)]


def test_sums_with_no_facts_count_as_nothing_in_a_difference(sales):
    query = sales.formula("rest", "revenue - tea").measure("rest", "pareto:rest")
    assert cells(query.pivot(rows="item", totals=True)) == [
        ("Others", 320, "A"),
        ("jam", 20, "C"),
        ("tea", 0, "C"),
        (None, 160, "A"),
        (None, 500, None),
    ]


def test_members_under_others_keep_their_places():
    frame = pl.DataFrame({"item": list("abcde"), "n": [50, 30, 16, 3, 1]})
    asked = {"measure": ["rank:sum:n", "pareto:sum:n"], "rows": "item", "top": 2}
    assert cells(ob.pivot(frame, **asked)) == [("a", 1, "A"), ("b", 2, "A"), ("Others", None, None)]
    assert cells(ob.pivot(frame, **asked, ascending=True))[:2] == [("e", 5, "C"), ("d", 4, "C")]


def test_periods_lumped_as_others_have_no_comparison(sales):
    found = cells(sales.pivot(measure=["revenue", "ytd:revenue"], rows="month", top=1))
    assert found == [("2025-03", 480, 560), ("Others", 150, None)]


@pytest.mark.parametrize(
    ("measure", "where", "days"),
    [
        ("previous", "d=month to date", ("2017-05-01", "2017-05-10")),
        ("previous", "d=ytd", ("2016-01-01", "2016-06-10")),
        ("previous", "d=last 2 quarters", ("2016-04-01", "2016-09-30")),
        ("previous", "d=2017-06-04..2017-06-06", ("2017-06-01", "2017-06-03")),
        ("last_year", "d.week=2017-W10", ("2016-03-07", "2016-03-13")),
        ("last_year", "d=2017-W10", ("2016-03-07", "2016-03-13")),
        ("last_year", "d.year=2016..2017", (None, None)),
    ],
)
def test_a_total_steps_back_by_the_period_that_its_filter_names(measure, where, days):
    frame = pl.DataFrame({"d": pl.date_range(date(2016, 1, 1), date(2017, 12, 31), eager=True)})
    names = [f"{measure}:min:d", f"{measure}:max:d"]
    (found,) = cells(ob.pivot(frame, measure=names, where=where, today="2017-06-10"))
    assert tuple(day and str(day) for day in found) == days


def test_last_years_running_total_starts_a_year_earlier(sales):
    found = cells(sales.where(year=2025).pivot(measure="last_year:running:revenue", rows="month"))
    assert found == [("2025-01", 10), ("2025-02", 10), ("2025-03", 30)]


def test_a_share_is_blank_where_its_total_has_other_days(sales):
    result = sales.pivot(measure=["revenue", "share:so_far", "share:ytd:revenue"], rows="year")
    assert [row[2:] for row in cells(result)] == [(None, None)] * 2
    found = cells(sales.pivot(measure="share:running:revenue", rows="year"))
    assert found == [("2024", 70 / 630), ("2025", 1)]


def test_a_ratio_of_two_cubes_grows_like_for_like(write, tmp_path):
    write("day,sold / 2024-01-05,50 / 2024-07-05,7 / 2025-01-20,100", "sales.csv")
    months = (f"{year}-{month:02}-01,100" for year in (2024, 2025) for month in (1, 7))
    write(" / ".join(["day,aim", *months]), "aims.csv")
    write(
        "sources: {sales: {path: sales.csv}, aims: {path: aims.csv}} / cubes: / "
        "  sales: {source: sales, date: day, measures: {sold: {sum: sold}}} / "
        "  aims: {source: aims, date: day, measures: {aim: {sum: aim}}}",
        "orebody.yaml",
    )
    ob.Project(tmp_path).build()
    query = ob.Project(tmp_path).cube("sales").formula("met", "sold/aim").formula("due", "aim/sold")
    query = query.where(year=2025).measure("growth_on_year:met", "growth_on_year:due", "ytd:due")
    assert cells(query.pivot(rows="year")) == [("2025", 1, -0.5, 1)]


@pytest.mark.parametrize("totals", [False, True])
def test_a_measure_with_nothing_to_ask_is_blank(sales, totals):
    later = sales.where(year=2030).pivot(measure="ytd:revenue", rows="month", totals=totals)
    assert cells(later) == []
    assert later.notes == ["sales ends on 2025-03-10, so later days have nothing to compare."]
    assert not cells(sales.where(year=2030).pivot(measure="change:change:profit", rows="month"))
    found = cells(sales.pivot(measure="target", rows="item", totals=totals, sort="revenue"))
    assert found == [(None, 400)] * totals


def test_top_refuses_a_measure_that_is_blank_for_every_row(sales):
    with pytest.raises(ob.InputError, match="blank for every row's total"):
        sales.pivot(rows="item", columns="year", sort="growth:revenue", top=1)


def test_a_group_leaves_namesakes_apart(sales):
    query = sales.group("city", {"Ports": ["Boston", "Dover"]}).rows("city").measure("revenue")
    for aggregates in (True, False):
        assert cells(query.pivot(aggregates=aggregates)) == [
            ("IL", "Springfield", 90),
            ("MA", "Springfield", 20),
            (None, "Ports", 520),
        ]
    assert query.drill_through(query.pivot().tables["cells"].row(2, named=True)).height == 3
    tiers = sales.group("tier", {"upper": ["plus", "flagship"]}).pivot(rows="tier")
    assert [row[0] for row in cells(tiers)] == ["basic", "upper"]


def test_a_gap_to_a_target_adds_up_to_its_total(sales):
    query = sales.formula("gap", "revenue - target").measure("gap").where(year=2025).totals()
    assert cells(query.pivot(rows="month")) == [
        ("2025-01", -20),
        ("2025-02", -100),
        ("2025-03", 280),
        (None, 160),
    ]
    assert [row[1] for row in cells(query.pivot(rows="item"))] == [None, None, None, 160]
    assert cells(query.pivot(where="item=tea")) == [(None,)]
