"""Random questions to a random star, answered by the warehouse and by loops over rows."""

import random
from collections import defaultdict
from datetime import date, timedelta
from fractions import Fraction
from statistics import median

import polars as pl
import pytest

import orebody as ob

PROJECT = """
sources: {sales: {path: sales.csv}, stores: {path: stores.csv}}
dimensions:
  store: {source: stores, key: store, attributes: [region], history: {changed_at: since}}
cubes:
  sales:
    source: sales
    date: sold
    dimensions: [store]
    measures:
      revenue: {sum: units * price}
      units: {sum: units}
      mean_price: {mean: price}
      middle: {median: price}
      buyers: {distinct: buyer}
      lines: {count: "*"}
      per_unit: {formula: revenue / units}
"""
LEVELS = ["region", "store", "channel", "year", "quarter"]


@pytest.fixture(scope="module")
def star(tmp_path_factory):
    rng, folder = random.Random(0), tmp_path_factory.mktemp("star")

    def day():
        return date(2024, 1, 1) + timedelta(rng.randrange(0, 600, 20))

    def maybe(value):
        return None if rng.random() < 0.1 else value

    versions = {(store, day()): maybe(rng.choice("NSE")) for store in range(1, 6) for _ in range(3)}
    facts = [
        {"sold": maybe(day()), "store": maybe(rng.randint(1, 6)),
         "channel": maybe(rng.choice(["web", "shop"])), "buyer": maybe(rng.randint(1, 30)),
         "units": rng.randint(0, 2), "price": maybe(rng.randint(1, 999) / 100)}
        for _ in range(400)
    ]  # fmt: skip
    pl.DataFrame(facts).write_csv(folder / "sales.csv")
    pl.DataFrame(
        [(*key, region) for key, region in versions.items()],
        ["store", "since", "region"],
        orient="row",
    ).write_csv(folder / "stores.csv")
    (folder / "orebody.yaml").write_text(PROJECT)
    ob.Project(folder).build()
    for fact in facts:
        own, sold = sorted(key for key in versions if key[0] == fact["store"]), fact["sold"]
        begun = [key for key in own if sold is None or key[1] <= sold] or own[:1]
        fact["region"] = versions[begun[-1]] if own else "Unknown"
        fact["year"] = sold and str(sold.year)
        fact["quarter"] = sold and f"{sold.year}-Q{(sold.month + 2) // 3}"
    return ob.Project(folder).cube("sales"), facts


def measures_of(facts):
    priced = [(fact["units"], Fraction(str(fact["price"]))) for fact in facts if fact["price"]]
    prices, units = [price for _, price in priced], sum(fact["units"] for fact in facts)
    revenue = sum(units * price for units, price in priced)
    return {
        "revenue": float(revenue) if priced else None,
        "units": units if facts else None,
        "mean_price": pytest.approx(float(sum(prices) / len(prices))) if priced else None,
        "middle": pytest.approx(float(median(prices))) if priced else None,
        "buyers": len({fact["buyer"] for fact in facts} - {None}),
        "lines": len(facts),
        "per_unit": pytest.approx(float(revenue / units)) if priced and units else None,
    }


@pytest.mark.parametrize("seed", range(60))
def test_every_cell_and_total_agrees(star, seed):
    cube, facts = star
    rng = random.Random(seed)
    levels = rng.sample(LEVELS, rng.randint(0, 3))
    split, totals = rng.randint(0, len(levels)), rng.random() < 0.7
    rows, columns = levels[:split], levels[split:]
    for level in rng.sample(LEVELS, rng.randint(0, 2)):
        member, equal = rng.choice(star[1])[level], rng.random() < 0.5
        cube = cube.where(f"{level}{'=' if equal else '!='}{'' if member is None else member}")
        facts = [fact for fact in facts if (fact[level] == member) == equal]

    groups = defaultdict(list)
    for down in range(0 if totals else len(rows), len(rows) + 1):
        for across in range(0 if totals else len(columns), len(columns) + 1):
            kept = rows[:down] + columns[:across]
            if not kept:
                groups[()] = []
            for fact in facts:
                groups[tuple((level, fact[level]) for level in kept)].append(fact)

    names = list(measures_of([]))
    table = cube.pivot(measure=names, rows=rows, columns=columns, totals=totals).tables["cells"]
    found = {
        tuple((level, row[level]) for level in levels if level not in row["rolled_up"]): {
            name: row[name] for name in names
        }
        for row in table.to_dicts()
    }
    assert table.height == len(groups)
    assert found == {key: measures_of(members) for key, members in groups.items()}
