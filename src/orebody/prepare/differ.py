"""`differ`: whether groups really differ, by the test that fits, and by how much."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError, LimitError
from orebody.core.words import PERCENT, Format, counted, label, listing, p_text, quoted
from orebody.prepare.association import contingency
from orebody.prepare.group_tests import Comparison, Means, Ranks, Shares, Verdict, suits_means
from orebody.prepare.shares import Positive, positive_class
from orebody.table.dictionary import dictionary
from orebody.table.table import Table

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

MOST_GROUPS = 1000

_MOST_OUTCOMES = 100
_MOST_PAIRED = 12  # with more groups, only the highest and the lowest are set side by side
_ALPHA = 0.05
# Cohen's customary bounds for a small, a medium and a large effect.
_SIZES = {
    "Cohen's d": (0.2, 0.5, 0.8),
    "eta squared": (0.01, 0.06, 0.14),
    "epsilon squared": (0.01, 0.06, 0.14),
}
_WHY = {
    "mean": "Means are compared, without assuming that the groups are equally spread.",
    "median": "Ranks are compared, which suits small skewed groups. A difference is the median "
    "of all differences between a row of one group and a row of the other.",
    "share": "Counts are compared with those expected if the groups were alike.",
}


@dataclass(frozen=True, eq=False)
class _Study:
    comparison: Comparison
    members: pl.Series
    sizes: list[int]
    subject: str  # what is compared, in words
    shown_as: Format


@analysis(takes="table", example=("loans.csv", {"value": "Approved", "by": "House"}))
def differ(
    data: Data,
    *,
    value: Annotated[str, option("The number or category to compare.", picks="column")],
    by: Annotated[str, option("The column whose values are the groups.", picks="column")],
    method: Annotated[
        Literal["means", "ranks"] | None,
        option("How to compare a number; by default, as its shape allows."),
    ] = None,
    positive: Positive = None,
    seed: Seed = 0,
    **common: Unpack[Common],
) -> Result:
    """Tests whether independent groups differ, and gives the size of the gap with an interval."""
    table = load(data, common, [value, by])
    values, groups = table.use(value), table.use(by)
    if values.name == groups.name or values.dtype.is_nested() or groups.dtype.is_nested():
        raise InputError("--value and --by must name two different columns of single values.")
    if values.dtype.is_float():
        values = values.set(table.finite(value).is_null(), None)
    notes, whole = list(table.notes), values.is_not_null() & groups.is_not_null()
    if blanks := len(whole) - int(whole.sum()):
        notes.append(
            f"Left out {counted(blanks, 'row')} with a blank {values.name} or {groups.name}."
        )
    values, groups = values.filter(whole), groups.filter(whole)
    is_flag = values.dtype.is_numeric() and ((values == 0) | (values == 1)).all()
    if method or (table.kind(values.name) == "number" and not is_flag):
        table.numbers(value)
        study = _of_numbers(table, values, groups, method, notes)
    else:
        study = _of_outcomes(values, groups, positive, seed)

    verdict, by_group = study.comparison.overall(), _groups(study)
    pairs = _pairs(study, by_group)
    measured = dict.fromkeys(
        [study.comparison.summary, "difference", "lower", "upper"], study.shown_as
    )
    return Result(
        f"{values.name} by {groups.name} in {table.name}",
        findings=lambda: list(_findings(study, verdict, by_group, pairs)),
        notes=notes,
        metrics=verdict._asdict() | {"rows": sum(study.sizes), "groups": len(study.sizes)},
        tables={"groups": by_group, "pairs": pairs},
        charts={"groups": lambda: _chart(study, by_group)},
        formats=measured,
        steps=[
            Block(
                "The choice of test",
                f"{_WHY[study.comparison.summary]} Intervals are 95%. With several pairs, their "
                "intervals and p-values allow for how many there are (Bonferroni).",
            )
        ],
    )


def _require_groups(members: pl.Series, name: str, size: str) -> None:
    if len(members) < 2:
        raise InputError(
            f"Comparing needs two groups of {quoted(name)} with {size} each, and there "
            f"{'is one' if len(members) else 'are none'}."
        )
    if len(members) > MOST_GROUPS:
        raise LimitError(
            f"{quoted(name)} has {len(members):,} groups; the limit is {MOST_GROUPS:,}. For two "
            "numbers, use correlate."
        )


def _of_numbers(
    table: Table, values: pl.Series, groups: pl.Series, method: str | None, notes: list[str]
) -> _Study:
    rows = pl.DataFrame({"group": groups, "value": values.cast(pl.Float64)})
    grouped = rows.group_by("group").agg(pl.col("value").sort()).sort("group")
    is_lone = grouped["value"].list.len() < 2
    if is_lone.any():
        notes.append(
            "Left out the groups of one row: "
            f"{listing(map(label, grouped['group'].filter(is_lone)))}."
        )
    members, lists = grouped.filter(~is_lone).get_columns()
    _require_groups(members, groups.name, "two rows or more")
    samples = [each.to_numpy() for each in lists]
    low, high = min(each[0] for each in samples), max(each[-1] for each in samples)
    if low == high or max(-low, high) > 1e100:
        problem = "is the same in every row" if low == high else "has values too large to square"
        raise InputError(f"{quoted(values.name)} {problem}, so the groups cannot be compared.")
    if method == "means" and any(each[0] == each[-1] for each in samples):
        raise InputError(
            "In one group every value is the same, which a test of means cannot weigh. Use "
            "--method ranks."
        )
    by_means = method == "means" or (method is None and suits_means(samples))
    comparison = Means(samples) if by_means else Ranks(samples)
    subject = f"{'average' if by_means else 'median'} {values.name}"
    return _Study(
        comparison,
        members.alias(groups.name),
        list(map(len, samples)),
        subject,
        table.format(values.name),
    )


def _of_outcomes(values: pl.Series, groups: pl.Series, positive: str | None, seed: int) -> _Study:
    outcomes, members = dictionary(values), dictionary(groups)
    _require_groups(members.members, groups.name, "a row")
    if not 2 <= len(outcomes.members) <= _MOST_OUTCOMES:
        raise InputError(
            f"{quoted(values.name)} has {counted(len(outcomes.members), 'different value')} in "
            "these rows. "
            f"Comparing needs numbers, or from 2 to {_MOST_OUTCOMES} categories."
        )
    counts = contingency(members.codes, outcomes.codes, len(outcomes.members))
    names = list(map(label, outcomes.members))
    told = positive_class(names, counts.sum(axis=0), positive, values.name)
    if positive is None and len(names) > 2:  # the outcome in which the groups differ most
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        told = int(((counts - expected) ** 2 / expected).sum(axis=0).argmax())
    subject = f"share with {values.name} = {names[told]}"
    return _Study(
        Shares(counts, told, seed),
        members.members.alias(groups.name),
        counts.sum(axis=1).tolist(),
        subject,
        PERCENT,
    )


def _groups(study: _Study) -> pl.DataFrame:
    schema = dict.fromkeys([study.comparison.summary, "lower", "upper"], pl.Float64)
    estimates = pl.DataFrame(
        [study.comparison.group(at) for at in range(len(study.sizes))], schema, orient="row"
    )
    return pl.DataFrame({"group": study.members, "rows": study.sizes}).hstack(estimates)


def _pairs(study: _Study, groups: pl.DataFrame) -> pl.DataFrame:
    """The higher group first, and the highest against the lowest at the top."""
    ranked = np.argsort(-groups[study.comparison.summary].to_numpy(), kind="stable").tolist()
    possible, widest = len(ranked) * (len(ranked) - 1) // 2, (ranked[0], ranked[-1])
    chosen = list(
        dict.fromkeys([widest, *(combinations(ranked, 2) if len(ranked) <= _MOST_PAIRED else ())])
    )
    # The widest pair was picked from them all, so all of them count in the correction.
    found = [study.comparison.pair(one, other, _ALPHA / possible) for one, other in chosen]
    schema = dict.fromkeys(["difference", "lower", "upper", "p_value"], pl.Float64)
    sizes = pl.DataFrame(
        [(*estimate, min(1.0, p_value * possible)) for estimate, p_value in found],
        schema,
        orient="row",
    )
    first, second = (study.members.gather(list(side)) for side in zip(*chosen, strict=True))
    return pl.DataFrame({"first": first, "second": second}).hstack(sizes)


def _findings(
    study: _Study, verdict: Verdict, groups: pl.DataFrame, pairs: pl.DataFrame
) -> Iterator[str]:
    by, shown, evidence = (
        study.members.name,
        study.shown_as,
        f"{verdict.test}, {p_text(verdict.p_value)}",
    )
    if verdict.p_value < _ALPHA:
        bounds = _SIZES.get(verdict.effect, (0.1, 0.3, 0.5))
        size = ("very small", "small", "medium", "large")[
            sum((verdict.effect_size or 0) >= bound for bound in bounds)
        ]
        yield (
            f"Yes, the groups of {by} differ by more than chance ({evidence}). The effect is "
            f"{size} ({verdict.effect} {verdict.effect_size:.2f})."
        )
    else:
        yield (
            f"These rows do not show that the groups of {by} differ: chance alone could give such "
            f"a gap ({evidence})."
        )
    first, second, difference, lower, upper, _ = pairs.row(0)
    estimates = dict(zip(groups["group"], groups[study.comparison.summary], strict=True))

    def gap(value: Any) -> str:
        return shown(value).replace("%", " points")

    interval = (
        f", likely between {gap(lower).removesuffix(' points')} and {gap(upper)}"
        if lower is not None
        else "; the groups are too small for an interval"
    )
    kind = "a typical gap" if study.comparison.summary == "median" else "a gap"
    yield (
        f"The {study.subject} is {shown(estimates[first])} for {label(first)} and "
        f"{shown(estimates[second])} for {label(second)}: {kind} of {gap(difference)}{interval}."
    )
    if pairs.height > 1:
        yield (
            f"{int((pairs['p_value'] < _ALPHA).sum())} of the {pairs.height} pairs of groups "
            "differ clearly."
        )


def _chart(study: _Study, groups: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import intervals

    ranked = groups.sort(study.comparison.summary, descending=True, maintain_order=True)
    estimate = ranked[study.comparison.summary].alias(f"The {study.subject}, with its 95% interval")
    return intervals(ranked["group"], estimate, ranked["lower"], ranked["upper"], study.shown_as)
