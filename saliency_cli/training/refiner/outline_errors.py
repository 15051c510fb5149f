"""Metrics of an alpha's error near the outline of the ground truth."""

from typing import NamedTuple

import cv2
import numpy as np

from saliency_cli.arrays import GrayImage, to_float32


class OutlineErrors(NamedTuple):
    """Means over the pixels that lie within 1/80 of the long edge from the outline."""

    absolute: float
    squared: float
    gradient: float
    """1000 times the squared error of the gradient magnitude, after a Gaussian of 1.4 pixels."""


def compute_outline_errors(alpha: GrayImage, ground_truth: GrayImage) -> OutlineErrors:
    """Compare two uint8 alphas of one size. If `ground_truth` has no outline, use every pixel."""
    diameter = 2 * (max(ground_truth.shape) // 80) + 1
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))
    # Values within 2 % of 0 or 255 count as transparent or opaque.
    band = (cv2.dilate(ground_truth, disk) > 5) & (cv2.erode(ground_truth, disk) < 250)
    band |= not band.any()
    actual, expected = to_float32(alpha), to_float32(ground_truth)
    actual_gradient, expected_gradient = (
        np.hypot(*np.gradient(cv2.GaussianBlur(image, (0, 0), 1.4))) for image in (actual, expected)
    )
    error, gradient_error = (actual - expected)[band], (actual_gradient - expected_gradient)[band]
    return OutlineErrors(
        absolute=float(np.abs(error).mean()),
        squared=float(np.square(error).mean()),
        gradient=float(1000 * np.square(gradient_error).mean()),
    )
