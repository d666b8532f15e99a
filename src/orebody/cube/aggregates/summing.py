"""Computing aggregates: each from the smallest that covers it, and from as few facts as will do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sqlglot import exp

from orebody.core.names import unused
from orebody.cube.aggregates.lattice import Lattice, Shape, covers
from orebody.cube.measures import Measures
from orebody.cube.sql import from_facts, grouped, on_aggregate
from orebody.cube.terms import Call
from orebody.table import sql
from orebody.table.duck import parquet
from orebody.warehouse.draft import Draft
from orebody.warehouse.schema import Aggregate

_STEPPING_STONE = 0.05  # of the facts: how large a parent may be that is made only to be summed


@dataclass(frozen=True, eq=False)
class _Parent:
    shape: Shape
    rows: int
    table: sql.Node


class Summing:
    def __init__(self, draft: Draft, lattice: Lattice) -> None:
        self._draft, self._lattice, self._star = draft, lattice, lattice.star
        self._scales = self._exact_calls()
        self._texts = [call.text for call in self._scales]

    def current(self, shapes: Sequence[Shape], earlier: Sequence[Aggregate]) -> list[Aggregate]:
        """An aggregate of each shape, true to the draft's facts."""
        stored = self._carried_on([each for each in earlier if frozenset(each.levels) in shapes])
        parents = [self._as_parent(each) for each in stored.values()]
        wanted = [shape for shape in shapes if shape not in stored]
        size = self._lattice.size
        self._lattice.look_at({level for shape in wanted for level in shape})
        for shape in sorted(wanted, key=lambda shape: (-size(shape), -len(shape))):
            if not any(covers(each.shape, shape) for each in parents):
                parents.append(
                    self._from_facts(
                        self._stepping_stone(shape, [each for each in wanted if each not in stored])
                    )
                )
            parent = min(
                (each for each in parents if covers(each.shape, shape)), key=lambda each: each.rows
            )
            name = unused(self._lattice.title(shape), [each.name for each in stored.values()])
            empty = Aggregate(self._star.facts, name, sorted(shape, key=str), self._texts, 0)
            stored[shape] = self._stored(empty, parent.table)
            parents.append(self._as_parent(stored[shape]))
        return [stored[shape] for shape in shapes]

    def _exact_calls(self) -> dict[Call, int]:
        """With their decimal places. A sum of floats depends on its order, so it is not stored."""
        star = self._star
        terms = (Measures.of(star).term(name) for name in ("count:*", *star.cube.measures))
        leaves = (leaf for term in terms for leaf in term.leaves() if leaf.star is star)
        calls = {
            call.text: call for leaf in leaves for call in leaf.calls if call.can_merge
        }.values()
        picked = [sql.named(call.node(), str(at)) for at, call in enumerate(calls)]
        reads = (level for call in calls for level in call.reads)
        dtypes = star.engine.fetch(from_facts(star, picked, reads, []), most_rows=0).dtypes
        return {
            call: getattr(dtype, "scale", 0)
            for call, dtype in zip(calls, dtypes, strict=True)
            if call.function != "sum" or not dtype.is_float()
        }

    def _carried_on(self, earlier: Sequence[Aggregate]) -> dict[Shape, Aggregate]:
        """Those whose facts and members are all as they were, with any new facts added in."""
        draft, new_files = self._draft, self._new_files()
        read = {level.table for call in self._scales for level in call.reads}

        def is_sound(each: Aggregate) -> bool:
            members = {*read, *(level.table for level in each.levels)} - {each.cube}
            is_alike = each.calls == self._texts and each.table in draft.files
            return is_alike and not any(map(draft.has_changed, members))

        sound = (
            {}
            if new_files is None
            else {frozenset(each.levels): each for each in filter(is_sound, earlier)}
        )
        if not (sound and new_files):
            return sound
        union = self._lattice.closed(level for shape in sound for level in shape)
        added = self._from_facts(union, parquet(new_files, self._star.facts))
        for shape, each in sound.items():
            both = sql.stacked(
                [sql.select(draft.table(each.table)), self._merged(shape, added.table)]
            )
            sound[shape] = self._stored(each, sql.aliased(both, "both"))
        return sound

    def _new_files(self) -> list[Path] | None:
        """None, unless the facts still have all the files that they had."""
        draft, name = self._draft, self._star.facts
        before = (
            {file.path for file in draft.previous.files.get(name, ())} if draft.previous else set()
        )
        now = {file.path for file in draft.files[name]}
        return [draft.path(path) for path in sorted(now - before)] if before <= now else None

    def _stepping_stone(self, shape: Shape, others: Sequence[Shape]) -> Shape:
        """One pass over the facts serves as many aggregates as a small parent can."""
        for other in others:
            union = self._lattice.closed(shape | other)
            if self._lattice.size(union) <= _STEPPING_STONE * self._lattice.rows:
                shape = union
        return shape

    def _as_parent(self, aggregate: Aggregate) -> _Parent:
        return _Parent(
            frozenset(aggregate.levels), aggregate.rows, self._draft.table(aggregate.table)
        )

    def _stored(self, aggregate: Aggregate, parent: sql.Node) -> Aggregate:
        file = self._draft.store(self._merged(frozenset(aggregate.levels), parent))
        self._draft.files[aggregate.table] = [file]
        return replace(aggregate, rows=file.rows)

    def _from_facts(self, shape: Shape, facts: sql.Node | None = None) -> _Parent:
        fields = self._lattice.fields(shape)
        picked = [sql.named(each.key(), f"{each.table}.{each.column}") for each in fields]
        reads = [*fields, *(level for call in self._scales for level in call.reads)]
        query = from_facts(self._star, picked + self._sums(list(self._scales)), reads, [], facts)
        scratch = self._draft.scratch(grouped(query, len(fields)))
        return _Parent(shape, scratch.rows, scratch.table())

    def _merged(self, shape: Shape, parent: sql.Node) -> exp.Select:
        fields = self._lattice.fields(shape)
        picked = [
            sql.named(on_aggregate(each.key()), f"{each.table}.{each.column}") for each in fields
        ]
        merging = [
            call.merging(sql.column(Aggregate.column_at(at)))
            for at, call in enumerate(self._scales)
        ]
        return grouped(sql.select(parent.copy(), *picked, *self._sums(merging)), len(fields))

    def _sums(self, calls: Sequence[Call]) -> list[sql.Node]:
        """Parquet would hold a sum of whole numbers as a float."""
        nodes = (
            sql.cast(call.node(), f"decimal(38, {scale})")
            if call.function == "sum"
            else call.node()
            for call, scale in zip(calls, self._scales.values(), strict=True)
        )
        return [sql.named(node, Aggregate.column_at(at)) for at, node in enumerate(nodes)]
