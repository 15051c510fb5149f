"""Read the EXIF orientation, resolution and color space. Malformed EXIF is ignored."""

from contextlib import suppress

from PIL import ExifTags, Image

from saliency_cli.io import icc
from saliency_cli.io.frames import Dpi, Frame

_UNCALIBRATED = 0xFFFF
_ADOBE_RGB = ("Adobe RGB compatible", (*icc.D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), (563 / 256,))


def apply_exif(block: bytes, frame: Frame) -> None:
    """Set `frame.orientation` from the EXIF `block`, and `frame.dpi` if it is None."""
    with suppress(Exception):
        (tags := Image.Exif()).load(block)
        frame.orientation = int(tags.get(ExifTags.Base.Orientation, 1))
        x = tags.get(ExifTags.Base.XResolution, 0)
        y = tags.get(ExifTags.Base.YResolution, x)
        frame.dpi = frame.dpi or convert_to_dpi(x, y, tags.get(ExifTags.Base.ResolutionUnit, 2))


def infer_profile(block: bytes) -> bytes | None:
    """Return an Adobe RGB profile if the EXIF `block` marks a DCF option file, as cameras do."""
    if b"R03" in block:  # Other blocks need no parsing.
        with suppress(Exception):
            (tags := Image.Exif()).load(block)
            color_space = tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ColorSpace]
            index = tags.get_ifd(ExifTags.IFD.Interop)[ExifTags.Interop.InteropIndex]
            if (color_space, index) == (_UNCALIBRATED, "R03"):
                return icc.build_profile(*_ADOBE_RGB)
    return None


def convert_to_dpi(x: float, y: float, unit: int) -> Dpi | None:
    """Convert a TIFF resolution, whose `unit` is 2 for inches or 3 for centimeters."""
    scale = {2: 1.0, 3: 2.54}.get(unit)
    return (float(x) * scale, float(y) * scale) if scale else None
