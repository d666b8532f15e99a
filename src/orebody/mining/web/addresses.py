"""Web addresses in one spelling, and the guard against private ones."""

import ipaddress
import re
import socket
from urllib.parse import quote, unquote_to_bytes, urljoin, urlsplit, urlunsplit

from orebody.core.errors import InputError

_USUAL_PORTS = {"http": 80, "https": 443}
_LONGEST = 2000
_AS_THEY_ARE = "%/:@!$&'()*+,;=?[]~"
_CARRYING_IPV4 = [ipaddress.ip_network(each) for each in ("64:ff9b::/96", "::ffff:0:0/96", "::/96")]


def resolved(base: str, link: str) -> str | None:
    """Where a link leads, without its fragment or any password. None unless that is a web page."""
    try:
        parts = urlsplit(urljoin(base, link))
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        return None
    if parts.scheme not in _USUAL_PORTS or not host or len(link) > _LONGEST:
        return None
    place = (f"[{host}]" if ":" in host else host) + f":{port}" * (
        port not in (None, _USUAL_PORTS[parts.scheme])
    )
    path, query = map(_escaped, (parts.path, parts.query))
    # Only a relative link has its dots worked out, so the path is joined once more.
    path = urlsplit(urljoin("http://host/", f"./{path.lstrip('/')}")).path
    return urlunsplit((parts.scheme, place, path, query, ""))


def _escaped(text: str) -> str:
    """Escapes are in capitals, and letters and digits go without, as RFC 3986 has it."""
    own = quote(text, _AS_THEY_ARE, errors="replace")
    return re.sub(r"%[0-9a-fA-F]{2}", lambda found: quote(unquote_to_bytes(found[0]), ""), own)


def site_of(address: str) -> str:
    """The host, with its port if that is not the usual one."""
    return urlsplit(address).netloc


def is_public(address: str) -> bool:
    found = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(found, ipaddress.IPv6Address):
        if found.sixtofour or found.teredo or found.is_site_local:
            return False
        if any(found in each for each in _CARRYING_IPV4):
            found = ipaddress.IPv4Address(int(found) & 0xFFFFFFFF)
    return found.is_global and not found.is_multicast


def public_address(host: str) -> str:
    """One to connect to, so that the name cannot lead elsewhere a moment later."""
    try:
        found = [
            str(each[4][0]) for each in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        ]
    except OSError:
        raise InputError(f"There is no host {host}.") from None
    if not all(map(is_public, found)):
        raise InputError(
            f"{host} is a private address, which the workbench does not crawl. Use the command "
            "`orebody crawl` for that."
        )
    return min(found, key=lambda each: ":" in each)
