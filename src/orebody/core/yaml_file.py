"""A YAML file that people edit, whose mistakes are reported with their line."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import ConstructorError, RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from orebody.core.errors import InputError, SettingError
from orebody.core.fence import require_inside
from orebody.core.names import suggest
from orebody.core.words import quoted

_COMMAS = " Write numbers without commas."


class _WithoutCycles(RoundTripConstructor):
    """The library would put a blank where an alias leads back to what holds it."""

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if node in self.recursive_objects:
            problem = f"{quoted(node.anchor)} is used inside itself, which makes a cycle"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark)
        return super().construct_object(node, deep)


class YamlFile:
    def __init__(self, path: Path, text: str | None = None) -> None:
        """With `text`, the path only names it in messages."""
        if text is None:
            require_inside(path)
        self.path = path
        yaml = YAML()
        yaml.Constructor = _WithoutCycles
        try:
            self.content: Any = yaml.load(path if text is None else text)
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            hint = _COMMAS if re.match(r'found duplicate key "\d', error.problem or "") else ""
            raise InputError(f"{path}, line {mark.line + 1}: {error.problem}.{hint}") from None
        except (YAMLError, RecursionError, OSError, ValueError) as error:
            raise InputError(
                f"Cannot read {path}: {getattr(error, 'strerror', None) or error}"
            ) from None

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Gives a mistaken setting the line that it is on."""
        try:
            yield
        except SettingError as error:
            raise InputError(f"{self.path}, line {self._line(error.keys)}: {error}") from None

    def _line(self, keys: Sequence[str | int]) -> int:
        node, line = self.content, 0
        for key in keys:
            if not isinstance(node, CommentedMap | CommentedSeq) or key not in (node.lc.data or ()):
                break
            line, node = node.lc.data[key][0], node[key]
        return line + 1


def first_problem(error: Any) -> Any:
    """Of Pydantic's errors, the likeliest cause: a misspelled key is also a missing one."""
    return max(error.errors(), key=lambda each: each["type"] == "extra_forbidden")


def explained(problem: Any, known: Collection[str], *above: str | int) -> SettingError:
    """One of Pydantic's errors in plain words. `known` are the settings allowed where it is."""
    keys = [*above, *problem["loc"]]
    names = [key for key in keys if isinstance(key, str)]
    if problem["type"] == "extra_forbidden":
        message = f"There is no setting {quoted(names[-1])} here. {suggest(names[-1], known)}"
    elif problem["type"] == "missing":
        owner = quoted(names[-2]) if len(names) > 1 else "The file"
        owner = f"This entry of {owner}" if len(keys) > 1 and isinstance(keys[-2], int) else owner
        message = f"{owner} needs {quoted(names[-1])}."
    else:
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        message = f"In {quoted(names[-1])}: {reason.split(' or instance of')[0]}."
    return SettingError(message, *keys)


def styled(value: Any, flow_from: int) -> Any:
    """The value for `to_text`. From that depth on, an innermost list or mapping is one line."""
    if not isinstance(value, dict | list):
        return value
    if isinstance(value, dict):
        node: Any = CommentedMap({key: styled(item, flow_from - 1) for key, item in value.items()})
    else:
        node = CommentedSeq(styled(item, flow_from - 1) for item in value)
    items = value.values() if isinstance(value, dict) else value
    if flow_from <= 0 and not any(isinstance(item, dict) for item in items):
        node.fa.set_flow_style()
    return node


def from_text(text: str) -> Any:
    return YAML(typ="safe").load(text)


def to_text(document: Any) -> str:
    yaml = YAML()
    yaml.width = 1000
    yaml.indent(sequence=4, offset=2)
    yaml.dump(document, text := io.StringIO())
    return text.getvalue()
