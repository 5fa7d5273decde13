"""The log, the callback and the list of attempts."""

import gc
import pickle
import weakref

import cvxpy as cp
import numpy as np
import pytest
import qpsolvers

import karush
import karush.qpsolvers
from karush.cvxpy import Karush

# The least of x + 2y with x + y ≥ 1 and x, y ≥ 0 is 1.
LP = {"P": np.zeros((2, 2)), "q": [1, 2], "G": [[-1, -1]], "h": [-1], "lb": 0}
SLOW = {"backend": "interior-point"}


def numbered(text):
    return [line.split() for line in text.splitlines() if line[:9].strip().isdigit()]


def test_verbose_prints_each_iteration_once_and_then_each_attempt(capsys):
    solution = karush.solve_qp(**LP, **SLOW, verbose=True)
    out = capsys.readouterr().out
    lines = numbered(out)
    assert out.startswith("iteration") and out.count("back end") == 1
    assert [int(line[0]) for line in lines] == list(range(1, solution.iterations + 1))
    assert float(lines[-1][2]) == pytest.approx(1, abs=1e-6)
    assert f"solved after {solution.iterations} iterations" in out.splitlines()[-1]


def test_the_attempts_account_for_the_solve_and_survive_a_pickle():
    solution = karush.solve_qp(**LP, **SLOW)
    (attempt,) = pickle.loads(pickle.dumps(solution)).attempts
    assert attempt[:3] == ("solve", "interior-point", "interior-point")
    assert (attempt.precision, attempt.ending) == ("double", "solved")
    assert attempt.iterations == solution.iterations and 0 < attempt.seconds <= solution.seconds


def test_a_callback_sees_each_iteration_and_can_stop_the_solve():
    seen = []
    solution = karush.Solver(**LP, **SLOW, callback=seen.append).solve()
    assert [progress.iteration for progress in seen] == list(range(1, solution.iterations + 1))
    assert seen[-1].objective == pytest.approx(1, abs=1e-6) and seen[-1].residuals.gap < 1e-6
    stopped = karush.solve_qp(**LP, **SLOW, callback=lambda progress: progress.iteration == 2)
    assert (stopped.status, stopped.iterations) == ("interrupted", 2)


def test_a_callback_that_fails_raises_in_the_caller():
    with pytest.raises(ZeroDivisionError):
        karush.solve_qp(**LP, **SLOW, callback=lambda progress: 1 / 0)
    with pytest.raises(ValueError, match="callable"):
        karush.solve_qp(**LP, callback=3)
    with pytest.raises(ValueError, match="neither verbose nor callback"):
        karush.solve_qp_batch(np.eye(2), np.ones((3, 2)), verbose=True)


def test_a_callback_that_holds_its_solver_does_not_leak_it():
    class Owner:
        def __init__(self):
            self.solver = karush.Solver(**LP, callback=self.watch)

        def watch(self, progress):
            pass

    owner = weakref.ref(Owner())
    gc.collect()
    assert owner() is None


def test_cvxpy_and_qpsolvers_show_the_same_log(capsys):
    x = cp.Variable(2, nonneg=True)
    problem = cp.Problem(cp.Minimize(x[0] + 2 * x[1]), [cp.sum(x) >= 1])
    problem.solve(solver=Karush(**SLOW), verbose=True)
    assert len(numbered(capsys.readouterr().out)) == problem.solver_stats.num_iters > 0
    problem.solve(solver=Karush(**SLOW), warm_start=False)
    assert capsys.readouterr().out == ""

    karush.qpsolvers.register()
    found = qpsolvers.solve_qp(np.eye(2), np.ones(2), lb=np.zeros(2), solver="karush", verbose=True)
    assert list(found) == [0, 0] and "solved after" in capsys.readouterr().out
