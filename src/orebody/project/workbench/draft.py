"""A project file that is not yet saved, as a form can show it and change it."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from orebody.core.errors import InputError
from orebody.core.names import resolve
from orebody.core.yaml_file import to_text
from orebody.warehouse.definition import Definition

Summing = Literal["sum", "mean", "median", "min", "max", "distinct"]


class MeasureChange(BaseModel):
    cube: str
    measure: str
    how: Summing | None


def _parsed(text: str) -> tuple[Any, Definition]:
    try:
        return (content := YAML().load(text)), Definition.model_validate(content)
    except (YAMLError, ValidationError, RecursionError, ValueError):
        raise InputError("The text below is not a whole model. Saving it will say why.") from None


def changed(text: str, change: MeasureChange) -> str:
    """With the measure worked out another way, or without it if `how` is None."""
    content, definition = _parsed(text)
    cube = resolve(change.cube, definition.cubes, "cube", "the model")
    name = resolve(change.measure, definition.cubes[cube].measures, "measure", cube)
    measures, (how, _) = (
        content["cubes"][cube]["measures"],
        definition.cubes[cube].measures[name].definition,
    )
    if change.how is None:
        del measures[name]
    elif how in get_args(Summing):
        measures[name].insert(0, change.how, measures[name].pop(how))
    else:
        raise InputError(f"Change {name} in the text of the project file.")
    return to_text(content)


def outline(text: str) -> list[dict[str, Any]]:
    """Each cube, with its measures and what slices them."""
    _, definition = _parsed(text)
    return [
        {
            "name": name,
            "date": cube.date,
            "attributes": cube.attributes,
            "measures": [
                dict(zip(("name", "how", "of"), (title, *measure.definition), strict=True))
                for title, measure in cube.measures.items()
            ],
            "dimensions": [
                {"name": title, "hierarchy": each.hierarchy, "attributes": each.attributes}
                for title, each in definition.dimensions.items()
                if title in cube.dimensions
            ],
        }
        for name, cube in definition.cubes.items()
    ]
