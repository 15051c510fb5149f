"""Decode TIFF. tifffile parses the tags, which select one of three decoders.

No single decoder covers the common layouts. tifffile lacks LZW without a very large dependency,
OpenCV lacks most layouts, and Pillow lacks float color and misreads some 16- and 32-bit gray.
"""

from contextlib import suppress
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffFileError

from saliency_cli.arrays import Array
from saliency_cli.io.exif import convert_to_dpi
from saliency_cli.io.formats import pillow
from saliency_cli.io.frames import (
    DecodeOptions,
    Frame,
    convert_to_uint8,
    create_unsupported_error,
    unpremultiply_alpha,
)

_COLOR_CHANNEL_COUNTS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_TIFFFILE_COMPRESSIONS = (COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)


def decode_tiff(file: BinaryIO, options: DecodeOptions) -> Frame:
    """Decode the first page."""
    with TiffFile(file, name="image.tif", offset=0) as tiff:
        page: Any = tiff.pages.first
        later_pages: Any = tiff.pages[1:4]
        if _is_camera_raw(page, later_pages):
            raise create_unsupported_error("a camera raw file")
        options.check_size((page.imagewidth, page.imagelength))
        frame = _decode_page(page, file, options)
        frame.profile = page.iccprofile
        frame.dpi = convert_to_dpi(page.resolution[0], page.resolution[1], page.resolutionunit)
        frame.has_more_frames = any(not (p.is_reduced or p.is_mask) for p in later_pages)
    return frame


def _is_camera_raw(page: Any, later_pages: Any) -> bool:
    """Return whether `page` is only a preview of its SubIFDs, or any IFD holds sensor data."""
    if page.subifds and (page.is_reduced or not page.imagewidth):
        return True
    ifds = [page, *later_pages]
    with suppress(TiffFileError):  # Editors copy the SubIFDs tag without its IFDs.
        ifds += page.pages or ()
    return any(ifd.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) for ifd in ifds)


def _decode_page(page: Any, file: BinaryIO, options: DecodeOptions) -> Frame:
    if _can_tifffile_decode(page):
        # The axes are separate planes, depth, height, width and interleaved samples.
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        frame = _interpret_samples(np.moveaxis(planes, 0, -2), page)
        frame.orientation = int(page.tags.valueof("Orientation", 1))
        return frame
    file.seek(0)  # OpenCV and Pillow both apply the orientation themselves.
    exceeds_pillow_limit = page.imagewidth * page.imagelength > (Image.MAX_IMAGE_PIXELS or np.inf)
    # Pillow is preferred, because OpenCV prints a warning for each unknown tag.
    if _can_opencv_decode(page) and (exceeds_pillow_limit or not _can_pillow_decode(page)):
        samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        if samples is None:
            raise ValueError("its strips cannot be decoded")
        if samples.ndim == 3:
            samples[..., [0, 2]] = samples[..., [2, 0]]  # BGR to RGB.
        return _interpret_samples(samples, page)
    if _can_pillow_decode(page):
        with suppress(SyntaxError):  # tifffile parsed the tags, so Pillow lacks this layout.
            return pillow.decode_with_plugin(file, "tiff", options)
    raise create_unsupported_error(
        f"a TIFF with {page.samplesperpixel} samples of {page.bitspersample} bits, in this layout "
        "and compression"
    )


def _can_tifffile_decode(page: Any) -> bool:
    return (
        page.photometric in _COLOR_CHANNEL_COUNTS
        and page.bitspersample in (8, 16, 32, 64)
        and page.compression in _TIFFFILE_COMPRESSIONS
        and page.predictor in (1, 2)
    )


def _can_pillow_decode(page: Any) -> bool:
    return (
        page.bitspersample in (1, 2, 4, 8)
        or (page.bitspersample == 16 and page.photometric != PHOTOMETRIC.MINISWHITE)
        or (page.bitspersample == 32 and page.photometric == PHOTOMETRIC.MINISBLACK)
    )


def _can_opencv_decode(page: Any) -> bool:
    """Return whether OpenCV returns the samples of `page` as they are stored."""
    layouts = [(PHOTOMETRIC.MINISBLACK, 1), (PHOTOMETRIC.RGB, 3)]
    if page.bitspersample != 8:  # At 8 bits, it inverts MINISWHITE and premultiplies RGBA.
        layouts += [(PHOTOMETRIC.MINISWHITE, 1), (PHOTOMETRIC.RGB, 4)]
    return (
        page.compression in (*_TIFFFILE_COMPRESSIONS, COMPRESSION.LZW, COMPRESSION.PACKBITS)
        and (page.photometric, page.samplesperpixel) in layouts
        and (page.planarconfig == 1 or page.samplesperpixel == 1)
        # The sample format is 1 for unsigned integers and 3 for floats.
        and page.bitspersample in {1: (8, 10, 12, 14, 16), 3: (32, 64)}.get(page.sampleformat, ())
    )


def _interpret_samples(samples: Array, page: Any) -> Frame:
    """Convert (H, W, ...) `samples` by the PhotometricInterpretation and ExtraSamples tags."""
    samples = samples.reshape(*samples.shape[:2], -1)
    sample_count, color_count = samples.shape[2], _COLOR_CHANNEL_COUNTS[page.photometric]
    is_cmyk = page.photometric == PHOTOMETRIC.SEPARATED
    # Without the tag, one additional sample is alpha. A sample tagged UNSPECIFIED is not.
    extra_types = page.extrasamples or (EXTRASAMPLE.UNASSALPHA,) * (sample_count == color_count + 1)
    alpha_types = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    alpha_index = next((i for i, value in enumerate(extra_types) if value in alpha_types), None)
    if sample_count < color_count or (alpha_index is not None and is_cmyk):
        raise create_unsupported_error(f"a TIFF with {sample_count} samples in this color space")
    if alpha_index is None:
        samples = convert_to_uint8(samples[..., :color_count])
    else:
        samples = samples[..., [*range(color_count), color_count + alpha_index]]
        is_premultiplied = extra_types[alpha_index] == EXTRASAMPLE.ASSOCALPHA
        samples = unpremultiply_alpha(samples) if is_premultiplied else convert_to_uint8(samples)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples[..., 0] = 255 - samples[..., 0]
    return Frame(samples[..., 0] if samples.shape[2] == 1 else samples, is_cmyk)
