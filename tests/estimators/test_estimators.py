import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import orebody as ob
from orebody.estimators import (
    EquationClassifier,
    EquationRegressor,
    ModelClassifier,
    ModelRegressor,
    TreeClassifier,
    TreeRegressor,
)
from tests.mining.tables import awkward_table

ESTIMATORS = [
    *map(TreeClassifier, ["cart", "c45", "chaid", "id3", "errors"]),
    *map(TreeRegressor, ["cart", "chaid"]),
    EquationClassifier(),
    EquationRegressor(),
    *map(ModelClassifier, ["bayes", "genetic", "knn", "pnn", "rbf", "svm", "mlp", "boost"]),
    *map(ModelRegressor, ["linear", "knn", "svm"]),
    ModelClassifier(trees=10),
    ModelRegressor(trees=10),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_it_passes_scikit_learns_checks(estimator):
    draws_rows = (
        isinstance(estimator, ModelClassifier | ModelRegressor) and estimator.method != "bayes"
    )
    expected = {"check_sample_weight_equivalence_on_dense_data": "It draws rows at random."}
    results = check_estimator(
        estimator,
        expected_failed_checks=expected if draws_rows else None,
        on_fail=None,
        on_skip=None,
    )
    assert len(results) > 50
    assert {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    } == {}


@pytest.mark.parametrize("as_pandas", [False, True])
def test_a_frame_with_categories_gives_the_tree_that_the_analysis_does(as_pandas):
    frame = awkward_table(1, 400).drop("flat")
    x = frame.drop("y").to_pandas() if as_pandas else frame.drop("y")
    estimator = TreeClassifier("c45").fit(x, frame["y"].to_numpy())
    result = ob.tree(frame, target="y", method="c45")
    assert estimator.rules_.equals(result.tables["rules"])
    assert np.allclose(estimator.predict_proba(x), result.model.predict(frame).select("^prob.*$"))
    search = GridSearchCV(TreeClassifier(), {"max_depth": [0, 4]}, cv=3).fit(
        x, frame["y"].to_numpy()
    )
    assert search.best_params_ == {"max_depth": 4}
