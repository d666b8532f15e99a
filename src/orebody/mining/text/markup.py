"""The HTML and terminal colors that an export leaves in a cell of text."""

import html

import polars as pl

# Only common tags, since angle brackets also hold addresses and asides such as <sigh>.
_INLINE = r"(?i)</?(?:a|b|i|u|em|strong|span|font)(?:\s+[\w-]+=[^<>]*)?>|\x1b\[[\d;]*m"
_BLOCK = r"(?i)</?(?:br|p|div|li|ul|ol|h\d|hr|img|table|tr|td)(?:\s+[\w-]+=[^<>]*)?\s*/?>"
_ENTITY = r"&#?\w+;"


def without_markup(texts: pl.Series) -> pl.Series:
    if not texts.str.contains_any(["<", "&", "\x1b"]).any():
        return texts
    texts = texts.str.replace_all(_INLINE, "").str.replace_all(_BLOCK, "\n")
    places = texts.str.contains(_ENTITY).arg_true()
    return texts.scatter(places, [html.unescape(each) for each in texts.gather(places)])
