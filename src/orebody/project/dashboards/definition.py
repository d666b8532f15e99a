"""What a dashboard's file says."""

import math
import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from orebody.core.errors import InputError, SettingError
from orebody.core.names import suggest
from orebody.core.words import quoted
from orebody.core.yaml_file import explained, first_problem
from orebody.cube.charting.names import ChartType
from orebody.warehouse.definition import Names

COLUMNS = 12
MOST_TILES, MOST_HEIGHT = 60, 16

_MEANT_AS_NUMBER = re.compile(r"\W*\d[\d,. ]*[kKmM]?")


def number_in(value: object) -> float | None:
    """`35%` is 0.35. A comma is refused, since 1,500 means two things."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%") + "e-2" * text.endswith("%"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _number_if_one(value: object) -> object:
    return value if (number := number_in(value)) is None else number


def _target(value: object) -> object:
    if isinstance(value, str) and number_in(value) is None and _MEANT_AS_NUMBER.fullmatch(value):
        raise ValueError("write a number in plain digits, such as 1500000")
    return _number_if_one(value)


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Width = Annotated[int, Field(ge=1, le=COLUMNS)]
Height = Annotated[int, Field(ge=1, le=MOST_HEIGHT)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    title: str = ""


class Sliced(_Part):
    cube: str | None = None  # by default the dashboard's
    where: Names = []
    ignore: Names = []  # levels whose shared filters do not apply


class Measured(Sliced):
    formula: dict[str, str] = {}
    good: Names = []  # thresholds, such as margin>=35%
    warn: Names = []
    bad: Names = []


class Kpi(Measured):
    measure: str
    target: Annotated[float | str | None, BeforeValidator(_target)] = None
    better: Annotated[Literal["higher", "lower"], BeforeValidator(_lower)] = "higher"
    compare: Annotated[Literal["year", "previous", "none"] | None, BeforeValidator(_lower)] = None
    tolerance: Annotated[float, BeforeValidator(_number_if_one), Field(ge=0, le=1)] = 0.05


class Tile(_Part):
    type: Annotated[str, BeforeValidator(_lower)]
    note: str = ""
    width: Width = 6
    height: Height = 4


class KpiTile(Kpi, Tile):
    width: Width = 3
    height: Height = 2


class Scorecard(Tile):
    perspectives: dict[str, Annotated[list[Kpi], Field(min_length=1, max_length=20)]] = Field(
        min_length=1, max_length=10
    )

    @property
    def kpis(self) -> list[Kpi]:
        return [kpi for each in self.perspectives.values() for kpi in each]


class PivotTile(Measured, Tile):
    """A table or a chart. Its settings are the options of `pivot`."""

    measure: Names = []
    rows: Names = []
    columns: Names = []
    totals: bool = False
    sort: str | None = None
    ascending: bool = False
    top: Annotated[int, Field(ge=1)] | None = None
    others: bool = True
    having: Names = []
    query: str | None = None
    bands: str | None = None


class AnalysisTile(Sliced, Tile):
    analysis: str
    file: str | None = None
    options: dict[str, Any] = {}
    show: str = "findings"
    top: Annotated[int, Field(ge=1, le=100)] = 10  # findings, or rows of a table

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if self.file and (self.cube or self.where):
            raise ValueError("a tile of a file has no cube, and its where goes in its options")
        if "as_of" in self.options:
            raise ValueError("all tiles show one snapshot, so as_of is no option here")
        return self


class TextTile(Tile):
    text: str = ""
    height: Height = 2


class BrokenTile(Tile):
    """Stands in for one that cannot be read, so that the others still show."""

    problem: str
    height: Height = 2


_TYPES: dict[str, type[Tile]] = {
    "kpi": KpiTile,
    "scorecard": Scorecard,
    "analysis": AnalysisTile,
    "text": TextTile,
    **dict.fromkeys(["table", "chart", *get_args(ChartType)], PivotTile),
}


class Dashboard(_Part):
    note: str = ""
    cube: str
    filters: Names = []  # the levels that readers can filter by
    where: Names = []  # how those start out
    for_each: str | None = None  # it is about one member of this level at a time
    today: Annotated[str | None, BeforeValidator(lambda day: day and str(day))] = None
    open_to_all: bool = False  # accounts with a row filter see it too
    owner: str = ""
    tiles: Annotated[list[Any], BeforeValidator(lambda tiles: tiles or [])] = Field(
        [], max_length=MOST_TILES
    )


def dashboard_of(content: Any) -> Dashboard:
    """Its tiles are left as they are, for `tile_of`."""
    if not isinstance(content, dict):
        raise SettingError("A dashboard needs cube: and tiles:.")
    try:
        return Dashboard.model_validate(content)
    except ValidationError as error:
        raise explained(first_problem(error), Dashboard.model_fields) from None


def tile_of(content: Any, at: int) -> Tile:
    named = _lower(content.get("type")) if isinstance(content, dict) else None
    if not isinstance(named, str):
        raise SettingError("A tile needs a type, such as kpi, bar or table.", "tiles", at)
    if named not in _TYPES:
        hint = suggest(named, _TYPES)
        raise SettingError(f"There is no type of tile {quoted(named)}. {hint}", "tiles", at, "type")
    try:
        return _TYPES[named].model_validate(content)
    except ValidationError as error:
        problem = first_problem(error)
        known = Kpi if "perspectives" in problem["loc"][:-1] else _TYPES[named]
        raise explained(problem, known.model_fields, "tiles", at) from None


def require_small(content: Any, most: int = 20_000) -> None:
    """A few YAML aliases can stand for billions of values."""
    waiting = [content]
    for _ in range(most):
        if not waiting:
            return
        part = waiting.pop()
        waiting += (
            part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        )
    raise InputError(f"A dashboard may hold {most:,} settings.")
