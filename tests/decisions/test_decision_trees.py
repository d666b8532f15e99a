import itertools
import math
import random
import re

import pytest

import orebody as ob
from tests.decisions.random_trees import random_tree, strategies_of
from tests.support import EXAMPLES


def gamble(*outcomes, **more):
    own = {f"o{at}": {"p": p, "payoff": payoff} for at, (p, payoff) in enumerate(outcomes)}
    return {"decision": "Plan", "options": {"Bet": {"chance": "Market", "outcomes": own}}, **more}


def sure(payoff, **more):
    return {"decision": "Plan", "options": {"Take": payoff}, **more}


def test_the_textbook_s_land():
    result = ob.decide(EXAMPLES / "land.yaml")
    assert result.tables["policy"]["choice", "value"].rows() == [
        ("Land", 1_160_000),
        ("Build apartments", 1_740_000),
        ("Develop commercially", 790_000),
    ]
    assert "against 490,000 for Apartment" in result.findings[0]
    assert result.tables["risk_profile"].filter(option="Land")["payoff", "probability"].rows() == [
        (-300_000, 0.12),
        (200_000, 0.28),
        (1_500_000, 0.12),
        (2_000_000, 0.48),
    ]
    assert result.tables["strategies"].height == 5


def test_probabilities_that_floats_do_not_add_up():
    assert ob.decide(gamble((0.7, 10), (0.2, 20), (0.1, 30))).metrics["value"] == 14


@pytest.mark.parametrize("seed", range(40))
def test_a_random_tree_against_every_strategy(seed):
    rng = random.Random(seed)
    tree, minimize = random_tree(rng), seed % 3 == 0
    tolerance = rng.choice([None, 40.0, -90.0])

    def worth(lottery):
        if tolerance is None:
            return sum(p * each for p, each in lottery)
        return -tolerance * math.log(sum(p * math.exp(-each / tolerance) for p, each in lottery))

    sign = -1 if minimize else 1
    worths = sorted(map(worth, strategies_of(tree, sign, tree["discount"])), reverse=True)
    result = ob.decide(tree, minimize=minimize, risk_tolerance=tolerance)
    assert result.metrics["value"] == pytest.approx(sign * worths[0])
    assert (sign * result.tables["strategies"][:, 1]).to_list() == pytest.approx(worths)


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        (gamble((-0.2, 1), ("the rest", 2)), "'Market'.*"),
        (gamble((1.2, 1), ("the rest", 2)), "'Market'"),
        (gamble((0.5, 1), (0.4, 2)), "'Market' after Bet add up to 0.9"),
        (gamble(("rest", 1), ("rest", 2)), "Only one outcome of 'Market'"),
        (gamble((0.5, 1), (0.5, None)), "'Bet › o1' has no payoff"),
        (sure("1/0"), "payoff of 'Take' does not work out"),
        (sure("9^9^9^9"), "payoff of 'Take' does not work out"),
        (sure("prise", variables={"price": 1}), "'prise', which is no variable.*price"),
        (sure("a", variables={"a": "b", "b": "a + 1"}), "cycle: . → . → ."),
        (sure("__import__('os').getcwd()"), "is no number or formula"),
        (sure("(1).real"), "is no number or formula"),
        (sure("1,5"), "decimal point"),
        (sure({"payof": 3}), "cannot have 'payof'.*payoff"),
        (sure({"payoff": 1, "after": 1}, discount=8), "yearly rate"),
    ],
)
def test_an_unsound_tree_is_refused(tree, cause):
    with pytest.raises(ob.InputError, match=cause):
        ob.decide(tree)


def test_a_cycle_in_a_file_is_refused_by_its_node(write):
    path = write("decision: Go / options: &all /   Again: {options: *all} /   Stop: 1", "t.yaml")
    with pytest.raises(ob.InputError, match=r"line 2: 'all' is used inside itself"):
        ob.decide(path)
    tree = {"options": {"Stop": 1}}
    tree["options"]["Again"] = tree
    with pytest.raises(ob.InputError, match="'Again' leads back"):
        ob.decide(tree)


def test_aliases_cannot_swell_a_tree(write):
    node = "{options: {a: 1, b: 2}}"
    for at in range(25):
        node = f"{{options: {{a: &n{at} {node}, b: *n{at}}}}}"
    with pytest.raises(ob.InputError, match="20,000 nodes"):
        ob.decide(write(node, "t.yaml"))


@pytest.mark.parametrize(
    ("text", "value"),
    [("-2^2", -4), ("$1,250,000 × 8%", 100_000), ("max(1,200) - min(3, x)", 198), ("=x/8", 0.25)],
)
def test_arithmetic(text, value):
    assert ob.decide(sure(text, variables={"x": "y - 1", "y": 3})).metrics["value"] == value


def test_a_share_of_a_table_s_rows(write):
    write("plan,left / a,yes / a,no / a,no / a,no / a, / b,yes", "past.csv")
    text = (
        "chance: Customer / outcomes: /   Leaves: {payoff: 0, p: {share: left=yes, of: past.csv, "
        "where: plan=a}} /   Stays: {p: the rest, payoff: 100}"
    )
    result = ob.decide(write(text, "t.yaml"))
    assert result.metrics["value"] == 75
    assert "1 of 4 rows" in result.notes[0]
    with pytest.raises(ob.InputError, match=r"no row of past\.csv has left=yess"):
        ob.decide(write(text.replace("=yes", "=yess"), "t.yaml"))


def test_draws_follow_their_distribution():
    result = ob.decide(sure("x - 100", variables={"x": {"normal": [150, 50]}}))
    risk = result.tables["risk"].row(0, named=True)
    assert risk["expected_value"] == pytest.approx(50)
    assert risk["deviation"] == pytest.approx(50, rel=1e-3)
    assert risk["chance_of_loss"] == pytest.approx(0.1587, abs=1e-3)
    assert risk["worst_5%"] == pytest.approx(50 - 1.645 * 50, abs=0.1)


@pytest.mark.parametrize(
    ("shape", "mean", "deviation"),
    [
        ({"uniform": [2, 8]}, 5, 3**0.5),
        ({"triangular": [0, 3, 9]}, 4, 3.5**0.5),
        ({"lognormal": [10, 2]}, 10, 2),
    ],
)
def test_other_distributions(shape, mean, deviation):
    risk = ob.decide(sure({"payoff": shape})).tables["risk"]
    assert risk["expected_value", "deviation"].row(0) == pytest.approx((mean, deviation), rel=2e-3)


def test_a_decision_cannot_see_the_draws():
    tree = {"variables": {"x": {"normal": [1, 50]}}, "options": {"Up": "x", "Down": "-x"}}
    assert ob.decide(tree).metrics["value"] == pytest.approx(1)


def test_the_newsvendor():
    options = {f"Order {q}": f"10 * min(demand, {q}) - {6 * q}" for q in (50, 80, 100)}
    result = ob.decide({"variables": {"demand": {"uniform": [0, 200]}}, "options": options})
    informed = sum(
        max(10 * min(demand + 0.5, q) - 6 * q for q in (50, 80, 100)) for demand in range(200)
    )
    assert result.metrics == {
        "choice": "Order 80",
        "value": pytest.approx(160),
        "evpi": pytest.approx(informed / 200 - 160),
    }
    assert "The choice flips to Order 100 if demand is known to be above 92." in result.findings


def test_amounts_that_cancel_make_a_tie():
    tree = gamble((0.5, "x + 10"), (0.5, "x - 10"), variables={"x": {"normal": [0, 1000]}})
    tree["options"]["Stop"] = 0
    assert ob.decide(tree).findings[0] == "Bet and Stop tie, with an expected value of 0."


def test_a_flip_on_a_curve():
    result = ob.decide({"variables": {"x": 2}, "options": {"A": "100/x", "B": 40}})
    assert result.tables["flips"].filter(input="x")["flips_at"].item() == pytest.approx(2.5)


def test_one_event_however_it_is_written():
    a = {"Up": {"p": 0.6, "payoff": 50}, "Down": {"p": 0.4, "payoff": 30}}
    b = {"down": {"p": "the rest", "payoff": -40}, "up": {"p": "60%", "payoff": 100}}
    tree = {"options": {"A": {"chance": "M", "outcomes": a}, "B": {"chance": "M", "outcomes": b}}}
    assert ob.decide(tree).metrics["evpi"] == 28
    assert ob.decide(tree, set={"Up": "0.9"}).metrics["value"] == 86


def launch(price=24, success=0.55):
    return (success + (1 - success) / 5) * 70_000 * (price - 15) / 1.08**2 - 250_000


def test_sensitivity_against_the_formula():
    result, license = ob.decide(EXAMPLES / "launch.yaml", vary=["price", "success"]), 70_000 / 1.08
    flips = dict(result.tables["flips"]["input", "flips_at"].rows())
    assert result.metrics["value"] == pytest.approx(launch())
    assert launch(price=flips["price"]) == pytest.approx(license)
    assert launch(success=flips["success"]) == pytest.approx(license)
    bar = result.tables["tornado"].filter(input="price")
    assert bar["value_at_low", "value_at_high"].row(0) == pytest.approx((license, launch(27)))
    for price, success, choice, value in result.tables["two_way"].rows():
        assert value == pytest.approx(max(launch(price, success), license))
        assert choice == ("Launch" if launch(price, success) > license else "License")
    margin = ob.decide(EXAMPLES / "launch.yaml", set={"margin": "15"})
    assert margin.metrics["value"] == pytest.approx(launch(30))
    changed = ob.decide(EXAMPLES / "launch.yaml", set={"price": "30"})
    assert changed.metrics["value"] == pytest.approx(launch(30))


def test_perfect_information_against_every_way_that_chances_fall():
    events = [((0.6, 0), (0.4, 1))] * 2 + [((0.8, 3e6), (0.2, 7e5)), ((0.3, 2.3e6), (0.7, 1e6))]
    informed = 0
    for way in itertools.product(*events):
        chances, (now, later, built, developed) = zip(*way, strict=True)
        land = (max(built - 8e5, 4.5e5), max(developed - 6e5, 2.1e5))[later] - 2e5
        informed += math.prod(chances) * max((2e6, 225e3)[now] - 8e5, land)
    assert ob.decide(EXAMPLES / "land.yaml").metrics["evpi"] == pytest.approx(informed - 1_160_000)


def test_the_page_draws_every_chart_and_keeps_names_as_text():
    tree = {"options": {"<script>x</script>": gamble((0.5, 9), (0.5, 0)), "Stay": 4}}
    page = ob.decide(tree, steps=True).to_html()
    assert "<script>x" not in page
    assert len(re.findall("<svg", page)) >= 4
