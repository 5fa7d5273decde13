"""The kernels that sklearn.svm lacks, against its estimators on precomputed values."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, svm
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel

import karush

GAMMA = 0.004
KERNELS = {
    "laplacian": lambda U, V: laplacian_kernel(U, V, gamma=GAMMA),
    "chi2": lambda U, V: chi2_kernel(U, V, gamma=GAMMA),
    "intersection": lambda U, V: np.minimum(U[:, None], V).sum(axis=2),
    "tanimoto": lambda U, V: U @ V.T / ((U * U).sum(1)[:, None] + (V * V).sum(1) - U @ V.T),
}
# scikit-learn keeps kernel values in single precision, which limits the agreement.
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.fixture(scope="module")
def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X[:600].copy(), y[:600] % 2, X[600:700].copy()


def values(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_it_agrees_with_a_precomputed_kernel(digits, name, kernel, is_sparse):
    X, y, new = digits
    if is_sparse:
        X, new = X * (X > 12), new * (new > 12)
    store = sparse.csr_array if is_sparse else np.asarray
    ours = getattr(karush, name)(kernel=kernel, gamma=GAMMA, tol=1e-8).fit(store(X), y)
    theirs = getattr(svm, name)(kernel="precomputed", tol=1e-8).fit(KERNELS[kernel](X, X), y)
    assert_allclose(values(ours, store(new)), values(theirs, KERNELS[kernel](new, X)), **CLOSE)


@pytest.mark.parametrize("kernel", KERNELS)
def test_files_and_pickles_keep_the_kernel(digits, kernel, tmp_path):
    X, y, new = digits
    fitted = karush.SVC(kernel=kernel).fit(X, y)
    fitted.save(tmp_path / "m.json")
    for copy in (karush.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(fitted))):
        assert copy.kernel == kernel
        assert_array_equal(copy.decision_function(new), fitted.decision_function(new))
    with pytest.raises(ValueError, match=rf"the {kernel} kernel; name the model \*\.json"):
        fitted.save(tmp_path / "m.model")
    with pytest.raises(ValueError, match=f"have no {kernel} kernel"):
        fitted.to_sklearn()


def test_scale_is_one_over_the_mean_distance_from_the_mean(digits):
    X, y, _ = digits
    for kernel in ("laplacian", "chi2"):
        distances = -np.log(KERNELS[kernel](X, X.mean(axis=0, keepdims=True))) / GAMMA
        assert_allclose(karush.SVC(kernel=kernel).fit(X, y).gamma_, 1 / distances.mean())


@pytest.mark.parametrize("kernel", ["chi2", "intersection"])
def test_a_negative_value_is_refused_by_row_and_column(digits, kernel):
    X, y, _ = digits
    fitted = karush.SVC(kernel=kernel).fit(X, y)
    # There are enough rows for prediction to take them in several blocks.
    bad = np.tile(X, (100, 1))
    bad[-1, 5] = -1
    cause = f"row {len(bad) - 1}: the feature in column 5 is -1.0, but the {kernel} kernel"
    with pytest.raises(ValueError, match=cause):
        fitted.predict(bad)
    with pytest.raises(ValueError, match=cause):
        fitted.fit(bad, np.tile(y, 100))
