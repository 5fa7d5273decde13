"""Carries the library's messages to a node on each of Dask's workers.

A node is an actor, so a message goes straight to it and is not scheduled as a task. Its rows are a
sample from every block. That evens out the work, whatever the blocks' sizes and the rows' order.
"""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from distributed import Actor, BaseActorFuture, Client, Future, wait
from numpy.typing import NDArray
from scipy import sparse

from .. import _karush
from .._arrays import MatrixLike, matrix
from . import _blocks

# The seconds between two looks for an interruption, and between two at the list of workers.
_PERIOD = 0.1
_ROLL_PERIOD = 1.0
# The multiples of this, modulo 1, are spread evenly even if only every k-th is taken.
_GOLDEN = (5**0.5 - 1) / 2

_Piece: TypeAlias = tuple[NDArray[np.uintp], MatrixLike]


class _LostError(Exception):
    """The nodes are no longer the ones to use."""


class _Node:
    def __init__(self, pieces: list[_Piece], threads: int) -> None:
        rows, parts = zip(*pieces, strict=True)
        if any(map(sparse.issparse, parts)):
            features = sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
        else:
            features = np.concatenate(parts)
        self._node = _karush.Node(np.concatenate(rows), matrix("X", features), threads)

    def answer(self, message: bytes) -> bytes:
        return self._node.answer(message)


def _piece(block: MatrixLike, first: int, node: int, nodes: int) -> _Piece:
    """The rows of a block that belong to one node."""
    rows = np.arange(first, first + block.shape[0], dtype=np.uintp)
    own = np.flatnonzero((rows * _GOLDEN % 1 * nodes).astype(int) == node)
    return rows[own], block[own]


def _unchanged(block: MatrixLike, facts: _blocks.Facts, number: int) -> MatrixLike:
    if _blocks.facts(block) != facts:
        raise RuntimeError(
            f"block {number} had other rows when Dask computed it again for a lost worker, so "
            "they no longer match y; store X first, as with to_parquet or to_zarr"
        )
    return block


@dataclass
class _Deal:
    """One division of the rows among workers."""

    workers: set[str]
    futures: list[Future[Any]] = field(default_factory=list)
    nodes: list[Any] = field(default_factory=list)
    next_roll: float = 0.0


class Network:
    """The nodes for these `blocks`, which it makes again whenever one is lost."""

    def __init__(
        self,
        client: Client,
        blocks: list[Future[Any]],
        facts: list[_blocks.Facts],
        threads: int | None,
    ) -> None:
        self._client, self._blocks, self._facts, self._threads = client, blocks, facts, threads
        self._firsts = np.cumsum([0, *(block.rows for block in facts)])
        self._deal: _Deal | None = None
        self._dealing = threading.Lock()
        self._interrupted = threading.Event()

    def exchange(self, messages: list[bytes]) -> list[bytes] | None:
        """Each node's answer, or None if the nodes have changed."""
        # An actor sends its messages through the client that is current when it is made.
        with self._dealing, self._client.as_current():
            if self._deal is None and not self._make_nodes():
                return None
            deal = self._deal
        assert deal is not None
        if len(messages) not in (1, len(deal.nodes)):
            return None
        try:
            self._look(deal)
            calls = [node.answer(message) for node, message in zip(deal.nodes, cycle(messages))]
            return [self._answer(call, deal) for call in calls]
        except (_LostError, OSError, RuntimeError) as error:
            # An actor raises a RuntimeError once the scheduler knows of its loss.
            if isinstance(error, RuntimeError) and _are_alive(deal):
                raise
            with self._dealing:
                if self._deal is deal:
                    self.drop_nodes()
            return None

    def interrupt(self) -> None:
        self._interrupted.set()

    def locate(self, row: int) -> str:
        block = np.searchsorted(self._firsts, row, side="right") - 1
        return f"block {block}, row {row - self._firsts[block]}"

    def drop_nodes(self) -> None:
        deal, self._deal = self._deal, None
        if deal is not None:
            cancel(self._client, deal.futures)

    def _make_nodes(self) -> bool:
        """False if a worker was lost meanwhile."""
        while not (workers := self._client.nthreads()):
            self._check_interruption(seconds=_ROLL_PERIOD)
        client, count = self._client, len(workers)
        deal = self._deal = _Deal(set(workers))
        numbers = range(len(self._blocks))
        blocks = client.map(_unchanged, self._blocks, self._facts, numbers, pure=False)
        try:
            for node, (worker, threads) in enumerate(sorted(workers.items())):
                firsts = self._firsts[:-1].tolist()
                pieces = client.map(_piece, blocks, firsts, node=node, nodes=count, pure=False)
                where = {"workers": [worker], "actor": True, "pure": False}
                deal.futures.append(client.submit(_Node, pieces, self._threads or threads, **where))
                release(pieces)
            deal.nodes = [
                self._actor(future, worker, deal)
                for future, worker in zip(deal.futures, sorted(workers), strict=True)
            ]
        except BaseException as error:
            self.drop_nodes()
            if not isinstance(error, _LostError):
                raise
        finally:
            release(blocks)
        return self._deal is not None

    def _actor(self, future: Future[Any], worker: str, deal: _Deal) -> Actor:
        # `result` would wait for ever for a lost worker, and its timeout cancels other gathers.
        while not future.done():
            with suppress(TimeoutError):
                wait([future], timeout=_PERIOD)
            self._look(deal)
        if future.status in ("error", "cancelled"):
            future.result()
        return Actor(_Node, worker, future.key)

    def _answer(self, call: BaseActorFuture[bytes], deal: _Deal) -> bytes:
        while True:
            with suppress(TimeoutError):
                return call.result(timeout=_PERIOD)
            self._look(deal)

    def _look(self, deal: _Deal) -> None:
        """Raises if there is no more use in waiting for these nodes."""
        self._check_interruption()
        if deal.nodes and not _are_alive(deal):
            raise _LostError
        if time.monotonic() >= deal.next_roll:
            deal.next_roll, workers = time.monotonic() + _ROLL_PERIOD, set(self._client.nthreads())
            # New nodes cost one pass over the rows, which twice the workers soon repay.
            if not deal.workers <= workers or len(workers) >= 2 * len(deal.workers):
                raise _LostError

    def _check_interruption(self, seconds: float = 0.0) -> None:
        if self._interrupted.wait(seconds):
            raise KeyboardInterrupt


def _are_alive(deal: _Deal) -> bool:
    return all(future.status == "finished" for future in deal.futures)


def release(futures: list[Future[Any]]) -> None:
    """Lets Dask free them once no task needs them, even if a traceback still refers to them."""
    for future in futures:
        future.release()


def cancel(client: Client, futures: list[Future[Any]]) -> None:
    if client.status == "running":
        client.cancel(futures)
