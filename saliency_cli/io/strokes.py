"""Rasterize the user's strokes: RGBA images, and the polylines of the review page."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from saliency_cli.arrays import GrayImage, resize_image
from saliency_cli.errors import FileError
from saliency_cli.geometry import Size, get_size
from saliency_cli.io.decode import Source, decode_image
from saliency_cli.io.stroke_store import POLYLINE_EXTENSION, Polyline, read_polyline

_MAX_COLOR_ERROR = 64
"""In gray levels. A pixel that is farther from both black and white has another color."""
_FRACTION_BITS = 4
_FORMAT = "paint opaque white to keep and opaque black to erase, on a transparent layer"


class Strokes(NamedTuple):
    """Two disjoint (H, W) uint8 masks of 0 and 255."""

    keep: GrayImage
    erase: GrayImage


def load_strokes(
    sources: Iterable[Source], image_size: Size, size: Size, max_megapixels: float
) -> Strokes:
    """Return the strokes for an image of `image_size`, rasterized at `size`, or raise FileError.

    Each of `sources` is an RGBA image or the path of a polyline, and covers the earlier ones.
    """
    strokes = Strokes(np.zeros(size[::-1], np.uint8), np.zeros(size[::-1], np.uint8))
    for source in sources:
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
        if path.endswith(POLYLINE_EXTENSION):
            _draw_polyline(strokes, read_polyline(path), size[0] / image_size[0])
            continue
        try:
            keep, erase = _resize_strokes(_read_image(source, image_size, max_megapixels), size)
        except FileError as error:
            raise FileError(f"{f'its strokes {path}'.rstrip()}: {error}") from error
        strokes = Strokes(strokes.keep & ~erase | keep, strokes.erase & ~keep | erase)
    return strokes


def _draw_polyline(strokes: Strokes, polyline: Polyline, scale: float) -> None:
    # OpenCV puts the center of a pixel at whole coordinates, and draws no line for one point.
    centers = np.array([polyline.points[0], *polyline.points]) * scale - 0.5
    points = np.rint(centers * 2**_FRACTION_BITS).astype(np.int32)
    thickness = max(round(2 * polyline.radius * scale), 1)
    for action, mask in strokes._asdict().items():
        value = 255 * (action == polyline.action)
        cv2.polylines(mask, [points], False, (value,), thickness, cv2.LINE_8, _FRACTION_BITS)


def _read_image(source: Source, image_size: Size, max_megapixels: float) -> Strokes:
    frame = decode_image(source, max_megapixels, manage_color=False)
    samples = np.atleast_3d(frame.samples)
    if frame.palette is not None and frame.palette[:, 3].min() < 255:
        samples = frame.palette[frame.samples]
    if frame.key_alpha is not None:
        samples = np.dstack([samples, frame.key_alpha])
    if frame.is_cmyk or samples.shape[2] not in (2, 4):
        raise FileError(f"it has no transparency; {_FORMAT}")
    (width, height), (image_width, image_height) = get_size(samples), image_size
    # Either edge may have been rounded to whole pixels.
    if abs(width * image_height - height * image_width) > max(*image_size, width, height):
        raise FileError(
            f"its size {width}x{height} has another aspect ratio than the image's, "
            f"{image_width}x{image_height}"
        )
    is_opaque = samples[..., -1] > 127
    if not is_opaque.any() and samples[..., -1].any():
        raise FileError(f"its strokes are translucent; {_FORMAT}")
    colors = samples[is_opaque, :-1].astype(np.int16)
    is_white = colors.mean(axis=1) > 127
    errors = np.abs(colors - 255 * is_white[:, None]).max(axis=1)
    # Antialiasing makes a few pixels gray, where a white and a black stroke meet.
    is_colored = np.ptp(colors, axis=1) > _MAX_COLOR_ERROR
    if is_colored.any() or 2 * np.count_nonzero(errors > _MAX_COLOR_ERROR) > len(colors):
        raise FileError(f"it has colors other than black and white; {_FORMAT}")
    keep = np.zeros((height, width), np.uint8)
    keep[is_opaque] = 255 * is_white
    return Strokes(keep, is_opaque * np.uint8(255) & ~keep)


def _resize_strokes(strokes: Strokes, size: Size) -> Strokes:
    """Resize `strokes` so that every pixel that they touch stays covered."""
    if size[0] >= strokes.keep.shape[1]:
        nearest = cv2.INTER_NEAREST_EXACT
        return Strokes(*(cv2.resize(mask, size, interpolation=nearest) for mask in strokes))
    keep, erase = (resize_image(mask, size) for mask in strokes)
    return Strokes((keep > erase) * np.uint8(255), (erase > keep) * np.uint8(255))
