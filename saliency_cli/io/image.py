"""Load an image of any format and mode as 8-bit RGB, with its transparency and profile."""

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from saliency_cli.arrays import ColorImage, GrayImage, resize_image
from saliency_cli.geometry import Box, Size, get_size
from saliency_cli.io import profiles
from saliency_cli.io.decode import Source, decode_image
from saliency_cli.io.frames import Dpi


@dataclass(frozen=True)
class InputImage:
    """An upright RGB image."""

    pixels: ColorImage
    """(H, W, 3) uint8 in the color space of `profile`. Smaller than `size` in a reduced decode."""
    size: Size
    alpha: GrayImage | None = None
    """None if every pixel is opaque. Where it is 0, `pixels` are black."""
    profile: bytes | None = None
    """An RGB ICC profile, or None for sRGB."""
    dpi: Dpi | None = None
    has_more_frames: bool = False
    """Whether the file has further frames, pages or images, which were not decoded."""

    @cached_property
    def opaque_pixels(self) -> ColorImage:
        """`pixels` composited over black if the visible ones are bright, or else over white."""
        if self.alpha is None:
            return self.pixels
        is_bright = np.mean(cv2.mean(self.pixels, self.alpha)[:3]) > 160
        alpha = cv2.cvtColor(self.alpha, cv2.COLOR_GRAY2RGB)
        premultiplied = cv2.multiply(self.pixels, alpha, scale=1 / 255)
        return premultiplied if is_bright else cv2.add(premultiplied, cv2.bitwise_not(alpha))

    def resize_to_srgb(self, size: Size) -> ColorImage:
        """Return `opaque_pixels`, resized to `size`, as uint8 sRGB. This is every model's input."""
        return profiles.convert_to_srgb(resize_image(self.opaque_pixels, size), self.profile)

    def resize(self, size: Size) -> InputImage:
        """Return a copy with `pixels`, `alpha` and `size` at `size`."""
        alpha = None if self.alpha is None else resize_image(self.alpha, size)
        return replace(self, pixels=resize_image(self.pixels, size), size=size, alpha=alpha)

    def crop(self, box: Box) -> InputImage:
        """Return the part of `pixels` inside `box` as a separate image."""
        pixels = np.ascontiguousarray(self.pixels[box.slices])
        alpha = None if self.alpha is None else np.ascontiguousarray(self.alpha[box.slices])
        return replace(self, pixels=pixels, size=get_size(pixels), alpha=alpha)


def load_image(
    source: Source, max_megapixels: float, *, min_long_edge: int | None = None
) -> InputImage:
    """Decode `source` and convert it to RGB. The parameters are those of `decode_image`."""
    frame = decode_image(source, max_megapixels, min_long_edge=min_long_edge)
    samples = frame.samples if frame.palette is None else frame.palette[frame.samples]
    alpha = frame.key_alpha
    if samples.shape[2:] == (2,):
        samples, alpha = cv2.split(samples)
    elif samples.shape[2:] == (4,) and not frame.is_cmyk:
        samples, alpha = cv2.cvtColor(samples, cv2.COLOR_RGBA2RGB), cv2.extractChannel(samples, 3)
    is_rgb_profile = not frame.is_cmyk and profiles.is_valid_profile(frame.profile, ["RGB"])
    if samples.ndim == 2 or frame.is_cmyk:
        # This ignores an RGB profile, which then applies to the gray values in three channels.
        samples = profiles.convert_gray_or_cmyk_to_srgb(samples, frame.profile)
    if alpha is not None and alpha.min() == 255:
        alpha = None
    if alpha is not None:
        samples = cv2.copyTo(samples, alpha)  # Colors under zero alpha must not affect any result.
    elif not samples.flags.writeable or isinstance(source, np.ndarray):
        samples = samples.copy()  # The result must be writable, and must not alias `source`.
    profile = frame.profile if is_rgb_profile else None
    size = frame.full_size or get_size(samples)
    return InputImage(samples, size, alpha, profile, frame.dpi, frame.has_more_frames)


class ImageLoader:
    """An image `source` of up to `max_megapixels`. A stream or a FIFO is read once, at once."""

    def __init__(self, source: Source, max_megapixels: float) -> None:
        if isinstance(source, str | os.PathLike) and Path(source).is_fifo():
            source = Path(source).read_bytes()
        self._source = source.read() if hasattr(source, "read") else source
        self.max_megapixels = max_megapixels
        self._full_image: InputImage | None = None
        self._full_image_request = math.inf

    def load_image(self, min_long_edge: int | None = None) -> InputImage:
        """Return what `io.image.load_image` gives: at least `min_long_edge` pixels, or all."""
        request = min_long_edge or math.inf
        if self._full_image and request >= self._full_image_request:
            return self._full_image
        image = load_image(self._source, self.max_megapixels, min_long_edge=min_long_edge)
        if get_size(image.pixels) == image.size:
            self._full_image, self._full_image_request = image, request
        return image
