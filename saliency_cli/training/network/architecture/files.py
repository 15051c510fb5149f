"""A network as one ONNX file. docs/formats.md describes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from saliency_cli.training.network.architecture import dinov2
from saliency_cli.training.network.architecture.network import SaliencyNet
from saliency_cli.training.network.architecture.sizes import PIXELS_PER_TOKEN, TOKEN_CHANNELS
from saliency_cli.training.onnx_files import encode_model, export_module, load_weights

_RENAMES = {
    "decoders.0.": "decoder.",  # This and the next are of format version 1.
    ".roles.": ".query_key_value.",
    "decoder.wide.": "decoder.",  # These are of versions up to 2.
    ".looks.": ".appearance.",
    ".from_kin.": ".affinity_projections.",
    ".rough.": ".coarse_head.",
}


class _InferenceOutputs(nn.Module):
    def __init__(self, model: SaliencyNet) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, tokens: Tensor | None = None) -> tuple[Tensor, Tensor]:
        prediction = self.model(image, tokens)
        return prediction.logits, prediction.presence_logit.sigmoid()


def encode_network(
    model: SaliencyNet,
    backbone: dinov2.Weights | None,
    input_sizes: Mapping[str, list[int]],
    metadata: Mapping[str, Any],
) -> bytes:
    """Return the file of `net` or, with DINOv2's weights as `backbone`, of `net-large`.

    `input_sizes` has the sizes of each quality. The graph takes any multiple of 32 pixels.
    """
    multiple = torch.export.Dim("multiple", min=2, max=128)
    inputs = {"image": torch.zeros(1, 160, 160, 3, dtype=torch.uint8)}
    shapes = [dict.fromkeys((1, 2), 32 * multiple)]
    if backbone:
        inputs["tokens"] = torch.zeros(1, *[160 // PIXELS_PER_TOKEN] * 2, TOKEN_CHANNELS)
        shapes.append(dict.fromkeys((1, 2), 32 // PIXELS_PER_TOKEN * multiple))
    network = export_module(
        _InferenceOutputs(model), inputs, ["logits", "presence"], dynamic_shapes=shapes
    )
    if backbone:
        dinov2.prepend_backbone(network, backbone, merges_tokens=True)
    kind = "net-large" if backbone else "net"
    return encode_model(network, kind, metadata, input_sizes=input_sizes)


def load_network(model: SaliencyNet, path: Path) -> None:
    """Load `model` from a file of any version. Of two decoders, it takes the one in `_RENAMES`."""
    load_weights(model, path, "model.", _RENAMES)
