"""Decode a file, bytes, an array or a Pillow image to an upright frame.

Pillow's `MAX_IMAGE_PIXELS` and Python's warning filters are process-wide, so no decoder changes
them. JPEG, PNG, HEIC, AVIF and most TIFF files are decoded without reaching that limit's check.
"""

import io
import os
from pkgutil import resolve_name
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image

from saliency_cli.arrays import Array
from saliency_cli.errors import FileError, SaliencyError
from saliency_cli.geometry import get_size
from saliency_cli.io.formats import HEADER_LENGTH, detect_format, pillow
from saliency_cli.io.frames import DecodeOptions, Frame, convert_to_uint8, create_unsupported_error

Source = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | Array

# Each is imported on first use, because the libraries are slow to import. Pillow does the rest.
_DECODERS = {
    "jpeg": "jpeg:decode_jpeg",
    "png": "png:decode_png",
    "tiff": "tiff:decode_tiff",
    "avif": "heif:decode_avif",
    "heic": "heif:decode_heic",
}
_ROTATIONS = {3: cv2.ROTATE_180, 6: cv2.ROTATE_90_CLOCKWISE, 8: cv2.ROTATE_90_COUNTERCLOCKWISE}


def decode_image(
    source: Source,
    max_megapixels: float,
    *,
    min_long_edge: int | None = None,
    manage_color: bool = True,
) -> Frame:
    """Return the first frame of `source`, upright, or raise a FileError without the file's name.

    Args:
        source: A path, encoded bytes, a binary stream, a Pillow image or an (H, W[, C]) array.
        max_megapixels: A larger image is rejected from its header, before it is decoded.
        min_long_edge: A JPEG may be decoded at a reduced size with at least this long edge.
        manage_color: False for masks and maps, whose samples no color metadata may change.
    """
    try:
        frame = _decode_source(source, DecodeOptions(max_megapixels, min_long_edge, manage_color))
        if not frame.samples.size:
            raise FileError("the image has no pixels")
        frame.samples = _apply_orientation(np.ascontiguousarray(frame.samples), frame.orientation)
        if frame.key_alpha is not None:
            frame.key_alpha = _apply_orientation(frame.key_alpha, frame.orientation)
    except SaliencyError, MemoryError, ImportError:
        raise
    except Exception as error:  # The libraries raise many types for damaged data.
        raise _translate_decoder_error(error) from error
    # Files with no resolution often store 0 or 1. JPEG cannot store more than 65535.
    if frame.dpi and not all(1 < value <= 65535 for value in frame.dpi):
        frame.dpi = None
    if 5 <= frame.orientation <= 8:
        frame.full_size = frame.full_size and frame.full_size[::-1]
        frame.dpi = frame.dpi and frame.dpi[::-1]
    frame.orientation = 1
    return frame


def _decode_source(source: Any, options: DecodeOptions) -> Frame:
    if isinstance(source, Image.Image):
        return pillow.convert_user_image(source, options)
    if isinstance(source, np.ndarray):
        return _convert_array(source, options)
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            return _decode_file(file, options)
    if isinstance(source, bytes | bytearray | memoryview):
        return _decode_file(io.BytesIO(source), options)
    if hasattr(source, "read") and not isinstance(source, io.TextIOBase):
        return _decode_file(source, options)
    raise FileError(
        f"expected a path, bytes, a Pillow image or an array, not {type(source).__name__}"
    )


def _decode_file(file: BinaryIO, options: DecodeOptions) -> Frame:
    try:
        file.seek(0)
    except AttributeError, OSError:  # A pipe or an HTTP response cannot seek.
        file = io.BytesIO(file.read())
    header = file.read(HEADER_LENGTH)
    file.seek(0)
    if not (file_format := detect_format(header)):
        raise FileError("not an image in a supported format" if header else "the file is empty")
    if file_format == "raw":
        raise create_unsupported_error("a camera raw file")
    if file_format in _DECODERS:
        return resolve_name(f"saliency_cli.io.formats.{_DECODERS[file_format]}")(file, options)
    return pillow.decode_with_plugin(file, file_format, options)


def _convert_array(array: Array, options: DecodeOptions) -> Frame:
    if array.shape[2:] == (1,):
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or array.shape[2:] in ((2,), (3,), (4,))):
        raise FileError(f"expected an array of shape (H, W) or (H, W, 3 or 4), not {array.shape}")
    options.check_size(get_size(array))
    return Frame(convert_to_uint8(array))


def _apply_orientation(samples: Array, orientation: int) -> Array:
    """Return `samples` upright. Unlike `ImageOps.exif_transpose`, this needs no Pillow copy."""
    if orientation in _ROTATIONS:
        return cv2.rotate(samples, _ROTATIONS[orientation])
    if orientation in (2, 4):
        return cv2.flip(samples, int(orientation == 2))
    if orientation in (5, 7):
        return cv2.transpose(samples if orientation == 5 else cv2.flip(samples, -1))
    return samples


def _translate_decoder_error(error: Exception) -> Exception:
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return create_unsupported_error("a file of this type that exceeds Pillow's pixel limit")
    if isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem:
        return MemoryError()
    if reason := getattr(error, "strerror", None):
        return FileError(reason)
    reason = " ".join(str(error).split())
    # Pillow raises the same types for unsupported and for damaged files: only the text differs.
    if any(text in reason.lower() for text in ("support", "cannot handle", "unknown pixel mode")):
        return create_unsupported_error(reason)
    return FileError(f"damaged or truncated image ({reason})")
