"""The `orebody` command. Commands load when they are named, so help and start-up are quick."""

import sys
from importlib import import_module
from typing import Any

import click

from orebody import __version__
from orebody.analysis.index import ANALYSES
from orebody.core.names import suggest

_STARTING = {
    "demo": "Make a sample retail chain, build it, mine it and open the workbench.",
    "open": "Build a project from some files, and open it in the workbench.",
    "serve": "Start the workbench and the REST API of a project.",
    "init": "Propose a project file from your data.",
    "convert": "Copy a table from any format to any other.",
}
_MODELS = {
    "predict": "Score rows with a saved model.",
    "retrain": "Fit a saved model again on new rows, and set the old beside the new.",
    "export": "Print a saved model as SQL or as rules.",
}
_SHARING = {
    "dashboard": "List the dashboards, show one's KPIs, or save it as one HTML file.",
    "account": "List the accounts of a shared workbench, or add, change or remove one.",
    "token": "List an account's API tokens, or make or revoke one.",
}
_UPKEEP = {
    "build": "Load what has changed in the project's sources, as one snapshot.",
    "sql": "Query the warehouse, read-only.",
    "catalog": "List the tables, columns and measures, with their lineage and a diagram.",
    "history": "List the snapshots.",
    "rollback": "Make an earlier snapshot the latest again.",
    "check": "Verify the stored files, keys, references and rules.",
    "purge": "Remove old snapshots, or facts past an age. It shows them first, and asks.",
    "backup": "Copy the warehouse to a new folder, which opens as a project.",
    "mart": "Write a slice of the cubes as a project, a SQLite file or Parquet files.",
    "schema": "Print the JSON Schema of the project file, for editors.",
}
OTHER_COMMANDS = _MODELS | _STARTING | _SHARING | _UPKEEP
_MODULES = (
    dict.fromkeys(_MODELS, "models")
    | dict.fromkeys(_UPKEEP, "upkeep")
    | dict.fromkeys(_SHARING, "sharing")
    | dict.fromkeys(["open", "serve"], "workbench")
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*ANALYSES, *OTHER_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: Any = None
        if cmd_name in ANALYSES:
            command = import_module("orebody.cli.analyses").command_for(cmd_name)
        elif cmd_name in OTHER_COMMANDS:
            module = _MODULES.get(cmd_name, "others")
            command = getattr(import_module(f"orebody.cli.{module}"), cmd_name)
        elif not ctx.resilient_parsing:
            ctx.fail(f"No command '{cmd_name}'. {suggest(cmd_name, self.list_commands(ctx))}")
        return command  # type: ignore[no-any-return]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Ask a question of a file or a cube"):
            formatter.write_dl([(name, entry.question) for name, entry in ANALYSES.items()])
        with formatter.section("Use a saved model"):
            formatter.write_dl(list(_MODELS.items()))
        with formatter.section("Start a project, or move data"):
            formatter.write_dl(list(_STARTING.items()))
        with formatter.section("Share it"):
            formatter.write_dl(list(_SHARING.items()))
        with formatter.section("Keep its warehouse"):
            formatter.write_dl(list(_UPKEEP.items()))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with: orebody open sales.xlsx",
)
@click.version_option(__version__, prog_name="orebody")
def orebody() -> None:
    """From raw files to a decision."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A console that lacks a character shows a stand-in; a pipe gets UTF-8, as JSON must be.
        encoding = None if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="replace")  # type: ignore[union-attr]
    try:
        orebody(prog_name="orebody")
    except SystemExit as end:
        # Click turns a Ctrl-C during start-up into status 1, which here means a fault of ours.
        raise SystemExit(130) if isinstance(end.__context__, click.Abort) else end from None
