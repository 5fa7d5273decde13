"""Pickles that release fbbe297 wrote, each with the answers that it gave."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import karush

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=["as written", "saved again"])
def stored(request):
    stored = pickle.loads(Path(__file__).with_name("fbbe297.pickle").read_bytes())
    return stored if request.param == "as written" else pickle.loads(pickle.dumps(stored))


def test_every_estimator_gives_the_same_answers(stored):
    names = {type(model).__name__ for model, *_ in stored["estimators"]}
    assert names == {"SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"}
    for model, X, answers, backends in stored["estimators"]:
        assert [summary.backend for summary in model.summary_] == backends
        for method, expected in answers.items():
            if expected.dtype.kind == "f":
                assert_allclose(getattr(model, method)(X), expected, atol=1e-9)
            else:
                assert_array_equal(getattr(model, method)(X), expected)


def test_problems_keep_their_data_and_solutions_their_proofs(stored):
    statuses = [solution.status for _, solution in stored["problems"]]
    assert statuses == ["optimal", "optimal", "infeasible", "unbounded", "optimal"]
    for problem, solution in stored["problems"]:
        assert problem.verify(solution) and solution.accuracy < 1e-9
        again = problem.solve()
        assert (again.status, again.objective) == (
            solution.status,
            pytest.approx(solution.objective),
        )


def test_a_later_version_is_named(iris):
    pickled = pickle.dumps(karush.SVC().fit(*iris))
    with pytest.raises(ValueError, match="binary model is of version 7"):
        pickle.loads(pickled.replace(b"karush-binary 1", b"karush-binary 7"))
