"""How good a classifier's held-out predictions are, in numbers and in words."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.analysis.result import Block
from orebody.core.words import PERCENT
from orebody.models.problem import Problem
from orebody.models.validation import HeldOut
from orebody.prepare.shares import wilson_interval


def auc(is_positive: NDArray[Any], scores: NDArray[Any]) -> float | None:
    """The chance that a positive row outscores a negative one, ties counting half."""
    positives = int(is_positive.sum())
    negatives = len(is_positive) - positives
    if not positives or not negatives:
        return None
    ranks = pl.Series(scores).rank("average").to_numpy()
    return float(
        (ranks[is_positive].sum() - positives * (positives + 1) / 2) / (positives * negatives)
    )


def confusion_counts(held: HeldOut) -> NDArray[Any]:
    """Rows by actual class (down) and predicted class (across)."""
    classes = held.probabilities.shape[1]
    cells = held.labels.astype(np.int64) * classes + held.probabilities.argmax(axis=1)
    return np.bincount(cells, minlength=classes * classes).reshape(classes, classes)


def score(held: HeldOut, problem: Problem) -> dict[str, Any]:
    return {
        "accuracy": float(confusion_counts(held).trace() / len(held.labels)),
        "auc": auc(held.labels == problem.positive, held.probabilities[:, problem.positive]),
        "baseline_accuracy": float(np.mean(held.labels == np.bincount(problem.labels).argmax())),
        "tested_rows": len(held.labels),
    }


def score_findings(held: HeldOut, problem: Problem, scores: dict[str, Any]) -> list[str]:
    names = problem.class_names
    low, high = wilson_interval(scores["accuracy"], len(held.labels))
    commonest = names[np.bincount(problem.labels).argmax()]
    findings = [
        f"On rows that it had not seen, it is right {PERCENT(scores['accuracy'])} of the time "
        f"(likely between {PERCENT(low)} and {PERCENT(high)}; {held.method}). Always answering "
        f"{commonest} is right {PERCENT(scores['baseline_accuracy'])} of the time."
    ]
    counts, positive = confusion_counts(held), problem.positive
    hits, actual, called = (
        counts[positive, positive],
        counts[positive].sum(),
        counts[:, positive].sum(),
    )
    if scores["auc"] is not None:
        outcome = f"{problem.target} = {names[positive]}"
        catch = (
            f"It catches {PERCENT(hits / actual)} of the rows with {outcome}, and is right "
            f"{PERCENT(hits / called)} of the times that it says so"
            if called
            else f"It never finds {outcome} the likeliest answer"
        )
        findings.append(f"{catch} (AUC {scores['auc']:.2f}, where 0.5 is chance and 1 is perfect).")
    return findings


def confusion_table(counts: NDArray[Any], classes: pl.Series) -> pl.DataFrame:
    actual, predicted = np.indices(counts.shape).reshape(2, -1)
    return pl.DataFrame(
        {
            "actual": classes.gather(actual),
            "predicted": classes.gather(predicted),
            "count": counts.ravel(),
        }
    )


def confusion_block(counts: NDArray[Any], names: list[str], unseen: bool) -> Block:
    matrix = pl.DataFrame(counts).insert_column(0, pl.Series("actual", names))
    return Block(
        f"Right and wrong on {'unseen' if unseen else 'the training'} rows",
        table=matrix,
        headings=["actual", *(f"predicted\n{name}" for name in names)],
    )
