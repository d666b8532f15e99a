"""Random questions to random stars, answered with aggregates, without them, and by loops.

python -m tests.cube.random_stars --queries 20000
"""

import argparse
import json
import math
import random
import tempfile
from collections import Counter
from datetime import date, timedelta
from fractions import Fraction
from itertools import combinations, product
from pathlib import Path

import polars as pl

import orebody as ob
from tests.cube import naive

MEASURES = {
    "revenue": {"sum": "units * price"},
    "units": {"sum": "units"},
    "lines": {"count": "*"},
    "mean_price": {"mean": "price"},
    "lowest": {"min": "price"},
    "web": {"sum": "units", "where": "channel=web"},
    "per_unit": {"formula": "revenue / units"},
    "regions": {"distinct": "region"},
    "stock": {"last": "price", "per": "store"},
    "buyers": {"distinct": "buyer"},
    "weight": {"sum": "weight"},
    "middle": {"median": "price"},
    "p90": {"percentile": "price", "at": 90},
}
LEVELS = ["region", "store", "channel", "kind", "year", "quarter", "month"]
OVER_TIME = [
    "ytd",
    "running",
    "moving3",
    "previous",
    "change",
    "growth",
    "last_year",
    "growth_on_year",
]
_OTHERS = "Others"


class Star:
    """Blanks everywhere, many ties, stores with a history, facts of no store, and two builds."""

    def __init__(self, folder, seed):
        self.rng = rng = random.Random(seed)
        days = [date(2023, 1, 1) + timedelta(rng.randrange(900)) for _ in range(30)]

        def maybe(value):
            return None if rng.random() < 0.08 else value

        self.versions = {
            (store, rng.choice(days)): maybe(rng.choice("NSE"))
            for store in range(1, 6)
            for _ in range(3)
        }
        self.facts = [
            {"sold": maybe(rng.choice(days)), "store": maybe(rng.randint(1, 6)),
             "kind": rng.choice("abc"), "channel": maybe(rng.choice(["web", "shop"])),
             "buyer": maybe(rng.randint(1, 30)), "units": rng.randint(0, 2), "weight": rng.random(),
             "price": maybe(rng.choice([5, 5, -150, rng.randint(1, 999)]) / 100)}
            for _ in range(rng.choice([40, 200]))
        ]  # fmt: skip
        starts = {(rng.randint(1, 5), rng.choice(days).replace(day=1)) for _ in range(30)}
        self.targets = [
            {"store": store, "sold": day, "target": rng.randint(1, 9)}
            for store, day in sorted(starts)
        ]
        self.project = self._built(folder)
        for row in self.facts + self.targets:
            row |= naive.periods_of(row["sold"]) | {"region": self._region(row), "factor": 1}
            row["price"] = row.get("price") and Fraction(str(row["price"]))

    def _built(self, folder):
        shapes = [self.rng.sample(LEVELS, self.rng.randint(1, 4)) for _ in range(4)]
        shapes.append(["day", "store", "region", "channel"])
        star = {"date": "sold", "dimensions": ["shop"]}
        content = {
            "sources": {name: {"path": f"{name}*.csv"} for name in ("sales", "stores", "targets")},
            "dimensions": {
                "shop": {
                    "source": "stores",
                    "key": "store",
                    "attributes": "region",
                    "history": {"changed_at": "since"},
                }
            },
            "cubes": {
                "sales": star | {"source": "sales", "measures": MEASURES, "aggregates": shapes},
                "targets": star | {"source": "targets", "measures": {"target": {"sum": "target"}}},
            },
        }
        (folder / "orebody.yaml").write_text(json.dumps(content))
        versions = [(*key, region) for key, region in self.versions.items()]
        pl.DataFrame(versions, ["store", "since", "region"], orient="row").write_csv(
            folder / "stores.csv"
        )
        pl.DataFrame(self.targets).write_csv(folder / "targets.csv")
        facts = pl.DataFrame(self.facts)
        for number, part in enumerate((facts.head(-10), facts.tail(10))):
            part.write_csv(folder / f"sales-{number}.csv")
            ob.Project(folder).build()
        return ob.Project(folder)

    def _region(self, row):
        own = sorted(key for key in self.versions if key[0] == row["store"])
        begun = [key for key in own if row["sold"] is None or key[1] <= row["sold"]] or own[:1]
        return self.versions[begun[-1]] if own else "Unknown"

    def ask(self):
        """Checks one random question, and says what answered it."""
        rng, query = self.rng, self.project.cube("sales")
        levels = rng.sample(LEVELS, rng.randint(0, 3))
        split = rng.randint(0, len(levels))
        rows, columns = levels[:split], levels[split:]
        plain = rng.sample(list(MEASURES)[: rng.choice([7, 9, 13])], rng.randint(1, 3))
        extra = rng.choice(["", "", "cells", "time", "time", "top", "target", "what_if"])
        names = [*plain, *self._extra_measures(extra, plain[0], levels)]
        filters = []
        for level in rng.sample([*LEVELS, "day"], rng.randint(0, 2)):
            member = rng.choice(self.facts)[level]
            is_date = level in ("day", *naive.PERIODS)
            sign = rng.choice(["=", "!=", ">=", "<="] if is_date and member else ["=", "!="])
            if is_date and extra == "time" and (sign in ("=", ">=") or not member):
                sign = "!=" if not names[-1].startswith(("ytd", "running", "moving")) else sign
            if not (level == "day" and extra == "target"):
                filters.append((level, sign, member))
                query = query.where(f"{level}{sign}{'' if member is None else member}")
        query = query.measure(*names).rows(*rows).columns(*columns)
        totals = rng.choice(["", "totals", "totals", "all"] if extra != "top" else ["", "totals"])
        query = query.data_cube() if totals == "all" else query.totals(bool(totals))
        facts = self.facts
        if extra == "what_if":
            names = ["revenue", "per_unit", "actual:units"]
            query = query.measure(*names).what_if("revenue", 1.25, kind="a")
            names = names[:2]
            facts = [
                fact | {"factor": Fraction(5, 4) if fact["kind"] == "a" else 1} for fact in facts
            ]
        if extra == "top" and rows:
            count = rng.randint(1, 2)
            query = query.top(count, by="units")
            facts = self._with_others(naive.Cube(facts, [], filters, rows, columns), count)
        twin = naive.Cube(facts, self.targets, filters, rows, columns)
        query = self.project.query(query.to_text())
        with_aggregates, without = (
            query.pivot(aggregates=each, cache=False) for each in (True, False)
        )
        table = without.tables["cells"]
        exact = [name for name in table.columns if "weight" not in name]
        pairs = zip(with_aggregates.tables["cells"][exact].rows(), table[exact].rows(), strict=True)
        differing = [pair for pair in pairs if pair[0] != pair[1]]
        assert not differing, (query.to_text(), differing)
        assert without.metrics["answered_from"] == "facts"
        self._compare(table, twin, names, self._groupings(rows, columns, totals), query)
        return "facts" if with_aggregates.metrics["answered_from"] == "facts" else "aggregates"

    def _extra_measures(self, extra, name, levels):
        if extra == "cells" and name not in (
            "weight",
            "middle",
            "p90",
            "mean_price",
            "per_unit",
        ):  # whose ties blur
            return [f"{self.rng.choice(['share', 'share_of_parent', 'rank'])}:{name}"]
        if extra == "time":
            kinds = OVER_TIME if set(levels) & set(naive.PERIODS) else OVER_TIME[:2]
            return [f"{self.rng.choice(kinds)}:{name}"]
        return ["target"] if extra == "target" else []

    @staticmethod
    def _with_others(twin, count):
        *parents, finest = twin.rows
        relabeled = []
        for parent in {tuple(fact[level] for level in parents) for fact in twin.sliced}:
            facts = twin.within(dict(zip(parents, parent, strict=True)))
            units = Counter()
            for fact in facts:
                units[fact[finest]] += fact["units"]
            best = sorted(units, key=lambda member: (-units[member], member is None, member))[
                :count
            ]
            relabeled += [
                fact if fact[finest] in best else fact | {"shown": {finest: _OTHERS}}
                for fact in facts
            ]
        return relabeled

    @staticmethod
    def _groupings(rows, columns, totals):
        levels = rows + columns
        if totals == "all":
            return [each for size in range(len(levels) + 1) for each in combinations(levels, size)]
        if not totals:
            return [levels]
        return [
            rows[:down] + columns[:across]
            for down in range(len(rows) + 1)
            for across in range(len(columns) + 1)
        ]

    def _compare(self, table, twin, names, groupings, query):
        levels = twin.rows + twin.columns

        def key(cell):
            return tuple(
                (level, cell[level] and str(cell[level])) for level in levels if level in cell
            )

        found = {
            key({level: row[level] for level in levels if level not in row["rolled_up"]}): row
            for row in table.to_dicts()
        }
        assert len(found) == table.height, query.to_text()
        for grouping in groupings:
            with_facts = {
                key({level: naive.member(fact, level) for level in grouping})
                for fact in twin.sliced
            }
            assert with_facts <= found.keys(), query.to_text()
            members = [
                {fact[level] for fact in twin.facts + twin.targets if level in fact}
                for level in grouping
            ]
            for cell in _cells(
                grouping,
                members,
                twin,
                is_sparse=not any(":" in name or name == "target" for name in names),
            ):
                row = found.pop(key(cell), {})
                for name in names:
                    ours, theirs = row.get(name), twin.value(name, cell)
                    is_empty = (
                        not twin.within(cell)
                        and ":" in name
                        and not name.startswith(tuple(OVER_TIME))
                    )
                    if not (is_empty or _agree(ours, theirs, name, key(cell) in with_facts)):
                        raise AssertionError(
                            f"{query.to_text()}: {name} at {cell} is {ours}, not {theirs}"
                        )
        for row in found.values():  # a period with no facts at all, reached by a comparison
            cell = {level: row[level] for level in levels if level not in row["rolled_up"]}
            assert ":" in names[-1], query.to_text()
            assert _agree(row[names[-1]], twin.value(names[-1], cell), names[-1], False), (
                query.to_text(),
                row,
            )


def _cells(grouping, members, twin, is_sparse):
    if is_sparse or len(grouping) > 2:
        rows = twin.sliced if is_sparse else twin.facts + twin.targets
        seen = {
            tuple(naive.member(row, level) for level in grouping)
            for row in rows
            if row.keys() >= set(grouping)
        }
        seen = seen if grouping else {()}
    else:
        seen = product(*members)
    return [dict(zip(grouping, each, strict=True)) for each in seen]


def _agree(ours, theirs, name, has_facts):
    if ours is None or theirs is None:
        # Where there are no facts, a count of none and a blank are the same answer.
        is_nothing = not ours and not theirs and name.rpartition(":")[2] in naive.FROM_ZERO
        return ours is theirs or (is_nothing and (not has_facts or ":" in name))
    return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9)


def run(seed, queries):
    with tempfile.TemporaryDirectory() as folder:
        star = Star(Path(folder), seed)
        return Counter(star.ask() for _ in range(queries))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=100)
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + math.ceil(given.queries / 200))
    answered = sum((run(seed, min(200, given.queries)) for seed in seeds), Counter())
    print(
        f"{answered.total():,} queries agree three ways; {answered['aggregates']:,} used "
        "aggregates."
    )
