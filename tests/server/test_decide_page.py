"""A decision that is edited in the browser."""

import shutil

import openpyxl
from playwright.sync_api import expect

import orebody as ob
from tests.server.test_browser import MARKUP, press
from tests.support import EXAMPLES


def downloaded(page, title, path):
    press(page, "Download")
    with page.expect_download() as download:
        press(page, title, "menuitem")
    download.value.save_as(path)
    return path


def test_a_table_is_edited_and_a_slider_turns_the_choice(empty, visit, tmp_path):
    shutil.copy(EXAMPLES / "real_estate.csv", empty.folder)
    page = visit(empty, "decide?file=real_estate.csv")
    verdict = page.locator(".verdict")
    expect(verdict).to_contain_text("Most criteria choose Apartment")
    page.get_by_label("Probability under Good").fill("60%")
    expect(verdict).to_contain_text("Choose Office: its expected value is 44,000")
    page.get_by_role("slider", name="P(Good)").fill("0.5")
    expect(verdict).to_contain_text("Choose Apartment: its expected value is 40,000")
    page.get_by_label("Name of option 2").fill(MARKUP)
    expect(verdict).to_contain_text(f"Choose {MARKUP}")

    book = openpyxl.load_workbook(
        downloaded(page, "Excel, with live formulas", tmp_path / "a.xlsx")
    )
    assert book["Decision"]["C5"].value.startswith("=1-SUM")
    table = downloaded(page, "The table, as CSV", tmp_path / "a.csv")
    assert ob.decide(table).metrics["value"] == 44_000

    page.refusals = 1
    page.get_by_label("Apartment under Poor").fill("")
    expect(page.locator("main")).to_contain_text("'Apartment' has no payoff under 'Poor'")


def test_a_tree_is_edited(empty, visit, tmp_path):
    shutil.copy(EXAMPLES / "land.yaml", empty.folder)
    page = visit(empty, "decide?file=land.yaml")
    verdict = page.locator(".verdict")
    expect(verdict).to_contain_text("Choose Land: its expected value is 1,160,000")
    page.get_by_label("Cost of Land", exact=True).fill("900,000")
    expect(verdict).to_contain_text("Choose Apartment: its expected value is 490,000")
    page.get_by_role("button", name="Add an option").first.click()
    page.get_by_label("Payoff of Option 3").fill("500000")
    expect(verdict).to_contain_text("Choose Option 3")
    page.reload()
    expect(verdict).to_contain_text("Choose Option 3")
    tree = downloaded(page, "The tree, as YAML", tmp_path / "a.yaml")
    assert ob.decide(tree).tables["risk"]["expected_value"].to_list() == [490_000, 460_000, 500_000]
