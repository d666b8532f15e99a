"""Which rows a table will have, of those that are stored and those that were just read."""

from collections import Counter
from collections.abc import Collection

from sqlglot import exp

from orebody.table import sql
from orebody.warehouse.load.keys import Verdicts, contest, refuse_clashes
from orebody.warehouse.load.past import Past
from orebody.warehouse.load.stock import Stock

REPEATS, LATER_FILE = "repeats", "replaced by a later file"


class Landing:
    """`counts` has the rows of each load, in the order to store them."""

    def __init__(self, stock: Stock) -> None:
        self.stock = stock
        self.removed: Counter[str] = Counter()  # fresh rows, by step
        for source in stock.sources:
            self.removed.update(source.removed)
        if stock.fresh and stock.spec.role != "cube":  # it keeps few columns, so rows are alike
            self.removed[REPEATS] = stock.drop_repeats()
        counts = Counter({load: stock.stored[load] for load in stock.steady})
        for piece in stock.pieces:
            counts.update(piece.rows)
        self.verdicts = Verdicts(stock.identity)
        if stock.fresh and stock.identity.key:
            self.verdicts = self._contest(sum(counts[load] for load in stock.fresh))
            replaced = self.verdicts.replaced
            counts.subtract({load: replaced[load] for load in replaced.keys() & counts.keys()})
            self.removed[LATER_FILE] = sum(replaced[load] for load in replaced.keys() & stock.fresh)
        has_news = stock.fresh or any(source.has_changed for source in stock.sources)
        self._past = Past(stock, self.verdicts) if stock.past and has_news else None
        counts.update(
            self._past.staying if self._past else {load: stock.stored[load] for load in stock.past}
        )
        self.deleted = self._past.deleted if self._past else 0
        self.counts = {load: counts[load] for load in (*stock.past, *stock.current) if counts[load]}

    def rows(self, loads: Collection[int]) -> exp.Query:
        """The rows that these loads will have, with `_load` and `_rule`."""
        stock, parts = self.stock, []
        if fresh := stock.fresh & set(loads):
            parts.append(stock.fresh_rows(fresh))
        if steady := stock.steady & set(loads):
            parts.append(stock.stored_rows(steady))
        if past := set(stock.past) & set(loads):
            parts.append(self._past.rows(past) if self._past else stock.stored_rows(past))
        rows = sql.stacked(parts or [stock.fresh_rows(())])
        if self.verdicts.loads.isdisjoint(loads):
            return rows
        return self.verdicts.applied(rows, list(stock.columns))

    def _contest(self, count: int) -> Verdicts:
        stock, names = self.stock, list(self.stock.columns)
        standing = stock.standings.keys() - stock.fresh
        fresh, stored = stock.fresh_rows(stock.fresh), stock.stored_rows(standing)
        filtered = None
        if stock.filtered.fresh_loads or stock.filtered.stored_loads:
            filtered = stock.filtered.fresh(), stock.filtered.stored(standing)
        verdicts = contest(
            stock.draft, stock.identity, names, fresh, count, stored, stock.standings, filtered
        )
        if not stock.spec.sets_keys_aside:
            rows = sql.stacked([fresh, stored])
            refuse_clashes(
                stock.draft, verdicts, rows, names, stock.loads.names(), stock.spec.title
            )
        return verdicts
