"""Converting batches of text cells to typed columns, with what only other columns can settle."""

from collections.abc import Sequence

import polars as pl

from orebody.core.pool import run_each
from orebody.core.words import quoted
from orebody.table.cells.column import ColumnReader, Decision
from orebody.table.kinds import Kind
from orebody.table.options import ReadOptions
from orebody.table.precedent import Precedent, Reading
from orebody.table.table import Column

_ORDER_WORDS = {"dmy": "day", "mdy": "month"}


class Typist:
    """Types the named columns of every batch it is given; other columns pass through."""

    def __init__(self, options: ReadOptions, separator: str, precedent: Precedent) -> None:
        self.readers: dict[str, ColumnReader] = {}
        self.decisions: dict[str, Decision] = {}
        self._options, self._separator, self._precedent = options, separator, precedent
        self._counted: set[tuple[object, str, int]] = set()

    def add(self, name: str, forced: Kind | None) -> None:
        self.readers[name] = ColumnReader(name, forced, self._options, self._precedent)

    def convert(self, batch: pl.DataFrame, key: object) -> pl.DataFrame:
        """The typed batch. `key` tells a batch seen before, whose cells must not count twice."""
        large = batch.height > 2000

        def take(reader: ColumnReader) -> dict[str, pl.Series]:
            counting = (key, reader.name, reader.round) not in self._counted
            values = reader.take(batch[reader.name].cast(pl.String), counting).values
            self._counted.add((key, reader.name, reader.round))
            return values

        def finish(pair: tuple[ColumnReader, dict[str, pl.Series]]) -> tuple[Decision, pl.Series]:
            reader, by_convention = pair
            convention = self.convention(reader) or next(iter(by_convention))
            decision = reader.decide(convention)
            values = by_convention[convention].cast(decision.dtype).alias(reader.name)
            return decision, values.replace(decision.merges) if decision.merges else values

        readers = list(self.readers.values())
        taken = run_each(take, readers, large)
        finished = run_each(finish, zip(readers, taken, strict=True), large)
        self.decisions = {values.name: decision for decision, values in finished}
        return batch.with_columns(values for _, values in finished)

    def convention(self, reader: ColumnReader) -> str | None:
        """The decimal mark or date order of a column: from its cells, its siblings or the file."""
        if len(reader.conventions) < 2 or not reader.telling_cell:
            return next(iter(reader.conventions), "")
        shown = {
            other.conventions[0]
            for other in self.readers.values()
            if other.kind == reader.kind and len(other.conventions) == 1
        }
        if len(shown) == 1 and (self._separator or reader.kind == "date"):
            return shown.pop()
        if reader.kind == "number":
            # Those who write decimal commas save with semicolons, and sometimes with tabs.
            could_be_comma = self._separator == ";" or (
                self._separator == "\t" and "," in reader.telling_cell
            )
            return None if could_be_comma else "."
        return None

    def columns(self) -> dict[str, Column]:
        return {
            name: Column(reader.forced, reader.unit, self._doubt(reader))
            for name, reader in self.readers.items()
        }

    def precedent(self, names: Sequence[str]) -> Precedent:
        """The precedent that was given, with what these cells have added to it."""
        readings: dict[str, Reading] = dict(self._precedent.readings)
        spellings = dict(self._precedent.spellings)
        for name, reader in self.readers.items():
            if reading := reader.reading(self.convention(reader) or ""):
                readings[name] = reading
            if reader.kind == "text":
                spellings[name] = reader.spellings.settled(self.decisions[name].merges)
        return Precedent(names, self._precedent.renames, readings, spellings)

    def notes(self) -> list[str]:
        notes = []
        for name, reader in self.readers.items():
            notes += reader.notes(self.decisions[name])
            order = self.convention(reader)
            if order in _ORDER_WORDS and reader.telling_cell and len(reader.conventions) > 1:
                notes.append(
                    f"{name} was read {_ORDER_WORDS[order]} first, like the other dates in the "
                    "file."
                )
        return notes

    def _doubt(self, reader: ColumnReader) -> str:
        if self.convention(reader) is not None:
            return ""
        where = f"In column {quoted(reader.name)}, {quoted(reader.telling_cell)}"
        if reader.kind == "date":
            return (
                f"{where} could have the day or the month first, and no other value settles it. "
                "Pass --date-order dmy or --date-order mdy."
            )
        return (
            f"{where} could have a decimal mark or a thousands mark, and no other value settles "
            "it. Say which is the decimal mark with --decimal . or --decimal ,"
        )
