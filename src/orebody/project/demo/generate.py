"""Writing the sample chain's source files, a month at a time so that any size fits in memory."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.core.files import replacing
from orebody.core.progress import step
from orebody.project.demo import chain
from orebody.project.demo.online import write_online
from orebody.table.calendar import months_after

_LINES_A_CUSTOMER = 50
_BATCH_LINES = 500_000
_DISCOUNTS = (0.1, 0.2, 0.3)
_WEB_SHARE = (0.15, 0.35)  # at the start and at the end


def generate(folder: Path, lines: int, seed: int) -> None:
    _Generator(lines, seed).write(folder)
    write_online(folder, _products()["product_name"].to_list(), lines, seed)


def _write(path: Path, frame: pl.DataFrame) -> None:
    with replacing(path) as scratch:
        frame.write_csv(scratch)


def _stores() -> pl.DataFrame:
    rows = [
        (
            f"{city} {site}",
            city,
            region,
            country,
            "Flagship" if site == "Central" and city in chain.SECOND_STORES else "Standard",
        )
        for country, regions in chain.PLACES.items()
        for region, cities in regions.items()
        for city in cities
        for site in (("Central", "Station") if city in chain.SECOND_STORES else ("Central",))
    ]
    stores = pl.DataFrame(
        rows, ["store_name", "city", "region", "country", "store_type"], orient="row"
    )
    return stores.with_row_index("store_id", 1).with_columns(
        valid_from=date(chain.FIRST_YEAR, 1, 1)
    )


def _products() -> pl.DataFrame:
    rows = [
        (f"{category[:3].upper()}-{number:02}", name, category, price, round(price * cost, 2))
        for category, (cost, prices) in chain.CATALOG.items()
        for number, (name, price) in enumerate(prices.items(), 1)
    ]
    return pl.DataFrame(
        rows, ["sku", "product_name", "category", "list_price", "unit_cost"], orient="row"
    )


class _Generator:
    def __init__(self, lines: int, seed: int) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.stores, self.products = _stores(), _products()
        self.months = [
            months_after(date(chain.FIRST_YEAR, 1, 1), at) for at in range(12 * chain.YEARS)
        ]
        busy = [
            chain.BUSY_MONTHS[m.month - 1] * chain.YEARLY_GROWTH ** (at / 12)
            for at, m in enumerate(self.months)
        ]
        self.lines_by_month = rng.multinomial(lines, _shares(np.array(busy)))
        self.popularity = rng.uniform(0.5, 1.5, self.products.height)
        self.next_order = 1

        count = max(200, lines // _LINES_A_CUSTOMER)
        self.traits = {
            name: np.array(values)
            for name, values in zip(
                chain.Segment._fields, zip(*chain.SEGMENTS.values(), strict=True), strict=True
            )
        }
        self.segment = rng.choice(len(chain.SEGMENTS), count, p=self.traits["share"])
        size = np.where(self.stores["store_type"] == "Flagship", 2.0, 1.0)
        self.home = rng.choice(self.stores.height, count, p=_shares(size))
        self.visits = self.traits["visits"][self.segment] * rng.gamma(6, 1 / 6, count)
        card, complaints = rng.random(count) < 0.45, rng.poisson(1.0, count)
        at_risk = ~card & (complaints >= chain.CHURN_COMPLAINTS)
        churned = rng.random(count) < np.where(
            at_risk, chain.CHURN_CHANCE, chain.USUAL_CHURN_CHANCE
        )
        months = len(self.months)
        self.last_month = np.where(churned, rng.integers(months // 2, months - 6, count), months)
        self.customers = pl.DataFrame(
            {
                "customer_id": np.arange(1, count + 1),
                "age": rng.normal(self.traits["age"][self.segment], 8).clip(18, 90).astype(int),
                "loyalty_card": np.where(card, "Yes", "No"),
                "complaints": complaints,
                "distance_km": rng.gamma(2, 3, count).round(1),
                "churned": np.where(churned, "Yes", "No"),
            }
        )

    def write(self, folder: Path) -> None:
        targets = []
        with step("Making the sample data", sum(self.lines_by_month)) as progress:
            for year in range(chain.YEARS):
                with (
                    replacing(folder / f"sales-{chain.FIRST_YEAR + year}.csv") as scratch,
                    scratch.open("wb") as file,
                ):
                    for at in range(12 * year, 12 * year + 12):
                        revenue = 0.0
                        for batch in self._month(at):
                            batch.write_csv(file, include_header=not file.tell())
                            revenue += float(batch["revenue"].sum())
                            progress.advance(batch.height)
                        targets.append(self._targets(at, revenue))
        moved = [
            self.stores.filter(store_name=name).with_columns(
                valid_from=pl.lit(day), region=pl.lit(region)
            )
            for name, (day, region) in chain.REGION_CHANGES.items()
        ]
        _write(
            folder / "stores.csv", pl.concat([self.stores, *moved]).sort("store_id", "valid_from")
        )
        _write(folder / "products.csv", self.products)
        _write(folder / "customers.csv", self.customers)
        _write(folder / "targets.csv", pl.concat(targets))

    def _targets(self, at: int, revenue: float) -> pl.DataFrame:
        """Each store's fair share of the month, as planned by people who foresaw no slump."""
        fair = _shares(np.bincount(self.home, self.visits, self.stores.height))
        planned = revenue * fair * self.rng.normal(1.02, 0.03, len(fair))
        return self.stores.select(
            "store_id", starts=self.months[at], target=pl.Series(planned.round().astype(int))
        )

    def _month(self, at: int) -> Iterator[pl.DataFrame]:
        month = self.months[at]
        slumps = (self.stores["store_name"] == chain.SLUMP_STORE).to_numpy() & (
            month >= chain.SLUMP_START
        )
        likely = (
            self.visits * (at <= self.last_month) * np.where(slumps[self.home], chain.SLUMP_LEFT, 1)
        )
        wanted = int(self.lines_by_month[at])
        while wanted:
            # Orders average over three lines, so this is nearly always enough in one go.
            orders = min(wanted, _BATCH_LINES) // 3 + 20
            batch = self._orders(
                at, self.rng.choice(len(likely), orders, p=_shares(likely)), wanted
            )
            wanted -= batch.height
            yield batch

    def _orders(self, at: int, buyers: NDArray[Any], most_lines: int) -> pl.DataFrame:
        rng, month = self.rng, self.months[at]
        order, product = (
            column[:most_lines] for column in self._baskets(month, self.segment[buyers])
        )
        orders, buyer = order[-1] + 1, buyers[order]
        days = np.sort(rng.integers(0, (months_after(month, 1) - month).days, orders))
        on_web = rng.random(orders) < np.interp(at, [0, len(self.months)], _WEB_SHARE)
        discounted = rng.random(len(order)) < self.traits["discounted"][self.segment[buyer]]
        discount = discounted * rng.choice(_DISCOUNTS, len(order))
        list_cents, cost_cents = (
            (self.products[name] * 100).round().to_numpy()[product]
            for name in ("list_price", "unit_cost")
        )
        quantity = 1 + rng.poisson(np.where(list_cents < 1000, 0.8, 0.1))
        cents = np.round(list_cents * (1 - discount))
        first, self.next_order = self.next_order, self.next_order + orders
        return pl.DataFrame(
            {
                "order_id": first + order,
                "line": np.arange(len(order)) - np.searchsorted(order, order) + 1,
                "sold_at": np.datetime64(month) + days[order],
                "store_id": self.home[buyer] + 1,
                "customer_id": buyer + 1,
                "sku": self.products["sku"].gather(product),
                "channel": pl.Series(["Store", "Web"]).gather(on_web[order].astype(int)),
                "quantity": quantity,
                "price": cents / 100,
                "discount": discount,
                "revenue": quantity * cents / 100,
                "profit": quantity * (cents - cost_cents) / 100,
            }
        )

    def _baskets(self, month: date, segments: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each line's order and product, by order, with no product twice in one."""
        rng, count = self.rng, self.products.height
        order = np.repeat(
            np.arange(len(segments)), 1 + rng.poisson(self.traits["basket"][segments] - 1)
        )
        category = (
            self.products["category"].cast(pl.Enum(list(chain.CATALOG))).to_physical().to_numpy()
        )
        season = np.array(
            [chain.CATEGORY_SEASONS.get(name, {}).get(month.month, 1.0) for name in chain.CATALOG]
        )
        product = np.empty(len(order), np.int64)
        for segment, tastes in enumerate(self.traits["tastes"]):
            theirs = segments[order] == segment
            product[theirs] = rng.choice(
                count, theirs.sum(), p=_shares((tastes * season)[category] * self.popularity)
            )
        lines = [order * count + product]
        names = self.products["product_name"].to_list()
        for leader, *followers in chain.BUNDLES:
            led = order[product == names.index(leader)]
            lines += [
                led[rng.random(len(led)) < chain.BUNDLE_CHANCE] * count + names.index(name)
                for name in followers
            ]
        return np.divmod(pl.Series(np.concatenate(lines)).unique().sort().to_numpy(), count)


def _shares(weights: NDArray[Any]) -> NDArray[Any]:
    return weights / weights.sum()  # type: ignore[no-any-return]
