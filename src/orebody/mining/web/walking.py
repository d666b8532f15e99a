"""Going through a site breadth first, and what was met on the way."""

import codecs
import html
import re
import zlib
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from orebody.core.progress import step
from orebody.mining.web.addresses import resolved, site_of
from orebody.mining.web.fetching import Fetcher, OutOfTimeError, Reply
from orebody.table.formats.html import Page, decoded, page_of

_MOST_LINKS, _MOST_SITEMAPS, _LONGEST_SITEMAP = 5000, 10, 10 << 20
_LISTED = re.compile(r"<loc>\s*(?:<!\[CDATA\[)?([^<\]\s]+)")


class Visit(NamedTuple):
    depth: int
    reply: Reply  # without its content
    page: Page  # its links are whole addresses


@dataclass(eq=False)
class Walk:
    fetcher: Fetcher
    most_depth: int
    most_pages: int
    most_bytes: int
    visits: dict[str, Visit] = field(default_factory=dict)
    barred: set[str] = field(default_factory=set)
    listed: list[str] = field(default_factory=list)  # in the sitemaps
    stopped_by: str = ""

    def is_own(self, address: str) -> bool:
        return site_of(address) == self.fetcher.site

    def run(self, start: str) -> None:
        try:
            self.fetcher.read_rules(start)
            self._pages(start)
            self._sitemaps(start)
        except OutOfTimeError:
            self.stopped_by = "--max-time"

    def _pages(self, start: str) -> None:
        waiting, met = deque([(start, 0)]), {start}
        with step("Crawling", self.most_pages) as progress:
            while waiting:
                address, depth = waiting.popleft()
                if not self.fetcher.allows(address):
                    self.barred.add(address)
                    continue
                if len(self.visits) == self.most_pages:
                    self.stopped_by = "--max-pages"
                    return
                reply = self.fetcher.get(address, self.most_bytes, ("html",))
                page = _page(address, reply)
                self.visits[address] = Visit(depth, reply._replace(content=b""), page)
                progress.advance()
                if reply.location and self.is_own(reply.location) and reply.location not in met:
                    met.add(reply.location)
                    waiting.appendleft((reply.location, depth))
                new = [each for each in page.links if each not in met and self.is_own(each)]
                if new and depth == self.most_depth:
                    self.stopped_by = (
                        "--max-depth" if any(map(self.fetcher.allows, new)) else self.stopped_by
                    )
                    continue
                met.update(new)
                waiting += [(each, depth + 1) for each in new]

    def _sitemaps(self, start: str) -> None:
        named = list(self.fetcher.rules.sitemaps) if self.fetcher.rules else []
        waiting = deque(resolved(start, each) for each in named or ["/sitemap.xml"])
        for _ in range(_MOST_SITEMAPS):
            address = waiting.popleft() if waiting else None
            if address and self.is_own(address) and self.fetcher.allows(address):
                text = _sitemap_text(self.fetcher.get(address, _LONGEST_SITEMAP).content)
                found = (resolved(address, html.unescape(each)) for each in _LISTED.findall(text))
                own = [each for each in found if each and self.is_own(each)]
                (waiting if "<sitemapindex" in text else self.listed).extend(own)

    def destination(self, address: str) -> str:
        """Where its redirects end, or where they turn in a circle."""
        seen = set()
        while address not in seen and (visit := self.visits.get(address)) and visit.reply.location:
            seen.add(address)
            address = visit.reply.location
        return address


def _sitemap_text(content: bytes) -> str:
    """A sitemap may be a gzip file, which is unpacked only as far as a plain one is read."""
    with suppress(zlib.error):
        content = zlib.decompressobj(31).decompress(content, _LONGEST_SITEMAP)
    return content.decode(errors="replace")


def _page(address: str, reply: Reply) -> Page:
    encoding = None
    with suppress(LookupError, ValueError):  # a server may name any
        encoding = codecs.lookup(reply.encoding or "").name
    page = (
        page_of(decoded(reply.content, encoding, is_markup=True))
        if reply.content
        else Page("", "", [], "")
    )
    base = resolved(address, page.base) or address
    links = dict.fromkeys(filter(None, (resolved(base, each) for each in page.links[:_MOST_LINKS])))
    return page._replace(links=list(links))
