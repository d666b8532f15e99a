"""What a column of cells is read as."""

from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.table.formats import text
from orebody.table.read import read_table


@pytest.fixture
def column(write):
    """Reads these cells as the second column of a file."""

    def column(*cells, name="v", separator=",", **options):
        rows = [f'r{at}{separator}"{cell}"' for at, cell in enumerate(cells)]
        path = write("\n".join([f"k{separator}{name}", *rows]).encode())
        return ob.read(path, **options)[name].to_list()

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,234.50", "$9", "-$3", "$-4", "($500)"], [1234.5, 9, -3, -4, -500]),
        (["1.234,50 €", "7 €"], [1234.5, 7]),
        (["12%", "0.7%", "0"], [0.12, 0.007, 0]),
        (["(500)", "20-", "−3", "+4"], [-500, -20, -3, 4]),
        (["1 234,5", "1\u00a0000"], [1234.5, 1000]),
        (["12,34,567", "1'234"], [1234567, 1234]),
        (["50,000", "-40,000"], [50000, -40000]),
        (["1e3", "2.5E-1", ".5"], [1000, 0.25, 0.5]),
        ([" 5 ", "NA", "n/a", "#DIV/0!", " ", "NaN", "-"], [5] + [None] * 6),
        (["１２", "3"], [12, 3]),
        (["5 kg", "7.5 kg"], [5, 7.5]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["TRUE", "false", ""], [True, False, None]),
    ],
)
def test_numbers_and_truth(column, cells, values):
    assert column(*cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "7"],
        ["1.5", "007"],
        ["+4915112345678", "+4915112345679"],
        ["123456789012345678901", "1"],
        ["9007199254740993", "1.5"],
        ["$5", "€5"],
        ["5%", "0.05"],
        ["1.2.3", "1.2.4"],
        ["12-03-04", "11-02-07"],
        ["2025-02-30", "2025-02-01"],
        ["25/04/2025", "04/25/2025"],
        ["2025-01-01T10:00Z", "2025-01-01T10:00"],
        ["NA", "EU"],
        ["ab1", "AB1", "ab1"],
        ["May", "June"],
        ["xYz", "XyZ", "xyZ"],
    ],
)
def test_what_is_not_plainly_a_number_or_a_date_stays_as_written(column, cells):
    assert column(*cells) == cells


def test_a_column_named_as_a_code_is_never_rounded_or_merged(column):
    assert column("1.10", "1.1", "1E5", name="product_code") == ["1.10", "1.1", "1E5"]
    assert column("1001.0", "1002.0", name="order_id") == [1001, 1002]
    assert column("ab", "AB", "ab", name="user id") == ["ab", "AB", "ab"]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *(
            (cell, date(2015, 9, 1))
            for cell in ["Sept 2015", "september 2015", "Sep-15", "2015-09", "09/2015"]
        ),
        *(
            (cell, date(2024, 1, 23))
            for cell in [
                "2024-01-23", "2024/1/23", "23/01/2024", "1/23/24", "23.01.2024", "23-Jan-24",
                "23 January 2024", "Jan 23, 2024", "Tuesday, January 23rd, 2024", "23JAN2024",
            ]
        ),
        ("25/03/24", date(2024, 3, 25)),
        ("2024-01-23 14:05:09.25", datetime(2024, 1, 23, 14, 5, 9, 250000)),
        ("1/23/2024 12:05 AM", datetime(2024, 1, 23, 0, 5)),
        ("23 Jan 2024 2:05pm", datetime(2024, 1, 23, 14, 5)),
        ("2025-03-30T00:30Z", datetime(2025, 3, 30, 0, 30, tzinfo=UTC)),
        ("2025-03-30 00:30:00+05:30", datetime(2025, 3, 29, 19, 0, tzinfo=UTC)),
        ("2025-03-30T00:30:00-0400", datetime(2025, 3, 30, 4, 30, tzinfo=UTC)),
    ],
)  # fmt: skip
def test_dates(column, cell, value):
    assert column(cell) == [value]


def test_one_date_order_holds_for_the_whole_column(column):
    assert column("03/04/2025", "25/04/2025") == [date(2025, 4, 3), date(2025, 4, 25)]
    assert column("03/04/2025", "04/25/2025") == [date(2025, 3, 4), date(2025, 4, 25)]
    assert column("03/04/2025", date_order="mdy") == [date(2025, 3, 4)]
    assert column("03/03/2025") == [date(2025, 3, 3)]


def test_an_open_date_order_is_refused_only_where_the_column_is_used(write):
    path = write("sold,n / 03/04/2025,1 / 05/06/2025,2")
    assert ob.pivot(path, measure="sum:n").tables["cells"]["sum:n"].item() == 3
    for use in (ob.read, lambda path: ob.pivot(path, rows="sold.month"), ob.report):
        with pytest.raises(ob.InputError, match=r"'sold'.*--date-order"):
            use(path)
    assert any("--date-order" in finding for finding in ob.profile(path).findings)


def test_another_column_can_settle_the_convention(write):
    frame = ob.read(write("a;b;x;y / 03/04/2025;25/04/2025;1.234;2,5"))
    assert frame.row(0) == (date(2025, 4, 3), date(2025, 4, 25), 1234, 2.5)


def test_a_lone_mark_is_open_in_a_semicolon_file_only(column):
    assert column("1.234") == [1.234]
    assert column("1.234", separator=";", decimal=",") == [1234]
    assert column("1.234", "1.5", separator=";") == [1.234, 1.5]
    for cell in ("1.234", "1,234"):
        with pytest.raises(ob.InputError, match="--decimal"):
            column(cell, separator=";")


def test_spellings_of_a_category_become_its_commonest_one(write):
    table = read_table(
        write("a,b / 1,Yes / 2,yes / 3, YES / 4,Yes / 5,no / 6,cafe\u0301 / 7,café / 8,café"), {}
    )
    assert table.frame["b"].to_list() == ["Yes"] * 4 + ["no"] + ["café"] * 3
    assert any("was read as" in note for note in table.notes)


def test_a_word_among_numbers_is_named_and_can_be_blanked(write):
    path = write("k,n / a,1 / b,2 / c,about 3 / d,4 / e,5 / f,6")
    with pytest.raises(ob.InputError, match=r"'about 3'.*--kind"):
        ob.pivot(path, measure="sum:n")
    result = ob.pivot(path, measure="sum:n", kind={"N": "number"})
    assert result.tables["cells"]["sum:n"].item() == 18
    assert "1 cell such as 'about 3'" in result.notes[0]


def test_kinds(write):
    rows = [
        f"{n},C-{n % 5},{n * 7},{'ab'[n % 2]},{('low', 'high', 'medium')[n % 3]},this is line {n} "
        "of some text"
        for n in range(1, 21)
    ]
    table = read_table(write("\n".join(["row,customer_id,amount,group,risk,comment", *rows])), {})
    kinds = [table.kind(name) for name in table.frame.columns]
    assert kinds == ["identifier", "identifier", "number", "category", "ordered", "text"]


def test_a_late_value_decides_the_kind(write):
    frame = ob.read(write("n / " + "1\n" * 30_000 + "2.4"))
    assert ob.profile(frame).tables["columns"]["sum"].item() == 30002.4


_CELLS = st.sampled_from(
    ["", "NA", "1", "20", "2.5", "1.234", "1,5", "007", "$3", "4%", "Yes", "yes", "true", "x y",
     "03/04/2025", "25/04/2025", "04/25/2025", "2025-01-02", "2025-01-02 03:04"]
)  # fmt: skip


@given(
    st.lists(_CELLS, min_size=1, max_size=3).flatmap(
        lambda few: st.lists(st.sampled_from(few), min_size=1, max_size=12)
    )
)
def test_reading_in_many_small_batches_gives_the_same_as_in_one(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("batches") / "data.csv"
    path.write_text("k,v\n" + "".join(f'k{at},"{cell}"\n' for at, cell in enumerate(cells)))
    whole = read_table(path, {})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", 12)
        pieces = read_table(path, {})
    assert pieces.frame.schema == whole.frame.schema
    assert pieces.frame.rows() == whole.frame.rows()
    assert pieces.about("v") == whole.about("v")


def test_a_dataframe_keeps_its_types():
    frame = pl.DataFrame({"version": ["1.10", "1.1"], "x": [1.0, float("nan")]})
    assert ob.read(frame).rows() == [("1.10", 1.0), ("1.1", None)]
    assert (
        ob.read(frame.to_pandas()).rows()
        == ob.read(frame.to_arrow()).rows()
        == ob.read(frame).rows()
    )
