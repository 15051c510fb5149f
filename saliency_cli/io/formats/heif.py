"""Decode HEIC with pillow-heif and AVIF with Pillow. Both formats use the HEIF container."""

from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from PIL import Image

from saliency_cli.arrays import Array
from saliency_cli.io import cicp, exif, frames
from saliency_cli.io.formats import pillow
from saliency_cli.io.frames import DecodeOptions, Frame


def decode_heic(file: BinaryIO, options: DecodeOptions) -> Frame:
    """Decode the primary image of a HEIC file."""
    container = pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    options.check_size(container.size)
    samples, info = np.asarray(container[container.primary_index]), container.info
    if container.premultiplied_alpha:
        samples = frames.unpremultiply_alpha(samples)
    frame = Frame(frames.convert_to_uint8(samples), profile=info.get("icc_profile") or None)
    frame.has_more_frames = len(container) > 1
    exif.apply_exif(info.get("exif") or b"", frame)
    frame.orientation = 1  # libheif has already cropped and rotated the image.
    _apply_nclx(info, frame, samples, options)
    return frame


def decode_avif(file: BinaryIO, options: DecodeOptions) -> Frame:
    """Decode the primary image of an AVIF file, or the first frame of a sequence."""
    from PIL.AvifImagePlugin import AvifImageFile

    image = AvifImageFile(file)
    options.check_size(image.size)
    # Pillow's AVIF decoder stops at half of `MAX_IMAGE_PIXELS`, which phone cameras exceed.
    if 2 * image.width * image.height < (Image.MAX_IMAGE_PIXELS or np.inf):
        frame = pillow.convert_image(image, options)
    else:
        # `load` passes that limit to this private method, and has no parameter for another one.
        content, *_ = image._decoder.get_frame(0, image.width * image.height)
        samples = np.frombuffer(content, np.uint8).reshape(image.height, image.width, -1)
        frame = Frame(samples[..., 0] if image.mode == "L" else samples)
        frame.profile, frame.has_more_frames = image.info.get("icc_profile"), image.is_animated
    exif.apply_exif(image.info.get("exif", b""), frame)  # Pillow reports the rotation as EXIF.

    # Pillow ignores the crop and nclx. pillow-heif has no AV1 decoder, but it parses both. These
    # are the errors that it raises for a container, such as a sequence without a primary image.
    with suppress(ValueError, SyntaxError, RuntimeError, EOFError):
        container = pillow_heif.open_heif(file)
        if sorted(container.size) != sorted(image.size):
            frame.samples = _crop_to_clean_aperture(frame.samples, container)
        _apply_nclx(container.info, frame, frame.samples, options)
    return frame


def _apply_nclx(info: dict[str, Any], frame: Frame, samples: Array, options: DecodeOptions) -> None:
    if options.manage_color and not frame.profile and (nclx := info.get("nclx_profile")):
        cicp.apply_cicp(nclx["color_primaries"], nclx["transfer_characteristics"], frame, samples)


def _crop_to_clean_aperture(samples: Array, container: pillow_heif.HeifFile) -> Array:
    # pillow-heif exposes the crop's size publicly, but its margins only in this private attribute.
    for name, *values in container[container.primary_index]._c_image.transformations:
        if name == "clap":
            left, top, right, bottom, width, height = values
            if min(values) < 0:
                raise frames.create_unsupported_error("an AVIF whose crop box exceeds the image")
            samples = samples[top : height - bottom, left : width - right]
    return samples
