"""Grow, feather and outline a cut-out. Every radius is in pixels of the arrays.

A large radius is computed at a reduced scale, so that it takes no longer than a small one.
"""

import math

import cv2
import numpy as np

from saliency_cli.arrays import (
    ColorImage,
    GrayImage,
    average_blocks,
    resize_image,
    split_rows,
    to_float32,
    to_uint8,
)
from saliency_cli.geometry import get_size, limit_size
from saliency_cli.matting.foreground import inpaint_colors

_MAX_MORPHOLOGY_RADIUS = 6
"""Up to here, gray morphology keeps the edge's softness. Its cost is quadratic in the radius."""
_MIN_REDUCED_RADIUS = 4
"""A radius keeps at least this many pixels at a reduced scale."""
_DISTANCE_MAX_DIMENSION = 1024
_INPAINTING_MAX_DIMENSION = 600


def grow_alpha(alpha: GrayImage, radius: int) -> GrayImage:
    """Move the edge of `alpha` outward by `radius`, or inward if that is negative."""
    if radius <= 0:
        return ~grow_alpha(~alpha, -radius) if radius else alpha
    if radius <= _MAX_MORPHOLOGY_RADIUS:
        disk = np.hypot(*np.indices((2 * radius + 1,) * 2) - radius) < radius + 0.4
        return cv2.dilate(alpha, disk.view(np.uint8))
    factor = min(
        math.ceil(radius / _MIN_REDUCED_RADIUS),
        math.ceil(max(alpha.shape) / _DISTANCE_MAX_DIMENSION),
    )
    mask = average_blocks(cv2.threshold(alpha, 127, 255, cv2.THRESH_BINARY)[1], factor)
    distances = cv2.distanceTransform(
        (mask == 0).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE
    )
    smoothed = cv2.blur(np.minimum(distances, 2 * radius), (3, 3))
    # The edge may only touch a marked block, and then lies half a block behind its center.
    depth = radius + 0.5 - factor * smoothed - (factor - 1) / 2
    # The signed distance from the new edge, at 32 gray levels per block, upsamples sharply.
    levels = _upsample_gray(to_uint8(np.clip(0.5 + depth / (8 * factor), 0, 1)), factor, alpha)
    coverage = np.clip((np.linspace(0, 1, 256) - 0.5) * 8 * factor + 0.5, 0, 1)
    return cv2.max(alpha, cv2.LUT(levels, to_uint8(coverage)))


def feather_alpha(alpha: GrayImage, radius: int) -> GrayImage:
    """Blur `alpha`, so that an edge fades over `radius` pixels on each side."""
    factor = max(1, radius // _MIN_REDUCED_RADIUS)
    size = 2 * (radius // factor - (factor > 1)) + 1
    blurred = cv2.GaussianBlur(average_blocks(alpha, factor), (size, size), radius / factor / 2)
    return _upsample_gray(blurred, factor, alpha)


def extend_colors(colors: ColorImage, known_mask: GrayImage, alpha: GrayImage) -> ColorImage:
    """Return `colors`, inpainted where `known_mask` is 0, and black where `alpha` is 0."""
    size = limit_size(get_size(colors), _INPAINTING_MAX_DIMENSION)
    weights = to_float32(resize_image(cv2.compare(known_mask, np.array(0), cv2.CMP_GT), size))
    sums = resize_image(cv2.copyTo(colors, known_mask), size)
    small = inpaint_colors(sums / np.maximum(weights, 1e-3)[..., None], weights**4)
    extended = cv2.resize(cv2.convertScaleAbs(small), get_size(colors))
    return cv2.copyTo(cv2.copyTo(colors, known_mask, extended), alpha)


def unite_alphas(first: GrayImage, second: GrayImage) -> GrayImage:
    """Return the alpha of one layer over another."""
    return cv2.add(first, cv2.multiply(second, ~first, scale=1 / 255))


def add_underlay(
    colors: ColorImage, alpha: GrayImage, layer_alpha: GrayImage, layer_color: ColorImage
) -> tuple[ColorImage, GrayImage]:
    """Return the straight colors and alpha of an object over a layer of one color, (1, 1, 3)."""
    total, result = unite_alphas(alpha, layer_alpha), np.zeros_like(colors)
    table = np.rint(np.linspace(1, 0, 256)[:, None, None] * layer_color).astype(np.uint8)
    for rows in split_rows(len(alpha), alpha.shape[1], 1 << 16):  # Bands fit in the CPU cache.
        x, _, width, _ = cv2.boundingRect(total[rows])
        if width:
            band = rows, slice(x, x + width)
            weights = cv2.divide(alpha[band], total[band], scale=255)
            weights = cv2.cvtColor(weights, cv2.COLOR_GRAY2RGB)
            weighted = cv2.multiply(colors[band], weights, scale=1 / 255)
            result[band] = cv2.copyTo(cv2.add(weighted, cv2.LUT(weights, table)), total[band])
    return result, total


def _upsample_gray(image: GrayImage, factor: int, original: GrayImage) -> GrayImage:
    """Invert `average_blocks` of `original`."""
    height, width = original.shape
    return np.ascontiguousarray(cv2.resize(image, None, fx=factor, fy=factor)[:height, :width])
