"""TPC-H at scale 1 as a snowflake, against SQL written by hand on its own tables."""

import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import orebody as ob
from tests.support import cells

TABLES = ("lineitem", "orders", "customer", "nation", "region", "part")
PROJECT = """
dimensions:
  customer:
    source: customer
    key: c_custkey
    lookups:
      nation: {on: {c_nationkey: n_nationkey}, columns: {n_name: nation, n_regionkey: n_regionkey}}
      region: {on: {n_regionkey: r_regionkey}, columns: {r_name: region}}
    hierarchy: [region, nation]
  part: {source: part, key: p_partkey, hierarchy: [p_mfgr, brand]}
cubes:
  lines:
    source: lineitem
    key: [l_orderkey, l_linenumber]
    lookups: {orders: {on: {l_orderkey: o_orderkey}, columns: [o_custkey, o_orderdate]}}
    date: o_orderdate
    dimensions: {customer: o_custkey, part: l_partkey}
    measures: {revenue: {sum: l_extendedprice * (1 - l_discount)}}
sources:
  part: {path: part.parquet, rename: {p_brand: brand}}
""" + "".join(f"  {name}: {{path: {name}.parquet}}\n" for name in TABLES[:-1])
BY_HAND = """
SELECT {}, sum(l_extendedprice * (1 - l_discount)) FROM lineitem
JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
JOIN nation ON c_nationkey = n_nationkey JOIN region ON n_regionkey = r_regionkey
JOIN part ON l_partkey = p_partkey GROUP BY ALL ORDER BY ALL
"""
COLUMNS = {
    "region": "r_name",
    "nation": "n_name",
    "brand": "p_brand",
    "month": "strftime(o_orderdate, '%Y-%m')",
}


@pytest.fixture(scope="module")
def tpch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    generator = Path(sys.executable).with_name("tpchgen-cli")
    tables = f"--tables={','.join(TABLES)}"
    subprocess.run(
        [generator, "parquet", "-s", "1", tables, f"--output-dir={folder}"],
        check=True,
        capture_output=True,
    )
    (folder / "orebody.yaml").write_text(PROJECT)
    assert ob.Project(folder).build().metrics["rows"] == 6_001_215
    with duckdb.connect() as peer:
        for name in TABLES:
            peer.read_parquet(str(folder / f"{name}.parquet")).create_view(name)
        yield ob.Project(folder).cube("lines"), peer


@pytest.mark.parametrize(
    "levels", [["region"], ["nation", "month"], ["brand"], list(COLUMNS)], ids="-".join
)
def test_revenue_equals_hand_written_sql(tpch, levels):
    cube, peer = tpch
    expected = peer.sql(BY_HAND.format(", ".join(COLUMNS[name] for name in levels))).fetchall()
    for aggregates in (True, False):
        result = cube.pivot(rows=levels, aggregates=aggregates)
        assert [(*row[:-1], Decimal(str(row[-1]))) for row in cells(result)] == expected
        assert (result.metrics["answered_from"] == "facts") == (not aggregates) or len(levels) > 2
