"""From the options that shape an equation to its terms."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from orebody.core.errors import InputError, LimitError
from orebody.core.names import find, resolve
from orebody.core.pool import run_each
from orebody.core.words import quoted
from orebody.mining.regression.terms import Design, Group, Term, Variable
from orebody.models.estimates import FARTHEST
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.prepare.encoding import Feature

MOST_MEMBERS = 60  # of a category that was not asked for by name
MOST_COEFFICIENTS = 2000
HIGHEST_POWER = 12

_AVERAGED = 100_000  # rows
_PLACE = "those that the equation may use"


@dataclass(frozen=True)
class Formula:
    degree: int = 1
    log: Sequence[str] = ()
    term: Sequence[str] = ()
    base: Mapping[str, str] = field(default_factory=dict)

    def resolved(self, problem: Problem) -> "Shape":
        """With the columns by their real names, or an error for one that does not fit."""
        features = {each.name: each for each in problem.features}
        logs = {
            resolve(name, [*features, problem.goal.name], "column", _PLACE) for name in self.log
        }
        if problem.goal.name in logs and not (
            problem.goal.is_amount and problem.outcomes.min() > 0
        ):
            raise _no_log(problem.goal.name)
        groups = [_parsed(text, features, logs) for text in self.term]
        for name in logs | {name for group in groups for name, is_log in group if is_log}:
            if name in features and (
                features[name].type != "number"
                or (problem.columns_of([features[name]])[0] <= 0).any()
            ):
                raise _no_log(name)
        bases = {}
        for name, member in self.base.items():
            feature = features[resolve(name, features, "column", _PLACE)]
            if feature.type != "category":
                raise InputError(f"--base is for categories, and {quoted(feature.name)} is none.")
            bases[feature.name] = resolve(member, feature.members, "value", feature.name)
        return Shape(self.degree, frozenset(logs), groups, bases)


def _no_log(name: str) -> InputError:
    return InputError(f"{quoted(name)} has no logarithm: it must hold only numbers above 0.")


def _parsed(text: str, features: Mapping[str, Feature], logs: set[str]) -> Group:
    """`Temp^2`, `log(Income)`, `Size*Region`."""
    factors: list[tuple[str, bool]] = []
    for part in [text] if text in features else re.split(r"(?<!\*)[*×](?!\*)", text):
        name, power, is_log = part.strip().replace("²", "^2").replace("³", "^3"), 1, False
        if part.strip() in features:
            name = part.strip()
        elif raised := re.fullmatch(r"(.+?) *(?:\^|\*\*) *(\d{1,4})", name):
            name, power = raised[1], int(raised[2])
        if not find(name, features) and (inner := re.fullmatch(r"(?i)(?:log|ln)\((.+)\)", name)):
            name, is_log = inner[1].strip(), True
        name = resolve(name, features, "column", _PLACE)
        factors += [(name, is_log or name in logs)] * power
    repeated = (name for (name, _), count in Counter(factors).items() if count > 1)
    if not 0 < len(factors) <= HIGHEST_POWER or any(
        features[n].type == "category" for n in repeated
    ):
        raise InputError(
            f"--term cannot be {quoted(text)}. Multiply up to {HIGHEST_POWER} columns or powers of "
            'numbers, as in "Size^2" or "Size*Region".'
        )
    return tuple(sorted(factors))


@dataclass(frozen=True)
class Shape:
    """A formula that has been checked. It also suits a part of the rows or of the columns."""

    degree: int = 1
    logs: frozenset[str] = frozenset()
    groups: Sequence[Group] = ()
    bases: Mapping[str, str] = field(default_factory=dict)

    def usable(self, problem: Problem) -> list[Feature]:
        named = {name for group in self.groups for name, _ in group} | set(self.bases)
        return [
            each
            for each in problem.features
            if len(each.members) <= MOST_MEMBERS or problem.are_features_named or each.name in named
        ]

    def design(self, problem: Problem) -> Design:
        features = {each.name: each for each in self.usable(problem)}
        columns = dict(zip(features, problem.columns_of([*features.values()]), strict=True))
        main = [(name, name in self.logs) for name in features]
        asked = [group for group in self.groups if all(name in features for name, _ in group)]
        factors = list(dict.fromkeys([*main, *(each for group in asked for each in group)]))
        _require_few(
            sum(len(each.members) - 1 for each in features.values() if each.members), problem
        )

        def learned(factor: tuple[str, bool]) -> list[Variable]:
            feature, column = features[factor[0]], columns[factor[0]]
            if feature.type == "category":
                return _dummies(feature, column, problem.weights, self.bases.get(feature.name))
            return _scale(feature, column, problem.weights, factor[1], factor in main)

        variables: list[Variable] = []
        places: dict[tuple[str, bool], list[int]] = {}
        found = run_each(learned, factors, len(problem.outcomes) > _AVERAGED)
        for factor, own in zip(factors, found, strict=True):
            places[factor] = [len(variables) + at for at, v in enumerate(own) if v.kind != "blank"]
            variables += own
        terms: list[Term] = [(), *((at,) for at in range(len(variables)))]
        for factor in main:
            for at in (at for at in places[factor] if variables[at].is_scale):
                terms += [(at,) * power for power in range(2, self.degree + 1)]
        for group in asked:  # each with its lower terms, or it would depend on where zero lies
            powers = Counter(group)
            for taken in product(*(range(power + 1) for power in powers.values())):
                lists = [
                    places[each]
                    for each in Counter(dict(zip(powers, taken, strict=True))).elements()
                ]
                _require_few(
                    len(set(terms)) + int(np.prod([len(each) for each in lists], dtype=float)),
                    problem,
                )
                terms += [tuple(sorted(each)) for each in product(*lists)]
        terms = sorted(dict.fromkeys(terms), key=len)
        _require_few(len(terms), problem)
        return Design(variables=tuple(variables), terms=tuple(terms))


def _require_few(terms: int, problem: Problem) -> None:
    if (count := terms * max(len(problem.goal.classes) - 1, 1)) > MOST_COEFFICIENTS:
        raise LimitError(
            f"The equation would have {count:,} coefficients or more; the limit is "
            f"{MOST_COEFFICIENTS:,}. Use fewer columns, or ones with fewer values."
        )


def _dummies(
    feature: Feature, column: Array, weights: Array | None, base: str | None
) -> list[Variable]:
    sizes = np.bincount(column, weights, len(feature.members) + 2)
    seen, unseen = np.flatnonzero(sizes).tolist(), tuple(np.flatnonzero(sizes == 0).tolist())
    asked = feature.members.index(base) if base in feature.members else -1
    seen.remove(asked if asked in seen else seen[0])
    shared = {"name": feature.name, "kind": "member", "has_gaps": False, "unseen": unseen}
    return [
        Variable.model_validate(shared | {"member": code, "usual": sizes[code] / sizes.sum()})
        for code in seen
    ]


def _scale(
    feature: Feature, column: Array, weights: Array | None, is_log: bool, is_flagged: bool
) -> list[Variable]:
    """With a flag for its blanks, the value that fills them has no bearing on its slope."""
    bare = Variable(name=feature.name, kind="log" if is_log else "value", usual=0)
    values = bare.read(column)
    low, high, flags = values.min(), values.max(), []
    if has_gaps := not (np.isfinite(low) and np.isfinite(high)):
        if not (is_known := np.isfinite(values)).any():
            return []
        share = 1 - np.average(is_known, weights=weights)
        flags = [Variable(name=feature.name, kind="blank", usual=share)] * is_flagged
        values, weights = values[is_known], None if weights is None else weights[is_known]
        low, high = values.min(), values.max()
    if max(-low, high) > FARTHEST:
        raise LimitError(f"{quoted(feature.name)} has values past {FARTHEST:g}. Scale it down.")
    some = slice(None, None, len(values) // _AVERAGED + 1)
    usual = np.average(values[some], weights=None if weights is None else weights[some])
    facts = {"usual": float(usual), "low": float(low), "high": float(high), "has_gaps": has_gaps}
    return [bare.model_copy(update=facts), *flags]
