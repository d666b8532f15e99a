"""A call of an analysis, written as a command and as Python."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from orebody.analysis.options import flag


def as_command(words: Sequence[str], options: Mapping[str, Any]) -> str:
    line = ["orebody", *words]
    for name, value in options.items():
        if isinstance(value, Mapping):
            value = [f"{key}={each}" for key, each in value.items()]
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, bool):
                line.append(flag(name if each else f"no_{name}"))
            else:
                line += [flag(name), str(each)]
    return shlex.join(line)


def as_python(function: str, arguments: Sequence[str], options: Mapping[str, Any]) -> str:
    """`arguments` are code already."""
    given = ", ".join([*arguments, *(f"{name}={value!r}" for name, value in options.items())])
    return f"import orebody as ob\n\nresult = ob.{function}({given})"
