"""Outliers against formulas, scikit-learn, planted faults and the taxi series' labels."""

import json
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.covariance import MinCovDet
from sklearn.neighbors import LocalOutlierFactor

import orebody as ob
from orebody.mining.outliers.together import robust_moments


def found(frame, **options):
    return ob.outliers(frame, **options).tables["outliers"]


def test_z_and_the_fences_follow_their_formulas():
    x = np.random.default_rng(0).standard_t(2, 300)
    z = np.abs(x - np.median(x)) / stats.median_abs_deviation(x, scale="normal")
    rows = found(pl.DataFrame({"x": x}), method="z")
    assert rows["row"].to_list() == (np.argsort(-z)[: (z > 3.5).sum()] + 1).tolist()
    assert rows["score"].to_numpy() == pytest.approx(np.sort(z[z > 3.5])[::-1])
    low, high = np.quantile(x, [0.25, 0.75])
    beyond = np.flatnonzero(np.abs(x - (low + high) / 2) > 2 * (high - low)) + 1
    assert sorted(found(pl.DataFrame({"x": x}), method="iqr")["row"]) == beyond.tolist()


def test_a_value_is_judged_within_its_group_and_keeps_its_row_number():
    rng = np.random.default_rng(1)
    store = np.array(["Kiosk", "Mall", "Closed"])[np.arange(900) % 3]
    amount = np.where(store == "Kiosk", 300, 9000) * rng.lognormal(0, 0.3, 900)
    amount[600] = 9400
    frame = pl.DataFrame({"store": store, "Amount": amount})
    rows = found(frame, by="store", where="store!=Closed")
    times = round(9400 / np.median(amount[::3]))
    assert rows["row"].to_list() == [601]
    assert rows["reason"][0].startswith(f"Amount 9,400 is {times} times the usual")
    assert rows["reason"][0].endswith("for this store")
    assert 601 not in found(frame)["row"]


def test_one_odd_value_among_equal_ones_is_found_and_a_flag_is_not():
    assert found(pl.DataFrame({"x": [5] * 30 + [500]}))["row"].to_list() == [31]
    assert found(pl.DataFrame({"x": [0] * 95 + [1] * 5})).is_empty()


@pytest.mark.parametrize("shape", ["normal", "uniform", "lognormal", "exponential", "poisson"])
def test_ordinary_data_has_hardly_any(shape):
    rng = np.random.default_rng(2)
    frame = pl.DataFrame(getattr(rng, shape)(size=(3000, 4)))
    assert len(found(frame.with_columns(kind=rng.choice(list("abc"), 3000)))) <= 6


def bodies():
    rng = np.random.default_rng(3)
    height = rng.normal(172, 9, 500)
    weight = 70 + (height - 172) + rng.normal(0, 2.5, 500)
    height[41], weight[41], weight[7] = 187, 53, np.nan
    return pl.DataFrame({"height": height, "weight": weight}, nan_to_null=True)


@pytest.mark.parametrize("method", [None, "mahalanobis", "lof"])
def test_a_row_of_ordinary_values_that_do_not_go_together(method):
    rows = found(bodies(), method=method)
    assert rows["row"][0] == 42
    assert method == "lof" or "weight 53 is low for height 187, where about 8" in rows["reason"][0]
    assert method == "lof" or 8 not in rows["row"]


def test_the_forest_and_the_local_factor():
    x = np.random.default_rng(4).normal(size=(400, 3))
    x[9] = 6
    assert found(pl.DataFrame(x), method="forest")["row"][0] == 10
    rows = found(pl.DataFrame(x), method="lof", threshold=0.01).sort("row")
    scaled = x / stats.median_abs_deviation(x)
    assert rows["score"].to_numpy() == pytest.approx(
        -LocalOutlierFactor().fit(scaled).negative_outlier_factor_, rel=0.1
    )


def test_the_closest_rows_are_as_close_as_scikit_learns():
    x = np.random.default_rng(5).normal(size=(200, 3)) @ [[1, 1, 0], [0, 1, 1], [0, 0, 0.3]]
    x[:30] += [4, -4, 0]
    peer = MinCovDet(support_fraction=0.75, random_state=0).fit(x).raw_support_
    volume = np.linalg.det(robust_moments(x, 0.75)[1])
    assert volume <= 1.1 * np.linalg.det(np.cov(x[peer].T))


def test_rare_members_and_pairs():
    city, country = ["Paris", "York"] * 300, ["France", "UK"] * 300
    sex = ["female", "male", "male"] * 200
    country[10], sex[21] = "UK", "femal"
    rows = found(pl.DataFrame({"city": city, "country": country, "sex": sex}))
    assert dict(rows["row", "reason"].rows()) == {
        11: "city = Paris goes with country = UK in only 1 row, where 150 would by chance",
        22: "sex = femal is in only 1 of 600 rows",
    }


def daily(values):
    days = [date(2022, 1, 3) + timedelta(at) for at in range(len(values))]
    return pl.DataFrame({"day": days, "sales": values})


@pytest.mark.parametrize("steps", [120, 400, 3000])
@pytest.mark.parametrize("kind", ["flat", "trend and week", "remembering"])
def test_a_planted_shift_and_spike_are_found_and_nothing_else(kind, steps):
    at, noise = np.arange(steps), np.random.default_rng(steps).normal(size=steps + 2).clip(-3, 3)
    values = 100 + (
        np.convolve(noise, [0.8, 0.5, 0.3], "valid") if kind == "remembering" else noise[2:]
    )
    if kind == "trend and week":
        values += 0.05 * at + np.array([0, 1, 2, 1, 3, 9, 7])[at % 7]
    assert found(daily(values), time="day").is_empty()
    shift, spike = steps * 3 // 5, steps // 5
    values[shift:] -= 6
    values[spike] += 9
    frame = daily(values)
    events = dict(found(frame.sample(fraction=1, shuffle=True, seed=0))["kind", "time"].rows())
    assert events == {"level shift": frame["day"][shift], "spike": frame["day"][spike]}


def test_each_series_has_its_own_expectation():
    rng = np.random.default_rng(6)
    small, large = rng.normal(20, 1, 60), rng.normal(2000, 100, 60)
    small[33] = 40
    frame = pl.concat(
        daily(each).with_columns(shop=pl.lit(name)) for name, each in (("a", small), ("b", large))
    )
    assert found(frame, time="day", by="shop")["shop", "time"].rows() == [("a", frame["day"][33])]


def test_the_strongest_taxi_events_touch_the_labeled_windows(reference):
    windows = json.loads((reference / "timeseries/nyc_taxi.windows.json").read_text())["windows"]
    events = found(reference / "timeseries/nyc_taxi.csv", time="timestamp", value="value")[:10]
    touched = [
        events["time"].is_between(*map(datetime.fromisoformat, each)).any() for each in windows
    ]
    assert sum(touched) >= 4
    assert events["expected"].min() > 0


@pytest.mark.parametrize("count", [2, 5, 10, 30, 50])
def test_wrong_values_are_found_however_many_they_are(count):
    rng = np.random.default_rng(count)
    amounts = np.append(rng.normal(1000, 50, count), rng.normal(100, 5, 200 - count))
    assert sorted(found(pl.DataFrame({"amount": amounts}))["row"]) == list(range(1, count + 1))


@pytest.mark.parametrize("small", [0, 0.01, 1])
def test_an_amount_far_below_all_the_others(small):
    amounts = np.append(np.random.default_rng(0).lognormal(6, 0.3, 199), small)
    assert found(pl.DataFrame({"amount": amounts}))["row"].to_list() == [200]


@pytest.mark.parametrize("seed", range(3))
def test_a_change_of_slope_is_no_shift(seed):
    at, noise = np.arange(200), np.random.default_rng(seed).normal(size=200)
    for trend in (0.5 * np.maximum(at - 100, 0), -np.abs(at - 100)):
        assert found(daily(200 + trend + noise)).is_empty()


def test_a_spike_has_no_echo_and_no_offset_hides_it():
    at, rng = np.arange(24), np.random.default_rng(0)
    values = 100 + 10 * np.sin(at * np.pi / 6 + 1) + rng.normal(size=24) + 60 * (at == 16)
    rows = found(pl.DataFrame({"month": at + 1, "x": values}), time="month", season=12)
    assert rows["time", "kind"].rows() == [(17, "spike")]
    frame = daily(1e11 + rng.normal(size=200) + 10 * (np.arange(200) == 50))
    assert found(frame)["time"].to_list() == [frame["day"][50]]


def test_the_local_clock_and_paydays_are_expected(tmp_path):
    rng = np.random.default_rng(1)
    hours = pl.datetime_range(
        date(2024, 10, 1), date(2024, 11, 5), "1h", time_zone="Europe/Berlin", eager=True
    )
    frame = pl.DataFrame(
        {
            "at": hours,
            "x": 100 + 50 * (hours.dt.hour() == 9).to_numpy() + rng.normal(size=len(hours)),
        }
    )
    frame.write_csv(tmp_path / "hours.csv")
    assert found(frame).is_empty()
    assert found(tmp_path / "hours.csv").is_empty()
    days = daily(rng.normal(100, 1, 730))
    assert found(days.with_columns(pl.col("sales") + 50 * (pl.col("day").dt.day() == 1))).is_empty()
