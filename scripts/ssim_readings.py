"""Compute the SSIM under other interpretations of Bhandari and Ghimire's paper."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from validation_images import MAX_MEGAPIXELS, read_sample

from saliency_cli import lowrank
from saliency_cli.arrays import FloatArray, normalize_min_max, resize_image, to_float32, to_uint8
from saliency_cli.geometry import get_size
from saliency_cli.io.masks import read_map

_GAUSSIAN_WINDOW = partial(cv2.GaussianBlur, ksize=(11, 11), sigmaX=1.5)


def compute_ssim(
    x: FloatArray,
    y: FloatArray,
    local_mean: Callable[..., FloatArray] = _GAUSSIAN_WINDOW,
    data_range: float = 1,
) -> float:
    """Return the mean SSIM of two (H, W) images: equation 13 of Wang et al."""
    c1, c2 = (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
    mean_x, mean_y = local_mean(x), local_mean(y)
    covariance = local_mean(x * y) - mean_x * mean_y
    variance_sum = local_mean(x * x + y * y) - mean_x**2 - mean_y**2
    luminance = (2 * mean_x * mean_y + c1) / (mean_x**2 + mean_y**2 + c1)
    return float(np.mean(luminance * (2 * covariance + c2) / (variance_sum + c2)))


def compute_ssim_variants(
    image_path: Path, mask_path: Path, *map_paths: Path
) -> dict[str, list[float]]:
    """Return, for each interpretation, the SSIM of each of one image's maps."""
    image, mask = read_sample((image_path, mask_path))
    ground_truth = mask.astype(np.float32)
    gray = to_float32(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    scene = lowrank.describe(image_path, "smd-cbsp")
    contour = scene.regions.paint(lowrank.prior(scene, "contour", "smd-cbsp"))
    contour = resize_image(scene.view.uncrop(contour), get_size(mask))
    score = partial(compute_ssim, y=ground_truth)
    scores_by_name: dict[str, list[float]] = {}
    for path in map_paths:
        saliency = normalize_min_max(read_map(path, MAX_MEGAPIXELS))
        binary_map = to_float32(cv2.threshold(to_uint8(saliency), 0, 255, cv2.THRESH_OTSU)[1])
        scores = {
            "the map as it is": score(saliency),
            "times the contour prior, after the decomposition": score(
                normalize_min_max(saliency * contour)
            ),
            "darker: to the power 1.5": score(saliency**1.5),
            "darker: squared": score(saliency**2),
            "zero below Otsu's threshold": score(saliency * binary_map),
            "cut at Otsu's threshold": score(binary_map),
            "the extracted object against the true one": compute_ssim(
                gray * binary_map, gray * ground_truth
            ),
            "a flat 7 × 7 window": score(saliency, local_mean=partial(cv2.blur, ksize=(7, 7))),
            "the whole image as one window": score(saliency, local_mean=np.mean),
            "a dynamic range of 255, on values in [0, 1]": score(saliency, data_range=255),
        }
        for name, value in scores.items():
            scores_by_name.setdefault(name, []).append(value)
    return scores_by_name
