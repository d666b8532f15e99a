"""Takes the README's pictures of the demo with Chromium. `make pictures` runs it."""

import shutil
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from orebody.project.demo.demo import write_project
from orebody.project.project import Project
from orebody.server.serving import Workbench

PASSWORD = "only for these pictures"
READERS = {"chief-executive": ("chief", []), "country-head": ("germany", ["country=Germany"])}


def take(browser, address, dashboard, account):
    page = browser.new_page(viewport={"width": 1400, "height": 1030}, device_scale_factor=1.25)
    page.request.post(f"{address}/api/login", data={"name": account, "password": PASSWORD})
    page.request.get(f"{address}/api/dashboards/{dashboard}")
    page.goto(f"{address}/#/dashboard?name={dashboard}")
    page.locator(".tile").first.wait_for()
    expect(page.locator(".loading")).to_have_count(0, timeout=60_000)
    page.screenshot(path=Path(__file__).with_name("pictures") / f"{dashboard}.png")


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_project(Path(folder), 200_000, 0)
        (project := Project(folder)).build()
        threading.Thread(target=(workbench := Workbench(folder, port=0)).run).start()
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for dashboard, (account, where) in READERS.items():
                project.accounts.add(account, PASSWORD, where=where)
                take(browser, workbench.address, dashboard, account)
        finally:
            workbench.stop()


if __name__ == "__main__":
    main()
