import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import orebody as ob
from tests.support import EXAMPLES, program


@pytest.fixture(scope="module")
def superstore(reference):
    return ob.report(reference / "business/superstore.csv")


def test_its_conclusions_carry_the_right_numbers(superstore, reference):
    rows = pl.read_csv(reference / "business/superstore.csv", encoding="utf8-lossy")
    tables = rows.filter(pl.col("Sub-Category") == "Tables")["Profit"].sum()
    deep = rows.filter(pl.col("Discount") > 0.25)["Profit"]
    findings = " ".join(superstore.findings)
    assert "Sales rose 20.4% in 2017, to 733,215." in findings
    assert f"Tables alone loses {-tables:,.0f}" in findings
    assert (
        f"Discount > 0.25, Profit is negative in {(deep < 0).mean():.1%} of {len(deep):,} rows"
        in findings
    )
    assert "Nothing is bought together more often than chance" in findings


def test_the_page_works_offline_and_on_a_phone(superstore, tmp_path):
    path, chromium = superstore.save(tmp_path / "r.html"), program("chromium", "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_context(offline=True, viewport={"width": 390, "height": 800}).new_page()
        seen = []
        page.on("request", lambda request: seen.append(request.url))
        page.on("console", lambda message: seen.append(message.text))
        page.goto(path.as_uri())
        assert seen == [path.as_uri()]
        assert page.locator("figure svg").count() == len(superstore.charts) >= 6
        assert page.locator("section h2").all_inner_texts() == superstore.findings
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_table_of_customers_is_about_its_outcome(reference):
    report = ob.report(reference / "business/telco-churn.csv")
    assert (report.figures[0].label, report.figures[0].value) == ("Churn: Yes", "26.5%")
    assert report.findings[0].startswith("Churn is Yes for 42.7% where Contract is Month-to-month")


def test_a_grade_is_compared_and_never_added_up(reference):
    report = ob.report(reference / "business/titanic-train.csv")
    assert "63.0% where Pclass is 1, and for 24.2% where it is 3" in report.findings[1]
    assert "Pclass" not in report.metrics


def test_an_unfinished_month_is_no_fall():
    days = pl.date_range(pl.date(2023, 1, 1), pl.date(2025, 3, 5), eager=True)
    report = ob.report(pl.DataFrame({"sold": days, "sales": 10}))
    assert report.findings == ["Sales held steady at 3,650 in the year to February 2025."]
    assert report.tables["trend"]["month"][-1] == "2025-02"


def test_a_cube_and_its_file_give_one_report(tmp_path):
    project = ob.Project(tmp_path)
    project.init(EXAMPLES / "movies.csv")
    project.build()
    assert ob.report(project.cube("movies")).findings == ob.report(EXAMPLES / "movies.csv").findings


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.[cb]*")), ids=lambda path: path.name)
def test_any_small_table_gets_a_page(path):
    report = ob.report(path)
    assert report.findings
    assert report.findings[0] in report.to_html().replace("&gt;", ">")


@pytest.mark.parametrize(
    "sales",
    [[None] * 40, [0] * 40, [-5.5] * 40, [float("inf"), 1.0] * 20, np.linspace(-1e300, 1e300, 40)],
    ids=["blank", "zero", "negative", "infinite", "huge"],
)
def test_odd_amounts_do_not_break_it(sales):
    months = pl.date_range(pl.date(2022, 1, 1), pl.date(2025, 4, 1), "1mo", eager=True)
    frame = pl.DataFrame({"sold": months, "shop": list("abcd") * 10, "kind": list("xy") * 20})
    frame = frame.with_columns(
        sales=pl.Series(sales, dtype=pl.Float64), profit=pl.Series(sales, dtype=pl.Float64)
    )
    for result in (
        ob.report(frame),
        ob.profile(frame),
        ob.pivot(frame, measure="sum:sales", rows="shop"),
    ):
        assert "nan" not in " ".join(result.findings)
        assert "<h1>" in result.to_html()


@pytest.mark.parametrize("name", ["Count", "count"])
def test_a_measure_named_count_is_not_the_number_of_rows(name):
    report = ob.report(pl.DataFrame({"shop": list("aab"), name: [10, 20, 40]}))
    assert (report.subtitle, report.figures[0].value) == ("From 3 rows", "70")


def test_a_hierarchy_may_end_in_its_key(write, tmp_path):
    write("sku,amount / tea,1 / jam,2 / tea,4", "sales.csv")
    write("sku,category / tea,drink / jam,food", "products.csv")
    write(
        "sources: {s: {path: sales.csv}, p: {path: products.csv}} / "
        "dimensions: {product: {source: p, key: sku, hierarchy: [category, sku]}} / "
        "cubes: {sales: {source: s, dimensions: [product], measures: {amount: {sum: amount}}}}",
        "orebody.yaml",
    )
    ob.Project(tmp_path).build()
    assert (
        "drink leads in amount, with 5" in ob.report(ob.Project(tmp_path).cube("sales")).findings[0]
    )
