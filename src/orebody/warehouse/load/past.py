"""Settling a table's past rows: which stay, which go, and when the user must say."""

from collections import Counter
from collections.abc import Collection

from sqlglot import exp

from orebody.core.errors import SettingError
from orebody.core.words import counted, listing
from orebody.table import sql
from orebody.warehouse.load.departures import HAS_LEFT, STAYS, ByContent, ByFileShape, ByKey, judged
from orebody.warehouse.load.evidence import UNCHANGED, shown
from orebody.warehouse.load.guards import require_comparable
from orebody.warehouse.load.keys import Verdicts, refuse_repeats
from orebody.warehouse.load.stock import Stock
from orebody.warehouse.schema import LOAD, RULE


class Past:
    """`staying` counts the rows that stay, by load, and `deleted` those that left and go."""

    def __init__(self, stock: Stock, verdicts: Verdicts) -> None:
        self._stock = stock
        require_comparable(stock)
        self._matching = self._by_key() if stock.identity.key else self._by_content()
        self.staying: Counter[int] = Counter()
        self.deleted = 0
        flags = [sql.column(name) for name in (LOAD, HAS_LEFT, STAYS)]
        rows = verdicts.applied(self._judged(stock.past), [*stock.columns, HAS_LEFT, STAYS])
        counts = sql.select(sql.aliased(rows, "past"), *flags, sql.count_rows()).group_by(*flags)
        undecided: Counter[int] = Counter()
        for load, has_left, stays, count in stock.draft.engine.fetch(counts).iter_rows():
            self.staying[load] += count if stays else 0
            self.deleted += count if has_left and not stays else 0
            if has_left and stock.keep(load) is None:
                undecided[load] += count
        if undecided:
            raise self._question(undecided)
        if stock.identity.key and stock.spec.settings != stock.earlier.settings:
            self._require_unique()

    def rows(self, loads: Collection[int]) -> exp.Select:
        """Those that stay."""
        picked = map(sql.column, (*self._stock.types, LOAD))
        return sql.select(sql.aliased(self._judged(loads), "past"), *picked).where(
            sql.column(STAYS)
        )

    def _judged(self, loads: Collection[int]) -> exp.Select:
        stock = self._stock
        rows = self._matching.unmatched(stock.stored_rows(loads), loads)
        current = sql.stacked([stock.fresh_rows(stock.fresh), stock.stored_rows(stock.steady)])
        keep = {load: stock.keep(load) for load in loads}
        return judged(rows, keep, stock.identity, current, set(loads) - set(stock.departing))

    def _by_key(self) -> ByKey:
        stock = self._stock
        fresh, filtered = stock.fresh_rows(stock.fresh), stock.filtered.fresh(stock.new)
        return ByKey(stock.identity, fresh, filtered, set(stock.past) & stock.standings.keys())

    def _by_content(self) -> ByFileShape:
        """Each stored row by the columns that its own file and the new ones all have."""
        stock = self._stock
        new = stock.fresh - stock.stored.keys()
        offered = {name for each in stock.spellings for name in each.values()}
        shared = (stock.stored_names.keys() & offered).difference(*map(self._lacking, new))
        shapes: dict[tuple[str, ...], list[int]] = {}
        for load in stock.past:
            held = shared - self._lacking(load)
            shapes.setdefault(tuple(name for name in stock.columns if name in held), []).append(
                load
            )
        origins = {load: stock.source_of(load).name for load in (*stock.past, *new)}
        groups, rows = [], stock.fresh_rows(new)
        for names in sorted(shapes, key=len, reverse=True):
            past = stock.stored_rows(shapes[names])
            groups.append((shapes[names], ByContent.of(stock.draft, past, rows, names, origins)))
            if len(groups) < len(shapes):  # a new row replaces one stored row at most
                spent = ByContent.of(stock.draft, rows, past, names, origins)
                rows = sql.select(stock.draft.scratch(spent.unmatched(rows, new)).table())
        return ByFileShape(groups)

    def _lacking(self, load: int) -> set[str | None]:
        """The columns of its source that a load's file did not have."""
        stock, about = self._stock, self._stock.loads.known[load]
        return {
            spelled.get(name)
            for source, spelled in zip(stock.sources, stock.spellings, strict=True)
            if (about.source, about.shaping) == (source.name, source.shaping)
            for name in source.state.raw.keys() - set(about.columns)
        }

    def _require_unique(self) -> None:
        """Under a new key, kept rows may clash with each other."""
        stock = self._stock
        rows = sql.select(sql.aliased(self.rows(stock.past), "kept")).where(
            sql.is_null(sql.column(RULE))
        )
        way_out = "These rows were kept from earlier builds. Choose a key that tells them apart."
        files, names = stock.loads.names(), list(stock.columns)
        refuse_repeats(stock.draft, stock.identity, rows, names, files, stock.spec.title, way_out)

    def _question(self, left: Counter[int]) -> SettingError:
        stock, first = self._stock, next(iter(left))
        spec, files, source = stock.spec, stock.loads.names(), stock.source_of(first).name
        is_shown = sql.all_of([sql.column(HAS_LEFT), sql.among(sql.column(LOAD), sorted(left))])
        rows = sql.select(sql.aliased(self._judged(stock.past), "past")).where(is_shown)
        evidence = shown(stock.draft.engine, rows, stock.identity.names, list(stock.columns), files)
        count = counted(left.total(), "row")
        if (gone := stock.loads.known[first].source) != source:
            return SettingError(
                f"The {spec.title} has {count} of the source {gone}, which it no longer "
                f"lists.{evidence}Put that back, or let them go: build once with keep: false on "
                f"{gone}, or run build --drop {spec.owner}. {UNCHANGED}",
                *spec.keys,
            )
        return SettingError(
            f"{count} of {spec.title} {'has' if left.total() == 1 else 'have'} left "
            f"{listing(dict.fromkeys(files[load] for load in left))}.{evidence}"
            f"On the source {source}, say keep: true if such rows should stay (a rolling "
            f"export), or keep: false if they should go (a mirror).{self._remark()} {UNCHANGED}",
            "sources",
            source,
        )

    def _remark(self) -> str:
        stock = self._stock
        if not stock.identity.key:
            return " Without a key, an edited row has left too, and keeping it counts it twice."
        blank = sql.select(sql.aliased(stock.fresh_rows(stock.fresh), "fresh"), sql.count_rows())
        count = stock.draft.engine.fetch(
            blank.where(exp.Not(this=stock.identity.is_filled()))
        ).item()
        return (
            f" But first fill the key, which is blank in {counted(count, 'row')}." if count else ""
        )
