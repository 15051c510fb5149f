"""Encode PNG, JPEG and WebP, with a color profile and a resolution as the only metadata."""

import io
import struct
import zlib
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from isal import isal_zlib
from PIL import ExifTags, Image

from saliency_cli.arrays import Array, split_rows
from saliency_cli.errors import FileError
from saliency_cli.io.frames import Dpi

# PNG's is libpng's default limit, which most readers keep.
_MAX_DIMENSIONS = {"png": 1_000_000, "jpeg": 65_500, "webp": 16_383}
_MIN_QUALITY = 10
"""Below this quality, block artifacts dominate a JPEG, and failing is better."""
_PNG_COLOR_TYPE_BY_CHANNEL_COUNT = {1: 0, 3: 2, 4: 6}
_PNG_FILTER_UP = 2


def encode_image(
    pixels: Array,
    file_format: str = "png",
    *,
    profile: bytes | None = None,
    dpi: Dpi | None = None,
    quality: int = 92,
    max_bytes: int | None = None,
    reserved_bytes: int = 0,
) -> bytes:
    """Return gray (H, W), RGB or RGBA uint8 `pixels` as an encoded file.

    Args:
        file_format: `png`, `jpeg` or `webp`.
        profile: An ICC profile to embed.
        dpi: A resolution to store.
        quality: 1 to 100, for JPEG and WebP.
        max_bytes: The quality is lowered until the file fits. If it cannot, FileError is raised.
        reserved_bytes: The part of `max_bytes` that the caller will add to the file.
    """
    if max(pixels.shape[:2]) > (limit := _MAX_DIMENSIONS[file_format]):
        raise FileError(f"the width and height of a {file_format} file cannot exceed {limit}")
    encode = {"png": _encode_png, "jpeg": _encode_jpeg, "webp": _encode_webp}[file_format]
    content = encode(pixels, profile, dpi, quality)
    if max_bytes is None or len(content) + reserved_bytes <= max_bytes:
        return content
    best_content, low, high = None, _MIN_QUALITY, 0 if file_format == "png" else quality - 1
    while low <= high:
        quality = (low + high + 1) // 2
        content = encode(pixels, profile, dpi, quality)
        if len(content) + reserved_bytes <= max_bytes:
            best_content, low = content, quality + 1
        else:
            high = quality - 1
    if best_content:
        return best_content
    remedy = "choose a smaller --size"
    if file_format == "png":
        remedy = "PNG has no lower quality, so choose --format jpeg or webp"
    raise FileError(
        f"the output needs at least {len(content) + reserved_bytes} bytes, and --max-bytes is "
        f"{max_bytes}; {remedy}"
    )


def _encode_png(pixels: Array, profile: bytes | None, dpi: Dpi | None, _quality: int) -> bytes:
    """Encode without Pillow, which takes 12 times as long. docs/images.md has the measurements."""
    height, width, channel_count = np.atleast_3d(pixels).shape
    color_type = _PNG_COLOR_TYPE_BY_CHANNEL_COUNT[channel_count]
    chunks = [(b"IHDR", struct.pack(">IIBBxxx", width, height, 8, color_type))]
    if profile:
        chunks.append((b"iCCP", b"icc\0\0" + zlib.compress(profile)))
    if dpi:  # The chunk's unit is pixels per meter.
        chunks.append((b"pHYs", struct.pack(">IIB", *(round(value / 0.0254) for value in dpi), 1)))
    chunks += [(b"IDAT", part) for part in _deflate_rows(pixels) if part] + [(b"IEND", b"")]
    parts = [b"\x89PNG\r\n\x1a\n"]
    for chunk_type, body in chunks:
        checksum = isal_zlib.crc32(body, isal_zlib.crc32(chunk_type))
        parts += [len(body).to_bytes(4), chunk_type, body, checksum.to_bytes(4)]
    return b"".join(parts)


def _deflate_rows(pixels: Array) -> Iterator[bytes]:
    """Yield the Up-filtered scanlines, compressed by ISA-L in bands that fit in the CPU cache.

    Of PNG's filters, Up costs least and compresses as well as any.
    """
    compressor = isal_zlib.compressobj(2)
    previous_row: Any = np.uint8(0)
    for rows in split_rows(len(pixels), pixels.shape[1], 1 << 17):
        band = pixels[rows].reshape(rows.stop - rows.start, -1)
        scanlines = np.empty((len(band), 1 + band.shape[1]), np.uint8)
        scanlines[:, 0] = _PNG_FILTER_UP
        np.subtract(band[0], previous_row, out=scanlines[0, 1:])
        np.subtract(band[1:], band[:-1], out=scanlines[1:, 1:])
        previous_row = band[-1]
        yield compressor.compress(scanlines.data)
    yield compressor.flush()


def _encode_jpeg(pixels: Array, profile: bytes | None, dpi: Dpi | None, quality: int) -> bytes:
    tables = _build_dc_capped_quantization_tables(quality)
    return _encode_with_pillow(
        pixels, "jpeg", qtables=tables, icc_profile=profile, dpi=dpi or (0, 0)
    )


@cache
def _build_dc_capped_quantization_tables(quality: int) -> list[list[int]]:
    """Return libjpeg's tables with the luma DC step capped at 8, so that flat white stays 255."""
    from PIL.JpegImagePlugin import JpegImageFile

    content = _encode_with_pillow(np.zeros((1, 1, 3), np.uint8), "jpeg", quality=quality)
    luma, chroma = JpegImageFile(io.BytesIO(content)).quantization.values()
    return [[min(luma[0], 8), *luma[1:]], list(chroma)]


def _encode_webp(pixels: Array, profile: bytes | None, dpi: Dpi | None, quality: int) -> bytes:
    """Encode lossy color and lossless alpha. WebP can store a resolution only in EXIF."""
    exif = Image.Exif()
    if dpi:
        exif[ExifTags.Base.XResolution], exif[ExifTags.Base.YResolution] = dpi
    return _encode_with_pillow(
        pixels, "webp", quality=quality, method=2, icc_profile=profile, exif=exif if dpi else b""
    )


def _encode_with_pillow(pixels: Array, file_format: str, **save_options: object) -> bytes:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), file_format, **save_options)
    return buffer.getvalue()
