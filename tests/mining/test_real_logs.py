"""Logs as servers leave them: behind proxies, rotated, cut short and beside other files."""

import json

import pytest

import orebody as ob

ERROR_LINE = "2025/03/03 10:00:00 [error] 7#7: *1 failed, client: 203.0.113.8, server: a, host: b\n"


def hit(client="203.0.113.1", path="/", referrer="-", minute=0, after=""):
    return (
        f'{client} - - [03/Mar/2025:10:{minute:02}:00 +0000] "GET {path} HTTP/1.1" 200 1 '
        f'"{referrer}" "Firefox"{after}\n'
    ).encode("latin-1")


def caddy(client, user="", **headers):
    request = {"client_ip": client, "uri": "/", "headers": {"User-Agent": ["Firefox"], **headers}}
    return json.dumps({"ts": 1741137880.5, "request": request, "user_id": user}).encode() + b"\n"


def counts(result):
    return [result.metrics[name] for name in ("visitors", "views", "unparsed")]


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("::ffff:203.0.113.6 - - [03/Mar/20", "(address) - - [03/Mar/20"),
        ("a.example:443 dsl-77.isp.example - - [03/Ma", "(address):443 (address) - - [03/Ma"),
        ("_203.0.113.5_ host-203-0-113-4 203.0.113.", "_(address)_ (address) (address)"),
        ("ip=2001:db8:1:2:3:4:5:6 at 10:00:00", "ip=(address) at 10:00:00"),
        ('{"from": "dsl-77.isp.example', '{"from": "(address)'),
        (
            'laptop - - [31/Feb/2025:10:00:00 +0000] "GET /a.html',
            '(address) - - [31/Feb/2025:10:00:00 +0000] "GET /a.html',
        ),
    ],
)
def test_an_unparsed_line_shows_no_client(write, line, shown):
    log = write(hit() * 3 + line.encode(), "access.log")
    assert ob.weblog(log).tables["unparsed"]["text"].to_list() == [shown]
    assert ob.weblog(log, keep_addresses=True).tables["unparsed"]["text"].to_list() == [line]


@pytest.mark.parametrize("line", [hit(), caddy("203.0.113.1")])
@pytest.mark.parametrize("pattern", ["", "*.log*"])
def test_error_logs_and_empty_logs_are_left_out(write, tmp_path, line, pattern):
    write(line * 2, "access.log")
    write(line * 2, "access.log.1.gz")
    write(b"", "access.log.2")
    write(b"", "access.log.3.gz")
    write(ERROR_LINE.encode() * 3, "error.log")
    result = ob.weblog(tmp_path / pattern)
    assert counts(result) == [1, 4, 0]
    assert "access.log.2, access.log.3.gz and error.log" in result.notes[0]
    assert ob.read(tmp_path / pattern).height == 4


def test_an_error_log_alone_is_refused_without_its_clients(write):
    with pytest.raises(ob.InputError, match="no access log") as caught:
        ob.weblog(write(ERROR_LINE.encode() + ERROR_LINE.replace("8", "9").encode(), "error.log"))
    assert "203.0" not in str(caught.value)


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"\0\0\0", bytes(200_000)], ids=len)
def test_stray_bytes_stop_nothing(write, start):
    log = write(start + hit() + hit(path="/caf\xe9"), "access.log")
    assert ob.read(log)["path"].to_list() == ["/", "/caf\ufffd"]
    assert counts(ob.weblog(log)) == [1, 2, 0]
    line = caddy("203.0.113.1")
    log = write(start + line + line.replace(b'"/"', b'"/\xe9"') + line[:55], "json.log")
    result = ob.weblog(log)
    assert counts(result) == [1, 2, 1]
    assert result.tables["unparsed"]["line"].to_list() == [3]
    assert "203.0" not in result.to_json()


def test_caddys_visitors_are_its_clients(write, tmp_path):
    write(caddy("203.0.113.1", "ann") + caddy("203.0.113.1") + caddy("203.0.113.2"), "a.log")
    assert counts(ob.weblog(tmp_path)) == [2, 3, 0]
    proxied = caddy("10.0.0.1", **{"X-Forwarded-For": ["203.0.113.2"]})
    write(proxied + caddy("203.0.113.3", Referer=["https://news.example/a"]), "a.log.1")
    result = ob.weblog(tmp_path)
    assert counts(result) == [3, 5, 0]
    assert "news.example" in result.tables["referrers"]["referrer"]


@pytest.mark.parametrize(
    ("connected", "forwarded", "client"),
    [
        ("10.0.0.1", "203.0.113.4", "203.0.113.4"),
        ("198.51.100.1", "2001:db8::4, 10.0.0.2", "2001:db8::4"),
        ("10.0.0.1", "203.0.113.4:5000", "203.0.113.4"),
        ("10.0.0.1", "192.168.0.7", "192.168.0.7"),
        ("10.0.0.1", "10.0.0.9:8080", "10.0.0.1"),
        ("203.0.113.4", "192.168.0.7", "203.0.113.4"),
        ("203.0.113.4", "shop.example", "203.0.113.4"),
        ("203.0.113.4:54321", "-", "203.0.113.4"),
        ("::ffff:203.0.113.4", "", "203.0.113.4"),
        ("[2001:db8::4]:54321", "-", "2001:db8::4"),
        ("2001:db8::4:80", "-", "2001:db8::4:80"),
    ],
)
def test_the_client_behind_a_proxy(write, connected, forwarded, client):
    log = write(hit(connected, after=f' "{forwarded}"') + hit(client), "access.log")
    assert ob.read(log, keep_addresses=True)["client"].to_list() == [client, client]
    assert counts(ob.weblog(log)) == [1, 2, 0]


@pytest.mark.parametrize(("later", "is_own"), [("search.example", False), ("shop.example", True)])
def test_a_way_in_is_not_taken_for_the_site(write, later, is_own):
    lines = [hit(referrer="https://search.example/"), hit(referrer=f"https://{later}/", minute=1)]
    result = ob.weblog(write(b"".join(lines), "access.log"))
    assert result.tables["referrers"]["referrer", "share"].rows() == [("search.example", 1)]
    assert [note.split()[0] for note in result.notes] == [later] * is_own


@pytest.mark.parametrize("options", [{}, {"where": "status=200"}])
def test_several_virtual_hosts_get_a_note(write, options):
    hosts = ("a.example:80", "www.a.example:443", "b.example:443")
    log = write(b"".join(hit(f"{each} 203.0.113.1") for each in hosts), "access.log")
    assert "2 virtual hosts" in ob.weblog(log, **options).notes[0]


def test_a_filter_that_matches_nothing_says_so(write):
    with pytest.raises(ob.InputError, match="matches --where"):
        ob.weblog(write(hit(), "access.log"), where="status=404")


@pytest.mark.parametrize("pattern", ["", "access.log*"])
def test_a_project_of_rotated_logs_does_not_add_up_status(write, tmp_path, command, pattern):
    write(hit() * 3 + hit(path="/gone").replace(b" 200 ", b" 404 "), "logs/access.log")
    write(b"", "logs/access.log.1")
    command("init", tmp_path / "logs" / pattern, "-p", tmp_path / "site")
    command("build", "-p", tmp_path / "site")
    proposed = (tmp_path / "site/orebody.yaml").read_text()
    assert "status" in proposed
    assert "sum: status" not in proposed
