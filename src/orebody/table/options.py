"""The options that say how to read a file. Commands, Python and project files all share them."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from orebody.table.kinds import KindName


class ExpectedKinds(dict[str, KindName]):
    """A `kind` option whose `optional` columns need not be in the file."""

    optional: frozenset[str] = frozenset()


class ReadOptions(TypedDict, total=False):
    sheet: Annotated[
        str | None, Field(description="The sheet of a workbook; by default its largest table.")
    ]
    table: Annotated[
        str | None, Field(description="The table of a database; by default its largest.")
    ]
    sql: Annotated[
        str | None, Field(description="A query to read from a database, in place of a table.")
    ]
    encoding: Annotated[
        str | None, Field(description="The text encoding, if not Unicode or Windows-1252.")
    ]
    separator: Annotated[
        str | None, Field(description="The character between cells, or 'tab' or 'space'.")
    ]
    header: Annotated[
        bool | None, Field(description="Whether the first row names the columns. Found if unset.")
    ]
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        Field(description="Whether 03/04/2025 has the day or the month first."),
    ]
    decimal: Annotated[Literal[".", ","] | None, Field(description="The decimal mark.")]
    keep_addresses: Annotated[
        bool | None, Field(description="Show a web log's client addresses, not keyed hashes.")
    ]
    kind: Annotated[
        dict[str, KindName] | None,
        Field(
            description="Read a column as number, category, ordered, boolean, date, identifier "
            "or text.",
            title="COLUMN=KIND",
        ),
    ]
