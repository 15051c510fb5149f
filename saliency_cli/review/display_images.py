"""Convert images to forms that every browser shows upright and in the right colors."""

import os
from pathlib import Path

import cv2

from saliency_cli.geometry import Size, limit_size
from saliency_cli.io.encode import encode_image
from saliency_cli.io.image import load_image
from saliency_cli.io.strokes import load_strokes

_STROKES_MAX_DIMENSION = 1024


def encode_display_image(
    path: Path, max_megapixels: float, max_dimension: int
) -> tuple[bytes, Size]:
    """Return a JPEG of the image as the pipeline reads it, and the image's full size."""
    image = load_image(path, max_megapixels, min_long_edge=max_dimension)
    pixels = image.resize_to_srgb(limit_size(image.size, max_dimension))
    return encode_image(pixels, "jpeg"), image.size


def encode_strokes_image(path: str | os.PathLike[str], max_megapixels: float) -> bytes:
    """Return a PNG of the strokes file `path`, with keep in green and erase in red."""
    full_size = load_image(path, max_megapixels).size
    size = limit_size(full_size, _STROKES_MAX_DIMENSION)
    keep, erase = load_strokes([path], full_size, size, max_megapixels)
    return encode_image(cv2.merge([erase, keep, keep // 3, keep | erase]))
