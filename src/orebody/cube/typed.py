"""A query as the options of `pivot` that a person would type."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from orebody.core.errors import InputError
from orebody.cube.query import Query
from orebody.cube.question import Question

_AS_THEY_ARE = ("totals", "sort", "ascending", "top", "others")


def as_options(query: Query) -> dict[str, Any]:
    """For a question too intricate for that, its text."""
    question = query.question
    where, having = (list(map(str, each)) for each in (question.conditions, question.having))
    with suppress(InputError):
        typed = Query(query.star).where(where).having(having).question
        plain = replace(question, conditions=typed.conditions, having=typed.having)
        if plain == question and not any(
            (question.all_totals, question.groups, question.bins, question.what_if, question.today)
        ):
            lists = {
                "measure": list(question.measures),
                "rows": list(question.rows),
                "columns": list(question.columns),
                "where": where,
                "having": having,
                "formula": dict(question.formulas),
            }
            return {name: value for name, value in lists.items() if value} | {
                name: getattr(question, name)
                for name in _AS_THEY_ARE
                if getattr(question, name) != getattr(Question, name)
            }
    return {"query": query.to_text()}
