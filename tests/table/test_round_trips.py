"""What is written in a format comes back from it."""

from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import orebody as ob

# Text that a reader may not take for anything else: reading trims it and merges letter case.
TEXT = st.tuples(
    st.sampled_from(["x", "=", "'=", "@", "é", '"', "{", "%", "'"]),
    st.text("ab,;|\t\n\\'\" ?😀", max_size=5),
).map(
    lambda parts: (
        f"{parts[0]}{parts[1]}z".replace(" ", "_ ").replace("\t", "t\t").replace("\n", "n\n")
    )
)
MOMENTS = st.datetimes(datetime(1901, 1, 1), datetime(2100, 1, 1)).map(
    lambda each: each.replace(microsecond=0, second=1, fold=0)
)
COLUMNS = {
    "whole": (pl.Int64, st.integers(-(2**63), 2**63 - 1)),
    "money": (pl.Float64, st.integers(-(10**11), 10**11).map(lambda cents: cents / 100)),
    "tiny": (pl.Float64, st.integers(1, 10**9).map(lambda digits: float(f"{digits}e-30"))),
    "flag": (pl.Boolean, st.booleans()),
    "on": (pl.Date, st.dates(date(1700, 1, 1), date(2200, 1, 1))),
    "at": (pl.Datetime("us"), MOMENTS),
    "zoned": (pl.Datetime("us", "UTC"), MOMENTS.map(lambda each: each.replace(tzinfo=UTC))),
    "padded": (pl.String, st.integers(0, 999).map(lambda number: f"0{number}")),
    "=words, 'quoted'": (pl.String, TEXT),
}


@st.composite
def frames(draw):
    rows = draw(st.integers(1, 6))
    columns = [pl.Series("key", [f"row {at}" for at in range(rows)])]
    for name in draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, unique=True)):
        dtype, values = COLUMNS[name]
        columns.append(
            pl.Series(name, draw(st.lists(st.none() | values, min_size=rows, max_size=rows)), dtype)
        )
    return pl.DataFrame(columns)


@pytest.mark.parametrize(
    "suffix", [".csv", ".tsv.gz", ".xlsx", ".parquet", ".json", ".jsonl", ".arff", ".sqlite"]
)
@settings(max_examples=40)
@given(frames())
def test_round_trip(tmp_path_factory, suffix, frame):
    path = tmp_path_factory.mktemp("trip") / f"table{suffix}"
    ob.convert(frame, path)
    if suffix == ".arff":  # it has no booleans, only categories
        frame = frame.cast({pl.Boolean: pl.String})
    assert ob.read(path).to_dicts() == frame.to_dicts()


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet", ".arff", ".sqlite"])
def test_every_digit_of_a_float_survives(tmp_path, suffix):
    frame = pl.DataFrame({"x": [1 / 3, 5e-324, 1.7976931348623157e308, -0.1 - 0.2]})
    ob.convert(frame, tmp_path / f"table{suffix}")
    assert ob.read(tmp_path / f"table{suffix}").equals(frame)


@pytest.mark.parametrize("values", [["a;b", "c;d"], ["a,b", "c,d"], [1, None, 5]])
def test_a_table_of_one_column(tmp_path, values):
    ob.convert(pl.DataFrame({"v": values}), tmp_path / "table.csv")
    assert ob.read(tmp_path / "table.csv").to_dict(as_series=False) == {"v": values}


def test_convert_never_writes_over_its_input(write, command):
    path = write("a;b / x;1,5")
    assert "is the input" in command("convert", path, path, status=2)
    assert "End its name in .csv" in command("convert", path, path.with_suffix(".html"), status=2)
    command("convert", path, path.with_suffix(".json"), "--where", "a=x")
    assert path.with_suffix(".json").read_text() == '[\n{"a":"x","b":1.5}\n]\n'
