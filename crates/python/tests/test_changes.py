"""Edits, branching, paths and weighted relaxations."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import lars_path

import karush


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_edits_of_a_linear_program_agree_with_scipy(form):
    random = np.random.default_rng(0)
    A = random.uniform(size=(40, 60)) * (random.uniform(size=(40, 60)) < 0.2)
    q, rows, columns = -random.uniform(size=60), list(range(20)), list(range(30))
    solver = karush.Problem(None, q[:30], form(A[:20, :30]), u=1, lb=0, ub=1).solver()
    for step in range(10):
        new_rows, new_columns = (
            [20 + 2 * step, 21 + 2 * step],
            [30 + 3 * step + k for k in range(3)],
        )
        solver.add_rows(form(A[np.ix_(new_rows, columns)]), u=1)
        rows += new_rows
        solver.add_variables(q[new_columns], form(A[np.ix_(rows, new_columns)]), 0, 1)
        columns += new_columns
        solver.remove_rows([step])
        solver.remove_variables(np.arange(len(columns)) == 2 * step)
        del rows[step], columns[2 * step]
        expected = linprog(q[columns], A[np.ix_(rows, columns)], np.ones(len(rows)), bounds=(0, 1))
        assert_allclose(solver.solve().x, expected.x, atol=1e-9)


@pytest.mark.parametrize(("P", "x"), [([1, 2], [0, 2]), ([[1], [2]], [0, 2]), ([[2]], [1, 2])])
def test_a_new_variable_brings_its_column_of_p_or_its_own_block(P, x):
    solver = karush.Problem([[2]], [-2]).solver()
    solver.solve()
    solver.add_variables([-4], P=P)
    assert_allclose(solver.solve().x, x, atol=1e-14)


def test_a_low_rank_p_gains_rows_of_v():
    solver = karush.Problem(karush.LowRank([1], [[1]]), [-2]).solver()
    solver.add_variables([-4], P=karush.LowRank([1], [[1]]))
    assert_allclose(solver.solve().x, [0, 2], atol=1e-14)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda s: s.add_rows([[1, 1, 1]], u=1), "columns of A is 3, but must be 2"),
        (lambda s: s.add_rows([1, 1]), "together with l, u or both"),
        (lambda s: s.add_variables([1], [1, 1]), "rows of A is 2, but must be 1"),
        (lambda s: s.add_variables([1], P=[3, 0, 1]), "not convex"),
        (lambda s: s.remove_rows([1]), "the 1 rows"),
        (lambda s: s.remove_variables([0.5]), "the 2 variables"),
        (lambda s: s.set_cutoff(np.nan), "the cutoff must be a number"),
    ],
)
def test_a_rejected_edit_changes_nothing(edit, message):
    solver = karush.Problem(2 * np.eye(2), [-2, -4], [[1, 1]], u=1).solver()
    with pytest.raises(ValueError, match=message):
        edit(solver)
    assert_allclose(solver.solve().x, [0, 1], atol=1e-14)


@pytest.mark.parametrize("duplicate", [karush.ProblemSolver.copy, copy.copy, copy.deepcopy])
def test_a_copy_is_independent(duplicate):
    solver = karush.Problem(2 * np.eye(2), [-2, -4], [[1, 1]], u=1).solver()
    solver.solve()
    other = duplicate(solver)
    other.remove_rows(-1)
    assert_allclose([other.solve().x, solver.solve().x], [[1, 2], [0, 1]], atol=1e-14)


def test_a_node_is_cut_off_and_its_parent_restored():
    problem = karush.Problem(np.eye(2), [-0.4, -0.9], [[1, 1]], u=1.5, lb=0, ub=1)
    solver = problem.solver()
    solver.solve()
    root = solver.checkpoint()
    solver.set_bounds(lb=[1, 0])
    solver.set_cutoff(-0.405)
    node = solver.solve()
    assert node.status == "cutoff"
    assert -0.405 <= node.objective <= -0.225
    assert solver.problem().verify(node)
    assert not problem.verify(node)
    solver.restore(root)
    assert_allclose(solver.solve().x, [0.4, 0.9])


def test_a_lasso_path_is_that_of_lars():
    random = np.random.default_rng(1)
    X = random.normal(size=(60, 25)) + random.normal(size=(60, 1))
    y = X[:, :5] @ random.normal(size=5) + random.normal(size=60)
    alphas, _, weights = lars_path(X, y, method="lasso")
    path = karush.Problem.least_squares(np.c_[X, -X], y, lb=0).path(q=1)
    assert (path.status, path.certificate) == ("optimal", None)
    assert_allclose(path.breakpoints[::-1], 60 * alphas, atol=1e-9)
    x = np.array([path.at(t).x for t in path.breakpoints[::-1]]).T
    assert_allclose(x[:25] - x[25:], weights, atol=1e-9)


def test_a_path_ends_with_its_certificate():
    path = karush.Problem(np.eye(2), [0, 0.5], [[1, 1]], l=0, lb=0, ub=[1, 2]).path(l=1, end=10)
    assert path.status == path.at(4).status == "infeasible"
    assert_allclose(path.breakpoints, [0, 0.5, 1.5, 3])
    assert_allclose(path.certificate.size, path.certified_at - 3)
    with pytest.raises(ValueError, match="between the start of the path and its end"):
        path.at(11)


def test_weights_and_prices_choose_what_gives_way():
    problem = karush.Problem(None, [0, 0], [[1, 0], [0, 1], [1, 1]], [4, 3, 0], [4, 3, 5])
    certificate = problem.solve().certificate
    assert_allclose([certificate.size, certificate.share], [2, 2 / 12])
    least = problem.least_relaxation(l=[5, 2, np.inf], u=np.inf)
    assert_allclose([*least.rows, least.total], [0, -2, 0, 4], atol=1e-12)
    assert_allclose(problem.soften([0, 1], linear=[2, 5]).solve().x[:2], [2, 3], atol=1e-12)
    with pytest.raises(ValueError, match="the length of linear is 1, but must be 2"):
        problem.soften([0, 1], linear=[2])


@pytest.mark.parametrize("seed", [1, 12, 14])
def test_a_frontier_from_half_as_many_periods_as_assets_is_whole(seed):
    # The least variance is then nearly 0, and the first working sets are nearly singular.
    random = np.random.default_rng(seed)
    returns = 0.01 * random.normal(size=(60, 3)) @ random.normal(size=(3, 120))
    returns += 0.015 * random.normal(size=(60, 120))
    P, mean, budget = 252 * np.cov(returns.T), random.normal(0.08, 0.04, 120), np.ones((1, 120))
    problem = karush.Problem(P, np.zeros(120), budget, 1, 1, 0, 1)
    for start, end in [(0, np.inf), (100, 0)]:
        path = problem.path(q=-mean, start=start, end=end)
        assert path.status == "optimal"
        for t in (1e-4, 0.1):
            solved = karush.Problem(P, -t * mean, budget, 1, 1, 0, 1).solve()
            assert_allclose(path.at(t).x, solved.x, atol=1e-7)
