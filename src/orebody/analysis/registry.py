"""Turning a typed function into an analysis: checked options, a recorded call, shared extras."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, ParamSpec

from orebody.analysis.index import ANALYSES
from orebody.analysis.options import Options
from orebody.analysis.render.files import check_destination
from orebody.analysis.reproduce import as_command
from orebody.analysis.result import Result
from orebody.table.sources import files_of

Parameters = ParamSpec("Parameters")
InputKind = Literal[
    "table", "baskets", "sequences", "series", "documents", "graph", "decision", "site"
]


@dataclass(frozen=True)
class Analysis:
    name: str
    run: Callable[..., Result]
    takes: InputKind
    options: Options
    example_file: str  # in the repository's examples folder
    example_options: Mapping[str, Any]

    @property
    def question(self) -> str:
        return ANALYSES[self.name].question

    @property
    def summary(self) -> str:
        return " ".join((self.run.__doc__ or "").split("\n\n")[0].split())

    @property
    def example_command(self) -> str:
        return as_command([self.name, self.example_file], self.example_options)


_registered: dict[str, Analysis] = {}


def get(name: str) -> Analysis:
    import_module(ANALYSES[name].module)
    return _registered[name]


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Checks a function's options, and serves `out` and `steps`. Its last argument is its data."""
    untyped: Callable[..., Result] = function
    options, signature = Options(function), inspect.signature(function)
    leading = [
        name
        for name, each in signature.parameters.items()
        if each.kind is each.POSITIONAL_OR_KEYWORD
    ]

    @functools.wraps(untyped)
    def run(*arguments: Any, **given: Any) -> Result:
        arguments += tuple(given.pop(name) for name in leading[len(arguments) :] if name in given)
        if len(arguments) != len(leading):
            raise TypeError(
                f"{function.__name__}() takes {' and '.join(leading)}, then options by name."
            )
        valid = options.check(given)
        out, show_steps = valid.pop("out", None), valid.pop("steps", False)
        inputs = files_of(arguments[-1]) if options.has("where") else []
        if out is not None:
            check_destination(out, inputs)  # before the work, not after it
        result = untyped(*arguments, **valid)
        result.analysis, result.options = function.__name__, valid
        result.inputs, result.shows_steps = [*inputs, *result.inputs], show_steps
        if out is not None:
            result.save(out)
        return result

    run.options = options  # type: ignore[attr-defined]
    return run


def options_of(function: Callable[..., Result]) -> Options:
    """Those of a function under `checked`."""
    return function.options  # type: ignore[attr-defined, no-any-return]


def analysis(
    *, takes: InputKind, example: tuple[str, Mapping[str, Any]]
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Registers `function(data, *, options, **common) -> Result` under its own name."""

    def register(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        run = checked(function)
        _registered[function.__name__] = Analysis(
            function.__name__, run, takes, options_of(run), *example
        )
        return run

    return register
