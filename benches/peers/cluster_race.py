"""Times one SVM on a local Dask cluster against one thread, and measures its traffic and memory."""

import argparse
import multiprocessing
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import psutil
from dask.delayed import delayed
from distributed import Client, LocalCluster
from harness import Array
from sklearn.datasets import make_classification

import karush
import karush.dask
from karush.dask._network import Network

BLOCK = 25_000


def blobs(rows: int, columns: int) -> tuple[da.Array, da.Array]:
    """Overlapping Gaussian clusters, with 2% of the labels drawn at random."""
    make = delayed(make_classification, nout=2)
    X, y = make(rows, columns, n_informative=10, flip_y=0.02, random_state=0)
    features, labels = da.from_delayed(X, (rows, columns), float), da.from_delayed(y, (rows,), int)
    return features.rechunk((BLOCK, -1)), labels.rechunk(BLOCK)


def waves(rows: int, columns: int) -> tuple[da.Array, da.Array]:
    """A curved boundary in four of the features, with noise across it."""
    random = da.random.default_rng(0)
    X = random.standard_normal((rows, columns), chunks=(BLOCK, -1))
    noise = 0.3 * random.standard_normal(rows, chunks=BLOCK)
    return X, (da.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.5 * X[:, 3] + noise > 0).astype(int)


def apart(rows: int, columns: int) -> tuple[da.Array, da.Array]:
    """Two classes that barely touch, so that few rows are support vectors."""
    random = da.random.default_rng(0)
    y = random.integers(2, size=rows, chunks=BLOCK)
    X = random.standard_normal((rows, columns), chunks=(BLOCK, -1))
    return X + 7 / np.sqrt(columns) * y[:, None], y


DATA = {"blobs": blobs, "waves": waves, "apart": apart}


@dataclass
class Traffic:
    exchanges: int = 0
    sent: int = 0
    received: int = 0
    waited: float = 0.0


def watched() -> Traffic:
    """The totals of all exchanges from now on."""
    traffic, exchange = Traffic(), Network.exchange

    def counted(network: Network, messages: list[bytes]) -> list[bytes] | None:
        start = time.perf_counter()
        answers = exchange(network, messages) or []
        traffic.waited += time.perf_counter() - start
        traffic.exchanges += 1
        traffic.sent += sum(map(len, messages)) * len(answers) // len(messages)
        traffic.received += sum(map(len, answers))
        return answers

    Network.exchange = counted  # type: ignore[method-assign, assignment]
    return traffic


@contextmanager
def memory_samples() -> Iterator[list[int]]:
    """This process's resident bytes, at the start and then fifty times a second."""
    samples, ended = [psutil.Process().memory_info().rss], threading.Event()

    def sample() -> None:
        while not ended.wait(0.02):
            samples.append(psutil.Process().memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    yield samples
    ended.set()


def on_cluster(name: str, rows: int, columns: int, workers: int) -> tuple[karush.SVC, float]:
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        # The workers load their libraries before the clock starts.
        karush.dask.fit(karush.SVC(), *waves(5000, columns))
        traffic = watched()
        busy, start = client.run(time.process_time), time.perf_counter()
        with memory_samples() as samples:
            model = karush.dask.fit(karush.SVC(), *DATA[name](rows, columns))
        seconds, memory = time.perf_counter() - start, max(samples) - samples[0]
        work = max(now - busy[worker] for worker, now in client.run(time.process_time).items())
    print(
        f"{name}, {rows:,} × {columns}, {workers} workers: {seconds:.2f} s, "
        f"{len(model.support_):,} support vectors, {model.n_iter_[0]} rounds\n"
        f"  busiest worker {work:.2f} s, coordinator {seconds - traffic.waited:.2f} s, "
        f"transport {traffic.waited - work:.2f} s in {traffic.exchanges} exchanges\n"
        f"  sent {traffic.sent / 1e6:.0f} MB, received {traffic.received / 1e6:.0f} MB; "
        f"the coordinator grew by {memory / 1e6:.0f} MB",
        flush=True,
    )
    return model, seconds


def in_new_process(*arguments: Any) -> tuple[karush.SVC, float]:
    """So that each run has a peak memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(on_cluster, *arguments).result()


def race(name: str, rows: int, workers: int) -> None:
    model, seconds = in_new_process(name, rows, 20, workers)
    X, y = da.compute(*DATA[name](rows, 20))
    start = time.perf_counter()
    local = karush.SVC(threads=1).fit(X, y)
    alone = time.perf_counter() - start
    values: list[Array] = [fitted.decision_function(X[:5000]) for fitted in (model, local)]
    difference = np.abs(values[0] - values[1]).max()
    print(f"  one thread {alone:.2f} s: {seconds / alone:.2f}×; f differs by {difference:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/peers/run cluster", description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[30_000, 100_000, 300_000])
    parser.add_argument("--data", nargs="*", default=["blobs", "waves"], choices=["blobs", "waves"])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", action="store_true", help="vary the rows and the columns")
    options = parser.parse_args()
    if options.memory:
        for rows, columns in [(500_000, 20), (500_000, 200), (2_000_000, 20)]:
            in_new_process("apart", rows, columns, options.workers)
        return
    for name in options.data:
        for rows in options.rows:
            race(name, rows, options.workers)


if __name__ == "__main__":
    main()
