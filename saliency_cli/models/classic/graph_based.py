"""`gb`: Harel, Koch and Perona, "Graph-based visual saliency", 2006.

Both of the paper's Markov chains are reversible, so their stationary distributions have closed
forms and need no iteration.
"""

import cv2
import numpy as np

from saliency_cli.arrays import (
    FloatArray,
    GrayImage,
    compute_squared_distances,
    normalize_min_max,
    resize_image,
)
from saliency_cli.geometry import scale_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap
from saliency_cli.models.base import Model
from saliency_cli.models.classic.center_surround import extract_features

_GRID_LONG_EDGE = 32
_SPATIAL_SIGMA = 0.15 * _GRID_LONG_EDGE
"""In nodes. The paper uses a tenth to a fifth of the long edge."""

# These were tuned on validation images.
_MAX_SCALE = 4
_FEATURE_OFFSET = 0.02
"""This fraction of a feature's maximum is added to it, to keep its logarithm bounded."""
_BLUR_SIGMA = 1  # In nodes.


class GraphBased(Model):
    """Each feature map is activated and then normalized by a random walk, and all are summed."""

    min_long_edge = 400

    def predict(self, image: InputImage, prior: GrayImage | None = None) -> SaliencyMap:
        pixels = image.resize_to_srgb(scale_size(image.size, self.min_long_edge, min_edge=16))
        intensity, colors, orientations = extract_features(pixels, _MAX_SCALE)
        grid_size = scale_size(image.size, _GRID_LONG_EDGE)
        nodes = np.indices(grid_size[::-1], np.float32).reshape(2, -1).T
        affinity = np.exp(compute_squared_distances(nodes, nodes) / (-2 * _SPATIAL_SIGMA**2))
        scores = np.zeros(len(nodes), np.float32)
        for pyramids in ([intensity], colors, orientations):
            activations = [
                compute_activation(resize_image(level, grid_size).ravel(), affinity)
                for pyramid in pyramids
                for level in pyramid.values()
            ]
            scores += np.mean([normalize_activation(a, affinity) for a in activations], axis=0)
        blurred = cv2.GaussianBlur(scores.reshape(grid_size[::-1]), (0, 0), _BLUR_SIGMA)
        return SaliencyMap(normalize_min_max(blurred), "score")


def compute_activation(feature: FloatArray, affinity: FloatArray) -> FloatArray:
    """Return the (N,) stationary distribution for edge weights |log(M(i) / M(j))| F(i, j).

    M is the nonnegative (N,) `feature`, and F the (N, N) spatial `affinity`. The weights are
    symmetric, so a node's probability is proportional to its degree. A constant M gives zeros.
    """
    log_feature = np.log(feature + _FEATURE_OFFSET * feature.max() + 1e-3)
    dissimilarity = np.subtract.outer(log_feature, log_feature)
    degrees = np.einsum("ij,ij->i", np.abs(dissimilarity, out=dissimilarity), affinity)
    return degrees / degrees.sum() if np.ptp(log_feature) > 0.01 else np.zeros_like(degrees)


def normalize_activation(activation: FloatArray, affinity: FloatArray) -> FloatArray:
    """Return the (N,) stationary distribution for edge weights A(j) F(i, j) from node i to j.

    A is the (N,) `activation`, and F the (N, N) spatial `affinity`.
    """
    mass = activation * (affinity @ activation)
    return mass / max(mass.sum(), 1e-20)


MODEL = GraphBased
