import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


def program(name, package):
    """The path of a program that a test needs, or a skip that says what to install."""
    return shutil.which(name) or pytest.skip(f"Install the system package {package}.")


def cells(result):
    """A pivot's rows as tuples, without `rolled_up`."""
    return result.tables["cells"].drop("rolled_up").rows()
