"""Spreads a grid search and a batch of quadratic programs over a Dask cluster.

    python cluster.py tcp://SCHEDULER:8786

Without an address it starts a cluster on this machine. Every worker needs karush installed.

Dask runs one task on each of a worker's threads, so each task here asks for one thread. The GIL is
released while they work, and one worker process can thus keep all of a machine's cores busy.
"""

import sys

import joblib
import numpy as np
from dask.distributed import Client
from numpy.typing import NDArray
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import karush

Market = tuple[NDArray[np.float64], NDArray[np.float64]]

RISK_AVERSIONS = np.geomspace(1, 100, 16).tolist()


def grid_search() -> GridSearchCV:
    """Each fold of each grid point is a task for joblib's current back end."""
    pipeline = make_pipeline(StandardScaler(), karush.SVC(threads=1))
    grid = {"svc__C": [0.1, 1, 10], "svc__gamma": [0.01, 0.1, 1]}
    return GridSearchCV(pipeline, grid).fit(*load_wine(return_X_y=True))


def make_market(assets: int = 100) -> Market:
    """The mean and the covariance of some made-up assets' returns."""
    returns = np.random.default_rng(0).normal(0.05, 0.2, size=(5 * assets, assets))
    return returns.mean(axis=0), np.cov(returns, rowvar=False)


def portfolio(risk_aversion: float, market: Market) -> karush.Solution:
    """The best mix of the assets: weights that are not negative and sum to one."""
    mean, covariance = market
    P, everything = risk_aversion * covariance, np.ones(len(mean))
    return karush.solve_qp(P, -mean, A=everything, b=1, lb=0, threads=1)


def on_cluster(client: Client) -> tuple[GridSearchCV, list[karush.Solution]]:
    with joblib.parallel_config(backend="dask", client=client, n_jobs=-1):
        search = grid_search()
    return search, client.gather(client.map(portfolio, RISK_AVERSIONS, market=make_market()))


if __name__ == "__main__":
    with Client(sys.argv[1] if len(sys.argv) > 1 else None) as client:
        search, solutions = on_cluster(client)
    print(f"best of the grid: {search.best_params_}, with accuracy {search.best_score_:.3f}")
    for aversion, solution in zip(RISK_AVERSIONS, solutions, strict=True):
        print(f"risk aversion {aversion:5.1f}: {solution.status}, {solution.objective:.5f}")
