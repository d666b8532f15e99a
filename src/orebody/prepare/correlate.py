"""`correlate`: how strongly each pair of columns goes together."""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError, LimitError
from orebody.core.pool import run_each
from orebody.core.words import STRENGTH, counted
from orebody.prepare.association import Association, Variable, associate
from orebody.prepare.choosing import Features, Ignore, candidates, choose
from orebody.table.kinds import GROUPING_KINDS
from orebody.table.table import Table

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

MOST_COLUMNS = 500

_MOST_MEMBERS = 100  # Cramér's V and eta grow by chance alone as members are added
_MOST_ASKED_MEMBERS = 3000
_MOST_TOLD, _MOST_IN_HEAT_MAP, _MOST_IN_SCATTER = 5, 20, 5
_WEAK, _MODERATE, _STRONG = 0.1, 0.4, 0.7
_MEASURES = ("pearson", "spearman", "cramers_v", "eta")
_METHOD = (
    "Two numbers get Pearson's r, and Spearman's, which is Pearson's on their ranks. Two "
    "categories "
    "get Cramér's V. A number and a category get eta, the root of the share of the number's "
    "variance that lies between the groups. Each pair uses the rows that have both."
)


@analysis(takes="table", example=("houses.csv", {}))
def correlate(
    data: Data,
    *,
    target: Annotated[
        str | None, option("Only pair this column with each other one.", picks="column")
    ] = None,
    features: Features = (),
    ignore: Ignore = (),
    method: Annotated[
        Literal["pearson", "spearman"], option("The measure that ranks and tests two numbers.")
    ] = "pearson",
    seed: Seed = 0,
    **common: Unpack[Common],
) -> Result:
    """Measures every pair: Pearson and Spearman for numbers, Cramér's V for categories."""
    asked = [*([target] if target is not None else []), *features]
    table = load(data, common, [*asked, *ignore] if features else None)
    asked = list(map(table.resolve, asked))
    names = list(dict.fromkeys([*asked, *candidates(table, features, ignore)]))
    table.require_rows(3, "A correlation")
    names, notes = choose(names, lambda name: _flaw(table, name, name in asked))
    if len(names) < 2 or (target is not None and asked[0] not in names):
        raise InputError(" ".join([f"{table.name} has no two columns to correlate.", *notes]))
    if len(names) > MOST_COLUMNS and target is None:
        raise LimitError(
            f"{len(names):,} columns make too many pairs; the limit is {MOST_COLUMNS}. Name some "
            "with --features, or one with --target."
        )
    variables = {name: _variable(table, name) for name in names}
    first, *others = variables.values()
    wanted = (
        [(first, other) for other in others]
        if target is not None
        else combinations(variables.values(), 2)
    )
    found = run_each(
        lambda pair: associate(*pair, method == "spearman"), wanted, table.frame.height > 20_000
    )
    pairs = _pairs(found, method)

    involved = pairs.select(
        pl.concat_list("first", "second").explode().unique(maintain_order=True)
    ).to_series()
    numbers = [name for name in involved if not variables[name].members]
    # A column of two or three values draws only stripes, so the others come first.
    numbers = sorted(numbers, key=lambda name: table.frame[name].head(1000).n_unique() <= 3)[
        :_MOST_IN_SCATTER
    ]
    charts = (
        {"strengths": lambda: _bars(pairs)}
        if target is not None
        else {"heat map": lambda: _heat_map(pairs, names, involved)}
    )
    if len(numbers) > 1:
        charts["scatter matrix"] = lambda: _scatter_matrix(
            table, sorted(numbers, key=names.index), seed
        )
    return Result(
        f"What goes together in {table.name}",
        findings=lambda: list(_findings(pairs, method)),
        notes=[*table.notes, *notes],
        metrics={"rows": table.frame.height, "pairs": pairs.height},
        tables={"pairs": pairs},
        charts=charts,
        formats=dict.fromkeys(["strength", *_MEASURES], STRENGTH),
        view=lambda: [
            *(Block("", chart=name) for name in charts),
            Block(
                "Pairs, the strongest first",
                table=pairs.select("first", "second", "measure", "strength", "p_value", "rows"),
            ),
        ],
        steps=[Block("The measures", _METHOD)],
    )


def _is_category(table: Table, name: str) -> bool:
    return table.kind(name) in GROUPING_KINDS or not table.frame[name].dtype.is_numeric()


def _flaw(table: Table, name: str, is_asked: bool) -> str | None:
    kind = table.kind(name)
    if kind in ("items", "date") or (kind in ("identifier", "text") and not is_asked):
        return kind
    if _is_category(table, name):
        members = len(table.dictionary(table.use(name).name).members)
        return (
            "constant"
            if members < 2
            else "many values"
            if members > (_MOST_ASKED_MEMBERS if is_asked else _MOST_MEMBERS)
            else None
        )
    values = table.finite(name)
    return None if values.min() != values.max() else "constant"


def _variable(table: Table, name: str) -> Variable:
    if _is_category(table, name):
        found = table.dictionary(name)
        values, members = found.codes, len(found.members)
        present = values < members
    else:
        values, members = table.finite(name).to_numpy(), 0
        present = ~np.isnan(values)
    return Variable(name, values, None if present.all() else present, members)


def _pairs(found: list[Association], method: str) -> pl.DataFrame:
    schema: dict[str, Any] = {"first": pl.String, "second": pl.String, "rows": pl.Int64}
    frame = pl.DataFrame(
        found, schema | dict.fromkeys([*_MEASURES, "p_value"], pl.Float64), orient="row"
    )
    used = (method, "cramers_v", "eta")
    return frame.select(
        "first",
        "second",
        pl.coalesce(pl.when(pl.col(name).is_not_null()).then(pl.lit(name)) for name in used).alias(
            "measure"
        ),
        pl.coalesce(used).alias("strength"),
        *_MEASURES,
        "p_value",
        "rows",
    ).sort(pl.col("strength").abs(), descending=True, nulls_last=True, maintain_order=True)


def _findings(pairs: pl.DataFrame, method: str) -> Iterator[str]:
    sure = pairs.filter(pl.col("p_value") < 0.05 / pairs.height, pl.col("strength").abs() >= _WEAK)
    for pair in (
        (sure if sure.height else pairs.drop_nulls("strength"))
        .head(_MOST_TOLD if sure.height else 1)
        .iter_rows(named=True)
    ):
        size, first, second = abs(pair["strength"]), pair["first"], pair["second"]
        how = "strongly" if size >= _STRONG else "moderately" if size >= _MODERATE else "weakly"
        if pair["measure"] != method:
            name = "Cramér's V" if pair["measure"] == "cramers_v" else "eta"
            yield (
                f"{first} and {second} are {how} related ({name} {size:.2f}, on a scale from 0 to "
                "1)."
            )
            continue
        sentence = (
            f"As {first} rises, {second} {how} {'rises' if pair['strength'] > 0 else 'falls'} (r = "
            f"{pair['strength']:.2f})."
        )
        if abs(pair["pearson"] - pair["spearman"]) > 0.2:
            sentence += (
                f" By value it is {pair['pearson']:.2f} and by rank {pair['spearman']:.2f}, so the "
                "link is curved or rests on a few rows."
            )
        yield sentence
    if sure.height:
        yield (
            f"{sure.height:,} of {counted(pairs.height, 'pair')} go together beyond chance. That "
            "alone does not show that one causes the other."
        )
    else:
        yield "No pair goes together by more than a trace, or by more than chance could explain."


def _bars(pairs: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import bars

    return bars(
        pairs["second"],
        [(pairs["strength"].alias(f"Strength of the link with {pairs['first'][0]}"), STRENGTH)],
    )


def _heat_map(pairs: pl.DataFrame, names: list[str], involved: pl.Series) -> "Chart":
    from orebody.charts.matrix import heat_map

    shown = sorted(involved.head(_MOST_IN_HEAT_MAP), key=names.index)
    strengths = np.full((len(shown),) * 2, np.nan)
    among = pairs.filter(pl.col("first").is_in(shown), pl.col("second").is_in(shown))
    for first, second, strength in among.select("first", "second", "strength").iter_rows():
        strengths[shown.index(second), shown.index(first)] = (
            np.nan if strength is None else strength
        )
    part = (
        f"The {len(shown)} most related of {len(names):,} columns"
        if len(shown) < len(names)
        else ""
    )
    return heat_map(strengths[1:, :-1], shown[1:], shown[:-1], "Strength of each pair", part)


def _scatter_matrix(table: Table, names: list[str], seed: int) -> "Chart":
    from orebody.charts.matrix import scatter_matrix

    return scatter_matrix([table.finite(name) for name in names], seed)
