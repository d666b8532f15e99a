"""Numbers and lists as a person would write them in a sentence."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Literal

BLANK = "(blank)"

Number = int | float | Decimal
Style = Literal["number", "currency", "percent", "plain"]

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class Format:
    """How the numbers of one column or measure are shown. `plain` is for years and codes."""

    style: Style = "number"
    symbol: str = ""
    places: int | None = None  # fixed decimal places, whatever the values
    rounded: bool = False  # a column of large amounts drops its decimals
    digits: int | None = None  # for each value, where they differ by many powers of ten

    def decimals(self, values: Iterable[Number]) -> int:
        """The decimal places that suit all these values, so that a column of them lines up."""
        if self.places is not None:
            return self.places
        finite = [float(value) for value in values if math.isfinite(value)]
        largest = max(map(abs, finite), default=0)
        if self.style == "percent":
            return 1 if largest >= 0.01 or largest == 0 else 3
        if self.rounded and largest >= 1000:
            return 0
        if self.style == "currency":
            return 2
        if all(value == int(value) for value in finite):
            return 0
        return 2 if largest >= 1 else min(2 - math.floor(math.log10(largest)), 12)

    def __call__(self, value: Number, decimals: int | None = None) -> str:
        if math.isnan(value):
            return ""
        if self.style == "plain" or math.isinf(value):
            return exact(value, grouped=False)
        if self.digits:
            return figure(float(value), self.digits)
        if decimals is None:
            decimals = self.decimals([value])
        # Halves round up as in a spreadsheet, which needs the decimal digits, not the binary ones.
        size = abs(Decimal(str(value))) * (100 if self.style == "percent" else 1)
        if size >= 10**21 or 0 < size < 10**-9:
            return f"{float(value):.3g}"
        rounded = size.quantize(Decimal(1).scaleb(-decimals), context=_ROUNDING)
        sign = "-" if value < 0 and rounded else ""
        return f"{sign}{self.symbol}{rounded:,f}{'%' if self.style == 'percent' else ''}"

    def brief(self, value: Number) -> str:
        """For prose: large amounts lose their cents."""
        return replace(self, rounded=True)(value)

    def compact(self, value: Number) -> str:
        """For a glance: `45.8M`. Below a million, every digit."""
        if self.style in ("percent", "plain") or not 999_999.5 <= abs(float(value)) < 9.995e14:
            return self.brief(value)
        size = float(f"{float(value):.3g}")
        power = min(4, int(math.log10(abs(size)) // 3))
        scaled = size / 1000**power
        return self(scaled, 2 - int(math.log10(abs(scaled)))) + "MBT"[power - 2]


NUMBER = Format()
PERCENT = Format("percent")
PLAIN = Format("plain")
STRENGTH = Format(places=3)  # for measures that run from -1 to 1


def exact(value: Number, grouped: bool = True) -> str:
    """A number with all its digits and no needless ones: `1,850`, `0.125`."""
    text = format(value, "," if grouped else "").removesuffix(".0").replace("inf", "∞")
    return text if value else text.removeprefix("-")  # rounding can leave -0


def figure(value: float, digits: int = 6) -> str:
    """To so many digits, but never short of the units, or from six digits on, of the cents."""
    if 1000 <= abs(value) < 1e15 and abs(value) >= 10 ** (digits - 2 * (digits > 5) - 1):
        return exact(round(float(value), 2 * (digits > 5)))
    return exact(float(f"{value:.{digits}g}"))


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def label(member: object) -> str:
    """A cell or member as a label."""
    if member is None:
        return BLANK
    if isinstance(member, float):
        return exact(member, grouped=False)
    if isinstance(member, datetime):
        return member.isoformat(sep=" ")
    if isinstance(member, list):
        return ", ".join(map(label, member))
    return str(member)


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 row`, `2,500 rows`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """The text with a space for each control character but a line end."""
    return _CONTROLS.sub(" ", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def quoted(text: object) -> str:
    return f"'{shortened(label(text), 80)}'"


def listing(items: Iterable[str], most: int = 6, joiner: str = "and") -> str:
    """`a, b and c`; past `most` items, `a, b and 7 more`."""
    names = list(items)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}"


def spoken(name: str, as_heading: bool = False) -> str:
    words = name.replace("_", " ")
    return capitalized(words) if as_heading else words


def capitalized(text: str) -> str:
    """The text with a capital first letter and the rest untouched."""
    return text[:1].upper() + text[1:]
