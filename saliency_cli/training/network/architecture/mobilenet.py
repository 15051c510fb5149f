"""MobileNetV3-Large (Howard et al. 2019), cut in two at stride 8.

The early half stays frozen and serves both networks with fine detail. The late half is trained,
and only `net` has it.
"""

import torch
from torch import Tensor, nn

from saliency_cli.arrays import Array
from saliency_cli.training.network.architecture.hub import IMAGENET_MEAN, IMAGENET_STD

# Name in the published weights, then channels in, expanded, out, kernel, stride and squeezed.
_EARLY = (
    ("0.0", 16, 16, 16, 3, 1, 0),
    ("1.0", 16, 64, 24, 3, 2, 0),
    ("1.1", 24, 72, 24, 3, 1, 0),
    ("2.0", 24, 72, 40, 5, 2, 24),
    ("2.1", 40, 120, 40, 5, 1, 32),
    ("2.2", 40, 120, 40, 5, 1, 32),
)
_LATE = (
    ("3.0", 40, 240, 80, 3, 2, 0),
    ("3.1", 80, 200, 80, 3, 1, 0),
    ("3.2", 80, 184, 80, 3, 1, 0),
    ("3.3", 80, 184, 80, 3, 1, 0),
    ("4.0", 80, 480, 112, 3, 1, 120),
    ("4.1", 112, 672, 112, 3, 1, 168),
    ("5.0", 112, 672, 160, 5, 2, 168),
    ("5.1", 160, 960, 160, 5, 1, 240),
    ("5.2", 160, 960, 160, 5, 1, 240),
)
_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


class _Unit(nn.Sequential):
    """A convolution and its batch norm. A frozen one has the norm folded in."""

    def __init__(self, conv: nn.Conv2d, sources: tuple[str, str]) -> None:
        super().__init__(conv)
        self.sources = sources
        if conv.bias is None:
            self.append(nn.BatchNorm2d(conv.out_channels))

    def load_published(self, weights: dict[str, Tensor]) -> None:
        kernel = weights[f"{self.sources[0]}.weight"]
        norm = {part: weights[f"{self.sources[1]}.{part}"] for part in _NORM_PARTS}
        if len(self) == 2:
            self[0].load_state_dict({"weight": kernel})
            self[1].load_state_dict(norm, strict=False)
            return
        gain = norm["weight"] / (norm["running_var"] + 1e-5).sqrt()
        bias = norm["bias"] - gain * norm["running_mean"]
        self[0].load_state_dict({"weight": kernel * gain.view(-1, 1, 1, 1), "bias": bias})


class _Excite(nn.Module):
    def __init__(self, channels: int, squeezed: int, source: str) -> None:
        super().__init__()
        self.source = source
        self.conv_reduce = nn.Conv2d(channels, squeezed, 1)
        self.conv_expand = nn.Conv2d(squeezed, channels, 1)

    def load_published(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict({key: weights[f"{self.source}.{key}"] for key in self.state_dict()})

    def forward(self, x: Tensor) -> Tensor:
        summary = self.conv_reduce(nn.functional.adaptive_avg_pool2d(x, 1)).relu()
        return x * nn.functional.hardsigmoid(self.conv_expand(summary))


class _Block(nn.Module):
    def __init__(self, row: tuple[str, int, int, int, int, int, int], *, early: bool) -> None:
        super().__init__()
        name, inputs, wide, outputs, kernel, stride, squeezed = row
        activation = nn.ReLU if early else nn.Hardswish
        norms = iter(("bn1", "bn2", "bn3"))

        def unit(conv: nn.Conv2d, source: str) -> _Unit:
            return _Unit(conv, (f"blocks.{name}.{source}", f"blocks.{name}.{next(norms)}"))

        layers: list[nn.Module] = []
        if wide != inputs:
            layers += [
                unit(nn.Conv2d(inputs, wide, 1, bias=early), "conv_pw"),
                activation(early),
            ]
        depthwise = nn.Conv2d(wide, wide, kernel, stride, kernel // 2, groups=wide, bias=early)
        layers += [unit(depthwise, "conv_dw"), activation(early)]
        if squeezed:
            layers.append(_Excite(wide, squeezed, f"blocks.{name}.se"))
        projection = "conv_pwl" if wide != inputs else "conv_pw"
        layers.append(unit(nn.Conv2d(wide, outputs, 1, bias=early), projection))
        self.layers = nn.Sequential(*layers)
        self.residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.layers(x)
        return x + y if self.residual else y


class EarlyHalf(nn.Module):
    """(B, S, S, 3) uint8 to features at strides 8, 4 and 2."""

    channels = (40, 24, 16)

    def __init__(self) -> None:
        super().__init__()
        self.stem = _Unit(nn.Conv2d(3, 16, 3, 2, 1), ("conv_stem", "bn1"))
        self.blocks = nn.Sequential(*(_Block(row, early=True) for row in _EARLY))
        self.requires_grad_(False)

    def forward(self, image: Tensor) -> list[Tensor]:
        moments = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=image.device)
        mean, std = moments[..., None, None]
        # Channels first: onnxruntime is slow to broadcast along a last axis of three.
        x = nn.functional.hardswish(self.stem((image.permute(0, 3, 1, 2).float() - mean) / std))
        features = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in (0, 2, 5):
                features.append(x)
        return features[::-1]


class LateHalf(nn.Module):
    """Features at stride 8 to those at strides 32 and 16."""

    channels = (160, 112)

    def __init__(self) -> None:
        super().__init__()
        self.to_16 = nn.Sequential(*(_Block(row, early=False) for row in _LATE[:6]))
        self.to_32 = nn.Sequential(*(_Block(row, early=False) for row in _LATE[6:]))

    def forward(self, x: Tensor) -> list[Tensor]:
        middle = self.to_16(x)
        return [self.to_32(middle), middle]


def load_published(model: nn.Module, weights: dict[str, Array]) -> None:
    """Fill every MobileNet part of `model` with the ImageNet weights."""
    tensors = {key: torch.tensor(value) for key, value in weights.items()}
    for module in model.modules():
        if isinstance(module, _Unit | _Excite):
            module.load_published(tensors)
