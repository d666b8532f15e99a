"""`crawl`: one site's pages, with their text and links, and what is broken or unlinked."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import polars as pl

from orebody.analysis.options import Output, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.durations import length_of
from orebody.core.errors import InputError
from orebody.core.words import NUMBER, PLAIN, counted, listing
from orebody.mining.web.addresses import resolved, site_of
from orebody.mining.web.fetching import AGENT, fetcher
from orebody.mining.web.walking import Walk

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_PAGES: Any = {
    "page": pl.String, "status": pl.Int64, "depth": pl.Int64, "title": pl.String,
    "words": pl.Int64, "text": pl.String, "links": pl.List(pl.String),
}  # fmt: skip
_LINKS: Any = {"from": pl.String, "to": pl.String, "is_internal": pl.Boolean}
_BROKEN: Any = {"page": pl.String, "link": pl.String, "status": pl.Int64, "trouble": pl.String}


@analysis(takes="site", example=("https://example.com", {"max_pages": 50}))
def crawl(
    data: str,
    *,
    max_pages: Annotated[int, option("The most pages to ask for.", ge=1, le=100_000)] = 200,
    max_depth: Annotated[int, option("The most links from the first page.", ge=0)] = 10,
    max_size: Annotated[
        int, option("The most kilobytes to read of a page.", ge=1, le=50_000)
    ] = 2000,
    max_time: Annotated[str, option("Stop after so long.", title="TIME")] = "5m",
    delay: Annotated[
        float,
        option("The seconds between requests, unless robots.txt asks for more.", ge=0, le=3600),
    ] = 0.5,
    **_: Unpack[Output],
) -> Result:
    """Reads the pages of one site as its robots.txt allows, and finds broken links and orphans."""
    start = resolved(data, "") if isinstance(data, str) else None
    if not start:
        raise InputError("A crawl starts from an address such as https://example.com.")
    with fetcher(start, delay, length_of(max_time, "--max-time").total_seconds()) as own:
        walk = Walk(own, max_depth, max_pages, 1000 * max_size)
        walk.run(start)
    _require_pages(walk, start)
    ends = {
        address: list(dict.fromkeys(map(walk.destination, visit.page.links)))
        for address, visit in walk.visits.items()
    }
    found = {
        address: visit
        for address, visit in walk.visits.items()
        if visit.reply.status and visit.reply.status < 300
    }
    pages = pl.DataFrame(
        [
            (
                address,
                reply.status,
                depth,
                page.title,
                len(page.text.split()),
                page.text,
                [each for each in ends[address] if each in found and each != address],
            )
            for address, (depth, reply, page) in found.items()
        ],
        _PAGES,
        orient="row",
    )
    pairs = [(address, each, walk.is_own(each)) for address in found for each in ends[address]]
    failed = {
        address: visit.reply for address, visit in walk.visits.items() if address not in found
    }
    broken = [
        (
            address,
            link,
            reply.status,
            "redirects in a circle" if reply.location else reply.trouble or None,
        )
        for address, link, _ in pairs
        if (reply := failed.get(link))
    ]
    linked = {
        walk.destination(start),
        *walk.visits,
        *(each for visit in walk.visits.values() for each in visit.page.links),
    }
    orphans = [each for each in dict.fromkeys(walk.listed) if each not in linked]
    tables = {
        "pages": pages,
        "links": pl.DataFrame(pairs, _LINKS, orient="row"),
        "broken": pl.DataFrame(broken, _BROKEN, orient="row"),
        "orphans": pl.DataFrame({"page": orphans}, {"page": pl.String}),
    }
    titles = {"broken": "Broken links", "orphans": "In the sitemap, but not linked"}
    told = (
        f"As {AGENT}, it read robots.txt, then each page that it allows, the nearest first and "
        f"{own.delay:g} seconds apart. Links to other hosts are listed, and never followed."
    )
    result = Result(
        f"Crawl of {site_of(start)}",
        findings=list(_findings(walk, tables)),
        notes=list(_notes(walk)),
        metrics={name: table.height for name, table in tables.items()}
        | {"is_complete": not walk.stopped_by},
        tables=tables,
        charts={"depths": lambda: _chart(pages)},
        formats={"status": PLAIN},
        view=lambda: [
            *(
                Block(title, table=tables[name])
                for name, title in titles.items()
                if tables[name].height
            ),
            Block(
                "Pages",
                chart="depths",
                table=pages.drop("text").with_columns(pl.col("links").list.len()),
            ),
        ],
        steps=[Block("The crawl", told)],
    )
    result.may_cut_text = True
    return result


def _require_pages(walk: Walk, start: str) -> None:
    end = walk.destination(start)
    if end in walk.barred:
        raise InputError(f"The robots.txt of {site_of(start)} does not allow {end}.")
    if not walk.is_own(end):
        raise InputError(f"{start} leads on to {end}, and a crawl stays on one host. Start there.")
    if end not in walk.visits:
        raise InputError(f"No page was read within {walk.stopped_by or 'the limits'}. Raise it.")
    if not (reply := walk.visits[end].reply).status or reply.status >= 300:
        raise InputError(f"Cannot read {end}: {reply.trouble or f'it answers {reply.status}'}.")


def _findings(walk: Walk, tables: dict[str, pl.DataFrame]) -> Iterator[str]:
    pages, broken, orphans = tables["pages"], tables["broken"], tables["orphans"]["page"]
    reach = f"It stopped at {walk.stopped_by}, after" if walk.stopped_by else "The site has"
    links, depth = counted(tables["links"].height, "link"), counted(max(pages["depth"]), "click")
    yield f"{reach} {counted(pages.height, 'page')} with {links}, up to {depth} deep."
    if broken.height:
        first = broken.row(0, named=True)
        yield (
            f"{counted(broken.height, 'link is', 'links are')} broken, such as that from "
            f"{first['page']} to {first['link']}."
        )
    else:
        yield "None of the links that it followed is broken."
    if len(orphans):
        doubt = " that was read" * bool(walk.stopped_by)
        yield (
            f"The sitemap lists {counted(len(orphans), 'page')} that no page{doubt} links to: "
            f"{listing(orphans, 3)}."
        )


def _notes(walk: Walk) -> Iterator[str]:
    if walk.barred:
        yield f"Left out {counted(len(walk.barred), 'page')} that robots.txt does not allow."
    if cut := sum(bool(each.reply.status and each.reply.trouble) for each in walk.visits.values()):
        yield f"Only the start of {counted(cut, 'page')} was read. --max-size reads more."
    if not walk.listed:
        yield "No sitemap was read, so pages that nothing links to cannot be found."


def _chart(pages: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import bars

    depths, counts = pages.group_by("depth").len("Pages").sort("depth")
    return bars(depths, [(counts, NUMBER)], "Pages by their clicks from the start")
