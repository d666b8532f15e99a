import numpy as np
import polars as pl
import pytest
from scipy import stats

import orebody as ob
from orebody.charts.export import to_svg
from orebody.cube.charting.types import NEEDS


@pytest.fixture(scope="module")
def store(reference):
    return ob.read(reference / "business/superstore.csv")


def marks(result, layer=0):
    chart = result.charts["chart"].to_dict(validate=True)
    data = chart.get("layer", [chart])[layer].get("data") or chart["data"]
    return pl.DataFrame(data.get("values") or chart["datasets"][data["name"]])


CALLS = {
    "bar": {"x": "Sub-Category", "y": "Profit"},
    "stacked": {"x": "Region", "y": "Sales", "color": "Segment"},
    "line": {"x": "Order Date", "y": "Sales", "color": "Category"},
    "scatter": {"x": "Sales", "y": "Profit"},
    "bubble": {"x": "Sales", "y": "Profit", "size": "Quantity", "by": "State"},
    "histogram": {"x": "Sales"},
    "heatmap": {"x": "Region", "y": "Profit", "color": "Sub-Category"},
    "dial": {"y": "Sales", "bands": "2000000,2500000"},
}
NAMED = {
    "percent": CALLS["stacked"],
    "area": CALLS["line"],
    "two-axis": {"x": "Order Date.quarter", "y": ["Sales", "mean:Discount"]},
    "box": {"x": "Category", "y": "Sales"},
    **{
        type: {"x": "State", "y": "Sales"}
        for type in ("pie", "pareto", "waterfall", "pictograph", "map")
    },
}


@pytest.mark.parametrize("type", NEEDS)
def test_each_type_is_suggested_or_can_be_named(store, type):
    result = ob.chart(store, **(CALLS.get(type) or {"type": type, **NAMED[type]}))
    assert result.metrics["type"] == type
    assert "$schema" in result.charts["chart"].to_dict(validate=True)
    assert "NaN" not in to_svg(result.charts["chart"])


@pytest.mark.parametrize(("type", "count"), [("bar", 25), ("pie", 8), ("pareto", 25)])
def test_the_largest_come_first_and_the_rest_fold_into_others(store, type, count):
    result = ob.chart(store, x="State", y="Sales", type=type)
    chart = result.charts["chart"].to_dict()
    drawn = pl.DataFrame(max(chart["datasets"].values(), key=len))
    sums = store.group_by("State").agg(pl.sum("Sales")).sort("Sales", descending=True)
    assert drawn["x"].to_list() == [*sums["State"][: count - 1], "Others"]
    assert drawn["v0"].to_list() == pytest.approx(
        [*sums["Sales"][: count - 1], sums["Sales"][count - 1 :].sum()]
    )


def test_what_does_not_add_up_is_never_added(store):
    assert "Others" not in marks(ob.chart(store, x="State", y="mean:Sales"))["x"]
    with pytest.raises(ob.InputError, match="do not add up"):
        ob.chart(store, x="State", y="distinct:Customer ID", type="pie")
    with pytest.raises(ob.InputError, match="not above zero"):
        ob.chart(store, x="State", y="Profit", type="pie")


def test_bars_start_at_zero_and_a_scale_keeps_its_order():
    frame = pl.DataFrame({"size": ["large", "small", "medium"], "n": [101, 102, 103]})
    result = ob.chart(frame, x="size", y="n")
    assert marks(result)["x"].to_list() == ["small", "medium", "large"]
    assert ">0</text>" in to_svg(result.charts["chart"])


def test_a_period_without_facts_keeps_its_room(write):
    result = ob.chart(
        write("sold,n / 2025-01-05,1 / 2025-02-05,2 / 2025-05-05,3"),
        x="sold.month",
        y="n",
        type="line",
    )
    assert np.diff(marks(result)["place"]) * 12 == pytest.approx([1, 3])


def test_the_fit_the_bins_and_the_boxes_agree_with_numpy_and_scipy(store):
    fit = stats.linregress(store["Sales"], store["Profit"])
    line = marks(ob.chart(store, x="Sales", y="Profit"), -1)
    assert line["v1"].to_list() == pytest.approx((fit.intercept + fit.slope * line["v0"]).to_list())
    bins = ob.chart(store, x="Discount", type="histogram").tables["data"]
    assert (
        bins["count"].to_list()
        == np.histogram(store["Discount"], [*bins["from"], bins["to"][-1]])[0].tolist()
    )
    for box in ob.chart(store, x="Region", y="Profit", type="box").tables["data"].to_dicts():
        values = store.filter(Region=box["group"])["Profit"].to_numpy()
        assert [box["q25"], box["median"], box["q75"]] == pytest.approx(
            np.quantile(values, [0.25, 0.5, 0.75])
        )
        assert box["high"] == values[values <= box["q75"] + 1.5 * stats.iqr(values)].max()


@pytest.mark.parametrize(
    ("bands", "color"),
    [("5,20", "amber"), ("5,10", "green"), ("11,20", "red"), ("9,5", "red"), ("20,10", "green")],
)
def test_a_dial_says_its_band_in_words(bands, color):
    assert (
        ob.chart(pl.DataFrame({"n": [4, 6]}), y="n", bands=bands).findings[-1]
        == f"That is in the {color}."
    )


def test_a_map_knows_names_and_codes_and_says_what_it_lacks():
    frame = pl.DataFrame(
        {"place": ["U.S.A.", "uk", "DEU", "Russian Federation", "Atlantis"], "n": range(5)}
    )
    drawing = to_svg(ob.chart(frame, x="place", y="n", type="map").charts["chart"])
    assert "Not on the map: Atlantis<" in drawing
    with pytest.raises(ob.InputError, match="name the same place"):
        ob.chart(pl.DataFrame({"place": ["UK", "GB"]}), x="place", type="map")


@pytest.mark.parametrize(
    ("rows", "cause"), [(b"", "no rows with a value"), (b"Ayr,low\n", "does not hold numbers")]
)
def test_a_column_that_cannot_be_added_up_is_refused_with_the_cause(write, rows, cause):
    with pytest.raises(ob.InputError, match=cause):
        ob.chart(write(b"Town,Amount\n" + rows, "shop.csv"), x="Town", y="Amount")
