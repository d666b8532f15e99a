"""Client addresses as keyed hashes, which cannot be turned back without the key."""

import os
import secrets
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

import polars as pl

KEY_VARIABLE = "OREBODY_LOG_KEY"

_ADDRESS = (
    r"(?i)\b\d{1,3}(?:\.\d{1,3}){3}\b|\b(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}\b"
    r"|(?:\b[0-9a-f]{1,4})?(?::[0-9a-f]{1,4})*::[0-9a-f:]*"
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


def masked(lines: pl.Series) -> pl.Series:
    """Lines of a log without anything like an address, or the host name that starts one."""
    return lines.str.replace_all(_ADDRESS, "(address)").str.replace(r"^\S+\.\S+ ", "(address) ")
