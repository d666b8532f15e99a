"""`links`: the pages that matter, by who links to them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Common, Names, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.progress import step
from orebody.core.words import PERCENT, Format, counted, label, listing, quoted
from orebody.mining.web.edges import Web, read_web
from orebody.table.values import texts

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_DRAWN, _MOST_ARROWS, _SHOWN_PASSES = 14, 30, 8
_SCORE = Format(digits=4)


@analysis(takes="graph", example=("links.csv", {}))
def links(
    data: Data | Result,
    *,
    from_column: Annotated[
        str | None, option("The page that a link is on.", picks="column")
    ] = None,
    to_column: Annotated[str | None, option("The page that it leads to.", picks="column")] = None,
    weight: Annotated[str | None, option("How much each link counts.", picks="column")] = None,
    damping: Annotated[
        float, option("The chance of following a link, and not jumping.", ge=0, le=0.999)
    ] = 0.85,
    start: Annotated[
        Names, option("Jump only to this page, which ranks by nearness to it.", title="PAGE")
    ] = (),
    hits: Annotated[bool, option("Also find the hubs and the authorities.")] = True,
    **common: Unpack[Common],
) -> Result:
    """Ranks the pages of an edge list, a crawl or a folder of HTML by PageRank and HITS."""
    web = read_web(data, [from_column, to_column], weight, common)
    graph, jumps = web.graph, _jumps(web, start)
    with step("Ranking the pages"):
        ranks, passes = graph.page_ranks(damping, jumps)
        scores = dict(
            zip(("hub", "authority"), graph.hubs_and_authorities() if hits else (), strict=False)
        )
    counts = {
        "links_in": graph.passed(np.ones(graph.size), True, False),
        "links_out": graph.links_out,
    }
    rounded = pl.DataFrame({"rank": ranks.round(14)})
    order = rounded.select(pl.arg_sort_by("rank", descending=True, maintain_order=True)).to_series()
    own = {
        "page": web.pages,
        "pagerank": ranks,
        **scores,
        **{name: each.astype(np.int64) for name, each in counts.items()},
    }
    table = pl.DataFrame(own)[order]

    def working() -> list[Block]:
        seen: list[Array] = []
        shown = order.head(12).to_numpy()
        graph.page_ranks(damping, jumps, lambda each: seen.append(each[shown]))
        passed = {f"pass {at}": each for at, each in enumerate(seen[:_SHOWN_PASSES])}
        told = (
            f"In each pass, a page shares {PERCENT(damping, 0)} of its rank among its links. The "
            "rest, and all of a page without links, goes where a jump does. It took "
            f"{counted(passes, 'pass', 'passes')}."
        )
        frame = pl.DataFrame({"page": web.pages.gather(shown), **passed, "final": ranks[shown]})
        return [
            Block(
                "PageRank, pass by pass",
                told,
                table=frame,
                formats=dict.fromkeys(frame.columns[1:], _SCORE),
            )
        ]

    return Result(
        f"The pages that matter in {web.name}",
        findings=lambda: list(_findings(table, len(graph.starts))),
        notes=web.notes,
        metrics={"pages": graph.size, "links": len(graph.starts), "passes": passes},
        tables={"pages": table},
        charts={"network": lambda: _drawing(web, ranks, order.head(_MOST_DRAWN).to_numpy())},
        formats=dict.fromkeys(("pagerank", "hub", "authority"), _SCORE) | {"page": Format("plain")},
        steps=working,
    )


def _jumps(web: Web, start: Names) -> Array:
    if not start:
        return np.full(len(web.pages), 1 / len(web.pages))
    names = texts(web.pages)
    if missing := [each for each in start if each not in names]:
        raise InputError(
            f"No page {quoted(missing[0])} in {web.name}. Its pages are named like "
            f"{quoted(names[0])}."
        )
    chosen = names.is_in(list(start)).to_numpy()
    return np.asarray(chosen / chosen.sum())


def _findings(table: pl.DataFrame, count: int) -> Iterator[str]:
    top = listing(f"{label(page)} ({PERCENT(rank)})" for page, rank in table.head(3)[:, :2].rows())
    yield (
        f"Of {counted(table.height, 'page')} with {counted(count, 'link')}, the most rank goes to "
        f"{top}."
    )
    if "hub" in table.columns:
        hub, authority = (
            label(table["page"][table[name].round(9).arg_max() or 0])
            for name in ("hub", "authority")
        )
        yield (
            f"The best hub is {hub}: it links to the best authorities, of which the first is "
            f"{authority}."
        )
    unlinked, dangling = (int((table[name] == 0).sum()) for name in ("links_in", "links_out"))
    if unlinked or dangling:
        yield (
            f"Nothing links to {counted(unlinked, 'page')}, and "
            f"{counted(dangling, 'page links', 'pages link')} to nothing."
        )


def _drawing(web: Web, ranks: Array, shown: Array) -> "Chart":
    from orebody.charts.basic import bars
    from orebody.charts.network import Arrow, draw_network

    graph, is_shown = web.graph, np.zeros(len(ranks), bool)
    is_shown[shown] = True
    among = np.flatnonzero(
        is_shown[graph.starts] & is_shown[graph.ends] & (graph.starts != graph.ends)
    )
    pairs = np.unique(np.column_stack([graph.starts[among], graph.ends[among]]), axis=0)
    if not len(pairs):
        return bars(web.pages.gather(shown), [(pl.Series("PageRank", ranks[shown]), PERCENT)])
    flows = ranks[pairs[:, 0]] / graph.links_out[pairs[:, 0]]

    def name(page: int) -> str:
        text = label(web.pages[int(page)])
        return f"{text if len(text) <= 23 else '…' + text[-22:]} {PERCENT(ranks[page])}"

    arrows = [
        Arrow([name(pairs[at, 0])], [name(pairs[at, 1])], flows[at])
        for at in np.argsort(-flows, kind="stable")[:_MOST_ARROWS]
    ]
    return draw_network(
        arrows,
        "The leading pages, with their PageRank",
        "The strongest links among them; a thicker one passes more rank",
    )
