"""The two networks: coarse features, attention over the scene, then a decoder that adds detail."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from saliency_cli.training.network.architecture.contrast import (
    CONTRAST_CHANNELS,
    compute_color_contrast,
)
from saliency_cli.training.network.architecture.mobilenet import EarlyHalf, LateHalf
from saliency_cli.training.network.architecture.sizes import LAYER_CHANNELS, TOKEN_CHANNELS
from saliency_cli.training.network.architecture.token_affinity import (
    average_features,
    compute_affinity,
)

_HEAD_COUNT = 4
_WIDTH = 128
_STEPS, _LARGE_STEPS = (96, 48, 24, 16), (64, 32, 16)


class Prediction(NamedTuple):
    logits: Tensor
    """(B, 1, S, S): the object's mask, given that there is an object."""
    presence_logit: Tensor
    """(B,): whether there is an object."""
    coarse_logits: Tensor
    """The mask at stride 8, which `logits` corrects."""
    features: tuple[Tensor, Tensor]
    """The attention's output, and the encoder's features at twice its resolution."""


def _create_projection(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


class _Attention(nn.Module):
    """A transformer layer. A depthwise convolution replaces position embeddings."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.position = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.query_key_value = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        batch, width, rows, columns = x.shape
        tokens = (x + self.position(x)).permute(0, 2, 3, 1).flatten(1, 2)
        heads = self.query_key_value(tokens).view(batch, -1, 3, _HEAD_COUNT, width // _HEAD_COUNT)
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.mix(attended.transpose(1, 2).reshape(batch, -1, width))
        tokens = tokens + self.perceptron(tokens)
        return tokens.view(batch, rows, columns, width).permute(0, 3, 1, 2)


class _Upsample(nn.Module):
    """Double the resolution and take in the encoder's features of that resolution."""

    def __init__(self, inputs: int, skip: int, outputs: int, *, unfold: bool) -> None:
        super().__init__()
        self.grow = nn.Sequential(
            nn.Conv2d(inputs, 4 * outputs if unfold else outputs, 1),
            nn.PixelShuffle(2) if unfold else nn.Upsample(scale_factor=2, mode="bilinear"),
        )
        self.skip = _create_projection(skip, outputs)
        self.blend = nn.Sequential(
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
        )

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        blended: Tensor = self.blend((self.skip(skip) + self.grow(x)).relu_())
        return blended


class _TokenEmbedding(nn.Module):
    """DINOv2's tokens, plus the color and texture features that saliency also depends on."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Sequential(nn.Dropout2d(0.15), _create_projection(TOKEN_CHANNELS, _WIDTH))
        inputs = CONTRAST_CHANNELS + EarlyHalf.channels[0]
        self.appearance = nn.Sequential(
            nn.BatchNorm2d(inputs),
            nn.Conv2d(inputs, _WIDTH, 1),
            nn.ReLU(),
            nn.Conv2d(_WIDTH, _WIDTH, 1),
        )

    def forward(self, tokens: Tensor, appearance: Tensor) -> Tensor:
        joined: Tensor = self.tokens(tokens.permute(0, 3, 1, 2)) + self.appearance(appearance)
        return joined


class _Decoder(nn.Module):
    def __init__(self, *, large: bool) -> None:
        super().__init__()
        widths = (_WIDTH, *(_LARGE_STEPS if large else _STEPS))
        skips = EarlyHalf.channels if large else (LateHalf.channels[1], *EarlyHalf.channels)
        self.embed = (
            _TokenEmbedding() if large else _create_projection(LateHalf.channels[0], _WIDTH)
        )
        self.context = nn.ModuleList(_Attention(_WIDTH) for _ in range(2))
        self.affinity_projections = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH))
            for _ in self.context
            if large
        )
        self.steps = nn.ModuleList(
            _Upsample(inputs, skip, outputs, unfold=inputs == _WIDTH)
            for skip, (inputs, outputs) in zip(skips, pairwise(widths), strict=True)
        )
        self.coarse_head = nn.Conv2d(widths[-3], 1, 1)
        self.fine = nn.Sequential(nn.Conv2d(widths[-1], 4, 1), nn.PixelShuffle(2))

    def forward(
        self, inputs: list[Tensor], skips: list[Tensor], affinity: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits, the coarse logits and the attention's output."""
        x = self.embed(*inputs)
        for index, layer in enumerate(self.context):
            if affinity is not None:
                mean = average_features(x, affinity).permute(0, 2, 3, 1)
                x = x + self.affinity_projections[index](mean).permute(0, 3, 1, 2)
            x = layer(x)
        levels = [x if affinity is None else (x + average_features(x, affinity)) / 2]
        for step, skip in zip(self.steps, skips, strict=True):
            levels.append(step(levels[-1], skip))
        coarse_logits = self.coarse_head(levels[-3])
        upsampled = functional.interpolate(coarse_logits, scale_factor=8, mode="bilinear")
        return self.fine(levels[-1]) + upsampled, coarse_logits, levels[0]


class PresenceHead(nn.Module):
    """Classifies an image as having an object or not, from its (B, G, G, C) deepest features."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Dropout(0.2), nn.Linear(channels, 64), nn.GELU())
        self.score = nn.Linear(2 * 64, 1)
        nn.init.zeros_(self.score.weight)
        nn.init.constant_(self.score.bias, 2)  # Untrained, it accepts every image.

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.hidden(features.flatten(1, 2))
        return self.score(torch.cat([hidden.amax(1), hidden.mean(1)], 1))[:, 0]


class SaliencyNet(nn.Module):
    """`net`, or with `large` our part of `net-large`, whose coarse features are DINOv2's."""

    def __init__(self, *, large: bool) -> None:
        super().__init__()
        self.early = EarlyHalf()
        self.late = None if large else LateHalf()
        self.decoder = _Decoder(large=large)
        self.presence = PresenceHead(LAYER_CHANNELS if large else LateHalf.channels[0])

    def forward(self, image: Tensor, tokens: Tensor | None = None) -> Prediction:
        """`image` is (B, S, S, 3) uint8, and `tokens` (B, S / 16, S / 16, 1152)."""
        skips = self.early(image)
        if self.late is None:
            assert tokens is not None
            appearance = [compute_color_contrast(image), functional.avg_pool2d(skips[0], 2)]
            inputs, affinity = [tokens, torch.cat(appearance, 1)], compute_affinity(tokens)
            deepest = tokens[..., -LAYER_CHANNELS:]
        else:
            last, middle = self.late(skips[0])
            inputs, skips, affinity = [last], [middle, *skips], None
            deepest = last.permute(0, 2, 3, 1)
        logits, coarse_logits, context = self.decoder(inputs, skips, affinity)
        return Prediction(logits, self.presence(deepest), coarse_logits, (context, skips[0]))


class DistillationHead(nn.Module):
    """Predicts DINOv2's tokens from the features of `net`. It is used only in training.

    A mask holds little information, and is soon overfitted. Tokens describe the whole image.
    """

    def __init__(self) -> None:
        super().__init__()
        self.context = nn.Sequential(
            nn.Conv2d(_WIDTH, LAYER_CHANNELS, 1), nn.Upsample(scale_factor=2, mode="bilinear")
        )
        self.detail = nn.Conv2d(LateHalf.channels[1], LAYER_CHANNELS, 1)

    def forward(self, context: Tensor, detail: Tensor) -> Tensor:
        return (self.context(context) + self.detail(detail)).permute(0, 2, 3, 1)
