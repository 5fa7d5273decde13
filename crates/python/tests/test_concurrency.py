"""Threads, signals, forked processes and clusters."""

import _thread
import multiprocessing
import threading

import cluster
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification

import karush


def noise(rows):
    random = np.random.default_rng(0)
    return random.normal(size=(rows, 10)), random.integers(2, size=rows)


def long_fit():
    X, y = noise(50_000)
    return lambda: karush.SVC(C=1e6, tol=1e-9).fit(X, y)


def long_prediction():
    model = karush.SVR(epsilon=0, C=1e-3, threads=1).fit(*noise(4_000))
    X = np.broadcast_to(np.ones(10), (10**8, 10))
    return lambda: model.predict(X)


def long_solve(threads):
    # Coordinate steps make almost no progress on a long chain of second differences.
    n = 5_000
    step = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(n - 2, n))
    settings = {"violation_tolerance": 1e-12, "max_iterations": 10**12, "threads": threads}
    problem = {"P": step.T @ step, "q": -np.ones(n), "lb": 0, "ub": 1e15}
    return lambda: karush.solve_qp(**problem, backend="decomposition", **settings)


@pytest.mark.parametrize(
    "prepare",
    [long_fit, long_prediction, lambda: long_solve(1), lambda: long_solve(2)],
    ids=["fit", "predict", "solve on one thread", "solve in a pool"],
)
def test_ctrl_c_stops_work_that_would_take_many_minutes(prepare):
    """The timer is a Python thread, so it fires only if the work has released the GIL."""
    work, timer = prepare(), threading.Timer(0.3, _thread.interrupt_main)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            work()
    finally:
        timer.cancel()


def fit_and_predict(threads):
    X, y = make_classification(1000, random_state=0)
    return karush.SVC(threads=threads).fit(X, y).decision_function(X)


def test_the_number_of_threads_changes_nothing():
    assert_array_equal(fit_and_predict(1), fit_and_predict(2))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_process_forked_after_work_can_work_too():
    expected = fit_and_predict(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_and_predict, [None]).get(timeout=120), expected)


def test_a_cluster_gives_the_results_of_a_local_run():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as workers,
        Client(workers.scheduler_address) as client,
        get_task_stream(client) as tasks,
    ):
        search, solutions = cluster.on_cluster(client)
    assert len({task["worker"] for task in tasks.data}) == 2
    assert any("fit_and_score" in str(task["key"]) for task in tasks.data)

    local, market = cluster.grid_search(), cluster.make_market()
    assert_array_equal(search.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"])
    for aversion, solution in zip(cluster.RISK_AVERSIONS, solutions, strict=True):
        assert solution.status == "optimal"
        assert_array_equal(solution.x, cluster.portfolio(aversion, market).x)
