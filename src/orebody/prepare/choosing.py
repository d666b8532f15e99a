"""Choosing the columns that an analysis works on, and saying which were left out and why."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

from orebody.analysis.options import Names, option
from orebody.core.words import listing
from orebody.table.table import Table

Features = Annotated[Names, option("Use these columns only.", picks="column")]
Ignore = Annotated[Names, option("A column to leave out.", picks="column")]

# Why a column is left out, of one and of several. A kind is a reason of its own.
REASONS = {
    "identifier": ("it is an identifier", "they are identifiers"),
    "text": ("it is free text", "they are free text"),
    "items": ("it holds lists", "they hold lists"),
    "date": ("it holds dates", "they hold dates"),
    "no number": ("it is not a number", "they are not numbers"),
    "many values": ("it has too many different values", "they have too many different values"),
    "no mark": ("it does not mark an item", "they do not mark items"),
    "constant": ("it never varies", "they never vary"),
    "restates": ("it only restates the target", "they only restate the target"),
}


def candidates(table: Table, features: Sequence[str], ignore: Sequence[str]) -> list[str]:
    ignored = set(map(table.resolve, ignore))
    named = dict.fromkeys(map(table.resolve, features)) or table.frame.columns
    return [name for name in named if name not in ignored]


def left_out(reasons: Mapping[str, str | None]) -> list[str]:
    """A note for each reason that some of these columns have."""
    by_reason = defaultdict(list)
    for name, reason in reasons.items():
        by_reason[reason].append(name)
    return [
        f"Left out {listing(names)}: {words[len(names) > 1]}."
        for reason, words in REASONS.items()
        if (names := by_reason[reason])
    ]


def choose(names: Sequence[str], flaw: Callable[[str], str | None]) -> tuple[list[str], list[str]]:
    """The names without a flaw, and the notes on the others."""
    reasons = {name: flaw(name) for name in names}
    return [name for name in names if not reasons[name]], left_out(reasons)
