"""Crawls of a site that these tests serve on loopback."""

import gzip
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest

import orebody as ob
from orebody.core.fence import Fence
from orebody.mining.web import fetching
from orebody.mining.web.addresses import is_public

HTML = {"Content-Type": "text/html"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, time.monotonic(), self.headers["Host"]))
        status, headers, content = self.server.pages.get(self.path, (404, {}, b""))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def start(pages):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.pages, server.asked, server.url = pages, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def page(*links, text="words"):
    anchors = "".join(f'<a href="{each}">x</a>' for each in links)
    return 200, HTML, f"<title>T</title><nav>{anchors}</nav><p>{text}</p>".encode()


@pytest.fixture
def site(serve):
    other, own = serve({"/": page()}), serve({})
    own.other = other
    own.pages |= {
        "/robots.txt": (200, {}, b"User-agent: *\nDisallow: /private"),
        "/": page("a#top", "/old", "/gone", "/private/x", "/sneak", "/away", other.url, "mailto:a"),
        "/a": (
            200,
            {"Content-Type": "text/html; charset=cp1251"},
            '<p>чай<a href="/b">'.encode("cp1251"),
        ),
        "/b": page("/", "/loop", "/c"),
        "/c": (
            200,
            HTML | {"Content-Encoding": "gzip"},
            gzip.compress(b"<p>" + b"ab " * 2_000_000),
        ),
        "/old": (301, {"Location": "/b"}, b""),
        "/loop": (302, {"Location": "/loop"}, b""),
        "/sneak": (302, {"Location": "/private/y"}, b""),
        "/away": (302, {"Location": other.url}, b""),
        "/sitemap.xml": (200, {}, f"<loc>{own.url}/a</loc><loc>{own.url}/lost</loc>".encode()),
    }
    return own


def test_it_reads_what_it_may_and_reports_the_rest(site, tmp_path):
    result = ob.crawl(site.url, delay=0, max_size=30, out=tmp_path / "site.xlsx")
    pages = result.tables["pages"]
    assert [each.removeprefix(site.url) for each in pages["page"]] == ["/", "/a", "/b", "/c"]
    assert (pages["text"][:2].to_list(), pages["words"][3]) == (["words", "чай"], 9999)
    assert result.tables["broken"]["link", "status"].rows() == [
        (f"{site.url}/gone", 404),
        (f"{site.url}/loop", 302),
    ]
    assert result.tables["orphans"]["page"].to_list() == [f"{site.url}/lost"]
    asked = [path for path, *_ in site.asked]
    assert len(asked) == len(set(asked))
    assert not site.other.asked
    assert not any("private" in path for path in asked)
    ranks = ob.links(result).tables["pages"]
    assert (ranks["page"][0], ranks["links_in"].sum()) == (f"{site.url}/b", 5)
    assert ob.links(tmp_path / "site.xlsx").tables["pages"].equals(ranks)


@pytest.mark.parametrize(("limit", "pages"), [({"max_pages": 2}, 2), ({"max_depth": 0}, 1)])
def test_it_stops_at_a_limit(site, limit, pages):
    result = ob.crawl(site.url, delay=0, **limit)
    assert (result.metrics["pages"], result.metrics["is_complete"]) == (pages, False)


def test_it_waits_as_robots_txt_asks_until_its_time_is_up(site, command):
    site.pages["/robots.txt"] = 200, {}, b"User-agent: *\nCrawl-delay: 0.4"
    found = command.json("crawl", site.url, "--delay", 0, "--max-time", "2s")
    assert min(b[1] - a[1] for a, b in pairwise(site.asked)) >= 0.4
    assert "--max-time" in found["findings"][0]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ((503, {}, b""), "fails with 503"),
        ((200, {}, b"User-agent: OrebodyBot\nDisallow: /"), "does not allow"),
    ],
)
def test_robots_txt_can_close_the_site(site, rules, words):
    site.pages["/robots.txt"] = rules
    with pytest.raises(ob.InputError, match=words):
        ob.crawl(site.url, delay=0)
    assert len(site.asked) == 1


def test_only_public_addresses_pass_the_guard():
    private = (
        "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: "
        "fe80::1%eth0 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    )
    assert [each for each in private.split() if is_public(each)] == []
    assert is_public("93.184.216.34")
    assert is_public("2606:2800:220:1::1")


def test_behind_a_fence_a_private_host_gets_no_connection(monkeypatch):
    answers = [(0, 0, 0, "", (each, 0)) for each in ("93.184.216.34", "10.0.0.5")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answers)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It connected."))
    with Fence(None).standing(), pytest.raises(ob.InputError, match="private address"):
        ob.crawl("http://intranet.example/")


def test_behind_a_fence_it_connects_to_the_address_that_it_checked(site, monkeypatch):
    monkeypatch.setattr(fetching, "public_address", lambda _: "127.0.0.1")
    name = f"shop.example:{site.server_port}"
    with Fence(None).standing():
        assert ob.crawl(f"http://{name}/", delay=0, max_pages=1).metrics["pages"] == 1
    assert {host for *_, host in site.asked} == {name}


@pytest.mark.parametrize("name", ["site.json", "site.csv", "site.parquet"])
def test_a_saved_crawl_ranks_as_the_crawl_does(site, tmp_path, name):
    result = ob.crawl(site.url, delay=0, max_size=30, out=tmp_path / name)
    assert ob.links(tmp_path / name).tables["pages"].equals(ob.links(result).tables["pages"])


def test_a_workbook_cuts_a_long_page(serve, tmp_path):
    own = serve({"/": page(text="word " * 10_000)})
    result = ob.crawl(own.url, delay=0, out=tmp_path / "site.xlsx")
    assert ob.read(tmp_path / "site.xlsx", sheet="pages")["text"][0].split() == ["word"] * 6553
    assert len(result.tables["pages"]["text"][0]) == 49_999
    assert "32,767" in result.notes[-1]
    assert result.notes[-1] in ob.read(tmp_path / "site.xlsx", sheet="findings")["text"]


def test_a_gzipped_sitemap_is_read_up_to_a_limit(serve):
    own = serve({"/": page(), "/robots.txt": (200, {}, b"Sitemap: /map.xml.gz")})
    listed = f"<loc>{own.url}/lost</loc>{' ' * (11 << 20)}<loc>{own.url}/beyond</loc>"
    own.pages["/map.xml.gz"] = 200, {}, gzip.compress(listed.encode())
    assert ob.crawl(own.url, delay=0).tables["orphans"]["page"].to_list() == [f"{own.url}/lost"]


@pytest.mark.parametrize(
    ("kind", "head"),
    [("text/html; charset=ISO-8859-1", b""), ("text/html", b'<meta charset="iso-8859-1">')],
)
def test_latin_1_is_read_as_a_browser_reads_it(serve, kind, head):
    own = serve({"/": (200, {"Content-Type": kind}, head + b"<p>\x93caf\xe9\x94 \x805")})
    assert ob.crawl(own.url, delay=0).tables["pages"]["text"][0] == "“café” €5"


def test_one_page_in_many_spellings_is_asked_for_once(serve):
    own = serve({"/": page("/caf%c3%a9", "/caf%C3%A9", "/%63af%C3%a9", "/a%2fb")})
    ob.crawl(own.url, delay=0)
    assert [path for path, *_ in own.asked][1:-1] == ["/", "/caf%C3%A9", "/a%2Fb"]
