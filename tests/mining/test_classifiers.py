"""`train` against published answers, naive twins, and the scikit-learn models that it copies."""

import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.datasets import make_moons
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import orebody as ob
from orebody.mining.classifiers.methods import METHODS
from tests.support import EXAMPLES

FOR_CLASSES = [name for name in METHODS if METHODS[name].takes != "amounts" and name != "baseline"]
FOR_AMOUNTS = [name for name in METHODS if METHODS[name].takes != "classes" and name != "baseline"]


def train(data, method, target="y", **options):
    return ob.train(data, target=target, method=method, **{"validate": "none"} | options)


def estimates(result, rows):
    found = result.model.predict(rows)
    return found.select(
        "prediction" if result.model.goal.is_amount else "^probability.*$"
    ).to_numpy()


def numbers(classes, rows=150, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3)) * [1, 2, 3] + [0, 5, -5]
    score = x[:, 0] + np.sin(x[:, 1]) + rng.normal(size=rows) / 2
    y = (
        np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))
        if classes
        else score
    )
    return x, y, pl.DataFrame(x, orient="row").with_columns(y=y)


def planted(is_amount, rows=700):
    """The outcome follows `size`, on a large scale and with blanks, and one value of `kind`."""
    rng = np.random.default_rng(1)
    size, kind = rng.normal(size=rows), rng.integers(0, 4, rows)
    score = 2 * size + 2 * (kind == 2) + rng.normal(size=rows) / 3
    return pl.DataFrame(
        {
            "noise": rng.normal(size=rows) * 1e6,
            "size": pl.Series(size * 1e-3 + 1e4).scatter(np.arange(0, rows, 40), None),
            "kind": np.char.add("k", kind.astype(str)),
            "y": score * 100 if is_amount else np.where(score > 1, "yes", "no"),
        }
    )


@pytest.mark.parametrize(
    ("method", "is_amount"), [*((m, False) for m in FOR_CLASSES), *((m, True) for m in FOR_AMOUNTS)]
)
def test_each_method_finds_what_was_planted_and_says_so(method, is_amount):
    result = ob.train(planted(is_amount), target="y", method=method, split="70/30")
    assert result.metrics["r_squared" if is_amount else "auc"] > (0.75 if is_amount else 0.88)
    assert result.tables["permutation"]["name"][:2].to_list() == ["size", "kind"]
    curve = result.tables["dependence"].filter(name="size")["mean"]
    assert curve[-1] - curve[0] > (400 if is_amount else 0.6)
    row = result.model.predict([{"noise": 0, "size": 10_000.002, "kind": "k0"}], explain=True)
    assert row["prediction"][0] > 200 if is_amount else row["prediction"][0] == "yes"
    assert "size" in row["reason"][0]
    assert all(chart.to_dict(validate=False) for chart in result.charts.values())


@pytest.mark.parametrize("method", [m for m in FOR_CLASSES if m not in ("cart", "chaid", "c45")])
def test_an_unseen_category_gets_an_answer(write, method):
    rows = write("channel,y / web,yes / web,yes / web,yes / shop,no / shop,no")
    found = train(rows, method).model.predict([{"channel": "phone"}, {"channel": "shop"}])
    assert found["prediction"][0] == "yes"


def test_a_member_with_one_row_does_not_give_its_outcome_away():
    rng = np.random.default_rng(0)
    x, store = rng.normal(size=900), np.char.add("s", rng.integers(0, 450, 900).astype(str))
    frame = pl.DataFrame({"x": x, "store": store, "y": x + rng.normal(size=900) > 0})
    result = ob.train(frame, target="y", method="boost", features=["x", "store"], folds=2)
    assert result.metrics["auc"] > 0.78  # x alone gives 0.83


def test_naive_bayes_has_wekas_confusion_on_vote(reference):
    weka = json.loads((reference / "expected/weka_naive_bayes.json").read_text())["results"]
    result = ob.train(reference / "arff/vote.arff", target="Class", method="bayes")
    counts = result.tables["training_confusion"]["count"].to_numpy().reshape(2, 2)
    assert counts.tolist() == weka["arff/vote.arff"]["train"]["confusion"]
    assert result.metrics["train_correct"] == 393


def test_naive_bayes_shows_the_textbooks_tables(command):
    result = train(EXAMPLES / "weather.csv", "bayes", "Play", laplace=False)
    day = [{"Outlook": "Sunny", "Temp": "Cool", "Humidity": "High", "Windy": True}]
    no, yes = 3 / 5 * 1 / 5 * 4 / 5 * 3 / 5 * 5 / 14, 2 / 9 * 3 / 9 * 3 / 9 * 3 / 9 * 9 / 14
    assert result.model.predict(day)["probability_No"][0] == pytest.approx(no / (no + yes))
    shown = command(
        "train", EXAMPLES / "weather.csv", "--target", "Play", "--method", "bayes", "--steps"
    )
    assert "P(Outlook | Play)" in shown
    assert "4/8 = 0.500   3/12 = 0.250" in shown


def test_naive_bayes_on_numbers_with_blanks():
    x, y, frame = numbers(3)
    x[::7, 0] = np.nan
    frame = frame.with_columns(column_0=pl.Series(x[:, 0], nan_to_null=True))
    curves = [norm(np.nanmean(x[y == c], 0), np.nanstd(x[y == c], 0, ddof=1)) for c in range(3)]
    chances = np.array([np.nanprod(each.pdf(x), axis=1) for each in curves]).T * (
        np.bincount(y) + 1
    )
    assert estimates(train(frame, "bayes"), frame) == pytest.approx(
        chances / chances.sum(1, keepdims=True)
    )


@pytest.mark.parametrize("classes", [3, 0])
@pytest.mark.parametrize("scale", ["standard", "range", "none"])
def test_neighbors_and_bells_against_every_distance(scale, classes):
    (x, y, frame), (new, _, new_frame) = numbers(classes), numbers(classes, 30, 1)
    spread = {"standard": x.std(axis=0), "range": np.ptp(x, axis=0), "none": 1}[scale]
    distances = np.linalg.norm((new[:, None] - x) / spread, axis=2)
    targets, nearest = np.eye(classes)[y] if classes else y[:, None], distances.argsort()[:, :5]
    result = train(frame, "knn", neighbors=5, scale=scale)
    assert estimates(result, new_frame) == pytest.approx(targets[nearest].mean(axis=1))
    reason = result.model.predict(new_frame[:1], explain=True)["reason"][0]
    assert reason.startswith(f"nearest to training rows {nearest[0, 0] + 1} (")
    votes = np.exp(-(distances**2) / (2 * 0.7**2))
    result = train(frame, "pnn", bandwidth=0.7, scale=scale)
    assert estimates(result, new_frame) == pytest.approx(
        votes @ targets / votes.sum(1, keepdims=True)
    )


def test_rows_as_near_as_the_last_neighbor_all_vote():
    frame = pl.DataFrame({"x": [1.5, -1.5, -1.5, 9.5, 12.5], "y": list("abbaa")})
    for rows in (frame, frame.reverse()):
        assert estimates(train(rows, "knn", neighbors=1), [{"x": 0}])[0] == pytest.approx(
            [1 / 3, 2 / 3]
        )


@pytest.fixture
def fits_of(monkeypatch):
    """Records each scikit-learn model of a kind as it is fitted, with the matrix that it got."""

    def watch(kind, name="fit"):
        fits, original = [], getattr(kind, name)

        def recording(self, x, *others, **named):
            fits.append((self, x))
            return original(self, x, *others, **named)

        monkeypatch.setattr(kind, name, recording)
        return fits

    return watch


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("classes", [2, 4, 0])
def test_a_machine_answers_as_scikit_learn_does(kernel, classes):
    x, y, frame = numbers(classes)
    own = {} if kernel == "linear" else {"bandwidth": 2}
    result = train(frame, "svm", kernel=kernel, margin_cost=3, **own)
    x, shape = (
        (x - x.mean(axis=0)) / x.std(axis=0),
        {"kernel": kernel, "C": 3, "gamma": 1 / 8, "coef0": 1},
    )
    found = result.model.predict(frame)["prediction"].to_numpy()
    if not classes:
        expected = SVR(**shape).fit(x, (y - y.mean()) / y.std()).predict(x) * y.std() + y.mean()
        assert found == pytest.approx(expected, abs=0.01)
        return
    peer = SVC(**shape).fit(x, y)
    is_clear = (
        np.ones(len(x), bool) if classes == 2 else peer.decision_function(x).max(axis=1) > 2.5
    )
    assert is_clear.mean() > 0.9
    assert (found == peer.predict(x))[is_clear].all()
    assert result.metrics["support_vectors"] == len(peer.support_)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_linear_machine_on_many_rows(fits_of, classes):
    fits, (_, _, frame) = fits_of(LinearSVC), numbers(classes, 3500)
    found = train(frame, "svm", kernel="linear", scale="range", margin_cost=1).model.predict(frame)
    assert (found["prediction"].to_numpy() == fits[-1][0].predict(fits[-1][1])).all()


def test_the_margin_is_drawn_through_the_support_vectors():
    frame = pl.DataFrame(
        {"a": [0.0, 1, 1, 3, 3, 4.5], "b": [0.0, 1, -1, 1, -1, 0.5], "y": list("nnnppp")}
    )
    result = train(
        frame, "svm", kernel="linear", scale="none", margin_cost=1000, boundary=["a", "b"]
    )
    *_, rings, lines = (layer.data.values for layer in result.charts["boundary"].layer)
    assert {row["x"] for row in rings} == {1, 3}
    assert {(round(row["x"], 2), row["is_main"]) for row in lines} == {
        (1, False),
        (2, True),
        (3, False),
    }


@pytest.mark.parametrize("classes", [2, 3, 0])
def test_ensembles_answer_as_scikit_learns_trees_do(fits_of, classes):
    _, y, frame = numbers(classes)

    def answers(peer, x):
        return peer.predict_proba(x) if classes else peer.predict(x)[:, None] * y.std() + y.mean()

    fits = fits_of(DecisionTreeClassifier if classes else DecisionTreeRegressor)
    found = estimates(train(frame, "forest", trees=7), frame)
    assert len(fits) == 7
    assert found == pytest.approx(np.mean([answers(*each) for each in fits], axis=0))
    fits = fits_of(HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)
    found = estimates(train(frame, "boost"), frame)
    assert found == pytest.approx(answers(*fits[-1]))


@pytest.mark.parametrize("classes", [2, 3, 0])
def test_a_network_answers_as_scikit_learns_does(fits_of, monkeypatch, classes):
    monkeypatch.setattr("orebody.mining.classifiers.layers._MOST_EPOCHS", 3)
    fits, (_, y, frame) = (
        fits_of(MLPClassifier if classes else MLPRegressor, "partial_fit"),
        numbers(classes, 40),
    )
    result = train(frame, "mlp", hidden=[5, 4], scale="range")
    assert result.model.fitted.learned.tuning.chosen == len(fits)
    peer, x = fits[-1]
    expected = peer.predict_proba(x) if classes else peer.predict(x)[:, None] * y.std() + y.mean()
    assert estimates(result, frame) == pytest.approx(expected)


def test_a_network_learns_exclusive_or_and_stops_early_on_noise(write):
    assert (
        train(write("a,b,y / 0,0,0 / 0,1,1 / 1,0,1 / 1,1,0"), "mlp").metrics["train_correct"] == 4
    )
    frame = numbers(2, 600)[2].with_columns(pl.col("y").shuffle(0))
    curve = train(frame, "mlp").tables["tuning"]
    assert curve["held_out_loss"].arg_min() < curve.height - 1 < 100


@pytest.mark.parametrize("method", ["svm", "rbf", "pnn", "knn", "mlp"])
def test_a_curved_boundary(method):
    x, y = make_moons(400, noise=0.1, random_state=0)
    frame = pl.DataFrame(x, orient="row").with_columns(y=y)
    assert ob.train(frame, target="y", method=method, split="75/25").metrics["accuracy"] > 0.96


def test_evolution_finds_planted_rules_and_none_in_noise():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.integers(0, 10, 2000) for name in "abcdef"})
    frame = frame.with_columns(y=((pl.col("a") > 6) & (pl.col("b") <= 3)) | (pl.col("c") > 8))
    result = train(frame, "genetic")
    assert set(result.tables["rules"]["condition"]) == {"a > 6 and b ≤ 3", "c > 8", "otherwise"}
    assert result.metrics["train_correct"] == 2000
    shuffled = train(frame.with_columns(pl.col("y").shuffle(0)), "genetic")
    assert shuffled.tables["rules"]["condition"].to_list() == ["always"]


@pytest.mark.parametrize("method", ["knn", "cart"])
def test_evolution_chooses_the_columns_for_any_method(method):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.normal(size=700) for name in "abcdefg"})
    result = train(
        frame.with_columns(y=(pl.col("b") > 0) & (pl.col("f") > -0.5)), method, select="genetic"
    )
    assert "Of 7 columns, the search kept b and f." in result.findings


def test_a_run_of_hours_is_refused_with_a_sample_that_works():
    frame = numbers(2, 600_000)[2]
    with pytest.raises(ob.LimitError, match=r"about \d+ hours. With --sample \d+ it"):
        ob.train(frame, target="y", method="svm")
    result = train(frame[:5000], "svm", sample=300)
    assert "It learned from a random 300 of the 5,000 rows." in result.notes
    assert result.metrics["support_vectors"] <= 300


def test_costs_and_weights_move_the_answers():
    frame = planted(False).with_columns(times=pl.when(y="yes").then(20).otherwise(1))

    def said(method, **options):
        model = train(frame, method, features=["noise", "kind"], **options).model
        return Counter(model.predict(frame)["prediction"])["yes"]

    for method in ("bayes", "genetic", "knn", "pnn", "rbf", "svm", "mlp", "forest", "boost"):
        assert (
            min(said(method, error_cost={"yes": 20}), said(method, weight="times"))
            > said(method) + 150
        )


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("bayes", {}, "is an amount, and bayes is for classes"),
        ("linear", {"bins": 2}, "holds classes"),
        ("forest", {"neighbors": 3}, "--neighbors is for --method knn, not forest"),
        ("svm", {"kernel": "linear", "bandwidth": 1}, "has no --bandwidth"),
        ("rbf", {"hidden": [3, 3]}, "one hidden layer"),
    ],
)
def test_a_wrong_call_is_explained(method, options, message):
    with pytest.raises(ob.InputError, match=message):
        train(EXAMPLES / "houses.csv", method, "Price", **options)
