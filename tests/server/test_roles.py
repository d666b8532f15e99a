"""Every route as every role. Another country is full of a marker, which a row filter must hide."""

import io
import json
import re
import zipfile

import httpx
import polars as pl
import pytest

import orebody as ob
from orebody.analysis.index import ANALYSES
from orebody.project.accounts.account import ROLES, Account
from orebody.project.demo.demo import write_project
from tests.server.conftest import PASSWORD, Api
from tests.support import ROOT

MARKER = re.compile(r"zanzibar|987,?654", re.IGNORECASE)
ACCOUNTS = [
    Account("admin", "admin"),
    Account("analyst", "analyst"),
    Account("viewer", "viewer"),
    Account("uk-analyst", "analyst", ("country=UK",)),
    Account("uk-viewer", "viewer", ("country=UK",)),
]
MORE = """
    order: {channel: [Store, Web, Zanzibar post]}
    groups: {city: {Far: [Zanzibar Madrid]}}
    rules: [{column: quantity, max: 900, set_aside: true}]
    aggregates: [[month, country, category]]
    measures:
      abroad: {sum: revenue, where: country=Zanzibar Spain}
"""
OPEN = """
cube: sales
open_to_all: true
tiles:
  - {type: kpi, measure: max:revenue}
  - {type: table, measure: [abroad, revenue], rows: [country], bad: [revenue>0], ignore: [country]}
  - {type: bar, cube: targets, rows: [city]}
  - {type: table, cube: product, rows: [product_name]}
  - {type: analysis, analysis: profile}
  - {type: analysis, analysis: profile, file: data/stores.csv}
  - {type: analysis, analysis: clean, cube: product, show: Cleaned rows, top: 99, options: JOIN}
"""
JOIN = {"recipe": [{"join": {"path": "STORES", "on": {"list_price": "store_id"}}}]}
OPTIONS = {
    "pivot": {"rows": ["store_name"], "measure": ["max:revenue"]},
    "chart": {"x": "city"},
    "differ": {"value": "revenue", "by": "city"},
    "rank": {"target": "channel", "features": ["city", "price"]},
    "tree": {"target": "city", "features": ["store_id"], "validate": "none"},
    "regress": {"target": "revenue", "features": ["city", "price"], "validate": "none"},
    "train": {"target": "city", "features": ["store_id"], "method": "knn", "validate": "none"},
    "compare": {"target": "city", "features": ["store_id"], "method": ["bayes"]},
    "evaluate": {"actual": "city", "predicted": "store_name"},
    "cluster": {"k": 2, "features": ["city", "revenue"]},
    "outliers": {"features": ["city", "revenue"]},
    "forecast": {"value": "revenue", "by": ["country"], "every": "month", "method": "naive"},
    "similar": {"value": "revenue", "by": ["city"], "every": "month"},
    "terms": {"text": "store_name", "by": "country"},
    "topics": {"text": "store_name", "k": 2},
    "sentiment": {"text": "store_name"},
    "weblog": {"visitor": "customer_id", "time": "sold_at", "page": "city"},
    "links": {"from_column": "city", "to_column": "product_name"},
    "itemsets": {"basket": "order_id", "item": "city"},
    "sequences": {"item": "store_name", "max_length": 2},
    "recommend": {"item": "city"},
    "rules": {"basket": "order_id", "item": "product_name"},
}
BY_CITY = "cube=sales&measures=max:revenue&rows=city"
QUERIES = [
    BY_CITY,
    "cube=sales&measures=abroad&rows=city.group&columns=channel",
    'cube=sales&rows=city.group&groups=["city","Near",["York"]]',
    'cube=sales&rows=revenue.bin&bins=["revenue",[],5000]',
    "cube=sales&measures=max:store_name&measures=targets.target&not.country=UK",
    "cube=sales&is.country=Zanziba Spain",
    "cube=sales&is.city=Nowhere",
    "cube=targets&rows=store_name",
    "cube=store&rows=city",
    "cube=product&rows=product_name",
    "cube=customer&rows=loyalty_card",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_project(folder := tmp_path_factory.mktemp("marked"), 3000, 0)
    stores = pl.read_csv(folder / "data/stores.csv")
    is_abroad, names = pl.col("country") == "Spain", ["country", "region", "city", "store_name"]
    abroad = stores.filter(is_abroad)["store_id"][0]
    marked = (
        pl.when(is_abroad).then("Zanzibar " + pl.col(name)).otherwise(name).alias(name)
        for name in names
    )
    stores.with_columns(marked).write_csv(folder / "data/stores.csv")
    added = {
        "products": ["Z1,Zanzibar spice,Pantry,987654,1"],
        "customers": ["9999,40,Zanzibar card,0,987654,No"],
        "sales-2026": [
            f"99999,{line},2026-05-05,{abroad},9999,Z1,Zanzibar post,{quantity},987654,0,987654,1"
            for line, quantity in ((1, 1), (2, 999))
        ],
    }
    for name, lines in added.items():
        with (folder / f"data/{name}.csv").open("a") as file:
            file.write("\n".join([*lines, ""]))
    settings = (folder / "orebody.yaml").read_text()
    (folder / "orebody.yaml").write_text(settings.replace("\n    measures:\n", MORE, 1))
    join = json.dumps(JOIN).replace("STORES", str(folder / "data/stores.csv"))
    (folder / "dashboards/open.yaml").write_text(OPEN.replace("JOIN", join))
    (folder / "dashboards/closed.yaml").write_text(
        "{title: Zanzibar, cube: sales, tiles: [{type: bar, rows: city}]}"
    )
    (folder / "dashboards/broken.yaml").write_text("Zanzibar: 1")
    (project := ob.Project(folder)).build()
    for account in ACCOUNTS:
        project.accounts.add(account.name, PASSWORD, account.role, account.where)
    return folder


@pytest.fixture(scope="module")
def server(serving, folder):
    with serving(folder, url="https://bi.example.com") as stranger:
        yield stranger


def client(server, name):
    return Api(server.workbench, server.folder, ob.Project(server.folder).accounts.new_token(name))


@pytest.fixture(scope="module")
def theirs(server):
    """A run of the admin's, with a model that knows the marker."""
    with client(server, "admin") as admin:
        return admin.run("tree", OPTIONS["tree"], cube="sales")["id"]


def routes(folder, run):
    """For each route: the least role, whether it needs every row, and (path, body) to try."""
    shared = [(name,) for name in ("open", "closed", "broken", "sales", "country-head", "zanziba")]
    explored = [{"query": each} for each in QUERIES]
    join = json.loads(json.dumps(JOIN).replace("STORES", str(folder / "data/stores.csv")))
    orders = [
        *(
            {"analysis": name, "cube": "sales", "options": OPTIONS.get(name, {})}
            for name in ANALYSES
            if name != "crawl"
        ),
        {"analysis": "crawl", "site": "no address"},
        *(
            {"analysis": "profile", "cube": name}
            for name in ("store", "product", "customer", "calendar")
        ),
        {"analysis": "profile", "cube": "sales", "options": {"as_of": "1"}},
        {"analysis": "profile", "cube": "sales_set_aside"},
        {"analysis": "profile", "file": "data/stores.csv"},
        {"analysis": "pivot", "cube": "sales", "options": {"plan": True, "measure": ["abroad"]}},
        {
            "analysis": "pivot",
            "cube": "sales",
            "options": {"steps": True, "where": ["channel>Store"]},
        },
        {"analysis": "clean", "cube": "product", "options": join},
        {
            "analysis": "tree",
            "cube": "sales",
            "options": OPTIONS["tree"] | {"test": "data/stores.csv"},
        },
        *(
            {"analysis": name, "cube": "sales", "options": {"model": run}}
            for name in ("predict", "retrain", "evaluate")
        ),
    ]

    def each(suffix="", body=None, names=shared):
        return [(f"/dashboards/{name}{suffix}", body) for (name,) in names]

    def cubes(route):
        texts = (httpx.QueryParams(query=text) for text in QUERIES)
        return [
            (f"/cubes/{re.search('cube%3D([a-z]+)', str(text))[1]}/{route}{text}", None)
            for text in texts
        ]

    def bodies(path, sent):
        return [(path, body) for body in sent]

    closed = [("closed",)]
    share = {"share": "country=Zanziba", "of": str(folder / "data/stores.csv")}
    tree = {"outcomes": {"a": {"p": share, "payoff": 1}, "b": {"p": "rest", "payoff": 0}}}
    viewer = {
        "GET /project": [],
        "GET /openapi.json": [],
        "GET /cubes": [],
        "GET /cubes/{cube}/pivot": [*cubes("pivot?"), *cubes("pivot?as_of=1&")],
        "GET /cubes/{cube}/members": [
            (f"/cubes/{cube}/members?level={level}&search=zan", None)
            for cube, level in (
                ("sales", "city"),
                ("sales", "channel"),
                ("product", "product_name"),
            )
        ],
        "POST /explore": bodies(
            "/explore", [*explored, *(body | {"view": "chart"} for body in explored)]
        ),
        "POST /explore/drill": bodies(
            "/explore/drill", [{"query": BY_CITY, "row": '{"city": "Leeds"}'}]
        ),
        "POST /explore/facts": bodies(
            "/explore/facts", [*explored, {"query": "cube=sales&over.revenue=9999", "as_of": 1}]
        ),
        "POST /explore/export/{format}": [
            (f"/explore/export/{kind}", {"query": BY_CITY}) for kind in ("xlsx", "csv", "svg")
        ],
        "GET /dashboards": [],
        "GET /dashboards/{name}": [*each(), *each("?defaults=false&where=country!=UK&as_of=1")],
        "GET /dashboards/{name}/export": each("/export"),
        "GET /dashboards/{name}/tiles/{at}/cause": [
            *each("/tiles/0/cause"),
            *each("/tiles/1/cause?level=city"),
        ],
        "GET /me/tokens": [],
        "POST /me/tokens": [("/me/tokens", {"password": PASSWORD})],
        "DELETE /me/tokens/{id}": [("/me/tokens/none", None)],
        "PUT /me/password": [("/me/password", {"password": PASSWORD, "new_password": "short"})],
    }
    analyst = {
        "GET /analyses": [],
        "POST /runs": bodies("/runs", orders),
        "GET /runs": [],
        **{
            f"GET /runs/{{id}}{part}": [(f"/runs/{run}{part}", None)]
            for part in ("", "/view", "/code")
        },
        "GET /runs/{id}/tables/{name}": [
            (f"/runs/{run}/tables/rules?format={kind}", None) for kind in ("json", "parquet")
        ],
        "POST /runs/{id}/stop": [("/runs/none/stop", None)],
        "DELETE /runs/{id}": [("/runs/none", None)],
        "POST /decisions": [("/decisions", {"tree": tree})],
        "POST /decisions/export": [("/decisions/export", {"tree": tree})],
        "GET /models/{id}": [(f"/models/{run}", None)],
        "GET /models/{id}/export": [
            (f"/models/{run}/export?format={kind}", None) for kind in ("sql", "model")
        ],
        "POST /models/{id}/predictions": [
            (f"/models/{run}/predictions", {"rows": [{"store_id": 22}]})
        ],
        "POST /dashboards": [("/dashboards", {"title": "Copy", "copy_of": "closed"})],
        "PATCH /dashboards/{name}": each("", {"settings": {"filters": ["Zanziba"]}}, closed),
        "DELETE /dashboards/{name}": each(names=[("copy",)]),
        "GET /dashboards/{name}/file": each("/file"),
        "PUT /dashboards/{name}/file": each("/file", {"text": "", "before": ""}),
        "POST /dashboards/{name}/tiles": each("/tiles", {"settings": {"type": "none"}}, closed),
        "GET /dashboards/{name}/tiles/{at}/query": each("/tiles/0/query"),
        "PATCH /dashboards/{name}/tiles/{at}": each("/tiles/0", {"place": 0}, closed),
        "DELETE /dashboards/{name}/tiles/{at}": each("/tiles/9", None, closed),
    }
    unfiltered = {
        "GET /columns": [("/columns?file=data/stores.csv", None)],
        "GET /decisions": [("/decisions?file=data/stores.csv", None)],
        "GET /catalog": [],
        "GET /history": [],
        "POST /sql": bodies(
            "/sql", [{"query": f"FROM {name}"} for name in ("store", "sales_set_aside")]
        ),
    }
    admin = {
        "PUT /files/{name}": [("/files/x.exe", None)],
        "GET /sources/{name}": [("/sources/stores", None)],
        "PATCH /sources/{name}": [("/sources/none", {})],
        "POST /project/proposal": [],
        "POST /project/outline": [("/project/outline", {"text": "cubes: {}"})],
        "PUT /project/file": [("/project/file", {"text": "", "before": ""})],
        "POST /builds": [],
        "POST /explore/save": [("/explore/save", {"query": "cube=store"})],
        "GET /accounts": [],
        "POST /accounts": [("/accounts", {"name": "a b", "password": PASSWORD})],
        "PATCH /accounts/{name}": [("/accounts/viewer", {"role": "viewer"})],
        "DELETE /accounts/{name}": [("/accounts/none", None)],
    }
    last = {
        "POST /login": [("/login", {"name": "viewer", "password": PASSWORD})],
        "POST /logout": [],
    }
    groups = [
        (viewer, "viewer", False),
        (analyst, "analyst", False),
        (unfiltered, "analyst", True),
        (admin, "admin", True),
        (last, "viewer", False),
    ]
    return {
        route: (role, needs_all, tries or [(route.split()[1], None)])
        for group, role, needs_all in groups
        for route, tries in group.items()
    }


def text_of(response):
    content = response.content
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
    elif content.startswith(b"PAR1"):
        content = str(pl.read_parquet(io.BytesIO(content)).rows()).encode()
    # A number that only happens to hold the marker's digits has a fraction before them.
    return re.sub(r"\d\.\d{5,}|\b[0-9a-f-]{12,}\b", "", content.decode(errors="replace")) + str(
        response.headers
    )


def all_of_a_run(api, started):
    run = api.ended(started)
    assert "A fault" not in (run["error"] or "")
    paths = ["", "/view", "/code", *(f"/tables/{name}" for name in run["tables"])]
    yield from (api.get(f"/runs/{run['id']}{path}") for path in paths)
    yield api.get(f"/models/{run['id']}/export?format=model")


def test_the_walk_knows_every_route(server, folder):
    with client(server, "admin") as admin:
        described = admin.ask("GET", "/openapi.json")["paths"]
    found = {
        f"{method.upper()} {path.removeprefix('/api')}"
        for path in described
        for method in described[path]
    }
    assert found | {"GET /openapi.json"} == routes(folder, "").keys()
    sources = "".join(
        path.read_text("utf-8") for path in (ROOT / "src/orebody/server").glob("*.py")
    )
    hidden = re.findall(r'"(\S+)", include_in_schema=False', sources)
    assert (hidden, sources.count("include_in_schema")) == (["/vega.js", "/dashboard.css"], 2)


def test_a_stranger_gets_only_the_pages_and_the_login(server, folder):
    for route, (_, _, [(path, body), *_]) in routes(folder, "none").items():
        if route != "POST /login":
            assert server.request(route.split()[0], path, json=body).status_code == 401, route
    assert server.get(server.workbench.address).status_code == 200


@pytest.mark.parametrize("account", ACCOUNTS, ids=lambda each: each.name)
def test_every_route(server, folder, theirs, account):
    """Those who see every row go first, and fill every cache with the marker."""
    marked, has_data = set(), set()
    with client(server, account.name) as api:
        for route, (role, needs_all, tries) in routes(folder, theirs).items():
            is_allowed = ROLES.index(account.role) >= ROLES.index(role) and not (
                needs_all and account.where
            )
            # The admin's answers show that the same requests do reach the marker.
            for path, body in tries if account.where or account.role == "admin" else tries[:1]:
                responses = [api.request(route.split()[0], path, json=body)]
                status = responses[0].status_code
                assert status < 500, (path, body)
                assert status not in (401, 422), (path, body, responses[0].text)
                assert status == 403 if not is_allowed else status != 403 or account.where, path
                if status == 202:
                    responses += all_of_a_run(api, responses[0].json())
                text = " ".join(map(text_of, responses))
                if found := MARKER.search(text):
                    assert not account.where, (
                        path,
                        body,
                        text[max(0, found.start() - 200) : found.end() + 200],
                    )
                    marked.add(route)
                has_data |= {route} if "Leeds" in text else set()
    if account.role == "admin":
        assert len(marked) >= 20, marked
    if account.where:
        assert len(has_data) >= 7, has_data


def test_a_run_is_closed_once_the_row_filter_changes(server, theirs):
    accounts = ob.Project(server.folder).accounts
    accounts.add("mover", PASSWORD, "analyst", "country=France")
    with client(server, "mover") as mover, client(server, "uk-analyst") as other:
        own = mover.run("tree", OPTIONS["tree"], cube="sales")["id"]
        assert mover.run("predict", {"model": own}, cube="store")["status"] == "done"
        assert other.get(f"/runs/{own}").status_code == 404
        accounts.change("mover", where="country=UK")
        assert (mover.ask("GET", "/runs"), mover.get(f"/models/{own}").status_code) == ([], 404)
    with client(server, "analyst") as analyst:
        assert "admin" in analyst.refusal("DELETE", f"/runs/{theirs}", status=403)


def test_with_a_row_filter_only_ones_own_dashboards_can_be_changed(server):
    with client(server, "uk-analyst") as api:
        for method, path in (("DELETE", ""), ("DELETE", "/tiles/0"), ("PATCH", "")):
            assert "not yours" in api.refusal(method, f"/dashboards/open{path}", {}, 403)
        name = api.ask("POST", "/dashboards", {"title": "Mine", "copy_of": "country-head"})["name"]
        api.ask("DELETE", f"/dashboards/{name}/tiles/0")
        assert "owner" in api.refusal(
            "PATCH", f"/dashboards/{name}", {"settings": {"owner": "admin"}}, 403
        )
        assert api.ask("GET", f"/dashboards/{name}")["title"] == "Mine: UK"


@pytest.mark.parametrize(
    "file", [".orebody/accounts.sqlite", ".orebody/acc*", "data/../.orebody/accounts.sqlite"]
)
@pytest.mark.parametrize("name", ["admin", "analyst"])
def test_no_request_reads_the_accounts(server, name, file):
    with client(server, name) as api:
        response = api.get("/columns", params={"file": file})
        assert re.search("cannot be read here|outside the project", response.text)
        assert ("text" in api.ask("GET", "/project")) == (name == "admin")


def test_signing_in_behind_a_proxy(server):
    def sign_in(password, origin="https://bi.example.com", address="192.0.2.1"):
        headers = {"origin": origin, "x-forwarded-for": address}
        return server.post(
            "/login", json={"name": "analyst", "password": password}, headers=headers
        )

    assert server.workbench.token is None
    assert sign_in(PASSWORD, "https://other.example.com").status_code == 403
    assert [sign_in("wrong").status_code for _ in range(6)] == [403] * 5 + [429]
    cookie = sign_in(PASSWORD, address="192.0.2.2").headers["set-cookie"]
    assert {"HttpOnly", "Secure", "SameSite=lax", "Max-Age=43200"} <= set(cookie.split("; "))
    sent = {"cookie": cookie.partition(";")[0]}
    assert server.ask("GET", "/project", headers=sent)["account"]["name"] == "analyst"
    server.ask("POST", "/logout", headers=sent)
    assert server.get("/project", headers=sent).status_code == 401
    assert server.get(f"{server.workbench.address}/?token=").status_code == 200


def test_an_admin_cannot_shut_themselves_out(server):
    with client(server, "admin") as admin:
        assert "your own role" in admin.refusal("DELETE", "/accounts/ADMIN")
        assert "your own role" in admin.refusal("PATCH", "/accounts/admin", {"role": "viewer"})
