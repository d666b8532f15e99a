"""What a project file says. The docstrings and descriptions are the text of its JSON Schema."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
    with_config,
)

from orebody.core.words import Style, listing, quoted
from orebody.table.kinds import MONTHS
from orebody.table.options import ReadOptions
from orebody.table.sql import AGGREGATIONS

_DEFINITIONS = (*AGGREGATIONS, "percentile", "last", "formula")
_STRICT = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def _one_or_more(value: object) -> object:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def _as_pairs(value: Any) -> object:
    if isinstance(value, dict):
        return value
    return {str(name): name for name in _one_or_more(value)}  # type: ignore[attr-defined]


def _as_mapping(value: object) -> object:
    return dict.fromkeys(map(str, value)) if isinstance(value, list) else value


Names = Annotated[
    list[str], BeforeValidator(_one_or_more, json_schema_input_type=str | list[str] | None)
]
Pairs = Annotated[
    dict[str, str],
    BeforeValidator(_as_pairs, json_schema_input_type=str | list[str] | dict[str, str]),
]
Value = bool | int | float | datetime | date | str


def _about(text: str) -> Any:
    return Field(description=text)


class _Part(BaseModel):
    model_config = _STRICT


@with_config(_STRICT)
class Source(ReadOptions, total=False):
    """Files or a database that rows come from."""

    path: Annotated[Names, _about("A file, a folder or a glob, relative to the project file.")]
    url: Annotated[str, _about("A database address. ${NAME} is taken from the environment.")]
    rename: Annotated[dict[str, str], _about("New names for columns, as {old: new}.")]
    optional: Annotated[Names, _about("Columns that a file may lack. They are blank there.")]
    recipe: Annotated[str | list[Any], _about("Cleaning steps, or the YAML file that holds them.")]
    keep: Annotated[
        bool, _about("Whether rows that leave the source stay in the warehouse (a rolling export).")
    ]
    later_wins: Annotated[
        bool,
        _about(
            "Whether a row in a later file replaces one of its key in an earlier file. By default "
            "it does if the files' names differ only in a date or a number."
        ),
    ]
    description: str


class Lookup(_Part):
    """Columns taken from the one row of another source that matches."""

    source: Annotated[Names, _about("The source to look in. By default the lookup's name.")] = []
    on: Annotated[Pairs, Field(min_length=1), _about("The column of both, or {ours: theirs}.")]
    columns: Annotated[Pairs, Field(min_length=1), _about("What to take, or {theirs: new name}.")]


class Rule(_Part):
    """What every row must satisfy. A row that does not stops the build, or is set aside."""

    column: Names = []
    required: Annotated[bool, _about("The column may not be blank.")] = False
    min: Value | None = None
    max: Value | None = None
    one_of: list[Value] | None = None
    pattern: Annotated[str | None, _about("A regular expression for the whole value.")] = None
    test: Annotated[str | None, _about("An expression, such as shipped >= ordered.")] = None
    references: Annotated[str | None, _about("A dimension or lookup that must match.")] = None
    key: Annotated[bool, _about("The key is filled and unique. This always holds.")] = False
    set_aside: Annotated[bool, _about("Set such rows aside, and build without them.")] = False

    @model_validator(mode="after")
    def _is_one_rule(self) -> Self:
        if sum(map(bool, (self.column, self.test, self.references, self.key))) != 1:
            raise ValueError("A rule needs exactly one of column, test, references or key")
        limits = self.min, self.max, self.one_of, self.pattern
        if bool(self.column) != (self.required or any(each is not None for each in limits)):
            raise ValueError("column goes with required, min, max, one_of or pattern")
        return self


class _Table(_Part):
    source: Annotated[Names, Field(min_length=1), _about("The source of its rows, or several.")]
    description: str = ""
    key: Annotated[Names, _about("The columns that tell one row from another.")] = []
    lookups: dict[str, Lookup] = {}
    rules: list[Rule] = []
    order: Annotated[
        dict[str, list[str]], _about("The members of columns, in the order to show.")
    ] = {}
    descriptions: Annotated[dict[str, str], _about("What columns mean, for the catalog.")] = {}


class History(_Part):
    """Each row of the source is a version of its member, from the date in `changed_at`."""

    changed_at: str


class Dimension(_Table):
    """With a `key`, a table that facts look up. Without one, columns of the facts' own rows."""

    hierarchy: Annotated[Names, _about("Levels, from the widest to the finest.")] = []
    attributes: Names = []
    history: Annotated[
        History | bool, _about("Keep every version: true dates them by the build.")
    ] = False

    @property
    def levels(self) -> list[str]:
        return list(dict.fromkeys([*self.key, *self.hierarchy, *self.attributes]))

    @property
    def changed_at(self) -> str | None:
        return self.history.changed_at if isinstance(self.history, History) else None


class Measure(_Part):
    """A number for any set of facts."""

    sum: str | None = None
    count: str | None = None
    mean: str | None = None
    min: str | None = None
    max: str | None = None
    median: str | None = None
    distinct: str | None = None
    percentile: Annotated[str | None, _about("An expression, with at.")] = None
    at: Annotated[float | None, Field(ge=0, le=100), _about("Which percentile, such as 90.")] = None
    last: Annotated[str | None, _about("A balance: the sum of each thing's latest value.")] = None
    per: Annotated[
        Names | None, _about("The things that have a balance. By default the key less the date.")
    ] = None
    where: Annotated[Names, _about("Filters on the facts that count, such as channel=web.")] = []
    formula: Annotated[str | None, _about("An expression of other measures.")] = None
    format: Style | None = None
    description: str = ""

    @model_validator(mode="after")
    def _has_one_definition(self) -> Self:
        if len(self._definitions()) != 1:
            choices = listing(_DEFINITIONS, most=12, joiner="or")
            raise ValueError(f"A measure needs exactly one of {choices}")
        if (self.percentile is None) != (self.at is None):
            raise ValueError("percentile and at go together")
        if self.per is not None and self.last is None:
            raise ValueError("per goes with last")
        return self

    def _definitions(self) -> list[tuple[str, str]]:
        pairs = ((name, getattr(self, name)) for name in _DEFINITIONS)
        return [(name, text) for name, text in pairs if text is not None]

    @property
    def definition(self) -> tuple[str, str]:
        """Its aggregation, or "formula", and its expression."""
        return self._definitions()[0]

    @property
    def text(self) -> str:
        function, expression = self.definition
        function = function if self.at is None else f"p{self.at:g}"
        text = expression if function == "formula" else f"{function}({expression})"
        return f"{text} where {listing(self.where)}" if self.where else text


def _as_share(value: object) -> object:
    return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else value


class Cube(_Table):
    """Facts, what they are sliced by, and what is measured."""

    date: Annotated[str | None, _about("The column that dates a fact.")] = None
    dimensions: Annotated[
        dict[str, Names],
        BeforeValidator(_as_mapping, json_schema_input_type=list[str] | dict[str, Names]),
        _about("Each dimension, with the columns that hold its key if their names differ."),
    ] = {}
    attributes: Names = []
    measures: dict[str, Measure] = {}
    groups: Annotated[
        dict[str, dict[str, Names]],
        _about("For a level, the members of each group. They make the level LEVEL.group."),
    ] = {}
    bins: Annotated[
        dict[str, list[float] | float],
        _about("For a number, the edges of its ranges or their width. They make COLUMN.bin."),
    ] = {}
    grain: Annotated[
        Literal["day", "week", "month", "quarter", "year"] | None,
        _about("The period that a fact stands for. By default a month if every date starts one."),
    ] = None
    aggregates: Annotated[
        list[Names], _about("Sets of levels to keep sums by, beyond the picked ones.")
    ] = []
    aggregate_budget: Annotated[
        float,
        BeforeValidator(_as_share, json_schema_input_type=str | float),
        Field(ge=0, le=1),
        _about("How many rows the picked aggregates may have, as a share of the facts."),
    ] = 0.05


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"{quoted(name)} is not a time zone such as Europe/Berlin") from None
    return name


def _month_number(month: object) -> int:
    for number, name in enumerate(MONTHS, 1):
        if str(month).strip().lower() in (name, name[:3], str(number)):
            return number
    raise ValueError(f"{quoted(month)} is not a month such as April")


class Calendar(_Part):
    """How dates fall into periods."""

    fiscal_year_starts: Annotated[
        int | None,
        BeforeValidator(_month_number, json_schema_input_type=str | int),
        _about("The first month of the fiscal year, such as April."),
    ] = None
    timezone: Annotated[
        Annotated[str, AfterValidator(_known_zone)] | None,
        _about("The zone in which times that name theirs are stored. By default UTC."),
    ] = None

    @property
    def fiscal_shift(self) -> int | None:
        return self.fiscal_year_starts and (13 - self.fiscal_year_starts) % 12


class Definition(_Part):
    """An Orebody project: its sources, dimensions and cubes."""

    name: str = ""
    calendar: Calendar = Calendar()
    sources: dict[str, Source]
    dimensions: dict[str, Dimension] = {}
    cubes: dict[str, Cube]
