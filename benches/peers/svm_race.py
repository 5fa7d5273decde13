"""Race SVM training and prediction against oneDAL and LIBSVM, on all cores."""

import importlib
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np
from harness import WORK, Array, Results, geometric_mean, karush, within
from libsvm import svmutil
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score
from svm_workloads import WORKLOADS, Workload, files

CACHE_MB = 2000
# The peers have no hard margin, so they get this C for one.
HUGE_C = 1e9
# A run that scores this much under the best has not done the same work, and its times are ignored.
SCORE_SLACK = 0.003
# So that one workload cannot carry the mean, a ratio counts as no less than this.
LEAST_RATIO = 0.1


class Run(NamedTuple):
    train: float
    predict: float
    score: float


def score(w: Workload, truth: Array, predicted: Array) -> float:
    return float((r2_score if w.regression else accuracy_score)(truth, predicted))


def flags(w: Workload) -> list[object]:
    kernel = ["-t", 0] if w.gamma is None else ["-t", 2, "-g", w.gamma]
    return ["-s", 3 if w.regression else 0, *kernel, "-m", CACHE_MB, "-q"]


def by_karush(name: str) -> Run:
    w, (train, test), model = WORKLOADS[name], files(name), WORK / f"{name}.model"
    margin = ["--hard-margin"] if w.c == np.inf else ["-c", w.c]
    trained = karush("train", *flags(w), *margin, train, model)
    predicted = karush("predict", test, model)
    truth = np.array([float(line.split(maxsplit=1)[0]) for line in test.read_text().splitlines()])
    return Run(trained["seconds"], predicted["seconds"], score(w, truth, predicted["predictions"]))


def by_onedal(name: str, precision: type) -> Run:
    w, module = WORKLOADS[name], importlib.import_module("sklearnex.svm")
    rows, labels, test_rows, truth = w.load()
    rows, test_rows = rows.astype(precision), test_rows.astype(precision)
    kernel = {"kernel": "linear"} if w.gamma is None else {"gamma": w.gamma}
    estimator = partial(module.SVR if w.regression else module.SVC, **kernel, cache_size=CACHE_MB)
    # The first fit loads libraries and starts threads.
    estimator().fit(rows[:50], np.arange(50) % 2)
    start = perf_counter()
    model = estimator(C=min(w.c, HUGE_C)).fit(rows, labels)
    middle = perf_counter()
    predicted = model.predict(test_rows)
    return Run(middle - start, perf_counter() - middle, score(w, truth, predicted))


def by_libsvm(name: str) -> Run:
    w = WORKLOADS[name]
    rows, labels, test_rows, truth = w.load()
    problem, test_rows = (
        svmutil.svm_problem(labels, sparse.csr_matrix(rows)),
        sparse.csr_matrix(test_rows),
    )
    start = perf_counter()
    model = svmutil.svm_train(problem, [*map(str, flags(w)), "-c", str(min(w.c, HUGE_C))])
    middle = perf_counter()
    predicted = svmutil.svm_predict([], test_rows, model, "-q")[0]
    return Run(middle - start, perf_counter() - middle, score(w, truth, predicted))


SOLVERS: dict[str, Callable[[str], Run]] = {
    "karush": by_karush,
    "onedal-f32": partial(by_onedal, precision=np.float32),
    "onedal": partial(by_onedal, precision=np.float64),
    "libsvm": by_libsvm,
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--solvers", nargs="*", choices=SOLVERS, default=SOLVERS)
    parser.add_argument("--only", default="^(?!fashion60k)", help="a regular expression for names")
    parser.add_argument("--limit", type=float, default=60, help="seconds for one peer's run")


def run(options: Namespace) -> None:
    table, ratios = Results("svm"), []
    print(f"{'':28}{'train s':>10}{'predict s':>10}{'score':>8}")
    for name in filter(re.compile(options.only).search, WORKLOADS):
        for solver in options.solvers:
            job = partial(SOLVERS[solver], name)
            table.record(name, solver, job() if solver == "karush" else within(options.limit, job))
        runs = {solver: Run(*run) for solver, run in table.rows.get(name, {}).items() if run}
        floor = max((run.score for run in runs.values()), default=0) - SCORE_SLACK
        for solver, r in runs.items():
            figures = f"{r.train:10.4f}{r.predict:10.4f}{r.score:8.4f}"
            print(f"{name:16}{solver:12}{figures}{'  worse' * (r.score < floor)}", flush=True)
        ours = runs.pop("karush", None)
        peers = [run for run in runs.values() if run.score >= floor] or list(runs.values())
        if ours and ours.score >= floor and peers:
            ratios.append(np.divide(ours[:2], np.min(peers, axis=0)[:2]))
            print(f"{'':28}{ratios[-1][0]:9.2f}×{ratios[-1][1]:9.2f}×")
    train, predict = (geometric_mean([max(r[k], LEAST_RATIO) for r in ratios]) for k in (0, 1))
    print(f"over {len(ratios)} workloads: {train:.2f}× to train, {predict:.2f}× to predict")
