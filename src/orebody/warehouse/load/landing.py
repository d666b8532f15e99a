"""Bringing one table's stored rows up to date with what was read of its sources."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from orebody.core.errors import SettingError
from orebody.core.words import counted, listing
from orebody.table import sql
from orebody.warehouse.columns import Columns, StoredColumn
from orebody.warehouse.definition import Dimension
from orebody.warehouse.draft import Draft
from orebody.warehouse.extract.extraction import Extraction, Loads
from orebody.warehouse.extract.parts import in_order, series_of
from orebody.warehouse.extract.pieces import Piece, rows_of
from orebody.warehouse.load import departures, keys
from orebody.warehouse.load.departures import HAS_LEFT, STAYS, ByContent, ByKey
from orebody.warehouse.load.evidence import UNCHANGED, shown
from orebody.warehouse.load.filtered import Filtered
from orebody.warehouse.load.guards import require_comparable
from orebody.warehouse.load.keys import Identity, Standing, Verdicts
from orebody.warehouse.load.spec import Spec
from orebody.warehouse.schema import LOAD, RULE
from orebody.warehouse.state import TableState

REPEATS, LATER_FILE = "repeats", "replaced by a later file"


@dataclass(eq=False)
class Landing:
    """Settles which rows the table will have. Its loads are of three sorts:

    fresh loads were just read; steady ones are stored and still in their source; past ones are
    stored, and their file has since changed or gone.
    """

    draft: Draft
    spec: Spec
    identity: Identity
    sources: Sequence[Extraction]
    loads: Loads
    earlier: TableState
    columns: Columns  # its own, wide enough for the stored rows and the fresh ones
    spellings: Sequence[Mapping[str, str]]  # each source's columns, by the table's names
    stored_names: Mapping[str, str]  # the table's columns, by their names in its stored files

    def __post_init__(self) -> None:
        self.stored = {
            load: rows for each in self.earlier.segments for load, rows in each.rows.items()
        }
        self.current = [load for source in self.sources for load in source.parts]
        self.fresh = {load for source in self.sources for load in source.fresh}
        self.past = sorted(self.stored.keys() - set(self.current))
        self.steady = self.stored.keys() - self.fresh - set(self.past)
        self.removed: Counter[str] = Counter()
        for source in self.sources:
            self.removed.update(source.removed)
        self.verdicts = Verdicts(self.identity)
        self.deleted = 0
        self._matching: ByKey | ByContent | None = None
        held = {load for source in self.draft.earlier.sources.values() for load in source.loads}
        self.departing = [load for load in self.past if load in held]
        self.filtered = self._filtered()
        self._pieces = [
            batch.piece(spelled)
            for source, spelled in zip(self.sources, self.spellings, strict=True)
            for batch in source.batches
        ]

    def settle(self) -> dict[int, int]:
        """How many rows each load will have, in the order to store them."""
        counts = Counter({load: self.stored[load] for load in self.steady})
        if self.fresh and isinstance(self.spec.declared, Dimension):
            self._drop_repeats()
        for piece in self._pieces:
            counts.update(piece.rows)
        if self.fresh and self.identity.key:
            self._contest(sum(counts[load] for load in self.fresh))
            replaced = self.verdicts.replaced
            counts.subtract({load: replaced[load] for load in replaced.keys() & counts.keys()})
            self.removed[LATER_FILE] = sum(replaced[load] for load in replaced.keys() & self.fresh)
        if self.past and (self.fresh or any(source.has_changed for source in self.sources)):
            counts.update(self._settle_past())
        else:
            counts.update({load: self.stored[load] for load in self.past})
        return {load: counts[load] for load in (*self.past, *self.current) if counts[load]}

    def rows(self, loads: Collection[int]) -> exp.Query:
        """The rows that these loads will have, with `_load` and `_rule`."""
        parts = [self._fresh_rows(self.fresh & set(loads))] if self.fresh & set(loads) else []
        if steady := self.steady & set(loads):
            parts.append(self._stored_rows(steady))
        if past := set(self.past) & set(loads):
            parts.append(self._staying(past) if self._matching else self._stored_rows(past))
        if self.verdicts.loads.isdisjoint(loads):
            return sql.stacked(parts or [self._fresh_rows(())])
        return self.verdicts.applied(sql.stacked(parts), list(self.columns))

    def keep(self, load: int) -> bool | None:
        """What the source of a load says of rows that leave. One taken off can only let them go."""
        name = self.loads.known[load].source
        if self._source_of(load).name == name:
            return self._source_of(load).source.get("keep")
        earlier = self.draft.earlier.sources.get(name)
        return False if earlier and earlier.keep is False else None

    def store_filtered(self) -> list[int]:
        lasting = self._standings.keys() - self.fresh if self.filtered.stored_loads else set()
        return self.filtered.store(lasting & set(self.current), lasting - set(self.current))

    def _filtered(self) -> Filtered:
        """For facts alone: one source row of a member says nothing against its others."""
        key = {name: self.columns[name] for name in self.identity.names}
        batches = [
            (batch, spelled)
            for source, spelled in zip(self.sources, self.spellings, strict=True)
            for batch in source.dropped
            if key and self.spec.role == "cube"
        ]
        is_same_key = list(key) == self.earlier.filtered_by
        return Filtered(
            self.draft, self.spec.table, key, batches, self.earlier.filtered if is_same_key else ()
        )

    def _source_of(self, load: int) -> Extraction:
        name = self.loads.known[load].source
        return next((each for each in self.sources if each.name == name), self.sources[0])

    @cached_property
    def _types(self) -> Columns:
        return self.columns | {RULE: StoredColumn("text")}

    def _fresh_rows(self, loads: Collection[int]) -> exp.Query:
        return rows_of(self._pieces, self._types, loads)

    def _stored_rows(self, loads: Collection[int]) -> exp.Query:
        with_rule = {**self.stored_names, RULE: RULE}
        pieces = [
            Piece(self.draft.path(path), each.rows, names, None)
            for each in self.earlier.segments
            for path, names in ((each.path, self.stored_names), (each.set_aside, with_rule))
            if path
        ]
        return rows_of(pieces, self._types, loads)

    def _drop_repeats(self) -> None:
        """A dimension keeps a few of its source's columns, in which many rows may be alike."""
        rows = sql.select(sql.aliased(self._fresh_rows(self.fresh), "fresh")).distinct()
        distinct = self.draft.scratch(rows)
        by_load = sql.select(distinct.table(), sql.column(LOAD), sql.count_rows())
        counts = dict(self.draft.engine.fetch(by_load.group_by(sql.column(LOAD))).iter_rows())
        before = sum(sum(piece.rows.values()) for piece in self._pieces)
        self.removed[REPEATS] = before - distinct.rows
        self._pieces = [Piece(distinct.path, counts, {name: name for name in self.columns}, None)]

    @cached_property
    def _standings(self) -> dict[int, Standing]:
        """Each current load's place, and that of each kept one that is later than a current one."""
        known, standings = self.loads.known, {}

        def series(load: int) -> str:
            wins = self._source_of(load).source.get("later_wins")
            if wins is None:
                return f"{known[load].source}/{series_of(known[load].name)}"
            return "" if wins else str(load)

        by_series: dict[str, list[int]] = {}
        for rank, load in enumerate(self.current):
            standings[load] = Standing(rank, series(load))
            by_series.setdefault(series(load), []).append(load)
        past = {*self.past, *self.filtered.stored_loads} - set(self.current)
        order = {load: in_order(known[load].name) for load in (*self.current, *past)}
        kept = sorted(filter(self.keep, past), key=lambda load: (order[load], load))
        for at, load in enumerate(kept, 1):
            before = (each for each in by_series.get(series(load), ()) if order[each] < order[load])
            if ranks := [standings[each].rank for each in before]:
                standings[load] = Standing(max(ranks) + at / (len(kept) + 1), series(load), False)
        return standings

    def _contest(self, count: int) -> None:
        fresh = self._fresh_rows(self.fresh)
        stored = self._stored_rows(self.stored.keys() & self._standings.keys() - self.fresh)
        names = list(self.columns)
        filtered = None
        if self.filtered.fresh_loads or self.filtered.stored_loads:
            filtered = (
                self.filtered.fresh(),
                self.filtered.stored(self._standings.keys() - self.fresh),
            )
        self.verdicts = keys.contest(
            self.draft, self.identity, names, fresh, count, stored, self._standings, filtered
        )
        if not self.spec.sets_keys_aside:
            rows = sql.stacked([fresh, stored])
            files = self.loads.names()
            keys.refuse_clashes(self.draft, self.verdicts, rows, names, files, self.spec.title)

    def _settle_past(self) -> dict[int, int]:
        key = {name: self.columns[name] for name in self.identity.key}
        before = {now: self.earlier.columns[then] for now, then in self.stored_names.items()}
        for source in self.sources:
            if source.source.get("keep") and source.parts.keys() - self.stored.keys():
                departing = (self.loads.known[load] for load in self.departing)
                own = [load for load in departing if load.source == source.name]
                require_comparable(self.spec, source, own, key, before)
        self._matching = self._by_key() if self.identity.key else self._by_content()
        judged = self._judged(self.past)
        flags = [sql.column(name) for name in (LOAD, HAS_LEFT, STAYS)]
        names = [*self.columns, HAS_LEFT, STAYS]
        standing = sql.aliased(self.verdicts.applied(judged, names), "past")
        found = self.draft.engine.fetch(
            sql.select(standing, *flags, sql.count_rows()).group_by(*flags)
        )
        left: Counter[int] = Counter()
        staying: Counter[int] = Counter()
        for load, has_left, stays, rows in found.iter_rows():
            left[load] += rows * (has_left and self.keep(load) is None)
            staying[load] += rows * stays
            self.deleted += rows * (has_left and not stays)
        if left := +left:
            self._ask(left, judged)
        if (
            self.identity.key
            and self.spec.settings(self.sources[0].definition) != self.earlier.settings
        ):
            way_out = (
                "These rows were kept from earlier builds. Choose a key that tells them apart."
            )
            rows = sql.select(sql.aliased(self._staying(self.past), "kept"))
            rows.where(sql.is_null(sql.column(RULE)), copy=False)
            files = self.loads.names()
            keys.refuse_repeats(
                self.draft, self.identity, rows, list(self.columns), files, self.spec.title, way_out
            )
        return staying

    def _judged(self, loads: Collection[int]) -> exp.Select:
        assert self._matching
        rows = self._matching.unmatched(self._stored_rows(loads), loads)
        current = sql.stacked([self._fresh_rows(self.fresh), self._stored_rows(self.steady)])
        return departures.judged(
            rows,
            {load: self.keep(load) for load in loads},
            self.identity,
            current,
            set(loads) - set(self.departing),
        )

    def _staying(self, loads: Collection[int]) -> exp.Select:
        picked = map(sql.column, (*self._types, LOAD))
        return sql.select(sql.aliased(self._judged(loads), "past"), *picked).where(
            sql.column(STAYS)
        )

    def _by_key(self) -> ByKey:
        outranking = set(self.past) & self._standings.keys()
        new = self.fresh - {
            load for each in self.draft.earlier.sources.values() for load in each.loads
        }
        return ByKey(
            self.identity, self._fresh_rows(self.fresh), self.filtered.fresh(new), outranking
        )

    def _by_content(self) -> ByContent:
        known, new = self.loads.known, self.fresh - self.stored.keys()
        shared = self.stored_names.keys() & {
            name for spelled in self.spellings for name in spelled.values()
        }
        for source, spelled in zip(self.sources, self.spellings, strict=True):
            for load in (*self.departing, *new):
                if known[load].source == source.name and known[load].shaping == source.shaping:
                    shared -= {
                        spelled.get(name)
                        for name in source.state.raw.keys() - set(known[load].columns)
                    }
        names = [name for name in self.columns if name in shared]
        origins = {load: self._source_of(load).name for load in (*self.past, *new)}
        return ByContent.of(
            self.draft, self._stored_rows(self.past), self._fresh_rows(new), names, origins
        )

    def _ask(self, left: Counter[int], judged: exp.Select) -> None:
        files, source = self.loads.names(), self._source_of(next(iter(left)))
        is_shown = sql.all_of([sql.column(HAS_LEFT), sql.among(sql.column(LOAD), sorted(left))])
        rows = sql.select(sql.aliased(judged, "past")).where(is_shown)
        evidence = shown(self.draft.engine, rows, self.identity.names, list(self.columns), files)
        count = left.total()
        if (gone := self.loads.known[next(iter(left))].source) != source.name:
            raise SettingError(
                f"The {self.spec.title} has {counted(count, 'row')} of the source {gone}, which it "
                f"no longer lists.{evidence}Put that back, or let them go: build once with keep: "
                f"false on {gone}, or run build --drop {self.spec.owner}. {UNCHANGED}",
                *self.spec.keys,
            )
        if self.identity.key:
            blank = sql.select(sql.aliased(self._fresh_rows(self.fresh), "fresh"), sql.count_rows())
            blanks = self.draft.engine.fetch(
                blank.where(exp.Not(this=self.identity.is_filled()))
            ).item()
            remark = f" But first fill the key, which is blank in {counted(blanks, 'row')}." * bool(
                blanks
            )
        else:
            remark = " Without a key, an edited row has left too, and keeping it counts it twice."
        raise SettingError(
            f"{counted(count, 'row')} of {self.spec.title} {'has' if count == 1 else 'have'} left "
            f"{listing(dict.fromkeys(files[load] for load in left))}.{evidence}"
            f"On the source {source.name}, say keep: true if such rows should stay (a rolling "
            f"export), or keep: false if they should go (a mirror).{remark} {UNCHANGED}",
            "sources",
            source.name,
        )
