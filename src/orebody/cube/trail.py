"""Going into a member by a click, and the breadcrumbs that lead back out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

from orebody.core.words import label
from orebody.cube.cells import answer
from orebody.cube.levels import Levels
from orebody.cube.navigation import neighbor
from orebody.cube.query import Query
from orebody.table.conditions import Condition


def drilled(query: Query, members: Mapping[str, Any]) -> Query | None:
    """The query inside these members, which run from wide to fine. None if only facts lie there."""
    question, known = query.question, Levels(query.star, query.question)
    if not members or _has_others(query, members):
        return None
    fixed = [known.level(name) for name in members]
    is_across = any(known.level(name).is_same(fixed[-1]) for name in question.columns)
    side = "columns" if is_across or not question.rows else "rows"
    shown = [known.level(name) for name in (*question.rows, *question.columns)]
    is_free = [not any(map(known.level(name).is_same, fixed)) for name in getattr(question, side)]
    names = list(compress(getattr(question, side), is_free))
    below = neighbor(query.star, fixed[-1], 1)
    if below and not any(map(known.level(below).is_same, shown)) and not (is_free and is_free[-1]):
        names.append(below)
    if not names:
        return None
    others = tuple(
        each for each in query.conditions if not (each.operator == "=" and each.name in members)
    )
    return query.asking(conditions=others, **{side: tuple(names)}).where(members)


def _has_others(query: Query, members: Mapping[str, Any]) -> bool:
    if not query.question.top:
        return False
    cells = answer(query.star, query.question)
    last = cells.plan.rows[-1].name
    return (
        cells.is_other is not None
        and members.get(last, ...) in cells.values[last].filter(cells.is_other).to_list()
    )


def breadcrumbs(query: Query) -> list[dict[str, str]]:
    """From the whole down to here, each with its query. Empty if nothing was drilled into."""
    known, times = (
        Levels(query.star, query.question),
        Counter(each.name for each in query.conditions if each.operator == "="),
    )

    def descendants(name: str) -> Iterator[str]:
        while below := neighbor(query.star, known.level(name), 1):
            yield (name := below)

    def shown_below(condition: Condition) -> str | None:
        below = [known.level(name) for name in descendants(condition.name)]
        shown = (*query.question.rows, *query.question.columns)
        return next((name for name in shown if any(map(known.level(name).is_same, below))), None)

    steps = [
        each
        for each in query.conditions
        if each.operator == "=" and times[each.name] == 1 and shown_below(each)
    ]
    crumbs, back = [], query
    for condition in reversed(steps):
        crumbs.append({"label": condition.value or label(None), "query": back.to_text()})
        below = [known.level(name) for name in descendants(condition.name)]

        def lifted(
            names: tuple[str, ...], below: Any = below, to: str = condition.name
        ) -> tuple[str, ...]:
            return tuple(
                dict.fromkeys(
                    to if any(map(known.level(name).is_same, below)) else name for name in names
                )
            )

        question = back.question
        is_down = lifted(question.rows) != question.rows
        back = back.asking(
            conditions=tuple(each for each in back.conditions if each is not condition),
            **(
                {"rows": lifted(question.rows)}
                if is_down
                else {"columns": lifted(question.columns)}
            ),
        )
    return [{"label": "All", "query": back.to_text()}, *reversed(crumbs)] if crumbs else []
