"""What a row gains on its way in: looked-up columns, its members' keys, and a rule it breaks."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from sqlglot import exp

from orebody.table import sql
from orebody.table.kinds import named_as_code
from orebody.warehouse.columns import Columns, StoredColumn, engine_types
from orebody.warehouse.definition import Cube, Dimension
from orebody.warehouse.load.rules import KEY_IS_UNIQUE, ROW, Check, found_in
from orebody.warehouse.load.spec import lookup_table
from orebody.warehouse.schema import KEY, LOAD, RULE, UNKNOWN_KEY, VALID_FROM, VALID_TO, key_to
from orebody.warehouse.state import digest_of
from orebody.warehouse.tables import StoredTables

_LAST_FACT = date(9999, 12, 30)
_OWN = "own"


@dataclass(frozen=True, eq=False)
class Derivation:
    stored: StoredTables
    declared: Cube | Dimension
    own: Columns
    looked_up: Columns
    tables: Mapping[str, Columns]  # of the lookups and the dimensions
    dimensions: Mapping[str, Dimension]  # with a key, that this table points to
    checks: Sequence[Check]
    _case_blind: dict[str, bool] = field(default_factory=dict)

    @property
    def lookup_tables(self) -> dict[str, str]:
        return {name: lookup_table(name, each) for name, each in self.declared.lookups.items()}

    @property
    def stored_names(self) -> list[str]:
        return [*self.own, *self.looked_up, *map(key_to, self.dimensions), LOAD]

    @property
    def digest(self) -> str:
        """Of all that, once changed, needs every stored row to be derived again."""
        return digest_of(
            self.declared.model_dump(include={"key", "lookups", "rules", "dimensions", "date"}),
            {name: (each.key, each.history) for name, each in self.dimensions.items()},
            list(engine_types(self.own | self.looked_up).items()),
        )

    def rows(self, own: exp.Query, carried: Sequence[str] = ()) -> exp.Select:
        """Each of these rows once, with the stored columns, `_rule`, and those `carried` along."""
        joined = self._joined(own, self.dimensions, [RULE, *carried])
        was_repeated = sql.column(RULE, ROW).eq(KEY_IS_UNIQUE)
        broken: list[tuple[sql.Node, sql.Node]] = [(was_repeated, sql.literal(KEY_IS_UNIQUE))]
        broken += [(check.is_broken.copy(), sql.literal(check.text)) for check in self.checks]
        picked = (sql.column(name, ROW) for name in (*self.stored_names, *carried))
        return sql.select(sql.aliased(joined, ROW), *picked, sql.named(sql.cases(broken), RULE))

    def stale_loads(
        self, files: Sequence[sql.Node], has_changed: Callable[[str], bool]
    ) -> set[int]:
        """The loads in these files whose rows would now gain something else."""
        changed = [name for name in self.dimensions if has_changed(name)]
        is_all = any(map(has_changed, self.lookup_tables.values()))
        if not (changed or is_all):
            return set()
        names = [*self.looked_up, *map(key_to, self.dimensions), RULE]
        names = names if is_all else list(map(key_to, changed))
        carried = [f"was/{name}" for name in names]
        stale = set()
        for rows in files:
            before = map(sql.named, map(sql.column, names), carried)
            stored = sql.select(rows, *map(sql.column, (*self.own, LOAD, RULE)), *before)
            now = self.rows(stored, carried) if is_all else self._joined(stored, changed, carried)
            differs = [
                exp.NullSafeNEQ(this=sql.column(new), expression=sql.column(old))
                for new, old in zip(names, carried, strict=True)
            ]
            query = sql.select(sql.aliased(now, "now"), sql.column(LOAD)).where(sql.any_of(differs))
            stale |= set(self.stored.engine.fetch(query.distinct()).to_series())
        return stale

    def _ignores_case(self, name: str, types: Columns) -> bool:
        """Each source settles on its own spelling of a word, so `ACME` must find `Acme`.

        Not so for codes, nor where two members differ only in case.
        """
        assert isinstance(self.declared, Cube)
        key, theirs = self.dimensions[name].key, self.tables[name]
        columns = [
            *((each, types[each]) for each in self.declared.dimensions[name]),
            *((each, theirs[each]) for each in key),
        ]
        if any(
            about.type != "text" or about.kind == "identifier" or named_as_code(each)
            for each, about in columns
        ):
            return False
        if name not in self._case_blind:
            exact, folded = (
                exp.Count(this=exp.Distinct(expressions=[sql.hashed(each)]))
                for each in (
                    list(map(sql.column, key)),
                    [exp.Lower(this=sql.column(each)) for each in key],
                )
            )
            counts = self.stored.engine.fetch(
                sql.select(sql.aliased(known_members(self.stored, name), name), exact, folded)
            ).row(0)
            self._case_blind[name] = counts[0] == counts[1]
        return self._case_blind[name]

    def _joined(
        self, own: exp.Query, dimensions: Collection[str], carried: Sequence[str]
    ) -> exp.Select:
        values: dict[str, sql.Node] = {
            name: sql.column(name, _OWN) for name in (*self.own, LOAD, *carried)
        }
        types = self.own | self.looked_up
        joins = []
        for name, table in self.lookup_tables.items():
            lookup, theirs = self.declared.lookups[name], self.tables[table]
            alias = f"lookup/{name}"
            matches = [
                _match(values[ours], types[ours], sql.column(other, alias), theirs[other])
                for ours, other in lookup.on.items()
            ]
            joins.append((self.stored.table(table, alias), matches))
            values |= {new: sql.column(old, alias) for old, new in lookup.columns.items()}
            values[found_in(name)] = sql.is_filled(sql.column(LOAD, alias))
        for name in dimensions:
            assert isinstance(self.declared, Cube)
            dimension, theirs, alias = self.dimensions[name], self.tables[name], f"member/{name}"
            matches = [
                _match(values[ours], types[ours], sql.column(other, alias), theirs[other])
                for ours, other in zip(self.declared.dimensions[name], dimension.key, strict=True)
            ]
            members = known_members(self.stored, name)
            if self._ignores_case(name, types):
                matches = [
                    sql.equal(*(exp.Lower(this=side) for side in each.iter_expressions()))
                    for each in matches
                ]
            if dimension.history and self.declared.date:
                members = _spans(members, dimension)
                # A fact without a date belongs to the last version.
                when = sql.first_filled(values[self.declared.date].copy(), sql.literal(_LAST_FACT))
                matches.append(exp.GTE(this=when, expression=sql.column(VALID_FROM, alias)))
                matches.append(exp.LT(this=when.copy(), expression=sql.column(VALID_TO, alias)))
            joins.append((sql.aliased(members, alias), matches))
            key = sql.first_filled(sql.column(KEY, alias), sql.literal(UNKNOWN_KEY))
            values[key_to(name)] = sql.cast(key, "int")
        query = sql.select(sql.aliased(own, _OWN), *map(sql.named, values.values(), values))
        for other, matches in joins:
            query.join(other, on=sql.all_of(matches), join_type="left", copy=False)
        return query


def known_members(stored: StoredTables, dimension: str) -> exp.Select:
    """A dimension's table without its Unknown member."""
    return sql.select(stored.table(dimension)).where(sql.column(KEY).neq(UNKNOWN_KEY), copy=False)


def _match(
    ours: sql.Node, our_type: StoredColumn, theirs: sql.Node, their_type: StoredColumn
) -> sql.Node:
    if our_type.holds == their_type.holds:
        return sql.equal(ours.copy(), theirs)
    return sql.equal(sql.cast(ours.copy(), "text"), sql.cast(theirs, "text"))


def _spans(versions: exp.Select, dimension: Dimension) -> exp.Select:
    """The dates that each version takes. They leave no gap, before the first or after the last."""
    key, began = list(map(sql.column, dimension.key)), sql.column(VALID_FROM)
    is_first = sql.over(exp.RowNumber(), key, [began]).eq(1)
    start = sql.cases([(is_first, sql.literal(date.min))], began)
    end = sql.first_filled(sql.over(exp.Lead(this=began), key, [began]), sql.literal(date.max))
    bounds = sql.named(start, VALID_FROM), sql.named(end, VALID_TO)
    return sql.select(sql.aliased(versions, "versions"), *key, sql.column(KEY), *bounds)
