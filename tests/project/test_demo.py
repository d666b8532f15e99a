import polars as pl
import pytest

import orebody as ob
from orebody.project.demo import chain
from orebody.project.demo.generate import generate
from tests.support import cells


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return ob.Project(folder), ob.demo(folder)


def test_the_warehouse_holds_what_the_files_do(demo):
    project, _ = demo
    lines = pl.read_csv(
        project.folder / "data/sales-*.csv", schema_overrides={"revenue": pl.Decimal(18, 2)}
    )
    assert cells(project.cube("sales").pivot(measure=["lines", "revenue"])) == [
        (200_000, float(lines["revenue"].sum()))
    ]
    assert project.cube("targets").pivot(rows="month").metrics["cells"] == 36


def test_its_report_finds_what_was_planted(demo):
    project, report = demo
    findings = " ".join(report.findings)
    assert "November and December are busy every year" in findings
    assert f"{chain.SLUMP_STORE} fell" in findings
    assert "complaints > 1.5 and loyalty_card is No, churned is Yes" in findings
    leading = report.tables["rules"].head(len(chain.BUNDLES))
    assert {frozenset(given + then) for given, then, *_ in leading.rows()} == set(
        map(frozenset, chain.BUNDLES)
    )
    assert (project.folder / "report.html").stat().st_size


def test_a_store_that_changes_region_takes_only_its_later_sales_along(demo):
    for name, (moved, region) in chain.REGION_CHANGES.items():
        store = demo[0].cube("sales").where(store_name=name)
        assert [row[0] for row in cells(store.where(f"day>={moved}").pivot(rows="region"))] == [
            region
        ]
        assert region not in [
            row[0] for row in cells(store.where(f"day<{moved}").pivot(rows="region"))
        ]
        assert len(cells(store.pivot(rows="store_name"))) == 1


def test_a_seed_repeats(tmp_path):
    def made(folder, seed):
        generate(tmp_path / folder, 101, seed)
        return {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}

    assert made("a", 1) == made("b", 1) != made("c", 2)
    assert ob.read(tmp_path / "a/sales-*.csv").height == 101


def test_it_never_overwrites_a_project(write, tmp_path, command):
    write("name: Mine", "orebody.yaml")
    assert "would overwrite" in command("demo", tmp_path, "--no-serve", status=2)
