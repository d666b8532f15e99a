import json
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest
from bs4 import BeautifulSoup

import orebody as ob

HOSTILE = ["<script>alert(1)</script>", "a'b\"c\\", "[bold]x[/]", "\x1b[2Jx", "{{ 7*7 }}", "a.b[0]"]


@pytest.mark.parametrize("name", HOSTILE)
def test_users_text_stays_text(name):
    frame = pl.DataFrame(
        {
            name: HOSTILE * 10,
            "y": ["p", "p", "p", name, name, name] * 10,
            "order": list(range(30)) * 2,
        }
    )
    results = [
        ob.profile(frame),
        ob.pivot(frame, rows=name, columns="y", totals=True),
        ob.tree(frame, target="y", features=name),
        ob.rules(frame, basket="order", item=name, min_count=1),
        ob.report(frame, target="y"),
    ]
    for result in results:
        page = BeautifulSoup(result.to_html(), "html.parser")
        assert not page.find("script")
        assert "\x1b" not in repr(result)
    assert "[bold]x[/]" in repr(results[1])
    assert HOSTILE[0] in BeautifulSoup(results[1].to_html(), "html.parser").svg.text


def test_formulas_in_an_export_are_inert(tmp_path):
    result = ob.pivot(
        pl.DataFrame({"@total": ["=2+3"], "n": [-7.5]}), rows="@total", measure="sum:n"
    )
    lines = result.save(tmp_path / "out.csv").read_text().splitlines()
    assert [line.split(",")[:2] for line in lines] == [["'@total", "sum:n"], ["'=2+3", "-7.5"]]
    assert ob.read(tmp_path / "out.csv")[:, :2].to_dicts() == [{"@total": "=2+3", "sum:n": -7.5}]
    sheet = openpyxl.load_workbook(result.save(tmp_path / "out.xlsx"))["cells"]
    assert [(cell.value, cell.data_type) for cell in sheet[2][:2]] == [("=2+3", "s"), (-7.5, "n")]


def test_json_has_plain_numbers_iso_dates_and_nulls():
    frame = pl.DataFrame(
        {"d": [date(2025, 3, 30), None], "t": datetime(2025, 3, 30, 1, 2), "x": [0.1, float("inf")]}
    )
    printed = json.loads(ob.pivot(frame, rows=["d", "t"], measure="max:x").to_json())
    assert printed["tables"]["cells"] == [
        {"d": "2025-03-30", "t": "2025-03-30T01:02:00", "max:x": 0.1, "rolled_up": []},
        {"d": None, "t": "2025-03-30T01:02:00", "max:x": None, "rolled_up": []},
    ]


def test_a_shortened_table_says_so_and_keeps_its_total():
    frame = pl.DataFrame({"a": range(2000), "b": [n % 200 for n in range(2000)]})
    text = repr(ob.pivot(frame, rows="a", columns="b", totals=True))
    assert "Showing 61 of 2,001 rows and " in text
    assert " of 202 columns." in text
    assert "\nTotal" in text


def test_the_input_is_never_overwritten(write):
    path = write("a,b / x,1")
    with pytest.raises(ob.InputError, match="is the input"):
        ob.profile(path, out=path)
    with pytest.raises(ob.InputError, match="is the input"):
        ob.profile(path.parent / "*.csv").save(path)
    assert path.read_text() == "a,b\nx,1\n"


def test_a_table_too_long_for_excel_is_refused_whole(tmp_path):
    result = ob.Result("Long", tables={"rows": pl.DataFrame({"n": range(1_048_576)})})
    with pytest.raises(ob.LimitError, match="Excel sheet holds"):
        result.save(tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())
