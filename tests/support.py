import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


def program(name, package):
    """The path of a program that a test needs, or a skip that says what to install."""
    folders = [
        *os.get_exec_path(),
        "/usr/sbin",
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(
        f"Install the system package {package}."
    )


def cells(result):
    """A pivot's rows as tuples, without `rolled_up`."""
    return result.tables["cells"].drop("rolled_up").rows()
