import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import karush

# The optimum is x = (1, 0.5, 0.5), held by the first row of G, by A and by the last upper bound.
PROBLEM = {
    "P": 2 * np.eye(3),
    "q": [-6, -2, -5],
    "G": [[1, 0, 0], [0, 1, 0]],
    "h": [1, 4],
    "A": [[1, 1, 1]],
    "b": [2],
    "lb": [0, 0, 0],
    "ub": [9, 9, 0.5],
}


def random_problem(seed, n=12):
    """It has an optimum, whatever its parts are swapped for: x = 0 is nearly feasible."""
    random = np.random.default_rng(seed)
    root = random.normal(size=(n, n))
    return {
        "P": root @ root.T,
        "q": 10 * random.normal(size=n),
        "G": random.normal(size=(2 * n, n)),
        "h": random.uniform(1, 2, 2 * n),
        "A": random.normal(size=(2, n)),
        "b": random.uniform(-0.1, 0.1, 2),
        "lb": -random.uniform(0.5, 1, n),
        "ub": random.uniform(0.5, 1, n),
    }


def assert_optimal(solution, P, q, G, h, A, b, lb, ub):
    x, z, (for_g, for_a) = solution.x, solution.z, np.split(solution.y, [len(h)])
    assert solution.status == "optimal"
    assert_allclose(P @ x + q + G.T @ for_g + A.T @ for_a + z, 0, atol=1e-6)
    assert_allclose(A @ x, b, atol=1e-8)
    assert_allclose(np.minimum(for_g, h - G @ x), 0, atol=1e-6)
    assert_allclose(x, np.clip(x + z, lb, ub), atol=1e-6)


@pytest.mark.parametrize("backend", ["auto", "interior-point", "active-set"])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csc_matrix, sparse.coo_array])
def test_a_known_answer_in_the_order_of_qpsolvers(form, backend):
    P, q, G, h, A, b, lb, ub = PROBLEM.values()
    solution = karush.solve_qp(form(P), q, form(G), h, form(A), b, lb, ub, backend=backend)
    solution = pickle.loads(pickle.dumps(solution))
    assert (solution.status, solution.certificate) == ("optimal", None)
    assert backend in ("auto", solution.backend)
    assert_allclose(solution.x, [1, 0.5, 0.5], atol=1e-8)
    assert_allclose(solution.y, [3, 0, 1], atol=1e-8)
    assert_allclose(solution.z, [0, 0, 3], atol=1e-8)
    assert solution.objective == pytest.approx(-8)
    assert max(solution.residuals) < 1e-8
    assert list(solution.active_rows) == ["upper", "inactive", "both"]
    assert list(solution.active_bounds) == ["inactive", "inactive", "upper"]


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array, sparse.csr_matrix])
def test_compressed_matrices_may_be_unsorted_and_repeat_entries(form, index):
    def compressed(values, indices, starts):
        matrix = form((values, indices, starts), shape=(2, 2))
        matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
        return matrix

    P = compressed(np.array([1.0, 3, 1, 2, 1]), [1, 0, 0, 1, 0], [0, 3, 5])
    A = compressed(np.array([2.0, 9, 1, 9, 1, 9])[::2], [1, 0, 1], [0, 2, 3])
    assert_allclose(karush.solve_qp(P, [-6, -5]).x, [1, 2], atol=1e-12)
    assert_allclose(karush.solve_qp(P, [0, 0], A=A, b=A @ [3, 4]).x, [3, 4], atol=1e-12)
    assert list(P.data) == [1, 3, 1, 2, 1]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
def test_an_index_outside_a_compressed_matrix_is_refused(form, dtype):
    G = form((np.ones(2, dtype), [0, 10**8], [0, 1, 2]), shape=(2, 2))
    with pytest.raises(ValueError, match=r"outside|indices must be"):
        karush.solve_qp(np.eye(2), [1, 1], G, [1, 1])


def test_shorthands_for_rows_and_bounds():
    solution = karush.solve_qp(np.eye(2), [[0], [-3]], A=[1, 1], b=1, lb=0, initvals=[5, 5])
    assert_allclose(solution.x, [0, 1], atol=1e-9)
    assert_allclose(karush.solve_qp([[2]], [-6]).x, [3])


def test_a_problem_large_enough_for_threads():
    problem = random_problem(0, n=150)
    assert_optimal(karush.solve_qp(**problem, threads=2), **problem)


def test_infeasibility_comes_with_its_proof():
    G, h = np.array([[1.0, 1.0]]), np.array([1.0])
    solution = karush.solve_qp(np.eye(2), [0, 0], G, h, lb=1)
    y, z = solution.certificate.y, solution.certificate.z
    assert (solution.status, solution.x) == ("infeasible", None)
    assert_allclose(G.T @ y + z, 0, atol=1e-9)
    assert y.min() > 0 > z.max()
    assert h @ y + z.sum() < 0


def test_unboundedness_comes_with_its_ray():
    solution = karush.solve_qp(np.diag([1, 0]), [0, -1], lb=0)
    ray = solution.certificate.x
    assert (solution.status, solution.x) == ("unbounded", None)
    assert_allclose(ray / abs(ray).max(), [0, 1], atol=1e-9)


def test_settings_reach_the_solver():
    problem = random_problem(0) | {"backend": "interior-point"}
    assert karush.solve_qp(**problem, max_iterations=1).status == "iteration-limit"
    assert karush.solve_qp(**problem, time_limit=0).status == "time-limit"
    assert karush.solve_qp(**problem, time_limit=np.inf).status == "optimal"
    assert karush.solve_qp(**problem, presolve=False).status == "optimal"
    assert not karush.solve_qp(**problem, assume_convex=True).convexity_checked
    tight, loose = (karush.solve_qp(**problem, eps_abs=eps) for eps in (1e-10, 1))
    assert max(tight.residuals) <= 1e-10
    assert loose.iterations < tight.iterations
    with pytest.raises(ValueError, match="would need"):
        karush.solve_qp(**problem, memory_limit=1)
    with pytest.raises(TypeError, match="no setting named 'eps'"):
        karush.solve_qp(**problem, eps=1)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("max_iter", "max_iterations"),
        ("maxiters", "max_iterations"),
        ("iter_limit", "max_iterations"),
        ("TimeLimit", "time_limit"),
        ("tol_feas", "eps_abs"),
        ("reltol", "eps_rel"),
        ("n_jobs", "threads"),
    ],
)
def test_another_solvers_name_for_a_setting_is_refused_with_ours(theirs, ours):
    with pytest.raises(TypeError, match=f"no setting named '{theirs}'; Karush calls it {ours}$"):
        karush.solve_qp([[1]], [1], backend="auto", **{theirs: 1})
    with pytest.raises(TypeError, match="no setting named 'rho'$"):
        karush.solve_qp([[1]], [1], **{ours: 1}, rho=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"P": np.diag([1, -1, 1])}, "P is not convex"),
        ({"P": np.triu(np.ones((3, 3)))}, "P is not symmetric"),
        ({"P": np.eye(2)}, "of P is 2, but must be 3"),
        ({"P": np.eye(3) * 1j}, "P must be real"),
        ({"P": np.ones((3, 3, 3))}, "P must be a matrix"),
        ({"q": np.eye(3)}, "q must be a vector"),
        ({"q": [0, np.nan, 0]}, r"q\[1\] is NaN"),
        ({"G": [[1, 0, 0], [0, np.inf, 0]]}, r"G\[1, 1\] is inf"),
        ({"G": np.eye(2)}, "columns of G is 2, but must be 3"),
        ({"G": None}, "G and h must be given together"),
        ({"h": [1, np.nan]}, r"h\[1\] is NaN"),
        ({"A": [[1, 1, np.nan]]}, r"A\[0, 2\] is NaN"),
        ({"b": None}, "A and b must be given together"),
        ({"b": [np.inf]}, r"b\[0\] is inf"),
        ({"lb": [0]}, "length of lb is 1, but must be 3"),
        ({"eps_abs": -1}, "eps_abs must be finite and not negative"),
        ({"time_limit": np.nan}, "time_limit must be zero or more"),
        ({"max_iterations": 1.5}, "max_iterations must be a whole number"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        karush.solve_qp(**PROBLEM | change)


@pytest.mark.parametrize("backend", ["interior-point", "active-set"])
def test_every_update(backend):
    problem, other = random_problem(1), random_problem(2)
    solver = karush.Solver(**problem)
    solver.set_settings(backend=backend)
    assert solver.solve().backend == backend
    for update, names in [
        (solver.set_linear_cost, ["q"]),
        (solver.set_hessian, ["P"]),
        (solver.set_rows, ["G", "A"]),
        (solver.set_row_limits, ["h"]),
        (solver.set_row_limits, ["b"]),
        (solver.set_bounds, ["lb"]),
        (solver.set_bounds, ["ub"]),
    ]:
        change = {name: other[name] for name in names}
        update(**change)
        problem |= change
        assert_optimal(solver.solve(), **problem)


def test_a_refused_update_changes_nothing():
    solver = karush.Solver(**PROBLEM)
    with pytest.raises(ValueError, match=r"b\[0\] is NaN"):
        solver.set_row_limits([0, 0], [np.nan])
    with pytest.raises(ValueError, match="length of h is 1"):
        solver.set_row_limits([0], [1, 1])
    with pytest.raises(ValueError, match="rows of A"):
        solver.set_rows(G=np.ones((2, 3)))
    with pytest.raises(ValueError, match="an activity must be"):
        solver.start_from_active_set(["tight"] * 3, ["lower"] * 3)
    assert_allclose(solver.solve().x, [1, 0.5, 0.5])


def test_warm_starts_save_iterations():
    problem = random_problem(3, n=30)
    solver = karush.Solver(**problem, backend="active-set")
    cold = solver.solve()
    assert solver.solve().iterations < cold.iterations / 4
    for start in (
        lambda: solver.start_from_point(cold.x),
        lambda: solver.start_from_active_set(cold.active_rows, cold.active_bounds),
    ):
        solver.start_cold()
        start()
        warm = solver.solve()
        assert warm.iterations < cold.iterations / 4
        assert_array_equal(warm.active_rows, cold.active_rows)
    solver.start_cold()
    assert solver.solve().iterations == cold.iterations


def test_input_in_other_usual_forms():
    q = sparse.csr_array([[1.0, -1.0]])
    program = karush.solve_qp(None, q, G=[], h=[], lb=0, ub=2, memory_limit=8e9)
    assert_allclose(program.x, [0, 2], atol=1e-12)
    P = np.array([[2, 1], [np.nextafter(np.float32(1), np.float32(2)), 2]], dtype=np.float32)
    assert_allclose(karush.solve_qp(P, [-3, -3]).x, [1, 1], atol=1e-6)
