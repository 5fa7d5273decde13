"""The command against the real LIBSVM, both at a tight tolerance.

KARUSH names the command, and KARUSH_DATA the folder of public data.
"""

import gzip
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil
from libsvm.svm import c_double, gen_svm_nodearray, libsvm

ROOT = Path(__file__).resolve().parents[3]
KARUSH = os.environ.get("KARUSH", str(ROOT / "target/release/karush"))
CLASSIFIERS = ["-s 0 -c 4", "-s 1 -n 0.4"]
REGRESSIONS = ["-s 3 -c 4 -p 0.2", "-s 4 -c 4 -n 0.4"]
ONE_CLASS = "-s 2 -n 0.3"
KERNELS = ["-t 0", "-t 1 -d 2 -r 1", "-t 2"]
MACHINES = [
    (data, flags)
    for data in ["heart_scale", "iris"]
    for flags in [*CLASSIFIERS, ONE_CLASS, *REGRESSIONS, "-s 0 -w1 3"]
] + [("housing_scale", flags) for flags in [ONE_CLASS, *REGRESSIONS]]


def karush(*args):
    command = [KARUSH, *map(str, args), "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def text_of(data):
    if data == "iris":
        # Labels out of order show whether both sides list classes as first seen.
        labels = {"setosa": 3, "versicolor": 1, "virginica": 2}
        rows = [line.split(",") for line in (ROOT / "data/iris.csv").read_text().splitlines()[1:]]
        pairs = [[f"{j + 1}:{float(x) / 4}" for j, x in enumerate(row[:4])] for row in rows]
        return "".join(
            f"{labels[row[4]]} {' '.join(p)}\n" for row, p in zip(rows, pairs, strict=True)
        )
    if "KARUSH_DATA" not in os.environ:
        pytest.skip("needs the public data that KARUSH_DATA names")
    return gzip.decompress(
        Path(os.environ["KARUSH_DATA"], f"libsvm/{data}.gz").read_bytes()
    ).decode()


class Race:
    """One data set, with the model that each side trains on it."""

    def __init__(self, folder, data, flags):
        self.data, self.ours, self.theirs = (
            str(folder / name) for name in ["data", "ours", "theirs"]
        )
        Path(self.data).write_text(text_of(data))
        labels, self.rows = svmutil.svm_read_problem(self.data)
        flags = [*flags.split(), "-e", "1e-7", "-q"]
        self.report = karush("train", *flags, self.data, self.ours)
        svmutil.svm_save_model(self.theirs, svmutil.svm_train(labels, self.rows, flags))

    def by_libsvm(self, path):
        """Predictions and pairwise decision values. svmutil's own overruns a buffer on nu-SVC."""
        model = svmutil.svm_load_model(path)
        values = (c_double * (model.nr_class * (model.nr_class - 1) // 2))()
        results = [
            (libsvm.svm_predict_values(model, gen_svm_nodearray(row)[0], values), list(values))
            for row in self.rows
        ]
        return np.array([result[0] for result in results]), np.array(
            [result[1] for result in results]
        )

    def by_karush(self, path):
        """Both data sets of two classes list the larger label first, so the signs agree."""
        report = karush("predict", "--decision-values", self.data, path)
        return np.array(report["predictions"]), np.array(report["decision_values"])

    def assert_models_are_exchanged(self):
        for path in [self.ours, self.theirs]:
            assert_agree(self.by_karush(path), self.by_libsvm(path), 1e-8)


def assert_agree(found, expected, tolerance):
    np.testing.assert_allclose(found[1], expected[1], atol=tolerance, rtol=tolerance)
    clear = np.abs(expected[1]).min(axis=1) >= 1e-3
    np.testing.assert_allclose(found[0][clear], expected[0][clear], atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("data", "flags"), MACHINES)
def test_both_train_the_same_machine(tmp_path, data, flags, kernel):
    race = Race(tmp_path, data, f"{flags} {kernel}")
    # LIBSVM holds kernel values in single precision.
    assert_agree(race.by_karush(race.ours), race.by_libsvm(race.theirs), 1e-3)
    race.assert_models_are_exchanged()


@pytest.mark.parametrize(("data", "flags"), MACHINES)
def test_the_sigmoid_kernel_reaches_a_stationary_point(tmp_path, data, flags):
    # With -r 0, nu-SVC on iris stops at a negative margin, which LIBSVM saves and Karush refuses.
    race = Race(tmp_path, data, f"{flags} -t 3 -r -1")
    assert all(machine["violation"] < 1e-6 for machine in race.report["machines"])
    race.assert_models_are_exchanged()


@pytest.mark.parametrize("flags", ["-s 0", ONE_CLASS])
@pytest.mark.parametrize("data", ["heart_scale", "iris"])
def test_each_reads_the_others_probabilities(tmp_path, data, flags):
    race = Race(tmp_path, data, f"{flags} -b 1")
    for path in [race.ours, race.theirs]:
        expected = svmutil.svm_predict([], race.rows, svmutil.svm_load_model(path), "-b 1 -q")[2]
        found = karush("predict", "-b", 1, race.data, path)["probabilities"]
        # LIBSVM stops coupling pairs at a tolerance of 0.005.
        np.testing.assert_allclose(found, expected, atol=5e-3)


@pytest.mark.parametrize("flags", ["-c 1", "-c 100", "-s 1 -n 0.3"])
@pytest.mark.parametrize("signal", [0.0, 1.0])
def test_probabilities_are_as_well_calibrated_as_libsvms(tmp_path, signal, flags):
    """Noise or a weak signal, which the kernel fits closely. Losses are expected ones."""
    rng = np.random.default_rng(0)
    train, test, model = (tmp_path / name for name in ["train", "test", "model"])
    flags = [*flags.split(), "-b", "1", "-q"]
    libsvm.srand(1)
    excess = []
    for _ in range(8):
        X = rng.normal(size=(700, 20))
        truth = 1 / (1 + np.exp(-signal * X[:, 0]))
        y = np.where(rng.random(700) < truth, 1, -1)
        lines = [
            f"{label} " + " ".join(f"{j + 1}:{x}" for j, x in enumerate(row)) + "\n"
            for label, row in zip(y, X, strict=True)
        ]
        train.write_text("".join(lines[:200]))
        test.write_text("".join(lines[200:]))
        karush("train", *flags, train, model)
        ours = karush("predict", "-b", 1, test, model)["probabilities"]
        fitted = svmutil.svm_train(y[:200], X[:200], flags)
        theirs = svmutil.svm_predict([], X[200:], fitted, "-b 1 -q")[2]
        # Both list +1 first.
        truth = np.column_stack([truth, 1 - truth])[200:]
        excess.append([np.mean(np.sum(truth * np.log(truth / p), axis=1)) for p in (ours, theirs)])
    ours, theirs = np.transpose(excess)
    assert ours.mean() < theirs.mean() + 0.01
    assert ours.max() < (0.12 if signal else 0.04)
