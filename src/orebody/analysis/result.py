"""What an analysis returns: facts computed once, and the ways to show them, derived on demand."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import polars as pl

from orebody.core.words import Format, capitalized
from orebody.table.values import json_text

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

Value = TypeVar("Value")
Deferred: TypeAlias = Value | Callable[[], Value]


def _now(value: Deferred[Value]) -> Value:
    return value() if callable(value) else value


class OnDemand(Mapping[str, Value], Generic[Value]):
    """A mapping that makes each value when it is first asked for."""

    def __init__(self, makers: Mapping[str, Deferred[Value]]) -> None:
        self._values = dict(makers)

    def __getitem__(self, name: str) -> Value:
        self._values[name] = value = _now(self._values[name])
        return value

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<{', '.join(self._values)}>"


@dataclass(frozen=True, eq=False)
class Block:
    """One titled part of what a person is shown. Each rendering draws the parts it can."""

    title: str
    text: str = ""
    chart: str | None = None  # a key of `Result.charts`
    table: pl.DataFrame | None = None
    formats: Mapping[str, Format] = field(default_factory=dict)  # beyond the result's own
    headings: Sequence[str] = ()  # shown in place of the table's column names
    total_rows: frozenset[int] = frozenset()
    most_rows: int = 20
    full_size: tuple[int, int] | None = None  # rows and columns, if `table` is only the first part
    outline: str = ""  # text whose spacing matters; on a page, a chart takes its place
    topic: str = ""  # a short name, where the title is a whole sentence

    @property
    def name(self) -> str:
        """What a dashboard asks for it by. It should not change with the data."""
        return self.chart or self.topic or self.title or "table"


@dataclass(frozen=True)
class Figure:
    """A headline number."""

    label: str
    value: str
    remark: str = ""


class Result:
    """The answer of an analysis.

    `findings` are sentences, `notes` say what was assumed or left out, `metrics` are numbers,
    `tables` are Polars frames (the main one first), `charts` are Altair charts, `steps` are the
    working, and `model` scores new rows, where there is one.
    """

    def __init__(
        self,
        title: str,
        *,
        subtitle: str = "",
        findings: Deferred[Sequence[str]] = (),
        notes: Sequence[str] = (),
        metrics: Mapping[str, Any] | None = None,
        tables: Mapping[str, Deferred[pl.DataFrame]] | None = None,
        charts: Mapping[str, Callable[[], "Chart"]] | None = None,
        formats: Mapping[str, Format] | None = None,
        figures: Sequence[Figure] = (),
        view: Callable[[], Sequence[Block]] | None = None,
        steps: Deferred[Sequence[Block]] = (),
        model: Any = None,
        is_data: bool = False,
        json_rows: Mapping[str, Callable[[], Sequence[Mapping[str, Any]]]] | None = None,
    ) -> None:
        self.title, self.subtitle = title, subtitle
        self.notes = list(dict.fromkeys(notes))
        self.metrics = dict(metrics or {})
        self.tables: Mapping[str, pl.DataFrame] = OnDemand(tables or {})
        self.charts: Mapping[str, Chart] = OnDemand(charts or {})
        self.formats = dict(formats or {})
        self.figures = figures
        self.model = model
        self.is_data = is_data  # the main table is the user's own rows, and is saved alone
        self._findings, self._view, self._steps = findings, view, steps
        # Tables that JSON can tell better, because a frame's column cannot mix types.
        self._json_rows: Mapping[str, Sequence[Any]] = OnDemand(json_rows or {})
        # The main table in parts, where it may be too large to hold whole.
        self.batches: Callable[[], Iterator[pl.DataFrame]] | None = None
        # Adds sheets with working formulas to an XlsxWriter workbook, before the tables.
        self.live_sheets: Callable[[Any], None] | None = None
        # Its tables cannot simply be made again, so a workbook cuts long text and does not refuse.
        self.may_cut_text = False
        self.query: Any = None  # of a pivot: the question, to ask the next one from
        # The registry fills these in from the call.
        self.analysis = ""
        self.options: dict[str, Any] = {}
        self.inputs: Sequence[Path] = ()
        self.shows_steps = False

    @cached_property
    def findings(self) -> list[str]:
        return list(_now(self._findings))

    @cached_property
    def steps(self) -> list[Block]:
        return list(_now(self._steps))

    @cached_property
    def view(self) -> list[Block]:
        """What a person is shown below the findings: by default every chart, then every table."""
        if self._view:
            return list(self._view())
        charts = [Block("", chart=name) for name in self.charts]
        return charts + [
            Block(capitalized(name), table=table) for name, table in self.tables.items()
        ]

    def blocks(self) -> list[Block]:
        """The view, and the working too if it was asked for."""
        return self.view + (self.steps if self.shows_steps else [])

    def to_json(self) -> str:
        parts = ("analysis", "options", "findings", "notes", "metrics")
        content = {part: getattr(self, part) for part in parts}
        content["tables"] = {**self.tables, **self._json_rows}
        if self.shows_steps:
            content["steps"] = [
                {"title": step.title, "text": step.text or step.outline, "table": step.table}
                for step in self.steps
            ]
        return json_text(content)

    def to_html(self) -> str:
        """A whole page that needs no network. Only a chart with a slider brings a script."""
        from orebody.analysis.render.html import page

        return page(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes the result in the format that the extension names."""
        from orebody.analysis.render.files import save

        return save(self, path)

    def _repr_html_(self) -> str:
        from orebody.analysis.render.html import fragment

        return fragment(self)

    def __repr__(self) -> str:
        from orebody.analysis.render.terminal import plain_text

        return plain_text(self)
