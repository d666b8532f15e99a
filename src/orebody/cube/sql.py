"""One request to one star as a SQL tree, over its facts or over an aggregate of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl
from sqlglot import exp

from orebody.cube.star import Star
from orebody.cube.terms import Call, Leaf, filled_in
from orebody.table import sql
from orebody.table.conditions import Filter, predicate
from orebody.table.fields import Field
from orebody.warehouse.schema import KEY, Aggregate, key_to

# Columns of the rows that a request gives, beside its levels and terms.
GROUPING, IS_OTHER, OFFSET = "grouping", "is_other", "offset"
START, END, SHARE = "start", "end", "share"
WINDOWS, KEPT = "/windows", "/kept"
_ROWS, _DAY, _MOMENT, _IS_KEPT = "rows", "day", "moment", "is_kept"


def key_name(at: int) -> str:
    return f"level{at}"


@dataclass(frozen=True, eq=False)
class Windows:
    """The days from `start` up to `end` that each period's cell takes its facts from."""

    frame: pl.DataFrame
    day: Field  # the date, at the widest grain that no window cuts through


@dataclass(frozen=True, eq=False)
class Kept:
    """The rows that stay. In the levels `merged`, all other members become one."""

    frame: pl.DataFrame
    merged: Sequence[int]


@dataclass(frozen=True, eq=False)
class Request:
    star: Star
    levels: Mapping[int, Field]  # by their places in the plan
    groupings: Sequence[int]
    filters: Sequence[Filter]
    leaves: Mapping[str, Leaf]  # any number, or one balance
    windows: Windows | None = None
    kept: Kept | None = None
    calls: dict[str, Call] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.calls.update((call.text, call) for leaf in self.leaves.values() for call in leaf.calls)

    @cached_property
    def keys(self) -> dict[str, Field]:
        """What its facts are first told apart by."""
        windowed = self.windows.frame.columns if self.windows else ()
        keys = {
            key_name(at): level for at, level in self.levels.items() if key_name(at) not in windowed
        }
        if self.windows:
            keys[_DAY] = self.windows.day
        if balance := next(iter(self.leaves.values())).balance:
            keys[_MOMENT] = balance.date
            keys |= {f"per{at}": level for at, level in enumerate(balance.per)}
        return keys

    @property
    def reads(self) -> list[Field]:
        measured = (level for call in self.calls.values() for level in call.reads)
        return [*self.keys.values(), *measured, *(level for level, _ in self.filters)]

    @property
    def side_tables(self) -> dict[str, pl.DataFrame]:
        sides = {WINDOWS: self.windows.frame} if self.windows else {}
        if self.kept:
            sides[KEPT] = self.kept.frame.with_columns(pl.lit(True).alias(_IS_KEPT))
        return sides


def joined_tables(star: Star, reads: Iterable[Field]) -> list[str]:
    return list(dict.fromkeys(level.table for level in reads if level.table != star.facts))


def from_facts(
    star: Star,
    picked: list[sql.Node],
    reads: Iterable[Field],
    filters: Sequence[Filter],
    facts: sql.Node | None = None,
) -> exp.Select:
    """`facts` stands in for the star's own table, under its name."""
    query = sql.select(facts or sql.table(star.facts), *picked)
    # Every fact has exactly one member of each dimension, so these joins change no count.
    for name in joined_tables(star, [*reads, *(level for level, _ in filters)]):
        match = sql.equal(sql.column(key_to(name), star.facts), sql.column(KEY, name))
        query.append("joins", exp.Join(this=sql.table(name), on=match))
    if filters:
        query.set("where", exp.Where(this=predicate(filters)))
    return query


def on_aggregate(node: sql.Node) -> sql.Node:
    """The same expression of an aggregate's columns."""
    return node.transform(
        lambda each: (
            sql.column(f"{each.table}.{each.name}") if isinstance(each, exp.Column) else each
        )
    )


def grouped(query: exp.Select, keys: int) -> exp.Select:
    """Groups by the first so many columns."""
    if keys:
        query.set("group", exp.Group(expressions=[sql.literal(at + 1) for at in range(keys)]))
    return query


def request_query(request: Request, aggregate: Aggregate | None) -> exp.Select:
    """Selects the levels and the leaves, and with several groupings which one a row is of."""
    keys = {name: level.key() for name, level in request.keys.items()}
    calls = dict(request.calls)
    select: Callable[[list[sql.Node]], exp.Select]
    if aggregate:
        keys = {name: on_aggregate(key) for name, key in keys.items()}
        for text, call in calls.items():
            if text in aggregate.calls:
                calls[text] = call.merging(sql.column(aggregate.column_of(text)))
            else:
                calls[text] = call.over(on_aggregate(call.values))

        def select(picked: list[sql.Node]) -> exp.Select:
            query = sql.select(sql.table(aggregate.table), *picked)
            if request.filters:
                query.set("where", exp.Where(this=on_aggregate(predicate(request.filters))))
            return query
    else:

        def select(picked: list[sql.Node]) -> exp.Select:
            return from_facts(request.star, picked, request.reads, request.filters)

    named = list(map(sql.named, keys.values(), keys))
    if (
        len(request.groupings) == 1
        and len(keys) == len(request.levels)
        and not (request.windows or request.kept)
    ):
        return grouped(select(named + _leaves(request, calls)), len(keys))

    # Totals and windows pass over their rows many times, so those are first made few.
    names = {text: f"call{at}" for at, text in enumerate(calls)}
    if all(call.can_merge for call in calls.values()):
        outcomes = [sql.named(call.node(), names[text]) for text, call in calls.items()]
        rows = grouped(select(named + outcomes), len(keys))
        calls = {text: call.merging(sql.column(names[text])) for text, call in calls.items()}
        if request.windows and SHARE in request.windows.frame.columns:
            calls = {
                text: Call("sum", call.values * sql.column(SHARE)) for text, call in calls.items()
            }
    else:
        rows = select(
            named + [sql.named(call.values.copy(), names[text]) for text, call in calls.items()]
        )
        if request.windows and all(call.ignores_repeats for call in calls.values()):
            rows.set("distinct", exp.Distinct())
        calls = {text: call.over(sql.column(names[text])) for text, call in calls.items()}
    return _totaled(request, _placed(request, rows), calls)


def _leaves(request: Request, calls: Mapping[str, Call]) -> list[sql.Node]:
    nodes = {text: call.node() for text, call in calls.items()}
    return [sql.named(filled_in(leaf.tree, nodes), name) for name, leaf in request.leaves.items()]


def _placed(request: Request, rows: exp.Select) -> exp.Select:
    """The rows under the periods whose windows hold them, and under Others unless they are kept."""
    if request.windows:
        own = (
            sql.column(name, WINDOWS)
            for name in request.windows.frame.columns
            if name not in (START, END)
        )
        within = [sql.column(_DAY) >= sql.column(START), sql.column(_DAY) < sql.column(END)]
        rows = sql.select(sql.aliased(rows, _ROWS), sql.all_columns(_ROWS), *own)
        rows.append("joins", exp.Join(this=sql.table(WINDOWS), on=sql.all_of(within)))
    if kept := request.kept:
        merged = list(map(key_name, kept.merged))
        is_kept = sql.column(_IS_KEPT)
        picked = [
            sql.all_columns(_ROWS, without=merged),
            *(
                sql.named(sql.cases([(is_kept.copy(), sql.column(name, _ROWS))]), name)
                for name in merged
            ),
            sql.named(sql.is_null(is_kept), IS_OTHER),
        ]
        same = [
            sql.same(sql.column(name, _ROWS), sql.column(name, KEPT)) for name in kept.frame.columns
        ]
        rows = sql.select(sql.aliased(rows, _ROWS), *picked)
        rows.append("joins", exp.Join(this=sql.table(KEPT), on=sql.all_of(same), side="left"))
    return rows


def _totaled(request: Request, rows: exp.Select, calls: Mapping[str, Call]) -> exp.Select:
    extra = [OFFSET] if request.windows and OFFSET in request.windows.frame.columns else []
    per = [name for name in request.keys if name == _MOMENT or name.startswith("per")]

    def names_in(grouping: int) -> list[str]:
        names = [key_name(at) for at in request.levels if grouping >> at & 1]
        return names + [IS_OTHER] * bool(request.kept and grouping >> request.kept.merged[0] & 1)

    shown = (
        list(dict.fromkeys(name for each in request.groupings for name in names_in(each))) + extra
    )
    picked: list[sql.Node] = list(map(sql.column, shown))
    if len(request.groupings) > 1:
        # This is what tells a total from a blank member: both have NULL for the level.
        bits = [
            exp.Paren(this=sql.literal(1) - exp.Grouping(expressions=[sql.column(key_name(at))]))
            * (1 << at)
            for at in request.levels
            if key_name(at) in shown
        ]
        picked.append(sql.named(sum(bits[1:], bits[0]), GROUPING))
        shown.append(GROUPING)
    sets = [
        exp.Tuple(expressions=list(map(sql.column, [*names_in(each), *extra, *per])))
        for each in request.groupings
    ]
    picked += [*map(sql.column, per), *_leaves(request, calls)]
    query = sql.select(exp.Subquery(this=rows, alias=exp.TableAlias(this=sql.name(_ROWS))), *picked)
    query.set("group", exp.Group(grouping_sets=[exp.GroupingSets(expressions=sets)]))
    if not per:
        return query
    # A balance: so far each thing's sum on each date. Its latest are taken, and then added up.
    (name,) = request.leaves
    latest = exp.Anonymous(this="arg_max", expressions=[sql.column(name), sql.column(_MOMENT)])
    for keys, value in (([*shown, *per[1:]], latest), (shown, exp.Sum(this=sql.column(name)))):
        picked = [*map(sql.column, keys), sql.named(value, name)]
        query = grouped(sql.select(sql.aliased(query, _ROWS), *picked), len(keys))
    return query
