"""The conversion of Pillow images."""

import numpy as np
import pytest
from PIL import Image

from tests.helpers.image_files import (
    GRAY_PIXELS,
    RGB_PIXELS,
    encode_with_pillow,
    load_small_image,
    open_with_pillow,
    scale_to_float,
)


@pytest.mark.parametrize("file_format", ["png", "gif"])
def test_palette_transparency_matches_pillow(file_format):
    content = encode_with_pillow(
        Image.fromarray(RGB_PIXELS).quantize(16), file_format, transparency=3
    )
    expected, image = (
        np.asarray(open_with_pillow(content).convert("RGBA")),
        load_small_image(content),
    )
    assert np.array_equal(image.alpha, expected[..., 3])
    assert np.array_equal(image.pixels, expected[..., :3] * (expected[..., 3:] > 0))


@pytest.mark.parametrize("mode", ["1", "P", "LA", "RGBa", "I;16", "F", "YCbCr"])
def test_multi_band_copy_matches_single_band_copy(mode):
    small = Image.fromarray(
        scale_to_float(GRAY_PIXELS)
        if mode == "F"
        else GRAY_PIXELS
        if mode == "I;16"
        else RGB_PIXELS
    )
    small = small.convert("RGBA").convert(mode) if mode == "RGBa" else small.convert(mode)
    large = small.resize((960, 720), Image.Resampling.NEAREST)
    assert np.array_equal(load_small_image(large).pixels[::6, ::6], load_small_image(small).pixels)
