"""Real PostgreSQL and MariaDB servers, which these tests start on loopback and stop again."""

from datetime import UTC, date, datetime

import pymysql
import pytest

import orebody as ob
from tests.servers import PASSWORD, postgres_server, server
from tests.support import cells, program

ROWS = 250_000
LINKED = (
    "CREATE TABLE kiosk (a integer, b integer, name text, PRIMARY KEY (a, b))",
    "CREATE TABLE till (id integer PRIMARY KEY, y integer, x integer, paid decimal(8, 2), "
    "FOREIGN KEY (x, y) REFERENCES kiosk (a, b))",
    "INSERT INTO kiosk VALUES (1, 2, 'North'), (2, 1, 'South')",
    "INSERT INTO till VALUES (1, 2, 1, 0.10), (2, 2, 1, 0.20), (3, 1, 2, 4)",
)


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as (url, connection):
        with connection.cursor() as cursor:
            for statement in (
                'CREATE TABLE "Odd Things" (zip text, price numeric(10, 2), fee money, at '
                "timestamptz, born date, id uuid, tags text[], doc jsonb, wait interval)",
                """INSERT INTO "Odd Things" VALUES ('10115', 1.10, 12.34, '2025-03-30 02:30+02',
                   '2000-02-29', '00000000-0000-0000-0000-00000000002a', '{a,b}',
                   '{"k": 1}', '2 days')""",
                'INSERT INTO "Odd Things" DEFAULT VALUES',
                f"CREATE TABLE sales AS SELECT n, CASE n WHEN {ROWS} THEN 2.4 ELSE 1 END AS "
                f"amount, repeat('x', 100) AS pad FROM generate_series(1, {ROWS}) AS n",
                *LINKED,
                "CREATE SCHEMA archive",
                "CREATE TABLE archive.sales (n integer)",
            ):
                cursor.execute(statement)
        yield url


@pytest.fixture(scope="module")
def mariadb():
    install, binary = (
        program("mariadb-install-db", "mariadb-server"),
        program("mariadbd", "mariadb-server"),
    )
    with server(
        lambda folder: [
            install,
            "--no-defaults",
            f"--datadir={folder}/data",
            "--auth-root-authentication-method=normal",
            "--skip-test-db",
        ],
        lambda folder, port: [
            binary,
            "--no-defaults",
            f"--datadir={folder}/data",
            "--bind-address=127.0.0.1",
            f"--port={port}",
            f"--socket={folder}/socket",
            "--skip-name-resolve",
        ],
        lambda folder, port: pymysql.connect(
            unix_socket=f"{folder}/socket", user="root", autocommit=True
        ),
    ) as (port, connection):
        for statement in (
            "CREATE DATABASE shop CHARACTER SET utf8mb4",
            "USE shop",
            f"GRANT ALL ON shop.* TO analyst@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'",
            "CREATE TABLE `Odd Things` (zip text, price decimal(10, 3), big bigint unsigned, at "
            "datetime, born date, note text, raw blob)",
            "INSERT INTO `Odd Things` VALUES ('10115', 1.234, 18446744073709551615, '2025-03-30 "
            "02:30', '0000-00-00', 'é😀', x'ff00')",
            "INSERT INTO `Odd Things` VALUES ()",
            f"CREATE TABLE sales AS SELECT seq AS n, IF(seq = {ROWS}, 2.4e0, 1) AS amount FROM "
            f"seq_1_to_{ROWS}",
            *LINKED,
        ):
            connection.cursor().execute(statement)
        yield f"mysql://analyst:{PASSWORD}@127.0.0.1:{port}/shop"


@pytest.fixture(params=["postgres", "mariadb"])
def url(request):
    return request.getfixturevalue(request.param)


def test_postgres_types_arrive_intact(postgres):
    frame = ob.read(postgres, table="odd things")
    assert frame.rows() == [
        ("10115", 1.1, 12.34, datetime(2025, 3, 30, 0, 30, tzinfo=UTC), date(2000, 2, 29),
         "00000000-0000-0000-0000-00000000002a", ["a", "b"], '{"k": 1}', "2 days"),
        (None,) * 9,
    ]  # fmt: skip
    assert ob.read(postgres, table="archive.sales").shape == (0, 1)


def test_mariadb_types_arrive_intact(mariadb):
    assert ob.read(mariadb, table="odd things").rows() == [
        ("10115", 1.234, "18446744073709551615", datetime(2025, 3, 30, 2, 30), None, "é😀", "ff00"),
        (None,) * 7,
    ]


def test_many_batches_with_a_late_fraction(url):
    result = ob.pivot(url, measure=["count", "distinct:n", "sum:amount"])
    assert cells(result) == [(ROWS, ROWS, ROWS + 1.4)]
    assert "the largest table" in result.notes[0]
    assert PASSWORD not in result.to_json() + repr(result)


def test_a_query(url, command, tmp_path):
    query = "SELECT n, n, '100%' AS share FROM sales WHERE n < 3 ORDER BY 1 DESC;"
    command("convert", url, tmp_path / "out.csv", "--sql", query)
    assert (tmp_path / "out.csv").read_text() == "n,n_2,share\n2,2,100%\n1,1,100%\n"


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM sales",
        "DROP TABLE sales",
        "SELECT 1) AS a; COMMIT; DELETE FROM sales; SELECT * FROM (SELECT 1",
    ],
)
def test_a_query_can_only_read(url, query):
    with pytest.raises(ob.InputError):
        ob.read(url, sql=query)
    assert ob.read(url, sql="SELECT count(*) FROM sales").item() == ROWS


def test_errors_name_the_cause_and_never_the_password(url, command):
    assert "Did you mean 'sales'" in command("profile", url, "--table", "sails", status=2)
    message = command("profile", url.replace(PASSWORD, "wr0ng%40word"), status=2)
    assert "authentication failed" in message or "Access denied" in message
    assert "wr0ng" not in message


def test_a_project_on_a_server_follows_its_keys_and_never_holds_the_password(
    url, tmp_path, monkeypatch
):
    project = ob.Project(tmp_path)
    told = [project.init(url)]
    with pytest.raises(ob.InputError, match="OREBODY_DB_PASSWORD is not set"):
        project.build()
    monkeypatch.setenv("OREBODY_DB_PASSWORD", "wr0ng@/word")
    with pytest.raises(ob.InputError, match=r"authentication failed|Access denied") as refusal:
        project.build()
    assert "wr0ng" not in str(refusal.value)
    monkeypatch.setenv("OREBODY_DB_PASSWORD", PASSWORD)
    told += [project.build(), project.build(), project.catalog(), project.history()]
    assert not told[2].metrics["changed"]
    assert cells(project.cube("till").pivot(rows="kiosk")) == [("North", 0.3), ("South", 4)]
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    state = str(project._catalog.state(1))
    assert PASSWORD not in "".join(
        [stored.decode("latin-1"), state, *(each.to_json() for each in told)]
    )
