"""What a column is for, judged from its name and all its values."""

from collections.abc import Callable
from typing import Annotated, Literal

import polars as pl
from pydantic import BeforeValidator

from orebody.core.names import fold, words_of

Kind = Literal["number", "category", "ordered", "boolean", "date", "identifier", "text", "items"]

_OTHER_NAMES = {"orderedcategory": "ordered", "true/false": "boolean", "id": "identifier"}
KindName = Annotated[
    Kind, BeforeValidator(lambda name: _OTHER_NAMES.get(fold(str(name)), fold(str(name))))
]

GROUPING_KINDS: tuple[Kind, ...] = ("category", "ordered", "boolean")

POSTAL_WORDS = frozenset({"zip", "zipcode", "postal", "postcode", "plz"})
_KEY_WORDS = frozenset({"id", "key", "sku", "uuid", "guid", "isbn", "ean", "upc", "iban", "ssn"})
_CODE_WORDS = frozenset({"code", "no", "nr", "number", "#", "phone", "telephone", "fax", "ref"})
_COUNTING_WORDS = frozenset({"year", "month", "week", "day", "time", "period", "age", "x", "t"})
_AVERAGED_WORDS = frozenset({
    "price", "rate", "ratio", "percent", "pct", "%", "margin", "share", "per", "average", "avg",
    "mean", "age", "tenure", "score", "rating", "temp", "temperature", "height", "weight", "size",
    "index",
})  # fmt: skip


def named_as_average(name: str) -> bool:
    """Whether the name alone says that the values do not add up, as in `Unit price`."""
    words = set(words_of(name))
    return "total" not in words and bool(words & _AVERAGED_WORDS)


def named_as_code(name: str) -> bool:
    """Whether the name alone says that the values are labels, as in `Order ID` or `zip`."""
    words = words_of(name)
    if not words:
        return False
    return words[-1] in _KEY_WORDS | _CODE_WORDS | POSTAL_WORDS or words[0] == "id"


def judge_kind(values: pl.Series, members: Callable[[], pl.Series], leading: bool) -> Kind:
    """The kind of a typed column, given a way to its sorted distinct values.

    `leading` marks a table's first column, where row numbers sit.
    """
    dtype = values.dtype
    if dtype == pl.Boolean:
        return "boolean"
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "date"
    if isinstance(dtype, pl.List):
        return "items"
    if dtype.is_numeric():
        labels = dtype.is_integer() and (
            named_as_code(values.name) or (leading and counts_rows(values))
        )
        return "identifier" if labels else "number"
    if isinstance(dtype, pl.Enum):
        return "ordered" if natural_order(dtype.categories.to_list()) else "category"
    if dtype not in (pl.String, pl.Categorical, pl.Null):
        return "text"
    return _judge_text(members().cast(pl.String), values.count(), values.name)


def counts_rows(values: pl.Series) -> bool:
    if len(values) < 8 or values[0] not in (0, 1) or values.has_nulls():
        return False
    steps = values.cast(pl.Float64).diff().drop_nulls()
    return bool((steps == 1).all()) and not _COUNTING_WORDS & set(words_of(values.name))


def _judge_text(distinct: pl.Series, filled: int, name: str) -> Kind:
    if len(distinct) <= 24 and natural_order(distinct.to_list()):
        return "ordered"
    # A short table cannot show much repetition, so there only its total absence counts.
    rarely_repeats = len(distinct) > filled * (0.5 if filled >= 50 else 0.99)
    if rarely_repeats and filled:
        spaces = distinct.head(1000).str.count_matches(" ", literal=True)
        if spaces.sum() >= 5 * len(spaces):
            return "text"
    if named_as_code(name) and (len(distinct) > 50 or words_of(name)[-1] not in _CODE_WORDS):
        return "identifier"
    return "identifier" if rarely_repeats and filled >= 8 else "category"


MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_SCALES = [
    {fold(word): rank for rank, words in enumerate(scale.split(" < ")) for word in words.split("/")}
    for scale in (
        " < ".join(f"{month}/{month[:3]}/{month[:4]}" for month in MONTHS),
        " < ".join(f"{day}/{day[:3]}/{day[:4]}/{day[:5]}" for day in WEEKDAYS),
        "tiny/extra small < small < med/medium < big/large < huge/extra large",
        "xxs < xs < s < m < l < xl < xxl < xxxl",
        "very low < low < med/medium/mid/moderate/normal < high < very high < critical",
        "very bad/very poor < bad/poor < fair/average < good < very good < excellent",
        "strongly disagree < disagree < neutral < agree < strongly agree",
        "never < rarely < sometimes < often < always",
        "cold < cool < mild < warm < hot",
        "bronze < silver < gold < platinum",
    )
]


def natural_order(members: list[str], fewest: int = 3) -> list[str] | None:
    """The members in the order of a well-known scale, if there are enough and all lie on one."""
    if not fewest <= len(members) <= 24:
        return None
    folded = set(map(fold, members))
    for ranks in _SCALES:
        if folded <= ranks.keys():
            return sorted(members, key=lambda member: (ranks[fold(member)], member))
    return None
