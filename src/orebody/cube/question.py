"""A question to a cube as plain values, and as the text that a link or a dashboard holds."""

import json
import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl, urlencode

from pydantic import TypeAdapter, ValidationError

from orebody.core.errors import InputError
from orebody.core.words import quoted
from orebody.table.conditions import Condition

_SIGNS = {"is": "=", "not": "!=", "under": "<", "max": "<=", "over": ">", "min": ">=", "has": "~"}
_WORDS = {sign: word for word, sign in _SIGNS.items()}
_FILTER = re.compile(rf"({'|'.join(_SIGNS)})(\d{{0,4}})\.(.*)", re.DOTALL)
_STRUCTURED = ("having", "formulas", "groups", "bins", "what_if")


@dataclass(frozen=True)
class Group:
    """Members of a level that count as one, in the level `LEVEL.group`."""

    level: str
    name: str
    members: tuple[str, ...]


@dataclass(frozen=True)
class Bins:
    """Ranges of a number, in the level `COLUMN.bin`."""

    column: str
    edges: tuple[float, ...] = ()
    width: float | None = None


@dataclass(frozen=True)
class WhatIf:
    name: str  # of a measure or a column
    factor: Decimal
    conditions: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class Question:
    measures: tuple[str, ...] = ()
    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    totals: bool = False
    all_totals: bool = False
    sort: str | None = None
    ascending: bool = False
    top: int | None = None
    others: bool = True
    having: tuple[Condition, ...] = ()
    formulas: tuple[tuple[str, str], ...] = ()
    groups: tuple[Group, ...] = ()
    bins: tuple[Bins, ...] = ()
    what_if: tuple[WhatIf, ...] = ()
    today: str | None = None

    def to_text(self, cube: str) -> str:
        """`cube=sales&measures=revenue&rows=country&min.year=2024`, safe in a URL."""
        return urlencode([("cube", cube), *self._pairs()], safe=":")

    def _pairs(self) -> Iterator[tuple[str, str]]:
        for setting in fields(self):
            name, value = setting.name, getattr(self, setting.name)
            if name == "conditions":
                for each in self.conditions:
                    yield f"{_WORDS[each.operator]}{each.group or ''}.{each.name}", each.value
            elif name in _STRUCTURED:
                for each in value:
                    plain = each if isinstance(each, tuple) else astuple(each)
                    yield (
                        name,
                        json.dumps(plain, default=str, ensure_ascii=False, separators=(",", ":")),
                    )
            elif isinstance(value, tuple):
                yield from ((name, each) for each in value)
            elif value != setting.default:
                yield name, str(value).lower() if isinstance(value, bool) else str(value)


def from_text(text: str) -> tuple[str | None, Question]:
    """The cube that the text names, and its question. The text may be a whole link."""
    defaults = {setting.name: setting.default for setting in fields(Question)}
    given: dict[str, Any] = {}
    try:
        for key, value in parse_qsl(text.rpartition("?")[2], True, strict_parsing=True):
            if match := _FILTER.fullmatch(key):
                condition = Condition(match[3], _SIGNS[match[1]], value, int(match[2] or 0))
                given.setdefault("conditions", []).append(condition)
            elif key != "cube" and key not in defaults:
                raise ValueError(f"it has no part {quoted(key)}")
            elif defaults.get(key) == ():
                item = _structure(key, json.loads(value)) if key in _STRUCTURED else value
                given.setdefault(key, []).append(item)
            else:
                given[key] = value
        return given.pop("cube", None), TypeAdapter(Question).validate_python(given)
    except ValidationError as error:
        reason = f"its part {quoted(error.errors()[0]['loc'][0])} is wrong"
    except (ValueError, TypeError, RecursionError) as error:
        reason = str(error)
    raise InputError(f"Cannot read the query {quoted(text)}: {reason}.")


def _structure(setting: str, values: list[Any]) -> Any:
    def named(kind: type, values: list[Any]) -> dict[str, Any]:
        return dict(zip((each.name for each in fields(kind)), values, strict=True))

    if setting == "formulas":
        return values
    found = named(
        {"having": Condition, "groups": Group, "bins": Bins, "what_if": WhatIf}[setting], values
    )
    if setting == "what_if":
        found["conditions"] = [named(Condition, each) for each in found["conditions"]]
    return found
