"""Race `karush tune` against scikit-learn's GridSearchCV, on a 5 × 5 grid with five folds."""

from argparse import Namespace
from time import perf_counter

import numpy as np
from harness import WORK, data, karush
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

C = [0.1, 1, 10, 100, 1000]
GAMMA = {"svmguide1": [0.01, 0.1, 1, 10, 100], "a1a": [0.0001, 0.001, 0.01, 0.1, 1]}


def run(_: Namespace) -> None:
    for name, gamma in GAMMA.items():
        rows, labels = load_svmlight_file(data(f"libsvm/{name}.gz"))
        rows = minmax_scale(rows.toarray(), (-1, 1)) if name == "svmguide1" else rows.toarray()
        path = WORK / f"{name}.tune"
        dump_svmlight_file(rows, labels, str(path), zero_based=False)
        lists = [",".join(map(str, values)) for values in (C, gamma)]
        report = karush("tune", "-q", "-c", lists[0], "-g", lists[1], path, WORK / "tuned.model")

        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        search = GridSearchCV(SVC(), {"C": C, "gamma": gamma}, cv=folds, n_jobs=2)
        start = perf_counter()
        search.fit(rows, labels)
        seconds = perf_counter() - start
        best = report["best"]
        ours = search.cv_results_["params"].index({"C": best["c"], "gamma": best["gamma"]})
        on_same_folds = np.take(search.cv_results_["mean_test_score"], ours)
        print(
            f"{name}: {report['seconds']:.2f} s against {seconds:.2f} s,",
            f"{report['seconds'] / seconds:.2f}×; on scikit-learn's folds the winners score",
            f"{on_same_folds:.4f} and {search.best_score_:.4f}",
        )
