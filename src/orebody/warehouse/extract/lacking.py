"""Finding files that lack a column. One may be added; one that goes would shrink a total unseen."""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations

from orebody.core.names import words_of
from orebody.warehouse.state import Load


def lacking_columns(
    now: Sequence[Load], before: Sequence[Load]
) -> Iterator[tuple[Load, set[str], str]]:
    """Each file that lacks columns, those columns, and who has them."""
    earlier = {load.name: load for load in before}
    pairs = [(load, earlier[load.name]) for load in now if load.name in earlier]
    if before and not pairs:  # an export that has a new name each time
        pairs.append((now[-1], before[-1]))
    first = {frozenset(load.columns): at for at, load in reversed(list(enumerate(now)))}
    last = {frozenset(load.columns): at for at, load in enumerate(now)}
    for ours, theirs in permutations(first, 2):
        if not (ours < theirs and last[ours] < first[theirs]):  # later files have added some
            pairs.append((now[last[ours]], now[first[theirs]]))
    for load, other in pairs:
        if names := set(other.columns) - set(load.columns):
            yield load, names, "it had before" if load.name == other.name else f"{other.name} has"


def is_mentioned(column: str, text: str) -> bool:
    """Whether settings, as text, may use a column under any spelling. It errs toward yes."""
    return bool(re.search(r"\b{}\b".format(" ?".join(words_of(column))), " ".join(words_of(text))))
