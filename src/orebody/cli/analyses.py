"""A command for each registered analysis, derived from its options."""

from operator import methodcaller
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from orebody.analysis import registry
from orebody.analysis.options import Option
from orebody.analysis.result import Result
from orebody.cli.run import deliver

_TYPES = {"integer": click.INT, "number": click.FLOAT}
_ROWS = "a file, a glob, a folder, a database address, - for standard input, or a cube"
_SITE = "the address of the first page"

JSON = click.Option(
    ["--json", "as_json"], is_flag=True, help="Print one JSON object and nothing else."
)
IN_PROJECT = click.Option(
    ["-p", "--project"], metavar="DIR", help="Take DATA as a cube or table of this project."
)


def command_for(name: str) -> click.Command:
    analysis = registry.get(name)
    options, is_site = analysis.options.described(), analysis.takes == "site"

    def call(data: str, as_json: bool, project: str | None = None, **values: Any) -> None:
        given = given_options(values)

        def work() -> Result:
            return analysis.run(data if is_site else locate(data, project), **given)

        deliver(work, as_json, given.get("out"))

    return click.Command(
        name,
        callback=call,
        params=[
            click.Argument(["data"], type=click.Path(allow_dash=True)),
            *map(parameter, options),
            *[IN_PROJECT] * (not is_site),
            JSON,
        ],
        help=f"{analysis.question} {analysis.summary}\n\nDATA is {_SITE if is_site else _ROWS}.",
        epilog=f"\b\nExample: {analysis.example_command}",
    )


def locate(data: str, project: str | None) -> Any:
    """The file that DATA names; or the cube, with -p or where this folder is a project."""
    is_bare_name = data != "-" and not set(data) & set("./\\*?") and not Path(data).is_file()
    if project is None and not (is_bare_name and Path("orebody.yaml").exists()):
        return data
    from orebody.project.project import Project

    return Project(project or ".").cube(data)


def given_options(values: dict[str, Any]) -> dict[str, Any]:
    """Only what the user typed, so that the library's defaults are the only ones."""
    source = click.get_current_context().get_parameter_source
    return {
        name: value for name, value in values.items() if source(name) != ParameterSource.DEFAULT
    }


def parameter(option: Option) -> click.Option:
    text = option.help
    if option.type == "boolean":
        two_way = option.default or option.name == "header"
        names = f"{option.flag}/--no-{option.flag[2:]}" if two_way else option.flag
        return click.Option([names], is_flag=True, help=text)
    if option.alone:
        return click.Option(
            [option.flag], type=click.INT, is_flag=False, flag_value=option.alone, help=text
        )
    if option.default not in (None, []):
        text += f" [default: {option.default}]"
    repeats = option.type in ("array", "object")
    picked = option.picks.upper() if option.picks else None
    return click.Option(
        [option.flag],
        type=click.Choice(option.choices, case_sensitive=False)
        if option.choices
        else _TYPES.get(option.type),
        multiple=repeats,
        metavar=option.placeholder or picked,
        callback=_pairs if option.type == "object" else None,
        help=text + (" May be repeated." if repeats else " [required]" if option.required else ""),
    )


def _pairs(
    _context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    if bad := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"write {option.metavar}, not '{bad[0]}'.")
    # A column's name may hold an equals sign, and so may a formula.
    split = methodcaller("partition" if option.name == "formula" else "rpartition", "=")
    return {name.strip(): value for name, _, value in map(split, texts)}
