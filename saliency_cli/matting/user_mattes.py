"""Recognize a user's map that is a fine matte already, which the refiner could only degrade."""

import cv2
import numpy as np

from saliency_cli.arrays import (
    ColorImage,
    FloatArray,
    GrayImage,
    find_bounding_box,
    resize_image,
    to_uint8,
)
from saliency_cli.geometry import Box, get_size, limit_size

_ANALYSIS_MAX_DIMENSION = 2048
_WINDOW_SIZE = 7
_MAX_BACKGROUND_VALUE, _MAX_NOISE_AMPLITUDE = 31, 12
_MAX_SOFT_FRACTION = 0.6
"""Of the nonzero pixels. A map with more soft pixels is a heat map."""
_MIN_MATTE_CORRELATION = 0.55
"""Of the 20 validation mattes, 19 score above this. Of a network's maps of them, 19 score below."""
_MIN_BINARY_MASK_CORRELATION = 0.95
"""A binary mask is exact only if the image's edge has no mixed pixels."""
_COARSE_MAX_DIMENSION, _MIN_PERIMETER_RATIO = 256, 1.6
"""The perimeter of a mesh or of foliage is this many times its perimeter at this size."""


def stretch_matte(matte: GrayImage) -> GrayImage:
    """Stretch the range of `matte` so that its background is 0 and its object is 255."""
    histogram = cv2.calcHist([matte], [0], None, [256], [0, 256]).ravel()
    low, high = _find_black_point(histogram), 255 - _find_black_point(histogram[::-1])
    return cv2.LUT(matte, to_uint8(np.clip((np.arange(256) - low) / (high - low), 0, 1)))


def is_fine_matte(matte: GrayImage, pixels: ColorImage) -> bool:
    """Return whether `matte` follows the image's finest detail, or has more than a coarse map can.

    `matte` is a result of `stretch_matte`, of any size. `pixels` is the (H, W, 3) image.
    """
    soft_count = cv2.countNonZero(cv2.inRange(matte, np.array(1), np.array(254)))
    if soft_count >= _MAX_SOFT_FRACTION * cv2.countNonZero(matte):
        return False
    size = limit_size(get_size(pixels), _ANALYSIS_MAX_DIMENSION)
    alpha = resize_image(matte, size)
    coarse = resize_image(resize_image(alpha, limit_size(size, _COARSE_MAX_DIMENSION)), size)
    if soft_count and _measure_perimeter(alpha) > _MIN_PERIMETER_RATIO * _measure_perimeter(coarse):
        return True
    region = Box(*np.add(find_bounding_box(alpha), _WINDOW_SIZE * np.array([-1, -1, 1, 1])))
    correlation = _correlate_detail(alpha[region.slices], resize_image(pixels, size)[region.slices])
    return correlation > (_MIN_MATTE_CORRELATION if soft_count else _MIN_BINARY_MASK_CORRELATION)


def _find_black_point(histogram: FloatArray) -> int:
    """Return the gray level at which the dark peak of `histogram`, including its noise, ends."""
    peak = int(histogram[: _MAX_BACKGROUND_VALUE + 1].argmax())
    is_rare = histogram[peak : peak + _MAX_NOISE_AMPLITUDE] < 0.01 * histogram[peak]
    tail_length = int(is_rare.argmax()) if is_rare.any() else 1
    return peak + 2 * tail_length


def _measure_perimeter(alpha: GrayImage) -> int:
    mask = alpha > 127
    return int(np.count_nonzero(np.diff(mask)) + np.count_nonzero(np.diff(mask, axis=0)))


def _correlate_detail(alpha: GrayImage, pixels: ColorImage) -> float:
    """Return the mean local correlation of the high frequencies of `alpha` and of `pixels`.

    Each window is weighted by the standard deviation of `alpha` in it.
    """
    detail, *channels = map(_apply_high_pass, (alpha, *cv2.split(pixels)))
    squared_covariance = np.sum([_average_product(detail, c) ** 2 for c in channels], axis=0)
    color_variance = np.sum([_average_product(c, c) for c in channels], axis=0) + 0.1
    weights = np.sqrt(np.abs(_average_product(detail, detail)))
    return float(np.sqrt(squared_covariance / color_variance).sum() / (weights.sum() + 1))


def _apply_high_pass(channel: GrayImage) -> FloatArray:
    values = channel.astype(np.float32)
    return cv2.subtract(values, cv2.GaussianBlur(values, (0, 0), 1))


def _average_product(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the mean of `first * second` in a window around each pixel."""
    return cv2.blur(first * second, (_WINDOW_SIZE, _WINDOW_SIZE))
