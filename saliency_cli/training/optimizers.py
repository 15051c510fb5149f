"""The optimizers: Muon for weight matrices, and AdamW for the other parameters."""

from typing import Any

import torch
from torch import Tensor, nn

LR_SCALE_KEY = "share"
"""The key of a parameter group's factor on the learning rate. Checkpoints store it."""
_LR_SCALES = {"net.late.": 0.25, "net.presence.": 4.0}
"""By parameter name: a pretrained backbone changes slowly, and a new head quickly."""
_WEIGHT_DECAY = 0.05
_MOMENTUM = 0.95
_MIN_MATRIX_DIMENSION = 16


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with an orthogonalized update (Jordan et al. 2024).

    `torch.optim.Muon` rejects convolution kernels, and computes in bfloat16, which most CPUs
    emulate.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weights in (tensor for tensor in group["params"] if tensor.grad is not None):
                momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
                lookahead = weights.grad + _MOMENTUM * momentum.mul_(_MOMENTUM).add_(weights.grad)
                update = _orthogonalize_matrix(lookahead.flatten(1))
                # With the RMS of AdamW's update, both optimizers can use one learning rate.
                scale = 0.2 * max(update.shape) ** 0.5
                weights.mul_(1 - group["lr"] * group["weight_decay"])
                weights.sub_(update.reshape(weights.shape), alpha=group["lr"] * scale)


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Move the singular values close to 1, by five quintic Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (-4.7750 * gram + 2.0315 * gram @ gram) @ matrix
    return matrix


def create_optimizers(module: nn.Module) -> list[torch.optim.Optimizer]:
    """Return AdamW for biases, norms, depthwise kernels and heads, and Muon for any matrices."""
    parameters: dict[tuple[bool, float, float], list[Tensor]] = {}
    for name, weights in module.named_parameters():
        if weights.requires_grad:
            lr_scale = next((s for prefix, s in _LR_SCALES.items() if name.startswith(prefix)), 1.0)
            is_matrix = weights.ndim > 1 and min(weights.shape[:2]) >= _MIN_MATRIX_DIMENSION
            weight_decay = _WEIGHT_DECAY if weights.ndim > 1 else 0.0
            parameters.setdefault((is_matrix, lr_scale, weight_decay), []).append(weights)
    adamw_groups: list[dict[str, Any]] = []
    muon_groups: list[dict[str, Any]] = []
    for (is_matrix, lr_scale, weight_decay), tensors in parameters.items():
        group = {"params": tensors, LR_SCALE_KEY: lr_scale, "weight_decay": weight_decay}
        (muon_groups if is_matrix else adamw_groups).append(group)
    adamw = torch.optim.AdamW(adamw_groups, betas=(0.9, 0.99), fused=True)
    return [adamw, Muon(muon_groups, {})] if muon_groups else [adamw]
