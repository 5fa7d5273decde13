"""Pickles, and the model files that Python shares with the command."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, make_blobs

import karush

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def values(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_holds_the_versioned_format(name, iris):
    X, y = iris
    model = getattr(karush, name)().fit(X, y)
    pickled = pickle.dumps(model)
    assert_array_equal(values(pickle.loads(pickled), X), values(model, X))
    with pytest.raises(ValueError, match="of version 9"):
        pickle.loads(pickled.replace(b'"version":1', b'"version":9'))


@pytest.mark.parametrize("file", ["model.json", "model"])
@pytest.mark.parametrize("name", NAMES)
def test_the_command_and_load_read_what_save_writes(name, file, iris, command, tmp_path):
    X, y = iris[0], 5 - 2 * iris[1]
    model = getattr(karush, name)(kernel="poly", degree=2, coef0=1.0, gamma=0.1).fit(X, y)
    model.save(tmp_path / file)
    dump_svmlight_file(X, y, str(tmp_path / "data"), zero_based=False)
    command("predict", tmp_path / "data", tmp_path / file, tmp_path / "out")
    clear = np.abs(values(model, X)).reshape(len(X), -1).min(axis=1) > 1e-6
    assert_allclose(np.loadtxt(tmp_path / "out")[clear], model.predict(X)[clear], atol=1e-9)

    loaded = karush.load(tmp_path / file)
    assert type(loaded) is type(model)
    assert (loaded.kernel, loaded.degree, loaded.coef0, loaded.gamma) == ("poly", 2, 1.0, 0.1)
    assert_allclose(values(loaded, X), values(model, X), atol=1e-9)
    assert_allclose(loaded.margin_, model.margin_, rtol=1e-6)


@pytest.mark.parametrize("file", ["model.json", "model"])
@pytest.mark.parametrize("labels", [[7, 2], [2, 7], [7, 1, 9, 2]])
def test_a_loaded_model_has_sorted_classes(labels, file, command, tmp_path):
    X, y = make_blobs(80, 6, centers=len(labels), cluster_std=8, shuffle=False, random_state=0)
    X, y = X / 10, np.array(labels)[y]
    dump_svmlight_file(X, y, str(tmp_path / "data"), zero_based=False)
    command("train", "-t", 0, "-b", 1, tmp_path / "data", tmp_path / file)
    loaded = karush.load(tmp_path / file).set_params(decision_function_shape="ovo")
    trained = karush.SVC(kernel="linear", decision_function_shape="ovo").fit(sparse.csr_array(X), y)
    for key in ["classes_", "n_support_", "intercept_", "margin_"]:
        assert_allclose(getattr(loaded, key), getattr(trained, key), atol=1e-6, err_msg=key)
    for key in ["coef_", "dual_coef_", "support_vectors_"]:
        assert abs(getattr(loaded, key) - getattr(trained, key)).max() < 1e-6, key
    assert_allclose(loaded.decision_function(X), trained.decision_function(X), atol=1e-6)

    command("predict", "-b", 1, tmp_path / "data", tmp_path / file, tmp_path / "out")
    expected = pd.read_csv(tmp_path / "out", sep=" ")[[str(label) for label in sorted(labels)]]
    assert_allclose(loaded.predict_proba(X), expected, atol=1e-5)


def test_a_table_goes_from_the_command_to_python(root, command, tmp_path):
    path = root / "data/iris.csv"
    command("train", "--scale", path, tmp_path / "model.json")
    command("predict", path, tmp_path / "model.json", tmp_path / "out")
    model, table = karush.load(tmp_path / "model.json"), pd.read_csv(path)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    assert list(model.feature_names_in_) == list(X.columns)
    assert list(model.predict(X)) == (tmp_path / "out").read_text().splitlines()
    assert max(report.violation for report in model.kkt_report(X, y)) < 1e-7


def test_a_table_goes_from_python_to_the_command(root, command, tmp_path):
    path = root / "data/iris.csv"
    table = pd.read_csv(path)
    X, y = table.iloc[:, -2::-1], table.iloc[:, -1]
    model = karush.SVC().fit(X, y)
    model.save(tmp_path / "model.json")
    report = command("predict", path, tmp_path / "model.json", tmp_path / "out")
    assert list(model.predict(X)) == (tmp_path / "out").read_text().splitlines()
    assert report["accuracy"] == pytest.approx(model.score(X, y))


def test_faults_in_files(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.json"):
        karush.load(tmp_path / "absent.json")
    path = tmp_path / "model"
    path.write_text("not a model\n")
    with pytest.raises(ValueError, match="line 1"):
        karush.load(path)
    with pytest.raises(ValueError, match="cannot hold labels that are text"):
        karush.SVC().fit([[0], [1]], ["a", "b"]).save(path)
    assert path.read_text() == "not a model\n"


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_only_a_format_that_records_the_width_enforces_it(form, iris, tmp_path):
    X = form(np.c_[iris[0], np.zeros(150)])
    model = karush.SVC().fit(X, iris[1] > 0)
    for file in ("model", "model.json"):
        model.save(tmp_path / file)
        assert_array_equal(karush.load(tmp_path / file).predict(X), iris[1] > 0)
    with pytest.raises(ValueError, match="expecting 5 features"):
        karush.load(tmp_path / "model.json").predict(X[:, :2])


def test_a_pickle_names_no_helper_class(iris):
    model = karush.SVC().fit(*iris)
    pickled = pickle.dumps(model)
    assert b"Layout" not in pickled and b"Summary" not in pickled
    assert pickle.loads(pickled).summary_ == model.summary_


def test_the_command_scores_a_model_whose_labels_had_no_name(root, command, tmp_path):
    table = pd.read_csv(root / "data/iris.csv")
    X, y = table.iloc[:, :-1], table["species"].to_numpy()
    model = karush.SVC().fit(X, y)
    model.save(tmp_path / "m.json")
    report = command("predict", "--label", "species", root / "data/iris.csv", tmp_path / "m.json")
    assert report["accuracy"] == pytest.approx(model.score(X, y))


def test_a_row_that_overflows_when_standardised_is_named(command, tmp_path):
    (tmp_path / "data").write_text("1 1:0.001\n-1 1:0.002\n")
    command("train", "--scale", tmp_path / "data", tmp_path / "model.json")
    X = np.zeros((5001, 1))
    X[5000] = 1e308
    with pytest.raises(ValueError, match="row 5000: "):
        karush.load(tmp_path / "model.json").predict(X)
