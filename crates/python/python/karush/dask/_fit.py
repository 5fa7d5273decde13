"""Training. The coordinator gathers the labels and weights, and the workers keep the features."""

from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed
from distributed import Client, get_client
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import column_or_1d, validate_data

from .. import _input, _karush
from .._estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from . import _blocks
from ._blocks import Collection
from ._network import Network, cancel

_Estimator = TypeVar("_Estimator", bound=SVC | NuSVC | SVR | NuSVR | OneClassSVM)


def fit(
    estimator: _Estimator,
    X: Collection,
    y: Collection | ArrayLike | None = None,
    sample_weight: Collection | ArrayLike | None = None,
    client: Client | None = None,
) -> _Estimator:
    """Trains `estimator` on the workers of `client`, or of the current one, and returns it.

    X is a Dask array or frame, dense or sparse. `y` and `sample_weight` have an entry for each of
    its rows, in their order, and need not be Dask collections. The model meets the same check as
    that of `estimator.fit`.
    """
    _require_supported(estimator, y)
    X, client = _blocks.whole_rows(X), client or get_client()
    if client.asynchronous:
        raise ValueError(
            "karush.dask.fit waits for its result, and cannot use an asynchronous client"
        )
    estimator._forget()
    if isinstance(estimator, OneClassSVM):
        y = None

    with ExitStack() as cleanup:
        # One call computes all three, so that a source which they share is read once.
        converted = [delayed(_blocks.features)(*block) for block in _numbered(X)]
        labels, weights = _vector_blocks(y, "y"), _vector_blocks(sample_weight, "sample_weight")
        futures = client.compute([*converted, *labels, *weights], optimize_graph=False)
        cleanup.callback(cancel, client, futures)
        blocks, vectors = futures[: len(converted)], futures[len(converted) :]
        found = client.gather([client.map(_blocks.facts, blocks, pure=False), vectors])
        facts, entries = found
        shape = sum(block.rows for block in facts), _width(facts)
        targets = _vector(y, entries[: len(labels)], "y", shape[0])
        factors = _vector(sample_weight, entries[len(labels) :], "sample_weight", shape[0])
        cancel(client, vectors)
        del found, entries

        validate_data(estimator, X._meta if _blocks.is_frame(X) else [[]], skip_check_array=True)
        estimator.n_features_in_ = shape[1]
        network = Network(client, blocks, facts, estimator._threads())
        cleanup.callback(network.drop_nodes)
        model = estimator._train(
            _karush.Network(network),
            np.ones(shape[0]) if targets is None else column_or_1d(targets, warn=True),
            _input.weights(factors),
            _column_name(y),
            None,
        )
    return estimator._conclude(model, shape, any(block.is_sparse for block in facts))


def _require_supported(estimator: Any, y: object) -> None:
    name = type(estimator).__name__
    if not isinstance(estimator, SVC | NuSVC | SVR | NuSVR | OneClassSVM):
        raise TypeError(
            f"a cluster trains Karush's SVC, NuSVC, SVR, NuSVR or OneClassSVM, and not {name} "
            f"from {type(estimator).__module__.partition('.')[0]}"
        )
    if callable(estimator.kernel) or estimator.kernel == "precomputed":
        raise ValueError("on a cluster, kernel cannot be a callable or 'precomputed'")
    if estimator.warm_start:
        raise ValueError("on a cluster, warm_start must be False")
    if y is None and not isinstance(estimator, OneClassSVM):
        raise ValueError(f"{name} needs y")


def _numbered(values: Collection) -> list[tuple[Delayed, int]]:
    return [(block, number) for number, block in enumerate(_blocks.delayed_blocks(values))]


def _vector_blocks(values: Any, name: str) -> list[Delayed]:
    """None unless `values` is a Dask collection."""
    if not is_dask_collection(values):
        return []
    return [delayed(_blocks.entries)(*block, name) for block in _numbered(values)]


def _vector(given: Any, blocks: list[NDArray[Any]], name: str, rows: int) -> NDArray[Any] | None:
    if given is None:
        return None
    if not blocks:
        blocks = [
            _blocks.entries(given if hasattr(given, "isna") else np.atleast_1d(given), 0, name)
        ]
    # An empty block may not have the type of the others.
    values = np.concatenate([block for block in blocks if len(block)] or blocks)
    if len(values) != rows:
        raise ValueError(f"{name} has {len(values)} entries, but X has {rows} rows")
    return values


def _width(facts: list[_blocks.Facts]) -> int:
    for number, block in enumerate(facts):
        if block.columns != facts[0].columns:
            first = facts[0].columns
            raise ValueError(f"block {number} has {block.columns} columns, but block 0 has {first}")
    return facts[0].columns


def _column_name(y: Any) -> str | None:
    """A series has one. A Dask array's name is only its key."""
    name = getattr(y, "name", None)
    return name if hasattr(y, "index") and isinstance(name, str) else None
