"""What a snapshot holds: its tables, and the definition that made them, with real column names."""

from dataclasses import dataclass, field

from orebody.warehouse.columns import Columns
from orebody.warehouse.definition import Calendar, Cube, Dimension

KEY = "_key"  # a dimension's surrogate key
UNKNOWN_KEY = 0
VALID_FROM, VALID_TO, CURRENT = "_valid_from", "_valid_to", "_current"
LOAD = "_load"  # the number of the load that a row came with; queries do not see it
RULE, FILE = "_rule", "_file"  # why a row was set aside, and where it came from
CALENDAR = "calendar"


def key_to(dimension: str) -> str:
    """The column of the facts that holds a dimension's surrogate key."""
    return f"_{dimension}_key"


def set_aside_of(table: str) -> str:
    return f"{table}_set_aside"


def rows_table(dimension: str) -> str:
    """The rows that a dimension is made from. Only builds read a table with a slash in its name."""
    return f"rows/{dimension}"


@dataclass(frozen=True)
class SourceSummary:
    place: str  # never with a password
    description: str = ""


@dataclass(frozen=True)
class Schema:
    name: str
    tables: dict[str, Columns]  # without the warehouse's own columns, which start with "_"
    dimensions: dict[str, Dimension]
    cubes: dict[str, Cube]
    calendar: Calendar = field(default_factory=Calendar)
    sources: dict[str, SourceSummary] = field(default_factory=dict)
