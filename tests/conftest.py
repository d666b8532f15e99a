import gzip
import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from orebody.cli.main import orebody

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("seeded")


os.environ["OREBODY_LOG_KEY"] = "a key for the tests"  # or one would be made in the home folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A test may not be skipped in CI. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def reference():
    """The folder of public data sets and of other programs' answers."""
    folder = os.environ.get("OREBODY_REFERENCE_DATA")
    if not folder:
        pytest.skip("Set OREBODY_REFERENCE_DATA to the folder of public data sets.")
    return Path(folder).resolve()


@pytest.fixture
def write(tmp_path):
    """Writes a file. In text, ` / ` separates rows."""

    def write(content, name="data.csv", encoding="utf-8"):
        if isinstance(content, str):
            content = (content.replace(" / ", "\n") + "\n").encode(encoding)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return path

    return write


class Command:
    def __call__(self, *words, status=0):
        run = CliRunner().invoke(orebody, list(map(str, words)), catch_exceptions=False)
        assert run.exit_code == status, run.output
        return run.stdout if status == 0 else run.stderr

    def json(self, *words):
        return json.loads(self(*words, "--json"), parse_constant=pytest.fail)


@pytest.fixture
def command():
    """Runs `orebody` in this process, and returns its output, or its error."""
    return Command()
