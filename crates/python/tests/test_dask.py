"""One SVM on a cluster of processes, judged by NumPy's kernel values and by a local fit."""

import _thread
import os
import pickle
import time
from contextlib import contextmanager

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

import karush
import karush.dask
from karush.dask import _network

X, y = make_classification(3000, 6, n_informative=4, flip_y=0.05, random_state=0)


@pytest.fixture(scope="module")
def workers():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def client(workers):
    """Every test, whatever it raises, must leave the cluster empty."""
    workers.wait_for_workers(2)
    yield workers
    assert_empty(workers)


def assert_empty(client):
    def left():
        held = client.run(lambda dask_worker: len(dask_worker.state.actors) + len(dask_worker.data))
        tasks = client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
        return tasks + sum(held.values())

    deadline = time.monotonic() + 60
    while left() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert left() == 0


def assert_as_local(model, X, y, sample_weight=None):
    local = clone(model).fit(X, y, sample_weight)
    assert model.gamma_ == pytest.approx(local.gamma_, rel=1e-12)
    assert (model.shape_fit_, model.n_features_in_) == (local.shape_fit_, local.n_features_in_)
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    assert_allclose(getattr(model, method)(X), getattr(local, method)(X), atol=0.02)
    reports = [fitted.kkt_report(X, y, sample_weight) for fitted in (model, local)]
    for own, other in zip(*reports, strict=True):
        assert own.violation <= model.tol
        assert own.dual_objective == pytest.approx(other.dual_objective, rel=1e-3)


def assert_optimal(model):
    """The KKT conditions of a C-SVC with C = 1 on every row of X, with no help from Karush."""
    alpha, side = np.zeros(len(X)), 2 * y - 1
    alpha[model.support_] = model.dual_coef_[0] * side[model.support_]
    values = rbf_kernel(X, X[model.support_], gamma=model.gamma_)
    slack = side * (values @ model.dual_coef_[0] + model.intercept_) - 1
    assert alpha.min() >= 0 and alpha.max() <= 1 and abs(alpha @ side) < 1e-8
    assert slack[alpha < 1].min() >= -1e-3 and slack[alpha > 0].max() <= 1e-3


@contextmanager
def at_exchange(number, event):
    """Calls `event` before that exchange of a fit."""
    exchange, count = _network.Network.exchange, iter(range(1, 10**9))

    def counted(network, messages):
        if next(count) == number:
            event()
        return exchange(network, messages)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_network.Network, "exchange", counted)
        yield
    assert next(count) > number


def kill_one(client):
    pids = client.run(os.getpid)
    return lambda: os.kill(min(pids.values()), 9)


@pytest.mark.parametrize(
    "estimator",
    [
        karush.SVC(class_weight="balanced"),
        karush.NuSVC(nu=0.4, kernel="laplacian"),
        karush.SVR(C=0.5),
        karush.NuSVR(kernel="poly", degree=2, coef0=1, C=0.1),
        karush.OneClassSVM(nu=0.1, gamma="auto"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_each_estimator_is_the_local_one(client, estimator):
    weights = np.random.default_rng(0).integers(0, 4, len(X)).astype(float)
    blocks = da.from_array(X, (700, 4)), da.from_array(y, 1100), da.from_array(weights, 450)
    model = karush.dask.fit(estimator, *blocks)
    assert model is estimator
    assert_as_local(model, X, y, weights)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    predicted = karush.dask.predict(model, blocks[0])
    assert predicted.dtype == model.predict(X).dtype and predicted.shape == y.shape
    assert_array_equal(predicted, model.predict(X))


def test_the_blocks_change_nothing(client):
    """Among them are empty ones, and those of unknown length."""
    whole = karush.dask.fit(karush.SVC(), da.from_array(X, -1), y)
    assert_optimal(whole)
    uneven = da.from_array(X, ((0, 1, 2500, 0, 499), 6))
    unknown = uneven.map_blocks(np.asarray, chunks=((np.nan,) * 5, (6,)), dtype=float)
    for blocks in (uneven, unknown):
        model = karush.dask.fit(karush.SVC(), blocks, list(y))
        assert_array_equal(model.dual_coef_, whole.dual_coef_)
        assert_allclose(
            karush.dask.decision_function(model, blocks).compute(), whole.decision_function(X)
        )


def test_a_frame_sorted_by_its_classes_of_text(client):
    features, codes = make_classification(1500, 5, n_informative=3, n_classes=4, random_state=1)
    frame = pd.DataFrame(features, columns=list("abcde"))
    frame["kind"] = np.array(["oak", "ash", "elm", "yew"])[codes]
    frame = frame.sort_values("kind", ignore_index=True)
    blocks, names = dd.from_pandas(frame, npartitions=7), list("abcde")
    estimator = karush.SVC(probability=True, random_state=0, decision_function_shape="ovo")
    model = karush.dask.fit(estimator, blocks[names], blocks["kind"], client=client)
    assert_as_local(model, frame[names], frame["kind"])
    assert list(model.feature_names_in_) == names
    local = clone(model).fit(frame[names], frame["kind"])
    assert_allclose(model.predict_proba(frame[names]), local.predict_proba(frame[names]), atol=0.01)
    for method in ("predict", "decision_function", "predict_proba"):
        lazy, expected = (
            getattr(karush.dask, method)(model, blocks[names]),
            getattr(model, method)(frame[names]),
        )
        assert lazy.ndim == expected.ndim
        assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize(
    "reorder",
    [
        lambda frame: frame.shuffle("key"),
        lambda frame: frame.sort_values("key"),
        lambda frame: frame.merge(
            dd.from_pandas(pd.DataFrame({"key": range(97)}), npartitions=3), broadcast=False
        ),
    ],
    ids=["shuffle", "sort", "join"],
)
def test_the_labels_of_a_reordered_frame_stay_with_their_rows(client, reorder, tmp_path):
    names = list("abcdef")
    frame = pd.DataFrame(X, columns=names).assign(y=y, key=np.arange(len(X)) % 97)
    dd.from_pandas(frame, npartitions=5).to_parquet(tmp_path)
    blocks, local = reorder(dd.read_parquet(tmp_path)), karush.SVC().fit(frame[names], y)
    objective = pytest.approx(local.summary_[0].objective, rel=1e-5)
    model = karush.dask.fit(karush.SVC(), blocks[names], blocks["y"])
    assert model.summary_[0].objective == objective
    scored = blocks.assign(predicted=karush.dask.predict(model, blocks[names])).compute()
    assert_array_equal(scored["predicted"], model.predict(scored[names]))

    for apart in (blocks["y"].values, blocks["y"].compute()):
        for features in (blocks[names], blocks[names].values):
            with pytest.raises(ValueError, match="different orders"):
                karush.dask.fit(karush.SVC(), features, apart)
    kept = blocks.persist()
    model = karush.dask.fit(karush.SVC(), kept[names].values, kept["y"].values)
    client.cancel(kept)
    assert model.summary_[0].objective == objective


def test_waits_that_time_out_leave_the_client_whole(client, monkeypatch):
    monkeypatch.setattr(_network, "_PERIOD", 0.001)
    for _ in range(10):
        assert_as_local(
            karush.dask.fit(karush.SVC(), da.from_array(X[:40]), y[:40]), X[:40], y[:40]
        )


def test_a_worker_may_be_lost_as_soon_as_it_has_its_node(client, monkeypatch):
    actor, kills = _network.Actor, [kill_one(client)]

    def killing(*arguments):
        while kills:
            kills.pop()()
        return actor(*arguments)

    monkeypatch.setattr(_network, "Actor", killing)
    assert_optimal(karush.dask.fit(karush.SVC(), da.from_array(X, (500, 6)), y))
    assert not kills


def test_a_closed_client_is_named(client):
    other = Client(client.scheduler.address, set_as_default=False)
    with at_exchange(12, other.close), pytest.raises(RuntimeError, match="client was closed"):
        karush.dask.fit(karush.SVC(), da.from_array(X), y, client=other)


def test_sparse_blocks_give_a_sparse_model(client):
    rows = sparse.random(1200, 5000, density=0.004, format="csr", dtype=np.float32, random_state=0)
    labels = (rows[:, :2500].sum(axis=1) > rows[:, 2500:].sum(axis=1)).A1
    blocks = da.from_array(rows, (500, -1), asarray=False)
    model = karush.dask.fit(karush.SVC(), blocks, labels)
    assert sparse.issparse(model.support_vectors_)
    assert_as_local(model, rows, labels)
    assert_array_equal(karush.dask.predict(model, blocks).compute(), model.predict(rows))


@pytest.mark.parametrize("exchange", [1, 12])
def test_a_killed_worker_costs_only_time(client, exchange):
    with at_exchange(exchange, kill_one(client)):
        model = karush.dask.fit(karush.SVC(), da.from_array(X, (500, 6)), y)
    assert_optimal(model)
    assert_as_local(model, X, y)


def test_rows_that_change_when_they_are_computed_again_are_refused(client):
    def shuffled():
        return np.random.default_rng().permutation(X[:300])

    blocks = da.concatenate(
        [da.from_delayed(dask.delayed(shuffled)(), (300, 6), float) for _ in range(10)]
    )
    pids = client.run(os.getpid)
    with (
        at_exchange(12, lambda: [os.kill(pid, 9) for pid in pids.values()]),
        pytest.raises(RuntimeError, match=r"block \d had other rows"),
    ):
        karush.dask.fit(karush.SVC(), blocks, y)


@pytest.mark.parametrize("exchange", [1, 12])
def test_ctrl_c_leaves_nothing_behind(client, exchange):
    estimator = karush.SVC(C=1e6, tol=1e-9)
    with at_exchange(exchange, _thread.interrupt_main), pytest.raises(KeyboardInterrupt) as raised:
        karush.dask.fit(estimator, da.from_array(X, (500, 6)), np.arange(len(X)) % 2)
    # A notebook keeps the traceback, and with it the variables of the fit.
    assert_empty(client)
    assert raised.tb
    with pytest.raises(NotFittedError):
        karush.dask.predict(estimator, da.from_array(X))


def test_a_client_that_is_not_the_default_one(client):
    with Client(client.scheduler.address, set_as_default=False, direct_to_workers=True) as other:
        assert_optimal(karush.dask.fit(karush.SVC(), da.from_array(X, (900, 6)), y, client=other))


def test_verbose_and_max_iter(client, capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = karush.dask.fit(karush.SVC(verbose=True, max_iter=1), da.from_array(X), y)
    assert model.n_iter_ == 1 and model.fit_status_ == 1
    assert "100%" in capsys.readouterr().err


def with_nan(values, *place):
    values = values.astype(float)
    values[place] = np.nan
    return da.from_array(values, (1000, 6)[: values.ndim])


def test_bad_data_is_refused_with_its_place(client):
    whole = da.from_array(X, (1000, 6))
    for estimator, data, message in [
        (
            karush.SVC(),
            (with_nan(X, 2017, 4), y),
            "block 2, row 17: the feature in column 4 is NaN",
        ),
        (karush.SVC(), (whole, with_nan(y, 1003)), "block 1, row 3: y is NaN"),
        (
            karush.SVC(),
            (whole, y, np.where(np.arange(3000) == 1500, -1, 1)),
            "block 1, row 500: the weight",
        ),
        (
            karush.SVC(kernel="chi2"),
            (abs(whole) - 100 * (whole == X[2999, 1]), y),
            "block 2, row 999: the feature in column 1",
        ),
        (karush.SVC(), (whole, y[1:]), "y has 2999 entries, but X has 3000 rows"),
        (karush.SVC(), (whole, 0 * y), "only one class"),
        (karush.SVC(), (whole[:0], y[:0]), "nothing to train on"),
    ]:
        with pytest.raises(ValueError, match=message):
            karush.dask.fit(estimator, *data)
    with pytest.raises(ValueError, match="block 2, row 17: the feature in column 4 is NaN"):
        karush.dask.predict(karush.SVC().fit(X, y), with_nan(X, 2017, 4)).compute(scheduler="sync")


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (karush.LinearSVC(), "LinearSVC"),
        (sklearn.svm.SVC(), "SVC from sklearn"),
        (karush.SVC(kernel="precomputed"), "precomputed"),
        (karush.SVC(kernel=rbf_kernel), "callable"),
        (karush.SVC(warm_start=True), "warm_start"),
        (karush.SVC(C=np.inf), "C must be finite on a cluster"),
        (karush.SVC(backend="interior-point"), "interior-point"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(client, estimator, name):
    with pytest.raises((TypeError, ValueError), match=name):
        karush.dask.fit(estimator, da.from_array(X), y)
