import os
import subprocess
import sys
import threading
from decimal import Decimal

import pytest

from orebody import CancelledError, InputError
from orebody.core.files import replacing
from orebody.core.names import distinct_names, find, resolve, words_of
from orebody.core.pool import run_each
from orebody.core.progress import Job, step
from orebody.core.words import PERCENT, Format, exact, listing


@pytest.mark.parametrize(
    ("shown_as", "value", "text"),
    [
        (Format(), 1234567, "1,234,567"),
        (Format(), 2.675, "2.68"),
        (Format(), 0.000123456, "0.000123"),
        (Format("currency", "$"), -5.5, "-$5.50"),
        (Format("currency"), -0.001, "0.00"),
        (Format("currency"), Decimal("12345678901234567.89"), "12,345,678,901,234,567.89"),
        (PERCENT, 0.125, "12.5%"),
        (Format("plain"), 2025, "2025"),
        (Format(), 1e300, "1e+300"),
    ],
)
def test_numbers_are_written_as_people_expect(shown_as, value, text):
    assert shown_as(value) == text


def test_a_long_list_says_how_many_more():
    assert listing("ab") == "a and b"
    assert listing("abcdef", most=2) == "a, b and 4 more"


def test_names_match_regardless_of_case_and_separators():
    assert find("order_id", ["Order ID", "Order Date"]) == "Order ID"
    assert find("ab", ["AB", "Ab"]) is None
    assert words_of("customerID") == ["customer", "id"]
    assert distinct_names(["a", "A", "a_2", "a"]) == ["a", "A_2", "a_2_2", "a_3"]
    with pytest.raises(InputError, match=r"No column 'revnue' in sales\. Did you mean 'revenue'\?"):
        resolve("revnue", ["revenue", "cost"], "column", "sales")


def test_the_pool_keeps_order_and_nests():
    nested = run_each(lambda a: run_each(lambda b: a * b, range(3)), range(20))
    assert nested == [[0, a, 2 * a] for a in range(20)]


def test_the_pool_stops_after_an_error():
    started = []

    def work(item):
        started.append(item)
        raise KeyError(item)

    with pytest.raises(KeyError):
        run_each(work, range(10_000))
    assert len(started) < 1000


def test_a_job_shows_its_steps_and_can_be_cancelled_from_another_thread():
    job = Job()
    with job.running(), step("Counting", total=3) as progress:
        progress.advance()
        assert [(each.label, each.done) for each in job.steps] == [("Counting", 1)]
        canceller = threading.Thread(target=job.cancel)
        canceller.start()
        canceller.join()
        with pytest.raises(CancelledError):
            run_each(str, range(5))
    assert not job.steps


def test_a_failed_write_leaves_the_old_file_and_no_scrap(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def fail():
        with replacing(path) as scratch:
            scratch.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        fail()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]


def run_python(code, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=os.environ | environment,
        capture_output=True, text=True, timeout=120,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_cached_kernel_sees_a_change_to_a_callee_in_another_file(tmp_path):
    header = "from orebody.core.kernels import kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{header}from inner import inner\n@kernel\ndef outer():\n    return inner()\n"
    )
    call = "from outer import outer; print(outer(), len(outer.stats.cache_hits))"
    (tmp_path / "inner.py").write_text(f"{header}@kernel\ndef inner():\n    return 1\n")
    assert run_python(call, tmp_path) == ["1", "0"]
    assert run_python(call, tmp_path) == ["1", "1"]
    (tmp_path / "inner.py").write_text(f"{header}@kernel\ndef inner():\n    return 2\n")
    assert run_python(call, tmp_path) == ["2", "0"]


def test_a_kernel_runs_where_nothing_can_be_cached_and_says_that_it_compiles(tmp_path):
    (tmp_path / "__pycache__").write_text("a file, so that no folder can be made here")
    (tmp_path / "one.py").write_text(
        "from orebody.core.kernels import kernel\n@kernel\ndef one():\n    return 1\n"
    )
    code = """
from orebody.core.progress import Job
from one import one
class Steps(list):
    def append(self, step):
        print(step.label)
        super().append(step)
with Job(Steps()).running():
    print(one())
"""
    blocked = str(tmp_path / "__pycache__")
    output = run_python(code, tmp_path, XDG_CACHE_HOME=blocked, HOME=blocked)
    assert output == ["Compiling,", "once", "1"]


def test_the_pool_works_in_a_forked_child(tmp_path):
    code = """
import os, threading
from orebody.core.pool import run_each
def both_at_once():
    meeting = threading.Barrier(2, timeout=20)
    return sorted(run_each(lambda _: meeting.wait(), range(2)))
both_at_once()
if not hasattr(os, "fork") or not os.fork():
    print(*both_at_once(), flush=True)
    os._exit(0)
os.wait()
"""
    assert run_python(code, tmp_path, OREBODY_THREADS="2") == ["0", "1"]


def test_importing_the_package_loads_no_heavy_library(tmp_path):
    code = "import sys, orebody.cli.main; print(*{'polars', 'numba', 'duckdb'} & set(sys.modules))"
    assert run_python(code, tmp_path) == []


def test_a_zero_has_no_sign():
    assert [exact(round(-0.04, 1)), exact(-0.5)] == ["0", "-0.5"]
