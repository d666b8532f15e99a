"""What every cleaning step is, and the table as a step sees it while it writes its query."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import polars as pl
from numpy.typing import NDArray
from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find, unused
from orebody.core.words import label, quoted
from orebody.table import sql
from orebody.table.cells.parsed import CONVENTIONS, parse
from orebody.table.decimals import decimal_places
from orebody.table.expressions import compile_expression
from orebody.table.kinds import Kind
from orebody.table.table import Table

INPUT = "input"
ROW = "\x01row"  # each row's position; no file gives a column this name
NUDGE = "\x01then"  # orders the rows that come from one input row

Columns = Annotated[
    list[str], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
SOME_COLUMNS: Any = Field(default=[], validation_alias=AliasChoices("columns", "column"))


@dataclass
class Rows:
    """A step's input. It notes which columns and side tables the query needs."""

    table: Table
    folder: Path  # that a path in the recipe is relative to
    read: dict[str, None] = field(default_factory=dict)
    side_tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    orders: dict[str, Sequence[str]] = field(default_factory=dict)  # of new ordered categories
    other_tables: dict[str, Table] = field(default_factory=dict)  # those already read
    places: Mapping[str, int | None] | None = None  # decimals, if `table` is only some of the rows

    @property
    def names(self) -> list[str]:
        return self.table.frame.columns

    def resolve(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(map(self.table.resolve, names)))

    def of_kind(self, *kinds: Kind) -> list[str]:
        return [name for name in self.names if self.table.kind(name) in kinds]

    def column(self, name: str) -> sql.Node:
        name = self.table.use(name).name
        self.read[name] = None
        return sql.column(name, INPUT)

    def number(self, name: str) -> sql.Node:
        self.table.numbers(name)
        return sql.cast(self.column(name), "double")

    def finite(self, name: str) -> NDArray[Any]:
        """A column's numbers to learn from."""
        values = self.table.finite(name).drop_nulls()
        if values.is_empty():
            raise InputError(f"{name} has no numbers in any row to learn from.")
        if (values.abs() > 1e150).any():
            raise InputError(f"{name} has values too large to square. Blank or cap them first.")
        return values.to_numpy()

    def exact(self, name: str) -> sql.Node:
        """The column, as a decimal if it is one, so that 0.1 * 3 is 0.3."""
        values = self.table.use(name)
        places = None
        if values.dtype.is_float():
            places = decimal_places(values) if self.places is None else self.places[values.name]
        return (
            self.column(name)
            if places is None
            else sql.cast(self.column(name), f"decimal(38, {places})")
        )

    def expression(self, text: str) -> sql.Node:
        return compile_expression(text, self.names, self.exact)

    def value(self, name: str, written: Any) -> Any:
        """A value from the recipe in the type of a column."""
        dtype = self.table.use(name).dtype
        kinds: dict[sql.Type, Kind] = {
            "integer": "number",
            "number": "number",
            "boolean": "boolean",
        }
        kind = None if sql.type_of(dtype) == "text" else kinds.get(sql.type_of(dtype), "date")
        if written is None or kind is None:
            return None if written is None else label(written)
        if type(written) in {"number": (int, float), "date": (date,), "boolean": (bool,)}[kind]:
            return written
        found = parse(pl.Series([label(written)]), kind, CONVENTIONS[kind][:1], forced=True)
        (value,) = next(iter(found.values.values()))
        if value is None:
            raise InputError(f"{quoted(written)} is not a {kind}, which {name} holds.")
        return value.replace(tzinfo=None) if hasattr(value, "tzinfo") else value

    def side_table(self, frame: pl.DataFrame) -> str:
        self.side_tables[name := f"side{len(self.side_tables)}"] = frame
        return name

    def select(
        self, changed: Mapping[str, sql.Node] | None = None, dropped: Collection[str] = ()
    ) -> exp.Select:
        """The rows in their order, with these columns replaced or added and those dropped."""
        picked = {name: untouched(name) for name in self.names if name not in dropped}
        for name, node in (changed or {}).items():
            picked[find(name, picked) or name] = node
        return self.select_only(picked)

    def select_only(self, picked: Mapping[str, sql.Node]) -> exp.Select:
        columns = (sql.named(node, name) for name, node in picked.items())
        return exp.select(position(), *columns, copy=False).from_(sql.table(INPUT), copy=False)

    def new_name(self, name: str, taken: Iterable[str] = ()) -> str:
        return unused(name, [*self.names, *taken])


def untouched(name: str) -> sql.Node:
    return sql.column(name, INPUT)


def position() -> sql.Node:
    return sql.column(ROW, INPUT)


class Step(BaseModel):
    """One step of a recipe, as its YAML gives it.

    `learn` returns steps in which everything taken from the data is written out, so that they do
    the same to any rows. `query` is called only on those.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        populate_by_name=True,
        allow_inf_nan=False,
    )

    name: ClassVar[str]
    shorthand: ClassVar[str | None] = None  # the setting that a bare value or list stands for
    is_bare: ClassVar[bool] = False  # even a mapping stands for that setting
    keeps_unit: ClassVar[bool] = False  # a column that it changes is still in dollars or percent
    compares_rows: ClassVar[bool] = False  # what it does to a row depends on the other rows

    def learn(self, rows: Rows) -> Sequence["Step"]:
        return [self]

    def learns_from(self) -> list[str] | None:
        """The columns whose values `learn` looks at; None for any of them."""
        return []

    def query(self, rows: Rows) -> exp.Query:
        raise NotImplementedError

    def positions(self, rows: Rows, rounds: int = 1) -> list[exp.Select]:
        """For a step that only chooses among rows, queries for the positions that it keeps.

        It may split the work into so many rounds, each of which needs less memory.
        """
        query = self.query(rows)
        assert isinstance(query, exp.Select)
        return [query.select(position(), append=False)]

    def summary(self) -> str:
        """What the learned step does, in a few words."""
        raise NotImplementedError

    def having(self, **settings: Any) -> Self:
        return self.model_copy(update=settings)
