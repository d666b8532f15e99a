"""`topics`: what the documents are about."""

from typing import TYPE_CHECKING, Annotated, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.words import PERCENT, STRENGTH, counted
from orebody.mining.text.corpus import (
    Corpus,
    OfTerms,
    Phrases,
    Stem,
    StopWords,
    Text,
    lists_of,
    notes_on,
)
from orebody.mining.text.themes import MOST_LEARNED, MOST_TERMS, Themes, themes_of

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

MOST_TOPICS = 100

_TERMS, _TYPICAL, _MOST_TOLD = 10, 3, 8
_METHOD = (
    f"Up to {MOST_TERMS:,} terms that are shared, but in at most 60% of the documents, are weighed "
    "by TF-IDF. That table is written as a product of two without negative numbers: how much of "
    "each topic a document has, and how much of each term a topic has."
)


@analysis(takes="documents", example=("reviews.csv", {"text": "Review", "k": 3}))
def topics(
    data: Data,
    *,
    text: Text = None,
    k: Annotated[
        int | None, option("How many topics; by default it is chosen.", ge=2, le=MOST_TOPICS)
    ] = None,
    stem: Stem = True,
    stop_words: StopWords = True,
    phrases: Phrases = True,
    seed: Seed = 0,
    **options: Unpack[OfTerms],
) -> Result:
    """Finds the topics of some text, each named by its terms, with its typical documents."""
    corpus = Corpus.of(data, text, options)
    corpus.table.require_rows(3, "Finding topics")
    themes = themes_of(corpus.terms(options, stem, stop_words, phrases), k, seed)
    count, notes = len(themes.names), [*corpus.notes, *notes_on(themes.found)]
    tops = [themes.top_terms(at, _TERMS) for at in range(count)]
    table = pl.DataFrame(
        {
            "topic": range(1, count + 1),
            "name": themes.names,
            "documents": themes.sizes,
            "share": themes.sizes / len(corpus),
            "terms": [[term for term, _ in each] for each in tops],
        }
    )
    typical = pl.concat(
        pl.DataFrame(
            [pl.Series("topic", [at + 1] * len(own)), corpus.names(own), corpus.excerpts(own)]
        )
        for at in range(count)
        for own in [themes.typical(at, _TYPICAL)]
    )
    weights = pl.DataFrame(
        [(at + 1, *pair) for at, each in enumerate(tops) for pair in each],
        ["topic", "term", "weight"],
        orient="row",
    )
    if len(corpus) > MOST_LEARNED:
        notes.append(f"The topics were learned from a random {MOST_LEARNED:,} documents.")
    if left := int((themes.main < 0).sum()):
        notes.append(
            f"{counted(left, 'document has', 'documents have')} none of the topics' terms."
        )

    def chart() -> "Chart":
        from orebody.charts.text import term_panels

        shares = (
            f"Topic {at}: {PERCENT(share, 0)}" for at, share in table["topic", "share"].rows()
        )
        panels = [
            (title, *each[:, 1:])
            for title, each in zip(shares, weights.partition_by("topic"), strict=True)
        ]
        return term_panels(panels, "The terms of each topic, and its share of the documents")  # type: ignore[arg-type]

    doubt = (
        "" if themes.is_count_clear else " No number of topics stands out, so try others with --k."
    )
    examples = dict(typical.unique("topic", keep="first")["topic", "text"].rows())
    result = Result(
        f"Topics of {corpus.table.name}",
        findings=[
            f"The {len(corpus):,} documents have {counted(count, 'topic')}.{doubt}",
            *(
                f"Topic {at} is about {name}, and leads in {counted(size, 'document')} "
                f"({PERCENT(share, 0)}), such as “{examples[at]}”"
                for at, name, size, share, _ in table.head(_MOST_TOLD).rows()
            ),
        ],
        notes=notes,
        metrics={"k": count, "documents": len(corpus), "language": themes.found.language},
        tables={
            "topics": table,
            "documents": lambda: _documents(corpus, themes),
            "typical": typical,
            "terms": weights,
        },
        charts={"topics": chart},
        formats={"share": PERCENT, "weight": STRENGTH},
        view=lambda: [
            Block("Topics", chart="topics", table=table),
            Block("Typical documents", table=typical, most_rows=24),
        ],
        steps=[Block("Factoring the terms", _METHOD, table=weights, most_rows=40)],
    )
    result.inputs = lists_of(options)
    return result


def _documents(corpus: Corpus, themes: Themes) -> pl.DataFrame:
    """`weight` is the share of the document that its topic makes up."""
    main, totals = themes.main, themes.weights.sum(axis=1)
    added = [
        corpus.names(np.arange(len(corpus))),
        pl.Series("topic", [*range(1, len(themes.names) + 1), None]).gather(main),
        pl.Series("name", [*themes.names, None]).gather(main),
        pl.Series(
            "weight",
            themes.weights.max(axis=1) / np.where(totals > 0, totals, np.nan),
            nan_to_null=True,
        ),
    ]
    return corpus.beside(pl.DataFrame(added))
