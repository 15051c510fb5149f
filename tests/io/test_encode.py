"""The PNG, JPEG and WebP encoders."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from saliency_cli.io.encode import encode_image
from tests.helpers.image_files import (
    RGB_PIXELS,
    encode_with_pillow,
    load_small_image,
    open_with_pillow,
)
from tests.helpers.scenes import EXAMPLES, create_swapped_profile


@pytest.mark.parametrize("source", ["jpeg", "png", "tiff", "bmp"])
@pytest.mark.parametrize("file_format", ["jpeg", "png", "webp"])
def test_dpi_is_preserved(source, file_format):
    image = load_small_image(encode_with_pillow(RGB_PIXELS, source, dpi=(300, 150)))
    result = open_with_pillow(encode_image(image.pixels, file_format, dpi=image.dpi))
    dpi = result.info.get("dpi") or [float(result.getexif()[tag]) for tag in (282, 283)]
    assert dpi == pytest.approx((300, 150), abs=0.02)


@given(
    st.sampled_from([(1, 1), (5, 7), (1, 9, 3), (9, 1, 4)]).flatmap(
        lambda shape: arrays("u1", shape)
    )
)
def test_png_round_trip_is_lossless(pixels):
    assert np.array_equal(open_with_pillow(encode_image(pixels)), pixels)


def test_multi_band_png_is_valid_and_near_pillow_size():
    pixels = cv2.imread(str(EXAMPLES / "astronaut.jpg"))[:, ::-1]
    content = encode_image(pixels, profile=create_swapped_profile())
    open_with_pillow(content).verify()
    assert np.array_equal(open_with_pillow(content), pixels)
    assert open_with_pillow(content).info["icc_profile"][128:] == create_swapped_profile()[128:]
    assert len(content) < 1.25 * len(encode_with_pillow(pixels, "png"))


def test_white_stays_255_at_every_jpeg_quality():
    for quality in range(1, 101):
        for shape in ((16, 16), (16, 16, 3)):
            content = encode_image(np.full(shape, 255, np.uint8), "jpeg", quality=quality)
            assert np.asarray(open_with_pillow(content)).min() == 255, quality
    assert encode_image(RGB_PIXELS, "jpeg", quality=92) == encode_with_pillow(
        RGB_PIXELS, "jpeg", quality=92
    )
