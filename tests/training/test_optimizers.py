"""Our Muon, against torch's."""

import pytest

torch = pytest.importorskip("torch", reason="the extra `train` is not installed")

from saliency_cli.training.optimizers import Muon  # noqa: E402


@pytest.mark.parametrize("shape", [(24, 40), (40, 24), (32, 16, 3, 3)])
def test_muon_matches_torch_on_flattened_weights(shape):
    torch.manual_seed(0)
    initial = torch.randn(shape)
    actual, expected = initial.clone().requires_grad_(), initial.flatten(1).clone().requires_grad_()
    options = {"lr": 0.05, "weight_decay": 0.1}
    optimizers = (
        Muon([actual], options),
        torch.optim.Muon([expected], **options, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(4):
        actual.grad = torch.randn(shape)
        expected.grad = actual.grad.flatten(1).clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (actual.flatten(1) - expected).norm() < 0.03 * (actual - initial).norm()
