"""Measure the command's peak memory, and how its time and memory grow. It needs GNU time."""

import json
import subprocess
from argparse import Namespace
from pathlib import Path

import numpy as np
from harness import KARUSH, WORK, data
from qp_suites import Problem
from scipy import sparse
from sklearn.datasets import dump_svmlight_file


def measure(title: str, *arguments: object) -> None:
    command = ["time", "--format=%M", KARUSH, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    report, megabytes = json.loads(done.stdout), int(done.stderr.split()[-1]) * 1024 / 1e6
    print(
        f"{title}: {report['seconds']:.2f} s, {report['iterations']} iterations, {megabytes:.0f} MB"
    )


def overlapping_classes(count: int) -> Path:
    path, random = WORK / f"linear-{count}.train", np.random.default_rng(0)
    if not path.exists():
        labels = random.choice([-1, 1], count)
        rows = random.normal(size=(count, 50)) + 0.15 * labels[:, None]
        dump_svmlight_file(np.round(1000 * rows).astype(int), labels, str(path), zero_based=False)
    return path


def banded(n: int) -> Path:
    """Smooths a noisy wave, within limits on its height and its slope."""
    path = WORK / f"banded-{n}.json"
    if not path.exists():
        q = np.random.default_rng(0).uniform(-1, 1, n) - np.sin(np.arange(n) / 20)
        P = sparse.diags([-1.0, 3.0, -1.0], [-1, 0, 1], (n, n))
        slopes = sparse.diags([-1.0, 1.0], [0, 1], (n - 1, n))
        limits = np.r_[np.full(n, 0.8), np.full(n - 1, 0.2)]
        path.write_text(Problem("banded", P, q, slopes, -limits, limits).to_json())
    return path


def run(_: Namespace) -> None:
    model = WORK / "footprint.model"
    measure("a9a with -m 100", "train", "-g", 0.05, "-m", 100, data("libsvm/a9a.gz"), model)
    for size in (100_000, 1_000_000):
        measure(f"linear SVM on {size:,} × 50", "train", "-t", 0, overlapping_classes(size), model)
    for size in (100_000, 1_000_000):
        measure(f"banded QP in {size:,} variables", "solve", banded(size))
