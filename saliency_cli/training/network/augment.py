"""Random views of training samples."""

import cv2
import numpy as np
from numpy.random import Generator

from saliency_cli.arrays import Array, ColorImage, resize_image
from saliency_cli.training.network.architecture.sizes import PIXELS_PER_TOKEN

Sample = dict[str, Array]
"""`image` (S, S, 3) and `mask` (S, S), both uint8, and optionally a grid of DINOv2's features:
`tokens` as the input of `net-large`, or `teacher_tokens` as a target for `net`."""


def warp_sample(sample: Sample, size: int, strength: float, rng: Generator) -> Sample:
    """Return a mirrored and recolored view, zoomed and rotated by a `strength` from 0 to 1."""
    layers = resize_image(np.dstack([sample["image"], sample["mask"]]), (size, size))
    zoom = np.exp(strength * (rng.uniform(-0.05, 0.25) + rng.uniform(-0.1, 0.1, 2)))
    rotation = cv2.getRotationMatrix2D((0, 0), strength * rng.normal(0, 5), 1)[:, :2]
    linear = rotation * zoom * (int(rng.choice([-1, 1])), 1)
    center = np.full(2, (size - 1) / 2)
    shift = rng.uniform(-0.5, 0.5, 2) * size * np.abs(zoom - 1)
    matrix = np.column_stack([linear, center + shift - linear @ center])
    layers = cv2.warpAffine(layers, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)
    view = {"image": _jitter_colors(layers[..., :3], rng), "mask": layers[..., 3]}
    if "teacher_tokens" in sample:
        view["teacher_tokens"] = _warp_grid(sample["teacher_tokens"], matrix, size)
    return view


def _warp_grid(features: Array, matrix: Array, size: int) -> Array:
    """Warp bilinearly, as one matrix product: OpenCV does not warp hundreds of channels."""
    cells, grid = size // PIXELS_PER_TOKEN, len(features)
    rows, columns = (np.indices((cells, cells)).reshape(2, -1) + 0.5) * PIXELS_PER_TOKEN - 0.5
    sources = cv2.invertAffineTransform(matrix) @ [columns, rows, np.ones_like(rows)]
    points = np.clip((sources + 0.5) * grid / size - 0.5, 0, grid - 1)
    x, y = np.maximum(1 - np.abs(points[..., None] - np.arange(grid)), 0).astype(np.float32)
    weights = (y[:, :, None] * x[:, None]).reshape(cells**2, -1)
    return (weights @ features.reshape(grid**2, -1).astype(np.float32)).reshape(cells, cells, -1)


def crop_sample(sample: Sample, cell_count: int, rng: Generator) -> Sample:
    """Return a mirrored crop along the grid of tokens, which are cached and cannot be warped."""
    top, left = rng.integers(0, len(sample["tokens"]) - cell_count + 1, 2)
    direction, view = rng.choice([-1, 1]), {}
    for name, values in sample.items():
        step = 1 if name == "tokens" else PIXELS_PER_TOKEN
        window = values[top * step :, left * step :][: cell_count * step, : cell_count * step]
        view[name] = window[:, ::direction]
    return view | {"image": _jitter_colors(view["image"], rng)}


def _jitter_colors(image: ColorImage, rng: Generator) -> ColorImage:
    if not 40 < np.median(image[::8, ::8]) < 215:  # Clipping would erase a faint outline.
        return image
    saturation = 0.0 if rng.random() < 0.04 else rng.uniform(0.7, 1.3)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    contrast = rng.uniform(0.8, 1.2)
    gains = contrast * rng.uniform(0.93, 1.07, (3, 1))
    offset = np.full(3, 115 * (1 - contrast) + rng.uniform(-20, 20))
    return cv2.transform(np.ascontiguousarray(image), np.column_stack([gains * mixing, offset]))
