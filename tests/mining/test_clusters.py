"""Segments against textbook answers, Weka, scikit-learn, SciPy and planted groups."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score, silhouette_score

import orebody as ob
from orebody.mining.clusters.choice import agreement
from tests.support import EXAMPLES

METHODS = ["kmeans", "hierarchical", "density", "demographic", "som", "art"]


def labels(result):
    return result.tables["assignments"]["cluster"].to_numpy()


def planted(seed, rows=300):
    """Three groups in two numbers and a category, beside an identifier and some blanks."""
    rng = np.random.default_rng(seed)
    group = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    plan = np.where(rng.random(rows) < 0.95, group, rng.integers(0, 3, rows))
    frame = pl.DataFrame(
        {
            "customer_id": range(1000, 1000 + rows),
            "age": np.array([25, 45, 65])[group] + rng.normal(0, 2, rows),
            "spend": np.array([2000, 9000, 4000])[group] + rng.normal(0, 250, rows),
            "plan": np.array(["basic", "gold", "senior"])[plan],
        }
    )
    return frame.with_columns(frame["age"].scatter([3, 70], None)), group


@pytest.mark.parametrize(("k", "sse"), [(1, 59.7), (2, 28.7619), (3, 13.6667)])
def test_the_best_sums_of_squares_of_the_textbooks_points(k, sse):
    for seed in range(3):
        result = ob.cluster(EXAMPLES / "points.csv", k=k, scale="none", seed=seed)
        assert result.metrics["sse"] == pytest.approx(sse, abs=1e-4)
    centers = result.tables["centers"]
    if k == 2:
        assert centers["size"].to_list() == [7, 3]
    if k == 3:
        expected = np.array([(2.667, 4.667), (5, 6.5), (6.333, 2.667)])
        assert centers["X", "Y"].sort("X").to_numpy() == pytest.approx(expected, abs=1e-3)


def test_the_textbooks_ages_and_incomes_from_given_starts(write, command):
    start = write("income,age / 20,30 / 40,40")
    for how in (["--init", start], ["--start-row", 2, "--start-row", 5]):
        found = command.json("cluster", EXAMPLES / "age_income.csv", "--scale", "none", *how)
        assert [row["cluster"] for row in found["tables"]["assignments"]] == [1, 1, 1, 2, 2, 2]
        centers = [row[name] for row in found["tables"]["centers"] for name in ("Age", "Income")]
        assert centers == pytest.approx([80 / 3, 20, 125 / 3, 40])
        assert found["metrics"]["sse"] == pytest.approx(1300 / 3)


@pytest.mark.parametrize("name", ["shirts.csv", "customers.csv"])
def test_the_textbooks_open_questions_get_a_brief(name):
    result = ob.cluster(EXAMPLES / name)
    assert 2 <= result.metrics["k"] <= 4
    assert result.metrics["has_groups"] is None
    assert "Customer" not in result.tables["centers"].columns
    assert result.tables["segments"]["name"].is_unique().all()


def test_centers_are_the_means_of_their_labels():
    result = ob.cluster(pl.DataFrame({"x": [0, 2, 3, 10]}), scale="none", init=[0, 2], steps=True)
    assert result.tables["centers"]["x"].to_list() == pytest.approx([5 / 3, 10])
    assert labels(result).tolist() == [1, 1, 1, 2]
    passes = [step.table["x"].to_list() for step in result.steps if step.title.startswith("Pass")]
    assert np.array(passes) == pytest.approx(np.array([[0, 2], [0, 5], [1, 6.5], [5 / 3, 10]]))


@pytest.mark.parametrize("offset", [20_000, 1e12])
def test_an_offset_costs_no_distance(offset):
    frame = pl.DataFrame({"x": [offset, offset + 1]})
    assert ob.cluster(frame, k=1, scale="none").metrics["sse"] == 0.5
    merges = ob.cluster(frame, k=2, scale="none", method="hierarchical").tables["merges"]
    assert merges["distance"].to_list() == [1]


@pytest.mark.parametrize(("kind", "ignore"), [("with_class", []), ("without_class", ["Class"])])
def test_it_does_no_worse_than_weka(reference, kind, ignore):
    weka = json.loads((reference / "expected/weka_kmeans.json").read_text())["results"][kind]
    result = ob.cluster(reference / weka["file"], k=2, scale="range", ignore=ignore)
    assert result.metrics["sse"] <= weka["sse"] + 1e-9
    assert sorted(result.tables["centers"]["size"]) == weka["sizes"]


@pytest.mark.parametrize(
    ("rows", "width", "k", "offset"), [(500, 3, 7, 0), (140_000, 5, 9, 1e7), (9000, 37, 20, 0)]
)
def test_bounds_and_screening_change_no_label(rows, width, k, offset):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(k, width))[rng.integers(0, k, rows)] + rng.normal(size=(rows, width))
    peer = KMeans(k, init=x[:k], n_init=1, tol=0, max_iter=1000).fit(x)
    result = ob.cluster(pl.DataFrame(x + offset), scale="none", init=x[:k] + offset)
    assert (labels(result) == peer.labels_ + 1).all()
    assert result.metrics["sse"] == pytest.approx(peer.inertia_)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_each_row_is_with_its_nearest_center_and_each_center_is_its_rows_mean(distance):
    frame = planted(1)[0].drop("customer_id").fill_null(40)
    result = ob.cluster(frame, k=4, scale="range", distance=distance)
    rows, centers = result.tables["assignments"], result.tables["centers"]
    means = rows.group_by("cluster").agg(pl.mean("age", "spend")).sort("cluster")
    assert centers[:, :3].to_numpy() == pytest.approx(means.to_numpy())
    x, c = (each["age", "spend"].to_numpy() for each in (rows, centers))
    gaps = np.abs(x[:, None] - c) / np.ptp(x, axis=0)
    differs = rows["plan"].to_numpy()[:, None] != centers["plan"].to_numpy()
    costs = (gaps ** (2 if distance == "euclidean" else 1)).sum(axis=2) + differs
    assert (costs.argmin(axis=1) + 1 == labels(result)).all()


def test_an_empty_cluster_is_refilled_and_too_many_are_refused():
    frame = pl.DataFrame({"x": [0, 0, 1, 1, 9]})
    result = ob.cluster(frame, scale="none", init=[0, 100, 200])
    assert sorted(result.tables["centers"]["x"]) == [0, 1, 9]
    with pytest.raises(ob.InputError, match="fewer than 4 different rows"):
        ob.cluster(frame, k=4)


@pytest.mark.parametrize("way", ["ward", "single", "complete", "average"])
def test_merging_agrees_with_scipy(way):
    x = np.random.default_rng(2).normal(size=(60, 3))
    result = ob.cluster(pl.DataFrame(x), method="hierarchical", linkage=way, k=5, scale="none")
    assert adjusted_rand_score(labels(result), fcluster(linkage(x, way), 5, "maxclust")) == 1


def test_density_follows_rings_and_leaves_out_strays():
    x, ring = make_circles(600, factor=0.4, noise=0.04, random_state=0)
    frame = pl.DataFrame(np.vstack([x, [[4, 4]]]))
    found = labels(result := ob.cluster(frame, method="density"))
    assert (adjusted_rand_score(ring, found[:-1]), found[-1]) == (1, 0)
    assert result.metrics["has_groups"]
    ours = labels(ob.cluster(frame, method="density", radius=0.09, min_points=6, scale="none"))
    peer = DBSCAN(0.09, min_samples=6).fit(frame.to_numpy())
    assert ((ours == 0) == (peer.labels_ < 0)).all()
    cores = peer.core_sample_indices_
    assert adjusted_rand_score(ours[cores], peer.labels_[cores]) == 1


def test_no_row_would_gain_votes_by_moving():
    rng = np.random.default_rng(3)
    kinds = rng.integers(0, 3, (3, 8))[rng.integers(0, 3, 90)]
    codes = np.where(rng.random(kinds.shape) < 0.15, rng.integers(0, 3, kinds.shape), kinds)
    frame = pl.DataFrame(np.array(list("abc"))[codes])
    found = labels(ob.cluster(frame, method="demographic", agreement=0.5))
    votes = (codes[:, None] == codes).mean(axis=2) - 0.5
    totals = votes @ (found[:, None] == np.unique(found))
    assert totals[np.arange(90), found - 1] == pytest.approx(totals.max(axis=1))


def test_fuzzy_art_by_hand():
    """A box may span 1 - vigilance of the range: 0 to 3 fits in one, and 4 does not join it."""
    frame = pl.DataFrame({"x": [0, 3, 4, 10, 6, 1]})
    assert labels(ob.cluster(frame, method="art", vigilance=0.7)).tolist() == [1, 1, 2, 3, 2, 1]


def test_neighbors_on_the_map_are_alike():
    x = np.random.default_rng(4).random((800, 2))
    units = ob.cluster(pl.DataFrame(x), method="som", grid=6, k=2).tables["units"].to_numpy()
    apart = [
        np.linalg.norm(each[:, None] - each, axis=2).ravel()
        for each in (units[:, :2], units[:, 4:])
    ]
    assert np.corrcoef(apart)[0, 1] > 0.95


@pytest.mark.parametrize("method", [*METHODS, "top-down"])
def test_planted_groups_are_found_and_a_saved_model_places_new_rows(method, tmp_path):
    (frame, group), (new, new_group) = planted(5), planted(6)
    options = {"method": "hierarchical", "top_down": True} if "-" in method else {"method": method}
    features = ["age", "spend"] if method in ("density", "art") else []
    result = ob.cluster(frame, **options, features=features, save=tmp_path / "s.model")
    assert (result.metrics["k"], result.metrics["has_groups"]) == (3, True)
    assert adjusted_rand_score(group, labels(result)) > 0.95
    model = ob.load_model(tmp_path / "s.model")
    assert (model.predict(frame)["prediction"].to_numpy() == labels(result)).all()
    assert adjusted_rand_score(new_group, model.predict(new[:, ::-1])["prediction"]) > 0.9
    assert all(chart.to_dict(validate=False) for chart in result.charts.values())


def test_the_brief_is_true():
    frame, _ = planted(7)
    result = ob.cluster(frame.drop_nulls(), ignore="plan")
    first, rows = result.tables["segments"].row(0, named=True), result.tables["assignments"]
    assert set(first["name"].lower().split(", ")) == {"low age", "low spend"}
    meets = rows.sql(f"SELECT * FROM self WHERE {first['rule'].replace('≤', '<=')}")
    inside = (meets["cluster"] == 1).sum()
    assert (first["coverage"], first["purity"]) == (inside / first["size"], inside / len(meets))
    x = rows["age", "spend"].to_numpy()
    assert result.metrics["silhouette"] == pytest.approx(
        silhouette_score(x / x.std(0), labels(result))
    )
    other = np.arange(len(x)) % 4 * (x[:, 0] > 30)
    assert agreement(labels(result), other) == pytest.approx(
        adjusted_rand_score(labels(result), other)
    )


@pytest.mark.parametrize("shape", ["normal", "uniform", "lognormal", "poisson"])
def test_one_cloud_has_no_real_groups(shape):
    rng = np.random.default_rng(8)
    frame = pl.DataFrame(getattr(rng, shape)(size=(400, 3)))
    result = ob.cluster(frame.with_columns(side=rng.choice(["a", "b"], 400)))
    assert result.metrics["has_groups"] is False
    assert "no real groups" in result.findings[0]


def test_a_group_that_scaling_stretches_is_not_cut():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(600, 2)) + np.outer(rng.random(600) < 0.3, [7, 0])
    assert ob.cluster(pl.DataFrame(x)).metrics["k"] == 2


def test_what_does_not_apply_to_segments_is_refused(tmp_path):
    frame = planted(9)[0]
    model = ob.cluster(frame, k=3, method="hierarchical").model
    assert "the model assigns" in ob.predict(model, frame, explain=True).findings[0]
    assert ob.evaluate(frame, model=model).metrics["shifted_columns"] == 0
    refusals = {
        "found by k-means": lambda: ob.export(model),
        "segments have neither": lambda: ob.predict(model, frame, top=3),
        "no right answer": lambda: ob.retrain(model, frame),
        "finds its own number": lambda: ob.cluster(frame, method="density", k=2),
        "lack 'spend' and 'plan'": lambda: ob.cluster(frame, init=frame[:2, :2]),
    }
    for words, call in refusals.items():
        with pytest.raises(ob.InputError, match=words):
            call()
    stored = json.loads(model.save(tmp_path / "s.model").read_text())
    stored["learned"]["assigner"]["points"]["shape"] = [450, 2]
    (tmp_path / "s.model").write_text(json.dumps(stored))
    with pytest.raises(ob.InputError, match="damaged"):
        ob.load_model(tmp_path / "s.model")


def test_a_typo_does_not_squeeze_its_columns_scale():
    corners = np.repeat([[0, 0], [10, 0], [0, 10]], 100, axis=0)
    x = np.vstack([corners + np.random.default_rng(0).normal(size=(300, 2)), [[999, 5]]])
    assert sorted(ob.cluster(pl.DataFrame(x)).tables["centers"]["size"]) == [1, 100, 100, 100]
