import io
import json
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import polars as pl
import pytest

import orebody as ob
from orebody.core.progress import step
from orebody.server import guard
from tests.support import EXAMPLES

SALES = "cube=sales&measures=revenue&rows=country&columns=year&totals=true"


def upload(api, name, content, **params):
    return api.ask("PUT", f"/files/{name}", content=content, params=params)


def accept_and_build(api):
    before, text = api.ask("GET", "/project")["text"], api.ask("POST", "/project/proposal")["text"]
    api.ask("PUT", "/project/file", {"text": text, "before": before})
    return api.ended(api.ask("POST", "/builds"))


def test_every_route_needs_the_token(demo):
    paths = demo.ask("GET", "/openapi.json")["paths"]
    asked = [(method, path) for path, methods in paths.items() for method in methods]
    assert len(asked) > 25
    for method, path in [*asked, ("get", "/"), ("get", "/app.js"), ("get", "/api/openapi.json")]:
        for headers in ({}, {"authorization": "Bearer wrong"}, {"cookie": "orebody-1=x"}):
            response = httpx.request(
                method, demo.workbench.address + path, headers=headers, trust_env=False
            )
            assert response.status_code == 401


def test_the_link_sets_a_cookie_and_leaves_the_token_behind(demo):
    response = httpx.get(demo.workbench.link, trust_env=False)
    assert (response.status_code, response.headers["location"]) == (303, "/")
    assert "HttpOnly" in response.headers["set-cookie"]
    page = httpx.get(demo.workbench.address, cookies=response.cookies, trust_env=False)
    assert "default-src 'self'" in page.headers["content-security-policy"]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "shop.example"},
        {"origin": "http://shop.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(demo, headers):
    assert demo.refusal("GET", "/cubes", status=403, headers=headers)


def test_beyond_loopback_it_needs_accounts(command, tmp_path):
    assert "needs accounts" in command("serve", "-p", tmp_path, "--host", "0.0.0.0", status=2)


def test_nothing_outside_the_project_is_read_or_written(empty, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED", "hunter2")
    (secret := tmp_path / "secret.csv").write_text("a,b\nhunter2,1\n")
    upload(empty, "rows.csv", b"a,b\nx,1\ny,2\n")
    (empty.folder / "data/link.csv").symlink_to(secret)
    join = [{"join": {"path": str(secret), "on": "a"}}]
    for file in (
        "../secret.csv",
        str(secret),
        "../*.csv",
        "data/link.csv",
        "data/l*.csv",
        "data/*/../../../secret.csv",
    ):
        response = empty.post("/runs", json={"analysis": "profile", "file": file})
        assert (
            "outside the project"
            in (response.json() if response.is_error else empty.ended(response.json()))["error"]
        )
    for options in (
        {"recipe": join},
        {"recipe": str(secret)},
        {"out": "a.csv"},
        {"save": "a.yaml"},
    ):
        response = empty.post(
            "/runs", json={"analysis": "clean", "file": "data/rows.csv", "options": options}
        )
        assert response.is_error or empty.ended(response.json())["status"] == "failed"
    assert "outside the project" in empty.refusal("PATCH", "/sources/rows", {"recipe": join})

    for source in (
        f"path: {secret}",
        "path: 'data/${PLANTED}.csv'",
        f"url: 'sqlite:///{secret}'",
        "path: '-'",
    ):
        text = f"sources: {{rows: {{{source}}}}}\ncubes: {{rows: {{source: rows}}}}\n"
        empty.ask(
            "PUT", "/project/file", {"text": text, "before": empty.ask("GET", "/project")["text"]}
        )
        told = [
            empty.ended(empty.ask("POST", "/builds"))["error"],
            empty.refusal("GET", "/sources/rows"),
        ]
        assert all(each and "hunter2" not in each for each in told)
    for name in ("..%2Fa.csv", "..%5Ca.csv", ".hidden.csv", "a.yaml", "a*.csv", "nul.csv"):
        assert empty.put(f"/files/{name}", content=b"a\n1\n").is_error
    assert empty.get("/runs/%2E%2E/view").status_code == 404
    assert sorted(path.name for path in tmp_path.iterdir()) == ["project", "secret.csv"]


def test_sql_reads_only_the_warehouse(demo):
    assert demo.ask("POST", "/sql", {"query": "SELECT count(*) AS n FROM sales"})["tables"][
        "rows"
    ] == [{"n": 20_000}]
    for query in (
        f"SELECT * FROM '{EXAMPLES / 'loans.csv'}'",
        "COPY sales TO 'a.csv'",
        "DROP VIEW sales",
    ):
        assert demo.refusal("POST", "/sql", {"query": query})


def test_a_source_that_the_file_named_at_the_start_may_lie_outside(serving, tmp_path):
    ob.Project(tmp_path).init(EXAMPLES / "movies.csv")
    with serving(tmp_path) as api:
        assert api.ended(api.ask("POST", "/builds"))["status"] == "done"
        assert api.ask("GET", "/sources/movies")["rows"]


def test_uploads_have_a_limit_and_never_replace_a_file_unasked(empty, monkeypatch):
    upload(empty, "a.csv", b"x,y\n1,2\n")
    assert "already has" in empty.refusal("PUT", "/files/a.csv", status=409, content=b"z\n1\n")
    monkeypatch.setattr(guard, "MOST_UPLOAD", 1 << 20)
    for content in (b"1\n" * 600_000, iter([b"1\n" * 300_000] * 2)):
        assert "limit of 1 MB" in empty.refusal(
            "PUT", "/files/a.csv?replace=true", status=413, content=content
        )
    assert empty.refusal("PUT", "/files/b.xlsx", content=b"no workbook")
    assert empty.refusal("PUT", "/files/a.csv?replace=true", content=b"")
    assert {path.name: path.read_bytes() for path in (empty.folder / "data").iterdir()} == {
        "a.csv": b"x,y\n1,2\n"
    }


def test_corrections_and_steps_shape_the_proposed_model(empty):
    upload(
        empty,
        "sales.csv",
        b"sold,store,quantity,price\n03/04/2025,7,2,1.5\n03/04/2025,7,2,1.5\n05/06/2025,8,1,4\n",
    )
    assert "day or the month first" in empty.ask("GET", "/sources/sales")["problem"]
    assert "day or the month first" in empty.refusal("POST", "/project/proposal")
    steps = ["dedupe", {"derive": {"revenue": "quantity * price"}}]
    empty.ask(
        "PATCH",
        "/sources/sales",
        {"date_order": "dmy", "kind": {"store": "category"}, "recipe": steps},
    )
    assert "No column 'nope'" in empty.refusal(
        "PATCH", "/sources/sales", {"recipe": [{"drop": ["nope"]}]}
    )
    assert accept_and_build(empty)["status"] == "done"
    cells = empty.ask("GET", "/cubes/sales/pivot?measure=revenue&rows=month&rows=store")["tables"][
        "cells"
    ]
    assert [(each["month"], each["store"], each["revenue"]) for each in cells] == [
        ("2025-04", "7", 3),
        ("2025-06", "8", 4),
    ]


def test_a_drafts_measures_are_changed_without_its_text(empty):
    upload(empty, "shop.csv", b"Town,Amount,Fee\nAyr,1.5,1.25\nAyr,4.5,2.25\nRye,2.5,3.25\n")
    before = empty.ask("GET", "/project")["text"]
    draft = empty.ask("POST", "/project/proposal")
    for measure, how in (("Amount", "mean"), ("Fee", None)):
        change = {"cube": "shop", "measure": measure, "how": how}
        draft = empty.ask("POST", "/project/outline", {"text": draft["text"], "change": change})
    assert "Fee" not in [each["of"] for each in draft["cubes"][0]["measures"]]
    empty.ask("PUT", "/project/file", {"text": draft["text"], "before": before})
    empty.ended(empty.ask("POST", "/builds"))
    asked = {"measure": "Amount", "where": "Town=Ayr"}
    (cell,) = empty.ask("GET", "/cubes/shop/pivot", params=asked)["tables"]["cells"]
    assert cell["Amount"] == 3
    assert "not a whole model" in empty.refusal("POST", "/project/outline", {"text": "cubes: ["})


def test_an_unsound_or_stale_project_file_is_not_saved(demo):
    text = demo.ask("GET", "/project")["text"]
    assert "orebody.yaml, line" in demo.refusal(
        "PUT", "/project/file", {"text": text.replace("hierarchy", "hirarchy"), "before": text}
    )
    assert "has changed" in demo.refusal("PUT", "/project/file", {"text": text, "before": ""})
    assert (demo.folder / "orebody.yaml").read_text() == text


def test_the_outline_opens_in_place_and_equals_the_pivots(demo):
    sales = ob.Project(demo.folder).cube("sales")
    closed = demo.ask(
        "POST",
        "/explore",
        {"query": "cube=sales&measures=lines&measures=share:lines&rows=country&totals=true"},
    )["grid"]
    country = closed["rows"][0]["path"]
    asked = {
        "query": "cube=sales&measures=lines&measures=share:lines&rows=country&totals=true",
        "toggled": [country],
    }
    rows = demo.ask("POST", "/explore", asked)["grid"]["rows"]
    assert [row["cells"] for row in rows if len(row["path"]) < 2] == [
        row["cells"] for row in closed["rows"]
    ]
    regions = sales.where(country=country[0]).pivot(measure="lines", rows="region").tables["cells"]
    assert [(row["path"], row["cells"]) for row in rows if len(row["path"]) == 2] == [
        ([*country, region], [f"{lines:,}", f"{lines / 20_000:.1%}"])
        for region, lines, _ in regions.rows()
    ]


def test_drilling_down_and_the_breadcrumbs_back(demo):
    queries, labels = [SALES], ["All"]
    while True:
        seen = demo.ask("POST", "/explore", {"query": queries[-1]})
        row = seen["grid"]["rows"][0]
        inside = demo.ask("POST", "/explore/drill", {"query": queries[-1], "row": row["members"]})[
            "query"
        ]
        if inside is None:
            break
        assert (
            demo.ask("POST", "/explore", {"query": inside})["grid"]["rows"][-1]["cells"]
            == row["cells"]
        )
        queries.append(inside)
        labels += row["path"]
    assert [(each["label"], each["query"]) for each in seen["breadcrumbs"]] == list(
        zip(labels, queries, strict=True)
    )
    assert len(queries) == 4


def test_a_column_is_drilled_across_and_other_filters_keep_their_breadcrumbs(demo):
    cell = {"query": f"{SALES}&not.year=2024", "column": '{"year": "2025"}'}
    seen = demo.ask("POST", "/explore", demo.ask("POST", "/explore/drill", cell))
    assert seen["grid"]["columns"][0]["path"] == ["2025-Q1"]
    assert [each["label"] for each in seen["breadcrumbs"]] == ["All", "2025"]


def test_an_export_has_the_rows_that_are_open(demo):
    asked = {"query": SALES, "toggled": [["UK"]]}
    paths = [row["path"] for row in demo.ask("POST", "/explore", asked)["grid"]["rows"]]
    regions = [",".join(path) for path in paths if len(path) == 2]
    text = demo.post("/explore/export/csv", json=asked).text
    assert regions
    assert all(region in text for region in regions)


def test_a_new_group_joins_the_saved_ones(empty):
    upload(empty, "shop.csv", b"Town,Amount\nAyr,1.5\nEly,2.5\nRye,4.5\nRye,8.5\n")
    accept_and_build(empty)
    project = ob.Project(empty.folder)
    for level, group in (("Town", {"A": ["Ayr", "Ely"]}), ("town", {"B": ["Ely", "Rye"]})):
        query = project.cube("shop").group(level, group).to_text()
        empty.ended(empty.ask("POST", "/explore/save", {"query": query}))
    cells = project.cube("shop").pivot(measure="Amount", rows="Town.group").tables["cells"]
    assert [row[:2] for row in cells.rows()] == [("A", 1.5), ("B", 15.5)]


def test_sql_refuses_an_integer_that_no_frame_holds(demo):
    asked = {"query": f"SELECT {2**127 - 1}::HUGEINT AS n"}
    assert "n has over 38 digits" in demo.refusal("POST", "/sql", asked, params={"format": "view"})


def test_the_facts_of_others_are_those_not_shown(demo):
    query = "cube=sales&measures=lines&rows=city&top=3&is.day=2025-03-01"
    others = demo.ask("POST", "/explore", {"query": query})["grid"]["rows"][-1]
    cell = {"query": query, "row": others["members"]}
    assert demo.ask("POST", "/explore/drill", cell) == {"query": None}
    assert len(demo.ask("POST", "/explore/facts", cell)["sections"][0]["table"]["rows"]) == int(
        others["cells"][0]
    )


def test_what_is_made_on_the_spot_is_saved_to_the_model(demo):
    project = ob.Project(demo.folder)
    made = (
        project.cube("sales")
        .formula("each", "revenue / units")
        .bin("price", [5, 10])
        .group("channel", {"Any": ["web", "store"]})
    )
    laid_out = {"measure": "each", "rows": ["price.bin", "channel.group"]}
    assert (
        demo.ended(demo.ask("POST", "/explore/save", {"query": made.to_text()}))["status"] == "done"
    )
    assert (
        project.cube("sales")
        .pivot(**laid_out)
        .tables["cells"]
        .equals(made.pivot(**laid_out).tables["cells"])
    )
    assert "# a sale stays in the region" in (text := (demo.folder / "orebody.yaml").read_text())
    assert demo.refusal(
        "POST",
        "/explore/save",
        {"query": project.cube("sales").formula("bad", "nope + 1").to_text()},
    )
    assert (demo.folder / "orebody.yaml").read_text() == text


@pytest.mark.parametrize("view", ["table", "chart"])
@pytest.mark.parametrize("query", [SALES, f"{SALES}&top=2&min.year=2024"])
def test_the_command_and_the_python_of_a_view_give_its_cells(
    demo, command, monkeypatch, query, view
):
    monkeypatch.chdir(demo.folder)
    shown, names = demo.ask("POST", "/explore", {"query": query, "view": view}), {}
    exec(shown["python"], names)
    assert (
        command.json(*shlex.split(shown["command"])[1:])["tables"]
        == json.loads(names["result"].to_json())["tables"]
    )
    assert (
        names["result"].metrics["query"].replace("&totals=true", "")
        == ob.Project().query(query).totals(False).to_text()
    )


def test_exports_are_files_with_plain_names(demo):
    for format, start in {
        "xlsx": b"PK",
        "csv": b"country,",
        "png": b"\x89PNG",
        "svg": b"<svg",
        "pdf": b"%PDF",
    }.items():
        response = demo.post(
            f"/explore/export/{format}", json={"query": f"{SALES}&not.country=%22;%0d%0a/.."}
        )
        assert response.content.startswith(start)
        assert (
            response.headers["content-disposition"]
            == f'attachment; filename="revenue-by-country-and-year-in-sales-where-country.{format}"'
        )


def test_a_run_is_kept_with_its_model_across_a_restart(serving, tmp_path, command, monkeypatch):
    with serving(tmp_path) as api:
        upload(api, "loans.csv", (EXAMPLES / "loans.csv").read_bytes())
        run = api.run(
            "tree", {"target": "Approved", "method": "c45", "laplace": False}, file="data/loans.csv"
        )
    with serving(tmp_path) as api:
        assert api.ask("GET", "/runs") == [run]
        monkeypatch.chdir(tmp_path)
        printed = command.json(
            *shlex.split(api.ask("GET", f"/runs/{run['id']}/code")["command"])[1:]
        )
        assert (printed["metrics"], printed["tables"]["rules"]) == (
            run["metrics"],
            api.ask("GET", f"/runs/{run['id']}/tables/rules")["rows"],
        )
        rows = [{"House": "No", "Job": True}, {"Job": "false", "House": "no"}]
        scored = api.ask("POST", f"/models/{run['id']}/predictions", {"rows": rows})["predictions"]
        assert [(each["Job"], each["prediction"]) for each in scored] == [
            (True, "Yes"),
            ("false", "No"),
        ]
        batch = api.run("predict", {"model": run["id"]}, file="data/loans.csv")
        table = pl.read_csv(
            io.BytesIO(api.get(f"/runs/{batch['id']}/tables/predictions?format=csv").content)
        )
        assert (table["prediction"].equals(table["Approved"]), batch["has_model"]) == (True, False)
        assert api.run("retrain", {"model": run["id"]}, file="data/loans.csv")["has_model"]
        api.ask("DELETE", f"/runs/{run['id']}")
        assert api.refusal("GET", f"/models/{run['id']}", status=404)


def test_long_runs_block_no_query_and_can_be_stopped(demo, monkeypatch):
    started = threading.Semaphore(0)

    def endless(*_):
        with step("Thinking", 100) as progress:
            started.release()
            while True:
                progress.advance(0)
                time.sleep(0.01)

    monkeypatch.setattr("orebody.prepare.profile.load", endless)
    runs = [demo.ask("POST", "/runs", {"analysis": "profile", "cube": "sales"}) for _ in range(3)]
    assert all(started.acquire(timeout=30) for _ in range(2))
    assert demo.ask("POST", "/explore", {"query": SALES})["grid"]["rows"]
    assert demo.ended(demo.ask("POST", "/builds"))["status"] == "done"
    assert [demo.ask("GET", f"/runs/{run['id']}")["steps"][0]["label"] for run in runs] == [
        "Thinking",
        "Thinking",
        "Waiting",
    ]
    for run in runs:
        demo.ask("POST", f"/runs/{run['id']}/stop")
    assert {demo.ended(run)["status"] for run in runs} == {"stopped"}


def test_open_builds_a_project_of_its_own_and_finds_it_again(tmp_path):
    for _ in range(2):
        words = [
            sys.executable,
            "-m",
            "orebody",
            "open",
            EXAMPLES / "movies.csv",
            "--no-browser",
            "--json",
            "--port",
            "0",
        ]
        with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE) as process:
            try:
                told = json.loads(process.stdout.readline())
                headers = {"authorization": f"Bearer {told['token']}"}
                answer = httpx.get(
                    f"{told['address']}/api/cubes/movies/pivot",
                    headers=headers,
                    trust_env=False,
                    timeout=60,
                )
            finally:
                process.terminate()
        assert answer.json()["tables"]["cells"] == [{"Amount": 174, "rolled_up": []}]
    assert [path.name for path in Path(tmp_path).iterdir()] == ["orebody-movies"]
