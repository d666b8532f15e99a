"""`orebody.yaml`: read with errors that give a line, and written for a person to edit."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from orebody.core.errors import InputError
from orebody.core.names import suggest
from orebody.core.words import quoted
from orebody.warehouse import definition as parts
from orebody.warehouse.definition import Definition, DefinitionError

_COMMENTS = {
    "sources": "Where the rows come from. A path is relative to this file, and may be a glob.",
    "dimensions": "What the facts are sliced by. A hierarchy runs from wide to fine.",
    "cubes": "The facts, and what is measured. The first measure is the main one.",
}
_KEYS: dict[tuple[str, int], Any] = {
    ("calendar", 2): parts.Calendar.model_fields,
    ("sources", 3): parts.Source.__annotations__,
    ("dimensions", 3): parts.Dimension.model_fields,
    ("dimensions", 4): parts.History.model_fields,
    ("cubes", 3): parts.Cube.model_fields,
    ("cubes", 5): parts.Measure.model_fields,
}


class ProjectFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._document = YAML().load(path)
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            raise InputError(f"{path}, line {mark.line + 1}: {error.problem}.") from None
        except (YAMLError, RecursionError, OSError) as error:
            raise InputError(f"Cannot read {path}: {error}") from None
        with self.locating_errors():
            try:
                self.definition = Definition.model_validate(self._document)
            except pydantic.ValidationError as error:
                # A misspelled key is also a missing one, and the misspelling is the cause.
                raise _explained(
                    max(error.errors(), key=lambda each: each["type"] == "extra_forbidden")
                ) from None
            self.definition.check_references()

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Gives a mistake in the definition the line that it is on."""
        try:
            yield
        except DefinitionError as error:
            raise InputError(f"{self.path}, line {self._line(error.keys)}: {error}") from None

    def _line(self, keys: Sequence[str]) -> int:
        node, line = self._document, 0
        for key in keys:
            if (
                not isinstance(node, CommentedMap)
                or key not in node
                or key not in (node.lc.data or ())
            ):
                break
            line, node = node.lc.key(key)[0], node[key]
        return line + 1


def _explained(problem: Any) -> DefinitionError:
    keys = [str(key) for key in problem["loc"]]
    if not keys:
        return DefinitionError("A project file needs sources: and cubes:.")
    if problem["type"] == "extra_forbidden":
        known = _KEYS.get((keys[0], len(keys)), Definition.model_fields)
        message = f"There is no setting {quoted(keys[-1])} here. {suggest(keys[-1], known)}"
    elif problem["type"] == "missing":
        message = (
            f"{quoted(keys[-2]) if len(keys) > 1 else 'The project'} needs {quoted(keys[-1])}."
        )
    else:
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        message = f"In {quoted(keys[-1])}: {reason.split(' or instance of')[0]}."
    return DefinitionError(message, *keys)


def to_yaml(definition: Definition) -> str:
    document = _styled(definition.model_dump(exclude_defaults=True), depth=0)
    for cube in document["cubes"].values():
        if not any(cube.get("dimensions", {"": True}).values()):
            cube["dimensions"] = _styled(list(cube["dimensions"]), depth=3)
    for section in document.keys() & _COMMENTS:
        document.yaml_set_comment_before_after_key(section, before=f"\n{_COMMENTS[section]}")
    yaml = YAML()
    yaml.width = 1000
    yaml.dump(document, text := io.StringIO())
    return text.getvalue()


def _styled(value: Any, depth: int) -> Any:
    """Lists and the innermost mappings each go on one line."""
    if isinstance(value, dict):
        node: Any = CommentedMap({key: _styled(item, depth + 1) for key, item in value.items()})
        if depth >= 3 and not any(isinstance(item, dict) for item in value.values()):
            node.fa.set_flow_style()
        return node
    if isinstance(value, list):
        node = CommentedSeq(value)
        node.fa.set_flow_style()
        return node
    return value
