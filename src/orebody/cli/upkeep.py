"""The commands on a project's warehouse. Each calls the `Project` method of its name."""

import sys
from datetime import datetime
from typing import Any

import click

from orebody.analysis.result import Result
from orebody.cli.analyses import given_options
from orebody.cli.others import AS_OF, PROJECT, command, project_in
from orebody.cli.run import complain, deliver, run


def _flag(name: str, text: str) -> click.Option:
    return click.Option([name], is_flag=True, help=text)


def _out(formats: str) -> click.Option:
    return click.Option(["--out"], metavar="FILE", help=f"Write the result to {formats}.")


def _deliver_to(out: str | None, as_json: bool, work: Any) -> None:
    def saved() -> Result:
        result: Result = work()
        if out is not None:
            result.save(out)
        return result

    deliver(saved, as_json, out)


@command(
    "orebody build -p shop --every 5m",
    PROJECT,
    _flag("--full", "Read unchanged sources too. Kept rows and history stay."),
    _flag("--relearn", "Decide column kinds and learned cleaning values anew."),
    _flag("--tune", "Pick aggregates for the queries asked so far, though no source has changed."),
    click.Option(["--every"], metavar="TIME", help="Keep running, and build at this interval."),
    click.Option(
        ["--drop"],
        multiple=True,
        metavar="TABLE",
        help="Discard what is stored for a table, kept rows and history too. May be repeated.",
    ),
)
def build(project: str, every: str | None, as_json: bool, **values: Any) -> None:
    options = given_options(values)
    if every is None:
        deliver(lambda: project_in(project).build(**options), as_json)
        return
    builds, told = run(lambda: project_in(project).watch(every, **options)), None
    while True:
        outcome = run(lambda: next(builds))
        news = outcome.metrics["snapshot"] if isinstance(outcome, Result) else str(outcome)
        if news != told:
            click.echo(f"{datetime.now():%Y-%m-%d %H:%M:%S}", err=True)
            if isinstance(outcome, Result):
                deliver(lambda result=outcome: result, as_json)  # type: ignore[misc]
            else:
                complain(outcome)
        told = news


@command(
    'orebody sql "SELECT count(*) FROM sales" -p shop',
    click.Argument(["query"]),
    PROJECT,
    AS_OF,
    _out(".csv, .xlsx, .parquet, .json or .html"),
)
def sql(query: str, project: str, as_of: str | None, out: str | None, as_json: bool) -> None:
    _deliver_to(out, as_json, lambda: project_in(project).sql(query, as_of))


@command(
    "orebody catalog -p shop --out catalog.html",
    PROJECT,
    AS_OF,
    _out(".html or .xlsx, or the diagram to .png, .svg or .pdf"),
)
def catalog(project: str, as_of: str | None, out: str | None, as_json: bool) -> None:
    _deliver_to(out, as_json, lambda: project_in(project).catalog(as_of))


@command("orebody history -p shop", PROJECT, _out(".csv, .xlsx, .json or .html"))
def history(project: str, out: str | None, as_json: bool) -> None:
    _deliver_to(out, as_json, lambda: project_in(project).history())


@command("orebody rollback 3 -p shop", click.Argument(["snapshot"]), PROJECT)
def rollback(snapshot: str, project: str, as_json: bool) -> None:
    deliver(lambda: project_in(project).rollback(snapshot), as_json)


@command("orebody check -p shop", PROJECT, AS_OF)
def check(project: str, as_of: str | None, as_json: bool) -> None:
    deliver(lambda: project_in(project).check(as_of), as_json)


@command(
    "orebody purge --older-than 30d -p shop",
    PROJECT,
    click.Option(
        ["--keep-last"], type=click.INT, metavar="N", help="Keep this many snapshots. [default: 1]"
    ),
    click.Option(
        ["--older-than"], metavar="TIME", help="Remove only snapshots older than this, such as 30d."
    ),
    click.Option(
        ["--facts-older-than"],
        metavar="TIME",
        help="Remove the facts older than this, such as 7y, or dated before this day.",
    ),
    click.Option(
        ["--cube"],
        multiple=True,
        metavar="CUBE",
        help="Remove facts of this cube only. May be repeated.",
    ),
    _flag("--yes", "Do not ask."),
)
def purge(project: str, yes: bool, as_json: bool, **values: Any) -> None:
    options = given_options(values)
    plan = run(lambda: project_in(project).plan_purge(**options))
    if not yes:
        deliver(lambda: plan.result(carry_out=False), as_json)
        if as_json or plan.is_empty:
            return
        click.echo("\nRemove them for good? [y/N] ", nl=False, err=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            click.echo("\nNothing was removed. With --yes, purge does not ask.", err=True)
            raise SystemExit(2)
    deliver(lambda: plan.result(carry_out=True), as_json)


@command(
    "orebody backup /backups/shop-monday -p shop",
    click.Argument(["folder"], type=click.Path()),
    PROJECT,
)
def backup(folder: str, project: str, as_json: bool) -> None:
    deliver(lambda: project_in(project).backup(folder), as_json)


@command(
    "orebody mart uk.sqlite --where country=UK -p shop",
    click.Argument(["out"], type=click.Path()),
    PROJECT,
    click.Option(
        ["--cube"], multiple=True, metavar="CUBE", help="Take only this cube. May be repeated."
    ),
    click.Option(
        ["--where"], multiple=True, metavar="FILTER", help="Take only these facts. May be repeated."
    ),
    click.Option(
        ["--ignore"],
        multiple=True,
        metavar="COLUMN",
        help="Leave out a column, and the measures that use it. May be repeated.",
    ),
    click.Option(
        ["--format"],
        type=click.Choice(["project", "sqlite", "parquet"], case_sensitive=False),
        help="By default what OUT ends in, or else a project.",
    ),
    AS_OF,
)
def mart(out: str, project: str, as_json: bool, **values: Any) -> None:
    options = given_options(values)
    deliver(lambda: project_in(project).mart(out, **options), as_json)


@command("orebody schema > orebody.schema.json")
def schema(as_json: bool) -> None:
    from orebody.project.file import json_schema

    click.echo(json_schema())
