"""Keeping each cube's aggregates true to the facts of the snapshot that is being made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlglot import exp

from orebody.core.errors import InputError, SettingError
from orebody.core.names import unused, words_of
from orebody.core.progress import step
from orebody.cube.aggregates.matching import level_of
from orebody.cube.aggregates.picking import Lattice, Shape, covers, pick
from orebody.cube.measures import Measures
from orebody.cube.sql import from_facts, grouped, on_aggregate
from orebody.cube.star import Star
from orebody.cube.terms import Call
from orebody.table import sql
from orebody.table.duck import parquet
from orebody.warehouse.draft import Draft
from orebody.warehouse.query_log import QueryLog
from orebody.warehouse.schema import AGGREGATE, Aggregate, Aggregates, Level, Schema
from orebody.warehouse.state import digest_of

FEWEST_FACTS = 50_000  # for an aggregate to be picked unasked
_STEPPING_STONE = 0.05  # of the facts: how large a parent may be that is made only to be summed


def keep_aggregates(
    draft: Draft, schema: Schema, stars: Mapping[str, Star], repick: bool
) -> Schema:
    log = QueryLog(draft.folder).shapes()
    kept = {
        name: _Keeper(draft, stars[name], log.get(name, {})).run(repick) for name in schema.cubes
    }
    used = {each.table for chosen in kept.values() for each in chosen.stored}
    for table in [name for name in draft.files if name.startswith(AGGREGATE) and name not in used]:
        del draft.files[table]
    return replace(schema, aggregates={name: each for name, each in kept.items() if each.basis})


@dataclass(frozen=True, eq=False)
class _Parent:
    shape: Shape
    rows: int
    table: sql.Node


@dataclass(eq=False)
class _Keeper:
    draft: Draft
    star: Star
    asked: Mapping[Shape, int]
    calls: list[Call] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.name, previous = self.star.facts, self.draft.previous
        self.rows = self.draft.rows(self.name)
        self.lattice = Lattice(self.star, self.rows)
        self.earlier = (previous and previous.schema.aggregates.get(self.name)) or Aggregates()

    def run(self, repick: bool) -> Aggregates:
        cube, earlier = self.star.cube, self.earlier
        declared = self._declared()
        budget = cube.aggregate_budget * self.rows if self.rows >= FEWEST_FACTS else 0
        if not (declared or budget):
            return Aggregates()
        self.calls = self._exact_calls()
        asked = {
            shape: times for shape, times in self.asked.items() if all(map(self._exists, shape))
        }
        layout = cube.model_dump(
            include={"date", "dimensions", "attributes", "aggregates", "aggregate_budget"}
        )
        basis = digest_of(
            layout, self.star.dimensions, sorted(sorted(map(str, each)) for each in asked)
        )
        shapes = [frozenset(each.levels) for each in earlier.stored]
        facts = earlier.facts
        is_outgrown = not facts / 2 <= self.rows <= facts * 2 or not all(
            self._exists(each) for shape in shapes for each in shape
        )
        is_picking = repick or basis != earlier.basis or is_outgrown
        with step(f"Summing {self.name}"):
            if is_picking:
                shapes, facts = [*declared, *pick(self.lattice, declared, asked, budget)], self.rows
            stored = self._computed(shapes, is_picking)
        within, spent = [], 0
        for each in stored:  # sizes were estimates, and facts grow
            spent += 0 if frozenset(each.levels) in declared else each.rows
            if spent <= budget or frozenset(each.levels) in declared:
                within.append(each)
            else:
                spent -= each.rows
        return Aggregates(sorted(within, key=lambda each: each.rows), basis, facts)

    def _declared(self) -> list[Shape]:
        shapes = []
        for at, names in enumerate(self.star.cube.aggregates):
            try:
                shapes.append(
                    self.lattice.closed(level_of(self.star.level(name)) for name in names)
                )
            except InputError as error:
                raise SettingError(str(error), "cubes", self.name, "aggregates", at) from None
        return list(dict.fromkeys(shapes))

    def _exists(self, level: Level) -> bool:
        star = self.star
        about = star.schema.tables.get(level.table, {}).get(level.column)
        is_reached = level.table == star.facts or level.table in star.dimensions
        return bool(about and is_reached and (about.holds == "dates" or not level.grain))

    def _exact_calls(self) -> list[Call]:
        """A sum of floats depends on the order of its parts, so it always comes from the facts."""
        terms = (
            Measures.of(self.star).term(name) for name in ("count:*", *self.star.cube.measures)
        )
        leaves = (leaf for term in terms for leaf in term.leaves() if leaf.star is self.star)
        calls = list(
            {call.text: call for leaf in leaves for call in leaf.calls if call.can_merge}.values()
        )
        picked = [sql.named(call.node(), str(at)) for at, call in enumerate(calls)]
        reads = (level for call in calls for level in call.reads)
        self.dtypes = dict(
            zip(
                calls,
                self.star.engine.fetch(from_facts(self.star, picked, reads, []), 0).dtypes,
                strict=True,
            )
        )
        return [
            call for call in calls if call.function != "sum" or not self.dtypes[call].is_float()
        ]

    def _computed(self, shapes: Sequence[Shape], has_sizes: bool) -> list[Aggregate]:
        """Each from the smallest that is already made, and from as few facts as will do."""
        new_files = self._new_files(shapes)
        stored: dict[Shape, Aggregate] = {}
        earlier = {frozenset(each.levels): each for each in self.earlier.stored}
        texts = [call.text for call in self.calls]
        lasting = {
            shape: earlier[shape]
            for shape in shapes
            if new_files is not None
            and shape in earlier
            and earlier[shape].calls == texts
            and earlier[shape].table in self.draft.files
        }
        if lasting and new_files:
            union = self.lattice.closed(level for shape in lasting for level in shape)
            added = self._parent(union, self._from_facts(union, parquet(new_files, self.name)))
        for shape, aggregate in lasting.items():
            if new_files:
                both = sql.stacked(
                    [
                        sql.select(self.draft.table(aggregate.table)),
                        self._from_parent(shape, added.table),
                    ]
                )
                aggregate = self._store(
                    aggregate, self._from_parent(shape, sql.aliased(both, "both"))
                )
            stored[shape] = aggregate
        parents = [
            _Parent(shape, each.rows, self.draft.table(each.table))
            for shape, each in stored.items()
        ]
        wanted = [shape for shape in shapes if shape not in stored]
        if wanted and not has_sizes:
            self.lattice.look_at(sorted({level for shape in wanted for level in shape}, key=str))
        for shape in sorted(wanted, key=lambda shape: (-self.lattice.size(shape), -len(shape))):
            if not any(covers(each.shape, shape) for each in parents):
                union = self._stepping_stone(shape, [each for each in wanted if each not in stored])
                parents.append(self._parent(union, self._from_facts(union)))
            parent = min(
                (each for each in parents if covers(each.shape, shape)), key=lambda each: each.rows
            )
            name = unused(
                self._title(shape), [each.name for each in (*stored.values(), *lasting.values())]
            )
            aggregate = Aggregate(self.name, name, sorted(shape, key=str), texts, 0)
            stored[shape] = aggregate = self._store(
                aggregate, self._from_parent(shape, parent.table)
            )
            parents.append(_Parent(shape, aggregate.rows, self.draft.table(aggregate.table)))
        return [stored[shape] for shape in shapes]

    def _new_files(self, shapes: Sequence[Shape]) -> list[Path] | None:
        """The facts' new files; None unless everything that was summed before is as it was."""
        draft, previous = self.draft, self.draft.previous
        tables = {level.table for shape in shapes for level in shape}
        tables |= {level.table for call in self.calls for level in call.reads}
        if not previous or any(map(draft.has_changed, tables - {self.name})):
            return None
        before, now = (
            {file.path for file in files.get(self.name, ())}
            for files in (previous.files, draft.files)
        )
        return [draft.path(path) for path in sorted(now - before)] if before <= now else None

    def _stepping_stone(self, shape: Shape, others: Sequence[Shape]) -> Shape:
        """One pass over the facts serves as many aggregates as a small parent can."""
        for other in others:
            if (
                self.lattice.size(union := self.lattice.closed(shape | other))
                <= _STEPPING_STONE * self.rows
            ):
                shape = union
        return shape

    def _parent(self, shape: Shape, query: exp.Select) -> _Parent:
        path = self.draft.scratch_path()
        return _Parent(shape, self.star.engine.write_parquet(query, path), parquet([path]))

    def _store(self, aggregate: Aggregate, query: exp.Select) -> Aggregate:
        file = self.draft.store(query)
        self.draft.files[aggregate.table] = [file]
        return replace(aggregate, rows=file.rows)

    def _from_facts(self, shape: Shape, facts: sql.Node | None = None) -> exp.Select:
        fields = [self.lattice.field_of(level) for level in sorted(shape, key=str)]
        picked = [sql.named(each.key(), f"{each.table}.{each.column}") for each in fields]
        reads = [*fields, *(level for call in self.calls for level in call.reads)]
        return grouped(
            from_facts(self.star, picked + self._sums(self.calls), reads, [], facts), len(fields)
        )

    def _from_parent(self, shape: Shape, parent: sql.Node) -> exp.Select:
        fields = [self.lattice.field_of(level) for level in sorted(shape, key=str)]
        picked = [
            sql.named(on_aggregate(each.key()), f"{each.table}.{each.column}") for each in fields
        ]
        merging = [
            call.merging(sql.column(Aggregate.column_at(at))) for at, call in enumerate(self.calls)
        ]
        return grouped(sql.select(parent.copy(), *picked, *self._sums(merging)), len(fields))

    def _sums(self, calls: Sequence[Call]) -> list[sql.Node]:
        """Parquet would hold a sum of whole numbers as a float."""
        sums = []
        for at, (call, own) in enumerate(zip(calls, self.calls, strict=True)):
            scale = getattr(self.dtypes[own], "scale", 0)
            node = (
                sql.cast(call.node(), f"decimal(38, {scale})")
                if own.function == "sum"
                else call.node()
            )
            sums.append(sql.named(node, Aggregate.column_at(at)))
        return sums

    def _title(self, shape: Shape) -> str:
        """By its finest levels: the others come with them."""
        finest = [
            each
            for each in shape
            if not any(other != each and each in self.lattice.closed([other]) for other in shape)
        ]
        main = self.star.main_date
        dates = sorted(
            f"{each.grain if main and each.column == main.column else each.column}"
            for each in finest
            if each.grain
        )
        others = sorted(
            {
                each.column if each.table == self.name else self._short(each)
                for each in finest
                if not each.grain
            }
        )
        return "_".join(words_of(f"{self.name} by {' '.join([*dates, *others]) or 'nothing'}"))

    def _short(self, level: Level) -> str:
        """A dimension's name stands for its finest level, and for several of its attributes."""
        hierarchy = self.star.dimensions[level.table].hierarchy
        return level.column if level.column in hierarchy[:-1] else level.table
