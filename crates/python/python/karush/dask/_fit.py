"""Training. The coordinator gathers the labels and weights, and the workers keep the features."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed
from distributed import Client, Future, get_client
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import column_or_1d, validate_data

from .. import _input, _karush
from .._estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from . import _blocks
from ._blocks import Collection, Facts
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
    that of `estimator.fit`. With the same number of workers throughout, the same rows give the
    same model, whatever the blocks.

    By default a worker uses as many threads as Dask gave it. `max_iter` limits the rounds, and each
    does the work of several local ones. After Ctrl-C, the workers finish their round and free
    their rows.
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

    vectors = {"y": y, "sample_weight": sample_weight}
    vectors = {name: values for name, values in vectors.items() if values is not None}
    shuffles = _blocks.shuffles(X)
    for name, values in vectors.items():
        if _blocks.shuffles(values) != shuffles:
            raise ValueError(
                f"X and {name} do not come from the same sort, join or shuffle, so their rows may "
                "be in different orders; pass columns of one Dask frame, or persist it first"
            )

    with ExitStack() as cleanup:
        cleanup.enter_context(_naming_closure(client))
        blocks, facts, gathered = _load(client, X, vectors, cleanup)
        shape = sum(block.rows for block in facts), _width(facts)
        targets, factors = (
            _vector(gathered.pop(name), name, shape[0]) if name in vectors else None
            for name in ("y", "sample_weight")
        )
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


@contextmanager
def _naming_closure(client: Client) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if client.status != "running":
            raise RuntimeError("the Dask client was closed before the fit ended") from error
        raise


def _load(
    client: Client, X: Collection, vectors: dict[str, Any], cleanup: ExitStack
) -> tuple[list[Future[Any]], list[Facts], dict[str, list[NDArray[Any]]]]:
    """X's blocks on the workers, their facts, and the blocks of each vector."""
    tasks = {"X": _on_blocks(_blocks.features, X)} | {
        name: _on_blocks(_blocks.entries, values, name)
        for name, values in vectors.items()
        if is_dask_collection(values)
    }
    while True:
        workers = set(client.nthreads())
        # One call computes them all, so that a source which they share is computed once.
        futures = client.compute(list(chain(*tasks.values())), optimize_graph=False)
        cleanup.callback(cancel, client, futures)
        each = iter(futures)
        parts = {name: list(islice(each, len(own))) for name, own in tasks.items()}
        blocks = parts.pop("X")
        facts, gathered = client.gather([client.map(_blocks.facts, blocks, pure=False), parts])
        # After a loss, some blocks could be from one run of a shuffle and some from another.
        if workers <= set(client.nthreads()) or not _blocks.shuffles(X):
            break
        cancel(client, futures)
    cancel(client, list(chain(*parts.values())))
    for name in vectors.keys() - gathered.keys():
        values = vectors[name] if hasattr(vectors[name], "isna") else np.atleast_1d(vectors[name])
        gathered[name] = [_blocks.entries(values, 0, name)]
    return blocks, facts, gathered


def _on_blocks(function: Callable[..., Any], values: Collection, *more: str) -> list[Delayed]:
    blocks = enumerate(_blocks.delayed_blocks(values))
    return [delayed(function)(block, number, *more) for number, block in blocks]


def _vector(blocks: list[NDArray[Any]], name: str, rows: int) -> NDArray[Any]:
    # An empty block may not have the type of the others.
    values = np.concatenate([block for block in blocks if len(block)] or blocks)
    if len(values) != rows:
        raise ValueError(f"{name} has {len(values)} entries, but X has {rows} rows")
    return values


def _width(facts: list[Facts]) -> int:
    for number, block in enumerate(facts):
        if block.columns != facts[0].columns:
            first = facts[0].columns
            raise ValueError(f"block {number} has {block.columns} columns, but block 0 has {first}")
    return facts[0].columns


def _column_name(y: Any) -> str | None:
    """A series has one. A Dask array's name is only its key."""
    name = getattr(y, "name", None)
    return name if hasattr(y, "index") and isinstance(name, str) else None
