"""The demo at 10M lines: its builds and its queries, against DuckDB on its own."""

import os
import statistics
import tempfile
from pathlib import Path

import duckdb
import polars as pl

import orebody as ob
from benchmarks.race import Race, timed
from orebody.project.demo.demo import write_project
from orebody.warehouse.catalog import Catalog

LINES = int(os.environ.get("OREBODY_BENCH_LINES", 10_000_000))
MONTH, QUARTER = "date_trunc('month', sold_at)", "date_trunc('quarter', sold_at)"
# Each has its options, and the same by hand: what to group by, the measure, and a filter.
QUERIES = {
    "revenue by category and year": (
        {"measure": "revenue", "rows": "category", "columns": "year"},
        ("category, year(sold_at)", "sum(revenue)", "true"),
    ),
    "profit by month in one country": (
        {"measure": "profit", "rows": "month", "where": "country=UK"},
        (MONTH, "sum(profit)", "country = 'UK'"),
    ),
    "margin by city and channel, with totals": (
        {"measure": "margin", "rows": "city", "columns": "channel", "totals": True},
        ("city, channel", "sum(profit) / sum(revenue)", "true"),
    ),
    "units by product and quarter in flagships": (
        {
            "measure": "units",
            "rows": "product_name",
            "columns": "quarter",
            "where": "store_type=Flagship",
        },
        (f"product_name, {QUARTER}", "sum(quantity)", "store_type = 'Flagship'"),
    ),
    "revenue by loyalty card and region": (
        {"measure": "revenue", "rows": ["loyalty_card", "region"]},
        ("loyalty_card, region", "sum(revenue)", "true"),
    ),
    "orders by month in one country": (
        {"measure": "orders", "rows": "month", "where": "country=UK"},
        (MONTH, "count(DISTINCT order_id)", "country = 'UK'"),
    ),
    "median price by week": (
        {"measure": "median:price", "rows": "week"},
        ("date_trunc('week', sold_at)", "median(price::double)", "true"),
    ),
    "revenue by age of customer": (
        {"measure": "revenue", "rows": "age"},
        ("age", "sum(revenue)", "true"),
    ),
}
_JOINED_FOR = {
    "product": ("category", "product_name"),
    "store": ("country", "city", "region", "store_type"),
    "customer": ("loyalty_card", "age"),
}


def races():
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as peer:
        peer.execute("SET enable_progress_bar = false")
        write_project(Path(folder), LINES, seed=0)
        project = ob.Project(folder)
        seconds, _ = timed(lambda: project.build(full=True), runs=3, warm=False)
        copy = f"COPY (FROM '{folder}/data/sales-*.csv') TO '{folder}/copy.parquet'"
        peer_seconds, _ = timed(lambda: peer.execute(copy), runs=3, warm=False)
        yield Race(
            f"full build, {LINES // 10**6}M lines", seconds, "DuckDB COPY", peer_seconds, 0.33
        )
        yield Race(
            "build after a new file of 1%", _one_percent(project), "our full build", seconds, 10
        )
        yield from query_races(project, peer)


def _one_percent(project):
    lines = pl.read_csv(min(project.folder.glob("data/sales-*.csv")), n_rows=LINES // 100)
    times = []
    for number in (1, 2, 3):
        new = lines.with_columns(pl.col("order_id") + number * LINES)
        new.write_csv(project.folder / f"data/sales-209{number}.csv")
        seconds, built = timed(project.build, runs=1, warm=False)
        assert built.metrics["loaded"] == lines.height
        times.append(seconds)
    return statistics.median(times)


def why_race(project, peer):
    """A new project each time, so that nothing is remembered."""
    scan = "SELECT year(sold_at), sum(revenue) FROM sales GROUP BY 1 ORDER BY 1"
    peer_seconds, years = timed(lambda: peer.execute(scan).fetchall())
    seconds, result = timed(lambda: ob.why(ob.Project(project.folder).cube("sales")))
    assert abs(result.metrics["change"] - float(years[-1][1] - years[-2][1])) < 0.01
    return Race("why revenue changed", seconds, "one scan by DuckDB", peer_seconds, 0.05)


def query_races(project, peer):
    """The aggregates are those that the first build picked, before any query was asked."""
    snapshot = Catalog(project.folder / ".orebody").latest()
    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(Path(folder, "star.duckdb")) as native,
    ):
        native.execute("SET enable_progress_bar = false")
        for table in snapshot.schema.tables:
            paths = list(map(str, snapshot.paths(table)))
            peer.read_parquet(paths).create_view(table)
            native.read_parquet(paths).create(table)
        native.execute("CHECKPOINT")
        yield why_race(project, peer)
        for job, (options, parts) in QUERIES.items():
            by_hand = _star_sql(*parts, options.get("totals"))
            is_covered = project.cube("sales").pivot(**options).metrics["answered_from"] != "facts"
            if is_covered:
                yield _race(
                    f"{job}, from an aggregate",
                    project,
                    options,
                    native,
                    by_hand,
                    "native DuckDB",
                    20,
                )
            yield _race(
                job,
                project,
                options | {"aggregates": False},
                peer,
                by_hand,
                "SQL on our Parquet",
                0.8,
            )


def _star_sql(levels, measure, where, totals):
    joins = [
        f"JOIN {name} ON _{name}_key = {name}._key"
        for name, columns in _JOINED_FOR.items()
        if any(column in levels + where for column in columns)
    ]
    groups = f"CUBE ({levels})" if totals else "ALL"
    return (
        f"SELECT {levels}, {measure} FROM sales {' '.join(joins)} WHERE {where} GROUP BY {groups}"
    )


def _race(job, project, options, peer, by_hand, peer_name, target):
    def ours():
        return project.cube("sales").pivot(**options, cache=False).tables["cells"]

    def theirs():
        return peer.sql(by_hand).fetchall()

    # The sides take turns, so that a slow spell of the machine falls on both.
    rounds = [[timed(side)[0] for side in (ours, theirs)] for _ in range(5)]
    seconds, peer_seconds = map(statistics.median, zip(*rounds, strict=True))
    assert sorted(ours()[options["measure"]]) == sorted(float(row[-1]) for row in theirs())
    return Race(job, seconds, peer_name, peer_seconds, target)
