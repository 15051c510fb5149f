"""Training patches, real or synthetic, each with a coarse alpha for the refiner to correct."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from saliency_cli.arrays import FloatArray, resize_image
from saliency_cli.geometry import get_size, limit_size
from saliency_cli.training.refiner.composites import (
    EDGE_KIND_PROBABILITIES,
    create_composite,
    jitter_colors,
    simulate_camera,
)
from saliency_cli.training.refiner.primitives import (
    PATCH_SHAPE,
    PATCH_SIZE,
    PatchRng,
    blur_image,
    to_rgb,
    warp_patch,
)
from saliency_cli.training.refiner.samples import Sample

_COARSE_SIZE = PATCH_SIZE // 2
_MIN_LONG_EDGE = 320
"""Real patches are cropped from the image at this scale or a larger one."""
_REAL_MAP_PROBABILITY = 0.8


class Patch(NamedTuple):
    """Float32 arrays in [0, 1], of `PATCH_SHAPE`. `coarse_alpha` has half that resolution."""

    image: FloatArray
    coarse_alpha: FloatArray
    ground_truth: FloatArray
    loss_weight: FloatArray


def crop_real_patch(rng: PatchRng, sample: Sample, *, coarseness: float) -> Patch:
    """Crop a part of the outline of `sample`. The coarse alpha is its saliency map, or simulated.

    `coarseness` scales the map's errors.
    """
    long_edge = max(sample.ground_truth.shape)
    min_zoom = min(_MIN_LONG_EDGE * coarseness / long_edge, 1.2)
    zoom = rng.sample_log_uniform(min_zoom, 1 if sample.is_matte else 1.3)
    sources, points = [sample.pixels, sample.ground_truth, sample.saliency], sample.outline_points
    if zoom < 0.7:  # Warping alone would alias.
        size = limit_size(get_size(sample.ground_truth), round(long_edge * zoom))
        sources, points, zoom = [resize_image(source, size) for source in sources], points * zoom, 1
    affine = rng.sample_affine(points, zoom, max_angle=0.3)
    image, ground_truth, saliency = (warp_patch(source, affine) for source in sources)
    loss_weight = np.ones_like(ground_truth)
    if (
        not sample.is_matte
    ):  # A mask's outline is off by about a pixel, and does not record softness.
        ground_truth = np.clip(1.1 * ground_truth - 0.05, 0, 1)
        outline = cv2.morphologyEx(ground_truth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        loss_weight -= 0.7 * outline
    if rng.random() < _REAL_MAP_PROBABILITY:
        saliency = blur_image(saliency, rng.sample_log_uniform(0.3, 1.2))
        coarse_alpha = resize_image(saliency, (_COARSE_SIZE, _COARSE_SIZE))
    else:
        coarse_alpha = simulate_coarse_alpha(rng, ground_truth, coarseness)
    image = np.clip(jitter_colors(rng, image), 0, 1)
    image = _apply_random_grayscale(rng, simulate_camera(rng, image) if sample.is_matte else image)
    return Patch(image, coarse_alpha, ground_truth, loss_weight)


def create_synthetic_patch(rng: PatchRng, samples: Sequence[Sample], *, coarseness: float) -> Patch:
    """Composite a patch of a random kind from `samples`. `coarseness` scales the map's errors."""
    cdf = np.cumsum(list(EDGE_KIND_PROBABILITIES.values()))
    kind = list(EDGE_KIND_PROBABILITIES)[np.searchsorted(cdf[:-1], rng.random())]
    image, alpha = create_composite(rng, samples, kind)
    is_thin = kind in ("strokes", "graphic")
    coarse_alpha = simulate_coarse_alpha(rng, alpha, coarseness, is_thin=is_thin)
    if rng.random() < (0.4 if kind == "plain" else 0.04):
        coarse_alpha = _simulate_binary_mask(rng, coarse_alpha)
    return Patch(_apply_random_grayscale(rng, image), coarse_alpha, alpha, np.ones_like(alpha))


def _simulate_binary_mask(rng: PatchRng, coarse_alpha: FloatArray) -> FloatArray:
    """Imitate a user's mask, which is binary and often upscaled from a smaller image."""
    size = int(_COARSE_SIZE / rng.sample_log_uniform(0.5, 6))
    mask = (resize_image(coarse_alpha, (size, size)) > 0.5).astype(np.float32)
    return resize_image(
        cv2.resize(mask, PATCH_SHAPE, interpolation=cv2.INTER_NEAREST_EXACT),
        (_COARSE_SIZE, _COARSE_SIZE),
    )


def _apply_random_grayscale(rng: PatchRng, image: FloatArray) -> FloatArray:
    """Sometimes remove the color, so that much of the object matches its background."""
    return to_rgb(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) if rng.random() < 0.12 else image


def simulate_coarse_alpha(
    rng: PatchRng, ground_truth: FloatArray, coarseness: float, *, is_thin: bool = False
) -> FloatArray:
    """Return `ground_truth` at half size, blurred, displaced and uncertain like a saliency map.

    `coarseness` scales all errors. With `is_thin`, thin lines remain as a wide or faint band.
    """
    alpha = resize_image(ground_truth, (_COARSE_SIZE, _COARSE_SIZE))
    if rng.random() < 0.06:  # The refiner must leave a correct map unchanged.
        return alpha
    sigma = coarseness * rng.sample_log_uniform(0.35, 2.2)
    if rng.random() < (0.45 if is_thin else 0.3):  # Fill gaps.
        disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(2.5 * sigma) + 3,) * 2)
        closed = cv2.morphologyEx(alpha, cv2.MORPH_CLOSE, disk)
        alpha = alpha + (closed - alpha) * rng.uniform(0.6, 1)
    flow = rng.sample_noise(4, 2, _COARSE_SIZE) + 0.5 * rng.sample_noise(10, 2, _COARSE_SIZE)
    grid = np.dstack(list(np.indices(alpha.shape, np.float32)[::-1]))
    x, y = cv2.split(grid + flow * (sigma * rng.uniform(0, 0.5 if is_thin else 0.9)))
    alpha = cv2.remap(alpha, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    alpha = blur_image(alpha, sigma)
    if is_thin:
        local_max = cv2.dilate(alpha, np.ones((2 * int(2 * sigma) + 3,) * 2, np.uint8))
        alpha = alpha * np.maximum(rng.uniform(0.3, 1) / (blur_image(local_max, sigma) + 0.03), 1)
    alpha = np.clip(alpha, 0.01, 0.99)
    bias = rng.uniform(-0.7, 1.2)
    logits = np.log(alpha / (1 - alpha)) + bias + 0.5 * rng.sample_noise(7, 1, _COARSE_SIZE)
    logits *= rng.uniform(1.2, 3)
    if rng.random() < 0.3:  # A region where the map is uncertain or wrong.
        uncertainty = np.clip(rng.sample_noise(4, 1, _COARSE_SIZE) - 0.3, 0, 1)
        uncertainty *= np.clip(4 * blur_image(alpha, 5), 0, 1)
        logits += uncertainty * (rng.uniform(-1.2, 1.2) - 0.9 * logits)
    alpha = (logits > 0).astype(np.float32) if rng.random() < 0.12 else 1 / (1 + np.exp(-logits))
    return blur_image(alpha, rng.uniform(0.3, 0.8))
