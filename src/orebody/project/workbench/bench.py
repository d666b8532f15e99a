"""One project, open for work: its settings, its runs, and what a request may name in it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orebody
from orebody.analysis import registry
from orebody.analysis.index import ANALYSES
from orebody.analysis.options import Option, Options
from orebody.analysis.reproduce import as_command, as_python
from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.fence import require_inside
from orebody.core.names import resolve
from orebody.core.yaml_file import styled
from orebody.cube.levels import Levels
from orebody.cube.query import Query
from orebody.project.layout import WAREHOUSE
from orebody.project.project import Project
from orebody.project.workbench.runs import Run, Runs
from orebody.project.workbench.settings import Settings

WITH_MODEL = ("predict", "retrain")

_WRITING = ("out", "save")  # a run keeps its own tables and model


class Bench:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.home = Path(folder).expanduser().resolve()
        self.project, self.settings = Project(self.home), Settings(self.home)
        self.runs, self.fence = Runs(self.home / WAREHOUSE / "runs"), self.settings.fence()

    def build(self, **options: Any) -> Run:
        return self.runs.start("build", lambda: self.project.build(**options), options=options)

    def save_additions(self, query: Query) -> Run:
        """Writes a question's formulas, groups and bins into its cube, and builds that."""
        question, star = query.question, query.star
        if star.facts not in star.schema.cubes:
            raise InputError(f"{star.facts} is a dimension. Only a cube keeps measures and levels.")
        # Asked first, so that a mistake is never saved.
        query.pivot(measure=[*question.measures, *dict(question.formulas)])
        spelled = {star.level(name): name for name in star.cube.groups}
        groups = {
            spelled.get(level, level.name): {each.name: list(each.members) for each in own}
            for level, own in Levels(star, question).groups.items()
        }
        additions = {
            "measures": {name: {"formula": text} for name, text in question.formulas},
            "groups": groups,
            "bins": {each.column: each.width or list(each.edges) for each in question.bins},
        }
        with self.settings.editing() as content:
            if not isinstance(cube := (content.get("cubes") or {}).get(star.facts), dict):
                raise InputError(
                    f"The project file no longer has the cube {star.facts}. Build again."
                )
            for section, entries in additions.items():
                for name, entry in entries.items():  # type: ignore[attr-defined]
                    cube[section] = cube.get(section) or styled({}, flow_from=1)
                    cube[section][name] = styled(entry, flow_from=0)
        return self.build()

    def file(self, name: str) -> Path:
        if "\0" in name:
            raise InputError("That is not a file's name.")
        require_inside(path := self.home / name)
        return path

    def run(self, analysis: str, data: dict[str, str], options: dict[str, Any]) -> Run:
        """A mistake in the options is refused at once. One in the data fails the run."""
        analysis = resolve(analysis, [*ANALYSES, *WITH_MODEL], "analysis", "Orebody")
        function, given = _function(analysis), self._with_paths(analysis, options)
        model = [given.pop("model", None)] if analysis in WITH_MODEL else []
        if model == [None]:
            raise InputError(f"{analysis} needs a model: the id of the run that made it.")
        registry.options_of(function).check(given)
        rows: Query | Path
        snapshot = None
        if "cube" in data:
            snapshot = None if given.get("as_of") else self.project.snapshot
            # On an engine of its own, so that a query never waits for it.
            rows = self.project.cube(data["cube"], as_of=snapshot)
        else:
            rows = self.file(data["file"])
        about = {"data": data, "options": options, "snapshot": snapshot}
        return self.runs.start(analysis, lambda: function(*model, rows, **given), **about)

    def _with_paths(self, analysis: str, options: dict[str, Any]) -> dict[str, Any]:
        if writing := options.keys() & _WRITING:
            raise InputError(f"{writing.pop()} cannot be set here. Download from the run.")
        files = {each.name for each in described(analysis) if each.placeholder == "FILE"}
        given = {
            name: self.file(value) if name in files and isinstance(value, str) else value
            for name, value in options.items()
        }
        if given.get("model") is not None:
            given["model"] = self.runs.file(str(given["model"]), "model.json")
        return given

    def recipes_for(
        self,
        analysis: str,
        data: dict[str, str],
        options: dict[str, Any],
        snapshot: int | None = None,
    ) -> dict[str, str]:
        """The command and the Python that do the same, from the project's folder."""
        given = (
            {"as_of": str(snapshot)} | options
            if snapshot and snapshot != self.project.snapshot
            else dict(options)
        )
        if "model" in given:
            given["model"] = f"{WAREHOUSE}/runs/{given['model']}/model.json"
        model = [given.pop("model")] if analysis in WITH_MODEL else []
        words = [data["cube"], "-p", "."] if "cube" in data else [data["file"]]
        code = f"ob.Project().cube({data['cube']!r})" if "cube" in data else repr(data["file"])
        return {
            "command": as_command([analysis, *model, *words], given),
            "python": as_python(analysis, [*map(repr, model), code], given),
        }


def _function(analysis: str) -> Callable[..., Result]:
    function: Callable[..., Result] = getattr(orebody, analysis)
    return function


def described(analysis: str) -> list[Option]:
    """The options that a request may set."""
    options: Options = registry.options_of(_function(analysis))
    return [each for each in options.described() if each.name not in _WRITING]
