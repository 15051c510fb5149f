"""Decode JPEG with libjpeg-turbo, directly into an array.

The segments are scanned here, because Pillow's `JpegImageFile` applies its pixel limit while it
parses the header.
"""

import io
import math
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np
import simplejpeg
from PIL import Image

from saliency_cli.arrays import Array
from saliency_cli.geometry import Size, scale_size
from saliency_cli.io import exif
from saliency_cli.io.formats import pillow
from saliency_cli.io.frames import DecodeOptions, Frame, create_unsupported_error

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")
_NEXT_IMAGE = re.compile(rb"[\0\s]*(?=\xff\xd8\xff)")
_END_OF_IMAGE = b"\xff\xd9"
_START_OF_SCAN, _APP0, _APP1, _APP2 = 0xDA, 0xE0, 0xE1, 0xE2
_START_OF_FRAME = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MPF_NUMBER_OF_IMAGES = 0xB001
_COLOR_SPACE_BY_CHANNEL_COUNT = {1: "GRAY", 3: "RGB", 4: "CMYK"}
# libjpeg's other warnings are about stray bytes and unusual headers, and leave the pixels intact.
_DATA_LOSS_WARNING = re.compile("(?i)premature end|bad Huffman|bad arithmetic|instead of RST")


class _Segment(NamedTuple):
    marker: int
    body: bytes
    end_offset: int


def decode_jpeg(file: BinaryIO, options: DecodeOptions) -> Frame:
    """Decode the first image, at 1/2, 1/4 or 1/8 scale if `options.min_long_edge` allows it."""
    content = file.read()
    segments = list(_scan_segments(content, 0))
    if not (header := next((s.body for s in segments if s.marker in _START_OF_FRAME), None)):
        raise ValueError("no frame header")
    bit_depth, height, width, channel_count = struct.unpack_from(">BHHB", header)
    options.check_size(size := (width, height))
    if bit_depth != 8 or channel_count not in _COLOR_SPACE_BY_CHANNEL_COUNT:
        raise create_unsupported_error(f"a JPEG with {channel_count} channels of {bit_depth} bits")
    end_offset = content.find(_END_OF_IMAGE, segments[-1].end_offset)
    samples = _decode_samples(content, size, channel_count, options, has_end=end_offset >= 0)
    frame = Frame(samples, is_cmyk=channel_count == 4, full_size=size)

    for jfif in _find_payloads(segments, _APP0, b"JFIF\0")[:1]:
        unit, x_density, y_density = struct.unpack_from(">BHH", jfif.ljust(7, b"\0"), 2)
        frame.dpi = exif.convert_to_dpi(x_density, y_density, unit + 1)
    exif_block = b"".join(_find_payloads(segments, _APP1, b"Exif\0\0"))
    exif.apply_exif(exif_block, frame)
    # Each part starts with its sequence number and the part count.
    profile_parts = sorted(_find_payloads(segments, _APP2, b"ICC_PROFILE\0"))
    frame.profile = b"".join(part[2:] for part in profile_parts) or exif.infer_profile(exif_block)
    # A camera's previews, depth maps and gain maps also follow the image, but MPF declares them.
    declared_count = 1
    with suppress(Exception):  # The MPF index is absent or malformed. It has the layout of EXIF.
        (mpf_index := Image.Exif()).load(b"".join(_find_payloads(segments, _APP2, b"MPF\0")))
        declared_count = max(mpf_index[_MPF_NUMBER_OF_IMAGES], 1)
    frame.has_more_frames = _count_trailing_images(content, end_offset) >= declared_count
    return frame


def _scan_segments(content: bytes, offset: int) -> Iterator[_Segment]:
    """Yield the segments from `offset` up to and including the first scan header."""
    while match := _MARKER.search(content, offset):
        start, marker = match.end(), ord(match[1])
        offset = start + int.from_bytes(content[start : start + 2])
        yield _Segment(marker, content[start + 2 : offset], offset)
        if marker == _START_OF_SCAN:
            return


def _find_payloads(segments: list[_Segment], marker: int, identifier: bytes) -> list[bytes]:
    """Return the bytes after `identifier` in each `marker` segment that starts with it."""
    return [
        segment.body.removeprefix(identifier)
        for segment in segments
        if segment.marker == marker and segment.body.startswith(identifier)
    ]


def _count_trailing_images(content: bytes, end_offset: int) -> int:
    """Return the number of JPEGs after the end marker at `end_offset`, which is -1 if absent."""
    count = 0
    while end_offset >= 0 and (match := _NEXT_IMAGE.match(content, end_offset + 2)):
        segments = _scan_segments(content, match.end())
        scan_offset = max((segment.end_offset for segment in segments), default=len(content))
        count, end_offset = count + 1, content.find(_END_OF_IMAGE, scan_offset)
    return count


def _decode_samples(
    content: bytes, size: Size, channel_count: int, options: DecodeOptions, *, has_end: bool
) -> Array:
    """Return the pixels. Tolerate libjpeg's warnings, except those that report lost data."""
    min_size = scale_size(size, options.min_long_edge) if options.min_long_edge else size
    max_reduction = min(size[0] // min_size[0], size[1] // min_size[1])
    reduction = next((factor for factor in (8, 4, 2) if factor <= max_reduction), None)

    def run_decoder(*, strict: bool) -> Array:
        samples = simplejpeg.decode_jpeg(
            content if has_end else content + _END_OF_IMAGE,
            _COLOR_SPACE_BY_CHANNEL_COUNT[channel_count],
            min_width=math.ceil(size[0] / reduction) if reduction else 0,
            min_height=math.ceil(size[1] / reduction) if reduction else 0,
            strict=strict,
        )
        if channel_count == 4:  # Adobe stores CMYK inverted, and all other writers follow it.
            return np.invert(samples)
        return samples[..., 0] if channel_count == 1 else samples

    try:
        return run_decoder(strict=True)
    except ValueError as error:
        # Only the first warning is reported. Without an end marker, it could mask a truncation.
        if _DATA_LOSS_WARNING.search(str(error)) or not has_end:
            raise
    try:
        return run_decoder(strict=False)
    except ValueError:  # TurboJPEG lacks rare sampling factors that Pillow's libjpeg API accepts.
        return pillow.decode_with_plugin(io.BytesIO(content), "jpeg", options).samples
