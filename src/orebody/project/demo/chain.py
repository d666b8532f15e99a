"""The sample chain's fixed facts, and the truths planted in its sales for analyses to find."""

from datetime import date
from typing import NamedTuple

FIRST_YEAR, YEARS = 2024, 3

# country: {region: cities}. Each city has one store, and a few have a second.
PLACES = {
    "UK": {
        "UK North": ["Leeds", "Glasgow", "Manchester"],
        "UK South": ["London", "Bristol", "Birmingham"],
    },
    "Germany": {
        "Germany North": ["Berlin", "Hamburg", "Cologne"],
        "Germany South": ["Munich", "Stuttgart"],
    },
    "France": {"France North": ["Paris", "Lille", "Nantes"], "France South": ["Lyon", "Marseille"]},
    "Spain": {"Spain North": ["Bilbao", "Barcelona"], "Spain South": ["Madrid", "Seville"]},
}
SECOND_STORES = ("London", "Berlin", "Paris", "Madrid")

# category: (the share of its price that it costs, {product: price})
CATALOG = {
    "Pantry": (0.72, {
        "Spaghetti": 1.9, "Tomato sauce": 2.6, "Parmesan": 5.4, "Olive oil": 8.9,
        "Rice": 2.8, "Granola": 4.2, "Honey": 5.5, "Dark chocolate": 2.7,
        "Peanut butter": 3.6, "Crackers": 2.2,
    }),
    "Drinks": (0.62, {
        "Coffee beans": 9.5, "Green tea": 3.8, "Orange juice": 3.1, "Sparkling water": 1.2,
        "Red wine": 11.0, "Lager": 7.5, "Oat milk": 2.1, "Lemonade": 1.8,
        "Cocoa": 4.4, "Cider": 6.2,
    }),
    "Home": (0.52, {
        "Coffee filters": 2.9, "Frying pan": 27.0, "Dish soap": 2.4, "Bath towel": 14.0,
        "Candle": 8.0, "Light bulb": 4.5, "Storage box": 11.0, "Pillow": 19.0,
        "Kettle": 29.0, "Mug": 6.0,
    }),
    "Electronics": (0.84, {
        "Headphones": 49.0, "Phone charger": 17.0, "Charging cable": 9.0, "Speaker": 39.0,
        "Batteries": 6.5, "Keyboard": 32.0, "Mouse": 19.0, "Memory card": 14.0,
        "Desk lamp": 24.0, "Webcam": 42.0,
    }),
    "Outdoor": (0.58, {
        "Tent": 79.0, "Sleeping bag": 38.0, "Camping stove": 31.0, "Water bottle": 12.0,
        "Sunscreen": 9.0, "Picnic blanket": 18.0, "Backpack": 35.0, "Charcoal": 7.0,
        "Garden hose": 21.0, "Torch": 11.0,
    }),
    "Toys": (0.55, {
        "Building blocks": 24.0, "Jigsaw": 13.0, "Board game": 26.0, "Teddy bear": 16.0,
        "Crayons": 4.0, "Drawing pad": 3.5, "Kite": 12.0, "Toy car": 8.0,
        "Playing cards": 3.0, "Football": 15.0,
    }),
}  # fmt: skip


class Segment(NamedTuple):
    share: float  # of the customers
    visits: float  # relative to the others
    basket: float  # mean products an order
    discounted: float  # share of lines
    age: float
    tastes: tuple[float, ...]  # by category


SEGMENTS = {
    "families": Segment(0.30, 1.5, 5.0, 0.10, 41, (5, 3, 2, 0.3, 0.6, 2)),
    "bargain hunters": Segment(0.25, 1.0, 3.0, 0.75, 55, (3, 3, 3, 1, 1, 1)),
    "gadget fans": Segment(0.15, 1.0, 2.0, 0.10, 28, (0.4, 1, 1, 7, 0.5, 0.5)),
    "weekenders": Segment(0.30, 0.5, 2.2, 0.10, 36, (1, 2, 1, 0.4, 5, 0.4)),
}

# Who buys the first of these takes each of the others with BUNDLE_CHANCE.
BUNDLES = (
    ("Spaghetti", "Tomato sauce", "Parmesan"),
    ("Coffee beans", "Coffee filters"),
    ("Tent", "Sleeping bag"),
    ("Phone charger", "Charging cable"),
)
BUNDLE_CHANCE = 0.65

BUSY_MONTHS = (0.85, 0.8, 0.9, 0.95, 1.0, 1.0, 1.0, 0.95, 0.95, 1.0, 1.3, 1.6)
CATEGORY_SEASONS = {"Outdoor": {6: 2.0, 7: 2.5, 8: 2.0}, "Toys": {11: 2.0, 12: 3.5}}
YEARLY_GROWTH = 1.09

# Customers with no loyalty card and at least this many complaints mostly leave.
CHURN_COMPLAINTS, CHURN_CHANCE, USUAL_CHURN_CHANCE = 2, 0.85, 0.06

SLUMP_STORE, SLUMP_START, SLUMP_LEFT = "Hamburg Central", date(2026, 3, 1), 0.4

REGION_CHANGES = {
    "Birmingham Central": (date(2025, 4, 1), "UK North"),
    "Cologne Central": (date(2025, 10, 1), "Germany South"),
    "Nantes Central": (date(2026, 1, 1), "France South"),
}
