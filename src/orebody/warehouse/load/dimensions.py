"""A keyed dimension's table, from its rows and from the table that it had before.

A member, or with history a version, keeps its surrogate key for as long as it stays.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sqlglot import exp

from orebody.table import sql
from orebody.warehouse.columns import Columns, engine_types, successors, united
from orebody.warehouse.definition import Dimension
from orebody.warehouse.draft import Draft
from orebody.warehouse.load.derivation import known_members
from orebody.warehouse.load.identity import Identity
from orebody.warehouse.load.naming import instant_of
from orebody.warehouse.load.table import Loaded
from orebody.warehouse.schema import CURRENT, KEY, LOAD, VALID_FROM, VALID_TO, rows_table
from orebody.warehouse.state import TableState, digest_of

_NOW, _BEFORE = "now", "before"
_IS_PRESENT, _LEFT_AT, _INSTANT = "/present", "/left at", "/instant"


def identity_digest(dimension: Dimension) -> str:
    """Versions can be carried over only while this stays the same."""
    return digest_of(
        [name.casefold() for name in dimension.key],
        dimension.history is True,
        bool(dimension.history),
    )


def load_members(
    draft: Draft, name: str, rows: Loaded, earlier: TableState, timezone: str | None
) -> TableState:
    dimension = rows.declared
    assert isinstance(dimension, Dimension)
    settings = identity_digest(dimension)
    columns = {level: rows.columns[level] for level in dimension.levels}
    continues = settings == earlier.settings and name in draft.files
    stored_names = successors(earlier.columns, columns) if continues else {}
    if dimension.history is True:  # past versions hold values of their own
        columns = united(
            [{now: earlier.columns[then] for now, then in stored_names.items()}, columns]
        )
    derivation = digest_of(engine_types(columns), dimension.levels, rows.present)
    state = replace(earlier, settings=settings, derivation=derivation, columns=columns)
    if continues and derivation == earlier.derivation and not draft.has_changed(rows_table(name)):
        return state
    now = draft.now.astimezone(ZoneInfo(timezone or "UTC")).replace(tzinfo=None)
    members = _Members(draft, name, dimension, rows, columns, stored_names, now, earlier.last_key)
    draft.files[name] = [draft.store(members.query())]
    last = draft.engine.fetch(sql.select(draft.table(name), exp.Max(this=sql.column(KEY)))).item()
    state = replace(state, last_key=max(earlier.last_key, last or 0))
    if dimension.history is not True:
        return replace(state, kept=0)
    past = sql.select(draft.table(name), sql.count_rows()).where(exp.Not(this=sql.column(CURRENT)))
    return replace(state, kept=draft.engine.fetch(past).item())


@dataclass(frozen=True, eq=False)
class _Members:
    draft: Draft
    name: str
    dimension: Dimension
    rows: Loaded
    columns: Columns
    stored_names: Mapping[str, str]  # in the earlier table; none, if there is none to carry on from
    now: datetime
    last_key: int  # no key is given twice, even after its member has gone

    def query(self) -> exp.Select:
        if self.dimension.history is True:
            rows = self._dated_by_build()
        elif self.dimension.changed_at:
            rows = self._with_keys(self._dated_by_source(self.dimension.changed_at), VALID_FROM)
        else:
            rows = self._with_keys(self._current(), None)
        dates = [VALID_FROM, VALID_TO, CURRENT] if self.dimension.history else []
        names = [*self.columns, KEY, *dates]
        return sql.select(sql.aliased(rows, _NOW), *map(sql.column, names)).order_by(
            sql.column(KEY)
        )

    def _levels(self, held: Mapping[str, str]) -> list[sql.Node]:
        return [
            sql.named(column.cast(sql.column(held[name]) if name in held else exp.null()), name)
            for name, column in self.columns.items()
        ]

    def _current(self) -> exp.Select:
        held = {name: name for name in self.dimension.levels}
        return sql.select(self.draft.table(rows_table(self.name)), *self._levels(held))

    def _before(self) -> exp.Select:
        """The earlier table's rows; none, if there is no such table."""
        dates = [VALID_FROM, VALID_TO, CURRENT] if self.dimension.history else []
        if not self.stored_names:
            types = {KEY: "int", VALID_FROM: "timestamp", VALID_TO: "timestamp", CURRENT: "boolean"}
            blanks = (sql.named(sql.cast(exp.null(), types[name]), name) for name in (KEY, *dates))
            return exp.select(*self._levels({}), *blanks).limit(0)
        held = self.stored_names
        if self.dimension.history is not True:  # only its keys are of use
            held = {name: held[name] for name in self.dimension.key if name in held}
        members = sql.aliased(known_members(self.draft, self.name), _BEFORE)
        return sql.select(members, *self._levels(held), *map(sql.column, (KEY, *dates)))

    def _new_key(self, order: list[sql.Node]) -> sql.Node:
        start = sql.literal(self.last_key)
        return sql.cast(exp.Add(this=start, expression=sql.over(exp.RowNumber(), [], order)), "int")

    def _with_keys(self, rows: exp.Select, dated_by: str | None) -> exp.Select:
        identity = Identity(self.dimension.key, dated_by)
        old = sql.column(KEY, _BEFORE)
        key = sql.first_filled(old, self._new_key([old.copy(), *identity.columns(_NOW)]))
        query = sql.select(sql.aliased(rows, _NOW), sql.all_columns(_NOW), sql.named(key, KEY))
        before = sql.aliased(self._before(), _BEFORE)
        return query.join(before, on=identity.match(_NOW, _BEFORE), join_type="left")

    def _dated_by_source(self, changed_at: str) -> exp.Select:
        """A row that repeats the one before it begins no version."""
        member = Identity(self.dimension.key)

        def over(function: sql.Node, date: str | None, table: str | None = None) -> sql.Node:
            return sql.over(
                function, member.columns(table), [sql.column(date, table)] if date else []
            )

        is_present = exp.Max(this=sql.among(sql.column(LOAD), self.rows.present))
        instant = instant_of(changed_at, self.rows.columns)
        changes: list[sql.Node] = [over(exp.RowNumber(), instant).eq(1)]
        changes += [
            exp.NullSafeNEQ(
                this=sql.column(name), expression=over(exp.Lag(this=sql.column(name)), instant)
            )
            for name in self.dimension.levels
        ]
        versions = self._current().select(
            sql.named(over(exp.Max(this=sql.column(changed_at)), instant), VALID_FROM),
            sql.named(sql.column(instant), _INSTANT),
            sql.named(over(is_present, None), _IS_PRESENT),
        )
        # In the hour that comes twice, a version can be overtaken at its own local time.
        rivals = [*member.columns(), sql.column(VALID_FROM)]
        is_last = sql.is_null(
            sql.over(exp.Lead(this=sql.literal(1)), rivals, [sql.column(_INSTANT)])
        )
        versions = sql.select(sql.aliased(versions.qualify(sql.any_of(changes)), _NOW)).qualify(
            is_last
        )
        gone = sql.select(
            sql.aliased(self._before(), _BEFORE),
            *member.columns(),
            sql.named(exp.Max(this=sql.column(VALID_TO)), _LEFT_AT),
        )
        gone = gone.group_by(*member.columns()).having(
            exp.Not(this=exp.Max(this=sql.column(CURRENT)))
        )
        following = over(exp.Lead(this=sql.column(VALID_FROM)), VALID_FROM, _NOW)
        left_at = self.rows.columns[changed_at].cast(
            sql.first_filled(sql.column(_LEFT_AT), sql.literal(self.now))
        )
        has_left = exp.Not(this=sql.column(_IS_PRESENT))
        ends = sql.first_filled(following, sql.cases([(has_left, left_at)]))
        picked = (
            sql.all_columns(_NOW),
            sql.named(ends, VALID_TO),
            sql.named(sql.is_null(ends.copy()), CURRENT),
        )
        return sql.select(sql.aliased(versions, _NOW), *picked).join(
            sql.aliased(gone, _BEFORE), on=member.match(_NOW, _BEFORE), join_type="left"
        )

    def _dated_by_build(self) -> exp.Query:
        """A current version goes on while its member is unchanged, and otherwise ends now."""
        before, member = sql.aliased(self._before(), _BEFORE), Identity(self.dimension.key)
        moments = exp.Max(this=sql.first_filled(sql.column(VALID_TO), sql.column(VALID_FROM)))
        latest = self.draft.engine.fetch(sql.select(before.copy(), moments)).item()
        # Clocks go back, but versions must not.
        now = sql.literal(max(self.now, latest + timedelta(microseconds=1)) if latest else self.now)
        compared = [name for name in self.dimension.levels if name in self.stored_names]
        is_same = sql.all_of(
            [
                member.match(_NOW, _BEFORE),
                sql.column(CURRENT, _BEFORE),
                *(sql.same(sql.column(name, _NOW), sql.column(name, _BEFORE)) for name in compared),
            ]
        )
        goes_on = sql.is_filled(sql.column(self.dimension.key[0], _NOW))
        values = [
            sql.named(sql.first_filled(sql.column(name, _NOW), sql.column(name, _BEFORE)), name)
            for name in self.columns
        ]
        ends = sql.cases([(exp.Not(this=goes_on), sql.first_filled(sql.column(VALID_TO), now))])
        current = sql.aliased(self._current(), _NOW)
        old = sql.select(
            before,
            *values,
            *map(sql.column, (KEY, VALID_FROM)),
            sql.named(ends, VALID_TO),
            sql.named(goes_on.copy(), CURRENT),
        ).join(current, on=is_same, join_type="left")
        new = sql.select(
            current.copy(),
            sql.all_columns(_NOW),
            self._new_key(member.columns(_NOW)),
            now.copy(),
            exp.null(),
            exp.true(),
        ).join(before.copy(), on=is_same.copy(), join_type="anti")
        return sql.stacked([old, new])
