"""The location prior: objects tend to lie near the image's center."""

import numpy as np

from saliency_cli.arrays import Array, FloatArray
from saliency_cli.config.schema import Priors
from saliency_cli.models.lowrank.scene import Scene
from saliency_cli.models.lowrank.weights import Weights


def compute_prior(scene: Scene, settings: Priors, weights: Weights) -> FloatArray:
    """Return p_l: a Gaussian around the center, in coordinates relative to the image's size."""
    return compute_gaussian(scene.regions.centres - 0.5, settings.location_sigma)


def compute_gaussian(offsets: Array, sigma: float) -> FloatArray:
    """Evaluate an isotropic Gaussian with a peak of 1 at `offsets` (..., 2) from its center."""
    return np.asarray(np.exp(-(offsets**2).sum(axis=-1) / (2 * sigma**2)), np.float32)
