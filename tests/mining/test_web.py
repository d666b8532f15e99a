"""Logs against loops over their lines, and link ranks against igraph."""

import gzip
import json
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise

import igraph
import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.mining.web import sessions
from orebody.project.demo import online
from orebody.table.formats import access_log

LINE = (
    '{remote_addr} - - [{0:%d/%b/%Y:%H:%M:%S %z}] "GET {uri} HTTP/1.1" {status} 9 "-" '
    '"{user_agent}"\n'
)


def test_a_quote_in_a_log(write):
    line = rb'192.0.2.1 - "" [02/Mar/2025:10:00:00 +0100] "GET /a HTTP/1.1" 304 - "-" "Tab 8\" X"'
    log = write(line, "access.log")
    hit = ob.read(log).row(0, named=True)
    assert (hit["time"], hit["agent"], hit["path"]) == (
        datetime(2025, 3, 2, 9, tzinfo=UTC),
        'Tab 8" X',
        "/a",
    )
    metrics = ob.weblog(log).metrics
    assert (metrics["hits"], metrics["sessions"], metrics["unparsed"]) == (1, 1, 0)


def test_lines_as_servers_write_them(write):
    stamp = b"[29/Feb/2024:23:59:59 -0230]"
    lines = [
        b'2001:db8::1 - ann lee %s "GET /a b?q=1 HTTP/2.0" 200 5\r' % stamp,
        b'shop.example:443 192.0.2.2 - - %s "POST /b HTTP/1.0" 201 7 "-" "\\x22\xff" 0.003' % stamp,
        b'192.0.2.3, 192.0.2.9 - - %s "\\x16\\x03" 400 0 "-" "-"' % stamp,
        b"",
        b'192.0.2.4 - - [30/Feb/2024:00:00:00 +0000] "GET / HTTP/1.1" 200 1',
        b'192.0.2.5 - - %s "GET / HTTP/1.1" 200 1 "-" "cut' % stamp,
    ]
    log = write(b"\n".join(lines), "access.log.2.gz")
    hits = ob.read(log, keep_addresses=True)
    assert hits["client", "path", "query", "status", "agent"].rows() == [
        ("2001:db8::1", "/a b", "q=1", 200, None),
        ("192.0.2.2", "/b", None, 201, '"\ufffd'),
        ("192.0.2.3", None, None, 400, None),
    ]
    assert set(hits["time"]) == {datetime(2024, 3, 1, 2, 29, 59, tzinfo=UTC)}
    result = ob.weblog(log, views=True)
    assert result.tables["unparsed"]["line"].to_list() == [5, 6]
    assert set(result.tables["views"]["visitor"]) == set(ob.read(log)["client"][:2])
    assert "192.0.2" not in result.to_json() + ob.read(log).write_csv()


def test_a_hash_depends_on_a_key_that_is_kept(write, monkeypatch, tmp_path):
    log = write(b'192.0.2.1 - - [02/Mar/2025:10:00:00 +0100] "GET / HTTP/1.1" 200 1\n', "a.log")
    given = ob.read(log)["client"][0]
    monkeypatch.delenv("OREBODY_LOG_KEY")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    kept = ob.read(log)["client"][0]
    monkeypatch.setenv("OREBODY_LOG_KEY", (tmp_path / "orebody/log.key").read_text())
    assert given != kept == ob.read(log)["client"][0]


def random_hits(seed):
    rng, start = random.Random(seed), datetime(1999, 12, 31, tzinfo=UTC)
    return [
        {
            "remote_addr": f"198.51.100.{rng.randrange(25)}",
            "time": start + timedelta(seconds=second),
            "uri": rng.choice(["/", "/a", "/a?x=1", "/b", "/c", "/s.css"]),
            "status": rng.choice([200] * 8 + [304, 301, 404]),
            "user_agent": rng.choice(["Firefox"] * 5 + ["Safari", "Googlebot/2.1"]),
        }
        for second in rng.sample(range(60_000), 1500)
    ]


def naive_sessions(hits):
    by_visitor, found = defaultdict(list), []
    for hit in sorted(hits, key=lambda hit: hit["time"]):
        if (
            hit["status"] in (200, 304)
            and "bot" not in hit["user_agent"]
            and "css" not in hit["uri"]
        ):
            by_visitor[hit["remote_addr"], hit["user_agent"]].append(
                (hit["time"], hit["uri"].split("?")[0])
            )
    for views in by_visitor.values():
        for at, view in enumerate(views):
            if not at or view[0] - views[at - 1][0] > timedelta(minutes=30):
                found.append([])
            found[-1].append(view)
    return found, len(by_visitor)


@pytest.mark.parametrize("form", ["log", "filtered log", "json", "frame"])
def test_sessions_agree_with_a_loop(form, tmp_path, monkeypatch):
    monkeypatch.setattr(access_log, "_BLOCK_BYTES", 20_000)
    monkeypatch.setattr(sessions, "_BYTES_A_SHARE", 40_000)
    hits, data = random_hits(0), tmp_path / ("hits.jsonl" if form == "json" else "access_log")
    zones = [timezone(timedelta(hours=each)) for each in (-5, 0, 9)]
    data.write_text(
        "".join(
            json.dumps(hit, default=str) + "\n"
            if form == "json"
            else LINE.format(hit["time"].astimezone(zones[at % 3]), **hit)
            for at, hit in enumerate(hits)
        )
    )
    options = {"where": "status>0"} if form == "filtered log" else {}
    result = ob.weblog(
        pl.DataFrame(hits) if form == "frame" else data, funnel=["/a", "/b", "/*"], **options
    )
    expected, visitors = naive_sessions(hits)
    assert [result.metrics[name] for name in ("hits", "sessions", "visitors")] == [
        1500,
        len(expected),
        visitors,
    ]
    trails = [[page for _, page in each] for each in expected]
    own = result.tables["pages"].filter(page="/a").row(0, named=True)
    stays = [(b[0] - a[0]).seconds for each in expected for a, b in pairwise(each) if a[1] == "/a"]
    assert own["seconds"] == pytest.approx(np.mean(stays))
    assert own["entries"] == sum(each[0] == "/a" for each in trails)
    assert own["bounces"] == trails.count(["/a"])
    moves = Counter(pair for each in trails for pair in pairwise([*each, "(exit)"]))
    found = result.tables["next_pages"]
    assert {row[:2]: row[2] for row in found.rows()} == moves
    assert found.filter(page="/a")["probability"].sum() == pytest.approx(1)
    after_a = [each[each.index("/a") + 1 :] for each in trails if "/a" in each]
    after_b = [each[each.index("/b") + 1 :] for each in after_a if "/b" in each]
    assert result.tables["funnel"]["sessions"].to_list() == [
        len(after_a),
        len(after_b),
        sum(map(bool, after_b)),
    ]


def test_a_real_log_in_any_order_and_in_a_warehouse(reference, tmp_path, command):
    lines = gzip.decompress((reference / "web/apache-combined.log.gz").read_bytes()).splitlines(
        True
    )
    (log := tmp_path / "access.log").write_bytes(b"".join(reversed(lines)))
    first, second = ob.weblog(reference / "web/apache-combined.log.gz"), ob.weblog(log)
    assert (first.metrics["hits"], first.tables["unparsed"]["line"].to_list()) == (9999, [8899])
    assert (first.metrics, first.findings) == (second.metrics, second.findings)
    assert "semicomplete.com" not in first.tables["referrers"]["referrer"]
    command("init", log, "-p", tmp_path / "site")
    command("build", "-p", tmp_path / "site")
    cube = ob.Project(tmp_path / "site").cube("access")
    assert ob.profile(cube).metrics["rows"] == 9999


def test_what_is_planted_in_the_demos_log_is_found(tmp_path):
    online.write_online(tmp_path, ["Tent", "Kettle"], 200_000, 0)
    result = ob.weblog(tmp_path / "access.log", funnel=online.FUNNEL)
    assert result.tables["funnel"]["of_previous"][1:].to_list() == pytest.approx(
        online.ONWARD, abs=0.05
    )
    assert result.tables["errors"].row(0)[:2] == (404, online.BROKEN_PAGE)
    assert result.tables["referrers"]["referrer"].sort().to_list() == [
        "(direct)",
        "news.example",
        "search.example",
    ]


def agrees_with_igraph(result, edges, weights=None, start=None):
    table = result.tables["pages"]
    graph = igraph.Graph(directed=True)
    graph.add_vertices(list(map(str, table["page"])))
    graph.add_edges([(str(a), str(b)) for a, b in edges])
    expected = graph.personalized_pagerank(weights=weights, reset_vertices=start)
    assert np.abs(table["pagerank"].to_numpy() - expected).sum() < 1e-8
    assert table["hub"].to_list() == pytest.approx(graph.hub_score(weights), abs=1e-8)
    assert table["authority"].to_list() == pytest.approx(graph.authority_score(weights), abs=1e-8)
    assert table["links_in"].to_list() == graph.indegree()


@pytest.mark.filterwarnings("ignore:More than 30% of hub")
def test_the_wiki_votes(reference):
    path = reference / "web/wiki-Vote.txt"
    result = ob.links(path)
    assert (result.metrics["pages"], result.metrics["links"]) == (7115, 103_689)
    agrees_with_igraph(result, np.loadtxt(path, int).tolist())


@pytest.mark.filterwarnings("ignore:More than 30% of hub")
@pytest.mark.parametrize("size", [12, 400])
def test_weights_repeats_loops_and_a_start(size):
    rng = np.random.default_rng(size)
    edges = [
        (f"p{a}", f"p{b}")
        for a, b in zip(
            rng.integers(2, size, 5 * size), rng.integers(0, size, 5 * size), strict=True
        )
    ]
    weights = rng.integers(0, 4, len(edges)).tolist()
    frame = pl.DataFrame(edges, ["Source", "Target"], orient="row").with_columns(
        w=np.array(weights)
    )
    result = ob.links(frame[:, ::-1], weight="w", start=["p3", "p5"])
    agrees_with_igraph(result, edges, weights, ["p3", "p5"])


def test_a_folder_of_pages(write, tmp_path):
    write(
        '<a href="shop/">x</a><a href="/a b.html#top">x</a><a href="gone.html">x</a>', "index.html"
    )
    write(
        '<a href="../a%20b.html">x</a><a href="https://other.example/index.html">',
        "shop/index.html",
    )
    write("<p>No links</p>", "a b.html")
    write('<a href="">x</a>', "alone.html")
    table = ob.links(tmp_path).tables["pages"]
    assert dict(table["page", "links_in"].rows()) == {
        "a b.html": 2,
        "shop/index.html": 1,
        "index.html": 0,
        "alone.html": 0,
    }


@pytest.mark.parametrize(
    ("rows", "options", "links"),
    [
        ("a,b / b,c / c,a / d,a", {}, 4),
        ("0,1 / 1,2 / 2,0", {}, 3),
        ("a,b / b,c / c,a / d,a", {"header": True}, 3),
        ("citing,cited / b,c / c,a", {}, 2),
        ("from,to / go,to / to,from", {}, 2),
    ],
)
def test_a_first_row_that_names_pages_is_a_link(write, rows, options, links):
    assert ob.links(write(rows), **options).metrics["links"] == links


def test_a_spreadsheet_s_day_numbers_are_not_taken_for_seconds(write):
    path = write("visitor,time,page / a,45719.375,/ / a,45719.38,/shop / a,45720.5,/")
    with pytest.raises(ob.InputError, match="spreadsheet serial numbers"):
        ob.weblog(path)
    assert str(ob.read(path, kind={"time": "date"})["time"][1]) == "2025-03-03 09:07:12"
    assert ob.weblog(path, kind={"time": "date"}).metrics["sessions"] == 2
