"""The PyTorch layer. These tests are skipped where PyTorch is not installed."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch")

from test_batches import batch_of  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

import karush  # noqa: E402
from karush.torch import DegeneracyWarning, NoOptimumError, QPLayer  # noqa: E402


def tensors(own):
    return {
        name: torch.tensor(value[:2] if name in own else value, requires_grad=True)
        for name, value in batch_of(own)[1].items()
    }


@pytest.mark.parametrize("own", [[], ["q", "G"], ["P", "q", "G", "h", "A", "b", "lb", "ub"]])
def test_gradcheck(own):
    data = tensors(own)
    assert QPLayer()(**data).shape == ((2, 12) if own else (12,))
    assert torch.autograd.gradcheck(QPLayer(), tuple(data.values()))


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.parametrize("own", [["q"], ["A"]])
def test_sparse_matrices_get_the_gradients_of_their_entries(layout, own):
    dense = tensors(own)
    with torch.no_grad():
        dense["G"][dense["G"].abs() < 0.8] = 0
    stored = {name: dense[name].detach().to_sparse(layout=layout).requires_grad_() for name in "PG"}
    for data in (dense, dense | stored):
        QPLayer()(**data).square().sum().backward()
    for name, matrix in stored.items():
        assert matrix.grad.layout == layout
        assert_allclose(matrix.grad.to_dense(), dense[name].grad * (dense[name] != 0), atol=1e-8)


def test_a_model_learns_a_bound_in_single_precision():
    points, cap = (
        torch.rand(64, 3, generator=torch.Generator().manual_seed(0)),
        torch.tensor(0.9, requires_grad=True),
    )
    layer, optimiser, none = karush.torch.QPLayer(), torch.optim.SGD([cap], lr=1), torch.empty(0)
    for _ in range(60):
        optimiser.zero_grad()
        x = layer(torch.eye(3), -points, none, none, lb=-1.0, ub=cap)
        (x - points.clamp(max=0.5)).square().mean().backward()
        optimiser.step()
    assert x.dtype == torch.float32
    assert cap.item() == pytest.approx(0.5, abs=1e-4)


def test_failure_and_degeneracy_are_reported():
    q, eye = torch.tensor([[-1.0], [-2.0]], requires_grad=True), torch.eye(1)
    with pytest.raises(NoOptimumError, match="problem 1 ended as infeasible; 1 of 2") as raised:
        QPLayer()(eye, q, eye, torch.tensor([[5.0], [-1.0]]), lb=0.0)
    assert np.all(raised.value.solution.certificates[1].y > 0)
    with pytest.warns(DegeneracyWarning, match="weakly-active"):
        QPLayer()(eye, q, ub=1.0).sum().backward()


def project(q, **limits):
    """The point of the simplex that is nearest to -q."""
    ones = torch.ones(1, 3, dtype=q.dtype)
    return QPLayer()(torch.eye(3), q, A=ones, b=ones[:, 0], lb=0.0, **limits)


SCORES = [-0.5, -0.1, 2.0]


@pytest.mark.parametrize("overflow", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("own", [["q"], ["q", "P", "G", "h", "lb"]])
def test_a_gradient_that_is_not_finite_reaches_the_data_of_its_problem(own, overflow):
    data, gradient = tensors(own), torch.ones(2, 12, dtype=torch.float64)
    if "G" not in own:
        data["G"] = data["G"].detach().to_sparse().requires_grad_()
    x = QPLayer()(**data)
    sound = torch.autograd.grad(x, list(data.values()), gradient, retain_graph=True)
    gradient[0, 3] = overflow
    found = torch.autograd.grad(x, list(data.values()), gradient)
    for name, each, expected in zip(data, found, sound, strict=True):
        assert (each[0] if name in own else each.to_dense()).isnan().all()
        if name in own:
            assert_allclose(each[1], expected[1], atol=1e-12)


@pytest.mark.parametrize("scale", [1e-38, 65536, 1e38])
def test_a_scaled_loss_scales_the_gradient(scale):
    q = torch.tensor(SCORES, dtype=torch.float64, requires_grad=True)
    (scale * project(q)[0]).backward()
    assert_allclose(q.grad / scale, [-0.5, 0.5, 0], atol=1e-12)


class Remote(torch.Tensor):
    """A tensor on a device that, like Apple's GPUs, has no double precision."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        new = cls._make_wrapper_subclass(cls, values.shape, dtype=values.dtype, device="meta")
        new.held = values
        return new

    @classmethod
    def __torch_dispatch__(cls, function, types, args, kwargs=None):
        raise AssertionError("a remote tensor is used outside RemoteDevice")


class RemoteDevice(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args, kwargs=None):
        kwargs = dict(kwargs or {})
        leaves = any(isinstance(each, Remote) for each in args)
        arrives = kwargs["device"].type == "meta" if kwargs.get("device") else leaves
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        args = [each.held if isinstance(each, Remote) else each for each in args]
        result = function(*args, **kwargs)
        if leaves or arrives:
            assert all(getattr(each, "dtype", None) != torch.float64 for each in (*args, result))
        return Remote(result) if arrives else result


def test_double_precision_stays_on_the_processor():
    with RemoteDevice():
        q = Remote(torch.tensor(SCORES)).requires_grad_()
        x = project(q)
        (gradient,) = torch.autograd.grad(x, q, Remote(torch.tensor([1.0, 0, 0])))
    assert_allclose([x.held, gradient.held], [[0.7, 0.3, 0], [-0.5, 0.5, 0]], atol=1e-7)


def test_integers_give_the_type_of_the_other_data_and_complex_numbers_are_refused():
    x = QPLayer()(2 * torch.eye(1), torch.tensor([-1]))
    assert (x.dtype, x.item()) == (torch.float32, 0.5)
    with pytest.raises(ValueError, match="complex"):
        QPLayer()(torch.eye(1), torch.tensor([1j]))


def forward_mode(function, q):
    with torch.autograd.forward_ad.dual_level():
        return function(torch.autograd.forward_ad.make_dual(q, q))


def penalised_gradient(function, q):
    (gradient,) = torch.autograd.grad(function(q.requires_grad_()), q, create_graph=True)
    (gradient.square().sum() + q.sum()).backward()


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize(
    "differentiate",
    [
        lambda f, q: torch.autograd.functional.jvp(f, q, q),
        lambda f, q: torch.autograd.functional.hvp(f, q, q),
        torch.autograd.functional.hessian,
        lambda f, q: torch.func.jvp(f, (q,), (q,)),
        lambda f, q: torch.func.grad(lambda q: torch.func.grad(f)(q).sum())(q),
        forward_mode,
        penalised_gradient,
    ],
)
@pytest.mark.parametrize("power", [1, 2])
def test_other_derivatives_raise(differentiate, power):
    """With a linear loss, the gradient at x is a constant, but the one by P is not."""

    def loss(diagonal):
        x = QPLayer()(torch.diag(diagonal), torch.ones(2))
        return (x if power == 1 else x**2).sum()

    with pytest.raises(NotImplementedError, match="only first derivatives"):
        differentiate(loss, torch.tensor([1.0, 2.0]))


def test_functional_gradients():
    q = torch.tensor(SCORES)
    assert_allclose(torch.func.grad(lambda q: project(q)[0])(q), [-0.5, 0.5, 0], atol=1e-7)
    slopes = torch.func.vjp(project, q)[1](torch.tensor([0.0, 2, 0]))
    assert_allclose(slopes[0], [1, -1, 0], atol=1e-7)
    data = tensors(["q", "G"])
    expected = torch.autograd.grad(QPLayer()(**data).square().sum(), list(data.values()))
    found = torch.func.grad(lambda data: QPLayer()(**data).square().sum())(data)
    torch.testing.assert_close(tuple(found.values()), expected)


def test_x_may_be_changed_in_place():
    q = torch.tensor(SCORES, dtype=torch.float64, requires_grad=True)
    project(q).mul_(2)[0].backward()
    assert_allclose(q.grad, [-1, 1, 0], atol=1e-12)


@pytest.mark.parametrize("own", [[], ["q"], ["G", "b"]])
def test_a_batch_axis_of_one_broadcasts(own):
    plain = tensors(own)
    padded = {name: (value if name in own else value[None]) for name, value in plain.items()}
    x, y = QPLayer()(**plain), QPLayer()(**padded)
    assert_allclose(y.detach(), torch.atleast_2d(x).detach(), atol=1e-9)
    slopes = (torch.autograd.grad(each.square().sum(), list(plain.values())) for each in (x, y))
    torch.testing.assert_close(*slopes)


@pytest.mark.parametrize("names", ["Gh", "Ab"])
@pytest.mark.parametrize(
    "shapes",
    [[(0,), (0,)], [(0, 3), (0,)], [(2, 0, 3), (2, 0)], [(0, 3), (2, 0)], [(1, 0, 3), (0,)]],
)
def test_a_matrix_with_no_rows(names, shapes):
    empty = [torch.zeros(shape, requires_grad=True) for shape in shapes]
    q = torch.tensor([SCORES] * 2, requires_grad=True)
    x = QPLayer()(torch.eye(3), q, lb=0.0, **dict(zip(names, empty, strict=True)))
    x.sum().backward()
    assert_allclose([x.detach()[1], q.grad[1]], [[0.5, 0.1, 0], [-1, -1, 0]], atol=1e-7)
    assert [each.grad.shape for each in empty] == shapes


def transport(n, spread=1):
    """The rows of a transport problem, and the costs and the marginals' logits of twenty."""
    A = torch.cat([torch.eye(n).repeat_interleave(n, dim=1), torch.eye(n).repeat(1, n)])
    random = torch.Generator().manual_seed(0)
    return (
        A,
        torch.rand(20, n * n, generator=random),
        spread * torch.randn(20, 2, n, generator=random),
    )


@pytest.mark.filterwarnings("ignore::karush.torch.DegeneracyWarning")
@pytest.mark.parametrize("layout", [torch.Tensor.clone, torch.Tensor.to_sparse])
@pytest.mark.parametrize(("n", "spread"), [(4, 1), (10, 1), (5, 3)])
def test_transport_in_single_precision_matches_double(n, spread, layout):
    A, costs, logits = transport(n, spread)

    def solve(dtype):
        q, scores = (each.to(dtype, copy=True).requires_grad_() for each in (costs, logits))
        b = scores.softmax(-1).flatten(1)
        x = QPLayer()(torch.eye(n * n), q, A=layout(A.to(dtype)), b=b, lb=0.0)
        return x.detach(), *torch.autograd.grad(x.square().sum(), (q, scores))

    for single, double in zip(solve(torch.float32), solve(torch.float64), strict=True):
        assert_allclose(single, double, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("spread", [1, 10])
def test_marginals_may_differ_by_their_rounding_and_no_more(dtype, spread):
    A, costs, logits = transport(5, spread)
    b, epsilon = logits.to(dtype).softmax(-1).flatten(1), torch.finfo(dtype).eps
    x = QPLayer()(torch.eye(25), costs.double(), A=A, b=b, lb=0.0)
    assert_allclose(x @ A.double().T, b.double(), atol=2 * epsilon)
    b[7, :5] *= 1 + 16 * epsilon
    with pytest.raises(NoOptimumError, match="problem 7 ended as infeasible; 1 of 20"):
        QPLayer()(torch.eye(25), costs, A=A, b=b, lb=0.0)


def test_double_precision_gets_only_its_own_allowance():
    A, costs, logits = transport(8, spread=10)
    b = logits.double().softmax(-1).flatten(1)
    x = QPLayer()(torch.eye(64), costs.double(), A=A.double(), b=b, lb=0.0)
    assert_allclose(x @ A.double().T, b, atol=1e-14)
    A, b = torch.ones(2, 1).double(), torch.tensor([1, 1 + 1e-8], dtype=torch.float64)
    with pytest.raises(NoOptimumError, match="infeasible"):
        QPLayer()(torch.eye(1), torch.zeros(1), A=A, b=b)


@pytest.mark.parametrize("batch", [(), (10,)])
def test_rounded_combinations_of_rows_do_not_constrain_x(batch):
    random = torch.Generator().manual_seed(0)
    rows, mix = torch.randn(*batch, 3, 8, generator=random), torch.randn(2, 3, generator=random)
    q, b = torch.randn(10, 8, generator=random), torch.randn(10, 3, generator=random)
    A, limits = torch.cat([rows, mix @ rows], dim=-2), torch.cat([b, b @ mix.T], dim=-1)
    x = QPLayer()(torch.eye(8), q.requires_grad_(), A=A, b=limits)
    expected = QPLayer()(torch.eye(8), q, A=rows, b=b)
    assert_allclose(x.detach(), expected.detach(), atol=1e-5)
    with pytest.warns(DegeneracyWarning, match="dependent-limits"):
        slopes = torch.autograd.grad(x.sum(), q)
    assert_allclose(slopes[0], torch.autograd.grad(expected.sum(), q)[0], atol=1e-5)


def test_the_manuals_example(root, capsys):
    page = (root / "docs/reference/batches.md").read_text(encoding="utf-8")
    code = re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[0]
    exec(code, {})
    assert code.endswith("# " + capsys.readouterr().out.replace("-0.0000", " 0.0000"))
