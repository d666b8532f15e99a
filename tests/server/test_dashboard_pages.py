"""Dashboards and signing in, as their users see them."""

import re

import polars as pl
from playwright.sync_api import expect

import orebody as ob
from orebody.project.demo.demo import write_project
from tests.server.conftest import PASSWORD
from tests.server.test_browser import MARKUP, press


def tile(page, title):
    return page.locator(".tile").filter(has=page.get_by_role("heading", name=title, exact=True))


def titles(page):
    return page.locator(".tile h2")


def settled(page):
    expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")
    expect(page.locator(".loading, dialog")).to_have_count(0)


def add(page, kind):
    settled(page)
    press(page, "Add a tile")
    press(page, kind, "menuitem")


def revenue(api, **members):
    sales = ob.Project(api.folder).cube("sales").where(**members).to_frame()
    return f"{sales['revenue'].sum():,.0f}"


def test_building_one_and_drilling_from_its_kpi_to_the_facts(demo, visit):
    page = visit(demo, viewport={"width": 1360, "height": 1200})
    expect(page.get_by_role("heading", level=1)).to_have_text("Chief executive")
    press(page, "+ New")
    page.get_by_label("Title").fill("Monday")
    press(page, "Make it")

    expect(page.get_by_role("heading", level=1)).to_have_text("Monday")
    add(page, "A KPI")
    page.get_by_label("Measure", exact=True).fill("revenu")
    page.refusals = 1
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'revenue'?")
    page.get_by_label("Measure", exact=True).fill("revenue")
    page.get_by_label("Target", exact=True).fill("targets.target")
    page.get_by_label("Note").fill(MARKUP)
    press(page, "Save")
    expect(tile(page, "Revenue")).to_contain_text(MARKUP)
    add(page, "A balanced scorecard")
    press(page, "Save")
    expect(tile(page, "Scorecard")).to_contain_text("Financial")

    add(page, "A chart or a table, from Explore")
    press(page, "Remove year")
    expect(page.get_by_role("button", name="Remove year")).to_have_count(0)
    press(page, "Chart")
    expect(page.locator(".chart svg")).to_be_visible()
    press(page, "Add to a dashboard")
    press(page, "Add")
    expect(titles(page)).to_have_text(["Revenue", "Scorecard", "Revenue by country"])

    run = demo.run("tree", {"target": "churned"}, cube="customer")
    page.goto(f"{demo.workbench.address}/#/run?id={run['id']}")
    press(page, "Add to a dashboard")
    page.get_by_label("Dashboard", exact=True).select_option("monday")
    page.get_by_label("Show").select_option(label="Tree")
    page.get_by_label("The tile's title").fill("Who leaves")
    press(page, "Add")
    expect(tile(page, "Who leaves").locator("svg")).to_contain_text("complaints")

    tile(page, "Revenue by country").get_by_role("heading").drag_to(tile(page, "Revenue"))
    order = ["Revenue by country", "Revenue", "Scorecard", "Who leaves"]
    expect(titles(page)).to_have_text(order)
    settled(page)
    corner = tile(page, "Revenue").locator(".size-handle").bounding_box()
    page.mouse.move(corner["x"] + 8, corner["y"] + 8)
    page.mouse.down()
    page.mouse.move(corner["x"] + 200, corner["y"] + 8, steps=4)
    with page.expect_response(re.compile(r"/monday\?")):
        page.mouse.up()
    settled(page)
    press(page, "Change Revenue by country")
    press(page, "Change it in Explore", "menuitem")
    page.get_by_label("Chart type").select_option("pie")
    expect(page.locator(".chart .mark-arc")).to_be_visible()
    press(page, "Save the tile")
    press(page, "Done")

    page.reload()
    expect(titles(page)).to_have_text(order)
    saved = (demo.folder / "dashboards/monday.yaml").read_text()
    assert re.search(r"type: pie.*target: targets.target.*width: 5", saved, re.S)
    expect(tile(page, "Revenue").locator(".value")).to_have_text(revenue(demo, year=2026))
    tile(page, "Revenue").click()
    for level, member in (("Country", "Germany"), ("Region", "Germany North"), ("City", "Hamburg")):
        press(page, level)
        expect(page.get_by_role("columnheader", name=level)).to_be_visible()
        page.get_by_role("dialog").get_by_role("button", name=member, exact=True).click()
        expect(page.get_by_label("Breadcrumbs").locator("strong")).to_have_text(member)
    press(page, "Show the facts")
    count = ob.Project(demo.folder).cube("sales").where(city="Hamburg", year=2026).to_frame().height
    expect(page.get_by_role("dialog").get_by_role("cell", name="Hamburg Central")).to_have_count(
        count
    )
    assert page.title().startswith("Dashboards")


def test_filters_and_clicks(demo, visit):
    page = visit(demo, "dashboard?name=chief-executive")
    value, bars = tile(page, "Revenue").locator(".value"), tile(page, "Revenue by category")
    bars.locator(".mark-rect.role-mark path").first.click()
    expect(value).to_have_text(revenue(demo, year=2026, category="Outdoor"))
    expect(bars.locator(".mark-rect .faded")).to_have_count(5)
    press(page, "UK South")
    expect(value).to_have_text(revenue(demo, year=2026, category="Outdoor", region="UK South"))
    press(page, "Reset")
    expect(value).to_have_text(revenue(demo, year=2026))
    press(page, "Date This year")
    press(page, "Last quarter", "menuitem")
    expect(page.locator("main")).to_contain_text("1 July to 30 September 2026")
    press(page, "Channel all")
    page.get_by_label("Web", exact=True).check()
    press(page, "Apply")
    expect(value).to_have_text(shown := revenue(demo, quarter="2026-Q3", channel="Web"))

    press(page, "Export")
    with page.expect_download() as saved:
        press(page, "One HTML file", "menuitem")
    offline = page.context.browser.new_context(offline=True, java_script_enabled=False).new_page()
    offline.set_content(saved.value.path().read_text("utf-8"))
    assert offline.locator(".value").first.inner_text() == shown
    assert offline.locator(".plot svg").count() == 2
    offline.context.close()


def test_a_country_head_signs_in_and_sees_a_new_snapshot_land(serving, visit, tmp_path):
    write_project(tmp_path, 3000, 0)
    (project := ob.Project(tmp_path)).build()
    project.accounts.add("dana", PASSWORD, "admin")
    with serving(tmp_path) as api:
        page = visit(api, "people")
        press(page, "Add an account")
        page.get_by_label("Name").fill("ana")
        page.get_by_label("Row filter").fill("country=Spain")
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Save")
        expect(page.get_by_role("row", name="ana viewer country=Spain")).to_be_visible()
        page.context.clear_cookies()
        page.refusals = 3
        page.reload()
        page.get_by_label("Name").fill("ana")
        page.get_by_label("Password").fill("wrong")
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text("is wrong")
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Sign in")

        expect(page.get_by_role("heading", level=1)).to_have_text("Country head: Spain")
        expect(page.get_by_label("Main").get_by_role("link")).to_have_text(
            ["Dashboards", "Explore", "API"]
        )
        value = tile(page, "Revenue").locator(".value")
        expect(value).to_have_text(before := revenue(api, country="Spain", year=2026))
        sales = pl.read_csv(path := tmp_path / "data/sales-2026.csv")
        sales.with_columns(pl.col("revenue") * 2).write_csv(path)
        project.build()
        expect(value).to_have_text(after := revenue(api, country="Spain", year=2026))
        assert after != before
        press(page, "ana", "link")
        press(page, "Sign out")
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
