"""Batches, and the derivatives of solutions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from test_qp import random_problem

import karush

COUNT = 5


def batch_of(own, form=np.array):
    """The problems one by one, and as a batch in which only the data named in `own` differs."""
    first = random_problem(0)
    each = [first | {name: random_problem(k)[name] for name in own} for k in range(COUNT)]
    batch = {name: form(value) if name.isupper() else value for name, value in first.items()}
    for name in own:
        listed = name.isupper() and form is not np.array
        batch[name] = [form(p[name]) for p in each] if listed else np.array([p[name] for p in each])
    return each, batch


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("own", [["q"], ["P", "h"], ["G", "b", "lb"], list(random_problem(0))])
def test_a_batch_gives_what_its_problems_give_alone(own, form):
    each, batch = batch_of(own, form)
    found = pickle.loads(pickle.dumps(karush.solve_qp_batch(**batch)))
    assert list(found.status) == ["optimal"] * COUNT
    for k, alone in enumerate(karush.solve_qp(**problem) for problem in each):
        for name in ("x", "y", "z", "objective"):
            assert_allclose(getattr(found, name)[k], getattr(alone, name), atol=1e-7)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_argument_with_one_entry_is_shared(form):
    batch = batch_of(["q"], form)[1]
    padded = {name: value if name == "q" else [value] for name, value in batch.items()}
    found, expected = (karush.solve_qp_batch(**data) for data in (padded, batch))
    assert_array_equal(found.x, expected.x)
    assert_array_equal(found.derivatives(found.x).u, expected.derivatives(found.x).u)


def test_least_squares_on_any_number_of_threads():
    random = np.random.default_rng(0)
    C, d = random.normal(size=(12, 6)), random.normal(size=(500, 12))
    problem = karush.Problem.least_squares(C, d[0], lb=0)
    one, two = (problem.solve_batch(d=d, threads=threads) for threads in (1, 2))
    assert_array_equal(one.x, two.x)
    assert_allclose(one.x, [optimize.nnls(C, target)[0] for target in d], atol=1e-9)


def test_each_problem_has_its_own_status():
    found = karush.solve_qp_batch(
        None, [[1], [1], [-1]], [[-1]], [[1], [-9], [1]], ub=[[5], [5], [np.inf]]
    )
    assert list(found.status) == ["optimal", "infeasible", "unbounded"]
    assert_allclose(found.x, [[-1], [np.nan], [np.nan]])
    assert found.certificates[1].y[0] > 0 and found.certificates[2].x[0] > 0
    assert list(found.derivatives(np.ones((3, 1))).degeneracy) == ["", "not-optimal", "not-optimal"]
    assert karush.solve_qp_batch([[1]], np.zeros((0, 1))).x.shape == (0, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"h": np.ones((4, 24))}, "the number of problems is 5 in q, 4 in h"),
        ({"h": np.ones((5, 3))}, "rows of G, one for each entry of h, is 24, but must be 3"),
        ({"b": [[0, 0]] * 4 + [[0, np.nan]]}, r"problem 4: b\[1\] is NaN"),
        ({"P": [np.eye(12), -np.eye(12)] + [np.eye(12)] * 3}, "problem 1: P is not convex"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        karush.solve_qp_batch(**batch_of(["q"])[1] | change)


def slope(loss, data, name, direction):
    return (
        loss(data | {name: data[name] + 1e-6 * direction})
        - loss(data | {name: data[name] - 1e-6 * direction})
    ) / 2e-6


@pytest.mark.parametrize("own", [["q"], list(random_problem(0))])
def test_a_batchs_derivatives_match_central_differences(own):
    random, batch = np.random.default_rng(0), batch_of(own)[1]
    weights = random.normal(size=(COUNT, 12))
    found = karush.solve_qp_batch(**batch).derivatives(weights)
    assert not any(found.degeneracy)
    G, A = np.split(found.A, [24], axis=-2)
    h, b = np.split(found.l + found.u, [24], axis=-1)
    derivatives = {
        "P": found.P,
        "q": found.q,
        "G": G,
        "h": h,
        "A": A,
        "b": b,
        "lb": found.lb,
        "ub": found.ub,
    }
    for name, derivative in derivatives.items():
        direction = random.normal(size=derivative.shape)
        direction = direction + direction.swapaxes(-1, -2) if name == "P" else direction
        expected = slope(
            lambda data: (karush.solve_qp_batch(**data).x * weights).sum(), batch, name, direction
        )
        assert derivative.shape == batch[name].shape
        assert (derivative * direction).sum() == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_derivatives_by_sparse_matrices_keep_their_patterns():
    random = np.random.default_rng(2)
    C = sparse.diags_array([2.0, 1.0], offsets=[0, -1], shape=(41, 40), format="csr")
    A = sparse.random_array((10, 40), density=0.15, rng=random, format="csr")
    A.data[0] = 0
    data = {"C": C, "d": random.normal(size=41), "A": A, "l": -0.1, "u": 0.1, "lb": -0.3}
    weights, problem = random.normal(size=40), karush.Problem.least_squares(**data)
    found = problem.derivatives(problem.solve(), weights)
    assert (found.degeneracy, found.A.nnz, found.C.nnz) == ("", A.nnz, C.nnz)
    for name in "CdA":
        direction = data[name].copy()
        (direction if name == "d" else direction.data)[:] = random.normal(size=direction.size)
        expected = slope(
            lambda data: karush.Problem.least_squares(**data).solve().x @ weights,
            data,
            name,
            direction,
        )
        assert (getattr(found, name) * direction).sum() == pytest.approx(expected, rel=1e-5)
