"""Race linear SVMs against LIBLINEAR's dual coordinate descent, at equal accuracy."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from harness import WORK, Array, geometric_mean, karush
from liblinear import liblinearutil
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from svm_workloads import fashion, published

# A model counts if its primal objective is within this share of the best.
ACCURACY = 1e-3

Data = tuple[Any, Array]


def with_noisy_labels(rows: Any) -> Data:
    random = np.random.default_rng(1)
    score = rows @ random.normal(size=rows.shape[1])
    score = score + random.normal(scale=0.3 * score.std(), size=len(score))
    return rows, np.where(score > np.median(score), 1.0, -1.0)


def documents(count: int, vocabulary: int) -> Data:
    """Eighty words each, by Zipf's law, weighted by tf-idf."""
    words = np.intc(vocabulary ** np.random.default_rng(0).random(80 * count)) - 1
    places = np.arange(count).repeat(80), words
    counts = sparse.csr_matrix((np.ones(80 * count), places), (count, vocabulary))
    return with_noisy_labels(TfidfTransformer().fit_transform(counts))


def embeddings(count: int, width: int) -> Data:
    """Dense rows of unit length, whose variances fall off along random axes."""
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.normal(size=(width, width))).Q
    rows = random.normal(size=(count, width)) * np.arange(1, width + 1) ** -0.5 @ axes
    return with_noisy_labels(normalize(rows).round(5))


def newsgroups() -> Data:
    rows, labels = published("news20", "news20.t")[:2]
    return TfidfTransformer().fit_transform(rows), np.where(labels > 10, -1.0, 1.0)


def tops() -> Data:
    rows, labels = fashion(60_000)[:2]
    return rows, np.where(np.isin(labels, [0, 2, 6]), 1.0, -1.0)


# Each with its C.
WORKLOADS: dict[str, tuple[Callable[[], Data], float]] = {
    "a9a": (lambda: published("a9a")[:2], 1),
    "w8a": (lambda: published("w8a")[:2], 1),
    "news20-tfidf": (newsgroups, 1),
    "fashion-tops": (tops, 0.01),
    "embeddings50k": (partial(embeddings, 50_000, 384), 1),
    "documents50k": (partial(documents, 50_000, 50_000), 1),
    "documents500k": (partial(documents, 500_000, 200_000), 1),
}


def race(name: str) -> float | None:
    load, c = WORKLOADS[name]
    rows, labels = load()
    rows, path = sparse.csr_matrix(rows), WORK / f"linear-{name}.train"
    if not path.exists():
        dump_svmlight_file(rows, labels, str(path), zero_based=False)

    def primal(w: Array, b: float) -> float:
        shortfalls = np.maximum(0, 1 - labels * (rows[:, : len(w)] @ w + b))
        return float(0.5 * w @ w + c * shortfalls.sum())

    report = karush("train", "-t", 0, "-c", c, "--weights-only", path, WORK / "linear.json")
    [machine], w = report["machines"], np.zeros(rows.shape[1])
    for entry in machine["w"]:
        w[int(entry["feature"]) - 1] = entry["weight"]
    ours = primal(w, machine["b"])

    # LIBLINEAR gets the loosest tolerance that is accurate enough, or else the tightest.
    problem = liblinearutil.problem(labels, rows, bias=1)
    for tolerance in (0.1, 0.01, 0.001):
        start = perf_counter()
        model = liblinearutil.train(problem, f"-q -s 3 -B 1 -c {c} -e {tolerance}")
        seconds = perf_counter() - start
        their_w, their_b = model.get_decfun(model.get_labels().index(1))
        if (theirs := primal(np.array(their_w), their_b)) <= ours * (1 + ACCURACY):
            break
    ratio, sound = report["seconds"] / seconds, ours <= theirs * (1 + ACCURACY)
    print(f"{name}: {report['seconds']:.3f} s against {seconds:.3f} s, {ratio:.2f}×;", end=" ")
    print(f"objectives {ours:.6g} and {theirs:.6g}{'' if sound else ', so it does not count'}")
    return ratio if sound else None


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--only", default="", help="a regular expression for the workloads' names")


def run(options: Namespace) -> None:
    outcomes = [race(name) for name in WORKLOADS if re.search(options.only, name)]
    ratios = [ratio for ratio in outcomes if ratio is not None]
    print(f"{len(ratios)} of {len(outcomes)} count, at a mean of {geometric_mean(ratios):.2f}×")
