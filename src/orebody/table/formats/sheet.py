"""What every format hands to the reader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import polars as pl

from orebody.table.table import Column

MOST_COLUMNS = 20_000


@dataclass(frozen=True)
class Sheet:
    """One table of one file, which can be streamed as often as needed.

    `batches` yields at least one frame, and the same frames each time.
    """

    name: str
    batches: Callable[[], Iterator[pl.DataFrame]]
    typed_by_hand: bool = False  # text cells may be numbers or dates, and a total row may close it
    separator: str = ""
    declared: dict[str, Column] = field(default_factory=dict)
    unnamed: frozenset[str] = frozenset()  # columns to drop if they turn out to be empty
    notes: dict[str, str] = field(default_factory=dict)  # by topic, so a second pass adds none
