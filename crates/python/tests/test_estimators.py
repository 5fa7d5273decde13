"""What the estimators add to scikit-learn's, and how they treat their input."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import karush

TRIANGLE = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
XOR = [[0, 0], [1, 1], [0, 1], [1, 0]]


def test_the_hard_margin_of_three_points():
    model = karush.SVC(C=float("inf"), kernel="linear").fit(*TRIANGLE)
    assert_allclose(model.coef_, [[0.5, 0.5]])
    assert_allclose(model.intercept_, [-2])
    assert_allclose(model.dual_coef_, [[-0.25, 0.25]])
    assert_allclose(model.margin_, [2**0.5])
    assert_array_equal(model.support_, [2, 0])
    assert model.summary_[0].objective == pytest.approx(-0.25)

    [report] = model.kkt_report(*TRIANGLE)
    assert (report.primal_objective, report.dual_objective) == pytest.approx((0.25, -0.25))
    assert max(report.violation, report.bound_violation, report.imbalance) < 1e-12
    assert (report.free, report.at_bound, report.unmatched) == (2, 0, 0)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([5, 9], "classes 9 and 5.* rows 1, 2, 3, 4"), (["a", "b"], 'class 1 is "b" and 0 is "a"')],
)
def test_no_hard_margin_names_the_rows(labels, message):
    X, y, weights = [[9, 9], *XOR], np.repeat(labels, [3, 2]), [0, 1, 1, 1, 1]
    with pytest.raises(karush.NotSeparableError, match=message) as raised:
        karush.SVC(C=float("inf"), kernel="linear").fit(X, y, weights)
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, ValueError)
    assert (error.rows, sorted(error.labels)) == ([1, 2, 3, 4], labels)
    assert_allclose(error.weights, 0.5, rtol=1e-6)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_kkt_report_passes_only_the_training_data(name, iris):
    X, y = iris
    weights = np.linspace(0.5, 2, len(y))
    model = getattr(karush, name)().fit(X, y, weights)
    for report in model.kkt_report(X, y, weights):
        assert max(report.violation, report.bound_violation) < 1e-7
        assert report.primal_objective == pytest.approx(-report.dual_objective)
    assert all(report.unmatched > 0 for report in model.kkt_report(X + 0.01, y, weights))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("nu", [0.01, 0.1, 0.5])
def test_rows_on_a_one_class_boundary_are_inside(nu, kernel, iris):
    model = karush.OneClassSVM(nu=nu, kernel=kernel).fit(iris[0])
    outliers = np.flatnonzero(model.predict(iris[0]) == -1)
    assert set(outliers) <= set(model.support_[model.dual_coef_[0] == 1])
    assert len(outliers) <= nu * len(iris[0])


def scrambled(X):
    """CSR whose rows list each column twice, backwards."""
    rows, columns = X.shape
    indices = np.tile(np.arange(columns)[::-1], 2 * rows)
    starts = np.arange(rows + 1) * 2 * columns
    return sparse.csr_array((np.tile(X[:, ::-1] / 2, 2).ravel(), indices, starts), X.shape)


def with_wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        lambda X: X.astype(">f8"),
        lambda X: X.astype(np.float32),
        lambda X: np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape),
        pd.DataFrame,
        sparse.csc_matrix,
        lambda X: sparse.coo_array(X.astype(int)),
        scrambled,
        with_wide_indices,
    ],
)
def test_every_form_of_input_gives_the_same_model(form, iris):
    X, y = np.round(10 * iris[0]), iris[1]
    expected = karush.SVC().fit(X, y).decision_function(X)
    given = form(X)
    before = pickle.dumps(getattr(given, "indices", None))
    model = karush.SVC().fit(given, y)
    assert_allclose(model.decision_function(given), expected, atol=1e-7)
    assert_allclose(model.decision_function(X), expected, atol=1e-7)
    assert pickle.dumps(getattr(given, "indices", None)) == before


@pytest.mark.parametrize("labels", [[False, True], ["no", "yes"], [-3.0, 8.0], [2**60, 2**60 + 1]])
def test_labels_keep_their_type(labels):
    y = np.array(labels)[[1, 1, 0]]
    assert_array_equal(karush.SVC(C=100).fit(TRIANGLE[0], y).predict(TRIANGLE[0]), y, strict=True)


def test_a_class_without_weight_is_left_out(iris):
    X, y = iris
    weighted, without = karush.SVC().fit(X, y, y != 1), karush.SVC().fit(X[y != 1], y[y != 1])
    assert_array_equal(weighted.classes_, [0, 2])
    assert_array_equal(weighted.support_vectors_, X[weighted.support_])
    assert_allclose(weighted.decision_function(X), without.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_long_predictions_keep_their_rows_in_order(form):
    model = karush.SVC(kernel="linear", C=10).fit(*TRIANGLE)
    X = np.random.default_rng(0).normal(size=(10_000, 2))
    assert_allclose(model.decision_function(form(X)), X.sum(axis=1) / 2 - 2)
    X[9_000, 1] = np.nan
    with pytest.raises(ValueError, match="row 9000: the feature in column 1 is NaN"):
        model.predict(form(X))


def test_max_iter_warns_and_verbose_prints(capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = karush.SVC(max_iter=1, backend="decomposition", verbose=True)
        model.fit(*make_classification(1000, random_state=0))
    assert model.fit_status_ == 1
    assert "converged=False" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"C": -1}, "C must be positive, not -1"),
        ({"C": "big"}, "C must be a number, not 'big'"),
        ({"C": None}, "C must be a number, not None"),
        ({"gamma": -1}, "gamma must be finite and not negative"),
        ({"gamma": "wide"}, "gamma must be 'scale', 'auto' or a number, not 'wide'"),
        ({"kernel": "cubic"}, "kernel must be 'linear', "),
        ({"kernel": "precomputed"}, "must be square, not 3 by 2"),
        ({"degree": -2}, "degree must be a whole number"),
        ({"tol": 0}, "tolerance must be positive"),
        ({"cache_size": 0}, "cache_size must be positive"),
        ({"max_iter": -2}, "max_iter must be a whole number"),
        ({"threads": -2}, "threads must be None, -1 or a count"),
        ({"backend": "simplex"}, "back end must be auto, "),
        ({"class_weight": {1: -1}}, "class weight must be finite and not negative"),
        ({"decision_function_shape": "all"}, "must be 'ovr' or 'ovo'"),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_no_model(parameters, message):
    model = karush.SVC().fit(*TRIANGLE).set_params(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(*TRIANGLE)
    with pytest.raises(NotFittedError):
        model.predict(TRIANGLE[0])


def test_a_negative_weight_is_refused():
    with pytest.raises(ValueError, match="row 1: the weight must be finite and not negative"):
        karush.SVC().fit(*TRIANGLE, sample_weight=[1, -1, 1])


@pytest.mark.parametrize("name", ["probability", "break_ties", "gamma"])
def test_a_word_in_place_of_a_setting_is_refused(name, iris):
    with pytest.raises(ValueError, match=f"{name} must be"):
        karush.SVC(kernel="linear", threads=-1, **{name: "no"}).fit(*iris)


def test_a_report_needs_the_models_own_classes(iris):
    X, y = iris
    with pytest.raises(ValueError, match="none of the classes"):
        karush.SVC(threads=-1).fit(X, y).kkt_report(X, y.astype(str))


def test_one_row_is_predicted_by_the_middle_of_its_tube():
    assert karush.SVR().fit([[5.1, 3.5]], [3]).predict([[5.1, 3.5]]) == pytest.approx([3])
