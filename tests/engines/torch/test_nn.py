import re
import runpy

import pytest
import torch
from bornrule.torch import Born
from torch.testing import assert_close

from streamborn.nn import BornLayer
from tests.support import ROOT


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_coo, torch.sparse_csr])
@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_output_and_gradients_match_bornrule(seed, dtype, layout):
    torch.manual_seed(seed)
    ours, theirs = BornLayer(9, 4, dtype=dtype), Born(9, 4, dtype=dtype)
    ours.load_state_dict(theirs.state_dict())
    x = (torch.randn(6, 9, dtype=dtype) * (torch.rand(6, 9) < 0.7)).requires_grad_()
    direction = torch.randn(6, 4, dtype=torch.float64)
    expected = theirs(x)
    weight_slope, input_slope = torch.autograd.grad(expected, [theirs.weight, x], direction)

    found = ours(x if layout == torch.strided else x.detach().to_sparse(layout=layout))
    found.backward(direction)
    assert_close((found, ours.weight.grad), (expected, weight_slope))
    if layout == torch.strided:
        assert_close(x.grad, input_slope)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_either_kind_of_weight_takes_either_kind_of_input(dtype):
    layer, x = BornLayer(5, 3, dtype=dtype), torch.randn(2, 7, 5)
    assert_close(layer(x), layer(1j * x))  # a global phase changes nothing
    assert layer(x).shape == (2, 7, 3)


def test_starts_isotropic():
    torch.manual_seed(0)
    weight = BornLayer(400, 50, dtype=torch.cfloat).weight.detach()
    assert_close(weight.abs(), torch.full((400, 50), 1 / 20))
    assert torch.histc(weight.angle(), 8, -torch.pi, torch.pi).min() > 0.9 * 400 * 50 / 8


def test_zero_tiny_and_huge_inputs_give_probabilities():
    layer, x = BornLayer(5, 4), torch.randn(1, 5)
    found = layer(torch.cat([0 * x, 1e-25 * x, 1e25 * x]))
    assert_close(found, torch.cat([torch.full((1, 4), 0.25), layer(x), layer(x)]))
    found[:, 0].sum().backward()
    assert layer.weight.grad.isfinite().all()


@pytest.mark.parametrize(("name", "least"), [("encoder", 50), ("signals", 95)])
def test_the_examples_learn(name, least, capsys):
    runpy.run_path(f"{ROOT}/examples/born_layer_{name}.py")
    assert float(re.search(r"([\d.]+)%", capsys.readouterr().out)[1]) > least
