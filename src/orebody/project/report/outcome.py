"""The report's target: which rows end up which way, by single columns and by a short tree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from orebody.analysis.result import Figure
from orebody.core.names import words_of
from orebody.core.words import NUMBER, PERCENT, capitalized, counted, label, spoken
from orebody.cube.plain import PlainStar
from orebody.cube.query import Query
from orebody.mining.trees.tree import tree
from orebody.models.problem import pose
from orebody.models.rows import without_blanks
from orebody.project.proposal.flat import OUTCOME_WORDS, PROFIT_WORDS
from orebody.project.report.breakdowns import bar_chart
from orebody.project.report.subject import ROW_COUNT, Section, Subject
from orebody.table.fields import Field
from orebody.table.kinds import GROUPING_KINDS
from orebody.table.table import Table

_MOST_ROWS = 200_000
_MOST_MEMBERS = 20  # a longer list makes an unreadable rule
_MOST_GRADES = 5  # a number with so few values is a class
_DEPTH = 3
_MOST_RATES = 2
_SURE = 4  # standard deviations of chi-square above chance


@dataclass(frozen=True, eq=False)
class Outcome:
    table: Table  # the target, and the columns that may explain it
    target: str
    notes: list[str]
    derived_class: str | None  # the class of interest, where an amount was made into two


def find_outcome(subject: Subject, asked: str | None, seed: int) -> Outcome | None:
    """The target that was asked for; else a column named like an outcome; else making a loss."""
    star = subject.query.star
    target = star.level(asked) if asked is not None else _likely_target(subject)
    if target is None:
        return None
    if target.table == star.facts:
        usable = [
            name for name, level in star.columns.items() if level.type not in ("date", "datetime")
        ]
        if isinstance(star, PlainStar):
            usable = [name for name in usable if not star.table.about(name).doubt]
        table, name, notes = subject.query.to_table([target.name, *usable]), target.name, []
    else:
        table, name = _members(subject.query, target.table), target.column
        notes = [f"The tree has a row for each {target.table}, because {name} describes one."]
    if table.frame.height > _MOST_ROWS:
        notes.append(
            f"The tree learned from a random {_MOST_ROWS:,} of {table.frame.height:,} rows."
        )
        table = table.with_frame(table.frame.sample(_MOST_ROWS, seed=seed))

    values = table.frame[name]
    columns = [
        table.frame[each]
        for each in table.frame.columns
        if each != name and _is_readable(table, each)
    ]
    positive = None
    if table.kind(name) == "number" and values.n_unique() > _MOST_GRADES:
        values, positive = _two_classes(values)
        is_profit = set(PROFIT_WORDS) & set(words_of(name))
        restating = {"cost", "costs", "margin", *PROFIT_WORDS} if is_profit else set()
        columns = [column for column in columns if not restating & set(words_of(column.name))]
    narrowed = replace(table.with_frame(pl.DataFrame([values, *columns])), notes=())
    return Outcome(narrowed, name, notes, positive)


def _likely_target(subject: Subject) -> Field | None:
    star = subject.query.star
    named = [name for name in star.columns if OUTCOME_WORDS & set(words_of(name)[-1:])]
    last = [] if star.cube.date else list(star.columns)[-1:]
    for name in [*named, *last]:
        if subject.ask([f"distinct:{name}"]).values.item() == 2:
            return star.level(name)
    if subject.profit and len(subject.profit.reads) == 1:
        (profit,) = subject.profit.reads
        if subject.ask([f"min:{profit.name}"]).values.item() < 0:
            return profit
    return None


def _members(query: Query, dimension: str) -> Table:
    """A dimension's own rows: those that the slice's facts point to."""
    star = query.star
    levels = [f"{dimension}.{column}" for column in star.dimensions[dimension].levels]
    cells = Subject(query).ask([ROW_COUNT], levels).values[:, : len(levels)]
    cells.columns = star.dimensions[dimension].levels
    return Table(cells, dimension)


def _is_readable(table: Table, name: str) -> bool:
    if table.kind(name) in GROUPING_KINDS:
        return 1 < len(table.dictionary(name).members) <= _MOST_MEMBERS
    return table.kind(name) == "number"


def _two_classes(values: pl.Series) -> tuple[pl.Series, str]:
    """An amount as two classes: a loss or not if it has losses, else above its median or not."""
    if (values < 0).any() and (values >= 0).any():
        holds, yes, no = values < 0, "negative", "zero or more"
    else:
        holds, yes, no = values > values.median(), "above its median", "not above its median"
    return holds.replace_strict({True: yes, False: no}, default=None), yes


def explain(outcome: Outcome, seed: int) -> Iterator[Section]:
    table, target = outcome.table, outcome.target
    learned = tree(
        table, target=target, positive=outcome.derived_class, max_depth=_DEPTH, seed=seed
    )
    if not outcome.derived_class:
        yield from _rates(table, target)
    conclusion, *rest = learned.findings
    share = PERCENT(learned.metrics["positive_share"])
    figure = Figure(f"{capitalized(spoken(target))}: {learned.metrics['positive']}", share)
    yield Section(
        f"What decides {spoken(target)}",
        conclusion,
        " ".join(rest[:3]),
        chart=lambda: learned.charts["tree"],
        shown=learned.view[0],
        tables={"tree": learned.tables["rules"]},
        notes=[*outcome.notes, *learned.notes],
        figure=figure,
    )


def _rates(table: Table, target: str) -> Iterator[Section]:
    """The target's rate by the columns over which it differs most."""
    table = without_blanks(table, target)
    problem = pose(table, target)
    positive = problem.goal.names[problem.goal.positive]
    hit = problem.outcomes == problem.goal.positive
    overall, ranked = float(hit.mean()), []
    for name in (feature.name for feature in problem.features):
        members = table.frame[name]
        if table.kind(name) == "number" and members.n_unique() > _MOST_GRADES:
            continue
        rows = pl.DataFrame({"member": members, "hit": hit})
        rates = rows.group_by("member").agg(rate=pl.mean("hit"), rows=pl.len())
        spread = float((rates["rows"] * (rates["rate"] - overall) ** 2).sum())
        freedom = max(rates.height - 1, 1)
        excess = (spread / (overall * (1 - overall)) - freedom) / (2 * freedom) ** 0.5
        ranked.append((excess, name, rates.sort("rate", "member", descending=[True, False])))
    for excess, name, rates in sorted(ranked, key=lambda each: -each[0])[:_MOST_RATES]:
        if excess < _SURE:
            return
        solid = rates.filter(pl.col("rows") >= min(20, rates["rows"].sort()[-2]))
        (top, high, _), (bottom, low, _) = solid.row(0), solid.row(-1)
        conclusion = (
            f"{capitalized(spoken(target))} is {positive} for {PERCENT(high)} where {spoken(name)} "
            f"is {label(top)}, "
            f"and for {PERCENT(low)} where it is {label(bottom)}."
        )
        panels = [
            (rates["rate"].alias(f"Share with {spoken(target)} = {positive}"), PERCENT),
            (rates["rows"].alias("Rows"), NUMBER),
        ]
        text = f"Over all {counted(len(hit), 'row')} the share is {PERCENT(overall)}."
        chart = partial(bar_chart, rates["member"], panels)
        yield Section(
            f"{spoken(target)} by {spoken(name)}",
            conclusion,
            text,
            chart,
            tables={f"{target} by {name}": rates},
        )
