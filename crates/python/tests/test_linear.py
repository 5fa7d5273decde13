"""`LinearSVC` and `LinearSVR`, beside scikit-learn's."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import estimator_checks_generator

import karush

NAMES = ["LinearSVC", "LinearSVR"]


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(estimator, check, id=f"{name}-{check.func.__name__}")
        for name in NAMES
        for estimator, check in estimator_checks_generator(getattr(karush, name)())
    ],
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults(name):
    expected = getattr(svm, name)().get_params() | {"backend": "auto", "threads": None}
    expected |= {"warm_start": False} | ({"probability": False} if name == "LinearSVC" else {})
    assert getattr(karush, name)().get_params() == expected


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("name", "data", "parameters"),
    [
        ("LinearSVC", "wine", {"loss": "hinge"}),
        ("LinearSVC", "wine", {"class_weight": "balanced"}),
        ("LinearSVC", "breast_cancer", {"class_weight": {0: 3}}),
        ("LinearSVR", "diabetes", {"epsilon": 0.1}),
        ("LinearSVR", "diabetes", {"loss": "squared_epsilon_insensitive"}),
    ],
)
def test_without_an_intercept_the_problem_is_the_same(name, data, parameters, form):
    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    X, y = form(scale(X)), scale(y) if name == "LinearSVR" else y
    parameters = parameters | {"C": 0.1, "fit_intercept": False, "tol": 1e-9, "max_iter": 10**6}
    ours, theirs = (getattr(module, name)(**parameters).fit(X, y) for module in (karush, svm))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5, strict=True)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


def test_the_intercept_is_not_penalised(iris):
    X, y = iris
    near, far = (karush.LinearSVC().fit(X + shift, y) for shift in (0, 1000))
    assert_allclose(far.decision_function(X + 1000), near.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    "parameters", [{"penalty": "l0"}, {"multi_class": "crammer_singer"}, {"loss": "log"}]
)
def test_the_rest_is_refused_by_name(parameters, iris):
    [(name, value)] = parameters.items()
    with pytest.raises(ValueError, match=f"{name} must be .*, not '{value}'"):
        karush.LinearSVC(**parameters).fit(*iris)


@pytest.mark.parametrize("name", NAMES)
def test_files_and_pickles_hold_w_and_b_alone(name, tmp_path):
    X, y = datasets.make_blobs(3000, 5, cluster_std=9, random_state=0)
    model = getattr(karush, name)().fit(X, y)
    model.save(tmp_path / "model.json")
    assert max(len(pickle.dumps(model)), (tmp_path / "model.json").stat().st_size) < 2000
    loaded = karush.load(tmp_path / "model.json")
    assert (type(loaded), loaded.loss) == (type(model), model.loss)
    assert_array_equal(loaded.coef_, model.coef_)
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_max_iter_binds_a_wide_machine_and_not_a_narrow_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 1000))
    with pytest.warns(ConvergenceWarning):
        wide = karush.LinearSVC(loss="hinge", max_iter=1).fit(X, X[:, 0] + X[:, 1] ** 3 > 0)
    assert wide.n_iter_ == 1
    X = X[:900, :2]
    y = X[:, 0] > X[:, 1]
    assert karush.SVC(kernel="linear", C=np.inf, max_iter=3).fit(X, y).score(X, y) == 1


def test_max_iter_counts_every_round_of_a_nu_machine():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    with pytest.warns(ConvergenceWarning):
        model = karush.NuSVC(nu=0.2, max_iter=20).fit(X, X[:, 0] + rng.normal(size=3000) > 0)
    assert model.n_iter_ <= 20


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_l1_penalty_has_liblinears_weights_and_zeros(form):
    X, y = datasets.load_wine(return_X_y=True)
    common = {"penalty": "l1", "C": 0.05, "fit_intercept": False, "tol": 1e-9, "max_iter": 10**5}
    ours, theirs = (
        kind(**common).fit(form(scale(X)), y) for kind in (karush.LinearSVC, svm.LinearSVC)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert (ours.coef_ == 0).sum() > 10


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated_and_survive_a_file(penalty, classes, tmp_path):
    X, y = datasets.make_blobs(6000, centers=np.eye(3)[:classes] * 2, random_state=0)
    y = np.array(["c", "a", "b"])[y]
    model = karush.LinearSVC(penalty, probability=True, random_state=0).fit(X[::2], y[::2])
    p = model.predict_proba(X[1::2])
    assert_allclose(p.sum(axis=1), 1)
    assert abs(p.max(axis=1).mean() - (model.classes_[p.argmax(axis=1)] == y[1::2]).mean()) < 0.04
    model.save(tmp_path / "model.json")
    loaded = karush.load(tmp_path / "model.json")
    assert isinstance(loaded, karush.LinearSVC) and loaded.penalty == penalty
    assert_array_equal(loaded.predict_proba(X[1::2]), p)
    assert not hasattr(karush.LinearSVC(), "predict_proba")


def test_any_layout_of_the_rows_predicts_the_same():
    X, y = datasets.make_classification(9000, 30, n_informative=5, n_classes=3, random_state=0)
    model = karush.LinearSVC().fit(X, y)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    for rows in (X, np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], sparse.csr_array(X), wide):
        assert_allclose(
            model.decision_function(rows), X @ model.coef_.T + model.intercept_, atol=1e-12
        )
    X[8500, 7] = np.nan
    for rows in (X, np.asfortranarray(X), sparse.csr_array(X)):
        with pytest.raises(ValueError, match="row 8500: the feature in column 7 is NaN"):
            model.predict(rows)
