"""SSIM as in Wang et al. (2004): a Gaussian window of sigma 1.5, and a data range of 1."""

from typing import Any

import cv2
import numpy as np

from saliency_cli.arrays import Array, FloatArray, split_rows
from saliency_cli.evaluation.metrics.pair import (
    GroundTruth,
    Pair,
    Prediction,
    find_foreground_region,
)

_RADIUS = 5
_INTERIOR = (slice(_RADIUS, -_RADIUS),) * 2
_C1, _C2 = 0.01**2, 0.03**2
# The kernel sums to exactly 1 in float32, so that a uniform part of the mask has zero variance.
_KERNEL = np.round(cv2.getGaussianKernel(2 * _RADIUS + 1, 1.5) * 2**24) / 2**24
_KERNEL[_RADIUS] += 1 - _KERNEL.sum()


def compute_ssim(pair: Pair) -> float:
    """Return the mean of (2 mx my + C1)(2 cov + C2) / ((mx² + my² + C1)(var_x + var_y + C2)).

    The means m, the variances and the covariance are those of the map x and the mask y in one
    window. Only windows inside the image count. An image with a dimension under 11 pixels is first
    padded by reflection.
    """
    prediction, mask = pair.prediction, pair.ground_truth.mask
    if min(mask.shape) <= 2 * _RADIUS:
        prediction = Prediction(np.pad(prediction.pixels, _RADIUS, "symmetric"))
        mask = np.pad(mask, _RADIUS, "symmetric")
    height, width = mask[_INTERIOR].shape
    bands = [slice(rows.start, rows.stop + 2 * _RADIUS) for rows in split_rows(height, width)]
    if len(bands) == 1 and prediction is pair.prediction:
        mask_terms = pair.ground_truth.compute_once(_compute_mask_terms)
        total = _sum_scores(prediction.compute_once(_MapTerms), mask_terms)
    else:  # A band fits in the CPU cache, so recomputing its terms is faster than storing them.
        total = sum(
            _sum_scores(_MapTerms(prediction, rows), _MaskTerms(mask[rows])) for rows in bands
        )
    return total / (height * width)


class _MapTerms:
    """The terms of SSIM that depend only on the map, for each window in `rows`."""

    def __init__(self, prediction: Prediction, rows: slice = slice(None)) -> None:
        pixels, self.is_constant = prediction.pixels[rows], prediction.is_constant
        self._shape = pixels.shape
        if self.is_constant:
            pixels = pixels[:1, :1]  # Broadcasting supplies the other pixels.
        # Centering reduces cancellation error in the float32 variance.
        self.offset = np.float32(prediction.lookup_table[round(cv2.mean(pixels)[0])])
        self.centered = cv2.LUT(pixels, (prediction.lookup_table - self.offset).astype(np.float32))
        self.centered_mean = _compute_local_mean(self.centered)
        # The rest works in place, because new arrays would evict these from the CPU cache.
        buffer = np.square(self.centered)
        self.contrast = _compute_local_mean(buffer, delta=_C2)
        self.contrast -= np.square(self.centered_mean, out=buffer)
        self.luminance = self.centered_mean + self.offset
        np.square(self.luminance, out=self.luminance)
        self.luminance += _C1
        np.multiply(self.luminance, self.contrast, out=buffer)
        self._empty_mask_scores = np.divide(_C1 * _C2, buffer, out=buffer)

    def sum_empty_mask_scores(self, region: Any) -> float:
        """Return the summed SSIM of the windows in `region` against an all-zero mask."""
        if self.is_constant:
            scores = np.broadcast_to(self._empty_mask_scores, self._shape)[region][_INTERIOR]
            return float(self._empty_mask_scores.item() * scores.size)
        return cv2.sumElems(self._empty_mask_scores[region][_INTERIOR])[0]


class _MaskTerms:
    """The terms that depend only on the mask, in the region whose windows touch the foreground."""

    def __init__(self, mask: Array) -> None:
        self.region = find_foreground_region(mask, 2 * _RADIUS)
        if self.region:
            self.values = mask[self.region].astype(np.float32)
            self.mean = _compute_local_mean(self.values)
            self.squared_mean = np.square(self.mean)
            self.variance = self.mean - self.squared_mean  # A binary mask equals its square.


def _compute_mask_terms(ground_truth: GroundTruth) -> _MaskTerms:
    return _MaskTerms(ground_truth.mask)


def _sum_scores(x: _MapTerms, y: _MaskTerms) -> float:
    """Return the summed SSIM of all windows: that of an empty mask, corrected in `y.region`."""
    total = x.sum_empty_mask_scores(...)
    if not y.region:
        return total
    region = ... if x.is_constant else y.region
    # Both factors of the numerator are halved, which saves two passes over the arrays.
    mean_product = x.centered_mean[region] * y.mean
    scores: FloatArray = cv2.addWeighted(mean_product, 1, y.mean, float(x.offset), _C1 / 2)
    if x.is_constant:
        scores *= _C2 / 2
    else:
        covariance = _compute_local_mean(x.centered[region] * y.values, delta=_C2 / 2)
        scores *= np.subtract(covariance, mean_product, out=covariance)
    scores /= np.add(x.luminance[region], y.squared_mean, out=mean_product)
    scores /= np.add(x.contrast[region], y.variance, out=mean_product)
    return total + 4 * cv2.sumElems(scores[_INTERIOR])[0] - x.sum_empty_mask_scores(y.region)


def _compute_local_mean(values: FloatArray, *, delta: float = 0) -> FloatArray:
    return cv2.sepFilter2D(values, -1, _KERNEL, _KERNEL, delta=delta)
