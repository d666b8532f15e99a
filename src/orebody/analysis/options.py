"""Declaring an analysis's options once, for Python, the command, the docs and forms."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

import pydantic
from pydantic import BeforeValidator, Field
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from orebody.core.errors import InputError
from orebody.core.names import suggest
from orebody.table.options import ReadOptions


def option(text: str, *, picks: str | None = None, alone: int | None = None, **limits: Any) -> Any:
    """The help of an option. `picks` says what it names: a "column", a "level" or a "measure".

    `alone` is the value of a number option that is given as a bare flag.
    """
    extra: Any = {name: value for name, value in (("picks", picks), ("alone", alone)) if value}
    return Field(description=text, json_schema_extra=extra or None, **limits)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else [] if value is None else value


_Item = TypeVar("_Item")
Many = Annotated[Sequence[_Item], BeforeValidator(_as_list)]  # one may stand without a list
Names = Many[str]
Seed = Annotated[int, option("The seed of every random choice.", ge=0)]


AS_OF_HELP = "Use an earlier snapshot of the warehouse: its number, or a date or time."


class Output(TypedDict, total=False):
    steps: Annotated[bool, option("Show the working.")]
    out: Annotated[
        str | os.PathLike[str] | None,
        option(
            "Write the result to .html, .png, .svg, .pdf, or a table format such as .xlsx.",
            title="FILE",
        ),
    ]


class _Filters(ReadOptions, total=False):
    where: Annotated[
        Names | dict[str, Any],
        option(
            "Keep the rows where NAME=VALUE; also !=, <, <=, >, >= and ~ (contains).",
            title="FILTER",
        ),
    ]
    as_of: Annotated[str | datetime | date | None, option(AS_OF_HELP, title="SNAPSHOT")]


class Common(_Filters, Output, total=False):
    """The options that every analysis of rows takes."""


@dataclass(frozen=True)
class Option:
    """One option as a face sees it."""

    name: str
    help: str
    type: str  # "string", "integer", "number", "boolean", "array" or "object"
    default: Any
    required: bool
    choices: tuple[str, ...]
    placeholder: str | None
    picks: str | None
    alone: int | None
    common: bool

    @property
    def flag(self) -> str:
        return flag(self.name)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Options:
    """The keyword parameters of a function, with those that it takes as `**Unpack[...]`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._own: dict[str, Any] = {}
        self._shared: dict[str, Any] = {}
        for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
            if parameter.kind is parameter.KEYWORD_ONLY:
                default = ... if parameter.default is parameter.empty else parameter.default
                self._own[name] = (parameter.annotation, default)
            elif parameter.kind is parameter.VAR_KEYWORD:
                hints = get_type_hints(get_args(parameter.annotation)[0], include_extras=True)
                self._shared = {name: (hint, None) for name, hint in hints.items()}

    @cached_property
    def model(self) -> type[pydantic.BaseModel]:
        # Fields end in "_", since an option such as `validate` would hide a method of the model.
        fields = {f"{name}_": field for name, field in (self._own | self._shared).items()}
        config = pydantic.ConfigDict(
            alias_generator=lambda name: name[:-1],
            extra="forbid",
            allow_inf_nan=False,
            coerce_numbers_to_str=True,
        )
        return pydantic.create_model(self._function.__name__, __config__=config, **fields)

    @property
    def _fields(self) -> dict[str, FieldInfo]:
        return {name[:-1]: field for name, field in self.model.model_fields.items()}

    def has(self, name: str) -> bool:
        return name in self._own or name in self._shared

    def check(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The function's own options, defaults included, and the shared ones that were given."""
        given = {
            name: value
            for name, value in given.items()
            if value is not None or name not in self._shared
        }
        try:
            checked = self.model(**given)
        except pydantic.ValidationError as error:
            raise InputError(self._explain(error.errors()[-1])) from None
        return {name: getattr(checked, f"{name}_") for name in self._own | given}

    def _explain(self, problem: Any) -> str:
        name, fields = str(problem["loc"][0]), self._fields
        caller = self._function.__name__
        if problem["type"] == "extra_forbidden":
            return f"{caller} has no option '{name}'. {suggest(name, fields)}"
        if problem["type"] == "missing":
            return f"{caller} needs {flag(name)}. {fields[name].description}"
        reason = problem["msg"].replace("Input should", "it should")
        return f"{flag(name)} cannot be {problem['input']!r}: {reason}. {fields[name].description}"

    def described(self) -> list[Option]:
        schema = self.model.model_json_schema()
        options = []
        for name, field in self._fields.items():
            about = schema["properties"][name]
            shape = about.get("anyOf", [about])[0]
            each = shape.get("items", shape)
            options.append(
                Option(
                    name=name,
                    help=field.description or "",
                    type=shape.get("type", "string"),
                    default=about.get("default"),
                    required=field.is_required(),
                    choices=tuple(each.get("enum") or ([each["const"]] if "const" in each else [])),
                    placeholder=field.title,
                    picks=about.get("picks"),
                    alone=about.get("alone"),
                    common=name in self._shared,
                )
            )
        return options
