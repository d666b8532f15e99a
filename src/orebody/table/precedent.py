"""How earlier files of a table were read, so that a later one is read alike without them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from orebody.table.kinds import Kind


@dataclass(frozen=True)
class Reading:
    """What the text cells of one column have turned out to be."""

    kind: Kind
    conventions: tuple[str, ...] = ()  # the decimal marks or date orders that are still possible
    unit: str = ""
    is_zoned: bool | None = None  # whether its times name their zone
    has_plain_numbers: bool = False


@dataclass(frozen=True, eq=False)
class Precedent:
    """A scan that is given one lets its sheets differ in their columns, and takes them all."""

    names: Sequence[str] = ()
    renames: Mapping[str, str] = field(default_factory=dict)  # from a sheet's name to the table's
    readings: Mapping[str, Reading] = field(default_factory=dict)
    spellings: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # `spelling` and `count`
    spellings_last: bool = True  # even one that these files no longer have
