"""Asking one site for its pages politely: by its robots.txt, and within limits."""

import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx
from protego import Protego

from orebody.core.errors import InputError
from orebody.core.fence import is_standing
from orebody.core.progress import stop_if_cancelled
from orebody.mining.web.addresses import public_address, resolved, site_of

AGENT = "OrebodyBot"

_PATIENCE = 15.0  # seconds of silence
_MOST_REDIRECTS, _LONGEST_RULES = 5, 512_000


class OutOfTimeError(Exception):
    pass


class Reply(NamedTuple):
    status: int | None
    kind: str = ""
    content: bytes = b""
    encoding: str | None = None
    location: str | None = None  # of a redirect
    trouble: str = ""  # why there is no status, or not all of the content


@dataclass(eq=False)
class Fetcher:
    client: httpx.Client
    site: str
    pinned: str | None
    delay: float
    deadline: float
    rules: Protego | None = None
    _ready: float = 0

    def allows(self, address: str) -> bool:
        return self.rules is None or bool(self.rules.can_fetch(address, AGENT))

    def _left(self) -> float:
        stop_if_cancelled()
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTimeError
        return left

    def get(self, address: str, most: int, kinds: tuple[str, ...] = ("",)) -> Reply:
        """One request. Only the content of these kinds is read, up to so many bytes."""
        assert site_of(address) == self.site
        if self._ready > self.deadline:
            raise OutOfTimeError
        while (wait := self._ready - time.monotonic()) > 0:
            time.sleep(min(wait, 0.2, self._left()))
        try:
            url = httpx.URL(address)
            with self.client.stream(
                "GET",
                url.copy_with(host=self.pinned) if self.pinned else url,
                headers={"Host": self.site},
                extensions={"sni_hostname": urlsplit(address).hostname},
                timeout=min(_PATIENCE, self._left()),
            ) as answer:
                return self._read(answer, address, most, kinds)
        except (httpx.HTTPError, httpx.InvalidURL, zlib.error) as error:
            self._left()
            return Reply(None, trouble=str(error) or type(error).__name__)
        finally:
            self._ready = time.monotonic() + self.delay

    def _read(
        self, answer: httpx.Response, address: str, most: int, kinds: tuple[str, ...]
    ) -> Reply:
        kind = answer.headers.get("content-type", "").partition(";")[0].strip().lower()
        if answer.has_redirect_location:
            return Reply(
                answer.status_code, location=resolved(address, answer.headers["location"]) or ""
            )
        content = bytearray()
        # Unpacked here, a little at a time, so that a small answer cannot swell without bound.
        unpacker = (
            zlib.decompressobj(47) if "gzip" in answer.headers.get("content-encoding", "") else None
        )
        if answer.is_success and any(each in kind for each in kinds):
            for chunk in answer.iter_raw():
                content += (
                    unpacker.decompress(chunk, most + 1 - len(content)) if unpacker else chunk
                )
                self._left()
                if len(content) > most:
                    break
        trouble = "cut off at the limit of size" * (len(content) > most)
        return Reply(
            answer.status_code,
            kind,
            bytes(content[:most]),
            answer.charset_encoding,
            trouble=trouble,
        )

    def followed(self, address: str, most: int) -> Reply:
        """The answer at the end of any redirects within the site."""
        for _ in range(_MOST_REDIRECTS):
            reply = self.get(address, most)
            if not reply.location or site_of(reply.location) != self.site:
                break
            address = reply.location
        return reply

    def read_rules(self, start: str) -> None:
        """As RFC 9309 has it: no file allows all, and a failure allows nothing."""
        reply = self.followed(resolved(start, "/robots.txt") or "", _LONGEST_RULES)
        if reply.status is None:
            raise InputError(f"Cannot reach {self.site}: {reply.trouble}.")
        if reply.location and site_of(reply.location) != self.site:
            raise InputError(
                f"{self.site} leads on to {site_of(reply.location)}, and a crawl stays on one "
                "host. Start there."
            )
        if reply.status >= 500 or reply.status == 429:
            raise InputError(
                f"The robots.txt of {self.site} fails with {reply.status}, so nothing may be "
                "crawled."
            )
        self.rules = Protego.parse(reply.content.decode("utf-8-sig", "replace"))
        self.delay = max(self.delay, self.rules.crawl_delay(AGENT) or 0)
        self._ready = time.monotonic() + self.delay


@contextmanager
def fetcher(start: str, delay: float, seconds: float) -> Iterator[Fetcher]:
    """Inside a server's fence, the site must be public, and no proxy or saved password is used."""
    pinned = public_address(urlsplit(start).hostname or "") if is_standing() else None
    headers = {"User-Agent": f"{AGENT}/{version('orebody')}", "Accept-Encoding": "gzip"}
    with httpx.Client(headers=headers, trust_env=not pinned, follow_redirects=False) as client:
        yield Fetcher(client, site_of(start), pinned, delay, time.monotonic() + seconds)
