"""Run any model on an image: handle hint boxes, flat images and transparency, and upsample."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from saliency_cli.arrays import (
    ColorImage,
    FloatArray,
    GrayImage,
    clear_outside_boxes,
    resize_image,
    split_rows,
    to_float32,
    to_uint8,
)
from saliency_cli.geometry import Box, Size, limit_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import MIN_PRESENCE, SaliencyMap
from saliency_cli.models.base import Model
from saliency_cli.models.stage_cache import run_stage

_BOX_MARGIN = 0.05
"""The context that a model sees around a box, as a fraction of its size. On pairs of validation
images, tight boxes gain from more and loose boxes from less."""
_MIN_PEAK = 8
"""A map whose maximum is below this gray level holds only noise."""
_FILTER_MAX_DIMENSION = 128
_FILTER_RADIUS = 3
_FILTER_RIDGE = 3e-4
_SUM_CHANNELS = np.full((1, 4), 1 / 255, np.float32)


def predict_saliency(
    model: Model, image: InputImage, boxes: Sequence[Box] = (), prior: GrayImage | None = None
) -> SaliencyMap:
    """Return the uint8 map of `image` at `image.size`.

    Args:
        model: A loaded model.
        image: It must be decoded at full size if there are `boxes`.
        boxes: If any, the model sees each as a separate image, and the map is 0 outside them.
        prior: The user's prior map, of any size. Most models ignore it.
    """
    if not boxes:
        return _predict_whole_image(model, image, prior, is_hinted=False)
    values, kind = np.zeros(image.size[::-1], np.uint8), None
    prior = None if prior is None else resize_image(prior, image.size)
    for box in boxes:
        context = box.add_margin(_BOX_MARGIN)
        prior_crop = None if prior is None else prior[context.slices]
        crop = run_stage("crop", [image], context, partial(image.crop, context))
        saliency = _predict_whole_image(model, crop, prior_crop, is_hinted=True)
        box_map = np.zeros_like(values)
        box_map[context.slices] = saliency.values
        values, kind = cv2.max(values, _isolate_object(box_map, box, context)), saliency.kind
    return SaliencyMap(values, kind)


def _predict_whole_image(
    model: Model, image: InputImage, prior: GrayImage | None, *, is_hinted: bool
) -> SaliencyMap:
    """With `is_hinted`, a box asserts that there is an object, whatever the presence head says."""
    if run_stage("is_flat", [image], None, lambda: _is_flat(image.opaque_pixels)):
        return SaliencyMap(np.zeros(image.size[::-1], np.uint8), "probability")
    settings, edges = model.get_prediction_settings(), model.config.edges
    coarse_map = run_stage("predict", [image, prior], settings, lambda: model.predict(image, prior))
    guide = image.opaque_pixels if edges.follow else None
    values = upsample_map(coarse_map, image.size, guide, contrast=edges.contrast)
    if coarse_map.presence < MIN_PRESENCE and not is_hinted:
        values = cv2.convertScaleAbs(values, alpha=coarse_map.presence)
    if image.alpha is not None:
        values = cv2.multiply(values, image.alpha, scale=1 / 255)
    return SaliencyMap(values, coarse_map.kind)


def _is_flat(pixels: ColorImage) -> bool:
    """Return whether `pixels` have one color, within a codec's rounding error."""
    small = resize_image(pixels, (min(pixels.shape[1], 128), min(pixels.shape[0], 128)))
    ranges = ((int(plane[0, 0]), *cv2.minMaxLoc(plane)[:2]) for plane in cv2.split(small))
    return all(first - 2 <= low and high <= first + 2 for first, low, high in ranges)


def _isolate_object(values: GrayImage, box: Box, context: Box) -> GrayImage:
    """Return the map `values` inside `box`, without small components that continue outside it."""
    inside = clear_outside_boxes(values, [box])
    if _MIN_PEAK <= (peak := int(inside.max())) < 192:
        # The box asserts that there is an object, so an uncertain map is stretched.
        values, inside = (cv2.convertScaleAbs(m, alpha=255 / peak) for m in (values, inside))
    mask = (values[context.slices] > 127).view(np.uint8)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask)
    labels = np.asarray(labels, np.int32)
    areas = np.bincount(labels[inside[context.slices] > 127], minlength=len(statistics))
    is_neighbor = (areas < 0.95 * statistics[:, cv2.CC_STAT_AREA]) & (areas < areas.max() / 2)
    is_neighbor[0] = False
    inside[context.slices][is_neighbor[labels]] = 0
    return inside


def upsample_map(
    coarse_map: SaliencyMap, size: Size, guide: ColorImage | None, *, contrast: float
) -> GrayImage:
    """Return `coarse_map` at `size`.

    Args:
        guide: (H, W, 3) at `size`. If given, a guided filter aligns the map's edges with it.
        contrast: At least 1. It scales the values about 0.5, which saturates the background at 0
            and the object at 255.
    """
    if guide is None:
        values = coarse_map.to_gray(size)
        curve = np.clip((np.linspace(0, 1, 256) - 0.5) * contrast + 0.5, 0, 1)
        return values if contrast == 1 else cv2.LUT(values, to_uint8(curve))
    from saliency_cli.models.guided_filter import apply_box_filter, fit_guided_filter

    fit_size = limit_size(size, _FILTER_MAX_DIMENSION)
    colors, target = (
        to_float32(resize_image(guide, fit_size)),
        to_float32(coarse_map.to_gray(fit_size)),
    )
    coefficients = fit_guided_filter(colors, target, _FILTER_RADIUS, _FILTER_RIDGE)
    coefficients = apply_box_filter(coefficients, _FILTER_RADIUS) * contrast
    coefficients[..., 3] += 0.5 - 0.5 * contrast
    return _apply_coefficients(coefficients, guide)


def _apply_coefficients(coefficients: FloatArray, guide: ColorImage) -> GrayImage:
    """Evaluate the coarse linear model `coefficients` (h, w, 4) at each pixel of `guide`."""
    height, width = guide.shape[:2]
    values = np.empty((height, width), np.uint8)
    coefficients = resize_image(coefficients, (width, len(coefficients)))
    for rows in split_rows(height, width, 1 << 15):  # Small bands stay in the CPU cache.
        terms = _interpolate_rows(coefficients, rows, height)
        cv2.multiply(terms, cv2.cvtColor(guide[rows], cv2.COLOR_RGB2RGBA), terms, dtype=cv2.CV_32F)
        values[rows] = to_uint8(np.maximum(cv2.transform(terms, _SUM_CHANNELS), 0))
    return values


def _interpolate_rows(array: FloatArray, rows: slice, height: int) -> FloatArray:
    """Return the `rows` that `array` would have after linear upsampling to `height`."""
    centers = (np.arange(rows.start, rows.stop) + 0.5) * len(array) / height - 0.5
    centers = np.clip(centers, 0, len(array) - 1)
    sources = np.arange(int(centers[0]), min(int(centers[-1]) + 2, len(array)))
    weights = np.maximum(1 - np.abs(centers[:, None] - sources), 0).astype(np.float32)
    return np.tensordot(weights, array[sources[0] : sources[-1] + 1], axes=1)
