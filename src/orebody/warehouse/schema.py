"""What a snapshot holds: its tables, and the definition that made them, with real column names."""

from dataclasses import dataclass

from orebody.core.words import NUMBER, Format
from orebody.table import sql
from orebody.table.kinds import Kind
from orebody.warehouse.definition import Cube, Dimension

KEY = "_key"  # a dimension's surrogate key
UNKNOWN_KEY = 0
VALID_FROM, VALID_TO, CURRENT = "_valid_from", "_valid_to", "_current"


def key_to(dimension: str) -> str:
    """The column of the facts that holds a dimension's surrogate key."""
    return f"_{dimension}_key"


@dataclass(frozen=True)
class StoredColumn:
    type: sql.Type
    places: int | None = None  # a number with this many decimals adds up exactly
    format: Format = NUMBER
    kind: Kind | None = None  # where the user stated it
    order: tuple[str, ...] = ()


Columns = dict[str, StoredColumn]


@dataclass(frozen=True)
class Schema:
    name: str
    tables: dict[str, Columns]  # without the warehouse's own columns, which start with "_"
    dimensions: dict[str, Dimension]
    cubes: dict[str, Cube]
