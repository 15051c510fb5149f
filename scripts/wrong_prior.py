"""Test Shen and Wu's claim (section 4.2) that a wrong prior on a plain background is resisted."""

from pathlib import Path

import cv2
import numpy as np

from saliency_cli import detect
from saliency_cli.arrays import resize_image, to_float32
from saliency_cli.geometry import get_size, scale_size
from saliency_cli.io.image import load_image
from saliency_cli.io.masks import read_mask

SPARSITY_SETTINGS = {"ulr": {}, "ulr-no-low-rank": {"decomposition.sparsity": 0.001}}
_LONG_EDGE, _WINDOW_SIZE = 400, 81
_PRIOR_FLOOR = 0.25
"""The prior outside the window. Inside it is 1, so the object's is a quarter of the window's."""


def measure_wrong_prior(image_path: Path, mask_path: Path) -> dict[str, float]:
    """Return, for `ulr` and its control, the window's mean saliency over the object's.

    The only prior is high in the background window of least color variance. The result is empty
    if no window is free of the object.
    """
    image = load_image(image_path, 256)
    pixels = image.resize_to_srgb(scale_size(image.size, _LONG_EDGE))
    mask = resize_image(read_mask(mask_path, 256, 128) * np.float32(1), get_size(pixels))
    kernel, colors = (_WINDOW_SIZE, _WINDOW_SIZE), to_float32(pixels)
    variance = (cv2.blur(colors**2, kernel) - cv2.blur(colors, kernel) ** 2).sum(axis=2)
    variance[cv2.blur(mask, kernel) > 1e-4] = np.inf
    radius = _WINDOW_SIZE // 2
    variance = variance[radius:-radius, radius:-radius]
    if not (np.isfinite(variance).any() and (mask > 0.5).any()):
        return {}
    top, left = np.unravel_index(variance.argmin(), variance.shape)
    window = np.s_[top : top + _WINDOW_SIZE, left : left + _WINDOW_SIZE]
    prior = np.full(mask.shape, _PRIOR_FLOOR)
    prior[window] = 1
    ratios = {}
    for name, settings in SPARSITY_SETTINGS.items():
        settings = settings | {"priors.fusion": "none"}
        saliency = detect(pixels, "ulr", prior_map=prior, settings=settings)
        ratios[name] = float(saliency[window].mean() / max(saliency[mask > 0.5].mean(), 1e-6))
    return ratios
