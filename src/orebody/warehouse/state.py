"""What a snapshot remembers for the next build, and what it says of the build that made it."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime

from pydantic_core import to_json

from orebody.table.precedent import Reading
from orebody.warehouse.columns import Columns


def digest_of(*settings: object) -> str:
    return hashlib.sha256(to_json(settings)).hexdigest()[:32]


@dataclass(frozen=True)
class Load:
    """One content of one file or database table. Each stored row bears its load's number."""

    source: str
    name: str
    digest: str
    shaping: str  # a digest of all that its rows were read and cleaned under
    columns: list[str]
    loaded_at: datetime
    modified_at: datetime | None = None


@dataclass(frozen=True)
class SourceState:
    reading: str = ""  # digests of the settings that decide kinds,
    shaping: str = ""  # of those and the recipe,
    settings: str = ""  # and of those and the files that the recipe reads
    keep: bool | None = None
    loads: list[int] = field(default_factory=list)  # that it holds now, earliest first
    readings: dict[str, Reading] = field(default_factory=dict)
    raw: Columns = field(default_factory=dict)  # before the recipe
    relearned: int = 0  # how many times
    sheet: str = ""  # that was chosen for its size, with none named
    learned: dict[str, str] = field(default_factory=dict)  # each step as written and as learned
    columns: Columns = field(default_factory=dict)


@dataclass(frozen=True)
class Segment:
    """All the stored rows of some loads: one file, and one more if rows were set aside."""

    rows: dict[int, int]  # by load, in both files
    path: str
    set_aside: str | None = None


@dataclass(frozen=True)
class TableState:
    owner: str  # the cube, dimension or lookup source that users know it by
    settings: str = ""  # digests of what decides its rows,
    derivation: str = ""  # and of what decides its lookups, keys and rules
    columns: Columns = field(default_factory=dict)  # its own, without lookups
    segments: list[Segment] = field(default_factory=list)
    overruled: list[int] = field(default_factory=list)  # loads that lost rows to another's key
    kept: int = 0  # rows that no source holds any more
    filtered: list[int] = field(default_factory=list)  # loads whose removed keys are stored,
    filtered_by: list[str] = field(default_factory=list)  # and that key
    horizons: dict[str, datetime] = field(default_factory=dict)  # of purges, by the date's column
    last_key: int = 0  # of a dimension's surrogate keys


@dataclass(frozen=True)
class State:
    last_load: int = 0
    loads: dict[int, Load] = field(default_factory=dict)
    sources: dict[str, SourceState] = field(default_factory=dict)
    tables: dict[str, TableState] = field(default_factory=dict)


@dataclass(frozen=True)
class Tally:
    """Where the rows went that one build read for one table."""

    table: str
    role: str
    read: int = 0
    loaded: int = 0
    set_aside: int = 0
    removed: dict[str, int] = field(default_factory=dict)  # by step; below 0 where it adds rows
    replaced: int = 0  # stored rows that a row of their key took the place of
    deleted: int = 0  # stored rows that left with their source
    kept: int = 0
    rows: int = 0


@dataclass(frozen=True)
class Record:
    """What made a snapshot."""

    action: str
    tallies: list[Tally] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
