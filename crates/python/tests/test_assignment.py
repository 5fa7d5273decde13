"""A fitted attribute that is changed either takes effect or raises."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import karush


@pytest.mark.parametrize("classes", [2, 3])
def test_a_linear_classifier_uses_the_weights_that_it_shows(classes, iris, tmp_path):
    X, y = iris[0], np.array(["c", "a", "b"])[iris[1] % classes]
    model = karush.LinearSVC().fit(X, y)
    w, b, iterations = -model.coef_, model.intercept_ + 1, model.summary_[0].iterations
    model.coef_ = w.copy()
    model.intercept_ += 1
    copy = pickle.loads(pickle.dumps(model))
    model.save(tmp_path / "m.json")
    for each in (model, copy, karush.load(tmp_path / "m.json"), model.to_sklearn()):
        assert_allclose(each.decision_function(X), (X @ w.T + b).squeeze(), atol=1e-12)
    assert_allclose(model.margin_, 1 / np.linalg.norm(w, axis=1))
    assert copy.summary_[0].iterations == iterations

    model.coef_[:, 0] = w[:, 0] = 0
    assert_allclose(model.decision_function(X), (X @ w.T + b).squeeze(), atol=1e-12)
    assert model.fit(X, y).score(X, y) > 0.7


def test_a_linear_regression_takes_a_vector_and_a_number():
    model = karush.LinearSVR().fit([[0, 1], [1, 0]], [0, 1])
    model.coef_, model.intercept_ = [2, 3], 1
    assert model.predict([[1, 10]]) == [33]
    for wrong, cause in [([1, 2, 3], "must have the shape"), ([np.nan, 1], "coef_ must be finite")]:
        model.coef_ = wrong
        with pytest.raises(ValueError, match=cause):
            model.predict([[1, 10]])


@pytest.mark.parametrize("name", ["coef_", "intercept_", "dual_coef_", "support_vectors_"])
@pytest.mark.parametrize("kind", [karush.SVC, karush.SVR, karush.OneClassSVM])
def test_a_kernel_machine_refuses(kind, name, iris):
    model = kind(kernel="linear").fit(*iris)
    with pytest.raises(AttributeError, match=f"{name} cannot be assigned"):
        setattr(model, name, -getattr(model, name))
    with pytest.raises(ValueError, match="read-only"):
        getattr(model, name)[0] = 0
