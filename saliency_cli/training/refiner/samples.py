"""A training image with its ground truth and saliency map, stored for fast patch extraction."""

import io
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from saliency_cli.arrays import Array, ColorImage, GrayImage, resize_image
from saliency_cli.geometry import get_size, limit_size
from saliency_cli.io.files import write_file

MAX_LONG_EDGE = 1600
_POINT_COUNT = 64


class Sample(NamedTuple):
    """Three uint8 images of one size, and three (N, 2) arrays of x and y to center patches on."""

    pixels: ColorImage
    ground_truth: GrayImage
    saliency: GrayImage
    outline_points: Array
    foreground_points: Array
    background_points: Array
    is_matte: Array
    """A scalar: whether `ground_truth` is exact alpha, rather than a manually drawn mask."""


def create_sample(
    pixels: ColorImage, ground_truth: GrayImage, saliency: GrayImage, *, is_matte: bool = False
) -> Sample:
    """Resize the images to one size, and select points on the outline and far from it."""
    size = limit_size(get_size(pixels), MAX_LONG_EDGE)
    pixels, ground_truth, saliency = (
        resize_image(image, size) for image in (pixels, ground_truth, saliency)
    )
    mask = (ground_truth > 127).view(np.uint8)
    distances = [cv2.distanceTransform(region, cv2.DIST_L1, 3) for region in (mask, 1 - mask)]
    regions = [distances[0] == 1, *(distance >= 0.6 * distance.max() for distance in distances)]
    outline, foreground, background = map(_select_points, regions)
    return Sample(
        pixels, ground_truth, saliency, outline, foreground, background, np.array(is_matte)
    )


def save_sample(sample: Sample, path: Path) -> None:
    """Write the fields, in order, to an uncompressed .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, *sample)
    write_file(path, buffer.getvalue())


def load_sample(path: Path) -> Sample:
    """Read a file that `save_sample` wrote."""
    with np.load(path) as arrays:
        return Sample(*arrays.values())


def _select_points(region: Array) -> Array:
    """Return points spread evenly over the boolean `region`, or over the image if it is empty."""
    indices = np.flatnonzero(region) if region.any() else np.arange(region.size)
    indices = indices[np.linspace(0, len(indices) - 1, _POINT_COUNT).astype(int)]
    return np.column_stack(np.divmod(indices, region.shape[1])[::-1])
