"""What looks wrong in a table, and the cleaning step that would mend it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from orebody.core.words import PERCENT, counted, exact, listing, quoted
from orebody.table.kinds import GROUPING_KINDS
from orebody.table.table import Table

_MOSTLY_BLANK = 0.6
_NEARLY_ALL = 0.99
_FEWEST_ROWS = 20  # in fewer, anything can happen by chance
_SAMPLE, _MOST_COMPARED = 20_000, 200
_PLACEHOLDERS = (-1, -9, -99, -999, -9999, -99999, 99, 999, 9999, 99999, 999999, 9999999)
_FAR = 10  # times the span of all the other values


@dataclass(frozen=True)
class Flaw:
    kind: str
    columns: list[str]
    detail: str
    steps: tuple[Any, ...] = ()  # as a recipe has them


def find_problems(table: Table) -> list[Flaw]:
    """In the order in which a recipe should mend them."""
    frame = table.frame
    if frame.height < 2:
        return []
    names = [
        name
        for name in frame.columns
        if table.kind(name) != "items" and not table.about(name).doubt
    ]
    problems = list(_duplicate_rows(table)) if names else []
    useless = [problem for name in names for problem in _useless(frame[name])]
    names = [name for name in names if not any(name in problem.columns for problem in useless)]
    twins = list(_twins(table, names))
    dropped = {problem.columns[-1] for problem in twins if problem.steps}
    problems += useless + twins
    for name in (name for name in names if name not in dropped):
        odd = list(_odd_values(table, name))
        problems += [
            *odd,
            *_gaps(table, name, made_blank=any(each.kind == "placeholder" for each in odd)),
        ]
    return problems


def _duplicate_rows(table: Table) -> Iterator[Flaw]:
    frame = table.frame
    if repeats := frame.height - frame.n_unique():
        # A table of a few categories repeats itself by nature, and each of its rows counts.
        is_detailed = any(column.n_unique() > frame.height / 2 for column in frame)
        detail = f"{counted(repeats, 'row repeats', 'rows repeat')} an earlier row exactly."
        yield Flaw("duplicate rows", [], detail, ("dedupe",) if is_detailed else ())


def _useless(values: pl.Series) -> Iterator[Flaw]:
    name, blank = values.name, values.null_count() / len(values)
    if blank >= _MOSTLY_BLANK and (blank == 1 or len(values) >= _FEWEST_ROWS):
        yield Flaw(
            "mostly blank",
            [name],
            f"{name} is blank in {PERCENT(blank, 0)} of the rows.",
            ({"drop": [name]},),
        )
    elif values.n_unique() == 1:
        yield Flaw("constant", [name], f"Every row has the same {name}.", ({"drop": [name]},))


def _twins(table: Table, names: list[str]) -> Iterator[Flaw]:
    """Columns that say the same: numbers on one straight line, or labels that match one to one."""
    if table.frame.height < _FEWEST_ROWS:
        return
    stride = table.frame.height // _SAMPLE + 1
    numbers = [name for name in names if table.kind(name) == "number"][:_MOST_COMPARED]
    labels = [name for name in names if table.kind(name) in (*GROUPING_KINDS, "identifier")][
        :_MOST_COMPARED
    ]
    alike = []
    if len(numbers) > 1:
        matrix = np.column_stack(
            [
                table.finite(name).gather_every(stride).fill_null(strategy="mean").to_numpy()
                for name in numbers
            ]
        )
        with np.errstate(all="ignore"):
            close = np.triu(np.abs(np.corrcoef(matrix, rowvar=False)) > 0.999, 1)
        alike += [(numbers[one], numbers[other]) for one, other in np.argwhere(close)]
    sample = table.frame[labels].gather_every(stride)
    sizes = {column.name: column.n_unique() for column in sample}
    for one, other in combinations(labels, 2):
        fewer, more = sorted([sizes[one], sizes[other]])
        if more * 0.97 <= fewer and 1 < more <= sample.height / 3:
            commonest = sample.group_by(
                pl.col(one).alias("one"), pl.col(other).alias("other")
            ).len()
            agreeing = min(
                commonest.group_by(side).agg(pl.max("len"))["len"].to_numpy().sum()
                for side in ("one", "other")
            )
            by_chance = max(
                commonest.group_by(side).agg(pl.sum("len"))["len"].to_numpy().max()
                for side in ("one", "other")
            )
            if sample.height - agreeing <= 0.02 * (sample.height - by_chance):
                alike.append((one, other))
    told: set[str] = set()
    for one, other in alike:
        if other not in told:
            told.add(other)
            is_copy = table.frame[one].equals(table.frame[other], check_dtypes=True)
            detail = (
                f"{other} is a copy of {one}."
                if is_copy
                else f"{other} says nearly the same as {one}."
            )
            yield Flaw(
                "near-duplicate", [one, other], detail, ({"drop": [other]},) if is_copy else ()
            )


def _odd_values(table: Table, name: str) -> Iterator[Flaw]:
    values = table.frame[name].drop_nulls()
    if table.kind(name) == "number":
        yield from _odd_numbers(values)
    elif table.kind(name) == "category" and values.dtype == pl.String:
        yield from _near_spellings(values)
    elif (
        table.kind(name) == "date"
        and len(odd := values.filter(~values.dt.year().is_between(1901, 2099)))
        and len(odd) * 2 < len(values)
    ):
        yield Flaw(
            "placeholder date", [name], f"{name} has {quoted(odd[0])}, which may stand for no date."
        )
    if (
        table.kind(name) != "identifier"
        and len(values) >= 100
        and values.head(1000).n_unique() <= 50
    ):
        commonest, count = values.alias("value").value_counts(sort=True).row(0)
        if _NEARLY_ALL <= count / len(values) < 1:
            yield Flaw(
                "nearly constant",
                [name],
                f"{name} is {quoted(commonest)} in all but "
                f"{counted(len(values) - count, 'filled row')}.",
            )


def _odd_numbers(values: pl.Series) -> Iterator[Flaw]:
    name, numbers = values.name, values.cast(pl.Float64).to_numpy()
    for end in dict.fromkeys([numbers.min(), numbers.max()]):
        rest = numbers[(numbers != end) & np.isfinite(numbers)]
        if len(rest) < _FEWEST_ROWS / 2 or not (span := float(rest.max()) - float(rest.min())):
            continue
        gap = max(float(rest.min()) - float(end), float(end) - float(rest.max()))
        where = f"{name} is {exact(float(end))} in {counted(len(numbers) - len(rest), 'row')}"
        is_only_negative = end < 0 <= rest.min() and span > 10 and len(numbers) - len(rest) > 1
        if not np.isfinite(end) or (end in _PLACEHOLDERS and (gap > span or is_only_negative)):
            blanked = {
                "outliers": {
                    "column": name,
                    "action": "blank",
                    **(
                        {"low": float(rest.min())}
                        if end < rest.min()
                        else {"high": float(rest.max())}
                    ),
                }
            }
            mapped = (
                {"map": {"column": name, "values": {int(end): None}}}
                if np.isfinite(end)
                else blanked
            )
            yield Flaw(
                "placeholder",
                [name],
                f"{where}, which probably stands for a blank.",
                (mapped,),
            )
        elif gap > _FAR * span:
            yield Flaw(
                "far value",
                [name],
                f"{where}, while the rest run from {exact(float(rest.min()))} to "
                f"{exact(float(rest.max()))}.",
            )


def _near_spellings(values: pl.Series) -> Iterator[Flaw]:
    """`New-York` and `NewYork` beside `New York`. Unlike letter case, these may be meant."""
    counts = values.alias("value").value_counts().sort("count", "value", descending=[True, False])
    bare = pl.col("value").str.to_lowercase().str.replace_all(r"[\s.'_]|\b-\b", "")
    pairs = counts.filter(~pl.col("value").str.contains(r"\d")).select(
        "value", usual=pl.first("value").over(bare)
    )
    if variants := dict(pairs.filter(pl.col("value") != pl.col("usual")).head(50).iter_rows()):
        examples = listing(
            (f"{quoted(rare)} beside {quoted(usual)}" for rare, usual in variants.items()), most=2
        )
        yield Flaw(
            "spellings",
            [values.name],
            f"{values.name} has {examples}.",
            ({"map": {"column": values.name, "values": variants}},),
        )


def _gaps(table: Table, name: str, made_blank: bool) -> Iterator[Flaw]:
    blanks, kind = table.frame[name].null_count(), table.kind(name)
    if blanks or made_blank:
        method = "median" if kind == "number" else "mode" if kind in GROUPING_KINDS else None
        detail = f"{name} has {counted(blanks, 'blank')}."
        yield Flaw(
            "blanks",
            [name],
            detail,
            ({"fill": {"column": name, "with": method}},) if method else (),
        )
