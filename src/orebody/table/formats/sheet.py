"""What every format hands to the reader."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from orebody.core.files import scratch_folder
from orebody.core.names import distinct_names

MOST_COLUMNS = 20_000


@dataclass(frozen=True)
class Sheet:
    """One table of one file, which can be streamed as often as needed.

    `batches` yields at least one frame, and the same frames each time.
    """

    name: str
    batches: Callable[[], Iterator[pl.DataFrame]]
    typed_by_hand: bool = False  # text cells may be numbers or dates, and a total row may close it
    untyped: frozenset[str] = (
        frozenset()
    )  # otherwise, the text columns that may be numbers or dates
    separator: str = ""
    unnamed: frozenset[str] = frozenset()  # columns to drop if they turn out to be empty
    choices: tuple[str, ...] = ()  # the tables that it was picked from by size, itself first
    notes: dict[str, str] = field(default_factory=dict)  # by topic, so a second pass adds none


def column_names(labels: Iterable[str]) -> list[str]:
    """A usable name for each label, and no two alike."""
    return distinct_names(_column_name(label, at) for at, label in enumerate(labels, 1))


def _column_name(label: str, position: int) -> str:
    # Polars takes `*` and `^...$` for patterns wherever a name is given.
    is_pattern = label == "*" or re.fullmatch(r"\^.*\$", label)
    return f"({label})" if is_pattern else label or f"column{position}"


def as_text(name: str, values: Iterable[object]) -> pl.Series:
    """A database's values as text cells, with binary ones in hexadecimal."""
    cells = [
        value
        if value is None or isinstance(value, str)
        else value.hex()
        if isinstance(value, bytes)
        else str(value)
        for value in values
    ]
    return pl.Series(name, cells, pl.String)


def spooled(batches: Iterator[pl.DataFrame]) -> Callable[[], Iterator[pl.DataFrame]]:
    """Keeps the batches on disk. Asked twice, a live database may give other rows."""
    folder = scratch_folder()
    count = 0
    for batch in batches:
        batch.write_parquet(Path(folder.name, str(count)), compression="lz4", statistics=False)
        count += 1
    return lambda: (pl.read_parquet(Path(folder.name, str(at)), glob=False) for at in range(count))
