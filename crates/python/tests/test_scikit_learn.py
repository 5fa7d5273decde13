"""Changing the import is the whole migration: scikit-learn's own estimators are the reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, datasets, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import (
    check_class_weight_classifiers,
    check_dataframe_column_names_consistency,
    check_sample_weight_equivalence_on_dense_data,
    check_sample_weight_equivalence_on_sparse_data,
    estimator_checks_generator,
)

import karush

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
KERNELS = [{"kernel": "rbf"}, {"kernel": "linear"}, {"kernel": "poly", "degree": 2, "coef0": 1}]
# scikit-learn keeps kernel values in single precision, which limits the agreement.
CLOSE = {"rtol": 1e-4, "atol": 1e-4}
# Each class of a pair must supply ν/2 of the pair's weight. These checks leave one class too little
# for the default ν = 0.5, so there is no ν-SVC to find.
WEIGHT_CHECKS = [
    check_sample_weight_equivalence_on_dense_data,
    check_sample_weight_equivalence_on_sparse_data,
]
INFEASIBLE_NU = [check_class_weight_classifiers, *WEIGHT_CHECKS]


def load(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X), scale(y) if name == "diabetes" else y


def fit_both(name, X, y, weights=None, **parameters):
    if name.endswith("SVC"):
        parameters.setdefault("decision_function_shape", "ovo")
    estimators = (getattr(module, name)(tol=1e-8, **parameters) for module in (karush, svm))
    return [estimator.fit(X, y, sample_weight=weights) for estimator in estimators]


def values(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


def dense(array):
    return array.toarray() if sparse.issparse(array) else array


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(estimator, check, id=f"{name}-{check.func.__name__}")
        for name in NAMES
        for estimator, check in estimator_checks_generator(getattr(karush, name)())
        if name != "NuSVC" or check.func not in INFEASIBLE_NU
    ],
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("check", INFEASIBLE_NU)
def test_the_checks_whose_weights_make_the_default_nu_infeasible(check):
    with pytest.raises(ValueError, match="nu = 0.5 is infeasible"):
        check("NuSVC", karush.NuSVC())


@pytest.mark.parametrize("check", WEIGHT_CHECKS)
def test_weights_equal_repeated_rows_at_a_feasible_nu(check):
    check("NuSVC", karush.NuSVC(nu=0.3))


@pytest.mark.parametrize("name", NAMES)
def test_data_frames(name):
    check_dataframe_column_names_consistency(name, getattr(karush, name)())


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults(name):
    expected = getattr(svm, name)().get_params() | {"backend": "auto", "threads": None}
    expected["warm_start"] = False
    if "probability" in expected:
        assert not hasattr(getattr(karush, name)(**expected), "predict_proba")
        expected["probability"] = False
    assert getattr(karush, name)().get_params() == expected


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("data", ["iris", "wine", "digits", "breast_cancer"])
def test_classifiers_agree(data, name, kernel):
    X, y = load(data)
    ours, theirs = fit_both(name, X[::2], y[::2], **kernel)
    expected = theirs.decision_function(X)
    assert_allclose(ours.decision_function(X), expected, **CLOSE)
    clear = np.abs(expected).reshape(len(X), -1).min(axis=1) > 1e-3
    assert clear.mean() > 0.9
    assert_array_equal(ours.predict(X[clear]), theirs.predict(X[clear]))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM"])
def test_the_others_agree_on_diabetes(name, kernel):
    X, y = load("diabetes")
    # Centred rows surround the origin, which leaves a linear one-class SVM with w = 0.
    X += name == "OneClassSVM"
    ours, theirs = fit_both(name, X, y, **kernel)
    assert_allclose(values(ours, X), values(theirs, X), **CLOSE)
    clear = np.abs(values(theirs, X)) > 1e-3
    assert_allclose(ours.predict(X[clear]), theirs.predict(X[clear]), **CLOSE)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", NAMES)
def test_attributes_have_the_same_signs_shapes_and_types(name, classes, kernel, form):
    X, y = datasets.make_blobs(60, 8, centers=classes, cluster_std=8, random_state=0)
    ours, theirs = fit_both(name, form(X / 10 + 1), 7 - 3 * y, kernel=kernel)
    attributes = {key for key in vars(theirs) if key.endswith("_") and not key.startswith("_")}
    for key in attributes | {"n_support_"} | ({"coef_"} if kernel == "linear" else set()):
        found, expected = getattr(ours, key), getattr(theirs, key)
        assert type(found) is type(expected), key
        assert np.shape(found) == np.shape(expected), key
        assert getattr(found, "dtype", None) == getattr(expected, "dtype", None), key
        if key != "n_iter_":
            assert_allclose(dense(found), dense(expected), rtol=1e-3, atol=1e-3, err_msg=key)
    assert hasattr(ours, "coef_") == (kernel == "linear")


def test_sparse_attributes_follow_the_configured_interface(iris):
    with config_context(sparse_interface="sparray"):
        model = karush.SVC().fit(sparse.csr_array(iris[0]), iris[1])
    assert isinstance(model.support_vectors_, sparse.csr_array)


@pytest.mark.parametrize(
    "parameters",
    [
        {"class_weight": "balanced"},
        {"class_weight": {0: 5, 2: 0.2}},
        {"gamma": "auto"},
        {"kernel": "sigmoid", "gamma": 0.01},
        {"kernel": laplacian_kernel},
        {"decision_function_shape": "ovr", "break_ties": True},
        {"shrinking": False, "cache_size": 0.5},
    ],
    ids=str,
)
def test_parameters_mean_the_same(parameters):
    X, y = load("wine")
    ours, theirs = fit_both("SVC", X, y, **parameters)
    new = np.random.default_rng(0).normal(size=(200, X.shape[1]))
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), **CLOSE)
    assert_array_equal(ours.predict(new), theirs.predict(new))


@pytest.mark.parametrize("name", NAMES)
def test_sample_weights_mean_the_same(name):
    X, y = load("wine")
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    ours, theirs = fit_both(name, X, y, weights, gamma=0.1)
    assert_allclose(values(ours, X), values(theirs, X), **CLOSE)


def test_a_precomputed_kernel_in_cross_validation():
    X, y = load("wine")
    ours, theirs = fit_both("SVC", X @ X.T, y, kernel="precomputed")
    assert_array_equal(ours.support_, theirs.support_)
    assert ours.support_vectors_.shape == theirs.support_vectors_.shape
    assert_array_equal(cross_val_score(ours, X @ X.T, y), cross_val_score(theirs, X @ X.T, y))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("data", ["breast_cancer", "wine"])
def test_probabilities_agree_but_for_the_folds(data):
    X, y = load(data)
    ours, theirs = fit_both("SVC", X, y, probability=True, random_state=0)
    assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.01
    assert_allclose(ours.probA_, theirs.probA_, rtol=0.2)
    assert_allclose(np.exp(ours.predict_log_proba(X)).sum(axis=1), 1)
    if len(ours.classes_) == 2:
        first = 1 / (1 + np.exp(-ours.probA_ * ours.decision_function(X) + ours.probB_))
        assert_allclose(ours.predict_proba(X)[:, 0], first, atol=1e-6)


def test_a_grid_search_over_a_pipeline():
    X, y = datasets.load_wine(return_X_y=True)
    grid = {"svc__C": [0.1, 1, 10], "svc__gamma": [0.01, 0.1]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), module.SVC(tol=1e-8)), grid).fit(X, y)
        for module in (karush, svm)
    )
    assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_calibration(name):
    X, y = load("wine")
    ours, theirs = (
        CalibratedClassifierCV(getattr(module, name)(tol=1e-8), ensemble=False).fit(X, y)
        for module in (karush, svm)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), **CLOSE)
