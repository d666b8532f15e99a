"""What a snapshot holds: its tables, and the definition that made them, with real column names."""

from dataclasses import dataclass, field

from orebody.table.calendar import Grain
from orebody.warehouse.columns import Columns
from orebody.warehouse.definition import Calendar, Cube, Dimension

KEY = "_key"  # a dimension's surrogate key
UNKNOWN_KEY = 0
VALID_FROM, VALID_TO, CURRENT = "_valid_from", "_valid_to", "_current"
LOAD = "_load"  # the number of the load that a row came with; queries do not see it
RULE, FILE = "_rule", "_file"  # why a row was set aside, and where it came from
CALENDAR = "calendar"
AGGREGATE = "aggregate/"  # starts the name of each one's table


def key_to(dimension: str) -> str:
    """The column of the facts that holds a dimension's surrogate key."""
    return f"_{dimension}_key"


def in_utc(column: str) -> str:
    return f"{column}_utc"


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
class Level:
    """A column that an aggregate is grouped by. A date is held as the first day of its period."""

    table: str
    column: str
    grain: Grain | None = None


@dataclass(frozen=True)
class Aggregate:
    """A cube's facts summed by some levels. Its columns are `TABLE.COLUMN`, then one for a call."""

    cube: str
    name: str
    levels: list[Level]
    calls: list[str]  # as SQL over the facts
    rows: int

    @property
    def table(self) -> str:
        return f"{AGGREGATE}{self.cube}/{self.name}"

    @staticmethod
    def column_at(place: int) -> str:
        return f"sum{place}"

    def column_of(self, call: str) -> str:
        return self.column_at(self.calls.index(call))


@dataclass(frozen=True)
class Aggregates:
    stored: list[Aggregate] = field(default_factory=list)
    basis: str = ""  # a digest of the settings and the questions that they were picked for,
    facts: int = 0  # and how many facts there then were


@dataclass(frozen=True)
class Schema:
    name: str
    tables: dict[str, Columns]  # without the warehouse's own columns, which start with "_"
    dimensions: dict[str, Dimension]
    cubes: dict[str, Cube]
    calendar: Calendar = field(default_factory=Calendar)
    sources: dict[str, SourceSummary] = field(default_factory=dict)
    aggregates: dict[str, Aggregates] = field(default_factory=dict)  # by cube
