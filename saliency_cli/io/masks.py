"""Read masks and saliency maps of any format and mode. docs/images.md lists the rules."""

import cv2
import numpy as np

from saliency_cli.arrays import Array, GrayImage, Mask
from saliency_cli.errors import FileError
from saliency_cli.io.decode import Source, decode_image
from saliency_cli.io.profiles import convert_gray_or_cmyk_to_srgb


def read_map(source: Source, max_megapixels: float) -> GrayImage:
    """Return a saliency map as (H, W) uint8: a cut-out's alpha, or 0 and 255 for a color mask."""
    samples, palette = _decode_samples(source, max_megapixels)
    if _is_color_mask(samples, palette):
        return _convert_mask_to_gray(samples, palette)
    return _convert_to_luma(samples, palette)


def read_map_or_mask(source: Source, max_megapixels: float) -> GrayImage:
    """Return what `read_map` does, but scale a mask of 0 and 1 to 0 and 255."""
    return _scale_binary_mask(read_map(source, max_megapixels))


def read_mask(source: Source, max_megapixels: float, threshold: int) -> Mask:
    """Return a mask as (H, W) bool: True where its value in [0, 255] exceeds `threshold`."""
    samples, palette = _decode_samples(source, max_megapixels)
    return _scale_binary_mask(_convert_mask_to_gray(samples, palette)) > threshold


def _decode_samples(source: Source, max_megapixels: float) -> tuple[Array, Array | None]:
    """Return gray, RGB or RGBA samples and None, or indices and their palette.

    If alpha varies, as in a cut-out or a shape on a transparent layer, it is returned as gray.
    """
    frame = decode_image(source, max_megapixels, manage_color=False)
    samples, palette = frame.samples, frame.palette
    if frame.is_cmyk:
        return convert_gray_or_cmyk_to_srgb(samples, None), None
    alpha = samples[..., -1] if samples.shape[2:] in ((2,), (4,)) else None
    if palette is not None and palette[:, 3].min() < 255:
        alpha = palette[:, 3][samples]
    if alpha is not None and alpha.min() < alpha.max():
        return np.ascontiguousarray(alpha), None
    return np.ascontiguousarray(samples[..., 0]) if samples.shape[2:] == (2,) else samples, palette


def _scale_binary_mask(gray: GrayImage) -> GrayImage:
    return gray * np.uint8(255) if gray.max() <= 1 else gray


def _is_color_mask(samples: Array, palette: Array | None) -> bool:
    """Return whether the image has a few saturated colors. Raise FileError if it has many."""
    if samples.ndim == 2 and palette is None:
        return False
    subsample: Array = cv2.resize(samples, (64, 64), interpolation=cv2.INTER_NEAREST_EXACT)
    colors = (subsample if palette is None else palette[subsample])[..., :3].reshape(-1, 3).T.copy()
    if (np.ptp(colors, axis=0) > 32).mean() < 0.002:
        return False
    if np.unique(colors, axis=1).shape[1] > 24:
        raise FileError("expected a grayscale map, not a photo or a heat map in color")
    return True


def _convert_mask_to_gray(samples: Array, palette: Array | None) -> GrayImage:
    """Convert to gray, with every saturated color as 255: dark red on black marks an object."""
    if palette is not None and _is_label_palette(samples, palette):
        return (samples != 0) * np.uint8(255)
    if samples.ndim == 2:
        return _convert_to_luma(samples, palette)
    red, green, blue, *alpha = cv2.split(samples)
    maximum, minimum = (ufunc(ufunc(red, green), blue) for ufunc in (np.maximum, np.minimum))
    gray = np.where(maximum - minimum > 64, np.uint8(255), maximum)
    return np.minimum(gray, alpha[0]) if alpha else gray


def _convert_to_luma(samples: Array, palette: Array | None) -> GrayImage:
    if palette is not None:
        return cv2.LUT(samples, cv2.cvtColor(palette[None], cv2.COLOR_RGBA2GRAY))
    return samples if samples.ndim == 2 else cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)


def _is_label_palette(indices: Array, palette: Array) -> bool:
    """Return whether `indices` are class labels, as in PASCAL VOC, rather than gray values."""
    is_color = np.ptp(palette[:, :3], axis=1) > 0
    is_used = cv2.calcHist([indices], [0], None, [256], [0, 256]).ravel() > 0
    # One VOC class is gray, so unused colors count too if the palette starts with black.
    return bool(is_color[is_used].any() or (is_color.any() and not palette[0, :3].any()))
