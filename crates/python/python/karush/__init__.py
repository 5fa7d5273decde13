"""Support vector machines for scikit-learn, and a QP solver that checks every verdict."""

from ._base import KktReport, Summary
from ._estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM, load
from ._karush import VERSION, NotSeparableError
from ._linear import LinearSVC, LinearSVR
from ._qp import Certificate, Residuals, Settings, Solution, Solver, solve_qp

__version__: str = VERSION

__all__ = [
    "SVC",
    "SVR",
    "Certificate",
    "KktReport",
    "LinearSVC",
    "LinearSVR",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Residuals",
    "Settings",
    "Solution",
    "Solver",
    "Summary",
    "load",
    "solve_qp",
]
