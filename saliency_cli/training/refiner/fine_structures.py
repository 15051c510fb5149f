"""Draw fine structures with an exact alpha: hair, fur, leaves, strokes and mesh.

`body_alpha` is always the (PATCH_SIZE, PATCH_SIZE) alpha, in [0, 1], of the object they grow from.
"""

from typing import NamedTuple

import cv2
import numpy as np

from saliency_cli.arrays import Array, FloatArray
from saliency_cli.training.refiner.primitives import PATCH_SHAPE, PATCH_SIZE, PatchRng, blur_image

_SUPERSAMPLING = 3
"""The canvas is this many times larger, so the thinnest strand covers a third of a pixel."""
_CANVAS_SHAPE = (PATCH_SIZE * _SUPERSAMPLING,) * 2
_SHADE_COUNT = 5


class StructureLayer(NamedTuple):
    """Two arrays of `PATCH_SHAPE`."""

    alpha: FloatArray
    brightness: FloatArray
    """A factor on the object's color, which differs between strands or leaves."""


def draw_hair(rng: PatchRng, body_alpha: FloatArray) -> StructureLayer:
    """Draw fur, or long hair in clumps, with stray strands. It also overlaps the body."""
    is_long = rng.random() < 0.5
    length = rng.sample_log_uniform(30, 130) if is_long else rng.sample_log_uniform(4, 36)
    clump_size = int(rng.sample_log_uniform(1, 24 if is_long else 8))
    clump_count = int(rng.sample_log_uniform(1500, 24_000) / (length + 8) / clump_size) + 2
    angle = rng.choice([-1, 1]) * (rng.uniform(0.8, 1.6) if is_long else rng.uniform(0, 1.2))
    jitter = rng.uniform(0.5, 1.2) if not is_long and rng.random() < 0.3 else None  # Wool.
    guides = _sample_curves(
        rng, body_alpha, clump_count, length, angle, root_depth=length / 10 + 2, jitter=jitter
    )
    t = np.linspace(0, 1, guides.shape[1])[:, None]
    root_offsets, tip_offsets = rng.standard_normal(
        (2, clump_count, clump_size, 1, 2)
    ) * rng.sample_log_uniform(0.7, 4)
    tip_scale = rng.sample_log_uniform(0.2, 2.5)
    strands = guides[:, None] + root_offsets * (1 - t) + tip_offsets * t * tip_scale
    stray_count = int(rng.sample_log_uniform(1, 30))
    strays = _sample_curves(rng, body_alpha, stray_count, length * 1.3, angle, jitter=0.9)
    canvas, width = np.zeros(_CANVAS_SHAPE, np.uint8), int(rng.sample_log_uniform(1, 3.5))
    curves = _to_canvas_coordinates(np.concatenate([strands.reshape(-1, len(t), 2), strays]))
    for index, group in enumerate(np.array_split(rng.permutation(curves), _SHADE_COUNT)):
        # Some strands are shorter, and all taper toward the tip.
        end = len(t) - index % 3
        cv2.polylines(canvas, list(group[:, :end]), False, index + 1)
        if width > 1:
            cv2.polylines(canvas, list(group[:, : end - 2]), False, index + 1, width - index % 2)
    alpha, brightness = _downsample_canvas(rng, canvas)
    return StructureLayer(alpha ** np.float32(rng.sample_log_uniform(0.7, 1.7)), brightness)


def draw_leaves(rng: PatchRng, body_alpha: FloatArray) -> StructureLayer:
    """Draw leaves, petals, feathers or spikes around the body, with gaps between them."""
    length = rng.sample_log_uniform(10, 70)
    width = max(0.8, length * rng.sample_log_uniform(0.03, 0.3))
    count = min(int(rng.sample_log_uniform(800, 7000) / length / width) + 3, 150)
    midlines = _sample_curves(
        rng, body_alpha, count, length, rng.uniform(-1, 1), jitter=rng.sample_log_uniform(0.2, 1.5)
    )
    midlines += rng.standard_normal((count, 1, 2)) * length * rng.uniform(0, 0.4)
    tangents = np.gradient(midlines, axis=1)
    normals = tangents[..., ::-1] * [1, -1] / np.linalg.norm(tangents, axis=2, keepdims=True)
    profile = np.sin(np.linspace(0.1, np.pi, midlines.shape[1]))[:, None] ** rng.uniform(0.4, 1)
    normals *= width * profile * rng.uniform(0.5, 1.2, (count, 1, 1))
    outlines = np.concatenate([midlines + normals, (midlines - normals)[:, ::-1]], axis=1)
    canvas = np.zeros(_CANVAS_SHAPE, np.uint8)
    for index, outline in enumerate(_to_canvas_coordinates(outlines)):
        cv2.fillPoly(canvas, [outline], index % _SHADE_COUNT + 1)
    return _downsample_canvas(rng, canvas)


def draw_strokes(rng: PatchRng, body_alpha: FloatArray) -> StructureLayer:
    """Draw a few long lines of constant width that leave the body, like rope, wire or stems."""
    count, point_count = int(rng.sample_log_uniform(1, 9)), 40
    roots = _sample_curves(rng, body_alpha, count, length=1, angle=0)
    initial_angles = np.arctan2(*(roots[:, -1] - roots[:, 0]).T[::-1])[:, None]
    curvature = rng.sample_log_uniform(0.005, 0.35) * rng.standard_normal((count, 1))
    wave = np.sin(np.arange(point_count) * rng.uniform(0.1, 0.5) + rng.uniform(0, 6))
    angles = initial_angles + (curvature * (1 + wave)).cumsum(1)
    curves = _to_canvas_coordinates(roots[:, :1] + _integrate_angles(angles, rng.uniform(2, 6)))
    canvas = np.zeros(_CANVAS_SHAPE, np.uint8)
    cv2.polylines(canvas, list(curves), False, 3, int(rng.sample_log_uniform(2, 16)))
    return _downsample_canvas(rng, canvas)


def draw_mesh(rng: PatchRng) -> FloatArray:
    """Return the alpha of a net or of parallel bars that cover the whole patch."""
    y, x = np.indices(PATCH_SHAPE, np.float32) + rng.sample_noise(3) * np.float32(rng.uniform(0, 4))
    period, angle = rng.sample_log_uniform(5, 30), rng.uniform(0, np.pi)
    half_width, gaps = period * rng.uniform(0.06, 0.3), np.ones(PATCH_SHAPE, np.float32)
    for offset in (0, rng.uniform(0.7, 1.6))[: 2 if rng.random() < 0.7 else 1]:
        phase = (x * float(np.cos(angle + offset)) + y * float(np.sin(angle + offset))) / period
        gaps *= np.clip(np.abs(phase - np.rint(phase)) * period - half_width + 0.5, 0, 1)
    return 1 - gaps


def _sample_curves(
    rng: PatchRng,
    body_alpha: FloatArray,
    count: int,
    length: float,
    angle: float,
    *,
    root_depth: float = 3,
    jitter: float | None = None,
) -> Array:
    """Return (count, 9, 2) points of curves that grow outward from the body.

    The curves start up to about `root_depth` pixels inside the outline, at `angle` radians from its
    normal. `jitter` is the deviation of their directions in radians, and is random if None.
    """
    grid_size = PATCH_SIZE // 4
    small_alpha = cv2.resize(body_alpha, (grid_size, grid_size), interpolation=cv2.INTER_AREA)
    interior = blur_image(small_alpha, max(root_depth / 3, 1))
    density = np.exp(rng.sample_noise(5, size=grid_size) * rng.uniform(0, 1))
    cdf = (small_alpha * (1.02 - interior) * density + 1e-6).cumsum(dtype=np.float64)
    cells = np.searchsorted(cdf, rng.random(count) * cdf[-1])
    dy, dx = np.gradient(blur_image(small_alpha, 3))
    flow = np.arctan2(-dy, -dx) + angle + rng.sample_noise(4, size=grid_size) * rng.uniform(0, 0.4)
    jitter = jitter or rng.sample_log_uniform(0.04, 0.5)
    t = np.linspace(0, 1, 9)
    offset, curvature, phase, log_length = rng.standard_normal((4, count, 1))
    angles = flow.ravel()[cells, None] + jitter * (offset + 2 * curvature * t)
    angles += rng.uniform(-0.8, 0.8) * t + jitter * np.sin(6 * t + 3 * phase)
    roots = 4 * (np.column_stack(np.divmod(cells, grid_size)[::-1]) + rng.random((count, 2)))
    step_lengths = (length / 8 * np.exp(0.35 * log_length))[..., None]
    return roots[:, None] + _integrate_angles(angles, step_lengths)


def _integrate_angles(angles: Array, step_length: Array | float) -> Array:
    """Return (N, M, 2) polylines from the origin whose steps have the (N, M) `angles`."""
    steps = np.stack([np.cos(angles), np.sin(angles)], axis=2) * step_length
    return steps.cumsum(1) - steps[:, :1]


def _to_canvas_coordinates(points: Array) -> Array:
    return (points * _SUPERSAMPLING).astype(np.int32)


def _downsample_canvas(rng: PatchRng, canvas: Array) -> StructureLayer:
    """Convert a `canvas` of shade indices, where 0 is empty, giving each a random brightness."""
    table = np.zeros(256, np.uint8)
    log_shades = rng.standard_normal(_SHADE_COUNT) * rng.uniform(0, 0.45) + rng.uniform(-0.1, 0.3)
    table[1 : _SHADE_COUNT + 1] = np.clip(100 * np.exp(log_shades), 1, 255)
    coverage, shading = (
        cv2.resize(plane, PATCH_SHAPE, interpolation=cv2.INTER_AREA).astype(np.float32)
        for plane in (cv2.threshold(canvas, 0, 255, cv2.THRESH_BINARY)[1], cv2.LUT(canvas, table))
    )
    return StructureLayer(coverage / 255, (2.55 * shading + 1) / (coverage + 1))
