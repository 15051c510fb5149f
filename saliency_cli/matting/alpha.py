"""Convert a saliency map to an alpha, by matting or by one of the binarization rules."""

import cv2
import numpy as np

from saliency_cli.arrays import GrayImage, resize_image, to_uint8
from saliency_cli.geometry import get_size, limit_size
from saliency_cli.io.image import InputImage
from saliency_cli.maps import MapKind, SaliencyMap
from saliency_cli.matting.refiner import Refiner

_COARSE_MAX_DIMENSION = 640
"""The object's shape is found at this size at most, before its edge is refined."""
_MIN_CONTRAST = 32
"""In gray levels. In a map with a smaller range, Otsu's threshold would only split the noise."""
_MIN_COMPONENT_FRACTION, _MIN_HOLE_FRACTION = 0.02, 0.004  # Of the largest component's area.
_CONFIDENT_VALUE = 230
_MAX_PLAIN_DEVIATION = 12
"""The standard deviation of each channel of a plain background is below this, in gray levels."""
_WHOLE_CUTOUT_FRACTION = 0.85
"""A selection that covers more than this fraction of an existing cut-out selects all of it."""

# These were tuned on validation images.
_FIRST_LEVEL_MAX_DIMENSION, _FIRST_LEVEL_MAX_DIMENSION_FOR_SCORES = 600, 384
"""Of the refiner's first pyramid level: about the resolution of a probability or a score map."""


def estimate_alpha(
    image: InputImage,
    saliency: SaliencyMap,
    rule: str,
    *,
    refiner: Refiner | None,
    threshold: float = 0.5,
    hard_edges: bool = False,
    is_hinted: bool = False,
) -> GrayImage:
    """Return the object's alpha as (H, W) uint8 at `image.size`. It never exceeds `image.alpha`.

    Args:
        image: Its `pixels` must have the size `image.size`.
        saliency: A map of any size.
        rule: `matte` refines the map's edge. `segments` selects color segments, and `pixels`
            single pixels, at twice the map's mean. `level` binarizes the map at `threshold`.
        refiner: Required for the rule `matte`.
        threshold: In [0, 1], for the rule `level`.
        hard_edges: Whether to binarize the result at 128.
        is_hinted: Whether the user selected the object, which may be part of an existing cut-out.
    """
    values = saliency.to_gray(saliency.size)
    if rule == "matte":
        assert refiner
        alpha = _estimate_matte(image, values, saliency.kind, refiner, is_hinted=is_hinted)
    elif rule != "level" and saliency.kind == "probability" and values.max() <= 127:
        # There is no object, but a threshold relative to the mean would still select pixels.
        alpha = np.zeros(image.size[::-1], np.uint8)
    elif rule == "segments":
        from saliency_cli.segmentation.segment_rule import segment_image, select_salient_segments

        labels = segment_image(image.resize_to_srgb(limit_size(image.size, _COARSE_MAX_DIMENSION)))
        alpha = select_salient_segments(resize_image(values, image.size), labels)
    else:
        adaptive_threshold = min(2 * cv2.mean(values)[0], float(values.max()))
        min_value = adaptive_threshold if rule == "pixels" else threshold * 255
        alpha = _binarize_image(resize_image(values, image.size), min_value)
    if image.alpha is not None:
        alpha = cv2.min(alpha, image.alpha)
    return _binarize_image(alpha, 128) if hard_edges else alpha


def _estimate_matte(
    image: InputImage, values: GrayImage, kind: MapKind | None, refiner: Refiner, *, is_hinted: bool
) -> GrayImage:
    """Return the refined map `values`, unless `image.alpha` or the map is a matte already."""
    small_map = resize_image(values, limit_size(image.size, _COARSE_MAX_DIMENSION))
    coarse_alpha = small_map if kind in ("probability", "matte") else _calibrate_scores(small_map)
    if image.alpha is not None and _is_cutout(image.alpha):
        visible = (resize_image(image.alpha, get_size(coarse_alpha)) > 127).view(np.uint8)
        is_user_selection = is_hinted or kind is None
        if (
            not is_user_selection
            or cv2.mean(coarse_alpha, visible)[0] > _WHOLE_CUTOUT_FRACTION * 255
        ):
            return image.alpha
    if coarse_alpha.max() <= 127 and kind != "matte":
        return np.zeros(image.size[::-1], np.uint8)
    if kind in ("matte", None):
        from saliency_cli.matting.user_mattes import is_fine_matte, stretch_matte

        matte = stretch_matte(values)
        if kind == "matte" or is_fine_matte(matte, image.opaque_pixels):
            return resize_image(matte, image.size)
    # A score map reaches its maximum in background clutter too, if there is any.
    is_map_reliable = kind != "score" or _has_plain_background(image, coarse_alpha)
    coarse_alpha = _remove_small_components_and_holes(
        coarse_alpha, small_map if is_map_reliable else None
    )
    return refiner.refine_alpha(
        image.opaque_pixels,
        coarse_alpha,
        _FIRST_LEVEL_MAX_DIMENSION_FOR_SCORES if kind == "score" else _FIRST_LEVEL_MAX_DIMENSION,
    )


def _binarize_image(values: GrayImage, min_value: float) -> GrayImage:
    """Return 255 where `values` are nonzero and at least `min_value`, and 0 elsewhere."""
    return cv2.threshold(values, max(np.ceil(min_value) - 1, 0), 255, cv2.THRESH_BINARY)[1]


def _calibrate_scores(scores: GrayImage) -> GrayImage:
    """Stretch `scores` so that the midpoint of Otsu's two class means becomes 128."""
    midpoint = 127.5
    if int(scores.max()) - int(scores.min()) >= _MIN_CONTRAST:
        upper_class = cv2.threshold(scores, 0, 255, cv2.THRESH_OTSU)[1]
        midpoint = (cv2.mean(scores, upper_class)[0] + cv2.mean(scores, 255 - upper_class)[0]) / 2
    curve = np.clip((np.arange(256) - midpoint) / min(midpoint, 255 - midpoint) + 0.5, 0, 1)
    return cv2.LUT(scores, to_uint8(curve))


def _has_plain_background(image: InputImage, coarse_alpha: GrayImage) -> bool:
    background = cv2.erode((coarse_alpha < 64).view(np.uint8), np.ones((5, 5), np.uint8))
    pixels = resize_image(image.opaque_pixels, get_size(coarse_alpha))
    return bool(np.max(cv2.meanStdDev(pixels, mask=background)[1]) < _MAX_PLAIN_DEVIATION)


def _remove_small_components_and_holes(
    alpha: GrayImage, confidence_map: GrayImage | None
) -> GrayImage:
    """Remove components under 2 %, and fill holes under 0.4 %, of the largest component's area.

    A component stays if `confidence_map` reaches 230 in it, and a hole if its inverse does.
    """
    largest_area = 0
    for is_hole, min_fraction in ((False, _MIN_COMPONENT_FRACTION), (True, _MIN_HOLE_FRACTION)):
        mask = alpha <= 127 if is_hole else alpha > 127
        label_count, labels = cv2.connectedComponents(mask.view(np.uint8))
        labels = np.asarray(labels, np.int32)
        areas = (
            np.bincount(labels[mask], minlength=label_count)
            if label_count > 2
            else np.array([0, np.count_nonzero(mask)])  # Faster, in the usual case.
        )
        largest_area = largest_area or int(areas.max())
        is_small = (areas > 0) & (areas < min_fraction * largest_area)
        if is_small.any():
            if confidence_map is not None:
                confidence = 255 - confidence_map if is_hole else confidence_map
                is_small[labels[confidence >= _CONFIDENT_VALUE]] = False
            removed = is_small.take(labels)
            # The refiner would restore a component from its gray border, so that is removed too.
            border = (cv2.dilate(removed.view(np.uint8), np.ones((7, 7), np.uint8)) > 0) & ~mask
            alpha = np.where(removed | border, np.uint8(255 if is_hole else 0), alpha)
    return alpha


def _is_cutout(alpha: GrayImage) -> bool:
    """Return False if `alpha` only has transparent bars, rounded corners or small holes."""
    _, _, width, height = cv2.boundingRect(alpha)
    spans_image = width == alpha.shape[1] or height == len(alpha)
    return not (spans_image and cv2.countNonZero(alpha) > 0.95 * width * height)
