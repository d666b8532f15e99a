"""Proposing a dimension from a table that facts refer to, and from those that it refers to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from orebody.core.names import find, fold, unused, words_of
from orebody.project.proposal.flat import PLACE_WORDS, stem_of
from orebody.project.proposal.gather import Offer
from orebody.project.proposal.hierarchies import Dependencies, find_hierarchies
from orebody.project.proposal.links import Key, singular
from orebody.table.formats.declared import Reference
from orebody.table.kinds import GROUPING_KINDS, POSTAL_WORDS
from orebody.warehouse.definition import Dimension, History, Lookup

# Nothing is sliced by these, and a warehouse is better off without people's contact details.
_PRIVATE_WORDS = {
    "address",
    "street",
    "phone",
    "fax",
    "mobile",
    "email",
    "mail",
    "password",
    "comment",
} | POSTAL_WORDS
_LABEL_WORDS = {"name", "title", "label"}
_PART_WORDS = {"first", "last", "middle", "given", "family"}
_NARROW = 5  # columns; a lookup this narrow gives all its categories, and a wider one its label
_DEEPEST = 4


def is_private(column: str) -> bool:
    return bool(_PRIVATE_WORDS & set(words_of(column)))


@dataclass(frozen=True, eq=False)
class Tables:
    offers: Mapping[str, Offer]
    keys: Mapping[str, Key]
    links: Sequence[Reference]
    used: set[str] = field(default_factory=set)

    def links_from(self, name: str) -> list[Reference]:
        return [link for link in self.links if link.table == name]

    def role(self, link: Reference) -> str:
        """The parent's name, or the column's where two columns refer to one table."""
        twins = [each for each in self.links_from(link.table) if each.parent == link.parent]
        return stem_of(link.columns[0]) if len(twins) > 1 else singular(link.parent)

    def describing(self, name: str) -> list[str]:
        """The columns of a table that say something of its rows."""
        table, key = self.offers[name].table, self.keys[name]
        pointers = {column for link in self.links_from(name) for column in link.columns}
        return [
            column
            for column in table.frame.columns
            if column not in (*pointers, *key.columns, key.changed_at)
            and not is_private(column)
            and table.kind(column) not in ("text", "items")
            and table.frame[column].count()
        ]

    def lookup(
        self, name: str, link: Reference, on: Sequence[str], columns: dict[str, str]
    ) -> Lookup:
        self.used.add(link.parent)
        sources = list(self.offers[link.parent].sources)
        pairs = dict(zip(on, link.key, strict=True))
        return Lookup(source=[] if sources == [name] else sources, on=pairs, columns=columns)

    def label(self, name: str) -> str | None:
        """The column that people know a row by."""
        table, noun = self.offers[name].table, singular(name)

        def merit(column: str) -> tuple[bool, bool]:
            words = set(words_of(column))
            return bool(words & _LABEL_WORDS) or fold(column) == fold(noun), "name" in words

        members = table.frame.select(self.keys[name].columns or table.frame.columns[:1]).n_unique()
        texts = [
            column
            for column in table.frame.columns
            if table.frame[column].dtype.is_(pl.String)
            and not is_private(column)
            and not set(words_of(column)) & _PART_WORDS
            and column not in self.keys[name].columns
            and len(table.dictionary(column).members) >= 0.9 * members
        ]
        best = max(texts, key=merit, default=None)
        return best if best and (merit(best)[0] or table.frame.width <= 3) else None


def propose_dimension(tables: Tables, link: Reference, fact_columns: Collection[str]) -> Dimension:
    offer, key = tables.offers[link.parent], tables.keys[link.parent]
    tables.used.add(offer.name)
    label = tables.label(offer.name)
    own = [
        column
        for column in tables.describing(offer.name)
        if column not in (label, *link.key)
        and not (offer.table.kind(column) == "number" and find(column, fact_columns))
    ]
    flakes = _Snowflake(tables, list(offer.table.frame.columns))
    chain = flakes.follow(
        offer.name, {column: column for column in offer.table.names}, [offer.name]
    )
    upper = max(_own_levels(offer, own), chain, key=len)
    hierarchy = [*upper, label or link.key[0]] if upper or label else []
    return Dimension(
        source=list(offer.sources),
        key=link.key,
        lookups=flakes.lookups,
        hierarchy=hierarchy,
        attributes=[name for name in (*flakes.levels, *own) if name not in hierarchy],
        history=History(changed_at=key.changed_at) if key.changed_at else False,
    )


def _surname(columns: list[str]) -> list[str]:
    names = [name for name in columns if "name" in words_of(name) or "surname" in words_of(name)]
    return sorted(names, key=lambda name: "first" in words_of(name))[:1]


def _own_levels(offer: Offer, columns: list[str]) -> list[str]:
    table, known = offer.table, Dependencies(offer.table)
    filled = [name for name in columns if table.frame[name].count() >= 0.8 * table.frame.height]
    texts = [
        name
        for name in filled
        if not table.frame[name].dtype.is_numeric() and table.kind(name) != "date"
    ]
    places = sorted((name for name in texts if PLACE_WORDS & set(words_of(name))), key=known.size)
    groups = [name for name in texts if table.kind(name) in GROUPING_KINDS]
    chains = [found.levels for found in find_hierarchies(known, groups)]
    named = [
        [name]
        for name in groups
        if {"category", "group", "family", "segment"} & set(words_of(name))
    ]
    return max(places, *chains, *named, [], key=len)


@dataclass(eq=False)
class _Snowflake:
    tables: Tables
    taken: list[str]
    lookups: dict[str, Lookup] = field(default_factory=dict)
    levels: list[str] = field(default_factory=list)

    def follow(self, name: str, spelled: Mapping[str, str], path: list[str]) -> list[str]:
        """Looks up each table that this one refers to, and returns the longest line of labels."""
        chains: list[list[str]] = [[]]
        for link in self._onward(name, path):
            parent = self.tables.offers[link.parent]
            role = unused(self.tables.role(link), self.lookups)
            label = self.tables.label(parent.name)
            others = self.tables.describing(parent.name)
            if parent.table.frame.width <= _NARROW:
                shown = [each for each in others if parent.table.kind(each) != "number"]
            else:
                shown = [] if label else _surname(others)
            columns = {label: self._new(role, role)} if label else {}
            columns |= {
                each: self._new(each if len(shown) > 1 or label else role, role)
                for each in shown
                if each != label
            }
            if not columns and not self._onward(parent.name, [*path, parent.name]):
                continue
            self.levels += columns.values()
            top = list(columns.values())[:1] if label else []
            onward = self._onward(parent.name, [*path, parent.name])
            columns |= {
                each: self._new(each, role)
                for other in onward
                for each in other.columns
                if each not in columns
            }
            on = [spelled[each] for each in link.columns]
            self.lookups[role] = self.tables.lookup(role, link, on, columns)
            chains.append([*self.follow(parent.name, columns, [*path, parent.name]), *top])
        return max(chains, key=len)

    def _onward(self, name: str, path: list[str]) -> list[Reference]:
        return [
            link
            for link in self.tables.links_from(name)
            if link.parent not in path
            and len(path) <= _DEEPEST
            and not self.tables.keys[link.parent].changed_at
        ]

    def _new(self, name: str, role: str) -> str:
        if find(name, self.taken):
            name = f"{role}_{'name' if name == role else '_'.join(words_of(name))}"
        self.taken.append(unused(name, self.taken))
        return self.taken[-1]
