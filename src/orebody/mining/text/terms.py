"""`terms`: the words and phrases of a corpus, and the matrix of their counts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.words import NUMBER, PERCENT, Format, counted, label, listing, quoted
from orebody.mining.text import contrasts, searching
from orebody.mining.text.corpus import (
    By,
    Corpus,
    OfTerms,
    Phrases,
    Stem,
    StopWords,
    Text,
    Time,
    lists_of,
    notes_on,
)
from orebody.prepare.text.terms import Cells, TermMatrix

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_TOLD = 6
_SHARES = ("share", "share_elsewhere", "share_before", "share_after")


@analysis(takes="documents", example=("reviews.csv", {"text": "Review", "by": "Product"}))
def terms(
    data: Data,
    *,
    text: Text = None,
    by: By = None,
    time: Time = None,
    query: Annotated[
        str | None, option("Rank the documents against these words.", title="WORDS")
    ] = None,
    context: Annotated[
        str | None, option("Show this word among its neighbors.", title="WORD")
    ] = None,
    cells: Annotated[
        Cells | None, option("Make the term-document matrix the main table, with these cells.")
    ] = None,
    stem: Stem = True,
    stop_words: StopWords = True,
    phrases: Phrases = True,
    seed: Seed = 0,
    **options: Unpack[OfTerms],
) -> Result:
    """Counts the words and phrases of some text, and finds those that set groups or times apart."""
    corpus = Corpus.of(data, text, options, by, time)
    found = corpus.terms(options, stem, stop_words, phrases)
    parts = _Parts(corpus, found)
    if cells:
        parts.tables["matrix"] = partial(parts.matrix, cells)
    if query is not None:
        parts.add_matches(query)
    if context is not None:
        parts.add_contexts(context, seed)
    parts.add_terms()
    if by:
        parts.add_groups(by)
    if time:
        parts.add_times(time)
    if found.corrections.height:
        parts.tables["corrections"] = found.corrections
    result = Result(
        f"Terms of {corpus.table.name}",
        findings=parts.findings,
        notes=[*corpus.notes, *notes_on(found)],
        metrics={
            "documents": len(corpus),
            "terms": len(found.terms),
            "words": len(corpus.words.codes),
            "language": found.language,
        },
        tables=parts.tables,
        charts=parts.charts,
        formats=dict.fromkeys(_SHARES, PERCENT) | {"score": Format(places=2)},
        view=lambda: parts.blocks,
        steps=lambda: [parts.working()],
        model=found,
    )
    result.inputs = lists_of(options)
    return result


@dataclass(eq=False)
class _Parts:
    corpus: Corpus
    found: TermMatrix
    findings: list[str] = field(default_factory=list)
    tables: dict[str, Any] = field(default_factory=dict)
    charts: dict[str, Callable[[], "Chart"]] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)

    def _add(
        self, name: str, title: str, table: pl.DataFrame, chart: Callable[[], "Chart"] | None = None
    ) -> None:
        self.tables[name] = table
        self.charts |= {name: chart} if chart else {}
        self.blocks.append(Block(title, chart=name if chart else None, table=table))

    def matrix(self, cells: Cells) -> pl.DataFrame:
        own = self.found.matrix(cells).tocoo()
        return pl.DataFrame(
            [
                self.corpus.names(own.row),
                self.found.terms.gather(own.col),
                pl.Series(cells, own.data),
            ]
        )

    def add_terms(self) -> None:
        found = self.found
        table = pl.DataFrame(
            {"term": found.terms, "count": found.totals, "documents": found.documents}
        )

        def chart() -> "Chart":
            from orebody.charts.basic import bars

            top = table.head(20)
            return bars(
                top["term"],
                [
                    (top["count"].alias("Times"), NUMBER),
                    (top["documents"].alias("Documents"), NUMBER),
                ],
            )

        self._add("terms", "The commonest terms", table, chart)
        commonest = listing(f"{term} ({count:,})" for term, count, _ in table.head(5).rows())
        self.findings.append(
            f"{counted(len(found), 'document has', 'documents have')} "
            f"{counted(table.height, 'term')}. "
            f"The commonest {'are' if table.height > 1 else 'is'} {commonest}."
        )
        if len(joined := found.terms.filter(found.terms.str.contains(" ", literal=True)).head(5)):
            self.findings.append(
                f"The commonest phrases: {listing(f'“{each}”' for each in joined)}."
            )

    def add_groups(self, by: str) -> None:
        name, table = (
            self.corpus.table.resolve(by),
            contrasts.telling_terms(self.found, *self.corpus.groups(by)),
        )

        def chart() -> "Chart":
            from orebody.charts.text import term_panels

            groups = table.partition_by("group")
            panels = [(label(each["group"][0]), each["term"], each["score"]) for each in groups]
            return term_panels(panels, f"The terms that set each {name} apart")

        self._add("groups", f"By {name}", table, chart if table.height else None)
        clear = sorted(
            table.filter("is_clear").partition_by("group"), key=lambda each: -each["score"][0]
        )
        for own in clear[:_MOST_TOLD]:
            group, term, _, share, elsewhere = own.row(0)[:5]
            more = f", and by {listing(own['term'][1:5])}" if own.height > 1 else ""
            self.findings.append(
                f"{name} = {label(group)} is set apart by {term}, in {PERCENT(share, 0)} of its "
                f"documents against {PERCENT(elsewhere, 0)} of the others{more}."
            )
        if not clear:
            self.findings.append(f"No term sets one {name} apart by more than chance could.")

    def add_times(self, time: str) -> None:
        trends, changes = contrasts.over_time(self.found, *self.corpus.periods(time))

        def chart() -> "Chart":
            from orebody.charts.basic import lines

            return lines(
                trends["period"],
                trends["share"],
                PERCENT,
                trends["term"],
                "Share of the documents with each term",
            )

        self.tables["trends"] = trends
        self._add("changes", "Over time", changes, chart)
        self.findings += list(_on_changes(changes))

    def add_matches(self, query: str) -> None:
        table = searching.ranked(self.corpus, self.found, query)
        self._add("matches", f"The documents most like {quoted(query)}", table)
        self.findings.append(
            f"The best match for {quoted(query)} is document {table[0, 0]}: “{table['text'][0]}”"
            if table.height
            else f"No document has a word of {quoted(query)}, stop words aside."
        )

    def add_contexts(self, word: str, seed: int) -> None:
        table = searching.contexts(self.corpus, self.found, word, seed)
        self._add("contexts", f"{quoted(word)} in its contexts", table)
        senses = (
            table.drop_nulls("sense").group_by("sense").len().sort("len", "sense", descending=True)
        )
        ways = "; ".join(f"{count:,} near {sense}" for sense, count in senses.rows())
        times = "at least " * (table.height == searching.MOST_CONTEXTS) + counted(
            table.height, "time"
        )
        self.findings.append(f"{quoted(word)} occurs {times}{f': {ways}' * (senses.height > 1)}.")

    def working(self) -> Block:
        rules, found = self.found.rules, self.found
        steps = [
            "The text is cut into words, in lower case.",
            "Stop words, numbers and single letters go." * rules.stop_words,
            "Words with one stem are one term, shown as its commonest word." * rules.stem,
            "Neighbors that come together far more than by chance become a phrase." * rules.phrases,
            "Here are the counts of the first documents and the commonest terms.",
        ]
        rows, names = np.arange(min(len(found), 20)), found.terms.head(10)
        cells = found.counts[: len(rows), : len(names)].toarray()
        table = pl.DataFrame(
            [self.corpus.names(rows).alias("(document)"), *map(pl.Series, names, cells.T)]
        )
        return Block("From text to terms", " ".join(filter(None, steps)), table=table)


def _on_changes(changes: pl.DataFrame) -> Iterator[str]:
    for term, since, before, after, _ in changes.head(3).rows():
        way = "rose" if after > before else "fell"
        yield (
            f"From {label(since)} on, {term} {way} from {PERCENT(before)} of the documents to "
            f"{PERCENT(after)}."
        )
    if changes.is_empty():
        yield "No term rose or fell over time by more than chance could explain."
