"""Thresholds such as `margin<30%`, and the cells that cross them."""

import json
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from orebody.core.errors import InputError
from orebody.core.words import capitalized, label, listing, quoted, spoken
from orebody.cube.cells import answer
from orebody.cube.evaluate import Budget
from orebody.cube.query import Query
from orebody.project.dashboards.definition import Measured, number_in
from orebody.table.conditions import parse_conditions
from orebody.table.values import json_text

Status = Literal["bad", "warn", "good"]
Members = frozenset[tuple[str, Any]]

WORST_FIRST: tuple[Status, ...] = ("bad", "warn", "good")

_SIGNS = {
    "<": (operator.lt, "under"),
    "<=": (operator.le, "at most"),
    ">": (operator.gt, "over"),
    ">=": (operator.ge, "at least"),
}


@dataclass(frozen=True)
class Crossing:
    status: Status
    measure: str  # its title
    words: str
    cells: Mapping[Members, str]  # with their labels

    def __str__(self) -> str:
        names = listing(filter(None, self.cells.values()), most=4)
        return f"{self.words}: {names}" if names else self.words


def members_in(*texts: str) -> Members:
    """Of the JSON that a grid or a chart's mark holds."""
    return frozenset(pair for text in texts for pair in json.loads(text or "{}").items())


def crossings(part: Measured, query: Query, budget: Budget) -> list[Crossing]:
    """The worst first. A cell counts only under the worst threshold of a measure that it meets."""
    found, seen = [], set[tuple[str, Members]]()
    question = query.question
    if question.top and not question.sort:  # the same rows, whichever measure is asked for
        query = query.sort(
            answer(query.star, question, budget).plan.terms[0].name, question.ascending
        )
    for status in WORST_FIRST:
        for each in parse_conditions(getattr(part, status)):
            if each.operator not in _SIGNS or (limit := number_in(each.value)) is None:
                raise InputError(f"Cannot read the threshold {quoted(each)}. Write: margin<30%")
            asked = query.measure(each.name).asking(totals=False, all_totals=False)
            cells, (passes, word) = (
                answer(query.star, asked.question, budget),
                _SIGNS[each.operator],
            )
            term, names = cells.plan.terms[0], [level.name for level in cells.plan.levels]
            if cells.details[term.name].count() and not cells.details[term.name].dtype.is_numeric():
                raise InputError(f"{quoted(each.name)} is no number, so it has no threshold.")
            crossed = {}
            for row in cells.details.iter_rows(named=True):
                value = row[term.name]
                if (
                    value is not None
                    and value == value
                    and passes(Decimal(str(value)), Decimal(str(limit)))
                ):
                    members = members_in(json_text({name: row[name] for name in names}))
                    if (term.title, members) not in seen:
                        seen.add((term.title, members))
                        crossed[members] = " ".join(label(row[name]) for name in names)
            if crossed:
                shown = term.format.brief(limit).replace(".0%", "%") if limit else "0"
                words = f"{spoken(term.title, as_heading=True)} {word} {shown}"
                found.append(Crossing(status, capitalized(term.title), words, crossed))
    return found
