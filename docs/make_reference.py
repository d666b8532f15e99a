"""Prints the reference page, from the commands themselves. `make docs` saves it."""

import click

from orebody.analysis.index import ANALYSES
from orebody.cli.main import orebody


def table(records):
    rows = [
        "| `{}` | {} |".format(*(cell.replace("|", "\\|") for cell in each)) for each in records
    ]
    return ["| option | meaning |", "| --- | --- |", *rows, ""] if rows else []


OF_ROWS = [name for name in ANALYSES if name != "crawl"]


def page():
    context = click.Context(orebody)
    commands = {name: orebody.get_command(context, name) for name in orebody.list_commands(context)}
    options = {
        name: [record for each in command.params if (record := each.get_help_record(context))]
        for name, command in commands.items()
    }
    shared = [each for each in options["profile"] if all(each in options[name] for name in OF_ROWS)]
    lines = ["# Reference", "", "`make docs` writes this page from the commands.", ""]
    lines += ["## Options of every analysis", "", *table(shared)]
    for name, command in commands.items():
        usage = " ".join(command.collect_usage_pieces(context))
        own = [each for each in options[name] if name not in OF_ROWS or each not in shared]
        lines += [f"## {name}", "", command.help.split("\n\n")[0], ""]
        lines += [
            "```",
            f"orebody {name} {usage}",
            command.epilog.split(": ", 1)[1],
            "```",
            "",
            *table(own),
        ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
