"""The rows of a table that stand out: the tests run, their flags merged, and the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.names import unused_names
from orebody.core.pool import run_each
from orebody.core.words import PERCENT, Format, counted, listing
from orebody.mining.clusters.space import LARGEST, Columns, sample_rows
from orebody.mining.outliers import rare, together
from orebody.mining.outliers.columns import FEWEST_IN_GROUP, Column, Flags, Groups, footings
from orebody.mining.outliers.limits import TEXTBOOK, usual_limit
from orebody.mining.series.timeline import series_of

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

MethodName = Literal["z", "iqr", "mahalanobis", "forest", "lof", "rare"]

MOST_LISTED = 10_000  # unless --top asks for more

_MOST_TOLD, _MOST_DRAWN_COLUMNS, _MOST_DRAWN_ROWS = 5, 8, 500
_LIMITS = {"z": TEXTBOOK, "iqr": 1.5, "forest": 0.62, "lof": 2.0, "rare": rare.USUAL_LIMIT}
_METHODS = {
    None: "Three tests run. A value is flagged if it is far from the median, in robust standard "
    "deviations, and for a skewed or long-tailed column is so on a logarithmic scale too. A row's "
    "numbers are flagged together by their robust Mahalanobis distance. Members and pairs of "
    "members are flagged if they are very rare. Each score is about the normal deviate as rare.",
    "z": "A score is the gap from the median, over 1.4826 times the median of such gaps. If that "
    "is 0, it is over 1.2533 times their mean.",
    "iqr": "A score is the gap beyond the nearer quartile, over the range between the quartiles.",
    "mahalanobis": "The closest three quarters of the rows give a center and a covariance, which "
    "are taken again from all rows that are not far from those. A score is the normal deviate that "
    "is as rare as the row's Mahalanobis distance.",
    "forest": "200 trees cut the rows at random. The fewer cuts isolate a row, the nearer its "
    "score is to 1.",
    "lof": f"A score is how many times thinner the rows are around this one than around its "
    f"{together.NEIGHBORS} nearest.",
    "rare": "A member is flagged if hardly any row has it. A pair is flagged if it occurs ten "
    "times less often than its members suggest, and chance cannot explain that.",
}


@dataclass(frozen=True, eq=False)
class Search:
    source: Columns
    by: Sequence[pl.Series]
    method: MethodName | None
    threshold: float | None
    seed: int

    @cached_property
    def groups(self) -> Groups | None:
        keys, codes = series_of(list(self.by))
        return (
            None
            if codes is None
            else Groups(codes, keys.height, f" for this {listing(keys.columns)}")
        )

    @cached_property
    def numbers(self) -> list[Column]:
        own = self.source
        return [
            Column(
                each.name,
                np.where(np.isfinite(values), values.clip(-LARGEST, LARGEST), np.nan),
                self.groups,
                own.table.format(each.name),
            )
            for each, values in zip(own.features, own.values, strict=True)
            if each.type == "number" and self.method != "rare"
        ]

    @cached_property
    def categories(self) -> list[int]:
        if self.method not in (None, "rare"):
            return []
        return [at for at, each in enumerate(self.source.features) if each.type == "category"][
            : rare.MOST_COLUMNS
        ]

    @cached_property
    def limit(self) -> float:
        values = self.source.table.frame.height * (1 if self.method else len(self.numbers))
        return self.threshold or _LIMITS.get(self.method or "") or usual_limit(values)

    def _flags(self) -> Iterator[Flags | None]:
        numbers, limit, own = self.numbers, self.limit, self.source
        if not numbers and not self.categories:
            wanted = "categories" if self.method == "rare" else "numbers"
            raise InputError(
                " ".join([f"{own.table.name} has no column of {wanted} to test.", *own.notes])
            )
        if self.method in (None, "z", "iqr"):
            tests = {
                None: lambda each: each.far_out(limit, self.threshold is not None),
                "z": lambda each: each.by_z(limit),
                "iqr": lambda each: each.by_quartiles(limit),
            }
            yield from run_each(tests[self.method], numbers, own.table.frame.height > 20_000)
        if self.method in (None, "mahalanobis"):
            yield together.mahalanobis(numbers, limit, self.method is not None, self.seed)
        if self.method in ("forest", "lof"):
            yield (together.isolated if self.method == "forest" else together.locally_thin)(
                numbers, limit, self.seed
            )
        columns = (
            [own.features[at] for at in self.categories],
            [own.values[at] for at in self.categories],
        )
        yield from rare.rare_values(*columns, self.threshold or rare.USUAL_LIMIT)

    @cached_property
    def flags(self) -> list[Flags]:
        return [each for each in self._flags() if each and len(each.rows)]

    @cached_property
    def ranked(self) -> tuple[Array, Array, Array]:
        """The flagged rows, strongest first, with their scores and the flags that explain them."""
        count = self.source.table.frame.height
        scores, sources = np.full(count, -np.inf), np.zeros(count, np.int32)
        for at, (rows, own, test, _) in enumerate(self.flags):
            # One wild value says more than the distance that it causes.
            is_better = own > scores[rows] if test != "mahalanobis" else np.isinf(scores[rows])
            scores[rows[is_better]], sources[rows[is_better]] = own[is_better], at
        rows = np.flatnonzero(scores > -np.inf)
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        return rows, scores[rows], sources[rows]

    def listed(self, most: int) -> pl.DataFrame:
        table, (rows, scores, sources) = self.source.table, (each[:most] for each in self.ranked)
        flags = [self.flags[at] for at in sources]
        own = pl.DataFrame(
            {
                "row": table.row_numbers(rows),
                "score": scores,
                "reason": pl.Series(
                    [each.reason(row) for each, row in zip(flags, rows.tolist(), strict=True)],
                    dtype=pl.String,
                ),
                "test": pl.Series([each.test for each in flags], dtype=pl.String),
            }
        )
        rest = table.frame[rows].drop(name for name in table.names if table.about(name).doubt)
        rest.columns = unused_names(rest.columns, own.columns)
        return own.hstack(rest)

    def findings(self) -> Iterator[str]:
        count, found = self.source.table.frame.height, len(self.ranked[0])
        if not found:
            yield f"No row stands out among the {count:,}."
            return
        share = f" ({PERCENT(found / count)})" * (found >= count / 100)
        yield f"{found:,} of {count:,} rows{share} stand{'s' * (found == 1)} out."
        for row, _, reason in self.listed(_MOST_TOLD)[:, :3].rows():
            yield f"Row {row:,}: {reason}."

    def notes(self, most: int, is_asked: bool) -> Iterator[str]:
        own = self.source
        yield from (*own.table.notes, *own.notes)
        used = {
            *(each.name for each in self.numbers),
            *(own.features[at].name for at in self.categories),
        }
        if unused := [each.name for each in own.features if each.name not in used]:
            yield f"This test does not read {listing(unused)}."
        if not self.method and (
            bent := [each.name for each in self.numbers if each.shape != "plain"]
        ):
            yield (
                f"Far values are common in {listing(bent)}, so only extreme ones are flagged "
                f"there. "
                "--method z flags more."
            )
        if self.groups and (few := int((np.bincount(self.groups.codes) < FEWEST_IN_GROUP).sum())):
            yield (
                f"{counted(few, 'group has', 'groups have')} fewer than {FEWEST_IN_GROUP} rows, "
                f"too few "
                "to judge a value by."
            )
        if self.method == "lof" and own.table.frame.height > together.MOST_LEARNED:
            yield f"Neighbors were sought among up to {together.MOST_LEARNED:,} random rows."
        if len(self.ranked[0]) > most and not is_asked:
            yield f"The strongest {most:,} are listed. --top lists more."

    def chart(self) -> "Chart":
        from orebody.charts.basic import bars
        from orebody.charts.outliers import strips

        rows, scores, _ = self.ranked
        numbers = self.source.table.row_numbers(rows[:_MOST_DRAWN_ROWS])
        if not self.numbers:
            names = pl.Series([f"row {each:,}" for each in numbers], dtype=pl.String)
            return bars(
                names, [(pl.Series("Score", scores[: len(names)]), Format(places=1))], "Rare rows"
            )
        rows, others = (
            rows[:_MOST_DRAWN_ROWS],
            sample_rows(len(self.numbers[0].values), _MOST_DRAWN_ROWS, self.seed),
        )
        others = others[~np.isin(others, self.ranked[0])]
        widest = sorted(
            self.numbers,
            key=lambda each: -np.nan_to_num(np.abs(each.scores[rows])).clip(max=6).sum(),
        )
        panels = [
            (each.name, each.values[others], each.values[rows], each.shown_as)
            for each in widest[:_MOST_DRAWN_COLUMNS]
        ]
        return strips(panels, numbers, len(self.numbers[0].values))

    def working(self) -> list[Block]:
        names = ["name", "shape", "median", "robust_deviation", "first_quartile", "third_quartile"]
        table = (
            pl.DataFrame(list(footings(self.numbers)), names, orient="row")
            if self.numbers
            else None
        )
        within = " Each group has its own; the table is of all rows." * bool(self.groups)
        return [
            Block(
                "The test",
                f"{_METHODS[self.method]} The limit is {self.limit:.3g}.{within}",
                table=table,
            )
        ]

    def result(self, top: int | None) -> Result:
        table, most = self.source.table, top or MOST_LISTED
        found = len(self.ranked[0])

        def view() -> list[Block]:
            shown = self.listed(min(most, 200))
            size = min(found, most), shown.width
            return [Block("Strongest first", chart="outliers", table=shown, full_size=size)]

        return Result(
            f"Outliers in {table.name}",
            findings=lambda: list(self.findings()),
            notes=list(self.notes(most, top is not None)),
            metrics={"rows": table.frame.height, "found": found, "limit": self.limit},
            tables={"outliers": lambda: self.listed(most)},
            charts={"outliers": self.chart},
            formats={name: table.format(name) for name in table.names}
            | {"score": Format(places=2)},
            view=view,
            steps=self.working,
        )
