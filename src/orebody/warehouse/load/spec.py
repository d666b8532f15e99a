"""The tables of rows that a project needs: its lookups, its keyed dimensions and its cubes."""

from dataclasses import dataclass, replace
from typing import Literal

from orebody.core.names import fold
from orebody.core.words import quoted
from orebody.warehouse.definition import Cube, Definition, Dimension, Lookup, Rule
from orebody.warehouse.schema import rows_table
from orebody.warehouse.state import digest_of


@dataclass(frozen=True, eq=False)
class Spec:
    table: str  # the name that its rows are stored under
    owner: str
    role: Literal["lookup", "dimension", "cube"]
    declared: Cube | Dimension
    keys: tuple[str, ...]  # that lead to it in the project file
    later_wins: tuple[bool | None, ...] = ()  # of each of its sources

    @property
    def title(self) -> str:
        return f"{self.role} {quoted(self.owner)}"

    @property
    def sets_keys_aside(self) -> bool:
        return any(rule.key and rule.set_aside for rule in self.declared.rules)

    @property
    def settings(self) -> str:
        """A digest of what, once changed, needs its sources to be read again."""
        declared = self.declared
        parts: list[object] = [declared.source, list(map(fold, declared.key)), self.sets_keys_aside]
        parts += self.later_wins
        if isinstance(declared, Dimension):  # which keeps only the columns that it uses
            parts += [declared.levels, declared.changed_at, declared.lookups, declared.rules]
        return digest_of(*parts)


def lookup_table(name: str, lookup: Lookup) -> str:
    return f"lookup/{'+'.join(lookup.source or [name])}/{'+'.join(map(fold, lookup.on.values()))}"


def specs_of(definition: Definition) -> list[Spec]:
    """Each comes after those that it looks things up in."""
    tables = [
        Spec(rows_table(name), name, "dimension", dimension, ("dimensions", name))
        for name, dimension in definition.dimensions.items()
        if dimension.key
    ]
    tables += [
        Spec(name, name, "cube", cube, ("cubes", name)) for name, cube in definition.cubes.items()
    ]
    lookups: dict[str, Spec] = {}
    for spec in tables:
        for name, lookup in spec.declared.lookups.items():
            table, sources = lookup_table(name, lookup), lookup.source or [name]
            shared = lookups.get(table)
            taken = [*(shared.declared.attributes if shared else ()), *lookup.columns]
            key = list(lookup.on.values())
            filled = Rule(column=key, required=True, set_aside=True)
            declared = Dimension(source=sources, key=key, attributes=taken, rules=[filled])
            keys = shared.keys if shared else (*spec.keys, "lookups", name)
            lookups[table] = Spec(table, sources[0], "lookup", declared, keys)
    wins = {name: source.get("later_wins") for name, source in definition.sources.items()}
    return [
        replace(spec, later_wins=tuple(map(wins.get, spec.declared.source)))
        for spec in (*lookups.values(), *tables)
    ]
