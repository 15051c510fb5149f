"""The weighted F-measure (Margolin, Zelnik-Manor and Tal 2014)."""

from functools import cached_property

import cv2
import numpy as np

from saliency_cli.arrays import Array, FloatArray, split_rows
from saliency_cli.evaluation.metrics.pair import (
    GroundTruth,
    Pair,
    Prediction,
    find_foreground_region,
)

# The paper blurs errors over 7 x 7 pixels, so only background within this radius affects FN.
_BLUR_RADIUS, _BLUR_SIGMA = 3, 5
# The paper's alpha is ln(0.5) / 5: the discount of a false positive halves every 5 pixels.
_HALVING_DISTANCE = 5
# Beyond this distance the discount is under 0.01 % of the weight, and is ignored.
_MAX_DISCOUNT_DISTANCE = 64
# The (y, x) offsets within the blur kernel's half diagonal, nearest first. Ties are resolved to the
# left and then upward, as in SciPy's distance transform, which the reference implementation uses.
_NEIGHBOR_OFFSETS = np.array(
    sorted(
        (
            (y, x)
            for y in range(-4, 5)
            for x in range(-4, 5)
            if 0 < y * y + x * x <= 2 * _BLUR_RADIUS**2
        ),
        key=lambda offset: (offset[0] ** 2 + offset[1] ** 2, offset[1], offset[0]),
    )
)
_PADDING = _BLUR_RADIUS + int(_NEIGHBOR_OFFSETS.max())


def compute_weighted_f(pair: Pair) -> float:
    """Return F = 2 TP / (2 TP + FP + FN), with the errors E = |map - mask| weighted by location.

    FN sums min(E, blurred E) over the foreground, so an isolated false negative costs less. FP sums
    E (2 - 0.5^(distance / 5)) over the background, so a false positive near the object costs less.
    """
    positives = pair.histograms[1].sum()
    if not positives:
        return 0.0
    weights, prediction = pair.ground_truth.compute_once(_ErrorWeights), pair.prediction
    if prediction.is_constant and not weights.blur_crosses_border:
        # Blurring does not change a constant error.
        tp = positives * prediction.lookup_table[prediction.min_value]
    else:
        tp = positives * (1 - weights.compute_false_negative_rate(prediction))
    fp = 2 * pair.histograms[0] @ prediction.lookup_table
    if fp:
        fp -= weights.compute_false_positive_discount(prediction)
    return float(2 * tp / (tp + fp + positives))


class _ErrorWeights:
    """The part of the computation that depends only on the mask, which is most of it."""

    def __init__(self, ground_truth: GroundTruth) -> None:
        self._mask = mask = ground_truth.mask
        region = find_foreground_region(mask, 0)
        discount_region = find_foreground_region(mask, _MAX_DISCOUNT_DISTANCE)
        assert region and discount_region
        self._region, self._discount_region = region, discount_region
        self._foreground = foreground = _pad_with_zeros(mask[region])
        top, left = _PADDING - region[0].start, _PADDING - region[1].start
        in_image = np.zeros_like(foreground)
        in_image[max(top, 0) : top + mask.shape[0], max(left, 0) : left + mask.shape[1]] = 1
        dilated = cv2.dilate(foreground, np.ones((2 * _BLUR_RADIUS + 1,) * 2, np.uint8))
        self.blur_crosses_border = bool((dilated > in_image).any())
        # Flat indices of the background within the blur radius, and of its nearest foreground.
        self._band_indices = np.flatnonzero((dilated & in_image) > foreground)
        offsets = _NEIGHBOR_OFFSETS @ (foreground.shape[1], 1)
        nearest_chunks = [
            chunk + offsets[foreground.view(bool).take(chunk[:, None] + offsets).argmax(axis=1)]
            for chunk in np.array_split(self._band_indices, 1 + len(self._band_indices) // 4096)
        ]
        self._nearest_indices = np.concatenate(nearest_chunks)

    def compute_false_negative_rate(self, prediction: Prediction) -> float:
        """Return the weighted FN divided by the foreground area."""
        errors = _pad_with_zeros(prediction.normalize_pixels(self._region))
        np.subtract(1, errors, out=errors)
        errors *= self._foreground
        # For the blur, a background pixel takes the error of its nearest foreground pixel.
        errors.put(self._band_indices, errors.take(self._nearest_indices))
        blurred = cv2.GaussianBlur(errors, (2 * _BLUR_RADIUS + 1,) * 2, _BLUR_SIGMA)
        return cv2.mean(np.minimum(errors, blurred, out=errors), self._foreground)[0]

    def compute_false_positive_discount(self, prediction: Prediction) -> float:
        """Return the sum of value x 0.5^(distance / 5) over the background."""
        values = prediction.normalize_pixels(self._discount_region)
        return float(np.vecdot(values, self._discounts).sum(dtype=float))

    @cached_property
    def _discounts(self) -> FloatArray:
        background = 1 - self._mask[self._discount_region]
        # The distances are replaced in place by the discounts.
        discounts = cv2.distanceTransform(background, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        for rows in split_rows(*discounts.shape):
            # OpenCV's last digits vary between runs, but a squared distance is an integer.
            squares = np.rint(np.square(discounts[rows]))
            exponents = np.sqrt(squares, out=squares) * np.float32(np.log(0.5) / _HALVING_DISTANCE)
            np.maximum(exponents, -30, out=exponents)  # Lower ones give denormals, which are slow.
            np.multiply(cv2.exp(exponents), background[rows], out=discounts[rows])
        return discounts


def _pad_with_zeros(values: Array) -> Array:
    return cv2.copyMakeBorder(values, _PADDING, _PADDING, _PADDING, _PADDING, cv2.BORDER_CONSTANT)
