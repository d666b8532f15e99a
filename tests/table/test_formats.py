"""Workbooks, JSON, ARFF, SQLite and standard input."""

import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from datetime import date, datetime

import openpyxl
import pandas as pd
import polars as pl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from scipy.io import arff

import orebody as ob
from orebody.table.read import read_table
from tests.support import cells


@pytest.fixture
def workbook(tmp_path):
    def workbook(*rows, merged=(), adjust=lambda book: None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for span in merged:
            book.active.merge_cells(span)
        adjust(book)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_a_workbook_as_a_person_lays_it_out(workbook):
    path = workbook(
        [],
        [None, "Quarterly results"],
        [],
        [None, "Region", "Shop", "Sales", None, "Rent"],
        [None, None, None, "Q1", "Q2", None],
        [None, "North", "007", 1.5, "2", 100],
        [None, None, "7", 0.1 + 0.2, 4, None],
        [],
        [None, "South", "8", "n/a", 6, 50],
        [None, "Total", None, 1.8, 12, 150],
        [None, "Source: the tills"],
        merged=["B2:F2", "B4:B5", "C4:C5", "D4:E4", "F4:F5", "B6:B7", "F6:F7"],
    )
    frame = ob.read(path)
    assert frame.columns == ["Region", "Shop", "Sales Q1", "Sales Q2", "Rent"]
    assert frame.rows() == [
        ("North", "007", 1.5, 2, 100),
        ("North", "7", 0.3, 4, None),
        ("South", "8", None, 6, 50),
    ]


def test_a_1904_workbook(workbook):
    def adjust(book):
        book.epoch = CALENDAR_MAC_1904
        book.active["A2"].number_format = "yyyy-mm-dd"

    assert ob.read(workbook(["day"], [44000], adjust=adjust)).item() == date(2024, 6, 19)


def test_dates_and_times_in_one_column(workbook):
    path = workbook(["when", "n"], [date(2025, 1, 2), 1], [datetime(2025, 1, 3, 4, 5), 5])
    assert ob.read(path)["when"].to_list() == [datetime(2025, 1, 2), datetime(2025, 1, 3, 4, 5)]


def test_the_largest_table_is_read_and_named(workbook):
    def adjust(book):
        about = book.create_sheet("Read me", 0)
        for line in range(12):
            about.append([f"Remark {line}"])

    path = workbook(["a", "b"], ["x", 1], ["y", 5], adjust=adjust)
    table = read_table(path, {})
    assert table.frame.shape == (2, 2)
    assert "Read the sheet 'Sheet'" in table.notes[0]
    assert ob.read(path, sheet="read me").shape == ob.read(path, sheet=1).shape == (11, 1)
    with pytest.raises(ob.InputError, match="No sheet 'Data'"):
        ob.read(path, sheet="Data")


def test_an_opendocument_workbook(tmp_path):
    frame = pd.DataFrame(
        {"k": ["a", "b"], "n": [1.5, 4], "d": [date(2025, 1, 2), date(2025, 3, 4)]}
    )
    frame.to_excel(tmp_path / "book.ods", index=False)
    assert ob.read(tmp_path / "book.ods").rows() == list(frame.itertuples(index=False))


def test_a_damaged_workbook(workbook):
    path = workbook(*([number, f"row {number}"] for number in range(500)))
    with zipfile.ZipFile(path) as archive:
        start = archive.getinfo("xl/worksheets/sheet1.xml").header_offset + 60
    content = path.read_bytes()
    path.write_bytes(content[:start] + b"\xff" * 40 + content[start + 40 :])
    with pytest.raises(ob.InputError, match="cannot be opened as a workbook"):
        ob.read(path)


def test_a_far_stray_cell_is_refused_before_it_fills_memory(workbook):
    path = workbook(["a"], [1], adjust=lambda book: book.active.cell(1_000_000, 16_000, "x"))
    with pytest.raises(ob.LimitError, match="stray cell"):
        ob.read(path)


def test_what_a_file_holds_counts_more_than_its_name(workbook, write, tmp_path):
    assert ob.read(workbook(["a"], [1]).rename(tmp_path / "book.csv")).item() == 1
    assert ob.read(write("a\tb / x\t2", "export.xls")).row(0) == ("x", 2)
    with zipfile.ZipFile(tmp_path / "other.xlsx", "w") as archive:
        archive.writestr("hello.txt", "hello")
    with pytest.raises(ob.InputError, match="cannot be opened as a workbook"):
        ob.read(tmp_path / "other.xlsx")
    with pytest.raises(ob.InputError, match="--sheet is for a workbook"):
        ob.read(write("a / 1"), sheet="Orders")


def test_the_three_superstore_files_give_equal_totals(reference):
    measures = ["sum:Sales", "sum:Profit", "sum:Quantity", "distinct:Order ID", "count"]
    csv, xls, xlsx = (
        cells(
            ob.pivot(
                reference / f"business/superstore.{suffix}",
                measure=measures,
                rows="Order Date.year",
                totals=True,
            )
        )
        for suffix in ("csv", "xls", "xlsx")
    )
    assert csv == xls == xlsx
    assert csv[-1] == (None, 2297200.8603, 286397.0217, 37873, 5009, 9994)
    for suffix in ("xls", "xlsx"):
        sizes = [
            ob.read(reference / f"business/superstore.{suffix}", sheet=name).height
            for name in ("Returns", "People")
        ]
        assert sizes == [296, 4]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '[{"k": "007", "at": {"x": 1}}, {"at": {"x": 2.5}, "k": null}]'),
        (
            "a.json",
            '{"ok": true, "data": {"rows": [{"k": "007", "at": {"x": 1}}, {"at": {"x": 2.5}}]}}',
        ),
        ("a.json", '{"k": ["007", null], "at.x": [1, 2.5]}'),
        ("a.json", '{"k": {"0": "007", "1": null}, "at.x": {"0": 1, "1": 2.5}}'),
        ("a.jsonl.gz", '{"k": "007", "at": {"x": 1}} /  / {"at": {"x": "2.5"}}'),
        ("no-extension", '{"k": "007", "at": {"x": 1}} / {"at": {"x": 2.5}}'),
    ],
)
def test_json_shapes(write, name, content):
    assert ob.read(write(content, name)).to_dicts() == [
        {"k": "007", "at.x": 1},
        {"k": None, "at.x": 2.5},
    ]


def test_json_loses_no_late_key_long_number_or_list(write):
    lines = (
        '{"n": 1}\n' * 3000
        + '{"n": 123456789012345678901, "late": true, "tags": ["a", 1, {"b": 2.50}]}'
    )
    assert ob.read(write(lines, "a.jsonl")).row(-1) == (
        "123456789012345678901",
        True,
        ["a", "1", '{"b": 2.5}'],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1} / {"a": }', "line 2, character 7"),
        ("[" * 100_000, "nested over 100"),
        ('[{"a":' * 120 + "1" + "}]" * 120, "nested over 100"),
        ("[]", "no rows"),
        (r'[{"a": "\ud800"}]', "half of a character"),
    ],
    ids=["broken", "deep", "nested", "empty", "surrogate"],
)
def test_bad_json(write, content, message):
    with pytest.raises(ob.InputError, match=message):
        ob.read(write(content, "a.json"))


ARFF = r"""% a comment
@RELATION 'a test'
@attribute 'the size' {small, "very big", '?'}
@attribute n INTEGER [1,10]
@attribute note string
@attribute seen date "dd/MM/yyyy HH:mm"
@data
'very big', 3, 'it\'s\nfine, {really}', "02/01/2025 03:04" % trailing
'?',?,'',?
{1 2.5, 2 hi}
"""


def test_arff_rows_dense_and_sparse(write):
    frame = ob.read(write(ARFF, "a.arff"))
    assert frame.rows() == [
        ("very big", 3, "it's\nfine, {really}", datetime(2025, 1, 2, 3, 4)),
        ("?", None, "", None),
        ("small", 2.5, "hi", None),
    ]
    assert [row[0] for row in cells(ob.pivot(frame, rows="the size"))] == ["small", "very big", "?"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("huge,1,a,?", "Line 11 .* 'huge'"),
        ("small,x,a,?", "Line 11 .* 'x'"),
        ("small,1", "Line 11 .* 2 values"),
        ("{9 1}", "Line 11 .* sparse"),
    ],
)
def test_a_broken_arff_row_is_reported_with_its_line(write, row, message):
    with pytest.raises(ob.InputError, match=message):
        ob.read(write(ARFF + row, "a.arff"))


@pytest.mark.parametrize(
    ("name", "rows"),
    {
        "ReutersCorn-test": 604, "ReutersCorn-train": 1554, "breast-w": 699, "cpu.with.vendor": 209,
        "credit-g": 1000, "iris": 150, "labor": 57, "supermarket": 4627, "vote": 435,
        "weather.nominal": 14, "weather.numeric": 14,
    }.items(),
)  # fmt: skip
def test_public_arff_files_have_their_published_size(reference, name, rows):
    assert ob.read(reference / f"arff/{name}.arff").height == rows


def test_scipy_reads_the_arff_that_is_written(tmp_path):
    frame = pl.DataFrame(
        {"size": ["large", "small", "medium"], "n": [1.5, None, 3], "d": [date(2025, 1, 2)] * 3}
    )
    ob.convert(frame, tmp_path / "a.arff")
    rows, about = arff.loadarff(tmp_path / "a.arff")
    assert about["size"] == ("nominal", ("small", "medium", "large"))
    assert (rows["size"][0], rows["n"][2], str(rows["d"][0])) == (b"large", 3, "2025-01-02")


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "my #1.db")) as connection:
        connection.executescript(
            """
            CREATE TABLE "odd ""name" (zip TEXT, amount, paid BOOLEAN, sold TEXT, raw BLOB);
            INSERT INTO "odd ""name" VALUES ('10115', 1, 1, '2025-01-02', x'ff00'),
                ('1.10', '2.5', 0, NULL, NULL);
            CREATE TABLE small (n INTEGER);
            """
        )
    return path


def test_sqlite(database):
    table = read_table(database, {})
    assert table.frame.rows() == [
        ("10115", 1, True, date(2025, 1, 2), "ff00"),
        ("1.10", 2.5, False, None, None),
    ]
    assert "--table can name 'small'" in table.notes[0]
    assert ob.read(database, table="SMALL").shape == (0, 1)
    assert ob.read(database, sql="SELECT 1 AS n, 2 AS n").to_dicts() == [{"n": 1, "n_2": 2}]


@pytest.mark.parametrize(
    "query", ["DROP TABLE small", "VACUUM INTO '{copy}'", "ATTACH '{copy}' AS other"]
)
def test_a_sqlite_query_can_only_read(database, tmp_path, query):
    with pytest.raises(ob.InputError, match="Cannot read"):
        ob.read(database, sql=query.format(copy=tmp_path / "copy.db"))
    assert list(tmp_path.iterdir()) == [database]


def test_writing_into_a_database_keeps_its_other_tables(database, write):
    ob.convert(write("n / 7", "small.csv"), database)
    assert (ob.read(database, table="small").item(), ob.read(database).height) == (7, 2)


def test_a_whole_database_becomes_a_workbook(reference, tmp_path):
    result = ob.convert(reference / "business/chinook.sqlite", tmp_path / "chinook.xlsx")
    assert result.metrics == {"rows": 15_607, "tables": 11}
    for path in (reference / "business/chinook.sqlite", tmp_path / "chinook.xlsx"):
        assert cells(ob.pivot(path, table="Invoice", measure="sum:Total")) == [(2328.6,)]


@pytest.mark.parametrize("suffix", [".csv.gz", ".json", ".parquet", ".xlsx", ".arff"])
def test_standard_input(tmp_path, suffix):
    ob.convert(pl.DataFrame({"k": ["a", "b"], "n": [1, 5]}), source := tmp_path / f"in{suffix}")
    words = [sys.executable, "-m", "orebody", "convert", "-", tmp_path / "out.csv"]
    subprocess.run(words, input=source.read_bytes(), check=True, capture_output=True)
    assert (tmp_path / "out.csv").read_text() == "k,n\na,1\nb,5\n"
