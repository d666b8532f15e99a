"""Parts as typed Parquet batches on disk, so that a build's memory does not grow with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.pool import one_behind
from orebody.core.words import listing, quoted
from orebody.table.cells.parsed import first_stranger
from orebody.table.duck import storable
from orebody.table.kinds import Kind
from orebody.table.precedent import Precedent
from orebody.table.scan import BatchKey, scan
from orebody.table.table import number_format
from orebody.warehouse.columns import Columns, united
from orebody.warehouse.definition import Source
from orebody.warehouse.draft import Draft
from orebody.warehouse.extract.parts import Part, read_options
from orebody.warehouse.extract.pieces import Batch
from orebody.warehouse.schema import LOAD, in_utc

_KINDS: dict[str, Kind] = {"numbers": "number", "dates": "date", "true or false": "boolean"}


@dataclass(frozen=True, eq=False)
class Staged:
    batches: list[Batch]
    columns: Columns
    names: dict[int, list[str]]  # the columns of each load
    precedent: Precedent
    notes: list[str]
    choices: Mapping[str, Sequence[str]]  # of each part with several tables, the chosen one first


def stage(
    draft: Draft,
    source: Source,
    parts: Mapping[int, Part],
    precedent: Precedent,
    timezone: str | None,
    keys: Sequence[str],
) -> Staged:
    """Reads these parts, each under the number of its load.

    When clocks go back, an hour of local time comes twice. So a time among the `keys` also gets a
    column in UTC.
    """
    loads = list(parts)
    batches: dict[BatchKey, Batch] = {}
    instants: dict[str, None] = {}

    def write(key: BatchKey, batch: pl.DataFrame) -> None:
        if any(name.casefold() == LOAD for name in batch.columns):
            raise InputError(f"The warehouse needs the name {LOAD} for itself. Rename that column.")
        for name in filter(None, (find(each, batch.columns) for each in keys if timezone)):
            if getattr(batch[name].dtype, "time_zone", None) and not find(
                in_utc(name), batch.columns
            ):
                moments = batch[name].dt.convert_time_zone("UTC").dt.replace_time_zone(None)
                batch, instants[name] = batch.with_columns(moments.alias(in_utc(name))), None
        path = batches[key].path if key in batches else draft.scratch_path()
        batches[key] = Batch.write(_local(batch, timezone or "UTC"), loads[key[0]], path)

    sheets = [part.open() for part in parts.values()]
    with one_behind() as hand_over:
        outline = scan(
            sheets,
            read_options(source),
            lambda *batch: hand_over(partial(write, *batch)),
            precedent,
        )
    if moved := [part.name for part in parts.values() if not part.is_unchanged()]:
        raise InputError(f"{listing(moved)} changed while it was read. Build again.")
    ordered = [batches[key] for key in sorted(batches)]
    found = united(batch.columns for batch in ordered)
    columns = {}
    for name, about in outline.columns.items():
        if about.doubt:
            raise InputError(f"{about.doubt} On a source, that is date_order or decimal.")
        dtype = pl.Int64() if found[name].type == "integer" else pl.Float64()
        shown = number_format(name, dtype, about.unit)
        columns[name] = replace(found[name], format=shown, kind=about.kind)
    assert outline.precedent
    names = dict(zip(loads, outline.names_by_sheet, strict=True))
    for name in (name for name in instants if columns[name].holds == "dates"):
        columns[in_utc(name)] = found[in_utc(name)]
        for own in names.values():
            own += [in_utc(name)] * (name in own)
    choices = {
        part.name: each.choices
        for part, each in zip(parts.values(), sheets, strict=True)
        if each.choices
    }
    return Staged(ordered, columns, names, outline.precedent, outline.notes, choices)


def _local(batch: pl.DataFrame, timezone: str) -> pl.DataFrame:
    zoned = pl.selectors.datetime(time_zone="*").dt.convert_time_zone(timezone)
    scales = batch.select(pl.selectors.enum())  # `storable` would lose their order
    return storable(batch.with_columns(zoned)).with_columns(scales)


def require_same_kinds(earlier: Columns, batches: list[Batch], names: Mapping[int, str]) -> None:
    """Refuses a column that has held one kind and now holds another. Text takes any values."""
    for name, column in earlier.items():
        if column.is_blank or column.type == "text":
            continue
        filled = (each for each in batches if name in each.columns)
        changed = [
            each
            for each in filled
            if not each.columns[name].is_blank and each.columns[name].holds != column.holds
        ]
        if not changed:
            continue
        evidence = f"{names[changed[0].load]} has {changed[0].columns[name].holds} there."
        for batch in (each for each in changed if each.columns[name].type == "text"):
            cells = batch.read([name])[name].cast(pl.String)
            evidence = (
                f"{names[batch.load]} writes them in another way, such as "
                f"{quoted(cells.drop_nulls()[0])}."
            )
            if stranger := first_stranger(cells, _KINDS[column.holds]):
                evidence = f"{names[batch.load]} has {quoted(stranger)} there."
                break
        raise InputError(
            f"The column {quoted(name)} has changed kind: it holds {column.holds}, but {evidence} "
            "Correct the source. If it is all written so now, run build --relearn. If the column "
            f"is text from now on, say kind: {{{name}: category}}."
        )
