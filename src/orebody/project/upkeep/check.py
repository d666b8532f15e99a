"""`check`: whether the warehouse can be trusted."""

from collections.abc import Mapping
from dataclasses import astuple

import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.words import counted
from orebody.warehouse.catalog import Catalog, Snapshot
from orebody.warehouse.definition import Rule
from orebody.warehouse.verify import verify_files, verify_tables

_MOST_TOLD = 12


def check(catalog: Catalog, snapshot: Snapshot, rules: Mapping[str, list[Rule]]) -> Result:
    verdicts = verify_files(catalog)
    way_out = "Restore it from a backup, or run build --full and then purge the earlier snapshots."
    if not any(each.problem for each in verdicts):
        verdicts += verify_tables(snapshot, catalog.state(snapshot.id), rules)
        way_out = "A build shows the rows, or sets them aside."
    if failed := [each for each in verdicts if each.problem]:
        lines = [f"  {each.table}: {each.check}: {each.problem}" for each in failed[:_MOST_TOLD]]
        head = f"{counted(len(failed), 'check')} of snapshot {snapshot.id} failed."
        raise InputError("\n".join([head, "", *lines, "", way_out]))
    table = pl.DataFrame([astuple(each)[:2] for each in verdicts], ["table", "check"], orient="row")
    return Result(
        f"Checked snapshot {snapshot.id}",
        findings=[f"All {len(verdicts):,} checks of its files, keys, references and rules hold."],
        metrics={"snapshot": snapshot.id, "checks": len(verdicts)},
        tables={"checks": table},
        view=lambda: [Block("", table=table, most_rows=100)],
    )
