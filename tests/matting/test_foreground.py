import numpy as np

from saliency_cli.matting.foreground import estimate_foreground
from tests.helpers.mattes import RED, blend_colors


def test_color_of_line_without_opaque_pixels_is_recovered():
    alpha = np.zeros((60, 80))
    alpha[30, 10:70], alpha[31, 10:70] = 0.6, 0.2
    foreground = estimate_foreground(blend_colors(alpha), np.rint(alpha * 255).astype(np.uint8))
    assert np.abs(foreground[alpha > 0] - RED).max() <= 4 and not foreground[alpha == 0].any()
