import os

import pytest

from tests.warehouse.crashes import run


@pytest.mark.skipif(os.name != "posix", reason="Needs a limit on the size of a file.")
def test_kills_and_failed_writes_beside_a_reader(tmp_path):
    outcomes = run(tmp_path, kills=6, file_limits=4)
    assert sum(count for name, count in outcomes.items() if "publishing" in name) == 10
    assert outcomes["right reads"] > 0
