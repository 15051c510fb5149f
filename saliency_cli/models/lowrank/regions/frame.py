"""Resize an image to the papers' size, and crop any frame that is drawn around it."""

from typing import NamedTuple

import cv2
import numpy as np

from saliency_cli.arrays import Array, ColorImage, FloatArray, GrayImage, resize_image, to_float32
from saliency_cli.geometry import Size, get_size, scale_size
from saliency_cli.io.image import InputImage

REFERENCE_AREA = 400 * 300
"""The papers' lengths are in pixels of an image of this area."""
_MAX_ASPECT, _MAX_FRAME_WIDTH = 16, 30
_MIN_EDGE_FRACTION = 0.7
"""A frame's inner edge covers this fraction of two adjacent rows. SMD's authors use 0.6 of one
row; over two rows, a tenth of the images without a frame reach that."""


class View(NamedTuple):
    """The part of an image that is analyzed.

    Attributes:
        rgb: The image at about `REFERENCE_AREA` pixels, without its frame.
        window: The frame's widths in pixels, ((top, bottom), (left, right)).
    """

    rgb: ColorImage
    window: Array

    def crop_and_resize_map(self, gray: GrayImage, size: Size) -> FloatArray:
        """Crop the frame from a map `gray` of the whole image. Return it at `size`, in [0, 1]."""
        (top, bottom), (left, right) = self.window
        width, height = get_size(self.rgb)
        framed = resize_image(gray, (left + width + right, top + height + bottom))
        return to_float32(resize_image(framed[top : top + height, left : left + width], size))

    def uncrop(self, values: FloatArray) -> FloatArray:
        """Extend a map `values` (h, w) of the view to the whole image, with 0 on the frame."""
        has_frame = self.window.any()
        return (
            np.pad(resize_image(values, get_size(self.rgb)), self.window) if has_frame else values
        )


def create_view(image: InputImage, *, remove_frame: bool) -> View:
    """Return the view of `image`. Within 20 % of the papers' size, it is not resampled."""
    long_edge: float = np.sqrt(REFERENCE_AREA * min(max(image.size) / min(image.size), _MAX_ASPECT))
    if 0.8 < max(image.size) / long_edge < 1.2:
        long_edge = max(image.size)
    rgb = image.resize_to_srgb(scale_size(image.size, long_edge, min_edge=8))
    window = detect_border_widths(rgb) if remove_frame else np.zeros((2, 2), int)
    (top, bottom), (left, right) = window
    return View(rgb[top : len(rgb) - bottom, left : rgb.shape[1] - right], window)


def scale_to_area(size: Size, area: int, *, multiple: int = 1) -> Size:
    """Return `size` scaled to about `area` pixels, with each edge rounded to a `multiple`.

    A large `multiple` gives few distinct sizes, so that cached filter banks are reused.
    """
    factor = np.sqrt(np.clip(size[0] / size[1], 1 / _MAX_ASPECT, _MAX_ASPECT))
    width, height = (np.sqrt(area) * scale / multiple for scale in (factor, 1 / factor))
    return multiple * max(1, round(width)), multiple * max(1, round(height))


def detect_border_widths(rgb: ColorImage) -> Array:
    """Return the widths ((top, bottom), (left, right)) of a frame drawn around `rgb`, or zeros.

    A frame needs lines near two borders: a single line is more often a horizon.
    """
    widths = [0, 0, 0, 0]
    if min(rgb.shape[:2]) >= 4 * _MAX_FRAME_WIDTH:
        orientations = rgb, rgb[::-1], rgb.swapaxes(0, 1), rgb.swapaxes(0, 1)[::-1]
        widths = [_measure_top_frame_width(oriented) for oriented in orientations]
    return np.reshape(widths, (2, 2)) * (np.count_nonzero(widths) >= 2)


def _measure_top_frame_width(rgb: ColorImage) -> int:
    edges = cv2.Canny(np.ascontiguousarray(rgb[:_MAX_FRAME_WIDTH]), 40, 100) > 0
    # An ideal step lies between two rows, and its edge pixels fall on either row.
    line_rows = np.flatnonzero((edges[:-1] | edges[1:]).mean(axis=1) > _MIN_EDGE_FRACTION)
    return int(line_rows[-1]) + 2 if len(line_rows) else 0
