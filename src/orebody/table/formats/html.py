"""A web page's title, main text and links."""

import codecs
import warnings
from typing import NamedTuple

from bs4 import BeautifulSoup, UnicodeDammit

from orebody.core.errors import InputError

_UNSEEN = ["script", "style", "template", "noscript", "svg", "head", "title"]
_FURNITURE = "nav, aside, footer, body > header, [role=navigation], [role=banner], [hidden]"
_BLOCKS = [
    "address",
    "blockquote",
    "br",
    "dd",
    "div",
    "dt",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "li",
    "p",
    "pre",
    "section",
    "td",
    "th",
    "tr",
]


class Page(NamedTuple):
    title: str
    text: str
    links: list[str]  # as written, less those that ask not to be followed
    base: str


class _AsBrowsers(UnicodeDammit):
    """To a browser, a page that calls itself Latin-1 or ASCII is in Windows-1252."""

    CHARSET_ALIASES = UnicodeDammit.CHARSET_ALIASES | dict.fromkeys(
        ("iso-8859-1", "iso8859-1", "iso_8859-1", "latin1", "latin-1", "ascii", "us-ascii"),
        "cp1252",
    )


def decoded(content: bytes, encoding: str | None, is_markup: bool) -> str:
    try:
        stated = [codecs.lookup(encoding).name] if encoding else []
    except LookupError:
        raise InputError(f"'{encoding}' is not a known encoding. Try one such as cp1251.") from None
    if not content:  # UnicodeDammit would log that it could not decode it
        return ""
    # A page's own declaration is tried after these, and Windows-1252 would seldom fail before it.
    usual = ["utf-8"] if is_markup else ["utf-8", "cp1252"]
    reader = _AsBrowsers if is_markup else UnicodeDammit
    return reader(content, stated, user_encodings=usual, is_html=is_markup).unicode_markup or ""


def page_of(markup: str, is_xml: bool = False) -> Page:
    with warnings.catch_warnings(action="ignore"):  # that it looks like XML, or like an address
        soup = BeautifulSoup(markup, "html.parser")
    if is_xml:
        return Page("", soup.get_text("\n", strip=True), [], "")
    title = " ".join(soup.title.get_text().split()) if soup.title else ""
    base = soup.select_one("base[href]")
    is_closed = soup.select_one("meta[name=robots i]:is([content*=nofollow i], [content=none i])")
    links = [] if is_closed else soup.select(":is(a, area)[href]:not([rel~=nofollow i])")
    found = [str(each["href"]).strip() for each in links], str(base["href"]) if base else ""
    for tag in [*soup(_UNSEEN), *soup.select(_FURNITURE)]:
        tag.extract()
    for tag in soup(_BLOCKS):
        tag.insert_before("\0")
        tag.append("\0")
    main = soup.select_one("main, [role=main]") or soup
    lines = (" ".join(line.split()) for line in main.get_text().split("\0"))
    return Page(title, "\n".join(filter(None, lines)), *found)
