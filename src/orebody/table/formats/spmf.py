"""SPMF's files of sequences: a line each, with `-1` after each event and `-2` at the end."""

import re
from collections.abc import Iterator

import polars as pl

from orebody.core.errors import InputError
from orebody.table.formats.text import TextFile

_COMMENT = r"^\s*[@#%]"
_SEQUENCE = r"^\s*(?:(?:<\d+>\s+)?(?:[^\s<-]\S*\s+)+-1(?:\s+|$))*(?:-2)?\s*$"
_NAME = r"^@ITEM=([^=]+)=(.*?)\s*$"


def holds_sequences(head: str) -> bool:
    lines = (line for line in head.splitlines() if line.strip() and not re.match(_COMMENT, line))
    first = next(lines, "").split()
    is_converted = head.startswith("@CONVERTED_FROM_TEXT") and "@ITEM=-1=" in head
    return first[-2:] == ["-1", "-2"] or (is_converted and not first)


def sequence_batches(file: TextFile) -> Iterator[pl.DataFrame]:
    """A row for each item: its sequence, its time and itself. Untimed events count from 1."""
    lines = pl.Series("line", [block.decode() for block in file.blocks()]).str.strip_suffix("\n")
    lines = lines.str.split("\n").explode()
    names = lines.str.extract_groups(_NAME).struct.unnest().drop_nulls()
    is_sequence = ~lines.str.contains(_COMMENT) & lines.str.contains(r"\S")
    if (is_wrong := is_sequence & ~lines.str.contains(_SEQUENCE)).any():
        raise InputError(
            f"Line {is_wrong.arg_true()[0] + 1:,} of {file.path.name} is no sequence. Each event "
            "is its items and then -1, and the line ends in -2."
        )
    words = lines.filter(is_sequence).str.extract_all(r"\S+").alias("item").to_frame()
    words = words.with_row_index("sequence", 1).explode("item")
    item = pl.col("item")
    stamp = item.str.extract(r"^<(\d+)>$").cast(pl.Int64, strict=False)
    time = (
        stamp.forward_fill()
        .over("sequence")
        .fill_null((item == "-1").cum_sum().over("sequence") + 1)
    )
    rows = words.select(pl.col("sequence").cast(pl.Int64), time.cast(pl.Int64).alias("time"), item)
    rows = rows.filter(~item.is_in(["-1", "-2"]), stamp.is_null())
    if names.height:
        yield rows.with_columns(item.replace(dict(names.rows())))
    else:
        are_numbers = rows["item"].str.contains(r"^(0|[1-9]\d{0,17})$").all()
        yield rows.cast({"item": pl.Int64}) if are_numbers else rows
