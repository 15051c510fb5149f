"""Color contrast features, of which DINOv2's tokens hold little."""

import torch
from torch import Tensor
from torch.nn import functional

from saliency_cli.training.network.architecture.sizes import PIXELS_PER_TOKEN

_RGB_TO_OPPONENT = ((0.2, 0.4, 0.07), (1.0, -1.0, 0.0), (0.4, 0.4, -0.8))
_COLOR_SIGMAS = (0.05, 0.15)
CONTRAST_CHANNELS = 3 + 2 + 4 * len(_COLOR_SIGMAS)


def compute_color_contrast(image: Tensor) -> Tensor:
    """Convert (B, S, S, 3) uint8 to features with one cell per token.

    They are the cell's color, its mean distance from all cells and, for the cells of similar color,
    their fraction of the image and of its border, their eccentricity and their spatial variance.
    """
    cells = functional.avg_pool2d(image.permute(0, 3, 1, 2).float(), PIXELS_PER_TOKEN) / 255
    grid = functional.conv2d(cells, cells.new_tensor(_RGB_TO_OPPONENT)[..., None, None])
    colors = grid.flatten(2)
    squares = colors.square().sum(1, keepdim=True)
    distances = (squares + squares.mT - 2 * colors.mT @ colors).relu()
    axis = torch.arange(grid.shape[2], device=image.device)
    axis = 2 * axis / axis[-1] - 1
    y, x = (coordinates.flatten() for coordinates in torch.meshgrid(axis, axis, indexing="ij"))
    border = (torch.maximum(x.abs(), y.abs()) > 0.85).float()
    moments = torch.stack([torch.ones_like(x), border / border.mean(), x, y, x * x + y * y])
    weights = moments / moments[0].sum()
    contrast = weights[:1] @ distances.sqrt()
    features = [2 * colors, 3 * contrast, contrast / (contrast.amax(2, keepdim=True) + 0.01)]
    for sigma in _COLOR_SIGMAS:
        means = weights @ (distances * (-0.5 / sigma**2)).clamp(min=-20).exp()
        area, on_border = means[:, :1] + 1e-3, means[:, 1:2] + 1e-3
        center, eccentricity = means[:, 2:4] / area, means[:, 4:] / area
        variance = eccentricity - center.square().sum(1, keepdim=True)
        features += [area.log() / 3, (on_border / area).log() / 3, 2 * eccentricity, 2 * variance]
    return torch.cat(features, 1).unflatten(2, grid.shape[2:])
