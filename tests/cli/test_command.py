import os
import signal
import subprocess
import sys

import pytest

from tests.support import EXAMPLES


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tre"], "Did you mean 'tree'?"),
        (["profile", "no-such.csv"], "No file 'no-such.csv'"),
        (["tree", "weather.csv"], "tree needs --target"),
        (["tree", "weather.csv", "--target", "Paly"], "Did you mean 'Play'?"),
        (["tree", "weather.csv", "--target", "Play", "--min-leaf", "0"], "--min-leaf cannot be 0"),
        (["itemsets", "grocery.basket", "--min-support", "33"], "as a fraction"),
        (["profile", "weather.csv", "--kind", "Temp"], "COLUMN=KIND"),
        (["profile", "weather.csv", "--out", "x.docx"], "End its name in .html"),
        (["build"], "There is no orebody.yaml"),
    ],
)
def test_a_wrong_call_exits_with_2_and_the_way_out(command, monkeypatch, words, message):
    monkeypatch.chdir(EXAMPLES)
    assert message in command(*words, status=2)


def test_reading_options_reach_the_reader(command, write):
    path = write("1|03/04/2025|1,5 / 2|05/04/2025|2,5")
    options = "--no-header --separator | --date-order dmy --decimal , --kind column1=category"
    printed = command.json(
        "pivot",
        path,
        *options.split(),
        "--rows",
        "column1",
        "--rows",
        "column2.day",
        "--measure",
        "sum:column3",
    )
    assert list(printed["tables"]["cells"][0].values()) == ["1", "2025-04-03", 1.5, []]


@pytest.mark.parametrize("stuck_in", ["a kernel", "a query"])
def test_ctrl_c_stops_work_that_would_never_end(tmp_path, stuck_in):
    (tmp_path / "stuck.py").write_text(
        """
import sys
from pathlib import Path
from orebody.cli.run import run
from orebody.core.files import replacing
from orebody.core.kernels import kernel
from orebody.table.duck import Duck

@kernel
def spin(x):
    while x:
        x = x * 7 % 11
    return x

def work():
    spin(0)
    with replacing(Path("out/result.csv")):
        print("working", flush=True)
        if sys.argv[1] == "a kernel":
            spin(1)
        Duck().fetch_untrusted("SELECT sum(range) FROM range(10000000000000)")

run(work)
"""
    )
    with subprocess.Popen(
        [sys.executable, "stuck.py", stuck_in], cwd=tmp_path, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:  # fmt: skip
        try:
            assert process.stdout.readline() == "working\n"
            os.kill(process.pid, signal.SIGINT)
            assert process.wait(timeout=30) == 130
        finally:
            process.kill()
        assert process.stderr.read().strip() == "Stopped."
    assert not list((tmp_path / "out").iterdir())
