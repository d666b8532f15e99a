"""Many readers of the demo's dashboards while a build changes every number that they see.

Each view must be whole: its KPI, its bars and its table all equal to one snapshot's SQL.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import httpx
import polars as pl

import orebody as ob
from benchmarks.workbench import served
from orebody.project.demo.demo import write_project

COUNTRIES = ["UK", "Germany", "France", "Spain"]
TRUTH = """
SELECT country, sum(revenue) AS revenue FROM sales JOIN store ON _store_key = store._key
WHERE year(sold_at) = 2026 GROUP BY ALL
"""


def add_orders(folder):
    """Every twentieth line of the year again, under new order numbers."""
    rows = pl.scan_csv(folder / "data/sales-2026.csv").gather_every(20)
    rows.with_columns(pl.col("order_id") + 10**9).sink_csv(folder / "data/sales-late.csv")


def revenues_in(view):
    """The revenue that each tile comes to, where it shows all of it."""
    for tile in view["tiles"]:
        assert not tile["error"], tile["error"]
        yield from (float(each["value"]) for each in tile["kpis"] if each["title"] == "Revenue")
        if tile["title"].startswith("Revenue") and tile["chart"]:
            marks = max(tile["chart"]["datasets"].values(), key=len)
            yield sum(
                each["v0"] for each in marks if each["series"] in ("", "Revenue", "Store", "Web")
            )


def read(address, token, country, seed, pause, is_over):
    """One reader. With a row filter they read their country's page, and otherwise the chief's."""
    rng, seen = random.Random(seed), []
    path = f"{address}/api/dashboards/{'country-head' if country else 'chief-executive'}"
    headers = {"authorization": f"Bearer {token}"}
    with httpx.Client(headers=headers, trust_env=False, timeout=180) as client:
        while not is_over.wait(rng.uniform(0, 2 * pause)):
            where = country or rng.choice([None, None, *COUNTRIES])
            started = time.perf_counter()
            response = client.get(path, params={"where": f"country={where}"} if where else {})
            seconds, view = time.perf_counter() - started, response.raise_for_status().json()
            seen.append((started, seconds, view["snapshot"], where, list(revenues_in(view))))
    return seen


def watch(folder, lines, readers, pause, calm):
    """Each view's (phase, seconds). Raises if one fails or mixes snapshots."""
    write_project(folder, lines, 0)
    (project := ob.Project(folder)).build()
    tokens = {}
    for country in (None, *COUNTRIES):
        name = country or "chief"
        project.accounts.add(
            name, "only for a benchmark", where=[f"country={country}"] * bool(country)
        )
        tokens[country] = project.accounts.new_token(name)
    add_orders(folder)
    is_over, marks = threading.Event(), {"before the build": 0}
    with served(folder) as server, ThreadPoolExecutor(readers) as pool:
        countries = [[None, COUNTRIES[at // 2 % 4]][at % 2] for at in range(readers)]
        for country, token in tokens.items():
            for where in [country] if country else [None, *COUNTRIES]:
                name = "country-head" if country else "chief-executive"
                httpx.get(
                    f"{server['address']}/api/dashboards/{name}",
                    params={"where": f"country={where}"} if where else {},
                    headers={"authorization": f"Bearer {token}"},
                    trust_env=False,
                    timeout=180,
                )
        reading = [
            pool.submit(read, server["address"], tokens[each], each, at, pause, is_over)
            for at, each in enumerate(countries)
        ]
        try:
            time.sleep(calm)
            marks["during it"] = time.perf_counter()
            words = sys.executable, "-m", "orebody", "build", "-p", folder
            subprocess.run(words, check=True, capture_output=True)
            marks["just after it"] = time.perf_counter()
            time.sleep(calm)
        finally:
            is_over.set()
        seen = [view for each in reading for view in each.result()]

    @cache
    def truth(snapshot, country):
        rows = project.sql(TRUTH, as_of=snapshot).tables["rows"]
        return float((rows.filter(country=country) if country else rows)["revenue"].sum())

    assert {view[2] for view in seen} == {1, 2}
    for _, _, snapshot, country, revenues in seen:
        assert len(revenues) >= 3
        assert abs(truth(1, country) - truth(2, country)) > 1
        assert all(abs(each - truth(snapshot, country)) < 0.01 for each in revenues)
    return [
        (max((at, name) for name, at in marks.items() if at <= started + seconds)[1], seconds)
        for started, seconds, *_ in seen
    ], marks["just after it"] - marks["during it"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=10_000_000)
    parser.add_argument("--readers", type=int, default=50)
    parser.add_argument("--pause", type=float, default=1, help="mean seconds between views")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        views, build = watch(Path(folder), given.lines, given.readers, given.pause, calm=30)
    print(f"{len(views):,} views, with no error and none mixed. The build took {build:.0f} s.")
    for phase in dict.fromkeys(name for name, _ in views):
        times = [seconds * 1000 for name, seconds in views if name == phase]
        middle, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(
            f"{phase}: {len(times):,} views, median {middle:,.0f} ms, 95th percentile {slow:,.0f} "
            f"ms, longest {max(times):,.0f} ms"
        )


if __name__ == "__main__":
    main()
