"""Like stretches against z-normalizing every window."""

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.mining.series import profiles


def shapes(values, length):
    windows = np.lib.stride_tricks.sliding_window_view(values, length)
    moved = windows - windows[:, :1]
    spread = moved.std(axis=1, keepdims=True)
    return (moved - moved.mean(axis=1, keepdims=True)) / np.where(spread, spread, 1)


def troubled(count, seed):
    """A walk with a flat stretch, a leap to a far offset and a huge spike."""
    values = np.random.default_rng(seed).normal(size=count).cumsum()
    values[count // 5 : count // 5 + 70] = 0.1
    values[count // 2 :] += 1e9
    values[count // 3] = -1e13
    return values


@pytest.mark.parametrize(("count", "length"), [(40, 40), (300, 5), (40_000, 33)])
def test_every_distance_to_a_query(count, length):
    values = troubled(count, count)
    for query in (values[-length:] * 3, np.ones(length)):
        squares = ((shapes(values, length) - shapes(query, length)) ** 2).sum(axis=1)
        assert profiles.correlations(values, query) == pytest.approx(
            1 - squares / (2 * length), abs=1e-6
        )


@pytest.mark.parametrize(("count", "length"), [(400, 8), (1300, 25)])
def test_every_stretchs_nearest_other(count, length):
    values = troubled(count, count)
    own = shapes(values, length)
    sizes, places = (own**2).sum(axis=1), np.arange(len(own))
    squares = sizes[:, None] + sizes - 2 * own @ own.T
    squares[np.abs(places[:, None] - places) < length] = np.inf
    expected = 1 - squares.min(axis=1) / (2 * length)
    assert profiles.best_correlations(values, length, None) == pytest.approx(expected, abs=1e-5)


def test_matches_come_nearest_first_whatever_their_level_and_size(write, command):
    rng = np.random.default_rng(0)
    values, query = rng.normal(size=3000).cumsum(), rng.normal(size=30)
    values[500:530], values[2000:2030] = 1e8 + 5 * query, query + rng.normal(0, 0.1, 30)
    values[900:1000] = np.nan
    series = write("t,x / " + " / ".join(f"{at + 10},{each}" for at, each in enumerate(values)))
    given = write("x / " + " / ".join(map(str, query)), "query.csv")
    matches = command.json("similar", series, "--query", given)["tables"]["matches"]
    assert [each["start"] for each in matches[:2]] == [510, 2010]
    distances = np.linalg.norm(shapes(values, 30) - shapes(query, 30), axis=1)
    assert [each["distance"] for each in matches] == pytest.approx(
        [distances[each["start"] - 10] for each in matches], abs=1e-6
    )
    again = command.json("similar", series, "--query", 510, "--length", 30)
    assert again["tables"]["matches"][0]["start"] == 2010


def test_a_repeated_shape_and_the_most_unusual():
    rng = np.random.default_rng(1)
    values, shape = rng.normal(size=2000), 8 * rng.normal(size=40)
    for start in (100, 900, 1500):
        values[start : start + 40] += shape
    matches = ob.similar(pl.DataFrame({"x": values}), length=40).tables["matches"]
    assert np.diff(sorted(matches.filter(shape=1)["start"])).tolist() == [800, 600]
    beat = np.sin(np.arange(2000) * np.pi / 25) + rng.normal(0, 0.05, 2000)
    beat[1210:1225] = 0
    assert 1160 < ob.similar(pl.DataFrame({"x": beat})).tables["unusual"]["start"][0] < 1225


def test_which_stores_move_alike():
    walks = np.random.default_rng(2).normal(size=(5, 60)).cumsum(axis=1)
    walks[3] = 1000 + 50 * walks[1] + walks[0]
    frame = pl.DataFrame(
        {"store": np.repeat(list("abcde"), 60), "week": [*range(60)] * 5, "x": walks.ravel()}
    )
    pairs = ob.similar(frame, by="store").tables["matches"]
    assert (len(pairs), pairs["like", "store"].row(0)) == (10, ("b", "d"))
    matches = ob.similar(frame, by="store", query="B").tables["matches"]
    expected = sorted(np.delete(np.corrcoef(walks)[1], 1), reverse=True)
    assert matches["correlation"].to_list() == pytest.approx(expected)


def test_flat_series_take_no_part_and_a_query_is_read_in_order_of_time():
    walk = np.random.default_rng(3).normal(size=50).cumsum()
    stores = {"a": walk, "b": -walk, "shut": walk * 0, "idle": walk * 0 + 4}
    frame = pl.concat(
        pl.DataFrame({"week": range(50), "store": name, "x": each}) for name, each in stores.items()
    )
    assert ob.similar(frame, by="store").tables["matches"][
        "correlation"
    ].to_list() == pytest.approx([-1])
    best = ob.similar(frame[:50], query=frame[20:30].reverse()).tables["matches"].row(0)
    assert best == pytest.approx((20, 29, 0, 1))
