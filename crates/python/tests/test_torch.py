"""The PyTorch layer. These tests are skipped where PyTorch is not installed."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch")

from test_batches import batch_of  # noqa: E402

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


def test_the_manuals_example(root, capsys):
    page = (root / "docs/batches.md").read_text(encoding="utf-8")
    code = re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[0]
    exec(code, {})
    assert code.endswith("# " + capsys.readouterr().out.replace("-0.0000", " 0.0000"))
