"""The demo at 10M lines: its build and its queries, against DuckDB on its own."""

import os
import tempfile
from pathlib import Path

import duckdb
import polars as pl

import orebody as ob
from benchmarks.race import Race, timed
from orebody.project.demo.demo import write_project
from orebody.warehouse.catalog import Catalog

LINES = int(os.environ.get("OREBODY_BENCH_LINES", 10_000_000))
QUERIES = {
    "revenue by category and year": (
        {"measure": "revenue", "rows": "category", "columns": "year"},
        "SELECT category, year(sold_at), sum(revenue) FROM sales "
        "JOIN product ON _product_key = product._key GROUP BY ALL",
    ),
    "orders by month in one country": (
        {"measure": "orders", "rows": "month", "where": "country=UK"},
        "SELECT date_trunc('month', sold_at), count(DISTINCT order_id) FROM sales "
        "JOIN store ON _store_key = store._key WHERE country = 'UK' GROUP BY ALL",
    ),
}


def _one_percent(project):
    lines = pl.read_csv(min(project.folder.glob("data/sales-*.csv")), n_rows=LINES // 100)
    times = []
    for number in (1, 2, 3):
        new = lines.with_columns(pl.col("order_id") + number * LINES)
        new.write_csv(project.folder / f"data/sales-209{number}.csv")
        seconds, built = timed(project.build, runs=1, warm=False)
        assert built.metrics["loaded"] == lines.height
        times.append(seconds)
    return sorted(times)[1]


def _attach(peer, project):
    """Gives the peer the warehouse's own files."""
    snapshot = Catalog(project.folder / ".orebody").latest()
    for table in snapshot.schema.tables:
        peer.read_parquet(list(map(str, snapshot.paths(table)))).create_view(table)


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

        _attach(peer, project)
        for job, (options, by_hand) in QUERIES.items():
            seconds, ours = timed(
                lambda options=options: project.cube("sales").pivot(**options).tables["cells"],
                runs=9,
            )
            peer_seconds, theirs = timed(
                lambda by_hand=by_hand: peer.sql(by_hand).fetchall(), runs=9
            )
            assert sorted(ours[options["measure"]]) == sorted(float(row[-1]) for row in theirs)
            yield Race(job, seconds, "SQL by hand", peer_seconds, 0.8)
