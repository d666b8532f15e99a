"""Reading series, and forecasts against statsmodels, planted patterns and the airline data."""

import warnings
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.seasonal import seasonal_decompose
from statsmodels.tsa.statespace.sarimax import SARIMAX

import orebody as ob
from orebody.mining.series import arima, smoothing
from orebody.mining.series.timeline import read_timeline

PATTERN = np.array([-9, -11, -3, 0, 3, 6, 4, 1, -1, 2, 7, 16.0])


def monthly(values, **more):
    months = [date(2019 + at // 12, at % 12 + 1, 1) for at in range(len(values))]
    return pl.DataFrame({"month": months, "sales": values, **more}, nan_to_null=True)


def seasonal(steps, seed=0, noise=1.0):
    at = np.arange(steps)
    return 100 + at / 2 + PATTERN[at % 12] + np.random.default_rng(seed).normal(0, noise, steps)


@pytest.fixture
def airline(reference):
    return ob.read(reference / "timeseries/airline-passengers.csv")


def test_the_airlines_last_year(airline):
    actual = airline["Passengers"][-12:]
    result, naive = (ob.forecast(airline[:-12], method=each) for each in (None, "naive"))
    ahead = result.tables["forecast"]
    assert ahead["time"].to_list() == airline["Month"][-12:].to_list()
    assert ((ahead["forecast"] - actual).abs() / actual).mean() <= 0.035
    assert ((ahead["lower"] < actual) & (actual < ahead["upper"])).sum() >= 11
    assert naive.tables["forecast"]["forecast"].to_list() == pytest.approx(
        airline["Passengers"][-24:-12].to_list()
    )
    assert result.metrics["mape"] < result.metrics["naive_mape"] / 2
    peer = seasonal_decompose(airline["Passengers"][:-12].to_numpy(), "multiplicative", period=12)
    parts = result.tables["decomposition"]
    assert parts["season"].to_numpy() == pytest.approx(peer.seasonal)
    assert parts["trend"][6:-6].to_numpy() == pytest.approx(peer.trend[6:-6])


def test_arima_and_theta_agree_with_statsmodels(airline):
    logs = np.log(airline["Passengers"].to_numpy())
    changes, order = np.diff(logs[12:] - logs[:-12]), arima.Order(0, 1, 12, False)
    moving = arima.weights_of(arima.fit_order(changes * 10, order, 0), order)[1]
    assert moving[[1, 12]] == pytest.approx([-0.4018, -0.5569], abs=2e-3)  # Box and Jenkins's model
    with warnings.catch_warnings(action="ignore"):
        peer = SARIMAX(logs, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12)).fit(disp=0)
        walk = 50 + np.random.default_rng(1).normal(0.3, 1, 80).cumsum() + seasonal(80) % 2
        theta = ThetaModel(walk, period=1, deseasonalize=False).fit().forecast(6)
    ours, expected = arima.arima(logs * 10, 12, 18), peer.get_forecast(18)
    assert ours.means / 10 == pytest.approx(expected.predicted_mean, abs=2e-3)
    assert ours.deviations / 10 == pytest.approx(expected.se_mean, rel=0.03)
    assert smoothing.theta(walk, 1, 6).means == pytest.approx(np.asarray(theta), abs=0.05)


def test_smoothing_agrees_with_statsmodels():
    values, rates = seasonal(60), np.array([0.4, 0.1, 0.2, 0.9])
    peer = ETSModel(
        values, trend="add", damped_trend=True, seasonal="add", seasonal_periods=12,
        initialization_method="known", initial_level=99, initial_trend=1, initial_seasonal=PATTERN,
    ).smooth(rates)  # fmt: skip
    assert smoothing.smoothed(values, rates, np.array([99, 1, *PATTERN])) == pytest.approx(
        peer.resid
    )


@pytest.mark.parametrize("method", [None, "smoothing", "arima", "regression"])
def test_a_planted_trend_and_season_continue_across_gaps(method):
    values = seasonal(60)
    values[[7, 30, 31]] = np.nan
    frame = monthly(values).drop_nulls()
    result = ob.forecast(pl.concat([frame, frame[20]]).reverse(), method=method)
    assert result.metrics["season"] == 12
    assert result.tables["forecast"]["forecast"].to_numpy() == pytest.approx(
        seasonal(72, noise=0)[60:], abs=2.5
    )


def test_intervals_hold_about_as_often_as_they_say():
    held = []
    for seed in range(12):
        walk = 200 + np.random.default_rng(seed).normal(size=46).cumsum()
        ahead = ob.forecast(monthly(walk[:40]), horizon=6, confidence=0.8).tables["forecast"]
        held += list(
            (ahead["lower"].to_numpy() < walk[40:]) & (walk[40:] < ahead["upper"].to_numpy())
        )
    assert 0.65 <= np.mean(held) <= 0.95


def test_a_drivers_effect_is_found_and_supposed():
    price = np.random.default_rng(2).uniform(8, 12, 63)
    sales = np.append((seasonal(63, noise=0.5) - 4 * price)[:60], [np.nan] * 3)
    options = {"value": "sales", "driver": "price", "horizon": 3}
    given = ob.forecast(monthly(sales, price=price), **options)
    assert given.tables["drivers"]["effect"][0] == pytest.approx(-4, abs=0.2)
    base = seasonal(63, noise=0)[60:]
    assert given.tables["forecast"]["forecast"].to_numpy() == pytest.approx(
        base - 4 * price[60:], abs=1.5
    )
    for text, supposed in (
        ("9", 9),
        ("-1", price[60:] - 1),
        ("+10%", 1.1 * price[60:]),
        ("8,9,12", np.array([8, 9, 12])),
    ):
        ahead = ob.forecast(monthly(sales, price=price), **options, what_if={"price": text})
        assert ahead.tables["forecast"]["forecast"].to_numpy() == pytest.approx(
            base - 4 * supposed, abs=1.5
        )


def test_the_parts_add_up_whenever_they_start_or_end():
    shops = {"a": monthly(seasonal(48, 1)), "b": monthly(3 * seasonal(48, 2))[20:]}
    shops |= {"closed": monthly(seasonal(48, 3))[:30], None: monthly(seasonal(48, 4))[46:]}
    frame = pl.concat(each.with_columns(shop=pl.lit(name, str)) for name, each in shops.items())
    result = ob.forecast(frame, by="shop", horizon=4)
    parts = result.tables["forecast"]
    sums = parts.group_by("time").agg(pl.sum("forecast")).sort("time")
    assert sums["forecast"].to_list() == pytest.approx(result.tables["total"]["forecast"].to_list())
    total = result.tables["total"]
    assert (total["upper"] - total["lower"]).sum() <= (parts["upper"] - parts["lower"]).sum() + 1e-6
    assert parts.filter(shop="closed")["forecast"].to_list() == [0] * 4
    assert parts.filter(shop="a")["forecast"].to_numpy() == pytest.approx(
        seasonal(52, noise=0)[48:], abs=3
    )


def test_an_unfinished_last_period_is_left_out():
    days = pl.date_range(date(2022, 1, 1), date(2025, 3, 9), eager=True)
    orders = pl.DataFrame({"day": days, "sales": 10 + np.arange(len(days)) % 3})
    totals = orders.group_by(pl.col("day").dt.truncate("1mo")).sum()
    for frame, options in ((orders, {"every": "month"}), (totals, {})):
        result = ob.forecast(frame, horizon=1, **options)
        assert result.tables["forecast"].row(0)[:2] == (
            date(2025, 3, 1),
            pytest.approx(341, rel=0.03),
        )
        assert any("Left out 2025-03" in note for note in result.notes)
        kept = ob.forecast(frame, horizon=1, keep_partial=True, **options)
        assert kept.tables["forecast"]["time"][0] == date(2025, 4, 1)


def spaced(start, step, count):
    return [start + at * step for at in range(count)]


HOURS = spaced(datetime(2025, 3, 3), timedelta(hours=1), 24 * 28)
DAYS = spaced(date(2025, 3, 3), timedelta(1), 40)
BERLIN = pl.Series(spaced(datetime(2025, 3, 25), timedelta(1), 9)).dt.replace_time_zone(
    "Europe/Berlin"
)
WAVERING = [at + timedelta(seconds=at.hour % 3) for at in HOURS]
CLOCKS = {
    "month ends": ([date(2023, 11, 30), date(2023, 12, 31), date(2024, 1, 31)], date(2024, 2, 29)),
    "quarters": (["Q3 2024", "2024-Q4", "2025Q1"], date(2025, 4, 1)),
    "weeks": (["2020-W52", "2020-W53", "2021-W01"], date(2021, 1, 11)),
    "digits": ([202411, 202412, 202501], date(2025, 2, 1)),
    "years": ([1990, 1995, 2000], 2005),
    "four weeks": (spaced(date(2025, 1, 6), timedelta(28), 8), date(2025, 8, 18)),
    "business days": ([day for day in DAYS if day.weekday() < 5], date(2025, 4, 14)),
    "opening hours": ([at for at in HOURS if 9 <= at.hour < 17], datetime(2025, 3, 31, 9)),
    "a wavering logger": (WAVERING, datetime(2025, 3, 31)),
    "a clock change": (BERLIN, date(2025, 4, 3)),
}  # fmt: skip


@pytest.mark.parametrize(("times", "following"), CLOCKS.values(), ids=CLOCKS)
def test_the_steps_of_time_are_found(times, following):
    line = read_timeline(pl.DataFrame({"when": times, "x": range(len(times))}), "when", "x", [])
    assert line.values.tolist() == [list(range(len(times)))]
    assert line.times([len(times)])[0] == following


def test_a_year_beside_its_month(write):
    line = read_timeline(
        write("Year,Month,x / 2024,Nov,1 / 2024,december,2 / 2025,1,3"), None, None, []
    )
    assert (line.values.tolist(), line.label(3)) == ([[1, 2, 3]], "2025-02")


def test_events_add_up_and_readings_of_a_rate_are_averaged():
    days = [day for day in DAYS[:30] if day.day != 12 for _ in range(2)]
    frame = pl.DataFrame({"day": days, "sales": 3, "price": 3})
    sales, price = (read_timeline(frame, None, name, []).values[0] for name in ("sales", "price"))
    assert sales.tolist() == [6] * 9 + [0] + [6] * 20
    assert price == pytest.approx(np.where(sales, 3, np.nan), nan_ok=True)


@pytest.mark.parametrize("length", [1, 5, 17])
def test_a_season_that_no_calendar_suggests(length):
    rng = np.random.default_rng(length)
    values = np.resize(rng.normal(0, 3, length), 200) + rng.normal(size=200).cumsum() / 2
    assert ob.forecast(pl.DataFrame({"x": values}), method="naive").metrics["season"] == length


@pytest.mark.parametrize("values", [[0] * 30, [7] * 5, [1e15 + 2 * at for at in range(30)]])
def test_a_series_without_noise_continues(values):
    ahead = ob.forecast(monthly(values), horizon=1).tables["forecast"]
    assert ahead["forecast"][0] == pytest.approx(2 * values[-1] - values[-2], rel=0, abs=0.5)


@pytest.mark.parametrize("zone", ["Europe/London", "Asia/Tokyo"])
def test_months_saved_with_an_offset_stay_themselves(zone, tmp_path):
    frame = monthly(seasonal(48))
    frame.with_columns(pl.col("month").cast(pl.Datetime).dt.replace_time_zone(zone)).write_csv(
        tmp_path / "a.csv"
    )
    assert (
        ob.forecast(tmp_path / "a.csv")
        .tables["forecast"]
        .equals(ob.forecast(frame).tables["forecast"])
    )


def test_a_repeated_stamp_is_restated_or_split_as_its_neighbors_suggest():
    frame = monthly([100.0, 101, 102, 60, 104, 105, 106, 107])
    line = read_timeline(
        pl.concat([frame, frame[[3, 6]].with_columns(sales=np.array([43.0, 108]))]), None, None, []
    )
    assert line.values[0].tolist() == [100, 101, 102, 103, 104, 105, 107, 107]
    assert "2019-04 were added up" in line.notes[0]


def test_missing_readings_make_a_gap_and_not_a_low_month():
    days = pl.date_range(date(2024, 1, 1), date(2024, 8, 31), eager=True)
    frame = pl.DataFrame({"day": days, "sales": 1}).filter(
        ~days.is_between(date(2024, 3, 5), date(2024, 3, 25))
    )
    months = read_timeline(frame, None, None, [], every="month").values[0]
    assert months == pytest.approx([31, 29, np.nan, 30, 31, 30, 31, 31], nan_ok=True)


def test_a_lone_spike_is_not_learned_and_a_payday_is():
    values = seasonal(48)
    values[30] *= 3
    ahead = ob.forecast(monthly(values)).tables["forecast"]["forecast"].to_numpy()
    assert ahead == pytest.approx(seasonal(60, noise=0)[48:], abs=2.5)
    days = pl.date_range(date(2023, 1, 1), date(2025, 3, 2), eager=True)
    truth = 100 + 50 * (days.dt.day() == 1).to_numpy()
    frame = pl.DataFrame(
        {"day": days, "x": truth + np.random.default_rng(0).normal(size=len(days))}
    )
    assert ob.forecast(frame[:-62], horizon=62).tables["forecast"][
        "forecast"
    ].to_numpy() == pytest.approx(truth[-62:], abs=2)
