"""Color spaces that a file declares by ITU-T H.273 code points (`nclx`, `cICP`)."""

from functools import cache

import numpy as np

from saliency_cli.arrays import Array
from saliency_cli.io import icc
from saliency_cli.io.frames import Frame, create_unsupported_error

# The name and the x and y of red, green and blue, by code. All have the white point D65.
_WIDE_GAMUT_PRIMARIES = {
    9: ("BT.2020", (0.708, 0.292, 0.170, 0.797, 0.131, 0.046)),
    12: ("Display P3", (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)),
}
_SRGB_PRIMARIES = (1, 5, 6, 7, 22)
"""BT.709, and the television primaries that are close to it."""
_UNSPECIFIED = (0, 2)
_LINEAR, _PQ, _HLG = 8, 16, 18
_REFERENCE_WHITE = 203
"""The luminance of diffuse white in HDR, in cd/m², by ITU-R BT.2408."""
_KNEE = 0.8
"""Above this fraction of the reference white, highlights are compressed into the SDR range."""


def apply_cicp(
    primaries: int, transfer: int, frame: Frame, samples: Array, *, full_range: bool = True
) -> None:
    """Convert `frame` to full range and the sRGB transfer function, and set its profile.

    An existing `frame.profile` is kept if a code is unspecified or unsupported.

    Args:
        primaries: The ColourPrimaries code.
        transfer: The TransferCharacteristics code. All but linear, PQ and HLG are close to sRGB's
            function, and are treated as that.
        samples: `frame.samples` at their highest available depth, as uint8 or uint16.
        full_range: False if black is 16 and white is 235, in 8-bit terms.
    """
    is_supported = primaries in (*_SRGB_PRIMARIES, *_WIDE_GAMUT_PRIMARIES)
    if frame.profile and (not is_supported or transfer in _UNSPECIFIED):
        transfer = _UNSPECIFIED[0]
    elif primaries in _WIDE_GAMUT_PRIMARIES:
        name, chromaticities = _WIDE_GAMUT_PRIMARIES[primaries]
        frame.profile = icc.build_profile(name, icc.D65 + chromaticities, icc.SRGB_CURVE)
    elif is_supported or primaries in _UNSPECIFIED:
        frame.profile = None
    else:
        raise create_unsupported_error(f"the color primaries with code {primaries}")
    if transfer in (_LINEAR, _PQ, _HLG) or not full_range:
        table = _build_lookup_table(transfer, np.iinfo(samples.dtype).max, full_range)
        if frame.palette is not None:
            frame.palette[:, :3] = table[frame.palette[:, :3]]
        else:
            converted = table[samples]
            if converted.shape[2:] in ((2,), (4,)):  # Alpha has no transfer function.
                converted[..., -1] = frame.samples[..., -1]
            frame.samples = converted


@cache
def _build_lookup_table(transfer: int, max_code: int, full_range: bool) -> Array:
    """Return the full-range, sRGB-encoded uint8 value of each code from 0 to `max_code`."""
    black, white = (0, max_code) if full_range else np.array([16, 235]) * (max_code + 1) / 256
    linear = signal = np.interp(np.arange(max_code + 1), (black, white), (0, 1))
    if transfer == _PQ:  # BT.2100, table 4.
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        linear = 10_000 * ratio ** (1 / 0.1593017578125) / _REFERENCE_WHITE
    elif transfer == _HLG:  # Table 5, for a 1000 cd/m² display, with the system gamma per channel.
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        linear = 1000 * np.where(signal <= 0.5, signal**2 / 3, upper) ** 1.2 / _REFERENCE_WHITE
    elif transfer != _LINEAR:
        return np.rint(255 * signal).astype(np.uint8)
    if transfer != _LINEAR:
        excess = np.maximum(linear - _KNEE, 0)
        linear = np.minimum(linear, _KNEE) + (1 - _KNEE) * excess / (excess + 1 - _KNEE)
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * encoded).astype(np.uint8)
