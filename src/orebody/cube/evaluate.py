"""The values of terms, for the cells of a plan. Each comes from the facts of its own cube."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import starmap

import polars as pl
from sqlglot import exp

from orebody.core.errors import InputError, LimitError
from orebody.core.words import listing, quoted
from orebody.cube import comparisons
from orebody.cube.across import conformed, cuts_periods, is_too_fine
from orebody.cube.aggregates.arrays import Arrays
from orebody.cube.aggregates.matching import Choice, choose
from orebody.cube.periods import Move, Periods, shared_out
from orebody.cube.plan import Grouping, Plan
from orebody.cube.sql import (
    GROUPING,
    IS_OTHER,
    OFFSET,
    Kept,
    Request,
    Windows,
    key_name,
    request_query,
)
from orebody.cube.star import Extent, Star
from orebody.cube.terms import Comparison, Formula, Leaf, Term, filled_in
from orebody.table import sql
from orebody.table.conditions import Filter
from orebody.table.duck import to_text
from orebody.table.fields import Field

MOST_CELLS = 5_000_000
SECONDS = 120

_OWN_KEYS = {GROUPING: pl.Int64(), IS_OTHER: pl.Boolean(), OFFSET: pl.Int32()}


@dataclass(frozen=True)
class Budget:
    """How a question may be answered."""

    aggregates: bool = True
    cache: bool = True
    seconds: float | None = SECONDS
    cells: int = MOST_CELLS


@dataclass(frozen=True, eq=False)
class Asked:
    request: Request
    choice: Choice

    @cached_property
    def query(self) -> sql.Node:
        return request_query(self.request, self.choice.aggregate)

    @cached_property
    def text(self) -> str:
        return to_text(self.query)


@dataclass(eq=False)
class Run:
    """One answering of a plan, and what it has asked of the engine."""

    plan: Plan
    budget: Budget
    start_clock: Callable[[], None]
    asked: list[Asked] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    periods: dict[object, Periods] = field(default_factory=dict)

    @cached_property
    def spans_cubes(self) -> bool:
        return len({leaf.star for term in self.plan.terms for leaf in term.leaves()}) > 1

    def ask(self, request: Request) -> Asked:
        return Asked(request, choose(request, self.budget.aggregates))

    def fetch(self, asked: Asked) -> pl.DataFrame:
        self.asked.append(asked)
        request, aggregate = asked.request, asked.choice.aggregate
        engine = request.star.engine if aggregate else request.star.engine_for(request.reads)
        if aggregate:
            engine.require(aggregate.table)
        for name, frame in request.side_tables.items():
            engine = engine.with_frame(name, frame)
        if request.star.log and asked.choice.shape is not None:
            request.star.log.note(request.star.facts, asked.choice.shape)
        found = Arrays(request, aggregate).answer() if aggregate else None
        if found is None:
            self.start_clock()
            found = engine.fetch(asked.text, most_rows=self.budget.cells + 1)
        return self.within_budget(found)

    def within_budget(self, cells: pl.DataFrame) -> pl.DataFrame:
        if cells.height > self.budget.cells:
            levels = listing(level.name for level in self.plan.levels)
            raise LimitError(
                f"{levels} would give over {self.budget.cells:,} cells. Use wider levels, add "
                "--where, or raise --max-cells."
            )
        return cells


@dataclass(frozen=True, eq=False)
class Scope:
    """Some of a plan's cells, perhaps with their dates moved."""

    run: Run
    groupings: Sequence[Grouping]
    kept: Kept | None = None
    moves: tuple[Move, ...] = ()
    dated_by: Star | None = None  # whose facts say when the periods end

    @property
    def plan(self) -> Plan:
        return self.run.plan

    @cached_property
    def keys(self) -> list[str]:
        """The columns that name a cell."""
        names = [*map(key_name, range(len(self.plan.levels))), GROUPING]
        is_moving = any(move.kind == "moving" for move in self.moves)
        return names + [IS_OTHER] * bool(self.kept) + [OFFSET] * is_moving

    def values(self, terms: Mapping[str, Term]) -> pl.DataFrame:
        """The keys, and a column for each term, for every cell in which any has facts."""
        formulas: dict[str, sql.Node] = {}
        batches: dict[object, dict[str, Leaf]] = {}
        frames = []
        addends: set[str] = set()

        def place(name: str, term: Term, is_addend: bool = False) -> sql.Node:
            if is_addend:
                addends.add(name)
            if isinstance(term, Formula):
                parts = {
                    part: place(f"{name}_{at}", each, term.additive)
                    for at, (part, each) in enumerate(term.parts.items())
                }
                return exp.Paren(this=filled_in(term.tree, parts))
            if isinstance(term, Leaf):
                batches.setdefault(name if term.balance else term.star, {})[name] = term
            else:
                assert isinstance(term, Comparison)
                frames.append(comparisons.compare(self, term).rename({comparisons.VALUE: name}))
            return sql.column(name)

        for name, term in terms.items():
            tree = place(name, term)
            if isinstance(term, Formula):
                formulas[name] = tree
        asked = [(leaves, self._asked(leaves)) for leaves in batches.values()]
        found = self.joined([*starmap(self._leaves, asked), *frames])
        if not formulas:
            return found
        # No sales against a target are 0. A cube that lacks a cell's level has no value there.
        for leaves, requests in asked:
            reached = [grouping for each in requests for grouping in each.request.groupings]
            nothing = pl.when(pl.col(GROUPING).is_in(reached)).then(0)
            found = found.with_columns(
                pl.col(name).fill_null(nothing) for name in addends.intersection(leaves)
            )
        engine = self.plan.star.engine.with_frame("parts", found.drop(self.keys))
        worked_out = engine.fetch(
            sql.select(sql.table("parts"), *map(sql.named, formulas.values(), formulas))
        )
        return found.hstack(worked_out).select(*self.keys, *terms)

    def joined(self, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
        first, *others = frames
        for other in others:
            keys = [each.select(self.keys).clear() for each in (first, other)]
            types = pl.concat(keys, how="vertical_relaxed").schema
            first = first.cast(types).join(
                other.cast(types), on=self.keys, how="full", coalesce=True, nulls_equal=True
            )
        return self.run.within_budget(first)

    def only(self, cells: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        """The cells that any of these rows lies under."""
        parts = []
        for (grouping,), alike in cells.partition_by(GROUPING, as_dict=True).items():
            if keys := [key_name(at) for at in range(len(self.plan.rows)) if grouping >> at & 1]:
                wanted = rows.cast(alike.select(keys).schema)
                alike = alike.join(wanted, on=keys, how="semi", nulls_equal=True)
            parts.append(alike)
        return pl.concat(parts) if parts else cells

    def _leaves(self, leaves: Mapping[str, Leaf], asked: Sequence[Asked]) -> pl.DataFrame:
        frames = [self._with_keys(self.run.fetch(each), each.request) for each in asked]
        if not frames:
            schema = dict.fromkeys(self.keys, pl.Null) | dict.fromkeys(leaves, pl.Float64)
            frames = [pl.DataFrame(schema=schema)]
        found = frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")
        untyped = [each.name for each in found if each.dtype == pl.Null and each.name in self.keys]
        return found.cast({name: self._key_type(name) for name in untyped}) if untyped else found

    def _key_type(self, name: str) -> pl.DataType:
        """For a key that no request gave."""
        if name in _OWN_KEYS:
            return _OWN_KEYS[name]
        if name not in self.plan.compiled:
            level = self.plan.levels[self.keys.index(name)]
            query = sql.select(sql.table(level.table), level.key()).limit(0)
            self.plan.compiled[name] = self.plan.star.engine_for([level]).fetch(query).dtypes[0]
        dtype: pl.DataType = self.plan.compiled[name]
        return dtype

    def _asked(self, leaves: Mapping[str, Leaf]) -> list[Asked]:
        """A plan remembers its SQL, unless that depends on what other queries have found."""
        run, key = self.run, (*leaves.items(), *self.groupings, self.run.budget.aggregates)
        if (
            self.kept
            or self.moves
            or run.spans_cubes
            or any(each.star is not self.plan.star for each in leaves.values())
        ):
            return list(map(run.ask, self._requests(leaves)))
        if key not in self.plan.compiled:
            self.plan.compiled[key] = list(map(run.ask, self._requests(leaves)))
        asked: list[Asked] = self.plan.compiled[key]
        return asked

    def _with_keys(self, found: pl.DataFrame, request: Request) -> pl.DataFrame:
        columns = {each.name: each for each in found}
        for name in self.keys:
            if name not in columns:
                value = request.groupings[0] if name == GROUPING else None
                columns[name] = pl.Series(name, [value]).new_from_index(0, found.height)
        columns[GROUPING] = columns[GROUPING].cast(pl.Int64)
        if self.kept:
            columns[IS_OTHER] = columns[IS_OTHER].cast(pl.Boolean).fill_null(False)
        return pl.DataFrame(list(columns.values()))

    def _requests(self, leaves: Mapping[str, Leaf]) -> Iterator[Request]:
        star, plan = next(iter(leaves.values())).star, self.plan
        titles = listing(leaf.title for leaf in leaves.values())
        levels = dict(enumerate(plan.levels))
        filters = [each for each in plan.filters if not (self.moves and each[0].is_of(self.date))]
        if star is not plan.star or self.run.spans_cubes:
            levels, theirs = self._conformed(star, titles, filters)
            if theirs is None:
                return
            filters = theirs
        available = sum(1 << at for at in levels)
        groupings = [each for each in self.groupings if not each & ~available]
        dates = sum(1 << at for at in levels if self.moves and plan.levels[at].is_of(self.date))
        by_dates: dict[Grouping, list[Grouping]] = {}
        for each in groupings:
            by_dates.setdefault(each & dates, []).append(each)
        for dated, alike in by_dates.items():
            held = reduce(operator.or_, alike)
            used = {at: level for at, level in levels.items() if held >> at & 1}
            kept = self.kept if self.kept and held >> self.kept.merged[0] & 1 else None
            if not self.moves:
                yield Request(star, used, alike, filters, leaves, None, kept)
            elif windows := self._windows(dated, star):
                yield Request(star, used, alike, filters, leaves, windows, kept)

    def _windows(self, grouping: Grouping, star: Star) -> Windows | None:
        periods = self.periods(grouping)
        windows = periods.windows(self.moves) if periods else None
        day = windows and windows.frame.height and conformed(windows.day, self.plan.star, star)
        if not (periods and windows and day):
            return None
        windows = replace(windows, day=day)
        if self._shares_out(day, star) and star.date_grain and (theirs := star.extent(day)):
            since = max(periods.extent.first, theirs.first)
            return shared_out(windows, star.date_grain, since, theirs.end)
        return windows

    def _shares_out(self, level: Field, star: Star) -> bool:
        return level.is_of(star.main_date) and Move("to_date") in self.moves

    def _conformed(
        self, star: Star, titles: str, filters: list[Filter]
    ) -> tuple[dict[int, Field], list[Filter] | None]:
        """A cube's value is never repeated over a level that it lacks, nor spread unasked."""
        levels, theirs = {}, []
        for at, level in enumerate(self.plan.levels):
            other = conformed(level, self.plan.star, star)
            if other and (self._shares_out(other, star) or not is_too_fine(other, star)):
                levels[at] = other
            else:
                self.run.notes.append(
                    f"{star.name} is not kept by {level.name}, so {titles} is blank in those cells."
                )
        for level, condition in self.plan.filters:
            other = conformed(level, self.plan.star, star)
            if not other or (
                cuts_periods((other, condition), star) and not self._shares_out(other, star)
            ):
                self.run.notes.append(
                    f"{star.name} cannot be cut down to {condition}, so {titles} is blank."
                )
                return levels, None
            if (level, condition) in filters:
                theirs.append((other, condition))
        return levels, theirs

    @cached_property
    def date(self) -> Field:
        """The date that comparisons over time run along."""
        star = self.plan.star
        shown = [level for level in self.plan.levels if level.type in ("date", "datetime")]
        filtered = [level for level, _ in self.plan.filters if level.type in ("date", "datetime")]
        found = shown or [*filter(None, [star.main_date])] or filtered
        if not found:
            raise InputError(
                "A comparison over time needs a date. Put a period such as month in --rows."
            )
        if any(not level.is_of(found[0]) for level in found):
            names = listing(dict.fromkeys(quoted(level.column) for level in found))
            raise InputError(
                f"A comparison over time runs along one date, but {names} are both used."
            )
        return replace(found[0], name=found[0].column, grain=None)

    def extent(self, star: Star) -> Extent | None:
        date = conformed(self.date, self.plan.star, star)
        return star.extent(date) if date else None

    def periods(self, grouping: Grouping) -> Periods | None:
        """None, if there are no dated facts."""
        plan, star = self.plan, self.dated_by or self.plan.star
        if not (extent := self.extent(star)):
            return None
        levels = {
            at: level
            for at, level in enumerate(plan.levels)
            if grouping >> at & 1 and level.is_of(self.date)
        }
        filters = [each for each in plan.filters if each[0].is_of(self.date)]
        new = Periods(self.date, levels, filters, extent, plan.star.engine)
        return self.run.periods.setdefault((star, *levels), new)
