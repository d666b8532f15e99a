"""`report`: one page of conclusions about a file or a cube, each above its evidence."""

from dataclasses import replace
from typing import Annotated, Unpack

import polars as pl

from orebody.analysis.inputs import Data, load, narrowed
from orebody.analysis.options import Common, Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Figure, Result
from orebody.core.errors import InputError
from orebody.core.names import distinct_names
from orebody.core.progress import step
from orebody.core.words import capitalized, counted, listing
from orebody.cube.query import Query
from orebody.project.report import breakdowns, bundles, headline, outcome, slump
from orebody.project.report.subject import ROW_COUNT, Section, Subject, star_of


@analysis(takes="table", example=("movies.csv", {}))
def report(
    data: Data,
    *,
    target: Annotated[
        str | None,
        option("The outcome to explain with a tree; by default one is looked for.", picks="column"),
    ] = None,
    seed: Seed = 0,
    **common: Unpack[Common],
) -> Result:
    """Writes up headline numbers, the trend, the cross-tabs that matter, a tree and rules."""
    if isinstance(data, Query):
        query = narrowed(data, common)
        title = f"{query.star.schema.name}: {query.name}".removeprefix(": ")
    else:
        where = common.pop("where", ())
        table = load(data, common)
        table.require_rows(1, "A report")
        if table.frame.width == 1 and table.kind(table.frame.columns[0]) == "items" and not where:
            figures = [Figure("Baskets", f"{table.frame.height:,}")]
            return _assembled(
                f"Report on {table.name}",
                figures,
                [bundles.basket_file(table)],
                list(table.notes),
                {},
            )
        query = Query(star_of(table)).where(where)
        title = f"Report on {query.name}"

    subject = Subject(query)
    if not subject.row_count:
        hints = subject.ask([ROW_COUNT]).plan.notes
        raise InputError(" ".join([f"There are no rows in {query.name} to report on.", *hints]))
    notes = query.star.notes
    with step("Writing the report"):
        sections = list(headline.trend(subject))
        explained = outcome.find_outcome(subject, target, seed)
        try:
            tree = list(outcome.explain(explained, seed)) if explained else []
        except InputError as error:
            if target is not None:
                raise
            tree = []
            notes.append(f"There is no tree. {error}")
        # A table of customers and whether they left is about that, not about its sums.
        is_about_outcome = (
            explained and tree and not explained.derived_class and subject.days.is_empty()
        )
        if not is_about_outcome:
            for part in (
                slump.slump,
                breakdowns.losses,
                breakdowns.shares,
                breakdowns.two_way,
            ):
                sections += part(subject)
        sections += tree
        if not explained:
            notes.append("No column looks like an outcome. Name one with --target to get a tree.")
        sections += bundles.bundles(subject)
        figures = headline.figures(subject)
        if is_about_outcome:
            figures = [section.figure for section in sections if section.figure] + figures[:4]
    result = _assembled(
        title, figures, sections, notes, {"count": subject.row_count} | subject.overall
    )
    result.subtitle = headline.extent(subject)
    return result


def _assembled(
    title: str,
    figures: list[Figure],
    sections: list[Section],
    notes: list[str],
    metrics: dict[str, object],
) -> Result:
    names = distinct_names(section.topic.casefold() for section in sections)
    totals = listing((f"{figure.label} {figure.value}" for figure in figures), most=9)
    headline_table = pl.DataFrame(
        [(f.label, f.value, f.remark) for f in figures],
        ["measure", "value", "remark"],
        orient="row",
    )

    def block(name: str, section: Section) -> Block:
        return replace(
            section.shown or Block(""),
            title=section.conclusion,
            text=section.text,
            topic=capitalized(section.topic),
            chart=name if section.chart else None,
        )

    return Result(
        capitalized(title),
        findings=[section.conclusion for section in sections] or [f"In all: {totals}."],
        notes=[*notes, *(note for section in sections for note in section.notes)],
        metrics=metrics,
        tables={"headline": headline_table}
        | {name: table for section in sections for name, table in section.tables.items()},
        charts={
            name: section.chart
            for name, section in zip(names, sections, strict=True)
            if section.chart
        },
        figures=figures,
        view=lambda: [block(*pair) for pair in zip(names, sections, strict=True)],
        steps=[
            Block("How this report was made", _METHOD.format(parts=counted(len(sections), "part")))
        ],
    )


_METHOD = (
    "Its {parts} come from pivot, tree and rules on the same data. For a file, the date, measures "
    "and hierarchies are those that init would propose."
)
