"""Metrics of how well two masks agree along their boundaries. Both lie in [0, 1]."""

import math

import cv2
import numpy as np

from saliency_cli.arrays import Mask


def compute_boundary_iou(prediction: Mask, ground_truth: Mask) -> float:
    """Return the IoU of the inner boundary bands of two (H, W) masks (Cheng et al. 2021).

    The bands have the paper's width, 2 % of the image diagonal. Two empty masks score 1.
    """
    width = max(round(0.02 * math.hypot(*ground_truth.shape)), 1)
    predicted_band, true_band = (
        _find_inner_band(mask, width) for mask in (prediction, ground_truth)
    )
    union_area = np.count_nonzero(predicted_band | true_band)
    return np.count_nonzero(predicted_band & true_band) / union_area if union_area else 1.0


def compute_boundary_f(
    prediction: Mask, ground_truth: Mask, *, tolerance: float | None = None
) -> float:
    """Return the contour F-measure 2 P R / (P + R) of the DAVIS benchmark (Perazzi et al. 2016).

    P is the fraction of the predicted contour that matches the true one, and R the reverse. An
    empty or a full mask has no contour: the score is then 1 if the masks are equal, and else 0.

    Args:
        prediction: (H, W) bool.
        ground_truth: (H, W) bool.
        tolerance: The maximum distance in pixels between matching contour pixels. The default is
            that of DAVIS: 0.8 % of the image diagonal, rounded up.
    """
    if tolerance is None:
        tolerance = math.ceil(0.008 * math.hypot(*ground_truth.shape))
    predicted_contour, true_contour = _find_contour(prediction), _find_contour(ground_truth)
    if not (predicted_contour.any() and true_contour.any()):
        return float(np.array_equal(prediction, ground_truth))
    precision = _compute_matched_fraction(predicted_contour, true_contour, tolerance)
    recall = _compute_matched_fraction(true_contour, predicted_contour, tolerance)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _find_inner_band(mask: Mask, width: int) -> Mask:
    """Return the foreground within Chebyshev distance `width` of the background or the border."""
    distances = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    return (distances > 0) & (distances <= width)


def _find_contour(mask: Mask) -> Mask:
    """Return the pixels that differ from their right, lower or lower-right neighbor."""
    kernel, pixels = np.ones((2, 2), np.uint8), np.ascontiguousarray(mask).view(np.uint8)
    return cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, kernel, anchor=(0, 0)).view(bool)


def _compute_matched_fraction(contour: Mask, target: Mask, tolerance: float) -> float:
    """Return the fraction of `contour` that lies within `tolerance` pixels of `target`."""
    distances = cv2.distanceTransform((~target).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return float(np.mean(distances[contour] <= tolerance + 1e-3))  # OpenCV's sqrt is inexact.
