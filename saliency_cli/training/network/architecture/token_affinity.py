"""Average features over positions with similar DINOv2 tokens, so that an object is scored whole.

Attention learns which parts belong together only for the object categories in its training set.
The similarity of tokens is not learned, and holds for other categories too.
"""

from torch import Tensor
from torch.nn import functional

from saliency_cli.training.network.architecture.sizes import LAYER_CHANNELS

_INVERSE_TEMPERATURE = 4
_LAST_TWO_LAYERS = slice(-2 * LAYER_CHANNELS, None)


def subsample_grid(grid: Tensor) -> Tensor:
    """Convert (B, G, G, C) to (B, G² / 4, C). A mean over the image needs no more samples."""
    return grid[:, ::2, ::2].flatten(1, 2)


def compute_affinity(tokens: Tensor) -> Tensor:
    """Convert (B, G, G, C) tokens to (B, G², G² / 4) weights. Each row sums to 1."""
    tokens = tokens[..., _LAST_TWO_LAYERS]
    directions = functional.normalize(tokens - tokens.mean((1, 2), keepdim=True), dim=3)
    keys = _INVERSE_TEMPERATURE * subsample_grid(directions)
    return (directions.flatten(1, 2) @ keys.mT).softmax(2)


def average_features(features: Tensor, affinity: Tensor) -> Tensor:
    """Replace each of (B, C, G, G) `features` by the mean of all, weighted by `affinity`."""
    grid = features.permute(0, 2, 3, 1)
    return (affinity @ subsample_grid(grid)).view(grid.shape).permute(0, 3, 1, 2)
