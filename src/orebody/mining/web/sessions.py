"""From hits to sessions and their tallies, a share of the visitors at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.core.progress import step
from orebody.mining.web.clicks import Source
from orebody.table.formats.access_log import Hits, are_assets, are_robots
from orebody.table.spool import Spool

SECOND = 1_000_000
NO_PAGE = 0
MOST_ROUTES = 200_000  # different moves, or paths, that are counted

_BYTES_A_SHARE, _MOST_SHARES = 250 << 20, 512
_MOST_LOOSE = 500_000  # rows of a tally before it is added up again
_SAMPLED_SESSIONS, _SAMPLED_VISITORS = 100_000, 20_000
_ADDRESS = r"^(?i:[a-z][a-z0-9+.-]*)://([^/?#]*)"


class Tally:
    """Sums by keys, from parts. Past `most` keys, the rarest are forgotten."""

    def __init__(self, *keys: str, most: int | None = None) -> None:
        self._keys, self._most, self._parts, self._settled = keys, most, list[pl.DataFrame](), 0
        self.has_forgotten = False

    def add(self, part: pl.DataFrame) -> None:
        self._parts.append(self._kept(part))
        if sum(map(len, self._parts)) > 2 * self._settled + _MOST_LOOSE:
            self._settled = self.total().height

    def _kept(self, counts: pl.DataFrame) -> pl.DataFrame:
        if not self._most or counts.height <= self._most:
            return counts
        self.has_forgotten, own = True, counts["count"].to_numpy()
        return counts.filter(own > np.partition(own, -self._most)[-self._most])

    def total(self) -> pl.DataFrame:
        joined = pl.concat(self._parts, how="vertical_relaxed")
        self._parts = [
            self._kept(
                joined.group_by(self._keys).agg(
                    pl.exclude(*self._keys, "name").sum(), pl.col("^name$").first()
                )
            )
        ]
        return self._parts[0]


class _Block(NamedTuple):
    views: pl.DataFrame  # visitor, time, page, host; and with no page, a visit to robots.txt
    names: pl.DataFrame  # of the pages and hosts
    kinds: pl.DataFrame
    errors: pl.DataFrame
    robots: pl.DataFrame


def _keys(texts: pl.Series) -> Array:
    """64 bits, so that two texts are as good as never one. An empty text has 0."""
    return np.asarray((texts.hash(1) | 1).to_numpy() * (texts != "").to_numpy())


def _sifted(hits: Hits, keeps_clients: bool) -> _Block:
    (client, clients), (method, methods), (path, paths), (referrer, referrers), (agent, agents) = (
        hits.texts[name] for name in ("client", "method", "path", "referrer", "agent")
    )
    pages = paths.clone()
    if len(odd := (paths.str.contains_any(["?", "#"]) | ~paths.str.starts_with("/")).arg_true()):
        own = paths.gather(odd)
        bare = own.str.replace(_ADDRESS, "").str.replace(r"(?s)[?#].*", "")
        pages.scatter(odd, bare.replace("", "/").zip_with(own != "", own))
    hosts = (
        referrers.str.extract(_ADDRESS)
        .str.to_lowercase()
        .str.replace(r"^(?:.*@)?(?:www\.)?", "")
        .fill_null("")
    )
    page_keys, host_keys = _keys(pages), _keys(hosts)
    is_robot, is_asset = are_robots(agents).to_numpy()[agent], are_assets(pages).to_numpy()[path]
    is_error, statuses = hits.statuses >= 400, hits.statuses
    is_asked = (
        ~methods.is_in(["HEAD", "OPTIONS", "PUT", "DELETE", "PATCH"]).to_numpy()[method]
        & (page_keys > 0)[path]
    )
    is_view = is_asked & ((statuses // 100 == 2) | (statuses == 304))
    kinds = np.select([is_robot, is_error, is_asset, is_view], [0, 1, 2, 3], 4)
    is_rules = (pages == "/robots.txt").to_numpy()[path] & ~is_robot
    rows = np.flatnonzero((kinds == 3) | is_rules)
    visitors = (
        clients.hash(2).to_numpy()[client[rows]]
        ^ agents.replace("-", "").hash(3).to_numpy()[agent[rows]]
    )
    views = pl.DataFrame(
        {
            "visitor": visitors,
            "time": hits.moments[rows],
            "page": page_keys[path[rows]] * ~is_rules[rows],
            "host": host_keys[referrer[rows]],
        }
    )
    inner = np.bincount(referrer[kinds == 2], minlength=len(hosts))
    viewed = np.flatnonzero(np.bincount(path[rows]))
    names = pl.DataFrame(
        {
            "key": np.append(page_keys[viewed], host_keys),
            "assets": np.append(np.zeros(len(viewed), int), inner),
            "name": pl.concat([pages.gather(viewed), hosts]),
        }
    )
    failed = pl.DataFrame(
        {
            "status": statuses[is_error],
            "page": pages.gather(path[is_error]),
            "by_people": ~is_robot[is_error],
        }
    )
    crawled = np.bincount(agent[is_robot], minlength=len(agents))
    return _Block(
        views.with_columns(client=clients.gather(client[rows])) if keeps_clients else views,
        names,
        pl.DataFrame(
            {
                "kind": range(5),
                "hits": np.bincount(kinds, minlength=5),
                "bytes": np.bincount(kinds, hits.sizes, 5),
            }
        ),
        failed.group_by("status", "page").agg(
            hits=pl.len().cast(pl.Int64), by_people=pl.sum("by_people").cast(pl.Int64)
        ),
        pl.DataFrame({"agent": agents, "hits": crawled}).filter(pl.col("hits") > 0),
    )


@dataclass(eq=False)
class Traffic:
    """Pages and hosts go by their keys in `names`."""

    source: Source
    timeout: int  # microseconds
    funnel: Sequence[str]
    keeps_clients: bool
    names: Tally = field(default_factory=lambda: Tally("key"))
    kinds: Tally = field(default_factory=lambda: Tally("kind"))
    errors: Tally = field(default_factory=lambda: Tally("status", "page"))
    robots: Tally = field(default_factory=lambda: Tally("agent"))
    moves: Tally = field(default_factory=lambda: Tally("page", "next", most=MOST_ROUTES))
    paths: Tally = field(
        default_factory=lambda: Tally("first", "second", "third", most=MOST_ROUTES)
    )
    pages: Tally = field(default_factory=lambda: Tally("page"))
    hosts: Tally = field(default_factory=lambda: Tally("host"))
    days: Tally = field(default_factory=lambda: Tally("day"))
    visitors: int = 0
    robot_views: int = 0  # of visitors that looked like people until they read robots.txt
    reached: Array = field(default_factory=lambda: np.zeros(0, int))
    baskets: list[pl.DataFrame] = field(default_factory=list)
    habits: list[pl.DataFrame] = field(default_factory=list)
    _shares: list[Spool[int]] = field(default_factory=list)

    def gather(self) -> None:
        count = min(self.source.size // _BYTES_A_SHARE + 1, _MOST_SHARES)
        self._shares = [Spool[int](_BYTES_A_SHARE // count) for _ in range(count)]

        def split(hits: Hits) -> tuple[_Block, dict[tuple[int], pl.DataFrame]]:
            block = _sifted(hits, self.keeps_clients)
            own = block.views.with_columns(share=pl.col("visitor") % count)
            return block, own.partition_by("share", include_key=False, as_dict=True)

        for number, (block, shares) in enumerate(self.source.read(split)):
            for (at,), views in shares.items():
                self._shares[at].put(number, views)
            for name in block._fields[1:]:
                getattr(self, name).add(getattr(block, name))

    def sessions(self) -> Iterator[pl.DataFrame]:
        """Views in order, with `session` and `next`. A share has all the views of its visitors."""
        before, self.robot_views = 0, 0
        for share in self._shares:
            if not (parts := list(share)):
                continue
            views = pl.concat(parts)
            is_robot = pl.col("visitor").is_in(views.filter(page=NO_PAGE)["visitor"].implode())
            self.robot_views += views.filter(is_robot, pl.col("page") != NO_PAGE).height
            if (views := views.filter(~is_robot)).is_empty():
                continue
            views = views.sort("visitor", "time", "page", "host")
            visitors, times, pages = (
                views[name].to_numpy() for name in ("visitor", "time", "page")
            )
            gaps = np.diff(times)
            goes_on = np.append((visitors[1:] == visitors[:-1]) & (gaps <= self.timeout), False)
            is_entry = np.append(True, ~goes_on[:-1])
            yield views.with_columns(
                session=before + is_entry.cumsum(),
                is_entry=is_entry,
                next=np.roll(pages, -1) * goes_on,
                stay=np.append(gaps, 0) * goes_on,
            )
            before += int(is_entry.sum())

    def count(self) -> None:
        names = self.names.total()
        steps = [_matching(names, each) for each in self.funnel]
        self.reached = np.zeros(len(steps), int)
        with step("Finding the sessions", len(self._shares)) as progress:
            for views in self.sessions():
                self._count(views)
                self.reached += _reached(views, steps)
                progress.advance()

    def _count(self, views: pl.DataFrame) -> None:
        is_exit, is_entry, count = (
            pl.col("next") == NO_PAGE,
            pl.col("is_entry"),
            pl.len().cast(pl.Int64),
        )
        visitor = views["visitor"].to_numpy()
        person = np.append(True, visitor[1:] != visitor[:-1]).cumsum()
        own = views.lazy().with_columns(person=person)
        seen = own.group_by("page").agg(
            views=count,
            visitors=pl.col("person").n_unique().cast(pl.Int64),
            entries=is_entry.sum().cast(pl.Int64),
            exits=is_exit.sum().cast(pl.Int64),
            bounces=(is_entry & is_exit).sum().cast(pl.Int64),
            stay=pl.col("stay").sum() / SECOND,
        )
        trails = own.select(first="page", second="next", third=pl.col("next").shift(-1))
        moving = (
            pl.col(a).is_in([NO_PAGE]).not_() & (pl.col(a) != pl.col(b))
            for a, b in (("second", "first"), ("third", "second"))
        )
        entries = {"sessions": is_entry.sum().cast(pl.Int64), "views": count}
        queries = {
            "pages": seen,
            "moves": own.group_by("page", "next").agg(count=count),
            "paths": trails.filter(moving).group_by(pl.all()).agg(count=count),
            "hosts": own.group_by("host").agg(
                **entries, bounces=(is_entry & is_exit).sum().cast(pl.Int64)
            ),
            "days": own.group_by(day=pl.col("time") // (3600 * SECOND)).agg(**entries),
        }
        for name, frame in zip(queries, pl.collect_all(queries.values()), strict=True):
            getattr(self, name).add(frame)
        self.visitors += int(person[-1])
        # Visitors come in the order of their hashes, so the first are a random sample.
        self.baskets.append(
            views.filter(pl.col("session") <= _SAMPLED_SESSIONS).select("session", "page")
        )
        if (room := _SAMPLED_VISITORS - (self.visitors - int(person[-1]))) > 0:
            self.habits.append(
                views[: int(person.searchsorted(room, "right"))].select(
                    "visitor", "is_entry", "stay", "page"
                )
            )


def _matching(names: pl.DataFrame, pattern: str) -> pl.Series:
    """A `*` stands for any text."""
    parts = pl.Series(pattern.split("*")).str.escape_regex()
    return names.filter(pl.col("name").str.contains(f"^{'.*'.join(parts)}$"))["key"]


def _reached(views: pl.DataFrame, steps: Sequence[pl.Series]) -> Array:
    """The sessions that took each step after the one before."""
    sessions, counts = (views["session"] - views["session"][0]).to_numpy(), []
    latest = np.full(sessions[-1] + 1, -1)
    for keys in steps:
        places = np.flatnonzero(views["page"].is_in(keys.implode()).to_numpy())
        places = places[places > latest[sessions[places]]][::-1]
        latest = np.full(len(latest), views.height)
        latest[sessions[places]] = places
        counts.append(int((latest < views.height).sum()))
    return np.array(counts, int)
