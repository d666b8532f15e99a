"""The tables of a site's use, from the tallies of its sessions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from orebody.analysis.result import Result
from orebody.core.errors import InputError
from orebody.mining.web.sessions import NO_PAGE, SECOND, Traffic
from orebody.table.formats.pseudonyms import pseudonyms

EXIT, DIRECT = "(exit)", "(direct)"
MOST_LISTED = 10_000  # moves, paths, errors, referrers and robots

_KINDS = ("robots", "errors", "assets", "page views", "redirects and others")
_FEWEST_VISITORS, _MOST_SECTIONS, _MOST_KINDS = 50, 6, 6
_OWN_LEAD = 1.5  # times its share of the entries that a site refers of what follows them


@dataclass(frozen=True, eq=False)
class Usage:
    traffic: Traffic
    site: str | None
    seed: int

    @cached_property
    def _names(self) -> pl.DataFrame:
        return self.traffic.names.total().sort("key")

    def named(self, keys: pl.Series, empty: str = EXIT) -> pl.Series:
        places = self._names["key"].search_sorted(keys).clip(0, self._names.height - 1)
        names = self._names["name"].gather(places).alias(keys.name)
        return names.scatter((keys == NO_PAGE).arg_true(), empty)

    @cached_property
    def kinds(self) -> pl.DataFrame:
        hits = self.traffic.kinds.total().sort("kind")["hits"].to_list()
        hits[0], hits[3] = hits[0] + self.traffic.robot_views, hits[3] - self.traffic.robot_views
        return pl.DataFrame({"kind": _KINDS, "hits": hits}).with_columns(
            share=pl.col("hits") / sum(hits)
        )

    @cached_property
    def pages(self) -> pl.DataFrame:
        """`seconds` is the mean until the next view, which the last of a session does not have."""
        own = self.traffic.pages.total()

        def over(above: str, below: pl.Expr) -> pl.Expr:
            return pl.when(below > 0).then(pl.col(above) / below)

        return own.select(
            self.named(own["page"]),
            *("views", "visitors", "entries", "exits", "bounces"),
            exit_rate=over("exits", pl.col("views")),
            bounce_rate=over("bounces", pl.col("entries")),
            seconds=over("stay", pl.col("views") - pl.col("exits")).round(6),
        ).sort("views", "page", descending=[True, False])

    @cached_property
    def next_pages(self) -> pl.DataFrame:
        own = self.traffic.moves.total().join(self.traffic.pages.total()["page", "views"], "page")
        own = own.select("page", "next", "count", probability=pl.col("count") / pl.col("views"))
        return self._most(own, "count", "page", "next")

    @cached_property
    def paths(self) -> pl.DataFrame:
        own = self._most(self.traffic.paths.total(), "count", "first", "second", "third")
        return own.select(pl.concat_str(pl.nth(0, 1, 2), separator=" → ").alias("path"), "count")

    def _most(self, own: pl.DataFrame, by: str, *keys: str) -> pl.DataFrame:
        own = own.top_k(MOST_LISTED, by=[by, *keys])
        own = own.with_columns(self.named(own[key]) for key in keys if own[key].dtype == pl.UInt64)
        return own.sort(-pl.col(by), *keys)

    @cached_property
    def guessed_host(self) -> str | None:
        """The host that refers the most assets and later views, unless it is as much a way in."""
        if self.site or not self.traffic.visitors:
            return None
        hosts = self.traffic.hosts.total().rename({"host": "key"})
        own = self._names.join(hosts, "key", "left").fill_null(0)
        inner = pl.col("views") - pl.col("sessions") + pl.col("assets")
        own = own.select(
            "key",
            "name",
            inner=inner / inner.sum(),
            entries=pl.col("sessions") / pl.sum("sessions"),
        )
        own = own.filter(pl.col("key") != 0, pl.col("inner").is_not_nan()).sort("inner", "name")
        own = own.tail(1).filter(pl.col("inner") > _OWN_LEAD * pl.col("entries"))
        return own["name"][0] if own.height else None

    @property
    def _own_hosts(self) -> list[str]:
        given = (self.site or "").lower().split("://")[-1].split("/")[0].removeprefix("www.")
        return [each for each in (given, self.guessed_host, *self.traffic.source.sites) if each]

    @cached_property
    def referrers(self) -> pl.DataFrame:
        """By the first view of each session."""
        own = self.traffic.hosts.total().filter(pl.col("sessions") > 0)
        names = self.named(own["host"], DIRECT).replace(dict.fromkeys(self._own_hosts, DIRECT))
        own = own.group_by(referrer=pl.lit(names)).agg(pl.sum("sessions", "bounces"))
        own = own.select(
            "referrer",
            "sessions",
            share=pl.col("sessions") / pl.sum("sessions"),
            bounce_rate=pl.col("bounces") / pl.col("sessions"),
        )
        return self._most(own, "sessions", "referrer")

    @cached_property
    def errors(self) -> pl.DataFrame:
        return self._most(self.traffic.errors.total(), "hits", "status", "page")

    @cached_property
    def robots(self) -> pl.DataFrame:
        return self._most(self.traffic.robots.total(), "hits", "agent")

    @cached_property
    def over_time(self) -> pl.DataFrame:
        """By the hour for up to three days, and else by the day, in UTC."""
        own = self.traffic.days.total()
        hours = (pl.col("day") * 3600 * SECOND).cast(pl.Datetime("us"))
        period = hours if own["day"].max() - own["day"].min() < 72 else hours.dt.date()  # type: ignore[operator]
        return own.group_by(time=period).agg(pl.sum("sessions", "views")).sort("time")

    @cached_property
    def funnel(self) -> pl.DataFrame:
        own, count = (
            pl.DataFrame({"step": self.traffic.funnel, "sessions": self.traffic.reached}),
            pl.col("sessions"),
        )
        return own.with_columns(
            of_first=count / count.first(), of_previous=count / count.shift()
        ).fill_nan(None)

    @cached_property
    def together(self) -> pl.DataFrame | None:
        from orebody.mining.patterns.rules import rules

        own = pl.concat(self.traffic.baskets)
        sessions = own["session"].n_unique()
        own = own.with_columns(self.named(own["page"]))
        least = max(3, sessions // 1000)
        try:
            found = rules(
                own,
                basket="session",
                item="page",
                min_count=least,
                min_confidence=0.2,
                max_length=2,
            )
        except InputError:
            return None
        table = found.tables["rules"].select(
            pl.nth(0, 1).list.first(), "count", "confidence", "lift"
        )
        return table.rename(
            {"antecedent": "page", "consequent": "with", "count": "sessions"}
        ).filter(pl.col("lift") > 1)

    @cached_property
    def segments(self) -> Result | None:
        """Visitors by how much they view, and in which of the site's main sections."""
        from orebody.mining.clusters.cluster import cluster

        own = pl.concat(self.traffic.habits)
        if own["visitor"].n_unique() < _FEWEST_VISITORS:
            return None
        own = own.with_columns(section=self.named(own["page"]).str.extract(r"^(/?[^/]*)"))
        reach = (
            own.group_by("section")
            .agg(pl.col("visitor").n_unique())
            .sort("visitor", "section", descending=True)
        )
        shares = {
            f"share of {each}": (pl.col("section") == each).mean()
            for each in reach["section"].head(_MOST_SECTIONS)
        }
        # The busiest few would otherwise have the segments to themselves.
        capped = pl.col("sessions", "views a session")
        habits = own.group_by("visitor", maintain_order=True).agg(
            sessions=pl.sum("is_entry"),
            **{"views a session": pl.len() / pl.sum("is_entry")},
            **shares,
        )
        habits = habits.drop("visitor").with_columns(capped.clip(None, capped.quantile(0.98)))
        try:
            segmented = partial(cluster, habits.sort(pl.all()), scale="range", seed=self.seed)
            found = segmented()
            if not found.metrics["has_groups"]:
                return None
            return found if found.metrics["k"] <= _MOST_KINDS else segmented(k=_MOST_KINDS)
        except InputError:
            return None

    def views(self, keeps_addresses: bool) -> Iterator[pl.DataFrame]:
        for own in self.traffic.sessions():
            clients = own["client"].unique()
            hidden = clients if keeps_addresses else pseudonyms(clients)
            yield own.select(
                "session",
                visitor=pl.col("client").replace_strict(clients, hidden),
                time=pl.col("time").cast(pl.Datetime("us", "UTC")),
                page=self.named(own["page"]),
                seconds=pl.when(pl.col("next") != NO_PAGE).then(pl.col("stay") / SECOND),
            )
