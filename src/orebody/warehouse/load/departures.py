"""Stored rows of loads that their source no longer holds: which are replaced, and which stay."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from orebody.table import sql
from orebody.warehouse.draft import Draft, Scratch
from orebody.warehouse.load.identity import Identity
from orebody.warehouse.schema import LOAD, RULE

_OURS, _THEIRS = "ours", "theirs"
_HASH, _ROWS, _SINCE = "/hash", "/rows", "/since"
STAYS, HAS_LEFT = "/stays", "/has left"


@dataclass(frozen=True, eq=False)
class ByKey:
    """A row is replaced by one of its key, even by one that the recipe then removed."""

    identity: Identity
    fresh: exp.Query
    filtered_out: exp.Query
    outranking: Collection[int]  # loads whose rows meet the fresh ones in a contest instead

    def unmatched(self, rows: exp.Query, loads: Collection[int]) -> exp.Query:
        is_outranking = sql.among(sql.column(LOAD), sorted(set(self.outranking) & set(loads)))
        # A row set aside for a blank key can never be matched, and would pile up.
        has_key = sql.any_of([self.identity.is_filled(), sql.is_null(sql.column(RULE))])
        rows = sql.select(sql.aliased(rows, _OURS)).where(has_key)
        plain = self.identity.among(rows.where(exp.Not(this=is_outranking)), self.fresh, False)
        plain = self.identity.among(plain, self.filtered_out, wanted=False)
        return sql.stacked([plain, rows.where(is_outranking.copy())])


@dataclass(frozen=True, eq=False)
class ByContent:
    """Without a key, each new row replaces one stored row that equals it."""

    hashed: sql.Node  # of a row
    matched: Scratch  # the hash of each row that is in both, and how many new rows have it
    surplus: Scratch  # stored rows beyond that many

    @classmethod
    def of(
        cls,
        draft: Draft,
        past: exp.Query,
        new: exp.Query,
        names: Sequence[str],
        origins: Mapping[int, str],
    ) -> "ByContent":
        """`origins` gives each load's source: a row never stands for one of another source."""
        values: list[sql.Node] = [sql.column(name, _OURS) for name in names or [LOAD]]
        for source in sorted(set(origins.values()))[1:]:
            values.append(
                sql.among(
                    sql.column(LOAD, _OURS), (load for load in origins if origins[load] == source)
                )
            )
        hashed = sql.hashed(values)

        def hashes(rows: exp.Query) -> exp.Select:
            return sql.select(sql.aliased(rows, _OURS), sql.named(hashed.copy(), _HASH))

        met = sql.aliased(Identity([_HASH]).among(hashes(new), hashes(past)), _OURS)
        counts = sql.select(met, sql.column(_HASH), sql.named(sql.count_rows(), _ROWS))
        matched = draft.scratch(counts.group_by(sql.column(_HASH)))
        # Numbering equal rows is slow, so it is done only where the stored ones are more.
        both = hashes(past).select(sql.count_rows(), exp.Min(this=sql.column(_ROWS, _THEIRS)))
        on = sql.equal(hashed.copy(), sql.column(_HASH, _THEIRS))
        more = both.join(matched.table(_THEIRS), on=on).group_by(hashed.copy())
        more = more.having(sql.count_rows() > exp.Min(this=sql.column(_ROWS, _THEIRS)))
        more.set("expressions", [more.expressions[0], sql.named(more.expressions[2], _ROWS)])
        turn = sql.over(exp.RowNumber(), [sql.column(_HASH, _THEIRS)], [sql.column(LOAD)])
        rows = sql.select(sql.aliased(past, _OURS), sql.all_columns(_OURS))
        rows = rows.join(draft.scratch(more).table(_THEIRS), on=on.copy())
        return cls(hashed, matched, draft.scratch(rows.qualify(turn > sql.column(_ROWS, _THEIRS))))

    def unmatched(self, rows: exp.Query, loads: Collection[int]) -> exp.Query:
        on = sql.equal(self.hashed.copy(), sql.column(_HASH, _THEIRS))
        alone = sql.select(sql.aliased(rows, _OURS), sql.all_columns(_OURS))
        alone.join(self.matched.table(_THEIRS), on=on, join_type="anti", copy=False)
        surplus = sql.select(self.surplus.table()).where(sql.among(sql.column(LOAD), sorted(loads)))
        return sql.stacked([alone, surplus])


@dataclass(frozen=True, eq=False)
class ByFileShape:
    """A row from before its export gained a column is matched without that column."""

    groups: Sequence[tuple[Collection[int], ByContent]]

    def unmatched(self, rows: exp.Query, loads: Collection[int]) -> exp.Query:
        parts = []
        for own, matching in self.groups:
            alike = sql.select(sql.aliased(rows.copy(), _OURS))
            alike = alike.where(sql.among(sql.column(LOAD), sorted(own)))
            parts.append(matching.unmatched(alike, loads))
        return sql.stacked(parts)


def judged(
    rows: exp.Query,
    keep: Mapping[int, bool | None],
    identity: Identity,
    current: exp.Query,
    settled: Collection[int],
) -> exp.Select:
    """Unmatched rows, with whether each has left its source and whether it stays all the same.

    A version from before all that the source now has of its member is history: it has not left.
    That holds for good, so for all in the `settled` loads. A member that leaves keeps its versions.
    """
    is_loaded = sql.is_null(sql.column(RULE, _OURS))
    is_kept = sql.among(sql.column(LOAD, _OURS), sorted(load for load in keep if keep[load]))
    query = sql.select(sql.aliased(rows, _OURS), sql.all_columns(_OURS))
    if not identity.dated_by:
        return query.select(sql.named(is_loaded, HAS_LEFT), sql.named(is_kept, STAYS))

    def began(table: str) -> sql.Node:
        return sql.first_filled(sql.column(identity.dated_by or "", table), sql.literal(date.min))

    member = Identity(identity.key)
    earliest = sql.select(
        sql.aliased(current, _THEIRS),
        *member.columns(),
        sql.named(exp.Min(this=began(_THEIRS)), _SINCE),
    ).group_by(*member.columns())
    is_earlier = sql.any_of(
        [began(_OURS) < sql.column(_SINCE), sql.among(sql.column(LOAD, _OURS), sorted(settled))]
    )
    has_left = sql.all_of([is_loaded, exp.Not(this=sql.first_filled(is_earlier, exp.false()))])
    is_history = sql.all_of([is_loaded.copy(), sql.first_filled(is_earlier.copy(), exp.true())])
    query = query.select(
        sql.named(has_left, HAS_LEFT), sql.named(sql.any_of([is_kept, is_history]), STAYS)
    )
    return query.join(
        sql.aliased(earliest, _THEIRS), on=member.match(_OURS, _THEIRS), join_type="left"
    )
