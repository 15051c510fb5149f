"""The color prior: some colors, mostly warm ones, are more frequent in objects than backgrounds."""

import numpy as np

from saliency_cli.arrays import ColorImage, FloatArray, Labels, resize_image
from saliency_cli.config.schema import Priors
from saliency_cli.geometry import get_size
from saliency_cli.models.lowrank.scene import Scene
from saliency_cli.models.lowrank.weights import CHROMATICITY_BIN_COUNT, Weights


def compute_prior(scene: Scene, settings: Priors, weights: Weights) -> FloatArray:
    """Return p_c = exp((h_S - h_B) / sigma_3^2), divided by its maximum over the regions."""
    table = np.exp(
        (weights.color_histogram_difference - weights.color_histogram_difference.max())
        / settings.color_sigma**2
    )
    pixels = resize_image(scene.view.rgb, get_size(scene.regions.coarse_labels))
    prior = scene.regions.reduce_map_by_region(
        table.take(compute_chromaticity_bins(pixels)), settings.read_at
    )
    return prior / max(prior.max(), 1e-30)


def compute_chromaticity_bins(rgb: ColorImage) -> Labels:
    """Return each pixel's flat index in a histogram of (R, G) / (R + G + B). Black is gray."""
    red, green, blue = (rgb[..., channel] + np.float32(1) for channel in range(3))
    scale = CHROMATICITY_BIN_COUNT / (red + green + blue)
    return (red * scale).astype(np.intp) * CHROMATICITY_BIN_COUNT + (green * scale).astype(np.intp)
