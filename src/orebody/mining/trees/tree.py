"""`tree`: a decision tree for a class, with if-then rules and a score on unseen rows."""

from typing import Annotated, Literal, Unpack

import numpy as np

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.kernels import Array
from orebody.core.words import PERCENT
from orebody.mining.trees.cart import FEWEST_TO_VALIDATE, Cart, TreeModel
from orebody.mining.trees.explain import Explanation
from orebody.mining.trees.grow import DEEPEST, Limits
from orebody.mining.trees.structure import Tree
from orebody.models import scores
from orebody.models.problem import Target, pose
from orebody.models.validation import Validate, hold_out
from orebody.prepare.choosing import Features, Ignore
from orebody.prepare.shares import Positive

_USUAL_MIN_LEAF = 5


@analysis(takes="table", example=("weather.csv", {"target": "Play"}))
def tree(
    data: Data,
    *,
    target: Target,
    features: Features = (),
    ignore: Ignore = (),
    positive: Positive = None,
    method: Annotated[Literal["cart"], option("The algorithm.")] = "cart",
    max_depth: Annotated[
        int, option("The most questions on the way to a leaf.", ge=0, le=DEEPEST)
    ] = DEEPEST,
    min_leaf: Annotated[
        int | None,
        option(
            "The fewest rows in a leaf; by default 5 if the size is cross-validated, else 1.", ge=1
        ),
    ] = None,
    min_split: Annotated[int, option("The fewest rows in a node that is split.", ge=2)] = 2,
    cp: Annotated[
        float | None,
        option(
            "Keep a split only if it removes this share of the root's errors. "
            "By default cross-validation chooses the size.",
            ge=0,
            le=1,
        ),
    ] = None,
    prune: Annotated[bool, option("Cut back the branches that fit only noise.")] = True,
    validate: Validate = None,
    seed: Seed = 0,
    **common: Unpack[Common],
) -> Result:
    """Learns a decision tree for a class, as if-then rules, and tests it on unseen rows."""
    table = load(data, common, [target, *features, *ignore] if features else None)
    problem = pose(table, target, features, ignore, positive)
    rows, notes = len(problem.labels), [*table.notes, *problem.notes]
    if prune and cp is None and rows < FEWEST_TO_VALIDATE:
        cp = 0.0
        notes.append(
            f"With fewer than {FEWEST_TO_VALIDATE} rows, only branches that change no answer are "
            "pruned, so the tree may fit these rows too closely."
        )
    min_leaf = min_leaf or (_USUAL_MIN_LEAF if prune and cp is None else 1)
    cart = Cart(Limits(max_depth, min(min_leaf, rows), min(min_split, rows + 1)), prune, cp, seed)
    fitted, trial = cart.fit(problem)
    held = hold_out(problem, cart.fit_and_score, validate, seed)

    told = Explanation(fitted, problem)
    confusion = scores.confusion_counts(held) if held else _training_confusion(fitted)
    correct = int(fitted.counts[fitted.leaves].max(axis=1).sum())
    metrics = {
        "rows": rows,
        "leaves": len(fitted.leaves),
        "nodes": len(fitted),
        "depth": len(fitted.levels) - 1,
        "train_correct": correct,
        "positive": problem.class_names[problem.positive],
        "positive_share": float(fitted.shares[0, problem.positive]),
        **(scores.score(held, problem) if held else {}),
    }

    def findings() -> list[str]:
        if held:
            return [*told.findings(), *scores.score_findings(held, problem, metrics)]
        untested = (
            f"It fits {PERCENT(correct / rows)} of its own rows, and was not tested on others."
        )
        return [*told.findings(), untested]

    return Result(
        f"What decides {problem.target} in {table.name}",
        findings=findings,
        notes=notes,
        metrics=metrics,
        tables={
            "rules": told.rules,
            "confusion": lambda: scores.confusion_table(confusion, problem.classes),
            "importances": told.importances,
        },
        charts={"tree": told.chart},
        formats=dict.fromkeys(["accuracy", "coverage", "importance"], PERCENT),
        view=lambda: [
            told.block(),
            Block(
                "Rules",
                table=told.rules()
                .drop("correct")
                .sort("rows", descending=True, maintain_order=True),
                most_rows=10,
            ),
            scores.confusion_block(confusion, problem.class_names, unseen=bool(held)),
        ],
        steps=lambda: list(told.steps(cart.limits, trial)),
        model=TreeModel.of(fitted, problem),
    )


def _training_confusion(fitted: Tree) -> Array:
    counts = fitted.counts[fitted.leaves]
    by_prediction = np.zeros((counts.shape[1],) * 2, np.int64)
    np.add.at(by_prediction, counts.argmax(axis=1), counts)
    return by_prediction.T
