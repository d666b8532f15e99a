"""The options that predictive analyses share."""

import os
import re
from typing import Annotated, Any, Literal

from orebody.analysis.options import Common, Many, Seed, option
from orebody.core.errors import InputError
from orebody.core.words import quoted
from orebody.models.validation import HELD_SHARE
from orebody.prepare.choosing import Features, Ignore
from orebody.prepare.shares import Positive

Weight = Annotated[
    str | None, option("A column that says how much each row counts.", picks="column")
]
Save = Annotated[
    str | os.PathLike[str] | None, option("Write the model to this file.", title="MODEL")
]
Test = Annotated[Any, option("Test on the rows of this file.", title="FILE")]


class Predictive(Common, total=False):
    """The options that every predictive analysis takes."""

    features: Features
    ignore: Ignore
    positive: Positive
    bins: Annotated[
        int, option("Cut a target of numbers into this many ranges of equal size.", ge=2, le=100)
    ]
    cut: Annotated[
        Many[float], option("Cut a target of numbers into classes at this value.", title="NUMBER")
    ]
    weight: Weight
    error_cost: Annotated[
        dict[str, float],
        option(
            "What it costs to get a row of this class wrong, where other mistakes cost 1. "
            "For one mistake, write ACTUAL>PREDICTED=COST.",
            title="CLASS=COST",
        ),
    ]
    validate: Annotated[
        Literal["cv", "holdout", "none"] | None,
        option(
            "How to test on unseen rows; by default cv, or holdout past 50,000 rows or with --time."
        ),
    ]
    folds: Annotated[int, option("The parts of a cross-validation; 5 by default.", ge=2, le=1000)]
    split: Annotated[
        str,
        option(
            "The shares to train, validate and test on, as 60/20/20, or without validation 80/20.",
            title="SHARES",
        ),
    ]
    time: Annotated[str, option("Test on rows that are later in this column.", picks="column")]
    group: Annotated[
        str, option("Never test on a group of this column that was learned from.", picks="column")
    ]
    test: Test
    save: Save
    seed: Seed


# These belong to one run or one file, and would mislead, or leak a query, if a model kept them.
PASSING = (
    "test", "save", "out", "as_of", "sheet", "table", "sql",
    "encoding", "separator", "date_order", "decimal",
)  # fmt: skip


def refuse_clashes(options: Predictive) -> None:
    way = options.get("validate")
    clashes = {
        "--time and --group": "time" in options and "group" in options,
        "--folds and --split": "folds" in options and "split" in options,
        f"--folds and --validate {way}": "folds" in options and way not in (None, "cv"),
        f"--split and --validate {way}": "split" in options and way not in (None, "holdout"),
        "--test and --folds or --split": "test" in options
        and ("folds" in options or "split" in options),
    }
    for pair, clash in clashes.items():
        if clash:
            raise InputError(f"{pair} are different ways to test the model. Choose one.")


def shares_of(split: str | None) -> tuple[float | None, float]:
    """The share of the training rows to tune on, and of all rows to test on."""
    if split is None:
        return None, HELD_SHARE
    parts = [part.strip(" %") for part in re.split(r"[/,:]", split)]
    shares = [float(part) for part in parts if re.fullmatch(r"\d{0,9}\.?\d{1,9}", part)]
    if len(shares) != len(parts) or len(shares) not in (2, 3) or not all(shares):
        raise InputError(
            f"--split cannot be {quoted(split)}. Write shares such as 60/20/20 or 80/20."
        )
    return shares[1] / sum(shares[:2]) if len(shares) == 3 else None, shares[-1] / sum(shares)
