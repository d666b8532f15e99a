"""Loading one table: its columns, which segments to write again, and where every row went."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.progress import step
from orebody.core.words import counted, listing, quoted
from orebody.table import sql
from orebody.table.duck import parquet
from orebody.warehouse.catalog import StoredFile
from orebody.warehouse.columns import Columns, engine_types, successors, united
from orebody.warehouse.definition import Cube, Definition, Dimension
from orebody.warehouse.draft import Draft
from orebody.warehouse.extract.extraction import Extraction, Loads
from orebody.warehouse.load import segments
from orebody.warehouse.load.derivation import Derivation
from orebody.warehouse.load.evidence import UNCHANGED, shown
from orebody.warehouse.load.keys import Identity
from orebody.warehouse.load.landing import Landing
from orebody.warehouse.load.naming import instant_of, named, spellings_of
from orebody.warehouse.load.rules import KEY_IS_UNIQUE, checks_of
from orebody.warehouse.load.spec import Spec
from orebody.warehouse.schema import FILE, LOAD, RULE, set_aside_of
from orebody.warehouse.state import Segment, TableState, Tally, digest_of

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
    definition: Definition
    spec: Spec
    sources: Sequence[Extraction]
    loads: Loads
    earlier: TableState
    tables: Mapping[str, Columns]  # of the lookups and dimensions, which are loaded already
    dimensions: Mapping[str, Dimension]
    _written: list[StoredFile] = field(default_factory=list)
    _loaded: Counter[int] = field(default_factory=Counter)
    _set_aside: Counter[int] = field(default_factory=Counter)
    _purged: Counter[int] = field(default_factory=Counter)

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
        landing = self._landing()
        counts = landing.settle()
        own = landing.columns if counts.keys() - landing.fresh else self._named.own
        self._derivation = derivation = self._derive(own)
        declared = derivation.declared
        recipe = digest_of(
            declared.model_dump(include={"key", "lookups", "rules", "dimensions", "date"}),
            {name: (each.key, each.history) for name, each in derivation.dimensions.items()},
            list(engine_types(own | derivation.looked_up).items()),
        )
        touched = set(landing.stored)
        if recipe == self.earlier.derivation:
            touched = {load for load in touched if counts.get(load) != landing.stored[load]}
            touched |= landing.fresh | landing.verdicts.loads
            touched |= derivation.stale_loads(self._untouched(touched), self.draft.has_changed)
        kept = list(self.earlier.segments)
        if touched or recipe != self.earlier.derivation:
            kept = self._rewrite(landing, counts, touched)
        self._require_rules()
        return self._outcome(landing, own, recipe, kept)

    def _landing(self) -> Landing:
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
        renamed = {then: now for now, then in stored_names.items()}
        self._horizons = {
            renamed.get(name, name): day for name, day in self.earlier.horizons.items()
        }
        declared = found.declared
        dated_by = declared.changed_at if isinstance(declared, Dimension) else None
        dated_by = dated_by and instant_of(dated_by, found.own)
        return Landing(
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

    def _untouched(self, touched: set[int]) -> list[sql.Node]:
        """The files of the segments that nothing has touched yet, each group with a `_rule`."""
        left = [each for each in self.earlier.segments if touched.isdisjoint(each.rows)]
        groups: list[sql.Node] = []
        if loaded := [self.draft.path(each.path) for each in left]:
            no_rule = sql.named(sql.cast(exp.null(), "text"), RULE)
            groups.append(sql.aliased(sql.select(parquet(loaded), exp.Star(), no_rule), "loaded"))
        if aside := [self.draft.path(each.set_aside) for each in left if each.set_aside]:
            groups.append(parquet(aside))
        return groups

    def _rewrite(
        self, landing: Landing, counts: dict[int, int], touched: set[int]
    ) -> list[Segment]:
        spent = segments.to_rewrite(self.earlier.segments, touched)
        kept = [each for each in self.earlier.segments if each not in spent]
        placed = {load for each in kept for load in each.rows}
        moving = {load: rows for load, rows in counts.items() if load not in placed}
        with step(f"Loading {self.spec.owner}", sum(moving.values())) as progress:
            for group in list(segments.grouped(moving)) or ([] if kept else [[]]):
                rows = sum(moving[load] for load in group)
                kept.append(self._write(landing, group, rows))
                progress.advance(rows)
        segments.place(self.draft, self.spec.table, kept, self._written)
        return kept

    def _write(self, landing: Landing, loads: list[int], expected: int) -> Segment:
        own = landing.rows(loads)
        if landing.columns != self._derivation.own:  # no stored row is left to need the width
            narrowed = (
                sql.named(each.cast(sql.column(name)), name)
                for name, each in self._derivation.own.items()
            )
            own = sql.select(
                sql.aliased(own, "wide"), *narrowed, sql.column(LOAD), sql.column(RULE)
            )
        picked = list(map(sql.column, self._derivation.stored_names))
        rows = sql.select(sql.aliased(self._derivation.rows(own), "derived"), *picked)
        if is_too_old := self._is_too_old():
            old = sql.select(
                sql.aliased(rows.where(is_too_old), "old"), sql.column(LOAD), sql.count_rows()
            )
            purged = dict(self.draft.engine.fetch(old.group_by(sql.column(LOAD))).iter_rows())
            self._purged.update(purged)
            expected -= sum(purged.values())
            rows = rows.where(exp.Not(this=is_too_old))
        good, bad = self.draft.store(rows.where(sql.is_null(sql.column(RULE)))), None
        if good.rows < expected:
            names = self.loads.names()
            file = sql.cases(
                (sql.column(LOAD).eq(load), sql.literal(names[load])) for load in loads
            )
            rows = rows.select(sql.column(RULE), sql.named(file, FILE))
            bad = self.draft.store(rows.where(sql.is_filled(sql.column(RULE))))
        assert good.rows + (bad.rows if bad else 0) == expected, "no join may add or lose a row"
        loaded, aside = (Counter(segments.rows_by_load(self.draft, each)) for each in (good, bad))
        self._loaded += loaded
        self._set_aside += aside
        self._written += filter(None, (good, bad))
        return Segment(dict(sorted((loaded + aside).items())), good.path, bad.path if bad else None)

    def _is_too_old(self) -> sql.Node | None:
        columns = self._derivation.own | self._derivation.looked_up
        dated = [
            name for name in self._horizons if name in columns and columns[name].holds == "dates"
        ]
        tests = [segments.is_before(name, self._horizons[name]) for name in dated]
        return sql.any_of(tests) if tests else None

    def _require_rules(self) -> None:
        """Every row that breaks a rule has been set aside. Most rules do not allow that."""
        if not self._set_aside:
            return
        aside = self.draft.table(set_aside_of(self.spec.table))
        by_rule = sql.select(aside, sql.column(RULE), sql.count_rows()).group_by(sql.column(RULE))
        broken = dict(self.draft.engine.fetch(by_rule).iter_rows())
        checks = self._derivation.checks
        allowed = {KEY_IS_UNIQUE, *(check.text for check in checks if check.sets_aside)}
        refused = {each.text: each for each in checks if each.text in broken.keys() - allowed}
        told = []
        for text, check in refused.items():
            rows = sql.select(aside.copy()).where(sql.column(RULE).eq(sql.literal(text)))
            leading = list(dict.fromkeys([*self._derivation.declared.key, *check.columns]))
            evidence = shown(
                self.draft.engine, rows, leading, list(self._derivation.own), self.loads.names()
            )
            verb = "breaks" if broken[text] == 1 else "break"
            told.append(
                f"{counted(broken[text], 'row')} of {self.spec.title} {verb} the rule that "
                f"{text}.{evidence}"
            )
        if told:
            is_key = all(text.startswith("the key column") for text in refused)
            way = (
                "add the rule {key: true, set_aside: true}"
                if is_key
                else "give the rule set_aside: true"
            )
            raise InputError(f"{''.join(told)}Correct the source, or {way}. {UNCHANGED}")
        for text, rows in sorted(broken.items()):
            if self.spec.role == "lookup":  # a row with a blank key can match nothing
                continue
            where = f" They are in the table {set_aside_of(self.spec.owner)}."
            self.draft.notes.append(
                f"{counted(rows, 'row')} of {self.spec.owner} set aside by the rule that "
                f"{text}.{where}"
            )

    def _outcome(self, landing: Landing, own: Columns, recipe: str, kept: list[Segment]) -> Loaded:
        rows = {load: count for each in kept for load, count in each.rows.items()}

        def of_fresh(counts: Mapping[int, int]) -> int:
            return sum(counts.get(load, 0) for load in landing.fresh)

        removed = {name: count for name, count in landing.removed.items() if count}
        if purged := of_fresh(self._purged):
            removed[PURGED] = purged
        still_kept = sum(rows.get(load, 0) for load in landing.past)
        before = sum(count for load, count in landing.stored.items() if load not in landing.fresh)
        after = sum(count for load, count in rows.items() if load not in landing.fresh)
        tally = Tally(
            self.spec.owner,
            self.spec.role,
            read=sum(source.rows_read for source in self.sources),
            loaded=of_fresh(self._loaded),
            set_aside=of_fresh(self._set_aside),
            removed=removed,
            replaced=before - after - landing.deleted,
            deleted=landing.deleted,
            kept=still_kept,
            rows=self.draft.rows(self.spec.table),
        )
        assert tally.read == tally.loaded + tally.set_aside + sum(removed.values())
        if still_kept and (gained := [name for name in own if name not in landing.stored_names]):
            self.draft.notes.append(
                f"The {counted(still_kept, 'kept row')} of {self.spec.owner} cannot be read again, "
                f"so {listing(map(quoted, gained))} stays blank there."
            )
        overruled = set(self.earlier.overruled) - landing.fresh | landing.verdicts.loads
        state = replace(
            self.earlier,
            settings=self.spec.settings(self.definition),
            derivation=recipe,
            columns=own,
            filtered=(filtered := landing.store_filtered()),
            filtered_by=landing.identity.names if filtered else [],
            horizons=self._horizons,
            segments=kept,
            overruled=sorted(overruled & set(landing.current)),
            kept=still_kept,
        )
        present = [load for load in rows if load not in landing.past or landing.keep(load)]
        return Loaded(
            self._derivation.declared, own | self._derivation.looked_up, state, tally, present
        )
