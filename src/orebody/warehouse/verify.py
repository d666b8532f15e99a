"""Checking a stored snapshot: its files, its keys, its references and its rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp

from orebody.core.errors import SettingError
from orebody.core.pool import run_each
from orebody.core.progress import step
from orebody.core.words import counted
from orebody.table import sql
from orebody.table.duck import Duck
from orebody.warehouse.catalog import Catalog, Snapshot
from orebody.warehouse.definition import Cube, Definition, Rule
from orebody.warehouse.load.derivation import Derivation
from orebody.warehouse.load.identity import Identity
from orebody.warehouse.load.naming import named
from orebody.warehouse.load.rules import checks_of
from orebody.warehouse.load.spec import Spec, specs_of
from orebody.warehouse.schema import CURRENT, KEY, LOAD, RULE, VALID_FROM, key_to
from orebody.warehouse.state import State
from orebody.warehouse.tables import StoredTables


@dataclass(frozen=True)
class Verdict:
    table: str
    check: str
    problem: str = ""  # empty, if it holds


def verify_files(catalog: Catalog) -> list[Verdict]:
    """Of every snapshot, since any of them can be queried or brought back."""
    verdicts = [Verdict("catalog", "it is sound", "; ".join(catalog.damage()[:3]))]
    snapshots = filter(None, (catalog.snapshot(entry.id) for entry in catalog.history()))
    holders = {
        file: (table, snapshot)  # which keeps a purge from taking the file meanwhile
        for snapshot in snapshots
        for table, files in snapshot.files.items()
        for file in files
    }
    with step("Checking the stored files"):
        damage = run_each(lambda file: file.damage(catalog.folder, thoroughly=True), holders)
    for (file, (table, snapshot)), problem in zip(holders.items(), damage, strict=True):
        if problem:
            told = f"{file.path}, last in snapshot {snapshot.id}, {problem}"
            verdicts.append(Verdict(table, "its files are as they were written", told))
    if len(verdicts) == 1:
        verdicts.append(Verdict("all", f"{counted(len(holders), 'file')} match their checksums"))
    return verdicts


def verify_tables(
    snapshot: Snapshot, state: State, rules: Mapping[str, list[Rule]]
) -> Iterator[Verdict]:
    """`rules` take the place of those that the tables were built under."""
    schema = snapshot.schema
    stored = StoredTables(snapshot.folder, snapshot.files, Duck())
    cubes, dimensions = (
        {
            name: each.model_copy(update={"rules": rules.get(name, each.rules)})
            for name, each in tables.items()
        }
        for tables in (schema.cubes, schema.dimensions)
    )
    definition = Definition.model_construct(sources={}, dimensions=dimensions, cubes=cubes)
    for spec in specs_of(definition):
        if spec.role == "lookup":
            continue
        with step(f"Checking {spec.owner}"):
            yield from _keys(stored, spec)
            yield from _rules(stored, spec, snapshot, state)


def _count(stored: StoredTables, rows: exp.Query) -> int:
    return int(stored.engine.fetch(sql.select(sql.aliased(rows, "found"), sql.count_rows())).item())


def _keys(stored: StoredTables, spec: Spec) -> Iterator[Verdict]:
    name, declared = spec.owner, spec.declared
    rows = sql.select(stored.table(name))

    def verdict(check: str, broken: exp.Query, noun: str) -> Verdict:
        count = _count(stored, broken)
        return Verdict(name, check, f"not so for {counted(count, noun)}" if count else "")

    if isinstance(declared, Cube):
        if declared.key:
            yield verdict("the key is unique", Identity(declared.key).repeated(rows), "key")
        for dimension in (each for each, columns in declared.dimensions.items() if columns):
            pointers = sql.select(stored.table(name), sql.named(sql.column(key_to(dimension)), KEY))
            orphans = Identity([KEY]).among(pointers, sql.select(stored.table(dimension)), False)
            yield verdict(f"every row points to a member of {dimension}", orphans, "row")
        return
    known = rows.where(sql.column(KEY).neq(0))
    identity = Identity(declared.key, VALID_FROM if declared.history else None)
    yield verdict("the key is unique", identity.repeated(known), "key")
    yield verdict("the surrogate key is unique", Identity([KEY]).repeated(rows), "key")
    if declared.history:
        current = Identity(declared.key).repeated(known.where(sql.column(CURRENT)))
        yield verdict("no member has two current versions", current, "member")


def _rules(stored: StoredTables, spec: Spec, snapshot: Snapshot, state: State) -> Iterator[Verdict]:
    tables = {name: each.columns for name, each in state.tables.items()} | snapshot.schema.tables
    members = snapshot.schema.dimensions
    try:
        found = named(spec, state.tables[spec.table].columns, tables, members, [])
        checks = checks_of(found.declared, found.own | found.looked_up, stored.engine)
    except (SettingError, KeyError):  # a rule on a column or a lookup that is not built yet
        yield Verdict(
            spec.owner, "its rules", "the project file has changed too much. Build first."
        )
        return
    used = found.declared.dimensions if isinstance(found.declared, Cube) else {}
    keyed = {name: members[name] for name in used if members[name].key}
    derivation = Derivation(
        stored, found.declared, found.own, found.looked_up, tables, keyed, checks
    )
    no_rule = sql.named(sql.cast(exp.null(), "text"), RULE)
    own = sql.select(stored.table(spec.table), *map(sql.column, (*found.own, LOAD)), no_rule)
    broken = stored.counts(sql.aliased(derivation.rows(own), "rows"), RULE)
    for check in checks:
        count = broken.get(check.text)
        yield Verdict(
            spec.owner, check.text, f"not so for {counted(count, 'row')}" if count else ""
        )
