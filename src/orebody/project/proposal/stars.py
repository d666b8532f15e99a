"""From linked tables to stars: which are facts, which head them, and which are dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from orebody.core.names import find, fold, unused, words_of
from orebody.project.proposal.flat import amounts_of, main_date, propose
from orebody.project.proposal.gather import Offer
from orebody.project.proposal.links import is_code, key_of, links_of, singular
from orebody.project.proposal.members import Tables, is_private, propose_dimension
from orebody.table.formats.declared import Reference
from orebody.table.table import Table
from orebody.warehouse.definition import Cube, Definition, Dimension, Lookup

_EVENT_WORDS = {
    "order",
    "invoice",
    "sale",
    "transaction",
    "purchase",
    "receipt",
    "bill",
    "shipment",
    "booking",
    "rental",
    "visit",
    "header",
}


def propose_stars(offers: Sequence[Offer], title: str) -> tuple[Definition, list[Offer]]:
    """The project, and the tables that it has no use for."""
    keys = {offer.name: key_of(offer) for offer in offers}
    tables = Tables({offer.name: offer for offer in offers}, keys, links_of(offers, keys))
    stars = _Stars(tables)
    parents = {link.parent for link in tables.links}
    by_size = sorted(offers, key=lambda offer: -offer.table.frame.height)
    outermost = [offer for offer in by_size if offer.name not in parents] or by_size[:1]
    facts = [
        offer
        for offer in outermost
        if offer.is_named
        or stars.has_amounts(offer)
        or (stars.date(offer) and tables.links_from(offer.name))
    ]
    facts = facts or outermost[:1]
    for offer in facts:  # which grows by the headers that have amounts of their own
        for link in tables.links_from(offer.name):
            header = tables.offers[link.parent]
            if stars.is_header(link) and stars.has_amounts(header) and header not in facts:
                facts.append(header)
    stars.taken.update(offer.name for offer in facts)
    cubes = {offer.name: stars.cube(offer) for offer in facts}
    used = [offer for offer in offers if offer.name in tables.used]
    for offer in used:
        offer.table.use_all()  # a column in doubt would stop the build
    sources = {name: source for offer in used for name, source in offer.sources.items()}
    definition = Definition(name=title, sources=sources, dimensions=stars.dimensions, cubes=cubes)
    return definition, [offer for offer in offers if offer not in used]


@dataclass(eq=False)
class _Stars:
    tables: Tables
    taken: set[str] = field(default_factory=set)
    dimensions: dict[str, Dimension] = field(default_factory=dict)
    _shared: dict[tuple[str, str], str] = field(default_factory=dict)

    def has_amounts(self, offer: Offer) -> bool:
        return bool(amounts_of(offer.table, self.tables.describing(offer.name)))

    def date(self, offer: Offer) -> str | None:
        return main_date(offer.table, self.tables.describing(offer.name))

    def is_header(self, link: Reference) -> bool:
        """Whether the parent is the event that these rows are the lines of, as an invoice is."""
        child, parent = self.tables.offers[link.table], self.tables.offers[link.parent]
        noun = singular(parent.name)
        is_event = _EVENT_WORDS & set(words_of(noun)) or fold(child.name).startswith(fold(noun))
        return bool(is_event and self.date(parent)) and not self.tables.keys[parent.name].changed_at

    def is_remark(self, link: Reference) -> bool:
        """Whether the parent only marks some rows (returns), or adds to a level (regions)."""
        if not any(map(is_code, link.key)) and not self.tables.offers[link.table].references:
            return True
        child, parent = (self.tables.offers[name].table for name in (link.table, link.parent))
        members = child.frame.select(link.columns).n_unique()
        return self.tables.offers[link.parent].is_whole and parent.frame.height < members / 2

    def cube(self, offer: Offer) -> Cube:
        tables, table = self.tables, offer.table
        table.require_rows(1, "Proposing a project")
        tables.used.add(offer.name)
        lookups: dict[str, Lookup] = {}
        joins: dict[str, list[str]] = {}
        queue = [(link, link.columns) for link in tables.links_from(offer.name)]
        for link, columns in queue:  # which grows by the links of each header
            is_header = self.is_header(link) and link.parent not in (
                offer.name,
                *(each.table for each, _ in queue),
            )
            if is_header or self.is_remark(link):
                role = unused(tables.role(link), lookups)
                onward = tables.links_from(link.parent) if is_header else []
                if taken := self._taken_from(link, role, onward, table):
                    lookups[role] = tables.lookup(role, link, columns, taken)
                    table = _joined(
                        table, columns, tables.offers[link.parent].table, link.key, taken
                    )
                    queue += [(each, [taken[name] for name in each.columns]) for each in onward]
            elif not self.is_header(link):
                joins.setdefault(self._dimension(link, table), columns)
        pointers = {column for columns in joins.values() for column in columns}
        if joins:
            table = table.with_frame(
                table.frame.drop(
                    [name for name in table.names.keys() - pointers if is_private(name)]
                )
            )
        key = tables.keys[offer.name]
        naming = [*key.columns, *(name for each in lookups.values() for name in each.on)]
        naming += [
            name for each in offer.references for name in each.columns if name in table.names
        ]
        pointers |= {
            name for name in naming if name in table.names and table.kind(name) == "number"
        }  # no amounts
        found = propose(
            table, offer.name, {*self.taken, *self.dimensions}, offer.is_whole, pointers
        )
        if not found.cube.date:
            self._drop_history(joins)
        sources = list(offer.sources)
        for name, dimension in found.dimensions.items():
            joins[self._own_dimension(name, dimension, sources)] = []
        own_key = (
            [*key.columns, *filter(None, [key.changed_at])] if offer.key or offer.is_whole else []
        )
        return found.cube.model_copy(
            update={
                "source": sources,
                "key": own_key or [name for name in found.cube.key if name in offer.table.names],
                "lookups": lookups,
                "dimensions": joins,
            }
        )

    def _own_dimension(self, name: str, dimension: Dimension, sources: list[str]) -> str:
        """Cubes that have the same levels among their own columns share the dimension."""
        for other, known in self.dimensions.items():
            if not known.key and known.levels == dimension.levels:
                name, sources = other, [*known.source, *sources]
        self.dimensions[name] = dimension.model_copy(update={"source": sources})
        return name

    def _drop_history(self, joins: dict[str, list[str]]) -> None:
        """Facts without a date cannot choose among versions."""
        for name in [name for name in joins if self.dimensions[name].history]:
            del joins[name]

    def _taken_from(
        self, link: Reference, role: str, onward: list[Reference], table: Table
    ) -> dict[str, str]:
        """A header's dates, categories and references. Its amounts would count once a line."""
        parent = self.tables.offers[link.parent].table
        wanted = [name for each in onward for name in each.columns]
        wanted += [
            name
            for name in self.tables.describing(link.parent)
            if name not in link.key and parent.kind(name) not in ("number", "identifier")
        ]
        return {
            name: unused(f"{role}_{name}", table.names) if find(name, table.names) else name
            for name in wanted
        }

    def _dimension(self, link: Reference, facts: Table) -> str:
        role = self.tables.role(link)
        if (link.parent, role) not in self._shared:
            name = self._shared[link.parent, role] = unused(role, {*self.taken, *self.dimensions})
            self.dimensions[name] = propose_dimension(self.tables, link, facts.names)
        return self._shared[link.parent, role]


def _joined(
    table: Table, on: list[str], other: Table, key: list[str], taken: dict[str, str]
) -> Table:
    def as_text(rows: Table, names: list[str]) -> pl.DataFrame:
        return pl.DataFrame(
            [rows.frame[name].cast(pl.String).alias(f"/{at}") for at, name in enumerate(names)]
        )

    ours = as_text(table, on)
    theirs = as_text(other, key).with_columns(
        other.frame[old].alias(new) for old, new in taken.items()
    )
    found = ours.join(
        theirs.unique(ours.columns), on=ours.columns, how="left", maintain_order="left"
    )
    known = {**table.known, **{new: other.about(old) for old, new in taken.items()}}
    return Table(table.frame.hstack(found.drop(ours.columns)), table.name, table.notes, known)
