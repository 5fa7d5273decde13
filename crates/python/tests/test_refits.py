"""Warm starts, and progress."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel

import karush

X, y = make_classification(4000, 10, n_informative=6, flip_y=0.05, random_state=0)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC"])
def test_a_refit_takes_fewer_iterations_to_the_same_model(name):
    cold = getattr(karush, name)().fit(X, y)
    earlier = getattr(karush, name)(warm_start=True).fit(X[:3920], y[:3920])
    warm = pickle.loads(pickle.dumps(earlier)).fit(X, y)
    assert warm.summary_[0].iterations < cold.summary_[0].iterations
    assert_allclose(warm.summary_[0].objective, cold.summary_[0].objective, rtol=1e-3)


def test_a_precomputed_kernel_grows_and_is_neither_kept_nor_changed():
    K = rbf_kernel(X[:2000], gamma=0.1)
    given = K.copy()
    model = karush.SVC(kernel="precomputed", warm_start=True).fit(K[:1960, :1960], y[:1960])
    model.fit(given, y[:2000])
    assert_array_equal(given, K)
    given[:] = 0
    expected = karush.SVC(gamma=0.1).fit(X[:2000], y[:2000]).decision_function(X[:2000])
    assert_allclose(model.decision_function(K), expected, atol=5e-3)


def test_verbose_ends_with_a_full_bar(capsys):
    karush.SVC(verbose=True).fit(X, y)
    assert "100%" in (line := capsys.readouterr().err) and "1/1 solved" in line
    karush.SVC().fit(X, y)
    assert capsys.readouterr() == ("", "")


def test_an_unscaled_polynomial_finishes_or_names_the_cause():
    with pytest.raises((ValueError, RuntimeError), match="scale the features"):
        karush.SVC(kernel="poly", degree=2, gamma=1).fit(np.tile(X * 1e3 + 1e3, 2), y)
