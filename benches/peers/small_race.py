"""Race the estimators against scikit-learn's on small work. It needs karush on PYTHONPATH."""

import pickle
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from timeit import repeat
from typing import Any

from harness import geometric_mean
from sklearn import datasets, svm
from sklearn.preprocessing import scale
from svm_workloads import published


def workloads() -> Iterator[tuple[str, str, dict[str, Any], Any, Any]]:
    """Each is a title, an estimator's name and parameters, rows and labels."""
    for name in ("iris", "wine", "breast_cancer", "digits"):
        rows, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, "SVC", {}, scale(rows), labels
    rows, labels = map(scale, datasets.load_diabetes(return_X_y=True))
    for count in (100, 400, 442):
        yield f"diabetes, {count} rows", "SVR", {}, rows[:count], labels[:count]
    for classes, each, kernel in ((10, 200, "rbf"), (100, 30, "rbf"), (100, 30, "linear")):
        rows, labels = datasets.make_blobs([each] * classes, 20, cluster_std=8, random_state=0)
        yield (
            f"{classes} classes of {each}, {kernel}",
            "SVC",
            {"kernel": kernel},
            scale(rows),
            labels,
        )
    rows, labels = published("news20", "news20.t")[:2]
    yield "news20, a tenth", "SVC", {"kernel": "linear", "C": 0.01}, rows[::10], labels[::10]


def least_time(job: Callable[[], object]) -> float:
    return min(repeat(job, number=1, repeat=7))


def run(_: Namespace) -> None:
    karush, times = import_module("karush"), []
    print(f"{'':28}{'fit':>8}{'one row':>8}{'pickle':>8}")
    for title, name, parameters, rows, labels in workloads():
        ours, theirs = (
            (
                least_time(partial(model.fit, rows, labels)),
                least_time(partial(model.predict, rows[:1])),
                len(pickle.dumps(model)),
            )
            for model in (
                getattr(karush, name)(threads=1, **parameters),
                getattr(svm, name)(**parameters),
            )
        )
        ratios = [own / other for own, other in zip(ours, theirs, strict=True)]
        print(f"{title:28}", *(f"{ratio:7.2f}×" for ratio in ratios), sep="")
        times += ratios[:2]
    print(f"the mean of the times is {geometric_mean(times):.2f}×")
