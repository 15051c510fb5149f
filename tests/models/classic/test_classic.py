"""Behavior that all seven classic methods have in common."""

import numpy as np
import pytest

from saliency_cli import detect
from tests.helpers.scenes import create_scene, draw_disc

pytestmark = pytest.mark.parametrize("method", ["it", "mz", "ig", "sr", "gb", "ca", "rc"])


def test_small_off_center_object_is_salient(method):
    pixels, _ = create_scene(mask=draw_disc((110, 45), 9), color=(250, 220, 40))
    result, is_near = detect(pixels, method), draw_disc((110, 45), 16)
    assert is_near.flat[result.argmax()] and result[is_near].mean() > 3 * result[~is_near].mean()


@pytest.mark.parametrize("shape", [(1, 2), (2, 500), (900, 3)])
def test_extreme_image_shape_gives_valid_map(method, shape):
    result = detect(np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8), method)
    assert result.shape == shape and 0 <= result.min() <= result.max() <= 1


def test_white_square_on_black_is_salient(method):
    drawing = np.zeros((96, 128), np.uint8)
    drawing[32:48, 64:80] = 255
    result = detect(drawing, method)
    assert result[24:56, 56:88].mean() > 2 * result.mean()
