"""Render one output from an image and its object's alpha."""

from typing import NamedTuple

import cv2
import numpy as np

from saliency_cli.arrays import Array, ColorImage, GrayImage, find_bounding_box
from saliency_cli.compositing.background import Background, compose_cutout, draw_overlay
from saliency_cli.compositing.finishing import (
    add_underlay,
    extend_colors,
    feather_alpha,
    grow_alpha,
    unite_alphas,
)
from saliency_cli.compositing.viewport import Viewport
from saliency_cli.io.image import InputImage
from saliency_cli.io.profiles import convert_from_srgb, convert_to_srgb
from saliency_cli.matting.foreground import estimate_foreground


class Style(NamedTuple):
    """What an output shows. Lengths are in its pixels."""

    show: str
    """`cutout`, `background`, `mask`, `overlay`, or `thumbnail` for a plain crop."""
    background: Background
    hard_edges: bool
    grow: int
    feather: int
    outline_width: int
    outline_color: ColorImage
    """One sRGB pixel."""
    srgb: bool

    def get_profile(self, image: InputImage) -> bytes | None:
        """Return the output's ICC profile, or None for sRGB or gray."""
        return None if self.srgb or self.show == "mask" else image.profile


def render_output(image: InputImage, alpha: GrayImage, viewport: Viewport, style: Style) -> Array:
    """Return gray, RGB or RGBA uint8 at `viewport.size`. `alpha` has the size of `image.pixels`."""
    pixels, source_alpha = viewport.crop_and_resize_colors(image.pixels, image.alpha)
    profile, background, target = style.get_profile(image), style.background, viewport.target.slices
    # Color conversion is slow, so it covers only the object unless the output shows more.
    shows_pixels = style.show in ("thumbnail", "overlay") or background.name == "blur"
    if style.srgb and shows_pixels:
        pixels = convert_to_srgb(pixels, image.profile)
    if style.show == "thumbnail":
        if source_alpha is None:
            return pixels
        colors, alpha = viewport.pad_array(pixels), viewport.pad_array(source_alpha)
        return compose_cutout(pixels, colors, alpha, viewport, background, profile)

    def binarize_if_hard(values: GrayImage) -> GrayImage:
        return (values > 127) * np.uint8(255) if style.hard_edges else values

    def clip_to_image(values: GrayImage) -> GrayImage:
        inside = values[target]
        return viewport.pad_array(inside if source_alpha is None else cv2.min(inside, source_alpha))

    # Padding comes first, since the finished object may extend past the image's border.
    alpha = viewport.pad_array(viewport.crop_and_resize_array(alpha))
    alpha = binarize_if_hard(grow_alpha(alpha, style.grow))
    if style.show == "background":  # The image's border is no edge to feather or outline.
        alpha = viewport.pad_array(~alpha[target], cv2.BORDER_REPLICATE)
    final_alpha = feather_alpha(alpha, style.feather) if style.feather else alpha
    outline = (
        binarize_if_hard(grow_alpha(alpha, style.outline_width)) if style.outline_width else None
    )
    if style.show == "background":
        alpha, final_alpha = clip_to_image(alpha), clip_to_image(final_alpha)
        outline = None if outline is None else clip_to_image(outline)
    if style.show == "overlay":
        return viewport.pad_array(draw_overlay(pixels, final_alpha[target], profile))
    if style.show == "mask":
        return final_alpha if outline is None else unite_alphas(final_alpha, outline)

    is_padded = alpha.shape != pixels.shape[:2]
    visible = np.ascontiguousarray(alpha[target])
    if style.grow > 0 and source_alpha is not None:  # Transparent pixels have no color to reveal.
        visible = cv2.copyTo(visible, source_alpha)
    colors = viewport.pad_array(estimate_foreground(pixels, visible, source_alpha))
    if style.srgb and image.profile and not shows_pixels and visible.any():
        box = find_bounding_box(visible).slices
        region = colors[target][box]
        region[:] = cv2.copyTo(convert_to_srgb(region, image.profile), visible[box])
    if style.feather or (style.grow > 0 and (source_alpha is not None or is_padded)):
        colors = extend_colors(colors, viewport.pad_array(visible), final_alpha)
    if outline is not None:
        color = convert_from_srgb(style.outline_color, profile)
        colors, final_alpha = add_underlay(colors, final_alpha, outline, color)
    return compose_cutout(pixels, colors, final_alpha, viewport, background, profile)
