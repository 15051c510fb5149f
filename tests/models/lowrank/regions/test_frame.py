import cv2
import numpy as np
import pytest

from saliency_cli.models.lowrank.regions.frame import detect_border_widths
from tests.helpers.scenes import create_scene


@pytest.mark.parametrize("width", [2, 10, 26])
@pytest.mark.parametrize("color", [(255, 255, 255), (255, 75, 60)], ids=["white", "isoluminant"])
def test_frame_around_noisy_image_is_detected(width, color):
    """Noise spreads a sharp edge over two rows, and a wide frame's inner edge is short."""
    framed = np.full((300, 400, 3), color, np.uint8)
    interior = framed[width:-width, width:-width]
    interior[:] = np.random.default_rng(0).normal(127, 8, interior.shape)
    assert abs(detect_border_widths(framed) - width - 1).max() <= 1
    assert not detect_border_widths(interior).any()


def test_frame_is_detected_and_horizon_is_ignored():
    image = cv2.resize(create_scene()[0], (380, 280))
    widths = detect_border_widths(np.pad(image, ((10, 10), (10, 10), (0, 0)), constant_values=255))
    assert widths.min() >= 10 and widths.max() <= 13
    image[:20] = 255
    assert not detect_border_widths(image).any()
