import json
import re
from datetime import date, timedelta

import polars as pl
import pytest

import orebody as ob
from orebody.core.words import NUMBER
from orebody.project.accounts.account import OWNER
from orebody.project.dashboards import edits
from orebody.project.dashboards.selection import Choices, picks_of
from orebody.project.dashboards.view import View
from orebody.project.workbench.bench import Bench
from orebody.project.workbench.desk import Desk
from orebody.table.conditions import parse_conditions
from tests.support import ROOT
from tests.warehouse.shop import Shop

FIRST, LAST = date(2023, 1, 1), date(2025, 6, 10)
DAYS = [FIRST + timedelta(at) for at in range((LAST - FIRST).days + 1)]
CITIES = {"York": "UK", "Hull": "UK", "Lyon": "FR", "Nice": "FR"}
SALES = pl.DataFrame(
    [
        (day, city, land, "web" if at % 3 else "shop", amount, amount // 2 - (city == "Nice") * 9)
        for at, day in enumerate(DAYS)
        for city, land in CITIES.items()
        for amount in [2 if city == "Hull" and day.year == 2025 else 10 + at % 7]
    ],
    ["day", "city", "land", "channel", "amount", "profit"],
    orient="row",
).with_row_index("id")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(folder := tmp_path_factory.mktemp("shop"))
    SALES.drop("land").rename({"day": "sold"}).write_csv(folder / "sales.csv")
    shop.put("places.csv", " / ".join(["city,land", *map(",".join, CITIES.items())]))
    months = (
        f"{year}-{month:02}-01" for year in (2022, 2023, 2024, 2025) for month in range(1, 13)
    )
    goals = (f"{month},{city},390" for month in months for city in CITIES)
    shop.put("goals.csv", " / ".join(["month,city,target", *goals]))
    measures = {name: {"sum": name} for name in ("amount", "profit")}
    measures["margin"] = {"formula": "profit / amount", "format": "percent"}
    sales = {"source": "sales", "key": "id", "date": "sold", "attributes": "channel"}
    plan = {"source": "goals", "date": "month", "measures": {"target": {"sum": "target"}}}
    shop.define(
        sources={name: {"path": f"{name}.csv"} for name in ("places", "goals")},
        dimensions={"place": {"source": "places", "key": "city", "hierarchy": ["land", "city"]}},
        cubes={
            "sales": sales | {"dimensions": ["place"], "measures": measures},
            "goals": plan | {"dimensions": ["place"]},
        },
    ).build()
    (folder / "dashboards").mkdir()
    return shop


def view(shop, *tiles, chosen=(), picks=(), **settings):
    content = {"cube": "sales", "tiles": tiles} | settings
    (shop.folder / "dashboards/d.yaml").write_text(json.dumps(content, indent=1))
    shelf = (desk := Desk(Bench(shop), OWNER)).dashboards()
    return View(
        desk, shelf, shelf.open("d"), Choices(tuple(parse_conditions(chosen)), picks_of(picks))
    )


def drawn(shop, *tiles, **settings):
    return [each.result() for each in view(shop, *tiles, **settings).started()]


def kpi(shop, measure="amount", chosen=(), where=(), **settings):
    (tile,) = drawn(
        shop, {"type": "kpi", "measure": measure} | settings, chosen=chosen, where=where
    )
    assert tile.errors == []
    return tile.gauges[0]


def amount(first, last, **members):
    days = pl.col("day").is_between(date.fromisoformat(first), date.fromisoformat(last))
    return SALES.filter(days, **members)["amount"].sum()


@pytest.mark.parametrize(
    ("period", "days", "earlier", "months"),
    [
        ("date=this year", ("2025-01-01", "2025-06-10"), ("2024-01-01", "2024-06-10"), 5 + 1 / 3),
        ("date=last month", ("2025-05-01", "2025-05-31"), ("2024-05-01", "2024-05-31"), 1),
        ("date=last 7 days", ("2025-06-03", "2025-06-09"), ("2024-06-03", "2024-06-09"), 7 / 30),
        ("month=2024-02", ("2024-02-01", "2024-02-29"), ("2023-02-01", "2023-02-28"), 1),
        ("quarter=2023-Q2", ("2023-04-01", "2023-06-30"), ("2023-01-01", "2023-03-31"), 3),
        ("year=2023", ("2023-01-01", "2023-12-31"), None, 12),
        (None, ("2023-01-01", "2025-06-10"), None, 29 + 1 / 3),
    ],
)
def test_a_kpi_its_past_and_its_target(shop, period, days, earlier, months):
    gauge = kpi(shop, target="goals.target", chosen=filter(None, ["land=FR", period]))
    assert gauge.value == amount(*days, land="FR")
    assert gauge.before == (earlier and amount(*earlier, land="FR"))
    assert gauge.target == pytest.approx(2 * 390 * months)
    query = shop.cube("sales").today(LAST).where(["land=FR", *filter(None, [period])])
    for level in ("city", "week"):
        table = query.pivot(measure="to_date:goals.target", rows=level, totals=True).tables["cells"]
        *parts, total = table["to_date:goals.target"]
        assert sum(parts) == pytest.approx(total) == gauge.target


def test_a_cube_that_cannot_be_cut_that_way_gives_no_target(shop):
    gauge = kpi(shop, target="goals.target", chosen="channel=web")
    assert (gauge.target, gauge.status) == (None, None)
    assert gauge.remarks == ["No target is set for these filters."]


def test_a_fixed_total_is_a_target_only_for_the_rows_that_it_was_set_for(shop):
    written = {"where": ["year=2024"], "target": 19_000}
    assert kpi(shop, **written).status == "good"
    for other in ("land=UK", "year=2023"):
        assert kpi(shop, chosen=other, **written).target is None
        for formula in ("amount / 1000", "0 - amount"):
            assert kpi(shop, "k", other, formula={"k": formula}, **written).target is None
    assert kpi(shop, "margin", chosen="land=UK", target="45%").target == 0.45


@pytest.mark.parametrize(
    ("target", "better", "status"),
    [
        (10, "higher", "good"),
        (10.5, "higher", "warn"),
        (11, "higher", "bad"),
        (9.6, "lower", "warn"),
        (9, "lower", "bad"),
        (11, "lower", "good"),
    ],
)
def test_the_standing(shop, target, better, status):
    assert kpi(shop, "min:amount", "year=2024", target=target, better=better).status == status


def test_a_sparkline_leaves_out_an_unfinished_month(shop):
    assert kpi(shop, chosen="date=this year").spark_title == "2024-06 to 2025-05"
    assert kpi(shop, chosen="date=last month").spark_title == "2025-05-01 to 2025-05-31"


@pytest.mark.parametrize(
    ("value", "text"),
    [(999_999, "999,999"), (999_999.5, "1.00M"), (-45_812_345, "-45.8M"), (999_600_000, "1.00B")],
)
def test_large_numbers_at_a_glance(value, text):
    assert NUMBER.compact(value) == text


def cells(tile):
    return {" ".join(row["path"]): row["cells"][0] for row in tile.grid["rows"]}


def test_a_click_filters_the_other_tiles_and_marks_its_own(shop):
    tables = [{"type": "table", "rows": level} for level in ("land", "city")]
    lands, cities = drawn(shop, *tables, picks=[{"land": "FR"}])
    assert (list(cells(lands)), lands.picked) == (["FR", "UK"], {"land": ["FR"]})
    assert list(cells(cities)) == ["Lyon", "Nice"]


def test_a_shared_filter_only_narrows_a_tile(shop):
    tile = {"type": "table", "rows": "city", "where": ["city=York", "city=Lyon"]}
    (narrowed,) = drawn(shop, tile, chosen=["city=Lyon", "city=Nice"])
    assert list(cells(narrowed)) == ["Lyon"]


def test_a_tile_says_which_filters_it_leaves_out(shop):
    tiles = {"type": "table", "cube": "goals"}, {"type": "table", "ignore": "date"}
    goals, sales = drawn(shop, *tiles, chosen=["channel=web", "year=2024", "land=UK"])
    assert (cells(goals), goals.remarks) == ({"": "9,360"}, ["Not filtered by channel."])
    expected = amount("2000-01-01", "2100-01-01", channel="web", land="UK")
    assert (cells(sales), sales.remarks) == ({"": f"{expected:,}"}, ["Not filtered by year."])


def test_thresholds_mark_cells_and_bars(shop):
    tile = {
        "rows": "city",
        "measure": "amount",
        "bad": "margin<0%",
        "warn": ["amount<11000", "margin<0%"],
    }
    table, bars = drawn(
        shop, tile | {"type": "table"}, tile | {"type": "bar", "top": 2, "others": False}
    )
    assert list(map(str, table.crossed)) == ["Margin under 0: Nice", "Amount under 11,000: Hull"]
    assert [row["statuses"] for row in table.grid["rows"]] == [["warn"], [None], ["bad"], [None]]
    assert [list(each.cells.values()) for each in bars.crossed] == [["Nice"]]
    assert '"shade": "#d55e00"' in json.dumps(bars.chart)


def test_drilling_leads_to_the_cause(shop):
    shown = view(
        shop, {"type": "kpi", "measure": "amount", "target": "goals.target"}, where="date=this year"
    )
    into = []
    for level, member in (("land", "UK"), ("place.city", "Hull")):
        cause = shown.cause(0, 0, into, None)
        assert (cause["level"], cause["rows"][0]["label"]) == (level, member)
        into.append(json.loads(cause["rows"][0]["members"]))
    assert cause["finding"].startswith("Hull stands out: 322, −84.")
    facts = shop.query(shown.cause(0, 0, into, None)["query"]).drill_through()
    assert facts["amount"].sum() == 322


@pytest.mark.parametrize(
    ("tile", "cause"),
    [
        ({"type": "kpi", "measure": "amont"}, "Did you mean 'amount'"),
        ({"type": "kpi", "mesure": "amount"}, "d.yaml, line 6: There is no setting 'mesure'"),
        ({"type": "barr"}, "Did you mean 'bar'"),
        ("kpi", "A tile needs a type"),
        ({"type": "pie", "measure": "margin", "rows": "land"}, "do not add up"),
        ({"type": "bar", "rows": "land", "bad": "amount<1,5"}, "Cannot read the threshold"),
        ({"type": "kpi", "measure": "max:city"}, "no number"),
        ({"type": "scorecard", "perspectives": {"A": [{"measure": "x"}]}}, "No measure 'x'"),
        ({"type": "analysis", "analysis": "profile", "show": "nothing"}, "No part 'nothing'"),
        ({"type": "analysis", "analysis": "profile", "options": {"as_of": 1}}, "one snapshot"),
        ({"type": "analysis", "analysis": "profile", "options": {"out": "x.csv"}}, "cannot be set"),
        ({"type": "analysis", "analysis": "profile", "file": "../x.csv"}, "outside the project"),
    ],
)
def test_a_tile_fails_alone(shop, tile, cause):
    failed, sound = drawn(shop, tile, {"type": "kpi", "measure": "amount"})
    assert cause in failed.errors[0]
    assert sound.gauges[0].value == SALES["amount"].sum()


def test_aliases_cannot_make_a_small_file_huge(shop):
    levels = (f"a{at + 1}: &a{at + 1} [{f'*a{at}, ' * 9}]" for at in range(12))
    (shop.folder / "dashboards/d.yaml").write_text("\n".join(["a0: &a0 1", *levels]))
    with pytest.raises(ob.InputError, match="may hold 20,000 settings"):
        shop.dashboard("d")


def test_an_export_holds_only_what_it_shows(shop, tmp_path, command):
    markup = '<script>alert("&")</script>'
    top = {
        "measure": "amount",
        "rows": "city",
        "sort": "profit",
        "ascending": True,
        "top": 1,
        "others": False,
    }
    tiles = [top | {"type": "bar", "title": markup}, top | {"type": "table", "note": markup}]
    view(shop, *tiles, {"type": "text", "text": markup}, title=markup, filters=["city"])
    command("dashboard", "d", "-p", shop.folder, "--out", out := tmp_path / "d.html")
    page = out.read_text(encoding="utf-8")
    assert [city for city in CITIES if city in page] == ["Nice"]
    assert page.count("&lt;script&gt;") == 5
    assert not re.search(r"<script|src=|href=\"(?!data:)|url\((?!#)|data-\w+=", page)


def test_a_nightly_job_hears_of_a_failed_tile(shop, tmp_path, command):
    view(shop, {"type": "kpi", "measure": "amont"})
    words = "dashboard", "d", "-p", shop.folder, "--out", tmp_path / "d.html"
    assert "1 tile failed" in command(*words, status=2)
    assert "Did you mean" in (tmp_path / "d.html").read_text(encoding="utf-8")


def test_an_export_for_an_account_has_its_rows_in_every_tile(shop):
    shop.accounts.add("uk", "a long enough password", where="land=UK")
    view(shop, {"type": "kpi", "measure": "amount", "ignore": "land"}, open_to_all=True)
    kpis = shop.dashboard("d", account="uk").tables["kpis"]
    assert kpis["value"].item() == SALES.filter(land="UK")["amount"].sum()


def test_edits_keep_comments_and_refuse_to_lose_a_change(shop):
    path, desk = shop.folder / "dashboards/d.yaml", Desk(Bench(shop), OWNER)
    path.write_text(
        "# Ours\ncube: sales  # the main one\ntiles:\n  - {type: text, text: Hi}  # hello\n"
    )
    seen = desk.dashboards().open("d").version
    edits.add_tile(
        desk, "d", {"type": "bar", "query": "cube=sales&measures=profit&rows=city&top=2"}
    )
    with pytest.raises(ob.InputError, match="changed this dashboard meanwhile"):
        edits.remove_tile(desk, "d", 0, seen)
    with pytest.raises(ob.InputError, match="No measure"):
        edits.change_tile(desk, "d", 1, {"bad": ["x<1"]}, None, None)
    edits.change_tile(desk, "d", 1, {"width": 4}, 0, None)
    assert path.read_text() == (
        "# Ours\ncube: sales  # the main one\ntiles:\n  - type: bar\n    measure: [profit]\n"
        "    rows: [city]\n    top: 2\n    width: 4\n  - {type: text, text: Hi}  # hello\n"
    )


def test_a_cube_gets_a_dashboard_unasked(shop):
    kpis = shop.dashboard("sales").tables["kpis"]
    assert kpis["kpi"].to_list() == ["Amount", "Profit", "Margin"]
    assert kpis.row(0)[1:4] == (
        amount("2025-01-01", "2025-06-10"),
        amount("2024-01-01", "2024-06-10"),
        8320,
    )


@pytest.mark.parametrize(
    "rows",
    [
        "x / 1",
        "x,y / 1.5,2 / 3,",
        "name / a / b / a",
        "day,amount / 2025-01-01,5",
        "day,kind,amount / 2025-01-01,a,5 / 2025-01-02,b,-5 / 2025-01-05,,0 / 9999-12-31,a,1",
        "year,date,a=b,amount / 2020-01-01,x,p,1 / 2021-01-01,y,q,2 / 2024-01-01,x,q,3",
        "day,growth,profit / 2091-01-01,1,2 / 2092-01-01,2,2 / 2093-03-01,2,2",
    ],
)
def test_odd_tables_get_one_with_no_failed_tile(write, tmp_path, rows):
    (project := ob.Project(tmp_path / "p")).init(write(rows))
    project.build()
    assert project.dashboard(project.tables()[0], out=tmp_path / "d.html").notes == []


@pytest.mark.parametrize("name", ["superstore.xls", "telco-churn.csv"])
def test_real_files_get_one_with_no_failed_tile(reference, tmp_path, name):
    (project := ob.Project(tmp_path)).init(next(reference.rglob(name)))
    project.build()
    result = project.dashboard(project.tables()[0])
    assert (result.notes, result.metrics["tiles"] >= 6) == ([], True)


def test_a_table_of_outcomes_is_shown_by_what_moves_their_rate(reference, tmp_path):
    (project := ob.Project(tmp_path)).init(reference / "business/telco-churn.csv")
    project.build()
    kpis = project.dashboard("telco_churn", out=tmp_path / "d.html").tables["kpis"]
    assert kpis.row(0)[:2] == ("Churn rate", pytest.approx(1869 / 7043))
    assert "Churn rate by Contract" in (tmp_path / "d.html").read_text()


def test_the_command_tells_kpis_apart_and_names_a_mistyped_member(shop):
    view(
        shop,
        *({"type": "kpi", "measure": "amount", "where": f"land={land}"} for land in ("UK", "FR")),
        {"type": "table", "rows": "city"},
    )
    labels = [each.label for each in shop.dashboard("d").figures]
    assert labels == ["Amount, land=UK", "Amount, land=FR"]
    assert "Did you mean 'York'?" in " ".join(shop.dashboard("d", where="city=Yorck").notes)


def test_the_demo_and_the_manual(tmp_path):
    ob.demo(tmp_path, lines=20_000)
    manual = (ROOT / "docs/dashboards.md").read_text(encoding="utf-8")
    (tmp_path / "dashboards/manual.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", manual, re.S)[1]
    )
    for name in ("manual", "chief-executive", "country-head"):
        result = ob.Project(tmp_path).dashboard(name, where="country=Germany")
        assert result.notes == []
    assert "Target reached under 90%: " in (text := " ".join(result.findings))
    assert "Hamburg Central" in text
