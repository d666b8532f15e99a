"""The sample chain's reviews and the access log of its web shop."""

from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random

import polars as pl

from orebody.core.files import write_bytes
from orebody.project.demo import chain

FAULTY_PRODUCT, FAULT_START = "Headphones", date(chain.FIRST_YEAR + 2, 4, 1)
FUNNEL = ("/product/*", "/cart", "/checkout", "/pay", "/thanks")
ONWARD = (0.5, 0.75, 0.3, 0.9)  # of each step but the last: the checkout loses the most
BROKEN_PAGE = "/offers/winter"

_OPENINGS = ("I bought the {}", "We ordered the {}", "My sister chose the {}", "Got the {}")
_WHEN = ("last week", "a month ago", "on Monday", "in the spring", "for the office", "as a gift")
# By subject: what pleased customers say, and what the others do.
_REMARKS = {
    "delivery": (
        (
            "The courier delivered the parcel early, which was great",
            "Delivery was quick and the parcel was in perfect shape",
            "A friendly courier brought the parcel to the door",
        ),
        (
            "The parcel was late and the courier was rude",
            "Delivery was terrible, and the parcel came damaged",
            "The courier lost the parcel, so delivery was a mess",
        ),
    ),
    "staff": (
        (
            "The staff at the counter were helpful and kind",
            "Lovely staff, and no queue at the counter",
            "The assistant at the counter gave excellent advice",
        ),
        (
            "The staff ignored me in the queue at the counter",
            "A long queue, and the assistant was unhelpful",
            "The staff at the counter were rude",
        ),
    ),
    "price": (
        (
            "Good value for the price, more so with the voucher",
            "The price is fair and the discount was a nice surprise",
            "With the discount it is great value for the money",
        ),
        (
            "The price is too high, so it is poor value for the money",
            "The voucher failed and the discount was refused",
            "At this price it is a waste of money",
        ),
    ),
}
_FAULTS = (
    "The battery died after an hour",
    "The battery is awful and will not charge",
    "Its battery failed within days",
)
_BROWSERS = ("Mozilla/5.0 (Windows NT 10.0) Firefox/140.0", "Mozilla/5.0 (iPhone) Safari/605.1")
_SOURCES = ("-", "-", "https://search.example/", "https://search.example/", "https://news.example/")


def write_online(folder: Path, products: list[str], lines: int, seed: int) -> None:
    random = Random(seed)
    count = min(max(lines // 60, 300), 20_000)
    write_bytes(folder / "reviews.csv", _reviews(random, products, count).write_csv().encode())
    write_bytes(folder / "access.log", "".join(_hits(random, products, count)).encode())


def _reviews(random: Random, products: list[str], count: int) -> pl.DataFrame:
    rows = []
    for _ in range(count):
        day = date(chain.FIRST_YEAR, 1, 1) + timedelta(random.randrange(365 * chain.YEARS))
        product = FAULTY_PRODUCT if random.random() < 0.12 else random.choice(products)
        is_faulty = product == FAULTY_PRODUCT and day >= FAULT_START and random.random() < 0.85
        is_cross = is_faulty or random.random() < 0.25
        remarks = _FAULTS if is_faulty else random.choice(list(_REMARKS.values()))[is_cross]
        opening = f"{random.choice(_OPENINGS).format(product.lower())} {random.choice(_WHEN)}"
        stars = random.choice((1, 1, 2, 3) if is_cross else (3, 4, 5, 5))
        rows.append((day, product, stars, ". ".join([opening, *random.sample(remarks, 2)]) + "."))
    return pl.DataFrame(sorted(rows), ["written", "product", "stars", "review"], orient="row")


def _hits(random: Random, products: list[str], sessions: int) -> list[str]:
    """The addresses are from a range that is kept for tests."""
    start, hits = datetime(chain.FIRST_YEAR + chain.YEARS - 1, 12, 1), []
    for _ in range(sessions):
        visitor, moment = random.randrange(sessions), start + timedelta(random.uniform(0, 28))
        product = "/product/" + random.choice(products).lower().replace(" ", "-")
        pages, referrer = ["/"] * (random.random() < 0.6), random.choice(_SOURCES)
        pages += [BROKEN_PAGE] * (random.random() < 0.05) + [product]
        for page, chance in zip(FUNNEL[1:], ONWARD, strict=True):
            if random.random() > chance:
                break
            pages.append(page)
        agent = "ExampleBot/2.0" if visitor % 12 == 0 else _BROWSERS[visitor % 2]
        for page in pages:
            for path in (page, "/style.css")[: 1 + (page == pages[0])]:
                status = 404 if path == BROKEN_PAGE else 200
                hits.append(
                    (
                        moment,
                        f"198.18.{visitor // 250}.{visitor % 250 + 1} - - [{moment.day:02}/Dec/"
                        f'{moment:%Y:%H:%M:%S} +0000] "GET {path} HTTP/1.1" {status} '
                        f'{random.randrange(900, 9000)} "{referrer}" "{agent}"\n',
                    )
                )
                referrer = f"https://shop.example{page}"
            moment += timedelta(seconds=random.randrange(5, 120))
    return [line for _, line in sorted(hits)]
