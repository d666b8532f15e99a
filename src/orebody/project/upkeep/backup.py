"""`backup`: a copy of the warehouse and of the files that define it, which opens as a project."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.files import new_folder
from orebody.core.words import counted
from orebody.project.file import ProjectFile
from orebody.project.layout import DASHBOARDS, FILE_NAME, WAREHOUSE, ignore_warehouse
from orebody.project.upkeep.builds import megabytes
from orebody.warehouse.catalog import Catalog
from orebody.warehouse.copies import copy_warehouse


def backup(home: Path, catalog: Catalog, destination: Path) -> Result:
    settings = list(_settings(home))
    with new_folder(destination) as folder:
        copy = copy_warehouse(catalog, folder / WAREHOUSE)
        for path in settings:
            (target := folder / path.relative_to(home)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
        ignore_warehouse(folder)
        numbers, size = [entry.id for entry in copy.history()], sum(copy.sizes().values())
    return Result(
        f"Backed up to {destination}",
        findings=[
            f"Copied and verified {counted(len(numbers), 'snapshot')} in {megabytes(size)}. The "
            f"latest is snapshot {numbers[-1]}.",
            "The copy opens as a project. The sources and the accounts are not in it.",
        ],
        metrics={"snapshot": numbers[-1], "snapshots": len(numbers), "bytes": size},
        tables={"snapshots": pl.DataFrame({"snapshot": numbers})},
        view=list,
    )


def _settings(home: Path) -> Iterator[Path]:
    """The project file, the dashboards, and the recipes that lie in the project."""
    yield from (path for path in (home / DASHBOARDS).rglob("*") if path.is_file())
    if (home / FILE_NAME).is_file():
        yield home / FILE_NAME
        with suppress(InputError):  # a mistake in the file is no reason to go without a backup
            recipes = (
                each.get("recipe")
                for each in ProjectFile(home / FILE_NAME).definition.sources.values()
            )
            paths = ((home / each).resolve() for each in recipes if isinstance(each, str))
            yield from (path for path in paths if path.is_relative_to(home) and path.is_file())
