import pandas as pd
import pytest

import orebody as ob
from orebody.project.file import ProjectFile
from tests.support import EXAMPLES, cells


@pytest.fixture(scope="module")
def superstore(reference, tmp_path_factory):
    project = ob.Project(tmp_path_factory.mktemp("superstore"))
    project.init(reference / "business/superstore.csv")
    project.build()
    return project


def test_it_finds_the_hierarchies(superstore):
    dimensions = ProjectFile(superstore.folder / "orebody.yaml").definition.dimensions
    assert {name: each.hierarchy for name, each in dimensions.items()} == {
        "place": ["Region", "State", "City"],
        "product": ["Category", "Sub-Category", "Product Name"],
        "customer": ["Segment", "Customer Name"],
    }


def test_the_published_totals(superstore):
    cube = superstore.cube("superstore")
    ((sales, profit, *counts),) = cells(
        cube.pivot(measure=["Sales", "Profit", "orders", "customers"])
    )
    assert (round(sales, 2), round(profit, 2), *counts) == (2_297_200.86, 286_397.02, 5009, 793)
    assert round(cells(cube.where(year=2017).pivot(measure="Sales"))[0][0], 2) == 733_215.26


@pytest.mark.parametrize(
    ("level", "grouped_by"),
    [
        ("State", ["State"]),
        ("City", ["State", "City"]),
        ("Product ID", ["Product ID"]),
        ("Product Name", ["Product Name"]),
    ],
)
def test_untidy_hierarchies_change_no_total(superstore, reference, level, grouped_by):
    peer = pd.read_csv(reference / "business/superstore.csv", encoding="cp1252")
    peer["Product Name"] = peer["Product Name"].str.strip()
    expected = peer.groupby(grouped_by, as_index=False)["Sales"].sum().itertuples(index=False)
    found = cells(superstore.cube("superstore").pivot(measure="Sales", rows=level))
    assert {row[:-1]: row[-1] for row in found} == pytest.approx(
        {row[:-1]: row[-1] for row in expected}
    )


def test_from_a_file_to_an_answer_by_command(command, write, tmp_path, monkeypatch):
    write("Sold,Item,Qty,Unit Price / 03/04/2025,tea,2,1.5 / 05/04/2025,jam,1,4", "till.csv")
    write("secrets", "shop/.gitignore")
    monkeypatch.chdir(tmp_path)
    assert "--date-order" in command("init", "till.csv", "-p", "shop", status=2)
    command("init", "till.csv", "-p", "shop", "--date-order", "dmy")
    assert (tmp_path / "shop/.gitignore").read_text() == "secrets\n.orebody/\n"
    assert "already exists" in command("init", "till.csv", "-p", "shop", status=2)
    assert "not built yet" in command("pivot", "till", "-p", "shop", status=2)
    monkeypatch.chdir(tmp_path / "shop")
    command("build")
    printed = command.json("pivot", "till", "--rows", "month")
    assert printed["tables"]["cells"] == [{"month": "2025-04", "revenue": 7, "rolled_up": []}]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.csv")), ids=lambda path: path.name)
def test_whatever_it_proposes_builds(path, tmp_path):
    project = ob.Project(tmp_path)
    project.init(path)
    assert project.build().metrics["rows"] == ob.read(path).height
