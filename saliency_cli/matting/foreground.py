"""Estimate the object's color in soft pixels, where the image mixes it with the background."""

import cv2
import numpy as np

from saliency_cli.arrays import (
    Array,
    ColorImage,
    FloatArray,
    GrayImage,
    resize_image,
    split_rows,
    to_float32,
)
from saliency_cli.geometry import Size, get_size, limit_size

_LAYER_MAX_DIMENSION = 600
"""The colors of the two layers vary slowly, so they are estimated at this size at most."""
_BACKGROUND_VARIANCE_RATIO = 2
"""The background's variance about its estimate, over the foreground's. This and the exponents in
`_estimate_layers` were tuned on composites with a known foreground."""
_REMAP_ROW_LENGTH = 1024
"""`cv2.remap` rejects a dimension over 32767, so coordinates are passed in rows."""


def estimate_foreground(
    pixels: ColorImage, alpha: GrayImage, source_alpha: GrayImage | None = None
) -> ColorImage:
    """Return the (H, W, 3) uint8 foreground: `pixels` where `alpha` is 255, black where it is 0.

    A soft pixel is I = alpha F + (1 - alpha) B. The result is the most likely F, given I and the
    nearby foreground and background colors. Only soft pixels are solved at full resolution.

    Args:
        pixels: The (H, W, 3) uint8 image.
        alpha: The object's (H, W) uint8 alpha.
        source_alpha: The image's alpha channel, if any. Where `alpha` reaches it, no background
            is mixed in, so the color is unchanged.
    """
    foreground = cv2.copyTo(pixels, alpha)
    soft_mask = cv2.inRange(alpha, np.array(1), np.array(254))
    if not cv2.countNonZero(soft_mask):
        return foreground
    layers = _estimate_layers(pixels, alpha)
    for rows in split_rows(*alpha.shape):
        indices = np.flatnonzero(soft_mask[rows] != 0).astype(np.uint32)
        if len(indices):
            indices += rows.start * alpha.shape[1]
            opacity = to_float32(alpha.take(indices))[:, None]
            prior, background = _sample_layers(layers, indices, get_size(alpha))
            observed = pixels.reshape(-1, 3).take(indices, axis=0)
            residual = observed - background - opacity * (prior - background)
            gain = opacity / (opacity**2 + _BACKGROUND_VARIANCE_RATIO * (1 - opacity) ** 2)
            foreground.reshape(-1, 3)[indices] = np.clip(prior + residual * gain + 0.5, 0, 255)
    if source_alpha is not None:
        cv2.copyTo(pixels, alpha * (alpha >= source_alpha), foreground)
    return foreground


def inpaint_colors(colors: FloatArray, weights: FloatArray) -> FloatArray:
    """Fill the pixels of low weight from those of high weight, by push-pull interpolation.

    `colors` and the result are (h, w, 3) float32. `weights` is (h, w) float32 in [0, 1].
    """
    pyramid = [cv2.merge([*(channel * weights for channel in cv2.split(colors)), weights])]
    while max(pyramid[-1].shape[:2]) > 2:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    sums = pyramid.pop()
    for level in reversed(pyramid):  # A coarser level matters only where finer ones lack weight.
        sums = cv2.scaleAdd(cv2.pyrUp(sums, dstsize=get_size(level)), 0.1, level)
    return sums[..., :3] / np.maximum(sums[..., 3:], 1e-30)


def _estimate_layers(pixels: ColorImage, alpha: GrayImage) -> list[FloatArray]:
    """Return the foreground and background colors at low resolution: (h, w, 3) in [0, 255]."""
    size = limit_size(get_size(pixels), min(max(1, max(alpha.shape) // 2), _LAYER_MAX_DIMENSION))
    colors = resize_image(pixels, size).astype(np.float32)
    opacity = to_float32(resize_image(alpha, size))
    # A high exponent favors the least mixed pixels, even if none is unmixed.
    background = inpaint_colors(colors, np.maximum(1 - opacity, 0.2) ** 32)
    # A hair or a pen line fills no pixel at this size, so the background is subtracted first.
    opacity = np.maximum(opacity, 0.02)
    unmixed = np.clip(background + (colors - background) / opacity[..., None], 0, 255)
    return [inpaint_colors(unmixed, opacity**6), background]


def _sample_layers(layers: list[FloatArray], indices: Array, image_size: Size) -> list[FloatArray]:
    """Interpolate each (h, w, 3) layer at N flat pixel `indices` of the image, giving (N, 3)."""
    padded = np.resize(indices, (-(-len(indices) // _REMAP_ROW_LENGTH), _REMAP_ROW_LENGTH))
    y, x = (
        (coordinates.astype(np.float32) + 0.5) * (layers[0].shape[axis] / image_size[1 - axis])
        - 0.5
        for axis, coordinates in enumerate(np.divmod(padded, image_size[0]))
    )
    samples = (
        cv2.remap(layer, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for layer in layers
    )
    return [colors.reshape(-1, 3)[: len(indices)] for colors in samples]
