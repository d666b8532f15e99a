"""The commands that end in the workbench."""

import json
import threading
import webbrowser
from typing import Any

import click

from orebody.cli.analyses import given_options
from orebody.cli.others import PROJECT, READING, command
from orebody.cli.run import deliver, run

_SERVING = (
    click.Option(
        ["--host"],
        default="127.0.0.1",
        help="The address to listen on. Any but loopback needs accounts. [default: 127.0.0.1]",
    ),
    click.Option(
        ["--port"],
        type=click.INT,
        help="The port; by default 8737, or if that is taken any free one.",
    ),
    click.Option(["--browser/--no-browser"], default=True, help="Open the link in a browser."),
)


def serve_project(
    folder: str,
    as_json: bool,
    host: str = "127.0.0.1",
    port: int | None = None,
    browser: bool = True,
    url: str | None = None,
) -> None:
    from orebody.server.serving import Workbench

    workbench = run(lambda: Workbench(folder, host, port, url))
    advice = (
        "Keep that link to yourself" if workbench.token else "People sign in with their accounts"
    )
    told = f"The workbench is at {workbench.link}\n{advice}. Ctrl-C stops it."
    if workbench.is_in_the_clear:
        click.echo(
            "Passwords and data travel unencrypted. Put it behind a TLS proxy, with --url.",
            err=True,
        )
    click.echo(
        json.dumps({"link": workbench.link, "address": workbench.address, "token": workbench.token})
        if as_json
        else told
    )
    if (
        browser and workbench.token
    ):  # a browser in the terminal would block until the page is served
        threading.Thread(target=webbrowser.open, args=[workbench.link], daemon=True).start()
    workbench.run()


@command(
    "orebody serve -p shop",
    PROJECT,
    *_SERVING,
    click.Option(["--url"], help="The address at which a proxy serves it to people with accounts."),
)
def serve(project: str, as_json: bool, **serving: Any) -> None:
    serve_project(project, as_json, **serving)


@command(
    "orebody open sales.xlsx",
    click.Argument(["sources"], nargs=-1, type=click.Path()),
    click.Option(
        ["-p", "--project"],
        metavar="DIR",
        help="The project's folder. [default: orebody-NAME, after the first source]",
    ),
    *_SERVING,
    *READING,
)
def open(
    sources: tuple[str, ...],
    project: str | None,
    as_json: bool,
    host: str,
    port: int | None,
    browser: bool,
    **values: Any,
) -> None:
    from orebody.project.opening import open_project

    options: Any = given_options(values)
    folder, built = run(lambda: open_project(sources, project, options))
    if built and not as_json:
        deliver(lambda: built, as_json)
    serve_project(str(folder), as_json, host, port, browser)
