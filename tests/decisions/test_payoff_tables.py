import math
import random

import polars as pl
import pytest

import orebody as ob
from tests.support import EXAMPLES

ESTATE = EXAMPLES / "real_estate.csv"
GOOD = {"Good": "0.6"}


def choices(result):
    return dict(result.tables["criteria"]["criterion", "choice"].rows())


def test_the_textbook_without_probabilities():
    result = ob.decide(ESTATE, alpha=0.4)
    options = result.tables["options"]
    assert choices(result) == {
        "maximax": "Office",
        **dict.fromkeys(["maximin", "minimax regret", "hurwicz", "laplace"], "Apartment"),
    }
    assert options["minimax_regret"].to_list() == [50_000, 70_000, 70_000]
    assert options["hurwicz"].to_list() == [38_000, 16_000, 18_000]
    assert options["laplace"].to_list() == [40_000, 30_000, 20_000]
    assert options["dominated_by"].to_list() == [None, None, "Apartment"]
    assert result.metrics["value"] is None


def test_the_textbook_with_probabilities(command):
    result = ob.decide(ESTATE, probability=GOOD)
    options = result.tables["options"]
    assert result.metrics == {"choice": "Office", "value": 44_000, "evpi": 28_000}
    assert options["expected_value"].to_list() == [42_000, 44_000, 22_000]
    assert options["expected_opportunity_loss"].to_list() == [30_000, 28_000, 50_000]
    assert result.tables["flips"].row(0) == (
        "P(Good)",
        0.6,
        pytest.approx(7 / 12),
        "Apartment",
        "Office",
    )
    shown = command("decide", ESTATE, "--probability", "good=60%", "--steps")
    assert "0.6 × 100,000 + 0.4 × (-40,000)" in shown
    assert "Regret" in shown


@pytest.mark.parametrize(
    "text",
    [
        "Decision,Good,Poor / Apartment,50000,30000 / Office,100000,-40000 / Probability,0.6,0.4",
        'x;Good;Poor / Probability;60%;40% / Apartment;"$50,000";"$30,000" / '
        'Office;"$100,000";"($40,000)"',
        "x,Good,Poor / Apartment,50000,30000 / Office,100000,-40000 / P,3/5,the rest",
        "x,Good,Poor / Apartment,50000,30000 / Office,100000,-40000 / probability,,0.4",
        "Poor,Good,Plan,Remarks / 30000,50000,Apartment,seen / -40000,100000,Office, / .4,.6,P,",
        "No,x,Good,Poor,Total / 1,Apartment,50000,30000,80000 / 2,Office,100000,-40000,60000 / "
        ",Likelihood,0.6,0.4,1",
        "x,Good,Poor,Max,EMV / Apartment,50000,30000,50000,42000 / Office,100000,-40000,100000,"
        "44000 / P(state),0.6,0.4,, / Best,100000,30000,,",
        "x,G,P / Apartment,50000,30000 / Office,100000,-40000 / Prob.,0.6,0.4",
        "option,state,probability,payoff / Apartment,Good,0.6,50000 / Apartment,Poor,0.4,30000 / "
        "Office,Good,0.6,100000 / Office,Poor,0.4,-40000",
        "State,Probability,Apartment,Office / Good,0.6,50000,100000 / Poor,0.4,30000,-40000",
        "option,state,payoff / Apartment,Good,50000 / Apartment,Poor,30000 / Office,Good,100000 / "
        "Office,Poor,-40000 / Probability,Good,0.6 / Probability,Poor,0.4",
    ],
)
def test_however_the_table_is_laid_out(write, text):
    assert ob.decide(write(text)).metrics == {"choice": "Office", "value": 44_000, "evpi": 28_000}


def test_states_named_by_numbers(write):
    stock = write("Stock,10,20 / 10,50,50 / 20,0,100 / Probability,0.3,0.7")
    assert ob.decide(stock).metrics == {"choice": "20", "value": 70, "evpi": 15}


@pytest.mark.parametrize("seed", range(20))
def test_each_criterion_against_loops(seed):
    rng = random.Random(seed)
    states, minimize, alpha = rng.randint(2, 5), seed % 2 == 1, rng.random()
    rows = {f"o{at}": [rng.randint(-3, 6) for _ in range(states)] for at in range(4)}
    weights = [rng.randint(1, 5) for _ in range(states)]
    good, bad = (min, max) if minimize else (max, min)

    def regrets(row):
        return [abs(good(each[at] for each in rows.values()) - row[at]) for at in range(states)]

    def mean(row):
        return sum(map(math.prod, zip(row, weights, strict=True))) / sum(weights)

    scores = {
        "maximax": (good, good),
        "maximin": (bad, good),
        "minimax regret": (lambda row: max(regrets(row)), min),
        "hurwicz": (lambda row: alpha * good(row) + (1 - alpha) * bad(row), good),
        "laplace": (lambda row: sum(row) / states, good),
        "expected value": (mean, good),
        "expected opportunity loss": (lambda row: mean(regrets(row)), min),
    }
    names = [f"s{at}" for at in range(states)]
    result = ob.decide(
        pl.DataFrame([[name, *row] for name, row in rows.items()], ["o", *names], orient="row"),
        probability={
            name: f"{each}/{sum(weights)}" for name, each in zip(names, weights, strict=True)
        },
        alpha=alpha,
        minimize=minimize,
    )
    assert list(choices(result)) == list(scores)
    for name, choice, value in result.tables["criteria"].rows():
        score, pick = scores[name]
        best = pick(map(score, rows.values()))
        assert value == pytest.approx(best)
        assert choice == " or ".join(own for own in rows if score(rows[own]) == pytest.approx(best))
    assert result.metrics["evpi"] == pytest.approx(min(mean(regrets(row)) for row in rows.values()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,Up,Down / A,1, / B,2,3", "'A' has no payoff under 'Down'"),
        ("x,Up,Down / A,1,lots / B,2,3", "'A' has 'lots' under Down"),
        ("x,Up,Down / A,1,2 / A,2,3", "'A' names two rows"),
        ("x,Up,Down / A,10,20 / B,20,5 / Odds,0.6,0.4", "'Odds' could be"),
        ("x,Up,Down / A,1,2", "at least two options"),
        ("x,Up,Down / A,1,2 / B,2,3 / Probability,0.5,0.4", "add up to 0.9"),
        ("x,Up,Down / A,1,2 / B,2,3 / Probability,-0.2,1.2", "Up"),
    ],
)
def test_an_unsound_table_is_refused(write, text, cause):
    with pytest.raises(ob.InputError, match=cause):
        ob.decide(write(text))


@pytest.mark.parametrize("safe", [25, 30, 41, 50])
def test_a_flip_at_a_round_number(write, safe):
    table = write(f"x,Good,Poor / Risky,100,0 / Safe,{safe},{safe} / Probability,0.6,0.4")
    flips = dict(ob.decide(table).tables["flips"]["input", "flips_at"].rows())
    assert flips["P(Good)"] == safe / 100
    assert flips["payoff of Risky › Good"] == pytest.approx(safe / 0.6)


def test_states_may_be_named_best_average_and_worst(write):
    result = ob.decide(write("x,Best,Average,Worst / A,50,40,30 / B,90,45,0"))
    assert result.tables["regret"].columns == ["option", "Best", "Average", "Worst"]


def test_probabilities_from_past_rows(write):
    with pytest.raises(ob.InputError, match="each state once"):
        ob.decide(ESTATE, history=write("Economy,Years / Good,18 / Poor,2"))
    years = write("year,market / 1,good / 2,Poor / 3,Good / 4,Good / 5,Poor")
    assert ob.decide(ESTATE, history=years).metrics["value"] == 44_000


@pytest.mark.parametrize(
    ("options", "utility", "inverse"),
    [
        ({"risk_tolerance": 5e4}, lambda x: -math.exp(-x / 5e4), lambda u: -5e4 * math.log(-u)),
        ({"wealth": 6e4}, lambda x: math.log(x + 6e4), lambda u: math.exp(u) - 6e4),
        (
            {"utility": {"-40000": 0, "30000": 0.7, "100000": 0.84}},
            lambda x: min((x + 4e4) / 1e5, 0.7 + (x - 3e4) / 5e5),
            lambda u: max(u * 1e5 - 4e4, 3e4 + (u - 0.7) * 5e5),
        ),
    ],
)
def test_caution_turns_the_choice(options, utility, inverse):
    result = ob.decide(ESTATE, probability=GOOD, **options)
    payoffs = [(5e4, 3e4), (1e5, -4e4), (3e4, 1e4)]
    assert result.metrics["choice"] == "Apartment"
    assert result.tables["risk"]["certainty_equivalent"].to_list() == pytest.approx(
        [inverse(0.6 * utility(good) + 0.4 * utility(poor)) for good, poor in payoffs]
    )


def test_utility_at_its_edges():
    timid = ob.decide(ESTATE, probability=GOOD, risk_tolerance=1)
    assert timid.metrics["value"] == pytest.approx(30_000 - math.log(0.4))
    with pytest.raises(ob.InputError, match="Office › Poor can lose 40,000"):
        ob.decide(ESTATE, probability=GOOD, wealth=40_000)


def test_what_a_survey_is_worth():
    result = ob.decide(ESTATE, probability=GOOD, test=EXAMPLES / "survey.csv", test_cost=5000)
    posterior = result.tables["posterior"]
    assert posterior["probability"].to_list() == [0.52, 0.48]
    assert posterior["P(Good)"].to_list() == pytest.approx([0.48 / 0.52, 0.25])
    assert posterior["choice"].to_list() == ["Office", "Apartment"]
    assert result.metrics["evsi"] == 19_200
    assert "it gains 14,200" in " ".join(result.findings)


@pytest.mark.parametrize(("rows", "worth"), [("a,1,0 / b,0,1", 28_000), ("a,.3,.3 / b,.7,.7", 0)])
def test_a_perfect_test_and_a_useless_one(write, rows, worth):
    test = write(f"Result,Good,Poor / {rows}")
    assert ob.decide(ESTATE, probability=GOOD, test=test).metrics["evsi"] == worth


def test_what_a_model_is_worth(write, tmp_path):
    rng = random.Random(0)
    calls = [rng.randint(0, 9) for _ in range(600)]
    leaves = ["yes" if rng.random() < (0.8 if each > 6 else 0.1) else "no" for each in calls]
    trained = ob.tree(
        pl.DataFrame({"calls": calls, "churn": leaves}), target="churn", save=tmp_path / "m.model"
    )
    offers = write("Action,Churns,Stays / Offer,30,80 / Nothing,0,100")
    result = ob.decide(offers, model=tmp_path / "m.model", unit="customer")

    flagged = dict(trained.tables["confusion"].filter(predicted="yes")["actual", "count"].rows())
    gain = (30 * flagged["yes"] - 20 * flagged["no"]) / sum(trained.tables["confusion"]["count"])
    assert result.metrics["choice"] == "Nothing"
    assert result.metrics["evsi"] == pytest.approx(gain)
    assert f"This churn model is worth {gain:.2f} a customer" in " ".join(result.findings)
