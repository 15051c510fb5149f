"""Build the color prior: the chromaticity histograms of objects and of backgrounds."""

from collections.abc import Iterable

import numpy as np

from saliency_cli.arrays import Array, resize_image
from saliency_cli.config.schema import Config
from saliency_cli.errors import UsageError
from saliency_cli.geometry import limit_size
from saliency_cli.models.lowrank.priors.color import compute_chromaticity_bins
from saliency_cli.models.lowrank.weights import CHROMATICITY_BIN_COUNT, encode_weights
from saliency_cli.training.examples import Example

_MAX_DIMENSION = 200
_HISTOGRAM_SIZE = CHROMATICITY_BIN_COUNT**2


def compute_color_histograms(config: Config, example: Example) -> Array:
    """Return the histograms (2, bins) of background and object, as fractions of the image.

    Every image counts equally, whatever its size. Each pixel is weighted by its alpha.
    """
    image, mask = example.load_image_and_mask(config)
    size = limit_size(image.size, _MAX_DIMENSION)
    is_object = resize_image(mask, size) > 127
    bins = compute_chromaticity_bins(image.resize_to_srgb(size)) + _HISTOGRAM_SIZE * is_object
    opacity = None if image.alpha is None else resize_image(image.alpha, size).ravel() / 255
    return np.bincount(bins.ravel(), opacity, 2 * _HISTOGRAM_SIZE).reshape(2, -1) / bins.size


def encode_color_prior(histograms: Iterable[Array]) -> bytes:
    """Sum the images' `histograms`, each (2, bins), and return the weight file of h_S and h_B."""
    totals = sum(histograms, np.zeros((2, _HISTOGRAM_SIZE)))
    if not totals.any(axis=1).all():
        raise UsageError("the ground truth must mark some object and leave some background")
    normalized = totals / totals.sum(axis=1, keepdims=True)
    background, objects = normalized.reshape(2, CHROMATICITY_BIN_COUNT, CHROMATICITY_BIN_COUNT)
    arrays = {"object": objects, "background": background}
    return encode_weights("color-prior", {"bins": CHROMATICITY_BIN_COUNT}, arrays)
