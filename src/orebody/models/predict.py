"""`predict`: a saved model's answers for new rows, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load_in_parts
from orebody.analysis.options import Common, option
from orebody.analysis.registry import checked
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.progress import step
from orebody.core.words import NUMBER, PERCENT, counted, listing, quoted
from orebody.models.goal import Array
from orebody.models.model import Model, beside
from orebody.models.stored import ModelOrFile, load_model
from orebody.models.testing import encoded
from orebody.table.spool import Spool
from orebody.table.table import Table

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_SHOWN_ROWS = 200


@checked
def predict(
    model: ModelOrFile,
    data: Data,
    *,
    top: Annotated[
        int | None,
        option(
            "Keep this many rows: the likeliest to be positive, or the highest.", ge=1, le=2**31
        ),
    ] = None,
    explain: Annotated[bool, option("Add the reason for each prediction.")] = False,
    **common: Unpack[Common],
) -> Result:
    """Scores raw rows, whatever the order of their columns."""
    opened = load_model(model)
    if top and not opened.fitted.has_target:
        raise InputError("--top ranks rows by a chance or an amount, and segments have neither.")
    reading = opened.reading(data, common)
    parts = load_in_parts(data, reading)
    if again := opened.with_doubts_as_text(data, reading, parts.outline):
        parts = load_in_parts(data, again)
    tally, scored, best = _Tally(opened), Spool[int](), list[pl.DataFrame]()
    with step("Scoring"):
        for number, part in enumerate(parts):
            columns = encoded(part, opened.fitted)
            added = opened.scored(columns, part.frame.height, explain and not top)
            tally.add(part, columns, added)
            if top is None:
                scored.put(number, added)
                continue
            kept = np.sort(_highest(opened, added, top))  # only these are worth a reason
            added = added[kept]
            if explain:
                reasons = opened.fitted.reasons([each[kept] for each in columns], len(kept))
                added = added.with_columns(reason=reasons)
            both = pl.concat([*best, beside(part.with_frame(part.frame[kept]), added)])
            best = [both[_highest(opened, both[:, -added.width :], top)]]

    goal = opened.goal
    chances = added.columns[1 : 1 + len(goal.classes) * opened.fitted.has_target]

    def batches() -> Iterator[pl.DataFrame]:
        return iter(best) if top else map(beside, parts, scored)

    def view() -> list[Block]:
        first = next(batches()).head(_SHOWN_ROWS)
        # What was added comes first, since a wide table is cut off at the right.
        names = first.columns[-added.width :] + first.columns[: -added.width]
        shown = [name for name in names if name not in chances or name == _ranked_by(opened, added)]
        size = best[0].height if top else tally.rows, len(shown)
        return [Block("Predictions", table=first.select(shown), full_size=size)]

    result = Result(
        f"Predictions of {goal.name} for {parts.outline.name}",
        findings=tally.findings(best[0] if top else None),
        notes=[*parts.outline.notes, *tally.notes(), *opened.notes],
        metrics={"rows": tally.rows},
        tables={"predictions": lambda: pl.concat(batches())},
        charts={} if goal.is_amount else {"predictions": tally.chart},
        formats={
            name: parts.outline.format(name)
            for name, about in parts.outline.known.items()
            if about.unit
        }
        | dict.fromkeys(chances, PERCENT)
        | dict.fromkeys(
            {"lower", "upper"} & {*added.columns}, goal.shown_as if goal.is_amount else PERCENT
        )
        | ({"prediction": goal.shown_as} if goal.is_amount else {}),
        view=view,
        steps=lambda: [Block("The model", outline=opened.fitted.outline())],
        model=opened,
        is_data=True,
    )
    result.batches, result.inputs = batches, opened.files
    return result


def _ranked_by(model: Model, added: pl.DataFrame) -> str:
    return added.columns[0 if model.goal.is_amount else 1 + model.goal.positive]


def _highest(model: Model, added: pl.DataFrame, count: int) -> Array:
    """Of equal scores, the earlier rows."""
    return np.argsort(-added[_ranked_by(model, added)].to_numpy(), kind="stable")[:count]


class _Tally:
    """What the batches had, and were given."""

    def __init__(self, model: Model) -> None:
        self.model, self.rows, self.total = model, 0, 0.0
        self.given: Counter[object] = Counter()
        self.blanks: Counter[str] = Counter()
        self.strangers: Counter[str] = Counter()
        self.examples: dict[str, object] = {}
        self.by, self.outside = "", 0

    def add(self, part: Table, columns: list[Array], added: pl.DataFrame) -> None:
        self.rows, self.by = self.rows + added.height, _ranked_by(self.model, added)
        if self.model.fitted.has_target:
            self.total += float(added[self.by].sum())
        if "outside_range" in added:
            self.outside += int(added["outside_range"].sum())
        if not self.model.goal.is_amount:
            self.given.update(dict(added["prediction"].value_counts().rows()))
        for feature, column in zip(self.model.features, columns, strict=True):
            self.blanks[feature.name] += int(feature.is_blank(column).sum())
            if feature.type == "category" and len(
                new := np.flatnonzero(column > len(feature.members))
            ):
                self.strangers[feature.name] += len(new)
                self.examples.setdefault(feature.name, part.use(feature.name)[int(new[0])])

    def findings(self, best: pl.DataFrame | None) -> list[str]:
        goal = self.model.goal
        if not self.rows:
            return ["There are no rows to score."]
        if not self.model.fitted.has_target:
            names = dict(
                zip(
                    goal.classes, self.model.fitted.named(np.arange(len(goal.classes))), strict=True
                )
            )
            parts = (
                f"{count:,} to “{names[each]}”"
                for each, count in sorted(
                    self.given.items(), key=lambda pair: (-pair[1], str(pair[0]))
                )
            )
            return [f"Of {counted(self.rows, 'row')}, the model assigns {listing(parts, 4)}."]
        show = goal.shown_as.brief if goal.is_amount else PERCENT
        if goal.is_amount:
            told = (
                f"The predicted {goal.name} averages {show(self.total / self.rows)} over "
                f"{counted(self.rows, 'row')}."
            )
        else:
            count = self.given[goal.classes[goal.positive]]
            told = (
                f"Of {counted(self.rows, 'row')}, {count:,} ({PERCENT(count / self.rows)}) "
                f"{'is' if count == 1 else 'are'} predicted to have {goal.name} = "
                f"{goal.names[goal.positive]}."
            )
        if best is None:
            return [told]
        high, low = show(best[self.by][0]), show(best[self.by][-1])
        what = "prediction" if goal.is_amount else "chance"
        span = f"is {high}" if high == low else f"runs from {high} down to {low}"
        return [
            told,
            f"In the top {best.height:,}, the {what} {span}. Equal rows go by their order.",
        ]

    def notes(self) -> Iterator[str]:
        if self.outside:
            yield (
                f"In {counted(self.outside, 'row')}, marked in outside_range, a value lies beyond "
                "those that the model learned from. The equation may not hold there."
            )
        for name, count in self.strangers.items():
            yield (
                f"In {counted(count, 'row')}, {name} has a value that the model never saw, such as "
                f"{quoted(self.examples[name])}."
            )
        if blanks := [f"{name} ({count:,})" for name, count in self.blanks.items() if count]:
            yield f"Rows were scored despite blanks in {listing(blanks)}."

    def chart(self) -> "Chart":
        from orebody.charts.basic import bars

        goal = self.model.goal
        counts = pl.Series("Rows", [self.given[each] for each in goal.classes])
        order = counts.arg_sort(descending=True)
        return bars(
            goal.classes.gather(order), [(counts.gather(order), NUMBER)], f"Predicted {goal.name}"
        )
