"""A dashboard under some filters. All of it comes from the one snapshot that it is given."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from orebody.core.errors import InputError
from orebody.core.words import label, listing
from orebody.cube.query import Query
from orebody.project.cubes import Cubes
from orebody.project.dashboards import tiles
from orebody.project.dashboards.cause import breakdown
from orebody.project.dashboards.definition import (
    AnalysisTile,
    BrokenTile,
    Kpi,
    KpiTile,
    PivotTile,
    Scorecard,
    Sliced,
    Tile,
)
from orebody.project.dashboards.selection import Choices, Selection, Slice, periods_of
from orebody.project.dashboards.shelf import Board, Shelf
from orebody.project.dashboards.tiles import Drawn
from orebody.project.workbench.desk import Desk
from orebody.table.conditions import Condition, parse_conditions
from orebody.table.sources import files_of

PAGE_WIDTH = 1200

# Arrow imports pandas on first use, and Altair fails if it meets that half done on another thread.
with suppress(ImportError):
    import_module("pandas")

# Few, since each query uses every core. A slow analysis keeps no query waiting.
_QUERIES, _ANALYSES = ThreadPoolExecutor(3, "tile"), ThreadPoolExecutor(1, "analysis-tile")
_SIGNS = {"=": "is", "!=": "is not", "~": "contains"}


@dataclass(frozen=True, eq=False)
class View:
    desk: Desk
    shelf: Shelf
    board: Board
    choices: Choices = field(default_factory=Choices)
    width: int = PAGE_WIDTH

    @property
    def cubes(self) -> Cubes:
        return self.shelf.cubes

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.cubes, self.board.settings, self.choices)

    @cached_property
    def _key(self) -> Hashable:
        settings = self.board.settings
        own = settings.cube, tuple(settings.where), settings.for_each
        return (
            own,
            self.selection.home.question.today,
            self.selection.conditions,
            self.choices.picks,
        )

    def started(self) -> list[Future[Drawn]]:
        """Each tile is worked out once, for all who ask with the same rows and filters."""
        return list(map(self._start, self.board.tiles))

    def _start(self, tile: Tile) -> Future[Drawn]:
        key, pool = (self._key, tile.model_dump_json(fallback=str)), _QUERIES
        extra: Hashable = None
        draw: Callable[[], Drawn]
        if isinstance(tile, KpiTile | Scorecard):
            draw = partial(tiles.draw_kpis, tile, self.selection)
        elif isinstance(tile, PivotTile):
            draw = partial(tiles.draw_pivot, tile, self.selection, self.width)
            extra = tile.type == "table" or self.width
        elif isinstance(tile, AnalysisTile):
            try:  # what this account may read is checked before any stored answer is given
                (draw, extra), pool = self._analysis(tile), _ANALYSES
            except InputError as error:
                return _done(Drawn(tile, tile.title, str(error)))
        else:
            return _done(
                Drawn(tile, tile.title, tile.problem if isinstance(tile, BrokenTile) else None)
            )
        future: Future[Drawn] = self.cubes.views.once(
            (key, extra), lambda: pool.submit(tiles.alone, tile, draw)
        )
        if future.done() and future.result().errors:  # it may have been slow only for a while
            self.cubes.views.forget((key, extra))
        return future

    def _analysis(self, tile: AnalysisTile) -> tuple[Callable[[], Drawn], Hashable]:
        _, work = self.desk.prepared(tile.analysis, tile.options)
        rows: Query | Path
        paths, remarks = [], [f"From {tile.file}, without the filters."]
        if tile.file:
            with self.desk.fence.standing():
                paths = files_of(rows := self.desk.file(tile.file))
        else:
            slice = self.selection.slice(tile, self.selection.whole(tile))
            rows, remarks = slice.query, list(slice.remarks)

        def draw() -> Drawn:
            return tiles.draw_analysis(tile, tiles.run_analysis(work, rows), remarks)

        return draw, (*((path, path.stat().st_mtime_ns) for path in paths), self.desk.fence)

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.board.title, self.selection.subject]))

    @property
    def period(self) -> str:
        """The first and last day of the facts that pass the filters."""
        return self.cubes.views.once(("period", self._key), self._period)

    def _period(self) -> str:
        selection = self.selection
        periods = periods_of(selection.slice(Sliced(), selection.home).query)
        if not periods or periods.spans[-1][1] <= periods.extent.first:
            return ""
        first = max(periods.spans[0][0], periods.extent.first)
        last = periods.spans[-1][1] - timedelta(1)
        start = _day(first).removesuffix(f" {last.year}")
        return _day(last) if first == last else f"{start} to {_day(last)}"

    @property
    def filters(self) -> list[str]:
        """In words."""
        return [*_in_words(self.selection.conditions), *_in_words(self.choices.picks)]

    @property
    def caption(self) -> list[str]:
        """What a reader of a printed page needs, to know which rows it shows."""
        snapshot = self.cubes.snapshot
        rows = _in_words(parse_conditions(self.cubes.row_filter))
        zone = ZoneInfo(snapshot.schema.calendar.timezone or "UTC")
        built = snapshot.created.astimezone(zone)
        return [
            *filter(None, [self.period]),
            *self.filters,
            *[f"only the rows where {listing(rows)}"] * bool(rows),
            f"snapshot {snapshot.id}, loaded {_day(built)} at {built:%H:%M %Z}",
        ]

    def cause(
        self, at: int, line: int, into: Sequence[Mapping[str, Any]], level: str | None
    ) -> dict[str, Any]:
        """Of a KPI, a line of a scorecard, or the first measure of a table or a chart."""
        tile = self.board.tiles[at] if 0 <= at < len(self.board.tiles) else None
        if isinstance(tile, PivotTile):
            slice = tiles.slice_of(tile, self.selection)
            query = slice.query.asking(
                columns=(), totals=False, all_totals=False, sort=None, top=None, having=()
            )
            measure = next(iter((*query.question.measures, *query.star.cube.measures)), "count")
            return breakdown(Kpi(measure=measure), Slice(query.rows()), into, level)
        kpis = tile.kpis if isinstance(tile, Scorecard) else [tile] if isinstance(tile, Kpi) else []
        if not 0 <= line < len(kpis):
            raise InputError("That tile has no such number to drill into.")
        return breakdown(kpis[line], tiles.slice_of(kpis[line], self.selection), into, level)


def _done(drawn: Drawn) -> Future[Drawn]:
    future: Future[Drawn] = Future()
    future.set_result(drawn)
    return future


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _in_words(conditions: Sequence[Condition]) -> list[str]:
    values: dict[tuple[str, str], list[str]] = {}
    for each in conditions:
        values.setdefault((each.name, each.operator), []).append(each.value or label(None))
    return [
        f"{name} {_SIGNS.get(sign, sign)} {listing(own, most=20, joiner='or')}"
        for (name, sign), own in values.items()
    ]
