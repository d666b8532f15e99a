"""Finding hierarchies in a flat table from which columns determine which.

Real hierarchies are untidy: a city's name recurs in another state. So a column counts as
determining another if it nearly does, and nothing downstream relies on it being exact.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from orebody.core.names import words_of
from orebody.table.dictionary import exceptions
from orebody.table.kinds import POSTAL_WORDS
from orebody.table.table import Table

_TOLERANCE = 0.15  # of the errors that always guessing the commonest value would make
_FEWEST_REPEATS = 5  # rows that could have disagreed, and did not
_MOST_ROWS = 100_000
_MOST_COLUMNS = 40


@dataclass(frozen=True)
class Hierarchy:
    levels: list[str]  # from the widest to the finest
    attributes: list[str]


class Dependencies:
    def __init__(self, table: Table) -> None:
        self.table = table
        self._rows = np.random.default_rng(0).permutation(table.frame.height)[:_MOST_ROWS]
        self.determines = cache(self._determines)
        self._codes = cache(lambda name: table.dictionary(name).codes[self._rows].astype(np.int64))

    def size(self, column: str) -> int:
        return len(self.table.dictionary(column).members)

    def _determines(self, finer: str, wider: str) -> bool:
        ours, theirs = self._codes(finer), self._codes(wider)
        # A member's first row cannot disagree with anything, so only the later ones are evidence.
        repeats = len(ours) - np.count_nonzero(np.bincount(ours))
        if repeats < _FEWEST_REPEATS:
            return False
        by_chance = 1 - np.bincount(theirs).max() / len(theirs)
        is_unlikely = (1 - by_chance) ** repeats < 0.05
        return bool(is_unlikely and exceptions(ours, theirs) <= _TOLERANCE * by_chance * repeats)

    def are_twins(self, one: str, other: str) -> bool:
        """Whether two columns name the same things, as an id and a name do."""
        small, large = sorted([self.size(one), self.size(other)])
        return small >= 0.9 * large and self.determines(one, other) and self.determines(other, one)


def find_hierarchies(known: Dependencies, columns: list[str]) -> list[Hierarchy]:
    """The longest chain among the columns, then the longest among the rest, and so on."""
    remaining = [name for name in columns if known.size(name) > 1][:_MOST_COLUMNS]
    hierarchies = []
    while chain := _longest_chain(known, remaining):
        finest = chain[-1]
        others = [name for name in remaining if name not in chain]
        attributes = [name for name in others if _describes(known, name, chain)]
        if len(chain) > 2 and POSTAL_WORDS & set(words_of(finest)):
            chain, attributes = chain[:-1], [finest, *attributes]  # postal codes straddle cities
        hierarchies.append(Hierarchy(chain, attributes))
        remaining = [name for name in others if name not in attributes]
    return hierarchies


def _describes(known: Dependencies, name: str, chain: list[str]) -> bool:
    return known.determines(chain[-1], name) or known.are_twins(name, chain[-1])


def _longest_chain(known: Dependencies, columns: list[str]) -> list[str]:
    def is_level(name: str) -> bool:
        """Of an id and its name, the name is the level."""
        rank = (known.table.kind(name) == "identifier", columns.index(name))
        return not any(
            (known.table.kind(other) == "identifier", columns.index(other)) < rank
            and known.are_twins(name, other)
            for other in columns
        )

    levels = sorted(filter(is_level, columns), key=known.size)
    chains: list[list[str]] = []
    for name in levels:
        above = [
            chain
            for chain in chains
            if known.size(chain[-1]) < known.size(name) and known.determines(name, chain[-1])
        ]
        chains.append([*max(above, key=len, default=[]), name])

    def worth(chain: list[str]) -> int:
        has_twin = any(
            other != chain[-1] and known.are_twins(other, chain[-1]) for other in columns
        )
        return 2 * len(chain) + has_twin

    best = max(chains, key=worth, default=[])
    return best if best and worth(best) > 2 else []
