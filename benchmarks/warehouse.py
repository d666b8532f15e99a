"""The demo at 10M lines: its build and its queries, against DuckDB on its own."""

import sqlite3
import tempfile
from pathlib import Path

import duckdb

import orebody as ob
from benchmarks.race import Race, timed
from orebody.project.demo.demo import write_project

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


def races():
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as peer:
        peer.execute("SET enable_progress_bar = false")
        write_project(Path(folder), 10_000_000, seed=0)
        project = ob.Project(folder)
        seconds, _ = timed(project.build, runs=3, warm=False)
        copy = f"COPY (FROM '{folder}/data/sales-*.csv') TO '{folder}/copy.parquet'"
        peer_seconds, _ = timed(lambda: peer.execute(copy), runs=3, warm=False)
        yield Race("full build, 10M lines", seconds, "DuckDB COPY", peer_seconds, 0.33)

        catalog = sqlite3.connect(Path(folder, ".orebody/catalog.sqlite"))
        for table, path in catalog.execute(
            "SELECT table_name, path FROM file ORDER BY snapshot"
        ).fetchall():
            peer.read_parquet(f"{folder}/.orebody/{path}").create_view(table)
        catalog.close()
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
