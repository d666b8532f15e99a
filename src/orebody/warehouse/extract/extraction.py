"""One source in one build: which of its parts are new, and their rows, typed and cleaned."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from orebody.core.errors import InputError, SettingError
from orebody.core.names import find
from orebody.core.words import listing, quoted
from orebody.prepare.cleaning.lookups import Lookup
from orebody.prepare.cleaning.recipe import Recipe
from orebody.prepare.cleaning.selection import Dedupe
from orebody.table.precedent import Precedent
from orebody.table.sources import find_files
from orebody.warehouse.columns import Columns, united
from orebody.warehouse.definition import Definition
from orebody.warehouse.draft import Draft
from orebody.warehouse.extract.cleaning import Cleaning
from orebody.warehouse.extract.lacking import is_mentioned, lacking_columns
from orebody.warehouse.extract.parts import Part, Survey, read_options
from orebody.warehouse.extract.pieces import Batch
from orebody.warehouse.extract.staging import require_same_kinds, stage
from orebody.warehouse.state import Load, SourceState, digest_of


@dataclass(eq=False)
class Loads:
    """Every load that is known, by its number."""

    last: int
    known: dict[int, Load]

    def next_number(self) -> int:
        self.last += 1
        return self.last

    def names(self) -> dict[int, str]:
        return {number: load.name for number, load in self.known.items()}


@dataclass(eq=False)
class Extraction:
    draft: Draft
    definition: Definition
    name: str
    base: Path
    loads: Loads
    relearn: bool
    batches: list[Batch] = field(default_factory=list)
    dropped: list[Batch] = field(default_factory=list)  # rows that the recipe removed
    removed: Counter[str] = field(default_factory=Counter)
    fresh: set[int] = field(default_factory=set)  # the loads that this build has read
    rows_read: int = 0

    def survey(self, survey: Survey) -> None:
        """Finds what the source holds now, without reading its rows where that can be avoided."""
        self.source = source = self.definition.sources[self.name]
        self.earlier = earlier = self.draft.earlier.sources.get(self.name, SourceState())
        written = source.get("recipe", [])
        with self._blamed():
            if isinstance(written, str):
                self.recipe = Recipe.of(self.base / written)
            else:
                self.recipe = Recipe.inline(written, self.base, "sources", self.name, "recipe")
            parts = survey.parts(source)
            looked_in = [
                survey.file(path, step.read).digest
                for step in self.recipe.steps
                if isinstance(step, Lookup)
                for path in find_files(step.path, self.recipe.folder)
            ]
        reading = digest_of(read_options(source), source.get("rename"))
        zone = self.definition.calendar.timezone
        shaping = digest_of(reading, self.recipe.to_yaml(), zone, zone and self._key_columns())
        self.parts = self._numbered(parts)
        self.state = replace(
            earlier,
            reading=reading,
            shaping=shaping,
            settings=digest_of(shaping, looked_in),
            relearned=earlier.relearned + self.relearn,
            keep=source.get("keep"),
            loads=list(self.parts),
        )

    @property
    def shaping(self) -> str:
        """A digest of all that decides which rows a file gives."""
        return digest_of(self.state.settings, self.state.relearned)

    @property
    def keeps_rows_apart(self) -> bool:
        """Whether a cleaned row is the same whichever other rows the source holds."""
        return all(
            not step.compares_rows or (isinstance(step, Dedupe) and not step.by)
            for step in self.recipe.steps
        )

    @property
    def has_changed(self) -> bool:
        return (self.state.loads, self.state.keep) != (self.earlier.loads, self.earlier.keep)

    def read(self, again: Collection[int]) -> None:
        """Reads the parts that are new, and these others."""
        new = self.parts.keys() - set(self.earlier.loads)
        wanted = new | (self.parts.keys() & set(again))
        is_reshaped = self.relearn or self.state.settings != self.earlier.settings
        if is_reshaped or (wanted and self._compares_rows):
            wanted = set(self.parts)
        if not wanted:
            return
        with self._blamed():
            self._stage({load: part for load, part in self.parts.items() if load in wanted})
            # Some steps work on all the columns there are, so a new one changes old rows too.
            has_grown = self.state.raw.keys() - self.earlier.raw.keys()
            if self.recipe.steps and has_grown and wanted != self.parts.keys():
                self._stage(self.parts)
            self._require_columns()
            self._clean()

    @property
    def _compares_rows(self) -> bool:
        return any(step.compares_rows for step in self.recipe.steps)

    def _numbered(self, parts: list[Part]) -> dict[int, Part]:
        known = self.loads.known
        held = {(known[load].name, known[load].digest): load for load in self.earlier.loads}
        now = [(part.name, part.digest) for part in parts]
        if self._compares_rows and now != list(held):
            held = {}  # the rows that an unchanged file gives depend on the other files
        return {
            held.get(content) or self.loads.next_number(): part
            for content, part in zip(now, parts, strict=True)
        }

    def _stage(self, parts: dict[int, Part]) -> None:
        earlier = self.earlier
        if self.relearn or earlier.reading != self.state.reading:
            earlier = SourceState()
        is_whole = len(parts) == len(self.parts)
        # A spelling stays only while rows may have it, so that the source can correct it.
        carries_rows = self.source.get("keep") or self.parts.keys() & set(self.earlier.loads)
        spellings = {} if self.relearn else self._spellings()
        renames = self.source.get("rename", {})
        precedent = Precedent(
            list(earlier.raw), renames, earlier.readings, spellings, bool(carries_rows)
        )
        timezone = self.definition.calendar.timezone
        staged = stage(self.draft, self.source, parts, precedent, timezone, self._key_columns())
        sheet = self._require_same_sheet(staged.choices, earlier.sheet)
        for load, part in parts.items():
            names = staged.names[load]
            if not names:
                raise InputError(f"{part.name} is empty: it has no rows and no header.")
            self.loads.known[load] = Load(
                self.name,
                part.name,
                part.digest,
                self.shaping,
                names,
                self.draft.now,
                part.modified_at,
            )
        require_same_kinds(earlier.raw, staged.batches, self.loads.names())
        raw = _continued(earlier.raw, staged.columns, is_whole)
        held = {name for load in self.parts for name in self.loads.known[load].columns}
        held |= {find(name, raw) or "" for name in self.source.get("optional", ())}
        renamed = {new: old for old, new in self.source.get("rename", {}).items()}
        raw = {
            name: replace(column, lineage=self._origin(name, renamed.get(name)))
            for name, column in raw.items()
            if name in held
        }
        self.state = replace(
            self.state, raw=raw, sheet=sheet, readings=dict(staged.precedent.readings)
        )
        self.batches, self.fresh, self._notes = staged.batches, set(parts), staged.notes
        self.rows_read = sum(batch.rows for batch in staged.batches)
        self._remember(staged.precedent.spellings)

    def _key_columns(self) -> list[str]:
        """The columns that tell its facts, or its versions, apart."""
        cubes, dimensions = self.definition.cubes.values(), self.definition.dimensions.values()
        keys = [name for each in cubes if self.name in each.source for name in each.key]
        return keys + [
            each.changed_at for each in dimensions if each.changed_at and self.name in each.source
        ]

    def _require_same_sheet(self, choices: Mapping[str, Sequence[str]], sheet: str) -> str:
        """The largest sheet or table is a guess, which must not change as the files grow."""
        for name, (chosen, *others) in choices.items():
            if sheet in others:
                raise InputError(
                    f"{quoted(chosen)} is now the largest table of {name}, but {quoted(sheet)} was "
                    "loaded before. Name one with sheet or table."
                )
            sheet = chosen
        return sheet

    def _origin(self, name: str, old_name: str | None) -> str:
        return f"{self.name}.{old_name} → rename" if old_name else f"{self.name}.{name}"

    def _clean(self) -> None:
        cleaning = Cleaning(self.draft, self.recipe, self.name, self.batches, self.state.raw)
        learned = cleaning.run({} if self.relearn else self.earlier.learned)
        self.batches, self.dropped = cleaning.batches, cleaning.dropped
        self.removed, columns = cleaning.removed, cleaning.columns
        if self.recipe.steps and self.state.shaping == self.earlier.shaping and not self.relearn:
            before = {
                name: self.earlier.columns[name] for name in columns.keys() & self.earlier.columns
            }
            require_same_kinds(before, self.batches, self.loads.names())
            is_whole = self.fresh == self.parts.keys()
            columns = _continued(before, columns, is_whole)
            columns = {name: columns[name] for name in cleaning.columns}
        self.state = replace(self.state, learned=learned, columns=columns)
        self.draft.notes += self._notes + cleaning.summed_notes()

    def _require_columns(self) -> None:
        now, before = (
            [self.loads.known[load] for load in loads] for loads in (self.parts, self.earlier.loads)
        )
        for load, names, where in lacking_columns(now, before):
            self.require_present(names, load.name, where)

    def require_present(self, lacking: Collection[str], holder: str, where: str) -> None:
        optional = self.source.get("optional", [])
        names = sorted(name for name in lacking if not find(name, optional))
        model = self.definition.model_dump(include={"cubes", "dimensions"}, exclude_defaults=True)
        settings = f"{model} {self.recipe.to_yaml()}"
        if needed := [name for name in names if is_mentioned(name, settings)]:
            raise SettingError(
                f"{holder} lacks {listing(map(quoted, needed))}, which {where}. If it has another "
                f"name there, say rename: {{THAT NAME: {needed[0]}}} on the source {self.name}. "
                f"If it may be absent, say optional: [{needed[0]}].",
                "sources",
                self.name,
            )
        if names:
            self.draft.notes.append(f"{holder} lacks {listing(map(quoted, names))}, which {where}.")

    @property
    def spellings_table(self) -> str:
        return f"spellings/{self.name}"

    def _spellings(self) -> dict[str, pl.DataFrame]:
        files = self.draft.previous.files.get(self.spellings_table) if self.draft.previous else None
        if not files or not self.draft.is_intact(files[0], thoroughly=True):
            return {}
        stored = pl.read_parquet(self.draft.path(files[0].path), glob=False)
        by_column = stored.partition_by("column", as_dict=True, include_key=False)
        return {str(name): counts for (name,), counts in by_column.items()}

    def _remember(self, spellings: Mapping[str, pl.DataFrame]) -> None:
        self.draft.files.pop(self.spellings_table, None)
        frames = [counts.with_columns(column=pl.lit(name)) for name, counts in spellings.items()]
        if any(map(len, frames)):
            self.draft.files[self.spellings_table] = [self.draft.store_frame(pl.concat(frames))]

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except SettingError:
            raise
        except InputError as error:
            raise InputError(f"In the source {self.name}: {error}") from None


def _continued(earlier: Columns, found: Columns, is_whole: bool) -> Columns:
    """The columns after a read. Reading every part lets one narrow again, within its kind."""
    columns = united([earlier, found])
    for name, column in found.items():
        if is_whole and not column.is_blank and column.holds == columns[name].holds:
            columns[name] = column
    return columns
