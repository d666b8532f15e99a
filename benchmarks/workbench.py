"""What HTTP adds to a query, and how a large grid scrolls."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from json import loads
from pathlib import Path

import httpx

import orebody as ob
from benchmarks.race import Race, timed
from orebody.project.demo.demo import write_project

QUESTIONS = {
    "a small pivot": {"measure": "revenue", "rows": "country", "columns": "year"},
    "a pivot of 1,096 days by 20 cities": {"measure": "revenue", "rows": "day", "columns": "city"},
}
FRAME = 1 / 60
SCROLL = """async (grid) => {
  const times = [];
  for (let frame = 0; frame < 200; frame++) {
    const start = performance.now();
    grid.scrollTop += 120;
    await new Promise(requestAnimationFrame);
    times.push((performance.now() - start) / 1000);
  }
  return times;
}"""


@contextmanager
def served(folder):
    words = "-m", "orebody", "serve", "-p", folder, "--port", "0", "--no-browser", "--json"
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE) as server:
        try:
            yield loads(server.stdout.readline())
        finally:
            server.terminate()


def scrolling(server, chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(server["link"])
        page.goto(
            f"{server['address']}/#/explore?cube=sales&measures=revenue&rows=day&columns=city"
        )
        page.get_by_role("rowheader", name="2024-01-02").wait_for()
        return page.locator(".grid").evaluate(SCROLL)


def races():
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), 200_000, 1)
        (project := ob.Project(folder)).build()
        with served(folder) as server, httpx.Client(trust_env=False) as client:
            client.headers["authorization"] = f"Bearer {server['token']}"
            address = f"{server['address']}/api/cubes/sales/pivot"
            for name, asked in QUESTIONS.items():
                ours, text = timed(lambda asked=asked: client.get(address, params=asked).text, 15)
                direct, same = timed(
                    lambda asked=asked: project.cube("sales").pivot(**asked).to_json(), 15
                )
                assert loads(text)["tables"] == loads(same)["tables"]
                yield Race(f"{name} by REST", ours, "the same in Python", direct)
            if chromium := shutil.which("chromium"):
                slow = statistics.quantiles(scrolling(server, chromium), n=20)[-1]
                yield Race("scrolling its grid, 95th percentile frame", slow, "60 Hz", FRAME)
