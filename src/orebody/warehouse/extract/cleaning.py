"""A source's recipe on its staged batches: learned once, then applied in bounded memory."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np
import polars as pl

from orebody.core.errors import LimitError
from orebody.core.names import find
from orebody.core.progress import step as progress_step
from orebody.core.words import listing
from orebody.core.yaml_file import from_text
from orebody.prepare.cleaning.apply import Applied, apply
from orebody.prepare.cleaning.recipe import Recipe
from orebody.prepare.cleaning.selection import Resample
from orebody.prepare.cleaning.step import INPUT, ROW, Rows, Step
from orebody.table import sql
from orebody.table.decimals import as_plain_numbers
from orebody.table.duck import parquet
from orebody.table.table import Column, Table
from orebody.warehouse.columns import Columns, StoredColumn, united
from orebody.warehouse.draft import Draft
from orebody.warehouse.extract.pieces import Batch

MOST_LEARNED_CELLS = 20_000_000
_BATCH_CELLS = 4_000_000
_ROUND_CELLS = 100_000_000  # grouping more at once can exhaust the engine, though it spills
_DTYPES: dict[sql.Type, pl.DataType] = {
    "text": pl.String(),
    "integer": pl.Int64(),
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
}


@dataclass(eq=False)
class Cleaning:
    """The batches of one source, as the steps so far have left them."""

    draft: Draft
    recipe: Recipe
    name: str
    batches: list[Batch]
    columns: Columns
    removed: Counter[str] = field(default_factory=Counter)  # rows, by step
    dropped: list[Batch] = field(default_factory=list)  # those rows, where a step takes whole ones
    notes: list[str] = field(default_factory=list)
    other_tables: dict[str, Table] = field(default_factory=dict)

    def run(self, frozen: Mapping[str, str]) -> dict[str, str]:
        """Applies the recipe, and returns each step as written and as learned.

        A step that is among `frozen` is not learned again.
        """
        learned: dict[str, str] = {}
        seen: Counter[str] = Counter()
        with progress_step(f"Cleaning {self.name}", len(self.recipe.steps)) as progress:
            for at, step in enumerate(self.recipe.steps):
                text = Recipe([step]).to_yaml()
                seen[text] += 1
                written = f"{seen[text]} {text}"
                with self.recipe.blaming(at):
                    learned[written] = frozen.get(written) or self._learn(step)
                    for each in Recipe.inline(from_text(learned[written]), Path()).steps:
                        self._apply(each)
                progress.advance()
        return learned

    def _learn(self, step: Step) -> str:
        asked = step.learns_from()
        if asked == []:
            return Recipe(step.learn(self._rows(self._read(self.batches[-1:]).clear()))).to_yaml()
        found = [find(name, self.columns) for name in asked or ()]
        named = [*dict.fromkeys(filter(None, found))] if asked and all(found) else [*self.columns]
        rows = sum(batch.rows for batch in self.batches)
        share = min(1.0, MOST_LEARNED_CELLS / max(1, rows * len(named)))
        if share < 1 and isinstance(step, Resample) and step.size:
            raise LimitError(f"A size can be drawn from up to {MOST_LEARNED_CELLS:,} rows.")
        frames = (self._read([batch], named) for batch in self.batches)
        sample = pl.concat(
            (each if share == 1 else each.sample(fraction=share, seed=0) for each in frames),
            how="vertical_relaxed",
        )
        if share < 1:
            self.notes.append(
                f"{step.name} was learned from {sample.height:,} of the {rows:,} rows of "
                f"{self.name}, drawn at random."
            )
        return Recipe(step.learn(self._rows(sample))).to_yaml()

    def _apply(self, step: Step) -> None:
        before = sum(batch.rows for batch in self.batches)
        spent = self.batches
        if step.compares_rows:
            self._apply_to_all(step)
        else:
            self._apply_to_each(step)
        for batch in spent:
            batch.path.unlink()
        if fewer := before - sum(batch.rows for batch in self.batches):
            self.removed[step.name] += fewer

    def _apply_to_each(self, step: Step) -> None:
        batches = []
        for group in self._groups():
            frame = self._read(group)
            done = apply(step, self._rows(frame), self.draft.engine)
            batches.append(self._write(done.table.frame, group[0].load))
            if done.positions is not None and len(done.positions) < frame.height:
                self.dropped.append(self._write(_without(frame, done.positions), group[0].load))
        self._take(batches, step, done)

    def _apply_to_all(self, step: Step) -> None:
        """The engine sees every row, and spills to disk what it cannot hold."""
        first = self._read(self.batches[:1]).head(1000)
        done = apply(step, self._rows(first), self.draft.engine)  # for its columns
        rows = self._rows(first)
        rows.places = {name: column.places for name, column in self.columns.items()}
        query = step.query(rows)
        starts = [0, *accumulate(batch.rows for batch in self.batches)]
        paths = [self.draft.scratch_path() for _ in self.batches]
        for batch, start, path in zip(self.batches, starts, paths, strict=False):
            positions = pl.int_range(start, start + batch.rows, eager=True).alias(ROW)
            needed = pl.DataFrame([positions, *self._read([batch], list(rows.read))])
            Batch.write(needed, batch.load, path)
        self.draft.engine.add_view(INPUT, sql.select(parquet(paths)))
        if done.positions is None:
            batches = [
                self._write(pl.DataFrame(map(as_plain_numbers, each)), self.batches[-1].load)
                for each in self.draft.engine.batches(query)
            ]
        else:
            is_kept = np.zeros(starts[-1], bool)
            for query in step.positions(rows, 1 + starts[-1] * len(rows.read) // _ROUND_CELLS):
                for found in self.draft.engine.batches(query):
                    is_kept[found.to_series().to_numpy()] = True
            batches = [
                self._write(batch.read().filter(is_kept[start : start + batch.rows]), batch.load)
                for batch, start in zip(self.batches, starts, strict=False)
            ]
        self._take(batches, step, done)

    def _take(self, batches: list[Batch], step: Step, done: Applied) -> None:
        """Makes these the batches, and traces each of their columns to those before the step."""
        found = united(batch.columns for batch in batches)
        columns = {}
        for name, origins in done.origins.items():
            column = found[name]
            if name not in done.computed:
                columns[name] = self.columns[origins[0]]
                continue
            sources = listing(dict.fromkeys(self.columns[each].lineage for each in origins))
            about = done.table.about(name)
            is_still_itself = step.keeps_unit and name in self.columns
            columns[name] = replace(
                column,
                format=self.columns[name].format if is_still_itself else column.format,
                kind=about.kind,
                lineage=f"{sources} → {step.name}: {step.summary()}".removeprefix(" → "),
            )
        self.batches, self.columns = batches, columns

    def _groups(self) -> Iterator[list[Batch]]:
        """The batches of each load, with the small ones together."""
        for _, batches in groupby(self.batches, lambda batch: batch.load):
            group: list[Batch] = []
            for batch in batches:
                cells = sum(each.rows for each in (*group, batch)) * len(self.columns)
                if group and cells > _BATCH_CELLS and batch.rows > 1:
                    yield group
                    group = []
                group.append(batch)
            yield group

    def _read(self, batches: Sequence[Batch], names: Sequence[str] | None = None) -> pl.DataFrame:
        wanted = {name: self.columns[name] for name in (self.columns if names is None else names)}
        frames = [
            pl.DataFrame([_conformed(frame, name, column) for name, column in wanted.items()])
            for frame in (batch.read(wanted) for batch in batches)
        ]
        return pl.concat(frames, how="vertical_relaxed")

    def _write(self, frame: pl.DataFrame, load: int) -> Batch:
        return Batch.write(frame, load, self.draft.scratch_path())

    def _rows(self, frame: pl.DataFrame) -> Rows:
        known = {name: Column(self.columns[name].kind) for name in frame.columns}
        table = Table(frame, f"the source {self.name}", known=known)
        return Rows(table, self.recipe.folder, notes=self.notes, other_tables=self.other_tables)

    def summed_notes(self) -> list[str]:
        """The notes, with the counts that each batch gave added up."""
        counts: Counter[str] = Counter()
        for note in self.notes:
            match = re.fullmatch(r"([\d,]+) rows? (.*)", note)
            counts[match[2] if match else note] += int(match[1].replace(",", "")) if match else 0
        return [f"{rows:,} of the rows {text}" if rows else text for text, rows in counts.items()]


def _conformed(frame: pl.DataFrame, name: str, column: StoredColumn) -> pl.Series:
    dtype = pl.Enum(column.order) if column.order else _DTYPES[column.type]
    if column.engine_type.startswith("decimal(38"):
        dtype = pl.Decimal(38, column.places or 0)
    if name not in frame.schema or not frame[name].count():
        return pl.repeat(None, frame.height, dtype=dtype, eager=True).alias(name)
    values = as_plain_numbers(frame[name])
    return values.cast(pl.String).cast(dtype) if column.order else values.cast(dtype)


def _without(frame: pl.DataFrame, positions: pl.Series) -> pl.DataFrame:
    is_left = np.ones(frame.height, bool)
    is_left[positions.to_numpy()] = False
    return frame.filter(is_left)
