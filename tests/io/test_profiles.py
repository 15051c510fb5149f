"""Embedded ICC profiles."""

import struct

import numpy as np
from PIL import Image

from saliency_cli.io.image import load_image
from tests.helpers.image_files import RGB_PIXELS, detect_map
from tests.helpers.scenes import create_swapped_profile, save_image


def test_rgb_profile_is_converted_to_srgb(tmp_path):
    path = save_image(
        tmp_path / "a.png", RGB_PIXELS[..., [1, 0, 2]], icc_profile=create_swapped_profile()
    )
    assert (
        np.abs(load_image(path, 1).resize_to_srgb((160, 120)) - RGB_PIXELS.astype(int)).max() <= 1
    )
    assert np.abs(detect_map(path) - detect_map(RGB_PIXELS)).mean() < 0.005


def test_cmyk_profile_is_applied(tmp_path):
    """Use a synthetic profile that maps all colors but black to L* = 50."""
    ramp, identity = bytes(range(256)), struct.pack(">9i", 65536, 0, 0, 0, 65536, 0, 0, 0, 65536)
    table = (
        b"mft1\0\0\0\0\4\3\2\0"
        + identity
        + ramp * 4
        + bytes([128, 128, 128, 0, 128, 128]) * 8
        + ramp * 3
    )
    white = struct.pack(">3i", 63190, 65536, 54061)
    header = (
        struct.pack(">I4xI", 144 + len(table), 0x02100000) + b"prtrCMYKLab " + bytes(12) + b"acsp"
    )
    header = (header.ljust(68, b"\0") + white).ljust(128, b"\0")
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    path = save_image(
        tmp_path / "a.jpg", Image.fromarray(RGB_PIXELS).convert("CMYK"), icc_profile=profile
    )
    assert np.abs(load_image(path, 1).pixels - np.int16(119)).max() <= 4


def test_damaged_profile_is_ignored(tmp_path):
    assert np.array_equal(
        detect_map(save_image(tmp_path / "a.png", RGB_PIXELS, icc_profile=b"x" * 200)),
        detect_map(RGB_PIXELS),
    )
