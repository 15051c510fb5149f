"""Convert between an image's ICC profile and sRGB. An invalid profile is ignored, as in viewers."""

import io
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

from saliency_cli.arrays import Array, ColorImage, split_rows
from saliency_cli.geometry import get_size


def is_valid_profile(profile: bytes | None, modes: Sequence[str] = ("RGB", "L", "CMYK")) -> bool:
    """Return whether `profile` is a usable ICC profile for one of the Pillow `modes`."""
    return any(_build_transform(profile, mode) for mode in modes)


def convert_to_srgb(pixels: ColorImage, profile: bytes | None) -> ColorImage:
    """Convert (H, W, 3) uint8 `pixels` from the color space of `profile` to sRGB."""
    transform = _build_transform(profile, "RGB")
    return _convert_in_bands(pixels, "RGB", transform) if transform else pixels


def convert_from_srgb(pixels: ColorImage, profile: bytes | None) -> ColorImage:
    """Convert (H, W, 3) uint8 `pixels` from sRGB to the color space of `profile`."""
    transform = _build_transform(profile, "RGB", inverse=True)
    return _convert_in_bands(pixels, "RGB", transform) if transform else pixels


def convert_gray_or_cmyk_to_srgb(samples: Array, profile: bytes | None) -> ColorImage:
    """Convert (H, W) gray or (H, W, 4) CMYK `samples` by `profile`, or by formula without one."""
    mode = "L" if samples.ndim == 2 else "CMYK"
    transform = _build_transform(profile, mode)
    if mode == "L" and not transform:
        return cv2.cvtColor(samples, cv2.COLOR_GRAY2RGB)
    return _convert_in_bands(samples, mode, transform)


@lru_cache(maxsize=16)
def _build_transform(
    profile: bytes | None, mode: str, *, inverse: bool = False
) -> ImageCms.ImageCmsTransform | None:
    """Return the transform to sRGB, or None if `profile` is absent, damaged or not for `mode`."""
    if not profile:
        return None
    try:
        parsed, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        if inverse:
            return ImageCms.buildTransform(srgb, parsed, "RGB", mode)
        return ImageCms.buildTransform(parsed, srgb, mode, "RGB")
    except OSError, ImageCms.PyCMSError:
        return None


def _convert_in_bands(
    samples: Array, mode: str, transform: ImageCms.ImageCmsTransform | None
) -> ColorImage:
    """Convert `samples` to RGB. In one piece, Pillow would hold three more copies of the image."""
    pixels = np.empty((*samples.shape[:2], 3), np.uint8)
    for rows in split_rows(*samples.shape[:2]):
        band = Image.frombytes(mode, get_size(samples[rows]), samples[rows].tobytes())
        pixels[rows] = np.asarray(transform.apply(band) if transform else band.convert("RGB"))
    return pixels
