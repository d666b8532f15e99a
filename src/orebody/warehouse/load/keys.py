"""One row for each key: a later file's row replaces an earlier one, and other repeats clash."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.words import counted, listing, quoted
from orebody.table import sql
from orebody.table.duck import Duck
from orebody.warehouse.draft import Draft, Scratch
from orebody.warehouse.load.evidence import UNCHANGED, shown
from orebody.warehouse.load.identity import Identity
from orebody.warehouse.load.rules import KEY_IS_UNIQUE
from orebody.warehouse.schema import LOAD, RULE

_OURS, _THEIRS = "ours", "theirs"
_MOST_HASHES = 30_000_000  # in memory at once
_ROWS, _HASH, _RANK, _SERIES, _CLASHES = "/rows", "/hash", "/rank", "/series", "/clashes"
_IS_CURRENT = "/is current"


@dataclass(frozen=True)
class Standing:
    """A load's place when keys meet. Rows of two series have no order, so they must agree."""

    rank: float
    series: str
    is_current: bool = True


@dataclass(frozen=True, eq=False)
class Verdicts:
    identity: Identity
    lost: Scratch | None = None  # each identity and load that is replaced, or clashes
    replaced: dict[int, int] = field(default_factory=dict)  # rows, by load
    loads: frozenset[int] = frozenset()  # with a row that is replaced or clashes

    def applied(self, rows: exp.Query, names: Sequence[str]) -> exp.Query:
        """The rows that are not replaced, with those that clash marked in `_rule`."""
        if not self.lost:
            return rows
        clashes = sql.column(_CLASHES, _THEIRS)
        rule = sql.cases([(clashes, sql.literal(KEY_IS_UNIQUE))], sql.column(RULE, _OURS))
        picked = (sql.column(name, _OURS) for name in (*names, LOAD))
        same_load = sql.equal(sql.column(LOAD, _OURS), sql.column(LOAD, _THEIRS))
        on = sql.all_of([self.identity.match(_OURS, _THEIRS), same_load])
        query = sql.select(sql.aliased(rows, _OURS), *picked, sql.named(rule, RULE))
        query.join(self.lost.table(_THEIRS), on=on, join_type="left", copy=False)
        return query.where(sql.first_filled(clashes.copy(), exp.true()), copy=False)


def contest(
    draft: Draft,
    identity: Identity,
    names: Sequence[str],
    fresh: exp.Query,
    count: int,
    stored: exp.Query,
    standings: Mapping[int, Standing],
    filtered: tuple[exp.Query, exp.Query] | None,
) -> Verdicts:
    """Settles the keys that `count` fresh rows share with each other or with stored ones.

    `filtered` are the keys that a recipe removed, fresh and stored.
    """
    repeated = (
        [identity.repeated(fresh)] if _may_repeat(draft.engine, identity, fresh, count) else []
    )
    meetings = [(stored, fresh)]
    if filtered:
        meetings += [(stored, filtered[0]), (sql.stacked(filtered), fresh)]
    met = (
        sql.select(sql.aliased(identity.among(*pair), _OURS), *identity.columns())
        for pair in meetings
    )
    contested = draft.scratch(sql.stacked([*repeated, *met]))
    if not contested.rows:
        return Verdicts(identity)
    rivals = identity.among(sql.stacked([fresh, stored]), sql.select(contested.table()))
    by_load: exp.Query = sql.select(
        sql.aliased(rivals, _OURS),
        *identity.columns(),
        sql.column(LOAD),
        sql.named(sql.count_rows(), _ROWS),
        sql.named(exp.Min(this=sql.hashed(list(map(sql.column, names)))), _HASH),
    ).group_by(*identity.columns(), sql.column(LOAD))

    if filtered:
        voided = identity.among(sql.stacked(filtered), sql.select(contested.table()))
        nothing = sql.column(LOAD), sql.literal(0), exp.null()
        by_load = sql.stacked(
            [by_load, sql.select(sql.aliased(voided, _OURS), *identity.columns(), *nothing)]
        )
    is_live = sql.column(_ROWS) > sql.literal(0)

    def of_all(function: type[exp.AggFunc], name: str, counted: sql.Node) -> sql.Node:
        return sql.over(
            function(this=sql.cases([(counted.copy(), sql.column(name))])), identity.columns()
        )

    def differ(name: str) -> sql.Node:
        is_counted = sql.all_of([is_live, sql.column(_IS_CURRENT)])
        return of_all(exp.Min, name, is_counted) < of_all(exp.Max, name, is_counted)

    disagree = sql.first_filled(sql.all_of([differ(_SERIES), differ(_HASH)]), exp.false())
    clashes = sql.any_of([sql.column(_ROWS) > sql.literal(1), disagree])
    in_series = sql.over(
        exp.Max(this=sql.column(_RANK)), [*identity.columns(), sql.column(_SERIES)]
    )
    is_outranked = [sql.column(_RANK) < top for top in (of_all(exp.Max, _RANK, is_live), in_series)]
    picked = *identity.columns(), sql.column(LOAD), sql.column(_ROWS), sql.named(clashes, _CLASHES)
    losers = sql.select(sql.aliased(by_load, _OURS), *picked)
    losers.join(sql.table("/standings"), using=[sql.name(LOAD)], copy=False)
    losers.qualify(sql.all_of([is_live, sql.any_of([clashes.copy(), *is_outranked])]), copy=False)
    places = pl.DataFrame(
        [(load, each.rank, each.series, each.is_current) for load, each in standings.items()],
        {LOAD: pl.Int32, _RANK: pl.Float64, _SERIES: pl.String, _IS_CURRENT: pl.Boolean},
        orient="row",
    )
    path = draft.scratch_path()
    lost = Scratch(path, draft.engine.with_frame("/standings", places).write_parquet(losers, path))
    sums = sql.select(
        lost.table(), sql.column(LOAD), sql.column(_CLASHES), exp.Sum(this=sql.column(_ROWS))
    )
    found = draft.engine.fetch(sums.group_by(sql.column(LOAD), sql.column(_CLASHES))).rows()
    replaced = {load: int(rows) for load, is_clash, rows in found if not is_clash}
    return Verdicts(identity, lost, replaced, frozenset(load for load, *_ in found))


def _may_repeat(engine: Duck, identity: Identity, rows: exp.Query, count: int) -> bool:
    """Sorting hashes rules repeats out in a fraction of the time that grouping takes."""
    rounds = -(-count // _MOST_HASHES)
    hashed = sql.hashed(identity.columns())
    for turn in range(rounds):
        query = sql.select(sql.aliased(rows, _OURS), hashed)
        if rounds > 1:
            query = query.where((hashed % rounds).eq(turn))
        hashes, end = np.empty(min(count, int(1.1 * _MOST_HASHES)), np.uint64), 0
        for batch in engine.batches(query):
            if end + batch.height > len(hashes):
                return True  # only repeats can crowd one round so
            hashes[end : end + batch.height] = batch.to_series()
            end += batch.height
        (hashes := hashes[:end]).sort()
        if (hashes[1:] == hashes[:-1]).any():
            return True
    return False


def refuse_clashes(
    draft: Draft,
    verdicts: Verdicts,
    rows: exp.Query,
    names: Sequence[str],
    files: Mapping[int, str],
    title: str,
) -> None:
    if not verdicts.lost:
        return
    clashing = sql.select(verdicts.lost.table()).where(sql.column(_CLASHES))
    most = sql.select(sql.aliased(clashing, _OURS), exp.Max(this=sql.column(_ROWS)))
    if not (most_in_one_file := draft.engine.fetch(most).item()):
        return
    if most_in_one_file == 1:
        way_out = (
            "The files disagree, and their names do not say which is newer. If they are different "
            "things, add a column that tells them apart to the key. If the later name should win, "
            "say later_wins: true on the source."
        )
    elif verdicts.identity.dated_by:
        way_out = "These versions disagree on one date. Correct them."
    elif title.startswith("lookup"):
        way_out = "Correct them, match on more columns, or add a dedupe step to its source."
    else:
        way_out = "Correct them, change the key, or add the rule {key: true, set_aside: true}."
        if title.startswith("dimension"):
            way_out += " If they are versions, date them with history: {changed_at: COLUMN}."
    identity = verdicts.identity
    for name in identity.key:
        if note := next((each for each in draft.notes if each.startswith(f"In {name}, '")), None):
            way_out += f" {note} If letter case matters, say kind: {{{name}: identifier}}."
    refuse_repeats(draft, identity, identity.among(rows, clashing), names, files, title, way_out)


def refuse_repeats(
    draft: Draft,
    identity: Identity,
    rows: exp.Query,
    names: Sequence[str],
    files: Mapping[int, str],
    title: str,
    way_out: str,
) -> None:
    """Raises if any identity is on more than one of these rows."""
    repeated = identity.repeated(rows)
    counts = repeated.select(sql.count_rows(), sql.over(sql.count_rows(), []))
    first = draft.engine.fetch(counts.order_by(*identity.columns()).limit(1))
    if first.is_empty():
        return
    *values, count, keys = first.row(0)
    example = listing(
        f"{name} {quoted(value)}" for name, value in zip(identity.names, values, strict=True)
    )
    others = f", and {counted(keys - 1, 'other key')} repeat{'s' * (keys == 2)}" if keys > 1 else ""
    evidence = shown(draft.engine, identity.among(rows, repeated), identity.names, names, files)
    raise InputError(
        f"The key of {title} is not unique: {example} is on {count:,} rows{others}.{evidence}"
        f"{way_out} {UNCHANGED}"
    )
