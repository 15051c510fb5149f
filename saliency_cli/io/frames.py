"""The input and output types of every decoder, and the conversion of samples to uint8."""

from dataclasses import dataclass

import numpy as np

from saliency_cli.arrays import Array, GrayImage
from saliency_cli.errors import FileError
from saliency_cli.geometry import Size

Dpi = tuple[float, float]
"""The horizontal and vertical resolution in pixels per inch."""


@dataclass
class Frame:
    """The first image of a file, with its metadata."""

    samples: Array
    """uint8: (H, W) gray or palette indices, or (H, W, C) gray and alpha, RGB, RGBA or CMYK.
    Alpha is not premultiplied. It may be the caller's array, so it must not be modified."""
    is_cmyk: bool = False
    palette: Array | None = None
    """(256, 4) RGBA."""
    key_alpha: GrayImage | None = None
    """0 at the pixels of the file's transparent color key, and 255 elsewhere."""
    full_size: Size | None = None
    """The size in the file's header, if `samples` may have a lower resolution."""
    orientation: int = 1
    """The EXIF orientation, 1 to 8, that has yet to be applied to `samples`."""
    profile: bytes | None = None
    dpi: Dpi | None = None
    has_more_frames: bool = False


@dataclass(frozen=True)
class DecodeOptions:
    """The parameters of `decode_image`, which describes them."""

    max_megapixels: float
    min_long_edge: int | None
    manage_color: bool

    def check_size(self, size: Size) -> None:
        """Raise FileError if `size`, from the file's header, exceeds `max_megapixels`."""
        if size[0] * size[1] / 1e6 > self.max_megapixels:
            raise FileError(
                f"{size[0]}x{size[1]} exceeds the limit of {self.max_megapixels:g} megapixels; "
                "raise it with the setting input.max_megapixels"
            )


def create_unsupported_error(reason: str) -> FileError:
    """Return the error for a file that may be valid. Users delete files reported as damaged."""
    return FileError(f"unsupported: {reason}; convert it to PNG or JPEG")


def convert_to_uint8(samples: Array) -> Array:
    """Convert booleans, floats in [0, 1], or 8- or 16-bit values of any integer type to uint8."""
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype.kind not in "biuf":
        raise FileError(f"pixels must be numbers, not {samples.dtype}")
    minimum, maximum = samples.min(), samples.max()
    if samples.dtype.kind in "fb":
        # Resampling overshoots slightly. A larger excess indicates a different scale.
        if not (minimum >= -0.25 and maximum <= 1.25):
            raise FileError("float pixels must lie in [0, 1]; rescale them, or use uint8")
        scaled = np.multiply(samples, 255, dtype=np.float32)
        return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)
    if minimum < 0 or maximum > 65535:
        raise FileError(f"{samples.dtype} pixels must lie in [0, 65535]")
    # Values up to 255 are read as 8-bit, because as 16-bit values they would all be black.
    return (samples if maximum <= 255 else samples >> 8).astype(np.uint8)


def unpremultiply_alpha(samples: Array) -> Array:
    """Convert premultiplied (H, W, C) `samples` of any depth, with alpha last, to uint8."""
    alpha = samples[..., -1:]
    colors = np.zeros(samples[..., :-1].shape, np.float32)
    np.divide(samples[..., :-1], alpha, out=colors, where=alpha > 0, casting="unsafe")
    return np.dstack([convert_to_uint8(colors.clip(0, 1, out=colors)), convert_to_uint8(alpha)])
