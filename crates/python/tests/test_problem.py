"""Problems with two-sided rows, their files, and the verifier."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

import karush

# The optimum is x = (1.5, 0.5), held by the first row's upper limit and the second's lower one.
DATA = {"P": 2 * np.eye(2), "q": [-6, 0], "A": [[1, 1], [0, 1]], "l": [0, 0.5], "u": [2, 9]}


def test_two_sided_rows():
    problem = pickle.loads(pickle.dumps(karush.Problem(**DATA, lb=0, constant=10)))
    solution = problem.solve()
    assert_allclose([*solution.x, *solution.y, solution.objective], [1.5, 0.5, 3, -4, 3.5])
    assert list(solution.active_rows) == ["upper", "lower"]
    assert_array_equal(problem.A.toarray(), DATA["A"])
    assert (list(problem.lb), list(problem.ub), problem.constant) == ([0, 0], [np.inf] * 2, 10)

    solver = problem.solver()
    solver.set_row_limits(l=-np.inf)
    assert_allclose(solver.solve().x, [2, 0], atol=1e-12)
    solver.set_rows([[2, 2], [0, 1]])
    solver.start_from_primal_dual(solution.x, solution.y, solution.z)
    assert_allclose(solver.solve().x, [1, 0], atol=1e-12)
    assert solver.problem().A[0, 0] == 2


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csc_array])
def test_least_squares(form):
    random = np.random.default_rng(0)
    C, d, other = random.normal(size=(20, 8)), random.normal(size=20), random.normal(size=20)
    problem = karush.Problem.least_squares(form(C), d, lb=0)
    solution, solver = problem.solve(), problem.solver()
    assert_allclose(solution.x, optimize.nnls(C, d)[0], atol=1e-10)
    assert_allclose(solution.w, C @ solution.x - d, atol=1e-10)
    solver.set_target(other)
    assert_allclose(solver.solve().x, optimize.nnls(C, other)[0], atol=1e-10)


def test_a_low_rank_hessian():
    random = np.random.default_rng(1)
    D, V, q = random.uniform(1, 2, 30), random.normal(size=(30, 3)), random.normal(size=30)
    rest = {"q": q, "A": np.ones(30), "b": 1, "lb": 0}
    solution = karush.solve_qp(karush.LowRank(D, V), **rest)
    assert_allclose(solution.x, karush.solve_qp(np.diag(D) + V @ V.T, **rest).x, atol=1e-8)
    assert_allclose(solution.w, V.T @ solution.x, atol=1e-8)
    assert_allclose(karush.solve_qp(karush.LowRank(1, [1, 1]), [-3, -3]).x, [1, 1])


def test_soft_rows():
    hard = karush.Problem([[1]], [0], [[1]], l=3, ub=1)
    assert hard.solve().status == "infeasible"
    solver = hard.soften([0], 100, 1).solver()
    assert_allclose(solver.solve().x, [1, 2, 0], atol=1e-10)
    solver.set_bounds(ub=2)
    assert_allclose(solver.solve().x, [2, 1, 0], atol=1e-10)


def test_the_verifier_judges_points_and_certificates():
    problem = karush.Problem(**DATA)
    assert problem.check_point([1.5, 0.5], [3, -4], None).passed
    wrong = problem.check_point([1.5, 0.5], [3, -4.001], None)
    assert not wrong.passed
    assert wrong.residuals.dual == pytest.approx(0.001)
    assert problem.check_point([1.5, 0.5], [3, -4.001], None, eps_abs=0.01).passed

    solution = problem.solve()
    moved = dataclasses.replace(solution, x=solution.x + 1e-4)
    assert problem.verify(solution) and problem.verify(moved, eps_abs=1e-2)
    assert not problem.verify(moved)
    for other in (karush.Problem(**DATA, lb=5), karush.Problem(None, [6, 0], DATA["A"], u=9)):
        proof = other.solve()
        assert proof.certificate is not None and other.verify(proof) and not problem.verify(proof)


@pytest.mark.parametrize("name", ["p.json", "p.mps", "p.lp.gz"])
def test_files(name, root, tmp_path):
    problem = karush.Problem.load(root / "crates/cli/tests/command/files/example.qps")
    problem.save(tmp_path / name)
    again = karush.Problem.load(tmp_path / name)
    assert (again.name, again.variables, again.rows) == ("EXAMPLE", ["x", "y"], ["low", "high"])
    assert again.solve().objective == pytest.approx(8.371875)
    karush.Problem(**DATA).save(tmp_path / name)
    assert_allclose(karush.Problem.load(tmp_path / name).solve().x, [1.5, 0.5])


def test_files_with_doubts_and_faults(tmp_path):
    (tmp_path / "p.lp").write_text("max\n x\nbounds\n x <= -1\nend")
    with pytest.warns(UserWarning, match="line 4: .* negative upper bound"):
        problem = karush.Problem.load(tmp_path / "p.lp")
    assert (problem.sense, list(problem.q)) == ("maximise", [-1])
    problem.variables = ["1st"]
    with pytest.warns(UserWarning, match="renamed"):
        problem.save(tmp_path / "p.lp")
    with pytest.raises(FileNotFoundError):
        karush.Problem.load(tmp_path / "absent.mps")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"P": [[1, 1], [0, 1]]}, r"as \(P \+ P.T\) / 2 does"),
        ({"P": -np.eye(2)}, r"assume_convex=True \(its least eigenvalue is about -(1.0e0|9..e-1)"),
        ({"l": None, "u": None}, "A must be given together with l, u or both"),
        ({"u": [1, np.nan]}, r"u\[1\] is NaN"),
    ],
)
def test_messages_are_in_pythons_terms(change, message):
    with pytest.raises(ValueError, match=message) as raised:
        karush.Problem(**DATA | change).solve()
    assert "::" not in str(raised.value)


def test_a_solution_is_an_ordinary_dataclass():
    solution = karush.solve_qp([[2]], [-6])
    assert vars(dataclasses.replace(solution)).keys() - vars(solution).keys() == {"w"}
    assert solution.w is None
    assert pickle.loads(b"ckarush._qp\nSolution\n.") is karush.Solution


def test_a_conflict_is_reduced_and_relaxed():
    problem = karush.Problem(None, [0, 0], A=2 * np.eye(2), l=[6, 4], ub=1)
    conflict = problem.irreducible_conflict()
    assert problem.verify(conflict)
    assert sorted(conflict.active_rows) == ["inactive", "lower"]
    assert sorted(conflict.active_bounds) == ["inactive", "upper"]
    relaxation = problem.least_relaxation()
    assert_allclose([*relaxation.rows, *relaxation.bounds, relaxation.total], [0, 0, 2, 1, 3])
    assert karush.Problem(**DATA).irreducible_conflict() is None
