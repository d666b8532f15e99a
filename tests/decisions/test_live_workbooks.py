"""A cell of each workbook is changed, and LibreOffice works the formulas out again."""

import random
import subprocess

import openpyxl
import pytest

import orebody as ob
from tests.decisions.random_trees import random_tree
from tests.support import EXAMPLES, program

ESTATE, LAUNCH = EXAMPLES / "real_estate.csv", EXAMPLES / "launch.yaml"
SEEDS = range(4)
FORMULA_NAMES = {"options": {"=1+1": 5, "@SUM(1)": "-2^2"}}


def random_result(seed):
    return ob.decide(random_tree(random.Random(seed)), minimize=seed % 2 == 1)


@pytest.fixture(scope="module")
def recalculated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("books")
    books = {
        "profits": (ob.decide(ESTATE, probability={"Good": "0.6"}), {"Probability": 0.3}),
        "costs": (
            ob.decide(ESTATE, probability={"Good": "0.6"}, minimize=True),
            {"Probability": 0.3},
        ),
        "launch": (ob.decide(LAUNCH), {"success": 0.8, "price": 26}),
        "names": (ob.decide(FORMULA_NAMES), {}),
        **{f"random{seed}": (random_result(seed), {}) for seed in SEEDS},
    }
    for name, (result, changes) in books.items():
        result.save(path := folder / f"{name}.xlsx")
        book = openpyxl.load_workbook(path)  # which drops the stored values of formulas
        for first, second in book["Decision"].iter_rows(max_col=2):
            if first.value in changes:
                second.value = changes[first.value]
        book.save(path)
    office = program("soffice", "libreoffice-calc")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    subprocess.run(
        [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "out",
         *folder.glob("*.xlsx")],
        check=True, capture_output=True, timeout=300,
    )  # fmt: skip

    def rows_of(name):
        sheet = openpyxl.load_workbook(folder / "out" / f"{name}.xlsx", data_only=True)["Decision"]
        return {row[0]: row[1:] for row in sheet.iter_rows(values_only=True)}

    return rows_of


@pytest.mark.parametrize("name", ["profits", "costs"])
def test_a_table_follows_a_changed_probability(recalculated, name):
    rows = recalculated(name)
    anew = ob.decide(ESTATE, probability={"Good": "0.3"}, minimize=name == "costs")
    for criterion, choice, value in anew.tables["criteria"].rows():
        assert rows[criterion][:2] == (choice, pytest.approx(value))
    assert rows["value of perfect information"][1] == pytest.approx(anew.metrics["evpi"])


def test_a_tree_follows_its_variables(recalculated):
    value = 0.84 * 70_000 * 11 / 1.08**2 - 250_000
    assert recalculated("launch")["New kettle"][6:8] == (pytest.approx(value), "Launch")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_tree_s_formulas(recalculated, seed):
    metrics = random_result(seed).metrics
    root = recalculated(f"random{seed}")["Decision"]
    assert root[6:8] == (pytest.approx(metrics["value"]), metrics["choice"])


def test_names_stay_text(recalculated):
    rows = recalculated("names")
    assert (rows["=1+1"][6], rows["@SUM(1)"][6]) == (5, -4)
