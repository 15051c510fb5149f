"""Composite the object over its new background and its shadow, or over the dimmed original."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ImageColor

from saliency_cli.arrays import (
    ColorImage,
    GrayImage,
    find_bounding_box,
    resize_image,
    split_rows,
    to_float32,
    to_uint8,
)
from saliency_cli.compositing.finishing import add_underlay
from saliency_cli.compositing.viewport import Viewport
from saliency_cli.errors import FileError, UsageError
from saliency_cli.geometry import Box, Size, get_size, limit_size, scale_size
from saliency_cli.io.digests import get_file_state
from saliency_cli.io.image import load_image
from saliency_cli.io.profiles import convert_from_srgb
from saliency_cli.matting.foreground import inpaint_colors

_BLUR_MAX_DIMENSION, _BLUR_SIGMA = 256, 5
_SHADOW_MAX_DIMENSION = 300
"""The object's size while the shadow is rendered. A shadow has no finer detail."""
_SHADOW_LAYERS = ((0.004, 0.004, 0.30), (0.012, 0.010, 0.16), (0.026, 0.019, 0.16))
"""Offset, blur sigma and opacity, from the contact shadow to the penumbra. Offset and sigma are
fractions of the object's long edge. At a fill of 0.85, every layer fades within the frame."""
_OUTLINE_COLOR = (255, 0, 144)


class Background(NamedTuple):
    """What lies behind the object."""

    name: str
    """`transparent`, `blur`, `image` or a color."""
    pixels: ColorImage | None
    """The image in sRGB, or the color as one pixel."""
    has_shadow: bool


def load_background(
    name: str, path: str | None, has_shadow: bool, max_megapixels: float
) -> Background:
    """Return the background `name`, or the image at `path`. Raise UsageError if it is invalid."""
    if path:
        pixels = _load_background_image(path, max_megapixels, get_file_state(Path(path)))
        return Background(name, pixels, has_shadow)
    if name in ("transparent", "blur"):
        return Background(name, None, has_shadow)
    requirement = "extract.background must be transparent, blur, keep, an image file, or"
    return Background(name, parse_color(name, requirement), has_shadow)


def compose_cutout(
    pixels: ColorImage,
    foreground: ColorImage,
    alpha: GrayImage,
    viewport: Viewport,
    background: Background,
    profile: bytes | None,
) -> ColorImage:
    """Return the output at `viewport.size`: RGBA with straight alpha if transparent, else RGB.

    Args:
        pixels: (h, w, 3), the image as `viewport` samples it. A blurred background is made of it.
        foreground: The object's colors without the old background's contribution.
        alpha: Like `foreground`, it has the output's size.
        profile: The output's ICC profile, or None for sRGB.
    """
    shadow = render_shadow(alpha) if background.has_shadow else None
    if background.name == "transparent":
        return _merge_rgba(foreground, alpha, shadow)
    if background.pixels is None:
        blurred = _blur_background(pixels, alpha[viewport.target.slices])
        canvas = viewport.pad_array(blurred, cv2.BORDER_REFLECT)
    else:
        cover = convert_from_srgb(_crop_to_cover(background.pixels, viewport.size), profile)
        canvas = cv2.resize(cover, viewport.size)  # Always a copy, since it is modified below.
    if shadow is not None:
        canvas = cv2.multiply(canvas, cv2.cvtColor(~shadow, cv2.COLOR_GRAY2RGB), scale=1 / 255)
    blend_in_place(canvas, foreground, alpha)
    return canvas


def blend_in_place(canvas: ColorImage, foreground: ColorImage, alpha: GrayImage) -> None:
    """Composite `foreground` (H, W, 3) over `canvas` (H, W, 3) with straight `alpha`."""
    for rows in split_rows(len(alpha), alpha.shape[1], 1 << 16):  # Bands fit in the CPU cache.
        weights = to_float32(alpha[rows])
        canvas[rows] = cv2.blendLinear(foreground[rows], canvas[rows], weights, 1 - weights)


@lru_cache(maxsize=1)
def _load_background_image(path: str, max_megapixels: float, _file_state: object) -> ColorImage:
    try:
        image = load_image(path, max_megapixels)
    except FileError as error:
        raise UsageError(f"background {path}: {error}") from error
    return image.resize_to_srgb(image.size)


def parse_color(text: str, requirement: str) -> ColorImage:
    """Return a color name, `#rrggbb` or `r,g,b` as one pixel. `requirement` starts the error."""
    try:
        color = ImageColor.getrgb(f"rgb({text})" if text[:1].isdigit() and "," in text else text)
    except ValueError:
        color = None
    if color is None or max(color) > 255 or color[3:] not in ((), (255,)):
        raise UsageError(
            f"{requirement} an opaque color such as white, '#ff8800' or 255,136,0; not {text!r}"
        )
    return np.array([[color[:3]]], np.uint8)


def _merge_rgba(colors: ColorImage, alpha: GrayImage, shadow: GrayImage | None) -> ColorImage:
    """Return RGBA, with `shadow` as a black layer under the object."""
    if shadow is not None:
        colors, alpha = add_underlay(colors, alpha, shadow, np.zeros((1, 1, 3), np.uint8))
    rgba = cv2.cvtColor(colors, cv2.COLOR_RGB2RGBA)
    cv2.insertChannel(alpha, rgba, 3)
    return rgba


def _blur_background(pixels: ColorImage, alpha: GrayImage) -> ColorImage:
    """Inpaint the object and then blur, so that the object's color leaves no halo."""
    size = limit_size(get_size(pixels), _BLUR_MAX_DIMENSION)
    weights = np.maximum(1 - to_float32(resize_image(alpha, size)), 0.2) ** 16
    background = inpaint_colors(resize_image(pixels, size).astype(np.float32), weights)
    blurred = cv2.convertScaleAbs(cv2.GaussianBlur(background, (0, 0), _BLUR_SIGMA))
    return resize_image(blurred, get_size(pixels))


def _crop_to_cover(pixels: ColorImage, size: Size) -> ColorImage:
    """Return the largest centered crop with the aspect ratio of `size`, and at most that size."""
    height, width = pixels.shape[:2]
    scale = min(width / size[0], height / size[1])
    crop_width, crop_height = (max(1, round(length * scale)) for length in size)
    box = Box.from_size(
        (width - crop_width) // 2, (height - crop_height) // 2, crop_width, crop_height
    )
    return resize_image(pixels[box.slices], size) if scale > 1 else pixels[box.slices]


def render_shadow(alpha: GrayImage) -> GrayImage:
    """Return the opacity of the shadow of the object `alpha`, at the same size."""
    box, size = find_bounding_box(alpha), get_size(alpha)
    long_edge = max(box.width, box.height, 1)
    scale = min(_SHADOW_MAX_DIMENSION / long_edge, 1)
    shape = to_float32(resize_image(alpha, scale_size(size, max(size) * scale)))
    light = np.ones_like(shape)
    for offset, sigma, opacity in _SHADOW_LAYERS:
        shift = np.array([[1, 0, 0], [0, 1, offset * long_edge * scale]])
        shifted = cv2.warpAffine(shape, shift, get_size(shape), borderMode=cv2.BORDER_REPLICATE)
        light *= 1 - opacity * cv2.GaussianBlur(shifted, (0, 0), sigma * long_edge * scale)
    return resize_image(to_uint8(1 - light), size)


def draw_overlay(pixels: ColorImage, alpha: GrayImage, profile: bytes | None) -> ColorImage:
    """Return `pixels` (H, W, 3) with the background dimmed and the object `alpha` outlined."""
    overlay = pixels // 3
    blend_in_place(overlay, pixels, alpha)
    color = convert_from_srgb(np.array([[_OUTLINE_COLOR]], np.uint8), profile)[0, 0].tolist()
    mask = (alpha > 127).view(np.uint8)
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(overlay, contours, -1, color, 1 + max(alpha.shape) // 600)
