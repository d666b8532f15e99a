"""Random edits to a project's files, with a build after each, against loops over those files."""

import random
from collections import Counter
from datetime import date

import pytest

from orebody.warehouse.load import segments
from tests.warehouse.shop import Shop

DAYS = [date(2025, month, 1) for month in range(1, 7)]
FACTS = "id, amount, s.store, sold, city"
JOINED = (
    "(SELECT *, store AS shop FROM sales) s JOIN (SELECT _key, city FROM shop) d ON _shop_key = "
    "_key"
)


class World:
    def __init__(self, folder, seed, keep, is_keyed):
        self.rng, self.keep, self.is_keyed = random.Random(seed), keep, is_keyed
        self.files = {0: {1: self.fact(), 2: (1, 1, DAYS[0])}}
        self.versions = {(store, DAYS[0]): "Oslo" for store in (1, 2)}
        self.shop = Shop(folder).define(
            {"keep": keep, "recipe": [{"filter": "amount != 9"}]},
            {
                "key": "id" if is_keyed else [],
                "date": "sold",
                "dimensions": ["shop"],
                "rules": [{"column": "amount", "max": 7, "set_aside": True}],
            },
            {"stores": {"path": "stores.csv", "keep": False}},
            dimensions={
                "shop": {
                    "source": "stores",
                    "key": "store",
                    "attributes": "city",
                    "history": {"changed_at": "since"},
                }
            },
        )

    def fact(self):
        rng = self.rng
        return rng.choice([1, 2, 2.5, 0.125, 8, 9]), rng.randint(1, 4), rng.choice([*DAYS, None])

    def edit(self):
        rng = self.rng
        for _ in range(rng.randint(1, 3)):
            number = rng.randrange(5)
            rows = self.files.setdefault(number, {})
            for _ in range(rng.randint(1, 3)):
                rows[rng.randint(1, 12)] = self.fact()
            for key in rng.sample(sorted(rows), rng.randint(0, len(rows) // 2)):
                del rows[key]
            if rng.random() < 0.25 and len(self.files) > 1:
                del self.files[rng.choice(sorted(self.files))]
        store, day = rng.randint(1, 4), rng.choice(DAYS[1:])
        self.versions.setdefault((store, DAYS[0]), "Oslo")  # a first version is history, and stays
        if self.versions.pop((store, day), None) is None:
            self.versions[store, day] = rng.choice(["Oslo", "Rome", "Lima"])

    def save(self):
        for path in self.shop.folder.glob("sales*.csv"):
            path.unlink()
        for number, rows in self.files.items():
            lines = (
                f"{key},{amount},{store},{sold or ''}"
                for key, (amount, store, sold) in rows.items()
            )
            self.shop.put(f"sales-{number}.csv", " / ".join(["id,amount,store,sold", *lines]))
        lines = (f"{store},{day},{city}" for (store, day), city in self.versions.items())
        self.shop.put("stores.csv", " / ".join(["store,since,city", *lines]))

    def in_files(self):
        rows = [
            (key, *fact) for _, each in sorted(self.files.items()) for key, fact in each.items()
        ]
        rows = {row[0]: row for row in rows}.values() if self.is_keyed else rows
        return [row for row in rows if row[1] != 9]

    def city(self, store, sold):
        own = sorted(day for each, day in self.versions if each == store)
        begun = [day for day in own if sold is None or day <= sold]
        return self.versions[store, begun[-1]] if own else "Unknown"

    def stored(self):
        loaded = self.shop.rows(FACTS, JOINED)
        has_aside = "sales_set_aside" in self.shop._catalog.latest().files
        return loaded, self.shop.rows(
            "id, amount, store, sold", "sales_set_aside"
        ) if has_aside else []


@pytest.fixture(autouse=True)
def _tiny_segments(monkeypatch):
    monkeypatch.setattr(segments, "USUAL_ROWS", 4)
    monkeypatch.setattr(segments, "SMALL_ROWS", 3)
    monkeypatch.setattr(segments, "MOST_SMALL", 2)


@pytest.mark.parametrize("seed", range(6))
def test_mirrored_builds_give_the_facts_of_one_full_build(tmp_path, seed):
    world = World(tmp_path / "nightly", seed, keep=False, is_keyed=seed % 3 > 0)
    for _ in range(8):
        world.save()
        world.shop.build(full=world.rng.random() < 0.15)
        loaded, aside = world.stored()
        rows = world.in_files()
        assert Counter(loaded) == Counter(
            (*row, world.city(*row[2:])) for row in rows if row[1] <= 7
        )
        assert Counter(aside) == Counter(row for row in rows if row[1] > 7)
        world.edit()
    world.save()
    world.shop.build()
    world.shop.check()
    nightly = world.stored()
    (world.shop.folder / ".orebody").rename(tmp_path / "old")
    world.shop.build()
    assert world.stored() == nightly


@pytest.mark.parametrize("seed", range(4))
def test_with_keep_no_row_is_lost_or_counted_twice(tmp_path, seed):
    """The export is one file, and a row that it has had stays until its key has another."""
    world = World(tmp_path, seed, keep=True, is_keyed=seed % 2)
    newest, most = {}, Counter()
    for _ in range(8):
        world.files = {
            0: {key: fact for each in world.files.values() for key, fact in each.items()}
        }
        world.save()
        world.shop.build(full=world.rng.random() < 0.3)
        newest |= {key: (key, *fact) for key, fact in world.files[0].items()}
        most |= Counter(world.in_files())
        rows = (
            [row for row in newest.values() if row[1] != 9] if world.is_keyed else most.elements()
        )
        loaded, aside = world.stored()
        assert Counter([*(row[:4] for row in loaded), *aside]) == Counter(rows)
        assert [row[4] for row in loaded] == [world.city(*row[2:4]) for row in loaded]
        world.edit()
