"""Saliency maps of images in every mode and shape."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.helpers.image_files import MASK, RGB_PIXELS, detect_map
from tests.helpers.scenes import OFFLINE, compute_iou, draw_disc, read_pixels, save_image, to_gray

LUMA = cv2.cvtColor(RGB_PIXELS, cv2.COLOR_RGB2GRAY)
PALETTE = Image.fromarray(RGB_PIXELS).quantize(64)
MODES = {
    "gray.png": (lambda path: save_image(path, LUMA), LUMA),
    "bit.png": (lambda path: save_image(path, MASK), to_gray(MASK)),
    "palette.png": (lambda path: save_image(path, PALETTE), np.asarray(PALETTE.convert("RGB"))),
    "cmyk.tif": (
        lambda path: save_image(path, Image.fromarray(RGB_PIXELS).convert("CMYK")),
        RGB_PIXELS,
    ),
    "gray16.png": (lambda path: save_image(path, LUMA.astype(np.uint16) * 257), LUMA),
    "rgb16.png": (
        lambda path: cv2.imwrite(str(path), RGB_PIXELS[..., ::-1].astype(np.uint16) * 257),
        RGB_PIXELS,
    ),
    "rgb16.tif": (
        lambda path: tifffile.imwrite(path, RGB_PIXELS.astype(np.uint16) * 257),
        RGB_PIXELS,
    ),
    "float.tif": (lambda path: tifffile.imwrite(path, LUMA.astype("f4") / 255), LUMA),
    "floats.tif": (
        lambda path: tifffile.imwrite(path, RGB_PIXELS / 255, photometric="rgb"),
        RGB_PIXELS,
    ),
}


@pytest.mark.parametrize("name", MODES)
def test_mode_gives_same_map_as_8_bit_rgb(tmp_path, name):
    write, expected = MODES[name]
    write(tmp_path / name)
    rgb = expected if expected.ndim == 3 else np.dstack([expected] * 3)
    assert np.array_equal(detect_map(tmp_path / name), detect_map(rgb))


@pytest.mark.parametrize("method", OFFLINE)
def test_color_under_zero_alpha_does_not_affect_map(method):
    visible = draw_disc((75, 58), 55)
    noisy = np.where(
        visible[..., None], RGB_PIXELS, np.random.default_rng(0).integers(0, 255, RGB_PIXELS.shape)
    )
    first, second = (
        detect_map(np.dstack([rgb, to_gray(visible)]).astype("u1"), method)
        for rgb in (RGB_PIXELS, noisy)
    )
    assert np.array_equal(first, second)
    assert first.any() and not first[~visible].any()


@pytest.mark.parametrize("method", OFFLINE)
@pytest.mark.parametrize("color", [(0, 0, 0), (255, 255, 255), (200, 30, 30)])
def test_constant_image_gives_zero_map(method, color):
    assert not detect_map(np.full((90, 70, 3), color, np.uint8), method).any()


@pytest.mark.parametrize("method", OFFLINE)
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 500), (500, 2), (100, 1000), (3, 40_000)])
def test_extreme_shape_gives_valid_map(method, shape):
    result = detect_map(np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8), method)
    assert result.shape == shape and result.dtype == np.float32
    assert 0 <= result.min() <= result.max() <= 1


@pytest.mark.parametrize("method", ["smd-cbsp", "unified"])
def test_24_megapixel_image_gives_full_size_map(saliency, method):
    save_image("big.jpg", cv2.resize(RGB_PIXELS, (6000, 4000)))
    saliency("detect", "big.jpg", "--out", "out", "--method", method, "--jobs", 1)
    result = read_pixels("out/big.png")
    assert result.shape == (4000, 6000)
    assert compute_iou(cv2.resize(result, (160, 120)) > 127, MASK) > 0.9
