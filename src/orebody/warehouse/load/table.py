"""Loading one table: its columns, the loads that must be written, and where every row went."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import counted, listing, quoted
from orebody.table import sql
from orebody.table.duck import parquet
from orebody.warehouse.columns import Columns, successors, united
from orebody.warehouse.definition import Cube, Dimension
from orebody.warehouse.draft import Draft
from orebody.warehouse.extract.extraction import Extraction, Loads
from orebody.warehouse.load.derivation import Derivation
from orebody.warehouse.load.identity import Identity
from orebody.warehouse.load.landing import Landing
from orebody.warehouse.load.naming import instant_of, named, spellings_of
from orebody.warehouse.load.rules import checks_of
from orebody.warehouse.load.spec import Spec
from orebody.warehouse.load.stock import Stock
from orebody.warehouse.load.writing import Writing
from orebody.warehouse.schema import RULE
from orebody.warehouse.state import TableState, Tally

PURGED = "older than the purge"


@dataclass(frozen=True, eq=False)
class Loaded:
    declared: Cube | Dimension
    columns: Columns
    state: TableState
    tally: Tally
    present: list[int]  # loads whose rows count as being in their source


@dataclass(eq=False)
class TableLoad:
    draft: Draft
    spec: Spec
    sources: Sequence[Extraction]
    loads: Loads
    earlier: TableState
    tables: Mapping[str, Columns]  # of the lookups and dimensions, which are loaded already
    dimensions: Mapping[str, Dimension]

    def run(self) -> Loaded:
        try:
            return self._run()
        except InputError as error:
            if self.earlier.kept and str(error).startswith("Conversion Error"):
                raise InputError(
                    f"A kept row of {self.spec.title} does not fit the kind that its column now "
                    f"has. Give that column kind: category on its source. {error}"
                ) from None
            raise

    def _run(self) -> Loaded:
        stock = self._stock()
        landing = Landing(stock)
        derivation = self._derive(
            stock.columns if landing.counts.keys() - stock.fresh else self._named.own
        )
        digest = derivation.digest
        renamed = {then: now for now, then in stock.stored_names.items()}
        horizons = {renamed.get(name, name): day for name, day in self.earlier.horizons.items()}
        writing, segments = Writing(landing, derivation, horizons), self.earlier.segments
        if digest != self.earlier.derivation:
            segments = writing.rewrite(stock.stored)
        elif touched := self._touched(landing, derivation):
            segments = writing.rewrite(touched)
        rows = {load: count for each in segments for load, count in each.rows.items()}
        tally = self._tally(writing, rows)
        if tally.kept and (
            gained := [name for name in derivation.own if name not in stock.stored_names]
        ):
            self.draft.notes.append(
                f"The {counted(tally.kept, 'kept row')} of {self.spec.owner} cannot be read again, "
                f"so {listing(map(quoted, gained))} stays blank there."
            )
        overruled = set(self.earlier.overruled) - stock.fresh | landing.verdicts.loads
        filtered = stock.store_filtered()
        state = replace(
            self.earlier,
            settings=self.spec.settings,
            derivation=digest,
            columns=derivation.own,
            segments=segments,
            overruled=sorted(overruled & set(stock.current)),
            kept=tally.kept,
            filtered=filtered,
            filtered_by=stock.identity.names if filtered else [],
            horizons=horizons,
        )
        present = [load for load in rows if load not in stock.past or stock.keep(load)]
        return Loaded(
            derivation.declared, derivation.own | derivation.looked_up, state, tally, present
        )

    def _stock(self) -> Stock:
        offered = [source.state.columns for source in self.sources]
        spellings = spellings_of(offered)
        tables = [
            {spelled[name]: column for name, column in columns.items()}
            for columns, spelled in zip(offered, spellings, strict=True)
        ]
        columns = united(tables)
        for name, column in columns.items():
            origins = dict.fromkeys(table[name].lineage for table in tables if name in table)
            columns[name] = replace(column, lineage="; ".join(origins))
        self._named = found = named(
            self.spec, columns, self.tables, self.dimensions, self.draft.notes
        )
        if len(tables) > 1 and any(source.fresh for source in self.sources):
            for source, table in zip(self.sources, tables, strict=True):
                lacking = found.own.keys() - table.keys()
                where = f"another source of {self.spec.title} has"
                source.require_present(lacking, f"The source {source.name}", where)
        stored_names = {
            now: then
            for now, then in successors(self.earlier.columns, found.own).items()
            if not find(now, found.looked_up)
        }
        declared = found.declared
        dated_by = declared.changed_at if isinstance(declared, Dimension) else None
        dated_by = dated_by and instant_of(dated_by, found.own)
        return Stock(
            self.draft,
            self.spec,
            Identity(declared.key, dated_by),
            self.sources,
            self.loads,
            self.earlier,
            self._wide_enough(found.own, stored_names),
            [{old: new for old, new in each.items() if new in found.own} for each in spellings],
            stored_names,
        )

    def _wide_enough(self, own: Columns, stored_names: Mapping[str, str]) -> Columns:
        columns = dict(own)
        for name, stored in stored_names.items():
            old, new = self.earlier.columns[stored], own.get(name)
            if new is None:
                columns[name] = old  # kept rows may still have it
            elif new.is_blank or old.is_blank or new.holds == old.holds or new.type == "text":
                wide = old.widened(new)
                columns[name] = replace(
                    wide, lineage=new.lineage, order=tuple(dict.fromkeys([*new.order, *wide.order]))
                )
            elif self.earlier.kept and new.holds == "numbers":  # whose decimals are not known
                columns[name] = replace(new, type="number", places=None)
            elif not self.earlier.kept:
                columns[name] = old.widened(new)
        return columns

    def _derive(self, own: Columns) -> Derivation:
        declared, looked_up = self._named.declared, self._named.looked_up
        used = declared.dimensions if isinstance(declared, Cube) else {}
        dimensions = {name: self.dimensions[name] for name in used if self.dimensions[name].key}
        checks = checks_of(declared, own | looked_up, self.draft.engine, *self.spec.keys)
        return Derivation(self.draft, declared, own, looked_up, self.tables, dimensions, checks)

    def _touched(self, landing: Landing, derivation: Derivation) -> set[int]:
        """The loads that gain or lose a row, or whose rows now find other members."""
        stock = landing.stock
        touched = {load for load, rows in stock.stored.items() if landing.counts.get(load) != rows}
        touched |= stock.fresh | landing.verdicts.loads
        left = [each for each in self.earlier.segments if touched.isdisjoint(each.rows)]
        files: list[sql.Node] = []
        if loaded := [self.draft.path(each.path) for each in left]:
            no_rule = sql.named(sql.cast(exp.null(), "text"), RULE)
            files.append(sql.aliased(sql.select(parquet(loaded), exp.Star(), no_rule), "loaded"))
        if aside := [self.draft.path(each.set_aside) for each in left if each.set_aside]:
            files.append(parquet(aside))
        return touched | derivation.stale_loads(files, self.draft.has_changed)

    def _tally(self, writing: Writing, rows: Mapping[int, int]) -> Tally:
        landing, fresh = writing.landing, writing.landing.stock.fresh

        def of_fresh(counts: Mapping[int, int]) -> int:
            return sum(counts.get(load, 0) for load in fresh)

        def of_others(counts: Mapping[int, int]) -> int:
            return sum(counts.values()) - of_fresh(counts)

        removed = {**landing.removed, PURGED: of_fresh(writing.purged)}
        tally = Tally(
            self.spec.owner,
            self.spec.role,
            read=sum(source.rows_read for source in self.sources),
            loaded=of_fresh(writing.loaded),
            set_aside=of_fresh(writing.set_aside),
            removed={step: count for step, count in removed.items() if count},
            replaced=of_others(landing.stock.stored) - of_others(rows) - landing.deleted,
            deleted=landing.deleted,
            kept=sum(rows.get(load, 0) for load in landing.stock.past),
            rows=self.draft.rows(self.spec.table),
        )
        assert tally.read == tally.loaded + tally.set_aside + sum(removed.values())
        return tally
