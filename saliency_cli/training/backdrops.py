"""Composite an object over a random backdrop."""

import cv2
import numpy as np
from numpy.random import Generator

from saliency_cli.arrays import ColorImage, FloatArray, GrayImage, resize_image, to_float32
from saliency_cli.geometry import Size, get_size
from saliency_cli.training.graphics import sample_color

Pair = tuple[ColorImage, GrayImage]
"""An image and its mask."""

_SIZES = ((800, 600), (800, 600), (600, 800), (720, 720))


def paste_on_backdrop(rgba: ColorImage, texture: ColorImage | None, rng: Generator) -> Pair:
    """Return the object `rgba` at any size up to the whole frame. The backdrop may be `texture`."""
    size = _SIZES[rng.integers(len(_SIZES))]
    x, y, width, height = cv2.boundingRect(rgba[..., 3])
    layer = to_float32(cv2.cvtColor(rgba[y : y + height, x : x + width], cv2.COLOR_RGBA2mRGBA))
    is_box = layer[..., 3].mean() > 0.9 and width > 0.6 * height
    is_tight = rng.random() < (0.4 if is_box else 0.12)
    extent = (rng.uniform(0.9, 0.99) if is_tight else rng.uniform(0.4, 0.9)) * np.array(size)
    if not (is_box and is_tight):  # Only a box may be stretched to fill the frame.
        extent = (extent / (width, height)).min() * np.array([width, height])
    layer = resize_image(layer, tuple(np.maximum(extent, 1).astype(int)))
    margin = np.array(size) - get_size(layer)
    left, top = (margin * rng.beta(4, 4, 2)).astype(int)
    layer = np.pad(layer, ((top, margin[1] - top), (left, margin[0] - left), (0, 0)))
    alpha, backdrop = layer[..., 3], _create_backdrop(layer, size, texture, rng)
    if rng.random() < 0.2:
        shadow = np.roll(cv2.blur(alpha, (25, 25)), rng.integers(-5, 20, 2).tolist(), (0, 1))
        backdrop = backdrop * (1 - rng.uniform(0.1, 0.5) * shadow[..., None])
    pixels = 255 * (layer[..., :3] + backdrop * (1 - alpha[..., None]))
    pixels += rng.choice([0, 0, 1.5, 3]) * rng.standard_normal((*alpha.shape, 1), np.float32)
    return pixels.clip(0, 255).round().astype(np.uint8), (255 * alpha).round().astype(np.uint8)


def crop_background(pixels: ColorImage, mask: GrayImage) -> ColorImage | None:
    """Return the largest strip beside the object's box, if it is over a third of the image."""
    x, y, width, height = cv2.boundingRect(cv2.dilate(mask, np.ones((11, 11))))
    strips = pixels[:y], pixels[y + height :], pixels[:, :x], pixels[:, x + width :]
    largest = max(strips, key=np.size)
    return largest if largest.size > 0.38 * pixels.size else None


def _create_backdrop(
    layer: FloatArray, size: Size, texture: ColorImage | None, rng: Generator
) -> FloatArray:
    """Return white, paper, a color, `texture`, or nearly the color of a part of `layer`."""
    kinds = ["white", "paper", "color", "similar", "texture"]
    kind = rng.choice(kinds, p=[0.24, 0.12, 0.22, 0.24, 0.18])
    if kind == "texture" and texture is not None:
        return to_float32(resize_image(texture, size))
    color = 1 - (kind == "paper") * (rng.uniform(0, 0.15) + rng.uniform(0, 0.04, 3))
    if kind == "color":
        color = np.array(sample_color(rng)) / 255
    elif kind == "similar" and len(opaque := layer[layer[..., 3] > 0.99]):
        color = rng.choice(opaque)[:3]
        direction = 1 if color.mean() > rng.uniform(0.2, 0.6) else -1
        color = np.clip(color + direction * rng.uniform(0.04, 0.12), 0, 1)
    backdrop = np.full((size[1], size[0], 3), color, np.float32)
    for cell_count, probability in ((2, 0.6), (8, 0.3), (200, 0.2)) if kind != "white" else ():
        if rng.random() < probability:  # Lighting, blotches and grain.
            noise = rng.random((cell_count, cell_count, 1)) + 0.3 * rng.random(
                (cell_count,) * 2 + (3,)
            )
            strength = rng.uniform(0, 0.1 if kind == "similar" else 0.4)
            backdrop *= 1 - strength * cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
    return backdrop
