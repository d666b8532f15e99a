"""Turning a typed function into an analysis: checked options, a recorded call, shared extras."""

import functools
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, ParamSpec

from orebody.analysis.index import ANALYSES
from orebody.analysis.options import Options, flag
from orebody.analysis.render.files import check_destination
from orebody.analysis.result import Result
from orebody.table.sources import files_of

Parameters = ParamSpec("Parameters")
InputKind = Literal["table", "baskets", "sequences", "series", "documents", "graph", "decision"]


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
        words = ["orebody", self.name, self.example_file]
        for name, value in self.example_options.items():
            for each in value if isinstance(value, list) else [value]:
                words += [flag(name)] if each is True else [flag(name), str(each)]
        return shlex.join(words)


_registered: dict[str, Analysis] = {}


def get(name: str) -> Analysis:
    import_module(ANALYSES[name].module)
    return _registered[name]


def analysis(
    *, takes: InputKind, example: tuple[str, Mapping[str, Any]]
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Registers `function(data, *, options, **common) -> Result` under its own name."""

    def register(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        options = Options(function)
        untyped: Callable[..., Result] = function

        @functools.wraps(untyped)
        def run(data: Any, **given: Any) -> Result:
            checked = options.check(given)
            out, show_steps = checked.pop("out", None), checked.pop("steps", False)
            inputs = files_of(data)
            if out is not None:
                check_destination(out, inputs)  # before the work, not after it
            result = untyped(data, **checked)
            result.analysis, result.options = function.__name__, checked
            result.inputs, result.shows_steps = [*inputs, *result.inputs], show_steps
            if out is not None:
                result.save(out)
            return result

        _registered[function.__name__] = Analysis(function.__name__, run, takes, options, *example)
        return run  # type: ignore[return-value]

    return register
