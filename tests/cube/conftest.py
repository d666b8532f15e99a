import pytest

import orebody as ob

PROJECT = """
calendar: {fiscal_year_starts: April}
sources:
  sales: {path: sales.csv}
  stores: {path: stores.csv}
  targets: {path: targets.csv}
dimensions:
  store:
    source: stores
    key: store
    hierarchy: [country, state, city]
    attributes: [tier]
    order: {tier: [basic, plus, flagship]}
cubes:
  sales:
    source: sales
    date: sold
    dimensions: [store]
    attributes: [item]
    measures:
      revenue: {sum: units * price}
      cost: {sum: units}
      profit: {formula: revenue - cost}
      buyers: {distinct: buyer}
      tea: {formula: revenue, where: item=tea}
      attained: {formula: revenue / targets.target, format: percent}
      so_far: {formula: "ytd:revenue"}
    aggregates: [[month, city, item]]
  targets:
    source: targets
    date: starts
    dimensions: [store]
    measures: {target: {sum: target}}
"""
STORES = (
    "store,country,state,city,tier / 1,US,IL,Springfield,plus / 2,US,MA,Springfield,basic / "
    "3,US,MA,Boston,flagship / 4,UK,Kent,Dover,basic"
)
SALES = (
    "sold,store,item,buyer,units,price / 2024-01-10,1,tea,a,1,10 / 2024-03-05,2,jam,a,2,10 / "
    "2024-03-25,3,tea,b,4,10 / 2025-01-15,1,tea,a,1,80 / 2025-03-01,4,,c,2,80 / "
    "2025-03-10,3,Others,b,1,320"
)
TARGETS = (
    "starts,store,target / 2025-01-01,1,100 / 2025-02-01,1,100 / 2025-03-01,3,160 / 2025-03-01,2,40"
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "orebody.yaml").write_text(PROJECT)
    for name, rows in {"stores": STORES, "sales": SALES, "targets": TARGETS}.items():
        (folder / f"{name}.csv").write_text(rows.replace(" / ", "\n"))
    ob.Project(folder).build()
    return ob.Project(folder)


@pytest.fixture
def sales(project):
    return project.cube("sales")
