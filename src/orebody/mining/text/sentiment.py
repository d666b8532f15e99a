"""`sentiment`: how positive each document is, and each group, period and topic."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Common, Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.kernels import Array
from orebody.core.words import PERCENT, Format, capitalized, counted, label, listing
from orebody.mining.text.corpus import By, Corpus, Text, Time
from orebody.mining.text.foreign import foreign_documents, language_without_names
from orebody.mining.text.themes import themes_of
from orebody.mining.text.valence import readings
from orebody.models.scores import DEVIATE
from orebody.prepare.text import languages
from orebody.table.dictionary import dictionary

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_SCORE = Format(places=2)
_METHOD = (
    "Each word of VADER's list has a valence. Words such as 'very' and capitals strengthen it, a "
    "negation in the three words before turns it round, and what follows 'but' outweighs what "
    "comes before. The sum s gives the score s / √(s² + 15)."
)


@analysis(takes="documents", example=("reviews.csv", {"text": "Review", "by": "Product"}))
def sentiment(
    data: Data,
    *,
    text: Text = None,
    by: By = None,
    time: Time = None,
    topics: Annotated[
        int | None,
        option(
            "Also score each of this many topics; 5 if no number follows.", alone=5, ge=2, le=100
        ),
    ] = None,
    seed: Seed = 0,
    **common: Unpack[Common],
) -> Result:
    """Scores English text from -1 to 1, with no training, and names the words that tell."""
    corpus = Corpus.of(data, text, common, by, time)
    mood, parts = _Mood(corpus), {}
    if by:
        parts["groups"] = mood.summary(*corpus.groups(by), "group")
    if time:
        parts["periods"] = mood.summary(*corpus.periods(time), "period")
    if topics:
        themes = themes_of(
            corpus.terms(
                {"ignore_word": mood.words["word"].str.strip_prefix("not ").to_list()},
                True,
                True,
                True,
            ),
            topics,
            seed,
        )
        parts["topics"] = mood.summary(pl.Series(themes.names), themes.main, "topic")
    judged, names = (
        mood.scores.drop_nulls(),
        {"groups": by and corpus.table.resolve(by), "periods": "period", "topics": "topic"},
    )
    charts: dict[str, Callable[[], Chart]] = {
        name: partial(_chart, table) for name, table in parts.items() if table.height
    }
    charts["words"] = mood.words_chart
    shares = {"positive": (judged > 0).mean(), "negative": (judged < 0).mean()}
    return Result(
        f"Sentiment of {corpus.table.name}",
        findings=lambda: [
            *mood.findings(),
            *(each for name, table in parts.items() for each in _on_gap(table, str(names[name]))),
        ],
        notes=corpus.notes,
        metrics={"documents": len(corpus), "judged": len(judged), "score": judged.mean(), **shares},
        tables={"documents": mood.documents, **parts, "words": mood.words},
        charts=charts,
        formats=dict.fromkeys(("score", "lower", "upper", "effect"), _SCORE)
        | dict.fromkeys(shares, PERCENT),
        view=lambda: [
            *(
                Block(f"By {names[name]}", chart=name if name in charts else None, table=table)
                for name, table in parts.items()
            ),
            Block("The telling words", chart="words", table=mood.words, most_rows=10),
            Block("The coldest and the warmest", table=mood.extremes()),
        ],
        steps=lambda: [Block("Scoring a document", _METHOD, table=mood.documents()[:, :4])],
    )


@dataclass(frozen=True, eq=False)
class _Mood:
    corpus: Corpus

    @cached_property
    def language(self) -> str:
        return language_without_names(self.corpus.texts, self.corpus.words)

    @cached_property
    def read(self) -> pl.DataFrame:
        """A row for each document. Equal texts are read once."""
        is_foreign = pl.Series(
            foreign_documents(self.corpus.texts, self.corpus.words, self.language)
        )
        texts = dictionary(self.corpus.texts.clone().scatter(is_foreign.arg_true(), None))
        found = readings(texts.members.to_list())
        columns: Any = {
            "score": ([each.score for each in found], pl.Float64),
            "words": ([[word for word, _ in each.words] for each in found], pl.List(pl.String)),
            "effect": ([[value for _, value in each.words] for each in found], pl.List(pl.Float64)),
        }
        frame = pl.DataFrame(
            pl.Series(name, [*values, None], kind) for name, (values, kind) in columns.items()
        )
        return frame[texts.codes.astype(np.int64)]

    @property
    def scores(self) -> pl.Series:
        return self.read["score"]

    @cached_property
    def words(self) -> pl.DataFrame:
        """`effect` is all that a word added, before the sums were squeezed into -1 to 1."""
        pairs = (
            self.read.select(word="words", effect="effect").explode("word", "effect").drop_nulls()
        )
        table = pairs.group_by("word").agg(count=pl.len(), effect=pl.sum("effect").round(6))
        return table.sort(-pl.col("effect").abs(), "word")

    def documents(self) -> pl.DataFrame:
        score = pl.col("score")
        kind = (
            pl.when(score > 0)
            .then(pl.lit("positive"))
            .when(score < 0)
            .then(pl.lit("negative"))
            .when(score == 0)
            .then(pl.lit("neutral"))
        )
        names = self.corpus.names(np.arange(len(self.corpus)))
        telling = pl.col("words").list.unique(maintain_order=True).list.head(10)
        return self.corpus.beside(
            self.read.select(pl.lit(names), score, sentiment=kind, words=telling)
        )

    def extremes(self) -> pl.DataFrame:
        order = (
            self.scores.to_frame()
            .with_row_index()
            .drop_nulls()
            .sort("score", maintain_order=True)["index"]
        )
        places = pl.concat([order.head(3), order.tail(3)]).unique(maintain_order=True).to_numpy()
        return pl.DataFrame(
            [self.corpus.names(places), self.scores.gather(places), self.corpus.excerpts(places)]
        )

    def summary(self, members: pl.Series, codes: Array, name: str) -> pl.DataFrame:
        score = pl.col("score")
        own = (
            pl.DataFrame({"at": codes, "score": self.scores}).drop_nulls().filter(pl.col("at") >= 0)
        )
        # A small group's spread leans on that of all.
        spread = (
            (score.var().fill_null(0) * (pl.len() - 1) + 3 * (own["score"].var() or 0))
            / (pl.len() + 2)
        ).sqrt()
        reach = DEVIATE * spread / pl.len().sqrt()
        table = own.group_by("at").agg(
            documents=pl.len(),
            score=score.mean(),
            lower=(score.mean() - reach).clip(-1),
            upper=(score.mean() + reach).clip(None, 1),
            positive=(score > 0).mean(),
            negative=(score < 0).mean(),
        )
        table = table.sort(*["score"] * (name != "period"), "at")
        return table.drop("at").insert_column(0, members.gather(table["at"]).alias(name))

    def findings(self) -> Iterator[str]:
        judged, count = self.scores.drop_nulls(), len(self.corpus)
        other = (
            "another language"
            if self.language in (languages.ENGLISH, languages.UNKNOWN)
            else capitalized(self.language)
        )
        if len(judged) < count:
            yield (
                f"{count - len(judged):,} of {counted(count, 'document')} "
                f"{'is' if count - len(judged) == 1 else 'are'} in {other}, which it cannot "
                "judge: its word list is English. Those have no score."
            )
        if judged.is_empty():
            return
        shares = [
            PERCENT(int(each.sum()) / len(judged), 0)
            for each in (judged > 0, judged < 0, judged == 0)
        ]
        yield (
            f"Of {counted(len(judged), 'document')}, {shares[0]} are positive, {shares[1]} "
            "negative and "
            f"{shares[2]} neutral. The mean score is {judged.sum() / len(judged):.2f}, from -1 to "
            "1."
        )
        for side, own in self._sides():
            if own.height:
                yield (
                    f"The most telling {side} words are "
                    f"{listing(f'{word} ({times:,})' for word, times, _ in own.head(4).rows())}."
                )

    def _sides(self) -> list[tuple[str, pl.DataFrame]]:
        effect = pl.col("effect")
        return [
            ("positive", self.words.filter(effect > 0)),
            ("negative", self.words.filter(effect < 0)),
        ]

    def words_chart(self) -> "Chart":
        from orebody.charts.text import term_panels

        panels = [(capitalized(side), own["word"], own["effect"]) for side, own in self._sides()]
        return term_panels(panels, "What each word added in all")


def _on_gap(table: pl.DataFrame, name: str) -> Iterator[str]:
    """The lowest and the highest that are clearly apart from the rest, allowing for how many."""
    from scipy import special

    if table.height < 2:
        return
    sizes, means = table["documents"].to_numpy().astype(float), table["score"].to_numpy()
    errors = (
        np.maximum(table["upper"].to_numpy() - means, means - table["lower"].to_numpy()) / DEVIATE
    )
    rest = sizes.sum() - sizes
    others = (sizes @ means - sizes * means) / rest
    doubt = np.sqrt(
        errors**2 + (((sizes * errors) ** 2).sum() - (sizes * errors) ** 2).clip(0) / rest**2
    )
    scores, bar = (means - others) / np.maximum(doubt, 1e-12), -special.ndtri(0.025 / table.height)
    ends = [
        (int(scores.argmin()), "colder"),
        *[(int(scores.argmax()), "warmer")] * (table.height > 2),
    ]
    if not (clear := [(at, word) for at, word in ends if abs(scores[at]) > bar]):
        yield f"No {name} differs from the rest by more than chance could explain."
    for at, word in clear:
        yield (
            f"{capitalized(name)} “{label(table[at, 0])}” is {word} than the rest: {means[at]:.2f} "
            f"against {others[at]:.2f}."
        )


def _chart(table: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import intervals, lines

    scores = table["score"].alias("Mean score")
    if table.columns[0] == "period":
        return lines(table["period"], scores, _SCORE)
    return intervals(table[:, 0], scores, table["lower"], table["upper"], _SCORE)
