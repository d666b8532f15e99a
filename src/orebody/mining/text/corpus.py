"""The documents that a text analysis reads, and the options for their terms."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, Names, option
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import unused_names
from orebody.core.words import capitalized, counted, listing, quoted
from orebody.mining.text.markup import without_markup
from orebody.prepare.text import languages
from orebody.prepare.text.terms import Rules, TermMatrix, term_matrix
from orebody.prepare.text.words import Words, words_of_documents
from orebody.table.formats.sheet import Sheet
from orebody.table.formats.text import TextFile
from orebody.table.read import read_sheets
from orebody.table.sources import content_of_texts, documents_in, files_of, open_documents_in
from orebody.table.table import Table

Text = Annotated[str | None, option("The column of text; by default the longest.", picks="column")]
By = Annotated[str | None, option("Compare the groups of this column.", picks="column")]
Time = Annotated[str | None, option("Follow it over this column of dates.", picks="column")]

_LARGE = 100  # documents, from which a term must be in two
_MOST_GROUPS, _MOST_PERIODS = 1000, 40
_PERIODS = {"1d": "%Y-%m-%d", "1w": "%G-W%V", "1mo": "%Y-%m", "1q": "%Y-Q%q", "1y": "%Y"}


class OfTerms(Common, total=False):
    """The options that say what a term is."""

    language: Annotated[str, option("For stop words and stems, or none; by default it is found.")]
    min_documents: Annotated[
        int, option("Drop the terms in fewer documents; 2 from 100 documents on.", ge=1)
    ]
    ignore_word: Annotated[Names, option("One more stop word.", title="WORD")]
    synonyms: Annotated[
        Any, option("Lines of words that mean the same, with commas between.", title="FILE")
    ]
    words: Annotated[Any, option("Keep only these terms, one a line.", title="FILE")]
    fix_spelling: Annotated[bool, option("Merge a rare word into a common one a slip away.")]


Stem = Annotated[bool, option("Count the forms of a word as one.")]
StopWords = Annotated[bool, option("Drop words of grammar, numbers and single letters.")]
Phrases = Annotated[bool, option("Find phrases such as 'ice cream'.")]


@dataclass(frozen=True, eq=False)
class Corpus:
    table: Table  # only the rows with text
    column: str
    notes: list[str]

    @classmethod
    def of(cls, data: Data, text: str | None, options: Common, *also: str | None) -> "Corpus":
        named = [each for each in (text, *also) if each]
        table = _documents(data, options, text) or data
        own: Any = options if table is data else {"where": options.get("where")}
        table = load(table, own, named if text else None)
        table.require_rows(1, "Reading text")
        for name in named:
            table.use(name)
        column, notes = table.resolve(text) if text else _longest(table), []
        if not text and table.frame.width > 1 and "file" not in table.names:
            notes.append(f"The text is {column}.")
        if table.frame[column].dtype not in (pl.String, pl.Categorical, pl.Enum):
            raise InputError(f"Column {quoted(column)} holds no text.")
        has_text = table.frame[column].cast(pl.String).str.contains(r"\S").fill_null(False)
        if blanks := len(has_text) - int(has_text.sum()):
            table = table.taking(has_text)
            notes.append(f"Left out {counted(blanks, 'row')} with no text.")
        table.require_rows(1, "Reading text")
        return cls(table, column, [*table.notes, *notes])

    def __len__(self) -> int:
        return self.table.frame.height

    @cached_property
    def texts(self) -> pl.Series:
        return without_markup(self.table.frame[self.column].cast(pl.String))

    @cached_property
    def words(self) -> Words:
        return words_of_documents(self.texts)

    def names(self, places: Array) -> pl.Series:
        """A document goes by its file, or else by its row."""
        if self.table.frame.columns[:2] == ["file", "folder"]:
            return self.table.frame["file"].gather(places).alias("document")
        return pl.Series("document", self.table.row_numbers(np.asarray(places)))

    def excerpts(self, places: Array, most: int = 200) -> pl.Series:
        texts = self.texts.gather(places).str.head(4 * most).str.replace_all(r"\s+", " ")
        is_long = texts.str.len_chars() > most
        return (texts.str.head(most - 1) + "…").zip_with(is_long, texts).alias("text")

    def beside(self, added: pl.DataFrame) -> pl.DataFrame:
        """The documents' own columns after these."""
        own = self.table.frame.drop(
            name for name in self.table.names if self.table.about(name).doubt
        )
        own.columns = unused_names(own.columns, added.columns)
        return added.hstack(own)

    def groups(self, name: str) -> tuple[pl.Series, Array]:
        """The members, with a blank last if there is one, and each document's."""
        values = self.table.use(name)
        if values.dtype.is_nested() or values.n_unique() > _MOST_GROUPS:
            raise InputError(
                f"--by needs up to {_MOST_GROUPS:,} groups, and {quoted(values.name)} has more."
            )
        found = self.table.dictionary(values.name)
        return found.members.extend_constant(None, int(values.has_nulls())), found.codes.astype(
            np.int64
        )

    def periods(self, name: str) -> tuple[pl.Series, Array]:
        """The shortest that are few enough, in order, and each document's; -1 for a blank."""
        from orebody.mining.series.columns import times_of

        times = times_of(self.table, name)[0]
        assert times is not None
        if not times.count() or (times.dtype.is_numeric() and times.n_unique() > _MOST_GROUPS):
            raise InputError(f"--time needs dates, and {quoted(times.name)} has none.")
        if times.dtype.is_temporal():
            most = np.clip(len(times) // 20, 6, _MOST_PERIODS)
            every = next(
                (each for each in _PERIODS if times.dt.truncate(each).n_unique() <= most), "1y"
            )
            times = times.dt.to_string(_PERIODS[every])
        codes = (times.rank("dense").cast(pl.Int64) - 1).fill_null(-1).to_numpy()
        return times.unique().drop_nulls().sort().alias("period"), codes

    def terms(self, options: OfTerms, stem: bool, stop_words: bool, phrases: bool) -> TermMatrix:
        listed = [word for line in _lines(options.get("words"), "--words") for word in line]
        rules = Rules(
            languages.named(options["language"]) if "language" in options else None,
            stem,
            stop_words,
            phrases,
            options.get("fix_spelling", False),
            options.get("min_documents", 1 if listed or len(self) < _LARGE else 2),
            options.get("ignore_word", ()),
            _lines(options.get("synonyms"), "--synonyms"),
            listed,
        )
        found = term_matrix(self.words, rules)
        if found.terms.is_empty() and listed:
            where = f"{rules.min_documents:,} rows" if rules.min_documents > 1 else "any row"
            raise InputError(
                f"Nothing that --words lists is in {where} of {self.column}: "
                f"{listing(map(quoted, listed), 4)}."
            )
        if found.terms.is_empty():
            raise InputError(
                f"No term is left in the rows of {self.column}. Keep more with --no-stop-words or "
                "--min-documents 1."
            )
        return found


def notes_on(found: TermMatrix) -> list[str]:
    rules, notes = found.rules, []
    if (
        not rules.language
        and (rules.stem or rules.stop_words)
        and found.language != languages.ENGLISH
    ):
        is_known = found.language != languages.UNKNOWN
        notes.append(
            f"The text was read as {capitalized(found.language)}; --language names another."
            if is_known
            else "The language is not known, so no word is stemmed or dropped. --language names it."
        )
    if rules.min_documents > 1:
        notes.append(f"Terms in fewer than {rules.min_documents:,} documents are left out.")
    if found.corrections.height:
        fixes = (f"{wrong} as {right}" for wrong, right, _ in found.corrections.rows())
        notes.append(f"Took {listing(fixes, 4)}.")
    return notes


def lists_of(options: OfTerms) -> list[Path]:
    return [*files_of(options.get("words")), *files_of(options.get("synonyms"))]


def _lines(given: Any, what: str) -> list[list[str]]:
    """From a file, or in Python a list, or a dict from a word to those that mean it."""
    if isinstance(given, str | os.PathLike):
        blocks = (block for file in files_of(given) for block in TextFile.open(file, None).blocks())
        given = [line for block in blocks for line in block.decode().splitlines()]
    elif isinstance(given, Mapping):
        given = [[key, *([each] if isinstance(each, str) else each)] for key, each in given.items()]
    if not isinstance(given or [], Sequence):
        raise InputError(f"{what} takes a file or a list of words.")
    lines = (
        each.translate(str.maketrans(";\t=:", ",,,,")).split(",")
        if isinstance(each, str)
        else np.ravel(each).tolist()
        for each in given or ()
    )
    tidy = ([str(word).strip(' "') for word in line] for line in lines)
    return [found for line in tidy if (found := list(filter(None, line))) and found[0][0] != "#"]


def _documents(data: Data, options: Common, text: str | None) -> Table | None:
    """A folder's files, or the lines of a text file that is no table."""
    if not (files := files_of(data)):
        return None
    if len(files) == 1 and files[0].suffix.lower() == ".txt" and not Path(str(data)).is_dir():
        if text or options.keys() & {"separator", "header"}:
            return None
        file = TextFile.open(files[0], options.get("encoding"))
        lines = pl.Series(
            "text",
            [line for block in file.blocks() for line in block.decode().splitlines()],
            pl.String,
        )
        if lines.filter(lines != "").head(200).str.contains("\t").all():
            return None
        sheets = [Sheet(files[0].name, lambda: iter([lines.to_frame()]), notes=file.notes())]
    elif documents := documents_in(data):  # type: ignore[arg-type]
        content = content_of_texts(files, options)
        if content == "tables" or (text and content == "unclear" and text != "text"):
            return None
        sheets = [open_documents_in(documents, options)]
    else:
        return None
    return read_sheets(sheets, {"kind": options.get("kind")}, sheets[0].name)


def _longest(table: Table) -> str:
    texts = [
        each
        for each in table.frame.head(2000)
        if each.dtype in (pl.String, pl.Categorical, pl.Enum)
    ]
    if not texts:
        raise InputError(f"{table.name} has no column of text.")
    if table.frame.columns == ["file", "folder", "modified", "text"]:
        return "text"
    return max(texts, key=lambda each: each.cast(pl.String).str.len_bytes().sum()).name
