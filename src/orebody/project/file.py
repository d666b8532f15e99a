"""`orebody.yaml`: read with errors that give a line, and written for a person to edit."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pydantic

from orebody.core.errors import SettingError
from orebody.core.files import write_bytes
from orebody.core.words import listing, quoted
from orebody.core.yaml_file import YamlFile, explained, first_problem, styled, to_text
from orebody.project.layout import FILE_NAME, JSON_SCHEMA, ignore_warehouse
from orebody.warehouse import definition as parts
from orebody.warehouse.definition import Definition
from orebody.warehouse.references import check_references

_COMMENTS = {
    "sources": "Where the rows come from. A path is relative to this file, and may be a glob.\n"
    "If rows ever leave a source, say keep: true to keep them or keep: false to mirror it.",
    "dimensions": "What the facts are sliced by. A hierarchy runs from wide to fine.",
    "cubes": "The facts, and what is measured. The first measure is the main one.",
}
_SETTINGS: dict[str, Any] = {
    "the file": Definition.model_fields,
    "calendar": parts.Calendar.model_fields,
    "sources": parts.Source.__annotations__,
    "dimensions": parts.Dimension.model_fields,
    "history": parts.History.model_fields,
    "cubes": parts.Cube.model_fields,
    "measures": parts.Measure.model_fields,
    "lookups": parts.Lookup.model_fields,
    "rules": parts.Rule.model_fields,
}
_SINGLE = ("source", "path", "key", "on", "column")


class ProjectFile(YamlFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self.locating_errors():
            if not isinstance(self.content, dict):
                raise SettingError("A project file needs sources: and cubes:.")
            try:
                self.definition = Definition.model_validate(self.content)
            except pydantic.ValidationError as error:
                raise _explained(first_problem(error)) from None
            check_references(self.definition)


def _explained(problem: Any) -> SettingError:
    keys = problem["loc"]
    section = "the file" if len(keys) == 1 else keys[2] if len(keys) > 3 else keys[0]
    if section == "history":  # Pydantic also names which of its two forms it tried
        problem = problem | {"loc": (*keys[:3], *keys[4:])}
    error = explained(problem, _SETTINGS.get(section, ()))
    homes = [name for name, settings in _SETTINGS.items() if keys[-1] in settings]
    if problem["type"] == "extra_forbidden" and homes:
        message = (
            f"{quoted(keys[-1])} is no setting here. It belongs in {listing(homes, joiner='or')}."
        )
        return SettingError(message, *error.keys)
    return error


def json_schema() -> str:
    """The JSON Schema of a project file, for editors."""
    from orebody.prepare.cleaning.recipe import STEPS

    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    content: dict[str, Any] = schema | Definition.model_json_schema()
    step = {"type": "object", "propertyNames": {"enum": list(STEPS)}, "maxProperties": 1}
    recipe = content["$defs"]["Source"]["properties"]["recipe"]
    recipe["anyOf"][1]["items"] = {"anyOf": [{"enum": list(STEPS)}, step]}
    return json.dumps(content, indent=1)


def save_definition(definition: Definition, folder: Path, remarks: Sequence[str] = ()) -> str:
    """Writes the project file with what belongs beside it, and returns its text."""
    text = definition_text(definition, remarks)
    write_bytes(folder / JSON_SCHEMA, json_schema().encode())
    write_bytes(folder / FILE_NAME, text.encode())
    ignore_warehouse(folder)
    return text


def definition_text(definition: Definition, remarks: Sequence[str] = ()) -> str:
    content = _short(definition.model_dump(exclude_defaults=True))
    document = styled(content, flow_from=2)
    for section in document.keys() & _COMMENTS:
        document.yaml_set_comment_before_after_key(section, before=f"\n{_COMMENTS[section]}")
    head = [f"yaml-language-server: $schema={JSON_SCHEMA}", *remarks]
    return "".join(f"# {' '.join(line.split())}\n" for line in head) + to_text(document)


def _short(content: dict[str, Any]) -> dict[str, Any]:
    """The same settings in their shortest forms."""

    def single(names: Any) -> Any:
        if isinstance(names, dict) and all(old == new for old, new in names.items()):
            names = list(names)
        return names[0] if isinstance(names, list) and len(names) == 1 else names

    for name, source in content["sources"].items():  # its place comes first
        content["sources"][name] = {
            key: source[key] for key in ("path", "url") if key in source
        } | source
    tables = [*content.get("dimensions", {}).values(), *content["cubes"].values()]
    lookups = [each for table in tables for each in table.get("lookups", {}).values()]
    for part in (*content["sources"].values(), *tables, *lookups):
        part.update({name: single(part[name]) for name in (*_SINGLE, "columns") if name in part})
    for cube in content["cubes"].values():
        joins = cube.get("dimensions", {})
        keys = {name: content["dimensions"][name].get("key") for name in joins}
        if joins and all(not key or single(key) == keys[name] for name, key in joins.items()):
            cube["dimensions"] = list(joins)
        else:
            joins.update({name: single(key) for name, key in joins.items()})
    return content
