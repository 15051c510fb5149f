"""Convert Pillow images to frames, and decode BMP, GIF, PNM and WebP."""

from contextlib import suppress
from pkgutil import resolve_name
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image, ImageMode

from saliency_cli.arrays import Array, GrayImage, split_rows
from saliency_cli.io import exif, icc, profiles
from saliency_cli.io.frames import DecodeOptions, Frame, convert_to_uint8


def decode_with_plugin(file: BinaryIO, file_format: str, options: DecodeOptions) -> Frame:
    """Decode with the plugin for `file_format`. `Image.open` would apply Pillow's pixel limit."""
    plugin = "WebP" if file_format == "webp" else file_format.title()
    image = resolve_name(f"PIL.{plugin}ImagePlugin:{plugin}ImageFile")(file)
    frame = convert_image(image, options)
    exif.apply_exif(image.info.get("exif", b""), frame)
    return frame


def convert_user_image(image: Image.Image, options: DecodeOptions) -> Frame:
    """Convert an image from the Python API, whose caller may have changed its `getexif()`."""
    frame = convert_image(image, options)
    if image.format in ("JPEG", "MPO", None):  # A copy of an image has no format.
        frame.profile = frame.profile or exif.infer_profile(image.info.get("exif") or b"")
    with suppress(Exception):  # Malformed EXIF leaves the pixels usable.
        frame.orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return frame


def convert_image(image: Image.Image, options: DecodeOptions) -> Frame:
    """Load a Pillow `image` of any mode and return it as a frame, without reading its EXIF."""
    options.check_size(image.size)
    has_more_frames = getattr(image, "is_animated", False) and image.format != "MPO"
    image.load()
    info, is_high_depth = image.info, image.mode.startswith(("I", "F"))
    if image.mode in ("1", "La"):
        image = image.convert("L" if image.mode == "1" else "LA")
    elif not (is_high_depth or image.mode in ("L", "LA", "P", "RGB", "RGBA", "CMYK")):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    samples = _copy_to_array(image)
    frame = Frame(convert_to_uint8(samples), image.mode == "CMYK", has_more_frames=has_more_frames)
    frame.profile = info.get("icc_profile") or None
    if "gamma" in info and "srgb" not in info and not profiles.is_valid_profile(frame.profile):
        frame.profile = icc.build_png_profile(info["gamma"], tuple(info.get("chromaticity", ())))
    frame.dpi = (float(info["dpi"][0]), float(info["dpi"][1])) if info.get("dpi") else None
    if image.mode == "P":
        frame.palette = _extract_rgba_palette(image)
    elif "transparency" in info and len(image.getbands()) in (1, 3):
        frame.key_alpha = compute_key_alpha(samples, info["transparency"])
    return frame


def compute_key_alpha(samples: Array, color_key: ArrayLike) -> GrayImage:
    """Return 0 where the gray or RGB `samples` equal `color_key`, and 255 elsewhere."""
    return np.where(np.atleast_3d(samples != color_key).any(axis=2), np.uint8(255), np.uint8(0))


def _copy_to_array(image: Image.Image) -> Array:
    """Copy in bands of rows, because `np.asarray` would hold two more copies of the image."""
    mode = ImageMode.getmode(image.mode)
    samples = np.empty((image.height, image.width, len(mode.bands)), mode.typestr)
    for rows in split_rows(image.height, max(image.width, 1)):
        band = Image.new(image.mode, (image.width, rows.stop - rows.start), None)
        band.paste(image, (0, -rows.start))  # `crop` would apply Pillow's pixel limit.
        samples[rows] = np.atleast_3d(np.asarray(band))
    return samples[..., 0] if len(mode.bands) == 1 else samples


def _extract_rgba_palette(image: Image.Image) -> Array:
    all_indices = Image.frombytes("P", (256, 1), bytes(range(256)))
    all_indices.putpalette(image.getpalette("RGBA") or [], "RGBA")
    all_indices.info = image.info.copy()  # `convert` applies its `transparency`.
    return np.array(all_indices.convert("RGBA"))[0]
