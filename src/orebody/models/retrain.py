"""`retrain`: the same options on new rows, and the old model beside the new."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from orebody.analysis import registry
from orebody.analysis.index import ANALYSES
from orebody.analysis.inputs import Data, is_slice
from orebody.analysis.options import Common
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import NUMBER, PERCENT, Format, counted
from orebody.models.assessment import FORMATS
from orebody.models.model import Model
from orebody.models.options import PASSING, Save, Test
from orebody.models.scores import DEVIATE, Scores
from orebody.models.stored import ModelOrFile, load_model
from orebody.models.testing import scored_on

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_OF_CLASSES = ("accuracy", "accuracy_low", "accuracy_high", "auc", "kappa", "f1", "mean_cost")
_OF_AMOUNTS = ("rmse", "rmse_low", "rmse_high", "mae", "r_squared")


@registry.checked
def retrain(
    model: ModelOrFile,
    data: Data,
    *,
    test: Test = None,
    save: Save = None,
    **common: Unpack[Common],
) -> Result:
    """Fits a model again with its own options, and tests both on rows that neither has seen."""
    old = load_model(model)
    if not old.fitted.has_target:
        raise InputError(
            "Segments have no right answer to compare two models by. Run `orebody cluster` on the "
            "new rows, or `orebody evaluate --model` to see how they have shifted."
        )
    result = _refit(old, data, test, common)
    new: Model = result.model
    before, after, flattered, remarks = _on_the_same_rows(old, new, test is not None)
    if save is not None:
        new.save(save, result.inputs)

    names = _OF_AMOUNTS if new.goal.is_amount else _OF_CLASSES
    comparison = pl.DataFrame(
        {
            "model": name,
            **{
                score: scores.metrics[score]
                for score in names
                if scores.metrics.get(score) is not None
            },
            "tested_rows": len(scores.actual),
            "trained_rows": each.training.rows,
            "description": each.fitted.describe(),
        }
        for name, each, scores in (("old", old, before), ("new", new, after))
    )
    main, shown_as = ("rmse", new.goal.shown_as) if new.goal.is_amount else ("accuracy", PERCENT)
    verdict, is_better = _verdict(before, after, flattered, main, shown_as)

    def chart() -> "Chart":
        from orebody.charts.basic import intervals

        return intervals(*comparison.select("model", main, f"{main}_low", f"{main}_high"), shown_as)  # type: ignore[call-arg]

    compared = Result(
        f"The old model of {new.goal.name}, and one retrained on {new.training.source}",
        findings=[verdict, *remarks],
        notes=[*result.notes, *(note.replace("The model", "The old model") for note in old.notes)],
        metrics=after.metrics | {f"old_{main}": before.metrics[main], "new_is_better": is_better},
        tables={
            "comparison": comparison,
            **{name: _later(result.tables, name) for name in result.tables},
        },
        charts={
            "comparison": chart,
            **{name: _later(result.charts, name) for name in result.charts},
        },
        formats=result.formats
        | FORMATS
        | {f"{main}{end}": shown_as for end in ("", "_low", "_high")},
        view=lambda: [
            Block("On the same rows", chart="comparison", table=comparison),
            result.view[0],
        ],
        steps=lambda: result.steps,
        model=new,
    )
    compared.inputs = [*old.files, *result.inputs]
    return compared


def _later(made_on_demand: Any, name: str) -> Any:
    return lambda: made_on_demand[name]


def _refit(old: Model, data: Data, test: Any, common: Common) -> Result:
    if old.analysis not in ANALYSES:
        raise InputError(f"This Orebody cannot fit a model by '{old.analysis}'. Upgrade Orebody.")
    analysis, options = registry.get(old.analysis), dict(old.options)
    # A model's file must not be able to name a file to write, or any other data to read.
    for name in PASSING:
        options.pop(name, None)
    if options.get("validate") == "none" or test is not None:
        options = {
            name: value
            for name, value in options.items()
            if name not in ("validate", "folds", "split")
        }
    if is_slice(data):
        options = {name: value for name, value in options.items() if name not in ("kind", "header")}
    elif old.goal.is_amount:  # even if the new rows have few values
        options["kind"] = options.get("kind", {}) | {old.goal.name: "number"}
    kinds = options.get("kind", {}) | (common.get("kind") or {})
    return analysis.run(data, **options | common | {"kind": kinds or None, "test": test})


class _Match(NamedTuple):
    before: Scores
    after: Scores
    flattered: list[str]  # "old" or "new", if it may have learned from the rows
    remarks: list[str]


def _on_the_same_rows(old: Model, new: Model, is_on_file: bool) -> _Match:
    """Both models' scores on the new one's held-out rows, less any that either learned from."""
    assert new.held is not None
    table, after, goal = (
        new.held.table.with_frame(new.held.table.frame[new.held.rows]),
        new.held.scores,
        old.goal,
    )
    if not goal.is_amount and (name := find(after.goal.names[after.goal.positive], goal.names)):
        goal = replace(goal, positive=goal.names.index(name))  # the rarer class may have changed
    before = scored_on(table, old.fitted, old.training.baseline, goal=goal).scores
    before = replace(before, weights=after.weights, groups=after.groups)

    stale, flattered, remarks = np.zeros(table.frame.height, bool), [], []
    for name, model in ({"old": old, "new": new} if is_on_file else {"old": old}).items():
        seen = model.training.memory.recognizes(table)
        if seen is not None and not (stale | seen).all():
            stale |= seen
            continue
        flattered.append(name)
        remarks.append(
            f"It cannot be told whether the {name} model learned from these rows. If so, its score "
            "flatters it."
            if seen is None
            else f"The {name} model learned from these very rows, so its score flatters it."
        )
    if stale.any():
        remarks.append(
            f"The test leaves out {counted(int(stale.sum()), 'row')} that a model has seen."
        )
    fresh = np.flatnonzero(~stale)
    return _Match(before.rows(fresh), after.rows(fresh), flattered, remarks)


def _verdict(
    before: Scores, after: Scores, flattered: list[str], main: str, shown_as: Format
) -> tuple[str, bool | None]:
    """By the difference in loss, row for row. None if chance or flattery could explain it."""
    gains = before.losses(before.predicted) - after.losses(after.predicted)
    gain, error = after.mean(gains), after.standard_error(gains)
    is_better = gain > 0 if abs(gain) > DEVIATE * error and np.count_nonzero(gains) > 5 else None
    old, new = (shown_as.brief(scores.metrics[main]) for scores in (before, after))
    scores = f"is right {new} of the time" if main == "accuracy" else f"has an RMSE of {new}"
    if after.goal.costs is not None:
        old, new = (NUMBER(each.mean(each.losses(each.predicted))) for each in (before, after))
        scores = f"costs {new} a row in mistakes"
    advice = {
        True: "The new one is really better.",
        False: "The old one is really better.",
        None: "Chance could explain any difference.",
    }[is_better]
    if is_better is not None and ("new" if is_better else "old") in flattered:
        advice, is_better = "That settles nothing.", None
    return (
        f"On {counted(len(gains), 'test row')}, the new model {scores}, against {old} for the "
        f"old. {advice}",
        is_better,
    )
