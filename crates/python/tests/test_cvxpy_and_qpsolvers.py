"""The conventions of cvxpy and qpsolvers. The workflow runs these on the lowest versions too."""

import cvxpy as cp
import numpy as np
import pytest
import qpsolvers
from cvxpy.reductions.solvers.defines import INSTALLED_SOLVERS
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import karush
from karush.cvxpy import Karush


@pytest.fixture(autouse=True)
def registered():
    karush.cvxpy.register()
    karush.qpsolvers.register()


def test_cvxpy_takes_the_solver_by_name():
    karush.cvxpy.register()
    assert cp.installed_solvers().count("KARUSH") == INSTALLED_SOLVERS.count("KARUSH") == 1
    x = cp.Variable(2)
    for cost, optimum in [(cp.sum_squares(x - [1, -2]), 4), (cp.sum(x) + 1, 1)]:
        problem = cp.Problem(cp.Minimize(cost), [x >= 0])
        for solver in ("KARUSH", Karush()):
            assert problem.solve(solver=solver, backend="active-set") == pytest.approx(optimum)
            assert problem.solver_stats.extra_stats.backend == "active-set"
        problem.solve()
        assert problem.solver_stats.solver_name != "KARUSH"


def test_cvxpy_reports_problems_with_no_optimum():
    x = cp.Variable()
    limits = [x >= 1, 2 * x <= 0]
    problem = cp.Problem(cp.Minimize(x**2), limits)
    assert (problem.solve(solver="KARUSH"), problem.status) == (np.inf, "infeasible")
    assert limits[0].dual_value / limits[1].dual_value == pytest.approx(2)
    problem = cp.Problem(cp.Minimize(x), limits[1:])
    assert (problem.solve(solver="KARUSH"), problem.status) == (-np.inf, "unbounded")


def test_skfolio():
    skfolio = pytest.importorskip("skfolio.optimization")
    random = np.random.default_rng(0)
    daily = random.normal(5e-4, 0.01, (200, 10)) + random.normal(0, 0.01, (200, 1))
    risk = pytest.importorskip("skfolio").RiskMeasure.CVAR
    ours, theirs = (
        skfolio.MeanRisk(risk_measure=risk, solver=solver).fit(daily).weights_
        for solver in ("KARUSH", "HIGHS")
    )
    assert_allclose(ours, theirs, atol=1e-7)


@pytest.mark.parametrize("attributes", [{}, {"nonneg": True}, {"bounds": [0, 9]}])
def test_a_solve_starts_from_the_variables_values(attributes):
    random = np.random.default_rng(0)
    C, d, sign = random.normal(size=(40, 6)), random.normal(size=(40, 5)), cp.Parameter(value=1.0)
    x, y = cp.Variable((6, 5), **attributes), cp.Variable(2)
    cost = cp.sum_squares(C @ x - sign * d) + cp.sum_squares(y - [3, -1])

    def iterations(problem, **options):
        problem.solve(solver=Karush(backend="active-set"), **options)
        return problem.solver_stats.num_iters

    first, second = (cp.Problem(cp.Minimize(cost), [y >= 0, x >= 0]) for _ in range(2))
    cold, optimum = iterations(first), (x.value, y.value)
    assert_allclose(x.value.T, [optimize.nnls(C, column)[0] for column in d.T], atol=1e-9)
    assert iterations(second) < cold / 2
    # Values that the user sets take precedence over the last solution.
    sign.value = -1.0
    iterations(second)
    sign.value, (x.value, y.value) = 1.0, optimum
    assert iterations(second) < cold / 2
    assert_allclose(x.value, optimum[0], atol=1e-9)
    assert iterations(second, warm_start=False) == cold


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_cvxpy_takes_a_slightly_asymmetric_matrix(form):
    P, x = np.array([[2, 1 + 2e-6], [1, 2]]), cp.Variable(2)
    weight = cp.Parameter(nonneg=True)
    problem = cp.Problem(cp.Minimize(weight * cp.quad_form(x, form(P)) - cp.sum(x)))
    for weight.value in (1, 2):
        problem.solve(solver="KARUSH")
        assert_allclose(x.value, 1 / (weight.value * (6 + 2e-6)), rtol=1e-12)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("budget", [1, 1e6])
@pytest.mark.parametrize(("decimals", "wrap"), [(11, cp.Constant), (8, cp.psd_wrap)])
def test_cvxpy_takes_a_rounded_singular_covariance(decimals, wrap, budget, seed):
    random = np.random.default_rng(seed)
    exact = np.cov(random.normal(0, 0.01, (20, 8)) + random.normal(0, 0.01, 8))
    x, returns = cp.Variable(20, bounds=[0, budget]), cp.Parameter(20)
    cost = cp.quad_form(x, wrap(exact.round(decimals))) - returns @ x
    problem = cp.Problem(cp.Minimize(cost), [cp.sum(x) == budget])
    for returns.value in budget * random.normal(0, 1e-4, (2, 20)):
        found = karush.solve_qp(2 * exact, -returns.value, A=np.ones(20), b=budget, lb=0)
        # On the simplex, the objective changes by no more than the largest entry does.
        error = 0.5 * 10.0**-decimals * budget**2
        assert problem.solve(solver="KARUSH") == pytest.approx(found.objective, abs=error)
        assert problem.status == "optimal"


def test_cvxpy_refuses_curvature_that_rounding_does_not_explain():
    x, weight = cp.Variable(2, bounds=[1, 1e4]), cp.Parameter(nonneg=True, value=1)

    def problem(curvature):
        P = cp.psd_wrap(np.diag([1e6, curvature]))
        return cp.Problem(cp.Minimize(weight * cp.quad_form(x, P) + cp.sum(x)))

    slight = problem(-1e-11)
    assert slight.solve(solver="KARUSH") == pytest.approx(1e6 + 2)
    assert not slight.solver_stats.extra_stats.convexity_checked
    weight.value = 1e9
    with pytest.raises(cp.SolverError, match="not convex"):
        slight.solve(solver="KARUSH")
    weight.value = 1
    for refused, settings in [(problem(-1e-3), {}), (slight, {"assume_convex": False})]:
        with pytest.raises(cp.SolverError, match="not convex"):
            refused.solve(solver="KARUSH", **settings)


@pytest.mark.parametrize(
    ("limits", "present", "multipliers"),
    [
        ({}, None, None),
        ({"G": -np.eye(2), "h": np.zeros(2)}, "z", [1, 0]),
        ({"A": np.array([[1.0, 0]]), "b": np.zeros(1)}, "y", [-1]),
        ({"lb": np.zeros(2)}, "z_box", [-1, 0]),
    ],
)
def test_qpsolvers_has_none_for_absent_multipliers(limits, present, multipliers):
    problem = qpsolvers.Problem(np.eye(2), np.array([1.0, -2]), **limits)
    solution = qpsolvers.solve_problem(problem, solver="karush")
    assert solution.is_optimal(1e-12)
    for name in ("y", "z", "z_box"):
        assert getattr(solution, name) == (pytest.approx(multipliers) if name == present else None)


@pytest.mark.parametrize(
    "setting",
    [{"max_iter": 5}, {"eps_abs": -1}, {"eps_rel": "a"}, {"backend": "b"}, {"time_limit": -1}],
)
def test_qpsolvers_tells_a_bad_setting_from_a_bad_problem(setting):
    with pytest.raises(qpsolvers.ParamError):
        qpsolvers.solve_qp(np.eye(2), np.ones(2), solver="karush", **setting)


@pytest.mark.parametrize("backend", karush._solution.Backend.__args__)
def test_qpsolvers_blames_the_problem_under_sound_settings(backend):
    with pytest.raises(qpsolvers.ProblemError, match="NaN"):
        qpsolvers.solve_qp(np.eye(1), np.array([np.nan]), solver="karush", backend=backend)


@pytest.mark.parametrize("limits", [{}, {"A": sparse.csc_matrix(np.eye(1, 30)), "b": np.zeros(1)}])
def test_sparse_least_squares_takes_a_start(limits, monkeypatch):
    random = np.random.default_rng(0)
    R, s = random.normal(size=(40, 30)), random.normal(size=40)
    x = np.r_[[0] * (len(limits) // 2), optimize.nnls(R[:, len(limits) // 2 :], s)[0]]
    starts, start = [], karush.Solver.start_from_point
    monkeypatch.setattr(
        karush.Solver, "start_from_point", lambda self, x: (starts.append(x), start(self, x))
    )
    data = {"R": sparse.csc_matrix(R), "s": s, "lb": np.zeros(30), "solver": "karush"} | limits
    assert_allclose(qpsolvers.solve_ls(**data, initvals=x), x, atol=1e-9)
    assert_allclose(starts, [np.r_[x, R @ x - s]], atol=1e-12)
    with pytest.raises(qpsolvers.ProblemError, match="length of x"):
        qpsolvers.solve_ls(**data, initvals=x[1:])
