"""From a raw table to what a model learns from: its target, and the columns fit to use."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Annotated

import numpy as np
import polars as pl

from orebody.analysis.options import option
from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.pool import run_each
from orebody.core.words import label, listing, quoted
from orebody.models.goal import Array, Goal, checked_amounts, plain_classes
from orebody.models.vocabulary import Vocabulary
from orebody.prepare.choosing import candidates, left_out
from orebody.prepare.encoding import Feature, learn_feature
from orebody.prepare.shares import positive_class
from orebody.table.table import Table

Target = Annotated[str, option("The column to predict.", picks="column")]

MOST_NUMBERED_CLASSES = 20  # a column of numbers with more values is an amount
_UNFIT_KINDS = ("identifier", "text", "items")


@dataclass(frozen=True, eq=False)
class Problem:
    goal: Goal
    outcomes: Array
    features: list[Feature]
    columns: list[Array]  # encoded, one for each feature
    notes: list[str] = field(default_factory=list)
    weights: Array | None = None
    are_features_named: bool = False  # by the user, so none may be left out
    # What dividing the rows must respect, here and inside any part of them.
    times: Array | None = None
    groups: Array | None = None
    seed: int = 0
    tuning_share: float | None = None  # of the rows, to choose settings on in place of folds
    places: Array | None = None  # of the rows among those that were read, unless they are all
    # Every term that text offers. The features have only the telling ones, which a fold picks anew.
    vocabulary: "Vocabulary | None" = None

    @cached_property
    def size(self) -> float:
        return len(self.outcomes) if self.weights is None else float(self.weights.sum())

    @cached_property
    def class_sizes(self) -> Array:
        return np.bincount(self.outcomes, self.weights, len(self.goal.classes)).astype(float)

    @cached_property
    def baseline(self) -> float:
        """The best answer that looks at no column."""
        if self.goal.is_amount:
            return float(np.average(self.outcomes, weights=self.weights))
        return int(self.goal.decide(self.class_sizes[None] / self.size)[0])

    @property
    def row_numbers(self) -> Array:
        """As a user would count them, from the first row under the header."""
        return 1 + (
            np.arange(len(self.outcomes)) if self.places is None else self.places.astype(int)
        )

    @property
    def targets(self) -> Array:
        """What a perfect model would estimate: a row's amount, or 1 for its class."""
        if self.goal.is_amount:
            return self.outcomes[:, None]
        return np.asarray(self.outcomes[:, None] == np.arange(len(self.goal.classes)), float)

    def row_weights(self) -> Array:
        return np.ones(len(self.outcomes)) if self.weights is None else self.weights

    def rows(self, chosen: Array) -> "Problem":
        def part(values: Array | None) -> Array | None:
            return None if values is None else values[chosen]

        return replace(
            self,
            outcomes=self.outcomes[chosen],
            columns=[column[chosen] for column in self.columns],
            weights=part(self.weights),
            times=part(self.times),
            groups=part(self.groups),
            vocabulary=self.vocabulary and self.vocabulary.rows(chosen),
            places=chosen if self.places is None else self.places[chosen],
        )

    def sampled(self, most: int) -> "Problem":
        """Up to so many rows, in their order."""
        if len(self.outcomes) <= most:
            return self
        random = np.random.default_rng(self.seed)
        return self.rows(np.sort(random.choice(len(self.outcomes), most, replace=False)))

    def among_present(self) -> tuple["Problem", Array]:
        """The problem without the classes that a part of the rows lacks, and those that it has."""
        if self.goal.is_amount:
            return self, np.zeros(1, int)
        present = np.flatnonzero(self.class_sizes)
        if len(present) == len(self.goal.classes):
            return self, present
        goal = Goal(self.goal.name, self.goal.classes.gather(present))
        return replace(self, goal=goal, outcomes=present.searchsorted(self.outcomes)), present

    def only(self, kept: Sequence[int]) -> "Problem":
        features, columns = [self.features[at] for at in kept], [self.columns[at] for at in kept]
        return replace(self, features=features, columns=columns, vocabulary=None)

    def with_terms(self, chosen: Array) -> "Problem":
        """With these of the vocabulary in place of the terms that it had."""
        assert self.vocabulary
        own = self.only([at for at, each in enumerate(self.features) if not each.term])
        features, columns = self.vocabulary.taken(chosen)
        return replace(own, features=[*own.features, *features], columns=[*own.columns, *columns])

    def fold(self, training: Array, test: Array) -> tuple["Problem", "Problem"]:
        """The two parts, encoded as if the training rows were all that had been read."""
        parts = [self.rows(training), self.rows(test)]
        if vocabulary := parts[0].vocabulary:
            chosen = vocabulary.telling(parts[0].targets)
            parts = [part.with_terms(chosen) for part in parts]
        features = [*parts[0].features]
        for at, feature in enumerate(parts[0].features):
            features[at], codes = feature.relearned(parts[0].columns[at])
            for part in parts if codes is not None else ():
                part.columns[at] = codes[part.columns[at]]  # type: ignore[index]
        return replace(parts[0], features=features), replace(parts[1], features=features)

    @property
    def columns_by_name(self) -> dict[str, Array]:
        return {own.name: column for own, column in zip(self.features, self.columns, strict=True)}

    def columns_of(self, features: Sequence[Feature]) -> list[Array]:
        by_name = self.columns_by_name
        return [by_name[feature.name] for feature in features]


def is_amount(
    table: Table,
    target: str,
    stated: Mapping[str, str] | None = None,
    most_classes: int = MOST_NUMBERED_CLASSES,
) -> bool:
    """Whether a target is `stated` to be a number, or has values too many or fine for classes."""
    values = table.use(target)
    if table.kind(values.name) != "number":
        return False
    if stated and stated.get(find(values.name, stated) or "") == "number":
        return True
    if values.head(1000).drop_nulls().n_unique() > most_classes:
        return True
    distinct = values.drop_nulls().unique()
    return (
        len(distinct) > most_classes
        or (len(distinct) > 2 and (distinct.cast(pl.Float64) % 1 != 0).any())
        or len(distinct) > max(3, values.count() / 2)
    )


def pose(
    table: Table,
    target: str,
    features: Sequence[str] = (),
    ignore: Sequence[str] = (),
    positive: str | None = None,
    as_amount: bool = False,
    weights: Array | None = None,
    most_terms: int = 0,
) -> Problem:
    """The problem in a table whose target has no blanks."""
    target = table.use(target).name
    if target in map(table.resolve, features):
        raise InputError(f"{quoted(target)} is the target, so it cannot be in --features too.")
    table.require_rows(2, f"Learning {target}")
    if as_amount:
        if positive is not None:
            raise InputError(f"--positive names a class, and {quoted(target)} is an amount.")
        goal, outcomes = (
            Goal(target, shown_as=table.format(target)),
            checked_amounts(table.finite(target)),
        )
        if outcomes.min() == outcomes.max():
            raise InputError(f"Every row has the same {target}, so there is nothing to explain.")
        flaw = partial(_flaw_for_amounts, outcomes)
    else:
        goal, outcomes = classes_of(table, target, positive, weights)
        if len(goal.classes) < 2:
            raise InputError(
                f"Every row has {target} = {quoted(goal.names[0])}, so there is nothing to tell "
                "apart."
            )
        flaw = partial(_flaw_for_classes, outcomes, len(goal.classes))
    names = [name for name in candidates(table, features, ignore) if name != target]
    is_chosen = bool(features) or len(names) == 1
    vocabulary = Vocabulary.of(table, names, is_chosen, most_terms) if most_terms else None
    texts = vocabulary.columns if vocabulary else []
    others = [name for name in names if name not in texts]
    found = _predictors(table, target, others, is_chosen, flaw, is_needed=not texts)
    places = None if table.places is None else table.places.to_numpy()
    problem = Problem(
        goal, outcomes, *found, weights, bool(features), places=places, vocabulary=vocabulary
    )
    if not vocabulary:
        return problem
    chosen = vocabulary.telling(problem.targets)
    note = (
        f"{listing(texts)} is read as words. Up to the {len(chosen):,} most telling of "
        f"{len(vocabulary.features):,} are used, and a test picks them anew from its training rows."
    )
    return replace(problem.with_terms(chosen), vocabulary=vocabulary, notes=[*problem.notes, note])


def classes_of(
    table: Table, target: str, positive: str | None, weights: Array | None
) -> tuple[Goal, Array]:
    if table.use(target).dtype.is_nested():
        raise InputError(f"{quoted(target)} holds lists, not classes. Choose another target.")
    found = table.dictionary(target)
    classes, sizes = plain_classes(found.members, target), np.bincount(found.codes, weights)
    of_interest = positive_class(list(map(label, classes)), sizes, positive, target)
    return Goal(target, classes, of_interest), found.codes.astype(np.uint16)


def _predictors(
    table: Table,
    target: str,
    names: Sequence[str],
    chosen_by_user: bool,
    flaw: Callable[[Array], str | None],
    is_needed: bool,
) -> tuple[list[Feature], list[Array], list[str]]:
    """The columns that are fit to use, encoded, and the notes on the rest."""

    def examine(name: str) -> tuple[Feature, Array] | str:
        if not chosen_by_user and table.kind(name) in _UNFIT_KINDS:
            return table.kind(name)
        feature, column = learn_feature(table, name)
        return (None if chosen_by_user else flaw(column)) or (feature, column)

    examined = dict(zip(names, run_each(examine, names, table.frame.height > 20_000), strict=True))
    reasons = {name: found for name, found in examined.items() if isinstance(found, str)}
    restating = [name for name, reason in reasons.items() if reason == "restates"]
    if is_needed and len(reasons) == len(names) and len(restating) == 1:  # it is the only predictor
        examined[restating[0]] = learn_feature(table, restating[0])
        del reasons[restating[0]]
    kept, notes = (
        [found for found in examined.values() if not isinstance(found, str)],
        left_out(reasons),
    )
    if is_needed and not kept:
        raise InputError(
            f"No column of {table.name} is left to predict {quoted(target)} from. "
            + " ".join([*notes, "Name the columns to use with --features."])
        )
    return [feature for feature, _ in kept], [column for _, column in kept], notes


def _flaw_for_amounts(amounts: Array, column: Array) -> str | None:
    for rows in (slice(2000), slice(None)):
        part = column[rows]
        is_constant = np.array_equal(part, np.full_like(part, part[0]), equal_nan=True)
        if not is_constant and not np.array_equal(part, amounts[rows]):
            return None
    return "constant" if is_constant else "restates"


def _flaw_for_classes(labels: Array, classes: int, column: Array) -> str | None:
    """Why a column is of no use. The first rows clear nearly every column cheaply."""
    for rows in (slice(2000), slice(None)):
        values, codes = np.unique(column[rows], return_inverse=True)
        if len(values) > classes:
            return None
        pairs = len(np.unique(codes * classes + labels[rows]))
        if len(values) > 1 and not pairs == len(values) == len(np.unique(labels[rows])):
            return None
    # In a handful of rows, an honest column can match the classes by chance.
    return "constant" if len(values) == 1 else "restates" if len(labels) >= 30 else None
