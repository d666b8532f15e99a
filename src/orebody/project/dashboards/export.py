"""`dashboard`: a view's numbers as a result, and all of it as one file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from orebody.analysis.result import Block, Figure, Result
from orebody.core.errors import InputError
from orebody.core.files import write_bytes
from orebody.core.words import listing
from orebody.project.accounts.account import OWNER, Account
from orebody.project.dashboards.markup import page_html
from orebody.project.dashboards.selection import Choices
from orebody.project.dashboards.shelf import Shelf
from orebody.project.dashboards.view import View
from orebody.project.project import Project
from orebody.project.workbench.bench import Bench
from orebody.project.workbench.desk import Desk
from orebody.table.conditions import parse_conditions
from orebody.warehouse.reading import AsOf

_NUMBERS = ("value", "before", "target")


def dashboard_result(
    project: Project,
    name: str | None,
    where: str | Sequence[str] | Mapping[str, Any],
    defaults: bool,
    account: Account | None,
    as_of: AsOf | None,
    out: str | os.PathLike[str] | None,
) -> Result:
    desk, path = Desk(Bench(project), account or OWNER), None if out is None else _destination(out)
    shelf = desk.dashboards(as_of)
    if name is None and not path:
        return _listing(shelf)
    if name is None:
        names = listing((each["name"] for each in shelf.listed()), joiner="or")
        raise InputError(f"Name the dashboard to save: {names}.")
    choices = Choices(tuple(parse_conditions(where)), defaults=defaults)
    return _result(View(desk, shelf, shelf.open(name), choices), path)


def _listing(shelf: Shelf) -> Result:
    rows = [(each["name"], each["title"]) for each in shelf.listed()]
    table = pl.DataFrame(rows, {"name": pl.String, "title": pl.String}, orient="row")
    return Result("Dashboards", tables={"dashboards": table}, view=lambda: [Block("", table=table)])


def _destination(out: str | os.PathLike[str]) -> Path:
    if (path := Path(out).expanduser()).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A dashboard is saved as a page, so end '{out}' in .html.")
    return path


def _result(view: View, out: Path | None) -> Result:
    tiles = [each.result() for each in view.started()]
    if out:
        write_bytes(out, page_html(view, tiles).encode())
    gauges = [each for tile in tiles for each in tile.gauges if not each.error]
    failed = [error for tile in tiles for error in tile.errors]
    kpis = pl.DataFrame(
        [
            (each.title, *(getattr(each, name) for name in _NUMBERS), each.standing or None)
            for each in gauges
        ],
        {"kpi": pl.String, **dict.fromkeys(_NUMBERS, pl.Float64), "standing": pl.String},
        orient="row",
        strict=False,
    )
    amiss = dict.fromkeys(each.title for each in gauges if each.status == "bad")
    shown = {(each.title, each.value): each for each in reversed(gauges)}
    gaps = (remark for tile in tiles for remark in tile.remarks if remark.startswith("No "))
    return Result(
        view.title,
        subtitle="; ".join(filter(None, [view.period, *view.filters])),
        findings=[
            *[f"Off target: {listing(amiss)}."] * bool(amiss),
            *(f"{each}." for tile in tiles for each in tile.crossed if each.status != "good"),
        ],
        notes=[*failed, *gaps],
        metrics={"snapshot": view.cubes.snapshot.id, "tiles": len(tiles), "failed": len(failed)},
        tables={"kpis": kpis},
        figures=[
            Figure(each.title, each.shown, ", ".join(filter(None, [each.change, each.standing])))
            for each in reversed(shown.values())
        ],
        view=list,
    )
