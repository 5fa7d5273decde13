"""Race everyday fits against scikit-learn, and time refits. It needs karush on PYTHONPATH."""

import copy
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from timeit import repeat
from typing import Any

import numpy as np
from harness import geometric_mean
from sklearn import datasets, svm
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from svm_workloads import houses, published
from threadpoolctl import threadpool_limits

# A title, an estimator's name and parameters, rows and labels.
Work = tuple[str, str, dict[str, Any], Any, Any]


def clusters(rows: int) -> tuple[Any, Any]:
    return tuple(
        datasets.make_classification(rows, 25, n_informative=10, flip_y=0.04, random_state=1)
    )


def fits() -> Iterator[Work]:
    yield "200,000 × 25", "LinearSVC", {}, *clusters(200_000)
    yield "200,000 × 25, L1", "LinearSVC", {"penalty": "l1"}, *clusters(200_000)
    yield "w8a, balanced", "LinearSVC", {"class_weight": "balanced"}, *published("w8a")[:2]
    yield "California houses", "LinearSVR", {}, *houses()[:2]
    counts, topics = published("news20", "news20.t")[:2]
    weighted = TfidfTransformer().fit_transform(counts)
    yield "news20, tf-idf", "LinearSVC", {}, weighted, topics
    yield "news20, tf-idf, L1", "LinearSVC", {"penalty": "l1"}, weighted, topics
    yield "news20, counts", "LinearSVC", {}, counts, topics
    rows, labels = clusters(5000)
    yield "precomputed, 5,000", "SVC", {"kernel": "precomputed"}, rbf_kernel(rows), labels


def refits() -> Iterator[Work]:
    yield "40,000 × 25", "SVC", {}, *clusters(40_000)
    yield "a9a", "SVC", {}, *published("a9a")[:2]
    yield "letter, 26 classes", "SVC", {"C": 10}, *published("letter.scale")[:2]
    yield "California houses", "SVR", {}, *houses()[:2]
    yield "200,000 × 25, linear", "LinearSVC", {}, *clusters(200_000)


def least_time(job: Callable[[], object], runs: int = 3) -> float:
    return min(repeat(job, number=1, repeat=runs))


def race(karush: Any) -> None:
    ratios = []
    print(f"{'':24}{'fit':>8}{'predict':>8}")
    for title, name, parameters, rows, labels in fits():
        ours = getattr(karush, name)(threads=1, **parameters)
        theirs = getattr(svm, name)(**parameters)
        fit = least_time(partial(ours.fit, rows, labels))
        ratios.append(fit / least_time(partial(theirs.fit, rows, labels), 1))
        own, other = (least_time(partial(model.predict, rows), 9) for model in (ours, theirs))
        ratios.append(own / other)
        print(f"{title:24}{ratios[-2]:7.2f}×{ratios[-1]:7.2f}×", flush=True)
    print(f"the mean is {geometric_mean(ratios):.2f}×")


def refit(earlier: Any, rows: Any, labels: Any) -> None:
    copy.copy(earlier).set_params(warm_start=True).fit(rows, labels)


def time_refits(karush: Any) -> None:
    print(f"\n{'over a cold fit':24}{'+2% rows':>9}{'+10% C':>9}")
    for title, name, parameters, rows, labels in refits():
        order = np.random.default_rng(0).permutation(len(labels))
        rows, labels, old = rows[order], labels[order], round(len(labels) / 1.02)
        model = partial(getattr(karush, name), threads=1, **parameters)
        cold, c = least_time(partial(model().fit, rows, labels)), model().C
        fewer = model().fit(rows[:old], labels[:old])
        softer = model(C=c / 1.1).fit(rows, labels).set_params(C=c)
        warm = (least_time(partial(refit, earlier, rows, labels)) for earlier in (fewer, softer))
        print(f"{title:24}", *(f"{time / cold:8.2f}×" for time in warm), sep="", flush=True)


def run(_: Namespace) -> None:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        race(import_module("karush"))
        time_refits(import_module("karush"))
