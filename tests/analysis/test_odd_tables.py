"""On any table, an analysis gives an answer that can be shown, or a message with the cause."""

import json
import random
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import get_args

import polars as pl
import pytest

import orebody as ob
from orebody.cube.charting.names import ChartType
from orebody.mining.classifiers.methods import MethodName
from orebody.mining.clusters import cluster as clusters
from orebody.mining.outliers import rows as outlier_rows

COLUMNS = {
    "amount": [1.5, -2.25, 1e6, 0.0, 3.0],
    "quantity": [0, 1, 2, 7],
    "flag": [0, 1],
    "extreme": [float("inf"), float("-inf"), float("nan"), 1e308, 5e-324],
    "long": [2**63 - 1, -(2**63), 0],
    "price": [Decimal("1.10"), Decimal("2.50"), Decimal("-7.25")],
    "product": ["tea", "jam", 'it\'s "x" 😀', "", "Total"],
    "order id": ["a1", "a2", "a3", "b1", "b2", "b3"],
    "count": ["x", "y"],
    "same": ["k"],
    "blank": [None],
    "paid": [True, False],
    "sold": [date(2020, 1, 31), date(2024, 2, 29), date(2025, 12, 31), date(2023, 6, 1)],
    "far": [date.min, date.max, date(2000, 1, 1)],
    "at": [datetime(2025, 3, 30, 1, tzinfo=UTC), datetime(2021, 1, 1, tzinfo=UTC)],
    "clock": [time(1, 2), time(23, 59)],
    "wait": [timedelta(1), timedelta(hours=5)],
    "tags": [["a", "b"], [], ["b"]],
    "nested": [{"a": 1}, {"a": 2}],
    "a.b'[0]": [1, 2, 3],
}


def odd_table(rng):
    rows = rng.choice([2, 3, 9, 70])
    columns = []
    for name in rng.sample(list(COLUMNS), rng.randint(2, 5)):
        values = COLUMNS[name] + [None] * rng.choice([0, 0, 1, 9])
        column = pl.Series(
            name, [rng.choice(values) for _ in range(rows)], pl.Series(COLUMNS[name]).dtype
        )
        if rng.random() < 0.25:
            other = {
                "quantity": pl.UInt8,
                "amount": pl.Float32,
                "product": pl.Categorical,
                "blank": pl.Float64,
            }
            column = column.cast(other.get(name, column.dtype))
        columns.append(column)
    return pl.DataFrame(columns)


def calls(rng, a, b):
    function = rng.choice(["sum", "mean", "min", "median", "distinct"])
    step = rng.choice(
        ["dedupe", "fill", "drop_gaps", "outliers", "scale", "dummies", "drop_flat",
         {"fill": {"column": a, "by": b}}, {"bin": {"column": a, "target": b}},
         {"bin": {"column": a}}, {"unpivot": {"keep": a}}, {"roll_up": {"by": a}}]
    )  # fmt: skip
    return {
        "profile": {},
        "clean": {"recipe": [step]},
        "correlate": {},
        "differ": {"value": a, "by": b},
        "reduce": {},
        "pivot": {"measure": f"{function}:{a}", "rows": b, "totals": True},
        "tree": {"target": a, "method": rng.choice([None, "c45", "chaid", "id3", "errors"])},
        "chart": {"x": b, "y": a, "type": rng.choice([None, *get_args(ChartType)])},
        "evaluate": {"actual": a, "predicted": b},
        "itemsets": {"basket": a, "item": b},
        "rules": {"items": a},
        "report": {},
        "regress": {"target": a, "select": rng.choice([None, None, "stepwise", "ridge", "lasso"])},
        "train": {"target": a, "method": rng.choice(get_args(MethodName)), "folds": 2},
        "compare": {"target": b, "method": ["knn", "chaid"], "folds": 3},
        "cluster": {"method": rng.choice(get_args(clusters.MethodName))},
        "outliers": rng.choice(
            [{}, {"by": a}, {"time": a}, {"method": rng.choice(get_args(outlier_rows.MethodName))}]
        ),
        "forecast": rng.choice([{}, {"value": a}, {"value": a, "by": b}, {"driver": b}]),
        "terms": rng.choice([{}, {"by": a}, {"time": b}, {"query": "tea", "context": "jam"}]),
        "topics": {},
        "sentiment": rng.choice([{}, {"by": a}, {"time": b}]),
        "weblog": {"visitor": a, "page": b, "time": rng.choice(["at", "sold", "quantity", a])},
        "decide": {},
        "cohorts": {"entity": a},
        "why": rng.choice(
            [{}, {"measure": f"{function}:{a}", "before": f"{b}=", "after": f"{b}!="}]
        ),
        "links": {"from_column": a, "to_column": b},
        "similar": rng.choice([{"value": a}, {"value": a, "by": b}, {"query": [1, 2, 4]}]),
    }


@pytest.mark.parametrize("seed", [*range(36), 52, 74, 75, 103, 391])
def test_an_answer_or_a_reason(seed):
    rng = random.Random(seed)
    frame = odd_table(rng)
    for name, options in calls(rng, *rng.sample(frame.columns, 2)).items():
        try:
            result = getattr(ob, name)(frame, steps=True, **options)
        except ob.InputError:
            continue
        json.loads(result.to_json(), parse_constant=pytest.fail)
        assert not re.search(r"\b(nan|NaN|inf|None(?! is))\b", " ".join(result.findings)), name
        assert repr(result)
        assert seed % 8 or "<h1>" in result.to_html()
