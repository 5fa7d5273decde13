"""Support vector machines for scikit-learn, and a QP solver that checks every verdict."""

from importlib import import_module
from types import ModuleType

from ._arrays import LowRank
from ._base import KktReport, Summary
from ._batch import BatchSolution, solve_qp_batch
from ._control import Controller, StageData
from ._derivatives import Derivatives
from ._estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM, load
from ._karush import VERSION, Checkpoint, NotSeparableError, Picture
from ._linear import LinearSVC, LinearSVR
from ._path import Path
from ._problem import Problem, ProblemSolver
from ._qp import Solver, solve_qp
from ._solution import (
    Attempt,
    Certificate,
    Check,
    Progress,
    Relaxation,
    Residuals,
    Settings,
    Solution,
)

__version__: str = VERSION

__all__ = [
    "SVC",
    "SVR",
    "Attempt",
    "BatchSolution",
    "Certificate",
    "Check",
    "Checkpoint",
    "Controller",
    "Derivatives",
    "KktReport",
    "LinearSVC",
    "LinearSVR",
    "LowRank",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Path",
    "Picture",
    "Problem",
    "ProblemSolver",
    "Progress",
    "Relaxation",
    "Residuals",
    "Settings",
    "Solution",
    "Solver",
    "StageData",
    "Summary",
    "load",
    "solve_qp",
    "solve_qp_batch",
]


def __getattr__(name: str) -> ModuleType:
    """Imports an optional extra when it is first used, as in `karush.torch.QPLayer`."""
    if name in ("cvxpy", "dask", "qpsolvers", "torch"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
