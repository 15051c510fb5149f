"""The four error metrics of alpha matting (Rhemann et al. 2009).

Each compares two (H, W) uint8 alphas, scaled to [0, 1]. There is no trimap, so it covers the whole
image. The three sums are divided by 1000, as in matting papers, and grow with the image size.
"""

import cv2
import numpy as np

from saliency_cli.arrays import FloatArray, GrayImage, normalize_min_max

_GRADIENT_SIGMA = 1.4  # The paper's value.
_GRADIENT_RADIUS = 4  # At this distance the Gaussian is below 0.01.
_THRESHOLD_COUNT = 10
_MIN_ALPHA_DIFFERENCE = 0.15  # The paper's theta.


def compute_sad(alpha: GrayImage, ground_truth: GrayImage) -> float:
    """Return the sum of absolute differences, divided by 1000."""
    return cv2.norm(alpha, ground_truth, cv2.NORM_L1) / 255 / 1000


def compute_mse(alpha: GrayImage, ground_truth: GrayImage) -> float:
    """Return the mean squared error."""
    return cv2.norm(alpha, ground_truth, cv2.NORM_L2SQR) / 255**2 / ground_truth.size


def compute_gradient_error(alpha: GrayImage, ground_truth: GrayImage) -> float:
    """Return sum (|grad alpha| - |grad ground_truth|)² / 1000, after min-max normalization.

    The gradient filter is the first derivative of a Gaussian, scaled to unit norm.
    """
    magnitudes = _compute_gradient_magnitude(alpha), _compute_gradient_magnitude(ground_truth)
    return cv2.norm(*magnitudes, cv2.NORM_L2SQR) / 1000


def compute_connectivity_error(alpha: GrayImage, ground_truth: GrayImage) -> float:
    """Return sum |phi(alpha) - phi(ground_truth)| / 1000, where phi = 1 - d if d >= 0.15, else 1.

    d = alpha - l, and l is the last of the thresholds 0, 0.1, ..., 1 before the pixel first leaves
    the largest 4-connected component of the intersection of the two thresholded alphas.
    """
    min_alpha = np.minimum(alpha, ground_truth)
    is_connected, last_step = np.ones(alpha.shape, bool), np.zeros(alpha.shape, np.uint8)
    for step in range(1, _THRESHOLD_COUNT + 1):
        intersection = (min_alpha >= -(-255 * step // _THRESHOLD_COUNT)).view(np.uint8)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(intersection, connectivity=4)
        if count == 1:
            break
        is_connected &= labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
        last_step += is_connected
    # A lookup table of 1 - phi, indexed by step and alpha.
    table = np.arange(256) / 255 - np.arange(_THRESHOLD_COUNT + 1)[:, None] / _THRESHOLD_COUNT
    table = np.where(table >= _MIN_ALPHA_DIFFERENCE, table, 0).astype(np.float32)
    return cv2.norm(table[last_step, alpha], table[last_step, ground_truth], cv2.NORM_L1) / 1000


def _compute_gradient_magnitude(alpha: GrayImage) -> FloatArray:
    offsets = np.arange(-_GRADIENT_RADIUS, _GRADIENT_RADIUS + 1)
    gaussian = np.exp(-(offsets**2) / (2 * _GRADIENT_SIGMA**2))
    smoothing, derivative = (
        kernel / np.linalg.norm(kernel) for kernel in (gaussian, offsets * gaussian)
    )
    values = normalize_min_max(alpha.astype(np.float32))
    gradient_x, gradient_y = (
        cv2.sepFilter2D(values, -1, *kernels, borderType=cv2.BORDER_REPLICATE)
        for kernels in ((derivative, smoothing), (smoothing, derivative))
    )
    return np.hypot(gradient_x, gradient_y, out=gradient_x)
