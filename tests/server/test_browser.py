"""The workbench as its users see it."""

import re
from urllib.parse import urlencode

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import orebody as ob
from orebody.analysis import registry
from orebody.analysis.index import ANALYSES
from orebody.cube.charting.types import NEEDS
from tests.support import EXAMPLES

expect.set_options(timeout=60_000)

MARKUP = '<img src=x onerror="document.title=1">'


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def shelf(page, name):
    return page.get_by_role("group", name=name, exact=True)


def labels(page):
    return page.locator(".grid tbody th")


def test_from_an_upload_to_a_prediction(empty, visit, reference):
    page = visit(empty)
    page.get_by_label("Files to add").set_input_files(reference / "business/superstore.csv")
    press(page, "superstore", "link")
    page.get_by_label("Kind of Postal Code").select_option("category")
    expect(page.get_by_label("Kind of Postal Code")).to_have_value("category")
    expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")
    press(page, "Add a step")
    press(page, "Add a column", "menuitem")
    page.get_by_label("Name", exact=True).fill("Loss")
    page.get_by_label("Formula").fill("Profit < 0")
    press(page, "Add the step")
    expect(page.get_by_role("columnheader", name="Loss")).to_be_attached()
    press(page, "Back to Data", "link")
    page.get_by_label("How quantity is worked out").select_option("max")
    expect(page.get_by_label("The project file")).to_have_value(re.compile("max: Quantity"))
    press(page, "Accept and build")
    press(page, "Explore it", "link")
    expect(page.locator(".grid .total td").last).to_have_text("2,297,201")

    page.goto(
        f"{empty.workbench.address}/#/explore?cube=superstore&measures=sales&rows=Category&view=chart"
    )
    page.locator(".chart .mark-rect.role-mark path").first.click()
    expect(page.get_by_label("Breadcrumbs")).to_have_text("AllTechnology")
    expect(page.locator(".chart")).to_contain_text("Phones")

    press(page, "Analyze", "link")
    page.get_by_role("link", name="What decides this outcome?").click()
    page.get_by_label("Target").select_option("Loss")
    page.get_by_text("More options").click()
    page.get_by_label("Features").select_option("Discount")
    press(page, "Run")
    expect(page.locator(".findings")).to_contain_text("Discount > 0.25")
    press(page, "Use the model", "link")
    for discount, answer in (("0.6", "True"), ("0", "False")):
        page.get_by_label("Discount").fill(discount)
        expect(page.locator(".answer")).to_have_text(answer)
    press(page, "Score them")
    expect(page.locator(".findings")).to_contain_text("Of 9,994 rows")
    press(page, "Download")
    with page.expect_download() as saved:
        page.get_by_role("menuitem", name="Predictions").last.click()
    assert pl.read_csv(saved.value.path(), infer_schema=False).height == 9994


@pytest.mark.parametrize("name", [name for name in ANALYSES if name != "crawl"])
def test_every_analysis_runs_from_its_form(empty, visit, name):
    analysis = registry.get(name)
    empty.ask(
        "PUT",
        f"/files/{analysis.example_file}?as_source=false",
        content=(EXAMPLES / analysis.example_file).read_bytes(),
    )
    given = dict(analysis.example_options)
    if recipe := given.get("recipe"):
        empty.ask(
            "PUT", f"/files/{recipe}?as_source=false", content=(EXAMPLES / recipe).read_bytes()
        )
        given["recipe"] = f"data/{recipe}"
    page = visit(empty, f"analyze?name={name}")
    for option, value in given.items():
        control = page.get_by_label(option.replace("_", " ").capitalize(), exact=True)
        for each in value if isinstance(value, list) else [value]:
            if each is True:
                control.check()
            elif control.evaluate("element => element.tagName") == "SELECT":
                control.select_option(str(each))
            else:
                control.fill(str(each))
    press(page, "Run")
    expected = analysis.run(
        empty.folder / "data" / analysis.example_file,
        **given | ({"recipe": EXAMPLES / recipe} if recipe else {}),
    )
    expect(page.locator(".findings li")).to_have_text(expected.findings)
    expect(page.locator(".chart svg")).to_have_count(
        sum(bool(block.chart) for block in expected.view)
    )
    expect(page.locator(".problem")).to_have_count(0)


def test_laying_out_by_drag_and_click_with_back_and_links(demo, visit):
    page = visit(demo, "explore")
    expect(shelf(page, "Rows")).to_contain_text("country")
    countries = labels(page).all_inner_texts()
    page.locator(".items").get_by_role("button", name="channel", exact=True).drag_to(
        shelf(page, "Columns")
    )
    expect(shelf(page, "Columns")).to_have_text("year×channel×")
    press(page, "Remove year")
    expect(shelf(page, "Columns")).to_have_text("channel×")
    press(page, "Swap axes")
    expect(shelf(page, "Rows")).to_have_text("channel×")
    page.go_back()
    expect(labels(page)).to_have_text(countries)

    labels(page).first.click()
    expect(page.locator('.grid [aria-level="2"]').first).to_be_visible()
    shelf(page, "Measures").get_by_role("button", name="revenue", exact=True).click()
    press(page, "Share of revenue", "menuitem")
    expect(page.locator(".grid .total td").last).to_have_text("100.0%")
    again = visit(demo, page.url.partition("#/")[2])
    expect(labels(again)).to_have_text(labels(page).all_inner_texts())

    page.locator(".grid tbody td").first.click()
    expect(shelf(page, "Rows")).to_have_text("region×")
    press(page, "Shows facts")
    expect(page.get_by_role("button", name="Shows facts")).to_have_attribute("aria-pressed", "true")
    page.locator(".grid tbody td").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("order_id")
    press(page, "Close")
    press(page, "All")
    expect(labels(page)).to_have_text(countries)


def test_filters_formulas_groups_and_bins_on_the_spot(demo, visit):
    page, items = (
        visit(demo, "explore?cube=sales&measures=lines&rows=channel&totals=true"),
        ".items",
    )

    def choose(level, action):
        page.locator(items).get_by_role("button", name=level, exact=True).click()
        press(page, action, "menuitem")

    choose("year", "Filter…")
    page.get_by_label("2025", exact=True).check()
    press(page, "Apply")
    lines = (
        ob.Project(demo.folder)
        .cube("sales")
        .where(year=2025)
        .pivot(measure="lines")
        .tables["cells"]["lines"][0]
    )
    expect(page.locator(".grid .total td")).to_have_text(f"{lines:,}")
    press(page, "+ Formula")
    page.get_by_label("Name").fill("twice")
    page.get_by_label("Formula", exact=True).fill("2 * linez")
    page.refusals = 1
    press(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'lines'")
    page.get_by_label("Formula", exact=True).fill("2 * lines")
    press(page, "Add")
    expect(page.locator(".grid .total td").last).to_have_text(f"{2 * lines:,}")
    choose("channel", "Group members…")
    page.get_by_label("The group's name").fill("Online")
    page.get_by_label("web").check()
    press(page, "Group them")
    expect(labels(page).first).to_have_text("Online")
    choose("price", "Cut into ranges…")
    page.get_by_label("Width, or edges").fill("5 10")
    press(page, "Cut it")
    expect(shelf(page, "Rows")).to_have_text("channel.group×price.bin×")
    shown = page.locator(".grid tbody").inner_text()
    press(page, "Save to the model")
    expect(page.get_by_role("button", name="Save to the model")).to_have_count(0)
    assert (page.locator(".grid tbody").inner_text(), "formulas" in page.url) == (shown, False)


def test_a_filter_that_is_applied_unchanged_keeps_every_condition(demo, visit):
    page = visit(
        demo, "explore?cube=sales&measures=lines&rows=city&not.country=UK&is.country=Spain"
    )
    expect(page.locator(".grid thead .label")).to_have_text("city")
    press(page, "country is not UK and is Spain")
    expect(page.get_by_label("Spain", exact=True)).to_be_checked()
    press(page, "Apply")
    expect(page).to_have_url(re.compile("is.country=Spain&not.country=UK$"))


def test_the_facts_of_a_mark_are_those_of_all_its_members(demo, visit):
    query = "cube=sales&measures=lines&rows=category&columns=country"
    page = visit(demo, f"explore?{query}&view=chart&chart=stacked&click=facts")
    page.locator(".chart .mark-rect.role-mark path").first.click()
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(
        re.compile(r"facts of \w+, (UK|France|Germany|Spain)$")
    )


def test_a_large_grid_holds_only_the_rows_in_view_and_answers_to_keys(demo, visit):
    page = visit(demo, "explore?cube=sales&measures=revenue&rows=day&columns=category&totals=true")
    expect(labels(page).first).to_be_visible()
    rows = int(page.get_by_role("treegrid").get_attribute("aria-rowcount"))
    assert (rows > 1000, labels(page).count() < 60) == (True, True)
    page.locator('.grid [tabindex="0"]').focus()
    for key in ["PageDown"] * 8 + ["ArrowRight", "ArrowUp"]:
        page.keyboard.press(key)
    assert page.evaluate(
        "[document.activeElement.parentElement.dataset.row, document.activeElement.cellIndex]"
    ) == ["119", 1]
    page.locator(".grid").evaluate("frame => frame.scrollTo(0, frame.scrollHeight)")
    expect(labels(page).last).to_have_text("Total")


SHAPES = {
    "dial": "measures=revenue&measures=targets.target",
    "two-axis": "measures=revenue&measures=margin&rows=month",
    "bubble": "measures=revenue&measures=profit&measures=units&rows=category&columns=year",
    "scatter": "measures=revenue&measures=profit&rows=product_name",
}


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_chart_type_is_drawn(demo, visit, scheme):
    page = visit(demo, "runs", color_scheme=scheme)
    for type, needs in NEEDS.items():
        shape = SHAPES.get(
            type, "measures=revenue&rows=country" + "&columns=year" * (needs.levels[1] > 1)
        )
        page.goto(f"{demo.workbench.address}/#/explore?cube=sales&{shape}&view=chart&chart={type}")
        expect(page.get_by_label("Chart type")).to_have_value(type)
        expect(page.locator(".chart svg .role-mark > *").first).to_be_attached()


def test_users_text_stays_text(empty, visit):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {MARKUP: rng.choice([MARKUP, "b"], 80), "amount": rng.random(80)}
    ).with_columns(won=pl.col("amount") > 0.5)
    page = visit(empty)
    page.get_by_label("Files to add").set_input_files(
        {"name": "a&b #1%.csv", "mimeType": "text/csv", "buffer": frame.write_csv().encode()}
    )
    press(page, "Accept and build")
    press(page, "Explore it", "link")
    expect(labels(page).first).to_have_text(MARKUP)
    press(page, "Chart")
    page.locator(".chart .mark-rect.role-mark path").first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("Amount")
    run = empty.run("tree", {"target": MARKUP}, file="data/a&b #1%.csv")
    (source,) = empty.ask("GET", "/project")["sources"]
    for where in (
        f"run?id={run['id']}",
        f"model?id={run['id']}",
        "runs",
        "catalog",
        f"source?{urlencode({'name': source['name']})}",
    ):
        page.goto(f"{empty.workbench.address}/#/{where}")
        page.reload()
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0


def test_the_other_pages_fit_a_phone(demo, visit):
    runs = [
        demo.run("tree", {"target": "churned", "max_depth": depth}, cube="customer")["id"]
        for depth in (1, 2)
    ]
    page = visit(demo, viewport={"width": 390, "height": 800})
    for where, text in {
        "explore": "Total",
        "analyze": "What sells together?",
        "runs": "max_depth: 2",
        "models": "on unseen rows",
        f"compare?id={runs[0]}&id={runs[1]}": "Max depth",
        f"run?id={runs[0]}": "Rules",
        f"model?id={runs[0]}": "training rows",
        "data": "Save and build",
        "source?name=stores": "How it was read",
        "catalog": "revenue",
        "catalog?history=": "napshot",
        "sql?query=SELECT+41%2B1": "42",
        "reference": "/api/models/{id}/predictions",
    }.items():
        page.goto(f"{demo.workbench.address}/#/{where}")
        expect(page.locator("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, where


def test_a_saved_bubble_chart_has_a_working_slider(chromium, demo, tmp_path):
    sales = ob.Project(demo.folder).cube("sales")
    ob.chart(
        sales,
        x="revenue",
        y="profit",
        size="units",
        by="category",
        time="year",
        out=tmp_path / "b.html",
    )
    page = chromium.new_context(offline=True).new_page()
    page.goto((tmp_path / "b.html").as_uri())
    expect(page.get_by_role("slider")).to_have_value("2")
    page.get_by_role("slider").fill("0")
    expect(page.locator("figure svg")).to_contain_text(
        sales.pivot(rows="year").tables["cells"]["year"][0]
    )


def test_a_crawl_has_a_form_and_refuses_the_workbench_itself(empty, visit):
    page = visit(empty, "analyze?name=crawl")
    page.get_by_label("Address").fill(str(empty.base_url.copy_with(path="/")))
    press(page, "Run")
    expect(page.get_by_text("is a private address")).to_be_visible()
