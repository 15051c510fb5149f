"""Synthesize patches with an exact alpha: an object over another image's background."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from saliency_cli.arrays import Array, ColorImage, FloatArray, resize_image, to_uint8
from saliency_cli.training.graphics import generate_graphic
from saliency_cli.training.refiner.fine_structures import (
    draw_hair,
    draw_leaves,
    draw_mesh,
    draw_strokes,
)
from saliency_cli.training.refiner.primitives import (
    PATCH_SHAPE,
    PATCH_SIZE,
    PatchRng,
    blur_image,
    to_rgb,
    warp_patch,
)
from saliency_cli.training.refiner.samples import Sample, create_sample

EDGE_KIND_PROBABILITIES = {
    "clean": 0.22,
    "plain": 0.1,
    "hair": 0.33,
    "leaves": 0.12,
    "mesh": 0.03,
    "strokes": 0.07,
    "graphic": 0.13,
}
_GRAPHIC_COUNT, _GRAPHIC_SIZE = 500, 384

ImageWithAlpha = tuple[FloatArray, FloatArray]
"""Float32 RGB and alpha, both of `PATCH_SHAPE`."""


def create_composite(rng: PatchRng, samples: Sequence[Sample], kind: str) -> ImageWithAlpha:
    """Return a patch and its alpha, in [0, 1]. `kind` is a key of `EDGE_KIND_PROBABILITIES`.

    The object's shape, its texture and the background each come from a random one of `samples`.
    """
    shape_sample, texture_sample, background_sample = (
        samples[int(index)] for index in rng.integers(len(samples), size=3)
    )
    if kind == "plain":
        return _create_two_color_composite(rng, shape_sample, texture_sample)
    foreground, alpha = (
        _crop_graphic(rng)
        if kind == "graphic"
        else _create_object(rng, shape_sample, texture_sample, kind)
    )
    is_artwork = kind in ("graphic", "strokes")
    background = _create_background(
        rng, background_sample, foreground, alpha, plain_probability=0.65 if is_artwork else 0.18
    )
    if rng.random() < 0.3:
        foreground = _add_false_holes(rng, foreground, alpha, background)
    sigma = (
        rng.sample_log_uniform(0.9, 6)  # Out of focus.
        if rng.random() < (0.06 if is_artwork else 0.22)
        else rng.uniform(0.2, 0.5 if is_artwork else 0.85)
    )
    premultiplied = blur_image(np.clip(foreground, 0, 1) * to_rgb(alpha), sigma)
    alpha = blur_image(alpha, sigma)
    return simulate_camera(rng, premultiplied + background * to_rgb(1 - alpha)), alpha


def jitter_colors(rng: PatchRng, image: FloatArray) -> FloatArray:
    """Randomize saturation, white balance and exposure, and sometimes permute the RGB channels."""
    saturation = rng.sample_log_uniform(0.6, 1.6)
    matrix = saturation * np.eye(3) + (1 - saturation) / 3
    matrix *= np.exp(0.08 * rng.standard_normal((3, 1))) * rng.sample_log_uniform(0.55, 1.25)
    return cv2.transform(image, rng.permutation(matrix) if rng.random() < 0.2 else matrix)


def _create_two_color_composite(
    rng: PatchRng, shape_sample: Sample, texture_sample: Sample
) -> ImageWithAlpha:
    """Blend two uniform colors by an alpha with any amount of blur."""
    kind = "hair" if rng.random() < 0.25 else "clean"
    _, alpha = _create_object(rng, shape_sample, texture_sample, kind)
    alpha = blur_image(alpha, rng.sample_log_uniform(0.3, 7))
    if kind == "clean":  # Vary the edge profile between a lens's disk and a Gaussian.
        alpha = np.clip((alpha - 0.5) * rng.uniform(1, 1.3) + 0.5, 0, 1)
    foreground, background = rng.random((2, 3), np.float32)
    image = background + to_rgb(alpha) * (foreground - background)
    return simulate_camera(rng, image) if rng.random() < 0.6 else image, alpha


def _create_object(
    rng: PatchRng, shape_sample: Sample, texture_sample: Sample, kind: str
) -> ImageWithAlpha:
    """Return the foreground and alpha of a part of an outline, with an edge of this `kind`."""
    zoom = rng.sample_log_uniform(1, 5)
    affine = rng.sample_affine(shape_sample.outline_points, zoom)
    mask = warp_patch(shape_sample.ground_truth, affine)
    level_set = blur_image(mask, zoom * rng.uniform(0.6, 1.2)) - 0.5
    if kind == "clean" and rng.random() < 0.4:
        # Use the object's real texture. The outline moves inward to exclude its real background.
        foreground, level_set = warp_patch(shape_sample.pixels, affine), level_set - 0.36
        slope = np.hypot(*np.gradient(level_set))
        alpha = np.clip(level_set / (slope + 1e-3) + 0.5, 0, 1)
    else:
        affine = rng.sample_affine(texture_sample.foreground_points, rng.sample_log_uniform(1, 4))
        foreground = warp_patch(texture_sample.pixels, affine)
        if rng.random() < 0.25:  # An irregular outline, as of knitwear, bark or crumbs.
            noise = rng.sample_noise(int(rng.sample_log_uniform(12, 48)))
            level_set += noise * (0.25 - level_set**2) * rng.uniform(0, 0.8)
        alpha = np.clip(level_set * 2.4 * zoom + 0.5, 0, 1)
    if kind == "clean" and rng.random() < 0.2:
        alpha = _draw_convex_polygon(rng)
    foreground = jitter_colors(rng, foreground)
    if rng.random() < 0.15:
        foreground = _blend_with_mean(foreground, rng.uniform(0.7, 1))
    elif kind == "clean" and rng.random() < 0.3:
        foreground = _add_pattern(rng, foreground)
    if kind == "mesh":
        alpha = np.maximum(alpha, draw_mesh(rng) * np.clip(rng.sample_noise(3) * 30 + 10, 0, 1))
    elif kind != "clean":
        foreground, alpha = _add_fine_structure(rng, foreground, alpha, kind)
    if rng.random() < 0.6:  # Rim lighting, or the shading of a curved surface.
        border = 1 - blur_image(alpha, rng.sample_log_uniform(1, 5))
        gain = 1 + border * (rng.uniform(-0.9, 0.9) + 0.3 * rng.sample_noise(4))
        foreground = foreground * to_rgb(gain)
    return foreground, alpha


def _add_fine_structure(
    rng: PatchRng, foreground: FloatArray, body_alpha: FloatArray, kind: str
) -> ImageWithAlpha:
    """Composite hair, leaves or strokes over an object, in a smoothed version of its colors."""
    draw_structure = {"hair": draw_hair, "leaves": draw_leaves, "strokes": draw_strokes}[kind]
    layer = draw_structure(rng, body_alpha)
    grid_size = int(rng.sample_log_uniform(2, 12))
    color = resize_image(resize_image(foreground, (grid_size, grid_size)), PATCH_SHAPE)
    if kind == "hair":
        sigma = rng.sample_log_uniform(0.6, 5)
        body_alpha = np.clip((blur_image(body_alpha, sigma) - 0.4) / 0.55, 0, 1)
        foreground = cv2.addWeighted(foreground, blend := rng.uniform(0, 0.8), color, 1 - blend, 0)
    elif kind == "strokes":
        body_alpha = body_alpha * (rng.random() < 0.4)
        color = _blend_with_mean(color, 1) * rng.uniform(0, 1.2, 3).astype(np.float32)
    elif rng.random() < 0.5:  # Foliage, with gaps in the body that show the background.
        noise = rng.sample_noise(int(rng.sample_log_uniform(6, 20)))
        body_alpha = body_alpha * np.clip(noise * 6 + rng.uniform(2, 9), 0, 1)
    alpha = layer.alpha + body_alpha * (1 - layer.alpha)
    weight = layer.alpha / (alpha + 1e-4)
    return color * to_rgb(layer.brightness * weight) + foreground * to_rgb(1 - weight), alpha


def _draw_convex_polygon(rng: PatchRng) -> FloatArray:
    """Return an alpha with straight edges and sharp corners, as of boxes and furniture."""
    points = rng.integers(-PATCH_SIZE, 4 * PATCH_SIZE, (rng.integers(4, 8), 2), np.int32)
    canvas = cv2.fillPoly(np.zeros((3 * PATCH_SIZE,) * 2, np.uint8), [cv2.convexHull(points)], 255)
    return cv2.resize(canvas, PATCH_SHAPE, interpolation=cv2.INTER_AREA) / np.float32(255)


def _crop_graphic(rng: PatchRng) -> ImageWithAlpha:
    """Return the foreground and alpha of a part of a random graphic's outline."""
    graphic, outline_points = _render_graphic(int(rng.integers(_GRAPHIC_COUNT)))
    affine = rng.sample_affine(
        outline_points, rng.sample_log_uniform(0.7, 2), max_angle=0.3 if rng.random() < 0.5 else 0.0
    )
    rgba = warp_patch(graphic, affine)
    alpha = rgba[..., 3].copy()
    foreground = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB) / to_rgb(alpha + 1e-4)
    return jitter_colors(rng, foreground) if rng.random() < 0.5 else foreground, alpha


@lru_cache(maxsize=_GRAPHIC_COUNT)  # Drawing is slow.
def _render_graphic(seed: int) -> tuple[ColorImage, Array]:
    """Return a graphic as premultiplied RGBA, and points on its outline."""
    rgba = generate_graphic(np.random.default_rng(seed), _GRAPHIC_SIZE)
    rgba = cv2.copyMakeBorder(rgba, 48, 48, 48, 48, cv2.BORDER_CONSTANT)
    alpha = rgba[..., 3].copy()
    outline_points = create_sample(alpha, alpha, alpha).outline_points
    return cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), outline_points


def _create_background(
    rng: PatchRng,
    sample: Sample,
    foreground: FloatArray,
    alpha: FloatArray,
    plain_probability: float,
) -> FloatArray:
    """Return a part of the background of `sample`, or a plain backdrop, for this object."""
    if rng.random() < plain_probability:
        tint = rng.uniform(0.8, 1.05) if rng.random() < 0.65 else rng.uniform(0, 1, 3) ** 1.5
        background = to_rgb(1 + rng.sample_noise(3) * rng.uniform(0, 0.2) ** 2) * np.float32(tint)
    else:
        affine = rng.sample_affine(sample.background_points, rng.sample_log_uniform(0.8, 3))
        background = jitter_colors(rng, warp_patch(sample.pixels, affine))
        if rng.random() < 0.18:  # Twigs, grass or cracks that are not part of the object.
            draw_clutter = (draw_strokes, draw_leaves)[rng.integers(2)]
            clutter = draw_clutter(rng, rng.sample_noise(3).clip(0, 1))
            background = background * to_rgb(1 + clutter.alpha * rng.uniform(-0.8, 0.8))
        elif rng.random() < 0.12:
            background = _add_pattern(rng, background)
        if rng.random() < 0.45:
            background = blur_image(background, rng.sample_log_uniform(0.7, 5))
    if rng.random() < 0.2:  # Low contrast, as of white on white.
        object_color = cv2.mean(foreground, (alpha > 0.5).view(np.uint8))[:3]
        shift = np.subtract(object_color, cv2.mean(background)[:3]) * rng.uniform(0.4, 0.9)
        background = background + shift.astype(np.float32)
    if rng.random() < 0.3:  # A contact shadow.
        distance = rng.sample_log_uniform(1.5, 10)
        shadow = np.roll(alpha, (rng.standard_normal(2) * distance).astype(int).tolist(), (0, 1))
        shading = 1 - blur_image(shadow, distance * 0.6) * rng.uniform(0.15, 0.75)
        background = background * to_rgb(shading)
    return np.clip(background, 0, 1)


def _add_false_holes(
    rng: PatchRng, foreground: FloatArray, alpha: FloatArray, background: FloatArray
) -> FloatArray:
    """Paint opaque parts of the object, like a collar or print, in nearly the background color."""
    interior = blur_image(alpha, rng.sample_log_uniform(1, 4))
    noise = rng.sample_noise(int(rng.sample_log_uniform(3, 14)))
    mask = np.clip(8 * (noise - rng.uniform(0, 0.8)), 0, 1)
    mask *= np.clip(20 * (interior - 0.92), 0, 1)
    color = np.add(cv2.mean(background)[:3], rng.normal(0, 0.06) + rng.normal(0, 0.015, 3))
    texture = (foreground - _blend_with_mean(foreground, 1)) * rng.uniform(0, 0.5)
    return foreground + to_rgb(mask) * (texture + color.astype(np.float32) - foreground)


def _add_pattern(rng: PatchRng, image: FloatArray) -> FloatArray:
    """Overlay stripes, checks or spots, as on cloth. The refiner must not take them for edges."""
    noise = rng.sample_noise(int(rng.sample_log_uniform(8, 64)))
    spots = np.clip(4 * noise - rng.uniform(0, 4), 0, 1)
    pattern = draw_mesh(rng) if rng.random() < 0.5 else spots
    color = (rng.random() + 0.2 * rng.standard_normal(3)).astype(np.float32)
    return image + to_rgb(pattern * rng.uniform(0.3, 1)) * (color - image)


def _blend_with_mean(image: FloatArray, mean_weight: float) -> FloatArray:
    return image * (1 - mean_weight) + mean_weight * np.array(cv2.mean(image)[:3], np.float32)


def simulate_camera(rng: PatchRng, image: FloatArray) -> FloatArray:
    """Quantize to 8 bits, with random sharpening, noise and JPEG compression."""
    if rng.random() < 0.3:
        amount, blurred = rng.uniform(0, 1), blur_image(image, rng.uniform(0.7, 1.5))
        image = cv2.addWeighted(image, 1 + amount, blurred, -amount, 0)
    if rng.random() < 0.6:
        noise = rng.standard_normal(PATCH_SHAPE, np.float32) * rng.sample_log_uniform(0.002, 0.025)
        image = image + to_rgb(noise)
    pixels = to_uint8(np.clip(image, 0, 1))
    if rng.random() < 0.6:
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 97))])[
            1
        ]
        pixels = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return pixels * np.float32(1 / 255)
