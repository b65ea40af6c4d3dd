import pytest
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from lalia.training.whitening import POWER, whitening


@pytest.mark.usefixtures("fp32")
@pytest.mark.parametrize("kind", [nn.Linear, Conv1D])
def test_only_the_dominant_direction_of_the_weight_gradient_shrinks(kind):
    torch.manual_seed(0)
    layer = kind(128, 128)
    # Orthogonal columns: every direction has variance 1, but for the first, which has 400.
    inputs = torch.linalg.qr(torch.randn(256, 128)).Q
    inputs[:, 0] *= 20
    upstream = torch.randn(256, 128)

    def run():
        layer.zero_grad()
        x = inputs.clone().requires_grad_()
        output = layer(x)
        output.backward(upstream)
        return (output, x.grad, layer.bias.grad), layer.weight.grad if kind is nn.Linear else layer.weight.grad.T

    plain, plain_weights = run()
    with whitening(layer, True) as state:
        for _ in range(8):
            state.observe(0)
            whitened, weights = run()
            state.refresh()
    torch.testing.assert_close(whitened, plain, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(weights[:, 0], plain_weights[:, 0] * 400**-POWER, atol=0.03, rtol=0.03)
    torch.testing.assert_close(weights[:, 1:], plain_weights[:, 1:], atol=0.05, rtol=0.05)
    assert torch.equal(run()[1], plain_weights)
