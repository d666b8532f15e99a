"""A text file as people really save it gives the same table as a clean one."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.table.formats import text
from orebody.table.read import read_table

CLEAN = "city,units,price / Köln,3,1.5 / São Paulo,4,2.25 / Oslo,5,10"
ROWS = [("Köln", 3, 1.5), ("São Paulo", 4, 2.25), ("Oslo", 5, 10.0)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.replace(" / ", "\r\n"),
        CLEAN.replace(" / ", " /  / "),
        CLEAN.replace(" / ", ", / ") + ",",
        "," + CLEAN.replace(" / ", " / ,"),
        "sep=; / " + CLEAN.replace(",", ";"),
        "Sales by city /  / " + CLEAN,
        "Sales by city,, / ,, / " + CLEAN,
        "Exported:,2025-01-01 / By:,finance / " + CLEAN,
        "# a comment / " + CLEAN,
        "Sales by city, first quarter / " + CLEAN,
        "Exported,2025-01-01, / By,finance, / " + CLEAN,
        "```csv / " + CLEAN + " / ```",
        CLEAN + " / ,, / ,,",
        CLEAN + " / Total,12,13.75",
        CLEAN + " / ,12,13.75",
        CLEAN + " / All cities,12,13.75",
        CLEAN + " / Total,,",
        CLEAN + " / Total,12,4.58 /  / Source: our tills",
        CLEAN + " / Prices are those that were charged on the day,,",
        CLEAN.replace("price / ", "price / ,pcs,EUR / "),
        CLEAN.replace("Oslo", "city,units,price / Oslo"),
        '"city", "units", "price" / "Köln" , 3, 1.5 / "São Paulo", 4, 2.25 / "Oslo", 5, 10',
    ],
)
def test_untidy_files(write, content):
    frame = ob.read(write(content))
    assert (frame.columns, frame.rows()) == (["city", "units", "price"], ROWS)


@pytest.mark.parametrize("name", ["data.csv", "data.CSV.gz"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(write, encoding, name):
    table = read_table(write(CLEAN, name, encoding), {})
    assert table.frame.rows() == ROWS
    assert any("Windows-1252" in note for note in table.notes) == (encoding == "cp1252")


def test_old_line_ends_and_other_code_pages(write):
    assert ob.read(write(CLEAN.replace(" / ", "\r").encode())).rows() == ROWS
    assert ob.read(write("a,b / Москва,1", encoding="cp1251"), encoding="cp1251").row(0) == (
        "Москва",
        1,
    )


@pytest.mark.parametrize(
    "content", [b'k,"unit\rprice"\na,1\nb,5\n', b"k,unit price\ra,1\nb,5\r\r\n"]
)
def test_a_lone_return_in_the_header_costs_no_row(write, content):
    assert ob.read(write(content)).to_dict(as_series=False) == {
        "k": ["a", "b"],
        "unit price": [1, 5],
    }


def test_a_late_accent_decides_the_encoding(write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    path = write("a,b / " + "x,1\n" * 100 + "é,2", encoding="cp1252")
    assert ob.read(path).row(-1) == ("é", 2)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("note / ok / late;damaged", [("ok",), ("late;damaged",)]),
        ("amount / 1,5 / 2,25", [(1.5,), (2.25,)]),
        ("store,sales / 007,10 / 7,20", [("007", 10), ("7", 20)]),
        ("region,sales / NA,5 / EU,3 / ,2", [("NA", 5), ("EU", 3), (None, 2)]),
        ("item;amount / a;1.234,50", [("a", 1234.5)]),
        ('a,b / 5" disk,1 / 3" disk,2', [('5" disk', 1), ('3" disk', 2)]),
        (
            'a\tb / "Hi" she said\t1 / "open\t2 / x\t4',
            [('"Hi" she said', 1), ('"open', 2), ("x", 4)],
        ),
        ("k,n / a,1 / b,2 / c,3", [("a", 1), ("b", 2), ("c", 3)]),
        ("x,y / 1,5 / 2,7 / 3,", [(1, 5), (2, 7), (3, None)]),
        ("k,n / a,5 / Total Care,5", [("a", 5), ("Total Care", 5)]),
        ("k,n / a,1 / b,5 / Total,9", [("a", 1), ("b", 5), ("Total", 9)]),
        ("size / XL / 38 / 40", [("XL",), ("38",), ("40",)]),
        ("n / 1 / 2 / 3", [(1,), (2,), (3,)]),
        ("k,n / N,10 / Total,2 / S,5", [("N", 10), ("Total", 2), ("S", 5)]),
        ("k,n / N,10 / New York,", [("N", 10), ("New York", None)]),
        ("1,2.5 / 3,4.5", [(1, 2.5), (3, 4.5)]),
        ("item,2024,2025 / a,1,2 / b,3,5", [("a", 1, 2), ("b", 3, 5)]),
        ("a,b", []),
    ],
)
def test_no_row_is_lost_to_a_guess(write, content, rows):
    assert ob.read(write(content)).rows() == rows


def test_headers(write):
    assert ob.read(write("a,A,,b / 1,2,3,4")).columns == ["a", "A_2", "column3", "b"]
    assert ob.read(write("a,b / c,d"), header=False).rows() == [("a", "b"), ("c", "d")]
    assert ob.read(write("1,2 / 3,4"), header=True).columns == ["1", "2"]
    two_rows = ",Sales,,Costs, / shop,Q1,Q2,Q1,Q2 / a,1,2,3,4 / b,5,6,7,9"
    assert ob.read(write(two_rows)).columns == [
        "shop",
        "Sales Q1",
        "Sales Q2",
        "Costs Q1",
        "Costs Q2",
    ]


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
def test_a_broken_row_is_reported_with_its_line(write, monkeypatch, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    sound = 'a,b / "x\ny",1 / ' + "z,2\n" * 6
    with pytest.raises(ob.InputError, match=r"Line 10 of data\.csv has 3 cells"):
        ob.read(write(sound + "p,q,3 / z,2"))
    with pytest.raises(ob.InputError, match="quote opens on line 10"):
        ob.read(write(sound + '"p,3 / z,2'))
    table = read_table(write(sound + "p / z,2"), {})
    assert table.frame.row(-2) == ("p", None)
    assert "line 10" in table.notes[0]


@given(
    st.lists(
        st.lists(st.text('ab,;"\n é', max_size=5), min_size=3, max_size=3), min_size=1, max_size=8
    ),
    st.sampled_from([20, 1 << 20]),
)
def test_any_cells_come_back_as_the_csv_module_wrote_them(tmp_path_factory, rows, block_bytes):
    rows = [[str(10 + at * at), *(f"<{cell}>" for cell in row)] for at, row in enumerate(rows)]
    csv.writer(buffer := io.StringIO()).writerows([["n", "x", "y", "z"], *rows])
    path = tmp_path_factory.mktemp("cells") / "data.csv"
    path.write_bytes(buffer.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block_bytes)
        frame = ob.read(path, separator=",", kind=dict.fromkeys("nxyz", "text"))
    assert list(map(list, frame.rows())) == rows


def test_like_files_are_one_table(write, tmp_path):
    write("k,n / a,1 / b,2 / Total,3", "in/1.csv")
    write("N;K / 2,5;c", "in/2.csv")
    for location in (tmp_path / "in", tmp_path / "in" / "*.csv"):
        assert ob.read(location).rows() == [("a", 1), ("b", 2), ("c", 2.5)]
    write("k,m / d,1", "in/3.csv")
    with pytest.raises(ob.InputError, match=r"3\.csv has 'm'"):
        ob.read(tmp_path / "in")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "data.csv", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\0\0", "data.csv", "not a text file"),
        (gzip.compress(b"a,b\n" * 100)[:-12], "data.csv", "damaged gzip"),
        (b"a,b\n1,2\n", "data.parquet", "not a sound Parquet"),
        (b"," * 30_000 + b"a\n", "data.csv", "the limit is 20,000"),
    ],
    ids=["empty", "picture", "gzip", "parquet", "wide"],
)
def test_bad_files_get_a_clear_error(write, content, name, message):
    with pytest.raises(ob.InputError, match=message):
        ob.read(write(content, name))


def test_past_the_limits_on_a_line_and_on_unpacking(write, monkeypatch):
    with pytest.raises(ob.LimitError, match="a line of over 64 MB"):
        ob.read(write(b"a,b\n" + b"x" * (65 << 20) + b",1\n"))
    monkeypatch.setattr(text, "_FREE_BYTES", 0)
    with pytest.raises(ob.LimitError, match="unpacks to over 500 times"):
        ob.read(write(b"a,b\n" + b"1,2\n" * 5_000_000, "data.csv.gz"))


def test_a_misspelled_path_gets_a_suggestion(write, tmp_path):
    write("a / 1", "sales.csv")
    with pytest.raises(ob.InputError, match=r"Did you mean 'sales\.csv'"):
        ob.read(tmp_path / "slaes.csv")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("business/superstore.csv", (9994, 21)),
        ("business/telco-churn.csv", (7043, 21)),
        ("business/titanic-train.csv", (891, 12)),
        ("baskets/groceries.csv", (9835, 1)),
        ("baskets/retail.dat.gz", (88162, 1)),
        ("text/SMSSpamCollection.tsv", (5574, 2)),
        ("text/amazon_cells_labelled.txt", (1000, 2)),
        ("timeseries/airline-passengers.csv", (144, 2)),
        ("timeseries/nyc_taxi.csv", (10320, 2)),
    ],
)
def test_public_files_have_their_published_size(reference, name, shape):
    assert ob.read(reference / name).shape == shape


def test_a_stray_byte_late_in_a_utf8_file_is_named(write):
    path = write(b"a,b\n" + "é,1\n".encode() * 200_000 + b"\xff,2\n")
    with pytest.raises(ob.InputError, match="is not utf-8 text"):
        ob.read(path)
