"""Which table refers to which: as a database declares, or else as names and values suggest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from orebody.core.names import find, fold, words_of
from orebody.project.proposal.gather import Offer
from orebody.table import sql
from orebody.table.formats.declared import Reference
from orebody.table.kinds import named_as_code

_BARE_NAMES = {"id", "key", "code", "no", "nr", "number", "name"}
_LINE_WORDS = {"line", "item", "position", "pos", "seq", "sequence", "linenumber"}
_VERSION_WORDS = {"valid", "from", "effective", "since", "changed", "updated", "modified", "start"}
_GLUED_CODE = re.compile(r"[a-z]{3}(?<!pa)(?<!val)(?<!liqu)(?<!hybr)id$|[a-z]{4}(?<!whis)key$")
_FOUND_WITH_NAME, _FOUND_WITHOUT = 0.5, 0.95  # of a column's values, in the key that it refers to


@dataclass(frozen=True)
class Key:
    columns: list[str]
    changed_at: str | None = None  # where the table holds several versions of a member


def singular(name: str) -> str:
    for plural, one in (("ies$", "y"), ("(?<=ss|sh|ch)es$|(?<=x)es$", ""), ("(?<![su])s$", "")):
        if re.search(plural, name):
            return re.sub(plural, one, name)
    return name


def core_name(column: str) -> str:
    """A column's name without the short prefix that marks its table: `o_orderkey`."""
    return fold(re.sub(r"^[A-Za-z]{1,2}_(?=\w{3})", "", column))


def is_code(column: str) -> bool:
    return named_as_code(column) or bool(_GLUED_CODE.search(core_name(column)))


def _codes(offer: Offer) -> list[str]:
    """The columns that are named as codes, or else those whose values look like codes."""
    names = [name for name in offer.table.frame.columns if _can_link(offer, name)]
    return list(filter(is_code, names)) or [
        name for name in names if offer.table.kind(name) == "identifier"
    ]


def _can_link(offer: Offer, column: str) -> bool:
    return (
        sql.type_of(offer.table.frame[column].dtype) in ("text", "integer")
        and not offer.table.frame[column].dtype.is_nested()
    )


def _names_table(column: str, offer: Offer) -> bool:
    """As `customer_id`, `BillToCustomer` and `c_custkey` do the table of customers."""
    noun = fold(singular(offer.name))
    stem = re.sub(r"(id|key|code|no|nr|number|name)$", "", core_name(column))
    return bool(stem) and (stem.endswith(noun) or (len(stem) >= 4 and noun.startswith(stem)))


def _is_unique(offer: Offer, *columns: str) -> bool:
    rows = offer.table.frame.select(pl.col(name) for name in columns)
    return not any(rows.null_count().row(0)) and rows.n_unique() == rows.height


def key_of(offer: Offer) -> Key:
    """No columns, if nothing tells its rows apart."""
    table = offer.table
    if offer.key:
        return Key([table.resolve(name) for name in offer.key])
    codes = _codes(offer)
    own = [name for name in codes if fold(name) in _BARE_NAMES or _names_table(name, offer)]
    if unique := [name for name in own if _is_unique(offer, name)]:
        return Key(unique[:1])
    dates = [name for name in table.frame.columns if table.kind(name) == "date"]
    for date in (name for name in dates if _VERSION_WORDS & set(words_of(name))):
        if versioned := [name for name in own if _is_unique(offer, name, date)]:
            return Key(versioned[:1], date)
    lines = [
        name
        for name in table.frame.columns
        if _LINE_WORDS & set(words_of(name)) and table.frame[name].dtype.is_integer()
    ]
    pairs = ([code, line] for code in codes[:1] for line in lines if line != code)
    singles = ([name] for name in codes[:1])
    return Key(next((each for each in (*singles, *pairs) if _is_unique(offer, *each)), []))


def links_of(offers: Sequence[Offer], keys: dict[str, Key]) -> list[Reference]:
    by_name = {offer.name: offer for offer in offers}
    if any(offer.references for offer in offers):
        declared = (each for offer in offers for each in offer.references)
        return [each for each in (_spelled(each, by_name) for each in declared) if each]
    return [link for child in offers for link in _guessed(child, offers, keys)]


def _spelled(link: Reference, offers: dict[str, Offer]) -> Reference | None:
    ours, theirs = (
        [find(name, offers[table].table.names) for name in names]
        for table, names in ((link.table, link.columns), (link.parent, link.key))
    )
    if link.table == link.parent or len(ours) != len(theirs) or None in (*ours, *theirs):
        return None
    return Reference(link.table, list(filter(None, ours)), link.parent, list(filter(None, theirs)))


def _guessed(child: Offer, offers: Sequence[Offer], keys: dict[str, Key]) -> Iterator[Reference]:
    targets = [
        (parent, name)
        for parent in offers
        if parent is not child
        for name in _targets(parent, keys[parent.name])
    ]
    for column in (name for name in child.table.frame.columns if _can_link(child, name)):
        is_own_key = keys[child.name].columns == [column]
        merits = [
            (_merit(child, column, *target, is_own_key), -at) for at, target in enumerate(targets)
        ]
        merit, at = max(merits, default=(0, 0))
        if merit:
            parent, name = targets[-at]
            yield Reference(child.name, [column], parent.name, [name])


def _targets(parent: Offer, key: Key) -> list[str]:
    """The columns that others may refer to: a key that is a code, or else any that is unique."""
    if len(key.columns) > 1:
        return []
    if key.columns and is_code(key.columns[0]):
        return key.columns
    names = parent.table.frame.columns
    return [
        name
        for name in names
        if _can_link(parent, name)
        and parent.table.kind(name) != "number"
        and _is_unique(parent, name)
    ]


def _merit(child: Offer, column: str, parent: Offer, key: str, is_own_key: bool) -> int:
    """How surely a column refers to a key; 0 if it does not."""
    names_parent = _names_table(column, parent)
    is_namesake = core_name(column) == core_name(key) and fold(key) not in _BARE_NAMES
    # Any two runs of small whole numbers overlap, so numbers need a name to go by.
    if not (names_parent or is_namesake or child.table.frame[column].dtype == pl.String):
        return 0
    if is_own_key and (not names_parent or _names_table(column, child)):
        return 0
    ours, theirs = (
        offer.table.dictionary(name).members.cast(pl.String)
        for offer, name in ((child, column), (parent, key))
    )
    shared = ours.is_in(theirs.implode()).sum()
    if not shared:
        return 0
    if not (names_parent or is_namesake):
        return int(
            len(ours) >= 3
            and shared >= _FOUND_WITHOUT * len(ours)
            and len(ours) < child.table.frame.height
        )
    is_subset = shared >= _FOUND_WITHOUT * len(theirs)  # such as the orders that were returned
    if shared >= _FOUND_WITH_NAME * len(ours) or is_subset or not parent.is_whole:
        return 2 + names_parent + (2 if names_parent and is_namesake else 0)
    return 0
