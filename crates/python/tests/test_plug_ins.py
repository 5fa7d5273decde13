"""Karush under cvxpy, PyPortfolioOpt and qpsolvers, and its LP files beside HiGHS."""

import gzip
import json
import os
from pathlib import Path

import cvxpy as cp
import highspy
import numpy as np
import pytest
import qpsolvers
from cvxpy.tests import solver_test_helpers as standard
from numpy.testing import assert_allclose
from pypfopt import EfficientFrontier
from scipy import sparse
from test_qp import PROBLEM

import karush
from karush.cvxpy import Karush

CASES = [
    getattr(group, name)
    for group in (
        standard.StandardTestLPs,
        standard.StandardTestQPs,
        standard.StandardTestInfeasibleProblems,
    )
    for name in vars(group)
    if name.startswith(("test_lp", "test_qp")) and name != "test_lp_7"
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_cvxpys_own_cases(case):
    case(solver=Karush())


def test_cvxpys_ill_posed_case():
    """cvxpy's own test of it runs only where a multiprecision solver is installed."""
    case = standard.lp_7()
    case.solve(Karush())
    case.verify_objective(places=8)


def test_a_new_parameter_is_solved_warm():
    random = np.random.default_rng(0)
    root, x, returns = (
        random.normal(size=(60, 40)),
        cp.Variable(40, bounds=[-0.1, 0.2]),
        cp.Parameter(40),
    )
    budget = cp.sum(x) == 1
    problem = cp.Problem(cp.Maximize(returns @ x - cp.quad_form(x, root.T @ root) + 7), [budget])
    returns.value = 30 * random.normal(size=40)
    problem.solve(solver=Karush(backend="active-set"))
    cold = problem.solver_stats.num_iters
    returns.value = 1.001 * returns.value
    found = problem.solve(solver=Karush(backend="active-set")), budget.dual_value, *x.value
    assert problem.solver_stats.num_iters < cold / 4
    assert_allclose(
        found, (problem.solve(solver="CLARABEL"), budget.dual_value, *x.value), rtol=1e-6, atol=1e-5
    )


def test_a_point_that_lacks_only_the_last_digits_is_optimal_inaccurate():
    rng = np.random.default_rng(0)
    C, d, x = rng.normal(size=(20, 5)), rng.normal(size=20), cp.Variable(5)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(C @ x - d)))
    with pytest.warns(UserWarning, match="inaccurate"):
        problem.solve(solver=Karush(), eps_abs=1e-300)
    assert problem.status == "optimal_inaccurate"
    assert problem.solver_stats.extra_stats.accuracy < 1e-12
    assert_allclose(x.value, np.linalg.lstsq(C, d)[0], atol=1e-10)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_settings_and_refusals_under_cvxpy():
    x = cp.Variable(3)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - [1, -2, 3]) + cp.norm1(x)), [x >= 0])
    problem.solve(solver=Karush(max_iterations=1000), backend="interior-point", max_iterations=1)
    assert problem.status == "user_limit"
    with pytest.raises(cp.SolverError):
        cp.Problem(cp.Minimize(cp.norm2(x))).solve(solver=Karush())
    with pytest.raises(cp.SolverError):
        cp.Problem(cp.Minimize(cp.sum_squares(cp.Variable(2, integer=True)))).solve(solver=Karush())


@pytest.mark.parametrize("goal", ["max_sharpe", "min_volatility"])
def test_pyportfolioopt(goal):
    random = np.random.default_rng(0)
    daily = random.normal(5e-4, 0.01, (500, 30)) + random.normal(0, 0.01, (500, 1))
    moments = 252 * daily.mean(axis=0), 252 * np.cov(daily.T)
    tight = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12}
    ours = getattr(EfficientFrontier(*moments, solver=Karush()), goal)()
    theirs = getattr(EfficientFrontier(*moments, solver="CLARABEL", solver_options=tight), goal)()
    assert_allclose(list(ours.values()), list(theirs.values()), atol=1e-6)


def test_qpsolvers():
    karush.qpsolvers.register()
    karush.qpsolvers.register()
    assert qpsolvers.available_solvers.count("karush") == 1
    data = {name: np.array(value, dtype=float) for name, value in PROBLEM.items()}
    solution = qpsolvers.solve_problem(qpsolvers.Problem(**data), solver="karush", eps_abs=1e-9)
    assert solution.is_optimal(1e-9)
    assert_allclose([*solution.z, *solution.y, *solution.z_box], [3, 0, 1, 0, 0, 3], atol=1e-9)
    assert qpsolvers.solve_qp(**data | {"b": np.array([99.0])}, solver="karush") is None
    assert_allclose(
        qpsolvers.solve_ls(np.eye(2), np.array([1.0, -1]), lb=np.zeros(2), solver="karush"), [1, 0]
    )


def in_highs(path):
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    return highs


@pytest.mark.filterwarnings("ignore:.*is renamed")
@pytest.mark.parametrize("suffix", [".mps", ".lp"])
@pytest.mark.parametrize(
    "name",
    [
        "name",
        "RHS",
        "rhs",
        "bound",
        "range",
        "$x",
        "1st",
        "a-b",
        "inflow",
        "e1",
        "St",
        "objsense",
        "max",
        "free",
    ],
)
def test_highs_reads_any_name_that_is_written(name, suffix, tmp_path):
    problem = karush.Problem(
        None, [-1, -2], [[1, 1], [1, -1]], [-np.inf, -1], [4, 1], [-3, -np.inf], [1, 10]
    )
    problem.variables = problem.rows = [name, "other"]
    problem.save(tmp_path / f"p{suffix}")
    highs = in_highs(tmp_path / f"p{suffix}")
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(-5)


def as_highs_reads(path):
    """What HiGHS read, for Karush to solve, since its own QP solver does not finish every one."""
    model = in_highs(path).getModel()
    lp, P = model.lp_, None

    def matrix(stored, rows):
        return sparse.csc_array((stored.value_, stored.index_, stored.start_), (rows, lp.num_col_))

    if model.hessian_.dim_:
        lower = matrix(model.hessian_, lp.num_col_)
        P = lower + sparse.tril(lower, -1).T
    limits = lp.row_lower_, lp.row_upper_, lp.col_lower_, lp.col_upper_
    return karush.Problem(
        P, lp.col_cost_, matrix(lp.a_matrix_, lp.num_row_), *limits, constant=lp.offset_
    )


@pytest.mark.skipif("KARUSH_DATA" not in os.environ, reason="needs the public data")
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lp_files_pass_to_and_from_highs(tmp_path):
    data = Path(os.environ["KARUSH_DATA"])
    given, theirs, ours = (tmp_path / name for name in ("given.mps", "theirs.lp", "ours.lp"))
    for name, expected in json.loads((data / "mps-expected.json").read_text()).items():
        if expected["status"] == "not-convex":
            continue
        given.write_bytes(gzip.decompress((data / "mps" / name).read_bytes()))
        in_highs(given).writeModel(str(theirs))
        karush.Problem.load(given).save(ours)
        found = [problem.solve() for problem in (as_highs_reads(ours), karush.Problem.load(theirs))]
        assert [solution.status for solution in found] == [expected["status"]] * 2, name
        if expected["status"] == "optimal":
            # HiGHS takes DPKLO1's set of right-hand sides for a row, and so writes another problem.
            meant = (
                as_highs_reads(given).solve().objective
                if name.startswith("DPKLO1")
                else expected["objective"]
            )
            optima = [solution.objective for solution in found]
            assert_allclose(optima, [expected["objective"], meant], 1e-6, 1e-6, err_msg=name)
