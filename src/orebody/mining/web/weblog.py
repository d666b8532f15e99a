"""`weblog`: who came to a site, what they looked at, and where they left."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Common, Names, Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Figure, Result
from orebody.core.durations import length_of
from orebody.core.errors import InputError
from orebody.core.words import NUMBER, PERCENT, Format, counted, listing
from orebody.mining.web.clicks import Source
from orebody.mining.web.sessions import Traffic
from orebody.mining.web.usage import DIRECT, EXIT, Usage

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_SHARES = (
    "share",
    "exit_rate",
    "bounce_rate",
    "probability",
    "of_first",
    "of_previous",
    "confidence",
)
_TITLES = {
    "pages": "Pages",
    "funnel": "The funnel",
    "paths": "Common paths",
    "referrers": "Where sessions came from",
    "together": "Pages seen together",
    "segments": "Kinds of visitor",
    "errors": "Errors",
    "unparsed": "Lines that are no hits",
}
_FORGOTTEN = "There were too many different paths to keep the rarest, so their counts may be low."
_METHOD = (
    "A robot names itself in its agent, names nothing, or reads robots.txt. An asset is a style, "
    "script, picture or font. A page view is any other hit that succeeded. A visitor is one client "
    "with one agent, and a session is a visitor's views until a pause of over {}. Views in the "
    "same second go in a fixed but arbitrary order."
)


@analysis(takes="sequences", example=("clicks.csv", {"timeout": "20m"}))
def weblog(
    data: Data,
    *,
    funnel: Annotated[
        Names, option("A step that sessions should take, in order; * is any text.", title="PAGE")
    ] = (),
    timeout: Annotated[str, option("The pause that ends a session.", title="TIME")] = "30m",
    site: Annotated[
        str | None,
        option("The site's own host, which is no referrer; by default it is found.", title="HOST"),
    ] = None,
    views: Annotated[
        bool, option("Make every page view, with its session, the main table.")
    ] = False,
    visitor: Annotated[str | None, option("In a table of clicks: who.", picks="column")] = None,
    time: Annotated[str | None, option("In a table of clicks: when.", picks="column")] = None,
    page: Annotated[str | None, option("In a table of clicks: what.", picks="column")] = None,
    seed: Seed = 0,
    **common: Unpack[Common],
) -> Result:
    """Finds the visitors and sessions in a web log: pages, paths, funnels, referrers and errors."""
    pause = min(length_of(timeout, "--timeout"), timedelta(36_500)) // timedelta(microseconds=1)
    source = Source(data, {"client": visitor, "time": time, "path": page}, common)
    traffic = Traffic(source, pause, funnel, views)
    traffic.gather()
    usage, keeps_addresses = Usage(traffic, site, seed), bool(common.get("keep_addresses"))
    if not (hits := int(traffic.kinds.total()["hits"].sum())):
        if common.get("where") and not source.has_rows:
            raise InputError(f"Nothing in {source.name} matches --where.")
        raise InputError(f"No row or line of {source.name} is a hit.")
    traffic.count()
    unparsed = source.misses.table(keeps_addresses)
    metrics: dict[str, Any] = {
        "hits": hits,
        "sessions": 0,
        "unparsed": source.misses.count,
        "visitors": traffic.visitors,
    }
    metrics |= dict(
        zip(("robot_hits", "errors", "assets", "views"), usage.kinds["hits"], strict=False)
    )
    tables: dict[str, Any] = {"pages": _NO_PAGES}
    charts: dict[str, Callable[[], Chart]] = {
        "hits": partial(_bars, usage.kinds, "hits", "What the hits were")
    }
    if traffic.visitors:
        sessions = int(usage.pages["entries"].sum())
        metrics |= {"sessions": sessions, "bounce_rate": usage.pages["bounces"].sum() / sessions}
        # A table whose clients are hashed already is not hashed twice.
        listed = partial(usage.views, keeps_addresses or source.is_hashed)
        tables = {"views": lambda: pl.concat(listed())} if views else {}
        tables |= {"pages": usage.pages, **({"funnel": usage.funnel} if funnel else {})}
        tables |= {
            name: partial(getattr, usage, name)
            for name in ("next_pages", "paths", "referrers", "over_time")
        }
        tables |= {
            "together": lambda: _or_empty(usage.together),
            "segments": lambda: _segments(usage),
        }
        charts = {
            "pages": partial(_bars, usage.pages, "views", ""),
            **({"funnel": partial(_bars, usage.funnel, "sessions", "")} if funnel else {}),
            "over_time": partial(_timeline, usage),
            **({"moves": partial(_moves, usage)} if sessions < metrics["views"] else {}),
        } | charts
    tables |= {
        "errors": usage.errors,
        "robots": usage.robots,
        "hits": usage.kinds,
        "unparsed": unparsed,
    }

    def view() -> Iterator[Block]:
        yield from [Block("", chart="over_time" if traffic.visitors else "hits")]
        for name, title in _TITLES.items():
            chart = {"paths": "moves"}.get(name, name)
            if name in result.tables and (result.tables[name].height or chart in charts):
                yield Block(
                    title,
                    chart=chart if chart in charts else None,
                    table=result.tables[name],
                    most_rows=10,
                )

    result = Result(
        f"Visits in {source.name}",
        findings=lambda: list(_findings(usage, metrics)),
        notes=list(_notes(usage)),
        metrics=metrics,
        tables=tables,
        charts=charts,
        formats=dict.fromkeys(_SHARES, PERCENT)
        | {"seconds": Format(places=0), "status": Format("plain")},
        figures=[
            Figure(name.title(), f"{metrics[name]:,}")
            for name in ("visitors", "sessions", "views", "hits")
        ],
        view=lambda: list(view()),
        steps=[Block("From hits to sessions", _METHOD.format(timeout), table=usage.kinds)],
    )
    result.batches = listed if views and traffic.visitors else None
    return result


_NO_PAGES = pl.DataFrame(schema={"page": pl.String, "views": pl.Int64})


def _or_empty(table: pl.DataFrame | None) -> pl.DataFrame:
    return pl.DataFrame(schema={"page": pl.String, "with": pl.String}) if table is None else table


def _segments(usage: Usage) -> pl.DataFrame:
    if not usage.segments:
        return pl.DataFrame(schema={"name": pl.String, "share": pl.Float64})
    return usage.segments.tables["segments"].select("name", "share", "rule")


def _notes(usage: Usage) -> Iterator[str]:
    traffic = usage.traffic
    yield from traffic.source.notes
    if (sites := len(traffic.source.sites)) > 1:
        yield (
            f"The hits are for {sites:,} virtual hosts, and pages with the same path count as one. "
            "To keep them apart, give each host's lines on their own."
        )
    if usage.guessed_host:
        yield (
            f"{usage.guessed_host} was taken for the site's own host, so it counts as {DIRECT}. "
            "--site names another."
        )
    if traffic.moves.has_forgotten or traffic.paths.has_forgotten:
        yield _FORGOTTEN


def _findings(usage: Usage, metrics: dict[str, Any]) -> Iterator[str]:
    hits, sessions = metrics["hits"], metrics["sessions"]
    others = [
        f"{PERCENT(share, 0)} {kind}" for kind, count, share in usage.kinds.rows()[:3] if count
    ]
    rest = f" Of the {counted(hits, 'hit')}, {listing(others)} are left aside." * bool(others)
    yield (
        f"{counted(metrics['visitors'], 'visitor')} viewed {counted(metrics['views'], 'page')} in "
        f"{counted(sessions, 'session')}.{rest}"
    )
    if sessions:
        yield from _on_pages(usage, metrics["bounce_rate"])
    if usage.errors.height:
        status, page, count, by_people = usage.errors.row(0)
        yield (
            f"The commonest error is {status} for {page or 'a malformed request'}: "
            f"{counted(count, 'hit')}, {by_people:,} by people."
        )
    if missed := metrics["unparsed"]:
        yield f"{counted(missed, 'line')} could not be read as a hit."


def _on_pages(usage: Usage, bounce_rate: float) -> Iterator[str]:
    pages = usage.pages
    most = listing(f"{page} ({views:,})" for page, views in pages.head(3)[:, :2].rows())
    entry, last = (pages["page"][pages[name].arg_max() or 0] for name in ("entries", "exits"))
    yield f"The most viewed: {most}. Sessions most often start at {entry} and end at {last}."
    yield f"{PERCENT(bounce_rate, 0)} of the sessions see one page only."
    if usage.traffic.funnel:
        steps = usage.funnel
        start, end = steps.row(0), steps.row(-1)
        told = f"Of {counted(start[1], 'session')} at {start[0]}, {end[1]:,} reach {end[0]}."
        if (weakest := steps["of_previous"].arg_min()) and steps["of_previous"][weakest] < 1:
            told += (
                f" The greatest loss is before {steps['step'][weakest]}: "
                f"{PERCENT(1 - steps['of_previous'][weakest], 0)}."
            )
        yield told
    if usage.paths.height and usage.paths["count"][0] > 1:
        yield (
            f"The commonest path is {usage.paths['path'][0]}, taken {usage.paths['count'][0]:,} "
            "times."
        )
    if (sources := usage.referrers.filter(pl.col("referrer") != DIRECT).head(3)).height:
        named = (f"{name} ({PERCENT(share, 0)})" for name, _, share, _ in sources.rows())
        yield f"Sessions come from {listing(named)}."
    if found := usage.segments:
        kinds = (f"“{name}” ({PERCENT(share, 0)})" for name, share, _ in _segments(usage).rows())
        yield f"The visitors are of {found.metrics['k']} kinds: {listing(kinds, 3)}."


def _bars(table: pl.DataFrame, column: str, title: str) -> "Chart":
    from orebody.charts.basic import bars

    return bars(table[:12, 0], [(table[:12, column].alias(column.title()), NUMBER)], title)


def _timeline(usage: Usage) -> "Chart":
    from orebody.charts.basic import lines

    own = usage.over_time
    times = own["time"].dt.to_string("%Y-%m-%d" + " %H:00" * (own["time"].dtype != pl.Date))
    return lines(times, own["sessions"], title="Sessions, by the clock of UTC")


def _moves(usage: Usage) -> "Chart":
    from orebody.charts.network import Arrow, draw_network

    moves = usage.next_pages.filter(pl.col("next") != EXIT)
    onward = moves.filter(pl.col("next") != pl.col("page"))
    arrows = [
        Arrow([page], [following + " again" * (page == following)], count, PERCENT(chance, 0))
        for page, following, count, chance in (onward if onward.height else moves).head(16).rows()
    ]
    return draw_network(
        arrows, "The commonest moves", "Each says what share of a page's views go on that way"
    )
