"""Generated images with a known alpha, and a wrapper that runs the rule `matte` on arrays."""

import cv2
import numpy as np

from saliency_cli.config.loading import load_config
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap
from saliency_cli.matting.alpha import estimate_alpha
from saliency_cli.matting.refiner import load_refiner
from saliency_cli.weights.paths import get_refiner_path

RED, GREEN = np.array([220, 40, 30]), np.array([10, 200, 40])


def draw_soft_disc(edge_width, scale=1):
    """Return a disc's alpha in [0, 1], at `scale` times 400 x 300 pixels."""
    y, x = np.ogrid[: 300 * scale, : 400 * scale]
    return np.clip((80 - np.hypot(y / scale - 150, x / scale - 200)) / edge_width + 0.5, 0, 1)


def blend_colors(alpha, foreground=RED, background=GREEN):
    pixels = alpha[..., None] * (foreground - background) + background
    return np.rint(pixels).clip(0, 255).astype(np.uint8)


def blend_textures(alpha):
    rng = np.random.default_rng(0)
    layers = (rng.normal(mean, 30, (60, 80, 3)) for mean in (150, 90))
    return blend_colors(alpha, *(cv2.resize(layer, alpha.shape[::-1]) for layer in layers))


def estimate_matte(pixels, map_values, kind="probability", source_alpha=None):
    """Return the alpha in [0, 1] that the bundled refiner gives for `map_values` in [0, 1]."""
    image = InputImage(pixels, pixels.shape[1::-1], source_alpha)
    saliency = SaliencyMap(np.rint(map_values * 255.0).astype(np.uint8), kind)
    refiner = load_refiner(get_refiner_path(load_config(None, {})))
    return estimate_alpha(image, saliency, "matte", refiner=refiner) / 255
