"""Matching the names that people type to the names that exist."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache

from orebody.core.errors import InputError
from orebody.core.words import listing, quoted


@lru_cache(10_000)
def fold(name: str) -> str:
    """The name without its letter case and word separators: `Order ID` and `order_id` agree."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def words_of(name: str) -> list[str]:
    """The lower-case words of a name: `customerID` gives `customer` and `id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W_]+|[#%]", spaced.casefold())


def find(name: str, choices: Collection[str]) -> str | None:
    """The choice that `name` means: an exact match, else the only one that folds alike."""
    if name in choices:
        return name
    for normalize in (str.casefold, fold):
        wanted = normalize(name)
        matches = [choice for choice in choices if normalize(choice) == wanted]
        if len(matches) == 1:
            return matches[0]
    return None


def resolve(name: str, choices: Collection[str], what: str, place: str) -> str:
    """Like `find`, but an unknown name is an error that says what exists."""
    found = find(name, choices)
    if found is None:
        raise InputError(f"No {what} {quoted(name)} in {place}. {suggest(name, choices)}".strip())
    return found


def suggest(name: str, choices: Collection[str]) -> str:
    """A sentence that offers the nearest choice, or else lists the first few."""
    folded = {fold(choice): choice for choice in choices}
    if plural := folded.get(fold(name) + "s"):
        return f"Did you mean {quoted(plural)}?"
    if near := difflib.get_close_matches(fold(name), folded, n=1, cutoff=0.7):
        return f"Did you mean {quoted(folded[near[0]])}?"
    return f"It has {listing(map(quoted, choices), most=12)}." if choices else ""


def unused(name: str, taken: Collection[str]) -> str:
    """`name`, or `name_2`, `name_3`, ... if it is taken in any letter case."""
    return unused_names([name], taken)[0]


def unused_names(names: Iterable[str], taken: Collection[str]) -> list[str]:
    """The names, numbered where they repeat each other or one that is taken."""
    return distinct_names([*taken, *names])[len(taken) :]


def distinct_names(names: Iterable[str]) -> list[str]:
    """The names with repeats numbered. Letter case does not tell names apart, as in SQL."""
    seen: set[str] = set()
    last_number: dict[str, int] = {}
    result = []
    for name in names:
        candidate = name
        while candidate.casefold() in seen:
            last_number[name] = last_number.get(name, 1) + 1
            candidate = f"{name}_{last_number[name]}"
        seen.add(candidate.casefold())
        result.append(candidate)
    return result
