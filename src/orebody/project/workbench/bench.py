"""One project, open for work: its settings and its runs."""

from typing import Any

from orebody.core.errors import InputError
from orebody.core.yaml_file import styled
from orebody.cube.levels import Levels
from orebody.cube.query import Query
from orebody.project.layout import WAREHOUSE
from orebody.project.project import Project
from orebody.project.workbench.runs import Run, Runs
from orebody.project.workbench.settings import Settings


class Bench:
    def __init__(self, project: Project) -> None:
        self.project, self.home, self.accounts = project, project.home, project.accounts
        self.settings = Settings(self.home)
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
