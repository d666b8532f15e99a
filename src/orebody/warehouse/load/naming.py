"""Matching the names in a table's definition to the columns that its sources turn out to have."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from orebody.core.errors import InputError, SettingError
from orebody.core.names import find, fold
from orebody.core.words import listing, quoted
from orebody.table.expressions import names_in
from orebody.warehouse.columns import Columns, resolve_columns
from orebody.warehouse.definition import Cube, Dimension, History, Lookup
from orebody.warehouse.load.spec import Spec, lookup_table
from orebody.warehouse.schema import CURRENT, FILE, KEY, RULE, VALID_FROM, VALID_TO, in_utc, key_to


@dataclass(frozen=True, eq=False)
class Named:
    declared: Cube | Dimension  # with its columns spelled as the sources spell them
    own: Columns  # that it keeps of its sources
    looked_up: Columns


def named(
    spec: Spec,
    offered: Columns,
    tables: Mapping[str, Columns],
    dimensions: Mapping[str, Dimension],
    notes: list[str],
) -> Named:
    """`offered` are its sources' columns, and `tables` those of the tables that it looks in."""
    declared, place = spec.declared, f"the source {listing(spec.declared.source)}"
    columns, offered = dict(offered), dict(offered)

    def real(names: Any, *keys: str | int, among: Columns = columns) -> list[str]:
        return resolve_columns(names, among, place, *spec.keys, *keys)

    def dates(name: str, *keys: str) -> str:
        (name,) = real([name], *keys, among=columns if keys == ("date",) else offered)
        if columns[name].is_blank:
            columns[name] = replace(columns[name], type="date")
        if columns[name].holds != "dates":
            reason = " ".join(note for note in notes if note.startswith(name))
            message = f"{quoted(name)} does not hold dates. {reason}".strip()
            raise SettingError(message, *spec.keys, *keys)
        return name

    lookups = {}
    for name, lookup in declared.lookups.items():
        theirs, keys = tables[lookup_table(name, lookup)], (*spec.keys, "lookups", name)
        ours = real(lookup.on, "lookups", name)
        taken = resolve_columns(lookup.columns, theirs, name, *keys)
        matched = resolve_columns(lookup.on.values(), theirs, name, *keys)
        for old, new in zip(taken, lookup.columns.values(), strict=True):
            if find(new, columns):
                raise SettingError(
                    f"There is already a column {quoted(new)}. Give the one from {name} another "
                    f"name: columns: {{{old}: {name}_{old.lower()}}}",
                    *keys,
                )
            lineage = f"{theirs[old].lineage} → looked up by {listing(ours)}"
            columns[new] = replace(theirs[old], lookup=name, lineage=lineage)
        lookups[name] = Lookup(
            source=lookup.source,
            on=dict(zip(ours, matched, strict=True)),
            columns=dict(zip(taken, lookup.columns.values(), strict=True)),
        )

    orders = dict(zip(real(declared.order, "order"), declared.order.values(), strict=True))
    for name, members in orders.items():
        if columns[name].type != "text":
            raise SettingError(
                f"{quoted(name)} holds no text to put in order.", *spec.keys, "order"
            )
        columns[name] = replace(columns[name], order=tuple(dict.fromkeys(members)))
    update: dict[str, Any] = {
        "order": orders,
        "key": real(declared.key, "key", among=offered),
        "attributes": real(declared.attributes, "attributes"),
        "lookups": lookups,
        "rules": [
            rule.model_copy(update={"column": real(rule.column, "rules", at)})
            for at, rule in enumerate(declared.rules)
        ],
        "descriptions": dict(
            zip(
                real(declared.descriptions, "descriptions"),
                declared.descriptions.values(),
                strict=True,
            )
        ),
    }
    reserved = {RULE, FILE}
    if isinstance(declared, Cube):
        update["dimensions"] = {
            used: real(names or dimensions[used].key, "dimensions", used)
            for used, names in declared.dimensions.items()
        }
        update["key"] = list(
            dict.fromkeys([*update["key"], *(instant_of(name, offered) for name in update["key"])])
        )
        update["date"] = declared.date and dates(declared.date, "date")
        reserved |= set(map(key_to, declared.dimensions))
    else:
        update["hierarchy"] = real(declared.hierarchy, "hierarchy")
        if declared.changed_at:
            update["history"] = History(changed_at=dates(declared.changed_at, "history"))
        reserved |= {KEY, VALID_FROM, VALID_TO, CURRENT}
    declared = declared.model_copy(update=update)
    kept = set(columns) if isinstance(declared, Cube) else _used(declared, columns)
    folded = {name.casefold() for name in reserved}
    if clashes := [quoted(name) for name in kept if name.casefold() in folded]:
        raise InputError(
            f"The warehouse needs {listing(clashes)} for itself. Rename it in {place}."
        )
    return Named(
        declared,
        {name: columns[name] for name in offered if name in kept},
        {name: column for name, column in columns.items() if name not in offered},
    )


def instant_of(name: str, columns: Columns) -> str:
    """The column that tells this one's times apart and orders them, even as clocks go back."""
    return in_utc(name) if in_utc(name) in columns and columns[name].type == "datetime" else name


def _used(dimension: Dimension, columns: Columns) -> set[str]:
    used = {*dimension.levels, dimension.changed_at or "", *dimension.descriptions}
    used |= {in_utc(dimension.changed_at or ""), *dimension.order}
    for lookup in dimension.lookups.values():
        used |= lookup.on.keys()
    for rule in dimension.rules:
        with suppress(InputError):  # reported with its line when the rule is compiled
            used |= {*rule.column, *(names_in(rule.test, columns) if rule.test else ())}
    return used


def spellings_of(tables: list[Columns]) -> list[dict[str, str]]:
    """For each table, the name that each of its columns takes when they become one."""
    known: dict[str, str] = {}
    spellings = []
    for table in tables:
        spelled = {name: known.get(name) or known.get(fold(name), name) for name in table}
        spelled = {old: old if new in table else new for old, new in spelled.items()}
        known = {fold(name): name for name in spelled.values()} | known
        spellings.append(spelled)
    return spellings
