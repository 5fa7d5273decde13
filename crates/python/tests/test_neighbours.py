"""The tools around scikit-learn: exporters, subclasses, data frames and old pickles."""

import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from skl2onnx import to_onnx
from sklearn import svm
from sklearn.base import clone
from sklearn.metrics.pairwise import laplacian_kernel

import karush

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"]


def values(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", NAMES)
def test_to_sklearn_gives_the_same_values(name, classes, form, iris):
    X, y = form(iris[0][-50 * classes :]), iris[1][-50 * classes :]
    ours = getattr(karush, name)().fit(X, y)
    theirs = ours.to_sklearn()
    assert type(theirs) is getattr(svm, name)
    assert_allclose(values(theirs, X), values(ours, X), atol=1e-9)
    assert_allclose(theirs.predict(X), ours.predict(X), atol=1e-9)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("rows", [100, 150])
@pytest.mark.parametrize("kernel", ["linear", "poly", laplacian_kernel])
def test_to_sklearn_keeps_the_kernel_and_the_probabilities(kernel, rows, iris):
    X, y = iris[0][-rows:], iris[1][-rows:]
    ours = karush.SVC(kernel=kernel, probability=True, random_state=0).fit(X, y)
    assert_allclose(ours.to_sklearn().predict_proba(X), ours.predict_proba(X), atol=1e-2)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "LinearSVC", "LinearSVR"])
def test_an_onnx_model_predicts_the_same(name, classes, iris):
    X, y = iris[0][-50 * classes :].astype(np.float32), iris[1][-50 * classes :]
    ours = getattr(karush, name)().fit(X, y)
    session = onnxruntime.InferenceSession(to_onnx(ours.to_sklearn(), X).SerializeToString())
    assert_allclose(np.ravel(session.run(None, {"X": X})[0]), ours.predict(X), atol=1e-4)


class Narrow(karush.SVC):
    def __init__(self, width=1.0):
        super().__init__(gamma=width**-2, C=10)
        self.width = width


def test_a_subclass_with_its_own_parameters_fits(iris):
    model = clone(Narrow(0.5)).fit(*iris)
    assert_array_equal(model.dual_coef_, karush.SVC(gamma=4, C=10).fit(*iris).dual_coef_)
    assert model.to_sklearn().C == 10


def test_the_fitted_gamma_is_an_attribute(iris):
    assert karush.SVC().fit(*iris).gamma_ == pytest.approx(1 / (4 * iris[0].var()))
    assert not hasattr(karush.SVC(kernel="linear").fit(*iris), "gamma_")


def test_a_second_fit_replaces_every_attribute(iris):
    X, y = iris
    model, fresh = karush.SVC(kernel="linear").fit(X, y), karush.SVC(kernel="linear").fit(X, y > 0)
    names = [name for name in dir(model) if name[0] != "_" == name[-1] and hasattr(model, name)]
    model.fit(X, y > 0)
    for name in names:
        assert_array_equal(getattr(model, name), getattr(fresh, name), err_msg=name)


def test_a_model_of_text_columns_takes_the_same_frame(command, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"size": random.normal(50, 9, 60), "colour": random.choice(["red", "pale, green"], 60)}
    )
    frame["ripe"] = np.where((frame["colour"] == "red") ^ (frame["size"] > 55), "yes", "no")
    frame.to_csv(tmp_path / "fruit.csv", index=False)
    command("train", "--scale", "-c", 100, tmp_path / "fruit.csv", tmp_path / "model.json")
    model = karush.load(tmp_path / "model.json")
    encoded = pd.get_dummies(frame, prefix_sep="=")[model.feature_names_in_]
    for X in (frame, frame[["colour", "size"]]):
        assert_array_equal(model.decision_function(X), model.decision_function(encoded))
    assert_allclose(model.to_sklearn().decision_function(encoded), values(model, frame), atol=1e-9)
    assert model.score(frame, frame["ripe"]) > 0.95
    with pytest.warns(UserWarning, match="blue"):
        model.predict(frame.assign(colour="blue"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickle_of_the_first_release_opens_and_is_saved_again():
    old, X, expected = pickle.loads(Path(__file__).with_name("svc-0.1.0.pickle").read_bytes())
    for model in (old, pickle.loads(pickle.dumps(old))):
        assert_allclose(model.decision_function(X), expected["values"], atol=1e-12)
        assert_allclose(model.predict_proba(X), expected["probabilities"], atol=1e-9)
        assert_array_equal(model.dual_coef_, expected["dual_coef_"])
        assert [summary.iterations for summary in model.summary_] == list(model.n_iter_)


def test_to_sklearn_refuses_a_model_that_its_support_vectors_do_not_give():
    random = np.random.default_rng(0)
    X = np.c_[1.7e9 + 3e7 * random.random(200), random.random(200)]
    X[:, 1] += 5 * (y := X[:, 1] > 0.5)
    model = karush.SVC(kernel="linear").fit(X, y)
    assert model.score(X, y) == 1
    with pytest.raises(ValueError, match="do not give w back"):
        model.to_sklearn()
