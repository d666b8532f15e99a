"""The term matrix against scikit-learn and Polars; PageRank; and a long access log."""

import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import rustworkx
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sknetwork.ranking import PageRank

import orebody as ob
from benchmarks import workloads
from benchmarks.race import Race, timed


def term_matrix(count, seed, targets):
    texts = workloads.documents(count, seed=seed)
    frame = pl.DataFrame({"text": texts})
    plain = {"stem": False, "stop_words": False, "phrases": False, "min_documents": 1}

    def by_hand():
        words = pl.col("text").str.to_lowercase().str.strip_chars_end(".").str.split(" ")
        rows = frame.lazy().with_row_index().with_columns(words).explode("text")
        return rows.group_by("index", pl.col("text").cast(pl.Categorical)).len().collect()

    seconds, found = timed(lambda: ob.terms(frame, **plain).model.counts)
    peer, expected = timed(lambda: CountVectorizer().fit_transform(texts), runs=1, warm=False)
    polars, cells = timed(by_hand, runs=3)
    assert (found.shape, found.nnz, found.sum()) == (expected.shape, cells.height, expected.sum())
    job = f"term matrix, {count:,} documents, seed {seed}"
    yield Race(job, seconds, "CountVectorizer", peer, targets[0])
    yield Race(job, seconds, "Polars by hand", polars, targets[1])
    if targets[0] and not seed:
        whole = timed(lambda: ob.terms(frame).model.counts, runs=3)[0]
        yield Race("the same with stems, stop words and phrases", whole, "CountVectorizer", peer)


def page_rank(pages, count, seed, targets):
    starts, ends = workloads.edges(pages, count, seed)
    frame = pl.DataFrame({"from": starts, "to": ends})

    def exact():
        graph = rustworkx.PyDiGraph()
        graph.extend_from_edge_list(pairs)
        return rustworkx.pagerank(graph, tol=1e-9 / pages, max_iter=1000)

    def rough():
        links = sparse.csr_matrix((np.ones(count, bool), (starts, ends)), (pages, pages))
        return PageRank().fit_predict(links)

    pairs = list(zip(starts.tolist(), ends.tolist(), strict=True))
    seconds, found = timed(lambda: ob.links(frame, hits=False).tables["pages"])
    peer, expected = timed(exact, runs=1, warm=False)
    ranks = np.array(list(expected.values()))[found["page"].to_numpy()]
    assert np.abs(ranks / ranks.sum() - found["pagerank"].to_numpy()).sum() < 1e-8
    job, inexact = f"PageRank, {count:,} links, seed {seed}", timed(rough, runs=3)[0]
    yield Race(job, seconds, "scikit-network, inexact", inexact, targets[0])
    yield Race(job, seconds, "rustworkx", peer, targets[1])
    if targets[0] and not seed:
        both = timed(lambda: ob.links(frame).tables["pages"], runs=3)[0]
        yield Race("the same with hubs and authorities", both, "rustworkx, PageRank alone", peer)


def write_log(path, lines):
    """A million visitors and 50,000 pages, out of order. Half of the hits are page views."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for _ in range(lines // 500_000):
            visitor = rng.integers(0, 1_000_000, 62_500).repeat(8)
            seconds = rng.integers(0, 30 * 86_400, 62_500).repeat(8) + rng.integers(0, 600, 500_000)
            page = (50_000 * rng.random(500_000) ** 4).astype(int)
            own = pl.DataFrame({"v": visitor, "s": (1_740_000_000 + seconds) * 10**6, "p": page})
            v, p = pl.col("v"), pl.col("p")
            line = pl.format(
                '10.{}.{}.{} - - [{} +0000] "GET /section-{}/page-{}{} HTTP/1.1" {} {} '
                '"https://shop.example/section-{}/" "Mozilla/5.0 (Windows NT 10.0; Win64; x64) '
                'AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36"',
                *(v // 65536, v // 256 % 256, v % 256),
                pl.col("s").cast(pl.Datetime).dt.to_string("%d/%b/%Y:%H:%M:%S"),
                *(p % 20, p, pl.lit(pl.Series(rng.choice(["", ".png"], 500_000)))),
                *(200 + 204 * (p % 97 == 96), 1000 + p, p % 7, 100 + v % 40),
            )
            shuffled = own.select(line).sample(fraction=1, shuffle=True, seed=0)
            shuffled.write_csv(file, include_header=False, quote_style="never")


def access_log(lines):
    with tempfile.TemporaryDirectory() as folder:
        write_log(path := Path(folder, "access.log"), lines)
        query = (
            "SELECT count(*), sum(strlen(line)) FROM read_csv(?, columns={line: 'TEXT'}, "
            "delim='\x01', quote='', escape='', auto_detect=false)"
        )
        peer, (count, _) = timed(lambda: duckdb.execute(query, [str(path)]).fetchone(), runs=3)
        seconds, metrics = timed(lambda: ob.weblog(path).metrics, runs=3)
        assert metrics["hits"] == count
        code = (
            "import sys, orebody; print(orebody.weblog(sys.argv[1]), "
            "open('/proc/self/status').read())"
        )
        status = subprocess.run(
            [sys.executable, "-c", code, path], capture_output=True, text=True, check=True
        ).stdout
        print(
            f"weblog, {lines:,} lines: peak memory",
            status.split("VmHWM:")[1].split()[0],
            "kB",
            file=sys.stderr,
        )
    return Race(f"weblog, {lines:,} lines", seconds, "DuckDB, as plain lines", peer, 0.2)


def races():
    for seed in (0, 1):
        yield from term_matrix(200_000, seed, (8, 1.3))
    yield from term_matrix(1000, 2, (None, None))
    for seed in (0, 1):
        yield from page_rank(1_000_000, 10_000_000, seed, (2, 10))
    yield from page_rank(5000, 50_000, 2, (None, None))
    yield access_log(10_000_000)
