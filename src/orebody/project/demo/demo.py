"""`demo`: sample source files, then the same build and report as for anyone's data."""

import json
import os
from importlib.resources import files
from pathlib import Path

from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.core.files import write_bytes
from orebody.project.demo.generate import generate
from orebody.project.layout import DASHBOARDS, FILE_NAME, ignore_warehouse
from orebody.project.project import Project
from orebody.project.report.report import report

REPORT_NAME = "report.html"
FEWEST_LINES, MOST_LINES = 100, 1_000_000_000


def demo(
    folder: str | os.PathLike[str] = "orebody-demo", *, lines: int = 200_000, seed: int = 0
) -> Result:
    """Makes the sample retail chain in `folder`, builds it, and returns its report, saved there.

    A folder that already holds the same demo is reopened, with any edits to its project file.
    """
    if not FEWEST_LINES <= lines <= MOST_LINES or seed < 0:
        raise InputError(
            f"--lines must be from {FEWEST_LINES} to {MOST_LINES:,}, and --seed at least 0."
        )
    home = Path(folder).expanduser()
    write_project(home, lines, seed)
    project = Project(home)
    project.build()
    return report(project.cube("sales"), out=home / REPORT_NAME)


def write_project(home: Path, lines: int, seed: int) -> None:
    marker, settings = home / "data" / ".demo.json", json.dumps({"lines": lines, "seed": seed})
    if not marker.exists() and any(
        (home / name).exists() for name in (FILE_NAME, "data", REPORT_NAME)
    ):
        raise InputError(f"{home} holds files that the demo would overwrite. Name a new folder.")
    if not marker.exists() or marker.read_text() != settings:
        write_bytes(marker, b"")  # claims the folder, so that a stopped run can be resumed
        generate(home / "data", lines, seed)
        write_bytes(marker, settings.encode())
    if not (home / FILE_NAME).exists():
        write_bytes(home / FILE_NAME, files(__package__).joinpath(FILE_NAME).read_bytes())
        for each in files(__package__).joinpath(DASHBOARDS).iterdir():
            if not (path := home / DASHBOARDS / each.name).exists():
                write_bytes(path, each.read_bytes())
    ignore_warehouse(home)
