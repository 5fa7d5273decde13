"""The command's scores and its search, against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from test_libsvm import karush


def halves(folder, rows, labels, size):
    """The first rows in one table, and the rest in another."""
    paths = folder / "train.csv", folder / "test.csv"
    for path, part in zip(paths, np.split(np.c_[rows, labels], [size]), strict=True):
        np.savetxt(path, part, delimiter=",")
    return *paths, folder / "model.json"


def test_a_classifiers_scores(tmp_path):
    rows, labels = make_classification(400, weights=[0.8], flip_y=0.2, random_state=0)
    train, test, model = halves(tmp_path, rows, labels, 200)
    karush("train", "-c", 10, train, model)
    report = karush("predict", "--decision-values", test, model)
    truth, predicted = labels[200:], report["predictions"]
    found = [
        [c[name] for c in report["per_class"]] for name in ["precision", "recall", "f1", "rows"]
    ]
    np.testing.assert_allclose(found, metrics.precision_recall_fscore_support(truth, predicted))
    assert report["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(truth, predicted)
    )
    assert report["auc"] == pytest.approx(
        metrics.roc_auc_score(truth, np.ravel(report["decision_values"]))
    )


def test_a_regressions_scores(tmp_path):
    rows, targets = make_friedman1(400, random_state=0)
    train, test, model = halves(tmp_path, rows, targets, 200)
    karush("train", "-s", 3, train, model)
    report = karush("predict", test, model)
    peers = {
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }
    for name, peer in peers.items():
        assert report[name] == pytest.approx(peer(targets[200:], report["predictions"]))


@pytest.mark.parametrize("weights", [None, "balanced"])
def test_a_search_on_six_percent_positives(tmp_path, weights):
    rows, labels = make_classification(
        11_000, 8, n_informative=4, weights=[0.94], flip_y=0, random_state=1
    )
    train, test, model = halves(tmp_path, rows, labels, 1000)
    flags = ["--balanced"] if weights else []
    tuned = karush("tune", "--scale", "--metric", "balanced-accuracy", *flags, train, model)

    grid = {"svc__C": np.logspace(-1, 3, 5), "svc__gamma": 4.0 ** np.arange(-3, 2) / 8}
    pipeline = make_pipeline(StandardScaler(), SVC(class_weight=weights))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, grid, scoring="balanced_accuracy", cv=folds)
    search.fit(rows[:1000], labels[:1000])
    ours = tuned["best"]["score"], karush("predict", test, model)["balanced_accuracy"]
    theirs = search.best_score_, search.score(rows[1000:], labels[1000:])
    # Sixty positives give a score a standard error of about 0.03.
    np.testing.assert_allclose(ours, theirs, atol=0.04)
