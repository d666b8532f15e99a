"""Groups, bins and what-ifs as they are typed on the command line."""

import re
from decimal import Decimal

from orebody.core.errors import InputError
from orebody.core.words import quoted
from orebody.cube.question import Bins, Group, WhatIf
from orebody.table.conditions import parse_conditions

_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
_WHAT_IF = re.compile(
    rf"(.+?)\s*(?:\*\s*(-?(?:{_NUMBER}))|([-+])\s*({_NUMBER})\s*%)(?:\s+where\s+(.+))?",
    re.IGNORECASE,
)


def parse_group(text: str) -> Group:
    if not (match := re.fullmatch(r"([^:]+):([^=]+)=(.*)", text, re.DOTALL)):
        raise InputError(
            f"Cannot read the group {quoted(text)}. Write it like: country: Nordic = Norway | "
            "Sweden"
        )
    return Group(match[1].strip(), match[2].strip(), tuple(map(str.strip, match[3].split("|"))))


def parse_bins(text: str) -> Bins:
    column, _, sizes = (part.strip() for part in text.rpartition("="))
    try:
        if column and sizes.lower().startswith("every"):
            return Bins(column, width=float(sizes[len("every") :]))
        if column:
            return Bins(column, tuple(map(float, sizes.split(","))))
    except ValueError:
        pass
    raise InputError(f"Cannot read the bins {quoted(text)}. Write price=5,10,20 or price=every 10.")


def parse_what_if(text: str) -> WhatIf:
    if not (match := _WHAT_IF.fullmatch(text.strip())):
        raise InputError(
            f"Cannot read the what-if {quoted(text)}. Write it like: price +5% where country=UK; "
            "year=2025, or: revenue * 0.9"
        )
    name, factor, sign, percent, where = match.groups()
    scale = Decimal(factor) if factor else 1 + Decimal(sign + percent) / 100
    return WhatIf(name, scale, tuple(parse_conditions(where.split(";") if where else ())))
