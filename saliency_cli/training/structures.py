"""Draw objects that have holes, thin parts and highlights: lattices, wheels, chains and limbs."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from saliency_cli.arrays import Array, ColorImage, FloatArray, GrayImage

_SIZE = 1000


def draw_structure(kind: str, rng: Generator) -> ColorImage:
    """Return (1000, 1000, 4) uint8 with straight alpha. `kind` is a key of `STRUCTURES`."""
    rgba = np.zeros((_SIZE, _SIZE, 4), np.uint8)
    is_metal = rng.random() < (0.7 if kind == "chain" else 0.2)
    base_color = _sample_material_color(rng, is_metal=is_metal)
    for mask in STRUCTURES[kind](rng):
        is_distinct = kind == "limbs" or rng.random() < 0.3
        color = _sample_material_color(rng, is_metal=is_metal) if is_distinct else base_color
        colors = _shade_part(mask, color, rng, is_metal=is_metal)
        rgba[mask > 0] = np.insert(colors, 3, 255, axis=1)
    return rgba


def _sample_material_color(rng: Generator, *, is_metal: bool) -> FloatArray:
    """Return RGB in [0, 1]: a pale, dark or saturated color, or one from silver to copper."""
    if is_metal:
        return 1 - rng.choice([0, 1]) * rng.uniform([0, 0.1, 0.3], [0.1, 0.35, 0.7])
    low, high = [(0.75, 0.95), (0.06, 0.2), (0.05, 0.9), (0.05, 0.9)][rng.integers(4)]
    return np.clip(rng.uniform(low, high) + (high - low) * rng.normal(0, 0.25, 3), 0, 1)


def _shade_part(mask: GrayImage, color: FloatArray, rng: Generator, *, is_metal: bool) -> Array:
    """Return the (N, 3) colors of the pixels in `mask`, lit as a solid with rounded edges."""
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    height = np.sqrt(np.minimum(depth, radius := rng.uniform(8, 90)) * min(depth.max(), radius))
    slopes = np.array([g[mask > 0] for g in np.gradient(cv2.GaussianBlur(height, (0, 0), 2))])
    lighting = rng.normal(0, 0.7, 2) @ (slopes / np.sqrt(1 + (slopes**2).sum(0)))
    noise = cv2.resize(rng.normal(size=(5, 5)), (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC)
    if is_metal:  # It reflects bright and dark bands of its surroundings.
        reflection = np.sin(rng.uniform(1, 5) * lighting + 2 * noise[mask > 0])
        brightness = rng.uniform(0.6, 0.85) + rng.uniform(0.15, 0.5) * reflection
        highlight = np.clip(4 * reflection - 3, 0, 1)
    else:
        brightness = 1 + rng.uniform(0.05, 0.35) * (lighting - np.hypot(*slopes).clip(0, 1))
        brightness += rng.choice([0, 0.1]) * rng.normal(size=len(lighting))
        highlight = np.clip(lighting + noise[mask > 0] - rng.uniform(1, 5), 0, 0.8)
    colors = brightness[:, None] * color
    return (255 * np.clip(colors + highlight[:, None] * (1 - colors), 0, 1)).astype(np.uint8)


def _draw_lines(lines: list[Array], width: float) -> GrayImage:
    mask = np.zeros((_SIZE, _SIZE), np.uint8)
    return cv2.polylines(mask, [line.astype(np.int32) for line in lines], False, 255, int(width))


def _sample_ellipse(radii: Array | float, count: int, phase: float = 0) -> Array:
    """Return `count` + 1 points around the canvas's center. The last repeats the first."""
    angles = phase + np.linspace(0, 2 * np.pi, count + 1)
    return _SIZE / 2 + radii * np.column_stack([np.cos(angles), np.sin(angles)])


def _draw_lattice(rng: Generator) -> list[GrayImage]:
    """Bars in a skewed frame, as of furniture, a ladder, a cage or a basket."""
    corners = rng.uniform(150, 400, 2) * [[-1, -1], [1, -1], [1, 1], [-1, 1]] + _SIZE / 2
    a, b, c, d = corners + rng.normal(0, rng.choice([0, 25]), (4, 2))
    end, shear = rng.choice([1, rng.uniform(0.4, 0.7)]), rng.choice([0, 0, 0.3])

    def interpolate_points(*points: tuple[float, float]) -> Array:
        u, v = np.array(points).T[..., None]
        return (1 - v) * (a + u * (b - a)) + v * (d + u * (c - d))

    columns, rows = (np.linspace(0, 1, rng.integers(low, 13)) for low in (3, 2))
    bars = [interpolate_points((u, 0), (min(u + shear, 1), end)) for u in columns]
    bars += [interpolate_points((0, v * end), (1, v * end)) for v in rows[:: rng.choice([1, 5])]]
    frame = [interpolate_points((0, 1), (0, 0), (1, 0), (1, 1))]
    frame += [interpolate_points((0, v), (1, v)) for v in (end, rng.uniform(end, 1))]
    parts = [_draw_lines(bars, rng.uniform(5, 24)), _draw_lines(frame, rng.uniform(14, 45))]
    return [*parts, _draw_lines(frame[1:2], rng.uniform(14, 130))]


def _draw_wheel(rng: Generator) -> list[GrayImage]:
    """Spokes in a rim, as of a wheel, a fan or a steering wheel."""
    radii = 420 * np.array([rng.choice([1, rng.uniform(0.4, 1)]), 1])
    count, hub = int(rng.integers(3, 30)), rng.uniform(0.02, 0.2)
    spokes = np.stack(
        [
            _sample_ellipse(radii, count),
            _sample_ellipse(hub * radii, count, int(rng.choice([0, 1]))),
        ],
        1,
    )
    return [
        _draw_lines(list(spokes), 4 + rng.uniform(0, 200) / (count + 2)),
        _draw_lines([_sample_ellipse(radii, 120)], rng.uniform(15, 110)),
        _draw_lines([_sample_ellipse(hub * radii / 2, 30)], 420 * hub + 10),
    ]


def _draw_chain(rng: Generator) -> list[GrayImage]:
    """A bracelet or a ring: a loop of links, of beads, or of one band."""
    radii = 380 * rng.permutation([1, rng.uniform(0.4, 1)])
    if rng.random() < 0.35:
        loop, sweep = _sample_ellipse(0.8 * radii, 120), rng.normal(0, 60, 2)
        loops = loop + np.linspace(-0.5, 0.5, 40)[:, None, None] * sweep
        width = rng.uniform(12, 50)
        return [_draw_lines(list(part), width) for part in (loops[:, 60:], loops[:, :61])]
    count = int(rng.integers(14, 70))
    radius = rng.uniform(0.6, 1) * 2 * np.pi * 380 / count
    links = _sample_ellipse(radii, count)[:, None] - _SIZE / 2
    links = links + _sample_ellipse(min(radius, 70) * rng.uniform(0.5, 0.8, 2), 20)
    width = max(radius * rng.uniform(0.2, 0.9), 6)
    return [_draw_lines(list(links[start::2]), min(width, 70)) for start in (0, 1)]


def _draw_limbs(rng: Generator) -> list[GrayImage]:
    """A body with limbs, straps or handles of another material."""
    radii, count = rng.uniform(70, 230, 2), int(rng.integers(2, 6))
    joints = _sample_ellipse(0.6 * radii, count, rng.uniform(0, 7))[:count]
    directions = (joints - _SIZE / 2) / np.hypot(*(joints - _SIZE / 2).T)[:, None]
    bend = rng.choice([0, 0.5]) * rng.normal(size=(count, 2, 2))
    steps = rng.uniform(90, 160) * (directions[:, None] + bend)
    limbs = np.concatenate([joints[:, None], steps], 1).cumsum(1).clip(70, _SIZE - 70)
    outline = _sample_ellipse(radii, int(rng.choice([4, 6, 60, 60]))).astype(np.int32)
    body = cv2.fillPoly(np.zeros((_SIZE, _SIZE), np.uint8), [outline], 255)
    return [_draw_lines(list(limbs), rng.uniform(20, 130)), body]


STRUCTURES: dict[str, Callable[[Generator], list[GrayImage]]] = {
    "lattice": _draw_lattice,
    "wheel": _draw_wheel,
    "chain": _draw_chain,
    "limbs": _draw_limbs,
}
"""Each function returns the masks of an object's parts, from back to front."""
