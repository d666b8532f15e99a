"""Who made a hit: the client's address in one spelling, even from behind a proxy."""

import numpy as np
import polars as pl

from orebody.core.interning import Interned

_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_IPV6 = r"[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*"
_DRESSED = rf"(?i)^(?:\[?(?:::ffff:)?({_IPV4})\]?|\[({_IPV6})\])(?::\d+)?$"
_ADDRESS = rf"(?i)^(?:{_IPV4}|{_IPV6})$"
_PRIVATE = r"(?i)^(?:10\.|127\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|::1$|f[cde][0-9a-f]{2}:)"


def _bare(addresses: pl.Series) -> pl.Series:
    """Without a port, which changes with each connection."""
    if not addresses.str.contains(":", literal=True).any():
        return addresses
    return addresses.str.replace(_DRESSED, "${1}${2}")


def are_addresses(clients: pl.Series) -> pl.Series:
    return _bare(clients).str.contains(_ADDRESS)


def clients_of(connected: Interned, forwarded: Interned | None) -> Interned:
    """The first address that a proxy forwarded, or else the one that connected."""
    direct = _bare(connected.texts)
    if forwarded is None:
        return Interned(connected.codes, direct)
    written = forwarded.texts.str.extract(r"^\s*([^,\s]*)")
    first = _bare(written)
    is_private, is_address = first.str.contains(_PRIVATE), are_addresses(first)
    # A private address is a visitor only within a private network. With a port, it is the server
    # behind the proxy, which some formats log in the same place.
    is_public = (is_address & ~is_private).to_numpy()[forwarded.codes]
    is_local = (is_address & is_private & (first == written)).to_numpy()[forwarded.codes]
    is_used = is_public | is_local & direct.str.contains(_PRIVATE).to_numpy()[connected.codes]
    codes = np.where(is_used, forwarded.codes + len(direct), connected.codes)
    return Interned(codes, pl.concat([direct, first]))
