"""What a project file says: its sources, dimensions and cubes."""

from collections.abc import Collection
from typing import Annotated, Required, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    model_validator,
    with_config,
)

from orebody.core.errors import SettingError
from orebody.core.names import distinct_names, suggest
from orebody.core.words import Style, listing, quoted
from orebody.table.options import ReadOptions
from orebody.table.sql import AGGREGATIONS

_STRICT = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def _one_or_more(value: object) -> object:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


Columns = Annotated[list[str], BeforeValidator(_one_or_more)]


class _Part(BaseModel):
    model_config = _STRICT


@with_config(_STRICT)
class Source(ReadOptions):
    path: Required[str]


class History(_Part):
    changed_at: str


class Dimension(_Part):
    """With a `key`, a table that facts look up. Without one, columns of the facts' own rows."""

    source: str
    key: Columns = []
    hierarchy: Columns = []
    attributes: Columns = []
    history: History | None = None

    @property
    def levels(self) -> list[str]:
        return list(dict.fromkeys([*self.key, *self.hierarchy, *self.attributes]))


class Measure(_Part):
    sum: str | None = None
    count: str | None = None
    mean: str | None = None
    min: str | None = None
    max: str | None = None
    median: str | None = None
    distinct: str | None = None
    formula: str | None = None
    format: Style | None = None

    @model_validator(mode="after")
    def _has_one_definition(self) -> Self:
        if len(self.model_dump(exclude={"format"}, exclude_none=True)) != 1:
            choices = listing([*AGGREGATIONS, "formula"], most=9, joiner="or")
            raise ValueError(f"A measure needs exactly one of {choices}")
        return self

    @property
    def definition(self) -> tuple[str, str]:
        """Its aggregation, or "formula", and its expression."""
        return next(iter(self.model_dump(exclude={"format"}, exclude_none=True).items()))


def _as_mapping(value: object) -> object:
    return dict.fromkeys(map(str, value)) if isinstance(value, list) else value


class Cube(_Part):
    source: str
    key: Columns = []
    date: str | None = None
    dimensions: Annotated[dict[str, Columns], BeforeValidator(_as_mapping)] = {}
    attributes: Columns = []
    measures: dict[str, Measure] = {}


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"{quoted(name)} is not a time zone such as Europe/Berlin") from None
    return name


class Calendar(_Part):
    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None


class Definition(_Part):
    name: str = ""
    calendar: Calendar = Calendar()
    sources: dict[str, Source]
    dimensions: dict[str, Dimension] = {}
    cubes: dict[str, Cube]

    def check_references(self) -> None:
        """Raises on the first name that points nowhere. Columns are checked once they are read."""
        tables = [*self.cubes, *self.dimensions]
        for name, distinct in zip(tables, distinct_names(tables), strict=True):
            if name != distinct or not name.strip() or "/" in name:
                section = "dimensions" if name in self.dimensions else "cubes"
                message = (
                    f"{quoted(name)} cannot name a table: each cube and dimension needs a name of "
                    "its own, without a slash."
                )
                raise SettingError(message, section, name)
        for name, dimension in self.dimensions.items():
            _require(dimension.source, self.sources, "source", "dimensions", name, "source")
            if not dimension.levels:
                raise SettingError(
                    f"Dimension {quoted(name)} names no columns.", "dimensions", name
                )
            if dimension.history and not dimension.key:
                raise SettingError(
                    "A dimension with history needs a key.", "dimensions", name, "history"
                )
        for name, cube in self.cubes.items():
            _require(cube.source, self.sources, "source", "cubes", name, "source")
            for used in cube.dimensions:
                _require(used, self.dimensions, "dimension", "cubes", name, "dimensions", used)
                if problem := self._join_problem(cube, used):
                    raise SettingError(problem, "cubes", name, "dimensions", used)

    def _join_problem(self, cube: Cube, name: str) -> str | None:
        dimension, columns = self.dimensions[name], cube.dimensions[name]
        if not dimension.key and (columns or dimension.source != cube.source):
            return (
                f"Dimension {quoted(name)} has no key, so it must come from the cube's own source "
                "and be listed without columns."
            )
        if columns and len(columns) != len(dimension.key):
            return (
                f"Name one column of the cube for each in the key of {quoted(name)}: "
                f"{listing(dimension.key)}."
            )
        if dimension.history and not cube.date:
            return (
                f"Dimension {quoted(name)} has history, so the cube needs a date to pick each "
                "version by."
            )
        return None


def _require(name: str, known: Collection[str], what: str, *keys: str) -> None:
    if name not in known:
        raise SettingError(
            f"No {what} {quoted(name)} is defined. {suggest(name, known)}".strip(), *keys
        )
