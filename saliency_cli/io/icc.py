"""Build ICC profiles for color spaces that a file declares by other metadata."""

import struct
from contextlib import suppress
from functools import lru_cache

import numpy as np

D65 = (0.3127, 0.3290)
SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
_SRGB_CHROMATICITIES = (*D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
_D50_XYZ = (0.9642, 1, 0.8249)
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


def build_png_profile(gamma: float, chromaticities: tuple[float, ...]) -> bytes | None:
    """Return the profile for a PNG's gAMA and cHRM values, or None for sRGB, as Chromium does.

    `gamma` is 0 and `chromaticities` is empty if the chunk is absent. Invalid values, cHRM without
    gAMA, and gAMA within 5 % of 1 / 2.2 without cHRM all mean sRGB.
    """
    has_chromaticities = len(chromaticities) == 8
    if gamma > 0 and (has_chromaticities or abs(2.2 * gamma - 1) >= 0.05):
        chromaticities = chromaticities if has_chromaticities else _SRGB_CHROMATICITIES
        with suppress(FloatingPointError, np.linalg.LinAlgError), np.errstate(all="raise"):
            return build_profile("PNG gAMA and cHRM", chromaticities, (1 / gamma,))
    return None


@lru_cache(maxsize=16)
def build_profile(name: str, chromaticities: tuple[float, ...], curve: tuple[float, ...]) -> bytes:
    """Return an ICC 4 display profile.

    `chromaticities` is the x and y of white, red, green and blue. `curve` is an exponent alone,
    or the five parameters of ICC's parametric curve type 3.
    """
    xyz = np.array([(x, y, 1 - x - y) for x, y in np.reshape(chromaticities, (4, 2))])
    white, primaries = xyz[0] / xyz[0, 1], xyz[1:].T
    cone_gains = np.diag(_BRADFORD @ _D50_XYZ / (_BRADFORD @ white))
    to_d50 = np.linalg.solve(_BRADFORD, cone_gains @ _BRADFORD)
    red, green, blue = (to_d50 @ (primaries * np.linalg.solve(primaries, white))).T
    curve_tag = struct.pack(">4s4xH2x", b"para", 3 if len(curve) == 5 else 0) + _pack_fixed_point(
        curve
    )
    points = {b"wtpt": _D50_XYZ, b"rXYZ": red, b"gXYZ": green, b"bXYZ": blue}
    tags = {tag: b"XYZ \0\0\0\0" + _pack_fixed_point(point) for tag, point in points.items()}
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve_tag)
    tags |= {
        b"chad": b"sf32\0\0\0\0" + _pack_fixed_point(to_d50),
        b"desc": _pack_text(name),
        b"cprt": _pack_text("CC0"),
    }
    table, bodies, start = len(tags).to_bytes(4), b"", 132 + 12 * len(tags)
    for tag, body in tags.items():
        table += struct.pack(">4sII", tag, start + len(bodies), len(body))
        bodies += body + bytes(-len(body) % 4)
    date = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)
    header = (
        struct.pack(">I4xI", start + len(bodies), 0x04300000) + b"mntrRGB XYZ " + date + b"acsp"
    )
    return (
        (header.ljust(68, b"\0") + _pack_fixed_point(_D50_XYZ)).ljust(128, b"\0") + table + bodies
    )


def _pack_fixed_point(numbers: object) -> bytes:
    return np.rint(np.asarray(numbers) * 65536).astype(">i4").tobytes()


def _pack_text(text: str) -> bytes:
    encoded = text.encode("utf-16-be")
    return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(encoded), 28) + encoded
