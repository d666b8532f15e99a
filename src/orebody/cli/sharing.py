"""The commands for dashboards, and for the accounts that a shared workbench needs."""

import sys
from typing import Any

import click
import polars as pl

from orebody.analysis.result import Block, Result
from orebody.cli.analyses import given_options
from orebody.cli.others import AS_OF, PROJECT, command, project_in
from orebody.cli.run import complain, deliver, run
from orebody.core.errors import InputError
from orebody.core.words import counted, listing
from orebody.project.accounts.account import ROLES


@command(
    "orebody dashboard chief-executive -p shop --out monday.html",
    click.Argument(["name"], required=False),
    PROJECT,
    click.Option(["--out"], metavar="FILE", help="Save it as one .html file, for use offline."),
    click.Option(
        ["--where"],
        multiple=True,
        metavar="FILTER",
        help="Set a shared filter, in place of the dashboard's own on that column.",
    ),
    click.Option(["--defaults/--no-defaults"], default=True, help="Apply its own filters."),
    click.Option(["--account"], metavar="NAME", help="Show only the rows that this account sees."),
    AS_OF,
)
def dashboard(name: str | None, project: str, as_json: bool, **values: Any) -> None:
    options = given_options(values)
    result = run(lambda: project_in(project).dashboard(name, **options))
    deliver(lambda: result, as_json, options.get("out"))
    if result.metrics.get("failed"):  # so that a nightly job notices
        complain(
            InputError(f"{counted(result.metrics['failed'], 'tile')} failed. {result.notes[0]}")
        )
        sys.exit(2)


def _password() -> str:
    """Never an option, which the shell's history and the list of processes would show."""
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


def _listed(
    command: str, findings: list[str], rows: list[Any], *columns: str, **metrics: Any
) -> Result:
    table = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    result = Result(
        f"{command.capitalize()}s",
        findings=findings,
        metrics=metrics,
        tables={f"{command}s": table},
        view=lambda: [Block("", table=table, most_rows=1000)] if rows else [],
    )
    result.analysis = command
    return result


@command(
    "orebody account ana -p shop --role viewer --where country=UK",
    click.Argument(["name"], required=False),
    PROJECT,
    click.Option(["--role"], type=click.Choice(ROLES), help="For a new account, viewer."),
    click.Option(["--where"], multiple=True, metavar="FILTER", help="Its row filter."),
    click.Option(["--all-rows"], is_flag=True, help="Take its row filter away."),
    click.Option(
        ["--password"],
        is_flag=True,
        help="Ask for a new password, or read it from standard input. A new account always does.",
    ),
    click.Option(["--remove"], is_flag=True, help="Remove the account."),
)
def account(
    name: str | None,
    project: str,
    role: Any,
    where: tuple[str, ...],
    all_rows: bool,
    password: bool,
    remove: bool,
    as_json: bool,
) -> None:
    if name is None and any((role, where, all_rows, password, remove)):
        raise click.UsageError("Name the account.")
    if (where and all_rows) or (remove and any((role, where, all_rows, password))):
        raise click.UsageError("Those options contradict each other.")
    accounts = run(lambda: project_in(project).accounts)
    is_new = name is not None and not remove and not run(lambda: accounts.has(name))
    secret = _password() if is_new or password else None

    def work() -> Result:
        findings = []
        if name is not None and remove:
            accounts.remove(name)
            findings = [f"Removed {name}."]
        elif name is not None:
            own = (
                accounts.add(name, secret or "", role or "viewer", where)
                if is_new
                else accounts.change(
                    name, role=role, where=() if all_rows else where or None, password=secret
                )
            )
            reach = accounts.reach(own) if where else [] if own.where else ["It sees every row."]
            findings = [f"{own.name} has the role {own.role}.", *reach]
        rows = [(each.name, each.role, listing(each.where, most=20)) for each in accounts.all()]
        return _listed(
            "account", findings or ["There are none."] * (not rows), rows, "name", "role", "where"
        )

    deliver(work, as_json)


@command(
    "orebody token ana -p shop --new nightly",
    click.Argument(["name"]),
    PROJECT,
    click.Option(["--new"], metavar="LABEL", help="Make a token, and show it this once."),
    click.Option(["--days"], type=click.INT, default=90, help="How long it lasts. [default: 90]"),
    click.Option(["--revoke"], metavar="ID", help="End this token."),
)
def token(
    name: str, project: str, new: str | None, days: int, revoke: str | None, as_json: bool
) -> None:
    def work() -> Result:
        accounts = project_in(project).accounts
        if revoke is not None:
            accounts.revoke(name, revoke)
        made = {} if new is None else {"token": accounts.new_token(name, new, days)}
        rows = [(each.id, each.label, f"{each.expires:%Y-%m-%d}") for each in accounts.tokens(name)]
        findings = [f"The token, which is not shown again: {each}" for each in made.values()]
        return _listed(
            "token",
            findings or ["There are none."] * (not rows),
            rows,
            "id",
            "label",
            "expires",
            **made,
        )

    deliver(work, as_json)
