"""What patterns share when they are told to people."""

from collections.abc import Iterable

from orebody.core.words import PERCENT, Format, label, listing

FORMATS = {"support": PERCENT, "confidence": PERCENT, "lift": Format()}


def in_words(items: Iterable[object]) -> str:
    """Where the names hold an "and" or a comma themselves, a plus keeps them apart."""
    names = list(map(label, items))
    is_plain = not any(" and " in name or "," in name for name in names)
    return listing(names) if is_plain or len(names) > 7 else " + ".join(names)


def share(part: float) -> str:
    """In whole percent, but never 100% or 0% for nearly all or nearly none."""
    if 0.995 <= part < 1:
        return PERCENT(min(part, 0.999), 1)
    return PERCENT(part) if 0 < part < 0.01 else PERCENT(part, 0)
