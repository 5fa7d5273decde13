"""The SVM workloads: public data, with parameters that suit it."""

import gzip
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import WORK, Array, data
from sklearn.datasets import dump_svmlight_file, load_svmlight_files
from sklearn.preprocessing import StandardScaler

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
# Peers are faster on dense arrays, so they get them up to this many features.
MOST_DENSE = 1000


class Split(NamedTuple):
    rows: Any
    labels: Array
    test_rows: Any
    test_labels: Array


class Workload(NamedTuple):
    load: Callable[[], Split]
    c: float
    # None means the linear kernel.
    gamma: float | None
    regression: bool = False


def published(*names: str) -> Split:
    """A training and a test file, or one file of which a fifth is held out."""
    parts = load_svmlight_files([data(f"libsvm/{name}.gz") for name in names])
    if len(names) == 1:
        held = np.random.default_rng(0).permutation(len(parts[1])) % 5 == 0
        parts = [part[chosen] for chosen in (~held, held) for part in parts]
    for k in (0, 2):
        parts[k].indices, parts[k].indptr = np.intc(parts[k].indices), np.intc(parts[k].indptr)
        parts[k] = parts[k].toarray() if parts[k].shape[1] <= MOST_DENSE else parts[k]
    return Split(*parts)


def houses() -> Split:
    rows, labels, test_rows, test_labels = published("cal_housing")
    scale, mean, spread = StandardScaler().fit(rows).transform, labels.mean(), labels.std()
    return Split(
        scale(rows), (labels - mean) / spread, scale(test_rows), (test_labels - mean) / spread
    )


def fashion(count: int, classes: tuple[int, ...] = tuple(range(10))) -> Split:
    def read(name: str, header: int) -> Any:
        return np.frombuffer(
            gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header
        )

    parts = []
    for part, most in (("train", count), ("t10k", 5000)):
        labels = read(f"{part}-labels-idx1-ubyte.gz", 8)
        images = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(len(labels), -1)
        chosen = np.flatnonzero(np.isin(labels, classes))[:most]
        parts += [images[chosen] / 256, labels[chosen].astype(float)]
    return Split(*parts)


WORKLOADS = {
    "mushrooms-hard": Workload(partial(published, "mushrooms"), np.inf, None),
    "shirts-hard": Workload(partial(fashion, 12_000, (0, 6)), np.inf, 0.02),
    "a9a": Workload(partial(published, "a9a", "a9a.t"), 1, 0.05),
    "w8a": Workload(partial(published, "w8a"), 5, 0.05),
    "ijcnn1": Workload(partial(published, "ijcnn1.val"), 32, 2),
    "letter": Workload(partial(published, "letter.scale", "letter.scale.t"), 16, 4),
    "fashion10k": Workload(partial(fashion, 10_000), 10, 0.02),
    "houses-svr": Workload(houses, 10, 0.5, regression=True),
    "a9a-linear": Workload(partial(published, "a9a", "a9a.t"), 1, None),
    "unscaled-linear": Workload(partial(published, "svmguide1", "svmguide1.t"), 10, None),
    "news20-linear": Workload(partial(published, "news20", "news20.t"), 0.01, None),
    "fashion60k": Workload(partial(fashion, 60_000), 10, 0.02),
}


def files(name: str) -> tuple[Path, Path]:
    """A workload's training and test data in LIBSVM's format, written on first use."""
    train, test = WORK / f"{name}.train", WORK / f"{name}.test"
    if not test.exists():
        split = WORKLOADS[name].load()
        dump_svmlight_file(split.rows, split.labels, str(train), zero_based=False)
        dump_svmlight_file(split.test_rows, split.test_labels, str(test), zero_based=False)
    return train, test
