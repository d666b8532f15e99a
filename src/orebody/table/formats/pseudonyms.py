"""Client addresses as keyed hashes, which cannot be turned back without the key."""

import os
import re
import secrets
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

import polars as pl

KEY_VARIABLE = "OREBODY_LOG_KEY"

_ADDRESS = re.compile(
    r"""
      (?P<time> /\d{4}(?::\d\d){1,3} | (?<![:\d])\d\d:\d\d:\d\d(?![:\w]) )
    | (?:[0-9a-f]{0,4}:){2,}(?:[\d.]*\.\d*|[0-9a-f]*)  # IPv6, which may end as IPv4 does
    | \d{1,3}(?:\.\d{1,3}){2}(?:\.\d{1,3}|\.?$)  # IPv4, which the line's end may cut short
    | (?<![\w./-])[\w-]+(?:\.[\w-]+)*\.[a-z][\w.-]*  # a host's name, unless in a path
    | (?<![a-z0-9-])[a-z0-9-]*\d{1,3}(?:-\d{1,3}){3}[\w.-]*  # a name made of an address
    | (?<!\S)[^\s-]\S*(?=\ -\ \S+\ \[)  # whatever is in the client's place
    """,
    re.IGNORECASE | re.VERBOSE,
)


@cache
def _kept_key(folder: Path) -> bytes:
    """It lasts, so that a warehouse knows a client again. Failing that, it lasts for this run."""
    path, fresh = folder / "orebody" / "log.key", secrets.token_hex(32).encode()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(fresh)
    with suppress(OSError):
        return path.read_bytes() or fresh
    return fresh


def pseudonyms(addresses: pl.Series) -> pl.Series:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    key = blake2b(os.environ.get(KEY_VARIABLE, "").encode() or _kept_key(folder)).digest()
    hashes = [
        each and "c" + blake2b(each.encode(), key=key, digest_size=8).hexdigest()
        for each in addresses.cast(pl.String)
    ]
    return pl.Series(addresses.name, hashes, pl.String)


def masked(line: str) -> str:
    """A line of a log without anything like an address or a host's name."""
    return _ADDRESS.sub(lambda found: found["time"] or "(address)", line)
