"""What a database says of its own tables: their keys, and which refer to which."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reference:
    table: str
    columns: list[str]
    parent: str
    key: list[str]


@dataclass(frozen=True)
class Declared:
    tables: list[str]
    keys: dict[str, list[str]] = field(default_factory=dict)
    references: list[Reference] = field(default_factory=list)

    @classmethod
    def of(
        cls, tables: list[str], rows: Iterable[tuple[str, object, str, str | None, str | None]]
    ) -> "Declared":
        """From a row for each column of each constraint, in order.

        A row is (table, constraint, column, parent, parent's column). A primary key has no parent.
        """
        keys: dict[str, list[str]] = {}
        references: dict[tuple[str, object], Reference] = {}
        for table, constraint, column, parent, other in rows:
            if parent is None:
                keys.setdefault(table, []).append(column)
            else:
                found = references.setdefault((table, constraint), Reference(table, [], parent, []))
                found.columns.append(column)
                found.key.extend(filter(None, [other]))
        return cls(tables, keys, list(references.values()))
