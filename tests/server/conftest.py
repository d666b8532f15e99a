"""A real workbench on loopback, and Chromium to use it with."""

import threading
import time
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import sync_playwright

from orebody.server.serving import Workbench
from tests.support import program

PASSWORD = "only for these tests"


class Api(httpx.Client):
    def __init__(self, workbench, folder, token=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        super().__init__(
            base_url=f"{workbench.address}/api", headers=headers, timeout=120, trust_env=False
        )
        self.workbench, self.folder = workbench, folder

    def ask(self, method, path, json=None, **settings):
        response = self.request(method, path, json=json, **settings)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refusal(self, method, path, json=None, status=400, **settings):
        response = self.request(method, path, json=json, **settings)
        assert response.status_code == status, response.text
        return response.json()["error"]

    def ended(self, run):
        while run["status"] == "running":
            time.sleep(0.03)
            run = self.ask("GET", f"/runs/{run['id']}")
        return run

    def run(self, analysis, options=None, **data):
        return self.ended(
            self.ask("POST", "/runs", {"analysis": analysis, "options": options or {}, **data})
        )


@pytest.fixture(scope="session")
def serving():
    @contextmanager
    def serving(folder, **settings):
        workbench = Workbench(folder, port=0, **settings)
        thread = threading.Thread(target=workbench.run)
        thread.start()
        try:
            with Api(workbench, folder, workbench.token) as api:
                yield api
        finally:
            workbench.stop()
            thread.join()

    return serving


@pytest.fixture
def empty(serving, tmp_path):
    (folder := tmp_path / "project").mkdir()
    with serving(folder) as api:
        yield api


@pytest.fixture(scope="module")
def demo(serving, tmp_path_factory):
    from orebody.project.demo.demo import write_project

    write_project(folder := tmp_path_factory.mktemp("demo"), 20_000, 0)
    with serving(folder) as api:
        assert api.ended(api.ask("POST", "/builds"))["status"] == "done"
        yield api


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium", "chromium"))
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Opens a workbench by its link. A console error or a request to anywhere else fails the test.

    `page.refusals` says how many of the server's answers are meant to be errors.
    """
    pages, faults = [], []

    def visit(api, where="", **settings):
        page = chromium.new_context(
            **{"viewport": {"width": 1360, "height": 860}, **settings}
        ).new_page()
        page.set_default_timeout(60_000)
        page.refusals, own = 0, (api.workbench.address, "blob:", "data:")

        def on_console(message):
            if "status of 4" in message.text and page.refusals:
                page.refusals -= 1
            elif message.type == "error":
                faults.append(message.text)

        page.on("console", on_console)
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda request: request.url.startswith(own) or faults.append(request.url)
        )
        page.goto(api.workbench.link + (where and f"#/{where}"))
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.context.close()
    assert faults == []
