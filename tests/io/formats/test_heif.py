"""The AVIF decoder."""

import struct

import cv2
import numpy as np
import pytest
from PIL import Image

from saliency_cli.io.image import load_image
from tests.helpers.image_files import (
    GRAY_PIXELS,
    RGB_PIXELS,
    RGBA_PIXELS,
    encode_with_pillow,
    load_small_image,
)
from tests.helpers.scenes import DATA, create_swapped_profile, needs_data


def test_avif_is_cropped_before_rotation():
    exif = Image.Exif()
    exif[274] = 6
    plain = encode_with_pillow(RGB_PIXELS, "avif", icc_profile=bytes(28), exif=exif, speed=10)
    # The profile's box has the size of a crop box, which must be marked as essential.
    crop = b"clap" + struct.pack(">IIIIiIiI", 100, 1, 60, 1, -10, 1, 10, 1)
    content = bytearray(plain.replace(b"colrprof" + bytes(28), crop))
    content[content.index(b"ipma") + 18] |= 128
    uncropped = np.rot90(load_small_image(plain).pixels)
    assert np.array_equal(np.rot90(load_small_image(content).pixels), uncropped[40:100, 20:120])


@pytest.mark.parametrize(
    "pixels", [GRAY_PIXELS, RGB_PIXELS, RGBA_PIXELS], ids=["gray", "RGB", "RGBA"]
)
def test_avif_over_pillow_pixel_limit_is_decoded_without_opencv(monkeypatch, pixels):
    exif = Image.Exif()
    exif[274] = 6
    content = encode_with_pillow(
        pixels, "avif", exif=exif, speed=10, icc_profile=create_swapped_profile()
    )
    expected = load_small_image(content)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    monkeypatch.delattr(cv2, "imdecode")
    actual = load_small_image(content)
    assert np.array_equal(actual.pixels, expected.pixels) and actual.profile == expected.profile
    assert np.array_equal(actual.alpha, expected.alpha)


@needs_data
def test_published_avif_is_cropped():
    assert load_image(DATA / "formats/kimono.crop.avif", 9).size == (385, 330)


def test_avif_sequence_without_primary_image_is_decoded():
    frames = [Image.new("RGB", (16, 16), "red")]
    content = encode_with_pillow(RGB_PIXELS[:16, :16], "avif", save_all=True, append_images=frames)
    expected = load_small_image(content).pixels
    for brand in (b"avif", b"mif1", b"miaf"):
        content = content.replace(brand, b"iso8", 1)
    assert np.array_equal(load_small_image(content.replace(b"meta", b"free", 1)).pixels, expected)
