"""What looks wrong in a table, and the cleaning step that would mend it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations, permutations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.core.words import PERCENT, counted, exact, listing, quoted
from orebody.table.dictionary import exceptions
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
    """Columns that say the same. Each is told once, beside the first column that it repeats."""
    if table.frame.height < _FEWEST_ROWS:
        return
    sample = slice(None, None, table.frame.height // _SAMPLE + 1)
    numbers = [name for name in names if table.kind(name) == "number"]
    labels = [name for name in names if table.kind(name) in (*GROUPING_KINDS, "identifier")]
    values = {name: table.finite(name)[sample] for name in numbers[:_MOST_COMPARED]}
    codes = {name: table.dictionary(name).codes[sample] for name in labels[:_MOST_COMPARED]}
    first_of: dict[str, str] = {}
    for one, other in chain(_on_one_line(values), _matching_one_to_one(codes)):
        first_of.setdefault(other, one)
    for other, one in first_of.items():
        if table.frame[one].equals(table.frame[other], check_dtypes=True):
            yield Flaw(
                "near-duplicate", [one, other], f"{other} is a copy of {one}.", ({"drop": [other]},)
            )
        else:
            yield Flaw("near-duplicate", [one, other], f"{other} says nearly the same as {one}.")


def _on_one_line(columns: dict[str, pl.Series]) -> list[tuple[str, str]]:
    if len(columns) < 2:
        return []
    filled = [values.fill_null(strategy="mean").to_numpy() for values in columns.values()]
    with np.errstate(all="ignore"):
        is_close = np.triu(np.abs(np.corrcoef(filled)) > 0.999, 1)
    names = list(columns)
    return [(names[one], names[other]) for one, other in np.argwhere(is_close)]


def _matching_one_to_one(columns: dict[str, NDArray[Any]]) -> Iterator[tuple[str, str]]:
    sizes = {name: len(np.unique(codes)) for name, codes in columns.items()}
    for one, other in combinations(columns, 2):
        fewer, more = sorted([sizes[one], sizes[other]])
        # Columns that seldom repeat a value match one to one whatever they hold.
        if 0.97 * more <= fewer and 1 < more <= len(columns[one]) / 3:
            sides = permutations([columns[one], columns[other]])
            if all(
                exceptions(finer, wider) <= 0.02 * exceptions(0 * finer, wider)
                for finer, wider in sides
            ):
                yield one, other


def _odd_values(table: Table, name: str) -> Iterator[Flaw]:
    values, kind = table.frame[name].drop_nulls(), table.kind(name)
    if kind == "number":
        yield from _odd_numbers(values)
    elif kind == "category" and values.dtype == pl.String:
        yield from _near_spellings(values)
    elif kind == "date":
        odd = values.filter(~values.dt.year().is_between(1901, 2099))
        if 0 < len(odd) < len(values) / 2:
            yield Flaw(
                "placeholder date",
                [name],
                f"{name} has {quoted(odd[0])}, which may stand for no date.",
            )
    if kind != "identifier" and len(values) >= 100 and values.head(1000).n_unique() <= 50:
        commonest, count = values.alias("value").value_counts(sort=True).row(0)
        if _NEARLY_ALL <= count / len(values) < 1:
            others = counted(len(values) - count, "filled row")
            yield Flaw(
                "nearly constant", [name], f"{name} is {quoted(commonest)} in all but {others}."
            )


def _odd_numbers(values: pl.Series) -> Iterator[Flaw]:
    name, numbers = values.name, values.cast(pl.Float64).to_numpy()
    for end in dict.fromkeys([float(numbers.min()), float(numbers.max())]):
        rest = numbers[(numbers != end) & np.isfinite(numbers)]
        if len(rest) < _FEWEST_ROWS / 2 or rest.min() == rest.max():
            continue
        low, high, rows = float(rest.min()), float(rest.max()), int((numbers == end).sum())
        gap, span = max(low - end, end - high), high - low
        where = f"{name} is {exact(end)} in {counted(rows, 'row')}"
        is_only_negative = end < 0 <= low and span > 10 and rows > 1
        if math.isinf(end) or (end in _PLACEHOLDERS and (gap > span or is_only_negative)):
            blanked = {
                "map": {"column": name, "values": {end if math.isinf(end) else int(end): None}}
            }
            yield Flaw(
                "placeholder", [name], f"{where}, which probably stands for a blank.", (blanked,)
            )
        elif gap > _FAR * span:
            yield Flaw(
                "far value",
                [name],
                f"{where}, while the rest run from {exact(low)} to {exact(high)}.",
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
