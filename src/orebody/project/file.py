"""`orebody.yaml`: read with errors that give a line, and written for a person to edit."""

from pathlib import Path
from typing import Any

import pydantic

from orebody.core.errors import SettingError
from orebody.core.yaml_file import YamlFile, explained, first_problem, styled, to_text
from orebody.warehouse import definition as parts
from orebody.warehouse.definition import Definition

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


class ProjectFile(YamlFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self.locating_errors():
            if not isinstance(self.content, dict):
                raise SettingError("A project file needs sources: and cubes:.")
            try:
                self.definition = Definition.model_validate(self.content)
            except pydantic.ValidationError as error:
                problem = first_problem(error)
                known = _KEYS.get((problem["loc"][0], len(problem["loc"])), Definition.model_fields)
                raise explained(problem, known) from None
            self.definition.check_references()


def to_yaml(definition: Definition) -> str:
    content = definition.model_dump(exclude_defaults=True)
    for cube in content["cubes"].values():
        if not any(cube.get("dimensions", {"": True}).values()):
            cube["dimensions"] = list(cube["dimensions"])
    document = styled(content, flow_from=3)
    for section in document.keys() & _COMMENTS:
        document.yaml_set_comment_before_after_key(section, before=f"\n{_COMMENTS[section]}")
    return to_text(document)
