import pandas as pd
import pytest

import orebody as ob
from tests.support import EXAMPLES


def by_name(result):
    return {row["name"]: row for row in result.tables["columns"].to_dicts()}


def test_it_agrees_with_pandas(reference):
    path = reference / "business/titanic-train.csv"
    peer, ours = pd.read_csv(path), by_name(ob.profile(path))
    for name, values in peer.items():
        assert (ours[name]["missing"], ours[name]["distinct"]) == (
            values.isna().sum(),
            values.nunique(),
        )
    for name, values in peer.select_dtypes("number").items():
        expected = values.agg(["min", "max", "mean", "sum"]).to_dict()
        assert {key: ours[name][key] for key in expected} == pytest.approx(expected, rel=1e-12)


def test_money_and_month_names():
    columns = by_name(ob.profile(EXAMPLES / "movies.csv"))
    assert (columns["Amount"]["kind"], columns["Amount"]["sum"]) == ("number", 174)
    assert (columns["Date sold"]["earliest"], columns["Date sold"]["latest"]) == (
        "2015-04-01",
        "2015-12-01",
    )


def test_it_points_out_gaps_constants_and_repeats(write):
    findings = ob.profile(write("a,b,c / x,1,k / x,1,k / y,,k / z,4,k")).findings
    assert findings[1:] == [
        "There are blanks in b (1, or 25.0%).",
        "Every row has the same c.",
        "1 row repeats an earlier row exactly.",
    ]
