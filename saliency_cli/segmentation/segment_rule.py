"""Shen and Wu's binarization: select the mean-shift segments of over twice the mean saliency."""

import cv2
import numpy as np

from saliency_cli.arrays import ColorImage, GrayImage, Labels, resize_image
from saliency_cli.geometry import get_size
from saliency_cli.segmentation.cells import compute_grid_size
from saliency_cli.segmentation.color_spaces import to_lab
from saliency_cli.segmentation.mean_shift import segment_mean_shift

_CELL_COUNT, _CELL_SIZE, _BANDWIDTH = 200, 24, 16


def segment_image(rgb: ColorImage) -> Labels:
    """Return the color segments of (H, W, 3) uint8 sRGB, as labels of about 400 x 300 pixels."""
    grid_size = compute_grid_size(get_size(rgb), _CELL_COUNT)
    lab = to_lab(resize_image(rgb, (grid_size[0] * _CELL_SIZE, grid_size[1] * _CELL_SIZE)))
    return segment_mean_shift(lab, grid_size, bandwidth=_BANDWIDTH)


def select_salient_segments(saliency: GrayImage, labels: Labels) -> GrayImage:
    """Return 255 in the segments whose mean is over twice that of `saliency`, and 0 elsewhere.

    The result has the size of `saliency`. `labels` may have any size.
    """
    small_map = resize_image(saliency, get_size(labels))
    sums, areas = np.bincount(labels.ravel(), small_map.ravel()), np.bincount(labels.ravel())
    segment_values = (sums > 2 * small_map.mean(dtype=float) * areas) * np.uint8(255)
    mask = resize_image(segment_values[labels], get_size(saliency))
    return cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]
