"""Array type aliases, and the array operations that several packages use."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from saliency_cli.geometry import Box, Size, get_size

Array = NDArray[Any]
"""Any dtype. Where the dtype is known, one of the aliases below names it."""
ColorImage = NDArray[Any]
"""(H, W, 3 or 4) uint8, in RGB or RGBA order."""
GrayImage = NDArray[Any]
"""(H, W) uint8: a saliency map or an alpha."""
FloatArray = NDArray[Any]
"""float32, of the shape that its docstring gives."""
Mask = NDArray[Any]
"""bool."""
Labels = NDArray[Any]
"""Integers that number regions, nodes or objects."""


def normalize_min_max(values: Array, *, constant: float = 0.0) -> FloatArray:
    """Rescale `values` to [0, 1]. If all are equal, they become `constant`."""
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-6 * max(abs(high), abs(low), 1e-12):
        return np.full(values.shape, constant, np.float32)
    return ((values - low) / (high - low)).astype(np.float32, copy=False)


def resize_image(image: Array, size: Size) -> Array:
    """Resample `image` (H, W[, C]) without aliasing. If it has this `size`, return it uncopied."""
    width, height = get_size(image)
    if (width, height) == size:
        return image
    # OpenCV's area filter is slow at fractional ratios, so it only does the halving.
    while width >= 2 * size[0] or height >= 2 * size[1]:
        width = (width + 1) // 2 if width >= 2 * size[0] else width
        height = (height + 1) // 2 if height >= 2 * size[1] else height
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def pad_to_multiple(image: Array, multiple: int) -> Array:
    """Repeat the last row and column of `image` until `multiple` divides its height and width."""
    bottom, right = (-length % multiple for length in image.shape[:2])
    if bottom or right:
        return cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
    return image


def average_blocks(image: Array, factor: int) -> Array:
    """Downsample by exact squares of `factor` pixels, which keeps the two grids aligned."""
    padded = pad_to_multiple(image, factor)
    return cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def to_uint8(values: Array) -> Array:
    """Convert `values` in [0, 1] to uint8 in [0, 255]."""
    return cv2.convertScaleAbs(values, alpha=255).reshape(values.shape)


def to_float32(values: Array) -> FloatArray:
    """Convert `values` in [0, 255] to float32 in [0, 1]."""
    return np.divide(values, np.float32(255), dtype=np.float32)


def split_rows(height: int, width: int, max_pixels: int = 1 << 19) -> list[slice]:
    """Split an image's rows into bands of up to `max_pixels`, to bound temporary arrays."""
    row_count = max(1, max_pixels // width)
    return [slice(top, min(top + row_count, height)) for top in range(0, height, row_count)]


def compute_squared_distances(first: Array, second: Array) -> Array:
    """Return the (N, M) squared Euclidean distances between the rows of (N, D) and (M, D)."""
    distances = first @ (-2 * second.T)
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    distances += np.einsum("ij,ij->i", second, second)
    return np.maximum(distances, 0, out=distances)


def find_bounding_box(shape: Array) -> Box:
    """Return the smallest box around the nonzero pixels of (H, W) uint8, or around a contour."""
    return Box.from_size(*cv2.boundingRect(shape))


def clear_outside_boxes(image: GrayImage, boxes: Iterable[Box]) -> GrayImage:
    """Return a copy of `image` that is 0 outside all of `boxes`."""
    result = np.zeros_like(image)
    for box in boxes:
        result[box.slices] = image[box.slices]
    return result
