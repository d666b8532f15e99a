"""The embedded DuckDB: SQL trees in, Polars frames out."""

import copy
import re
import secrets
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

import duckdb
import polars as pl
from sqlglot import ErrorLevel, exp

from orebody.core.errors import CancelledError, InputError, LimitError
from orebody.core.names import distinct_names
from orebody.core.pool import threads
from orebody.core.progress import on_cancel, stop_if_cancelled
from orebody.table import sql
from orebody.table.values import flattened

MEMORY_LIMIT = "1GB"  # past this DuckDB spills to disk
MOST_CELLS = 200_000_000  # in the answer to a query that a user wrote

_AS_THEY_ARE = (pl.String, pl.Int64, pl.Float64, pl.Decimal, pl.Boolean, pl.Date)

Relation = pl.DataFrame | Sequence[Path]


class Engine(Protocol):
    """What the cube needs of an engine that already knows its tables by name."""

    def fetch(self, query: sql.Node) -> pl.DataFrame: ...


def to_text(query: sql.Node, pretty: bool = False) -> str:
    return query.sql("duckdb", pretty=pretty, unsupported_level=ErrorLevel.RAISE)


def parquet(paths: Sequence[Path], alias: str = "") -> exp.Table:
    """Parquet files of the same columns, as a table to select from."""
    files = exp.Array(expressions=[sql.literal(_pattern(path)) for path in paths])
    plain = exp.EQ(this=exp.var("hive_partitioning"), expression=exp.false())
    reading = exp.Anonymous(this="read_parquet", expressions=[files, plain])
    return exp.Table(this=reading, alias=exp.TableAlias(this=sql.name(alias)) if alias else None)


def _pattern(path: Path) -> str:
    return re.sub(r"[*?[]", r"[\g<0>]", str(path))


def _showable(rows: duckdb.DuckDBPyRelation) -> str:
    """Its columns by their places, with what a frame cannot hold as text, or else as a blank."""
    picked = []
    for at, kind in enumerate(map(str, rows.types), 1):
        column = f"#{at}"
        if re.search(r"\b(INTERVAL|MAP|UNION|BIT|BIGNUM|VARIANT|TIME WITH|GEOMETRY)\b", kind):
            column = f"CAST({column} AS TEXT)"
        elif re.fullmatch(r"DATE|TIMESTAMP[A-Z_ ]*", kind):
            column = f"CASE WHEN year({column}) BETWEEN 1 AND 9999 THEN {column} END"
        picked.append(f"{column} AS c{at}")
    return ", ".join(picked)


def storable(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame in the types of `sql.Type`. A time keeps the wall clock of its own zone."""

    def convert(values: pl.Series) -> pl.Series:
        if isinstance(values.dtype, pl.Datetime):
            return values.dt.replace_time_zone(None).dt.cast_time_unit("us")
        if values.dtype == pl.Int128:
            return values.cast(pl.Decimal(38, 0))
        if values.dtype == pl.Float32:
            return values.cast(pl.String).cast(pl.Float64)  # 0.1 stays 0.1
        return values.cast(pl.String) if values.dtype == pl.Time else values

    if all(dtype in _AS_THEY_ARE for dtype in frame.dtypes):
        return frame
    return frame.with_columns(map(convert, flattened(frame)))


class Duck:
    """A private in-memory database over frames and Parquet files. Threads may share it."""

    def __init__(
        self, tables: Mapping[str, Relation] | None = None, spill_under: Path | None = None
    ) -> None:
        # DuckDB makes this folder only if it spills, and removes it when it closes.
        spill = (spill_under or Path(tempfile.gettempdir())) / f"orebody-{secrets.token_hex(8)}"
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "memory_limit": MEMORY_LIMIT,
                "temp_directory": str(spill),
                "threads": threads(),
            }
        )
        self._connection.execute("SET GLOBAL TimeZone = 'UTC'")
        self._frames: dict[str, object] = {}
        self._files: list[str] = []
        self._offered: dict[str, sql.Node] = {}
        self._idle: list[duckdb.DuckDBPyConnection] = []
        self._loading = threading.Lock()
        for name, relation in (tables or {}).items():
            self.add(name, relation)

    def add(self, name: str, relation: Relation, hidden: Sequence[str] = ()) -> None:
        """Makes a frame, or some Parquet files of the same columns, a table of that name.

        `hidden` are columns of the files that the table does not show.
        """
        if isinstance(relation, pl.DataFrame):
            self._frames[name] = storable(relation).to_arrow(compat_level=pl.CompatLevel.newest())
            return
        paths = list(relation)
        self._files += [*map(str, paths), *map(_pattern, paths)]
        shown = exp.Star(except_=list(map(sql.column, hidden)))
        self.add_view(name, exp.select(shown).from_(parquet(paths), copy=False))

    def keeps_alive(self, value: object) -> None:
        """Holds on to something, such as a lock on its files, for as long as it lives."""
        self._held = value

    def with_frame(self, name: str, frame: pl.DataFrame) -> "Duck":
        """The same database with one more table, which only the copy sees."""
        other = copy.copy(self)
        other._frames = dict(self._frames)
        other.add(name, frame)
        return other

    def add_view(self, name: str, query: sql.Node) -> None:
        view = exp.Create(this=sql.table(name), kind="VIEW", replace=True, expression=query)
        with self._cursor() as cursor:
            cursor.execute(to_text(view))

    def add_later(self, name: str, query: sql.Node) -> None:
        """Offers a query's rows as a table in memory, which is filled when `require` names it."""
        self._offered[name] = query

    def require(self, name: str) -> None:
        with self._loading:
            if query := self._offered.get(name):
                table = exp.Create(this=sql.table(name), kind="TABLE", expression=query)
                with self._cursor() as cursor:
                    cursor.execute(to_text(table))
                del self._offered[name]

    def fetch(self, query: sql.Node | str, most_rows: int | None = None) -> pl.DataFrame:
        """`query` may be what `to_text` has made of it."""
        text = query if isinstance(query, str) else to_text(query)
        with self._cursor() as cursor:
            found: pl.DataFrame = cursor.sql(
                text if most_rows is None else f"{text} LIMIT {most_rows:d}"
            ).pl()
            return found

    def batches(self, query: sql.Node, rows: int = 200_000) -> Iterator[pl.DataFrame]:
        """The query's rows in bounded memory. The first batch is empty, and gives the types."""
        with self._cursor() as cursor:
            reader = cursor.sql(to_text(query)).to_arrow_reader(rows)
            yield pl.DataFrame(schema=pl.Schema(reader.schema))
            yield from map(pl.DataFrame, reader)

    def write_parquet(self, query: sql.Node, path: Path) -> int:
        """Writes the query's rows to one file, and returns how many there were."""
        target = to_text(sql.literal(str(path)))
        with self._cursor() as cursor:
            written = cursor.execute(f"COPY ({to_text(query)}) TO {target} (FORMAT parquet)")
            return int(written.fetchall()[0][0])

    def fetch_untrusted(self, text: str) -> pl.DataFrame:
        """Runs one query that a user wrote, after sealing the database to its own tables."""
        with self._cursor(user_errors=True) as cursor:
            if self._files:
                cursor.execute("SET GLOBAL allowed_paths = ?", [self._files])
                cursor.execute("SET GLOBAL enable_external_access = false")
                cursor.execute("SET GLOBAL lock_configuration = true")
                self._files = []
            statements = cursor.extract_statements(text)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise InputError("Only one query that reads, such as a SELECT, can be run here.")
            rows = cursor.sql(text)
            most = MOST_CELLS // len(rows.columns)
            found: pl.DataFrame = rows.limit(most + 1).project(_showable(rows)).pl()
            found.columns = distinct_names(rows.columns)
            if found.height > most:
                raise LimitError(
                    f"The query gives over {MOST_CELLS:,} cells. Add a LIMIT, or group the rows."
                )
            for column in found.select(pl.selectors.decimal()):  # a HUGEINT may have 39 digits
                if (
                    column.to_physical().cast(pl.String).str.strip_prefix("-").str.len_bytes() > 38
                ).any():
                    raise LimitError(
                        f"{column.name} has over 38 digits. Cast it to DOUBLE or TEXT."
                    )
            return found

    @contextmanager
    def _lent_cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """One that knows no frames and has met no error is used again."""
        try:
            cursor = self._idle.pop()
        except IndexError:
            cursor = self._connection.cursor()
            cursor.execute("SET enable_progress_bar = false")
        with ExitStack() as closing:
            closing.callback(cursor.close)
            yield cursor
            if not self._frames:
                closing.pop_all()
                self._idle.append(cursor)

    @contextmanager
    def _cursor(self, user_errors: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._lent_cursor() as cursor, on_cancel(cursor.interrupt):
            for name, frame in self._frames.items():
                cursor.register(name, frame)
            try:
                yield cursor
            except duckdb.InterruptException:
                raise CancelledError from None
            except duckdb.OutOfMemoryException as error:
                raise LimitError("The query needs more memory than allowed. Narrow it.") from error
            except duckdb.Error as error:
                stop_if_cancelled()
                if re.search(r"\.orebody.data.\w+\.parquet", str(error)) and "write" not in str(
                    error
                ):
                    first_line = str(error).partition("\n")[0]
                    raise InputError(
                        f"A stored file is damaged; run: orebody check. {first_line}"
                    ) from error
                if user_errors:
                    raise InputError(str(error).strip()) from error
                # A user's expression or data can cause these; the SQL around them is ours.
                if isinstance(
                    error,
                    duckdb.DataError
                    | duckdb.IOException
                    | duckdb.BinderException
                    | duckdb.InvalidInputException,
                ):
                    raise InputError(str(error).partition("\n")[0]) from error
                raise
