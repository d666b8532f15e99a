"""A recipe: steps from YAML, learned on one table and then applied to any other."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Unpack

import polars as pl
import pydantic

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common
from orebody.core.errors import InputError, SettingError
from orebody.core.files import write_bytes
from orebody.core.names import suggest
from orebody.core.progress import step as progress_step
from orebody.core.words import quoted
from orebody.core.yaml_file import YamlFile, explained, first_problem, styled, to_text
from orebody.prepare.cleaning import columns, gaps, lookups, numbers, selection, shape
from orebody.prepare.cleaning.apply import Change, apply
from orebody.prepare.cleaning.step import Rows, Step
from orebody.table.duck import Duck
from orebody.table.table import Table

STEPS: dict[str, type[Step]] = {
    each.name: each
    for each in (
        *(selection.Dedupe, selection.Filter, selection.Reweight, selection.Resample),
        *(gaps.Fill, gaps.DropGaps, gaps.Outliers),
        *(numbers.Bin, numbers.Scale, numbers.Convert),
        *(columns.Rename, columns.Map, columns.Derive, columns.Dummies),
        *(columns.Select, columns.Drop, columns.DropFlat),
        *(lookups.Join, lookups.Rate, shape.Unpivot, shape.RollUp),
    )
}

RecipeSource = str | os.PathLike[str] | list[Any] | dict[str, Any]


@dataclass(frozen=True, eq=False)
class Cleaned:
    table: Table
    learned: "Recipe"
    changes: list[Change]
    notes: list[str]
    files: list[Path]  # that the steps read


@dataclass(frozen=True, eq=False)
class Recipe:
    steps: Sequence[Step] = ()
    folder: Path = field(default_factory=Path.cwd)
    file: YamlFile | None = None
    _keys: tuple[str, ...] = ()  # that lead to the list of steps in its file

    @classmethod
    def of(cls, source: RecipeSource) -> "Recipe":
        """From a YAML file, or from the same steps as Python lists and dicts."""
        if isinstance(source, list | dict):
            return cls.inline(source, Path.cwd())
        file = YamlFile(Path(source).expanduser())
        with file.locating_errors():
            return replace(cls.inline(file.content, file.path.resolve().parent), file=file)

    @classmethod
    def inline(cls, content: Any, folder: Path, *above: str) -> "Recipe":
        """From steps that are already read, perhaps from under these keys of a larger file."""
        if isinstance(content, Mapping) and list(content) == ["steps"]:
            content, above = content["steps"], (*above, "steps")
        if not isinstance(content := content or [], list):
            raise SettingError(
                "A recipe is a list of steps, each starting with a dash: - dedupe", *above
            )
        steps = [_parse(entry, *above, at) for at, entry in enumerate(content)]
        return cls(steps, folder, None, above)

    @contextmanager
    def blaming(self, at: int) -> Iterator[None]:
        """Gives an error the step that it arose in, and that step's line."""
        with self.file.locating_errors() if self.file else nullcontext():
            try:
                yield
            except InputError as error:
                message = f"In step {at + 1}, {self.steps[at].name}: {error}"
                raise SettingError(message, *self._keys, at) from None

    def run(self, table: Table) -> Cleaned:
        """Learns what each step leaves open from the rows as they reach it, and applies it."""
        learned, changes = [], []
        notes: list[str] = []
        files: list[Path] = []
        engine = Duck()
        with progress_step("Cleaning", len(self.steps)) as progress:
            for at, step in enumerate(self.steps):
                with self.blaming(at):
                    for each in step.learn(Rows(table, self.folder, notes=notes)):
                        rows = Rows(table, self.folder, files=files, notes=notes)
                        done = apply(each, rows, engine)
                        table = done.table
                        learned.append(each)
                        changes.append(done.change)
                progress.advance()
        return Cleaned(
            table,
            Recipe(learned, self.folder),
            changes,
            notes,
            files + ([self.file.path] if self.file else []),
        )

    def apply(self, data: Data, **common: Unpack[Common]) -> pl.DataFrame:
        """Other rows, cleaned by these steps."""
        return self.run(load(data, common)).table.use_all()

    def to_yaml(self, folder: Path | None = None) -> str:
        """The recipe as a file in `folder` would hold it."""
        entries = []
        for step in self.steps:
            settings = _plain(step.model_dump(exclude_defaults=True, by_alias=True))
            if "path" in settings and folder and not Path(settings["path"]).is_absolute():
                settings["path"] = Path(
                    os.path.relpath(self.folder / settings["path"], folder)
                ).as_posix()
            bare = step.shorthand and list(settings) == [step.shorthand]
            entries.append(
                {step.name: settings[step.shorthand or ""] if bare else settings}
                if settings
                else step.name
            )
        return to_text(styled({"steps": entries}, flow_from=3))

    def save(self, path: str | os.PathLike[str]) -> None:
        path = Path(path).expanduser()
        write_bytes(path, self.to_yaml(path.resolve().parent).encode())

    def __repr__(self) -> str:
        return self.to_yaml()


def _parse(entry: Any, *keys: str | int) -> Step:
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, Mapping) or len(entry) != 1:
        raise SettingError(
            "A step is one name with its settings, as in - fill: {column: age, with: median}", *keys
        )
    ((name, settings),) = entry.items()
    if name not in STEPS:
        raise SettingError(f"There is no step {quoted(name)}. {suggest(str(name), STEPS)}", *keys)
    kind = STEPS[name]
    if (
        settings is not None
        and kind.shorthand
        and (kind.is_bare or not isinstance(settings, Mapping))
    ):
        settings = {kind.shorthand: settings}
    try:
        return kind.model_validate(_plain(settings or {}))
    except pydantic.ValidationError as error:
        known = [
            each.serialization_alias or field_name for field_name, each in kind.model_fields.items()
        ]
        raise explained(first_problem(error), known, *keys, name) from None


def _plain(value: Any, depth: int = 0) -> Any:
    """The value in the plain types that both Pydantic and YAML know."""
    if isinstance(value, Decimal):
        return str(value)
    if depth > 6:
        raise InputError("A step's settings are nested too deeply.")
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    return next((kind(value) for kind in (bool, int, float, str) if isinstance(value, kind)), value)
