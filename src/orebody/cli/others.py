"""The commands that start a project or move data, and what all that are no analysis share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orebody.analysis.inputs import READ_OPTIONS
from orebody.analysis.options import AS_OF_HELP
from orebody.cli.analyses import IN_PROJECT, JSON, given_options, locate, parameter
from orebody.cli.main import OTHER_COMMANDS
from orebody.cli.run import deliver

if TYPE_CHECKING:
    from orebody.project.project import Project

READING = [parameter(option) for option in READ_OPTIONS.described()]
PROJECT = click.Option(
    ["-p", "--project"],
    default=".",
    metavar="DIR",
    help="The project's folder. [default: this one]",
)
AS_OF = click.Option(["--as-of"], metavar="SNAPSHOT", help=AS_OF_HELP)


def project_in(folder: str) -> "Project":
    from orebody.project.project import Project

    return Project(folder)


def command(
    example: str, *params: click.Parameter
) -> Callable[[Callable[..., None]], click.Command]:
    def make(callback: Callable[..., None]) -> click.Command:
        name = callback.__name__
        return click.Command(
            name,
            callback=callback,
            params=[*params, JSON],
            help=OTHER_COMMANDS[name],
            epilog=f"\b\nExample: {example}",
        )

    return make


@command(
    "orebody init sales.csv -p shop",
    click.Argument(["sources"], nargs=-1, required=True, type=click.Path()),
    PROJECT,
    *READING,
)
def init(sources: tuple[str, ...], project: str, as_json: bool, **values: Any) -> None:
    options = given_options(values)
    deliver(lambda: project_in(project).init(*sources, **options), as_json)


@command(
    "orebody demo --lines 1000000",
    click.Argument(["folder"], metavar="[DIR]", default="orebody-demo", type=click.Path()),
    click.Option(
        ["--lines"], type=click.INT, help="How many order lines to make. [default: 200,000]"
    ),
    click.Option(["--seed"], type=click.INT, help="The seed of the generator. [default: 0]"),
    click.Option(["--serve/--no-serve"], default=True, help="Open the workbench at the end."),
)
def demo(folder: str, serve: bool, as_json: bool, **values: Any) -> None:
    from orebody.cli.workbench import serve_project
    from orebody.project.demo.demo import REPORT_NAME, demo

    options, report = given_options(values), Path(folder, REPORT_NAME)
    deliver(lambda: demo(folder, **options), as_json, str(report))
    if serve:
        serve_project(folder, as_json)


@command(
    "orebody convert sales.xlsx sales.parquet",
    click.Argument(["data"], type=click.Path(allow_dash=True)),
    click.Argument(["out"], type=click.Path()),
    click.Option(["--where"], multiple=True, metavar="FILTER", help="Keep only these rows."),
    *READING,
    IN_PROJECT,
    AS_OF,
)
def convert(data: str, out: str, project: str | None, as_json: bool, **values: Any) -> None:
    from orebody.analysis.convert import convert

    options = given_options(values)
    deliver(lambda: convert(locate(data, project), out, **options), as_json, out)
