"""Writing the segments of a table that have changed, and holding its rows to its rules."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.progress import step
from orebody.core.words import counted
from orebody.table import sql
from orebody.warehouse.catalog import StoredFile
from orebody.warehouse.load import segments
from orebody.warehouse.load.derivation import Derivation
from orebody.warehouse.load.evidence import UNCHANGED, shown
from orebody.warehouse.load.landing import Landing
from orebody.warehouse.load.rules import KEY_IS_UNIQUE, Check
from orebody.warehouse.schema import FILE, LOAD, RULE, set_aside_of
from orebody.warehouse.state import Segment


@dataclass(eq=False)
class Writing:
    """`loaded`, `set_aside` and `purged` count what became of the rows, by load."""

    landing: Landing
    derivation: Derivation
    horizons: Mapping[str, datetime]
    loaded: Counter[int] = field(default_factory=Counter)
    set_aside: Counter[int] = field(default_factory=Counter)
    purged: Counter[int] = field(default_factory=Counter)
    _files: list[StoredFile] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._stock = stock = self.landing.stock
        self._draft, self._spec = stock.draft, stock.spec

    def rewrite(self, touched: Collection[int]) -> list[Segment]:
        """The table's segments, once those that hold these loads are written again."""
        earlier = self._stock.earlier.segments
        spent = segments.to_rewrite(earlier, touched)
        kept = [each for each in earlier if each not in spent]
        placed = {load for each in kept for load in each.rows}
        moving = {load: rows for load, rows in self.landing.counts.items() if load not in placed}
        with step(f"Loading {self._spec.owner}", sum(moving.values())) as progress:
            for group in list(segments.grouped(moving)) or ([] if kept else [[]]):
                rows = sum(moving[load] for load in group)
                kept.append(self._write(group, rows))
                progress.advance(rows)
        segments.place(self._draft, self._spec.table, kept, self._files)
        if self.set_aside:
            self._require_rules()
        return kept

    def _write(self, loads: list[int], expected: int) -> Segment:
        draft, rows = self._draft, self._rows(loads)
        if is_too_old := self._is_too_old():
            purged = draft.counts(sql.aliased(rows.where(is_too_old), "old"), LOAD)
            self.purged += purged
            expected -= purged.total()
            rows = rows.where(exp.Not(this=is_too_old))
        files = [draft.store(rows.where(sql.is_null(sql.column(RULE))))]
        if files[0].rows < expected:
            names = self._stock.loads.names()
            file = sql.cases(
                (sql.column(LOAD).eq(load), sql.literal(names[load])) for load in loads
            )
            rows = rows.select(sql.column(RULE), sql.named(file, FILE))
            files.append(draft.store(rows.where(sql.is_filled(sql.column(RULE)))))
        assert sum(each.rows for each in files) == expected, "no join may add or lose a row"
        segment, loaded = segments.segment_of(draft, files)
        self.loaded += loaded
        self.set_aside += Counter(segment.rows) - loaded
        self._files += files
        return segment

    def _rows(self, loads: list[int]) -> exp.Select:
        own, types = self.landing.rows(loads), self.derivation.own
        if self._stock.columns != types:  # no stored row is left to need the width
            narrowed = (
                sql.named(each.cast(sql.column(name)), name) for name, each in types.items()
            )
            own = sql.select(sql.aliased(own, "wide"), *narrowed, *map(sql.column, (LOAD, RULE)))
        picked = map(sql.column, self.derivation.stored_names)
        return sql.select(sql.aliased(self.derivation.rows(own), "derived"), *picked)

    def _is_too_old(self) -> sql.Node | None:
        columns = self.derivation.own | self.derivation.looked_up
        tests = [
            segments.is_before(name, horizon)
            for name, horizon in self.horizons.items()
            if name in columns and columns[name].holds == "dates"
        ]
        return sql.any_of(tests) if tests else None

    def _require_rules(self) -> None:
        """Every row that breaks a rule has been set aside. Most rules do not allow that."""
        spec, checks = self._spec, self.derivation.checks
        broken = self._draft.counts(self._draft.table(set_aside_of(spec.table)), RULE)
        allowed = {KEY_IS_UNIQUE, *(check.text for check in checks if check.sets_aside)}
        if refused := {each.text: each for each in checks if each.text in broken.keys() - allowed}:
            told = "".join(self._breach(check, broken[text]) for text, check in refused.items())
            is_key = all(check.is_of_key for check in refused.values())
            way_out = (
                "add the rule {key: true, set_aside: true}"
                if is_key
                else "give the rule set_aside: true"
            )
            raise InputError(f"{told}Correct the source, or {way_out}. {UNCHANGED}")
        if spec.role != "lookup":  # where a row with a blank key could match nothing anyway
            self._draft.notes += [
                f"{counted(rows, 'row')} of {spec.owner} set aside by the rule that {text}. See "
                "the "
                f"table {set_aside_of(spec.owner)}."
                for text, rows in sorted(broken.items())
            ]

    def _breach(self, check: Check, count: int) -> str:
        aside = self._draft.table(set_aside_of(self._spec.table))
        rows = sql.select(aside).where(sql.column(RULE).eq(sql.literal(check.text)))
        leading = list(dict.fromkeys([*self.derivation.declared.key, *check.columns]))
        files = self._stock.loads.names()
        evidence = shown(self._draft.engine, rows, leading, list(self.derivation.own), files)
        verb = "breaks" if count == 1 else "break"
        return (
            f"{counted(count, 'row')} of {self._spec.title} {verb} the rule that "
            f"{check.text}.{evidence}"
        )
