import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse

import karush

A, B = np.array([[1, 0.1], [0, 1]]), np.array([[0.005], [0.1]])
Q, R = np.diag([1, 0.1]), np.array([[0.01]])


def test_without_limits_it_is_the_linear_quadratic_regulator():
    S = np.array([[0.01, 0.02]])
    cost_to_go = linalg.solve_discrete_are(A, B, Q, R, s=S.T)
    gain = np.linalg.solve(R + B.T @ cost_to_go @ B, B.T @ cost_to_go @ A + S)
    controller = karush.Controller(8, sparse.csr_array(A), B)
    controller.update(Q=Q, R=R, S=S)
    controller.update(-1, Q=cost_to_go)
    controller.set_state([1, -1])
    solution = controller.solve()
    assert controller.problem().verify(solution)
    assert_allclose(controller.inputs, -controller.states[:-1] @ gain.T, atol=1e-8)
    assert solution.objective == pytest.approx([1, -1] @ cost_to_go @ [1, -1] / 2)


def test_a_closed_loop_keeps_its_limits_and_reaches_its_reference():
    controller = karush.Controller(30, A, B)
    controller.update(Q=Q, R=R, W=R, x_ref=[2, 0], u_bounds=(-0.9, 0.9), du_bounds=(-0.4, 0.4))
    controller.update(C=[[0, 1]], row_limits=(None, 0.8))
    controller.soften([0], linear=1e3, quadratic=1)
    states, inputs = [np.array([0, 1.0])], [np.zeros(1)]
    for _ in range(90):
        controller.set_state(states[-1])
        assert controller.solve().status == "optimal"
        inputs.append(controller.first_input)
        states.append(A @ states[-1] + B @ inputs[-1])
        controller.shift()
    assert np.abs(inputs).max() == 0.9
    assert np.abs(np.diff(inputs, axis=0)).max() == pytest.approx(0.4)
    assert np.array(states)[5:, 1].max() == pytest.approx(0.8)
    assert_allclose(states[-1], [2, 0], atol=1e-3)


def test_data_by_stage():
    scales, pushes = np.arange(1.0, 5), np.array([[1.0], [-2], [3], [0]])
    controller = karush.Controller(4, scales[:, None, None], [[1]])
    controller.update(R=[[1]], u_ref=pushes, r=1, c=0.5)
    controller.update(slice(2, 4), D=[[1]], row_limits=([[-9], [0]], [[1], [9]]))
    controller.solve()
    assert_allclose(controller.inputs.ravel(), [0, -3, 1, 0], atol=1e-9)
    assert_allclose(controller.states.ravel(), [0, 0.5, -1.5, -3, -11.5], atol=1e-9)
    controller.update(2, row_limits=(None, None))
    controller.update(-1, C=[[1]], row_limits=(None, 99))
    controller.solve()
    assert_allclose(controller.inputs.ravel(), [0, -3, 2, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"Q": np.eye(3)}, "stage 0: the number of rows of Q is 3, but must be 2"),
        ({"Q": [Q] * 5}, "Q has 5 matrices for 6 stages"),
        ({"c": [[0, 0]] * 4 + [[0, np.nan]]}, r"stage 4: c\[1\] is NaN"),
        ({"x_ref": np.zeros((5, 2))}, r"x_ref has the shape \(5, 2\), not \(6, 2\)"),
        ({"u_bounds": 1}, "u_bounds must be a pair"),
        ({"A": A}, "A and B must be given together"),
    ],
)
def test_bad_input_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        karush.Controller(5, A, B).update(**data)
