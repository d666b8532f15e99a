"""What lies where in a project's folder."""

from pathlib import Path

from orebody.core.files import write_bytes

FILE_NAME = "orebody.yaml"
DASHBOARDS = "dashboards"
UPLOADS = "data"
WAREHOUSE = ".orebody"
ACCOUNTS = f"{WAREHOUSE}/accounts.sqlite"
JSON_SCHEMA = f"{WAREHOUSE}/orebody.schema.json"


def ignore_warehouse(folder: Path) -> None:
    """Keeps the warehouse out of git, adding to a `.gitignore` that is already there."""
    path, line = folder / ".gitignore", f"{WAREHOUSE}/".encode()
    lines = path.read_bytes().splitlines() if path.exists() else []
    if line not in lines:
        write_bytes(path, b"\n".join([*lines, line, b""]))
